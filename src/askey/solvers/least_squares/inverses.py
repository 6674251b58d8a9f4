"""B, the regularised inverse behind exact least squares on a Gram matrix K, by its spectrum.

Coefficient regression has B = (K K' + mu I)^-1, v = B y and coefficients K' v. Kernel ridge has
B = (K + mu I)^-1 and coefficients v. Leaving rows out takes diagonal blocks of B and, where their
basis functions go too, of C = B K and T = I - K' B K.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...arrays import Array, placed_like, spans, to_host
from ...arrays.linalg import Cholesky, shifted
from .decompositions import Decomposition
from .penalties import checked_scale

_CHUNK_VALUES = 2**19
_INDEFINITE = 1e-6  # of the top eigenvalue; float32 kernel values stay within it


class IndefiniteKernelError(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "Kernel ridge needs a symmetric, positive semidefinite kernel, and this one is not. "
            "CoefficientRegressor takes any kernel."
        )


def made_definite(gram: Array) -> Array:
    """A kernel's Gram matrix, with the least jitter that covers its rounding."""
    trace = float(gram.diagonal().sum()) or 1.0
    if trace > 0 and float(abs(gram - gram.T).max()) <= 1e-6 * trace / len(gram):
        for jitter in 1e-13, 1e-10, 1e-7:
            with suppress(np.linalg.LinAlgError):
                Cholesky(shifted(gram, jitter * trace / 2))
                return shifted(gram, jitter * trace)
    raise IndefiniteKernelError


class Inverse(NamedTuple):
    """What a fit needs of B, on the host, with the penalties along the first axis."""

    v: np.ndarray  # (penalties, rows, right-hand sides)
    coef: np.ndarray
    blocks: list[list[np.ndarray]]  # [B] or [B, C, T] for each index, (penalties, groups, g, g)


class SpectralRoute:
    """One decomposition K = U diag(sigma) V', then O(n^2) a penalty, down to 1e-22 of the top."""

    def __init__(self, decomposition: Decomposition, ridge: bool) -> None:
        self.U, self.sigma, self.V = decomposition
        self.complete = self.U.shape[0] == self.U.shape[1]  # or else B is 1 / mu on the rest
        self.ridge = ridge
        self.spectrum = self.sigma if ridge else self.sigma**2
        least, top = float(self.spectrum.min()), float(self.spectrum.max())
        if least < -_INDEFINITE * top:
            raise IndefiniteKernelError
        least = least if self.complete else min(least, 0.0)
        self.top = checked_scale(top)
        self.resolution = (1e-15 if ridge else 1e-28) * self.top  # of the spectrum itself
        if least > self.resolution:
            self.resolution = 0.0
        # Far below the least eigenvalue, the penalty no longer changes anything.
        self.floor = max((1e-13 if ridge else 1e-22) * self.top, 1e-4 * least, -10 * least)

    def inverse(self, penalties: np.ndarray, right: np.ndarray, groups: list[Array]) -> Inverse:
        mu = placed_like(penalties, self.U)
        filters = 1 / (self.spectrum.clip(min=0)[:, None] + mu)
        y = placed_like(right, self.U)
        along = self.U.T @ y
        filtered = filters[:, :, None] * along[:, None, :]

        def expand(basis: Array, parts: Array) -> np.ndarray:
            values = to_host(basis @ parts.reshape(len(parts), -1))
            return values.reshape(len(basis), *parts.shape[1:]).swapaxes(0, 1)

        v = expand(self.U, filtered)
        if not self.complete:
            rest = y - self.U @ along
            rest -= self.U @ (self.U.T @ rest)  # twice, since 1 / mu magnifies what is left
            v = v + to_host(rest) / penalties[:, None, None]
        coef = v if self.ridge else expand(self.V, self.sigma[:, None, None] * filtered)
        return Inverse(v, coef, [self._blocks(index, filters, penalties) for index in groups])

    def _blocks(self, index: np.ndarray, filters: Array, mu: np.ndarray) -> list[np.ndarray]:
        B = _filtered_blocks(self.U, self.U, index, filters)
        if not self.complete:
            spanned = _filtered_blocks(self.U, self.U, index, filters[:, :1] ** 0)
            B = B + (np.eye(index.shape[1]) - spanned) / mu[:, None, None, None]
        if self.ridge:
            return [B]
        C = _filtered_blocks(self.U, self.V, index, self.sigma[:, None] * filters)
        T = B if self.V is self.U else _filtered_blocks(self.V, self.V, index, filters)
        return [B, C, mu[:, None, None, None] * T]


def _filtered_blocks(left: Array, right: Array, index: np.ndarray, filters: Array) -> np.ndarray:
    """The diagonal blocks of left diag(f) right', for each column f of `filters`."""
    count, size = index.shape
    blocks = np.empty((count, size, size, filters.shape[1]))
    for span in spans(count, _CHUNK_VALUES / (size**2 * len(filters))):
        rows = placed_like(index[span], left)
        first = left[rows]
        pairs = first[:, :, None] * (first if right is left else right[rows])[:, None]
        blocks[span] = to_host(pairs.reshape(-1, len(filters)) @ filters).reshape(
            blocks[span].shape
        )
    return np.moveaxis(blocks, -1, 0)
