"""Read a file to learn from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from .columns import Typed, frame_of, infer_categories, infer_quantity, spread_quantity
from .dataset import Dataset
from .features import infer_features
from .formats import read_table
from .formats.libsvm import from_feature
from .options import ReadOptions
from .schema import Schema
from .table import Table
from .targets import infer_targets
from .wording import TableError, count, quote, quote_some


def read_training(
    path: str | Path,
    options: ReadOptions | None = None,
    *,
    targets: Sequence[str] = (),
    task: str | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
) -> Dataset:
    """Work out a file's features, targets and task, in time and memory linear in its size.

    Columns go by name or 1-based position. `targets` defaults to the last column not named
    otherwise. `keep` names features to use though they look like identifiers, or though they are
    the `group` or the `time` column, which are otherwise not learned from. A LIBSVM file's qid is
    the default group. Rows without a target are dropped.
    """
    table = read_table(Path(path), options or ReadOptions())
    ignored, kept = table.select(ignore), table.select(keep)
    if table.matrix is not None and not group and table.names[0] == "qid" and 0 not in ignored:
        group = "qid"
    group_at = _one_column(table, group, "--group")
    time_at = _one_column(table, time, "--time-column")
    width = table.used_width()
    excluded = {*ignored, *{group_at, time_at}.difference(kept)}
    free = [position for position in range(width) if position not in excluded]
    chosen = table.select(targets) or [position for position in free if position not in kept][-1:]
    free = [position for position in free if position not in chosen]
    if not chosen or (not free and table.matrix is None):
        raise TableError(
            f"the table's {count(width, 'column')} cannot give both features and a target; "
            "check --delimiter, --format, --target and --ignore"
        )
    task, typed_targets = infer_targets(table, chosen, task)

    typed_features: list[Typed] = []
    sparse_range: tuple[int, ...] = ()
    if table.matrix is None:
        typed_features = infer_features(table, free, kept)
        features = frame_of(typed_features, table)
    else:
        sparse_range = (min(1, int(table.matrix.indices.min(initial=1))), table.matrix.shape[1])
        features = from_feature(table.matrix, sparse_range[0])
    if not features.shape[1]:
        reasons = [note for note in table.notes if note.startswith("Left out")]
        raise TableError(" ".join(["the file has no features to learn from.", *reasons]))

    schema = Schema(
        task,
        tuple(column for column, _ in typed_features),
        tuple(column for column, _ in typed_targets),
        tuple(table.names[:width]),
        any(table.headings),
        sparse_range,
    )
    data = Dataset(features, frame_of(typed_targets, table), table.lines, schema, table.notes)
    if group_at is not None:
        cells = table.cells(group_at)
        data.groups = pd.Series(infer_categories(cells, table)[1], name=cells.name)
    if time_at is not None:
        data.times = _read_times(table, time_at)
    data = _usable_rows(data, table)
    _check_targets(data)
    return data if time_at is None else data.take(np.argsort(data.start_times(), kind="stable"))


def _one_column(table: Table, name: str | None, option: str) -> int | None:
    positions = table.select([name] if name else [])
    if len(positions) > 1:
        raise TableError(f"{option} takes one column")
    return positions[0] if positions else None


def _read_times(table: Table, position: int) -> pd.Series:
    cells = table.cells(position)
    if (quantity := infer_quantity(cells, table)) is None:
        raise TableError(f"--time-column needs numbers or dates, which {quote(cells.name)} lacks")
    return pd.Series(spread_quantity(cells, table, *quantity), name=cells.name)


def _usable_rows(data: Dataset, table: Table) -> Dataset:
    unusable = data.targets.isna().any(axis=1).to_numpy()
    if isinstance(data.features, pd.DataFrame):
        is_blank = np.ones(len(unusable), bool)
        for _, values in data.features.items():
            is_blank &= pd.isna(values.array)
            if not is_blank.any():
                break
        unusable = unusable | is_blank
    if unusable.all():
        raise TableError("no row has both features and a target; check --target")
    for column in data.groups, data.times:
        if column is not None and (unplaced := column.isna().to_numpy() & ~unusable).any():
            raise TableError(
                f"column {quote(str(column.name))} decides the splits, so every row needs a value "
                f"there, and {table.place(int(np.argmax(unplaced)))} has none"
            )
    if unusable.any():
        data.notes.append(
            f"Left out {count(unusable.sum(), 'row')} without a target or without any feature, "
            f"the first on {table.place(int(np.argmax(unusable)))}."
        )
        return data.take(~unusable)
    return data


def _check_targets(data: Dataset) -> None:
    """Refuse a target with one value, and keep only the classes that still have rows."""
    for name, values in data.targets.items():
        if values.nunique() < 2:
            what = "class" if data.schema.task == "classification" else "value"
            raise TableError(
                f"the target {quote(name)} has only one {what}, {quote(str(values.iloc[0]))}; "
                "choose another with --target"
            )
    if data.schema.task == "classification":
        (column,) = data.schema.targets
        labels = data.targets[column.name].cat.remove_unused_categories()
        data.targets[column.name] = labels
        column = replace(column, levels=tuple(labels.cat.categories))
        data.schema = replace(data.schema, targets=(column,))
        if len(lone := labels.drop_duplicates(keep=False)):
            data.notes.append(f"Classes with a single row: {quote_some(lone)}.")
