"""Novelty detection with the one-class SVM."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from ..arrays import Array, placed_like, to_host
from ..solvers.svm import problems
from ._base import all_or_nothing
from ._dask import blockwise
from ._svm import DEFAULT_CACHE_MEGABYTES, SupportVectorModel


class OneClassSVM(OutlierMixin, SupportVectorModel):
    """The one-class SVM, as `sklearn.svm.OneClassSVM`, on any kernel that `SVC` takes."""

    nu: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = DEFAULT_CACHE_MEGABYTES,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self._keep_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the region that holds all but about `nu` of the rows. `y` is ignored."""
        self._check_parameters()
        X, _, weights = self._validate_training(X, y, sample_weight)
        training = self._prepare(X, weights)
        machine = problems.one_class(
            training.gram, weights[training.kept], self.nu, training.settings
        )
        self.offset_ = np.array([-machine.intercept])
        self._store_single(training, machine)
        return self

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """Positive inside the region and negative outside it."""
        return self._decision_values(self._validate_rows(X))[:, 0]

    @blockwise
    def score_samples(self, X: Any) -> Array:
        """The decision function before `offset_` is subtracted."""
        return self.decision_function(X) + float(self.offset_[0])

    @blockwise
    def predict(self, X: Any) -> Array:
        """+1 for an inlier and -1 for an outlier."""
        values = self.decision_function(X)
        return placed_like(np.where(to_host(values) > 0, 1, -1), values)
