"""Weka's ARFF: SciPy reads the declarations, and the rows are delimited text.

SciPy's own reading of rows refuses string attributes and any text that is not ASCII.
"""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from ..grid import grids_of_rows, joined
from ..layout import check_widths
from ..options import ReadOptions
from ..table import Table
from ..wording import TableError, quote
from .splitting import split_lines

_TEXT_TYPE = re.compile(r"""(?i)\s(string|date(\s+(".*"|'.*'|\S+))?)$""")


def read_arff(lines: Iterator[tuple[int, str]], options: ReadOptions) -> Table:
    """Read numbered lines. Nominal attributes are categories even when their values are numbers."""
    lines = ((number, "" if line.lstrip()[:1] == "%" else line) for number, line in lines)
    names, types = _read_declarations(lines)
    head = list(islice(lines, 1000))
    sample = "".join(line for _, line in head)
    if sample.lstrip().startswith("{"):
        raise TableError("sparse ARFF is not supported; save it as dense ARFF or as LIBSVM")
    quotes = re.search("['\"]", sample)
    delimiter = options.separator or ("," if "," in sample else " ")
    rows = split_lines(chain(head, lines), delimiter, quotes[0] if quotes else "'", "\\")
    grid = joined(grids_of_rows(rows))
    is_misfit = (grid.widths < len(names)) | (grid.extents > len(names))
    check_widths(grid, np.flatnonzero(is_misfit), len(names))
    data = np.arange(len(grid.lines))
    nominal = frozenset(position for position, kind in enumerate(types) if kind == "nominal")
    return Table(
        names, lambda position: grid.take(data, position), grid.lines, decimal=".", nominal=nominal
    )


def _read_declarations(lines: Iterator[tuple[int, str]]) -> tuple[list[str], list[str]]:
    """Take lines up to @data, and give each attribute's name and type."""
    from scipy.io import arff  # slow to import, and only this format needs it

    declarations = []
    for _, line in lines:
        if line.strip().lower() == "@data":
            break
        # String and date cells are recognised later, like those of any other table.
        declarations.append(_TEXT_TYPE.sub(" numeric", line.strip()))
    else:
        raise TableError("the file has no @data line, so it is not ARFF; check --format")
    try:
        _, meta = arff.loadarff(io.StringIO("\n".join([*declarations, "@data", ""])))
    except (arff.ArffError, ValueError, NotImplementedError) as error:
        raise TableError(f"the ARFF declarations are not readable: {quote(str(error))}") from error
    if not meta.names():
        raise TableError("the ARFF file declares no @attribute")
    return [name.strip("'\"") for name in meta.names()], meta.types()
