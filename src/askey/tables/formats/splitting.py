"""From lines of delimited text to cells.

The standard library's `csv` defines the result. Blocks in which every line is one row of the same
width, which is nearly all of a long file, go to PyArrow, which gives the same many times faster.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import Any

import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from ..grid import Grid, grid_of_columns, grids_of_rows
from ..source import Block, map_blocks, numbered_lines
from ..spelling import matches
from ..wording import TableError

_WIDEST = 2000  # PyArrow's cost for each column of each block outweighs its gain past this


def split_blocks(blocks: Iterator[Block], delimiter: str) -> Iterator[Grid]:
    """The rows of the blocks, in order. A space stands for any run of blanks."""
    parts: Iterator[Any] = map_blocks(partial(_split_if_regular, delimiter), blocks)
    for kind, run in groupby(parts, type):
        if kind is Block:  # taken together, since a quoted cell may go on in the next
            yield from grids_of_rows(split_lines(numbered_lines(run), delimiter))
        else:
            yield from run


def split_lines(
    lines: Iterable[tuple[int, str]], delimiter: str, quote: str = '"', escape: str | None = None
) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells with the line on which it starts."""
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
            "mend it, or check --delimiter, --skip-rows and --format"
        ) from error


def _split_if_regular(delimiter: str, block: Block) -> Grid | Block:
    width = len(re.sub(r'"[^"]*"', "", block.text.partition("\n")[0]).split(delimiter))
    if width > _WIDEST or not delimiter.isascii() or not _is_plain(block.text, delimiter):
        return block
    # PyArrow's own memory: its reading thread can abort Python's exit by freeing Python's.
    names, content = list(map(str, range(width))), pa.scalar(block.text).as_buffer()
    try:
        columns = read_csv(
            pa.BufferReader(content),
            ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:  # rows of another width
        return block
    return grid_of_columns(columns, block.first_line)


def _is_plain(text: str, delimiter: str) -> bool:
    """Whether quotes only wrap whole cells within a line, and blanks between cells are single."""
    gap = rf"\x{ord(delimiter):02x}\n"
    if delimiter == " ":
        cell = r'(?:"[^"\t\n]*")+|[^"\s]+'
    elif '"' in text:
        cell = rf'(?:"[^"\n]*")+|[^"{gap}]*'
    else:
        return True
    return bool(matches(pa.array([text]), rf"(?:{cell})(?:[{gap}](?:{cell}))*\n?")[0])
