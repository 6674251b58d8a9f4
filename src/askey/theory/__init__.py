"""The error analysis of coefficient-regularized regression under drift, as things to compute.

The symbols are those of "Analysis of Coefficient Regularized Regression with Non-Identically and
Independently Sampling": T rows, the limit law rho, the target f_rho, and its regularity r.
"""

from .bounds import Constants, ErrorParts, best_theta, rate_exponent, schedule
from .induced import InducedKernel, RegularTarget
from .problem import Problem
from .study import LearningCurve, Slope, fit_slope, learning_curve

__all__ = [
    "Constants",
    "ErrorParts",
    "InducedKernel",
    "LearningCurve",
    "Problem",
    "RegularTarget",
    "Slope",
    "best_theta",
    "fit_slope",
    "learning_curve",
    "rate_exponent",
    "schedule",
]
