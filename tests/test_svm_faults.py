"""Faults that users of other SVM libraries report, and how a long fit behaves."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

import askey
from askey import kernels as K
from askey.kernels.symmetry import asymmetry, from_upper_tiles, symmetric_product
from askey.kernels.tiles import gram_matrix
from askey.solvers.svm import dual
from tests.kkt import kkt_gap

X, y = make_classification(800, 6, n_informative=4, flip_y=0.1, random_state=1)
IRIS, SPECIES = load_iris(return_X_y=True)
MODELS = [askey.SVC, askey.NuSVC, askey.SVR, askey.NuSVR, askey.OneClassSVM]


def values(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


def assert_solved_or_explained(model, rows, labels):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(rows, labels)
    if caught:
        assert [warning.category for warning in caught] == [ConvergenceWarning]
        assert "gap is" in str(caught[0].message)
        assert "scaling" in str(caught[0].message)
    else:
        assert kkt_gap(model, rows, labels) <= 2 * model.tol


@pytest.mark.parametrize("gamma", ["scale", "auto", 1e6])
def test_two_rows_with_a_huge_constant_column(gamma):
    rows = np.array([[1, 99999], [2, 99999.0]])
    assert_solved_or_explained(askey.SVC(kernel="poly", degree=2, gamma=gamma), rows, np.arange(2))


@pytest.mark.parametrize("pair", [slice(0, 100), slice(50, 150)])
@pytest.mark.parametrize("C", [0.67, 1e-30, 1e6])
def test_iris_with_degree_seven(pair, C):
    model = askey.SVC(kernel="poly", degree=7, gamma=4178, C=C)
    assert_solved_or_explained(model, IRIS[pair], SPECIES[pair])


def test_a_linear_kernel_on_columns_of_very_different_size_is_solved():
    rng = np.random.default_rng(0)
    rows = rng.lognormal(0, 1.2, (3000, 40)) * np.r_[np.full(37, 0.1), 5, 50, 300]
    labels = (rows / rows.std(0)) @ rng.normal(size=40) + rng.normal(0, 2, 3000) > 0
    assert kkt_gap(askey.SVC(kernel="linear").fit(rows, labels), rows, labels) <= 2e-3


def test_an_infeasible_nu_names_the_largest_feasible_one():
    with pytest.raises(ValueError, match=r"nu is infeasible.*above 0\.2,"):
        askey.NuSVC(nu=0.5).fit(X[:100], np.arange(100) < 10)


def test_a_nu_that_leaves_no_margin_says_so():
    with pytest.warns(ConvergenceWarning, match="gap.*raise nu"):
        askey.NuSVC(nu=0.05, kernel="linear").fit(X, y)


def test_a_thin_nu_margin_is_still_solved_to_tol():
    model = askey.NuSVC(nu=0.15).fit(X, y)
    assert abs(model.dual_coef_).max() > 50
    assert kkt_gap(model, X, y) <= 2e-3


def test_an_infinite_C_ends():
    assert askey.SVC(C=np.inf, kernel="linear").fit(IRIS[:100], SPECIES[:100]).margin_ > 0.8
    assert_solved_or_explained(askey.SVC(C=np.inf, kernel="linear"), IRIS[50:], SPECIES[50:])


@pytest.mark.parametrize(
    ("options", "rows", "labels"),
    [
        ({"C": 1e5, "gamma": 1e-3}, X, y),
        ({"C": 1e4}, np.vstack([X, X[:300]]), np.r_[y, 1 - y[:300]]),
        ({"gamma": 0.25}, X * [300, 200, 1, 50, 1, 1] + 100, y),
        ({"gamma": 1e4}, X[:, :2], y),
        ({"kernel": "poly", "gamma": 1e3, "degree": 12, "C": 1e-55}, X, y),
        ({"kernel": "exponential"}, np.vstack([X, X + 1e7]), np.r_[y, y]),
    ],
    ids=["large C", "opposite twins", "raw", "huge gamma", "float32 overflows", "far clusters"],
)
def test_does_not_stop_early_in_silence(options, rows, labels):
    assert kkt_gap(askey.SVC(**options).fit(rows, labels), rows, labels) <= 2e-3


@pytest.mark.parametrize("Model", MODELS)
@pytest.mark.parametrize("kernel", ["rbf", "aw2-triangular"])
def test_weights_count_rows(Model, kernel):
    counts = np.arange(400) % 3
    weighted = Model(kernel=kernel, tol=1e-8).fit(X[:400], y[:400], counts)
    repeated = clone(weighted).fit(X[:400].repeat(counts, 0), y[:400].repeat(counts))
    assert_allclose(values(weighted, X), values(repeated, X), atol=1e-5)
    assert_array_equal(X[weighted.support_], weighted.support_vectors_)
    assert counts[weighted.support_].all()
    with pytest.raises(ValueError, match="Negative"):
        weighted.fit(X[:400], y[:400], counts - 1)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_class_of_weight_zero_is_dropped(class_weight):
    model, kept = askey.SVC(class_weight=class_weight), SPECIES != 1
    dropped = clone(model).fit(IRIS[kept], SPECIES[kept])
    assert_array_equal(model.fit(IRIS, SPECIES, kept).classes_, [0, 2])
    assert_array_equal(model.decision_function(IRIS), dropped.decision_function(IRIS))


@pytest.mark.parametrize("Model", MODELS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_precomputed_equals_built_in(Model, dtype):
    gram, weights = (
        np.exp(-0.3 * cdist(X, X[:500], "sqeuclidean")).astype(dtype),
        np.arange(500) % 4,
    )
    given = Model(kernel="precomputed", tol=1e-7).fit(gram[:500], y[:500], weights)
    built_in = Model(gamma=0.3, tol=1e-7).fit(X[:500], y[:500], weights)
    assert_array_equal(given.support_, built_in.support_)
    assert_allclose(values(given, gram), values(built_in, X), atol=1e-3)


def test_precomputed_multiclass_in_cross_validation():
    scores = cross_val_score(askey.SVC(kernel="precomputed"), IRIS @ IRIS.T, SPECIES)
    assert_array_equal(scores, cross_val_score(svm.SVC(kernel="linear"), IRIS, SPECIES))


@pytest.mark.parametrize(
    "kernel", ["rbf", "exponential", "laplacian", "triangular", "aw1-gaussian"]
)
def test_a_shift_of_1e8_changes_nothing(kernel):
    model = askey.SVC(kernel=kernel, tol=1e-6)
    expected = clone(model).fit(X, y).decision_function(X)
    assert_allclose(model.fit(X + 1e8, y).decision_function(X + 1e8), expected, atol=1e-4)


def test_row_order_and_label_names_do_not_matter():
    order, names = np.random.default_rng(0).permutation(800), np.array(["zebra", "ant"])
    expected = askey.SVC(tol=1e-7).fit(X, y).decision_function(X)
    renamed = askey.SVC(tol=1e-7).fit(X[order], names[y[order]])
    assert_allclose(-renamed.decision_function(X), expected, atol=1e-5)


@pytest.mark.parametrize("Model", [*MODELS, askey.KreinSVC])
@pytest.mark.parametrize("rows", [100, 1600])
def test_an_asymmetric_kernel_is_refused(Model, rows):
    def skewed(A, B):
        return np.exp(-cdist(A + 0.1, B, "sqeuclidean"))

    data, labels = np.tile(X, (2, 1))[:rows], np.tile(y, 2)[:rows]
    for kernel, given in [(skewed, data), ("precomputed", skewed(data, data))]:
        with pytest.raises(ValueError, match=r"not symmetric.*CoefficientClassifier"):
            Model(kernel=kernel).fit(given, labels)


def test_asymmetry_confined_to_one_row_is_found():
    rows, labels = make_classification(2500, 4, random_state=0)
    rows[1] = 9

    def kernel(A, B):
        return np.exp(-cdist(A, B, "sqeuclidean")) + 0.01 * (A[:, :1] == 9)

    with pytest.raises(ValueError, match="not symmetric"):
        askey.SVC(kernel=kernel).fit(rows, labels)


def test_an_indefinite_kernel_is_used_as_it_is():
    gram = np.tanh(X @ X.T - 1)
    assert np.linalg.eigvalsh(gram)[0] < -10
    model = askey.SVC(kernel=K.Sigmoid(1.0, -1.0)).fit(X, y)
    expected = gram[:, model.support_] @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X), expected, atol=1e-10)
    assert kkt_gap(model, X, y) <= 2e-3


def test_about_nu_of_the_training_rows_are_outliers():
    for nu in (0.05, 0.1, 0.5):
        assert abs(np.mean(askey.OneClassSVM(nu=nu).fit_predict(X) < 0) - nu) < 0.02


def test_asymmetry_is_found_beside_large_entries_but_rounding_is_not():
    def kernel(A, B):
        return 1e6 + A @ B.T + np.tanh(A[:, :1] - B[:, 1:2].T)

    with pytest.raises(ValueError, match="not symmetric"):
        askey.SVC(kernel=kernel).fit(X, y)
    rounded = (X @ X.T * np.random.default_rng(0).normal(1, 2e-7, (800, 800))).astype(np.float32)
    assert askey.SVC(kernel="precomputed").fit(rounded, y).fit_status_ == 0


def test_in_pipelines_searches_and_calibration_on_frames():
    frame = pd.DataFrame(IRIS, columns=list("abcd"))
    kernel = K.OnColumns(K.AskeyWilson(), ["c", "d"]) + K.Linear()
    scaler = StandardScaler().set_output(transform="pandas")
    grid = {"svc__kernel__oncolumns__kernel__q": [0.2, 0.7]}
    search = GridSearchCV(make_pipeline(scaler, askey.SVC(kernel=kernel)), grid, n_jobs=2)
    assert search.fit(frame, SPECIES).best_score_ > 0.93
    calibrated = CalibratedClassifierCV(askey.NuSVC(), ensemble=False).fit(frame, SPECIES)
    assert np.mean(calibrated.predict_proba(frame).argmax(1) == SPECIES) > 0.93


def test_verbose_reports_progress(capsys):
    askey.SVC(kernel=lambda A, B: A @ B.T, verbose=True).fit(X, y)
    assert "finished: gap" in capsys.readouterr().out
    rows, labels = make_classification(3600, 4, random_state=0)  # too many to store whole
    askey.SVC(kernel=lambda A, B: A @ B.T, verbose=True).fit(rows, labels)
    assert "active rows" in capsys.readouterr().out


BIG, BIG_LABELS = make_classification(5000, 10, flip_y=0.1, random_state=2)


def fit_big(_=None):
    return askey.SVC().fit(BIG, BIG_LABELS).dual_coef_


def test_a_thread_limit_is_respected_and_changes_no_result():
    seen = set()

    def kernel(A, B):
        seen.add(threading.get_ident())
        return A @ B.T

    with threadpool_limits(1):
        askey.SVC(kernel=kernel, C=0.01).fit(BIG[:2000], BIG_LABELS[:2000])
        alone = fit_big()
    assert seen == {threading.get_ident()}
    assert_array_equal(alone, fit_big())


def test_concurrent_fits_are_right_and_restore_blas():
    expected, before = fit_big(), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(fit_big, range(8)):
            assert_array_equal(result, expected)
    assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit():
    expected = fit_big()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_big).get(timeout=120), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("classes", [2, 5])
def test_ctrl_c_ends_a_fit_that_would_take_hours(classes):
    script = f"""
import signal, numpy as np, askey
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(200_000, 20))
askey.SVC(C=1e3, verbose=True).fit(X, np.arange(200_000) % {classes})
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            assert any("iteration" in line for line in child.stdout)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="needs interval timers")
def test_an_interrupt_at_any_moment_is_an_exception_and_not_a_crash():
    script = """
import signal, numpy as np, askey
signal.signal(signal.SIGALRM, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(1600, 3))
model = askey.SVR(kernel=lambda A, B: (A @ B.T + 1) ** 2)
expected = model.fit(X, np.sin(X[:, 0])).dual_coef_
for delay in np.linspace(0.001, 0.03, 40):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        while True:
            model.fit(X, np.sin(X[:, 0]))
    except KeyboardInterrupt:
        pass
assert np.array_equal(model.fit(X, np.sin(X[:, 0])).dual_coef_, expected)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=200).returncode == 0


@pytest.mark.parametrize("Model", [*MODELS, askey.CoefficientRegressor])
def test_a_failed_fit_leaves_the_old_model_whole(Model):
    model = Model().fit(X[:100], y[:100])
    expected = values(model, X)
    with pytest.raises(ValueError, match="Negative"):
        model.fit(X[:3, :2], y[:3], sample_weight=[1, -1, 1])
    assert_array_equal(values(model, X), expected)


def test_a_failed_fit_leaves_an_auto_model_whole():
    model = askey.AutoClassifier("linear", cv=2).fit(X[:60], y[:60])
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X[:9, :2], np.zeros(9))
    assert_array_equal(model.predict_proba(X), expected)


def test_a_callable_that_works_in_place_spoils_nothing():
    def kernel(A, B):
        A *= 0.5
        return A @ B.T

    rows = X.copy()
    model = askey.SVC(kernel=kernel, tol=1e-6).fit(rows, y)
    assert_array_equal(rows, X)
    expected = svm.SVC(kernel="linear", C=0.5, tol=1e-6).fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(rows), expected, atol=1e-3)


def test_float32_rows_whose_kernel_overflows_float32():
    model, far = askey.SVC(kernel="poly").fit(X, y), (X[:5] * 1e20).astype(np.float32)
    assert_array_equal(model.decision_function(far), model.decision_function(far.astype(float)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 7, 33, 64, 100, 600])
def test_the_symmetry_scan_sees_every_entry(size, dtype):
    rng = np.random.default_rng(size)
    matrix = rng.normal(size=(size, size)).astype(dtype)
    matrix += matrix.T
    assert asymmetry(matrix) == 0
    for i, j in [(0, -1), (-1, 0), (-1, -1), *rng.integers(size, size=(20, 2))]:
        changed = matrix.copy()
        changed[i, j] += 0.5
        expected = np.abs(changed - changed.T).max() / np.abs(changed).max()
        assert asymmetry(changed) == pytest.approx(expected, rel=0.2)
        changed[i, j] = rng.choice([np.nan, np.inf])
        with pytest.raises(ValueError, match="NaN or infinity"):
            askey.OneClassSVM(kernel="precomputed").fit(changed)


@pytest.mark.parametrize("rows", [1700, 3600])
def test_a_function_or_a_float32_matrix_gives_the_compiled_kernels_model(rows):
    data, labels = make_classification(rows, 6, n_informative=4, n_classes=3, random_state=0)
    kernel = K.Gaussian(0.2)
    expected = askey.SVC(kernel=kernel, tol=1e-6).fit(data, labels).decision_function(data[:99])
    gram = kernel(data).astype(np.float32)
    for form, given in [(lambda A, B: kernel(A, B), data), ("precomputed", gram)]:
        model = askey.SVC(kernel=form, tol=1e-6).fit(given, labels)
        assert_allclose(model.decision_function(given[:99]), expected, atol=1e-4)


@pytest.mark.parametrize("at_once", [4096, 100])
@pytest.mark.parametrize(("kernel", "class_sep"), [("rbf", 0.5), ("rbf", 9), ("linear", 1)])
def test_wide_rows_meet_the_promise_however_their_entries_are_kept(
    kernel, class_sep, at_once, monkeypatch
):
    monkeypatch.setattr(dual, "_STORED_AT_ONCE", at_once)
    data, labels = make_classification(1700, 300, class_sep=class_sep, random_state=0)
    model = askey.SVC(kernel=kernel, C=1 if kernel == "rbf" else 0.01).fit(data, labels)
    assert kkt_gap(model, data, labels) <= 2e-3


def test_half_of_a_symmetric_matrix_gives_the_whole():
    data = np.random.default_rng(0).normal(size=(900, 5))
    kernel, rows = K.Gaussian(0.3), np.arange(0, 900, 2)
    for form in kernel, K.Function(lambda A, B: kernel(A, B)):
        matrix = gram_matrix(form, data)
        assert_allclose(from_upper_tiles(matrix), np.exp(-0.3 * cdist(data, data, "sqeuclidean")))
        found = symmetric_product(matrix, data[rows, 0], rows)
        assert_allclose(found, kernel(data[rows]) @ data[rows, 0], atol=1e-12)
