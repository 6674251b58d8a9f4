"""Weighted kernel ridge at one penalty: (coefficients, the targets' means).

`KernelRidgeCV` would also invert the matrix, for a leave-one-out score of no use on a fold.
"""

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..arrays.linalg import Cholesky
from ..kernels import Frozen, Kernel, Linear, OnColumns
from ..solvers.least_squares.conjugate import solve_ridge


def exact_ridge(
    K: np.ndarray, targets: np.ndarray, weights: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """By Cholesky, which overwrites K."""
    means = weights @ targets / weights.sum()
    K.flat[:: len(K) + 1] += alpha / weights
    return Cholesky(K).solve(targets - means), means


def iterative_ridge(
    kernel: Kernel, X: Array, targets: np.ndarray, weights: np.ndarray, alpha: float, tol: float
) -> tuple[np.ndarray, np.ndarray]:
    """By conjugate gradients. With s = sqrt(weights), the problem is unweighted in s K s."""
    means, roots = weights @ targets / weights.sum(), np.sqrt(weights)[:, None]
    if (weights != 1).any():
        width = X.shape[1]
        X = sparse.hstack([X, roots], "csr") if sparse.issparse(X) else np.hstack([X, roots])
        kernel = (OnColumns(Frozen(kernel), slice(width)) * OnColumns(Linear(), [width])).fit(X)
    return roots * solve_ridge(kernel, X, roots * (targets - means), alpha, tol), means
