"""Exact least squares on a Gram matrix K, with exact leave-one-out residuals.

With weights w and f = K alpha + b, coefficient regression minimises

    sum_i w_i (f_i - y_i)^2 + mu sum_i alpha_i^2 / w_i

for any square K, and kernel ridge has the penalty mu alpha' K alpha instead. A weight of 2 equals
a repeated row. With s = sqrt(w), both are the unweighted problem in diag(s) K diag(s).
"""

from contextlib import suppress
from functools import partial, reduce
from typing import Any

import numpy as np

from ...arrays import Array, placed_like, to_host
from ...kernels.symmetry import asymmetry
from ...parallel import cached_property
from .decompositions import Decomposition, decomposed, of_low_rank
from .direct import CholeskyRoute
from .inverses import IndefiniteKernelError, SpectralRoute
from .penalties import Fit, Path, descend, relative_error, scan
from .pilot import pilot_path
from .repeats import near_repeat_groups

_SCAN_ROWS = 1500  # up to here the whole curve takes a fraction of a second
_WIDE = 0.25  # the deviation of a wide kernel's values, over their mean
_WIDE_DEPTH = 3e-6  # of its top eigenvalue
_FEW_PENALTIES = 5  # that cost less by Cholesky than one eigendecomposition
_WORST_CONDITION = 1e10  # of a leave-out block that still gives a usable residual


class ExactProblem:
    """K (n, n), an array or a tensor, against targets (rows, t) on the host. O(n^3) time.

    Identical rows may share a row of K: `owners[i]` is then the row of K for row i of the targets
    and `weights`. Weights are positive. `symmetric=False` means unknown. K is not changed.
    """

    def __init__(
        self,
        K: Array,
        weights: np.ndarray | None = None,
        *,
        owners: np.ndarray | None = None,
        ridge: bool = False,
        fit_intercept: bool = True,
        symmetric: bool = False,
    ) -> None:
        self.K, self.ridge, self.fit_intercept = K, ridge, fit_intercept
        self.owners = np.arange(len(K)) if owners is None else owners
        self.weights = np.ones(len(self.owners)) if weights is None else weights
        self.merged_weights = np.bincount(self.owners, self.weights)
        self.symmetric = symmetric or asymmetry(to_host(K)) <= (1e-6 if ridge else 1e-14)
        if ridge and not self.symmetric:
            raise IndefiniteKernelError

    def path(self, y: np.ndarray, penalties: np.ndarray | None = None) -> Path:
        """Solutions at the given penalties, or along a grid that follows the spectrum.

        The problem keeps one decomposition for all calls. Residuals have a row for each row of K,
        and new rows get every prediction from `K_new @ path.coef + path.intercept[:, None]`.
        """
        route = self._spectral
        if penalties is None:
            return scan(lambda grid: self._evaluate(route, y, grid), route.top, route.floor)
        return self._evaluate(route, y, np.maximum(penalties, route.resolution))

    def fit(self, y: np.ndarray, penalties: np.ndarray | None = None) -> tuple[Fit, np.ndarray]:
        """The best fit by the cheapest route, and each row's prediction when it is left out."""
        with suppress(np.linalg.LinAlgError, IndefiniteKernelError):
            if (found := self._fit_directly(y, penalties)) is not None:
                return found
        return self.select(y, penalties)

    def select(self, y: np.ndarray, penalties: np.ndarray | None = None) -> tuple[Fit, np.ndarray]:
        """`fit` through the kept decomposition, for a caller with many targets in turn."""
        fit, held_out = self._best(self.path(y, penalties), y)
        if self.ridge and self.fit_intercept:
            # A constant left in y has coefficients of 1 / mu, which cancel only to rounding.
            again = self._evaluate(self._spectral, y, np.array([fit.penalty]), False, fit.intercept)
            fit = fit._replace(coef=again.coef[0], intercept=again.intercept[0])
        return fit, held_out

    def solve(self, y: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(coef, intercept, fitted values) at one penalty, in O(n^2)."""
        path = self._evaluate(self._spectral, y, np.array([penalty]), leave_out=False)
        coef, intercept = path.coef[0], path.intercept[0]
        return coef, intercept, to_host(self.K @ placed_like(coef, self.K))[self.owners] + intercept

    @property
    def coef_weights(self) -> np.ndarray:
        """The coefficient penalty is mu sum coef_weights alpha^2."""
        return 1 / self.merged_weights

    @property
    def group_numbers(self) -> np.ndarray:
        """A number for each row of the targets, equal for rows that are left out together."""
        numbers = np.empty(len(self.K), np.intp)
        for members in self._groups:
            numbers[members] = members[:, :1]
        return numbers[self.owners]

    @cached_property
    def _weighted(self) -> Array:
        if (self.merged_weights == 1).all():
            return self.K
        roots = placed_like(np.sqrt(self.merged_weights), self.K)
        weighted = self.K * roots
        weighted *= roots[:, None]
        return weighted

    @cached_property
    def _spectral(self) -> SpectralRoute:
        return SpectralRoute(
            self._low_rank or decomposed(self._weighted, self.symmetric), self.ridge
        )

    @cached_property
    def _low_rank(self) -> Decomposition | None:
        return of_low_rank(self._weighted) if self.symmetric else None

    @cached_property
    def _groups(self) -> list[np.ndarray]:
        return near_repeat_groups(self.K, self.symmetric)

    def _fit_directly(self, y: np.ndarray, penalties: Any) -> tuple[Fit, np.ndarray] | None:
        """A few penalties by Cholesky, or None where the decomposition is cheaper or needed."""
        if len(self.K) <= _SCAN_ROWS if penalties is None else len(penalties) > _FEW_PENALTIES:
            return None
        if self._low_rank is not None:
            return None
        route = CholeskyRoute(self._weighted, self.symmetric, self.ridge)
        evaluate = partial(self._evaluate, route, y)
        if penalties is not None:
            if penalties.min() < route.floor:
                return None
            return self._best(reduce(Path.joined, map(evaluate, penalties[:, None])), y)
        s = np.sqrt(self.merged_weights)[:, None]
        pilot = pilot_path(route, s * self._merged(y), s / np.linalg.norm(s) * self.fit_intercept)
        if (walk := descend(evaluate, pilot, self._lowest_step(route))) is None:
            return None
        (fit, held_out), penalty = self._best(walk[0], y), walk[1]
        if penalty != fit.penalty:  # so near that the residuals serve for it too
            last = evaluate(np.array([penalty]), leave_out=False)
            fit = fit._replace(coef=last.coef[0], intercept=last.intercept[0], penalty=penalty)
        return fit, held_out

    def _lowest_step(self, route: CholeskyRoute) -> float:
        """The least penalty that a walk may visit.

        A wide kernel gains one polynomial degree at a time, so far down its spectrum the scores
        have several minima, and the nearest may be a poor one.
        """
        values = to_host(self.K[placed_like(route.row_order[::16], self.K)])
        if values.std() > _WIDE * abs(values.mean()):
            return route.floor
        return route.trace * _WIDE_DEPTH ** (1 if self.ridge else 2)

    def _merged(self, y: np.ndarray) -> np.ndarray:
        sums = [np.bincount(self.owners, self.weights * column) for column in y.T]
        return np.stack(sums, axis=1) / self.merged_weights[:, None]

    def _best(self, path: Path, y: np.ndarray) -> tuple[Fit, np.ndarray]:
        best = path.best
        coef, intercept = path.coef[best].copy(), path.intercept[best].copy()
        fit = Fit(coef, intercept, float(path.penalties[best]), path.penalties, path.scores)
        return fit, (self._merged(y) - path.residuals[best])[self.owners]

    def _evaluate(
        self,
        route: SpectralRoute | CholeskyRoute,
        y: np.ndarray,
        penalties: np.ndarray,
        leave_out: bool = True,
        offset: np.ndarray | None = None,
    ) -> Path:
        shares = self.weights / self.weights.sum()
        means = shares @ y
        offset = means * self.fit_intercept if offset is None else offset
        y = y - offset
        merged = self._merged(y)
        s = np.sqrt(self.merged_weights)[:, None]
        groups = self._groups if leave_out else []
        v, coef, blocks = route.inverse(penalties, np.hstack([s * merged, s]), groups)

        # A free intercept takes u u' off B, for u = B s / sqrt(s' B s); a is K' u.
        u, a = v[..., -1:], coef[..., -1:]
        unit = (s.T @ u) ** -0.5 if self.fit_intercept else np.zeros((len(penalties), 1, 1))
        u, a = u * unit, a * unit
        along = u.mT @ (s * merged)
        v, coef = v[..., :-1] - u * along, coef[..., :-1] - a * along

        residuals, usable = np.zeros_like(v), np.ones(len(penalties), bool)
        for index, matrices in zip(groups, blocks, strict=True):
            parts = (values[:, index] for values in (v, coef, u, a))
            residuals[:, index], sound = _left_out_residuals(matrices, *parts)
            usable &= sound
        residuals /= s
        residuals[~usable] = merged  # those of a model that has learned nothing
        errors = (self.merged_weights / self.weights.sum()) @ residuals**2
        errors += shares @ (y - merged[self.owners]) ** 2
        scores = relative_error(errors, means, shares @ (y - shares @ y) ** 2)
        intercept = offset + (along * unit)[:, 0]
        return Path(penalties, np.where(usable, scores, np.inf), s * coef, intercept, residuals)


def _left_out_residuals(
    blocks: list[np.ndarray], v: np.ndarray, coef: np.ndarray, u: np.ndarray, a: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's residuals under the fit without it, and at which penalties all are sound.

    Kernel ridge has B^-1 v. Coefficient regression loses the group's basis functions as well,
    and has (B + C T^-1 C')^-1 (v + C T^-1 alpha).
    """
    B, sound = blocks[0] - u * u.mT, np.ones(len(v), bool)
    if len(blocks) > 1:
        C, T = blocks[1] - u * a.mT, blocks[2] + a * a.mT
        inverse, sound = _checked_inverse(T, T)
        gain = _matmul(C, inverse)
        B, v = B + _matmul(gain, C.mT), v + _matmul(gain, coef)
    inverse, also_sound = _checked_inverse(B, blocks[0])
    return _matmul(inverse, v), sound & also_sound


def _checked_inverse(blocks: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses of positive definite blocks, whose rounding errors scale with `sources`."""
    size = sources.diagonal(0, -2, -1).max(axis=-1, keepdims=True)
    identity = np.eye(blocks.shape[-1])
    blocks = blocks + 1e-15 * size[..., None] * identity
    if blocks.shape[-1] == 1:
        inverse = 1 / blocks
    else:  # `inv` would raise on a singular block, where a negative one is only found unsound
        singular = np.linalg.slogdet(blocks)[0] == 0
        inverse = np.linalg.inv(np.where(singular[..., None, None], -identity, blocks))
    condition = inverse.diagonal(0, -2, -1) * size
    return inverse, ((condition > 0) & (condition < _WORST_CONDITION)).all(axis=(1, 2))


def _matmul(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left * right if left.shape[-1] == 1 else left @ right  # matmul crawls on 1 x 1 blocks
