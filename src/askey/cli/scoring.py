"""`askey score`."""

from pathlib import Path

import numpy as np

from ..tables.wording import count, quote_some
from .applying import load_model, map_chunks, predictions, read_rows
from .learning import outline
from .measures import measure, score_lines
from .messages import print_result, say
from .options import Reading


def run_score(path: Path, file: Path, reading: Reading, targets: list[str], as_json: bool) -> None:
    model = load_model(path)
    data = read_rows(model, file, reading, targets)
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
    parts = map_chunks(lambda X: predictions(model, X, labels), model, data, show_progress=True)
    predicted = np.concatenate(list(parts)).reshape(data.y.shape)
    result = outline(data) | measure(model.schema, data.y, predicted)
    print_result(result, score_lines(result, f"On {count(len(predicted), 'row')},"), as_json)
