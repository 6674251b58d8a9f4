"""The Cholesky route to the inverse B that `inverses` describes, for one penalty at a time."""

from functools import partial
from typing import Any

import numpy as np

from ...arrays import Array, namespace, placed_like, row_products, to_host
from ...arrays.linalg import Cholesky, add_gram, shifted, times, zeros
from ...parallel import cached_property
from .inverses import Inverse

_PROBES = 16
_FLOOR = 1e-13  # of the trace of the matrix that is factorised


class CholeskyRoute:
    """An explicit inverse for each penalty, at about a tenth of an eigendecomposition's time.

    K K' squares the condition number, so this route ends at `floor`, and a step of iterative
    refinement on K itself restores the coefficients' accuracy.
    """

    def __init__(self, K: Array, symmetric: bool, ridge: bool) -> None:
        self.K, self.symmetric, self.ridge = K, symmetric, ridge
        self.trace = float(K.diagonal().sum() if ridge else row_products(K, K).sum())
        self.floor = _FLOOR * self.trace

    def inverse(self, penalties: np.ndarray, right: np.ndarray, groups: list[Array]) -> Inverse:
        """Exact at the first penalty, and to first order at a second one a hair away.

        Without `groups` it takes a third of the time. Raises LinAlgError if the penalty does not
        make the matrix definite.
        """
        mu, y = float(penalties[0]), placed_like(right, self.K)
        if groups:
            inverses = [Cholesky(shifted(square, mu)).into_inverse() for square in self._squares]
            solve: Any = partial(times, inverses[0])
        else:
            solve = Cholesky(shifted(self._squares[0], mu)).solve
        v = solve(y)
        coef = self._coefficients(v)
        step = solve(y - mu * v - times(self.K, coef))
        v, coef = v + step, coef + self._coefficients(step)
        blocks = [self._blocks(mu, inverses, index) for index in groups]
        exact = Inverse(to_host(v), to_host(coef), blocks)
        slopes = self._slopes(mu, inverses, v, groups) if len(penalties) > 1 else exact

        def along(value: np.ndarray, slope: np.ndarray) -> np.ndarray:
            return value + np.multiply.outer(penalties - mu, slope)

        blocks = [list(map(along, *pair)) for pair in zip(blocks, slopes.blocks, strict=True)]
        return Inverse(along(exact.v, slopes.v), along(exact.coef, slopes.coef), blocks)

    def _coefficients(self, v: Array) -> Array:
        return v if self.ridge else times(self.K.T, v)

    def _blocks(self, mu: float, inverses: list[Array], index: np.ndarray) -> list[np.ndarray]:
        B = _entries(inverses[0], index)
        if self.ridge:
            return [B]
        C = _product_blocks(inverses[0], self.K if self.symmetric else self.K.T, index)
        return [B, C, mu * _entries(inverses[-1], index)]

    def _slopes(self, mu: float, inverses: list[Array], v: Array, groups: list[Array]) -> Inverse:
        """The derivatives by mu, from dB = -B B.

        B B K would cost as much as the inverse, so a random sketch stands in for it. Its noise
        averages out over the rows, and only ever steers the next step.
        """
        B, count = inverses[0], v.shape[1]
        if self.ridge:
            change = -to_host(times(B, v))
            return Inverse(change, change, [[-_product_blocks(B, B, index)] for index in groups])
        left = times(B, namespace(v).concat([v, self._probes], axis=1))
        right = times(self.K.T, left)
        blocks = []
        for index in groups:
            squares = [_product_blocks(inverse, inverse, index) for inverse in inverses]
            sketch = _product_blocks(left[:, count:], right[:, count:], index)
            blocks.append([-squares[0], -sketch, _entries(inverses[-1], index) - mu * squares[-1]])
        return Inverse(-to_host(left[:, :count]), -to_host(right[:, :count]), blocks)

    @cached_property
    def row_order(self) -> np.ndarray:
        """The rows in an order of their own, whichever they came in."""
        return np.argsort(to_host(self.K.sum(1)))

    @cached_property
    def _probes(self) -> Array:
        """Z with E[Z Z'] = I, tied to the rows themselves and not to their order."""
        ranks = np.argsort(self.row_order)
        signs = np.random.default_rng(0).choice([-1, 1], (len(ranks), _PROBES))
        return placed_like(signs[ranks] / np.sqrt(_PROBES), self.K)

    @cached_property
    def _squares(self) -> list[Array]:
        """The upper triangles of K K' and, if it differs, K' K. For kernel ridge, K itself."""
        if self.ridge:
            return [self.K]
        squares = []
        for rows in [self.K] if self.symmetric else [self.K.T, self.K]:
            squares.append(zeros(rows, *rows.shape))
            add_gram(squares[-1], rows)
        return squares


def _entries(matrix: Array, index: np.ndarray) -> np.ndarray:
    rows = placed_like(index, matrix)
    return to_host(matrix[rows[:, :, None], rows[:, None, :]])


def _product_blocks(left: Array, right: Array, index: np.ndarray) -> np.ndarray:
    """The diagonal blocks of left right'."""
    if index.shape[1] == 1:
        return to_host(row_products(left, right))[index][:, :, None]
    rows = placed_like(index, left)
    return to_host(left[rows] @ right[rows].mT)
