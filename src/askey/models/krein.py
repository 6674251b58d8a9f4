"""The Krein support vector classifier."""

from functools import partial
from typing import Any

import numpy as np

from ..kernels import Kernel
from ..solvers.svm import problems
from ..solvers.svm.dual import Settings
from ..solvers.svm.gram import Gram
from ..solvers.svm.krein import LARGEST_KREIN_PROBLEM, with_flipped_spectrum
from ._svm import DEFAULT_CACHE_MEGABYTES
from .svc import Pair, PairwiseClassifier


class KreinSVC(PairwiseClassifier):
    """The SVM for a symmetric indefinite kernel, by flipping its negative eigenvalues.

    Unlike `SVC`'s stationary point, the solution is unique, and it predicts with the original
    kernel. On a positive semidefinite kernel the two are equal. Otherwise every row becomes a
    support vector. Each pair of classes costs an eigendecomposition, and may hold at most 10,000
    rows. The parameters and attributes mean what they do in `SVC`.
    """

    C: float
    gamma, degree, coef0 = "scale", 3, 0.0
    shrinking, cache_size, verbose, break_ties = True, DEFAULT_CACHE_MEGABYTES, False, False

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        C: float = 1.0,
        class_weight: Any = None,
        tol: float = 1e-3,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
    ) -> None:
        self._keep_parameters(locals())

    def _check_size(self, labels: np.ndarray) -> None:
        rows = np.sort(np.bincount(labels))[-2:].sum()
        if rows > LARGEST_KREIN_PROBLEM:
            raise ValueError(
                f"KreinSVC decomposes a dense matrix, so its limit is {LARGEST_KREIN_PROBLEM:,} "
                f"rows for a pair of classes, and this has {rows:,}. Fit it on a sample, or use "
                "SVC or CoefficientClassifier, which take indefinite kernels at any size."
            )

    def _plain_bounds(self, kernel: Kernel, weights: np.ndarray) -> np.ndarray | None:
        return self._bounds(self.C, weights) if kernel.positive_definite else None

    def _solve_pair(self, gram: Gram, pair: Pair, settings: Settings) -> problems.Machine:
        bounds = self._bounds(self.C, pair.weights)
        solver = partial(
            problems.c_classification, signs=pair.signs, bounds=bounds, settings=settings
        )
        if pair.kernel.positive_definite:
            return solver(gram)
        return with_flipped_spectrum(gram, pair.counts, solver)
