"""What every estimator with a `kernel` parameter shares: tags and input validation."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from ..arrays import Array, all_finite, to_host
from ..kernels import Kernel, Precomputed, Sample, resolve_kernel
from ..kernels.validation import as_rows, is_float_table

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """Make a `fit` that fails, or is interrupted, leave the estimator as it was."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **options: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **options)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


class KernelModel(BaseEstimator):
    """`fit` calls `_validate_training` and sets `kernel_`; predicting calls `_validate_rows`."""

    kernel: Any
    kernel_: Kernel
    _scans_a_given_matrix = False  # fitting then finds any NaN, which spares validation a pass

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed()
        tags.input_tags.sparse = not self._is_precomputed()
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "kernel_" in vars(self)

    def _is_precomputed(self) -> bool:
        named = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return named or isinstance(self.kernel, Precomputed)

    def _new_kernel(self) -> Kernel:
        return resolve_kernel(self.kernel)

    def _fitted_kernel(self, X: Array, weights: np.ndarray | None = None) -> Kernel:
        """A copy of `kernel`, fitted on validated rows."""
        names = getattr(self, "feature_names_in_", None)
        return self._new_kernel().fit_sample(Sample.of(X, weights, names))

    def _validate_training(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        multi_output: bool = False,
        reset: bool = True,
    ) -> tuple[Array, Any, np.ndarray]:
        """(rows, targets, weights). Tensor rows stay tensors; the other two are NumPy arrays.

        A classifier's targets stay labels, a regressor's become float64, and without either they
        are ignored. Rows of weight zero are still there.
        """
        X = self._rows(X, self._new_kernel() if reset else self.kernel_, reset)
        if reset and self._is_precomputed() and X.shape[0] != X.shape[1]:
            raise ValueError(
                f"Precomputed matrix must be a square matrix. Input is a {X.shape[0]}x{X.shape[1]} "
                "matrix."
            )
        if self.__sklearn_tags__().target_tags.required:
            y = self._targets(to_host(y), multi_output)
            if len(y) != X.shape[0]:
                raise ValueError(
                    "Found input variables with inconsistent numbers of samples: "
                    f"{[X.shape[0], len(y)]}"
                )
        return X, y, validated_weights(sample_weight, X.shape[0])

    def _validate_rows(self, X: Any) -> Array:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with "
                "appropriate arguments before using this estimator."
            )
        return self._rows(X, self.kernel_, reset=False)

    def _rows(self, X: Any, kernel: Kernel, reset: bool) -> Array:
        if sparse.issparse(X) and self._is_precomputed():
            raise TypeError("Sparse precomputed kernels are not supported: pass a dense matrix.")
        if self._names_need_checking(X, reset):  # first, since wrong columns explain wrong values
            validate_data(self, X, reset=reset, skip_check_array=True, ensure_2d=False)
        checked_later = reset and self._scans_a_given_matrix and self._is_precomputed()
        rows = X if checked_later and is_float_table(X) else None
        rows = as_rows(X, kernel.needs_numbers, estimator=self) if rows is None else rows
        expected = getattr(self, "n_features_in_", None)
        if reset:
            self.__dict__.pop("n_features_in_", None)
            if rows.ndim == 2:
                self.n_features_in_ = rows.shape[1]
        elif expected is not None and rows.shape[1:] != (expected,):
            raise ValueError(
                f"X has {rows.shape[1] if rows.ndim == 2 else 'no'} features, but "
                f"{type(self).__name__} is expecting {expected} features as input."
            )
        return rows

    def _names_need_checking(self, X: Any, reset: bool) -> bool:
        """False in the common cases, because scikit-learn's check outlasts a small prediction."""
        fitted = getattr(self, "feature_names_in_", None)
        if not hasattr(X, "columns"):
            return fitted is not None
        names = X.columns.tolist() if hasattr(X.columns, "tolist") else X.columns
        if fitted is None:
            return not all(type(name) is int for name in names)
        return reset or names != fitted.tolist()

    def _targets(self, y: Any, multi_output: bool) -> np.ndarray:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        labels = is_classifier(self)
        if type(y) is np.ndarray and y.ndim == 1:  # the common cases, without check_array's cost
            if labels and y.dtype.kind in "biuU":
                return y
            if labels and y.dtype == object and set(map(type, y.tolist())) == {str}:
                return y
            if not labels and y.dtype == np.float64 and all_finite(y):
                return y
        dtype = None if labels else np.float64
        y = check_array(y, ensure_2d=False, dtype=dtype, input_name="y", estimator=self)
        y = y if multi_output else column_or_1d(y, warn=True)
        if labels:
            check_classification_targets(y)
        return y


def validated_weights(sample_weight: Any, count: int) -> np.ndarray:
    """One finite, non-negative float64 weight a row, not all zero."""
    if sample_weight is None:
        return np.ones(count)
    weights = np.asarray(to_host(sample_weight), dtype=np.float64)
    weights = np.full(count, weights) if weights.ndim == 0 else weights
    if weights.shape != (count,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(count,)}!")
    if not all_finite(weights):
        raise ValueError("sample_weight contains NaN or infinity.")
    if not (weights > 0).any():
        raise ValueError("Invalid input - all samples have zero or negative weights.")
    if (weights < 0).any():
        raise ValueError("Negative values in data passed to `sample_weight`: weights count rows.")
    return weights
