"""Least squares on m centres from the folds' moments, with the penalty by cross-validation.

With features k(x) against the centres, minimise sum w (k' alpha + b - y)^2 + mu alpha' M alpha.
M is the identity for coefficient regression, and the centres' Gram matrix for kernel ridge.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, is_tensor, placed_like, spans, take_rows, to_host
from ...arrays.linalg import add_to_diagonal, times
from ...parallel import cached_property
from .inverses import made_definite
from .moments import FOLDS, FoldedRows, Moments, mean_of, scatter_about
from .penalties import Fit, Path, checked_scale, relative_error, scan
from .shifted import FactorEach, ReduceOnce

# Penalties below these shares of the trace leave only the sums' rounding to fit.
_FLOOR, _ROTATED_FLOOR, _RIDGE_FLOOR = 1e-15, 1e-22, 1e-12
_MEAN_SHARE = 1e-9
_CHEAP_CENTERS = 1000  # up to here every fold is scored
_HELD_OUT_PER_CENTER = 5  # past that, folds are scored until they hold this many rows a centre
_FEW_PENALTIES = 4  # that cost less by Cholesky than one reduction
_PREDICTION_ROWS = 2**14


class FoldFit(NamedTuple):
    """The fit to all rows, and at the same penalty the fit without each fold that was scored."""

    fit: Fit
    scored: list[int]
    coef: np.ndarray  # (scored, m, targets)
    intercept: np.ndarray  # (scored, targets)

    def held_out(self, rows: FoldedRows) -> np.ndarray:
        """Each row's prediction by the fit without its fold; NaN if that fold was not scored."""
        predictions = np.full((len(rows.weights), self.coef.shape[2]), np.nan)
        for fold, coef, intercept in zip(self.scored, self.coef, self.intercept, strict=True):
            for span in spans(len(rows.members[fold]), _PREDICTION_ROWS):
                members = rows.members[fold][span]
                values = rows.basis.product(take_rows(rows.X, members), coef)
                predictions[members] = to_host(values) + intercept
        return predictions


class FoldProblem:
    """Keeps its factorisations, so the targets in `folds` may be replaced between fits."""

    def __init__(
        self,
        folds: list[Moments],
        size: int,
        *,
        fit_intercept: bool = True,
        metric: Array = None,
        rotated: bool = False,
        every_fold: bool = False,
        floor: float = 0.0,
    ) -> None:
        self.folds, self.fit_intercept, self.rotated = folds, fit_intercept, rotated
        self.features, self.targets = slice(size), slice(size, None)
        self.metric = None if metric is None else made_definite(placed_like(metric, folds[0].mean))
        self.weight = sum(fold.weight for fold in folds)
        self.scored = [at for at in range(FOLDS) if folds[at].weight > 0]
        if size > _CHEAP_CENTERS and not every_fold:
            held = np.cumsum([folds[at].rows for at in self.scored])
            del self.scored[np.searchsorted(held, _HELD_OUT_PER_CENTER * size) + 1 :]
        origin = self._origin(folds)
        # Features that barely vary still carry the rounding of their means.
        squares = self._squares(origin) + _MEAN_SHARE * self.weight * to_host(origin) ** 2
        self.trace = checked_scale(float(squares[self.features].sum()))
        if self.metric is None:
            self.top, self.floor = self.trace, self.trace * (_ROTATED_FLOOR if rotated else _FLOOR)
        else:
            self.top = self.weight * float(self.metric.diagonal().mean())
            self.floor = self.top * _RIDGE_FLOOR
        self.floor = max(self.floor, floor)
        self._solvers: dict[int | None, FactorEach | ReduceOnce] = {}

    def fit(self, penalties: np.ndarray | None = None, top: float | None = None) -> FoldFit:
        """The best of the penalties, raised to the floor; by default, of a grid up to 100 `top`."""
        if penalties is None:
            path = scan(self._evaluate, top or self.top, self.floor)
        else:
            path = self._evaluate(np.unique(np.maximum(penalties, self.floor)))
        best = path.best
        penalty = float(path.penalties[best])
        fit = Fit(*self.solve(penalty), penalty, path.penalties, path.scores)
        return FoldFit(fit, self.scored, path.coef[best], path.intercept[best])

    def solve(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """(coef, intercept) from all the rows."""
        coef, intercept = self._solutions(None, np.array([penalty]))
        if not np.isfinite(coef).all():
            raise ValueError("The sums are singular at this penalty: give a larger one.")
        return coef[0], intercept[0]

    def gram(self, parts: list[Moments]) -> Array:
        gram = scatter_about(parts, self._origin(parts), self.features, self.features)
        # A metric may be nearly singular, and then cannot outweigh the sums' rounding.
        return gram if self.metric is None else add_to_diagonal(gram, _FLOOR * self.trace)

    def _origin(self, parts: list[Moments]) -> Array:
        return mean_of(parts) * float(self.fit_intercept)

    def _squares(self, origin: Array) -> np.ndarray:
        parts = (f.scatter.diagonal() + f.weight * (f.mean - origin) ** 2 for f in self.folds)
        return to_host(sum(parts))

    @cached_property
    def _rounding(self) -> np.ndarray:
        """What each squared coefficient can add to the mean squared error unseen."""
        squares = self._squares(self._origin(self.folds))[self.features]
        return np.finfo(float).eps * squares / self.weight

    def _solutions(self, held: int | None, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = [fold for at, fold in enumerate(self.folds) if at != held]
        origin = self._origin(parts)
        if held not in self._solvers:
            gram = self.gram(parts)
            each = min(len(penalties), len(gram)) <= _FEW_PENALTIES
            solver = FactorEach if each or self.rotated or is_tensor(gram) else ReduceOnce
            self._solvers[held] = solver(gram, self.metric)
        cross = scatter_about(parts, origin, self.features, self.targets)
        coef, origin = self._solvers[held].solve(cross, penalties), to_host(origin)
        return coef, origin[self.targets] - origin[self.features] @ coef

    def _evaluate(self, penalties: np.ndarray) -> Path:
        """A path whose `coef` and `intercept` have the scored folds as a second axis."""
        solutions = [self._solutions(held, penalties) for held in self.scored]
        folds = [self.folds[held] for held in self.scored]
        sums = sum(self._errors(fold, *part) for fold, part in zip(folds, solutions, strict=True))
        mean = mean_of(self.folds)
        variances = self._squares(mean)[self.targets] / self.weight
        errors = np.asarray(sums) / sum(fold.weight for fold in folds)
        scores = relative_error(errors, to_host(mean)[self.targets], variances)
        coef, intercept = (np.stack(field, axis=1) for field in zip(*solutions, strict=True))
        scores[np.isnan(scores)] = np.inf
        return Path(penalties, scores, coef, intercept, np.empty((len(penalties), 0, 0)))

    def _errors(self, fold: Moments, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        """The fold's summed squared errors (penalties, targets), with their rounding added."""
        count, size, targets = coef.shape
        # A residual is z' (coef, -1), for the features and the one target in z.
        picks = np.broadcast_to(-np.eye(targets), (count, targets, targets))
        vectors = np.concatenate([coef, picks], axis=1)
        columns = vectors.swapaxes(0, 1).reshape(size + targets, -1)
        images = to_host(times(fold.scatter, placed_like(columns, fold.scatter)))
        spread = np.maximum((columns * images).sum(axis=0), 0).reshape(count, targets)
        bias = to_host(fold.mean) @ vectors + intercept
        return spread + fold.weight * (bias**2 + self._rounding @ coef**2)


class RowsProblem:
    """Rows at hand against targets that change, with the interface that the Huber fit needs."""

    coef_weights = np.ones(1)

    def __init__(self, rows: FoldedRows, y: np.ndarray, fit_intercept: bool) -> None:
        self.rows, self.weights = rows, rows.weights
        size = rows.basis.Z.shape[0]
        self.problem = FoldProblem(
            rows.moments(y), size, fit_intercept=fit_intercept, every_fold=True
        )

    def select(self, y: np.ndarray, penalties: np.ndarray | None) -> tuple[Fit, np.ndarray]:
        self.rows.replace_targets(self.problem.folds, y)
        found = self.problem.fit(penalties)
        return found.fit, np.nan_to_num(found.held_out(self.rows))

    def solve(self, y: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.rows.replace_targets(self.problem.folds, y)
        coef, intercept = self.problem.solve(penalty)
        return coef, intercept, to_host(self.rows.basis.product(self.rows.X, coef)) + intercept
