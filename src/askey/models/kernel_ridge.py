"""Kernel ridge regression on the coefficient models' solvers."""

from typing import Any

import numpy as np

from ..kernels.validation import checked_number
from ._least_squares import LeastSquaresRegressor
from ._training import Objective, Trained


class KernelRidgeCV(LeastSquaresRegressor):
    """Kernel ridge with an intercept, and alpha by closed-form leave-one-out.

    f(x) = sum_j a_j K(x, c_j) + b minimises sum_t (f(x_t) - y_t)^2 + alpha a' K(c, c) a, so alpha
    means what it does in scikit-learn's `KernelRidge`. K must be positive semidefinite.

    Parameters
    ----------
    kernel : a kernel object, a name, a function f(X, Z) or "precomputed".
    alphas : "auto" for a grid that follows the spectrum, or one or more positive numbers.
    fit_intercept : whether to fit b, which is not penalised.
    centers : as for `CoefficientRegressor`. On centres, alpha comes from 4-fold validation.
    random_state : decides the centres and the folds.

    Attributes
    ----------
    kernel_, centers_, dual_coef_, intercept_ : the terms of f. Identical rows share a centre.
    alpha_ : the penalty used.
    alpha_grid_, alpha_scores_ : the values tried, and their out-of-sample squared error as a share
        of the target's variance.
    """

    def __init__(
        self,
        kernel: Any = "gaussian",
        alphas: Any = "auto",
        *,
        fit_intercept: bool = True,
        centers: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.kernel, self.alphas, self.fit_intercept = kernel, alphas, fit_intercept
        self.centers, self.random_state = centers, random_state

    def _objective(self, seed: int) -> Objective:
        alphas = None
        if not (isinstance(self.alphas, str) and self.alphas == "auto"):
            given = np.ravel(self.alphas).tolist() or [None]
            alphas = np.unique([checked_number("Each of alphas", a, above=0) for a in given])
        return Objective(lambda *_: alphas, self._has_intercept(), seed, ridge=True)

    def _store(self, trained: Trained) -> None:
        super()._store(trained)
        fit = trained.fit
        self.alpha_, self.alpha_grid_, self.alpha_scores_ = fit.penalty, fit.penalties, fit.scores
