"""Two routes to B, the regularised inverse behind exact least squares on a Gram matrix K.

Coefficient regression has B = (K K' + mu I)^-1, v = B y and coefficients K' v. Kernel ridge has
B = (K + mu I)^-1 and coefficients v. Leaving rows out takes diagonal blocks of B and, where their
basis functions go too, of C = B K and T = I - K' B K.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, namespace, placed_like, row_products, spans, to_host
from .linalg import Cholesky, add_gram, shifted, times
from .penalties import checked_scale

_CHUNK_VALUES = 2**19
_INDEFINITE = 1e-6  # of the top eigenvalue; float32 kernel values stay within it


class IndefiniteKernelError(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "Kernel ridge needs a symmetric, positive semidefinite kernel, and this one is not. "
            "CoefficientRegressor takes any kernel."
        )


class Inverse(NamedTuple):
    """What a fit needs of B, on the host, with the penalties along the first axis."""

    v: np.ndarray  # (penalties, rows, right-hand sides)
    coef: np.ndarray
    blocks: list[list[np.ndarray]]  # [B] or [B, C, T] for each index, (penalties, groups, g, g)


class SpectralRoute:
    """One decomposition K = U diag(sigma) V', then O(n^2) a penalty, down to 1e-22 of the top."""

    def __init__(self, K: Array, symmetric: bool, ridge: bool) -> None:
        xp = namespace(K)
        if symmetric:
            self.sigma, self.U = xp.linalg.eigh(K)
            self.V = self.U
        else:
            self.U, self.sigma, right = xp.linalg.svd(K, full_matrices=False)
            self.V = right.T
        self.ridge = ridge
        self.spectrum = self.sigma if ridge else self.sigma**2
        least, top = float(self.spectrum.min()), float(self.spectrum.max())
        if least < -_INDEFINITE * top:
            raise IndefiniteKernelError
        self.top = checked_scale(top)
        self.resolution = (1e-15 if ridge else 1e-28) * self.top  # of the spectrum itself
        if least > self.resolution:
            self.resolution = 0.0
        # Far below the least eigenvalue, the penalty no longer changes anything.
        self.floor = max((1e-13 if ridge else 1e-22) * self.top, 1e-4 * least, -10 * least)

    def inverse(self, penalties: np.ndarray, right: np.ndarray, groups: list[Array]) -> Inverse:
        mu = placed_like(penalties, self.U)
        filters = 1 / (self.spectrum.clip(min=0)[:, None] + mu)
        filtered = filters[:, :, None] * (self.U.T @ placed_like(right, self.U))[:, None, :]

        def expand(basis: Array, parts: Array) -> np.ndarray:
            values = to_host(basis @ parts.reshape(len(parts), -1))
            return values.reshape(tuple(parts.shape)).swapaxes(0, 1)

        v = expand(self.U, filtered)
        coef = v if self.ridge else expand(self.V, self.sigma[:, None, None] * filtered)
        return Inverse(v, coef, [self._blocks(index, filters, penalties) for index in groups])

    def _blocks(self, index: np.ndarray, filters: Array, mu: np.ndarray) -> list[np.ndarray]:
        B = _filtered_blocks(self.U, self.U, index, filters)
        if self.ridge:
            return [B]
        C = _filtered_blocks(self.U, self.V, index, self.sigma[:, None] * filters)
        T = B if self.V is self.U else _filtered_blocks(self.V, self.V, index, filters)
        return [B, C, mu[:, None, None, None] * T]


def _filtered_blocks(left: Array, right: Array, index: np.ndarray, filters: Array) -> np.ndarray:
    """The diagonal blocks of left diag(f) right', for each column f of `filters`."""
    count, size = index.shape
    blocks = np.empty((count, size, size, filters.shape[1]))
    for span in spans(count, _CHUNK_VALUES / (size**2 * len(left))):
        rows = placed_like(index[span], left)
        first = left[rows]
        pairs = first[:, :, None] * (first if right is left else right[rows])[:, None]
        blocks[span] = to_host(pairs.reshape(-1, len(left)) @ filters).reshape(blocks[span].shape)
    return np.moveaxis(blocks, -1, 0)


class CholeskyRoute:
    """An explicit inverse for each penalty, at about a ninth of an eigendecomposition's time.

    K K' squares the condition number, so this route ends at 1e-13 of its trace, and a step of
    iterative refinement on K itself restores the coefficients' accuracy.
    """

    def __init__(self, K: Array, symmetric: bool, ridge: bool) -> None:
        self.K, self.symmetric, self.ridge = K, symmetric, ridge
        trace = float(K.diagonal().sum() if ridge else row_products(K, K).sum())
        self.floor = (1e-10 if ridge else 1e-13) * trace
        self._squares: list[Array] = []

    def inverse(self, penalties: np.ndarray, right: np.ndarray, groups: list[Array]) -> Inverse:
        """For one penalty. Raises LinAlgError if it does not make the matrix definite."""
        (mu,), K = penalties.tolist(), self.K
        y = placed_like(right, K)
        inverses = [Cholesky(shifted(square, mu)).into_inverse() for square in self._squared()]
        B = inverses[0]
        v = coef = times(B, y)
        if not self.ridge:
            coef = times(K.T, v)
            step = times(B, y - mu * v - times(K, coef))
            v, coef = v + step, coef + times(K.T, step)
        blocks = []
        for index in groups:
            found = [_entries(B, index)]
            if not self.ridge:
                found.append(_product_blocks(B, K if self.symmetric else K.T, index))
                found.append(mu * _entries(inverses[-1], index))
            blocks.append([block[None] for block in found])
        return Inverse(to_host(v)[None], to_host(coef)[None], blocks)

    def _squared(self) -> list[Array]:
        """The upper triangles of K K' and, if it differs, K' K. For kernel ridge, K itself."""
        if self.ridge:
            return [self.K]
        if not self._squares:
            for rows in [self.K] if self.symmetric else [self.K.T, self.K]:
                xp = namespace(rows)
                self._squares.append(xp.zeros(rows.shape, dtype=rows.dtype, device=rows.device))
                add_gram(self._squares[-1], rows)
        return self._squares


def _entries(matrix: Array, index: np.ndarray) -> np.ndarray:
    rows = placed_like(index, matrix)
    return to_host(matrix[rows[:, :, None], rows[:, None, :]])


def _product_blocks(left: Array, right: Array, index: np.ndarray) -> np.ndarray:
    """The diagonal blocks of left right'."""
    if index.shape[1] == 1:
        return to_host(row_products(left, right))[index][:, :, None]
    rows = placed_like(index, left)
    return to_host(left[rows] @ right[rows].mT)
