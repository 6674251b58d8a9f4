"""Decide whether a column holds numbers, dates or categories, and read it as that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from .categories import find_levels, read_categories
from .dates import DATE, is_day_first, read_dates
from .numbers import common_unit, plain_numbers, read_numbers, says_no_number
from .schema import Column
from .spelling import matches
from .table import Cells, Table
from .wording import TableError, count, quote

Values: TypeAlias = np.ndarray | pd.Categorical
Typed: TypeAlias = tuple[Column, Values]

_STRAY_SHARE = 0.05  # up to this share of words are slips; more may be grades, as in 2, 4, "more"
_MOST_GRADES = 10  # a column with more distinct numbers than this is a measurement


def infer_quantity(cells: Cells, table: Table) -> tuple[Column, np.ndarray] | None:
    """A column of numbers or dates with the value of each distinct text, or None for words."""
    if cells.share(matches(cells.texts, DATE)) >= 0.5:
        column = Column(cells.name, "date", day_first=is_day_first(cells, table))
        values = read_dates(cells.texts, column.day_first)
    else:
        column = Column(cells.name, "number", common_unit(cells))
        values = read_numbers(cells, table, column.unit)
    is_value, is_word = ~np.isnan(values), _words_among(cells, values)
    n_values, n_words = cells.counts[is_value].sum(), cells.counts[is_word].sum()
    if _are_strays(n_words, n_values):
        return column, values
    if is_value.sum() > max(_MOST_GRADES, is_word.sum()):
        return replace(column, has_words=True), values
    if n_values > _STRAY_SHARE * n_words:
        table.notes.append(
            f"Column {quote(cells.name)} is read as categories: beside its {column.kind}s it has "
            f"{count(n_words, 'word')}, such as {table.example(cells, is_word)}."
        )
    return None


def holds_codes(cells: Cells) -> bool:
    """Whether a column has only digits, some with a leading zero, as postcodes have."""
    return bool(
        matches(cells.texts, r"0\d+").any() and cells.share(matches(cells.texts, r"\d+")) > 0.9
    )


def infer_categories(cells: Cells, table: Table, numeric: bool = False) -> Typed:
    """A column of categories with each row's value."""
    column = Column(cells.name, "category", levels=find_levels(cells, table, numeric))
    return column, read_categories(cells, table, column.levels)


def read_columns(table: Table, positions: list[int], columns: Sequence[Column]) -> pd.DataFrame:
    """Each row's values, read as the `columns` say whatever the cells look like."""
    pairs = list(zip(positions, columns, strict=True))
    plain = plain_numbers(table, [at for at, column in pairs if column.kind == "number"])
    typed = [
        (column, plain[at] if at in plain else _read_column(table.cells(at), table, column))
        for at, column in pairs
    ]
    return frame_of(typed, table)


def _read_column(cells: Cells, table: Table, column: Column) -> Values:
    if column.kind == "category":
        return read_categories(cells, table, column.levels)
    if column.kind == "date":
        values = read_dates(cells.texts, is_day_first(cells, table, column.day_first))
    else:
        values = read_numbers(cells, table, column.unit)
        # A model that was fitted in Python took booleans for numbers.
        if len(values) <= 2 and matches(cells.texts, "(?i)true|false").all():
            values = np.where(matches(cells.texts, "(?i)true"), 1.0, 0.0)
    # Cells such as "12 kg", or a date's serial number, hold a value that would be lost.
    if not column.has_words and (is_word := _words_among(cells, values)).any():
        is_lost = is_word & matches(cells.texts, r"(?is)[^<>≤≥]*\d.*")
        n_lost = cells.counts[is_lost].sum()
        if n_lost and not _are_strays(n_lost, cells.counts.sum() - n_lost):
            unit = f" in {quote(column.unit.strip())}" if column.unit else ""
            raise TableError(
                f"column {quote(cells.name)} held {column.kind}s{unit} in training, and now has "
                f"{count(n_lost, 'cell')} such as {table.example(cells, is_lost)}; write them as "
                "they were in training, or leave them empty"
            )
    return spread_quantity(cells, table, column, values)


def spread_quantity(cells: Cells, table: Table, column: Column, values: np.ndarray) -> np.ndarray:
    """Each row's number or date, with a note on the cells that hold neither."""
    is_word = _words_among(cells, values)
    if is_word.any():
        table.notes.append(
            f"Column {quote(cells.name)}: {count(cells.counts[is_word].sum(), 'cell')} with no "
            f"{column.kind} read as missing, such as {table.example(cells, is_word)}."
        )
    return cells.spread(values, np.nan)


def frame_of(typed: list[Typed], table: Table) -> pd.DataFrame:
    """The columns side by side, not copied; one row a table row even with no columns."""
    columns = {column.name: values for column, values in typed}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table.lines)), copy=False)


def _are_strays(n_words: int, n_values: int) -> bool:
    return n_words < n_values and n_words <= max(1, _STRAY_SHARE * n_values)


def _words_among(cells: Cells, values: np.ndarray) -> np.ndarray:
    unread = np.isnan(values)
    return unread & ~says_no_number(cells.texts) if unread.any() else unread
