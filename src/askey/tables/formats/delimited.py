"""CSV, TSV and space-separated text. `csv.Sniffer` names the delimiter."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

from ..grid import joined
from ..layout import find_table
from ..options import ReadOptions
from ..schema import Schema
from ..source import Block
from ..table import Table
from ..wording import TableError
from .splitting import split_blocks

_CANDIDATES = "\t;|,"  # the comma is last because it also stands inside numbers
_SAMPLE_CHARACTERS = 1_000_000
_QUOTED = re.compile(r'"[^"]*"|["\']')
_SPACED_NUMBERS = re.compile(r"(^|[,\t]) *-?[\d.]+( +-?[\d.]+)+ *[,\t]")


def read_delimited(
    blocks: Iterator[Block], sample: list[str], options: ReadOptions, schema: Schema | None
) -> Table:
    """Read blocks of text, of which `sample` holds the first few lines."""
    delimiter = options.separator or _delimiter_of(sample)
    table = find_table(joined(split_blocks(blocks, delimiter)), options, schema)
    table.delimiter = delimiter
    return table


def _delimiter_of(sample: list[str]) -> str:
    """What the lines have in common or, where titles spoil that, what most of them have."""
    unquoted = _QUOTED.sub("", "\n".join(sample)[:_SAMPLE_CHARACTERS])
    lines = [line for line in unquoted.split("\n") if line.strip() and not line.startswith("#")]
    if not lines:
        return ","
    delimiter = _sniff("\n".join(lines))
    if delimiter == " ":
        delimiter = Counter(map(_sniff, reversed(lines))).most_common(1)[0][0]
    body = lines[len(lines) // 2 :]
    if delimiter not in ",\t" or not all(map(_SPACED_NUMBERS.search, body)):
        return delimiter
    is_aligned_with_both = delimiter == "\t" and all("  " in line for line in body)
    if is_aligned_with_both:
        return " "
    name = "tab" if delimiter == "\t" else "comma"
    raise TableError(
        f"both spaces and {name}s stand between numbers; give --delimiter space or {name}"
    )


def _sniff(text: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_CANDIDATES)
    try:
        return sniffer.sniff(text, _CANDIDATES).delimiter
    except csv.Error:
        return " "
