"""The Auto estimators, as users meet them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_friedman1, make_moons
from sklearn.model_selection import KFold, TimeSeriesSplit
from threadpoolctl import threadpool_limits

import askey
from askey import kernels as K
from askey import parallel
from askey.selection import auto_base, blend, race, sizes, strategy
from askey.selection.families import AUTO_FAMILIES

QUICK = {"kernels": "gaussian", "cv": 3}


def messy_table(count, seed):
    """The target depends on `big`, `colour` and whether `gappy` is missing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "big": 1e9 + 1e6 * rng.uniform(-1, 1, count),
            "noise": rng.normal(size=count),
            "colour": rng.choice(["red", "green", None], count),
            "constant": 7,
            "blank": np.nan,
            "gappy": pd.array(rng.choice([1, 2, 3, None], count), dtype="Int64"),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, count), "D"),
            "flag": rng.random(count) < 0.5,
        }
    )
    y = np.sin(3e-6 * (frame["big"] - 1e9)) + (frame["colour"] == "red") - frame["gappy"].isna()
    return frame, y.to_numpy(float)


@pytest.fixture(scope="module")
def regressor():
    return askey.AutoRegressor(cv=3).fit(*messy_table(250, 0))


def test_a_raw_table_needs_no_settings(regressor):
    assert regressor.score(*messy_table(500, 1)) > 0.98
    assert set(regressor.feature_weights_.nlargest(3).index) == {"big", "colour", "gappy"}
    assert regressor.feature_weights_[["constant", "blank"]].tolist() == [0, 0]


def test_the_leaderboard_shows_every_family_and_the_losers_dropped(regressor):
    board = regressor.leaderboard_
    assert set(board["kernel"]) == set(AUTO_FAMILIES)
    assert board["weight"].sum() == pytest.approx(1)
    assert (board["folds"] < 3).mean() > 0.2
    assert not board["error"].any()


def test_new_rows_may_hold_unseen_categories_and_new_gaps(regressor):
    frame, _ = messy_table(5, 2)
    odd = frame.assign(colour="purple", big=np.nan, constant=1e6, blank=3.0, day=pd.NaT)
    assert (np.abs(regressor.predict(odd)) < 3).all()
    retyped = frame.astype({"colour": "category", "gappy": float, "noise": object})
    np.testing.assert_allclose(regressor.predict(retyped), regressor.predict(frame))
    with pytest.raises(ValueError, match="'noise' held numbers"):
        regressor.predict(frame.assign(noise="word"))
    with pytest.raises(ValueError, match="infinity"):
        regressor.predict(frame.assign(noise=-np.inf))
    assert b"sklearn" not in pickle.dumps(regressor)


def test_fits_are_reproducible_on_any_number_of_threads():
    X, y = make_moons(100, noise=0.3, random_state=0)
    first = askey.AutoClassifier(**QUICK).fit(X, y)
    with threadpool_limits(1):
        second = askey.AutoClassifier(**QUICK).fit(X, y)
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-9)


def test_probabilities_are_near_the_true_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    truth = 1 / (1 + np.exp(1.5 - 2 * X[:, 0]))
    y = np.where(rng.random(3000) < truth, "yes", "no")
    model = askey.AutoClassifier(**QUICK).fit(X[:1500], y[:1500])
    assert np.abs(model.predict_proba(X[1500:])[:, 1] - truth[1500:]).mean() < 0.04


@pytest.mark.parametrize("counts", [[2, 2], [40, 2], [30, 30, 2, 1]])
def test_tiny_classes(counts):
    centers = 10 * np.eye(len(counts))
    X, y = make_blobs(counts, centers=centers, cluster_std=0.5, random_state=0)
    labels = np.array(list("dcba"))[y]
    model = askey.AutoClassifier(**QUICK).fit(X, labels)
    grid = np.random.default_rng(0).uniform(-5, 15, (200, len(counts)))
    assert (model.classes_[model.predict_proba(grid).argmax(1)] == model.predict(grid)).all()
    assert model.predict(centers[:3]).tolist() == list("dcb")[: len(counts)]


def test_weights_learned_from_noise_do_not_flatter_the_score():
    rng = np.random.default_rng(0)
    model = askey.AutoClassifier(**QUICK).fit(rng.normal(size=(200, 100)), np.arange(200) % 2)
    learned = model.leaderboard_.query("metric != 'plain' and folds == 3")
    assert len(learned)
    assert learned["selection_score"].max() < 0.62


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_weights_decide_the_probabilities_and_the_score(scale):
    """The labels are noise, and only their weights tell the two sides apart."""
    rng = np.random.default_rng(0)
    X, y = rng.uniform(-1, 1, (600, 1)), rng.integers(2, size=600)
    weights = scale * np.where(y == (X[:, 0] > 0), 4, 1)
    model = askey.AutoClassifier(**QUICK).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(model.predict_proba([[-0.5], [0.5]])[:, 1], [0.2, 0.8], atol=0.08)
    assert model.selection_score_ == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}, {"scoring": "r2"}])
def test_light_rows_sway_neither_the_fit_nor_the_score_nor_the_intervals(options):
    rng = np.random.default_rng(0)
    X, light = rng.uniform(-1, 1, (200, 2)), np.arange(200) % 2 == 0
    truth = np.sin(3 * X[:, 0])
    y = np.where(light, 3 * X[:, 1], truth + 0.05 * rng.normal(size=200))
    model = askey.AutoRegressor(**QUICK, **options).fit(
        X, y, sample_weight=np.where(light, 1e-6, 1)
    )
    assert np.sqrt(np.mean((model.predict(X) - truth) ** 2)) < 0.05
    assert model.selection_score_ > 0.98
    assert np.diff(model.predict_interval(X)).mean() < 0.3


def test_rows_of_weight_zero_are_not_there():
    frame, y = messy_table(90, 0)
    kept, groups = np.arange(90) % 3 > 0, np.arange(90) // 2
    frame.loc[~kept, "colour"], y = "blue", np.where(kept, y, 1e9)
    weighted = askey.AutoRegressor(**QUICK).fit(frame, y, groups, sample_weight=kept)
    dropped = askey.AutoRegressor(**QUICK).fit(frame[kept], y[kept], groups[kept])
    np.testing.assert_array_equal(weighted.predict_interval(frame), dropped.predict_interval(frame))


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr"])
@pytest.mark.parametrize("counts", [[30, 30, 2], [30, 30, 1], [40, 1]])
def test_a_scorer_of_probabilities_copes_with_folds_that_lack_a_class(scoring, counts):
    X, y = make_blobs(counts, centers=10 * np.eye(len(counts)), random_state=0)
    model = askey.AutoClassifier("linear", cv=5, scoring=scoring, learn_weights=False).fit(X, y)
    assert model.score(X, y) > 0.95


def test_folds_that_cut_through_groups_are_refused():
    X, y = make_friedman1(40, random_state=0)
    model, groups = askey.AutoRegressor(cv=KFold(4)), np.arange(40) % 5
    with pytest.raises(ValueError, match="both sides"), pytest.warns(UserWarning, match="groups"):
        model.fit(X, y, groups)


def test_several_targets_and_their_intervals():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (2500, 2))
    noise = rng.normal(size=(2500, 2)) * (0.05 + 0.4 * X[:, 1:])
    y = (np.sin(4 * X) + noise) * [1, 1e6] + [0, 1e9]
    model = askey.AutoRegressor(**QUICK).fit(X[:500], y[:500])
    X, y = X[500:], y[500:]
    low, high = np.moveaxis(model.predict_interval(X), -1, 0)
    covered = (low < y) & (y < high)
    for part in (X[:, 1] < 0.5, X[:, 1] > 0.5):
        np.testing.assert_allclose(covered[part].mean(0), 0.9, atol=0.06)


def test_the_huber_loss_ignores_outliers():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (200, 2))
    truth = np.sin(3 * X[:, 0])
    y = truth + 0.05 * rng.normal(size=200) + 500 * (np.arange(200) % 15 == 0)
    model = askey.AutoRegressor(loss="huber", **QUICK).fit(X, y)
    assert np.sqrt(np.mean((model.predict(X) - truth) ** 2)) < 0.05


def test_groups_govern_the_score_and_the_intervals():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 4)
    X = rng.normal(size=(80, 3))[groups] + 0.01 * rng.normal(size=(320, 3))
    y = rng.normal(size=80)[groups]
    model = askey.AutoRegressor(**QUICK).fit(X, y, groups=groups)
    assert (
        model.selection_score_
        < 0.15
        < 0.5
        < askey.AutoRegressor(**QUICK).fit(X, y).selection_score_
    )
    assert np.diff(model.predict_interval(rng.normal(size=(50, 3)))).mean() > 2.5


def test_time_order_drops_a_trend_column_that_misleads():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(-1, 1, 600), "clock": np.arange(600.0)})
    y = np.sin(4 * frame["x"]) + 0.05 * rng.normal(size=600)
    model = askey.AutoRegressor("gaussian", cv=TimeSeriesSplit(3)).fit(frame[:300], y[:300])
    assert "clock" in set(model.leaderboard_["dropped"])
    assert model.score(frame[300:], y[300:]) > 0.97


def test_wide_sparse_rows_stay_sparse():
    rng = np.random.default_rng(0)
    y = np.arange(160) % 2
    words = np.column_stack([rng.integers(10, 50_000, (160, 8)), y, y + 2])
    X = sparse.csr_array((np.ones(1600), words.ravel(), np.arange(0, 1601, 10)), (160, 50_000))
    model = askey.AutoClassifier(**QUICK).fit(X[:120], y[:120])
    assert model.score(X[120:], y[120:]) == 1
    assert set(model.feature_weights_.nlargest(4).index) == {0, 1, 2, 3}
    assert len(pickle.dumps(model)) < 120 * 50_000 * 8 / 4


def test_any_kernel_and_a_failing_one():
    def lopsided(A, B):
        return np.exp(-((A[:, None] - 0.9 * B) ** 2).sum(2))

    X, y = make_moons(80, noise=0.1, random_state=0)
    model = askey.AutoClassifier([lopsided, K.Sigmoid()], cv=2).fit(X, y)
    assert model.score(X, y) > 0.95
    failed = model.leaderboard_.query("error != ''")
    assert set(zip(failed["kernel"], failed["model"], strict=True)) == {("lopsided", "svm")}
    with pytest.raises(ValueError, match=r"No candidate could be fitted.*NaN"):
        askey.AutoClassifier(lambda A, B: A @ B.T * np.nan).fit(X, y)


def test_a_scorer_decides_and_progress_is_reported():
    X, y = make_moons(80, noise=0.3, random_state=0)
    messages = []
    model = askey.AutoClassifier(scoring="roc_auc", verbose=messages.append, **QUICK).fit(X, y)
    board = model.leaderboard_
    np.testing.assert_allclose(board["loss"], -board["selection_score"], atol=1e-6)
    assert "gaussian leads" in messages[0]


@pytest.mark.parametrize(("exact_rows", "centers"), [(900, 900), (200, 150)])
def test_larger_tables_get_more_heats_and_other_solvers(exact_rows, centers, monkeypatch):
    stages = [
        s._replace(train_rows=n) for s, n in zip(strategy._STAGES, (80, 200, 700), strict=True)
    ]
    monkeypatch.setattr(strategy, "_STAGES", stages)
    monkeypatch.setattr(sizes, "_FACTORED_ROWS", 200)
    monkeypatch.setitem(sizes._EXACT_ROWS, "ridge", exact_rows)
    monkeypatch.setitem(sizes._MOST_CENTERS, "ridge", centers)
    X, y = make_friedman1(1200, 6, random_state=0)
    model = askey.AutoRegressor(**QUICK).fit(X[:900], y[:900])
    assert set(model.leaderboard_["rows"]) == {80, 200, 600}
    assert len(model.members_[0].model.centers) == centers
    assert model.score(X[900:], y[900:]) > 0.97


def test_a_spent_budget_still_gives_a_model():
    X, y = make_moons(2000, noise=0.1, random_state=0)
    model = askey.AutoClassifier(time_budget=1e-6).fit(X, y)
    assert len(model.leaderboard_) == 1
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("budget", [30, 150])
def test_the_budget_is_kept_by_a_clock_that_counts_fits(budget, monkeypatch):
    fits, fit = [], race.Fitter.fit
    monkeypatch.setattr(race.Fitter, "fit", lambda *args: fits.append(1) or fit(*args))
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: float(len(fits)))})
    for module in (race, strategy, blend, auto_base, parallel):
        monkeypatch.setattr(module, "time", clock)
    X, y = make_moons(200, noise=0.1, random_state=0)
    model = askey.AutoClassifier(time_budget=budget, cv=3).fit(X, y)
    assert 0.5 * budget < len(fits) <= 1.1 * budget
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernels": "gausian"}, "Unknown kernel"),
        ({"kernels": "precomputed"}, "KernelSearchCV"),
        ({"time_budget": 0}, "time_budget"),
        ({"cv": 1}, "at least 2 folds"),
        ({"loss": "l1"}, "loss must be"),
        ({"scoring": ["r2"]}, "one metric"),
        ({"scoring": lambda *_: np.nan, **QUICK}, "score on the held-out rows is NaN"),
        ({"cv": [(np.arange(20), [])]}, "without test rows"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        askey.AutoRegressor(**options).fit(*make_friedman1(20, random_state=0))
