"""Dates and clock times as days since 1970-01-01 UTC."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from .spelling import matches
from .table import Cells, Table
from .wording import TableError, quote

_BATCH = 50_000  # pandas parses Python strings, which take several times the room of the file
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?( ?(z|utc|[+-]\d\d(:?\d\d)?))?"
_YEAR_FIRST = r"\d{4}([-/.]\d\d?[-/.]\d\d?|-(0\d|1[0-2])|年\d\d?月\d\d?日)"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"
_NAMED_MONTH = rf"(\d\d?[- ]{_MONTH}|{_MONTH} \d\d?),?[- ](\d\d|\d{{4}})"
DATE = rf"(?i:({_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH})([t ]{_CLOCK})?|{_CLOCK})"


def is_day_first(cells: Cells, table: Table, trained: bool | None = None) -> bool | None:
    """Whether 01/02/2024 is the first of February here; None if no date has that form.

    The user's word decides, then a day past the 12th, then the training file, then dots for marks.
    """
    chosen = matches(cells.texts, rf"{_YEAR_LAST}([Tt ].*)?")
    if not chosen.any():
        return None
    if table.day_first is not None:
        return table.day_first
    texts = cells.texts.filter(chosen)
    parts = pc.extract_regex(texts, r"(?P<first>\d+)\D(?P<second>\d+)").flatten()
    first, second = (pc.max(part.cast(pa.int8())).as_py() > 12 for part in parts)
    if first != second:
        return first
    if not first and trained is not None:
        return trained
    if not first and matches(texts, r"\d+\..*").all():
        return True
    raise TableError(
        f"column {quote(cells.name)} has dates such as {table.example(cells, chosen)} that do not "
        "show whether the day or the month comes first; give --day-first or --month-first"
    )


def read_dates(texts: pa.Array, day_first: bool | None) -> np.ndarray:
    """The day of each text, NaN where it is no date. A time without a zone counts as UTC."""
    if len(texts) > _BATCH:
        starts = range(0, len(texts), _BATCH)
        return np.concatenate([read_dates(texts[at : at + _BATCH], day_first) for at in starts])
    with suppress(pa.ArrowInvalid):  # all ISO 8601 without a zone, as programs write them
        return _days(texts.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False))
    is_date = matches(texts, DATE)
    rewritten = texts.filter(is_date)
    month, day = (r"\2", r"\1") if day_first else (r"\1", r"\2")
    for pattern, iso in (
        (r"^(\d\d?)[-/.](\d\d?)[-/.]([0-6]\d)\b", rf"20\3-{month}-{day}"),
        (r"^(\d\d?)[-/.](\d\d?)[-/.](\d\d)\b", rf"19\3-{month}-{day}"),
        (r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", rf"\3-{month}-{day}"),
        (r"^(\d{4})[/.年](\d+)[/.月](\d+)日?", r"\1-\2-\3"),
        (r"^(\d\d?:)", r"1970-01-01 \1"),
    ):
        rewritten = pc.replace_substring_regex(rewritten, pattern, iso)
    days = np.full(len(texts), np.nan)
    if len(rewritten):
        days[is_date] = _parse(rewritten.to_numpy(zero_copy_only=False))
    return days


def _parse(texts: np.ndarray) -> np.ndarray:
    """Parse in bulk what shares a layout, and only the rest one by one, which is far slower."""
    with warnings.catch_warnings(action="ignore"):
        first_layout = guess_datetime_format(texts[0]) or ""
    if first_layout.startswith("%Y-%d"):  # one slip, as 2024-13-01, must not turn all the others
        first_layout = ""
    days = np.full(len(texts), np.nan)
    for layout in filter(None, (first_layout, "ISO8601", "mixed")):
        left = np.isnan(days)
        moments = pd.to_datetime(texts[left], format=layout, utc=True, errors="coerce")
        days[left] = _days(moments.tz_localize(None).to_numpy())
    return days


def _days(moments: np.ndarray) -> np.ndarray:
    return (moments - np.datetime64("1970")) / np.timedelta64(1, "D")
