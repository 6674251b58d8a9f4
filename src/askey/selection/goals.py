"""What the search aims for: how held-out values become predictions, and what those lose."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from ..kernels import Exponential
from ..solvers.least_squares.exact import ExactProblem
from ..solvers.least_squares.huber import fit_huber
from .calibration import Calibration, fit_sharpness
from .engine import take
from .families import Family
from .learners import Expansion
from .views import View, learn_scaling

_MOST_SVM_CLASSES = 40  # it solves a problem for each pair
_PILOT_ROWS = 600
_PILOT_DELTAS = 2.0  # targets are pulled in to this many of the pilot's Huber thresholds


class Goal:
    """Learners fit `targets(rows)`. `scorer`, if there is one, is given rows of `table` and `y`."""

    labels: np.ndarray | None = None
    n_classes: int | None = None
    robust = False
    n_outputs: int

    def __init__(self, table: Any, y: np.ndarray, scorer: Callable[..., float] | None) -> None:
        self.table, self.y, self.scorer = table, y, scorer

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
        return float(self.scorer(self._replay(predictions), take(self.table, rows), self.y[rows]))

    def smooth_loss(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        raise NotImplementedError

    def _usual_score(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        raise NotImplementedError

    def _replay(self, predictions: np.ndarray) -> Any:
        raise NotImplementedError


class Classification(Goal):
    """Predictions are probabilities, and the loss is their squared error (the Brier score)."""

    labels: np.ndarray

    def __init__(self, table: Any, classes: np.ndarray, labels: np.ndarray, scorer: Any) -> None:
        super().__init__(table, classes[labels], scorer)
        self.classes, self.labels, self.n_outputs = classes, labels, len(classes)
        self.n_classes = len(classes)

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
        return fit_sharpness(values, self.labels[rows])

    def smooth_loss(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        own = predictions[np.arange(len(rows)), self.labels[rows]]
        return float(
            (np.einsum("ij,ij->", predictions, predictions) - 2 * own.sum()) / len(rows) + 1
        )

    def _usual_score(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        return float(np.mean(predictions.argmax(1) == self.labels[rows]))

    def _replay(self, predictions: np.ndarray) -> Any:
        return _ReplayedClassifier(predictions, self.classes)


class Regression(Goal):
    """Targets are standardised. The loss is squared error or, if `robust`, absolute error."""

    def __init__(self, table: Any, y: np.ndarray, scorer: Any, robust: bool) -> None:
        super().__init__(table, y, scorer)
        columns = y.reshape(len(y), -1)
        self.robust, self.n_outputs = robust, columns.shape[1]
        self.centre = (np.median if robust else np.mean)(columns, axis=0)
        self.scale = np.abs(columns - self.centre).mean(0) if robust else columns.std(0)
        self.scale[self.scale == 0] = 1
        self.standard = (columns - self.centre) / self.scale

    def targets(self, rows: np.ndarray) -> np.ndarray:
        return self.standard[rows]

    def search_targets(self, X: Any, rows: np.ndarray, numeric: np.ndarray) -> np.ndarray:
        """If robust, outliers are pulled in towards one Huber fit, which spares a fit for each."""
        y = self.targets(rows)
        if not self.robust:
            return y
        X = learn_scaling(X, numeric, View("range")).apply(X)
        first, known = X[:_PILOT_ROWS], y[:_PILOT_ROWS]
        kernel = Exponential().fit(first)
        problem = ExactProblem(kernel(first), symmetric=True)
        _, held_out, delta, _ = fit_huber(problem, known, None)
        reach = _PILOT_DELTAS * delta
        pilot = problem.select(np.clip(known, held_out - reach, held_out + reach))[0]
        expected = Expansion(kernel, first, pilot.coef, pilot.intercept).at(X)
        expected[:_PILOT_ROWS] = held_out
        return np.clip(y, expected - reach, expected + reach)

    def smooth_loss(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        errors = predictions - self.standard[rows]
        return float(np.mean(np.abs(errors) if self.robust else errors**2))

    def _usual_score(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        y = self.standard[rows]
        errors, variances = np.mean((predictions - y) ** 2, axis=0), y.var(0)
        return float(np.mean(1 - errors / np.where(variances > 0, variances, 1)))

    def _replay(self, predictions: np.ndarray) -> Any:
        values = predictions * self.scale + self.centre
        return _ReplayedRegressor(values.reshape(-1, *self.y.shape[1:]))


class _ReplayedClassifier(ClassifierMixin, BaseEstimator):
    """Hands held-out predictions to a scorer, which expects an estimator."""

    def __init__(self, probabilities: np.ndarray, classes_: np.ndarray) -> None:
        self.probabilities, self.classes_ = probabilities, classes_

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.probabilities

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.probabilities.argmax(1)]


class _ReplayedRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def predict(self, X: Any) -> np.ndarray:
        return self.values
