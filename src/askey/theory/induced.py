"""The induced kernel K~, its integral operator L, and targets in the range of L^r."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ..arrays import spans
from ..datasets import DriftingProcess
from ..kernels import Precomputed, resolve_kernel
from ..kernels.validation import as_rows, checked_count, checked_number
from ..parallel import single_threaded_blas
from .quadrature import Rule, gauss_rule, nodes_per_axis

_BLOCK_ENTRIES = 2**20


class InducedKernel:
    """K~(x, z) = int K(x, u) K(z, u) d rho(u), positive semidefinite whatever K is.

    Call it as `induced(X, Z)`. With nodes u_j and weights w_j it is the inner product of the
    features sqrt(w_j) K(x, u_j). Their singular values are the roots of L's eigenvalues, so
    working with them keeps the digits that forming K~ would lose.

    Parameters
    ----------
    kernel : a kernel object, a name or a function f(X, Z). Widths and ranges are learned from rho.
    process : rho is its `limit` law. By default that is uniform on [0, 1].
    n_nodes : quadrature nodes an axis; by default 256, 24 or 10 for 1, 2 or 3 features.

    Attributes
    ----------
    kernel : the fitted K.
    rule : the nodes and weights that stand for rho.
    eigenvalues : those of L, descending.
    """

    def __init__(
        self, kernel: Any, process: DriftingProcess | None = None, *, n_nodes: int | None = None
    ) -> None:
        process, kernel = process or DriftingProcess(), resolve_kernel(kernel)
        if isinstance(kernel, Precomputed):
            raise ValueError("The theory integrates the kernel, so it cannot be precomputed.")
        self.n_nodes = nodes_per_axis(process.n_features, n_nodes)
        self.rule = gauss_rule(process.limit, process.n_features, self.n_nodes)
        self.kernel = kernel.fit(self.rule[0], sample_weight=self.rule[1])
        self._spectrum = self._decompose(self.rule)
        self.eigenvalues = self._spectrum[1] ** 2

    def __call__(self, X: Any, Z: Any = None) -> np.ndarray:
        features = self.features(X)
        return features @ (features if Z is None else self.features(Z)).T

    def features(self, X: Any) -> np.ndarray:
        """(rows, nodes). A function features(x) @ beta has a norm of at most |beta| under K~."""
        return self.kernel(X, self.rule.nodes) * np.sqrt(self.rule.weights)

    def path(self, law: Rule, values: np.ndarray) -> "RegularizationPath":
        """(lam I + L_law)^-1 L_law f for every lam, where f has `values` at the law's nodes."""
        left, roots, directions = self._spectrum if law is self.rule else self._decompose(law)
        modes = self.features(self.rule.nodes) @ directions.T
        return RegularizationPath(roots, (np.sqrt(law.weights) * values) @ left, modes)

    def target(self, r: float, n_terms: int = 64) -> "RegularTarget":
        """f = L^r g, of norm 1, where g's i-th coefficient in L's eigenbasis goes like 1 / i.

        That is square-summable with little to spare, so f is hardly more regular than asked. The
        sum ends at `n_terms`, or where the eigenvalues sink into rounding error.
        """
        if checked_number("r", r) < 1 / 2:
            raise ValueError(f"r must be at least 1/2, for f to lie in K~'s space; got {r!r}.")
        _, roots, directions = self._spectrum
        resolved = roots > roots[0] * len(roots) * np.finfo(float).eps
        count = min(checked_count("n_terms", n_terms), int(resolved.sum()))
        if count == 0:
            raise ValueError("The kernel is zero under rho, so no target can be built from it.")
        roots, directions = roots[:count], directions[:count]
        # LAPACK leaves each direction's sign open; this ties it to the first sizeable entry.
        sizes = np.abs(directions)
        first = (sizes > sizes.max(axis=1, keepdims=True) / 2).argmax(axis=1)
        g = np.sign(directions[np.arange(count), first]) / np.arange(1, count + 1)
        g /= linalg.norm(roots ** (2 * r) * g)
        beta = (roots ** (2 * r - 1) * g) @ directions
        return RegularTarget(self, beta, float(r), float(linalg.norm(g)))

    def _decompose(self, law: Rule) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weighted = np.sqrt(law.weights)[:, None] * self.features(law.nodes)
        with single_threaded_blas():  # on so small a matrix, threads mostly wait for each other
            return linalg.svd(weighted, full_matrices=False)


class RegularizationPath(NamedTuple):
    """A function in the eigenbasis of L_law."""

    roots: np.ndarray  # of the eigenvalues
    coordinates: np.ndarray
    modes: np.ndarray  # the eigenfunctions at rho's nodes, each of norm 1 under K~

    def at(self, lam: float) -> np.ndarray:
        """The regularized function at rho's nodes."""
        lam = checked_number("lam", lam, above=0)
        return self.modes @ (self.roots / (self.roots**2 + lam) * self.coordinates)


@dataclass(frozen=True, eq=False)
class RegularTarget:
    """A function of rows, f, for which L^-r f has the norm `source_norm`."""

    induced: InducedKernel
    beta: np.ndarray
    r: float
    source_norm: float

    def __call__(self, X: Any) -> np.ndarray:
        X = as_rows(X)
        blocks = spans(X.shape[0], _BLOCK_ENTRIES / len(self.beta))
        return np.concatenate([self.induced.features(X[rows]) @ self.beta for rows in blocks])
