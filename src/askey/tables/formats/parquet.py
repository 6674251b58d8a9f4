"""Parquet, read by PyArrow."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from ..limits import check_limit
from ..spelling import trim
from ..table import Table, holds_numbers
from ..wording import TableError, quote_some


def read_parquet(content: bytes) -> Table:
    """Read the flat columns. All but numbers become text, so that one set of rules applies."""
    from pyarrow.parquet import ParquetFile  # slow to import, and only this format needs it

    try:
        file = ParquetFile(pa.BufferReader(content))
        n_rows, schema = file.metadata.num_rows, file.schema_arrow
        check_limit(len(schema), "columns")
        check_limit(n_rows * len(schema), "cells")
        names = [name for name in schema.names if not name.startswith("__index_level_")]
        nested = {field.name for field in schema if pa.types.is_nested(field.type)}
        flat = [name for name in dict.fromkeys(names) if name not in nested]
        stored = file.read(flat, use_threads=False)
    except (pa.ArrowException, OSError) as error:
        cause = " ".join(str(error).split())
        raise TableError(f"the file is not readable Parquet ({cause}); check --format") from error

    headings: list[str] = []
    columns, nominal = [], set()
    for name, column in zip(stored.column_names, stored.columns, strict=True):
        with suppress(pa.ArrowException):  # bytes that are not text, such as a picture
            cells = column if holds_numbers(column) else trim(column.cast(pa.large_string()))
            columns.append(cells)
            if pa.types.is_dictionary(column.type):
                nominal.add(len(headings))
            headings.append(name)
    left_out = sorted(set(names) - set(headings))
    return Table(
        headings,
        lambda position: columns[position].combine_chunks(),
        np.arange(1, n_rows + 1),
        "row",
        decimal=".",
        nominal=frozenset(nominal),
        notes=[f"Left out {quote_some(left_out)}: lists, records or bytes."] if left_out else [],
    )
