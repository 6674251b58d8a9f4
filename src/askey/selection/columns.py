"""From a raw table to numbers: categories become indicators, and missing values stay NaN."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.utils import check_array

from ..arrays import Array, to_dense, to_host

_MOST_CATEGORIES = 64  # the rarer ones are treated as unseen
_MOST_DENSE_COLUMNS, _MOST_DENSE_VALUES = 512, 2**26  # of sparse input that is made dense
LARGEST_VALUE = 1e150  # whose square is still finite


def as_table(X: Any, estimator: Any) -> Any:
    """A DataFrame if X may hold anything but numbers; otherwise an array or a CSR matrix."""
    if not isinstance(X, pd.DataFrame):
        X = to_host(X)
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, dtype=object)
        options = {"accept_sparse": "csr", "ensure_all_finite": False, "estimator": estimator}
        X = check_array(X, dtype=None, input_name="X", **options)
        return X if X.dtype.kind in "biuf" else pd.DataFrame(X)
    if 0 in X.shape:
        raise ValueError(f"X needs at least one row and one column, but has shape {X.shape}.")
    return X


class Encoding(NamedTuple):
    """Feature k comes from column `owners[k]`: its number, or an indicator where `not numeric[k]`.

    A number keeps its column's place among the features. Indicators of missing numbers come last.
    """

    categories: tuple[Any, ...]  # for each column None, or its levels; () if all hold numbers
    gaps: np.ndarray  # the numeric columns that had missing values
    owners: np.ndarray
    numeric: np.ndarray
    stays_sparse: bool

    @classmethod
    def of(cls, table: Any) -> "Encoding":
        width = table.shape[1]
        if sparse.issparse(table):
            wide = width > _MOST_DENSE_COLUMNS or table.shape[0] * width > _MOST_DENSE_VALUES
            if wide and 4 * table.nnz < table.shape[0] * width:
                return cls((), np.empty(0, int), np.arange(width), np.ones(width, bool), True)
        categories: tuple[Any, ...] = ()
        if isinstance(table, pd.DataFrame):
            categories = tuple(_levels(column) for _, column in table.items())
        else:
            table = pd.DataFrame(to_dense(table), copy=False)
        numeric = np.array([levels is None for levels in categories or [None] * width])
        gaps = np.flatnonzero(numeric & table.isna().any().to_numpy())
        counts = [1 if levels is None else len(levels) for levels in categories] or 1
        owners = np.repeat(np.arange(width), counts)
        numeric = np.concatenate([numeric[owners], np.zeros(len(gaps), bool)])
        only_numbers = all(levels is None for levels in categories)
        return cls(() if only_numbers else categories, gaps, np.r_[owners, gaps], numeric, False)

    def apply(self, table: Any) -> Array:
        """(rows, features) in float64. An unseen category sets no indicator."""
        if not isinstance(table, pd.DataFrame) and self.categories:
            table = pd.DataFrame(to_dense(table))
        if isinstance(table, pd.DataFrame) and not self.categories and _plain_numbers(table):
            table = table.to_numpy(np.float64)
        elif isinstance(table, pd.DataFrame):
            columns = zip(table.items(), self.categories or [None] * table.shape[1], strict=True)
            table = np.column_stack([_features(column, levels) for (_, column), levels in columns])
        if self.stays_sparse:
            X = sparse.csr_array(table, dtype=np.float64, copy=True)
            X.sum_duplicates()
            X.data[np.isnan(X.data)] = 0
        else:
            X = np.asarray(to_dense(table), dtype=np.float64)
        values = X.data if self.stays_sparse else X
        if (values > LARGEST_VALUE).any() or (values < -LARGEST_VALUE).any():
            raise ValueError(f"Input X contains infinity or a value beyond {LARGEST_VALUE:g}.")
        if len(self.gaps):
            places = np.searchsorted(self.owners[: X.shape[1]], self.gaps)
            X = np.hstack([X, np.isnan(X[:, places])])
        return X


def _plain_numbers(frame: pd.DataFrame) -> bool:
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes)


def _levels(column: pd.Series) -> tuple[Any, ...] | None:
    """The commonest categories, or None if the column holds numbers or dates."""
    if column.dtype.kind in "biufcmM":
        return None
    if not isinstance(column.dtype, pd.CategoricalDtype) and _as_numbers(column) is not None:
        return None
    codes, values = _factorized(column)
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    # A level that occurs once can teach nothing, but a column needs at least one.
    kept = commonest[: max(1, np.count_nonzero(counts > 1))]
    return tuple(dict.fromkeys(values[at] for at in kept))


def _factorized(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct values, which are numbers, text or None."""
    try:
        codes, values = pd.factorize(column, use_na_sentinel=False)
    except TypeError as error:
        raise TypeError(
            f"In column {column.name!r}, each argument must be a string or a number: {error}."
        ) from None
    return codes, [_plain(value) for value in values.tolist()]


def _plain(value: Any) -> Any:
    if types.is_scalar(value) and pd.isna(value):
        return None
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, Real) else str(value)


def _as_numbers(column: pd.Series) -> np.ndarray | None:
    """Dates and durations count in seconds. None if any value is neither a number nor missing."""
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: see column {column.name!r}.")
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    try:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        return None


def _features(column: pd.Series, levels: tuple[Any, ...] | None) -> np.ndarray:
    if levels is not None:
        codes, values = _factorized(column)
        places = {level: at for at, level in enumerate(levels)}
        found = np.array([places.get(value, -1) for value in values])
        return found[codes, None] == np.arange(len(levels))
    numbers = _as_numbers(column)
    if numbers is None:
        raise ValueError(f"Column {column.name!r} held numbers in training, and now holds text.")
    return numbers
