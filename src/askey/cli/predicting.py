"""`askey predict`."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..tables.model import TableModel
from ..tables.wording import count
from .applying import load_model, map_chunks, predictions, read_rows
from .messages import say
from .options import Reading
from .writing import CsvOutput


def run_predict(
    path: Path,
    file: Path,
    reading: Reading,
    output: Path | None,
    proba: bool,
    interval: float | None,
) -> None:
    destination = CsvOutput(output)
    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"--interval is a share between 0 and 1, such as 0.9, not {interval:g}")
    model = load_model(path)
    if proba and not hasattr(model.estimator, "predict_proba"):
        raise ValueError("--proba needs a classifier from askey fit, or an AutoClassifier")
    if interval and not hasattr(model.estimator, "predict_interval"):
        raise ValueError("--interval needs a regression model that has predict_interval")
    data = read_rows(model, file, reading, targets=None)
    if len(gaps := np.flatnonzero(np.diff(data.lines) > 1)):
        line = data.lines[gaps[0]] + 1
        say(f"Lines that start no row of data get no prediction, such as {line}.")

    header = destination.cells(_header(model, proba, interval))
    labels = destination.cells(model.schema.targets[0].levels)
    compute = partial(_columns, model, labels=labels, proba=proba, interval=interval)
    parts = map_chunks(compute, model, data, show_progress=output is not None)
    destination.write(header, parts, is_ascii="".join(header + labels).isascii())
    if output:
        say(f"Wrote {count(len(data.lines), 'prediction')} to {str(output)!r}.")


def _header(model: TableModel, proba: bool, interval: float | None) -> list[str]:
    targets = model.schema.targets
    if proba:
        return [targets[0].name, *(f"probability_{label}" for label in targets[0].levels)]
    endings = ("", "_low", "_high") if interval else ("",)
    return [column.name + ending for column in targets for ending in endings]


def _columns(
    model: TableModel, X: Any, labels: list[str], proba: bool, interval: float | None
) -> list[np.ndarray]:
    """The values under `_header`."""
    if proba:
        probabilities = model.estimator.predict_proba(X)
        return [np.array(labels, object)[probabilities.argmax(1)], *probabilities.T]
    values = predictions(model, X, labels)
    if interval:
        bounds = model.estimator.predict_interval(X, interval).reshape(*values.shape, 2)
        values = np.dstack([values, bounds]).reshape(len(values), -1)
    return list(values.T)
