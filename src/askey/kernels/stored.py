"""Kernel matrices that keep entries in memory, for when they are dear or used many times."""

from typing import Any

import numpy as np

from ..arrays import Array, spans
from ..native.stored import gather_block, gather_product
from ..native.tiles import Operands
from .matrix import KernelMatrix

_NO_PROGRAM = np.empty((0, 0))
_COPIED_BYTES = 2**26  # a larger part of a stored matrix is indexed in place


class StoredMatrix(KernelMatrix):
    """A symmetric matrix held whole or, with `index`, the part that those rows and columns make.

    Blocks come in `dtype`, which is by default that of the values.
    """

    entry_cost = 0.3

    def __init__(self, values: np.ndarray, index: Any = None, dtype: Any = None) -> None:
        self.values, self.index = np.ascontiguousarray(values), index
        self.shape = (values.shape[1] if index is None else len(index),) * 2
        self.dtype = values.dtype if dtype is None else np.dtype(dtype)
        if index is None and self.dtype == values.dtype:
            self.operands = Operands(_NO_PROGRAM, self.values, self.values)

    def restricted(self, rows: np.ndarray) -> "StoredMatrix":
        part = StoredMatrix(self.values, self._stored(rows), self.dtype)
        small = len(rows) ** 2 * self.dtype.itemsize <= _COPIED_BYTES
        return StoredMatrix(part.block()) if small else part

    def _stored(self, indices: np.ndarray) -> np.ndarray:
        return indices if self.index is None else self.index[indices]

    def _fill_block(self, rows: np.ndarray, columns: np.ndarray, out: Array, corner: int) -> None:
        columns = self._stored(columns)
        order = np.argsort(columns)  # reading in order lets the processor prefetch
        gather_block(self.values, self._stored(rows), columns[order], order + corner, out)

    def _prepare_coefficients(self, coef: Array) -> Any:
        return np.array(super()._prepare_coefficients(coef).T, order="C")

    def _fill_product(self, rows: np.ndarray, columns: np.ndarray, coef: Any, out: Array) -> None:
        rows, columns, sums = self._stored(rows), self._stored(columns), np.empty((len(rows), 1))
        for output, vector in enumerate(coef):
            used = np.flatnonzero(vector)
            gather_product(self.values, rows, columns[used], vector[used], sums)
            out[:, output] = sums[:, 0]


class ColumnCache:
    """The columns of a symmetric matrix that an SVM solver has used, within a memory budget.

    A missing column is computed whole while there is room. After that it replaces the one unused
    for longest, but only once computing parts of it has cost as much as the whole would.
    """

    def __init__(self, matrix: KernelMatrix, memory: float) -> None:
        n = matrix.shape[0]
        capacity = min(n, int(memory / (n * matrix.dtype.itemsize)))
        self._matrix = matrix
        self._values = np.empty((capacity, n), matrix.dtype)  # untouched pages cost nothing
        self._stored = StoredMatrix(self._values)  # symmetric, with a slot in place of a row number
        self._slot = np.full(n, -1)
        self._owner, self._last_use = np.zeros((2, capacity), np.int64)
        self._spent = np.zeros(n, np.int64)
        self._filled = self._clock = 0

    def block(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
        slots = self._slot[rows]
        missing = np.flatnonzero(slots < 0)
        if len(missing) < len(rows):
            self._stored.block(np.maximum(slots, 0), columns, out)
        if len(missing):
            out[missing] = self._matrix.block(rows[missing], columns)

    def product(self, coef: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        self._clock += 1
        slots = self._slot[columns]
        self._last_use[slots[slots >= 0]] = self._clock
        self._admit(np.unique(columns[slots < 0]), len(rows))
        slots = self._slot[columns]
        held = slots >= 0
        result = self._stored.product(coef[held], rows, slots[held])
        if not held.all():
            result += self._matrix.product(coef[~held], rows, columns[~held])
        return result

    def _admit(self, columns: np.ndarray, rows_needed: int) -> None:
        capacity, n = self._values.shape
        first, self._filled = self._filled, min(capacity, self._filled + len(columns))
        fresh, others = np.split(columns, [self._filled - first])
        self._matrix.block(fresh, None, out=self._values[first : self._filled])
        self._record(fresh, np.arange(first, self._filled))

        self._spent[others] += rows_needed
        due = others[self._spent[others] >= n]
        if len(due):
            oldest = np.argsort(self._last_use, kind="stable")[: len(due)]
            slots = oldest[self._last_use[oldest] < self._clock]
            self._slot[self._owner[slots]] = -1
            for span in spans(len(slots), max(1, capacity // 8)):
                self._values[slots[span]] = self._matrix.block(due[span], None)
            self._record(due[: len(slots)], slots)

    def _record(self, columns: np.ndarray, slots: np.ndarray) -> None:
        self._slot[columns], self._spent[columns] = slots, 0
        self._owner[slots], self._last_use[slots] = columns, self._clock
