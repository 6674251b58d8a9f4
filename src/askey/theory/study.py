"""Learning curves: errors against the number of rows, and the power of T that they follow."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from ..kernels.validation import checked_count
from .bounds import positive
from .problem import Problem


class Slope(NamedTuple):
    """error ~ T^value. `low` and `high` are the ends of a 95% interval."""

    value: float
    standard_error: float
    low: float
    high: float


def fit_slope(sizes: Any, errors: Any) -> Slope:
    """The least-squares slope of log error against log size.

    Its uncertainty comes from the scatter about the line, so a bend in the curve widens it as
    noise does. It says nothing of sizes beyond those given.
    """
    sizes = positive("sizes", sizes)
    if len(np.unique(sizes)) < 3:
        raise ValueError("A slope with an uncertainty needs at least three different sizes.")
    line = stats.linregress(np.log(sizes), np.log(positive("The errors", errors)))
    reach = stats.t.ppf(0.975, len(sizes) - 2) * line.stderr
    return Slope(*map(float, (line.slope, line.stderr, line.slope - reach, line.slope + reach)))


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """`runs` has a row for each fit: T, lam, sample, measure, regularization and total."""

    runs: pd.DataFrame

    @property
    def means(self) -> pd.DataFrame:
        """The mean of each column by T, which estimates the expectation in the theorem."""
        return self.runs.groupby("T").mean()

    @property
    def standard_errors(self) -> pd.DataFrame:
        """The standard errors of `means`."""
        return self.runs.groupby("T").sem()

    def slope(self, part: str = "total") -> Slope:
        """`fit_slope` on one column of `means`."""
        means = self.means
        if part not in means:
            raise ValueError(f"part must be one of {list(means)}, got {part!r}.")
        return fit_slope(means.index, means[part].tolist())


def learning_curve(
    problem: Problem,
    sizes: Iterable[int] = (50, 100, 200, 400, 800),
    lam: float | str = "auto",
    *,
    theta: float | None = None,
    repeats: int = 10,
    random_state: Any = 0,
) -> LearningCurve:
    """Fit `repeats` independent samples of each size, as `Problem.fit` does, and measure them.

    With one `random_state`, curves that differ in `lam` alone see the same samples.
    """
    sizes = [checked_count("Each size", T) for T in sizes]
    if not sizes:
        raise ValueError("sizes is empty.")
    rng, runs = np.random.default_rng(random_state), []
    for T in np.repeat(sizes, checked_count("repeats", repeats)):
        model = problem.fit(T, lam, theta=theta, random_state=rng)
        runs.append({"T": T, "lam": model.lam_, **problem.errors(model, T)._asdict()})
    return LearningCurve(pd.DataFrame(runs))
