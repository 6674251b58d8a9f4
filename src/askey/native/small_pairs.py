"""Many two-class problems in one compiled call, for pairs of classes that one block can solve.

That is a pair with few rows or, in a few rounds, one with few support vectors. On either, the
interpreter's share of the general solver would exceed the solving.
"""

from typing import Any

import numpy as np

from .jit import compiled, inlined, whole
from .memory import address, array_at, empty
from .smo import Block, smo
from .stored import gather_block, gather_product
from .tiles import Coefficients, Operands, fill_block, fill_product
from .working_set import PADDING

_STEPS_A_ROW = 30  # a problem that needs more is better served by pivoting
_ADDED_A_CLASS, _MOST_ROUNDS = 32, 10
_NEARLY = 0.1  # a row so near to violating is likely to by the next round


@compiled
def solve_small_pairs(
    matrix: Operands,
    members: Any,
    starts: Any,
    bounds: Any,
    tol: float,
    pairs: Any,
    most_support: int | None,
    dual_coef: Any,
    table: Any,
) -> None:
    """C-classification in float64, for the two classes in each row of `pairs`.

    Class c's rows are members[starts[c]:starts[c + 1]]. A solved pair gets its coefficients in
    `dual_coef`, and (intercept, squared norm, gap, iterations, 1) in its row of `table`. Any
    pair that is slow, or near the limits of rounding, is left as it was.

    If `most_support` is None the block is the whole pair, and the rest is not even compiled.
    Otherwise it is the support vectors and some violators, until there are too many of the former.
    """
    largest_class = 0
    for c in pairs.flat:
        largest_class = max(largest_class, starts[c + 1] - starts[c])
    side = 2 * largest_class if most_support is None else most_support + 2 * _ADDED_A_CLASS
    room = empty((side + PADDING) ** 2, np.float64)  # once, since fresh pages are slow
    for p in range(len(pairs)):
        first, second = pairs[p, 0], pairs[p, 1]
        split = starts[first + 1] - starts[first]
        count = split + starts[second + 1] - starts[second]
        rows, chosen = empty(count, np.int64), empty(count, np.int64)
        beta, score, limit = empty(count, room), empty(count, room), empty(count, room)
        for k in range(count):
            rows[k] = members[starts[first] + k if k < split else starts[second] + k - split]
            chosen[k], beta[k], score[k] = k, 0.0, 1.0 if k < split else -1.0
            limit[k] = score[k] * bounds[rows[k]]

        support = steps = free = whole(0)
        gap, level, largest = np.inf, 0.0, 0.0
        for _ in range(1 if most_support is None else _MOST_ROUNDS):
            size = count
            if most_support is not None:
                size = _add_violators(beta, score, level, split, chosen, support)
            taken, entry = _solve_block(matrix, rows, beta, score, limit, chosen, size, tol, room)
            if taken < 0:
                break
            steps, largest = steps + taken, max(largest, entry)
            if most_support is not None:
                support = whole(0)
                for k in range(count):
                    chosen[support] = k
                    support += beta[k] != 0
                if support > most_support:
                    break
                if not _rescore(matrix, rows, beta, score, split, chosen, support):
                    break
            gap, level, free = _gap_and_level(beta, score, limit)
            if gap <= tol:
                break

        squared_norm = weight = 0.0
        for k in range(count):
            squared_norm += beta[k] * ((1.0 if k < split else -1.0) - score[k])
            weight += abs(beta[k])
        # A lone free variable may be only rounding, which would misplace the intercept.
        if gap <= tol and 1e-13 * weight * largest < tol and free != 1:
            table[p, 0], table[p, 1], table[p, 2] = level, squared_norm, gap
            table[p, 3], table[p, 4] = steps, 1
            for k in range(count):
                dual_coef[second - 1 if k < split else first, rows[k]] = beta[k]


@inlined
def _add_violators(beta: Any, score: Any, level: float, split: int, chosen: Any, size: int) -> int:
    """Extend chosen[:size] by the worst unused row of each stretch of a class; return the size."""
    for start, stop, sign in (whole(0), split, 1.0), (split, len(beta), -1.0):
        stretch = -((start - stop) // _ADDED_A_CLASS)
        for begin in range(start, stop, stretch):
            worst = -np.inf
            for k in range(begin, min(begin + stretch, stop)):
                if beta[k] == 0 and sign * score[k] > worst:
                    worst, chosen[size] = sign * score[k], k
            size += worst > sign * level - _NEARLY
    return size


@inlined
def _solve_block(
    matrix: Operands,
    rows: Any,
    beta: Any,
    score: Any,
    limit: Any,
    chosen: Any,
    count: int,
    tol: float,
    room: Any,
) -> tuple[int, float]:
    """SMO on chosen[:count]: (its steps, or -1 if an entry is not finite; the entries' scale)."""
    size = -(-count // (PADDING // 2)) * (PADDING // 2)  # whole float64 lanes
    K, at = array_at(address(room), (size, size), room), empty(size, rows)
    lower, upper, group = empty(size, K), empty(size, K), empty(size, np.int8)
    block = Block(K, empty(size, K), empty(size, K), lower, upper, group, whole(1))
    for i in range(size):
        k, real = chosen[min(i, count - 1)], i < count
        at[i], block.beta[i], block.score[i], group[i] = rows[k], beta[k] * real, score[k], 0
        lower[i], upper[i] = min(limit[k], 0.0) * real, max(limit[k], 0.0) * real
    if not len(matrix.program):
        gather_block(matrix.right, at, at, at[:0], K)
    elif not fill_block(matrix, at, at, K, whole(0)):
        return -1, 0.0
    steps, largest = smo(block, tol, _STEPS_A_ROW * size), 0.0
    for i in range(count):
        beta[chosen[i]], score[chosen[i]] = block.beta[i], block.score[i]
        largest = max(largest, abs(K[i, i]), abs(K[i, 0]))
    return steps, largest


@inlined
def _rescore(
    matrix: Operands, rows: Any, beta: Any, score: Any, split: int, chosen: Any, count: int
) -> bool:
    """Every row's score from the support vectors chosen[:count]. False unless all are finite."""
    support, coef, out = empty(count, rows), empty(count, beta), empty((len(rows), 1), beta)
    for i in range(count):
        support[i], coef[i] = rows[chosen[i]], beta[chosen[i]]
    if len(matrix.program):
        fill_product(matrix, rows, support, Coefficients(rows[:0], rows[:0], coef), out)
    else:
        gather_product(matrix.right, rows, support, coef, out)
    for k in range(len(rows)):
        score[k] = (1.0 if k < split else -1.0) - out[k, 0]
        if not abs(score[k]) < np.inf:
            return False
    return True


@inlined
def _gap_and_level(beta: Any, score: Any, limit: Any) -> tuple[float, float, int]:
    """The KKT gap, the intercept, and the number of free variables."""
    highest, lowest, free, total = -np.inf, np.inf, 0, 0.0
    for k in range(len(beta)):
        rises, falls = beta[k] < max(limit[k], 0.0), beta[k] > min(limit[k], 0.0)
        highest = max(highest, score[k] if rises else -np.inf)
        lowest = min(lowest, score[k] if falls else np.inf)
        free, total = free + (rises and falls), total + score[k] * (rises and falls)
    return highest - lowest, total / free if free else (highest + lowest) / 2, free
