"""Support vector regression."""

from functools import partial
from typing import Any, Self

import numpy as np

from ..arrays import Array
from ..solvers.svm import problems
from ._base import all_or_nothing
from ._dask import blockwise
from ._scores import Regressor
from ._svm import DEFAULT_CACHE_MEGABYTES, SupportVectorModel, Training


class _Regressor(Regressor, SupportVectorModel):
    C: float

    def _solve(self, training: Training, y: np.ndarray, bounds: np.ndarray) -> problems.Machine:
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on rows X, or on their kernel matrix if the kernel is "precomputed"."""
        self._check_parameters()
        X, y, weights = self._validate_training(X, y, sample_weight)
        training = self._prepare(X, weights)
        bounds = self._bounds(self.C, weights[training.kept])
        self._store_single(training, self._solve(training, y[training.kept], bounds))
        return self

    @blockwise
    def predict(self, X: Any) -> Array:
        return self._decision_values(self._validate_rows(X))[:, 0]


class SVR(_Regressor):
    """Epsilon-support vector regression, as `sklearn.svm.SVR`, on any kernel that `SVC` takes."""

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = DEFAULT_CACHE_MEGABYTES,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self._keep_parameters(locals())

    def _solve(self, training: Training, y: np.ndarray, bounds: np.ndarray) -> problems.Machine:
        gram, settings = training.gram, training.settings
        solve = partial(problems.epsilon_regression, gram, y, bounds, self.epsilon, settings)
        return self._warm_started(None, bounds, solve)


class NuSVR(_Regressor):
    """Nu-support vector regression, as `sklearn.svm.NuSVR`, on any kernel that `SVC` takes."""

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = DEFAULT_CACHE_MEGABYTES,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self._keep_parameters(locals())

    def _solve(self, training: Training, y: np.ndarray, bounds: np.ndarray) -> problems.Machine:
        return problems.nu_regression(training.gram, y, bounds, self.nu, training.settings)
