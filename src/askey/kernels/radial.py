"""Kernels that depend on the distance between two rows."""

from math import exp, lgamma, pi, sqrt
from typing import Any

import numpy as np
from scipy import special

from .base import Kernel
from .formula import Formula, Rows, distance
from .sample import Sample
from .scales import GammaKernel, positive_or_one
from .validation import checked_number


class Radial(Kernel):
    """K(x, z) = profile(|x - z|). A subclass writes `profile` with NumPy, for an array r.

    Arithmetic, powers and `exp`, `log`, `log1p`, `sqrt`, `tanh`, `abs`, `minimum` and `maximum`
    run compiled. Any other function works too, on NumPy tiles.
    """

    symmetric = True
    metric = "euclidean"  # or "manhattan"

    def profile(self, r: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define profile(self, r).")

    def formula(self, rows: Rows) -> Any:
        r = distance(rows, self.metric)
        try:
            return self.profile(r)
        except (TypeError, AttributeError):  # it needs a real array; a true fault recurs on one
            return Formula(lambda tile: self.profile(tile.copy()), r)


class Gaussian(Radial, GammaKernel):
    """exp(-gamma |x - z|^2). By default gamma is 1 / (the summed column variance)."""

    positive_definite = True

    def natural_size(self, sample: Sample) -> float:
        return float(sample.variances.sum())

    def profile(self, r: Any) -> Any:
        return np.exp(-self._gamma * r**2)


class Exponential(Radial, GammaKernel):
    """exp(-gamma |x - z|). By default gamma is 1 / (the root mean square distance)."""

    positive_definite = True

    def natural_size(self, sample: Sample) -> float:
        return sqrt(2 * sample.variances.sum())

    def profile(self, r: Any) -> Any:
        return np.exp(-self._gamma * r)


class Laplacian(Exponential):
    """exp(-gamma |x - z|_1). By default gamma is 1 / (the summed standard deviation)."""

    metric = "manhattan"

    def natural_size(self, sample: Sample) -> float:
        return float(np.sqrt(sample.variances).sum())


class Matern(Radial):
    """The Matern kernel of smoothness nu, with scikit-learn's parameters.

    By default `length_scale` is the root of the summed column variance. nu = 0.5, 1.5, 2.5 and
    infinity have closed forms; the others call a Bessel function, which is far slower.
    """

    positive_definite = True

    def __init__(self, length_scale: float | None = None, nu: float = 1.5) -> None:
        self.length_scale, self.nu = length_scale, nu

    def learn(self, sample: Sample) -> None:
        if self.length_scale is None:
            self.length_scale_ = positive_or_one(sqrt(sample.variances.sum()))

    def formula(self, rows: Rows) -> Any:
        given = self.length_scale
        length = self.learned("length_scale_") if given is None else given
        r = distance(rows) / checked_number("length_scale", length, above=0)
        if self.nu == np.inf:
            return np.exp(-(r**2) / 2)
        t = sqrt(2 * checked_number("nu", self.nu, above=0)) * r
        if self.nu in (0.5, 1.5, 2.5):
            return np.exp(-t) * {0.5: 1, 1.5: 1 + t, 2.5: 1 + t + t**2 / 3}[self.nu]
        return Formula(self._bessel_form, t)

    def _bessel_form(self, t: np.ndarray) -> np.ndarray:
        nu, t = self.nu, t.astype(float)
        logarithm = (1 - nu) * np.log(2) - lgamma(nu) + nu * np.log(t) + np.log(special.kve(nu, t))
        # Near zero the Bessel function overflows, where the series has converged.
        series = 1 - t**2 / (4 * (nu - 1)) if nu > 1 else np.ones_like(t)
        return np.where(np.isfinite(logarithm), np.exp(logarithm - t), np.maximum(series, 0))


def definite_triangular_width(sample: Sample) -> float:
    """The least width at which 1 - |x - z| / width is PSD on a ball around the rows."""
    d = sample.width
    return positive_or_one(sample.radius * sqrt(pi) * exp(lgamma((d + 1) / 2) - lgamma(d / 2)))


class Triangular(Radial):
    """1 - |x - z| / width, not cut off at zero.

    The automatic width keeps the kernel positive semidefinite on a ball that holds the training
    rows. A smaller one is allowed, and may make it indefinite.
    """

    def __init__(self, width: float | str = "auto") -> None:
        self.width = width

    @property
    def positive_definite(self) -> bool:  # type: ignore[override]
        return self.width == "auto"

    def learn(self, sample: Sample) -> None:
        if self.width == "auto":
            self.width_ = definite_triangular_width(sample)

    def profile(self, r: Any) -> Any:
        width = self.learned("width_") if self.width == "auto" else self.width
        return 1 - r / checked_number("width", width, above=0)


class TL1(Radial):
    """max(rho - |x - z|_1, 0), indefinite. By default rho is 0.7 of the summed column range."""

    metric = "manhattan"

    def __init__(self, rho: float | None = None) -> None:
        self.rho = rho

    def learn(self, sample: Sample) -> None:
        if self.rho is None:
            low, high = sample.extremes
            self.rho_ = positive_or_one(0.7 * (high - low).sum())

    def profile(self, r: Any) -> Any:
        rho = self.learned("rho_") if self.rho is None else self.rho
        return np.maximum(checked_number("rho", rho, above=0) - r, 0)
