"""Categories and class labels, kept as they are spelled."""

import unicodedata

import numpy as np
import pandas as pd

from .spelling import fold
from .table import Cells, Table
from .wording import count, quote

_RARE = 0.1  # a spelling at most this common beside another is a slip of the hand
_SHORTEST_WORD = 3  # in shorter codes case carries meaning: AA, Aa, aa


def find_levels(cells: Cells, table: Table, numeric: bool = False) -> tuple[str, ...]:
    """The sorted categories of a column, without the slips that stand for another one.

    With `numeric`, all spellings of a number (1, +1, 1.0) are one category.
    """
    texts = cells.texts.to_pylist()
    commonest: dict[str, int] = {}
    levels = set()
    slips = np.zeros(len(texts), bool)
    for index in np.argsort(-cells.counts, kind="stable"):
        usual = commonest.setdefault(_key(texts[index]), index)
        is_rare = cells.counts[index] <= max(1, _RARE * cells.counts[usual])
        slips[index] = usual != index and (numeric or is_rare)
        if not slips[index]:
            levels.add(unicodedata.normalize("NFC", texts[index]))
    if slips.any():
        table.notes.append(
            f"Column {quote(cells.name)}: {count(cells.counts[slips].sum(), 'cell')} read as a "
            f"more common spelling, such as {table.example(cells, slips)}."
        )
    return tuple(sorted(levels))


def read_categories(cells: Cells, table: Table, levels: tuple[str, ...]) -> pd.Categorical:
    """Each row's category. Those not among `levels` are appended to them, with a note."""
    codes = {level: code for code, level in enumerate(levels)}
    alike = {_key(level): code for level, code in codes.items()}
    found = np.empty(len(cells.texts), np.int32)
    for index, text in enumerate(cells.texts.to_pylist()):
        text = unicodedata.normalize("NFC", text)
        known = codes[text] if text in codes else alike.get(_key(text))
        found[index] = codes.setdefault(text, len(codes)) if known is None else known
    unseen = found >= len(levels)
    if unseen.any():
        table.notes.append(
            f"Column {quote(cells.name)}: {count(cells.counts[unseen].sum(), 'cell')} with a value "
            f"not seen in training, such as {table.example(cells, unseen)}."
        )
    return pd.Categorical.from_codes(cells.spread(found, -1), list(codes))


def _key(text: str) -> str:
    return text if len(text) < _SHORTEST_WORD and text.isalpha() else fold(text)
