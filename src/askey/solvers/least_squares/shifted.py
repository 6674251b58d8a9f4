"""Solving (A + mu M) x = b for many mu. M is the identity unless a `metric` is given.

Results are (penalties, size, right-hand sides), and NaN where the matrix is not definite.
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ...arrays import Array, placed_like, to_host
from ...arrays.linalg import Cholesky, shifted

_PANEL = 64  # columns of workspace for LAPACK's blocked routines


class FactorEach:
    """One Cholesky factor a penalty, which also keeps the small entries of a graded A accurate."""

    def __init__(self, A: Array, metric: Array = None) -> None:
        self.A, self.metric = A, metric
        self._latest: tuple[float, Cholesky] | None = None

    def solve(self, right: Array, penalties: np.ndarray) -> np.ndarray:
        solutions = np.full((len(penalties), *right.shape), np.nan)
        for position, mu in enumerate(penalties.tolist()):
            with suppress(np.linalg.LinAlgError):
                solutions[position] = to_host(self._factor(mu).solve(placed_like(right, self.A)))
        return solutions

    def _factor(self, mu: float) -> Cholesky:
        if self._latest is None or self._latest[0] != mu:
            matrix = shifted(self.A, mu) if self.metric is None else self.A + mu * self.metric
            self._latest = mu, Cholesky(matrix)
        return self._latest[1]


class ReduceOnce:
    """A = Q T Q' with T tridiagonal, then O(m^2) a penalty. For NumPy; A is overwritten.

    This is the first quarter of an eigendecomposition's time, and all that the solves need.
    """

    def __init__(self, A: np.ndarray, metric: np.ndarray | None = None) -> None:
        self.lower = None if metric is None else Cholesky(metric.copy()).lower
        A = A.T
        if self.lower is not None:
            A = lapack.dsygst(A, self.lower, lower=True, overwrite_a=True)[0]
        A, self.diagonal, self.beside, self.tau, _ = lapack.dsytrd(
            A, lower=True, lwork=_PANEL * len(A), overwrite_a=True
        )
        # A[1:, :-1] without a copy: each column runs on into an entry that LAPACK does not read.
        self.reflectors = A.ravel("F")[1 : 1 - len(A)].reshape(len(A), -1, order="F")

    def solve(self, right: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        right = self._rotated(self._whitened(right, "N"), "T")
        columns = []
        for mu in penalties:
            *_, solution, failed = lapack.dptsv(self.diagonal + mu, self.beside, right)
            columns.append(solution * np.nan if failed else solution)
        solutions = self._whitened(self._rotated(np.hstack(columns), "N"), "T")
        return solutions.reshape(len(right), len(penalties), -1).swapaxes(0, 1)

    def _rotated(self, columns: np.ndarray, transpose: str) -> np.ndarray:
        work = _PANEL * (columns.shape[1] + _PANEL + 1)
        rest = lapack.dormqr("L", transpose, self.reflectors, self.tau, columns[1:], work)[0]
        return np.vstack([columns[:1], rest])

    def _whitened(self, columns: np.ndarray, transpose: str) -> np.ndarray:
        if self.lower is None:
            return columns
        return solve_triangular(self.lower, columns, transpose, lower=True, check_finite=False)
