"""The bounded state behind `partial_fit`, and centres that follow a drifting stream.

A stream is its folds' factors and a sample of its rows. New centres need new factors, and the
past's share of those can only come from the sample. So centres are chosen afresh while the sample
still holds every row, and after that only when new rows keep falling far from all of them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Array, stack_rows, take_rows, to_host
from ..kernels import Kernel
from ..kernels.tiles import Basis
from ..solvers.least_squares.centers import CANDIDATES_PER_CENTER, Distances, spread_centers
from ..solvers.least_squares.factors import Factor, extended
from ..solvers.least_squares.moments import FoldedRows, Sums
from ..solvers.least_squares.sampling import (
    RowSample,
    distinct_rows,
    fold_keys,
    merge_samples,
    row_hashes,
)

_FORGOTTEN = 1e-14  # a row whose weight has faded this far is dropped
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CENTER, _SAMPLE_VALUES = 5000, 10, 2**22
_PROBE_ROWS = 1000
_NEW_REGION_SHARE = 0.25  # of the past's weight, that a batch from a new region counts for at least
# Of familiar rows, 5% lie beyond the reach. Each row beyond it adds its distance in reaches, up to
# a cap, to a running sum, and every row takes off an allowance (a CUSUM test).
_REACH_QUANTILE, _EVIDENCE_CAP, _ALLOWANCE, _ALARM = 0.95, 5, 0.2, 20

_Predict = Callable[[Array], Array]


class Stream(NamedTuple):
    sample: RowSample
    folds: list[Factor] | None  # None until the first batch after `fit`
    rows_seen: int
    reach: float | None = None  # the distance from the centres within which a row is familiar
    evidence: float = 0.0  # that the stream has left the centres behind
    fit_sums: Sums | None = None  # if `fit` kept them; it spends no time on factoring them
    floor: float = 0.0  # the least penalty that the rounding of those sums allows

    def factored(self) -> "Stream":
        if self.fit_sums is None:
            return self
        folds, rotation, floor = self.fit_sums
        factors = [Factor.of(fold, rotation) for fold in folds]
        return self._replace(folds=factors, fit_sums=None, floor=floor)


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
        if self._automatic:
            basis = self._basis(kernel, sample.X, sample.scaled_weights)
        else:
            basis = Basis(kernel, self.centers)
        return Stream(sample, self._extended(None, basis, batch), len(batch.weights)), basis

    def advance(
        self, stream: Stream, basis: Basis, batch: RowSample, fade: float, predict: _Predict
    ) -> tuple[Stream, Basis]:
        """The stream after `batch`, with the earlier rows' weights multiplied by `fade`."""
        stream, capacity = stream.factored(), self._capacity(batch)
        past, recent = stream.sample.faded(fade), batch.at_most(capacity)
        past = past.take(np.flatnonzero(past.scaled_weights > _FORGOTTEN * recent.weights.max()))
        sample = merge_samples([past, recent], capacity)
        rows_seen = stream.rows_seen + len(batch.weights)
        folds, reach, evidence = stream.folds, stream.reach, 0.0
        if self._automatic and past.threshold > 0:
            if reach is None:
                distances = _distances_to_centers(basis, stream.sample, self.seed)
                reach = float(np.quantile(distances, _REACH_QUANTILE)) if len(distances) else 0.0
            evidence = max(0.0, stream.evidence + self._surprise(basis, recent, reach))
        too_many = self._automatic and basis.Z.shape[0] > self.centers
        if self._automatic and (too_many or past.threshold == 0 or evidence > _ALARM):
            basis = self._new_basis(past, recent, basis.Z if fade == 1 else None, evidence > 0)
            folds, reach, evidence = None, None, 0.0
        floor = 0.0 if folds is None else fade * stream.floor
        if folds is not None:
            folds = folds if fade == 1 else [fold.faded(fade) for fold in folds]
        elif stream.folds is None and past.threshold > 0 and len(past.weights):
            folds = self._recovered(basis, past, predict)
        elif len(past.weights):
            folds = self._extended(None, basis, past)
        folds = self._extended(folds, basis, batch)
        return Stream(sample, folds, rows_seen, reach, evidence, floor=floor), basis

    @property
    def _automatic(self) -> bool:
        return isinstance(self.centers, int)

    def _capacity(self, batch: RowSample) -> int:
        return sample_size(batch.X, self.centers if self._automatic else self.centers.shape[0])

    def _extended(self, folds: list[Factor] | None, basis: Basis, rows: RowSample) -> list[Factor]:
        keys = fold_keys(rows.X, basis.Z, self.seed)
        return extended(folds, FoldedRows(basis, rows.X, rows.scaled_weights, keys), rows.y)

    def _recovered(self, basis: Basis, past: RowSample, predict: _Predict) -> list[Factor]:
        """Factors for the rows of a fit that kept no sums, from its sample and its function.

        A row that stands for k rows gets the residual of their mean, 1 / sqrt(k) of its own. The
        rest of the noise counts in the scores, and moves no coefficient.
        """
        fitted = to_host(predict(past.X)).reshape(past.y.shape)
        residuals, shares = past.y - fitted, (past.weights / past.scaled_weights)[:, None]
        folds = self._extended(None, basis, past._replace(y=fitted + np.sqrt(shares) * residuals))
        noise = np.average((1 - shares) * residuals**2, axis=0, weights=past.scaled_weights)
        return [fold.with_noise(noise) for fold in folds]

    def _surprise(self, basis: Basis, recent: RowSample, reach: float) -> float:
        distances = _distances_to_centers(basis, recent, self.seed)
        with np.errstate(divide="ignore"):
            far = np.minimum(distances[distances > reach] / reach, _EVIDENCE_CAP)
        return float(far.sum()) - _ALLOWANCE * min(len(recent.weights), _PROBE_ROWS)

    def _new_basis(self, past: RowSample, recent: RowSample, former: Array, moved: bool) -> Basis:
        """If the stream has `moved`, more rows like the recent ones are to be expected."""
        old, new = past.scaled_weights, recent.scaled_weights
        boost = max(1, _NEW_REGION_SHARE * old.sum() / new.sum()) if moved else 1
        X, weights = stack_rows([past.X, recent.X]), np.concatenate([old, boost * new])
        kernel = self.fit_kernel(X, np.concatenate([old, new]))  # a few rows must not widen it
        return self._basis(kernel, X, weights, former)

    def _basis(self, kernel: Kernel, X: Array, weights: np.ndarray, former: Array = None) -> Basis:
        """Half the centres follow the weights. The rest keep every region covered, however rare."""
        hashes = row_hashes(X, self.seed)
        first, owners = distinct_rows(hashes)
        with np.errstate(over="ignore"):
            order = np.argsort(hashes[first] / np.bincount(owners, weights))
        X = take_rows(X, first[order[: CANDIDATES_PER_CENTER * self.centers]])
        X = X if former is None else stack_rows([X, former])
        candidates = distinct_rows(row_hashes(X, self.seed))[0]
        return Basis(kernel, spread_centers(kernel, X, candidates, self.centers, 1 / 2))


def _distances_to_centers(basis: Basis, sample: RowSample, seed: int) -> np.ndarray:
    """For a bounded part of the sample's rows, leaving out those that are centres."""
    X, size = sample.at_most(_PROBE_ROWS).X, basis.Z.shape[0]
    rows = np.flatnonzero(~np.isin(row_hashes(X, seed), row_hashes(basis.Z, seed)))
    distances = Distances(basis.kernel, stack_rows([basis.Z, X]), np.arange(size + X.shape[0]))
    return np.sqrt(distances.nearest(size + rows, np.arange(size)))
