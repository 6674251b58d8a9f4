"""Read a file as a model's training file was read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from scipy import sparse

from .columns import frame_of, read_columns
from .dataset import Dataset
from .formats import read_table
from .formats.libsvm import from_feature
from .options import ReadOptions
from .schema import Column, Schema
from .table import Table
from .wording import TableError, count, quote_some

BY_POSITION = "Columns are matched by position, as one file has no header."


def read_matching(
    path: str | Path,
    schema: Schema,
    options: ReadOptions | None = None,
    *,
    targets: Sequence[str] | None = None,
) -> Dataset:
    """The schema's features, in its order and types, with one row for each row of the file.

    Columns are found by name, or by position if this file or the training file has no header.
    `targets` asks for the targets too, NaN where missing: from the columns that it names or,
    if it is empty, from the schema's. No row is dropped.
    """
    return match(read_table(Path(path), options or ReadOptions(), schema), schema, targets)


def match(table: Table, schema: Schema, targets: Sequence[str] | None = None) -> Dataset:
    """`read_matching`, for a table that has been read."""
    if table.matrix is not None and not schema.from_file and not schema.has_header:
        schema = replace(schema, features=(), sparse_range=(1, len(schema.features) + 1))
    if (table.matrix is not None) != bool(schema.sparse_range):
        trained_on = "a LIBSVM file" if schema.sparse_range else "a table of columns"
        raise TableError(f"the model was trained on {trained_on}, and needs one; check --format")

    found = _locate(table, schema)
    used = _require(found, schema.features)
    answers = frame_of([], table)
    if targets is not None:
        positions = _find_targets(table, schema, found, used, targets)
        answers = read_columns(table, positions, schema.targets)
    if table.matrix is None:
        features = read_columns(table, used, schema.features)
    else:
        features = _resize(table.matrix, schema, table.notes)
    return Dataset(features, answers, table.lines, schema, table.notes)


def _locate(table: Table, schema: Schema) -> dict[str, int]:
    """The position of each of the schema's columns that the table has."""
    if table.matrix is None and not (schema.has_header and any(table.headings)):
        return {name: position for position, name in enumerate(_layout_of(table, schema))}
    names = [column.name for column in (*schema.features, *schema.targets)]
    return {n: at for n, at in zip(names, table.positions(names), strict=True) if at is not None}


def _require(found: dict[str, int], columns: tuple[Column, ...], advice: str = "") -> list[int]:
    if missing := [column.name for column in columns if column.name not in found]:
        raise TableError(
            f"the file lacks {count(len(missing), 'column')} of the model's: "
            f"{quote_some(missing)}{advice}"
        )
    return [found[column.name] for column in columns]


def _find_targets(
    table: Table, schema: Schema, found: dict[str, int], used: list[int], named: Sequence[str]
) -> list[int]:
    if not named and schema.from_file:
        return _require(found, schema.targets, "; --target names the true values")
    others = sorted(set(range(table.used_width())) - set(used))
    positions = table.select(named) or others[-len(schema.targets) :]
    if len(positions) != len(schema.targets):
        raise TableError(f"the model has {count(len(schema.targets), 'target')}; check --target")
    table.notes.append(f"The true values are in {quote_some(table.names[p] for p in positions)}.")
    return positions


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
            table.notes.append(BY_POSITION)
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
