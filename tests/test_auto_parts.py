"""The numerical parts of the Auto estimators, each against a plain computation."""

import numpy as np
import pytest
from scipy.special import softmax

from askey import kernels as K
from askey.selection import relevance
from askey.selection.calibration import fit_correction, fit_sharpness
from askey.selection.splits import ShuffledFolds, sampling_ranks
from askey.solvers.least_squares import conjugate


@pytest.mark.parametrize(
    ("kernel", "penalty", "targets"),
    [(K.Laplacian(), 0.1, 1), (K.Gaussian(), 1e-5, 2), (K.Exponential() + K.Linear(), 1e-3, 5)],
)
def test_conjugate_gradients_match_a_direct_solve(kernel, penalty, targets, monkeypatch):
    monkeypatch.setattr(conjugate, "LANDMARKS", 200)
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(700, 3))
    y = np.sin(X @ rng.normal(size=(3, targets))) + 0.1 * rng.normal(size=(700, targets))
    y[:, 1:2] = 0
    gram = kernel.fit(X)(X)
    expected = gram @ np.linalg.solve(gram + penalty * np.eye(700), y)
    error = gram @ conjugate.solve_ridge(kernel, X, y, penalty, 5e-3) - expected
    assert (np.linalg.norm(error, axis=0) <= 5e-3 * np.linalg.norm(y, axis=0)).all()


@pytest.mark.parametrize("full", [False, True])
def test_the_metric_is_the_root_of_the_gradients_outer_product(full):
    rng = np.random.default_rng(0)
    X, before = rng.normal(size=(60, 3)), np.array([1, 0.5, 0.2])
    y = np.sin(X[:, :1] + X[:, 1:2])
    kernel = K.Weighted(K.Exponential(), before).fit(X)
    coef = np.linalg.solve(kernel(X) + relevance._PENALTY * np.eye(60), y - y.mean())
    steps = 1e-6 * np.eye(3)
    gradients = np.hstack([(kernel(X + h, X) - kernel(X - h, X)) @ coef for h in steps])
    outer = gradients.T @ gradients
    metric = relevance.learn_metric(X, y, before, full)
    if full:
        np.testing.assert_allclose(metric @ metric, outer / np.linalg.norm(outer, 2), atol=1e-5)
    else:
        np.testing.assert_allclose(metric**2, outer.diagonal() / outer.max(), atol=1e-5)


def test_calibration_recovers_the_true_parameters():
    rng = np.random.default_rng(0)
    scores, bias = rng.normal(size=(20_000, 3)), np.array([0.5, 0, -0.5])
    noise = rng.gumbel(size=scores.shape)
    assert fit_sharpness(scores, (6 * scores + noise).argmax(1)).sharpness == pytest.approx(6, 0.05)
    fitted = fit_correction(scores, (1.5 * scores + bias + noise).argmax(1))
    np.testing.assert_allclose(fitted.apply(scores), softmax(1.5 * scores + bias, 1), atol=0.02)


def test_folds_share_out_classes_and_hold_out_each_row_once():
    y = np.repeat([0, 1, 2], [50, 10, 2])
    folds = list(ShuffledFolds(5, 1, True, 0).split(np.arange(62.0)[:, None], y))
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(62))
    for train, test in folds:
        assert np.bincount(y[test])[:2].tolist() == [10, 2]
        assert 2 in y[train]


def test_a_sample_holds_even_the_rarest_class():
    labels = np.repeat([0, 1, 2], [9000, 997, 3])
    first = np.argsort(sampling_ranks(10_000, labels, np.random.default_rng(0)))[:500]
    np.testing.assert_allclose(np.bincount(labels[first]), [440, 57, 3], atol=2)
