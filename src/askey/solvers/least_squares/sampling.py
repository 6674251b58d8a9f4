"""Bounded subsets of rows that do not depend on how the rows were split into batches."""

import hashlib
import pickle
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ...arrays import Array, placed_like, spans, stack_rows, to_host

_CHUNK_VALUES = 2**13  # larger temporaries cost page faults in Dask's workers, which trim the heap
_DIRECTIONS, _PROBES = 8, 128  # in which, and from how many centres, gaps are measured
_NEIGHBOUR, _SLABS_PER_GAP = 16, 48
# Even on a line, only a ninth of scattered points see such a jump in their neighbours' distances.
_JUMP, _MOST_COPIES, _COPIED_SHARE, _LEAST_COPIED = 10, 32, 0.25, 6
_SALT = 0x5A3E91C7  # keeps the draws independent of data that was simulated from the same seed


def row_hashes(X: Array, seed: int) -> np.ndarray:
    """A well-mixed uint64 for each row's values, the same for dense, sparse and tensor rows."""
    if sparse.issparse(X):
        terms = _value_hashes(X.data, _column_keys(X.indices.astype(np.uint64)))
        totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])
        sums = np.diff(totals[X.indptr])
    elif isinstance(X, np.ndarray) and X.dtype == object:
        digests = (hashlib.blake2b(pickle.dumps(row), digest_size=8).digest() for row in X)
        sums = np.frombuffer(b"".join(digests), np.uint64)
    else:
        keys = _column_keys(np.arange(X.shape[1], dtype=np.uint64))
        chunks = (to_host(X[span]) for span in spans(len(X), _CHUNK_VALUES / X.shape[1]))
        sums = np.concatenate([np.einsum("ij->i", _value_hashes(rows, keys)) for rows in chunks])
    return _mixed(sums + _column_keys(np.array([seed], np.uint64)))


def _mixed(bits: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser, in place."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> shift
        bits *= factor
    bits ^= bits >> 31
    return bits


def _column_keys(columns: np.ndarray) -> np.ndarray:
    return _mixed(columns + 1) | 1


def _value_hashes(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Zero for a zero of either sign, so that sparse rows can skip theirs."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    bits ^= bits >> 32
    bits *= keys
    bits ^= bits >> 29
    bits *= keys
    return bits


def fold_keys(X: Array, centers: Array, seed: int) -> np.ndarray:
    """Keys whose remainders make folds that keep nearly identical rows together.

    Space is cut into parallel slabs, thinner than the gaps between centres, so that leaving
    one out costs the fit nothing it could resolve. Where many centres nearly repeat each other,
    slabs would cut through such groups, so each row goes with the nearest group instead. Rows
    that are not numbers go by their hashes.
    """
    if centers.ndim != 2 or centers.shape[0] < 2 or object in (X.dtype, centers.dtype):
        return row_hashes(X, seed)
    directions = np.random.default_rng([_SALT, seed]).normal(size=(X.shape[1], _DIRECTIONS))
    points = to_host(centers) @ directions
    distances = cdist(points[:: len(points) // _PROBES + 1], points)
    most = min(_MOST_COPIES, len(points) // 8 + 1)
    nearest = np.sort(np.partition(distances, most)[:, : most + 1])[:, 1:]
    if radius := _copy_radius(nearest):
        tree = KDTree(points)
        leaders = np.unique([min(near) for near in tree.query_ball_point(points, radius)])
        return KDTree(points[leaders]).query(_projected(X, directions))[1].astype(np.uint64)
    # The nearest centres may be repeats themselves.
    width = np.median(nearest[:, min(_NEIGHBOUR, most) - 1]) / _SLABS_PER_GAP
    if not width > 1e-12 * abs(points).max():
        return row_hashes(X, seed)
    places = _projected(X, directions[:, 0] / width)
    slabs = np.floor(places + 0.5).clip(-(2.0**62), 2.0**62).astype(np.int64).view(np.uint64)
    # Each run of slabs serves the folds in turn, from a start that no lattice keeps step with.
    return slabs + _mixed(slabs >> 2)


def _copy_radius(nearest: np.ndarray) -> float:
    """What parts a point's near copies from other points, or 0 if few points have any.

    `nearest` has each point's distances to its neighbours, in ascending order.
    """
    inner, outer = nearest[:, :-1], nearest[:, 1:]
    jumps = (inner > 0) & (outer > _JUMP * inner)
    if jumps.any(axis=1).sum() < max(_COPIED_SHARE * len(nearest), _LEAST_COPIED):
        return 0.0
    return float(np.median(np.sqrt(inner[jumps] * outer[jumps])))


def _projected(X: Array, directions: np.ndarray) -> np.ndarray:
    chunks = spans(X.shape[0], X.shape[0] if sparse.issparse(X) else _CHUNK_VALUES / X.shape[1])
    return np.concatenate([to_host(X[span]) @ directions for span in chunks])


def distinct_rows(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, in order, and each row's position among those."""
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def lowest_distinct(keys: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` lowest distinct keys. For hashes, that is a uniform sample."""
    if len(keys) > 4 * count:  # unless most rows repeat, this spares sorting them all
        low = np.flatnonzero(keys <= np.partition(keys, 4 * count)[4 * count])
        first = np.unique(keys[low], return_index=True)[1]
        if len(first) >= count:
            return low[first[:count]]
    return np.unique(keys, return_index=True)[1][:count]


class RowSample(NamedTuple):
    """The rows whose priority, weight / draw, exceeds `threshold` (priority sampling).

    Draws are uniform on (0, 1]. Sums weighted by `scaled_weights` are unbiased for the sums over
    all the rows seen, and a threshold of zero means that none has been dropped.
    """

    X: Array
    y: np.ndarray
    weights: np.ndarray
    draws: np.ndarray
    threshold: float = 0.0

    @classmethod
    def of(cls, X: Array, y: np.ndarray, weights: np.ndarray, seed: list[int]) -> "RowSample":
        """All the rows, not copied."""
        generator = np.random.default_rng([_SALT, *seed])
        return cls(X, y, weights, 1 - generator.random(len(weights)))

    @property
    def scaled_weights(self) -> np.ndarray:
        return np.maximum(self.weights, self.threshold)

    def at_most(self, count: int) -> "RowSample":
        """A copy of the rows of highest priority, in their order, without any of weight zero."""
        priorities = self.weights / self.draws
        cut = np.partition(priorities, -count - 1)[-count - 1] if len(priorities) > count else 0.0
        kept = self.take(np.flatnonzero(priorities > cut))
        return kept._replace(threshold=max(self.threshold, float(cut)))

    def take(self, rows: np.ndarray) -> "RowSample":
        X = self.X[placed_like(rows, self.X)]
        return RowSample(X, self.y[rows], self.weights[rows], self.draws[rows], self.threshold)

    def faded(self, factor: float) -> "RowSample":
        return self._replace(weights=self.weights * factor, threshold=self.threshold * factor)


def merge_samples(samples: list[RowSample], count: int) -> RowSample:
    """The sample of the union, from samples of at least the same size."""
    *fields, thresholds = zip(*samples, strict=True)
    X, y, weights, draws = map(stack_rows, fields)
    return RowSample(X, y, weights, draws, max(thresholds)).at_most(count)
