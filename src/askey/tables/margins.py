"""Judge the rows at the top and bottom of a grid: title, header, units, data, totals or footer."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .dates import DATE
from .grid import Grid
from .numbers import UNIT, read_with_mark, says_no_number
from .schema import Schema
from .spelling import fold_name, matches
from .table import MISSING

_VALUE = rf"[^\pL]*\pN([eE]|[^\pL])*({UNIT})?|{DATE}"
_FRACTION = re.compile(r"-?\d*[.,]\d+")
_UNIT_NAME = re.compile(
    r"[(\[].*[)\]]"  # anything in brackets
    r"|[^\s(\[]{0,5}[/%‰°℃$€£¥µμΩ²³^]\S{0,5}"  # a sign among a few letters
    r"|[kMGcmnud]?([gmlLshAVWNJK]|Pa|Hz|Wh|mol|bar|cal)[23]?"
    r"|(?i:(second|minute|hour|day|week|month|year|degree|meter|metre|gram|unit)s|(sec|hr|yr|lb)s?"
    r"|deg ?[cf]?|min|pp[mb]|rpm|psi|db|ft|oz|mph|mmhg|percent|usd|eur|gbp|cny)|[元米克秒天岁个]"
)
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|mean|average|summe|gesamt|合计|总计|平均值?)\s*:?")


class Margin:
    """Some rows of a grid, each compared with the columns that the rows form together.

    A value is a number or a date, a word is any other text, and a column is numeric when it has
    at least as many values as words. `fits` says which rows have the table's width.
    """

    def __init__(
        self, grid: Grid, rows: np.ndarray, fits: np.ndarray, width: int, schema: Schema | None
    ) -> None:
        self.cells = grid.take(rows[:, None], np.arange(width))
        self.texts = self.cells.to_numpy(zero_copy_only=False).reshape(len(rows), width)
        self.fits, self.schema = fits, schema
        self.has_gap_below = np.append(np.diff(grid.lines[rows]) > 1, False)
        is_missing = pc.is_in(self.cells, MISSING).to_numpy(zero_copy_only=False)
        self.is_value = matches(self.cells, _VALUE).reshape(self.texts.shape)
        is_missing |= says_no_number(self.cells)
        self.is_word = ~is_missing.reshape(self.texts.shape) & ~self.is_value
        values, words = self.is_value[fits].sum(axis=0), self.is_word[fits].sum(axis=0)
        self.numeric = (values > 0) & (values >= words)
        self.n_values = self.is_value[:, self.numeric].sum(axis=1)
        self.n_words = self.is_word[:, self.numeric].sum(axis=1)
        n_filled = (self.texts != "").sum(axis=1)
        self.is_thin = n_filled <= np.median(n_filled[fits] if fits.any() else n_filled) / 2
        columns = (*schema.features, *schema.targets) if schema else ()
        self.known = {level for column in columns for level in column.levels}

    def is_remark(self, row: int) -> bool:
        """Whether a row looks like a title or a source: few cells, led by a word of its own."""
        lead = self._lead(row)
        return bool(
            (self.is_thin[row] or not self.fits[row])
            and self.is_word[row, lead]
            and self.n_values[row] <= self.n_words[row]
            and not self._recurs(row, lead)
        )

    def is_prose(self, row: int) -> bool:
        """Whether a remark cannot be data instead, as a name with blanks beside it can."""
        return self.is_remark(row) and bool(self.n_words[row] or not self.fits[row])

    def is_footer(self, row: int) -> bool:
        """Whether a last row holds totals or prose."""
        lead = self._lead(row)
        is_total = bool(_TOTAL.fullmatch(self.texts[row, lead])) and not self._recurs(row, lead)
        return is_total or self.is_prose(row)

    def is_units(self, row: int) -> bool:
        """Whether the row under a header has only dashes, or words where the numbers belong."""
        if not "".join(self.texts[row]).strip("-"):
            return True
        fewest_words = 2 if self.is_word[row, ~self.numeric].any() else 1
        has_units = not self.n_values[row] and self.n_words[row] >= fewest_words
        return has_units and not self._has_grades(row)

    def is_title(self, row: int) -> bool | None:
        """Whether a supposed header is a title, with the names below it; None if it may be."""
        below = row + 1
        if below >= len(self.texts) - 1 or self._names_the_features(row):
            return False
        is_full = self.is_word[below].all() and len(set(self.texts[below])) == len(self.numeric)
        if not is_full or not self.is_units(below) or self._has_known_units(below):
            return False
        is_prose = " " in "".join(self.texts[row]) and " " not in "".join(self.texts[below])
        return True if is_prose and not any(map(_UNIT_NAME.fullmatch, self.texts[below])) else None

    def likeliest_header(self) -> int:
        """The row with the most names above the data, or else the first that is not a remark."""
        is_data = self.fits & ~self.is_thin & (self.n_values > 0) & (self.n_words == 0)
        above = range(int(np.argmax(is_data)) if is_data.any() else 0)
        named = [row for row in above if self.fits[row] and self.n_words[row] > self.n_values[row]]
        if best := [row for row in named if not self.is_thin[row]]:
            return max(best, key=self._rank_as_header)
        return next((row for row in range(len(self.texts)) if not self.is_remark(row)), 0)

    def first_data_row(self) -> int:
        """The first row after any title. A row to predict is never taken for a title in doubt."""
        is_heading = self.is_prose if self.schema else self.is_remark
        return next((row for row in range(len(self.texts)) if not is_heading(row)), 0)

    def has_row_names(self) -> bool:
        """Whether the first column is all different and has no fractions."""
        first = self.texts[self.fits, 0]
        return len(set(first)) == len(first) and not any(map(_FRACTION.fullmatch, first))

    def is_header(self, row: int) -> bool | None:
        """Whether a row names the columns; None when it could as well be data."""
        n_words, n_values = self.n_words[row], self.n_values[row]
        if self._names_the_features(row):
            return True
        if self._has_grades(row):
            return False
        if n_words > max(1, n_values):
            return True
        text_columns = np.flatnonzero(self.is_word[row] & ~self.numeric).tolist()
        new = [column for column in text_columns if not self._recurs(row, column)]
        has_categories = len(new) < len(text_columns) and 2 * len(new) <= len(text_columns)
        if not n_values and not has_categories:
            may_be_unseen = self.schema is not None and not self.schema.has_header and not n_words
            return None if new and may_be_unseen else bool(n_words or new)
        if self.schema is not None:
            return False
        heads_labels = any(self._repeats_below(row, column) for column in new)
        if has_categories:
            return None if not n_values and (n_words or heads_labels) else False

        # Numbers can be names: years, wavelengths, or the 0, 1, 2, ... that pandas writes.
        axis = self._axis(row)
        counts_columns = len(axis) >= 5 and np.array_equal(axis, range(len(axis)))
        if len(axis) and (n_words or heads_labels or counts_columns):
            return True
        return None if len(axis) or n_words or heads_labels else False

    def _lead(self, row: int) -> int:
        return int(np.argmax(self.texts[row] != ""))

    def _rank_as_header(self, row: int) -> tuple[bool, int, bool, int]:
        """The number of names. A title that has as many is set off by a gap or a #, or else stands
        above a row that also names the columns of text, which a row of units seldom does."""
        names = set(self.texts[row, self.is_word[row] & self.numeric])
        is_set_off = self.has_gap_below[row] or self.texts[row, 0].startswith("#")
        is_full = self.is_word[row].all() and not self.numeric.all()
        names_text = is_full and not self._has_levels(row) and not self._has_known_units(row)
        return self._names_the_features(row), len(names), not is_set_off, row * names_text

    def _has_known_units(self, row: int) -> bool:
        """Whether half the words over numbers are units, and not only letters such as V and A."""
        units = list(filter(_UNIT_NAME.fullmatch, self.texts[row, self.numeric]))
        are_letters = all(re.fullmatch("[A-Za-z]", unit) for unit in units)
        return 2 * len(units) >= self.numeric.sum() and not are_letters

    def _has_levels(self, row: int) -> bool:
        return any(self._recurs(row, column) for column in np.flatnonzero(~self.numeric).tolist())

    def _recurs(self, row: int, column: int) -> bool:
        """Whether a cell's text is a category: seen in training, or in another row that fits."""
        text = self.texts[row, column]
        others = (self.texts[self.fits, column] == text).sum() - self.fits[row]
        return text in self.known or others > 0

    def _has_grades(self, row: int) -> bool:
        """Whether a row's words among numbers are usual there, as "more" is beside 2 and 4."""
        words = self.is_word[row] & self.numeric
        unlike = self.texts[(self.texts != self.texts[row]).any(axis=1)]
        is_usual = (unlike == self.texts[row]).any(axis=0)
        is_usual |= np.array([text in self.known for text in self.texts[row]])
        return bool(words.any() and is_usual[words].all())

    def _repeats_below(self, row: int, column: int) -> bool:
        counts = Counter(self.texts[row + 1 :, column][self.fits[row + 1 :]])
        return min(counts.values(), default=0) >= 3

    def _names_the_features(self, row: int) -> bool:
        if self.schema is None or not self.schema.has_header or not self.schema.features:
            return False
        names = set(map(fold_name, self.texts[row]))
        return all(fold_name(column.name) in names for column in self.schema.features)

    def _axis(self, row: int) -> np.ndarray:
        """A row's numbers if they run like an axis, as the rows below seldom do; else none."""
        cells = pa.array(self.texts[row:, self.is_value[row]].ravel(), pa.string())
        bare = pc.replace_substring(pc.replace_substring_regex(cells, UNIT, ""), ",", ".")
        numbers = read_with_mark(bare, ".").reshape(len(self.texts) - row, -1)
        steps = np.diff(numbers, axis=1)
        if steps.shape[1] < 2:
            return np.empty(0)
        is_axis = np.abs(np.sign(steps).sum(axis=1)) == steps.shape[1]
        if steps.shape[1] < 8:  # so few numbers are often in order by chance
            is_axis &= np.isclose(steps, steps[:, :1]).all(axis=1) & (numbers % 1 == 0).all(axis=1)
        return numbers[0] if is_axis[0] and is_axis[1:].sum() <= 0.1 * len(steps) else np.empty(0)
