"""Estimators that choose their own scaling, kernel, parameters and solver."""

import sys
import time
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.utils import (
    Tags,
    check_array,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..arrays import Array, spans, to_host
from ..kernels import Gaussian, Sample
from ..kernels.base import checked_number
from ..models._classes import encode_classes
from ..models._dask import blockwise
from ..solvers.intervals import fit_intervals
from .blend import blended, choose_weights, fit_members
from .calibration import fit_correction
from .columns import Encoding, as_table
from .engine import Fold
from .families import AUTO_FAMILIES, Family
from .goals import Classification, Goal, Regression
from .leaderboard import leaderboard
from .race import Entry, Heat, Study
from .splits import ShuffledFolds, folds_of, sampling_ranks
from .strategy import Search, finalists
from .views import View, Views

_FOLDS, _MOST_REPEATS, _REPEATED_ROWS = 5, 3, 800  # small tables are split several times
_PREDICTED_VALUES = 2**22
_MOST_LANDMARKS, _ROWS_PER_LANDMARK = 64, 10
_HUBER_FINALISTS = 4


class _Auto(BaseEstimator):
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

    def _goal(self, table: Any, y: Any, scorer: Any) -> Goal:
        """Validate the targets, and keep what predicting needs of them."""
        raise NotImplementedError

    def _calibrate(self, study: Study, rows: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """Learn from the blend's held-out predictions, and return them as corrected."""
        raise NotImplementedError

    def _finalists(self, heat: Heat) -> list[Entry]:
        return finalists(heat)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search, then fit the winners to all rows. Rows of one group are held out together."""
        start, budget = time.monotonic(), np.inf
        if self.time_budget is not None:
            budget = checked_number("time_budget", self.time_budget, above=0)
        self.__dict__.pop("members_", None)
        study, folds = self._study(X, y, groups)
        small = study.X.shape[0] <= 2000
        heats = Search(study, folds, self.learn_weights, self._say).run(
            start + budget * (0.8 if small else 0.55)
        )
        heat = heats[-1]
        heat.until = start + budget * (0.9 if small else 0.7)
        most = 1 if not self.blend else 6 if study.X.shape[0] <= 10_000 else 3
        chosen = choose_weights(heat, self._finalists(heat), most)

        self._say(f"fitting {len(chosen)} of them to {study.X.shape[0]:,} rows")
        rows = study.sample(np.arange(study.X.shape[0]), study.X.shape[0])
        views = study.views(rows)
        self.feature_weights_ = self._feature_weights(views, chosen[0][0].candidate.view)
        fitted = fit_members(heat, views, rows, chosen, start + budget * 0.97)
        self.members_ = [member for _, member in fitted]
        held_out = sum(member.weight * entry.predictions for entry, member in fitted)
        held_out = self._calibrate(study, heat.rows, np.asarray(held_out))
        self.selection_score_ = study.goal.score(held_out, heat.rows)
        weights = {entry.candidate: member.weight for entry, member in fitted}
        self.leaderboard_ = leaderboard(heats, weights, self._column_names()[self.encoding_.owners])
        best = self.leaderboard_.loc[self.leaderboard_["weight"].idxmax()]
        self.best_params_ = {
            name: best[name] for name in ("kernel", "model", "scaling", "metric", "parameters")
        }
        return self

    def _study(self, X: Any, y: Any, groups: Any) -> tuple[Study, list[Fold]]:
        kernels = (
            AUTO_FAMILIES
            if isinstance(self.kernels, str) and self.kernels == "auto"
            else self.kernels
        )
        families = [
            Family.of(k) for k in (kernels if isinstance(kernels, list | tuple) else [kernels])
        ]
        if not families:
            raise ValueError('kernels must be "auto", a kernel, or a list of at least one.')
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = self._table(X, reset=True)
        scorer = None if self.scoring is None else check_scoring(self, self.scoring)
        goal = self._goal(table, to_host(y), scorer)
        check_consistent_length(table, goal.y)
        if table.shape[0] < 2:
            raise ValueError("X has 1 sample, and it takes two to hold one out.")
        self.encoding_ = Encoding.of(table)
        X = self.encoding_.apply(table)
        seed = int(check_random_state(self.random_state).randint(2**31))
        ranks = sampling_ranks(X.shape[0], goal.labels, np.random.default_rng([seed, 1]))
        names = self._column_names()[self.encoding_.owners]
        study = Study(X, self.encoding_.numeric, names, goal, families, ranks, seed)
        return study, self._folds(goal, groups, seed)

    def _folds(self, goal: Goal, groups: Any, seed: int) -> list[Fold]:
        cv, classify = self.cv, goal.labels is not None
        if cv is None:
            repeats = min(_MOST_REPEATS, max(1, _REPEATED_ROWS // len(goal.y)))
            cv = ShuffledFolds(_FOLDS, repeats, classify, seed)
        elif isinstance(cv, Integral):
            cv = ShuffledFolds(int(cv), 1, classify, seed)
        return folds_of(cv, goal.table, goal.y, groups, classify)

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
        X = views.feature_map(view).apply(views.X[:2000])
        squares = np.bincount(self.encoding_.owners, Sample.of(X).variances)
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
        rows = getattr(table, "iloc", table)
        chunks = spans(table.shape[0], _PREDICTED_VALUES / width)
        return np.concatenate([compute(self.encoding_.apply(rows[span])) for span in chunks])


class AutoClassifier(ClassifierMixin, _Auto):
    """A classifier for raw tables that needs no settings.

    Parameters
    ----------
    kernels : "auto", or one or more kernels to choose among. A name stands for its family, whose
        parameters are searched; an object or a function is used as it is.
    cv : the number of folds, a splitter or a list of splits. A splitter whose test rows always
        follow its training rows, such as `TimeSeriesSplit`, also tries dropping trend columns.
    scoring : a scikit-learn scorer to select by. The default, the squared error of the calibrated
        probabilities, is steadier than accuracy and usually gives the better accuracy too.
    time_budget : seconds for the whole of `fit`. Without one, the result is reproducible.
    blend : whether to average the best few candidates, where that helps.
    learn_weights : whether candidates may learn feature weights or a metric.
    random_state : decides the folds and the samples.
    verbose : True prints progress to stderr; a function is called with each message.

    Attributes
    ----------
    leaderboard_ : a DataFrame of every candidate, with its weight in the blend.
    best_params_ : the heaviest candidate's settings.
    feature_weights_ : a Series by column, of how much the target changes with it; at most 1.
    selection_score_ : the blend's score on the folds that chose it. That flatters it, so it is no
        estimate of accuracy: use `compare` or held-out rows for one.
    members_ : the fitted models, with their feature maps and weights.
    """

    def __init__(
        self,
        kernels: Any = "auto",
        *,
        cv: Any = None,
        scoring: Any = None,
        time_budget: float | None = None,
        blend: bool = True,
        learn_weights: bool = True,
        random_state: Any = 0,
        verbose: Any = False,
    ) -> None:
        self.kernels, self.cv, self.scoring, self.time_budget = kernels, cv, scoring, time_budget
        self.blend, self.learn_weights = blend, learn_weights
        self.random_state, self.verbose = random_state, verbose

    @blockwise
    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), calibrated on held-out rows."""
        return self._by_chunks(
            X,
            lambda rows: self.calibration_.apply(
                np.log(blended(self.members_, rows, len(self.classes_)))
            ),
        )

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        winners = self.predict_proba(X).argmax(1)
        return self.classes_[winners]

    def _goal(self, table: Any, y: Any, scorer: Any) -> Goal:
        y = column_or_1d(y, warn=True)
        if pd.isna(y).any():
            raise ValueError("Input y contains NaN or another missing label.")
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        self.classes_, labels, _ = encode_classes(y, np.ones(len(y)))
        return Classification(table, self.classes_, labels, scorer)

    def _calibrate(self, study: Study, rows: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        assert study.goal.labels is not None
        self.calibration_ = fit_correction(np.log(held_out), study.goal.labels[rows])
        return self.calibration_.apply(np.log(held_out))


class AutoRegressor(MultiOutputMixin, RegressorMixin, _Auto):
    """A regressor for raw tables, and one or several targets, that needs no settings.

    Parameters and attributes are `AutoClassifier`'s, and:

    loss : "squared", or "huber" for targets with outliers. By default, candidates are selected
        by squared error or, with "huber", by absolute error.
    """

    def __init__(
        self,
        kernels: Any = "auto",
        *,
        loss: str = "squared",
        cv: Any = None,
        scoring: Any = None,
        time_budget: float | None = None,
        blend: bool = True,
        learn_weights: bool = True,
        random_state: Any = 0,
        verbose: Any = False,
    ) -> None:
        self.kernels, self.cv, self.scoring, self.time_budget = kernels, cv, scoring, time_budget
        self.loss, self.blend, self.learn_weights = loss, blend, learn_weights
        self.random_state, self.verbose = random_state, verbose

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """(rows,), or (rows, targets) if y had columns."""
        values = self._by_chunks(X, self._standard) * self.target_scale_ + self.target_centre_
        return values[:, 0] if self._single_target else values

    @blockwise
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Lower and upper bounds for new targets: (rows, 2), or (rows, targets, 2).

        They come from residuals held out by `cv` or `groups`, and follow the local noise.
        """

        def bounds(rows: Array) -> np.ndarray:
            return self._intervals.bounds(self._nearness(rows), self._standard(rows), coverage)

        values = (
            self._by_chunks(X, bounds) * self.target_scale_[:, None] + self.target_centre_[:, None]
        )
        return values[:, 0] if self._single_target else values

    def _standard(self, X: Array) -> np.ndarray:
        return blended(self.members_, X, len(self.target_scale_))

    def _nearness(self, X: Array) -> np.ndarray:
        """To a few training rows, which is what the noise level may depend on."""
        return self._landmark_kernel(self.members_[0].feature_map.apply(X), self._landmarks)

    def _goal(self, table: Any, y: Any, scorer: Any) -> Goal:
        if self.loss not in ("squared", "huber"):
            raise ValueError(f'loss must be "squared" or "huber", got {self.loss!r}.')
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)
        goal = Regression(table, y, scorer, robust=self.loss == "huber")
        self.target_centre_, self.target_scale_ = goal.centre, goal.scale
        self._single_target = y.ndim == 1
        return goal

    def _finalists(self, heat: Heat) -> list[Entry]:
        """Under the Huber loss, the kernels found on cleaned targets run again with that loss."""
        entries = finalists(heat)
        if self.loss == "huber":
            robust = [e.candidate._replace(learner="huber", penalty=1) for e in entries]
            heat.race(dict.fromkeys(robust[:_HUBER_FINALISTS]), keep=0.75)
            return finalists(heat)
        return entries

    def _calibrate(self, study: Study, rows: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        rows_once, first = np.unique(rows, return_index=True)  # repeated splits hold rows out again
        count = int(np.clip(len(first) // _ROWS_PER_LANDMARK, 1, _MOST_LANDMARKS))
        X = self.members_[0].feature_map.apply(study.X[study.sample(rows_once, 1000)])
        self._landmark_kernel, self._landmarks = Gaussian().fit(X), X[:count].copy()
        residuals = study.goal.targets(rows_once) - held_out[first]
        nearness = self._nearness(study.X[rows_once])
        self._intervals = fit_intervals(nearness, held_out[first], residuals)
        return held_out
