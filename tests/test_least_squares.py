"""Exact fits against direct solves and refits, and the estimators' contract."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine, make_friedman1
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import root_mean_squared_error
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from askey import CoefficientClassifier, CoefficientRegressor, KernelRidgeCV
from askey import kernels as K
from askey.solvers.least_squares import exact
from askey.solvers.least_squares.direct import CholeskyRoute
from askey.solvers.least_squares.exact import ExactProblem


def lopsided(X, Z):
    return np.exp(-(((X[:, None] - 0.7 * Z[None] - 0.2) ** 2).sum(-1)))


KERNELS = {
    "definite": K.Gaussian(0.5),
    "indefinite": K.Gaussian(0.5) - 0.5 * K.Gaussian(2.0),
    "asymmetric": lopsided,
}
every_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)


def sample(rows, columns=3, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, np.sin(X.sum(1)) + 3 + noise * rng.normal(size=rows)


def direct(gram, y, mu, weights, intercept=True, ridge=False):
    """(coef, intercept) from the problem as it is stated."""
    count = len(y)
    if ridge:
        system = np.block(
            [[gram + np.diag(mu / weights), np.ones((count, 1))], [np.ones(count), 0]]
        )
        size = count + intercept
        solution = np.linalg.solve(system[:size, :size], np.append(y, 0)[:size])
    else:
        roots = np.sqrt(weights)
        design = np.column_stack([gram * roots[:, None], roots * intercept])
        penalty = np.sqrt(mu) * np.eye(count, count + 1) / roots[:, None]
        targets = np.append(roots * y, np.zeros(count))
        solution = np.linalg.lstsq(np.vstack([design, penalty]), targets)[0]
    return solution[:count], solution[count:].sum()


@parametrize_with_checks(
    [
        CoefficientRegressor(),
        CoefficientRegressor(loss="huber"),
        CoefficientClassifier(),
        KernelRidgeCV(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_kernel
@pytest.mark.parametrize("lam", [1e-3, 1e-12, 1e-17])
@pytest.mark.parametrize("intercept", [True, False])
def test_equals_a_direct_solve(kernel, lam, intercept):
    X, y = sample(60, 2)
    weights = np.random.default_rng(1).uniform(0.5, 3, 60)
    model = CoefficientRegressor(kernel, lam, fit_intercept=intercept).fit(X, y, weights)
    coef, offset = direct(kernel(X, X), y, lam * weights.sum() ** 2, weights, intercept)
    assert model.lam_ == lam
    assert_allclose(model.dual_coef_, coef, atol=1e-6 * abs(coef).max())
    assert_allclose(model.predict(X), kernel(X, X) @ coef + offset, atol=1e-7)


@pytest.mark.parametrize("name", [*KERNELS, "ridge"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("route", ["fit", "select"])
def test_leave_one_out_equals_refits_and_takes_near_repeats_out_together(name, intercept, route):
    X, y = sample(30, 4)
    X[[1, 2, 4]] = X[[0, 0, 3]] + 1e-4 * np.eye(3, 4)
    groups = [[0, 1, 2], [3, 4], *([row] for row in range(5, 30))]
    weights = np.random.default_rng(1).uniform(0.5, 3, 30)
    gram, ridge = KERNELS.get(name, KERNELS["definite"])(X, X), name == "ridge"
    problem = ExactProblem(gram, weights, ridge=ridge, fit_intercept=intercept)
    _, held_out = getattr(problem, route)(y[:, None], np.array([0.01]))
    for group in groups:
        rest = np.delete(np.arange(30), group)
        coef, b = direct(gram[rest][:, rest], y[rest], 0.01, weights[rest], intercept, ridge)
        assert_allclose(held_out[group, 0], gram[group][:, rest] @ coef + b, atol=1e-9)


@pytest.mark.parametrize("estimator", [CoefficientRegressor, KernelRidgeCV])
@pytest.mark.parametrize(("copies", "jitter"), [(2, 0), (2, 1e-9), (2, 1e-3), (5, 1e-2), (40, 0)])
def test_repeats_do_not_fool_the_choice(estimator, copies, jitter):
    X, y = load_diabetes(return_X_y=True)
    X = scale(X)
    repeated = np.repeat(X[:100], copies, axis=0)
    repeated += jitter * np.random.default_rng(0).normal(size=repeated.shape)
    plain = estimator().fit(X[:100], y[:100])
    model = estimator().fit(repeated, np.repeat(y[:100], copies))
    assert model.score(X[100:], y[100:]) == pytest.approx(plain.score(X[100:], y[100:]), abs=0.01)


@pytest.mark.parametrize("name", [*KERNELS, "ridge"])
def test_the_walk_sees_the_slope_of_the_curve(name):
    X, y = sample(400, noise=0.3)
    X[1] = X[0] + 1e-5
    gram = KERNELS.get(name, KERNELS["definite"])(X, X)
    problem, pair = ExactProblem(gram, ridge=name == "ridge"), np.array([3, 3.003])
    route = CholeskyRoute(gram, problem.symmetric, problem.ridge)
    slope = np.diff(problem._evaluate(route, y[:, None], pair).scores)
    assert slope == pytest.approx(np.diff(problem.path(y[:, None], pair).scores), rel=0.05)


@every_kernel
def test_the_short_walk_finds_the_minimum_of_the_whole_curve(kernel, monkeypatch):
    X, y = sample(500, noise=0.3)
    whole = CoefficientRegressor(kernel).fit(X, y)
    monkeypatch.setattr(exact, "_SCAN_ROWS", 100)
    walked = CoefficientRegressor(kernel).fit(X, y)
    assert len(walked.lam_grid_) <= 7 < len(whole.lam_grid_)
    assert walked.lam_scores_.min() == pytest.approx(whole.lam_scores_.min(), rel=0.01)


@pytest.mark.parametrize("Model", [CoefficientRegressor, KernelRidgeCV])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_the_walk_ends_on_the_exact_fit_at_its_penalty(Model, fit_intercept, seed, monkeypatch):
    """Some of these walks end between two scored penalties."""
    rng = np.random.default_rng(seed)
    X, weights = rng.uniform(size=(500, 6)), rng.integers(1, 3, 500) if seed % 2 else None
    y = np.sin(3 * X[:, :2] * X[:, 2:4]) + rng.normal(0, 0.05, (500, 2))
    model = Model(fit_intercept=fit_intercept)
    name = "alpha" if Model is KernelRidgeCV else "lam"
    whole = clone(model).fit(X, y, weights)

    monkeypatch.setattr(exact, "_SCAN_ROWS", 100)
    walked = clone(model).fit(X, y, weights)
    assert len(getattr(walked, f"{name}_grid_")) <= 6

    monkeypatch.setattr(exact, "_FEW_PENALTIES", 0)  # so, by the eigendecomposition
    given = {"alphas": [walked.alpha_]} if name == "alpha" else {"lam": walked.lam_}
    same = model.set_params(**given).fit(X, y, weights)
    assert_allclose(walked.predict(X + 0.01), same.predict(X + 0.01), atol=1e-7)
    scores = [getattr(fitted, f"{name}_scores_").min() for fitted in (same, whole)]
    assert scores[0] == pytest.approx(scores[1], rel=0.005)


@pytest.mark.parametrize("Model", [CoefficientRegressor, KernelRidgeCV])
def test_a_wide_kernel_does_not_stop_at_a_poor_minimum(Model):
    """Below their first minimum these scores rise for three decades, and then more than halve."""
    rng = np.random.default_rng(18)
    X = rng.uniform(size=(1600, 6))
    y = np.sin(3 * X[:, 0] * X[:, -1]) + np.cos(X @ rng.normal(size=6) * 2)
    y += rng.normal(0, 0.02, 1600)
    model = Model(K.Gaussian(0.2)).fit(X, y)
    problem = ExactProblem(model.kernel_(X), ridge=Model is KernelRidgeCV)
    scores = model.alpha_scores_ if Model is KernelRidgeCV else model.lam_scores_
    assert scores.min() == pytest.approx(problem.path(y[:, None]).scores.min(), rel=0.01)


@pytest.mark.parametrize("ridge", [False, True])
@pytest.mark.parametrize("kernel", [K.Linear(), K.Polynomial(3, 0.5), K.Gaussian(0.02)])
def test_a_matrix_of_low_rank_gives_what_its_full_decomposition_does(kernel, ridge, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    X[1], X[2] = X[0] + 1e-6, 9  # a near repeat, and a row far from the rest
    y, weights = np.sin(X) + rng.normal(0, 0.1, X.shape), rng.uniform(0.5, 2, 600)
    gram, penalties = kernel(X), np.logspace(-5, 3, 5)
    thin = ExactProblem(gram, weights, ridge=ridge)
    found = thin.path(y, penalties)
    assert not thin._spectral.complete
    monkeypatch.setattr(exact, "of_low_rank", lambda K: None)
    expected = ExactProblem(gram, weights, ridge=ridge).path(y, penalties)
    assert_allclose(found.residuals, expected.residuals, atol=1e-4, rtol=1e-4)
    assert_allclose(gram @ found.coef, gram @ expected.coef, atol=1e-4)
    assert_allclose(found.intercept, expected.intercept, atol=1e-4)


def test_unscaled_columns_do_not_hide_the_better_penalty_from_the_walk(monkeypatch):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1560, 4))
    y = X.sum(1) + np.sin(2 * X[:, 0]) + 0.5 * X[:, -1] ** 2 + rng.normal(0, 0.3, len(X))
    X *= [0.01, 1, 100, 1e4]
    model = CoefficientRegressor(K.Gaussian(0.02) + K.Linear())
    found = model.fit(X, y).lam_scores_.min()
    monkeypatch.setattr(exact, "_SCAN_ROWS", 2000)
    assert found == pytest.approx(model.fit(X, y).lam_scores_.min(), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_near_repeats_under_a_narrow_kernel(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(200, 8)) * np.logspace(-2, 4, 8), rng.normal(size=200)
    copied = rng.integers(100, size=50)
    X[-50:], y[-50:] = X[copied] + 1e-5 * rng.normal(size=(50, 8)), y[copied]
    model = CoefficientRegressor(K.Gaussian(0.09)).fit(X, y)
    assert model.lam_scores_.min() > 0.9  # the targets are noise


@pytest.mark.parametrize("rows", [200, 600])
def test_ridge_recovers_a_linear_target_without_noise(rows):
    X = np.random.default_rng(0).normal(size=(rows + 100, 6))
    y = X @ np.arange(6) + 3
    model = KernelRidgeCV("linear").fit(X[:rows], y[:rows])
    assert_allclose(model.predict(X[rows:]), y[rows:], atol=1e-9)


def test_a_rank_that_only_looks_low_is_not_taken_for_it():
    gram = np.ones((600, 600)) + np.diag(np.arange(600) % 5 > 0)  # every fifth row is the same
    assert exact.of_low_rank(gram) is None


@pytest.mark.parametrize("centers", ["auto", 40])
@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_units_of_kernel_and_targets_do_not_matter(centers, loss):
    X, y = sample(150)
    options = {"centers": centers, "loss": loss}
    model = CoefficientRegressor(**options).fit(X, y)
    other = CoefficientRegressor(1e6 * K.Gaussian(), **options).fit(X, 1e-3 * y + 1e3)
    assert other.lam_ == pytest.approx(1e12 * model.lam_)
    assert_allclose((other.predict(X) - 1e3) * 1e3, model.predict(X), atol=1e-5)


@pytest.mark.parametrize("centers", ["auto", 100])
@pytest.mark.parametrize("estimator", [CoefficientRegressor, KernelRidgeCV])
def test_noiseless_target_with_a_wide_kernel(estimator, centers):
    X = np.random.default_rng(0).uniform(-1, 1, (900, 2))
    y = np.sin(X[:, 0]) * X[:, 1]
    model = estimator(K.Gaussian(0.05), centers=centers).fit(X[:400], y[:400])
    assert root_mean_squared_error(y[400:], model.predict(X[400:])) < 1e-3


def test_wide_centred_rows_with_a_linear_kernel():
    """The constant is then the kernel's only null vector, which the intercept cancels."""
    X = scale(np.random.default_rng(0).normal(size=(30, 200)))
    model = CoefficientRegressor("linear").fit(X, np.random.default_rng(1).normal(size=30))
    assert model.lam_scores_.min() > 0.7  # the targets are noise


@pytest.mark.parametrize("model", [CoefficientRegressor(lam=1e-60), KernelRidgeCV(alphas=1e-30)])
def test_a_penalty_below_rounding_is_raised_with_a_warning(model):
    X, y = sample(200, 1, noise=0)
    with pytest.warns(UserWarning, match="penalty was raised"):
        assert model.fit(X, y).score(X, y) > 0.999


def test_schedule():
    X, y = sample(50)
    model = CoefficientRegressor(lam="schedule", theta=0.25).fit(X, y)
    assert model.lam_ == pytest.approx(50**-0.25)
    assert_allclose(model.predict(X), CoefficientRegressor(lam=50**-0.25).fit(X, y).predict(X))


@pytest.mark.parametrize("centers", ["auto", 30])
def test_several_targets_equal_separate_fits(centers):
    X, y = sample(80)
    Y = np.column_stack([y, 1e3 * X[:, 0] ** 2, np.full(80, 0.1)])
    model = CoefficientRegressor(centers=centers).fit(X, Y)
    alone = CoefficientRegressor(lam=model.lam_, centers=centers)
    expected = np.column_stack([alone.fit(X, column).predict(X) for column in Y.T])
    assert_allclose(model.predict(X), expected, atol=1e-5)
    assert model.predict_interval(X).shape == (80, 3, 2)


def test_kernel_ridge_equals_scikit_learn():
    X, y = sample(80)
    model = KernelRidgeCV(K.Gaussian(0.3), [0.02], fit_intercept=False).fit(X, y)
    reference = KernelRidge(0.02, kernel="rbf", gamma=0.3).fit(X, y)
    assert_allclose(model.dual_coef_, reference.dual_coef_, rtol=1e-8)


@pytest.mark.parametrize("name", ["indefinite", "asymmetric"])
@pytest.mark.parametrize("centers", ["auto", 20])
def test_kernel_ridge_refuses_other_kernels(name, centers):
    with pytest.raises(ValueError, match="CoefficientRegressor takes any kernel"):
        KernelRidgeCV(KERNELS[name], centers=centers).fit(*sample(60))


@pytest.mark.parametrize("classes", [2, 3])
def test_classifier_is_ridge_on_the_kernel_columns(classes):
    X, y = load_wine(return_X_y=True)
    X, y = scale(X)[y < classes], np.array(["a", "b", "c"])[y[y < classes]]
    kernel = K.Gaussian(0.05) - 0.5 * K.Gaussian(0.2)
    model = CoefficientClassifier(kernel).fit(X, y)
    reference = RidgeClassifier(model.lam_ * len(y) ** 2).fit(kernel(X), y)
    assert_allclose(model.decision_function(X), reference.decision_function(kernel(X)), atol=1e-6)
    assert (model.predict(X) == reference.predict(kernel(X))).all()


@pytest.mark.parametrize("centers", ["auto", 30])
def test_every_form_of_input_gives_the_same_model(centers):
    X, y = make_friedman1(120, noise=1, random_state=0)
    X[X < 0.5] = 0
    expected = CoefficientRegressor(centers=centers).fit(X, y).predict(X)
    for rows in sparse.csr_array(X), pd.DataFrame(X).add_prefix("x"), X.tolist():
        assert_allclose(CoefficientRegressor(centers=centers).fit(rows, y).predict(rows), expected)
    order = np.random.default_rng(0).permutation(120)
    shuffled = CoefficientRegressor(centers=centers).fit(X[order], y[order])
    assert_allclose(shuffled.predict(X), expected)


@pytest.mark.parametrize("estimator", [CoefficientRegressor, KernelRidgeCV])
def test_precomputed_agrees_with_the_kernel(estimator):
    X, y = sample(80)
    X[1], weights = X[0], np.arange(80) % 5 + (np.arange(80) < 2)
    kernel = K.Gaussian(0.5)
    model = estimator("precomputed").fit(kernel(X), y, weights)
    assert_allclose(model.predict(kernel(X)), estimator(kernel).fit(X, y, weights).predict(X))
    assert estimator("precomputed", centers=40).fit(kernel(X), y).score(kernel(X), y) > 0.8


@pytest.mark.parametrize("centers", ["auto", 20])
def test_rows_that_are_strings(centers):
    def shared_letters(X, Z):
        return np.array([[len(set(x) & set(z)) for z in Z] for x in X], dtype=float)

    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefgh"), 4)) for _ in range(90)]
    y = np.array([("a" in word) - 2.0 * ("b" in word) for word in words])
    model = CoefficientRegressor(shared_letters, centers=centers).fit(words[:60], y[:60])
    assert_allclose(model.predict(words[60:]), y[60:], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": 0}, "lam must be"),
        ({"lam": "loo"}, "lam must be"),
        ({"lam": "schedule", "theta": 0.5}, "theta"),
        ({"loss": "absolute"}, "loss must be"),
        ({"fit_intercept": "no"}, "fit_intercept"),
        ({"centers": 0}, "centers must be"),
        ({"centers": 0.5}, "centers must be"),
        ({"centers": np.ones((4, 2))}, "centers has shape"),
        ({"centers": np.full((4, 3), np.nan)}, "centers is not a valid"),
        ({"half_life": -1}, "half_life"),
        ({"kernel": lambda X, Z: np.full((len(X), len(Z)), np.nan)}, "NaN"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        CoefficientRegressor(**options).fit(*sample(20))
