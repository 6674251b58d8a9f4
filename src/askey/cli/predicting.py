"""`askey predict` and `askey score`."""

import codecs
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import spans
from ..persistence.atomic import replacing
from ..tables import Dataset, ReadOptions, read_matching
from ..tables.model import TableModel
from ..tables.options import count, quote_some
from .describing import load_model
from .learning import outline
from .messages import print_result, printable, progress, say, say_notes
from .options import Reading, given
from .scores import measure, score_lines

_CHUNK_ROWS, _CHUNK_VALUES = (1000, 20_000), 2**20
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip")
_FORMULA = re.compile(r"(?s)(?![+-]+$|[+-]\d*[.,]?\d+([eE][+-]?\d+)?$)\s*[=+\-@].+")


def run_predict(
    path: Path,
    file: Path,
    reading: Reading,
    output: Path | None,
    proba: bool,
    interval: float | None,
) -> None:
    suffix = output.suffix.lower() if output else ""
    if suffix in _NOT_TEXT:
        raise ValueError(f"predictions are written as text: name the file .csv, not {suffix}")
    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"--interval is a share between 0 and 1, such as 0.9, not {interval:g}")
    model = load_model(path)
    if proba and not hasattr(model.estimator, "predict_proba"):
        raise ValueError("--proba needs a classifier from askey fit, or an AutoClassifier")
    if interval and not hasattr(model.estimator, "predict_interval"):
        raise ValueError("--interval needs a regression model that has predict_interval")
    data = _read(model, file, reading, targets=None)
    if len(gaps := np.flatnonzero(np.diff(data.lines) > 1)):
        say(
            f"Lines that start no row of data get no prediction, such as {data.lines[gaps[0]] + 1}."
        )

    header, labels = _header(model, proba, interval), list(model.schema.targets[0].levels)
    if risky := [text for text in header + labels if _FORMULA.match(text)]:
        say(f"Put ' before {quote_some(risky)}, which a spreadsheet would run as a formula.")
    header, labels = ([_cell(text, output) for text in texts] for texts in (header, labels))
    separator = "\t" if suffix == ".tsv" else ","
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as stream:
        if output and not "".join(header + labels).isascii():
            stream.write(codecs.BOM_UTF8)  # or Excel would not take it for UTF-8
        for number, X in enumerate(_chunks(model, data, show_progress=output is not None)):
            frame = pd.DataFrame(dict(enumerate(_columns(model, X, labels, proba, interval))))
            names = header if number == 0 else False
            text = frame.to_csv(sep=separator, header=names, index=False, lineterminator="\n")
            stream.write(text.encode())
        stream.flush()
    if output:
        say(f"Wrote {count(len(data.lines), 'prediction')} to {str(output)!r}.")


def run_score(path: Path, file: Path, reading: Reading, targets: list[str], as_json: bool) -> None:
    model = load_model(path)
    data = _read(model, file, reading, targets)
    unknown = data.targets.isna().any(axis=1).to_numpy()
    if unknown.all():
        raise ValueError("no row has a true value to score against; check --target")
    if unknown.any():
        say(f"Left out {count(unknown.sum(), 'row')} without a true value.")
        data = data.take(~unknown)
    labels = model.schema.targets[0].levels
    if labels and not data.targets.iloc[:, 0].isin(labels).any():
        raise ValueError(
            f"no true value is one of the classes {quote_some(labels)}; check --target"
        )
    parts = [np.column_stack(_columns(model, X, labels)) for X in _chunks(model, data, True)]
    predicted = np.concatenate(parts).reshape(data.y.shape)
    result = outline(data) | measure(model.schema, data.y, predicted)
    print_result(result, score_lines(result, f"On {count(len(predicted), 'row')},"), as_json)


def _read(model: TableModel, file: Path, reading: Reading, targets: list[str] | None) -> Dataset:
    data = read_matching(file, model.schema, ReadOptions(**given(reading)), targets=targets)
    model.review(data)
    say_notes(data.notes)
    return data


def _chunks(model: TableModel, data: Dataset, show_progress: bool) -> Iterator[Any]:
    """The estimator's input, a bounded number of rows at a time."""
    n_rows, width = len(data.lines), len(model.schema.features) or 1
    with progress(n_rows, show_progress and n_rows > max(_CHUNK_ROWS)) as show:
        for span in spans(n_rows, np.clip(_CHUNK_VALUES / width, *_CHUNK_ROWS)):
            show(span.start, f"Predicting {n_rows:,} rows")
            yield model.inputs(data.take(span).features)


def _header(model: TableModel, proba: bool, interval: float | None) -> list[str]:
    targets = model.schema.targets
    if proba:
        return [targets[0].name, *(f"probability_{label}" for label in targets[0].levels)]
    endings = ("", "_low", "_high") if interval else ("",)
    return [column.name + ending for column in targets for ending in endings]


def _columns(
    model: TableModel, X: Any, labels: Any, proba: bool = False, interval: float | None = None
) -> list[np.ndarray]:
    """The values under `_header`. `labels` stand for the classes, in the schema's order."""
    estimator = model.estimator
    if proba:
        probabilities = estimator.predict_proba(X)
        return [np.array(labels, object)[probabilities.argmax(1)], *probabilities.T]
    values = estimator.predict(X)
    if labels:
        classes = pd.Index(model.schema.targets[0].levels)
        codes, found = pd.factorize(values)
        return [np.array(labels, object)[classes.get_indexer(list(map(str, found)))[codes]]]
    values = values.reshape(X.shape[0], -1, 1)
    if interval:
        bounds = estimator.predict_interval(X, interval).reshape(X.shape[0], -1, 2)
        values = np.concatenate([values, bounds], axis=2)
    return list(values.reshape(X.shape[0], -1).T)


def _cell(text: str, output: Path | None) -> str:
    """A name or label that stays text in a spreadsheet and, without a file, on a terminal."""
    if output is None and not text.isprintable():
        text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text
