"""Numbers as people write them: either decimal mark, thousands, units, accountants' minus."""

from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..parallel import thread_map
from .spelling import matches
from .table import Cells, Table, holds_numbers, without_missing
from .wording import TableError, quote

UNIT = r"[$€£¥%]|°[CF]?| \pL{1,4}$"
_THOUSANDS = {".": "[, ']", ",": "[. ']"}
_NUMBER = {
    mark: rf"[+-]?(([1-9]\d?\d?({group}\d\d\d)+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    for mark, group in _THOUSANDS.items()
}
_NO_NUMBER = r"(?i)-+|\.|n\.?[/.]?a\.?|nan|nat|none|null|missing|#[a-z/0]+[!?]"
_LARGEST = 1e150  # a square would overflow; such values are marks for no data, as 1.8e308 is
_MANY_ROWS, _PROBED_ROWS = 20_000, 100


def says_no_number(texts: pa.Array) -> np.ndarray:
    """Which texts mark a missing value among numbers, though "none" or "-" can be a category."""
    return matches(texts, _NO_NUMBER)


def decimal_mark(texts: pa.Array) -> str | None:
    """The decimal mark, if some texts are numbers only with it and none only with the other."""
    texts = pc.replace_substring_regex(texts, UNIT, "")
    with_point, with_comma = (matches(texts, _NUMBER[mark]) for mark in ".,")
    point, comma = (with_point & ~with_comma).any(), (with_comma & ~with_point).any()
    return None if point == comma else "." if point else ","


def common_unit(cells: Cells) -> str:
    """The currency sign or unit that stands in most cells, or ""."""
    found = pc.extract_regex(cells.texts[:1000], f"(?P<unit>{UNIT})").drop_null().field("unit")
    if not len(found):
        return ""
    unit = max(pc.value_counts(found).to_pylist(), key=lambda item: item["counts"])["values"]
    holds_unit = pc.match_substring(cells.texts, unit).to_numpy(zero_copy_only=False)
    return unit if cells.share(holds_unit) > 0.5 else ""


def plain_numbers(table: Table, positions: list[int]) -> dict[int, np.ndarray]:
    """Each row's value, for those of the columns that have only bare numbers and gaps.

    Most columns are such, and this spares them the search for distinct texts.
    """
    read = partial(_read_plain, table)
    columns = thread_map(read, positions) if len(table.lines) > _MANY_ROWS else map(read, positions)
    pairs = zip(positions, columns, strict=True)
    return {position: values for position, values in pairs if values is not None}


def read_numbers(cells: Cells, table: Table, unit: str = "") -> np.ndarray:
    """The value of each distinct text, NaN where it is not a usable number."""
    values = None
    if _points_are_decimal(table):
        with suppress(pa.ArrowInvalid):
            values = _cast(cells.texts)
    if values is None:
        values = _read_spelled(cells, table, unit)
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def read_with_mark(texts: pa.Array, mark: str) -> np.ndarray:
    """The value of each text that is a number with this decimal mark, else NaN."""
    numbers = pc.if_else(matches(texts, _NUMBER[mark]), texts, None)
    numbers = pc.replace_substring_regex(numbers, _THOUSANDS[mark], "")
    return _cast(pc.replace_substring(numbers, mark, "."))


def _points_are_decimal(table: Table) -> bool:
    """Unless the file shows it, they are, except between semicolons, where 1.234 may be 1234."""
    return table.decimal == "." if table.decimal else table.delimiter != ";"


def _read_plain(table: Table, position: int) -> np.ndarray | None:
    column = table.column_of(position)
    try:
        if not holds_numbers(column):
            if not _points_are_decimal(table):
                return None
            if len(column) > _MANY_ROWS:  # a cast reads on after it has failed
                _cast(without_missing(column[:_PROBED_ROWS]))
            column = without_missing(column)
        values = _cast(column)
    except pa.ArrowInvalid:
        return None
    return None if (np.abs(values) >= _LARGEST).any() else values


def _read_spelled(cells: Cells, table: Table, unit: str) -> np.ndarray:
    """Read each text with the mark that makes it a number; 1,234 goes by the texts around it."""
    texts = pc.replace_substring(cells.texts, unit, "") if unit else cells.texts
    texts = pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC"))
    texts = pc.replace_substring_regex(
        texts, r"^(?:[\x{2212}\x{2013}](.+)|\((.+)\)|(.+)-)$", r"-\1\2\3"
    )
    point, comma = read_with_mark(texts, "."), read_with_mark(texts, ",")
    values = np.where(np.isnan(point), comma, point)
    twofold = (point != comma) & ~np.isnan(point) & ~np.isnan(comma)
    if not twofold.any():
        return values
    mark = decimal_mark(texts) or table.decimal
    doubtful = twofold & (matches(texts, ".*,.*") | (not _points_are_decimal(table)))
    if mark is None and doubtful.any() and cells.share(~np.isnan(values)) >= 0.5:
        raise TableError(
            f"column {quote(cells.name)} has {table.example(cells, doubtful)}, where the mark may "
            "set off decimals or thousands; give --decimal . or --decimal ,"
        )
    return np.where(twofold, comma, values) if mark == "," else values


def _cast(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
