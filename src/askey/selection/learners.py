"""Fitting one candidate, by a solver that suits its size, within a given amount of work."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, spans
from ..kernels import Frozen, Kernel, Sample
from ..kernels.tiles import Basis
from ..models.coefficient import CoefficientRegressor
from ..models.kernel_ridge import KernelRidgeCV
from ..models.svc import SVC
from ..solvers.linalg import Cholesky, add_to_diagonal
from ..solvers.multiclass import pairs
from .families import Candidate, Family, build_kernel
from .sharing import Distances, SharedFits

_EXACT_ROWS = {"ridge": 12_000, "coefficient": 4000, "huber": 4000}
_MOST_CENTERS = {"ridge": 4000, "coefficient": 3000, "huber": 2000}
_ROWS_PER_CENTER = 300  # past this, more centres help more than more rows do
_CUBES = {"ridge": 1 / 3, "coefficient": 10, "huber": 25}  # flops of an exact fit, over n^3
_PASSES = {"ridge": 1, "coefficient": 1.5, "huber": 4}  # flops on centres, over n m^2
_SHARED_BYTES = 2**28
_TOL = 0.01  # moves decision values far less than the choice of rows does
_PAIR_VALUES = 2**21


class Size(NamedTuple):
    """How large a fit is. `work` is in flops, or their equivalent in time."""

    rows: int
    centers: int | None  # None for an exact fit
    work: float


def size_within(learner: str, rows: int, features: float, support: float, work: float) -> Size:
    """The most accurate fit on at most `rows` rows that takes at most `work`, if there is one.

    `features` counts a row's stored values, and `support` is an SVM's share of support vectors.
    """
    entry = 100 + 2 * features

    def exact(n: int) -> Size:
        if learner == "svm":
            return Size(n, None, 3 * entry * support * n**2)
        return Size(n, None, _CUBES[learner] * n**3 + entry * n**2)

    def on_centers(m: int) -> Size:
        n = min(rows, _ROWS_PER_CENTER * m)
        return Size(n, m, (_PASSES[learner] * m + entry) * n * m + 6 * m**3)

    best = _largest(exact, min(rows, _EXACT_ROWS.get(learner, rows)), work)
    if learner != "svm" and best.rows < 0.8 * rows:
        streamed = _largest(on_centers, min(_MOST_CENTERS[learner], rows // 2), work)
        return streamed if streamed.work <= work and streamed.rows > 1.5 * best.rows else best
    return best


def _largest(size: Any, most: int, work: float) -> Size:
    while most > 100 and size(most).work > work:
        most = int(0.95 * most)
    return size(most)


class Expansion(NamedTuple):
    """f(x) = kernel(x, centers) @ coef + intercept, with a column for each target."""

    kernel: Kernel
    centers: Array
    coef: np.ndarray
    intercept: np.ndarray


def values_of(model: SVC | Expansion, X: Array, n_outputs: int) -> np.ndarray:
    """(rows, outputs). An SVM scores a class by its closest contest, and an unseen one -1."""
    if isinstance(model, Expansion):
        return Basis(model.kernel, model.centers).product(X, model.coef) + model.intercept
    scores = np.full((n_outputs, X.shape[0]), -1.0)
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

    `targets` are the least-squares targets; the SVM takes each row's largest as its class.
    """

    def __init__(self, families: list[Family], names: Any, seed: int, shared: bool) -> None:
        self.families, self.names, self.seed = families, names, seed
        self.fits = SharedFits(_SHARED_BYTES) if shared else None
        self.distances = Distances()
        self._key: Any = None

    def fit(
        self, candidate: Candidate, X: Array, targets: np.ndarray, centers: int | None = None
    ) -> SVC | Expansion:
        key = (candidate._replace(learner="", penalty=0), X.shape)
        if key != self._key:
            sample = Sample.of(X, names=self.names)
            kernel = build_kernel(candidate, self.families[candidate.family], sample)
            self._key, self._kernel = key, Frozen(kernel.fit_sample(sample))
        kernel, learner = self._kernel, candidate.learner
        if learner == "svm":
            svc = SVC(kernel=kernel, C=candidate.C, tol=_TOL, decision_function_shape="ovo")
            labels = targets.argmax(1)
            return svc.fit(X, labels) if self.fits is None else self.fits.fit(key, svc, X, labels)
        if learner == "ridge" and centers is None:
            # KernelRidgeCV would also invert the matrix, for a leave-one-out score of no use here.
            K = kernel(X) if self.fits is None else self.distances.block(kernel, X, X)
            means = targets.mean(0)
            coef = Cholesky(add_to_diagonal(K, candidate.alpha)).solve(targets - means)
            return Expansion(kernel.kernel, X, coef, means)
        options: dict[str, Any] = {"centers": centers or "all", "random_state": self.seed}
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
