"""Find out what kind of kernel one has, and which estimators suit it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, special

from .arrays import to_host
from .kernels import Precomputed, Sample, resolve_kernel
from .kernels.symmetry import asymmetry, holds_float32, is_symmetric
from .kernels.tiles import Basis
from .kernels.validation import as_rows, checked_count

_ANY_KERNEL = ("CoefficientRegressor", "CoefficientClassifier")
_SYMMETRIC = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")


@dataclass(frozen=True, eq=False)
class KernelReport:
    """What `inspect_kernel` found. Eigenvalues are those of the symmetric part, (K + K') / 2."""

    n_rows: int
    symmetric: bool
    asymmetry: float  # the largest |K - K'| over the largest |K|
    positive_definite: bool  # semidefinite counts, up to rounding
    eigenvalues: np.ndarray  # descending
    min_eigenvalue: float
    negative_share: float  # of the summed absolute eigenvalues
    effective_rank: float  # exp of the entropy of the singular values' shares
    estimators: tuple[str, ...]

    def __repr__(self) -> str:
        kind = "positive semidefinite" if self.positive_definite else "indefinite"
        shape = f"symmetric, {kind}" if self.symmetric else f"asymmetric (by {self.asymmetry:.2g})"
        return (
            f"On {self.n_rows:,} rows the kernel is {shape}.\n"
            f"  least eigenvalue   {self.min_eigenvalue:.4g}\n"
            f"  negative spectrum  {self.negative_share:.2%}\n"
            f"  effective rank     {self.effective_rank:.1f}\n"
            f"  suits              {', '.join(self.estimators)}"
        )


def inspect_kernel(kernel: Any, X: Any, max_rows: int = 2000) -> KernelReport:
    """Fit a copy of `kernel` on X, and examine its matrix on at most `max_rows` of the rows.

    `kernel` is anything that an estimator takes. A sample can prove a kernel asymmetric or
    indefinite, but not the reverse.
    """
    max_rows = checked_count("max_rows", max_rows)
    kernel, names = resolve_kernel(kernel), getattr(X, "columns", None)
    X = as_rows(X, kernel.needs_numbers)
    if isinstance(kernel, Precomputed) and X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed matrix must be square, got shape {tuple(X.shape)}.")
    kernel.fit_sample(Sample.of(X, names=names))
    rows = np.sort(np.random.default_rng(0).permutation(X.shape[0])[:max_rows])
    K = to_host(Basis(kernel, kernel.centers(X, rows)).block(X[rows]))

    symmetric = is_symmetric(K)
    eigenvalues = linalg.eigvalsh(K / 2 + K.T / 2)[::-1]
    sizes = np.abs(eigenvalues)
    eps = np.finfo(np.float32 if holds_float32(K) else np.float64).eps
    negative = eigenvalues < -10 * eps * np.sqrt(len(K)) * sizes.max()
    definite = symmetric and not negative.any()
    singular = sizes if symmetric else linalg.svdvals(K)
    estimators: tuple[str, ...] = _ANY_KERNEL
    if symmetric:
        estimators = (*_SYMMETRIC, "KernelRidgeCV" if definite else "KreinSVC", *_ANY_KERNEL)
    return KernelReport(
        n_rows=len(K),
        symmetric=symmetric,
        asymmetry=asymmetry(K),
        positive_definite=definite,
        eigenvalues=eigenvalues,
        min_eigenvalue=float(eigenvalues[-1]),
        negative_share=float(sizes[negative].sum() / sizes.sum()) if negative.any() else 0.0,
        effective_rank=_effective_rank(singular),
        estimators=estimators,
    )


def _effective_rank(singular: np.ndarray) -> float:
    return float(np.exp(special.entr(singular / singular.sum()).sum())) if singular.any() else 0.0
