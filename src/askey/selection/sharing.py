"""Work that the fits on one fold have in common: distances, Gram matrices and solutions."""

from collections.abc import Hashable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Array, is_tensor, take_rows
from ..kernels import Kernel, Precomputed, Rows
from ..kernels.array_matrix import ArrayMatrix
from ..kernels.formula import Formula, Pairwise, leaves
from ..kernels.stored import StoredMatrix
from ..kernels.symmetry import from_upper_tiles, require_symmetric
from ..kernels.tiles import Basis
from ..models._reuse import Reuse
from ..solvers.svm.gram import DEAR_NANOSECONDS, Gram

_WIDE = 256  # features; below this, computing a distance again beats reading it
_CACHED_ROWS = 1000  # so small a matrix stays in the processor's cache, and always pays
_MOST_METRICS = 2  # a distance and an inner product, say


class _Metric(Kernel):
    """One leaf of a formula, as a kernel of that leaf's features."""

    def __init__(self, metric: str) -> None:
        self.metric = metric

    def formula(self, rows: Rows) -> Any:
        return Pairwise(self.metric, rows)


class _Pairs(NamedTuple):
    left: Array
    right: Array
    values: np.ndarray


class Distances:
    """Kernel matrices that reuse the latest distances or inner products between wide features."""

    def __init__(self) -> None:
        self._known: dict[str, _Pairs] = {}

    def block(self, kernel: Kernel, X: Array, Z: Array) -> np.ndarray:
        """kernel(X, Z) in float64."""
        formula = kernel.formula(Rows())
        if not _is_wide(X) or not isinstance(formula, Formula):
            return Basis(kernel, Z).block(X)
        from_X: dict[Rows, Any] = {}
        from_Z = from_X if X is Z else {}
        left, right = [], []
        for leaf in leaves(formula):
            A, B = leaf.left.values(X, from_X), leaf.right.values(Z, from_Z)
            if not isinstance(leaf.metric, str):
                return Basis(kernel, Z).block(X)
            if _is_wide(A):
                leaf.metric = _reader(self._pairs(leaf.metric, A, B))
                A, B = np.arange(X.shape[0]), np.arange(Z.shape[0])
            elif leaf.metric != "inner" or sparse.issparse(A):  # the tile engine prepares these
                return Basis(kernel, Z).block(X)
            left.append(A.astype(float) if A.dtype == np.float32 else A)
            right.append(B.astype(float) if B.dtype == np.float32 else B)
        return ArrayMatrix(formula, left, right, np.float64).block()

    def _pairs(self, metric: str, A: Array, B: Array) -> np.ndarray:
        known = self._known.pop(metric, None)
        if known is None or not (_equal(known.left, A) and _equal(known.right, B)):
            if len(self._known) >= _MOST_METRICS:
                self._known.clear()
            known = _Pairs(A, B, Basis(_Metric(metric), B).block(A))
        self._known[metric] = known
        return known.values


def _is_wide(X: Array) -> bool:
    return X.ndim == 2 and X.shape[1] >= _WIDE


def _reader(matrix: np.ndarray) -> Any:
    return lambda rows, columns: take_rows(take_rows(matrix, rows).T, columns).T


def _equal(A: Array, B: Array) -> bool:
    if A is B or A.shape != B.shape or type(A) is not type(B) or A.dtype == object:
        return A is B
    return not (A != B).nnz if sparse.issparse(A) else np.array_equal(A, B)


class SharedFits:
    """Fits SVMs on one fold. Those in a row with the same `key` differ only in C or nu.

    They share the fitted kernel and start from the last solution. Where it pays and fits in
    `memory` bytes, they also share its matrix on the training rows and on the rows predicted.
    """

    def __init__(self, memory: float, keeps_distances: bool = True) -> None:
        self.memory, self.keeps_distances = memory, keeps_distances
        self._among_training, self._to_training = Distances(), Distances()
        self._key: Hashable = None
        self._reuse = Reuse(self._gram)
        self._stored = False
        self._predicted: _Pairs | None = None

    def fit(self, key: Hashable, model: Any, X: Any, y: Any, **fit_params: Any) -> Any:
        """A fitted copy of `model`, to be used before the next call."""
        if key != self._key:
            self._key, self._reuse = key, Reuse(self._gram)
            self._stored, self._predicted = False, None
        model = copy(model)
        model._reuse = self._reuse
        model.fit(X, y, **fit_params)
        del model._reuse
        if self._stored:
            model._basis = _StoredBasis(self, model._basis, model.support_)
        return model

    def against_training(self, X: Array) -> np.ndarray | None:
        """kernel(training rows, X) for the first X asked about, if it is not too large."""
        training = self._reuse.training
        if self._predicted is None and X.shape[0] <= training.X.shape[0]:
            values = self._block(self._to_training, training.kernel, training.X, X)
            self._predicted = _Pairs(training.X, X, values)
        if self._predicted is not None and _equal(self._predicted.right, X):
            return self._predicted.values
        return None

    def _block(self, distances: Distances, kernel: Kernel, X: Array, Z: Array) -> np.ndarray:
        return distances.block(kernel, X, Z) if self.keeps_distances else Basis(kernel, Z).block(X)

    def _gram(self, kernel: Kernel, X: Array, cache: float) -> Gram:
        n, by_distances = X.shape[0], self.keeps_distances and _is_wide(X)
        matrices = 4 + 2 * _MOST_METRICS * by_distances  # with the pairs' and the test rows'
        if matrices * 8 * n * n > self.memory or is_tensor(X) or isinstance(kernel, Precomputed):
            return Gram.of(kernel, X, min(cache, self.memory))
        if n > _CACHED_ROWS and not by_distances:
            gram = Gram.of(kernel, X, 0)
            if gram.double.entry_cost < DEAR_NANOSECONDS:
                return gram
            values = from_upper_tiles(gram.double, check=not kernel.symmetric)
        else:
            values = self._block(self._among_training, kernel, X, X)
            if not kernel.symmetric:
                require_symmetric(values)
        self._stored = True
        return Gram(_PairedMatrix(values))


class _PairedMatrix(StoredMatrix):
    """Keeps the part for each pair of classes, while they fit in twice its size."""

    def __init__(self, values: np.ndarray) -> None:
        super().__init__(values)
        self._parts: dict[bytes, StoredMatrix] = {}
        self._room = 2 * values.size

    def restricted(self, rows: np.ndarray) -> StoredMatrix:
        part = self._parts.get(rows.tobytes()) or super().restricted(rows)
        if rows.tobytes() not in self._parts and len(rows) ** 2 <= self._room:
            self._parts[rows.tobytes()], self._room = part, self._room - len(rows) ** 2
        return part


class _StoredBasis:
    """Stands in for a fitted SVM's `Basis`, reading the kernel's values where they are stored."""

    def __init__(self, fits: SharedFits, basis: Basis, support: np.ndarray) -> None:
        self.fits, self.basis, self.support = fits, basis, support

    def product(self, X: Array, coef: Array, dtype: Any) -> Array:
        values = self.fits.against_training(X)
        if values is None:
            return self.basis.product(X, coef, dtype)
        if sparse.issparse(coef):
            return (coef.T @ values[self.support]).T
        padded = np.zeros((len(values), coef.shape[1]))  # spares a copy of most of the matrix
        padded[self.support] = coef
        return values.T @ padded
