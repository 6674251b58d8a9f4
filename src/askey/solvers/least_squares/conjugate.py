"""Kernel ridge at one penalty on every row, by conjugate gradients, with no n x n matrix held.

The preconditioner is K's Nystroem approximation on the first m rows, plus the diagonal that this
misses. It takes O(n m^2) time and O(n m) memory, and each step one pass over K.
"""

import numpy as np
from scipy.linalg import solve_triangular

from ...arrays import Array, spans
from ...arrays.linalg import Cholesky, add_to_diagonal
from ...kernels import Kernel
from ...kernels.matrix import KernelMatrix
from ...kernels.tiles import Basis
from ...parallel import thread_map

LANDMARKS = 1000
_MOST_STEPS = 40
_FLOAT32_PENALTY = 1e-2  # of the mean diagonal: from here up, rounding is far below the tolerance
_FEW_TARGETS = 3  # that the tile engine sums faster than BLAS does
_TILE_ROWS, _TILE_COLUMNS = 256, 512


def solve_ridge(kernel: Kernel, X: Array, y: np.ndarray, penalty: float, tol: float) -> np.ndarray:
    """(K + penalty I)^-1 y for targets (n, t), a positive definite kernel and shuffled rows.

    It stops once each residual is within `tol` of its target's norm, which bounds the error of the
    fitted values likewise. After 40 steps it gives the iterate that came closest.
    """
    basis = Basis(kernel, X)
    K = basis.matrix(X)
    precondition = _Nystroem(K, penalty)
    if basis.is_dense_arithmetic and penalty >= _FLOAT32_PENALTY * precondition.mean_diagonal:
        K = basis.matrix(X, np.float32)
    coef, best, residual = np.zeros_like(y), np.zeros_like(y), y.copy()
    least = _dots(y, y)
    goal, direction, agreement = tol**2 * least, np.zeros_like(y), np.ones(y.shape[1])
    for _ in range(_MOST_STEPS):
        if (least <= goal).all():
            break
        step = precondition(residual)
        before, agreement = agreement, _dots(residual, step)
        direction = step + _ratio(agreement, before) * direction
        image = _product(K, direction) + penalty * direction
        length = _ratio(agreement, _dots(direction, image))
        coef += length * direction
        residual -= length * image
        closer = _dots(residual, residual) < least
        best[:, closer], least[closer] = coef[:, closer], _dots(residual, residual)[closer]
    return best


class _Nystroem:
    """Applies (F F' + D)^-1 by Woodbury's identity. `scaled` is D^(-1/2) F."""

    def __init__(self, K: KernelMatrix, penalty: float) -> None:
        diagonal = K.diagonal()
        self.mean_diagonal = float(diagonal.mean())
        F = K.block(None, np.arange(min(LANDMARKS, len(diagonal))))
        corner = add_to_diagonal(F[: F.shape[1]].copy(), 1e-10 * self.mean_diagonal)
        F = solve_triangular(
            Cholesky(corner).lower, F.T, lower=True, overwrite_b=True, check_finite=False
        ).T
        missed = np.maximum(diagonal - np.einsum("ij,ij->i", F, F), 0)
        self.roots = np.sqrt(missed + penalty)[:, None]
        F /= self.roots
        self.scaled, self.core = F, Cholesky(add_to_diagonal(F.T @ F, 1.0))

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        scaled = residual / self.roots
        return (scaled - self.scaled @ self.core.solve(self.scaled.T @ scaled)) / self.roots


def _product(K: KernelMatrix, columns: np.ndarray) -> np.ndarray:
    if columns.shape[1] <= _FEW_TARGETS:
        return K.product(columns)
    columns, everything = columns.astype(K.dtype), np.arange(len(columns))

    def part(rows: slice) -> np.ndarray:
        total = np.zeros((rows.stop - rows.start, columns.shape[1]))
        for span in spans(len(columns), _TILE_COLUMNS):
            total += K.block(everything[rows], everything[span]) @ columns[span]
        return total

    return np.concatenate(thread_map(part, spans(len(columns), _TILE_ROWS)))


def _dots(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", A, B)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Zero for a target that is already solved exactly."""
    return top / np.where(bottom > 0, bottom, np.inf)
