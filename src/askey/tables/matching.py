"""Read a file as a model's training file was read."""

from pathlib import Path

import pandas as pd
from scipy import sparse

from .columns import frame_of, read_column
from .dataset import Dataset
from .formats import read_table
from .formats.libsvm import from_feature
from .options import ReadOptions, TableError, count, quote_some
from .schema import Column, Schema
from .table import Table


def read_matching(
    path: str | Path,
    schema: Schema,
    options: ReadOptions | None = None,
    *,
    with_targets: bool = False,
) -> Dataset:
    """The schema's features, in its order and types, with one row for each row of the file.

    Columns are found by name, or by position if this file or the training file has no header.
    No row is dropped: `with_targets` reads the targets too, and leaves NaN where one is missing.
    """
    table = read_table(Path(path), options or ReadOptions(), schema)
    if (table.matrix is not None) != bool(schema.sparse_range):
        trained_on = "a LIBSVM file" if schema.sparse_range else "a table of columns"
        raise TableError(f"the model was trained on {trained_on}, and needs one; check --format")
    targets = schema.targets if with_targets else ()
    positions = _locate(table, schema, (*schema.features, *targets))

    def read(columns: tuple[Column, ...]) -> pd.DataFrame:
        values = {c.name: read_column(table.cells(positions[c.name]), table, c) for c in columns}
        return frame_of(values, table)

    if table.matrix is None:
        features = read(schema.features)
        if len(blank := features.columns[features.isna().all()]):
            table.notes.append(f"No usable values in {quote_some(blank)}.")
    else:
        features = _resize(table.matrix, schema, table.notes)
    return Dataset(features, read(targets), read(()), table.lines, schema, table.notes)


def _locate(table: Table, schema: Schema, columns: tuple[Column, ...]) -> dict[str, int]:
    names = [column.name for column in columns]
    if schema.has_header and any(table.headings):
        positions = table.positions(names)
        found = {name: at for name, at in zip(names, positions, strict=True) if at is not None}
    else:
        found = {name: position for position, name in enumerate(_layout_of(table, schema))}
    if missing := [name for name in names if name not in found]:
        raise TableError(
            f"the file lacks {count(len(missing), 'column')} of the model's: {quote_some(missing)}"
        )
    return found


def _layout_of(table: Table, schema: Schema) -> list[str]:
    """The names of columns that go by position: all, all but the targets, or the features alone."""
    targets = {column.name for column in schema.targets}
    layouts = [
        list(schema.layout),
        [name for name in schema.layout if name not in targets],
        [column.name for column in schema.features],
    ]
    used_width = table.used_width()
    for layout in layouts:
        if used_width <= len(layout) <= len(table.names):
            table.notes.append("Columns are matched by position, as one file has no header.")
            return layout
    raise TableError(
        f"without a header columns go by position, so the file needs {len(layouts[0])} of them, or "
        f"{len(layouts[1])} without the target, but it has {used_width}; check --header and "
        "--delimiter"
    )


def _resize(matrix: sparse.csr_matrix, schema: Schema, notes: list[str]) -> sparse.csr_matrix:
    """The training file's range of features; those that a LIBSVM file omits are zero."""
    start, stop = schema.sparse_range
    if (matrix.indices < start).any():
        raise TableError("the file numbers its features from 0, and the training file from 1")
    if n_beyond := int((matrix.indices >= stop).sum()):
        notes.append(
            f"Left out {count(n_beyond, 'value')} past the model's last feature, {stop - 1}."
        )
    matrix.resize(matrix.shape[0], stop)
    return from_feature(matrix, start)
