"""Rows of text cells before anyone knows which of them are the table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .limits import check_limit
from .options import TableError
from .spelling import trim

_BATCH_CELLS = 50_000


@dataclass
class Grid:
    """The rows that are not blank, of any length, with all their cells in one array.

    For each row, `starts` is the index of its first cell, `widths` its number of cells, `extents`
    that number without trailing empty cells, and `lines` its 1-based place in the file.
    """

    cells: pa.Array
    starts: np.ndarray
    widths: np.ndarray
    extents: np.ndarray
    lines: np.ndarray
    line_word: str

    @classmethod
    def of(cls, rows: Iterable[tuple[int, Sequence[str]]], line_word: str = "line") -> "Grid":
        """Pack numbered rows. Only one batch of them is held as Python objects at a time."""
        # The buffers grow in place: joining the batches at the end would hold everything twice.
        text, ends, shapes = bytearray(), bytearray(4), bytearray()
        for batch_lines, batch in _batches(rows):
            cells, batch_widths = _pack(batch)
            lengths = pc.binary_length(cells).to_numpy()
            ends += (len(text) + np.cumsum(lengths, dtype=np.int32)).data
            text += memoryview(cells.buffers()[2])[: lengths.sum()]
            check_limit(len(text), "bytes")
            extents = _extents(lengths, batch_widths)
            shapes += np.column_stack((batch_widths, extents, batch_lines)).astype(np.int32).data
        if not text:
            raise TableError("the file has no data rows")
        cells = pa.StringArray.from_buffers(len(ends) // 4 - 1, *map(pa.py_buffer, (ends, text)))
        widths, extents, lines = np.frombuffer(shapes, np.int32).reshape(-1, 3).T
        starts = np.cumsum(widths, dtype=np.int32) - widths
        kept = extents > 0
        return cls(cells, starts[kept], widths[kept], extents[kept], lines[kept], line_word)

    def take(self, rows: np.ndarray, columns: np.ndarray | int) -> pa.Array:
        """The cells at the broadcast rows and columns, flat, with "" past the end of a row."""
        outside = np.ravel(columns >= self.widths[rows])
        indices = pa.array(np.ravel(self.starts[rows] + columns), mask=outside)
        return self.cells.take(indices).fill_null("")

    def row(self, row: int) -> list[str]:
        """The cells of one row."""
        return self.cells.slice(self.starts[row], self.widths[row]).to_pylist()

    def place(self, row: int) -> str:
        """Where a row stands in the file, such as "line 12"."""
        return f"{self.line_word} {self.lines[row]}"


def _batches(
    rows: Iterable[tuple[int, Sequence[str]]],
) -> Iterator[tuple[list[int], list[Sequence[str]]]]:
    lines, batch, size = [], [], 0
    for line, cells in rows:
        if cells:
            lines.append(line)
            batch.append(cells)
            size += len(cells)
        if size >= _BATCH_CELLS:
            yield lines, batch
            lines, batch, size = [], [], 0
    if batch:
        yield lines, batch


def _pack(batch: list[Sequence[str]]) -> tuple[pa.Array, np.ndarray]:
    """A batch's trimmed cells, and each row's width."""
    rows = pa.array(batch, pa.list_(pa.string()))
    widths = np.diff(rows.offsets.to_numpy())
    check_limit(widths.max(), "columns")
    return trim(rows.values), widths


def _extents(lengths: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Each row's width up to its last filled cell, from the lengths of all the cells."""
    starts = np.cumsum(widths) - widths
    ends = np.maximum.reduceat(np.arange(1, len(lengths) + 1) * (lengths > 0), starts)
    return np.maximum(ends - starts, 0)
