"""Predictions as CSV or TSV, in which names and labels stay text."""

import codecs
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..persistence.atomic import replacing
from ..tables.wording import quote_some
from .messages import printable, say

_NOT_TEXT = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".gz", ".bz2", ".xz", ".zip")
_FORMULA = re.compile(r"(?s)(?![+-]+$|[+-]\d*[.,]?\d+([eE][+-]?\d+)?$)\s*[=+\-@].+")
_CONTROL_CODE = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class CsvOutput:
    """A file or, for None, standard output."""

    def __init__(self, path: Path | None) -> None:
        suffix = path.suffix.lower() if path else ""
        if suffix in _NOT_TEXT:
            raise ValueError(f"predictions are written as text: name the file .csv, not {suffix}")
        self.path, self.separator = path, "\t" if suffix == ".tsv" else ","

    def cells(self, texts: Sequence[str]) -> list[str]:
        """Texts as cells that work neither a spreadsheet nor, without a file, a terminal."""
        if risky := list(filter(_FORMULA.match, texts)):
            say(f"Put ' before {quote_some(risky)}, which a spreadsheet would run as a formula.")
        return list(map(self._cell, texts))

    def write(self, header: list[str], parts: Iterable[list[np.ndarray]], is_ascii: bool) -> None:
        """Each part holds some rows, as columns of numbers or of `cells`."""
        with replacing(self.path) if self.path else nullcontext(sys.stdout.buffer) as stream:
            if self.path and not is_ascii:
                stream.write(codecs.BOM_UTF8)  # or Excel would not take it for UTF-8
            stream.write(f"{self.separator.join(header)}\n".encode())
            for columns in parts:
                texts = (pa.array(column).cast(pa.string()) for column in columns)
                lines = pc.binary_join_element_wise(*texts, self.separator).to_pylist()
                stream.write("\n".join([*lines, ""]).encode())
            stream.flush()

    def _cell(self, text: str) -> str:
        if self.path is None and _CONTROL_CODE.search(text):
            text = printable(text)
        if _FORMULA.match(text):
            text = f"'{text}"
        # Where a spreadsheet splits at semicolons, a formula could start after an unquoted one.
        needs_quotes = not text or re.search('[",;\t\r\n]', text)
        return '"{}"'.format(text.replace('"', '""')) if needs_quotes else text
