"""Reaching penalties below the floor that rounding sets for summed moments.

Wide kernels on data with little noise need them. A second pass, at three times the cost of the
first, sums the features in the eigenvectors of the first sums, where large and small directions
no longer share digits.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...arrays import Array, namespace, to_host
from ...kernels.tiles import Basis
from ...parallel import threads_for
from .folds import FoldFit, FoldProblem
from .moments import FoldedRows, Moments, Sums
from .penalties import Fit
from .sampling import RowSample, fold_keys

_SOLVED = 1e-10  # a score that is not worth improving
_LEVEL, _FALLING, _WORTHWHILE = 1.005, 1.01, 1.1  # ratios of scores
_TRIAL_CENTERS, _TRIAL_ROWS = 150, 2000


class SecondPass(NamedTuple):
    """A way to sum the rows again, and what earlier fits to some of them have shown."""

    moments: Callable[[Array], list[Moments]]  # of a rotation
    floor: float = 0.0  # of the penalty, where some rows survive only as rounded sums
    earlier_lam: float = np.inf


def _needs_second_pass(
    problem: FoldProblem, first: Fit, penalties: np.ndarray | None, basis: Basis, sample: RowSample
) -> bool:
    """Whether a penalty below the floor was asked for, or is likely to score clearly better."""
    if penalties is not None:
        return bool(penalties.min() < problem.floor)
    best = first.scores.min()
    near_floor = first.scores[first.penalties < 11 * problem.floor].min()
    if best < _SOLVED or near_floor > _LEVEL * best:
        return False
    if first.scores[first.penalties > 9 * first.penalty].min(initial=best * 2) > _FALLING * best:
        return True
    # The curve is level, but may drop again: a wide kernel adds one polynomial degree at a time.
    with threads_for(_TRIAL_CENTERS):
        return _pays_on_a_small_problem(problem.fit_intercept, basis, sample.at_most(_TRIAL_ROWS))


def refined(
    problem: FoldProblem,
    first: FoldFit,
    penalties: np.ndarray | None,
    basis: Basis,
    sample: RowSample,
    again: SecondPass,
) -> tuple[FoldFit, Sums]:
    """The fit after a second pass if that is needed, or else `first`; and the sums behind it."""
    if problem.metric is None and 10 * again.floor < problem.floor:
        needed = _needs_second_pass(problem, first.fit, penalties, basis, sample)
        paid_before = again.earlier_lam * problem.weight * basis.Z.shape[0] < problem.floor
        if needed or (paid_before and penalties is None):
            second, sums = _fit_rotated(problem, first.fit, penalties, again)
            if needed or _clearly_better(second.fit, first.fit):
                return second, sums
    return first, Sums(problem.folds, None, max(problem.floor, again.floor))


def _clearly_better(second: Fit, first: Fit) -> bool:
    return bool(first.scores.min() > max(_WORTHWHILE * second.scores.min(), _SOLVED))


def _fit_rotated(
    problem: FoldProblem, first: Fit, penalties: np.ndarray | None, again: SecondPass
) -> tuple[FoldFit, Sums]:
    """An automatic grid continues that of `first` downwards."""
    gram = problem.gram(problem.folds)
    rotation = namespace(gram).linalg.eigh(gram)[1]
    folds, back = again.moments(rotation), to_host(rotation)
    second = FoldProblem(
        folds, len(gram), fit_intercept=problem.fit_intercept, rotated=True, floor=again.floor
    )
    fit, scored, coef, intercept = second.fit(penalties, top=problem.floor)
    above = first.penalties > 1.01 * fit.penalties[-1] if penalties is None else slice(0)
    fit = fit._replace(
        coef=back @ fit.coef,
        penalties=np.concatenate([fit.penalties, first.penalties[above]]),
        scores=np.concatenate([fit.scores, first.scores[above]]),
    )
    return FoldFit(fit, scored, back @ coef, intercept), Sums(folds, rotation, second.floor)


def _pays_on_a_small_problem(fit_intercept: bool, basis: Basis, sample: RowSample) -> bool:
    Z = basis.Z[:: basis.Z.shape[0] // _TRIAL_CENTERS + 1]
    keys = fold_keys(sample.X, Z, 0)
    rows = FoldedRows(Basis(basis.kernel, Z), sample.X, sample.scaled_weights, keys)
    problem = FoldProblem(rows.moments(sample.y), Z.shape[0], fit_intercept=fit_intercept)
    first = problem.fit().fit
    second = _fit_rotated(problem, first, None, SecondPass(partial(rows.moments, sample.y)))[0].fit
    return bool(first.scores.min() > _WORTHWHILE * second.scores.min())
