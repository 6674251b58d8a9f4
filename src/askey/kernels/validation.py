"""Checking rows and parameters as users give them."""

from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from ..arrays import Array, all_finite, is_float32, is_tensor, placed_like

_FLOATS = (np.float64, np.float32)
_SMALL_FRAME = 2**15  # cells; a larger one of mixed types would become objects slowly


def as_rows(X: Any, needs_numbers: bool = True, **options: Any) -> Array:
    """Rows as a finite float array, CSR matrix or tensor; other rows as an object array."""
    if not needs_numbers and not _is_numeric_table(X):
        if len(X) == 0:
            raise ValueError("X is empty: at least one row is needed.")
        if getattr(X, "ndim", 1) > 1:
            return np.asarray(X, dtype=object if X.ndim == 2 else None)
        return np.fromiter(X, dtype=object, count=len(X))
    if is_tensor(X):
        if X.ndim != 2 or 0 in X.shape:
            raise ValueError(f"Expected a non-empty 2D tensor, got shape {tuple(X.shape)}.")
        if not all_finite(X):
            raise ValueError("Input X contains NaN or infinity.")
        return placed_like(X.detach(), X, None if is_float32(X) else np.float64)
    # check_array takes longer than a small prediction does.
    values = _numbers_of(X) if hasattr(X, "iloc") and X.size <= _SMALL_FRAME else X
    if is_float_table(values) and all_finite(values):
        return values
    plain = sparse.issparse(X) and X.format == "csr" and X.dtype in _FLOATS and X.ndim == 2
    if not (plain and X.nnz and all_finite(X)):
        X = check_array(X, accept_sparse="csr", dtype=_FLOATS, input_name="X", **options)
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def is_float_table(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype in _FLOATS and X.ndim == 2 and X.size > 0


def _numbers_of(frame: Any) -> np.ndarray:
    values = frame.to_numpy()
    return values.astype(np.float64) if values.dtype.kind in "biu" else values


def _is_numeric_table(X: Any) -> bool:
    if sparse.issparse(X) or is_tensor(X):
        return True
    if isinstance(X, list | tuple) and X and isinstance(X[0], str | bytes):
        return False  # spares a fixed-width copy of all the text
    try:
        array = np.asarray(X)
    except ValueError:  # rows of unequal length
        return False
    if array.dtype == object and array.ndim == 2:
        return all(isinstance(value, Real) for value in array.flat)
    return array.dtype.kind in "biufc" and array.ndim == 2


def checked_number(name: str, value: Any, above: float = -np.inf) -> float:
    """A kernel's parameter as a finite float greater than `above`."""
    if not isinstance(value, Real) or not isfinite(value) or not float(value) > above:
        bound = f" above {above:g}" if isfinite(above) else ""
        raise ValueError(f"{name} must be a finite number{bound}, got {value!r}.")
    return float(value)


def checked_count(name: str, value: Any, least: int = 1) -> int:
    """A parameter as a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)
