"""A cheap likeness of an exact problem, which shows where its best penalty lies.

It keeps every row, and so the targets' own noise, but only a quarter of the basis functions.
"""

from math import sqrt

import numpy as np

from ...arrays import Array, namespace, placed_like, to_host
from ...arrays.linalg import Cholesky, add_gram, mirror, times, zeros
from ...parallel import threads_for
from .direct import CholeskyRoute
from .inverses import made_definite
from .penalties import Path, checked_scale, scan

_STRIDE = 4
_OVERFITTED = 1.02  # times the best score
_FLOOR = 1e-15  # of the top eigenvalue, below which a Gram matrix holds only rounding


def pilot_path(route: CholeskyRoute, y: np.ndarray, constant: np.ndarray) -> Path:
    """Leave-one-out scores, with no solutions, for the route's problem and weighted targets.

    `constant` (rows, 1) is the intercept's unit vector, or zero if there is no intercept.
    Raises LinAlgError where the pilot cannot tell.
    """
    chosen = route.row_order[_STRIDE // 2 :: _STRIDE]
    spectrum, U = _decomposed(_features(route, chosen, constant))
    y = y - constant * (constant * y).sum(axis=0)
    y = y / np.maximum(np.sqrt((y**2).mean(axis=0)), 1e-300)
    along = times(U.T, y)
    # A row that is left out would lose its own basis function, so only the others are scored.
    U, y, constant = (np.delete(rows, chosen, axis=0) for rows in (U, y, constant))
    squares = U**2

    def evaluate(penalties: np.ndarray) -> Path:
        filters = spectrum[:, None] / (spectrum[:, None] + penalties)
        free = np.maximum(1 - constant**2 - times(squares, filters), 1e-8)
        fitted = times(U, (filters[:, :, None] * along[:, None]).reshape(len(along), -1))
        residuals = (y[:, None] - fitted.reshape(len(y), len(penalties), -1)) / free[:, :, None]
        nothing = np.empty((len(penalties), 0))
        return Path(penalties, (residuals**2).mean(axis=(0, 2)), nothing, nothing, nothing)

    path = scan(evaluate, spectrum[-1], spectrum[0] / 1000)
    # A few huge directions, as from unscaled columns, can hide all the others in their rounding.
    if len(spectrum) < len(chosen) and path.scores[0] < _OVERFITTED * path.scores.min():
        raise np.linalg.LinAlgError("The best penalty may lie below what the pilot resolves.")
    return path


def _features(route: CholeskyRoute, chosen: np.ndarray, constant: np.ndarray) -> Array:
    """F, less its part along the constant, where F F' is near K K', or K for kernel ridge."""
    K, index = route.K, placed_like(chosen, route.K)
    features = K[index].T if route.symmetric else K[:, index]  # rows are quicker to take
    if route.ridge:
        features = Cholesky(made_definite(features[index])).whitened(features)
    else:
        features *= sqrt(len(K) / len(chosen))
    unit = placed_like(constant, K)
    features -= (times(features.T, unit) * unit.T).T
    return features


def _decomposed(features: Array) -> tuple[np.ndarray, np.ndarray]:
    """The squared singular values that stand out of rounding, ascending, and their left vectors."""
    gram = zeros(features, features.shape[1], features.shape[1])
    add_gram(gram, features)
    with threads_for(len(gram), small=1300):
        spectrum, rotation = namespace(gram).linalg.eigh(mirror(gram))
    resolved = spectrum > _FLOOR * checked_scale(float(spectrum[-1]))
    if not resolved.any():
        raise np.linalg.LinAlgError("The kernel is constant.")
    spectrum = to_host(spectrum[resolved])
    return spectrum, to_host(times(features, rotation[:, resolved])) / np.sqrt(spectrum)
