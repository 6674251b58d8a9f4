"""Generated data whose truth is known: the double spiral, and regression with drifting inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from .kernels.validation import checked_count, checked_number

__all__ = ["DriftingProcess", "Mixture", "make_double_spiral", "make_drifting_regression"]

_INNER_RADIUS = 1 / 13  # as in Lang and Witbrock's two spirals


def make_double_spiral(
    n_samples: int = 238, *, turns: float = 2.0, noise: float = 0.0, random_state: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Two interleaved arms in the unit disc: rows (n_samples, 2), and labels 0 and 1.

    With t evenly spaced in [0, 1], arm 0 has the angle 2 pi turns t and a radius that falls
    linearly from 1 to 1/13. Arm 1 is its negative. `noise` is the standard deviation of a Gaussian
    jitter; without it nothing is random.
    """
    count = checked_count("n_samples", n_samples, least=2)
    if checked_number("noise", noise) < 0:
        raise ValueError(f"noise must not be negative, got {noise!r}.")
    t = np.linspace(0, 1, (count + 1) // 2)
    angle = 2 * np.pi * checked_number("turns", turns, above=0) * t
    radius = 1 - (1 - _INNER_RADIUS) * t
    arm = radius[:, None] * np.column_stack([np.sin(angle), np.cos(angle)])
    X, y = np.vstack([arm, -arm])[:count], np.repeat([0, 1], len(arm))[:count]
    return X + np.random.default_rng(random_state).normal(scale=noise, size=X.shape), y


def sine(X: np.ndarray) -> np.ndarray:
    """sin(2 pi x), averaged over the columns."""
    return np.sin(2 * np.pi * np.asarray(X)).mean(axis=1)


class Mixture(NamedTuple):
    """The law (1 - share) limit + share start of a row. Under either, columns are independent."""

    limit: Any
    start: Any
    share: float

    def pdf(self, X: Any) -> np.ndarray:
        """The density at each row."""
        limit, start = self.limit.pdf(X).prod(axis=1), self.start.pdf(X).prod(axis=1)
        return (1 - self.share) * limit + self.share * start


@dataclass(frozen=True, kw_only=True)
class DriftingProcess:
    """Independent pairs y_t = target(x_t) + noise, where x_t has the law (1 - a^t) rho + a^t nu.

    Parameters
    ----------
    target : the regression function, from rows (n, n_features) to values (n,).
    drift : a, with 0 <= a < 1. The inputs settle after about 1 / (1 - a) rows; 0 is no drift.
    limit, start : each column's law under rho and under nu, as frozen `scipy.stats` distributions.
        By default they are uniform on [0, 1] and Beta(2, 8).
    noise : "gaussian", "student" or "pareto" (skewed to the right). Each has mean zero.
    noise_scale : what the standard form of that law is multiplied by.
    tail : Student's degrees of freedom or Pareto's index, above 1. Only moments of a lower order
        are finite.
    """

    target: Callable[[np.ndarray], np.ndarray] = sine
    drift: float = 0.98
    limit: Any = field(default_factory=stats.uniform)
    start: Any = field(default_factory=partial(stats.beta, 2, 8))
    n_features: int = 1
    noise: str = "gaussian"
    noise_scale: float = 0.3
    tail: float = 3.0

    def __post_init__(self) -> None:
        if not callable(self.target):
            raise ValueError(f"target must be a function of rows, got {self.target!r}.")
        if not 0 <= checked_number("drift", self.drift) < 1:
            raise ValueError(f"drift must be at least 0 and below 1, got {self.drift!r}.")
        for name in ("limit", "start"):
            if not all(hasattr(getattr(self, name), method) for method in ("rvs", "pdf")):
                raise ValueError(
                    f"{name} must be a continuous law, such as scipy.stats.beta(2, 8)."
                )
        checked_count("n_features", self.n_features)
        if self.noise not in ("gaussian", "student", "pareto"):
            raise ValueError(
                f'noise must be "gaussian", "student" or "pareto", got {self.noise!r}.'
            )
        if checked_number("noise_scale", self.noise_scale) < 0:
            raise ValueError(f"noise_scale must not be negative, got {self.noise_scale!r}.")
        checked_number("tail", self.tail, above=1)

    @property
    def noise_law(self) -> Any:
        """The law of (y - target(x)) / noise_scale."""
        if self.noise == "pareto":
            return stats.pareto(self.tail, loc=-self.tail / (self.tail - 1))
        return stats.t(self.tail) if self.noise == "student" else stats.norm()

    def marginal(self, t: int) -> Mixture:
        """The law of x_t, for t = 1, 2, ..."""
        return Mixture(self.limit, self.start, self.drift ** checked_count("t", t))

    def mean_marginal(self, n_samples: int) -> Mixture:
        """The mean of the first `n_samples` marginals."""
        a, T = self.drift, checked_count("n_samples", n_samples)
        return Mixture(self.limit, self.start, a * (1 - a**T) / ((1 - a) * T))

    def noiseless(self, X: np.ndarray) -> np.ndarray:
        """target(X), checked to be one finite number a row."""
        values = np.asarray(self.target(X), dtype=float)
        if values.shape not in ((len(X),), (len(X), 1)) or not np.isfinite(values).all():
            raise ValueError(f"target must give one finite number for each of the {len(X)} rows.")
        return values.ravel()

    def sample(self, n_samples: int, random_state: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Rows (n_samples, n_features) and targets (n_samples,), in the order of time."""
        T, rng = checked_count("n_samples", n_samples), np.random.default_rng(random_state)
        X = self.limit.rvs(size=(T, self.n_features), random_state=rng)
        early = rng.random(T) < self.drift ** np.arange(1, T + 1)
        X[early] = self.start.rvs(size=(early.sum(), self.n_features), random_state=rng)
        noise = self.noise_scale * self.noise_law.rvs(size=T, random_state=rng)
        return X, self.noiseless(X) + noise


def make_drifting_regression(
    n_samples: int = 1000, *, random_state: Any = None, **settings: Any
) -> tuple[np.ndarray, np.ndarray, DriftingProcess]:
    """(X, y, truth): a sample of `DriftingProcess(**settings)`, and that process."""
    process = DriftingProcess(**settings)
    return *process.sample(n_samples, random_state), process
