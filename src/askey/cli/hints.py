"""Signs that a score may flatter: a feature that gives the target away, or rows in time order."""

import numpy as np
import pandas as pd

from ..tables import Dataset
from ..tables.wording import quote, quote_some

_SAMPLE_ROWS, _SAMPLE_CELLS = 5000, 2_000_000
_MOST_COLUMNS = 2000  # of a wider table, such as spectra, only those at each end are looked at
_FEWEST_ROWS = 10
_GIVES_AWAY = 0.98  # of the target's variation
_FOLLOWS_ORDER = 0.95  # rank correlation
_ROWS_PER_LEVEL = 4  # with fewer, categories explain anything


def hints(data: Dataset) -> list[str]:
    """Judged on evenly spaced rows, in bounded time."""
    features, width = data.features, data.features.shape[1]
    if width > _MOST_COLUMNS and data.schema.sparse_range:
        return []
    step = len(data.lines) // min(_SAMPLE_ROWS, _SAMPLE_CELLS // min(width, _MOST_COLUMNS)) + 1
    features = features[::step]
    if data.schema.sparse_range:
        names = [f"feature {index}" for index in range(*data.schema.sparse_range)]
        features = pd.DataFrame(features.toarray(), columns=names)
    elif width > _MOST_COLUMNS:
        features = features.iloc[:, np.r_[: _MOST_COLUMNS // 2, -_MOST_COLUMNS // 2 : 0]]
    columns = {name: _values(cells) for name, cells in features.items()}

    found = []
    how = "of the file" if data.schema.sparse_range else "with --ignore"
    for target, cells in data.targets[::step].items():
        y = _values(cells)
        if leaks := [name for name, x in columns.items() if _share_explained(x, y) >= _GIVES_AWAY]:
            found.append(
                f"{quote_some(leaks)} nearly equals the target {quote(target)}, or gives it away. "
                f"If it will not be known when you predict, leave it out {how}."
            )
    if data.times is None and (trends := [name for name, x in columns.items() if _trends(x)]):
        found.append(
            f"{quote_some(trends)} rises with row order. If the rows are in time order, give "
            "--time-column: shuffled rows make the score look better than it will be."
        )
    return found


def _values(cells: pd.Series) -> np.ndarray:
    """Floats for numbers, and integers from 0 for categories, a missing one among them."""
    return cells.cat.codes.to_numpy(int) + 1 if cells.dtype == "category" else cells.to_numpy()


def _share_explained(x: np.ndarray, y: np.ndarray) -> float:
    known = ~np.isnan(x)
    x, y = x[known], y[known]
    if len(x) < max(_FEWEST_ROWS, len(known) / 2) or not np.ptp(x) or not np.ptp(y):
        return 0.0
    if x.dtype.kind == y.dtype.kind == "f":
        return max(_correlation(x, y), _correlation(_ranks(x), _ranks(y))) ** 2
    levels, codes = np.unique(x, return_inverse=True)
    if len(levels) * _ROWS_PER_LEVEL > len(x):
        return _between(x, y) if x.dtype.kind == "f" else 0.0
    if y.dtype.kind == "f":
        return _between(y, codes)
    pairs = np.bincount(codes * (y.max() + 1) + y, minlength=len(levels) * (y.max() + 1))
    errors = len(y) - pairs.reshape(len(levels), -1).max(1).sum()
    return 1 - errors / (len(y) - np.bincount(y).max())


def _between(values: np.ndarray, codes: np.ndarray) -> float:
    """The share of the variance that lies between the categories."""
    means = np.bincount(codes, values) / np.bincount(codes).clip(1)
    return means[codes].var() / values.var()


def _trends(x: np.ndarray) -> bool:
    x = x[~np.isnan(x)]
    if x.dtype.kind != "f" or len(x) < _FEWEST_ROWS or len(np.unique(x)) < 3:
        return False
    order = np.arange(len(x))
    return bool((np.diff(x) >= 0).all() or np.corrcoef(_ranks(x), order)[0, 1] >= _FOLLOWS_ORDER)


def _ranks(x: np.ndarray) -> np.ndarray:
    ordered = np.sort(x)
    return np.searchsorted(ordered, x) + np.searchsorted(ordered, x, "right")


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    return abs(np.corrcoef(x, y)[0, 1])
