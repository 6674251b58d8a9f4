"""Parquet, read by PyArrow."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from ..limits import check_limit
from ..spelling import trim
from ..table import Table, holds_numbers
from ..wording import TableError, quote_some


def read_parquet(content: bytes) -> Table:
    """Read the flat columns. All but numbers become text, so that one set of rules applies."""
    from pyarrow.parquet import ParquetFile  # slow to import, and only this format needs it

    with _explained():
        file = ParquetFile(pa.BufferReader(content))
        n_rows, schema = file.metadata.num_rows, file.schema_arrow
        check_limit(len(schema), "columns")
        check_limit(n_rows * len(schema), "cells")
        nested = [field.name for field in schema if pa.types.is_nested(field.type)]
        names = [n for n in schema.names if n not in nested and not n.startswith("__index_level_")]
        stored = file.read(list(dict.fromkeys(names)))

    def column_of(position: int) -> pa.Array:
        column = stored.column(position)
        with _explained():
            if holds_numbers(column):
                return column.combine_chunks()
            return trim(column.cast(pa.large_string()).combine_chunks())

    types = stored.schema.types
    return Table(
        stored.column_names,
        column_of,
        np.arange(1, n_rows + 1),
        "row",
        decimal=".",
        nominal=frozenset(at for at, kind in enumerate(types) if pa.types.is_dictionary(kind)),
        notes=[f"Left out {quote_some(nested)}: lists or records."] if nested else [],
    )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        cause = " ".join(str(error).split())
        raise TableError(f"the file is not readable Parquet ({cause}); check --format") from error
