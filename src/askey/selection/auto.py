"""Estimators that choose their own scaling, kernel, parameters and solver."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import MultiOutputMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..arrays import Array
from ..kernels import Gaussian
from ..models._dask import blockwise
from ..models._scores import Classifier, Regressor
from ..solvers.least_squares.intervals import landmark_count
from .auto_base import AutoModel
from .blend import blended
from .calibration import fit_correction
from .columns import LARGEST_VALUE
from .goals import Classification, Goal, Regression
from .race import Heat
from .residuals import held_out_intervals

_LANDMARK_SAMPLE = 1000  # rows that set the width of the kernel behind `_nearness`


class AutoClassifier(Classifier, AutoModel):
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
        return self._by_chunks(X, self._probabilities)

    @blockwise
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        winners = self.predict_proba(X).argmax(1)
        return self.classes_[winners]

    def _probabilities(self, X: Array) -> np.ndarray:
        return self.calibration_.apply(np.log(blended(self.members_, X, len(self.classes_))))

    def _checked_targets(self, y: Any) -> np.ndarray:
        y = column_or_1d(y, warn=True)
        if pd.isna(y).any():
            raise ValueError("Input y contains NaN or another missing label.")
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        return y

    def _goal(self, table: Any, y: np.ndarray, weights: np.ndarray) -> Goal:
        goal = Classification(table, y, weights, self.scoring)
        self.classes_ = goal.classes
        return goal

    def _calibrate(self, heat: Heat, held_out: np.ndarray) -> np.ndarray:
        goal, scores = heat.study.goal, np.log(held_out)
        assert goal.labels is not None
        self.calibration_ = fit_correction(scores, goal.labels[heat.rows], goal.weights[heat.rows])
        return self.calibration_.apply(scores)


class AutoRegressor(MultiOutputMixin, Regressor, AutoModel):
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
            standard = self._intervals.bounds(self._nearness(rows), self._standard(rows), coverage)
            return standard * self.target_scale_[:, None] + self.target_centre_[:, None]

        values = self._by_chunks(X, bounds)
        return values[:, 0] if self._single_target else values

    def _standard(self, X: Array) -> np.ndarray:
        return blended(self.members_, X)

    def _nearness(self, X: Array) -> np.ndarray:
        """To a few training rows, which is what the noise level may depend on."""
        return self._landmark_kernel(self.members_[0].feature_map.apply(X), self._landmarks)

    def _checked_targets(self, y: Any) -> np.ndarray:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)
        if np.abs(y).max() > LARGEST_VALUE:
            raise ValueError(f"y has a value beyond {LARGEST_VALUE:g}: scale it.")
        return y

    def _goal(self, table: Any, y: np.ndarray, weights: np.ndarray) -> Goal:
        if self.loss not in ("squared", "huber"):
            raise ValueError(f'loss must be "squared" or "huber", got {self.loss!r}.')
        goal = Regression(table, y, weights, self.scoring, robust=self.loss == "huber")
        self.target_centre_, self.target_scale_ = goal.centre, goal.scale
        self._single_target = y.ndim == 1
        return goal

    def _calibrate(self, heat: Heat, held_out: np.ndarray) -> np.ndarray:
        study, rows = heat.study, np.unique(heat.rows)
        X = self.members_[0].feature_map.apply(study.X[study.sample(rows, _LANDMARK_SAMPLE)])
        self._landmark_kernel = Gaussian().fit(X)
        self._landmarks = X[: landmark_count(len(rows))].copy()
        self._intervals = held_out_intervals(heat, held_out, self._nearness(study.X[rows]))
        return held_out
