"""compare: its protocol against scikit-learn's, and its statistics against the formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import svm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_circles, make_classification, make_friedman1
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import askey
from askey import kernels as K
from askey.selection.comparison import Comparison

X, y = make_classification(120, 5, flip_y=0.1, random_state=0)
GRID = {"C": [0.1, 1, 10], "gamma": [0.05, 1]}


def test_a_grid_is_nested_cross_validation():
    outer, inner = KFold(4, shuffle=True, random_state=0), KFold(3)
    result = askey.compare(X, y, {"rbf": GRID}, cv=outer, inner_cv=inner)
    expected = cross_val_score(GridSearchCV(svm.SVC(), GRID, cv=inner), X, y, cv=outer)
    np.testing.assert_allclose(result.folds["score"], expected)
    assert result.folds["params"][0].keys() == GRID.keys()
    assert result.test_ratio == pytest.approx(1 / 3)


def test_intervals_and_tests_follow_nadeau_and_bengio():
    scores = np.random.default_rng(0).normal([[0.8], [0.86], [0.81]], 0.03, (3, 10))
    folds = pd.DataFrame(
        {"kernel": np.repeat(list("cab"), 10), "split": [*range(10)] * 3, "score": scores.ravel()}
    )
    summary = Comparison(folds, "accuracy", 0.5, 0.25, 0.9).summary
    assert summary.index[0] == "a"
    error = scores[1].std(ddof=1) * np.sqrt(1 / 10 + 0.25)
    expected = stats.t.interval(0.9, 9, scores[1].mean(), error)
    np.testing.assert_allclose(summary.loc["a", ["low", "high"]], expected)
    t = stats.ttest_rel(scores[1], scores[0]).statistic / np.sqrt(1 + 10 * 0.25)
    assert summary.loc["a", "p_value"] == pytest.approx(2 * stats.t.sf(t, 9))
    assert summary.loc["a", "p_holm"] == pytest.approx(2 * summary.loc["a", "p_value"])
    assert summary.loc["c", "difference"] == 0


def test_a_real_difference_is_found_on_a_raw_table():
    points, labels = make_circles(150, noise=0.1, factor=0.5, random_state=0)
    frame = pd.DataFrame({"a": 1e4 * points[:, 0], "b": points[:, 1], "c": list("xyz") * 50})
    result = askey.compare(frame, labels, ["linear", "aw2-triangular"], repeats=1)
    assert result.reference == "linear"
    assert result.summary.loc["aw2-triangular", "difference_low"] > 0.1
    assert "aw2-triangular" in repr(result)


def test_shuffled_labels_score_as_chance():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(100, 200)), rng.permutation(100) % 2
    summary = askey.compare(noise, labels, ["gaussian", "aw1-gaussian"], repeats=1).summary
    assert ((summary["low"] < 0.5) & (summary["high"] > 0.5)).all()


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_copies_and_groups_are_held_out_together(jitter):
    rng = np.random.default_rng(0)
    rows, labels = np.tile(rng.normal(size=(50, 4)), (3, 1)), np.tile(np.arange(50) % 2, 3)
    rows += jitter * rng.normal(size=rows.shape)
    entries = {"memory": KNeighborsClassifier(1), "grid": GRID}
    groups = np.tile(np.arange(50), 3) if jitter else None
    result = askey.compare(rows, labels, entries, groups=groups, repeats=1)
    assert result.summary["score"].max() < 0.7


class Clock(ClassifierMixin, BaseEstimator):
    """Right only about rows that come after all of its training rows."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        self.last_, self.classes_ = X.max(), np.array([0, 1])
        return self

    def predict(self, X):
        assert X.min() > self.last_
        return X[:, 0] % 2


def test_time_order_governs_the_inner_folds_too():
    times = np.arange(60)
    grids = {"clock": {"unused": [0, 1]}}
    result = askey.compare(
        times[:, None], times % 2, grids, estimator=Clock(), cv=TimeSeriesSplit()
    )
    assert (result.folds["score"] == 1).all()


def test_regression_with_kernel_objects_and_fewer_rows():
    X, y = make_friedman1(300, 5, random_state=0)
    entries = {"line": K.Linear(), "ridge": {"kernel": [K.Gaussian(g) for g in (0.1, 1)]}}
    result = askey.compare(X, y, entries, cv=3, repeats=1, max_rows=80)
    assert (result.metric, result.test_ratio) == ("r2", 1)
    assert result.baseline < 0.01 < result.summary.loc["line", "score"]
    assert result.summary.index[0] == "ridge"


def test_a_failing_entry_has_no_score():
    with pytest.warns(FitFailedWarning):
        result = askey.compare(X, y, {"good": GRID, "bad": {"C": [-1]}}, cv=2, repeats=1)
    assert result.summary["score"].isna().to_dict() == {"good": False, "bad": True}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernels": ["gausian"]}, "Unknown kernel"),
        ({"kernels": []}, "empty"),
        ({"cv": 1}, "at least 2 folds"),
        ({"confidence": 95}, "between 0 and 1"),
        ({"groups": np.zeros(120)}, "one group"),
        ({"y": np.arange(120) % 30}, "classes or amounts"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ValueError, match=message):
        askey.compare(**{"X": X, "y": y} | options)
