"""`askey compare`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..selection.compare import compare
from ..selection.comparison import Comparison
from . import learning
from .held_out import FOLDS, check_enough
from .messages import print_result, progress, say
from .options import Columns, Reading

_MOST_ROWS = 2000  # to train on in each fold, which bounds the time
_REPEATS, _REPEATED_ROWS = 3, 1000


def run_compare(
    file: Path,
    reading: Reading,
    columns: Columns,
    kernels: list[str] | None,
    repeats: int | None,
    as_json: bool,
) -> None:
    names = learning.kernel_names(kernels)
    if repeats is not None and repeats < 1:
        raise ValueError(f"--repeats must be at least 1, not {repeats}")
    data = learning.read(file, reading, columns)
    check_enough(data)
    if data.schema.task == "classification" and data.targets.value_counts().iloc[1] < 2:
        raise ValueError("it takes two classes with two rows or more to compare kernels")
    n_rows = len(data.lines)
    splits: dict[str, Any] = {
        "groups": None if data.groups is None else data.groups.to_numpy(),
        "repeats": repeats or (_REPEATS if n_rows <= _REPEATED_ROWS else 1),
    }
    if data.times is not None:
        splits = {"cv": data.forward_folds(FOLDS, start=0.5)}
    learning.describe(data)
    if n_rows * (FOLDS - 1) / FOLDS > _MOST_ROWS:
        say(f"Each fold trains and tests on at most {_MOST_ROWS:,} of its rows.")
    with progress(None) as show:
        show(0, "Tuning each kernel in each fold")
        task = data.schema.task
        found = compare(
            data.features, data.y, names or None, task=task, max_rows=_MOST_ROWS, **splits
        )

    summary = found.summary
    result = learning.outline(data) | {
        "metric": "R2" if found.metric == "r2" else found.metric,
        "baseline": found.baseline,
        "reference": found.reference,
        "kernels": summary.reset_index().to_dict("records"),
    }
    print_result(result, _lines(found, result), as_json)


def _lines(found: Comparison, result: dict[str, Any]) -> Iterator[str]:
    width = max(len(name) for name in ("baseline", *found.summary.index))
    title = f"{'kernel':{width}}  {result['metric']:>8}  {'95% interval':18}"
    yield f"{title}  against {found.reference}"
    better = []
    for row in found.summary.itertuples():
        low, high = np.clip([row.low, row.high], -np.inf if found.metric == "r2" else 0, 1)
        line = f"{row.Index:{width}}  {row.score:8.4f}  {low:7.4f} to {high:.4f} "
        if row.Index != found.reference:
            line += (
                f"  {row.difference:+.4f} ({row.difference_low:+.4f} to {row.difference_high:+.4f})"
            )
        if row.p_holm < 1 - found.confidence:
            line += " better" if row.difference > 0 else " worse"
            better += [row.Index] * bool(row.difference > 0)
        yield line.rstrip()
    yield f"{'baseline':{width}}  {found.baseline:8.4f}"
    if better:
        yield f"Clearly better than {found.reference} on this data: {', '.join(better)}."
    elif len(found.summary) > 1:
        yield f"No kernel is clearly better than {found.reference} on this data."
