"""Fits on centres, and partial_fit."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from askey import CoefficientClassifier, CoefficientRegressor, KernelRidgeCV, capacity
from askey import kernels as K
from askey.models import _least_squares, coefficient
from askey.solvers.least_squares import folds, moments, second_pass
from askey.solvers.least_squares.sampling import RowSample, fold_keys, merge_samples, row_hashes


def lopsided(X, Z):
    return np.exp(-(((X[:, None] - 0.7 * Z[None] - 0.2) ** 2).sum(-1)))


def sample(rows, columns=2, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, np.sin(X.sum(1)) + 3 + noise * rng.normal(size=rows)


@parametrize_with_checks(
    [
        CoefficientRegressor(centers=20),
        CoefficientClassifier(centers=20),
        KernelRidgeCV(centers=20),
    ],
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", [K.Gaussian(0.5) - 0.5 * K.Gaussian(2.0), lopsided])
@pytest.mark.parametrize("lam", [1e-5, 1e-19])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_row_as_a_centre_equals_the_exact_model(kernel, lam, intercept):
    X, y = sample(150)
    exact = CoefficientRegressor(kernel, lam, fit_intercept=intercept).fit(X, y)
    streamed = CoefficientRegressor(kernel, lam, fit_intercept=intercept, centers=X).fit(X, y)
    assert streamed.lam_ == lam
    assert_allclose(streamed.predict(X), exact.predict(X), atol=1e-6)


@pytest.mark.parametrize("alphas", [0.1, np.logspace(-1, 2, 7)])
def test_kernel_ridge_with_every_row_as_a_centre(alphas):
    X, y = sample(150)
    streamed = KernelRidgeCV(alphas=alphas, centers=X).fit(X, y)
    exact = KernelRidgeCV(alphas=streamed.alpha_).fit(X, y)
    assert_allclose(streamed.predict(X), exact.predict(X), atol=1e-6)


@pytest.mark.parametrize("threads", [1, 3])
def test_scores_and_fit_equal_explicit_cross_validation(threads, monkeypatch):
    monkeypatch.setattr(moments, "thread_count", lambda: threads)
    monkeypatch.setattr(moments, "_BLOCK_ROWS", 16)
    X, y = sample(400)
    weights = np.random.default_rng(1).integers(0, 4, 400)
    model = CoefficientRegressor(lopsided, centers=20).fit(X, y, weights)
    design = np.column_stack([lopsided(X, model.centers_), np.ones(400)])

    def predictions(lam, train):
        penalty = np.diag([lam * weights.sum() * 20] * 20 + [0])
        weighted = design.T * weights * train
        return design @ np.linalg.solve(weighted @ design + penalty, weighted @ y)

    assert_allclose(model.predict(X), predictions(model.lam_, True))
    fold = fold_keys(X, model.centers_, 0) % moments.FOLDS
    variance = np.cov(y, aweights=weights, bias=True)
    for lam, score in zip(model.lam_grid_[8:], model.lam_scores_[8:], strict=True):
        held_out = np.choose(fold.astype(int), [predictions(lam, fold != f) for f in range(4)])
        assert np.average((y - held_out) ** 2, weights=weights) / variance == pytest.approx(score)


@pytest.mark.parametrize("jitter", [1e-3, 2e-2])
def test_near_repeats_do_not_fool_the_folds(jitter):
    X, y = load_diabetes(return_X_y=True)
    X = scale(X)
    repeated = np.repeat(X[:200], 8, axis=0)
    repeated += jitter * np.random.default_rng(0).normal(size=repeated.shape)
    model = CoefficientRegressor(centers=200).fit(repeated, np.repeat(y[:200], 8))
    plain = CoefficientRegressor().fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > plain.score(X[200:], y[200:]) - 0.05


@pytest.mark.parametrize("columns", [1, 2, 50])
def test_folds_are_even_on_a_lattice_far_from_the_origin(columns):
    X = 1e8 + np.random.default_rng(0).integers(0, 2000 // columns**2 + 2, (20_000, columns))
    fold = (fold_keys(X, np.unique(X[:200], axis=0), 0) % 4).astype(int)
    assert_allclose(np.bincount(fold) / len(X), 0.25, atol=0.04)


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_constant_features_give_a_constant_fit(loss):
    X, y = sample(100)
    model = CoefficientRegressor(centers=X[:3], loss=loss).fit(0 * X, y)
    assert_allclose(model.predict(0 * X), y.mean(), atol=0.01)


def test_scoring_fewer_folds_on_ample_rows_loses_nothing(monkeypatch):
    X, y = sample(6000, 4)
    every = CoefficientRegressor(centers=100).fit(X[:4000], y[:4000])
    monkeypatch.setattr(folds, "_CHEAP_CENTERS", 10)
    fewer = CoefficientRegressor(centers=100).fit(X[:4000], y[:4000])
    assert fewer.lam_scores_.min() != every.lam_scores_.min()
    assert rmse(y[4000:], fewer.predict(X[4000:])) < 1.05 * rmse(y[4000:], every.predict(X[4000:]))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_second_pass_recovers_what_the_sums_round_away(method, monkeypatch):
    X = np.random.default_rng(0).uniform(-2, 2, (1500, 2))
    y = np.sin(X.sum(1))
    model = CoefficientRegressor(K.Gaussian(0.003), centers=X[:80])
    error = rmse(y, getattr(clone(model), method)(X, y).predict(X))
    monkeypatch.setattr(second_pass, "_needs_second_pass", lambda *_: False)
    assert error < 0.5 * rmse(y, model.fit(X, y).predict(X))


def test_a_stream_says_when_it_cannot_honour_lam():
    with pytest.warns(UserWarning, match="penalty was raised"):
        assert CoefficientRegressor(lam=1e-30).partial_fit(*sample(50)).lam_ > 1e-30


def test_auto_switches_by_distinct_rows_and_covers_sorted_data(monkeypatch):
    monkeypatch.setattr(_least_squares, "EXACT_ROWS", 300)
    monkeypatch.setattr(_least_squares, "AUTO_CENTERS", 100)
    X = np.linspace(0, 10, 3000)[:, None]
    centers = CoefficientRegressor().fit(X, np.sin(X[:, 0])).centers_
    assert len(centers) == 100
    assert np.histogram(centers, 5, (0, 10))[0].min() >= 10
    assert len(CoefficientRegressor().fit(X.round(1), np.sin(X[:, 0])).centers_) == 101


def test_a_memory_map_is_not_copied(tmp_path):
    X, y = sample(40_000, 200)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = CoefficientRegressor(centers=20).fit(mapped[:100], y[:100])
    tracemalloc.start()
    model.fit(mapped, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes


@pytest.mark.parametrize("centers", ["all", 100_000])
def test_a_request_past_memory_is_refused(centers, monkeypatch):
    monkeypatch.setattr(capacity, "memory_bytes", lambda: 16e9)
    with pytest.raises(ValueError, match=r"GB.*Set centers"):
        CoefficientRegressor(centers=centers).fit(*sample(200_000))


def test_hashes_tell_small_integers_apart_and_ignore_the_format():
    X = np.indices([7] * 6).reshape(6, -1).T - 3.0
    hashes = row_hashes(X, 0)
    assert len(np.unique(hashes)) == len(X)
    assert (hashes == row_hashes(sparse.csr_array(X), 0)).all()
    assert (hashes == row_hashes(-(0 - X.astype(np.float32)), 0)).all()
    assert_allclose(np.bincount((hashes % 4).astype(int)) / len(X), 0.25, atol=0.01)


def test_merged_samples_estimate_weighted_sums():
    X = np.arange(20_000.0)[:, None]
    weights = 0.5 ** (X[::-1, 0] / 3000)
    parts = [RowSample.of(X[i::2], X[i::2], weights[i::2], [i]).at_most(2000) for i in range(2)]
    merged = merge_samples(parts, 2000)
    assert len(merged.y) == 2000
    assert merged.scaled_weights @ merged.y == pytest.approx(weights @ X, rel=0.05)


@pytest.mark.parametrize("half_life", [None, 500])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_partial_fit_equals_one_fit(half_life, start):
    X, y = sample(7000)
    X = X[np.argsort(X[:, 0])] if half_life is None else X
    kernel = K.Frozen(K.AskeyWilson().fit(X))
    options = {"kernel": kernel, "centers": X[::200], "half_life": half_life}
    whole, streamed = CoefficientRegressor(**options).fit(X, y), CoefficientRegressor(**options)
    getattr(streamed, start)(X[:6000], y[:6000])
    for rows in np.split(np.arange(6000, 7000), [1, 300]):
        streamed.partial_fit(X[rows], y[rows])
    assert streamed.lam_ == pytest.approx(whole.lam_)
    assert_allclose(streamed.predict(X), whole.predict(X), atol=1e-6)


def wave(rows):
    """Rows, noisy targets, their true values, and a kernel so wide that it needs a second pass."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 20, (rows, 1))
    truth = np.sin(2 * X[:, 0])
    return X, truth + 0.1 * rng.normal(size=rows), truth, K.Frozen(K.Gaussian(0.05).fit(X))


@pytest.mark.parametrize("rows", [3000, 9000])
@pytest.mark.parametrize(
    ("start", "drifting"), [("fit", 0), ("partial_fit", 0), ("partial_fit", 1)]
)
@pytest.mark.parametrize("options", [{}, {"lam": 1e-21, "half_life": 5000, "fit_intercept": False}])
def test_partial_fit_equals_a_fit_that_takes_the_second_pass(rows, start, drifting, options):
    X, y, truth, kernel = wave(rows)
    model = CoefficientRegressor(kernel, centers=X[:50], **options)
    order = np.argsort(X[:, 0]) if drifting else np.arange(rows)
    expected = clone(model).fit(X[order], y[order]).predict(X)
    first, *later = np.split(order, [2 * rows // 3, rows - 1])
    getattr(model, start)(X[first], y[first])
    for batch in later:
        model.partial_fit(X[batch], y[batch])
    assert rmse(truth, expected) < 0.1  # one pass gives over 0.3
    assert_allclose(model.predict(X), expected, atol=1e-5)


@pytest.mark.parametrize(("rows", "centers"), [(400, "auto"), (3000, 50), (9000, 50)])
def test_a_small_update_keeps_a_fit_with_a_tiny_lam(rows, centers):
    X, y, truth, kernel = wave(rows)
    model = CoefficientRegressor(kernel, centers=centers).fit(X, y)
    before = rmse(truth, model.predict(X))
    assert rmse(truth, model.partial_fit(X[:10], y[:10]).predict(X)) < 1.2 * before < 0.06


def test_a_few_rows_from_a_new_region_leave_the_kernel_and_the_old_region_alone():
    X, y, truth, _ = wave(9000)
    y = y - truth + np.sin(X[:, 0])  # slow enough for the default kernel to resolve
    model = CoefficientRegressor(centers=50).fit(X, y)
    before, gamma = rmse(y, model.predict(X)), model.kernel_.gamma_
    new = np.linspace(21, 23, 10)[:, None]
    model.partial_fit(new, np.sin(new[:, 0]))
    assert model.centers_.max() > 21
    assert model.kernel_.gamma_ == pytest.approx(gamma, rel=0.05)
    assert rmse(y, model.predict(X)) < 1.01 * before < 0.105


def test_a_small_update_keeps_the_centres_of_a_larger_fit(monkeypatch):
    monkeypatch.setattr(coefficient, "_STREAM_CENTERS", 20)
    X, y = sample(100)
    assert len(CoefficientRegressor().fit(X, y).partial_fit(X[:1], y[:1]).centers_) == 100


def test_a_small_update_keeps_a_fit_that_dropped_its_sums(monkeypatch):
    monkeypatch.setattr(coefficient, "_KEPT_SUMS_CENTERS", 10)
    X, y = sample(100_000, noise=1)
    truth = np.sin(X.sum(1)) + 3
    model = CoefficientRegressor(centers=60).fit(X, y)
    before, score = rmse(truth, model.predict(X)), model.lam_scores_.min()
    with pytest.warns(UserWarning, match="kept 5,000 of its 100,000 rows"):
        model.partial_fit(X[:10], y[:10])
    assert rmse(truth, model.predict(X)) < 1.6 * before  # the sample alone gives about sqrt(20)
    assert model.lam_scores_.min() == pytest.approx(score, rel=0.1)


def test_partial_fit_goes_on_from_an_exact_fit():
    X, y = sample(300)
    model = CoefficientRegressor(lam=1e-6).fit(X[:299], y[:299]).partial_fit(X[299:], y[299:])
    assert_allclose(model.predict(X), CoefficientRegressor(lam=1e-6).fit(X, y).predict(X))


def test_partial_fit_warns_when_fit_kept_only_a_sample():
    X, y = sample(5200)
    model = CoefficientRegressor(centers=501).fit(X, y)
    with pytest.warns(UserWarning, match="kept 5,010 of its 5,200 rows"):
        model.partial_fit(X[:5], y[:5])


def test_forgetting_follows_a_changed_target():
    X, y = sample(4000)
    errors = []
    for half_life in None, 150:
        model = CoefficientRegressor(centers=40, half_life=half_life).partial_fit(
            X[:2000], -y[:2000]
        )
        for rows in np.split(np.arange(2000, 3500), 5):
            model.partial_fit(X[rows], y[rows])
        errors.append(rmse(y[3500:], model.predict(X[3500:])))
    assert errors[1] < 0.2 < 2 < errors[0]


@pytest.mark.parametrize("kernel", [K.Gaussian(1.0), K.AskeyWilson(width=0.1)])
def test_centres_follow_a_stream_into_new_regions_in_bounded_memory(kernel):
    rng = np.random.default_rng(0)

    def batch(start, rows):
        X = rng.uniform(start, start + 4, (rows, 1))
        return X, np.sin(2 * X[:, 0]) + 0.1 * rng.normal(size=rows)

    model = CoefficientRegressor(kernel, centers=60).partial_fit(*batch(0, 20_000))
    size = len(pickle.dumps(model))
    for start in 4, 8, 12:
        for _ in range(3):
            model.partial_fit(*batch(start, 500))
    for start in 0, 4, 8, 12:
        X, y = batch(start, 500)
        assert rmse(y, model.predict(X)) < 0.13
    assert len(pickle.dumps(model)) < 1.05 * size


def test_a_fading_stream_of_few_distinct_rows_has_a_centre_for_each():
    hours = (np.arange(6000) % 24.0)[:, None]
    model = CoefficientRegressor(centers=30, half_life=1000).partial_fit(hours, hours[:, 0])
    assert len(model.centers_) == 24


def test_a_steady_stream_keeps_its_centres_and_so_all_its_rows():
    model = CoefficientRegressor(centers=50).partial_fit(*sample(6000))
    centers = model.centers_.copy()
    for seed in range(1, 12):
        model.partial_fit(*sample(1000, seed=seed))
    assert (model.centers_ == centers).all()


def test_a_stream_may_start_with_single_sparse_rows():
    X, y = sample(200)
    X, model = sparse.csr_array(X), CoefficientRegressor(centers=40)
    for rows in np.split(np.arange(200), [1, 2, 3, 50]):
        model.partial_fit(X[rows], y[rows])
    assert model.score(X, y) > 0.9


def test_classifier_streams_class_sorted_rows():
    X, y = load_wine(return_X_y=True)
    X, model = scale(X), CoefficientClassifier(centers=40)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, y)
    for label in range(3):
        model.partial_fit(X[y == label], y[y == label], classes=[0, 1, 2])
    assert model.score(X, y) > 0.97
    with pytest.raises(ValueError, match=r"not among the classes: \[3\]"):
        model.partial_fit(X, y + 1)
