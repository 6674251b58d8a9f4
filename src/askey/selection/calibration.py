"""Class probabilities as softmax(sharpness * scores + bias), fitted by penalised likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

_USUAL_SHARPNESS = 2.0  # for scores near +1 and -1; it is what a handful of rows stays close to
_PRIOR_ROWS = 1.0  # the weight of that belief
_BIAS_PRIOR_ROWS = 3.0
_NEWTON_STEPS = 8


class Calibration(NamedTuple):
    sharpness: float
    bias: np.ndarray | float = 0.0

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes) from scores of that shape."""
        return _softmax(np.multiply(scores.T, self.sharpness, order="C"), self.bias).T


def _softmax(logits: np.ndarray, bias: np.ndarray | float = 0.0) -> np.ndarray:
    """In place, down the columns: NumPy reduces a short last axis slowly."""
    logits += np.reshape(bias, (-1, 1))
    logits -= logits.max(0)
    np.exp(np.maximum(logits, -60, out=logits), out=logits)
    logits /= logits.sum(0)
    return logits


def fit_sharpness(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Calibration:
    """The one-parameter fit, by Newton steps in log sharpness, which therefore stays positive."""
    scores = np.ascontiguousarray(scores.T)
    own = weights @ scores[labels, np.arange(len(labels))]
    shift = 0.0
    for _ in range(_NEWTON_STEPS):
        sharpness = _USUAL_SHARPNESS * np.exp(shift)
        terms = _softmax(sharpness * scores)
        terms *= scores
        means = terms.sum(0)
        variances = np.einsum("ij,ij->j", terms, scores) - means**2
        slope = sharpness * (weights @ means - own) + _PRIOR_ROWS * shift
        curvature = sharpness**2 * (weights @ variances) + _PRIOR_ROWS
        step = np.clip(slope / (curvature + max(slope, 0)), -1, 1)
        shift -= step
        if abs(step) < 0.1:
            break
    return Calibration(float(_USUAL_SHARPNESS * np.exp(shift)))


def fit_correction(
    log_probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> Calibration:
    """Sharpness and a bias for each class, drawn towards leaving the probabilities as they are."""
    scores, rows = np.ascontiguousarray(log_probabilities.T), np.arange(len(labels))

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        sharpness, pull = np.exp(point[0]), _BIAS_PRIOR_ROWS * point
        errors = _softmax(sharpness * scores, point[1:])
        loss = pull @ point / 2 - weights @ np.log(errors[labels, rows])
        errors[labels, rows] -= 1
        errors *= weights
        return loss, np.r_[sharpness * np.vdot(errors, scores), errors.sum(1)] + pull

    start, bounds = np.zeros(1 + len(scores)), [(-5, 5)] * (1 + len(scores))
    point = minimize(objective, start, jac=True, bounds=bounds, options={"maxiter": 30}).x
    return Calibration(float(np.exp(point[0])), point[1:])
