"""Combining the best few candidates, and fitting them to all the rows."""

import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..models.svc import SVC
from ..parallel import DeadlineError, deadline
from .calibration import Calibration
from .learners import Expansion, Size, values_of
from .race import Entry, Heat
from .views import FeatureMap, Views

_POOL = 12
_ROUNDS = 8
_FINAL_WORK = 1.5e12  # for each member: about ten seconds
_FALLBACK_ROWS = 500
_SAFETY = 0.7  # of the time left, that a fit is planned to take


class Member(NamedTuple):
    """One fitted model of a blend."""

    feature_map: FeatureMap
    model: SVC | Expansion
    calibration: Calibration | None
    weight: float


def blended(members: list[Member], X: Array, n_outputs: int) -> np.ndarray:
    total = np.zeros((X.shape[0], n_outputs))
    for feature_map, model, calibration, weight in members:
        values = values_of(model, feature_map.apply(X), n_outputs)
        total += weight * (values if calibration is None else calibration.apply(values))
    return total


def choose_weights(heat: Heat, entries: list[Entry], most: int) -> list[tuple[Entry, float]]:
    """At most `most` of the entries, heaviest first, by greedy selection with replacement."""
    entries = entries[:_POOL]
    predictions = [entry.predictions for entry in entries]
    picks, total, losses = [0], predictions[0].copy(), [entries[0].loss]
    for count in range(2, _ROUNDS + 1):
        allowed = sorted(set(picks)) if len(set(picks)) >= most else range(len(entries))
        tried = {
            at: heat.study.goal.loss((total + predictions[at]) / count, heat.rows) for at in allowed
        }
        picks.append(min(tried, key=tried.__getitem__))
        losses.append(tried[picks[-1]])
        total += predictions[picks[-1]]
    picks = picks[: np.argmin(losses) + 1]
    return [(entries[at], times / len(picks)) for at, times in Counter(picks).most_common()]


def fit_members(
    heat: Heat, views: Views, rows: np.ndarray, chosen: list[tuple[Entry, float]], until: float
) -> list[tuple[Entry, Member]]:
    """Fit on as many rows as work and time allow. Short of time, lighter ones are left out."""
    fitted: list[tuple[Entry, Member]] = []
    for at, (entry, weight) in enumerate(chosen):
        share = weight / sum(weight for _, weight in chosen[at:]) if fitted else max(weight, 0.6)
        seconds = _SAFETY * share * (until - time.monotonic())
        work = min(_FINAL_WORK, seconds * entry.work / entry.seconds)
        size = heat.study.size(entry.candidate, len(rows), entry.support, work)
        if fitted and (size.work > work or size.rows < min(entry.rows, len(rows)) / 2):
            continue
        try:
            with deadline(until):
                fitted.append((entry, _fit(heat, views, rows, entry, size)._replace(weight=weight)))
        except DeadlineError:
            break
    if not fitted:
        entry, size = chosen[0][0], Size(min(_FALLBACK_ROWS, len(rows)), None, 0)
        fitted = [(entry, _fit(heat, views, rows, entry, size))]
    total = sum(member.weight for _, member in fitted)
    return [(entry, member._replace(weight=member.weight / total)) for entry, member in fitted]


def _fit(heat: Heat, views: Views, rows: np.ndarray, entry: Entry, size: Size) -> Member:
    study, candidate = heat.study, entry.candidate
    feature_map = views.feature_map(candidate.view)
    X, targets = feature_map.apply(views.X[: size.rows]), study.goal.targets(rows[: size.rows])
    model = study.fitter(shared=False).fit(candidate, X, targets, size.centers)
    return Member(feature_map, model, entry.calibration, 1.0)
