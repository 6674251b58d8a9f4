"""One reader a file format, each giving a `Table`."""

from itertools import chain
from pathlib import Path

from ..options import ReadOptions
from ..schema import Schema
from ..source import Block, blocks_of, encoding_of, numbered_lines, read_bytes, suffix_of
from ..table import Table
from ..wording import TableError
from .arff import read_arff
from .delimited import read_delimited
from .libsvm import is_libsvm, read_libsvm
from .parquet import read_parquet
from .workbook import read_workbook

_BY_SUFFIX = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "xlsx"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".libsvm", ".svm", ".svmlight"], "libsvm"),
    ".arff": "arff",
}
_SAMPLE_LINES = 400


def read_table(path: Path, options: ReadOptions, schema: Schema | None = None) -> Table:
    """Read a file in the format that the options, its extension or its first lines give."""
    form = options.format or _BY_SUFFIX.get(suffix_of(path))
    if options.sheet is not None and form != "xlsx":
        raise TableError("--sheet is for workbooks; give --format xlsx if this is one")
    if form == "xlsx":
        table = read_workbook(read_bytes(path), options, schema)
    elif form == "parquet":
        table = read_parquet(read_bytes(path))
    else:
        table = _read_text(read_bytes(path), form, options, schema)
    table.day_first = options.day_first
    return table


def _read_text(
    content: bytes, form: str | None, options: ReadOptions, schema: Schema | None
) -> Table:
    encoding = options.encoding or encoding_of(content)
    blocks = blocks_of(content, encoding, options.skip_rows)
    first = next(blocks, Block(1, ""))
    sample, blocks = first.text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES], chain([first], blocks)
    if form == "arff":
        table = read_arff(numbered_lines(blocks), options)
    elif form == "libsvm" or (form is None and is_libsvm(sample)):
        table = read_libsvm(blocks)
    else:
        table = read_delimited(blocks, sample, options, schema)
    if not options.encoding and not encoding.lower().startswith(("ascii", "utf")):
        table.notes.insert(0, f"Read as {encoding} text; if it looks garbled, give --encoding.")
    return table
