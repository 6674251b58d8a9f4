"""Read a file to learn from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from .columns import Values, frame_of
from .dataset import Dataset
from .features import infer_feature
from .formats import read_table
from .formats.libsvm import from_feature
from .options import ReadOptions, TableError, count, quote, quote_some
from .schema import Column, Schema
from .table import Table
from .targets import infer_targets

_Typed = list[tuple[Column, Values]]


def read_training(
    path: str | Path,
    options: ReadOptions | None = None,
    *,
    targets: Sequence[str] = (),
    task: str | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    aside: Sequence[str] = (),
) -> Dataset:
    """Work out a file's features, targets and task, in time and memory linear in its size.

    Columns go by name or 1-based position. `targets` defaults to the last column not named
    otherwise. `keep` names features to use though they look like identifiers. `aside` names columns
    that are returned apart and not learned from, such as groups. Rows without a target are dropped.
    """
    table = read_table(Path(path), options or ReadOptions())
    ignored, kept, set_aside = (table.select(names) for names in (ignore, keep, aside))
    width = table.used_width()
    excluded = {*ignored, *set_aside}
    free = [position for position in range(width) if position not in excluded]
    chosen = table.select(targets) or [position for position in free if position not in kept][-1:]
    free = [position for position in free if position not in chosen]
    if not chosen or (not free and table.matrix is None):
        raise TableError(
            f"the table's {count(width, 'column')} cannot give both features and a target; "
            "check --delimiter, --format, --target and --ignore"
        )
    task, typed_targets = infer_targets(table, chosen, task)

    typed_features: _Typed = []
    sparse_range: tuple[int, ...] = ()
    if table.matrix is None:
        typed_features = _infer_features(table, free, kept)
        features = _frame(typed_features, table)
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
    apart = _frame([_infer_aside(table, position) for position in set_aside], table)
    data = Dataset(features, _frame(typed_targets, table), apart, table.lines, schema, table.notes)
    _drop_unusable_rows(data, table)
    _check_targets(data)
    return data


def _frame(typed: _Typed, table: Table) -> pd.DataFrame:
    return frame_of({column.name: values for column, values in typed}, table)


def _infer_features(table: Table, positions: list[int], kept: list[int]) -> _Typed:
    features = []
    dropped = defaultdict(list)
    for position in positions:
        feature = infer_feature(table, position, wanted=position in kept)
        if isinstance(feature, str):
            dropped[feature].append(table.names[position])
        else:
            features.append(feature)
    table.notes += [f"Left out {quote_some(names)}: {why}." for why, names in dropped.items()]
    return features


def _infer_aside(table: Table, position: int) -> tuple[Column, Values]:
    typed = infer_feature(table, position, wanted=True)
    if isinstance(typed, str):
        raise TableError(f"column {quote(table.names[position])} has {typed}")
    return typed


def _drop_unusable_rows(data: Dataset, table: Table) -> None:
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
    if unusable.any():
        data.notes.append(
            f"Left out {count(unusable.sum(), 'row')} without a target or without any feature, "
            f"the first on {table.place(int(np.argmax(unusable)))}."
        )
        data.keep_rows(~unusable)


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
