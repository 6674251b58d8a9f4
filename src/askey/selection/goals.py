"""What the search aims for: how held-out values become predictions, and what those lose."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from ..arrays import row_products
from ..kernels import Exponential
from ..models._classes import encode_classes
from ..solvers.least_squares.exact import ExactProblem
from ..solvers.least_squares.huber import fit_huber
from .calibration import Calibration, fit_sharpness
from .engine import take
from .families import Family
from .learners import Expansion
from .scoring import one_scorer, takes_weights
from .views import View, learn_scaling

_MOST_SVM_CLASSES = 40  # it solves a problem for each pair
_PILOT_ROWS = 600
_PILOT_DELTAS = 2.0  # targets are pulled in to this many of the pilot's Huber thresholds


class Goal:
    """Learners fit `targets(rows)`. `scorer`, if there is one, is given rows of `table` and `y`.

    `weights` are positive, and count rows in every fit, loss and score.
    """

    labels: np.ndarray | None = None
    n_classes: int | None = None
    robust = False
    n_outputs: int

    def __init__(self, table: Any, y: np.ndarray, weights: np.ndarray, scoring: Any) -> None:
        self.table, self.y, self.weights, self.scorer = table, y, weights, one_scorer(scoring)
        self._weighted_scorer = np.ptp(weights) > 0 and takes_weights(scoring)

    def learners(self, family: Family) -> tuple[str, ...]:
        return ("ridge",) if family.positive_definite else ("coefficient",)

    def targets(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def search_targets(self, X: Any, rows: np.ndarray, numeric: np.ndarray) -> np.ndarray:
        """The targets for squared-loss fits on these training rows, whose features are X."""
        return self.targets(rows)

    def judged(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """The test rows that tell anything about a fit to the training rows."""
        return test

    def calibrate(self, values: np.ndarray, rows: np.ndarray) -> Calibration | None:
        return None

    def loss(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        """Lower is better. It is smooth, unless the user's scorer is not."""
        smooth = self.smooth_loss(predictions, rows)
        return smooth if self.scorer is None else 1e-9 * smooth - self.score(predictions, rows)

    def score(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        """The user's score, or else accuracy or R2."""
        if self.scorer is None:
            return self._usual_score(predictions, rows)
        model, X = self._replay(predictions, rows), take(self.table, rows)
        params = {"sample_weight": self.weights[rows]} if self._weighted_scorer else {}
        return float(self.scorer(model, X, self.y[rows], **params))

    def smooth_loss(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        raise NotImplementedError

    def _usual_score(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        raise NotImplementedError

    def _replay(self, predictions: np.ndarray, rows: np.ndarray) -> Any:
        raise NotImplementedError

    def _mean(self, values: np.ndarray, rows: np.ndarray) -> Any:
        weights = self.weights[rows]
        return weights @ values / weights.sum()


class Classification(Goal):
    """Predictions are probabilities, and the loss is their squared error (the Brier score)."""

    labels: np.ndarray

    def __init__(self, table: Any, y: np.ndarray, weights: np.ndarray, scoring: Any) -> None:
        super().__init__(table, y, weights, scoring)
        self.classes, self.labels, _ = encode_classes(y, weights)
        self.n_classes = self.n_outputs = len(self.classes)

    def learners(self, family: Family) -> tuple[str, ...]:
        return ("svm",) * (self.n_outputs <= _MOST_SVM_CLASSES) + super().learners(family)

    def targets(self, rows: np.ndarray) -> np.ndarray:
        """+1 for a row's class and -1 for the others; of two classes, only the second has one."""
        columns = np.arange(int(self.n_outputs == 2), self.n_outputs)
        return 2.0 * (self.labels[rows, None] == columns) - 1

    def judged(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        seen = np.isin(self.labels[test], self.labels[train])
        return test[seen] if seen.any() else test

    def calibrate(self, values: np.ndarray, rows: np.ndarray) -> Calibration:
        return fit_sharpness(values, self.labels[rows], self.weights[rows])

    def score(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        """Accuracy where the rows are all of one class, on which many scorers fail."""
        alike = np.ptp(self.labels[rows]) == 0
        return (self._usual_score if alike else super().score)(predictions, rows)

    def smooth_loss(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        own = predictions[np.arange(len(rows)), self.labels[rows]]
        return float(self._mean(row_products(predictions, predictions) - 2 * own + 1, rows))

    def _usual_score(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        return float(self._mean(predictions.argmax(1) == self.labels[rows], rows))

    def _replay(self, predictions: np.ndarray, rows: np.ndarray) -> Any:
        """Scorers of probabilities insist on a column for exactly the classes among the rows."""
        present = np.unique(self.labels[rows])
        shares = predictions[:, present] / predictions[:, present].sum(1, keepdims=True)
        winners = self.classes[predictions.argmax(1)]
        return _ReplayedClassifier(winners, shares, self.classes[present])


class Regression(Goal):
    """Targets are standardised. The loss is squared error or, if `robust`, absolute error."""

    def __init__(
        self, table: Any, y: np.ndarray, weights: np.ndarray, scoring: Any, robust: bool
    ) -> None:
        super().__init__(table, y, weights, scoring)
        columns, mean = y.reshape(len(y), -1), partial(np.average, axis=0, weights=weights)
        self.robust, self.n_outputs = robust, columns.shape[1]
        self.centre = np.median(columns, axis=0) if robust else mean(columns)
        deviations = np.abs(columns - self.centre)
        self.scale = mean(deviations) if robust else np.sqrt(mean(deviations**2))
        self.scale[self.scale == 0] = 1
        self.standard = (columns - self.centre) / self.scale

    def targets(self, rows: np.ndarray) -> np.ndarray:
        return self.standard[rows]

    def search_targets(self, X: Any, rows: np.ndarray, numeric: np.ndarray) -> np.ndarray:
        """If robust, outliers are pulled in towards one Huber fit, which spares a fit for each."""
        y = self.targets(rows)
        if not self.robust:
            return y
        weights = self.weights[rows]
        X = learn_scaling(X, weights, numeric, View("range")).apply(X)
        first, known = X[:_PILOT_ROWS], y[:_PILOT_ROWS]
        kernel = Exponential().fit(first)
        problem = ExactProblem(kernel(first), weights[:_PILOT_ROWS], symmetric=True)
        _, held_out, delta, _ = fit_huber(problem, known, None)
        reach = _PILOT_DELTAS * delta
        pilot = problem.select(np.clip(known, held_out - reach, held_out + reach))[0]
        expected = Expansion(kernel, first, pilot.coef, pilot.intercept).at(X)
        expected[:_PILOT_ROWS] = held_out
        return np.clip(y, expected - reach, expected + reach)

    def smooth_loss(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        errors = predictions - self.standard[rows]
        return float(self._mean(np.abs(errors) if self.robust else errors**2, rows).mean())

    def _usual_score(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        y = self.standard[rows]
        errors, variances = (
            self._mean((y - f) ** 2, rows) for f in (predictions, self._mean(y, rows))
        )
        return float(np.mean(1 - errors / np.where(variances > 0, variances, 1)))

    def _replay(self, predictions: np.ndarray, rows: np.ndarray) -> Any:
        values = predictions * self.scale + self.centre
        return _ReplayedRegressor(values.reshape(-1, *self.y.shape[1:]))


class _ReplayedClassifier(ClassifierMixin, BaseEstimator):
    """Hands held-out predictions to a scorer, which expects an estimator."""

    def __init__(
        self, winners: np.ndarray, probabilities: np.ndarray, classes_: np.ndarray
    ) -> None:
        self.winners, self.probabilities, self.classes_ = winners, probabilities, classes_

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.probabilities

    def predict(self, X: Any) -> np.ndarray:
        return self.winners


class _ReplayedRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def predict(self, X: Any) -> np.ndarray:
        return self.values
