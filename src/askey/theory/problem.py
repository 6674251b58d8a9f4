"""A kernel and a process together: the theorem's constants, and the errors that it bounds."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from ..datasets import DriftingProcess
from ..kernels import Frozen
from ..kernels.validation import checked_number
from ..models.coefficient import CoefficientRegressor
from .bounds import Constants, ErrorParts, best_theta
from .induced import InducedKernel, RegularizationPath, RegularTarget
from .quadrature import gauss_rule, product_grid


class Problem:
    """Learning the target of `process` with `kernel`.

    Parameters
    ----------
    kernel, process, n_nodes : as for `InducedKernel`.
    r : if given, the process's target is replaced by one of this regularity. The errors can be
        computed for any target, but the bounds need r.

    Attributes
    ----------
    process : with the target in use.
    induced : the `InducedKernel`.
    """

    def __init__(
        self,
        kernel: Any,
        process: DriftingProcess | None = None,
        *,
        r: float | None = None,
        n_nodes: int | None = None,
    ) -> None:
        self.r, self.process = r, process or DriftingProcess()
        self.induced = InducedKernel(kernel, self.process, n_nodes=n_nodes)
        if r is not None:
            self.process = replace(self.process, target=self.induced.target(r))
        self._rho = self.induced.rule
        self._nu = gauss_rule(self.process.start, self.process.n_features, self.induced.n_nodes)
        self._truth = self.process.noiseless(self._rho.nodes)
        self._settled = self.induced.path(self._rho, self._truth)
        self._latest = 0.0, self._settled

    def fit(
        self, T: int, lam: float | str, *, theta: float | None = None, random_state: Any = None
    ) -> CoefficientRegressor:
        """The paper's estimator, exact and without an intercept, on T new rows. It costs O(T^3).

        `lam` is a number, "auto" or "schedule". By default the schedule has the best theta for r.
        """
        model = CoefficientRegressor(
            Frozen(self.induced.kernel), lam, fit_intercept=False, centers="all"
        )
        if lam == "schedule":
            model.theta = best_theta(self._target().r) if theta is None else theta
        return model.fit(*self.process.sample(T, random_state))

    def errors(self, model: Any, T: int) -> ErrorParts:
        """The error of a model that `fit` gave for T rows, and its three parts."""
        fitted, norm = model.predict(self._rho.nodes), self._rho.norm
        drifted, settled = self._drifted(T).at(model.lam_), self._settled.at(model.lam_)
        return ErrorParts(
            sample=norm(fitted - drifted),
            measure=norm(drifted - settled),
            regularization=norm(settled - self._truth),
            total=norm(fitted - self._truth),
        )

    def measure_error(self, T: int, lam: float) -> float:
        """|f_(lam, rho_bar) - f_(lam, rho)|. No sample enters it, so any T is cheap."""
        return self._rho.norm(self._drifted(T).at(lam) - self._settled.at(lam))

    def regularization_error(self, lam: float) -> float:
        """|f_(lam, rho) - f_rho|."""
        return self._rho.norm(self._settled.at(lam) - self._truth)

    def constants(self, s: float = 1.0) -> Constants:
        """The theorem's constants for the Hoelder exponent s, with 0 <= s <= 1.

        Suprema are taken over an even grid, so they may fall slightly short. C_1 is the integral of
        |nu - rho|, which bounds their distance in the dual of every Hoelder space.
        """
        if not 0 <= checked_number("s", s) <= 1:
            raise ValueError(f"s must lie in [0, 1], got {s!r}.")
        target, process, rho = self._target(), self.process, self._rho
        ends = [*process.limit.support(), *process.start.support()]
        axis = np.linspace(min(ends), max(ends), self.induced.n_nodes)
        grid = product_grid(axis, process.n_features)
        gaps = pdist(grid) ** s
        features, K = self.induced.features(grid), self.induced.kernel(grid, grid)
        limit, start = (law.pdf(rho.nodes).prod(axis=1) for law in (process.limit, process.start))
        surplus = rho.weights[limit > start] @ (1 - start[limit > start] / limit[limit > start])
        return Constants(
            r=target.r,
            C_r=target.source_norm,
            k=float(np.linalg.norm(features, axis=1).max()),
            k_s=float((pdist(features) / gaps).max()),
            h=max(float((pdist(side, "chebyshev") / gaps).max()) for side in (K, K.T)),
            M=self._moment_bound(),
            C_1=float(2 * surplus),
            a=process.drift,
        )

    def _target(self) -> RegularTarget:
        if self.r is None:
            raise ValueError("The target's regularity is unknown: build the Problem with r.")
        assert isinstance(self.process.target, RegularTarget)
        return self.process.target

    def _drifted(self, T: int) -> RegularizationPath:
        """The path under rho_bar. The latest is kept, since studies repeat one T many times."""
        share, latest = self.process.mean_marginal(T).share, self._latest
        if share != latest[0]:
            law = self._rho.mixed(self._nu, share)
            latest = self._latest = share, self.induced.path(law, self.process.noiseless(law.nodes))
        return latest[1]

    def _moment_bound(self) -> float:
        """The root of the greatest E y_t^2, which is monotone in t and so is found at an end."""
        process = self.process
        noise = process.noise_scale * process.noise_law.std() if process.noise_scale else 0.0
        if not np.isfinite(noise):
            raise ValueError(
                f"The bounds need a finite variance: tail={process.tail} must exceed 2."
            )
        ends = (self._rho.mixed(self._nu, process.drift), self._rho)
        return float(np.hypot(max(law.norm(process.noiseless(law.nodes)) for law in ends), noise))
