"""Kernels that wrap another kernel, a function, or a matrix computed beforehand."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ..arrays import Array, scale_columns
from .base import Composite, Kernel
from .formula import Pairwise, Rows
from .sample import Sample
from .validation import as_rows


class Function(Kernel):
    """A plain `function(X, Z) -> matrix` as a kernel, so that it can join sums and wrappers.

    It is called on bounded tiles, from several threads at once, and never assumed symmetric.
    """

    needs_numbers = False

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function

    def __sklearn_clone__(self) -> "Function":
        return Function(self.function)  # a bound method's owner may be large, or hold a lock

    def formula(self, rows: Rows) -> Any:
        return Pairwise(self.function, rows)


class Precomputed(Kernel):
    """Each row already holds its kernel values against the training rows."""

    def centers(self, X: Array, indices: np.ndarray | None = None) -> np.ndarray:
        return np.arange(X.shape[1]) if indices is None else indices

    def formula(self, rows: Rows) -> Any:
        return Pairwise("lookup", rows)

    def __call__(self, X: Any, Z: Any = None) -> Array:
        raise ValueError("A precomputed kernel cannot be called: its rows are its values.")


class _Wrapper(Composite):
    kernel: Any

    def parts(self) -> list[Kernel]:
        kernel = vars(self).get("kernel_", self.kernel)
        if not callable(kernel):
            raise ValueError(f"{type(self).__name__} wraps a kernel object, got {kernel!r}.")
        return [kernel if isinstance(kernel, Kernel) else Function(kernel)]

    def _learn_inner(self, sample: Sample) -> None:
        self.__dict__.pop("kernel_", None)
        self.kernel_ = clone(self.parts()[0]).fit_sample(sample)


class OnColumns(_Wrapper):
    """`kernel` on some columns: positions, a slice, a mask, or the names of a DataFrame's."""

    needs_numbers = False  # the other columns may hold text

    def __init__(self, kernel: Any, columns: Any) -> None:
        self.kernel, self.columns = kernel, columns

    def learn(self, sample: Sample) -> None:
        if sample.X.ndim != 2:
            raise ValueError(
                f"OnColumns needs a table of rows and columns, got shape {sample.X.shape}."
            )
        columns = self._selection()
        if self._by_name():
            names = [] if sample.names is None else list(sample.names)
            if missing := [str(name) for name in columns if name not in names]:
                raise ValueError(f"OnColumns: X has no columns named {missing}.")
            columns = [names.index(name) for name in columns]
        self.columns_ = _positions(columns, sample.width)
        kept = None if sample.names is None else np.asarray(sample.names)[self.columns_]
        self._learn_inner(replace(sample.map(self._select), names=kept))

    def formula(self, rows: Rows) -> Any:
        return self.parts()[0].formula(rows.map(self._select))

    def _selection(self) -> Any:
        return self.columns if isinstance(self.columns, slice) else np.atleast_1d(self.columns)

    def _by_name(self) -> bool:
        return not isinstance(self.columns, slice) and self._selection().dtype.kind in "OUT"

    def _select(self, X: Array) -> Array:
        columns = self.learned("columns_") if self._by_name() else self._selection()
        part = X[:, _positions(columns, X.shape[1])]
        return (
            as_rows(part, self.parts()[0].needs_numbers)
            if part.dtype == object and len(part)
            else part
        )


def _positions(columns: Any, width: int) -> np.ndarray:
    try:
        positions = np.arange(width)[columns]
    except IndexError as error:
        raise ValueError(f"OnColumns: the columns do not fit {width} features: {error}") from None
    if not len(positions):
        raise ValueError("OnColumns selects no columns.")
    return positions


class Weighted(_Wrapper):
    """kernel(weights * x, weights * z), with one weight a column.

    A kernel that rescales its columns undoes the weights: give it `rescale=None`.
    """

    needs_numbers = True

    def __init__(self, kernel: Any, weights: Any) -> None:
        self.kernel, self.weights = kernel, weights

    def learn(self, sample: Sample) -> None:
        self._learn_inner(sample.map(self._scale))

    def formula(self, rows: Rows) -> Any:
        return self.parts()[0].formula(rows.map(self._scale))

    def _scale(self, X: Array) -> Array:
        weights = np.asarray(self.weights, dtype=float)
        if weights.shape != X.shape[1:] or not np.isfinite(weights).all():
            raise ValueError(
                f"Weighted needs {X.shape[1]} finite weights, one a column; got {self.weights!r}."
            )
        return scale_columns(X, weights)


class Frozen(_Wrapper):
    """A fitted kernel that later fits, and clones of it, leave as it is."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def __sklearn_clone__(self) -> "Frozen":
        return Frozen(deepcopy(self.kernel))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"kernel": self.kernel}

    def fit_sample(self, sample: Sample) -> Self:
        self.check_columns(sample.X, sample.names)
        return self

    def check_columns(self, X: Array, names: Any) -> None:
        self.parts()[0].check_columns(X, names)

    def formula(self, rows: Rows) -> Any:
        return self.parts()[0].formula(rows)
