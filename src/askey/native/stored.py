"""Blocks and products of a kernel matrix whose columns are already in memory."""

from typing import Any

import numpy as np

from .jit import compiled, whole
from .lanes import (
    SQUARE,
    absolute,
    element,
    filled,
    highest,
    lane_count,
    load,
    maximum,
    total,
    transpose,
)
from .memory import empty


@compiled
def gather_block(stored: Any, rows: Any, columns: Any, places: Any, out: Any) -> None:
    """out[i, places[j]] = stored[rows[i], columns[j]]; empty `places` stand for 0, 1, 2, ..."""
    for i in range(len(rows)):
        start = rows[i] * stored.shape[1]
        for j in range(len(columns)):
            place = np.uint64(element(places, j) if len(places) else j)
            out[i, place] = element(stored, start + element(columns, j))


@compiled
def gather_product(stored: Any, rows: Any, columns: Any, coef: Any, out: Any) -> None:
    """out[:, 0] = coef @ stored[columns][:, rows], in float64."""
    width, last = stored.shape[1], len(columns) - 1
    consecutive = len(rows) > 0
    for i in range(len(rows)):
        consecutive &= rows[i] == rows[0] + i
        out[i, 0] = 0.0
    sums = out.reshape(len(rows))
    for j in range(0, len(columns), 4):  # four at a time spares three passes over `out`
        s0, c0 = width * columns[j], coef[j]
        s1, c1 = width * columns[min(j + 1, last)], coef[j + 1] if j + 1 <= last else 0.0
        s2, c2 = width * columns[min(j + 2, last)], coef[j + 2] if j + 2 <= last else 0.0
        s3, c3 = width * columns[min(j + 3, last)], coef[j + 3] if j + 3 <= last else 0.0
        first = rows[0] if consecutive else whole(0)
        for i in range(len(rows)):
            at = first + i if consecutive else element(rows, i)
            sums[i] += (c0 * element(stored, s0 + at) + c1 * element(stored, s1 + at)) + (
                c2 * element(stored, s2 + at) + c3 * element(stored, s3 + at)
            )


@compiled
def compare_with_transpose(K: Any, start: int, stop: int) -> tuple[float, float]:
    """The largest |K - K'| and |K| in rows start:stop of the lower triangle, or a few more.

    K has at least a panel's rows. The first number is NaN if any of those entries is not finite.
    """
    n, lanes = len(K), lane_count(K)
    panel, starts = empty(SQUARE * lanes, K), empty(SQUARE, np.int64)
    differences = sizes = check = filled(K, 0)
    for first in range(start, stop, lanes):
        top = min(first, n - lanes)
        for column in range(0, top + lanes, SQUARE):
            left = min(column, n - SQUARE)
            for lane in range(0, lanes, SQUARE):
                for i in range(SQUARE):
                    starts[i] = (top + lane + i) * n
                transpose(panel, lane, K, starts, left)
            for k in range(SQUARE):
                below, above = load(panel, k * lanes), load(K, (left + k) * n + top)
                differences = maximum(absolute(below - above), differences)
                sizes = maximum(absolute(below), sizes)
                check = check + below * 0 + above * 0
    return highest(differences) + total(check), highest(sizes)
