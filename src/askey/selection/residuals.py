"""A blend's prediction intervals, from its residuals on the folds that chose it."""

from typing import Any

import numpy as np

from ..solvers.least_squares.intervals import Intervals, fit_intervals
from .race import Heat
from .splits import is_time_ordered

_PERIOD_COVERAGE, _PERIOD_ROWS = 0.9, 20  # fewer rows show no tail at that coverage
_MOST_DRIFT = 4
_RESAMPLES = 200


def held_out_intervals(heat: Heat, held_out: np.ndarray, nearness: np.ndarray) -> Intervals:
    """`held_out` follows `heat.rows`, and `nearness` the distinct ones among them, in order."""
    study = heat.study
    rows, first = np.unique(heat.rows, return_index=True)  # splits may be repeated
    predictions, weights, groups = held_out[first], study.goal.weights[rows], study.units[rows]
    residuals = (study.goal.targets(rows) - predictions) * _flattery(heat)
    intervals = fit_intervals(nearness, predictions, residuals, weights, groups)
    if is_time_ordered(heat.splits) and min(len(f.test) for f in heat.splits) >= _PERIOD_ROWS:
        bounds = intervals.bounds(nearness, predictions, _PERIOD_COVERAGE)
        periods = [np.isin(rows, fold.test) for fold in heat.splits]
        residuals *= _drift_factors(residuals, bounds, periods)
        intervals = fit_intervals(nearness, predictions, residuals, weights, groups)
    return intervals


def _flattery(heat: Heat) -> float:
    """By what factor the best of many candidates errs more on new rows than on those that chose it.

    Each bootstrap sample of the rows chooses a winner again, which is judged on the rows that the
    sample missed. On a few dozen rows the factor is about 1.1, and on thousands it is 1.
    """
    goal, rows = heat.study.goal, heat.rows
    units = np.unique(heat.study.units[rows], return_inverse=True)[1]
    targets, power = goal.targets(rows), 1 if goal.robust else 2
    by_row = ((np.abs(entry.predictions - targets) ** power).sum(1) for entry in heat.leaders())
    losses = np.array([np.bincount(units, goal.weights[rows] * loss) for loss in by_row])
    draws = np.random.default_rng(heat.study.seed).poisson(1, (_RESAMPLES, losses.shape[1]))
    winners, missed = (draws @ losses.T).argmin(1), draws == 0
    honest, flattered = (
        np.vdot(losses[winners], missed),
        missed.sum(0) @ losses[losses.sum(1).argmin()],
    )
    return float(honest / flattered) ** (1 / power) if honest > flattered > 0 else 1.0


def _drift_factors(residuals: np.ndarray, bounds: np.ndarray, periods: list[np.ndarray]) -> Any:
    """What stretches each tail of the residuals, pooled in `bounds`, to that of its worst period.

    A period's errors share its drift, and the future may be like any one of the periods.
    """
    scaled = residuals / np.maximum(np.diff(bounds)[..., 0], 1e-12)
    factors = []
    for errors in (-scaled, scaled):
        tails = [np.quantile(errors[rows], (1 + _PERIOD_COVERAGE) / 2, axis=0) for rows in periods]
        pooled = np.quantile(errors, (1 + _PERIOD_COVERAGE) / 2, axis=0)
        factors.append(np.clip(np.max(tails, 0) / np.maximum(pooled, 1e-12), 1, _MOST_DRIFT))
    return np.where(residuals < 0, *factors)
