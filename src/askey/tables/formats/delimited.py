"""CSV, TSV and space-separated text, split by the standard library's `csv`."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from ..grid import Grid
from ..layout import find_table
from ..options import ReadOptions, TableError
from ..schema import Schema
from ..table import Table

_CANDIDATES = "\t;|,"  # the comma is last because it also stands inside numbers
_SAMPLE_WIDTH = 1_000_000
_QUOTED = re.compile(r'"[^"]*"|["\']')
_SPACED_NUMBERS = re.compile(r"(^|[,\t]) *-?[\d.]+( +-?[\d.]+)+ *[,\t]")


def read_delimited(
    lines: Iterable[tuple[int, str]], sample: list[str], options: ReadOptions, schema: Schema | None
) -> Table:
    """Read numbered lines, of which `sample` holds the first few."""
    delimiter = options.separator or _sniff(sample)
    table = find_table(Grid.of(split_lines(lines, delimiter)), options, schema)
    table.delimiter = delimiter
    return table


def split_lines(
    lines: Iterable[tuple[int, str]], delimiter: str, quote: str = '"', escape: str | None = None
) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells with the line on which it starts. A space stands for any run of blanks."""
    lines = iter(lines)
    first, line = next(lines, (1, ""))
    texts: Iterable[str] = chain([line], (text for _, text in lines))
    if delimiter == " ":
        texts = (text.strip().replace("\t", " ") for text in texts)
    else:
        padding = re.compile(rf"{quote} +(?={re.escape(delimiter)}|$)")
        texts = (padding.sub(quote, text) if quote in text else text for text in texts)
    reader = csv.reader(
        texts,
        delimiter=delimiter,
        quotechar=quote,
        escapechar=escape,
        skipinitialspace=True,
        strict=True,  # or a quote that never closes would swallow the rest of the file
    )
    start = first
    try:
        for cells in reader:
            yield start, cells
            start = first + reader.line_num
    except csv.Error as error:
        raise TableError(
            f"line {start} has a misplaced quote or an overlong cell ({error}); "
            "mend it, or check --delimiter and --skip-rows"
        ) from error


def _sniff(sample: list[str]) -> str:
    """Ask `csv.Sniffer` about the lines together or, where titles upset it, about each alone."""
    unquoted = _QUOTED.sub("", "".join(sample)[:_SAMPLE_WIDTH])
    lines = [line for line in unquoted.split("\n") if line.strip() and not line.startswith("#")]
    if not lines:
        return ","
    delimiter = _ask_sniffer("\n".join(lines))
    if delimiter == " ":
        delimiter = Counter(map(_ask_sniffer, reversed(lines))).most_common(1)[0][0]
    body = lines[len(lines) // 2 :]
    if delimiter not in ",\t" or not all(map(_SPACED_NUMBERS.search, body)):
        return delimiter
    if delimiter == "\t" and all(
        "  " in line for line in body
    ):  # aligned with blanks of both kinds
        return " "
    name = "tab" if delimiter == "\t" else "comma"
    raise TableError(
        f"both spaces and {name}s stand between numbers; give --delimiter space or {name}"
    )


def _ask_sniffer(text: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_CANDIDATES)
    try:
        return sniffer.sniff(text, _CANDIDATES).delimiter
    except csv.Error:
        return " "
