"""Metrics between sparse rows, in time proportional to the features that they share.

Each metric is a sum over one row's own values, the same for the other row, and a correction for
each feature that both have. One side's values are sorted into buckets by feature, to find those.
"""

from typing import Any, NamedTuple

import numpy as np

from .evaluator import INNER, MANHATTAN, SQUARED_DISTANCE
from .jit import compiled, inlined
from .memory import empty

CANCELLATION = 1e-3  # a distance below this share of the rows' own sums has lost three digits


class SparseRows(NamedTuple):
    """The `chosen` rows of a CSR matrix in canonical form."""

    starts: np.ndarray
    features: np.ndarray
    values: np.ndarray
    chosen: np.ndarray


@inlined
def _own(code: int, x: float) -> float:
    return x * x if code == SQUARED_DISTANCE else abs(x) if code == MANHATTAN else 0.0


@inlined
def _direct(code: int, A: SparseRows, a: int, B: SparseRows, b: int) -> float:
    """The distance between two rows, from their differences."""
    p, p_end, q, q_end = A.starts[a], A.starts[a + 1], B.starts[b], B.starts[b + 1]
    result = 0.0
    while p < p_end or q < q_end:
        in_A = p < p_end and (q == q_end or A.features[p] <= B.features[q])
        in_B = q < q_end and (p == p_end or B.features[q] <= A.features[p])
        result += _own(code, (A.values[p] if in_A else 0.0) - (B.values[q] if in_B else 0.0))
        p, q = p + in_A, q + in_B
    return result


@compiled
def fill_sparse(code: int, A: SparseRows, B: SparseRows, width: int, out: Any) -> None:
    """out[i, j] = the metric between the chosen rows. B should be the side with fewer."""
    count, buckets = 0, 1
    for b in B.chosen:
        count += B.starts[b + 1] - B.starts[b]
    while buckets < width and buckets < 8 * count:
        buckets *= 2
    mask, ends = np.uint64(buckets - 1), empty(buckets + 1, np.uint64)
    owners, features = empty(count, np.uint64), empty(count, B.features)
    values, sizes = empty(count, np.float64), empty(len(B.chosen), np.float64)
    one = np.uint64(1)
    for bucket in range(buckets + 1):
        ends[bucket] = 0
    for b in B.chosen:
        for q in range(B.starts[b], B.starts[b + 1]):
            ends[np.uint64(B.features[q]) & mask] += one
    for bucket in range(buckets):
        ends[bucket + 1] += ends[bucket]
    for j, b in enumerate(B.chosen):  # filling backwards turns each bucket's end into its start
        sizes[j] = 0.0
        for q in range(B.starts[b], B.starts[b + 1]):
            at = np.uint64(B.features[q]) & mask
            place = ends[at] = ends[at] - one
            owners[place], features[place], values[place] = j, B.features[q], B.values[q]
            sizes[j] += _own(code, B.values[q])

    for i, a in enumerate(A.chosen):
        row, size = out[i], 0.0
        for j in range(len(row)):
            row[j] = 0.0
        for p in range(A.starts[a], A.starts[a + 1]):
            feature, x = A.features[p], A.values[p]
            at, size = np.uint64(feature) & mask, size + _own(code, x)
            for place in range(ends[at], ends[at + one]):
                if features[place] == feature:
                    z = values[place]
                    shared = abs(x) + abs(z) - abs(x - z) if code == MANHATTAN else x * z
                    row[owners[place]] += shared
        if code != INNER:
            for j in range(len(row)):
                row[j] = size + sizes[j] - (1.0 if code == MANHATTAN else 2.0) * row[j]
                if row[j] < CANCELLATION * (size + sizes[j]):
                    row[j] = _direct(code, A, a, B, B.chosen[j])
