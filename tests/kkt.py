"""The optimality gap of a fitted two-class, regression or one-class SVM, from public attributes."""

import numpy as np


def kkt_gap(model, X, y, weights=None):
    name, n = type(model).__name__, len(X)
    weights = np.ones(n) if weights is None else np.asarray(weights, dtype=float)
    beta = np.zeros(n)
    beta[model.support_] = model.dual_coef_[0]
    output = model.kernel_(X, model.support_vectors_) @ model.dual_coef_[0] if beta.any() else beta

    def gap(scores, beta, lower, upper):
        slack = 1e-12 * (upper - lower)
        assert ((lower - slack <= beta) & (beta <= upper + slack)).all()
        highest = scores[beta < upper - slack].max(initial=-np.inf)
        return highest - scores[beta > lower + slack].min(initial=np.inf)

    total = model.nu * weights.sum() if name == "OneClassSVM" else 0
    assert abs(beta.sum() - total) <= 1e-9 * abs(beta).sum()
    if name == "OneClassSVM":
        return gap(-output, beta, 0, weights)
    if name.endswith("SVC"):
        signs = np.where(y == model.classes_[1], 1.0, -1.0)
        weights = weights * model.class_weight_[(signs > 0).astype(int)]
        C = model.C if name == "SVC" else abs(beta).sum() / (model.nu * weights.sum())
        bounds = C * weights * signs
        return gap(signs - output, beta, np.minimum(bounds, 0), np.maximum(bounds, 0))
    bounds, residual = model.C * weights, y - output
    above, below = (
        (np.maximum(beta, 0), 0 * bounds, bounds),
        (np.minimum(beta, 0), -bounds, 0 * bounds),
    )
    if name == "NuSVR":
        return max(gap(residual, *above), gap(residual, *below))
    scores = np.concatenate([residual - model.epsilon, residual + model.epsilon])
    return gap(scores, *map(np.concatenate, zip(above, below, strict=True)))
