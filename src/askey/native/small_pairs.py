"""Many small two-class problems in one compiled call, each solved as a single block.

With few rows a class, the interpreter's share of the general solver would exceed the solving.
"""

from typing import Any

import numpy as np

from .jit import compiled, whole
from .memory import address, array_at, empty
from .smo import Block, smo
from .stored import gather_block
from .tiles import Operands, fill_block
from .working_set import PADDING

_STEPS_A_ROW = 30  # a problem that needs more is better served by pivoting


@compiled
def solve_small_pairs(
    matrix: Operands,
    members: Any,
    starts: Any,
    pairs: Any,
    bounds: Any,
    tol: float,
    dual_coef: Any,
    table: Any,
) -> None:
    """C-classification in float64, for the two classes in each row of `pairs`.

    Class c's rows are members[starts[c]:starts[c + 1]]. A solved pair gets its coefficients in
    `dual_coef`, and (intercept, squared norm, gap, iterations, 1) in its row of `table`. Any
    pair that is slow, or near the limits of rounding, is left as it was.
    """
    largest_class = 0
    for c in pairs.flat:
        largest_class = max(largest_class, starts[c + 1] - starts[c])
    room = empty((2 * largest_class + PADDING) ** 2, np.float64)  # once, since fresh pages are slow
    for p in range(len(pairs)):
        first, second = pairs[p, 0], pairs[p, 1]
        split = starts[first + 1] - starts[first]
        count = split + starts[second + 1] - starts[second]
        size = -(-count // (PADDING // 2)) * (PADDING // 2)  # whole float64 lanes
        rows, group = empty(size, np.int64), empty(size, np.int8)
        beta, lower, upper = (
            empty(size, np.float64),
            empty(size, np.float64),
            empty(size, np.float64),
        )
        score, K = empty(size, beta), array_at(address(room), (size, size), room)
        for k in range(size):
            at = starts[first] + k if k < split else starts[second] + min(k, count - 1) - split
            rows[k], score[k], group[k], beta[k] = members[at], 1.0 if k < split else -1.0, 0, 0.0
            bound = score[k] * bounds[rows[k]] * (k < count)
            lower[k], upper[k] = min(bound, 0.0), max(bound, 0.0)
        if not len(matrix.program):
            gather_block(matrix.right, rows, rows, rows[:0], K)
        elif not fill_block(matrix, rows, rows, K, whole(0)):
            continue
        steps = smo(Block(K, beta, score, lower, upper, group, whole(1)), tol, _STEPS_A_ROW * size)

        highest, lowest, free = -np.inf, np.inf, 0
        level = squared_norm = weight = largest = 0.0
        for k in range(count):
            rises, falls = beta[k] < upper[k], beta[k] > lower[k]
            highest = max(highest, score[k] if rises else -np.inf)
            lowest = min(lowest, score[k] if falls else np.inf)
            free, level = free + (rises and falls), level + score[k] * (rises and falls)
            squared_norm += beta[k] * ((1.0 if k < split else -1.0) - score[k])
            weight += abs(beta[k])
            largest = max(largest, abs(K[k, k]), abs(K[k, 0]))
        # A lone free variable may be only rounding, which would misplace the intercept.
        if highest - lowest <= tol and 1e-13 * weight * largest < tol and free != 1:
            table[p, 0] = level / free if free else (highest + lowest) / 2
            table[p, 1], table[p, 2], table[p, 3] = squared_norm, highest - lowest, steps
            table[p, 4] = 1
            for k in range(count):
                dual_coef[second - 1 if k < split else first, rows[k]] = beta[k]
