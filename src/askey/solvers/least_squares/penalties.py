"""Choosing the penalty of a least-squares problem from out-of-sample scores."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

_FINE_STEPS = np.array([-0.75, -0.5, -0.25, 0.25, 0.5, 0.75])  # decades around the coarse winner
_NEGLIGIBLE_GAIN = 4e-4  # in log squared error, most of which is noise that no penalty removes
_LONGEST_STEP = 1.5  # decades
_HAIR = 1e-3
_LEAST_CURVATURE = 0.01  # of log score, per squared decade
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


def descend(evaluate: Evaluate, pilot: Path, floor: float) -> Path | None:
    """Walk from a pilot problem's best penalty to the nearest minimum, in few evaluations.

    These are secant steps on the slope of log score against log penalty, which comes from a second
    penalty a hair above each one. None means that the walk would pass below `floor` or did not
    settle, so that only `scan` will do.
    """
    as_good = pilot.scores <= pilot.scores.min() * (1 + _NEGLIGIBLE_GAIN / 10)
    start = pilot.penalties[as_good].max()
    with np.errstate(all="ignore"):
        nearby = np.interp([-1, 0, 1], np.log10(pilot.penalties / start), np.log(pilot.scores))
        curvature = float(np.fmax(nearby @ [1, -2, 1], _LEAST_CURVATURE))
    points: list[_Point] = []
    place = 0.0
    while len(points) < _MOST_STEPS and start * 10**place >= floor:
        pair = evaluate(start * 10 ** np.array([place, place + _HAIR]))
        if not (np.isfinite(pair.scores) & (pair.scores > 0)).all():
            break
        score, beside = np.log(pair.scores)
        points.append(_Point(score, place, (beside - score) / _HAIR, Path(*(f[:1] for f in pair))))
        place, gain = _next_step(points, curvature)
        if len(points) > 1 and (gain < _NEGLIGIBLE_GAIN or place in [p.place for p in points]):
            return reduce(Path.joined, (point.path for point in points))
    return None


class _Point(NamedTuple):
    score: float  # its logarithm
    place: float  # in decades from the start
    slope: float
    path: Path


def _next_step(points: list[_Point], curvature: float) -> tuple[float, float]:
    """The most promising place beside the best point, and the gain in log score it promises."""
    best = min(points, key=lambda point: point.score)
    downhill = -1 if best.slope > 0 else 1
    others = sorted(points, key=lambda point: abs(point.place - best.place))[1:]
    ahead = [point for point in others if (point.place - best.place) * downhill > 0]
    if ahead:  # the minimum lies between the two
        gap = ahead[0].place - best.place
        curvature = 2 * (ahead[0].score - best.score - best.slope * gap) / gap**2
    elif others:
        curvature = (others[0].slope - best.slope) / (others[0].place - best.place)
    length = min(abs(best.slope) / max(curvature, 1e-9), _LONGEST_STEP)
    # Quarter decades, as in `scan`, keep the choice from wavering with the slope's rounding.
    return best.place + downhill * max(round(4 * length), 1) / 4, abs(best.slope) * length / 2
