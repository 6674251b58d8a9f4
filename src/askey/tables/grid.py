"""Rows of text cells before anyone knows which of them are the table."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .limits import check_limit
from .spelling import trim
from .wording import TableError

_BATCH_CELLS = 50_000


class Grid(NamedTuple):
    """Rows of any length, with all their trimmed cells in one array.

    Cell j of row i is `cells[starts[i] + j * steps[i]]`, so rows may be stored across or down. For
    each row, `widths` is its number of cells, `extents` that number without trailing empty cells,
    and `lines` its 1-based place in the file.
    """

    cells: pa.Array
    starts: np.ndarray
    steps: np.ndarray
    widths: np.ndarray
    extents: np.ndarray
    lines: np.ndarray
    line_word: str = "line"

    def take(self, rows: np.ndarray | int, columns: np.ndarray | int) -> pa.Array:
        """The cells at the broadcast rows and columns, flat, with "" past the end of a row."""
        outside = np.ravel(columns >= self.widths[rows])
        indices = np.ravel(self.starts[rows] + columns * self.steps[rows])
        if not outside.any():
            return self.cells.take(indices)
        return self.cells.take(pa.array(indices, mask=outside)).fill_null("")

    def row(self, row: int) -> list[str]:
        """The cells of one row."""
        return self.take(row, np.arange(self.widths[row])).to_pylist()

    def place(self, row: int) -> str:
        """Where a row stands in the file, such as "line 12"."""
        return f"{self.line_word} {self.lines[row]}"


def grids_of_rows(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Grid]:
    """Pack numbered rows. Only one batch of them is held as Python objects at a time."""
    lines, batch, size = [], [], 0
    for line, cells in rows:
        if cells:
            lines.append(line)
            batch.append(cells)
            size += len(cells)
        if size >= _BATCH_CELLS:
            yield _pack(batch, lines)
            lines, batch, size = [], [], 0
    if batch:
        yield _pack(batch, lines)


def grid_of_columns(columns: pa.Table, first_line: int) -> Grid:
    """Pack columns of text, whose rows stand on consecutive lines."""
    n_rows, width = columns.shape
    cells = trim(pa.concat_arrays([chunk for column in columns.columns for chunk in column.chunks]))
    is_filled = _lengths(cells).reshape(width, n_rows) > 0
    extents = (is_filled * np.arange(1, width + 1, dtype=np.int32)[:, None]).max(axis=0)
    rows = np.arange(n_rows)
    steps, widths = np.full(n_rows, n_rows), np.full(n_rows, width)
    return Grid(cells, rows, steps, widths, extents, first_line + rows)


def joined(grids: Iterable[Grid], line_word: str = "line") -> Grid:
    """One grid of all the rows that are not blank."""
    # The buffers grow in place: joining the parts at the end would hold everything twice.
    text, ends, shapes = bytearray(), bytearray(4), []
    for cells, starts, steps, widths, extents, lines, _ in grids:
        check_limit(widths.max(), "columns")
        shape = np.array([starts + len(ends) // 4 - 1, steps, widths, extents, lines], np.int32)
        shapes.append(shape[:, extents > 0])
        own_ends = np.cumsum(_lengths(cells), dtype=np.int32)
        ends += (len(text) + own_ends).data
        text += memoryview(cells.buffers()[2])[: own_ends[-1]]
        check_limit(len(text), "bytes")
    if not text:
        raise TableError("the file has no data rows")
    cells = pa.StringArray.from_buffers(len(ends) // 4 - 1, *map(pa.py_buffer, (ends, text)))
    starts, steps, widths, extents, lines = np.ascontiguousarray(np.hstack(shapes))
    return Grid(cells, starts, steps, widths, extents, lines, line_word)


def _pack(batch: list[Sequence[str]], lines: list[int]) -> Grid:
    rows = pa.array(batch, pa.list_(pa.string()))
    cells, offsets = trim(rows.values), rows.offsets.to_numpy()
    starts = offsets[:-1]
    ends = np.maximum.reduceat(np.arange(1, len(cells) + 1) * (_lengths(cells) > 0), starts)
    extents = np.maximum(ends - starts, 0)
    return Grid(cells, starts, np.ones_like(starts), np.diff(offsets), extents, np.array(lines))


def _lengths(cells: pa.Array) -> np.ndarray:
    return pc.binary_length(cells).to_numpy()
