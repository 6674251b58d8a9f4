"""The Huber loss on top of a least-squares problem, without factorising anything again.

The loss is r^2 up to |r| = delta and 2 delta |r| - delta^2 beyond. At fitted values f it is bounded
above by the squared loss against the pseudo-targets f + clip(y - f, delta), and touches it there.
So only the targets change from step to step, never the matrix.
"""

from typing import NamedTuple, Protocol

import numpy as np

from .penalties import Fit

_SIGMAS = 2.0  # delta in standard deviations: 99% efficient under Gaussian noise
_MAD_PER_SIGMA = 0.6745
_MOST_CLIPPED = 0.15  # where the noise level varies, the median alone would clip the noisy part
_START, _SHRINK = 300, 3  # delta starts this much wider and falls, so that the fit can follow y
_REACH = 3  # in deltas: how far a target may lie from its out-of-sample prediction
_MOST_ROUNDS = 20
_TOLERANCE = 1e-4  # of the last step, relative to delta
_MOST_STEPS = 300


class LeastSquares(Protocol):
    weights: np.ndarray

    @property
    def coef_weights(self) -> np.ndarray: ...

    def select(self, y: np.ndarray, penalties: np.ndarray | None) -> tuple[Fit, np.ndarray]:
        """The best fit, and each row's out-of-sample prediction."""

    def solve(self, y: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(coef, intercept, fitted values)."""


class HuberFit(NamedTuple):
    fit: Fit
    held_out: np.ndarray
    delta: np.ndarray  # one a target
    converged: bool


def fit_huber(problem: LeastSquares, y: np.ndarray, penalties: np.ndarray | None) -> HuberFit:
    """Choose delta and the penalty from out-of-sample residuals, then minimise exactly.

    Residuals are clipped about out-of-sample predictions, so an outlier can neither vouch for
    itself nor count for more than delta in the score.
    """
    held_out = _quantiles(y, problem.weights, 0.5)
    spread = _delta(y - held_out, problem.weights)
    delta = np.clip(abs(y - held_out).max(axis=0), spread, _START * spread)
    penalty = np.inf
    for _ in range(_MOST_ROUNDS):
        targets = held_out + np.clip(y - held_out, -delta, delta)
        # A fit that was told to overfit could not tell outliers from the rest.
        fit, held_out = problem.select(targets, None)
        if penalties is not None and penalties.min() > fit.penalty:
            fit, held_out = problem.select(targets, penalties)
        narrower = np.maximum(_delta(y - held_out, problem.weights), delta / _SHRINK)
        narrower = np.maximum(narrower, 1e-3 * spread)  # without noise it would shrink for ever
        settled = np.allclose(narrower, delta, 0.05, 0) and 0.3 < fit.penalty / penalty < 3.3
        delta, penalty = narrower, fit.penalty
        if settled:
            break
    # A rough kernel at a small penalty would bend to any outlier, at little cost. Drawing far
    # targets in bounds that, and leaves the minimiser as it is wherever the fit does not bend.
    y = held_out + np.clip(y - held_out, -_REACH * delta, _REACH * delta)
    if penalties is not None:
        fit, held_out = problem.select(targets, penalties)
    coef, intercept, converged = _minimise(problem, y, targets, delta, fit.penalty)
    return HuberFit(fit._replace(coef=coef, intercept=intercept), held_out, delta, converged)


def _quantiles(values: np.ndarray, weights: np.ndarray, level: float) -> np.ndarray:
    """For each column. The nudge keeps a level that falls on a step off the weights' rounding."""
    return np.quantile(values, level + 1e-9, axis=0, weights=weights, method="inverted_cdf")


def _delta(residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sizes = abs(residuals)
    sigma = _quantiles(sizes, weights, 0.5) / _MAD_PER_SIGMA
    delta = np.maximum(_SIGMAS * sigma, _quantiles(sizes, weights, 1 - _MOST_CLIPPED))
    for target in np.flatnonzero(delta == 0):  # nearly all the rows are fitted exactly
        missed = sizes[(sizes[:, target] > 0) & (weights > 0), target]
        delta[target] = np.median(missed) if len(missed) else 0
    return delta


def _minimise(
    problem: LeastSquares, y: np.ndarray, start: np.ndarray, delta: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Conjugate gradients (Polak-Ribiere), preconditioned by the least-squares solve.

    A point stacks the fitted values, the coefficients and the intercept, with a column a target.
    """
    rows, weights = len(y), problem.weights

    def solved(targets: np.ndarray) -> np.ndarray:
        coef, intercept, fitted = problem.solve(targets, penalty)
        return np.vstack([fitted, coef, intercept])

    def penalised(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return penalty * (problem.coef_weights[:, None] * (first * second)[rows:-1]).sum(axis=0)

    def inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return weights @ (first[:rows] * second[:rows]) + penalised(first, second)

    point = solved(start)
    direction, previous = np.zeros_like(point), np.zeros_like(point)
    small = (_TOLERANCE * delta + 1e-12 * abs(point[:rows]).max(axis=0)) ** 2 * weights.sum()
    for _ in range(_MOST_STEPS):
        residuals = y - point[:rows]
        step = solved(point[:rows] + np.clip(residuals, -delta, delta)) - point
        if (inner(step, step) <= small).all():
            return (point + step)[rows:-1], (point + step)[-1], True
        momentum = _ratio(inner(step, step - previous), inner(previous, previous))
        direction, previous = step + np.maximum(momentum, 0) * direction, step
        change = direction[:rows]
        slope, curvature = penalised(point, direction), penalised(direction, direction)
        length = np.zeros_like(delta)
        for _ in range(8):  # reweighted least squares along the line
            remaining = abs(residuals - length * change)
            weighted = _ratio(delta, np.maximum(remaining, delta)) * change
            length = _ratio(
                weights @ (weighted * residuals) - slope, weights @ (weighted * change) + curvature
            )
        point += length * direction
    return point[rows:-1], point[-1], False


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom, and zero for a target that is already fitted exactly."""
    return top / np.where(bottom > 0, bottom, np.inf)
