"""A table as the readers hand it over: named columns of text or numbers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from .spelling import fold_name
from .wording import TableError, quote, quote_some

MISSING = pa.array(["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])


def holds_numbers(column: pa.Array | pa.ChunkedArray) -> bool:
    """Whether a column is typed as numbers, as those of Parquet and of DataFrames can be."""
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def without_missing(texts: pa.Array) -> pa.Array:
    """With null for each text that marks a missing value."""
    return pc.if_else(pc.is_in(texts, MISSING), None, texts)


@dataclass
class Cells:
    """One column as its distinct texts, so that each is interpreted once.

    `codes` holds each row's index into `texts`, or -1 for a missing value. `counts` holds the
    number of rows with each text.
    """

    name: str
    texts: pa.Array
    codes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, name: str, column: pa.Array) -> "Cells":
        """From one text or number a row."""
        texts = column.cast(pa.large_string()) if holds_numbers(column) else column
        encoded = without_missing(texts).dictionary_encode()
        codes = encoded.indices.fill_null(-1).to_numpy()
        return cls(name, encoded.dictionary, codes, np.bincount(codes + 1, minlength=1)[1:])

    def spread(self, values: np.ndarray, missing: float) -> np.ndarray:
        """From one value a distinct text to one a row."""
        return np.append(values, missing)[self.codes]

    def share(self, chosen: np.ndarray) -> float:
        """The share of the filled rows whose text is among the chosen."""
        return self.counts[chosen].sum() / max(1, self.counts.sum())


@dataclass
class Table:
    """The data rows of a file.

    `headings` has "" for a column without a name, and `names` then has its position. `column_of`
    gives a column by 0-based position, as text unless the format stores numbers. `lines` holds
    each row's 1-based place in the file. `decimal` is the decimal mark if the user or the file
    settles it. `nominal` holds the positions that the file declares as categories. A LIBSVM file
    has its features in `matrix`, where column j is feature j.
    """

    headings: Sequence[str]
    column_of: Callable[[int], pa.Array]
    lines: np.ndarray
    line_word: str = "line"
    delimiter: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    nominal: frozenset[int] = frozenset()
    matrix: sparse.csr_matrix | None = None
    notes: list[str] = field(default_factory=list)
    names: list[str] = field(init=False)

    def __post_init__(self) -> None:
        if not len(self.lines):
            raise TableError("the file has no data rows")
        uses: Counter[str] = Counter()
        self.names = []
        for position, heading in enumerate(self.headings, 1):
            name = heading or f"column {position}"
            while name in uses:
                uses[name] += 1
                name = f"{name} ({uses[name]})"
            uses[name] = 1
            self.names.append(name)

    def cells(self, position: int) -> Cells:
        """The column at a 0-based position."""
        return Cells.of(self.names[position], self.column_of(position))

    def used_width(self) -> int:
        """The number of columns, less the nameless empty ones that trailing delimiters make."""
        width = len(self.names)
        while width > 1 and not self.headings[width - 1] and not len(self.cells(width - 1).texts):
            width -= 1
        return width

    def place(self, row: int) -> str:
        """Where a row stands in the file, such as "line 12"."""
        return f"{self.line_word} {self.lines[row]}"

    def example(self, cells: Cells, chosen: np.ndarray) -> str:
        """The first cell whose text is among the chosen, such as "'tall' on line 12"."""
        row = int(np.argmax(cells.spread(chosen, False)))
        return f"{quote(cells.texts[cells.codes[row]].as_py())} on {self.place(row)}"

    def positions(self, names: Sequence[str]) -> list[int | None]:
        """Where each name is: spelled exactly, or else the only one alike but for case or gaps."""
        exact = {name: position for position, name in enumerate(self.names)}
        alike: dict[str, int | None] = {}
        for name in exact.keys() - set(names):
            key = fold_name(name)
            alike[key] = None if key in alike else exact[name]
        return [exact.get(name, alike.get(fold_name(name))) for name in names]

    def select(self, wanted: Sequence[str]) -> list[int]:
        """The positions of columns given by name or 1-based position, alone or comma-separated."""
        chosen = []
        for entry in wanted:
            parts = [entry] if entry in self.names else [part.strip() for part in entry.split(",")]
            for part, position in zip(parts, self.positions(parts), strict=True):
                if position is None and part.isdecimal() and 1 <= int(part) <= len(self.names):
                    position = int(part) - 1
                if position is None:
                    raise TableError(
                        f"there is no column {quote(part)}; give a position from 1 to "
                        f"{len(self.names)} or one of {quote_some(self.names)}"
                    )
                chosen.append(position)
        return list(dict.fromkeys(chosen))
