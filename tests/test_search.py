"""KernelSearchCV against GridSearchCV over the same estimator."""

import time

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import askey
from askey import kernels as K
from askey.parallel import DeadlineError, deadline, thread_map
from askey.selection import sharing

X, y = make_classification(150, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
X_WIDE, y_WIDE = make_classification(90, 300, n_informative=20, random_state=0)
X_REAL, y_REAL = make_friedman1(120, 5, noise=0.5, random_state=0)
CS = [10, 0.1, 1, 1000]
TIGHT = {"tol": 1e-8}


def assert_same_search(estimator, grid, X, y, fit=None, **options):
    options.setdefault("cv", 3)
    ours, theirs = (
        search(estimator, grid, **options).fit(X, y, **(fit or {}))
        for search in (askey.KernelSearchCV, GridSearchCV)
    )
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, column in theirs.cv_results_.items():
        if name.startswith("param_"):
            assert ours.cv_results_[name].tolist() == column.tolist()
        elif name.startswith(("split", "mean_t", "std_t")):
            np.testing.assert_allclose(ours.cv_results_[name], column, atol=1e-5, err_msg=name)
    assert ours.best_index_ == theirs.best_index_
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    return ours


def laplace(A, B):
    return np.exp(-np.abs(A[:, None] - B).sum(2) / 6)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (askey.SVC(**TIGHT), {"C": CS, "gamma": [0.01, "scale", 3]}),
        (askey.SVC(class_weight="balanced", **TIGHT), {"C": CS}),
        (askey.SVC(kernel=K.AskeyWilson(), **TIGHT), {"C": CS, "kernel__q": [0.2, 0.8]}),
        (askey.SVC(**TIGHT), [{"kernel": ["sigmoid", laplace], "C": CS}, {"gamma": [1]}]),
        (askey.NuSVC(**TIGHT), {"nu": [0.3, 0.5]}),
        (askey.KreinSVC("sigmoid", **TIGHT), {"C": [0.1, 1]}),
        (askey.CoefficientClassifier(), {"lam": [1e-6, 1e-3]}),
        (svm.SVC(), {"C": [0.1, 1]}),
    ],
)
def test_classifiers_score_as_in_grid_search(estimator, grid):
    assert_same_search(estimator, grid, X, y, return_train_score=True)


@pytest.mark.parametrize("estimator", [askey.SVR(**TIGHT), askey.NuSVR(**TIGHT)])
def test_regressors_in_time_order(estimator):
    assert_same_search(estimator, {"C": CS}, X_REAL, y_REAL, cv=TimeSeriesSplit(3))


def test_scores_equal_libsvm_where_the_matrix_is_not_stored():
    X, y = make_classification(1800, 5, flip_y=0.1, random_state=0)
    grid = {"C": [0.1, 0.4, 1.6], "gamma": [0.1, 1]}
    ours = askey.KernelSearchCV(askey.SVC(), grid, cv=3).fit(X, y).cv_results_
    theirs = GridSearchCV(svm.SVC(), grid, cv=3).fit(X, y).cv_results_
    np.testing.assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], atol=0.002)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_wide_rows_share_their_distances(form, monkeypatch):
    metrics = []
    monkeypatch.setattr(
        sharing._Metric, "__init__", lambda self, m: metrics.append(m) or setattr(self, "metric", m)
    )
    kernels = [K.Gaussian(), K.Exponential(), K.Gaussian(0.001) + K.Linear(), K.Polynomial()]
    grid = {"kernel": kernels, "C": [1, 10]}
    assert_same_search(askey.SVC(**TIGHT), grid, form(X_WIDE), y_WIDE, scoring="roc_auc", n_jobs=1)
    assert len(metrics) == 3 * 2 * 2  # folds, metrics, and training and test rows


@pytest.mark.parametrize(("form", "kernel"), [(sparse.csr_array, "rbf"), (np.asarray, rbf_kernel)])
def test_a_large_matrix_of_dear_entries(form, kernel, monkeypatch):
    monkeypatch.setattr(sharing, "_CACHED_ROWS", 10)
    rows = form(sparse.random_array((90, 3000), density=0.01, random_state=0).toarray())
    model = askey.SVC(kernel=kernel, **TIGHT)
    assert_same_search(model, {"C": CS[:3]}, rows, y_WIDE, scoring="roc_auc")


def test_wide_askey_wilson_kernels():
    grid = {"kernel__q": [0.2, 0.7], "kernel__rescale": ["robust", "quantile"]}
    model = askey.SVC(kernel=K.AskeyWilson(), **TIGHT)
    assert_same_search(model, grid, X_WIDE, y_WIDE, scoring="roc_auc")


@pytest.mark.parametrize(("cache_size", "stored"), [(100, True), (0.01, False)])
def test_a_matrix_is_computed_once_for_all_c_within_the_budget(cache_size, stored):
    entries = []

    def counted(A, B):
        entries.append(len(A) * len(B))
        return rbf_kernel(A, B)

    options = {"cv": 3, "refit": False, "cache_size": cache_size}
    askey.KernelSearchCV(askey.SVC(kernel=counted), {"C": CS}, **options).fit(X, y)
    assert (sum(entries) == 3 * 100 * 150) == stored


def test_weights_groups_frames_and_several_metrics():
    frame, labels = pd.DataFrame(X, columns=list("abcdef")), pd.Series(y).map("class {}".format)
    fit = {"sample_weight": np.arange(150) % 3, "groups": np.arange(150) % 7}
    model = askey.SVC(kernel=K.OnColumns(K.Gaussian(), ["a", "c", "d"]), **TIGHT)
    assert_same_search(model, {"C": CS}, frame, labels, fit, cv=GroupKFold(3))
    metrics = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}
    search = assert_same_search(model, {"C": CS}, frame, labels, fit, cv=GroupKFold(3), **metrics)
    assert search.score(frame, labels) > 0.5
    assert list(search.feature_names_in_) == list("abcdef")


def test_precomputed():
    assert_same_search(askey.SVC(kernel="precomputed", **TIGHT), {"C": CS}, rbf_kernel(X), y)


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: model[:-1].transform(X).mean()])
def test_pipelines(scoring):
    pipeline = make_pipeline(StandardScaler(), askey.SVC(**TIGHT))
    grid = {"standardscaler": [StandardScaler(), MinMaxScaler(), "passthrough"], "svc__C": CS}
    assert_same_search(pipeline, grid, X, y, scoring=scoring)


class Spy(TransformerMixin, BaseEstimator):
    seen = ()

    def fit(self, X, y):
        Spy.seen += (len(X),)
        self.fitted_ = True
        return self

    def transform(self, X):
        return X


def test_earlier_steps_are_fitted_once_a_fold_on_its_training_rows():
    grid = {"svc__C": CS, "svc__gamma": [0.1, 1]}
    askey.KernelSearchCV(make_pipeline(Spy(), askey.SVC()), grid, cv=3, n_jobs=1).fit(X, y)
    assert Spy.seen == (100, 100, 100, 150)


def test_a_failing_candidate_is_recorded():
    grid = [{"C": [-1, 1, 10]}, {"kernel": [lambda A, B: A[:, :1] - 2 * B[:, 0]]}]
    with pytest.warns(FitFailedWarning, match="(?s)6 fits failed.*not symmetric"):
        search = askey.KernelSearchCV(askey.SVC(), grid, cv=3).fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False, False, True]
    assert search.cv_results_["rank_test_score"][[0, 3]].tolist() == [3, 3]
    with pytest.raises(ValueError, match="'C' parameter"):
        askey.KernelSearchCV(askey.SVC(), grid, error_score="raise").fit(X, y)
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        askey.KernelSearchCV(askey.SVC(), {"C": [-1]}).fit(X, y)


def test_a_deadline_reaches_every_thread_and_is_no_failing_candidate():
    with deadline(time.monotonic() - 1), pytest.raises(DeadlineError):
        askey.KernelSearchCV(askey.SVC(), {"C": CS}).fit(X, y)
    assert thread_map(abs, [-1, -2, -3]) == [1, 2, 3]


def test_a_dask_cluster_gives_the_same_results():
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    search = askey.KernelSearchCV(askey.SVC(), {"C": CS, "gamma": [0.1, 1]}, cv=3)
    local = search.fit(X, y).cv_results_["mean_test_score"]
    options = {"kernels": {"family": "gaussian", "grid": {"C": CS}}, "cv": 2, "repeats": 1}
    compared = askey.compare(X, y, **options).summary
    workers = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    workers["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **workers) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        spread = search.fit(X, y).cv_results_["mean_test_score"]
        pd.testing.assert_frame_equal(askey.compare(X, y, **options).summary, compared)
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    np.testing.assert_array_equal(spread, local)
    assert sum(tasks.values()) > 0


@parametrize_with_checks(
    [askey.KernelSearchCV(askey.SVC(), {"C": [1, 10]}, cv=2, error_score="raise")]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("last", [askey.SVC(**TIGHT), svm.SVC()])
@pytest.mark.parametrize("scoring", [None, make_scorer(accuracy_score)])
def test_steps_that_work_in_place_do_not_change_the_next_candidates_rows(last, scoring):
    grid = {"standardscaler__with_std": [True, False], "svc__C": [1, 10]}
    options = {"cv": 3, "scoring": scoring, "n_jobs": 1, "return_train_score": True}
    ours, theirs = (
        search(make_pipeline(StandardScaler(copy=copy), last), grid, **options)
        .fit(X * np.logspace(0, 2, 6), y)
        .cv_results_
        for search, copy in [(askey.KernelSearchCV, False), (GridSearchCV, True)]
    )
    for name in ("mean_test_score", "mean_train_score"):
        np.testing.assert_allclose(ours[name], theirs[name])


def test_sparse_precomputed_input():
    model = KNeighborsClassifier(metric="precomputed")
    assert_same_search(model, {"n_neighbors": [1, 3]}, kneighbors_graph(X, 80, mode="distance"), y)


def test_without_targets_a_scorer_gets_none():
    options = {"scoring": lambda model, X: model.decision_function(X).mean()}
    assert_same_search(askey.OneClassSVM(**TIGHT), {"nu": [0.1, 0.3]}, X, None, **options)


def test_weighted_r2_even_where_a_fold_has_one_target_value():
    targets = np.where(np.arange(120) < 40, 1.0, y_REAL)
    fit = {"sample_weight": np.arange(120) % 4}
    assert_same_search(askey.SVR(**TIGHT), {"C": CS}, X_REAL, targets, fit)
