"""Predictions for rows that took no part in tuning: the whole search is repeated without them."""

from collections.abc import Callable
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..selection.splits import ShuffledFolds
from ..tables import Dataset
from ..tables.wording import count, quote
from .measures import measure

FOLDS = 5
_ENOUGH_ROWS, _ENOUGH_GROUPS = 1500, 20  # held out, for a steady score: one fold of a large file
_FEWEST_ROWS, _FEWEST_GROUPS = 6, 3  # so that tuning can hold some out in its turn
_PERIODS = 10  # into which time-ordered rows are cut, since neighbours' errors are related

Fold = tuple[np.ndarray, np.ndarray]


class HeldOut(NamedTuple):
    """The `rows` that were tested, what the model predicted, and what a trivial one did."""

    rows: np.ndarray
    predicted: np.ndarray
    trivial: np.ndarray


def plan_folds(data: Dataset) -> list[Fold]:
    """The (train, test) splits for the score, the most telling first."""
    n_rows = len(data.lines)
    check_enough(data)
    n_folds = min(FOLDS, ceil(FOLDS * _ENOUGH_ROWS / n_rows))
    if data.times is not None:
        return data.forward_folds(n_folds, max(0.5, 1 - n_folds / FOLDS), least_times=2)[::-1]
    if data.groups is not None:
        n_folds = max(n_folds, ceil(FOLDS * _ENOUGH_GROUPS / data.groups.nunique()))
    splitter = ShuffledFolds(FOLDS, 1, data.schema.task == "classification", seed=0)
    return list(islice(splitter.split(data.features, data.y, data.groups), n_folds))


def check_enough(data: Dataset) -> None:
    if len(data.lines) < _FEWEST_ROWS:
        raise ValueError(f"too few rows to tune and to score: it takes {_FEWEST_ROWS}")
    if data.groups is not None and data.groups.nunique() < _FEWEST_GROUPS:
        raise ValueError(
            f"column {quote(str(data.groups.name))} has too few groups to tune and to score: it "
            f"takes {_FEWEST_GROUPS}"
        )


def hold_out(data: Dataset, fold: Fold, fit: Callable[[Dataset], Any]) -> HeldOut:
    """`fit` gives a tuned estimator. The trivial model is the commonest class, or the mean."""
    train, test = map(data.take, fold)
    is_labelled = data.schema.task == "classification"
    guess = pd.Series(train.y).mode().to_numpy(object)[0] if is_labelled else train.y.mean(0)
    trivial = np.full(test.y.shape, guess, train.y.dtype)
    is_constant = (train.y == train.y[0]).all()
    return HeldOut(fold[1], trivial if is_constant else fit(train).predict(test.features), trivial)


def summarise(data: Dataset, held_out: HeldOut, n_folds: int) -> dict[str, Any]:
    """The score of the pooled predictions, the trivial model's, and how rows were held out."""
    rows, units = held_out.rows, None
    method = f"{count(len(rows), 'row')} in {count(n_folds, 'fold')}"
    if data.times is not None:
        units = np.argsort(np.argsort(rows)) * _PERIODS // len(rows)
        method += f", later by {quote(str(data.times.name))} than their training rows"
    if data.groups is not None:
        units = data.groups.to_numpy()[rows]
        method += f", by whole groups of {quote(str(data.groups.name))}"
    actual = data.y[rows]
    return measure(data.schema, actual, held_out.predicted, units) | {
        "baseline": measure(data.schema, actual, held_out.trivial)["score"],
        "n_held_out": len(rows),
        "validation": method,
    }
