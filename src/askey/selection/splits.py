"""Folds: from a `cv` argument, or by default from groups, classes and repeated rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import check_cv

from ..arrays import to_host
from ..solvers.least_squares.sampling import distinct_rows, row_hashes
from .engine import Fold

_LEAST_DISTINCT = 0.15
_LEAST_UNITS = 10
_LEAST_PER_CLASS = 10


def folds_of(cv: Any, X: Any, y: Any, groups: Any, classifier: bool) -> list[Fold]:
    """The folds that scikit-learn would make of `cv`, as row numbers."""
    splitter = cv if isinstance(cv, ShuffledFolds) else check_cv(cv, y, classifier=classifier)
    folds = [Fold(*map(_row_numbers, split)) for split in splitter.split(X, y, groups)]
    if not folds:
        raise ValueError("cv gave no folds. Was it a generator that has been used up?")
    return folds


def check_folds(folds: list[Fold], groups: Any) -> None:
    """Refuse an empty part, and folds that cut through a group without being in time order."""
    if not all(len(rows) for fold in folds for rows in fold):
        raise ValueError("cv gave a fold without training rows or without test rows.")
    if groups is not None and not is_time_ordered(folds):
        numbers = _group_numbers(groups, len(groups))
        if any(np.isin(numbers[test], numbers[train]).any() for train, test in folds):
            raise ValueError(
                "cv puts rows of one group on both sides of a fold, which would flatter the "
                "scores. Give a number of folds, or a splitter that uses groups, like GroupKFold."
            )


def folds_among(folds: list[Fold], kept: np.ndarray) -> list[Fold]:
    """The folds of the rows where `kept` is true, renumbered. Any that is left empty goes."""
    places = np.cumsum(kept) - 1
    left = [Fold(*(places[rows[kept[rows]]] for rows in fold)) for fold in folds]
    return [fold for fold in left if len(fold.train) and len(fold.test)]


def _row_numbers(rows: Any) -> np.ndarray:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)


@dataclass(frozen=True)
class ShuffledFolds:
    """A splitter into `count` folds, `repeats` times over, that shares each class out evenly.

    A group's rows stay together. Without groups so do rows that repeat each other, target
    included, so that none vouches for its copy. With fewer groups than folds there are fewer folds.
    """

    count: int
    repeats: int
    stratified: bool
    seed: int

    def __post_init__(self) -> None:
        if self.count < 2 or not isinstance(self.repeats, Integral) or self.repeats < 1:
            raise ValueError(
                f"It takes at least 2 folds and 1 repeat, got {self.count} and {self.repeats!r}."
            )

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Fold]:
        y = np.asarray(y)
        units = units_of(X, y, groups)
        first = np.unique(units, return_index=True)[1]
        classes = pd.factorize(y.ravel()[first])[0] if self.stratified else np.zeros(len(first))
        rng = np.random.default_rng(self.seed)
        for _ in range(self.repeats):
            order = np.lexsort([rng.random(len(first)), classes])
            fold_of = (np.argsort(order) % self.count)[units]
            for fold in range(min(self.count, len(first))):
                yield Fold(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))


def units_of(X: Any, y: np.ndarray, groups: Any) -> np.ndarray:
    """A number for each row, equal within a group or, without groups, among repeats."""
    return _repeat_numbers(X, y) if groups is None else _group_numbers(groups, len(y))


def _group_numbers(groups: Any, count: int) -> np.ndarray:
    if np.shape(groups) != (count,):
        raise ValueError(f"groups has shape {np.shape(groups)}, but X has {count} rows.")
    numbers = pd.factorize(pd.Series(groups))[0]
    if numbers.min() < 0:
        raise ValueError("groups has missing values: every row needs a group.")
    if not numbers.any():
        raise ValueError("All rows are in one group, so none can be held out.")
    return numbers


def _repeat_numbers(X: Any, y: np.ndarray) -> np.ndarray:
    """Where nearly all rows are repeats, the features just take few values, and each is its own."""
    first, numbers = distinct_rows(3 * _hashes(X) + _hashes(y.reshape(len(y), -1)))
    few = len(first) < max(_LEAST_DISTINCT * len(y), _LEAST_UNITS)
    return np.arange(len(y)) if few else numbers


def _hashes(rows: Any) -> np.ndarray:
    if isinstance(rows, list | tuple):
        rows = np.fromiter(rows, object, len(rows))
    elif not sparse.issparse(rows) and not isinstance(rows, pd.DataFrame):
        rows = np.asarray(to_host(rows))
    if isinstance(rows, pd.DataFrame) or (rows.ndim == 2 and rows.dtype.kind not in "biuf"):
        return pd.util.hash_pandas_object(pd.DataFrame(rows), index=False).to_numpy()
    return row_hashes(rows if rows.ndim == 2 else rows.astype(object), 0)


def is_time_ordered(folds: list[Fold]) -> bool:
    return all(fold.train.max() < fold.test.min() for fold in folds)


def sampling_ranks(count: int, labels: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A number for each row. Any set of the lowest is a random sample that holds every class."""
    if labels is None:
        return rng.random(count)
    order = rng.permutation(count)
    order = order[np.argsort(labels[order], kind="stable")]
    sizes = np.bincount(labels)
    within = np.arange(count) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    ranks = np.empty(count)
    # The first few of each class come before all others, so that a rare one can be learned.
    ranks[order] = np.maximum(within - _LEAST_PER_CLASS, within * 1e-9) / np.repeat(sizes, sizes)
    return ranks
