"""The tile engine's front: from a fitted kernel and rows to a `KernelMatrix`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from ..arrays import (
    Array,
    canonical,
    dense_if_better,
    device_of,
    is_float32,
    is_tensor,
    namespace,
    placed_like,
    spans,
    to_dense,
    to_host,
)
from ..native.lanes import SQUARE
from ..parallel import cached_property
from .array_matrix import ArrayMatrix
from .formula import Formula, Pairwise, Rows, leaves
from .matrix import CompiledMatrix, KernelMatrix
from .program import METRIC_CODES, translate

if TYPE_CHECKING:
    from .base import Kernel

__all__ = ["Basis", "KernelMatrix", "gram_matrix"]

_CHUNK_VALUES = 2**21  # feature values prepared at a time while streaming


def gram_matrix(kernel: "Kernel", X: Array, dtype: Any = np.float64) -> KernelMatrix:
    """The kernel between training rows."""
    return Basis(kernel, kernel.centers(X)).matrix(X, dtype)


class Basis:
    """The functions kernel(., z) for the rows z of Z, whose features are prepared only once."""

    def __init__(self, kernel: "Kernel", Z: Array) -> None:
        self.kernel, self.Z = kernel, Z
        self._prepared: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Basis, (self.kernel, self.Z)

    def matrix(self, X: Array, dtype: Any = np.float64) -> KernelMatrix:
        """kernel(X, Z), not yet evaluated. It holds the features of all of X."""
        key = (np.dtype(dtype), device_of(X))
        if key not in self._prepared:
            self._prepared[key] = self._prepare(self._right_parts, X, dtype)
        right = left = self._prepared[key]
        if X is not self.Z or any(leaf.left is not leaf.right for leaf in self._leaves):
            known = self._known if X is self.Z else {}
            parts = [leaf.left.values(X, known) for leaf in self._leaves]
            for leaf, A, B in zip(self._leaves, parts, self._right_parts, strict=True):
                if _is_metric(leaf) and (A.shape[0], A.shape[1]) != (X.shape[0], B.shape[1]):
                    raise ValueError(
                        f"The kernel's features have shape {tuple(A.shape)}, where "
                        f"{(X.shape[0], B.shape[1])} was expected."
                    )
            left = self._prepare(parts, X, dtype)
        if isinstance(left, np.ndarray) and self._program is not None:
            return CompiledMatrix(self._program, left, right)
        return ArrayMatrix(self._formula, left, right, dtype)

    def block(self, X: Array, out: Array = None) -> Array:
        """kernel(X, Z) in float64."""
        return self.matrix(X).block(out=out)

    def product(self, X: Array, coef: Array, dtype: Any = np.float64) -> Array:
        """kernel(X, Z) @ coef, with X read a bounded chunk at a time."""
        dense = X.ndim == 2 and not sparse.issparse(self._right_parts[0])
        chunks = list(spans(X.shape[0], _CHUNK_VALUES / (max(X.shape[1], 16) if dense else 64)))
        if len(chunks) <= 1:
            return self.matrix(X, dtype).product(coef)
        return namespace(X).concat([self.matrix(X[at], dtype).product(coef) for at in chunks])

    @property
    def is_dense_arithmetic(self) -> bool:
        """Whether the kernel is made of metrics on dense features, which float32 speeds up."""
        return all(map(_is_metric, self._leaves)) and not any(
            map(sparse.issparse, self._right_parts)
        )

    @cached_property
    def _formula(self) -> Formula:
        rows = Rows()
        formula = self.kernel.formula(rows)
        if isinstance(formula, Formula):
            return formula
        return Pairwise("inner", rows.map(lambda X: np.zeros((X.shape[0], 1)))) + formula

    @cached_property
    def _leaves(self) -> list[Pairwise]:
        found = leaves(self._formula)
        if self.Z.ndim != 1 and any(leaf.metric == "lookup" for leaf in found):
            raise ValueError(
                "A precomputed kernel cannot be part of another: combine the matrices."
            )
        return found

    @cached_property
    def _known(self) -> dict[Rows, Any]:
        return {}

    @cached_property
    def _right_parts(self) -> list[Array]:
        parts = [leaf.right.values(self.Z, self._known) for leaf in self._leaves]
        return [
            dense_if_better(part) if _is_metric(leaf) else part
            for leaf, part in zip(self._leaves, parts, strict=True)
        ]

    @cached_property
    def _program(self) -> np.ndarray | None:
        if not self.is_dense_arithmetic:
            return None
        return translate(self._formula, [part.shape[1] for part in self._right_parts])

    @cached_property
    def _origins(self) -> list[np.ndarray | None]:
        """A central point for each distance, so that rounding spends no digits on an offset."""
        origins: list[np.ndarray | None] = []
        for leaf, part in zip(self._leaves, self._right_parts, strict=True):
            if leaf.metric in ("sqeuclidean", "manhattan") and not sparse.issparse(part):
                sample = np.sort(to_host(part[:: part.shape[0] // 32 + 1]), axis=0)
                origins.append(sample[len(sample) // 2].astype(float) if len(sample) else None)
            else:
                origins.append(None)
        return origins

    def _prepare(self, parts: list[Array], home: Array, dtype: Any) -> Any:
        """One side's features: side by side for a program, or else a list with one per leaf."""
        if self._program is not None and not is_tensor(home):
            # The compiled distance subtracts directly, so float64 needs no origin.
            origins = self._origins if np.dtype(dtype).itemsize < 8 else [None] * len(parts)
            return _side_by_side([to_dense(to_host(part)) for part in parts], origins, dtype)
        prepared = []
        for leaf, part, model, origin in zip(
            self._leaves, parts, self._right_parts, self._origins, strict=True
        ):
            if not _is_metric(leaf):
                prepared.append(_for_function(leaf, part, home))
            elif sparse.issparse(model) and not is_tensor(home):
                prepared.append(canonical(to_host(part)))
            else:
                part = placed_like(to_dense(part), home)
                part = part if origin is None else part - placed_like(origin, home)
                prepared.append(placed_like(part, home, dtype))
        return prepared


def _is_metric(leaf: Pairwise) -> bool:
    return isinstance(leaf.metric, str) and leaf.metric in METRIC_CODES


def _for_function(leaf: Pairwise, part: Array, home: Array) -> Array:
    """A user's function gets float64, since its own rounding cannot be checked afterwards."""
    single = leaf.metric != "lookup" and is_float32(part)
    return placed_like(part, home, np.float64 if single else None)


def _side_by_side(parts: list[np.ndarray], origins: list[Any], dtype: Any) -> np.ndarray:
    width = sum(part.shape[1] for part in parts)
    if len(parts) == 1 and origins[0] is None and width % SQUARE == 0:
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(parts[0], dtype=dtype)
    packed = np.zeros((len(parts[0]), -(-width // SQUARE) * SQUARE), dtype)
    column = 0
    for part, origin in zip(parts, origins, strict=True):
        target = packed[:, column : column + part.shape[1]]
        with np.errstate(over="ignore"):  # float32 overflow shows as a non-finite kernel value
            if origin is None:
                target[...] = part
            else:
                np.subtract(part, origin, out=target, casting="same_kind")
        column += part.shape[1]
    return packed
