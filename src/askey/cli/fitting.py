"""`askey fit`: tune without some rows and score on them, then tune and fit on all the rows."""

import time
from collections.abc import Callable
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from ..persistence import save
from ..selection.auto import AutoClassifier, AutoRegressor
from ..tables import Dataset
from ..tables.model import TableModel
from ..tables.review import profile_of
from . import learning
from .held_out import FOLDS, Fold, HeldOut, hold_out, plan_folds, summarise
from .messages import print_result, progress, say
from .request import Request
from .summary import blend_of, summary_lines

_SAVING_SECONDS, _REPORT_SECONDS = 0.3, 0.4  # of a budget, that are kept for the end
_SHORTEST_FIT = 0.05
_TUNING_SHARE = 0.9  # of a fold's time; the rest is for predicting


def run_fit(
    request: Request, started: float, output: Path | None, report: Path | None, as_json: bool
) -> None:
    """`started` is when the command did, by `time.monotonic`."""
    settings, budget = request.settings(), request.time_budget
    if budget is not None and not budget > 0:
        raise ValueError(f"--time-budget must be a positive number of seconds, not {budget:g}")
    data = learning.read(request.file, request.reading, request.columns)
    if "loss" in settings and data.schema.task == "classification":
        raise ValueError("--loss huber is for regression, and the target holds classes; see --task")
    folds = plan_folds(data)
    understood = learning.describe(data)
    if output is None:
        say("The model will not be saved: give -o MODEL for that.")
    if report is not None:
        from .report import write_report  # Matplotlib is slow to import, so do it within the budget

    until = started + (budget or inf) - _SAVING_SECONDS - _REPORT_SECONDS * bool(report)
    with progress(len(folds) + 1) as show:
        parts = _hold_out(data, folds, settings, until, show)
        estimator = _tune(settings, until, partial(_show, show, len(folds), "All rows"), data)
    held_out = HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
    summary = learning.outline(data) | summarise(data, held_out, len(parts))
    summary |= {"targets": list(data.targets), "blend": blend_of(estimator)}
    model = TableModel(estimator, data.schema, profile_of(data.features), summary)

    try:
        print_result(summary, summary_lines(summary), as_json)
    finally:  # a closed pipe must not cost the model
        if not summary["low"] > summary["baseline"]:
            say("Warning: the model is not clearly better than the baseline.")
        if output is not None:
            save(model, output)
            say(f"Saved the model, fitted to all rows, as {str(output)!r}.")
        if report is not None:
            code = request.as_python(data, estimator)
            write_report(report, request.file.name, model, data, held_out, understood, code)
            say(f"Wrote the report {str(report)!r}.")


def _hold_out(
    data: Dataset,
    folds: list[Fold],
    settings: dict[str, Any],
    until: float,
    show: Callable[[int, str], None],
) -> list[HeldOut]:
    """The folds and the final fit share the time evenly. Short of it, later folds are left out."""
    parts: list[HeldOut] = []
    last_took = 0.0
    for done, fold in enumerate(folds):
        start = time.monotonic()
        if parts and until - start < 2 * last_took:
            say(f"The time budget allows only {done} of {len(folds)} folds for the score.")
            break
        share = _TUNING_SHARE * (until - start) / (len(folds) - done + 1)
        tell = partial(_show, show, done, f"Fold {done + 1} of {len(folds)}")
        parts.append(hold_out(data, fold, partial(_tune, settings, start + share, tell)))
        last_took = time.monotonic() - start if done else 0.0  # the first loads compiled code
    return parts


def _show(show: Callable[[int, str], None], done: int, stage: str, message: str) -> None:
    show(done, f"{stage}: {message}")


def _tune(
    settings: dict[str, Any], until: float, tell: Callable[[str], None], data: Dataset
) -> Any:
    tell("starting")
    auto = AutoClassifier if data.schema.task == "classification" else AutoRegressor
    estimator = auto(**settings, verbose=tell)
    if data.times is not None:
        estimator.cv = data.forward_folds()
    if until < inf:
        estimator.time_budget = round(max(until - time.monotonic(), _SHORTEST_FIT), 2)
    estimator.fit(data.features, data.y, groups=data.groups)
    # A model file can hold no function, and has no use for every fold's row numbers.
    if data.times is not None:
        estimator.cv = TimeSeriesSplit(FOLDS)
    return estimator.set_params(verbose=False)
