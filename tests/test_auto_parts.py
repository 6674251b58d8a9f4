"""The numerical parts of the Auto estimators, each against a plain computation."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge

from askey import kernels as K
from askey.selection import relevance, residuals, ridge
from askey.selection.calibration import fit_correction, fit_sharpness
from askey.selection.goals import Regression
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


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weighted_ridge_is_scikit_learns_by_either_solver(form, monkeypatch):
    monkeypatch.setattr(conjugate, "LANDMARKS", 100)
    rng = np.random.default_rng(0)
    X, weights = rng.uniform(size=(300, 3)), rng.lognormal(0, 2, 300)
    y, kernel = rng.normal(size=(300, 2)), K.Gaussian(2).fit(X)
    means = np.average(y, axis=0, weights=weights)
    expected = KernelRidge(0.3, kernel="rbf", gamma=2).fit(X, y - means, weights).predict(X) + means
    for coef, intercept in [
        ridge.exact_ridge(kernel(X), y, weights, 0.3),
        ridge.iterative_ridge(kernel, form(X), y, weights, 0.3, 1e-5),
    ]:
        np.testing.assert_allclose(kernel(X) @ coef + intercept, expected, atol=1e-3)


def test_a_weight_counts_rows_in_metrics_and_calibration():
    rng = np.random.default_rng(0)
    X, labels, counts = rng.normal(size=(50, 3)), rng.integers(3, size=50), rng.integers(1, 4, 50)
    for learn in [
        lambda X, y, w: relevance.learn_metric(X, y[:, None], w, None, full=True),
        lambda X, y, w: fit_sharpness(X, y, w).apply(X[:1]),
        lambda X, y, w: fit_correction(X, y, w).apply(X[:1]),
    ]:
        repeated = learn(X.repeat(counts, 0), labels.repeat(counts), np.ones(counts.sum()))
        np.testing.assert_allclose(learn(X, labels, 1.0 * counts), repeated, atol=1e-6)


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
    metric = relevance.learn_metric(X, y, np.ones(60), before, full)
    if full:
        np.testing.assert_allclose(metric @ metric, outer / np.linalg.norm(outer, 2), atol=1e-5)
    else:
        np.testing.assert_allclose(metric**2, outer.diagonal() / outer.max(), atol=1e-5)


def test_calibration_recovers_the_true_parameters():
    rng = np.random.default_rng(0)
    scores, bias = rng.normal(size=(20_000, 3)), np.array([0.5, 0, -0.5])
    noise = rng.gumbel(size=scores.shape)
    ones = np.ones(20_000)
    sharpness = fit_sharpness(scores, (6 * scores + noise).argmax(1), ones).sharpness
    assert sharpness == pytest.approx(6, 0.05)
    fitted = fit_correction(scores, (1.5 * scores + bias + noise).argmax(1), ones)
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


@pytest.mark.parametrize("count", [30, 3000])
def test_a_winners_residuals_are_stretched_to_its_errors_on_new_rows(count):
    """Every candidate errs by a standard normal, so the winner only seems to do better."""
    rows, rng, stretched = np.arange(count), np.random.default_rng(0), []
    goal = Regression(None, np.zeros(count), np.ones(count), None, robust=False)
    for errors in rng.normal(size=(10, 40, count, 1)):
        heat = SimpleNamespace(
            study=SimpleNamespace(goal=goal, units=rows, seed=0),
            rows=rows,
            leaders=[SimpleNamespace(predictions=each) for each in errors].copy,
        )
        stretched.append(np.sqrt(np.mean(errors**2, axis=1).min()) * residuals._flattery(heat))
    assert np.mean(stretched) == pytest.approx(1, abs=0.5 / np.sqrt(count))
