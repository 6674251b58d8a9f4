"""Choosing the penalty of a least-squares problem from out-of-sample scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_FINE_STEPS = np.array([-0.75, -0.5, -0.25, 0.25, 0.5, 0.75])  # decades around the coarse winner
_NEGLIGIBLE_GAIN = 3e-3  # in log squared error, or 0.15% of the RMSE
_LONGEST_STEP = 1.5  # decades
_MOST_STEPS = 5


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

    Each step goes to the vertex of a parabola through log score against log penalty. None means
    that the walk would pass below `floor` or did not settle, so that only `scan` will do.
    """
    as_good = pilot.scores <= pilot.scores.min() * (1 + _NEGLIGIBLE_GAIN / 10)
    start = pilot.penalties[as_good].max()
    if start / 10 < floor:
        return None
    path = evaluate(np.array([start])).joined(evaluate(np.array([start / 10])))
    penalty = start * 10 if path.best else start / 100
    for _ in range(_MOST_STEPS):
        if penalty < floor:
            break
        path = path.joined(evaluate(np.array([penalty])))
        if not (np.isfinite(path.scores) & (path.scores > 0)).all():
            break
        penalty, gain = _next_step(path)
        if gain < _NEGLIGIBLE_GAIN:
            return path
    return None


def _next_step(path: Path) -> tuple[float, float]:
    """The most promising penalty beside the best one, and the gain in log score it promises."""
    x, score = np.log10(path.penalties), np.log(path.scores)
    first = int(np.clip(path.best - 1, 0, len(x) - 3))
    parabola = np.polynomial.Polynomial.fit(x[first : first + 3], score[first : first + 3], 2)
    fences = np.concatenate([[x[0] - _LONGEST_STEP], x, [x[-1] + _LONGEST_STEP]])
    steps = np.linspace(fences[path.best], fences[path.best + 2], 41)
    promised = parabola(steps)
    return float(10 ** steps[promised.argmin()]), float(score.min() - promised.min())
