"""Sequential minimal optimisation on one dense block of the dual problem.

Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005). Bounds are additive masks
and each arg-max is a plain maximum of tagged values, so both scans are branch-free SIMD.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import inlined, subroutine, whole
from .lanes import best_tag, filled, lane_count, load, maximum, store, tag
from .memory import empty

_BARRED = -1e30  # infinity would turn into NaN when tagged


class Block(NamedTuple):
    """The working variables: minimise d'Kd / 2 - score'd over steps d of `beta`.

    Each group's sum stays fixed. The size is a multiple of the lane count; padding has
    lower = upper. `beta` and `score` are updated in place.
    """

    K: np.ndarray
    beta: np.ndarray
    score: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    group: np.ndarray
    n_groups: int


@inlined
def _set_masks(block: Block, i: int, up: Any, down: Any) -> None:
    at = block.group[i] * len(block.beta) + i
    up[at] = 0.0 if block.beta[i] < block.upper[i] else _BARRED
    down[at] = 0.0 if block.beta[i] > block.lower[i] else _BARRED


@subroutine
def smo(block: Block, tol: float, most: int) -> int:
    """Take up to `most` steps, until the block's gap is within `tol`; return their number."""
    K, beta, score, lower, upper, _, n_groups = block
    size, lanes = len(beta), lane_count(K)
    up, down = empty(n_groups * size, K), empty(n_groups * size, K)
    diagonal = empty(size, K)
    for i in range(n_groups * size):
        up[i] = down[i] = _BARRED
    flat = 1e-30  # the least curvature that a pair is credited with
    for i in range(size):
        _set_masks(block, i, up, down)
        diagonal[i] = K[i, i]
        flat = max(flat, 1e-18 * abs(K[i, i]))
    nothing = tag(filled(K, 2 * _BARRED), 0)

    i = j = whole(0)
    step = 0.0
    for iteration in range(most):
        row_i, row_j, gap, masks = i * size, j * size, -np.inf, whole(0)
        for first in range(0, n_groups * size, size):
            highest = lowest = nothing
            for k in range(0, size, lanes):
                scores = load(score, k) - (load(K, row_i + k) - load(K, row_j + k)) * step
                store(score, k, scores)
                highest = maximum(highest, tag(load(up, first + k) + scores, k))
                lowest = maximum(lowest, tag(load(down, first + k) - scores, k))
            step = 0.0
            a, b = best_tag(highest), best_tag(lowest)
            group_gap = (score[a] - score[b]) + (up[first + a] + down[first + b])
            if group_gap > gap:
                gap, i, j, masks = group_gap, a, b, first
        if not gap > tol:
            return iteration

        best = nothing
        for k in range(0, size, lanes):
            rise = maximum(load(down, masks + k) + score[i] - load(score, k), 0)
            curvatures = load(diagonal, k) + diagonal[i] - load(K, i * size + k) * 2
            best = maximum(best, tag(rise * rise / maximum(curvatures, flat), k))
        partner = best_tag(best)
        if down[masks + partner] == 0 and score[partner] < score[i]:  # unless all gains underflowed
            j = partner

        curvature = (np.float64(diagonal[i]) - K[i, j]) + (np.float64(diagonal[j]) - K[i, j])
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = min(room_i, room_j)
        if score[i] - score[j] < step * curvature:
            step = (score[i] - score[j]) / curvature
        beta[i] = upper[i] if step == room_i else min(beta[i] + step, upper[i])
        beta[j] = lower[j] if step == room_j else max(beta[j] - step, lower[j])
        _set_masks(block, i, up, down)
        _set_masks(block, j, up, down)

    for k in range(0, size, lanes):
        store(score, k, load(score, k) - (load(K, i * size + k) - load(K, j * size + k)) * step)
    return most
