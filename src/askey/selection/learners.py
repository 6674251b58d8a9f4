"""Fitting one candidate, and its values on new rows."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, spans
from ..kernels import Frozen, Kernel, Sample
from ..kernels.tiles import Basis
from ..models.coefficient import CoefficientRegressor
from ..models.kernel_ridge import KernelRidgeCV
from ..models.svc import SVC
from ..solvers.least_squares.conjugate import solve_ridge
from ..solvers.least_squares.exact import ExactProblem
from ..solvers.least_squares.huber import fit_huber
from ..solvers.least_squares.linalg import Cholesky, add_to_diagonal
from ..solvers.svm.multiclass import pairs
from .families import Candidate, Family, build_kernel
from .sharing import Distances, SharedFits
from .sizes import Size

_SHARED_BYTES = 2**28
_RIDGE_TOL, _NOISE_SHARE = 5e-3, 0.04
_SVM_TOL = 0.01  # moves decision values far less than the choice of rows does
_CORNER = 10.0  # how sharply a least-squares probability bends towards zero
_PAIR_VALUES = 2**21


class Expansion(NamedTuple):
    """f(x) = kernel(x, centers) @ coef + intercept, with a column for each target."""

    kernel: Kernel
    centers: Array
    coef: np.ndarray
    intercept: np.ndarray

    def at(self, X: Array) -> np.ndarray:
        return Basis(self.kernel, self.centers).product(X, self.coef) + self.intercept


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
    first, second = pairs(len(model.classes_))
    for span in spans(X.shape[0], _PAIR_VALUES / len(first)):
        values = model.decision_function(X[span]).T
        values = -values[None] if values.ndim == 1 else np.ascontiguousarray(values)
        for at, label in enumerate(model.classes_):
            ahead = values[first == at].min(0, initial=np.inf)
            scores[label, span] = np.minimum(ahead, -values[second == at].max(0, initial=-np.inf))
    return scores.T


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

    def fit(
        self, candidate: Candidate, X: Array, targets: np.ndarray, size: Size
    ) -> SVC | Expansion:
        """On the first `size.rows` rows. An SVM reads the classes from the targets."""
        if size.rows < len(targets):
            X, targets = X[: size.rows], targets[: size.rows]
        key = (candidate._replace(learner="", penalty=0), X.shape)
        if key != self._key:
            sample = Sample.of(X, names=self.names)
            kernel = build_kernel(candidate, self.families[candidate.family], sample)
            self._key, self._kernel = key, kernel.fit_sample(sample)
        if candidate.learner == "svm":
            return self._svm(candidate.C, X, targets)
        if size.centers is None and candidate.learner == "ridge":
            return self._ridge(candidate.alpha, X, targets, size.iterative)
        if size.centers is None and candidate.learner == "huber":
            return self._huber(X, targets)
        return self._by_estimator(candidate, X, targets, size.centers or "all")

    def _svm(self, C: float, X: Array, targets: np.ndarray) -> SVC:
        svc = SVC(kernel=Frozen(self._kernel), C=C, tol=_SVM_TOL, decision_function_shape="ovo")
        labels = targets.argmax(1) if targets.shape[1] > 1 else (targets[:, 0] > 0).astype(int)
        return svc.fit(X, labels) if self.fits is None else self.fits.fit(self._key, svc, X, labels)

    def _ridge(self, alpha: float, X: Array, targets: np.ndarray, iterative: bool) -> Expansion:
        """KernelRidgeCV would also invert the matrix, for a leave-one-out score of no use here."""
        kernel, means = self._kernel, targets.mean(0)
        if iterative:
            tol = min(_RIDGE_TOL, _NOISE_SHARE * self.noise)
            coef = solve_ridge(kernel, X, targets - means, alpha, tol)
        else:
            K = add_to_diagonal(self.distances.block(kernel, X, X), alpha)
            coef = Cholesky(K).solve(targets - means)
        return Expansion(kernel, X, coef, means)

    def _huber(self, X: Array, targets: np.ndarray) -> Expansion:
        """The estimator would warn of early stops, which held-out rows judge here anyway."""
        problem = ExactProblem(self._kernel(X), symmetric=self._kernel.symmetric)
        fit = fit_huber(problem, targets, None).fit
        return Expansion(self._kernel, X, fit.coef, fit.intercept)

    def _by_estimator(
        self, candidate: Candidate, X: Array, y: np.ndarray, centers: Any
    ) -> Expansion:
        kernel, options = Frozen(self._kernel), {"centers": centers, "random_state": self.seed}
        model: Any
        if candidate.learner == "ridge":
            model = KernelRidgeCV(kernel, candidate.alpha, **options)
        else:
            loss = "huber" if candidate.learner == "huber" else "squared"
            model = CoefficientRegressor(kernel, loss=loss, **options)
        model.fit(X, y)
        return Expansion(self._kernel, model.centers_, model.dual_coef_, model.intercept_)
