"""The sums that least squares on m centres needs, in O(m^2) memory however many rows there are.

They add over any split of the rows, which gives streaming and Dask. Each fold has its own sums,
so that cross-validation takes no further pass.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import gcd, sqrt
from typing import NamedTuple

import numpy as np

from ...arrays import Array, is_tensor, namespace, placed_like, spans, take_rows
from ...arrays.linalg import add_gram, mirror, zeros
from ...kernels.tiles import Basis
from ...parallel import raise_if_cancelled, thread_count, thread_map

FOLDS = 4
_BLOCK_ROWS = 1024
_DEVICE_BLOCK_ROWS = 8192
_THREAD_VALUES = 2**24  # in all the extra sums that keep every thread busy


class Moments(NamedTuple):
    """Of the rows z = (kernel values, targets), with weights w."""

    rows: float
    weight: float
    mean: Array
    scatter: Array  # sum w (z - mean) (z - mean)'


class Sums(NamedTuple):
    """Each fold's moments, of the kernel values times `rotation` if there is one."""

    folds: list[Moments]
    rotation: Array
    floor: float  # the least penalty that they resolve


def mean_of(parts: list[Moments]) -> Array:
    weight = sum(part.weight for part in parts) or 1.0
    return sum(part.mean * (part.weight / weight) for part in parts)


def scatter_about(parts: list[Moments], origin: Array, rows: slice, columns: slice) -> Array:
    """A block of sum w (z - origin) (z - origin)' over all the parts, as a new matrix."""
    offsets = namespace(origin).stack([sqrt(part.weight) * (part.mean - origin) for part in parts])
    total = offsets[:, rows].T @ offsets[:, columns]
    for part in parts:
        total += part.scatter[rows, columns]
    return total


def pool(parts: list[Moments]) -> Moments:
    """The moments of all the parts' rows together."""
    if len(parts) == 1:
        return parts[0]
    mean, everything = mean_of(parts), slice(None)
    rows, weight = sum(part.rows for part in parts), sum(part.weight for part in parts)
    return Moments(rows, weight, mean, scatter_about(parts, mean, everything, everything))


def pool_folds(batches: list[list[Moments]]) -> list[Moments]:
    """Each fold's moments over several batches of rows."""
    return [pool(list(parts)) for parts in zip(*batches, strict=True)]


class FoldedRows:
    """Rows X, read a block at a time and never copied whole, in folds by their `keys`.

    Keys are `fold_keys` or row hashes. Rows of weight zero are in none.
    """

    def __init__(self, basis: Basis, X: Array, weights: np.ndarray, keys: np.ndarray) -> None:
        self.basis, self.X, self.weights, self.keys = basis, X, weights, keys
        folds = np.where(weights > 0, keys % FOLDS, FOLDS)
        self.members = [np.flatnonzero(folds == fold) for fold in range(FOLDS)]
        self._home = X if is_tensor(X) else weights
        self._block_rows = _DEVICE_BLOCK_ROWS if is_tensor(X) else _BLOCK_ROWS

    def moments(self, y: np.ndarray, rotation: Array = None) -> list[Moments]:
        """Each fold's moments, in rows x m^2 flops. A rotation is applied to the kernel values."""
        threads = thread_count()
        pieces = threads // gcd(threads, FOLDS)
        if is_tensor(self.X) or (pieces - 1) * FOLDS * self.basis.Z.shape[0] ** 2 > _THREAD_VALUES:
            return [self._accumulate(rows, y, rotation) for rows in self.members]  # BLAS threads
        tasks = [piece for rows in self.members for piece in np.array_split(rows, pieces)]
        parts = thread_map(lambda rows: self._accumulate(rows, y, rotation), tasks)
        return [pool(parts[span]) for span in spans(len(parts), pieces)]

    def replace_targets(self, folds: list[Moments], y: np.ndarray) -> None:
        """Make `folds` the moments for other targets, in rows x m flops."""
        size = self.basis.Z.shape[0]

        def replace(fold: int) -> None:
            _, weight, mean, scatter = folds[fold]
            members = self.members[fold]
            target_mean = self.weights[members] @ y[members] / (weight or 1.0)
            mean[size:], scatter[size:] = placed_like(target_mean, mean), 0
            for rows, values in self._blocks(members):
                centred = y[rows] - target_mean
                weighted = centred.T * self.weights[rows]
                scatter[size:, size:] += placed_like(weighted @ centred, mean)
                scatter[size:, :size] += placed_like(weighted, mean) @ values
            scatter[:size, size:] = scatter[size:, :size].T

        list((map if is_tensor(self.X) else thread_map)(replace, range(FOLDS)))

    def _blocks(self, members: np.ndarray) -> Iterator[tuple[np.ndarray, Array]]:
        """(rows, their kernel values), the values in a buffer that the next block reuses."""
        buffer = self.zeros(min(len(members), self._block_rows), self.basis.Z.shape[0])
        for span in spans(len(members), self._block_rows):
            raise_if_cancelled()
            rows = members[span]
            yield rows, self.basis.block(take_rows(self.X, rows), out=buffer[: len(rows)])

    def _accumulate(self, members: np.ndarray, y: np.ndarray, rotation: Array) -> Moments:
        width = self.basis.Z.shape[0] + y.shape[1]
        mean, scatter = self.zeros(width), self.zeros(width, width)
        total = self.feed(partial(add_gram, scatter), members, y, 0.0, mean, rotation)
        return Moments(len(members), total, mean, mirror(scatter))

    def feed(
        self,
        add: Callable[[Array], None],
        members: np.ndarray,
        y: np.ndarray,
        total: float,
        mean: Array,
        rotation: Array = None,
    ) -> float:
        """Give `add` blocks B, where B' B is what the scatter grows by with these rows.

        `total` and `mean` are of the earlier rows. The mean is updated, and the total returned.
        """
        xp, size = namespace(self._home), self.basis.Z.shape[0]
        buffer = self.zeros(min(len(members), self._block_rows) + 1, len(mean))
        for rows, values in self._blocks(members):
            values = values if rotation is None else values @ rotation
            weights, targets = placed_like(self.weights[rows], mean), placed_like(y[rows], mean)
            weight = float(weights.sum())
            centre = xp.concat([weights @ values, weights @ targets]) / weight
            block = buffer[: len(rows)]
            xp.subtract(values, centre[:size], out=block[:, :size])
            block[:, size:] = targets - centre[size:]
            if (weights != 1).any():
                block *= xp.sqrt(weights)[:, None]
            # One more row accounts for the gap between the block's mean and the running one.
            buffer[len(rows)] = sqrt(total / (total + weight) * weight) * (centre - mean)
            add(buffer[: len(rows) + 1])
            total += weight
            mean += (centre - mean) * (weight / total)
        return total

    def zeros(self, *shape: int) -> Array:
        return zeros(self._home, *shape)
