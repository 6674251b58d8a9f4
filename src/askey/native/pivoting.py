"""An active-set method for the blocks on which SMO crawls.

SMO moves two variables at a time, which takes millions of steps when the kernel is nearly
singular and C is large. Here a basis of variables is kept at equal scores, and all of them move
as one more enters, as in the simplex method. One anchor in each group absorbs the change of the
group's sum. The basis always has a positive definite reduced Hessian L L', so a flat or concave
direction simply runs to a bound. A pivot costs O(basis x block). Float64 only.
"""

from typing import Any

import numpy as np

from .jit import inlined, reduction, subroutine, whole
from .lanes import filled, lane_count, load, store
from .memory import empty
from .smo import Block

_NONE = -1


@reduction
def _dot(a: Any, b: Any, start: int, stop: int) -> float:
    result = 0.0
    for k in range(np.uint64(start), np.uint64(stop)):
        result += a[k] * b[k]
    return result


@inlined
def _reduced_hessian(block: Block, anchors: Any, i: int, j: int) -> float:
    K, r, s = block.K, anchors[block.group[i]], anchors[block.group[j]]
    return (K[i, j] - K[i, s]) - (K[r, j] - K[r, s])


@subroutine
def _border(block: Block, anchors: Any, basis: Any, count: int, Lt: Any, e: int, row: Any) -> float:
    """Write the row that `e` would add to L, and return the curvature left for it."""
    for k in range(count):
        row[k] = _reduced_hessian(block, anchors, e, basis[k])
    curvature = _reduced_hessian(block, anchors, e, e)
    for k in range(count):
        value = row[k] = row[k] / Lt[k, k]
        curvature -= value * value
        for m in range(np.uint64(k + 1), np.uint64(count)):
            row[m] -= value * Lt[k, m]
    return curvature


@subroutine
def _append(basis: Any, count: int, Lt: Any, e: int, row: Any, curvature: float) -> None:
    basis[count] = e
    for k in range(count):
        Lt[k, count] = row[k]
    Lt[count, count] = np.sqrt(curvature)


@subroutine
def _remove(basis: Any, count: int, Lt: Any, position: int) -> None:
    """Delete a column of L', and restore its triangle by Givens rotations."""
    for k in range(count):
        for m in range(np.uint64(max(position, k - 1)), np.uint64(count - 1)):
            Lt[k, m] = Lt[k, m + np.uint64(1)]
    for k in range(position, count - 1):
        basis[k] = basis[k + 1]
        length = np.sqrt(Lt[k, k] ** 2 + Lt[k + 1, k] ** 2)
        cosine, sine = Lt[k, k] / length, Lt[k + 1, k] / length
        for m in range(np.uint64(k), np.uint64(count - 1)):
            above, below = Lt[k, m], Lt[k + 1, m]
            Lt[k, m], Lt[k + 1, m] = cosine * above + sine * below, cosine * below - sine * above


@subroutine
def _entering(block: Block, anchors: Any, is_basic: Any, tol: float) -> int:
    """The variable whose score is furthest from its anchor's in a direction that it can move."""
    _, beta, score, lower, upper, group, _ = block
    chosen, worst = _NONE, tol / 2
    for i in range(len(beta)):
        if anchors[group[i]] != _NONE and not is_basic[i]:
            rise = score[i] - score[anchors[group[i]]]
            if abs(rise) > worst and (beta[i] < upper[i] if rise > 0 else beta[i] > lower[i]):
                chosen, worst = i, abs(rise)
    return chosen


@subroutine
def pivot(block: Block, tol: float, most: int) -> int:
    """Pivot up to `most` times, until the block's gap is about `tol`; return the number."""
    K, beta, score, lower, upper, group, n_groups = block
    size, lanes = len(beta), lane_count(K)
    anchors, basis = empty(n_groups, np.int64), empty(size + 3, np.int64)
    is_basic = empty(size, np.bool_)
    row, direction = empty(size, np.float64), empty(size + 3, np.float64)
    Lt = empty((size, size + 8), np.float64)  # a stride of 2^k would thrash the cache
    for g in range(n_groups):
        anchors[g] = _NONE
    for i in range(size):
        is_basic[i] = False
        if lower[i] < beta[i] < upper[i]:
            anchors[group[i]] = i

    count = whole(0)
    for iteration in range(most):
        e = _entering(block, anchors, is_basic, tol)
        if e == _NONE:
            return iteration
        rise = score[e] - score[anchors[group[e]]]
        curvature = _border(block, anchors, basis, count, Lt, e, row)

        # The direction that moves e by one unit and leaves the basis at equal scores.
        sign = 1.0 if rise > 0 else -1.0
        for k in range(count - 1, -1, -1):
            direction[k] = -(sign * row[k] + _dot(Lt[k], direction, k + 1, count)) / Lt[k, k]
        basis[count], direction[count] = e, sign
        moving = count + 1
        for g in range(n_groups):
            if anchors[g] != _NONE:
                basis[moving], direction[moving] = anchors[g], 0.0
                for k in range(count + 1):
                    direction[moving] -= direction[k] * (group[basis[k]] == g)
                moving += 1

        step, blocker = abs(rise) / curvature if curvature > 0 else np.inf, _NONE
        for k in range(moving):
            i = basis[k]
            room = upper[i] - beta[i] if direction[k] > 0 else beta[i] - lower[i]
            if direction[k] != 0 and room <= step * abs(direction[k]):
                step, blocker = room / abs(direction[k]), k
        for k in range(moving):
            i = basis[k]
            moved = direction[k] * (np.inf if k == blocker else step)
            beta[i] = min(max(beta[i] + moved, lower[i]), upper[i])
        for at in range(0, size, lanes):
            change = filled(K, 0)
            for k in range(moving):
                change = change + load(K, basis[k] * size + at) * direction[k]
            store(score, at, load(score, at) - change * step)

        if blocker == _NONE:
            _append(basis, count, Lt, e, row, curvature)
            is_basic[e] = True
            count += 1
        elif blocker < count:
            is_basic[basis[blocker]] = False
            _remove(basis, count, Lt, whole(blocker))
            count -= 1
        elif blocker > count:
            g = group[basis[blocker]]
            count = _replace_anchor(block, anchors, g, basis, count, is_basic, Lt, row)
    return most


@subroutine
def _replace_anchor(
    block: Block, anchors: Any, g: int, basis: Any, count: int, is_basic: Any, Lt: Any, row: Any
) -> int:
    """Anchor group g on a basis member, or else on the entering variable, and factorise anew."""
    for k in range(count, -1, -1):
        if block.group[basis[k]] == g:
            anchors[g] = basis[k]
    kept = whole(0)
    for k in range(count):
        i = basis[k]
        curvature = _border(block, anchors, basis, kept, Lt, i, row)
        is_basic[i] = i != anchors[g] and curvature > 0
        if is_basic[i]:
            _append(basis, kept, Lt, i, row, curvature)
            kept += 1
    return kept
