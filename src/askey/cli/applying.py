"""What the commands that use a saved model share: loading it, and running it over a file."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ..arrays import spans
from ..parallel import thread_count, thread_map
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


def map_chunks(
    compute: Callable[[Any], Any], model: TableModel, data: Dataset, show_progress: bool
) -> Iterator[Any]:
    """`compute` on the estimator's input, in order, a bounded number of rows at a time."""
    n_rows, width, threads = len(data.lines), len(model.schema.features) or 1, thread_count()
    chunks = iter(spans(n_rows, np.clip(_CHUNK_VALUES / width, *_CHUNK_ROWS)))
    with progress(n_rows, show_progress and n_rows > max(_CHUNK_ROWS)) as show:
        while wave := list(islice(chunks, threads)):
            show(wave[0].start, f"Predicting {n_rows:,} rows")
            inputs = [model.inputs(data.take(span).features) for span in wave]
            # A chunk a thread spreads the scaling too. Fewer leave the threads to the kernel.
            yield from thread_map(compute, inputs) if len(wave) == threads else map(compute, inputs)


def predictions(model: TableModel, X: Any, labels: Sequence[str]) -> np.ndarray:
    """(rows, targets). `labels` stand for the classes, in the schema's order."""
    values = model.estimator.predict(X)
    if labels:
        codes, found = pd.factorize(values)
        classes = pd.Index(model.schema.targets[0].levels).get_indexer(list(map(str, found)))
        values = np.array(labels, object)[classes[codes]]
    return values.reshape(X.shape[0], -1)
