"""Which columns a model may learn from: not the empty ones, and not identifiers."""

import re

import numpy as np

from .columns import Values, holds_codes, infer_categories, infer_quantity, spread_quantity
from .schema import Column
from .table import Table

EMPTY = "no values"
IDENTIFIER = "an identifier or free text (--keep learns from it anyway)"

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^unnamed: 0$)|[a-z]I[dD]$|[编序学]号$"
)
_SERIAL_NAME = re.compile(r"(?i)(^|[\W_])(no\.?|nr\.?|number|code|key|serial|#)$")
_AXIS_NAME = re.compile(r"(?i)(^|[\W_])(x\d?|t|time|hour|day|week|month|year|age)s?($|[\W_])")
_NEARLY_ALL = 0.9
_FEWEST_ROWS = 8  # in fewer rows any column may be distinct or count up by chance
_MOST_GROUPS = 20  # store_id with this few values is a category, not the name of a row
_LEAST_SERIAL = 100_000


def infer_feature(table: Table, position: int, wanted: bool) -> tuple[Column, Values] | str:
    """A column's type and each row's value, or the reason not to learn from it.

    A column that the user named is `wanted`, and is read even if it looks like an identifier.
    """
    cells = table.cells(position)
    n_distinct, n_filled = len(cells.texts), cells.counts.sum()
    if not n_filled:
        return EMPTY
    named_as_id = bool(_ID_NAME.search(cells.name))
    is_distinct = n_filled >= _FEWEST_ROWS and n_distinct >= _NEARLY_ALL * n_filled
    is_group = n_distinct <= min(_MOST_GROUPS, n_filled / 2)

    is_nominal = position in table.nominal or holds_codes(cells) or (named_as_id and is_group)
    quantity = None if is_nominal else infer_quantity(cells, table)
    if quantity is None:
        is_identifier = is_distinct or (named_as_id and not is_group)
        return IDENTIFIER if is_identifier and not wanted else infer_categories(cells, table)

    column, values = quantity[0], spread_quantity(cells, table, *quantity)
    known = values[~np.isnan(values)]
    if wanted or column.kind == "date" or (known % 1).any():
        return column, values
    is_identifier = named_as_id or (is_distinct and _is_serial(table, position, known))
    return IDENTIFIER if is_identifier else (column, values)


def _is_serial(table: Table, position: int, numbers: np.ndarray) -> bool:
    """Whether nearly distinct whole numbers label the rows rather than measure them."""
    heading = table.headings[position]
    if _SERIAL_NAME.search(heading):
        return True
    if (
        not heading
        and position == 0
        and (any(table.headings) or np.median(numbers) >= _LEAST_SERIAL)
    ):
        return True
    counts_up = numbers.min() in (0, 1) and np.mean(np.diff(np.sort(numbers)) == 1) >= _NEARLY_ALL
    is_only_feature = len(table.names) <= 2
    return counts_up and not is_only_feature and not _AXIS_NAME.search(heading)
