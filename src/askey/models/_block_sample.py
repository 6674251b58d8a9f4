"""The training rows that a kernel learns from, when they lie in Dask blocks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import dask
import numpy as np

from ..arrays import Array, row_products, stack_rows, to_dense
from ..kernels import Sample
from ..kernels.sample import fixed_subset
from ..parallel import cached_property
from ._dask import reduced


class Columns(NamedTuple):
    """Weighted statistics of each column, which merge over blocks."""

    weight: float
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Columns":
        return cls(sample.weights.sum(), sample.means, sample.variances)

    @classmethod
    def merged(cls, parts: list["Columns"]) -> "Columns":
        weights, means, variances = map(np.array, zip(*parts, strict=True))
        shares = weights / weights.sum()
        mean = means[0] + shares @ (means - means[0])  # exact for a constant column
        return cls(weights.sum(), mean, shares @ (variances + (means - mean) ** 2))


@dataclass(frozen=True)
class BlockSample(Sample):
    """Has the statistics that all the rows would have in memory, at one pass for each kind.

    X and `weights` are a few of the rows, which show their form.
    """

    blocks: list[Any] = field(default_factory=list)  # delayed Samples
    lengths: list[int] = field(default_factory=list)
    known: Columns | None = None

    def map(self, transform: Callable[[Array], Array]) -> "BlockSample":
        blocks = self._each(Sample.map, transform)
        return replace(self, X=transform(self.X), blocks=blocks, known=None)

    def at_most(self, count: int) -> Sample:
        starts = np.cumsum([0, *self.lengths])
        rows = np.arange(starts[-1]) if starts[-1] <= count else fixed_subset(starts[-1], count)
        by_block = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        wanted = zip(self.blocks, by_block, starts[:-1], strict=True)
        parts = [dask.delayed(_take)(block, at - start) for block, at, start in wanted if len(at)]
        X, weights = map(stack_rows, zip(*dask.compute(*parts), strict=True))
        return Sample(X, weights, self.names)

    @property
    def means(self) -> np.ndarray:
        return self._columns.means

    @property
    def variances(self) -> np.ndarray:
        return self._columns.variances

    @cached_property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        return reduced(_outermost, self._each(getattr, "extremes"))

    @property
    def radius(self) -> float:
        return reduced(max, self._each(_farthest, self.means))

    @cached_property
    def _columns(self) -> Columns:
        return self.known or reduced(Columns.merged, self._each(Columns.of))

    def _each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [dask.delayed(function)(block, *arguments) for block in self.blocks]


def _take(sample: Sample, rows: np.ndarray) -> tuple[Array, np.ndarray]:
    return sample.X[rows], sample.weights[rows]


def _outermost(ranges: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.min(ranges, axis=(0, 1)), np.max(ranges, axis=(0, 1))


def _farthest(sample: Sample, point: np.ndarray) -> float:
    offsets = (to_dense(X) - point for X, _ in sample.chunks())
    return float(np.sqrt(max(row_products(rows, rows).max() for rows in offsets)))
