"""The ways in which a kernel may see the features, each learned from training rows alone."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..kernels import Sample
from ..kernels.rescaling import Rescaling, learn_rescaling
from ..kernels.scales import positive_or_one
from .relevance import learn_metric, transformed

_SCALING_ROWS = 20_000
_METRIC_ROWS = 2000


class View(NamedTuple):
    """`scaling` is "standard", "range", "quantile" or "none". `metric` is "plain", or else
    "weights" or "matrix", learned in `rounds` rounds. `dropped` features are ignored."""

    scaling: str = "standard"
    metric: str = "plain"
    rounds: int = 0
    dropped: tuple[int, ...] = ()

    @property
    def bounded(self) -> bool:
        """Whether it keeps the features in [-1, 1], as the orthogonal polynomials need."""
        return self.scaling in ("range", "quantile")


class FeatureMap(NamedTuple):
    """Fill the gaps, rescale some columns, then (x - centre) * scale, then the metric."""

    fill: np.ndarray
    rescaling: Rescaling | None
    centre: np.ndarray
    scale: np.ndarray
    metric: np.ndarray | None = None  # a weight for each feature, or a matrix

    def apply(self, X: Array) -> Array:
        if sparse.issparse(X):
            return transformed(transformed(X, self.scale), self.metric)
        X = np.where(np.isnan(X), self.fill, X)
        if self.rescaling is not None:
            X[:, self.rescaling.columns] = self.rescaling.apply(X)
        X -= self.centre
        X *= self.scale
        return transformed(X, self.metric)


def learn_scaling(X: Array, weights: np.ndarray, numeric: np.ndarray, view: View) -> FeatureMap:
    """Constant features get a scale of zero, and indicators that of a typical number."""
    nothing = np.zeros(X.shape[1])
    if sparse.issparse(X):
        low, high = Sample.of(X).extremes
        sizes = np.maximum(high, -low) if view.scaling == "range" else np.ones(X.shape[1])
        return FeatureMap(nothing, None, nothing, _inverse(sizes * (high > low), view.dropped))
    stride = len(X) // _SCALING_ROWS + 1
    X, weights = X[::stride], weights[::stride]
    fill, gaps = nothing.copy(), np.isnan(X)
    known = ~gaps.all(0)
    fill[known] = (np.nanmedian if gaps.any() else np.median)(X[:, known], axis=0)
    X = np.where(gaps, fill, X)
    varies, rescaling = X.max(0) > X.min(0), None
    if view.bounded and (varies & numeric).any():
        numbers = Sample.of(X * numeric, weights)
        method = "robust" if view.scaling == "range" else "quantile"
        rescaling = learn_rescaling(method, numbers, numbers)
        X[:, rescaling.columns] = rescaling.apply(X)
    sample = Sample.of(X, weights)
    sizes = np.sqrt(sample.variances) if view.scaling == "standard" else np.ones(X.shape[1])
    spreads = np.sqrt(sample.variances) * _inverse(sizes)
    if (numbers := varies & numeric).any():
        sizes[~numeric] = 1 / positive_or_one(np.sqrt(np.mean(spreads[numbers] ** 2)))
    else:
        sizes[:] = 1
    centre = nothing if view.bounded else sample.means
    return FeatureMap(fill, rescaling, centre, _inverse(sizes * varies, view.dropped))


def _inverse(sizes: np.ndarray, dropped: tuple[int, ...] = ()) -> np.ndarray:
    scale = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    scale[list(dropped)] = 0
    return scale


class Examples(NamedTuple):
    """Training rows, with their targets (rows, t) and positive weights."""

    X: Array
    targets: np.ndarray
    weights: np.ndarray

    def first(self, count: int) -> "Examples":
        return self if count >= len(self.weights) else Examples(*(part[:count] for part in self))

    def through(self, feature_map: FeatureMap) -> "Examples":
        return self._replace(X=feature_map.apply(self.X))


class Views:
    """The views of the table's training `rows`, each learned by whichever thread asks first.

    The rows come in random order, since a metric is learned from the first `metric_rows`.
    """

    def __init__(self, rows: np.ndarray, examples: Examples, numeric: np.ndarray) -> None:
        self.rows, self.examples, self.numeric = rows, examples, numeric
        self.metric_rows = _METRIC_ROWS
        self._known: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Any] = {}

    def feature_map(self, view: View) -> FeatureMap:
        plain = view._replace(metric="plain", rounds=0)
        X, _, weights = self.examples
        scaling = self._once(plain, lambda: learn_scaling(X, weights, self.numeric, plain))
        if not view.rounds:
            return scaling

        def learn() -> FeatureMap:
            before = self.feature_map(view._replace(rounds=view.rounds - 1)).metric
            examples = self.examples.first(self.metric_rows).through(scaling)
            metric = learn_metric(*examples, before, full=view.metric == "matrix")
            return scaling._replace(metric=metric)

        return self._once(view, learn)

    def _once(self, key: Hashable, compute: Callable[[], FeatureMap]) -> FeatureMap:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._known:
                self._known[key] = compute()
            return self._known[key]
