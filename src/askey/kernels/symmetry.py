"""Testing a kernel matrix for symmetry, up to what rounding leaves, and making use of it."""

from itertools import combinations_with_replacement
from math import ceil

import numpy as np

from ..arrays import is_tensor, spans, to_host
from ..native.lanes import LANE_BYTES
from ..native.stored import compare_with_transpose
from ..parallel import thread_map
from .matrix import KernelMatrix

_ASYMMETRY, _FLOAT32_ASYMMETRY = 1e-7, 1e-5  # of the largest entry
_STRIP_ROWS = 512


def asymmetry(K: np.ndarray) -> float:
    """The largest |K - K'|, as a share of the largest entry. ValueError unless K is finite."""
    K = np.ascontiguousarray(K.T if K.flags.f_contiguous else K)
    if len(K) * K.itemsize < LANE_BYTES:
        K = np.pad(K, (0, LANE_BYTES // K.itemsize - len(K)))
    strips = list(spans(len(K), _STRIP_ROWS))[::-1]
    found = thread_map(lambda at: compare_with_transpose(K, at.start, at.stop), strips)
    difference, largest = np.max(found, axis=0)
    if np.isnan(difference):
        raise ValueError("The kernel matrix contains NaN or infinity.")
    return float(difference / max(largest, difference)) if difference else 0.0


def is_symmetric(K: np.ndarray) -> bool:
    found = asymmetry(K)
    return found <= _ASYMMETRY or (found <= _FLOAT32_ASYMMETRY and holds_float32(K))


def holds_float32(K: np.ndarray) -> bool:
    """Whether the values came from float32 arithmetic, judging by the first rows."""
    with np.errstate(over="ignore"):
        return np.array_equal(K[:64], K[:64].astype(np.float32))


def require_symmetric(K: np.ndarray) -> None:
    if not is_symmetric(K):
        raise ValueError(
            f"The kernel is not symmetric: K(x, z) and K(z, x) differ by {asymmetry(K):.2g} of its "
            "largest value. This model needs a symmetric kernel; askey.CoefficientClassifier and "
            "askey.CoefficientRegressor take any."
        )


def from_upper_tiles(matrix: KernelMatrix, check: bool) -> np.ndarray:
    """A symmetric matrix at about half its cost. `check` tests the tiles on the diagonal."""
    n = matrix.shape[0]
    values, rows = np.empty((n, n)), np.arange(n)

    def fill(place: tuple[slice, slice]) -> None:
        down, across = place
        values[down, across] = tile = to_host(matrix.block(rows[down], rows[across]))
        if down != across:
            values[across, down] = tile.T
        elif check:
            require_symmetric(tile)

    sides = spans(n, ceil(n / ceil(n / _STRIP_ROWS)))
    places = list(combinations_with_replacement(sides, 2))
    list((map if is_tensor(matrix.home) else thread_map)(fill, places))
    return values
