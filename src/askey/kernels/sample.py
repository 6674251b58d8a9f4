"""The training rows that a kernel learns from, with their weighted statistics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array, dense_if_better, row_products, spans, to_dense, to_host
from ..parallel import cached_property

_CHUNK_VALUES = 2**16


def fixed_subset(total: int, count: int) -> np.ndarray:
    """The same `count` random positions in range(total) on every call, in order."""
    return np.sort(np.random.default_rng(0).choice(total, count, replace=False))


@dataclass(frozen=True)
class Sample:
    """Rows X with positive weights. A weight of 2 gives every statistic of a repeated row."""

    X: Array
    weights: np.ndarray
    names: Any = None  # of the columns, where the rows came with names

    @classmethod
    def of(cls, X: Array, weights: Any = None, names: Any = None) -> "Sample":
        """Rows of weight zero are dropped."""
        X = dense_if_better(X)
        if weights is None:
            return cls(X, np.ones(X.shape[0]), names)
        weights = np.asarray(to_host(weights), dtype=float)
        if weights.shape != X.shape[:1] or not (weights >= 0).all() or not weights.any():
            raise ValueError("sample_weight needs one non-negative number a row, not all zero.")
        if weights.all():
            return cls(X, weights, names)
        return cls(X[weights > 0], weights[weights > 0], names)

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    def map(self, transform: Callable[[Array], Array]) -> "Sample":
        return replace(self, X=dense_if_better(transform(to_host(self.X))))

    def at_most(self, count: int) -> "Sample":
        """A fixed random subset, for statistics that need no more rows than that."""
        if len(self.weights) <= count:
            return replace(self, X=to_host(self.X))
        rows = fixed_subset(len(self.weights), count)
        return Sample(to_host(self.X[rows]), self.weights[rows], self.names)

    def chunks(self) -> Iterator[tuple[Array, np.ndarray]]:
        """(rows on the host, their weights), a cache-sized part at a time."""
        if sparse.issparse(self.X):
            yield self.X.astype(np.float64, copy=False), self.weights
            return
        for span in spans(len(self.weights), max(16, _CHUNK_VALUES / self.width)):
            yield to_host(self.X[span]), self.weights[span]

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        # Sums about a row of the data do not cancel, whatever the columns' offsets.
        origin = np.zeros(self.width)
        if not sparse.issparse(self.X):
            origin += to_host(self.X[0])
        first, second = np.zeros((2, self.width))
        for X, weights in self.chunks():
            if sparse.issparse(X):
                first, second = X.T @ weights, X.multiply(X).T @ weights
            else:
                shifted = X - origin
                first += weights @ shifted
                second += weights @ np.square(shifted, out=shifted)
        first, second = first / self.weights.sum(), second / self.weights.sum()
        return origin + first, np.maximum(second - first**2, 0)

    @property
    def means(self) -> np.ndarray:
        return self._moments[0]

    @property
    def variances(self) -> np.ndarray:
        return self._moments[1]

    @cached_property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's least and greatest value."""
        ends = [
            [np.ravel(to_dense(X.min(0))), np.ravel(to_dense(X.max(0)))] for X, _ in self.chunks()
        ]
        return np.min(ends, axis=(0, 1)).astype(float), np.max(ends, axis=(0, 1)).astype(float)

    @property
    def radius(self) -> float:
        """The greatest distance of a row from the mean."""
        squares = []
        for X, _ in self.chunks():
            if sparse.issparse(X):
                squares.append(row_products(X, X) - 2 * X @ self.means + self.means @ self.means)
            else:
                squares.append(row_products(X - self.means, X - self.means))
        return float(np.sqrt(max(0, *map(np.max, squares))))
