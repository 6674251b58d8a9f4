"""Choosing centres among candidate rows, by the kernel's own distance."""

import numpy as np

from ...arrays import Array, spans, take_rows, to_host
from ...kernels import Kernel
from ...kernels.tiles import Basis
from ...parallel import thread_map

CANDIDATES_PER_CENTER = 3
_SHORTLIST, _SHORTLIST_PER_PICK = 1000, 4
_CHUNK_VALUES = 2**17


class Distances:
    """|K_ii + K_jj - K_ij - K_ji|, a squared distance that serves rows of any kind.

    Positions refer to `candidates`, which are positions in X.
    """

    def __init__(self, kernel: Kernel, X: Array, candidates: np.ndarray) -> None:
        self.K = Basis(kernel, kernel.centers(X, candidates)).matrix(take_rows(X, candidates))
        self.symmetric = kernel.symmetric
        self._diagonal = to_host(self.K.diagonal())

    def between(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        block = to_host(self.K.block(rows, others))
        block += block if self.symmetric else to_host(self.K.block(others, rows)).T
        block -= self._diagonal[rows, None]
        block -= self._diagonal[others]
        return np.abs(block, out=block)

    def nearest(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """From each of `rows` to the nearest of `others`."""
        chunks = spans(len(rows), _CHUNK_VALUES / len(others) + 64)
        parts = thread_map(lambda span: self.between(rows[span], others).min(axis=1), chunks)
        return np.concatenate([np.empty(0), *parts])


def spread_centers(
    kernel: Kernel, X: Array, candidates: np.ndarray, count: int, farthest_share: float = 1 / 8
) -> Array:
    """`count` of the rows X[candidates]: the first ones, then each time the farthest from all.

    With candidates in random order, the first follow the data's density, and the rest cover its
    outskirts and rare regions.
    """
    picks = int(count * farthest_share)
    if len(candidates) <= count or not picks:
        return kernel.centers(X, candidates[:count])
    distances = Distances(kernel, X, candidates)
    first, rest = np.split(np.arange(len(candidates)), [count - picks])
    # Single precision, so that rounding does not break ties differently for sparse or tensor rows.
    with np.errstate(over="ignore"):
        gaps = distances.nearest(rest, first).astype(np.float32)
        shortlist = np.argsort(-gaps, kind="stable")[: max(_SHORTLIST, _SHORTLIST_PER_PICK * picks)]
        gaps, rest = gaps[shortlist], rest[shortlist]
        among = distances.between(rest, rest).astype(np.float32)
    chosen = []
    for _ in range(picks):
        chosen.append(gaps.argmax())
        np.minimum(gaps, among[chosen[-1]], out=gaps)
        gaps[chosen[-1]] = -1
    return kernel.centers(X, candidates[np.concatenate([first, rest[chosen]])])
