"""Which columns a model may learn from: not the empty ones, and not identifiers."""

import re
from collections import defaultdict

import numpy as np

from .columns import Typed, holds_codes, infer_categories, infer_quantity, spread_quantity
from .numbers import plain_numbers
from .schema import Column
from .table import Table
from .wording import quote_some

_EMPTY = "no values"
_IDENTIFIER = "an identifier or free text (--keep learns from it anyway)"

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^unnamed: 0$)|[a-z]I[dD]$|[编序学]号$"
)
_SERIAL_NAME = re.compile(r"(?i)(^|[\W_])(no\.?|nr\.?|number|code|key|serial|#)$")
_AXIS_NAME = re.compile(r"(?i)(^|[\W_])(x\d?|t|time|hour|day|week|month|year|age)s?($|[\W_])")
_NEARLY_ALL = 0.9
_FEWEST_ROWS = 8  # in fewer rows any column may be distinct or count up by chance
_MOST_GROUPS = 20  # store_id with this few values is a category, not the name of a row
_LEAST_SERIAL = 100_000


def infer_features(table: Table, positions: list[int], kept: list[int]) -> list[Typed]:
    """The type and values of each column to learn from, with a note on the others.

    Those that the user has `kept` are read even if they look like identifiers.
    """
    plain = plain_numbers(table, [at for at in positions if not _ID_NAME.search(table.names[at])])
    features: list[Typed] = []
    dropped = defaultdict(list)
    for position in positions:
        name, numbers = table.names[position], plain.pop(position, None)
        if numbers is not None and position not in table.nominal and _has_fractions(numbers):
            features.append((Column(name, "number"), numbers))
        elif isinstance(feature := _infer_feature(table, position, position in kept), str):
            dropped[feature].append(name)
        else:
            features.append(feature)
    table.notes += [f"Left out {quote_some(names)}: {why}." for why, names in dropped.items()]
    return features


def _infer_feature(table: Table, position: int, wanted: bool) -> Typed | str:
    """A column's type and each row's value, or the reason not to learn from it."""
    cells = table.cells(position)
    n_distinct, n_filled = len(cells.texts), cells.counts.sum()
    if not n_filled:
        return _EMPTY
    named_as_id = bool(_ID_NAME.search(cells.name))
    is_distinct = n_filled >= _FEWEST_ROWS and n_distinct >= _NEARLY_ALL * n_filled
    is_group = n_distinct <= min(_MOST_GROUPS, n_filled / 2)

    is_nominal = position in table.nominal or holds_codes(cells) or (named_as_id and is_group)
    quantity = None if is_nominal else infer_quantity(cells, table)
    if quantity is None:
        is_identifier = is_distinct or (named_as_id and not is_group)
        return _IDENTIFIER if is_identifier and not wanted else infer_categories(cells, table)

    column, values = quantity[0], spread_quantity(cells, table, *quantity)
    if wanted or column.kind == "date" or _has_fractions(values):
        return column, values
    known = values[~np.isnan(values)]
    is_identifier = named_as_id or (is_distinct and _is_serial(table, position, known))
    return _IDENTIFIER if is_identifier else (column, values)


def _has_fractions(numbers: np.ndarray) -> bool:
    return bool((numbers > np.floor(numbers)).any())


def _is_serial(table: Table, position: int, numbers: np.ndarray) -> bool:
    """Whether nearly distinct whole numbers label the rows rather than measure them."""
    heading = table.headings[position]
    if _SERIAL_NAME.search(heading):
        return True
    is_nameless_first = not heading and position == 0
    if is_nameless_first and (any(table.headings) or np.median(numbers) >= _LEAST_SERIAL):
        return True
    counts_up = numbers.min() in (0, 1) and np.mean(np.diff(np.sort(numbers)) == 1) >= _NEARLY_ALL
    is_only_feature = len(table.names) <= 2
    return counts_up and not is_only_feature and not _AXIS_NAME.search(heading)
