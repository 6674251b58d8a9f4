"""Choosing the penalty of a least-squares problem from out-of-sample scores."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

_FINE_STEPS = np.array([-0.75, -0.5, -0.25, 0.25, 0.5, 0.75])  # decades around the coarse winner
_NEGLIGIBLE_GAIN = 1e-3  # in log squared error, most of which is noise that no penalty removes
_LONGEST_STEP, _NARROW_GAP, _GRID = 1.5, 1.0, 0.125  # decades
_HAIR = 1e-3
_LEAST_CURVATURE = 0.02  # of log score, per squared decade
_MOST_STEPS = 6


class Path(NamedTuple):
    """One problem at several penalties, which run along the first axis of every field.

    A score is the out-of-sample squared error as a share of the target's variance, averaged over
    the targets. It is infinite where rounding would make it meaningless.
    """

    penalties: np.ndarray
    scores: np.ndarray
    coef: np.ndarray  # (penalties, basis functions, targets)
    intercept: np.ndarray  # (penalties, targets)
    residuals: np.ndarray  # (penalties, rows, targets), where the rows are at hand

    @property
    def best(self) -> int:
        """The position of the lowest score; the stronger penalty wins a tie."""
        return int(np.lexsort([-self.penalties, self.scores])[0])

    def joined(self, other: "Path") -> "Path":
        """Both paths, in order of penalty."""
        order = np.argsort(np.concatenate([self.penalties, other.penalties]))
        return Path(*(np.concatenate(pair)[order] for pair in zip(self, other, strict=True)))


class Fit(NamedTuple):
    """The model at the chosen penalty, and the scores that chose it."""

    coef: np.ndarray  # (basis functions, targets)
    intercept: np.ndarray  # (targets,)
    penalty: float
    penalties: np.ndarray
    scores: np.ndarray


Evaluate = Callable[[np.ndarray], Path]


def relative_error(errors: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Scores from mean squared errors (penalties, targets) and the targets' own statistics."""
    varies = variances > (1e-14 * means) ** 2  # below that, the variance is the mean's rounding
    if not varies.any():
        return errors.mean(axis=1)
    return (errors[:, varies] / variances[varies]).mean(axis=1)


def checked_scale(top: float) -> float:
    """The top of a spectrum, or 1 if the matrix is as good as zero."""
    if not top < 1e280:
        raise ValueError("The kernel's values are too large to square: scale the features.")
    return top if top > 1e-280 else 1.0


def scan(evaluate: Evaluate, top: float, floor: float) -> Path:
    """Try every decade from 100 `top` down to `floor`, then quarter decades around the best."""
    decades = max(0, int(np.log10(top / floor) + 1e-6))
    coarse = evaluate(top * 10.0 ** np.arange(-decades, 3))
    fine = coarse.penalties[coarse.best] * 10**_FINE_STEPS
    inside = (fine > coarse.penalties[0]) & (fine < coarse.penalties[-1])
    return coarse.joined(evaluate(fine[inside]))


def _starting_point(pilot: Path) -> tuple[float, float]:
    """The strongest penalty that is as good as any, and the curvature of log score there."""
    as_good = pilot.scores <= pilot.scores.min() * (1 + _NEGLIGIBLE_GAIN / 2)
    start = float(pilot.penalties[as_good].max())
    with np.errstate(all="ignore"):
        nearby = np.interp([-0.5, 0, 0.5], np.log10(pilot.penalties / start), np.log(pilot.scores))
        return start, float(np.fmax(nearby @ [4, -8, 4], _LEAST_CURVATURE))


def descend(evaluate: Evaluate, pilot: Path, floor: float) -> tuple[Path, float] | None:
    """Walk from the pilot's best penalty to the nearest minimum: (the steps' path, the minimum).

    The steps use the slope of log score against log penalty, which comes from a second penalty a
    hair above each one. A short last step between two evaluations is not scored. None means that
    the walk would pass below `floor` or did not settle, so that only `scan` will do.
    """
    start, curvature = _starting_point(pilot)
    points: list[_Point] = []
    place = 0.0
    while len(points) < _MOST_STEPS and start * 10**place >= floor:
        pair = evaluate(start * 10 ** np.array([place, place + _HAIR]))
        if not (np.isfinite(pair.scores) & (pair.scores > 0)).all():
            break
        score, beside = np.log(pair.scores)
        points.append(_Point(score, place, (beside - score) / _HAIR, Path(*(f[:1] for f in pair))))
        path = reduce(Path.joined, (point.path for point in points))
        place, gain, certain = _next_step(points, curvature)
        if gain < _NEGLIGIBLE_GAIN or place in [point.place for point in points]:
            return path, float(path.penalties[path.best])
        if certain:
            return path, start * 10**place
    return None


class _Point(NamedTuple):
    score: float  # its logarithm
    place: float  # in decades from the start
    slope: float
    path: Path


def _next_step(points: list[_Point], curvature: float) -> tuple[float, float, bool]:
    """The most promising place, the gain in log score it promises, and whether that is certain."""
    best = min(points, key=lambda point: point.score)
    downhill = -1 if best.slope > 0 else 1
    others = sorted(points, key=lambda point: abs(point.place - best.place))[1:]
    ahead = [point for point in others if (point.place - best.place) * downhill > 0]
    if ahead:  # the minimum lies between the two, near that of the cubic through them
        other = ahead[0]
        gap, t = other.place - best.place, np.linspace(0, 1, 65)
        slopes = gap * t * (1 - t) * ((1 - t) * best.slope - t * other.slope)
        change = (other.score - best.score) * t**2 * (3 - 2 * t) + slopes
        length, gain = abs(gap) * t[change.argmin()], -change.min()
        certain = abs(gap) <= _NARROW_GAP and best.slope * other.slope < 0
    else:
        if others:
            curvature = (others[0].slope - best.slope) / (others[0].place - best.place)
        length = min(abs(best.slope) / max(curvature, 1e-9), _LONGEST_STEP)
        gain, certain = abs(best.slope) * length / 2, False
    # Steps on a grid keep the choice from wavering with the slope's rounding.
    return best.place + downhill * max(round(length / _GRID), 1) * _GRID, gain, certain
