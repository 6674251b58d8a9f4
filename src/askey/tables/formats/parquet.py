"""Parquet, read by PyArrow one column at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..limits import check_limit
from ..options import TableError, quote_some
from ..spelling import trim
from ..table import Table


def read_parquet(content: bytes) -> Table:
    """Read the flat columns. They become text, which is exact, so that one set of rules applies."""
    with _explained():
        file = pq.ParquetFile(pa.BufferReader(content))
    n_rows, schema = file.metadata.num_rows, file.schema_arrow
    check_limit(len(schema), "columns")
    check_limit(n_rows * len(schema), "cells")
    nested = [field.name for field in schema if pa.types.is_nested(field.type)]
    fields = [
        field
        for field in schema
        if field.name not in nested and not field.name.startswith("__index_level_")
    ]

    def text_of(position: int) -> pa.Array:
        with _explained():
            column = file.read([fields[position].name], use_threads=False).column(0)
            return trim(column.cast(pa.large_string()).combine_chunks())

    return Table(
        [field.name for field in fields],
        text_of,
        np.arange(1, n_rows + 1),
        "row",
        decimal=".",
        nominal=frozenset(
            i for i, field in enumerate(fields) if pa.types.is_dictionary(field.type)
        ),
        notes=[f"Left out {quote_some(nested)}: lists or records."] if nested else [],
    )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        cause = " ".join(str(error).split())
        raise TableError(f"the file is not readable Parquet ({cause}); check --format") from error
