"""Integrals under the laws of a drifting process, by Gauss-Legendre product rules."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..kernels.validation import checked_count

_NODES_PER_AXIS = {1: 256, 2: 24, 3: 10}  # by the number of features
_MOST_NODES = 4096  # a rule of n nodes costs decompositions of n x n matrices
_MASS_TOLERANCE = 1e-3


class Rule(NamedTuple):
    """Nodes (n, d), and weights (n,) that sum to 1."""

    nodes: np.ndarray
    weights: np.ndarray

    def norm(self, values: np.ndarray) -> float:
        """The L2 norm of the function that has these values at the nodes."""
        return float(np.sqrt(self.weights @ values**2))

    def mixed(self, other: "Rule", share: float) -> "Rule":
        """The rule of (1 - share) self + share other."""
        if share == 0:
            return self
        if np.array_equal(self.nodes, other.nodes):
            return Rule(self.nodes, (1 - share) * self.weights + share * other.weights)
        weights = np.concatenate([(1 - share) * self.weights, share * other.weights])
        return Rule(np.vstack([self.nodes, other.nodes]), weights)


def nodes_per_axis(n_features: int, asked: int | None) -> int:
    """The number asked for or the default, provided that the product rule is affordable."""
    if n_features not in _NODES_PER_AXIS:
        raise ValueError(f"Quadrature covers up to 3 features, but the process has {n_features}.")
    count = _NODES_PER_AXIS[n_features] if asked is None else checked_count("n_nodes", asked, 2)
    if count**n_features > _MOST_NODES:
        raise ValueError(f"n_nodes^n_features must be at most {_MOST_NODES}, got n_nodes={count}.")
    return count


def product_grid(axis: np.ndarray, n_features: int) -> np.ndarray:
    """Every row (len(axis)^n_features, n_features) whose entries come from `axis`."""
    return np.stack(np.meshgrid(*[axis] * n_features), axis=-1).reshape(-1, n_features)


def gauss_rule(law: Any, n_features: int, count: int) -> Rule:
    """The rule for independent columns that each have `law`, with `count` nodes an axis."""
    low, high = law.support()
    if not np.isfinite(high - low):
        raise ValueError(f"The theory needs bounded inputs, but a law spans ({low}, {high}).")
    points, weights = special.roots_legendre(count)
    points = low + (high - low) * (points + 1) / 2
    weights = weights * law.pdf(points) * (high - low) / 2
    if not abs(weights.sum() - 1) <= _MASS_TOLERANCE:
        raise ValueError(
            f"{count} nodes find a mass of {weights.sum():.4g} in an input law: raise n_nodes, or "
            "use a smoother density."
        )
    weights = product_grid(weights / weights.sum(), n_features).prod(axis=1)
    return Rule(product_grid(points, n_features), weights)
