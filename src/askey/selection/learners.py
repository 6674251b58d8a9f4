"""Fitting one candidate, and its values on new rows."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..arrays import Array, spans
from ..kernels import Frozen, Kernel, Sample
from ..kernels.tiles import Basis
from ..models.coefficient import CoefficientRegressor
from ..models.kernel_ridge import KernelRidgeCV
from ..models.svc import SVC
from ..solvers.least_squares.exact import ExactProblem
from ..solvers.least_squares.huber import fit_huber
from ..solvers.svm.multiclass import pairs
from .families import Candidate, Family, build_kernel
from .ridge import exact_ridge, iterative_ridge
from .sharing import Distances, SharedFits
from .sizes import Size
from .views import Examples

_SHARED_BYTES = 2**28
_RIDGE_TOL, _NOISE_SHARE = 5e-3, 0.04
_SVM_TOL = 0.01  # moves decision values far less than the choice of rows does
# So few rows cost no more to solve exactly, and then a weight of 2 is a repeated row to the digit.
_TINY_ROWS, _TINY_TOL = 64, 1e-10
_CORNER = 10.0  # how sharply a least-squares probability bends towards zero
_PAIR_VALUES = 2**20


@dataclass(eq=False)
class Expansion:
    """f(x) = kernel(x, centers) @ coef + intercept, with a column for each target."""

    kernel: Kernel
    centers: Array
    coef: np.ndarray
    intercept: np.ndarray

    def __post_init__(self) -> None:
        self._basis = Basis(self.kernel, self.centers)

    def at(self, X: Array) -> np.ndarray:
        return self._basis.product(X, self.coef) + self.intercept


def values_of(model: SVC | Expansion, X: Array, n_classes: int | None) -> np.ndarray:
    """(rows, targets) or, given `n_classes`, scores that are about half of log probabilities."""
    if isinstance(model, SVC):
        return _closest_contests(model, X, n_classes or 0)
    values = model.at(X)
    if n_classes is None:
        return values
    values = values if values.shape[1] == n_classes else np.hstack([-values, values])
    # Least squares estimates 2 p - 1, and may stray below p = 0.
    return np.log(np.logaddexp(0, np.maximum(_CORNER * (values + 1) / 2, -50))) / 2


def _closest_contests(model: SVC, X: Array, n_classes: int) -> np.ndarray:
    """Each class's least decision value against any other, or -1 if the SVM has not seen it."""
    scores = np.full((n_classes, X.shape[0]), -1.0)
    numbers, signs = _contests(len(model.classes_))
    for span in spans(X.shape[0], _PAIR_VALUES / numbers.size):
        values = model.decision_function(X[span]).T
        values = -values[None] if values.ndim == 1 else np.ascontiguousarray(values)
        scores[model.classes_, span] = (signs * values[numbers]).min(1)
    return scores.T


@cache
def _contests(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """For each class, the numbers of its pairs, and the signs that turn their values its way."""
    side, numbers = np.divmod(np.argsort(pairs(n_classes), None), n_classes * (n_classes - 1) // 2)
    return numbers.reshape(n_classes, -1), (1.0 - 2 * side).reshape(n_classes, -1, 1)


class Fitter:
    """Fits candidates in turn. With `shared`, all on one fold, and each is used before the next.

    `noise` is the held-out error to expect, which an iterative solver has to stay well below.
    """

    def __init__(
        self, families: list[Family], names: Any, seed: int, shared: bool, noise: float
    ) -> None:
        self.families, self.names, self.seed, self.noise = families, names, seed, noise
        self.fits = SharedFits(_SHARED_BYTES) if shared else None
        self.distances = Distances()
        self._key: Any = None

    def fit(self, candidate: Candidate, examples: Examples, size: Size) -> SVC | Expansion:
        """On the first `size.rows` examples. An SVM reads the classes from the targets."""
        examples = examples.first(size.rows)
        key = (candidate._replace(learner="", penalty=0), examples.X.shape)
        if key != self._key:
            sample = Sample.of(examples.X, examples.weights, self.names)
            kernel = build_kernel(candidate, self.families[candidate.family], sample)
            self._key, self._kernel = key, kernel.fit_sample(sample)
        if candidate.learner == "svm":
            return self._svm(candidate.C, examples)
        if size.centers is None and candidate.learner == "ridge":
            return self._ridge(candidate.alpha, examples, size.iterative)
        if size.centers is None and candidate.learner == "huber":
            return self._huber(examples)
        return self._by_estimator(candidate, examples, size.centers or "all")

    def _svm(self, C: float, examples: Examples) -> SVC:
        X, targets, weights = examples
        tol = _SVM_TOL if len(weights) > _TINY_ROWS else _TINY_TOL * max(C, 1)
        svc = SVC(kernel=Frozen(self._kernel), C=C, tol=tol, decision_function_shape="ovo")
        labels = targets.argmax(1) if targets.shape[1] > 1 else (targets[:, 0] > 0).astype(int)
        if self.fits is None:
            return svc.fit(X, labels, weights)
        return self.fits.fit(self._key, svc, X, labels, sample_weight=weights)

    def _ridge(self, alpha: float, examples: Examples, iterative: bool) -> Expansion:
        (X, targets, weights), kernel = examples, self._kernel
        if iterative:
            tol = min(_RIDGE_TOL, _NOISE_SHARE * self.noise)
            return Expansion(kernel, X, *iterative_ridge(kernel, X, targets, weights, alpha, tol))
        K = self.distances.block(kernel, X, X)
        return Expansion(kernel, X, *exact_ridge(K, targets, weights, alpha))

    def _huber(self, examples: Examples) -> Expansion:
        """The estimator would warn of early stops, which held-out rows judge here anyway."""
        (X, targets, weights), kernel = examples, self._kernel
        problem = ExactProblem(kernel(X), weights, symmetric=kernel.symmetric)
        fit = fit_huber(problem, targets, None).fit
        return Expansion(kernel, X, fit.coef, fit.intercept)

    def _by_estimator(self, candidate: Candidate, examples: Examples, centers: Any) -> Expansion:
        kernel, options = Frozen(self._kernel), {"centers": centers, "random_state": self.seed}
        model: Any
        if candidate.learner == "ridge":
            model = KernelRidgeCV(kernel, candidate.alpha, **options)
        else:
            loss = "huber" if candidate.learner == "huber" else "squared"
            model = CoefficientRegressor(kernel, loss=loss, **options)
        model.fit(*examples)
        return Expansion(self._kernel, model.centers_, model.dual_coef_, model.intercept_)
