"""Kernel tiles by array operations: for sparse rows, tensors, callables and unusual functions."""

from math import ceil
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from ..arrays import (
    Array,
    all_finite,
    elementwise,
    is_tensor,
    namespace,
    placed_like,
    row_products,
    spans,
    take_rows,
    to_dense,
)
from ..native.jit import writable
from ..native.sparse import CANCELLATION, SparseRows, fill_sparse
from ..native.stored import gather_block
from .formula import Formula, Pairwise, leaves
from .matrix import KernelMatrix, NonFiniteKernelError
from .program import METRIC_CODES

_TILE_ENTRIES = 2**18  # a few temporaries of this size stay in the processor's cache
_DEVICE_TILE_ENTRIES = 2**25  # a GPU needs large tiles to be kept busy
_LOWEST_EXPONENT = -700.0  # NumPy's exp is ten times slower where it underflows


class ArrayMatrix(KernelMatrix):
    """`left` and `right` hold the features of each of the formula's leaves."""

    def __init__(self, formula: Formula, left: list[Array], right: list[Array], dtype: Any) -> None:
        self.formula, self.left, self.right = formula, left, right
        self.shape, self.dtype = (left[0].shape[0], right[0].shape[0]), np.dtype(dtype)
        self.entry_cost = 10.0
        self._leaves = leaves(formula)
        self._tile_entries = _TILE_ENTRIES
        if is_tensor(left[0]):
            self.home = left[0]
            if self.home.device.type != "cpu":
                self._tile_entries = _DEVICE_TILE_ENTRIES
        if isinstance(formula, Pairwise) and formula.metric == "inner":
            self.factors = left[0], right[0]

    def restricted(self, rows: np.ndarray) -> "ArrayMatrix":
        left, right = ([take_rows(part, rows) for part in side] for side in (self.left, self.right))
        return ArrayMatrix(self.formula, left, right, self.dtype)

    def _tasks(self, count: int, entries_each: int) -> list[slice]:
        # PyTorch brings its own threads, and splitting a small block costs more than it saves.
        if is_tensor(self.home) or count * entries_each <= self._tile_entries // 2:
            return [slice(0, count)]
        return super()._tasks(count, entries_each)

    def _tiles(self, rows: np.ndarray, columns: np.ndarray) -> Any:
        """Yield (row span, column span, tile), with tiles as square as the block allows."""
        side = self._tile_entries**0.5
        width = min(len(columns), max(side, self._tile_entries / max(len(rows), 1)))
        width = _even_share(len(columns), width)
        height = _even_share(len(rows), self._tile_entries / width)
        for across in spans(len(columns), width):
            for down in spans(len(rows), height):
                yield down, across, self._tile(rows[down], columns[across])

    def _tile(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        metrics = {
            leaf.key: _evaluate_leaf(leaf, A, rows, B, columns)
            for leaf, A, B in zip(self._leaves, self.left, self.right, strict=True)
        }
        values: dict[int, Array] = {}
        with np.errstate(all="ignore"):  # the result is checked instead
            for node in self.formula.nodes():
                if isinstance(node, Pairwise):
                    values[id(node)] = metrics[node.key]
                    continue
                operands = [values[id(x)] if isinstance(x, Formula) else x for x in node.operands]
                if node.function is np.exp and not is_tensor(operands[0]):
                    operands = [np.maximum(operands[0], _LOWEST_EXPONENT)]
                values[id(node)] = elementwise(node.function, *operands)
        return _checked_shape(values[id(self.formula)], len(rows), len(columns))

    def _fill_block(self, rows: np.ndarray, columns: np.ndarray, out: Array, corner: int) -> None:
        for down, across, tile in self._tiles(rows, columns):
            target = out[down, corner + across.start : corner + across.stop]
            with np.errstate(over="ignore"):
                target[...] = tile
            if not all_finite(target):
                raise NonFiniteKernelError

    def _fill_product(self, rows: np.ndarray, columns: np.ndarray, coef: Any, out: Array) -> None:
        out[...] = 0
        for down, across, tile in self._tiles(rows, columns):
            dtype = self.dtype if is_tensor(tile) else np.float64
            with np.errstate(all="ignore"):
                out[down] += placed_like(tile, out, dtype) @ placed_like(coef[across], out, dtype)


def _even_share(count: int, most: float) -> int:
    """The size of the fewest equal parts that are no larger than `most`."""
    return ceil(count / ceil(count / int(most))) if count else 1


def _checked_shape(tile: Array, *shape: int) -> Array:
    if tuple(tile.shape) != shape:
        raise ValueError(
            f"The kernel returned shape {tuple(tile.shape)} for {shape[0]} and {shape[1]} rows. "
            f"kernel(X, Z) must return the whole matrix, of shape {shape}."
        )
    return tile


def _evaluate_leaf(
    leaf: Pairwise, left: Array, rows: np.ndarray, right: Array, columns: np.ndarray
) -> Array:
    if isinstance(leaf.metric, str) and sparse.issparse(left) and sparse.issparse(right):
        return _between_sparse(METRIC_CODES[leaf.metric], left, rows, right, columns)
    B = take_rows(right, columns)
    if leaf.metric == "lookup":
        return _lookup(left, rows, B)
    A = take_rows(left, rows)
    if isinstance(leaf.metric, str):
        return _METRICS[leaf.metric](A, B)
    if isinstance(A, np.ndarray):  # a function that works in place must not alter the rows
        A, B = A.copy(), B.copy()
    tile = to_dense(leaf.metric(A, B))
    if not is_tensor(tile):
        if np.iscomplexobj(tile):
            raise ValueError("The kernel returned complex numbers; it must be real.")
        tile = np.asarray(tile, dtype=np.float64)
    return placed_like(_checked_shape(tile, A.shape[0], B.shape[0]), A)


def _between_sparse(code: int, A: Array, rows: np.ndarray, B: Array, columns: np.ndarray) -> Array:
    if len(rows) < len(columns):
        return _between_sparse(code, B, columns, A, rows).T
    tile = np.empty((len(rows), len(columns)))
    fill_sparse(code, _sparse_rows(A, rows), _sparse_rows(B, columns), A.shape[1], tile)
    return tile


def _sparse_rows(X: Array, chosen: np.ndarray) -> SparseRows:
    index = np.result_type(X.indptr, X.indices)
    parts = writable(X.indptr, index), writable(X.indices, index), writable(X.data, np.float64)
    return SparseRows(*parts, chosen)


def _lookup(matrix: Array, rows: np.ndarray, columns: Array) -> Array:
    if is_tensor(matrix) or not matrix.flags.c_contiguous:
        return matrix[placed_like(rows[:, None], matrix), columns]
    if not 0 <= columns.min() <= columns.max() < matrix.shape[1]:
        raise ValueError(f"The precomputed matrix has too few columns: {matrix.shape[1]}.")
    tile = np.empty((len(rows), len(columns)), matrix.dtype)
    gather_block(matrix, rows, writable(columns, np.int64), rows[:0], tile)
    return tile


def _inner(A: Array, B: Array) -> Array:
    return to_dense(A @ B.T)


def _squared_distance(A: Array, B: Array) -> Array:
    """By one matrix product; the entries where that cancels are then computed directly."""
    norms = row_products(A, A)[:, None] + row_products(B, B)
    tile = _inner(A, B)
    tile *= -2
    tile += norms
    norms *= CANCELLATION
    i, j = namespace(tile).nonzero(tile < norms)
    for span in spans(len(i), 2**20 / A.shape[1]):
        difference = A[i[span]] - B[j[span]]
        tile[i[span], j[span]] = row_products(difference, difference)
    return tile


def _manhattan(A: Array, B: Array) -> Array:
    if is_tensor(A):
        return namespace(A).cdist(A, B, p=1)
    return cdist(A, B, "cityblock")


_METRICS = {"inner": _inner, "sqeuclidean": _squared_distance, "manhattan": _manhattan}
