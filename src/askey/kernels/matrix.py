"""A kernel matrix that is never held whole: blocks and products, tile by tile, on threads."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array, is_tensor, namespace, placed_like, spans, take_rows, to_dense, to_host
from ..native.evaluator import INNER, evaluator
from ..native.jit import writable
from ..native.tiles import Coefficients, Operands, fill_block, fill_product
from ..parallel import thread_count, thread_map

_THREADED_NANOSECONDS = 150e3  # below this, waking a thread costs more than it saves
_TASK_NANOSECONDS = 20e6  # Ctrl-C waits for the running task
_ALIGNMENT = 64  # tasks are whole panels
_PANEL_ROWS = 16  # fewer cost about as much
_FEW_ROWS, _FEW_ENTRIES, _MANY_OUTPUTS = 4, 2**18, 24
_NO_INDICES = np.empty(0, np.int64)


class NonFiniteKernelError(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "The kernel returned NaN or infinity. If its values overflow, scale the features "
            "or lower gamma or the degree."
        )


class KernelMatrix(ABC):
    """K[i, j] = kernel(X[i], Z[j]). `rows` and `columns` are index arrays, or None for all."""

    shape: tuple[int, int]
    dtype: np.dtype
    entry_cost: float  # rough nanoseconds an entry, which sizes the tasks
    operands: Operands | None = None  # set where compiled code can evaluate the matrix
    factors: tuple[Array, Array] | None = None  # (A, B) where K is A @ B.T
    home: Array = _NO_INDICES  # results take this array's library and device

    @abstractmethod
    def restricted(self, rows: np.ndarray) -> "KernelMatrix":
        """K[rows][:, rows]."""

    @abstractmethod
    def _fill_block(self, rows: np.ndarray, columns: np.ndarray, out: Array, corner: int) -> None:
        """Write the block into `out`, from its column `corner` on."""

    @abstractmethod
    def _fill_product(self, rows: np.ndarray, columns: np.ndarray, coef: Any, out: Array) -> None:
        """Write the product with `_prepare_coefficients`'s result into `out`."""

    def _prepare_coefficients(self, coef: Array) -> Any:
        return placed_like(to_dense(coef), self.home, np.float64)

    def block(self, rows: Any = None, columns: Any = None, out: Array = None) -> Array:
        """K[rows][:, columns], written into `out` if that is given."""
        rows, columns = self._indices(rows, columns)
        if out is None:
            out = self._empty((len(rows), len(columns)), self.dtype)
        elif tuple(out.shape) != (len(rows), len(columns)):
            raise ValueError(f"out has shape {out.shape}, not {(len(rows), len(columns))}.")
        if not len(rows):
            return out
        if len(rows) >= len(columns):
            tasks = [(span, slice(0, None)) for span in self._tasks(len(rows), len(columns))]
        else:
            tasks = [(slice(None), span) for span in self._tasks(len(columns), len(rows))]
        thread_map(
            lambda at: self._fill_block(rows[at[0]], columns[at[1]], out[at[0]], at[1].start), tasks
        )
        return out

    def product(self, coef: Array, rows: Any = None, columns: Any = None) -> Array:
        """K[rows][:, columns] @ coef in float64, for a vector or a dense or sparse matrix."""
        rows, columns = self._indices(rows, columns)
        if coef.shape[0] != len(columns):
            raise ValueError(f"coef has {coef.shape[0]} rows for {len(columns)} kernel columns.")
        matrix = coef[:, None] if coef.ndim == 1 else coef
        out = self._empty((len(rows), matrix.shape[1]), np.float64)
        if self.factors is not None:
            left, right = self.factors
            weights = take_rows(right, columns).T @ placed_like(to_dense(matrix), right, self.dtype)
            out[...] = take_rows(left, rows) @ weights
        elif _block_is_quicker(len(rows), matrix) and not is_tensor(self.home):
            out[...] = self.block(rows, columns) @ to_host(matrix)
        elif len(parts := self._column_tasks(len(rows), matrix)) > 1:

            def part_product(span: slice) -> np.ndarray:
                part, prepared = np.empty_like(out), self._prepare_coefficients(matrix[span])
                self._fill_product(rows, columns[span], prepared, part)
                return part

            out[...] = sum(thread_map(part_product, parts))
        else:
            prepared = self._prepare_coefficients(matrix)
            thread_map(
                lambda span: self._fill_product(rows[span], columns, prepared, out[span]),
                self._tasks(len(rows), len(columns)),
            )
        if not namespace(out).isfinite(out).all():
            raise NonFiniteKernelError
        return out[:, 0] if coef.ndim == 1 else out

    def diagonal(self) -> Array:
        """K[i, i], from small blocks along the diagonal."""
        out = self._empty((min(self.shape),), self.dtype)
        for span in spans(len(out), _ALIGNMENT):
            rows = np.arange(span.start, span.stop)
            out[span] = self.block(rows, rows).diagonal()
        return out

    def _empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        xp = namespace(self.home)
        return xp.empty(shape, dtype=getattr(xp, np.dtype(dtype).name), device=self.home.device)

    def _indices(self, *selections: Any) -> list[np.ndarray]:
        checked = []
        for chosen, count in zip(selections, self.shape, strict=True):
            if chosen is None:
                checked.append(np.arange(count))
                continue
            checked.append(writable(chosen, np.int64))
            # Compiled code checks no bounds. As unsigned numbers, negative ones are huge.
            if len(chosen) and checked[-1].view(np.uint64).max() >= count:
                raise IndexError(f"Kernel matrix indices must lie in range({count}).")
        return checked

    def _column_tasks(self, rows: int, coef: Array) -> list[slice]:
        """Shares of the columns, where there are too few rows to share out."""
        if self.operands is None or not 0 < rows <= _ALIGNMENT or sparse.issparse(coef):
            return []
        return self._tasks(len(coef), max(rows, _PANEL_ROWS))

    def _tasks(self, count: int, entries_each: int) -> list[slice]:
        """Equal shares of `count` items, a whole number of them for each thread."""
        nanoseconds = count * entries_each * self.entry_cost
        if nanoseconds < _THREADED_NANOSECONDS:
            return list(spans(count, count))
        threads = thread_count()
        shares = threads * -(-nanoseconds // (_TASK_NANOSECONDS * threads))
        return list(spans(count, -(-count // (shares * _ALIGNMENT)) * _ALIGNMENT))


def _block_is_quicker(rows: int, coef: Array) -> bool:
    """The fused product makes coefficients sparse, and applies each to a whole panel of rows."""
    if sparse.issparse(coef):
        return rows <= _FEW_ROWS and coef.nnz > _MANY_OUTPUTS * coef.shape[0]
    return coef.shape[1] > 1 and rows * coef.shape[0] <= _FEW_ENTRIES


class CompiledMatrix(KernelMatrix):
    """Dense NumPy features under a formula that the compiled evaluator can run."""

    operands: Operands

    def __init__(self, program: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
        sides = writable(left, None), writable(right, None)
        self.operands = Operands(program, *sides, evaluator(left.dtype))
        self.shape, self.dtype = (len(left), len(right)), left.dtype
        self.entry_cost = (0.08 * len(program) + 0.009 * left.shape[1]) * left.itemsize / 4
        if len(program) == 1 and program[0, 0] == INNER:
            self.factors = left, right
        self._shared = left is right

    def restricted(self, rows: np.ndarray) -> "CompiledMatrix":
        program, left, right, _ = self.operands
        left = take_rows(left, rows)
        return CompiledMatrix(program, left, left if self._shared else take_rows(right, rows))

    def _fill_block(self, rows: np.ndarray, columns: np.ndarray, out: Array, corner: int) -> None:
        if out.flags.c_contiguous and out.flags.writeable and out.dtype == self.dtype:
            if not fill_block(self.operands, rows, columns, out, corner):
                raise NonFiniteKernelError
            return
        for span in spans(len(columns), 2**16 / len(rows)):
            tile = self.block(rows, columns[span])
            out[:, corner + span.start : corner + span.stop] = tile

    def _prepare_coefficients(self, coef: Array) -> Coefficients:
        if coef.shape[1] == 1:
            values = writable(to_dense(coef)[:, 0], np.float64)
            return Coefficients(_NO_INDICES, _NO_INDICES, values)
        coef = coef if sparse.issparse(coef) and coef.format == "csr" else sparse.csr_array(coef)
        starts, outputs = writable(coef.indptr, np.int64), writable(coef.indices, np.int64)
        return Coefficients(starts, outputs, writable(coef.data, np.float64))

    def _fill_product(self, rows: np.ndarray, columns: np.ndarray, coef: Any, out: Array) -> None:
        fill_product(self.operands, rows, columns, coef, out)
