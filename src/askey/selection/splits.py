"""From a `cv` argument to folds."""

from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from .engine import Fold


def folds_of(cv: Any, X: Any, y: Any, groups: Any, classifier: bool) -> list[Fold]:
    """The folds that scikit-learn would make of `cv`, as row numbers."""
    splits = check_cv(cv, y, classifier=classifier).split(X, y, groups)
    folds = [Fold(*map(_row_numbers, split)) for split in splits]
    if not folds:
        raise ValueError("cv gave no folds. Was it a generator that has been used up?")
    return folds


def _row_numbers(rows: Any) -> np.ndarray:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
