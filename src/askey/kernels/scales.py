"""The parameter gamma, which most kernels have, and how it is taken from data."""

from math import isfinite
from typing import Any

import numpy as np

from .base import Kernel
from .sample import Sample
from .validation import checked_number


def positive_or_one(size: Any) -> float:
    """A size learned from data; rows that are all equal have none, and any size will do."""
    if not isfinite(size):
        raise ValueError("The features are so large that their variance overflows: scale them.")
    return float(size) if size > 0 else 1.0


class GammaKernel(Kernel):
    """gamma is a number, None for the kernel's own rule, or scikit-learn's "scale" or "auto"."""

    def __init__(self, gamma: float | str | None = None) -> None:
        self.gamma = gamma

    def natural_size(self, sample: Sample) -> float:
        """1 / gamma by the kernel's own rule."""
        raise NotImplementedError

    def learn(self, sample: Sample) -> None:
        if self.gamma is None:
            self.gamma_ = 1 / positive_or_one(self.natural_size(sample))
        elif self.gamma == "scale":
            pooled_variance = sample.variances.mean() + np.var(sample.means)
            self.gamma_ = 1 / positive_or_one(sample.width * pooled_variance)
        elif self.gamma == "auto":
            self.gamma_ = 1 / sample.width
        else:
            self.gamma_ = self._gamma

    @property
    def _gamma(self) -> float:
        if self.gamma is None or self.gamma in ("scale", "auto"):
            return float(self.learned("gamma_"))
        if checked_number("gamma", self.gamma) < 0:
            raise ValueError(f"gamma must not be negative, got {self.gamma!r}.")
        return float(self.gamma)
