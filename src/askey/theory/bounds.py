"""The theorem's schedule, rate and bounds: formulas, with no data in them."""

from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from ..kernels.validation import checked_number


class ErrorParts(NamedTuple):
    """Norms in L2(rho), or bounds on them. `total` is at most the sum of the other three."""

    sample: Any  # from the fitted model to f_(lam, rho_bar)
    measure: Any  # from f_(lam, rho_bar) to f_(lam, rho): the cost of drift
    regularization: Any  # from f_(lam, rho) to f_rho
    total: Any  # from the fitted model to f_rho


def checked_regularity(r: float) -> float:
    if not 1 / 2 < checked_number("r", r) <= 3 / 2:
        raise ValueError(f"The theorem needs 1/2 < r <= 3/2, got {r!r}.")
    return float(r)


def _checked_theta(theta: float) -> float:
    if not 0 < checked_number("theta", theta) < 1 / 3:
        raise ValueError(f"The theorem needs 0 < theta < 1/3, got {theta!r}.")
    return float(theta)


def positive(name: str, values: Any) -> np.ndarray:
    """A number or an array as floats, all finite and above zero."""
    array = np.asarray(values, dtype=float)
    if not (np.isfinite(array) & (array > 0)).all():
        raise ValueError(f"{name} must be finite and positive, got {values!r}.")
    return array


def schedule(T: Any, theta: float) -> Any:
    """lam = T^-theta, for a number of rows or an array of them."""
    return positive("T", T) ** -_checked_theta(theta)


def rate_exponent(r: float, theta: float | None = None) -> float:
    """Under the schedule, the expected error is O(T^-exponent). By default theta is the best."""
    theta = best_theta(r) if theta is None else _checked_theta(theta)
    return min(1 / 2 - 3 * theta / 2, (checked_regularity(r) - 1 / 2) * theta)


def best_theta(r: float) -> float:
    """1 / (2r + 2), at which the exponent is greatest: (2r - 1) / (4r + 4)."""
    return 1 / (2 * checked_regularity(r) + 2)


@dataclass(frozen=True, kw_only=True)
class Constants:
    """What the theorem assumes, and the bounds that follow. T and lam may be arrays."""

    r: float  # L^-r f_rho is square-integrable
    C_r: float  # and this is its norm
    k: float  # k^2 = sup K~(x, x)
    k_s: float  # |K~_u - K~_v| <= k_s |u - v|^s
    h: float  # the Hoelder seminorm of K
    M: float  # E y^2 <= M^2
    C_1: float  # |rho_t - rho| <= C_1 a^t
    a: float

    def __post_init__(self) -> None:
        checked_regularity(self.r)
        for name, value in vars(self).items():
            if checked_number(name, value) < 0:
                raise ValueError(f"{name} must not be negative, got {value!r}.")
        if self.a >= 1:
            raise ValueError(f"The marginals converge only for a < 1, got {self.a!r}.")

    @property
    def C_2(self) -> float:
        return self.C_1 * self.k * (self.k + 2 * self.k_s) * self.C_r * self.a / (1 - self.a)

    @property
    def C_3(self) -> float:
        return self.a * self.C_1 * self.k * self.M * (self.k + 2 * self.h) * (self.k + 1)

    @property
    def C_prime(self) -> float:
        without_drift = 2 * self.M * self.k**2 * (sqrt(6) + sqrt(10) * self.k)
        return without_drift + self.C_3 / (1 - self.a)

    def bounds(self, T: Any, lam: Any) -> ErrorParts:
        """The three bounds and their sum. `sample` and `total` bound an expectation."""
        T, lam = np.broadcast_arrays(positive("T", T), positive("lam", lam))
        sample = self.C_prime / (lam ** (3 / 2) * np.sqrt(T))
        measure = self.k * self.C_2 * lam ** (self.r - 3 / 2) / T
        regularization = self.k * self.C_r * lam ** (self.r - 1 / 2)
        return ErrorParts(sample, measure, regularization, sample + measure + regularization)

    def sharper_regularization_bound(self, lam: Any) -> Any:
        """Proposition 3.1's (1 + k^(2r - 2)) C_r lam^min(r, 1), which the theorem does not use."""
        return (1 + self.k ** (2 * self.r - 2)) * self.C_r * positive("lam", lam) ** min(self.r, 1)

    def theorem_bound(self, T: Any, theta: float | None = None) -> Any:
        """Theorem 3.1's bound on the expected error at lam = T^-theta."""
        constant = self.C_prime + self.k * (self.C_2 + self.C_r)
        return constant * positive("T", T) ** -rate_exponent(self.r, theta)
