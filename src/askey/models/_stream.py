"""The bounded state behind `partial_fit`, and centres that follow a drifting stream.

A stream is its folds' moments and a sample of its rows. New centres need new moments, and the
past's share of those can only come from the sample. So centres are chosen afresh while the sample
still holds every row, and after that only when new rows keep falling far from all of them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Array, placed_like, stack_rows, to_host
from ..kernels import Kernel
from ..kernels.tiles import Basis, KernelMatrix, gram_matrix
from ..solvers.moments import FoldedRows, Moments, pool_folds
from ..solvers.sampling import RowSample, lowest_distinct, merge_samples, row_hashes

_FORGOTTEN = 1e-14  # a row whose weight has faded this far is dropped
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CENTER, _SAMPLE_VALUES = 5000, 10, 2**22
_PROBE_ROWS = 1000
# Of familiar rows, 5% lie beyond the reach. Each row beyond it adds its distance in reaches, up to
# a cap, to a running sum, and every row takes off an allowance (a CUSUM test).
_REACH_QUANTILE, _EVIDENCE_CAP, _ALLOWANCE, _ALARM = 0.95, 5, 0.2, 20


class Stream(NamedTuple):
    sample: RowSample
    folds: list[Moments] | None  # None where they are to be summed again from the sample
    rows_seen: int
    reach: float | None = None  # the distance from the centres within which a row is familiar
    evidence: float = 0.0  # that the stream has left the centres behind


def fading(count: int, half_life: float | None) -> tuple[np.ndarray | float, float]:
    """The factors on a batch's weights, whose last row is the newest, and on all earlier rows."""
    if half_life is None:
        return 1.0, 1.0
    factors = 0.5 ** (np.arange(count, -1, -1) / half_life)
    factors[factors < _FORGOTTEN] = 0
    return factors[1:], float(factors[0])


def sample_size(X: Array, centers: int) -> int:
    """How many rows a model keeps: ten a centre, but fewer of very wide ones."""
    width = X.nnz / X.shape[0] if sparse.issparse(X) else np.prod(X.shape[1:])
    wanted = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CENTER * centers)
    return int(min(wanted, max(_SAMPLE_VALUES / max(width, 1), _SAMPLE_ROWS, 2 * centers)))


class StreamUpdate(NamedTuple):
    """One estimator's way of taking in a batch. `centers` is a count, or the user's own rows."""

    centers: Array
    fit_kernel: Callable[[Array, np.ndarray], Kernel]
    seed: int

    def start(self, batch: RowSample) -> tuple[Stream, Basis]:
        sample = batch.at_most(self._capacity(batch))
        kernel = self.fit_kernel(batch.X, batch.weights)
        Z = self._spread(kernel, [sample]) if self._automatic else self.centers
        basis = Basis(kernel, Z)
        return Stream(sample, self._moments(basis, batch), len(batch.weights)), basis

    def advance(
        self, stream: Stream, basis: Basis, batch: RowSample, fade: float
    ) -> tuple[Stream, Basis]:
        """The stream after `batch`, with the earlier rows' weights multiplied by `fade`."""
        capacity = self._capacity(batch)
        past, recent = stream.sample.faded(fade), batch.at_most(capacity)
        past = past.take(np.flatnonzero(past.scaled_weights > _FORGOTTEN * recent.weights.max()))
        sample = merge_samples([past, recent], capacity)
        rows_seen = stream.rows_seen + len(batch.weights)
        folds, reach, evidence = stream.folds, stream.reach, 0.0
        if self._automatic and folds is not None and past.threshold > 0:
            if reach is None:
                distances = _distances_to_centers(basis, stream.sample, self.seed)
                reach = float(np.quantile(distances, _REACH_QUANTILE)) if len(distances) else 0.0
            evidence = max(0.0, stream.evidence + self._surprise(basis, recent, reach))
        if self._automatic and (folds is None or past.threshold == 0 or evidence > _ALARM):
            basis = self._new_basis(past, recent, basis.Z if fade == 1 else None)
            folds, reach, evidence = None, None, 0.0
        parts = [self._moments(basis, batch)]
        if folds is not None:
            parts.append(folds if fade == 1 else [fold.faded(fade) for fold in folds])
        elif len(past.weights):
            parts.append(self._moments(basis, past))
        return Stream(sample, pool_folds(parts), rows_seen, reach, evidence), basis

    @property
    def _automatic(self) -> bool:
        return isinstance(self.centers, int)

    def _capacity(self, batch: RowSample) -> int:
        return sample_size(batch.X, self.centers if self._automatic else self.centers.shape[0])

    def _moments(self, basis: Basis, rows: RowSample) -> list[Moments]:
        hashes = row_hashes(rows.X, self.seed)
        return FoldedRows(basis, rows.X, rows.scaled_weights, hashes).moments(rows.y)

    def _surprise(self, basis: Basis, recent: RowSample, reach: float) -> float:
        distances = _distances_to_centers(basis, recent, self.seed)
        with np.errstate(divide="ignore"):
            far = np.minimum(distances[distances > reach] / reach, _EVIDENCE_CAP)
        return float(far.sum()) - _ALLOWANCE * min(len(recent.weights), _PROBE_ROWS)

    def _new_basis(self, past: RowSample, recent: RowSample, former: Array) -> Basis:
        weights = np.concatenate([past.scaled_weights, recent.scaled_weights])
        both = RowSample.of(stack_rows([past.X, recent.X]), weights, weights, [self.seed])
        kernel = self.fit_kernel(both.X, weights)
        return Basis(kernel, self._spread(kernel, [both, recent], former))

    def _spread(self, kernel: Kernel, samples: list[RowSample], former: Array = None) -> Array:
        """Half the centres follow the first sample's weight, and the rest go where none is near.

        The second half keeps a region covered however small its share of the rows.
        """
        count, candidates = self.centers, []
        for sample in samples:
            with np.errstate(over="ignore"):
                keys = row_hashes(sample.X, self.seed) / sample.scaled_weights
            candidates.append(sample.take(lowest_distinct(keys, 2 * count)).X)
        pool = stack_rows(candidates if former is None else [*candidates, former])
        pool = pool[placed_like(np.sort(lowest_distinct(row_hashes(pool, 0), pool.shape[0])), pool)]
        if pool.shape[0] <= count:
            return pool
        distances = _Distances(kernel, pool)
        chosen = list(range(max(1, count // 2)))
        gaps = distances.nearest(np.arange(pool.shape[0]), np.array(chosen))
        while len(chosen) < count:
            gaps[chosen] = -1
            chosen.append(int(gaps.argmax()))
            gaps = np.minimum(gaps, distances.nearest(None, np.array(chosen[-1:])))
        return pool[placed_like(np.array(chosen), pool)]


class _Distances:
    """sqrt |K_ii + K_jj - K_ij - K_ji| between rows of X, which serves rows of any kind."""

    def __init__(self, kernel: Kernel, X: Array) -> None:
        self.K: KernelMatrix = gram_matrix(kernel, X)
        self.diagonal, self.symmetric = to_host(self.K.diagonal()), kernel.symmetric

    def nearest(self, rows: np.ndarray | None, others: np.ndarray) -> np.ndarray:
        """From each of `rows` (None for all) to the nearest of `others`."""
        block = to_host(self.K.block(others, rows))
        block += block if self.symmetric else to_host(self.K.block(rows, others)).T
        block -= self.diagonal if rows is None else self.diagonal[rows]
        block -= self.diagonal[others, None]
        return np.sqrt(abs(block).min(axis=0))


def _distances_to_centers(basis: Basis, sample: RowSample, seed: int) -> np.ndarray:
    """For a bounded part of the sample's rows, leaving out those that are centres."""
    X, size = sample.at_most(_PROBE_ROWS).X, basis.Z.shape[0]
    rows = np.flatnonzero(~np.isin(row_hashes(X, seed), row_hashes(basis.Z, seed)))
    distances = _Distances(basis.kernel, stack_rows([basis.Z, X]))
    return distances.nearest(size + rows, np.arange(size)) if len(rows) else np.empty(0)
