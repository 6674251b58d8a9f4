"""Fits and predictions on a real cluster of worker processes."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score

import askey
from askey import CoefficientClassifier, CoefficientRegressor, KernelRidgeCV
from askey import kernels as K

distributed = pytest.importorskip("distributed", reason="needs the dask extra")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

rng = np.random.default_rng(0)
X = rng.normal(size=(6000, 3))
X = X[np.argsort(X[:, 0])]  # so that no block has the ranges of the whole
y = np.sin(X.sum(1)) + 0.1 * rng.normal(size=len(X))
UNEVEN = (0, 1, 2500, 0, 499, 1000, 2000)


def lazy(array, rows=UNEVEN):
    return da.from_array(array, chunks=(rows, *array.shape[1:]))


@pytest.fixture(scope="module", autouse=True)
def client():
    addresses = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "model",
    [
        CoefficientRegressor(centers=X[::150]),
        CoefficientRegressor(K.AskeyWilson(), centers=40),
        CoefficientRegressor(K.OnColumns(K.Triangular(), [0, 1]) - K.TL1(), centers=40),
        CoefficientRegressor(K.Gaussian(0.02), 1e-20, centers=40, fit_intercept=False),
        KernelRidgeCV(centers=40),
    ],
)
def test_equals_the_fit_in_memory(model):
    weights = np.where(np.arange(len(X)) % 3000 < 2900, 1 + np.arange(len(X)) % 3, 0)
    weights[0] = 0  # a whole block
    expected = clone(model).fit(X, y, weights)
    fitted = clone(model).fit(lazy(X), lazy(y), lazy(weights))
    assert_allclose(fitted.centers_, expected.centers_)
    assert_allclose(fitted.predict(X), expected.predict(X), atol=1e-5)


def test_classes_sorted_into_partitions_of_a_data_frame(tmp_path):
    frame = pd.DataFrame(X, columns=list("abc"))
    labels = np.array(["low", "middle", "high"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    dd.from_pandas(frame.assign(label=labels), npartitions=6).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    table = table[table.a > -0.9]  # leaves the first partition empty
    kept = X[:, 0] > -0.9
    expected = CoefficientClassifier(centers=30).fit(frame[kept], labels[kept])
    fitted = CoefficientClassifier(centers=30).fit(table[list("abc")], table.label)
    assert list(fitted.feature_names_in_) == list("abc")
    assert_allclose(fitted.decision_function(frame), expected.decision_function(frame), atol=1e-6)
    assert (fitted.predict(table[list("abc")]).compute() == expected.predict(frame[kept])).all()


def test_targets_may_be_chunked_otherwise_or_in_memory():
    Y = np.column_stack([y, X[:, 0]])
    model = CoefficientRegressor(centers=20)
    expected = clone(model).fit(X, Y).predict(X)
    frame = dd.from_pandas(pd.DataFrame(X), npartitions=3)
    for rows, targets in (da.from_array(X, chunks=(2000, 2)), lazy(Y)), (frame, Y):
        assert_allclose(model.fit(rows, targets).predict(X), expected, atol=1e-6)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(lazy(X), y[1:])


def test_prediction_is_lazy():
    model = CoefficientRegressor(centers=20).fit(X, y)
    broken = model.predict(lazy(X) * np.nan)
    with pytest.raises(ValueError, match="NaN"):
        broken.compute()
    bounds, expected = model.predict_interval(lazy(X), 0.8), model.predict_interval(X, 0.8)
    model.fit(X, -y)
    assert bounds.shape == (len(X), 2)
    assert_allclose(bounds.compute(), expected)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "KreinSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_support_vector_machines_predict_lazily(name):
    model = getattr(askey, name)().fit(X[::30], np.digitize(y[::30], [-0.5, 0.5]))
    for method in {"predict", "decision_function", "score_samples"} & set(dir(model)):
        result, expected = getattr(model, method)(lazy(X)), getattr(model, method)(X)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert_allclose(result.compute(), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["AutoRegressor", "AutoClassifier"])
def test_lazy_prediction_takes_every_kind_of_column(name):
    days = pd.to_timedelta(np.arange(60), "D")
    frame = pd.DataFrame(
        {
            "date": pd.Timestamp("2020-01-01") + days,
            "zoned": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + days,
            "duration": days,
            "digits": X[:60, 1].astype(str),
            "word": np.where(y[:60] > 0, "up", "down"),
            "level": pd.Categorical(np.arange(60) % 3),
            "flag": y[:60] > 0.5,
        }
    )
    model = getattr(askey, name)("linear", cv=2).fit(frame, np.arange(60) // 30)
    assert_allclose(model.predict(dd.from_pandas(frame, 3)).compute(), model.predict(frame))


@pytest.mark.parametrize(
    "model",
    [
        CoefficientRegressor(),
        CoefficientClassifier(),
        KernelRidgeCV(),
        askey.SVC(),
        askey.NuSVC(),
        askey.KreinSVC(),
        askey.SVR(),
        askey.NuSVR(),
        askey.AutoRegressor("linear", cv=2),
        askey.AutoClassifier("linear", cv=2),
        askey.KernelSearchCV(askey.SVC(), {"C": [1]}, cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_score_takes_partitions_of_unknown_length(model):
    targets = np.where(y > 0, "up", "down") if is_classifier(model) else y
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=targets)
    table, kept = dd.from_pandas(frame, npartitions=6), frame[frame.a > -0.9]
    table = table[table.a > -0.9]  # leaves the first partition empty
    model.fit(frame[list("abc")][::60], targets[::60])
    expected = model.score(kept[list("abc")], kept.y)
    assert model.score(table[list("abc")], table.y) == pytest.approx(expected)


def test_lazy_scores_take_weights_and_several_targets():
    Y, weights = np.column_stack([y, 1e6 + X[:, 0]]), np.arange(len(X)) % 3
    model = CoefficientRegressor(centers=20).fit(X, Y)
    expected = pytest.approx(r2_score(Y, model.predict(X), sample_weight=weights))
    assert model.score(lazy(X), Y, lazy(weights)) == expected
    assert model.score(X, lazy(Y), lazy(weights)) == expected
    assert model.score(lazy(X), np.full_like(Y, 0.1), weights) == 0
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.score(lazy(X), Y[1:])


def test_the_parquet_example(tmp_path):
    frame = pd.DataFrame(X * [1, 100, 0.01], columns=list("abc"))
    dd.from_pandas(frame.assign(y=y), npartitions=3).to_parquet(tmp_path / "rows")
    script = Path(__file__).parents[1] / "examples" / "parquet_to_model.py"
    options = ["--target", "y", "--centers", "100", "--workers", "1"]
    subprocess.run([sys.executable, script, "rows", *options], cwd=tmp_path, check=True)
    assert askey.load(tmp_path / "model.askey").score(frame, y) > 0.95


@pytest.mark.parametrize("setting", [{"centers": "all"}, {"loss": "huber"}, {"half_life": 10}])
def test_settings_that_need_all_rows_are_refused(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))}.*needs the rows in memory"):
        CoefficientRegressor(**setting).fit(lazy(X), lazy(y))


def test_killing_a_worker_changes_nothing(tmp_path):
    caller = os.getpid()

    def gaussian(X, Z, marker=None):
        if marker and os.getpid() != caller and X[0, 0] > 0.3 and not marker.exists():
            marker.touch()
            os._exit(1)  # this worker dies in the middle of its sums
        return np.exp(-((X[:, None] - Z[None]) ** 2).sum(-1))

    marker = tmp_path / "killed"
    calm = CoefficientRegressor(gaussian, centers=20).fit(lazy(X), lazy(y))
    shaken = CoefficientRegressor(partial(gaussian, marker=marker), centers=20)
    shaken.fit(lazy(X), lazy(y))
    assert marker.exists()
    assert (shaken.dual_coef_ == calm.dual_coef_).all()


def test_extras_are_not_imported_unless_used():
    script = (
        "import sys, askey; askey.CoefficientRegressor().fit([[0], [1]], [0, 1]).predict([[2]]);"
        "assert not {'dask', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
