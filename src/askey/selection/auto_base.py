"""What the Auto estimators share: from raw input, through the search, to a fitted blend."""

import sys
import time
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..arrays import spans, to_host
from ..kernels import Sample
from ..kernels.validation import checked_number
from ..models._base import all_or_nothing, validated_weights
from ..parallel import threads_for
from .blend import Member, choose_weights, fit_members
from .columns import Encoding, as_table
from .engine import Fold, take
from .families import families_of
from .goals import Goal
from .leaderboard import leaderboard
from .race import Entry, Heat, Study
from .splits import ShuffledFolds, check_folds, folds_among, folds_of, sampling_ranks, units_of
from .strategy import Search, finalists
from .views import View, Views

_FOLDS, _MOST_REPEATS, _REPEATED_ROWS = 5, 3, 800  # small tables are split several times
_MOST_MEAN_WEIGHT, _LEAST_WEIGHT = 4, 1e-30  # penalties are divided by weights
_PREDICTED_VALUES = 2**22
_MOST_MEMBERS, _MOST_LARGE_MEMBERS, _LARGE_ROWS = 6, 3, 10_000
_QUICK_FIT_ROWS = 2000  # up to here the final fit needs little of a budget
_HURRIED_SECONDS, _HURRIED_METRIC_ROWS = 3, 500  # with less time left, a metric sees fewer rows


class AutoModel(BaseEstimator):
    """A subclass says what its targets are, and what to learn from held-out predictions."""

    kernels: Any
    cv: Any
    scoring: Any
    time_budget: float | None
    blend: bool
    learn_weights: bool
    random_state: Any
    verbose: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "members_" in vars(self)

    def _checked_targets(self, y: Any) -> np.ndarray:
        raise NotImplementedError

    def _goal(self, table: Any, y: np.ndarray, weights: np.ndarray) -> Goal:
        """It also keeps what predicting needs of the targets."""
        raise NotImplementedError

    def _calibrate(self, heat: Heat, held_out: np.ndarray) -> np.ndarray:
        """Learn from the blend's held-out predictions, and return them as corrected."""
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search, then fit the winners to all rows. Rows of one group are held out together.

        `sample_weight` counts in every fit, score, probability and interval, and 0 drops a row.
        """
        start, budget = time.monotonic(), np.inf
        if self.time_budget is not None:
            budget = checked_number("time_budget", self.time_budget, above=0)
        study, folds = self._study(X, y, groups, sample_weight)
        count, end = study.X.shape[0], start + budget

        now = time.monotonic()
        search_end = now + (end - now) * (0.85 if count <= _QUICK_FIT_ROWS else 0.55)
        heats = Search(study, folds, self.learn_weights, self._say).run(search_end)
        most = _MOST_MEMBERS if count <= _LARGE_ROWS else _MOST_LARGE_MEMBERS
        chosen = choose_weights(heats[-1], finalists(heats[-1]), most if self.blend else 1)

        self._say(f"fitting {len(chosen)} of them to {count:,} rows")
        views = study.views(study.sample(np.arange(count), count))
        if count > _QUICK_FIT_ROWS and end - time.monotonic() < _HURRIED_SECONDS:
            views.metric_rows = _HURRIED_METRIC_ROWS
        with threads_for(count):
            self.feature_weights_ = self._feature_weights(views, chosen[0][0].candidate.view)
            self._keep(heats, fit_members(study, views, chosen, end))
        return self

    def _keep(self, heats: list[Heat], fitted: list[tuple[Entry, Member]]) -> None:
        study, rows = heats[-1].study, heats[-1].rows
        weights = {entry.candidate: member.weight for entry, member in fitted}
        self.leaderboard_ = leaderboard(heats, weights)
        best = self.leaderboard_.loc[self.leaderboard_["weight"].idxmax()]
        self.best_params_ = best[["kernel", "parameters", "model", "scaling", "metric"]].to_dict()
        self.members_ = [member for _, member in fitted]
        held_out = np.sum([member.weight * entry.predictions for entry, member in fitted], axis=0)
        self.selection_score_ = study.goal.score(self._calibrate(heats[-1], held_out), rows)

    def _study(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> tuple[Study, list[Fold]]:
        families = families_of(self.kernels)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table, y, cv = self._table(X, reset=True), self._checked_targets(to_host(y)), self.cv
        check_consistent_length(table, y, groups)
        weights = validated_weights(sample_weight, len(y))
        if not weights.all():
            if not isinstance(cv, Integral | None):  # it speaks of the rows as they came
                cv = folds_among(folds_of(cv, table, y, groups, is_classifier(self)), weights > 0)
            kept = np.flatnonzero(weights)
            table, y, groups, weights = (take(part, kept) for part in (table, y, groups, weights))
        if len(y) < 2:
            raise ValueError("X has 1 sample, and it takes two to hold one out.")
        goal = self._goal(table, y, _near_one(weights))
        self.encoding_ = Encoding.of(table)
        X = self.encoding_.apply(table)
        seed = int(check_random_state(self.random_state).randint(2**31))
        ranks = sampling_ranks(len(y), goal.labels, np.random.default_rng([seed, 1]))
        names = self._column_names()[self.encoding_.owners]
        units = units_of(table, y, groups)
        study = Study(X, self.encoding_.numeric, names, goal, families, ranks, seed, units)
        return study, _folds(cv, goal, groups, seed)

    def _table(self, X: Any, reset: bool) -> Any:
        table = as_table(X, self)
        validate_data(
            self, X if hasattr(X, "columns") else table, reset=reset, skip_check_array=True
        )
        return table

    def _column_names(self) -> np.ndarray:
        return getattr(self, "feature_names_in_", np.arange(self.n_features_in_))

    def _feature_weights(self, views: Views, view: View) -> pd.Series:
        """How much the target changes with each column, over that column's spread; at most 1."""
        if view.metric != "weights":
            view = view._replace(metric="weights", rounds=int(self.learn_weights))
        X, _, counts = views.examples.first(views.metric_rows).through(views.feature_map(view))
        squares = np.bincount(self.encoding_.owners, Sample.of(X, counts).variances)
        weights = np.sqrt(squares / (squares.max() or 1))
        return pd.Series(weights, index=self._column_names(), name="weight")

    def _say(self, message: str) -> None:
        if callable(self.verbose):
            self.verbose(message)
        elif self.verbose:
            print(f"[{type(self).__name__}] {message}", file=sys.stderr, flush=True)

    def _by_chunks(self, X: Any, compute: Any) -> np.ndarray:
        """`compute` on the encoded rows, a bounded number of them at a time."""
        check_is_fitted(self)
        table = self._table(X, reset=False)
        width = 100 if self.encoding_.stays_sparse else max(len(self.encoding_.owners), 32)
        chunks = list(spans(table.shape[0], _PREDICTED_VALUES / width))
        parts = [table] if len(chunks) == 1 else (take(table, span) for span in chunks)
        return np.concatenate([compute(self.encoding_.apply(part)) for part in parts])


def _folds(cv: Any, goal: Goal, groups: Any, seed: int) -> list[Fold]:
    classify = goal.labels is not None
    if cv is None:
        repeats = min(_MOST_REPEATS, max(1, _REPEATED_ROWS // len(goal.y)))
        cv = ShuffledFolds(_FOLDS, repeats, classify, seed)
    elif isinstance(cv, Integral):
        cv = ShuffledFolds(int(cv), 1, classify, seed)
    folds = folds_of(cv, goal.table, goal.y, groups, classify)
    check_folds(folds, groups)
    return folds


def _near_one(weights: np.ndarray) -> np.ndarray:
    """Scaled, if need be, to a mean within a step of the penalty at which the search starts."""
    if not 1 <= weights.mean() <= _MOST_MEAN_WEIGHT:
        weights = weights / weights.mean()
    return np.maximum(weights, _LEAST_WEIGHT)
