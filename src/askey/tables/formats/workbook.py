"""Spreadsheets, read by calamine."""

import io
import re
import zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ..grid import grids_of_rows, joined
from ..layout import find_table
from ..limits import check_limit
from ..options import ReadOptions
from ..schema import Schema
from ..table import Table
from ..wording import TableError, quote, quote_some

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d?\d?\.\d\d\d")


def read_workbook(content: bytes, options: ReadOptions, schema: Schema | None) -> Table:
    """Read the sheet that the options name, or else the largest visible one."""
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
            check_limit(sum(part.file_size for part in parts), "bytes")
        sheets = _candidates(CalamineWorkbook.from_filelike(io.BytesIO(content)), options.sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise TableError(
            f"the file is not a readable workbook ({error}); check --format"
        ) from error
    if not sheets:
        raise TableError("the sheet is empty" if options.sheet else "the workbook has no data rows")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    rows = (
        (number, list(map(_text, row)))
        for number, row in enumerate(sheet.iter_rows(), 1)
        if number > options.skip_rows
    )
    table = find_table(joined(grids_of_rows(rows), "row"), options, schema)
    if len(sheets) > 1:
        table.notes.insert(
            0, f"Read the largest sheet, {quote(sheet.name)} (--sheet picks another)."
        )
    return table


def _candidates(book: CalamineWorkbook, wanted: str | None) -> list[CalamineSheet]:
    """The sheets with cells, among the wanted one or else the visible ones."""
    names = book.sheet_names
    if wanted is None:
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    elif wanted in names:
        names = [wanted]
    elif wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        names = [names[int(wanted) - 1]]
    else:
        raise TableError(f"there is no sheet {quote(wanted)}; --sheet takes {quote_some(names)}")
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    return [sheet for sheet in sheets if sheet.height]


def _text(cell: object) -> str:
    """A cell as text. A true number gets a fourth decimal where three could pass for thousands."""
    text = str(cell)
    if not isinstance(cell, float):
        return text
    return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text.removesuffix(".0")
