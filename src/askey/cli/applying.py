"""What the commands that use a saved model share: loading it, and running it over a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ..arrays import spans
from ..persistence import load
from ..tables import Dataset, ReadOptions, read_matching
from ..tables.model import TableModel
from .messages import progress, say_notes
from .options import Reading, given

_CHUNK_ROWS, _CHUNK_VALUES = (1000, 20_000), 2**20


def load_model(path: Path) -> TableModel:
    """A model from `askey fit`, or a fitted estimator from `askey.save`, ready to read files."""
    model = load(path)
    if isinstance(model, TableModel):
        return model
    try:
        check_is_fitted(model)
        if hasattr(model, "predict"):
            return TableModel.around(model)
    except (NotFittedError, TypeError):
        pass
    raise ValueError(f"{str(path)!r} holds a {type(model).__name__} that is not fitted to predict")


def read_rows(
    model: TableModel, file: Path, reading: Reading, targets: list[str] | None
) -> Dataset:
    """The file as the model needs it, after saying what is odd about it."""
    data = read_matching(file, model.schema, ReadOptions(**given(reading)), targets=targets)
    model.review(data)
    say_notes(data.notes)
    return data


def chunks(model: TableModel, data: Dataset, show_progress: bool) -> Iterator[Any]:
    """The estimator's input, a bounded number of rows at a time."""
    n_rows, width = len(data.lines), len(model.schema.features) or 1
    with progress(n_rows, show_progress and n_rows > max(_CHUNK_ROWS)) as show:
        for span in spans(n_rows, np.clip(_CHUNK_VALUES / width, *_CHUNK_ROWS)):
            show(span.start, f"Predicting {n_rows:,} rows")
            yield model.inputs(data.take(span).features)


def predictions(model: TableModel, X: Any, labels: Sequence[str]) -> np.ndarray:
    """(rows, targets). `labels` stand for the classes, in the schema's order."""
    values = model.estimator.predict(X)
    if labels:
        codes, found = pd.factorize(values)
        classes = pd.Index(model.schema.targets[0].levels).get_indexer(list(map(str, found)))
        values = np.array(labels, object)[classes[codes]]
    return values.reshape(X.shape[0], -1)
