"""Fitting one candidate, and its values on new rows."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, spans
from ..kernels import Frozen, Kernel, Sample
from ..kernels.tiles import Basis
from ..models.coefficient import CoefficientRegressor
from ..models.kernel_ridge import KernelRidgeCV
from ..models.svc import SVC
from ..solvers.conjugate import solve_ridge
from ..solvers.exact import ExactProblem
from ..solvers.huber import fit_huber
from ..solvers.linalg import Cholesky, add_to_diagonal
from ..solvers.multiclass import pairs
from .families import Candidate, Family, build_kernel
from .sharing import Distances, SharedFits
from .sizes import Size

_SHARED_BYTES = 2**28
_TOL = 0.01  # moves decision values far less than the choice of rows does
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

    `targets` are the least-squares targets; the SVM reads each row's class from them.
    """

    def __init__(self, families: list[Family], names: Any, seed: int, shared: bool) -> None:
        self.families, self.names, self.seed = families, names, seed
        self.fits = SharedFits(_SHARED_BYTES) if shared else None
        self.distances = Distances()
        self._key: Any = None

    def fit(
        self, candidate: Candidate, X: Array, targets: np.ndarray, size: Size
    ) -> SVC | Expansion:
        """On the first `size.rows` rows."""
        X, targets = (
            (X, targets) if size.rows == len(targets) else (X[: size.rows], targets[: size.rows])
        )
        key = (candidate._replace(learner="", penalty=0), X.shape)
        if key != self._key:
            sample = Sample.of(X, names=self.names)
            kernel = build_kernel(candidate, self.families[candidate.family], sample)
            self._key, self._kernel = key, Frozen(kernel.fit_sample(sample))
        kernel, learner = self._kernel, candidate.learner
        if learner == "svm":
            svc = SVC(kernel=kernel, C=candidate.C, tol=_TOL, decision_function_shape="ovo")
            labels = targets.argmax(1) if targets.shape[1] > 1 else (targets[:, 0] > 0).astype(int)
            return svc.fit(X, labels) if self.fits is None else self.fits.fit(key, svc, X, labels)
        if learner == "ridge" and size.centers is None:
            # KernelRidgeCV would also invert the matrix, for a leave-one-out score of no use here.
            means = targets.mean(0)
            if size.iterative:
                coef = solve_ridge(kernel, X, targets - means, candidate.alpha)
            else:
                K = add_to_diagonal(self.distances.block(kernel, X, X), candidate.alpha)
                coef = Cholesky(K).solve(targets - means)
            return Expansion(kernel.kernel, X, coef, means)
        if learner == "huber" and size.centers is None:
            # Not the estimator, which would warn of early stops that held-out rows judge anyway.
            fit = fit_huber(ExactProblem(kernel(X), symmetric=kernel.symmetric), targets, None).fit
            return Expansion(kernel.kernel, X, fit.coef, fit.intercept)
        options: dict[str, Any] = {"centers": size.centers or "all", "random_state": self.seed}
        model: KernelRidgeCV | CoefficientRegressor
        if learner == "ridge":
            model = KernelRidgeCV(kernel, candidate.alpha, **options)
        else:
            loss = "huber" if learner == "huber" else "squared"
            model = CoefficientRegressor(kernel, loss=loss, **options)
        model.fit(X, targets)
        return Expansion(
            kernel.kernel, model.centers_, model.dual_coef_, np.asarray(model.intercept_)
        )
