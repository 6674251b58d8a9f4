"""Kernel formulas as expressions, so that each is written once and evaluated anywhere.

A kernel does arithmetic on `squared_distance(rows)`, `inner(rows)` and the like as if they were
matrices. That records an expression, which the tile engine runs as a compiled program or, where
it cannot, as array operations.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..arrays import Array, to_host

_LARGEST_EXPANDED_POWER = 64


class Rows:
    """Stands for a kernel's input rows, or for features computed from each row."""

    def __init__(
        self, source: "Rows | None" = None, transform: Callable[[Any], Any] | None = None
    ) -> None:
        self.source, self.transform = source, transform

    def map(self, transform: Callable[[Any], Any]) -> "Rows":
        """The features `transform(rows)`. Each row's features must depend on it alone."""
        return Rows(self, transform)

    def values(self, X: Array, known: dict["Rows", Any]) -> Array:
        """These features of X. `known` keeps shared steps from running twice."""
        if self.source is None or self.transform is None:
            return X
        if self not in known:
            known[self] = self.transform(to_host(self.source.values(X, known)))
        return known[self]


class Formula(NDArrayOperatorsMixin):
    """`function(*operands)`, entry by entry. Operands are formulas and numbers."""

    def __init__(self, function: Callable[..., Any], *operands: Any) -> None:
        self.function, self.operands = function, operands

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.signature or ufunc.nout != 1:
            return NotImplemented
        if not all(isinstance(x, Formula) or np.ndim(x) == 0 for x in inputs):
            return NotImplemented
        operands = [x if isinstance(x, Formula) else float(x) for x in inputs]
        if ufunc is np.square or (ufunc is np.multiply and inputs[0] is inputs[1]):
            return self._power(2)
        if ufunc is np.power and isinstance(operands[1], Real):
            return self._power(operands[1])
        return Formula(ufunc, *operands)

    def _rebind(self, other: Any) -> Any:
        return NotImplemented  # so `x += y` falls back on `x = x + y`, since nodes never change

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _rebind

    def _power(self, exponent: Any) -> "Formula":
        if self.function is np.sqrt and exponent == 2 and _is_distance(self.operands[0]):
            return self.operands[0]
        if exponent == 0.5:
            return Formula(np.sqrt, self)
        if exponent % 1 or not 0 < abs(exponent) <= _LARGEST_EXPANDED_POWER:
            return Formula(np.power, self, exponent)
        if exponent < 0:
            return 1 / self._power(-exponent)
        if exponent == 1:
            return self
        if exponent == 2:
            return Formula(np.multiply, self, self)
        even = self._power(2)._power(exponent // 2)
        return even * self if exponent % 2 else even

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError("A kernel formula takes arithmetic and NumPy ufuncs only.")

    __array__ = __array_function__ = __bool__ = _refuse

    def nodes(self) -> list["Formula"]:
        """Every node once, operands before their users."""
        found: dict[int, Formula] = {}
        self._visit(found)
        return list(found.values())

    def _visit(self, found: dict[int, "Formula"]) -> None:
        for operand in self.operands:
            if isinstance(operand, Formula) and id(operand) not in found:
                operand._visit(found)
        found[id(self)] = self


class Pairwise(Formula):
    """A leaf: `metric` between the left features of one row and the right features of another.

    `metric` is "inner", "sqeuclidean", "manhattan", "lookup" (the left rows are the matrix and
    the right ones its column numbers), or a function of two sets of rows that returns a matrix.
    """

    def __init__(self, metric: Any, left: Rows, right: Rows | None = None) -> None:
        super().__init__(metric)
        self.metric, self.left, self.right = metric, left, right or left
        # Equal leaves of different kernels in one sum are computed once.
        self.key = (metric if isinstance(metric, str) else id(metric), self.left, self.right)


def _is_distance(formula: Any) -> bool:
    return isinstance(formula, Pairwise) and formula.metric == "sqeuclidean"


def inner(left: Rows, right: Rows | None = None) -> Formula:
    """<x, z>; with `right`, the inner product of two different feature maps."""
    return Pairwise("inner", left, right)


def squared_distance(rows: Rows) -> Formula:
    """|x - z|^2."""
    return Pairwise("sqeuclidean", rows)


def distance(rows: Rows, metric: str = "euclidean") -> Any:
    """|x - z| in the "euclidean" or the "manhattan" norm."""
    if metric == "euclidean":
        return Formula(np.sqrt, squared_distance(rows))
    if metric == "manhattan":
        return Pairwise(metric, rows)
    raise ValueError(f"metric must be 'euclidean' or 'manhattan', got {metric!r}.")


def leaves(formula: Formula) -> list[Pairwise]:
    """The distinct leaves, in a fixed order."""
    return list({n.key: n for n in formula.nodes() if isinstance(n, Pairwise)}.values())
