"""Feature weights, or a whole metric, from the gradients of a fitted kernel model.

Fit f with an exponential kernel, and average the outer product of its gradient over the rows.
The root of that matrix, or of its diagonal, stretches the directions in which f changes. Fitting
again in the stretched space sharpens it.
"""

import numpy as np
from scipy import sparse

from ..arrays import Array, spans, to_dense
from ..kernels import Exponential
from ..solvers.linalg import Cholesky, shifted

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
    return X @ sparse.diags_array(metric) if sparse.issparse(X) else X * metric


def learn_metric(
    X: Array, targets: np.ndarray, before: np.ndarray | None, full: bool
) -> np.ndarray:
    """The next metric after `before`, with its largest stretch 1. O(n^3 + n^2 d) time."""
    Z = transformed(X, before)
    K = Exponential().fit(Z)(Z)
    coef = Cholesky(shifted(K, _PENALTY)).solve(_standardised(targets[:, :_MOST_TARGETS]))
    K = K[:_GRADIENT_ROWS]
    distances = -np.log(np.maximum(K, 1e-300))
    slopes = np.divide(K, distances, out=np.zeros_like(K), where=distances > _SAME_ROW)
    Z = transformed(Z, before)  # the chain rule, back to the features of X
    outer = np.zeros((X.shape[1],) * (1 + full))
    for column in coef.T:
        for span in spans(len(slopes), _GRADIENT_VALUES / X.shape[1]):
            if sparse.issparse(Z):
                toward = (slopes[span] * column) @ Z
            else:
                toward = slopes[span] @ (column[:, None] * Z)
            gradients = toward - (slopes[span] @ column)[:, None] * to_dense(Z[span])
            outer += (
                gradients.T @ gradients if full else np.einsum("ij,ij->j", gradients, gradients)
            )
    if not outer.any():
        return np.ones(X.shape[1]) if before is None else before
    if not full:
        return np.sqrt(outer / outer.max())
    values, vectors = np.linalg.eigh(outer)
    return (vectors * np.sqrt(values.clip(0) / values[-1])) @ vectors.T


def _standardised(targets: np.ndarray) -> np.ndarray:
    return targets - targets.mean(0)
