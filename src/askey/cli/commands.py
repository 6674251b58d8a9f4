"""What each command takes. The work is in modules that are imported only when it runs."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from .messages import plain_errors
from .options import AsJson, Columns, File, Model, Reading
from .outputs import check_outputs

_Kernels = Annotated[
    list[str] | None,
    Option(
        "--kernel",
        metavar="NAME",
        help="Try only these, such as gaussian, sigmoid or aw2-triangular.",
    ),
]


def fit(
    file: File,
    *,
    columns: Columns,
    kernels: _Kernels = None,
    loss: Annotated[
        str, Option(metavar="NAME", help="squared, or huber for a target with outliers.")
    ] = "squared",
    time_budget: Annotated[
        float | None, Option(metavar="S", help="Seconds for the whole command.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="MODEL", help="Save the model here.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="HTML", help="Write a report here.")] = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Tune and fit a model, and score it on held-out rows.

    Columns go by name or 1-based position. COLS are comma-separated.
    """
    started = time.monotonic()
    with plain_errors():
        check_outputs([output, report], inputs=[file])
        with _collector_paused():
            from .fitting import run_fit
            from .request import Request
        request = Request(file, reading, columns, kernels, loss, time_budget)
        run_fit(request, started, output, report, as_json)


def predict(
    model: Model,
    file: File,
    *,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="OUT", help="Write this CSV or TSV file.")
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    interval: Annotated[
        float | None, Option(metavar="SHARE", help="Add bounds that cover this share, such as 0.9.")
    ] = None,
    reading: Reading,
) -> None:
    """Predict each row of a file, as CSV."""
    output = None if output == Path("-") else output
    with plain_errors():
        check_outputs([output], inputs=[model, file])
        with _collector_paused():
            from .predicting import run_predict
        run_predict(model, file, reading, output, proba, interval)


def score(
    model: Model,
    file: File,
    *,
    target: Annotated[
        list[str] | None,
        Option(metavar="COLS", help="The true values, if not named as in training."),
    ] = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Score a model on a file that has the true values."""
    with plain_errors():
        with _collector_paused():
            from .scoring import run_score
        run_score(model, file, reading, target or [], as_json)


def compare(
    file: File,
    *,
    columns: Columns,
    kernels: _Kernels = None,
    repeats: Annotated[
        int | None, Option(metavar="N", help="Rounds of cross-validation. Default: by size.")
    ] = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Tell whether one kernel is really better than another."""
    with plain_errors():
        with _collector_paused():
            from .comparing import run_compare
        run_compare(file, reading, columns, kernels, repeats, as_json)


def info(model: Model, *, as_json: AsJson = False) -> None:
    """Describe a saved model."""
    with plain_errors():
        with _collector_paused():
            from .info import run_info
        run_info(model, as_json)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """For imports, whose objects last: searching them for garbage takes a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
