"""Feature weights, or a whole metric, from the gradients of a fitted kernel model.

Fit f with an exponential kernel, and average the outer product of its gradient over the rows.
The root of that matrix, or of its diagonal, stretches the directions in which f changes. Fitting
again in the stretched space sharpens it.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..arrays import Array, scale_columns, spans, to_dense
from ..kernels import Exponential
from ..parallel import raise_if_cancelled
from .ridge import exact_ridge

_PENALTY = 0.1
_GRADIENT_ROWS = 500
_MOST_TARGETS = 32
_GRADIENT_VALUES = 2**22  # held at a time
_SAME_ROW = 1e-9  # a distance, in units of the kernel's length


def transformed(X: Array, metric: np.ndarray | None) -> Array:
    """X times a weight for each feature, or times a matrix."""
    if metric is None:
        return X
    if metric.ndim == 2:
        return X @ metric
    return scale_columns(X, metric)


def learn_metric(
    X: Array, targets: np.ndarray, weights: np.ndarray, before: np.ndarray | None, full: bool
) -> np.ndarray:
    """The next metric after `before`, with its largest stretch 1. O(n^3 + n^2 d) time."""
    Z = transformed(X, before)
    K = Exponential().fit(Z, sample_weight=weights)(Z)
    targets = targets[:, :_MOST_TARGETS]
    coef, _ = exact_ridge(K.copy(), targets, weights, _PENALTY)
    K = K[:_GRADIENT_ROWS]
    distances = -np.log(np.maximum(K, 1e-300))
    slopes = np.divide(K, distances, out=np.zeros_like(K), where=distances > _SAME_ROW)
    slopes *= np.sqrt(weights[:_GRADIENT_ROWS, None])  # a row's gradient is squared below
    Z = transformed(Z, before)  # the chain rule, back to the features of X
    if full:
        outer = sum(part.T @ part for part in _gradients(Z, slopes, coef))
        values, vectors = np.linalg.eigh(outer)
        return (vectors * _relative_roots(values)) @ vectors.T
    squares = np.zeros(X.shape[1])
    used = np.unique(Z.indices) if sparse.issparse(Z) else slice(None)
    for part in _gradients(Z[:, used], slopes, coef):
        squares[used] += np.einsum("ij,ij->j", part, part)
    return _relative_roots(squares)


def _gradients(Z: Array, slopes: np.ndarray, coef: np.ndarray) -> Iterator[np.ndarray]:
    """sum_j coef_j slopes_ij (z_j - z_i), for each target and a few rows i at a time."""
    for span in spans(len(slopes), _GRADIENT_VALUES / max(Z.shape[1], 1)):
        own = to_dense(Z[span])
        for column in coef.T:
            raise_if_cancelled()
            if sparse.issparse(Z):
                toward = (slopes[span] * column) @ Z
            else:
                toward = slopes[span] @ (column[:, None] * Z)
            yield toward - (slopes[span] @ column)[:, None] * own


def _relative_roots(squares: np.ndarray) -> np.ndarray:
    """Where the model is flat, all directions are alike."""
    return np.sqrt(squares.clip(0) / squares.max()) if squares.max() > 0 else np.ones(len(squares))
