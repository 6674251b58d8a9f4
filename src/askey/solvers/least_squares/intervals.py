"""Prediction intervals from any model's out-of-sample residuals.

A small ridge regression learns the residuals' log size from the prediction and from whatever
features the caller has. Residuals divided by that size then give each tail its own quantile, as
in normalised conformal prediction, separately for low and high predictions if there are enough.
Each residual's size comes from a regression that saw neither it nor a residual tied to it.
"""

import warnings
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...parallel import threads_for
from .shifted import FactorEach

_LEVELS = expit(np.linspace(-9, 9, 257))  # at which quantiles are kept: denser in the tails
_RIDGE_PENALTIES = 10.0 ** np.arange(-6, 3)  # for standardised features and unit total weight
_ROWS_PER_KNOT, _MOST_KNOTS = 25, 10
_ROWS_PER_BAND, _MOST_BANDS = 500, 6
_ROWS_PER_LANDMARK, _MOST_LANDMARKS = 10, 64
_GROUP_FOLDS = 5
_UNRELATED = 0.75  # groups that leave this share of the rows' worth need no folds of their own


def landmark_count(residuals: int) -> int:
    """Against how many rows to take kernel values, as the features for so many residuals."""
    return int(np.clip(residuals // _ROWS_PER_LANDMARK, 1, _MOST_LANDMARKS))


class _Spread(NamedTuple):
    """One target's residuals: their local size, and their quantiles in units of it."""

    knots: np.ndarray  # predictions between which the log size is linear
    coef: np.ndarray
    intercept: float
    limits: np.ndarray  # of the log size, as seen in training
    bands: np.ndarray  # each band's middle prediction
    quantiles: np.ndarray  # (bands, levels)

    def bounds(self, features: np.ndarray, predictions: np.ndarray, tail: float) -> np.ndarray:
        log_size = _design(features, predictions, self.knots) @ self.coef + self.intercept
        size = np.exp(np.clip(log_size, *self.limits))
        by_band = np.array([np.interp([tail, 1 - tail], _LEVELS, row) for row in self.quantiles])
        offsets = [np.interp(predictions, self.bands, side) for side in by_band.T]
        return (predictions + size * np.array(offsets)).T


class Intervals(NamedTuple):
    """Valid as far as new rows resemble those that gave the residuals."""

    spreads: list[_Spread]
    rows_per_band: float

    def bounds(self, features: np.ndarray, predictions: np.ndarray, coverage: float) -> np.ndarray:
        """Lower and upper bounds (rows, targets, 2) around predictions (rows, targets)."""
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise ValueError(f"coverage must lie strictly between 0 and 1, got {coverage!r}.")
        tail = (1 - coverage) / 2
        if tail * (self.rows_per_band + 1) < 1 - 1e-9:
            warnings.warn(
                f"{self.rows_per_band:.0f} residuals are too few for coverage={coverage}: the "
                "bounds are the most extreme ones seen, and will cover less.",
                stacklevel=3,
            )
        pairs = zip(self.spreads, predictions.T, strict=True)
        return np.stack([spread.bounds(features, column, tail) for spread, column in pairs], axis=1)


def fit_intervals(
    features: np.ndarray,
    predictions: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Intervals:
    """From out-of-sample predictions and residuals (rows, targets), in O(rows features^2).

    `features` (rows, a few dozen) is anything that the noise level may depend on, at any scale.
    `groups` has equal numbers for rows that were held out together.
    """
    shares = np.ones(len(residuals)) if weights is None else weights
    shares = shares / shares.sum()
    count = float(1 / (shares @ shares))  # of equal, independent rows that would tell as much
    folds = None
    if groups is not None:
        distinct, numbers = np.unique(groups, return_inverse=True)
        if 1 < len(distinct) < len(groups):
            rows, count = count, _independent_count(residuals, shares, numbers)
            if min(count, _independent_count(abs(residuals), shares, numbers)) < _UNRELATED * rows:
                folds = numbers % _GROUP_FOLDS
    bands = int(np.clip(count // _ROWS_PER_BAND, 1, _MOST_BANDS))
    columns = zip(predictions.T, residuals.T, strict=True)
    with threads_for(features.shape[1]):
        spreads = [_fit_spread(features, *pair, shares, folds, count, bands) for pair in columns]
    return Intervals(spreads, count / bands)


def _independent_count(residuals: np.ndarray, shares: np.ndarray, groups: np.ndarray) -> float:
    """Between the counts of rows and of groups, by the residuals' correlation within a group."""
    of_rows, of_groups = shares @ shares, np.square(np.bincount(groups, shares)).sum()
    shared = 0.0  # that correlation, times the difference of the two
    for column in residuals.T:
        signs = np.sign(column - np.median(column))  # which no outlier sways
        signs -= shares @ signs
        terms = shares * signs
        products = np.square(np.bincount(groups, terms)).sum() - terms @ terms
        shared = max(shared, products / (terms @ signs or 1.0))
    return float(1 / min(of_rows + shared, of_groups))


def _fit_spread(
    features: np.ndarray,
    predictions: np.ndarray,
    residuals: np.ndarray,
    shares: np.ndarray,
    folds: np.ndarray | None,
    count: float,
    bands: int,
) -> _Spread:
    order, sizes = np.argsort(predictions), abs(residuals)
    typical = np.median(sizes) or sizes.mean() or 1.0
    # Leaving a row out moves the intercept away from its target, so the fine digits of its
    # prediction give its residual away. Those of a new row do not, so they are rounded off.
    middle, step = np.median(predictions), 2 * typical / np.sqrt(count)
    predictions = middle + step * np.round((predictions - middle) / step)
    ranks = np.cumsum(shares[order]) - shares[order] / 2
    places = np.linspace(0.01, 0.99, int(np.clip(count // _ROWS_PER_KNOT, 2, _MOST_KNOTS)))
    knots = np.unique(np.interp(places, ranks, predictions[order]))
    design = _design(features, predictions, knots)
    local = 0.1 * typical
    # An offset tames the logarithm. It must be local too, or it would flatten the quiet parts.
    for _ in range(2):
        coef, intercept, left_out = _ridge(design, np.log(sizes + 0.1 * local), shares, folds)
        fitted = design @ coef + intercept
        limits = np.array([fitted.min(), fitted.max()])
        local = np.exp(np.clip(left_out, *limits))
    scores = residuals / local
    members = np.split(order, np.searchsorted(ranks, np.arange(1, bands) / bands))
    middles = np.interp((np.arange(bands) + 0.5) / bands, ranks, predictions[order])
    if (np.diff(middles) < step / 2).any():  # only those digits would tell the bands apart
        members, middles = [order], np.array([middle])
    dependence = 1 / (count * (shares @ shares))
    quantiles = [_conformal_quantiles(scores[rows], shares[rows], dependence) for rows in members]
    return _Spread(knots, coef, intercept, limits, middles, np.array(quantiles))


def _design(features: np.ndarray, predictions: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.hstack([features, np.clip(predictions[:, None], knots[:-1], knots[1:])])


def _ridge(
    design: np.ndarray, y: np.ndarray, shares: np.ndarray, folds: np.ndarray | None
) -> tuple[np.ndarray, float, np.ndarray]:
    """(coef, intercept, predictions without the row or its fold) at the best of some penalties."""
    means, level = shares @ design, shares @ y
    design = design - means
    scales = np.sqrt(shares @ design**2)
    scales[scales <= 1e-10 * abs(means)] = np.inf  # a constant column
    design /= scales
    spectrum, vectors = np.linalg.eigh((design.T * shares) @ design)
    rotated = design @ vectors
    filters = 1 / (spectrum.clip(0)[:, None] + _RIDGE_PENALTIES)
    coefs = filters * ((shares * (y - level)) @ rotated)[:, None]
    if folds is None:
        leverages = shares[:, None] * (rotated**2 @ filters + 1)
        errors = ((y - level)[:, None] - rotated @ coefs) / np.maximum(1 - leverages, 1e-9)
    else:
        errors = _fold_errors(rotated, spectrum.clip(0), y - level, shares, folds)
    best = np.argmin(shares @ errors**2)
    coef = vectors @ coefs[:, best] / scales
    return coef, float(level - means @ coef), y - errors[:, best]


def _fold_errors(
    rotated: np.ndarray, spectrum: np.ndarray, y: np.ndarray, shares: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """(rows, penalties), by fits without each row's fold. Columns are centred and orthogonal."""
    errors, cross = np.empty((len(y), len(_RIDGE_PENALTIES))), (shares * y) @ rotated
    for fold in np.unique(folds):
        held = folds == fold
        rows, weights, rest = rotated[held], shares[held], shares[~held].sum()
        means, level = -(weights @ rows) / rest, -(weights @ y[held]) / rest  # of the other folds
        gram = np.diag(spectrum) - (rows.T * weights) @ rows - rest * np.outer(means, means)
        right = cross - (weights * y[held]) @ rows - rest * level * means
        coefs = FactorEach(gram).solve(right[:, None], _RIDGE_PENALTIES)[..., 0]
        errors[held] = (y[held] - level)[:, None] - (rows - means) @ coefs.T
    return errors


def _conformal_quantiles(scores: np.ndarray, weights: np.ndarray, dependence: float) -> np.ndarray:
    """Of n scores, the i-th lowest exceeds a new one with probability i / (n + 1).

    It takes `dependence` rows to tell as much as one independent score.
    """
    order = np.argsort(scores)
    shares = weights[order] / weights.sum()
    new = dependence * (shares @ shares)  # the share that a new score would have
    # A group's scores make one step of the distribution, and the bound goes to its outer edge.
    levels = _LEVELS + (_LEVELS - 0.5) * new * (1 - 1 / dependence) / (1 + new)
    return np.interp(levels, (np.cumsum(shares) - shares / 2 + new / 2) / (1 + new), scores[order])
