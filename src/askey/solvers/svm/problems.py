"""Each support vector machine as a statement of its dual, in LIBSVM's conventions.

Variables are signed, so a machine's decision value is K @ coef + intercept. `bounds` and
`weights` hold a positive number for each row, and `signs` is +1 or -1.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .dual import Problem, Settings, Solution, solve
from .gram import Gram

_FINEST_TOL = 1e-12  # as a share of the one asked for


class Summary(NamedTuple):
    """How a machine came out; or several, with an array in each field."""

    intercept: Any
    squared_norm: Any
    gap: Any
    iterations: Any
    converged: Any
    float32_suffices: Any


class Machine(NamedTuple):
    coef: np.ndarray
    intercept: float
    squared_norm: float  # coef'K coef
    solution: Solution

    def summary(self) -> Summary:
        _, _, _, gap, iterations, converged, single = self.solution
        return Summary(self.intercept, self.squared_norm, gap, iterations, converged, single)


class Earlier(NamedTuple):
    """The same problem, solved under a multiple of its bounds."""

    machine: Machine
    bounds: np.ndarray


def _warmed(problem: Problem, bounds: np.ndarray, earlier: Earlier | None) -> Problem:
    """Start from the earlier solution, stretched to the new bounds, where that beats zero."""
    if earlier is None:
        return problem
    beta, ratio = earlier.machine.solution.beta, bounds[0] / earlier.bounds[0]
    shares = beta.reshape(-1, len(bounds)) / earlier.bounds  # exactly 1 at a bound
    if ratio >= 1 and np.abs(shares).max() < 1:
        return problem._replace(start=beta)  # no bound was in the way, so it still solves it
    if problem.target @ beta > ratio * earlier.machine.squared_norm / 2:
        return problem._replace(start=(shares * bounds).ravel())
    return problem


def _machine(solution: Solution, intercept: float, scale: float = 1.0) -> Machine:
    coef = solution.beta.reshape(-1, len(solution.output)).sum(0)
    squared_norm = float((coef * solution.output).sum())
    return Machine(coef / scale, float(intercept / scale), squared_norm / scale**2, solution)


def _filled(bounds: np.ndarray, amount: float) -> np.ndarray:
    """`amount`, poured into the variables in order, each up to its bound."""
    return np.clip(amount - (np.cumsum(bounds) - bounds), 0, bounds)


def _box(signs: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.minimum(signs * bounds, 0), np.maximum(signs * bounds, 0)


def c_classification(
    gram: Gram,
    signs: np.ndarray,
    bounds: np.ndarray,
    settings: Settings,
    earlier: Earlier | None = None,
) -> Machine:
    problem = Problem(signs, *_box(signs, bounds), np.zeros(len(signs)))
    solution = solve(gram, _warmed(problem, bounds, earlier), settings)
    return _machine(solution, solution.levels[0])


def nu_classification(
    gram: Gram, signs: np.ndarray, weights: np.ndarray, nu: float, settings: Settings
) -> Machine:
    """Each class holds nu / 2 of the total weight. The result is scaled to a margin of 1."""
    positive, start = signs > 0, np.empty(len(signs))
    largest_nu = 2 * min(weights[positive].sum(), weights[~positive].sum()) / weights.sum()
    if nu > largest_nu * (1 + 1e-12):
        raise ValueError(
            f"specified nu is infeasible: nu={nu:g} is above {largest_nu:.6g}, which is twice the "
            "smaller class's share of the weight, class_weight included. Lower nu."
        )
    for side in (positive, ~positive):
        start[side] = signs[side] * _filled(weights[side], nu * weights.sum() / 2)
    problem = Problem(np.zeros(len(signs)), *_box(signs, weights), start, positive)

    first = solution = solve(gram, problem, settings)

    # Scaling by the margin scales the gap too, so a thin margin needs a finer tolerance.
    tol, iterations = settings.tol, first.iterations
    while solution.converged and not _resolves_margin(solution, settings.tol):
        tol = min(tol / 2, max(settings.tol * _margin(solution), tol / 1000))
        if tol < _FINEST_TOL * settings.tol:
            break
        left = settings.max_iter - iterations if settings.max_iter >= 0 else -1
        problem = problem._replace(start=solution.beta, start_output=solution.output)
        solution = solve(gram, problem, replace(settings, tol=tol, max_iter=left))
        iterations += solution.iterations
    converged = solution.converged and _resolves_margin(solution, settings.tol)
    # Too small a nu leaves no margin at all, and refining then only magnifies rounding.
    solution = solution if converged else first
    margin = max(abs(_margin(solution)), solution.gap * (not converged)) or 1.0
    solution = solution._replace(
        gap=solution.gap / margin,
        iterations=iterations,
        converged=converged,
        float32_suffices=solution.float32_suffices and margin >= 1,
    )
    return _machine(solution, solution.levels.mean(), margin)


def _margin(solution: Solution) -> float:
    return float(solution.levels[0] - solution.levels[1]) / 2


def _resolves_margin(solution: Solution, tol: float) -> bool:
    return _margin(solution) > 0 and solution.gap <= 1.5 * tol * _margin(solution)


def _two_sided(y: np.ndarray, bounds: np.ndarray, epsilon: float) -> Problem:
    """Two variables a row, one for targets above the tube and one for those below it."""
    zeros = np.zeros(len(y))
    sides = [(y - epsilon, y + epsilon), (zeros, -bounds), (bounds, zeros), (zeros, zeros)]
    return Problem(*map(np.concatenate, sides))


def epsilon_regression(
    gram: Gram,
    y: np.ndarray,
    bounds: np.ndarray,
    epsilon: float,
    settings: Settings,
    earlier: Earlier | None = None,
) -> Machine:
    problem = _two_sided(y, bounds, epsilon)
    solution = solve(gram, _warmed(problem, bounds, earlier), settings)
    return _machine(solution, solution.levels[0])


def nu_regression(
    gram: Gram, y: np.ndarray, bounds: np.ndarray, nu: float, settings: Settings
) -> Machine:
    """Each side of the tube holds nu / 2 of the summed bounds, which sets the tube's width."""
    half = _filled(bounds, nu * bounds.sum() / 2)
    start, below = np.concatenate([half, -half]), np.arange(2 * len(y)) >= len(y)
    solution = solve(gram, _two_sided(y, bounds, 0)._replace(start=start, group=below), settings)
    return _machine(solution, solution.levels.mean())


def one_class(gram: Gram, weights: np.ndarray, nu: float, settings: Settings) -> Machine:
    """The coefficients sum to nu times the total weight."""
    zeros, start = np.zeros(len(weights)), _filled(weights, nu * weights.sum())
    solution = solve(gram, Problem(zeros, zeros, weights, start), settings)
    # Free rows lie on the boundary. Where only rounding would decide their label, they are outside.
    return _machine(solution, solution.levels[0] - 1e-11 * np.abs(solution.output).max())
