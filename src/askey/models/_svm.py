"""What the support vector estimators share: parameters, preparing a fit, and decision values."""

import sys
import warnings
from collections.abc import Callable, Hashable
from contextlib import suppress
from math import isfinite
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from ..arrays import Array, is_float32, placed_like, to_dense, to_host
from ..kernels import Kernel, Linear, resolve_kernel
from ..kernels.matrix import NonFiniteKernelError
from ..kernels.tiles import Basis
from ..solvers.svm.dual import Settings
from ..solvers.svm.gram import Gram
from ..solvers.svm.problems import Earlier, Machine, Summary
from ._base import KernelModel
from ._reuse import Reuse

DEFAULT_CACHE_MEGABYTES = 512

_POSITIVE = (
    "a positive finite number",
    lambda x: isinstance(x, Real) and float(x) > 0 and isfinite(x),
)
_NOT_NEGATIVE = ("a finite number of at least 0", lambda x: x == 0 or _POSITIVE[1](x))
_BOOLEAN = ("True or False", lambda x: isinstance(x, Integral | np.bool_) and x in (0, 1))
_RULES: dict[str, tuple[str, Any]] = {
    "C": ("a positive number", lambda x: isinstance(x, Real) and float(x) > 0),
    "nu": ("a number in (0, 1]", lambda x: _POSITIVE[1](x) and x <= 1),
    "epsilon": _NOT_NEGATIVE,
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "shrinking": _BOOLEAN,
    "break_ties": _BOOLEAN,
    "max_iter": (
        "a whole number of at least -1",
        lambda x: isinstance(x, Integral) and int(x) >= -1,
    ),
    "decision_function_shape": ("'ovr' or 'ovo'", lambda x: x in ("ovr", "ovo")),
    "gamma": (
        "'scale', 'auto' or a number of at least 0",
        lambda x: x in ("scale", "auto") or _NOT_NEGATIVE[1](x),
    ),
    "degree": ("a whole number of at least 0", lambda x: isinstance(x, Integral) and int(x) >= 0),
    "coef0": ("a finite number", lambda x: isinstance(x, Real) and isfinite(x)),
}
_LARGEST_BOUND = 1e30  # stands for C = infinity, so that a step along a flat direction ends


class Training(NamedTuple):
    """The rows of positive weight, by their numbers in X, and their kernel."""

    X: Array
    kept: np.ndarray
    kernel: Kernel
    gram: Gram
    settings: Settings


class SupportVectorModel(KernelModel):
    """Decision values are kernel_(X, support vectors) @ coefficients + intercept_."""

    gamma: Any
    degree: int
    coef0: float
    tol: float
    cache_size: float
    shrinking: bool
    max_iter: int
    verbose: Any
    _reuse: Reuse | None = None
    _scans_a_given_matrix = True

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _new_kernel(self) -> Kernel:
        return resolve_kernel(self.kernel, gamma=self.gamma, degree=self.degree, coef0=self.coef0)

    def _check_parameters(self) -> None:
        for name, value in vars(self).items():
            if name in _RULES and (np.ndim(value) or not _RULES[name][1](value)):
                raise ValueError(
                    f"The {name!r} parameter of {type(self).__name__} must be {_RULES[name][0]}. "
                    f"Got {value!r} instead."
                )

    def _settings(self) -> Settings:
        progress = self._say if self.verbose else None
        return Settings(self.tol, self.max_iter, self.cache_size * 2**20, self.shrinking, progress)

    def _say(self, message: str) -> None:
        sys.stdout.write(f"[{type(self).__name__}] {message}\n")
        sys.stdout.flush()

    def _prepare(self, X: Array, weights: np.ndarray) -> Training:
        reuse = self._reuse or Reuse()
        if reuse.training is None:
            reuse.training = self._new_training(X, weights, reuse.make_gram)
        return reuse.training

    def _new_training(self, X: Array, weights: np.ndarray, make_gram: Any) -> Training:
        settings, kept = self._settings(), np.flatnonzero(weights)
        if settings.progress:
            self._say(f"fitting {len(kept):,} rows")
        if self._is_precomputed():
            kernel = self._fitted_kernel(X)
            gram = Gram.of(kernel, X, settings.memory).restricted(kept)
        else:
            rows = X if len(kept) == len(weights) else X[placed_like(kept, X)]
            kernel = self._fitted_kernel(rows, weights[kept])
            gram = make_gram(kernel, rows, settings.memory)
        return Training(X, kept, kernel, gram, settings)

    def _warm_started(
        self, problem: Hashable, bounds: np.ndarray, solve: Callable[[Any], Machine]
    ) -> Machine:
        """`solve(earlier)`, with the same problem's solution at another C where a search has one.

        An indefinite kernel starts afresh, since its solution would depend on the start.
        """
        if self._reuse is None or not self._reuse.training.kernel.positive_definite:
            return solve(None)
        machine = solve(self._reuse.solved.get(problem))
        self._reuse.solved[problem] = Earlier(machine, bounds)
        return machine

    @staticmethod
    def _bounds(C: float, weights: np.ndarray) -> np.ndarray:
        return min(C, _LARGEST_BOUND) * weights

    def _store(
        self, training: Training, summary: Summary, support: np.ndarray, dual_coef: np.ndarray
    ) -> None:
        """Set the fitted attributes. `support` counts among the kept rows."""
        X, kernel = training.X, training.kernel
        self.support_ = training.kept[support].astype(np.int32)
        centers = kernel.centers(X, training.kept[support])
        self.support_vectors_ = np.empty((0, 0)) if self._is_precomputed() else to_host(centers)
        self.dual_coef_ = sparse.csr_matrix(dual_coef) if sparse.issparse(X) else dual_coef
        self.intercept_, self.shape_fit_ = np.atleast_1d(summary.intercept), tuple(X.shape)
        self.kernel_ = kernel
        self._basis = Basis(kernel, to_host(centers))
        self._coefficients = self._coefficient_matrix(dual_coef)
        self._float32_suffices = bool(np.all(summary.float32_suffices))
        self._report(summary)

    def _store_single(self, training: Training, machine: Machine) -> None:
        support = np.flatnonzero(machine.coef)
        self.n_support_ = np.array([len(support)], dtype=np.int32)
        self.n_iter_: Any = machine.solution.iterations
        self._store(training, machine.summary(), support, machine.coef[None, support])

    def _coefficient_matrix(self, dual_coef: np.ndarray) -> Array:
        """(support vectors, decision values)."""
        return dual_coef.T

    def _report(self, summary: Summary) -> None:
        gap, iterations = np.max(summary.gap), np.atleast_1d(summary.iterations).astype(int)
        self.fit_status_ = int(not np.all(summary.converged))
        if self.verbose:
            self._say(
                f"finished: gap {max(gap, 0):.3g} after {iterations.sum():,} iterations, "
                f"{len(self.support_):,} support vectors"
            )
        if self.fit_status_:
            reason = "float64 or the work limit can take it no further"
            if self.max_iter in iterations:
                reason = f"max_iter={self.max_iter}"
            remedy = "lower C" if hasattr(self, "C") else "raise nu"
            warnings.warn(
                f"Solver terminated early ({reason}).  Consider pre-processing your data with "
                f"StandardScaler or MinMaxScaler. The KKT gap is {gap:.3g} against "
                f"tol={self.tol:g}; if scaling does not close it, {remedy}.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _decision_values(self, X: Array) -> Array:
        """(rows, machines) for validated rows, in their library and on their device."""
        values = None
        if self._float32_suffices and is_float32(X):
            with suppress(NonFiniteKernelError):  # float64 may still hold it
                values = self._basis.product(X, self._coefficients, np.float32)
        if values is None:
            values = self._basis.product(X, self._coefficients, np.float64)
        values += placed_like(self.intercept_, values)
        return values

    @property
    def coef_(self) -> Array:
        """The weight of each feature in each machine, for the linear kernel only."""
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._coefficients.T @ self.support_vectors_
        if sparse.issparse(self.support_vectors_):
            coef = sparse.csr_matrix(coef)
            coef.data.flags.writeable = False
        else:
            coef = to_dense(coef)
            coef.flags.writeable = False
        return coef
