"""Combining the best few candidates, and fitting them to all the rows."""

import time
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..models.svc import SVC
from ..parallel import DeadlineError, deadline
from .calibration import Calibration
from .learners import Expansion, values_of
from .race import Entry, Heat, Study
from .sizes import Size
from .views import FeatureMap, Views

_POOL = 12
_ROUNDS = 8
_FINAL_WORK = 6e12  # for each member: about half a minute on two cores
_FALLBACK_ROWS = 500
_WORTH_REFITTING = 2  # times the work of the fit that it replaces
_LEAST_SHARE = 0.7  # of the time left: one fit on many rows beats several on few


class Member(NamedTuple):
    """One fitted model of a blend."""

    feature_map: FeatureMap
    model: SVC | Expansion
    calibration: Calibration | None
    weight: float


def blended(members: list[Member], X: Array, n_classes: int | None = None) -> np.ndarray:
    """The mean of the members' probabilities, or of their standardised targets."""
    total: Any = 0
    for feature_map, model, calibration, weight in members:
        values = values_of(model, feature_map.apply(X), n_classes)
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
    study: Study, views: Views, chosen: list[tuple[Entry, float]], until: float
) -> list[tuple[Entry, Member]]:
    """Fit on as many rows as work and time allow. Short of time, lighter ones are left out."""
    fitted: list[tuple[Entry, Member]] = []
    for at, (entry, weight) in enumerate(chosen):
        share = max(weight / sum(weight for _, weight in chosen[at:]), _LEAST_SHARE)
        least = min(len(views.rows), entry.rows if fitted else _FALLBACK_ROWS)
        if member := _largest_fit(study, views, entry, least, share, until):
            fitted.append((entry, member._replace(weight=weight)))
    if not fitted:
        entry, size = chosen[0][0], Size(min(_FALLBACK_ROWS, len(views.rows)), 0)
        fitted = [(entry, _fit(study, views, entry, size))]
    total = sum(member.weight for _, member in fitted)
    return [(entry, member._replace(weight=member.weight / total)) for entry, member in fitted]


def _largest_fit(
    study: Study, views: Views, entry: Entry, least: float, share: float, until: float
) -> Member | None:
    """On at least `least` rows in `share` of the time left, or None.

    Small fits understate the speed of large ones, so it fits again while that allows far more.
    """
    member, speed, done = None, entry.work / entry.seconds, 0.0
    with suppress(DeadlineError), deadline(until):
        while True:
            start = time.monotonic()
            work = min(_FINAL_WORK, share * (until - start) * speed)
            size = study.size(entry.candidate, len(views.rows), entry.support, work)
            if (size.rows < least and work < _FINAL_WORK) or size.work <= _WORTH_REFITTING * done:
                break
            member, done = _fit(study, views, entry, size), size.work
            speed = max(speed, done / max(time.monotonic() - start, 1e-3))
    return member


def _fit(study: Study, views: Views, entry: Entry, size: Size) -> Member:
    candidate, feature_map = entry.candidate, views.feature_map(entry.candidate.view)
    examples = study.examples(candidate, views).first(size.rows).through(feature_map)
    model = study.fitter(shared=False, noise=entry.noise).fit(candidate, examples, size)
    return Member(feature_map, model, entry.calibration, 1.0)
