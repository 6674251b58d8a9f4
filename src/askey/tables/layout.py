"""Find the table in a grid: its header, and its data rows without titles, comments and footers."""

import numpy as np
import pyarrow.compute as pc

from .grid import Grid
from .margins import Margin
from .numbers import decimal_mark
from .options import ReadOptions
from .schema import Schema
from .spelling import matches
from .table import Table
from .wording import TableError, count, quote

_MARGIN_CELLS = 200_000
_MARGIN_ROWS = (30, 500)  # the fewest and the most that are looked at, at each end


def find_table(grid: Grid, options: ReadOptions, schema: Schema | None = None) -> Table:
    """The table in a grid. A `schema` lends its names and categories to the search for a header."""
    rows = np.arange(len(grid.lines), dtype=np.int32)
    is_comment = matches(grid.take(rows, 0), "(?s)(#|```|---|===).*")
    width, fits = _measure(grid, is_comment)
    rows = rows[fits | ~is_comment]
    n_margin = np.clip(_MARGIN_CELLS // width, *_MARGIN_ROWS)
    top, bottom = rows[:n_margin], rows[-n_margin:]
    head = Margin(grid, top, fits[top], width, schema)
    tail = head if len(rows) <= n_margin else Margin(grid, bottom, fits[bottom], width, schema)

    start, has_header = _find_start(grid, top, head, options)
    headings = _headings(grid, top, head, start) if has_header else [""] * width
    first = start + has_header
    if has_header and first < len(top) - 1 and head.is_units(first):
        first += 1
    n_footers = 0
    while n_footers < min(len(bottom), len(rows) - first - 1) and tail.is_footer(-1 - n_footers):
        n_footers += 1
    data = rows[first : len(rows) - n_footers]
    if has_header:
        data = _without_copies(grid, data, top[start])
    check_widths(grid, data[~fits[data]], width)

    used = np.append(data, top[start]) if has_header else data
    decimal = options.decimal or decimal_mark(head.cells.slice(first * width))
    return Table(
        headings,
        lambda position: grid.take(data, position),
        grid.lines[data],
        grid.line_word,
        decimal=decimal,
        notes=_layout_notes(grid, used, has_header),
    )


def check_widths(grid: Grid, misfits: np.ndarray, width: int) -> None:
    """Refuse the first of the rows that do not have the table's width."""
    if len(misfits):
        raise TableError(
            f"the table is ragged: {grid.place(misfits[0])} has "
            f"{count(grid.widths[misfits[0]], 'cell')} where the table has {width}; "
            "mend it, or check --delimiter, --skip-rows and --format"
        )


def _measure(grid: Grid, is_comment: np.ndarray) -> tuple[int, np.ndarray]:
    """The usual width, and which rows have it, give or take empty cells at the end."""
    frequency = np.bincount(grid.widths if is_comment.all() else grid.widths[~is_comment])
    width = int(np.flatnonzero(frequency == frequency.max())[-1])
    used = grid.extents[grid.widths == width].max()
    return width, (grid.widths >= used) & (grid.extents <= width)


def _find_start(
    grid: Grid, top: np.ndarray, head: Margin, options: ReadOptions
) -> tuple[int, bool]:
    """The index in `top` of the table's first row, and whether that row is a header."""
    start = head.first_data_row() if options.header is False else head.likeliest_header()
    has_header = head.is_header(start) if options.header is None else options.header
    if has_header is None:
        raise TableError(
            f"{grid.place(top[start])}, {_preview(grid, top[start])}, may be column names or data; "
            "give --header or --no-header"
        )
    if has_header:
        is_title = head.is_title(start)
        if is_title is None and options.header is None:
            raise TableError(
                f"{grid.place(top[start + 1])}, {_preview(grid, top[start + 1])}, may be units or "
                f"column names; give --header for units, or --skip-rows {grid.lines[top[start]]} "
                "for names"
            )
        return start + bool(is_title), True
    start = head.first_data_row()
    # Many words right above the data are more likely names that do not fit it than a title.
    if options.header is None and start and not head.is_thin[start - 1]:
        return start - 1, True
    return start, False


def _headings(grid: Grid, top: np.ndarray, head: Margin, start: int) -> list[str]:
    width = head.texts.shape[1]
    names = [" ".join(name.split()) for name in grid.row(top[start])]
    if not head.fits[start]:
        if len(names) == width - 1 and head.has_row_names():  # R gives that column no heading
            return ["", *names]
        check_widths(grid, top[[start]], width)
    names[0] = names[0].removeprefix("# ")  # as NumPy writes a header
    return (names + [""] * width)[:width]


def _without_copies(grid: Grid, rows: np.ndarray, header: int) -> np.ndarray:
    """The rows that do not repeat the header, as it is repeated where files were joined."""
    is_copy = np.ones(len(rows), bool)
    for position, name in enumerate(grid.row(header)):
        same = pc.equal(grid.take(rows[is_copy], position), name)
        is_copy[is_copy] = same.to_numpy(zero_copy_only=False)
        if not is_copy.any():
            break
    return rows[~is_copy]


def _layout_notes(grid: Grid, used: np.ndarray, has_header: bool) -> list[str]:
    notes = [] if has_header else ["No header: columns are named by position."]
    is_skipped = np.ones(len(grid.lines), bool)
    is_skipped[used] = False
    if len(skipped := np.flatnonzero(is_skipped)):
        shown = ", ".join(f"{grid.place(row)} {_preview(grid, row)}" for row in skipped[:3])
        more = f" and {len(skipped) - 3:,} more" if len(skipped) > 3 else ""
        notes.append(f"Skipped as not data: {shown}{more}.")
    return notes


def _preview(grid: Grid, row: int) -> str:
    return quote(" ".join(filter(None, grid.row(row))))
