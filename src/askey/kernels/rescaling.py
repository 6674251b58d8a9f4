"""Maps that take each column into [-1, 1], learned from training rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Array, to_dense
from .sample import Sample

_TAIL_SHARE = 0.01  # of the weight, at each end, lies outside the bulk
_BULK = 0.9  # the bulk fills [-_BULK, _BULK], and the tails share the rest
_WILD_SHARE, _WILD_GAP = 0.1, 3  # so few values are wild beyond a gap of so many spans
_QUANTILE_KNOTS = 256


class Rescaling(NamedTuple):
    """Keeps the `columns` that vary. `knots[:, j]` are the values that go to `levels[:, j]`."""

    method: str
    columns: np.ndarray
    knots: np.ndarray
    levels: np.ndarray

    def apply(self, X: Array) -> np.ndarray:
        X = np.asarray(to_dense(X), dtype=np.float64)
        if not len(self.columns):
            return np.zeros((len(X), 1))
        if len(self.columns) < X.shape[1]:
            X = X[:, self.columns]
        if self.method == "quantile":
            maps = zip(X.T, self.knots.T, self.levels.T, strict=True)
            return np.column_stack([np.interp(*column) for column in maps])
        low, high = self.knots
        reach = 1.0 if self.method == "minmax" else _BULK
        with np.errstate(over="ignore"):
            unit = np.subtract(X, low / 2 + high / 2, order="C")
            unit /= (high / 2 - low / 2) / reach
        if self.method == "robust":
            # Beyond the bulk a hyperbola takes over with the same slope, and approaches 1.
            flat = unit.ravel()
            tails = np.flatnonzero((flat > _BULK) | (flat < -_BULK))
            room, far = 1 - _BULK, flat[tails]
            flat[tails] = np.copysign(1 - room**2 / (np.abs(far) - _BULK + room), far)
        return unit


def learn_rescaling(method: str, sample: Sample, quantile_rows: Sample) -> Rescaling:
    """Ranges come from all of `sample`, and quantiles from its subset `quantile_rows`."""
    if sparse.issparse(sample.X):
        raise ValueError(
            f"rescale={method!r} would make {sample.width:,} sparse columns dense. Scale the rows "
            "to unit length yourself and pass rescale=None."
        )
    low, high = sample.extremes
    columns = np.flatnonzero(high > low)
    knots = np.stack([low[columns], high[columns]])
    if method == "minmax":
        return Rescaling(method, columns, knots, np.empty(0))
    values, shares = _sorted_columns(quantile_rows.X.T[columns], quantile_rows.weights)
    if method == "quantile":
        return Rescaling(method, columns, *_quantile_knots(values, shares))
    bulk = _bulk(values, shares)
    return Rescaling(method, columns, np.where(bulk[1] > bulk[0], bulk, knots), np.empty(0))


def _sorted_columns(columns: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column (a row here) in order, and the share of the weight up to each value."""
    columns = np.ascontiguousarray(columns, dtype=np.float64)
    if weights.min() == weights.max():
        shares = np.arange(1, len(weights) + 1) / len(weights)
        return np.sort(columns), np.broadcast_to(shares, columns.shape)
    order = np.argsort(columns)
    return np.take_along_axis(columns, order, 1), np.cumsum(weights[order], 1) / weights.sum()


def _quantiles(values: np.ndarray, shares: np.ndarray, at: np.ndarray) -> np.ndarray:
    # The nudge makes a share that falls on a step land on the same side however it was rounded.
    picks = [v[np.searchsorted(s[:-1], at + 1e-10)] for v, s in zip(values, shares, strict=True)]
    return np.reshape(picks, (len(values), len(at))).T


def _bulk(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The outer quantiles, drawn in past wild values, which in a small sample may hold them."""
    at = np.array([_TAIL_SHARE, 0.25, 0.75, 1 - _TAIL_SHARE])
    low, lower_quartile, upper_quartile, high = _quantiles(values, shares, at)
    high = np.minimum(high, _last_tame(values, 1 - shares[:, :-1], lower_quartile))
    low = np.maximum(low, -_last_tame(-values[:, ::-1], shares[:, -2::-1], -upper_quartile))
    return np.stack([low, high])


def _last_tame(values: np.ndarray, beyond: np.ndarray, base: np.ndarray) -> np.ndarray:
    """Each column's value before the first gap that dwarfs the span from `base` up to it.

    `beyond` is the share of the weight past each gap. Only a small share can be wild, and where
    most rows are tied at `base` only the greatest value, since the others' span says little.
    """
    inner, outer = values[:, :-1], values[:, 1:]
    span, few = inner - base[:, None], beyond <= _WILD_SHARE + 1e-10
    spread = (~few & (outer > base[:, None])).any(axis=1, keepdims=True)
    wild = few & (span > 0) & (outer - inner > _WILD_GAP * span)
    wild &= spread | (outer == values[:, -1:])
    return np.where(wild, inner, np.inf).min(axis=1, initial=np.inf)


def _quantile_knots(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knots at even quantiles. Tied values get the level of the middle of their run."""
    knots = _quantiles(values, shares, np.linspace(0, 1, _QUANTILE_KNOTS))
    levels = np.empty_like(knots)
    for j, (column, share) in enumerate(zip(values, shares, strict=True)):
        below = np.concatenate([[0], share])
        ends = [below[np.searchsorted(column, knots[:, j], side)] for side in ("left", "right")]
        levels[:, j] = ends[0] + ends[1] - 1
    return knots, levels
