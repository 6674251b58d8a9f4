"""Numbers as people write them: either decimal mark, thousands, units, accountants' minus."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .options import TableError, quote
from .spelling import matches
from .table import Cells, Table

UNIT = r"[$€£¥%]|°[CF]?| \pL{1,4}$"
_THOUSANDS = {".": "[, ']", ",": "[. ']"}
_NUMBER = {
    mark: rf"[+-]?(([1-9]\d?\d?({group}\d\d\d)+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    for mark, group in _THOUSANDS.items()
}
_NO_NUMBER = r"(?i)-+|\.|n\.?[/.]?a\.?|nan|nat|none|null|missing|#[a-z/0]+[!?]"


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


def read_numbers(cells: Cells, table: Table, unit: str = "") -> np.ndarray:
    """The value of each distinct text, NaN where it is not a finite number."""
    values = None
    if table.decimal == ".":
        with suppress(pa.ArrowInvalid):
            values = _cast(cells.texts)
    if values is None:
        values = _read_spelled(cells, table, unit)
    return np.where(np.isfinite(values), values, np.nan)


def read_with_mark(texts: pa.Array, mark: str) -> np.ndarray:
    """The value of each text that is a number with this decimal mark, else NaN."""
    numbers = pc.if_else(matches(texts, _NUMBER[mark]), texts, None)
    numbers = pc.replace_substring_regex(numbers, _THOUSANDS[mark], "")
    return _cast(pc.replace_substring(numbers, mark, "."))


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
    # A lone point is a decimal point, except between semicolons, where thousands points are common.
    doubtful = twofold & (matches(texts, ".*,.*") | (table.delimiter == ";"))
    if mark is None and doubtful.any() and cells.share(~np.isnan(values)) >= 0.5:
        raise TableError(
            f"column {quote(cells.name)} has {table.example(cells, doubtful)}, where the mark may "
            "set off decimals or thousands; give --decimal . or --decimal ,"
        )
    return np.where(twofold, comma, values) if mark == "," else values


def _cast(texts: pa.Array) -> np.ndarray:
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
