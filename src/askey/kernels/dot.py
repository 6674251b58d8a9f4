"""Kernels that depend on the inner product of two rows."""

from numbers import Real
from typing import Any

import numpy as np

from .base import Kernel
from .formula import Rows, inner
from .sample import Sample
from .scales import GammaKernel
from .validation import checked_number


class Linear(Kernel):
    """<x, z>."""

    symmetric = positive_definite = True

    def formula(self, rows: Rows) -> Any:
        return inner(rows)


class _Affine(GammaKernel):
    """A function of gamma <x, z> + coef0. By default gamma is 1 / (the mean of |x|^2)."""

    symmetric = True
    coef0: float

    def natural_size(self, sample: Sample) -> float:
        return float((sample.variances + sample.means**2).sum())

    def _argument(self, rows: Rows) -> Any:
        return self._gamma * inner(rows) + checked_number("coef0", self.coef0)


class Polynomial(_Affine):
    """(gamma <x, z> + coef0)^degree. By default gamma is 1 / (the mean of |x|^2)."""

    def __init__(
        self, degree: int = 3, gamma: float | str | None = None, coef0: float = 1.0
    ) -> None:
        self.degree, self.gamma, self.coef0 = degree, gamma, coef0

    @property
    def positive_definite(self) -> bool:  # type: ignore[override]
        return self.coef0 >= 0

    def formula(self, rows: Rows) -> Any:
        if not isinstance(self.degree, Real) or self.degree < 0 or self.degree % 1:
            raise ValueError(f"degree must be a whole number of at least 0, got {self.degree!r}.")
        return self._argument(rows) ** self.degree


class Sigmoid(_Affine):
    """tanh(gamma <x, z> + coef0), indefinite. By default gamma is 1 / (the mean of |x|^2)."""

    def __init__(self, gamma: float | str | None = None, coef0: float = 0.0) -> None:
        self.gamma, self.coef0 = gamma, coef0

    def formula(self, rows: Rows) -> Any:
        return np.tanh(self._argument(rows))
