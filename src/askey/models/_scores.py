"""scikit-learn's `score`, which also takes Dask collections: only a few sums leave each block."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from ._base import validated_weights
from ._dask import aligned_blocks, is_lazy, shared


class Classifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows that are predicted correctly."""
        if not is_lazy(X):
            return float(super().score(X, _gathered(y), _gathered(sample_weight)))
        weights, accuracies = _by_block(_accuracy, self, X, y, sample_weight)
        return float(np.average(accuracies, weights=weights))


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2, averaged over the targets."""
        if not is_lazy(X):
            return float(super().score(X, _gathered(y), _gathered(sample_weight)))
        weights, blocks = _by_block(_error_mean_variance, self, X, y, sample_weight)
        errors, means, variances = blocks.swapaxes(0, 1)
        between = _mean_variance(means, weights)[1]
        error, within = np.average([errors, variances], axis=1, weights=weights)
        variance = within + between
        # As in scikit-learn, a constant target scores 1 if it is predicted exactly, and else 0.
        unexplained = np.divide(error, variance, out=np.sign(error), where=variance > 0)
        return float(1 - unexplained.mean())


def _gathered(values: Any) -> Any:
    return values.compute() if is_lazy(values) else values


def _by_block(
    measure: Callable[..., Any], model: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The total weight and the measure of each block that has rows of positive weight."""
    import dask

    task = shared(partial(_measured, measure, copy(model)))
    results = dask.compute(*(task(*block) for block in aligned_blocks(X, y, sample_weight)))
    if not any(results):
        raise ValueError("X has no rows of positive weight.")
    weights, measures = zip(*filter(None, results), strict=True)
    return np.array(weights), np.array(measures)


def _measured(
    measure: Callable[..., Any], model: Any, X: Any, y: Any, weights: Any
) -> tuple[float, Any] | None:
    if not X.shape[0] or (weights is not None and not np.any(weights)):
        return None
    weights = validated_weights(weights, X.shape[0])
    return weights.sum(), measure(y, model.predict(X), sample_weight=weights)


def _accuracy(y: Any, predictions: np.ndarray, sample_weight: np.ndarray) -> float:
    from sklearn.metrics import accuracy_score  # slow to import

    return float(accuracy_score(y, predictions, sample_weight=sample_weight))


def _error_mean_variance(y: Any, predictions: np.ndarray, sample_weight: np.ndarray) -> np.ndarray:
    """(3, targets)."""
    from sklearn.metrics import mean_squared_error  # slow to import

    error = mean_squared_error(
        y, predictions, sample_weight=sample_weight, multioutput="raw_values"
    )
    targets = np.asarray(y, dtype=float).reshape(len(sample_weight), -1)
    return np.stack([error, *_mean_variance(targets, sample_weight)])


def _mean_variance(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Measured from the first row, so that equal values have a variance of exactly zero.
    mean = values[0] + np.average(values - values[0], axis=0, weights=weights)
    return mean, np.average((values - mean) ** 2, axis=0, weights=weights)
