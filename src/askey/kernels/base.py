"""The kernel base class and the algebra of kernels."""

from collections import Counter
from functools import reduce
from numbers import Real
from operator import add, mul
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from ..arrays import Array, is_tensor, placed_like
from .formula import Rows
from .sample import Sample
from .tiles import Basis, gram_matrix
from .validation import as_rows, checked_number


class Kernel(BaseEstimator):
    """A function of two rows. `kernel(X, Z)` is its matrix, in float64.

    A subclass keeps its constructor's arguments as attributes and defines `formula`. If it takes
    anything from the training rows, it also defines `learn`.
    """

    symmetric = False
    """True if K(x, z) = K(z, x) by construction. False means unknown, so estimators test it."""

    positive_definite = False
    """True if every Gram matrix is known to be positive semidefinite."""

    needs_numbers = True
    """False if rows may be anything, such as strings."""

    __array_ufunc__ = None  # so that a NumPy number times a kernel is a kernel

    def formula(self, rows: Rows) -> Any:
        """The kernel, as arithmetic and NumPy ufuncs of `inner(rows)`, `distance(rows)` etc."""
        raise NotImplementedError(f"{type(self).__name__} must define formula(self, rows).")

    def learn(self, sample: Sample) -> None:
        """Set what depends on the training rows, in attributes whose names end in `_`."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn ranges and default widths from training rows. `y` is ignored."""
        names = getattr(X, "columns", None)
        return self.fit_sample(Sample.of(as_rows(X, self.needs_numbers), sample_weight, names))

    def fit_sample(self, sample: Sample) -> Self:
        """`fit`, for rows that are already validated."""
        self.learn(sample)
        self.__dict__.pop("feature_names_in_", None)
        if sample.X.ndim == 2:
            self.n_features_in_ = sample.width
        if sample.names is not None and all(isinstance(name, str) for name in sample.names):
            self.feature_names_in_ = np.array(sample.names, dtype=object)
        return self

    def __call__(self, X: Any, Z: Any = None) -> Array:
        X = self._checked(X)
        if Z is None:
            return gram_matrix(self, X).block()
        Z = self._checked(Z)
        if X.ndim == Z.ndim == 2 and X.shape[1] != Z.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but Z has {Z.shape[1]}.")
        return Basis(self, Z).block(placed_like(X, Z) if is_tensor(Z) else X)

    def diagonal(self, X: Any) -> Array:
        """K(x, x) for each row, in time and memory proportional to the rows."""
        return gram_matrix(self, self._checked(X)).diagonal()

    def centers(self, X: Array, indices: np.ndarray | None = None) -> Array:
        """What stands for these training rows (by default all) as the kernel's second argument."""
        return X if indices is None else X[placed_like(indices, X)]

    def learned(self, name: str) -> Any:
        """The fitted attribute `name`, or an error that asks for `fit`."""
        if name not in vars(self):
            raise NotFittedError(
                f"{type(self).__name__} learns {name.strip('_')} from training rows: call "
                "kernel.fit(X) first, or use an estimator's fitted `kernel_`."
            )
        return vars(self)[name]

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and forget what was learned under the old ones."""
        for name in [name for name in vars(self) if name.endswith("_") and params]:
            delattr(self, name)
        return super().set_params(**params)

    def check_columns(self, X: Array, names: Any) -> None:
        """Refuse rows whose width, or column names if both have some, differ from those fitted."""
        width, fitted_names = vars(self).get("n_features_in_"), vars(self).get("feature_names_in_")
        name = type(self).__name__
        if width is not None and X.shape[1:] != (width,):
            raise ValueError(f"X has {X.shape[-1]} features, but {name} was fitted on {width}.")
        if names is not None and fitted_names is not None and list(names) != list(fitted_names):
            raise ValueError(
                f"X has the columns {list(names)}, but {name} was fitted on {list(fitted_names)}."
            )

    def _checked(self, X: Any) -> Array:
        rows = as_rows(X, self.needs_numbers)
        self.check_columns(rows, getattr(X, "columns", None))
        return rows

    def __add__(self, other: Any) -> "Kernel":
        return Sum.of(self, other)

    def __radd__(self, other: Any) -> "Kernel":
        return Sum.of(other, self)

    def __mul__(self, other: Any) -> "Kernel":
        return Product.of(self, other)

    def __rmul__(self, other: Any) -> "Kernel":
        return Product.of(other, self)

    def __truediv__(self, other: float) -> "Kernel":
        return self * (1 / other)

    def __neg__(self) -> "Kernel":
        return Product.of(-1, self)

    def __sub__(self, other: Any) -> "Kernel":
        return self + -other

    def __rsub__(self, other: Any) -> "Kernel":
        return other + -self


class Constant(Kernel):
    """K(x, z) = value. Numbers in sums and products of kernels become this."""

    symmetric = True
    needs_numbers = False

    def __init__(self, value: float = 1.0) -> None:
        self.value = value

    @property
    def positive_definite(self) -> bool:  # type: ignore[override]
        return self.value >= 0

    def formula(self, rows: Rows) -> float:
        return checked_number("A kernel's constant", self.value)


class Composite(Kernel):
    """A kernel made of others, which has a property when they all do."""

    def parts(self) -> list[Kernel]:
        raise NotImplementedError

    @property
    def symmetric(self) -> bool:  # type: ignore[override]
        return all(part.symmetric for part in self.parts())

    @property
    def positive_definite(self) -> bool:  # type: ignore[override]
        return all(part.positive_definite for part in self.parts())

    @property
    def needs_numbers(self) -> bool:  # type: ignore[override]
        return any(part.needs_numbers for part in self.parts())


class _Combination(Composite):
    """Terms are nested parameters named after their class, as in `make_pipeline`."""

    _operator: Any

    def __init__(self, terms: tuple[Kernel, ...]) -> None:
        self.terms = terms

    @classmethod
    def of(cls, *operands: Any) -> Any:
        terms: list[Kernel] = []
        for operand in operands:
            if not isinstance(operand, Kernel | Real):
                return NotImplemented
            operand = operand if isinstance(operand, Kernel) else Constant(float(operand))
            terms += operand.terms if isinstance(operand, cls) else [operand]
        return cls(tuple(terms))

    def parts(self) -> list[Kernel]:
        return list(vars(self).get("terms_", self.terms))

    def learn(self, sample: Sample) -> None:
        # Copies, because one object may stand in several kernels.
        self.terms_ = [clone(term).fit_sample(sample) for term in self.terms]

    def formula(self, rows: Rows) -> Any:
        return reduce(type(self)._operator, (part.formula(rows) for part in self.parts()))

    def _named_terms(self) -> dict[str, Kernel]:
        names = [type(term).__name__.lower() for term in self.terms]
        counts = Counter(names)
        return {
            name if counts[name] == 1 else f"{name}-{names[: i + 1].count(name)}": term
            for i, (name, term) in enumerate(zip(names, self.terms, strict=True))
        }

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = {"terms": self.terms}
        for name, term in self._named_terms().items() if deep else ():
            params |= {name: term} | {f"{name}__{k}": v for k, v in term.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.terms = params.pop("terms", self.terms)
        terms = tuple(params.pop(name, term) for name, term in self._named_terms().items())
        return super().set_params(terms=terms, **params)


class Sum(_Combination):
    """What `+` and `-` make of kernels and numbers."""

    _operator = add


class Product(_Combination):
    """What `*` makes of kernels and numbers."""

    _operator = mul
