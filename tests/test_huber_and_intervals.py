"""The Huber loss and prediction intervals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import StandardScaler

from askey import AutoRegressor, CoefficientRegressor, KernelRidgeCV
from askey import kernels as K
from askey.solvers.least_squares import intervals

exact_and_on_centers = pytest.mark.parametrize("centers", ["auto", 60])


def sample(rows, seed=0):
    """Rows, the true function at them, and a generator for noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 2))
    return X, np.sin(2 * X[:, 0]) + 0.5 * X[:, 1], rng


@exact_and_on_centers
def test_huber_fit_is_stationary(centers):
    X, truth, rng = sample(300)
    X[1], weights = X[0], rng.integers(1, 4, 300)
    y = truth + 0.2 * rng.standard_t(1.5, 300)
    kernel = K.Gaussian(1.0) - 0.3 * K.Gaussian(3.0)
    model = CoefficientRegressor(kernel, 1e-5, loss="huber", centers=centers).fit(X, y, weights)
    pull = weights * np.clip(y - model.predict(X), -model.delta_, model.delta_)
    # In an exact fit, each centre counts as often as its row does.
    counts = (
        (X[:, None] == model.centers_).all(-1).T @ weights if centers == "auto" else np.ones(60)
    )
    push = 1e-5 * weights.sum() * counts.sum() * model.dual_coef_ / counts
    assert_allclose(kernel(X, model.centers_).T @ pull, push, atol=1e-2 * abs(push).max())
    assert abs(pull.sum()) < 1e-4 * abs(pull).sum()


@exact_and_on_centers
@pytest.mark.parametrize("size", [10, 1e9])
def test_huber_ignores_gross_outliers_and_costs_little_without_them(centers, size):
    X, truth, rng = sample(500)
    clean = truth + 0.1 * rng.normal(size=500)
    dirty = clean + size * (rng.random(500) < 0.05)

    def error(loss, y):
        return rmse(truth, CoefficientRegressor(loss=loss, centers=centers).fit(X, y).predict(X))

    assert error("huber", dirty) < 1.6 * error("squared", clean) < 0.2 * error("squared", dirty)
    assert error("huber", clean) < 1.1 * error("squared", clean)


@pytest.mark.parametrize("centers", ["auto", 150])
@pytest.mark.parametrize("lam", ["auto", 1e-14])
def test_a_rough_kernel_does_not_bend_to_outliers(centers, lam):
    X, truth, rng = sample(200)
    y = truth + 0.05 * rng.normal(size=200) + 500 * (np.arange(200) % 15 == 0)
    model = CoefficientRegressor("exponential", lam, loss="huber", centers=centers).fit(X, y)
    assert rmse(truth, model.predict(X)) < 0.25


def test_huber_follows_a_rare_large_signal():
    X, _, rng = sample(500)
    bump = 10 * np.exp(-4 * (X**2).sum(1))
    model = CoefficientRegressor(K.Gaussian(3.0), loss="huber")
    assert rmse(bump, model.fit(X, bump + 0.01 * rng.normal(size=500)).predict(X)) < 0.02


def test_huber_needs_fit():
    assert not hasattr(CoefficientRegressor(loss="huber"), "partial_fit")


@pytest.mark.parametrize(
    ("model", "method", "rows"),
    [
        (CoefficientRegressor(), "fit", 1200),
        (KernelRidgeCV(centers=60), "fit", 8000),
        (CoefficientRegressor(centers=60), "partial_fit", 8000),
        (CoefficientRegressor(centers=60, loss="huber"), "fit", 8000),
    ],
)
def test_intervals_follow_local_and_skewed_noise(model, method, rows):
    X, truth, rng = sample(rows + 20_000)
    y = truth + 0.2 * np.exp(X[:, 0]) * (rng.gamma(4, size=len(X)) - 4)
    getattr(model, method)(X[:rows], y[:rows])
    X, y = X[rows:], y[rows:]
    low, high = model.predict_interval(X).T
    assert np.mean(y < low) == pytest.approx(0.05, abs=0.02)
    assert np.mean(y > high) == pytest.approx(0.05, abs=0.02)
    quiet, noisy = X[:, 0] < -1, X[:, 0] > 1
    assert min(np.mean(((low < y) & (y < high))[part]) for part in (quiet, noisy)) > 0.84
    assert (high - low)[noisy].mean() > 5 * (high - low)[quiet].mean()
    assert np.median(high - model.predict(X)) > 1.2 * np.median(model.predict(X) - low)


def test_intervals_of_an_interpolating_fit_are_out_of_sample():
    X, truth, rng = sample(3000)
    y = truth + 0.3 * rng.normal(size=3000)
    model = CoefficientRegressor("exponential", 1e-16).fit(X[:500], y[:500])
    assert rmse(y[:500], model.predict(X[:500])) < 0.01
    low, high = model.predict_interval(X[500:], coverage=0.8).T
    assert np.mean((low < y[500:]) & (y[500:] < high)) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize(
    "model",
    [
        AutoRegressor("gaussian", learn_weights=False),
        CoefficientRegressor(),
        CoefficientRegressor(centers=100),
        KernelRidgeCV(centers=100),
    ],
)
def test_intervals_cover_new_groups_when_rows_nearly_repeat(model):
    groups, coverages = np.arange(300) // 10, []
    options = {"groups": groups} if isinstance(model, AutoRegressor) else {}
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(2030, 4))
        y = X[:, 0] + rng.normal(size=len(X))
        model.fit(X[groups] + 0.01 * rng.normal(size=(300, 4)), y[groups], **options)
        low, high = model.predict_interval(X[30:]).T
        coverages.append(np.mean((low < y[30:]) & (y[30:] < high)))
    assert 0.85 < np.mean(coverages) < 0.96


def test_only_groups_that_share_their_errors_count_as_one_residual():
    rng = np.random.default_rng(0)
    groups, zeros = np.arange(400) // 10, np.zeros((400, 1))
    residuals = rng.normal(size=(400, 1))
    assert intervals.fit_intervals(zeros, zeros, residuals, groups=groups).rows_per_band > 250
    shared = intervals.fit_intervals(zeros, zeros, residuals[groups], groups=groups)
    assert shared.rows_per_band == pytest.approx(40)


def test_the_noise_model_holds_out_folds_as_refitting_would():
    rng = np.random.default_rng(0)
    X, y, shares = rng.normal(size=(60, 3)), rng.normal(size=60), rng.dirichlet([5] * 60)
    folds, y = np.arange(60) % 3, y + X[:, 0]
    standard = StandardScaler().fit_transform(X, sample_weight=shares)
    options = {"cv": PredefinedSplit(folds), "params": {"sample_weight": shares}}
    refits = [
        cross_val_predict(Ridge(a), standard, y, **options) for a in intervals._RIDGE_PENALTIES
    ]
    best = min(refits, key=lambda predictions: shares @ (y - predictions) ** 2)
    assert_allclose(intervals._ridge(X, y, shares, folds)[2], best)


def test_intervals_stay_finite_far_away_and_check_their_coverage():
    X, truth, rng = sample(40)
    model = CoefficientRegressor("poly").fit(X, truth + rng.normal(size=40))
    assert np.isfinite(model.predict_interval(1e6 * X)).all()
    with pytest.warns(UserWarning, match="too few"):
        model.predict_interval(X, 0.999)
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(X, 90)


@pytest.mark.parametrize("Model", [CoefficientRegressor, KernelRidgeCV])
@pytest.mark.parametrize(
    ("rows", "slope", "gamma"), [(600, 0, None), (1200, 0, None), (600, 3, 20)]
)
def test_intervals_cover_where_the_fit_is_flat(Model, rows, slope, gamma):
    """Held-out predictions then vary only with the row's own target, through the intercept."""
    rng = np.random.default_rng(rows + slope)
    X = rng.normal(size=(rows + 2000, 5))
    y = slope * X[:, 0] + rng.normal(size=len(X))
    train = np.argsort(y[:rows])
    low, high = Model(K.Gaussian(gamma)).fit(X[train], y[train]).predict_interval(X[rows:]).T
    assert np.mean((low <= y[rows:]) & (y[rows:] <= high)) == pytest.approx(0.9, abs=0.04)
