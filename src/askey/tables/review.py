"""Compare new rows with a profile of the training rows, before they are predicted."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .dataset import Dataset
from .wording import TableError, count, quote, quote_some

_FAR = 0.5  # of the training range, beyond either end of it
_LEANED_ON = 0.05  # of the largest feature weight
_BY_CHANCE = 0.01  # a column may be wholly blank if training rows would be that often
_ANY_FEATURE = "any feature"


def profile_of(features: Any) -> pd.DataFrame:
    """A row for each column, with no range for categories. Sparse columns share one row."""
    if sparse.issparse(features):
        rows = {_ANY_FEATURE: (features.min(), features.max(), 0.0)}
    else:
        rows = {name: (*_extremes(cells), cells.isna().mean()) for name, cells in features.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["low", "high", "blank"])


def refuse_gaps(data: Dataset) -> None:
    """For an estimator that takes no missing values."""
    for name, cells in data.features.items():
        if (is_blank := cells.isna().to_numpy()).any():
            raise TableError(
                f"column {quote(name)} has no value on line {data.lines[is_blank.argmax()]}, and "
                "only the Auto estimators take missing values"
            )


def check_blank_columns(data: Dataset, weights: pd.Series, profile: pd.DataFrame | None) -> None:
    """Refuse a wholly blank column that the model leans on, and note any other."""
    names = data.features.columns
    is_blank = np.array([pd.isna(cells.array).all() for _, cells in data.features.items()])
    is_needed = is_blank & (weights.to_numpy() >= _LEANED_ON)
    if profile is not None:
        is_needed &= profile["blank"].to_numpy() ** len(data.lines) < _BY_CHANCE
    if is_needed.any():
        raise TableError(
            f"the model leans on {quote_some(names[is_needed])}, which the file leaves wholly "
            "blank; fill it in, or fit again with --ignore"
        )
    if is_blank.any():
        data.notes.append(f"No values in {quote_some(names[is_blank])}.")


def note_far_rows(data: Dataset, profile: pd.DataFrame) -> None:
    """Say how many rows have a value far beyond its column's range."""
    features, is_sparse = data.features, sparse.issparse(data.features)
    is_far, names = np.zeros(len(data.lines), bool), []
    for name, low, high, _ in profile[profile["high"] > profile["low"]].itertuples():
        values = features.data if is_sparse else features[name].to_numpy()
        margin = _FAR * (high - low)
        if len(far := np.flatnonzero((values < low - margin) | (values > high + margin))):
            rows = np.searchsorted(features.indptr, far, "right") - 1 if is_sparse else far
            is_far[rows] = True
            names.append(name)
    if names:
        where = "" if is_sparse else f" in {quote_some(names)}"
        data.notes.insert(
            0,
            f"{count(is_far.sum(), 'row')} far outside the training data{where}, the first on "
            f"line {data.lines[is_far.argmax()]}: predictions there are unreliable.",
        )


def _extremes(cells: pd.Series) -> tuple[float, float]:
    return (np.nan, np.nan) if cells.dtype == "category" else (cells.min(), cells.max())
