"""Testing a kernel matrix for symmetry, up to what rounding leaves, and making use of it."""

from collections.abc import Callable
from itertools import chain, combinations_with_replacement
from math import ceil
from typing import Any

import numpy as np

from ..arrays import is_tensor, spans, to_host
from ..native.lanes import LANE_BYTES
from ..native.stored import compare_with_transpose
from ..parallel import thread_map
from .matrix import KernelMatrix

_ASYMMETRY, _FLOAT32_ASYMMETRY = 1e-7, 1e-5  # of the largest entry
_STRIP_ROWS, _COMPILED_SIDE = 512, 384
_VERY_DEAR_NANOSECONDS = 12  # an entry; smaller tiles then waste less on the diagonal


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


def from_upper_tiles(matrix: KernelMatrix, check: bool = False) -> np.ndarray:
    """A symmetric matrix at about half its cost. `check` tests the tiles on the diagonal."""
    values, rows = np.empty(matrix.shape, matrix.dtype), np.arange(matrix.shape[0])

    def fill(down: slice, across: slice, tile: np.ndarray) -> None:
        values[down, across] = tile
        if down != across:
            values[across, down] = tile.T
        elif check:
            require_symmetric(tile)

    _over_upper_tiles(matrix, rows, fill)
    return values


def symmetric_product(matrix: KernelMatrix, coef: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """K[rows][:, rows] @ coef for a symmetric K, from about half the entries."""

    def both_ways(down: slice, across: slice, tile: np.ndarray) -> list[tuple[slice, np.ndarray]]:
        mirrored = [(across, coef[down] @ tile)] if down != across else []
        return [(down, tile @ coef[across]), *mirrored]

    sums = np.zeros(len(rows))
    for span, part in chain.from_iterable(_over_upper_tiles(matrix, rows, both_ways)):
        sums[span] += part
    return sums


def _over_upper_tiles(matrix: KernelMatrix, rows: np.ndarray, use: Callable[..., Any]) -> list[Any]:
    """`use(row span, column span, tile)` for each tile on or above the diagonal."""

    def visit(place: tuple[slice, ...]) -> Any:
        return use(*place, to_host(matrix.block(rows[place[0]], rows[place[1]])))

    if not len(rows):
        return []
    # Each call of array operations has its price, and compiled tiles are whole panels.
    if matrix.operands:
        side = _COMPILED_SIDE // (2 if matrix.entry_cost > _VERY_DEAR_NANOSECONDS else 1)
    else:
        side = ceil(len(rows) / ceil(len(rows) / _STRIP_ROWS))
    places = list(combinations_with_replacement(spans(len(rows), side), 2))
    return list((map if is_tensor(matrix.home) else thread_map)(visit, places))
