"""`askey fit`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from . import reading
from .messages import describe, plain_errors

_Columns = list[str] | None


def fit(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="CSV or other text, xlsx, Parquet, ARFF, LIBSVM.")
    ],
    kernel: Annotated[
        str, typer.Option(metavar="NAME", help="Such as gaussian, sigmoid or aw2-triangular.")
    ] = "gaussian",
    target: Annotated[
        _Columns,
        typer.Option(metavar="COLS", help="What to predict, by name or position. Default: last."),
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="classification or regression.")
    ] = None,
    ignore: Annotated[
        _Columns, typer.Option(metavar="COLS", help="Columns not to learn from.")
    ] = None,
    keep: Annotated[
        _Columns, typer.Option(metavar="COLS", help="Features that only look like identifiers.")
    ] = None,
    file_format: reading.Format = None,
    encoding: reading.Encoding = None,
    delimiter: reading.Delimiter = None,
    decimal: reading.Decimal = None,
    skip_rows: reading.SkipRows = 0,
    header: reading.Header = None,
    sheet: reading.Sheet = None,
    day_first: reading.DayFirst = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Fit a kernel machine to FILE and score it on rows held out from training."""
    from ..kernels import resolve_kernel
    from ..tables import ReadOptions, read_training
    from .held_out import score_held_out

    with plain_errors():
        if kernel == "precomputed":
            raise ValueError("--kernel precomputed needs a kernel matrix; use it from Python")
        chosen = resolve_kernel(kernel)
        options = ReadOptions(
            file_format, encoding, delimiter, decimal, skip_rows, header, sheet, day_first
        )
        data = read_training(
            file, options, targets=target or (), task=task, ignore=ignore or (), keep=keep or ()
        )
        describe(data)
        metric, score, method = score_held_out(data, chosen)

    n_rows, n_features = data.features.shape
    result = {
        "task": data.schema.task,
        "n_rows": n_rows,
        "n_features": n_features,
        "kernel": kernel,
        "metric": metric,
        "score": score,
        "validation": method,
    }
    typer.echo(json.dumps(result) if as_json else f"Held-out {metric}: {score:.4f} ({method})")
