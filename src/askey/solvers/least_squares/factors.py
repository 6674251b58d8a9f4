"""Moments kept as triangular factors, for rows that cannot be read a second time.

A factor keeps the digits that squaring rounds away, so it can stand in for the rows in a second
pass. Adding a row takes 2 m^2 flops, twice as many as adding it to the sums.
"""

from functools import partial
from math import sqrt
from typing import NamedTuple

import numpy as np

from ...arrays import Array, is_tensor, namespace, placed_like
from ...arrays.linalg import add_gram, add_to_root, mirror
from ...parallel import thread_map
from .moments import FoldedRows, Moments


class Factor(NamedTuple):
    """`Moments` whose scatter is root' root, with `root` upper triangular."""

    rows: float
    weight: float
    mean: Array
    root: Array

    @classmethod
    def of(cls, moments: Moments, rotation: Array = None) -> "Factor":
        """From sums that were taken after `rotation`, which is undone."""
        rows, weight, mean, scatter = moments
        xp = namespace(mean)
        # With a unit diagonal, the small directions keep their own digits.
        scales = xp.sqrt(scatter.diagonal())
        divisors = scales + (scales == 0)
        spectrum, vectors = xp.linalg.eigh(scatter / divisors / divisors[:, None])
        stand_ins = (vectors * xp.sqrt(spectrum.clip(0))).T * scales
        back = None if rotation is None else rotation.T
        root = xp.zeros_like(scatter)
        add_to_root(root, _rotated(stand_ins, back))
        return cls(rows, weight, _rotated(mean, back), root)

    def moments(self, rotation: Array = None) -> Moments:
        """The sums that a pass over the rows would give, in O(m^3)."""
        scatter = namespace(self.root).zeros(
            self.root.shape, dtype=self.root.dtype, device=self.root.device
        )
        add_gram(scatter, _rotated(self.root, rotation))
        return Moments(self.rows, self.weight, _rotated(self.mean, rotation), mirror(scatter))

    def faded(self, share: float) -> "Factor":
        return Factor(self.rows * share, self.weight * share, self.mean, self.root * sqrt(share))

    def with_noise(self, variances: np.ndarray) -> "Factor":
        """As if each target had this much more variance, unrelated to anything else."""
        rows = np.zeros((len(variances), len(self.mean)))
        rows[:, -len(variances) :] = np.diag(np.sqrt(self.weight * variances))
        root = namespace(self.root).asarray(self.root, copy=True)
        add_to_root(root, placed_like(rows, root))
        return self._replace(root=root)


def extended(folds: list[Factor] | None, rows: FoldedRows, y: np.ndarray) -> list[Factor]:
    """Each fold's factor with the new rows added. `folds` is not changed, and None has no rows."""
    width = rows.basis.Z.shape[0] + y.shape[1]

    def extend(fold: int) -> Factor:
        members, mean, root = rows.members[fold], rows.zeros(width), rows.zeros(width, width)
        count, weight = 0.0, 0.0
        if folds is not None:
            count, weight, mean[:], root[:] = folds[fold]
        weight = rows.feed(partial(add_to_root, root), members, y, weight, mean)
        return Factor(count + len(members), weight, mean, root)

    return list((map if is_tensor(rows.X) else thread_map)(extend, range(len(rows.members))))


def moments_of(folds: list[Factor], rotation: Array = None) -> list[Moments]:
    each = map if is_tensor(folds[0].root) else thread_map
    return list(each(lambda fold: fold.moments(rotation), folds))


def _rotated(values: Array, rotation: Array) -> Array:
    """The kernel values, which come before the targets on the last axis, times the rotation."""
    if rotation is None:
        return values
    size = len(rotation)
    return namespace(values).concat([values[..., :size] @ rotation, values[..., size:]], axis=-1)
