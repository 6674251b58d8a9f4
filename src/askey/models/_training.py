"""From rows and a fitted kernel to a least-squares model: exactly, or on centres."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..arrays import Array, device_of, take_rows, to_host
from ..capacity import require_memory
from ..kernels import Kernel, Precomputed
from ..kernels.tiles import Basis
from ..parallel import threads_for
from ..solvers.least_squares.exact import ExactProblem
from ..solvers.least_squares.folds import FoldFit, FoldProblem, RowsProblem
from ..solvers.least_squares.huber import LeastSquares, fit_huber
from ..solvers.least_squares.moments import FOLDS, FoldedRows, Moments, Sums
from ..solvers.least_squares.penalties import Fit
from ..solvers.least_squares.sampling import RowSample, distinct_rows, fold_keys, row_hashes
from ..solvers.least_squares.second_pass import SecondPass, refined

_CALIBRATION_ROWS = 5000  # pin a 90% interval's coverage to within half a point
_MOST_SHRINKING = 0.9
_EXACT_MATRICES, _CENTER_MATRICES = 6, 2 * FOLDS + 4  # the most that are held at once


class Objective(NamedTuple):
    """What an estimator's parameters ask for."""

    penalties: Callable[[float, float], np.ndarray | None]  # of total weight and basis size
    fit_intercept: bool
    seed: int
    ridge: bool = False
    huber: bool = False


class Calibration(NamedTuple):
    """Some training rows, each with its prediction and residual by a fit that had not seen it."""

    X: Array
    weights: np.ndarray
    predictions: np.ndarray
    residuals: np.ndarray
    groups: np.ndarray  # equal for rows that were held out together as repeats


class Trained(NamedTuple):
    basis: Basis
    fit: Fit
    weight: float  # of all the rows
    size: float  # of the basis, where a row of weight 2 in an exact fit counts twice
    calibration: Callable[[], Calibration]
    delta: np.ndarray | None = None  # of the Huber loss
    sums: Sums | None = None  # of a squared-loss fit on centres


def require_room(X: Array, size: int, exact: bool) -> None:
    if str(device_of(X)) in ("None", "cpu"):
        matrices = _EXACT_MATRICES if exact else _CENTER_MATRICES
        job = f"An exact fit on {size:,} rows" if exact else f"A fit on {size:,} centres"
        require_memory(matrices * 8 * size**2, job, 'Set centers to a smaller number or "auto".')


def train_exact(
    objective: Objective, kernel: Kernel, rows: RowSample, hashes: np.ndarray
) -> Trained:
    """With a basis function for each distinct row of positive weight."""
    used = np.flatnonzero(rows.weights)
    first, owners = distinct_rows(hashes[used])
    if isinstance(kernel, Precomputed) and len(first) < len(used):
        columns = row_hashes(rows.X.T, 0)  # equal rows of a matrix need not have equal columns
        first, owners = distinct_rows(3 * hashes[used] + columns[used])
    require_room(rows.X, len(first), exact=True)
    basis = Basis(kernel, kernel.centers(rows.X, used[first]))
    X = take_rows(rows.X, used[first]) if isinstance(kernel, Precomputed) else basis.Z
    problem = ExactProblem(
        basis.block(X),
        rows.weights[used],
        owners=owners,
        ridge=objective.ridge,
        fit_intercept=objective.fit_intercept,
        symmetric=kernel.symmetric,
    )
    weight = float(rows.weights.sum())
    penalties, delta = objective.penalties(weight, weight), None
    with threads_for(len(first), small=512):
        if objective.huber:
            fit, predictions, delta = _huber(problem, rows.y[used], penalties)
        else:
            fit, predictions = problem.fit(rows.y[used], penalties)
    _warn_if_raised(fit, penalties)
    held_out = np.zeros_like(rows.y)
    held_out[used] = predictions
    groups = np.zeros(len(held_out))
    groups[used] = problem.group_numbers
    return Trained(basis, fit, weight, weight, lambda: _sampled(rows, held_out, groups), delta)


def train_huber_on_centers(objective: Objective, folded: FoldedRows, rows: RowSample) -> Trained:
    weight, size = float(rows.weights.sum()), folded.basis.Z.shape[0]
    problem = RowsProblem(folded, rows.y, objective.fit_intercept)
    penalties = objective.penalties(weight, size)
    with threads_for(size):
        fit, held_out, delta = _huber(problem, rows.y, penalties)
    _warn_if_raised(fit, penalties)
    calibration = partial(_sampled, rows, held_out, folded.keys)
    return Trained(folded.basis, fit, weight, size, calibration, delta)


def train_from_moments(
    objective: Objective,
    basis: Basis,
    folds: list[Moments],
    sample: RowSample,
    second_pass: SecondPass,
    metric: Array = None,
) -> Trained:
    """`sample` is drawn from the rows behind `folds`, which `second_pass` can sum again."""
    size = basis.Z.shape[0]
    problem = FoldProblem(folds, size, fit_intercept=objective.fit_intercept, metric=metric)
    penalties = objective.penalties(problem.weight, size)
    with threads_for(size):
        found, sums = refined(
            problem, problem.fit(penalties), penalties, basis, sample, second_pass
        )
    _warn_if_raised(found.fit, penalties)
    return Trained(
        basis,
        found.fit,
        problem.weight,
        size,
        lambda: _out_of_fold(found, basis, sample, objective.seed),
        sums=sums,
    )


def center_gram(objective: Objective, basis: Basis, X: Array) -> Array:
    """The matrix of kernel ridge's penalty. X matters only if it is a precomputed kernel."""
    if not objective.ridge:
        return None
    precomputed = isinstance(basis.kernel, Precomputed)
    return basis.block(take_rows(X, to_host(basis.Z)) if precomputed else basis.Z)


def _huber(
    problem: LeastSquares, y: np.ndarray, penalties: np.ndarray | None
) -> tuple[Fit, np.ndarray, np.ndarray]:
    fit, held_out, delta, converged = fit_huber(problem, y, penalties)
    if not converged:
        message = "The Huber fit stopped before it converged. A larger lam converges sooner."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return fit, held_out, delta


def _warn_if_raised(fit: Fit, asked: np.ndarray | None) -> None:
    if asked is not None and fit.penalty > asked.max():
        factor = fit.penalty / asked.max()
        message = f"The penalty was raised {factor:.3g} times: a smaller one would fit rounding."
        warnings.warn(message, stacklevel=2)


def _sampled(rows: RowSample, held_out: np.ndarray, groups: np.ndarray) -> Calibration:
    sample = rows._replace(y=np.arange(len(groups))).at_most(_CALIBRATION_ROWS)
    y, held_out, groups = rows.y[sample.y], held_out[sample.y], groups[sample.y]
    return Calibration(sample.X, sample.scaled_weights, held_out, y - held_out, groups)


def _out_of_fold(found: FoldFit, basis: Basis, sample: RowSample, seed: int) -> Calibration:
    sample = sample.at_most(_CALIBRATION_ROWS * FOLDS // len(found.scored))
    folded = FoldedRows(basis, sample.X, sample.weights, fold_keys(sample.X, basis.Z, seed))
    held_out = found.held_out(folded)
    scored = np.flatnonzero(~np.isnan(held_out[:, 0]))
    sample, held_out = sample.take(scored), held_out[scored]
    # Fits without a fold err more than the final one. With leverage h, errors grow like 1 - h / 2
    # in sample, 1 + h / 2 out of it, and 1 + h / 2 * FOLDS / (FOLDS - 1) without a fold.
    fitted = to_host(basis.product(sample.X, found.fit.coef)) + found.fit.intercept
    inside, outside = (sample.scaled_weights @ abs(sample.y - f) for f in (fitted, held_out))
    ratio = np.divide(inside, outside, out=np.ones_like(inside), where=outside > 0)
    shrink = np.clip(ratio ** (1 / (2 * FOLDS - 1)), _MOST_SHRINKING, 1)
    residuals = shrink * (sample.y - held_out)
    return Calibration(sample.X, sample.scaled_weights, held_out, residuals, folded.keys[scored])
