"""The SVMs against their optimality conditions and against scikit-learn."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, make_blobs, make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import askey
from askey import kernels as K
from tests.kkt import kkt_gap

X, y = make_classification(900, 8, n_informative=5, flip_y=0.08, random_state=0)
X_fit, X_new, y_fit = X[:700], X[700:], y[:700]
y_real = make_friedman1(700, random_state=0)[1] / 10 + X_fit[:, 0]
NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def target(name):
    return y_real if name.endswith("SVR") else y_fit


def values(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@parametrize_with_checks(
    [getattr(askey, name)() for name in NAMES]
    + [askey.SVC(kernel="aw2-gaussian"), askey.KreinSVC(K.Gaussian() - 0.1)],
    expected_failed_checks=lambda estimator: (
        {"check_class_weight_classifiers": "class weights of 1000 and 0.0001 make nu infeasible"}
        if isinstance(estimator, askey.NuSVC)
        else {}
    ),
)
def test_estimator_checks(estimator, check):
    if "sample_weight_equivalence" in repr(check):  # it compares at 1e-7
        estimator = clone(estimator).set_params(tol=1e-12)
        if isinstance(estimator, askey.NuSVC):
            estimator.set_params(nu=0.3)  # the check's classes are too uneven for 0.5
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_agrees_with_scikit_learn(name, kernel):
    weights = 1 + np.arange(700) % 3 / 2
    options = {"kernel": kernel, "gamma": 0.1, "coef0": 1.0, "tol": 1e-5}
    rows = X_fit + (name == "OneClassSVM")
    ours = getattr(askey, name)(**options).fit(rows, target(name), weights)
    theirs = getattr(svm, name)(**options).fit(rows, target(name), weights)
    expected = values(theirs, X_new)
    assert_allclose(values(ours, X_new), expected, atol=2e-3 * max(1, abs(expected).max()))
    assert ours.intercept_.shape == theirs.intercept_.shape
    assert kkt_gap(ours, rows, target(name), weights) <= 2e-5


def test_dual_objective_equals_scikit_learns():
    def objective(model):
        coef = model.dual_coef_[0]
        gram = np.exp(-0.2 * cdist(model.support_vectors_, model.support_vectors_, "sqeuclidean"))
        return abs(coef).sum() - coef @ gram @ coef / 2, 1 / np.sqrt(coef @ gram @ coef)

    ours, theirs = (SVC(C=10, gamma=0.2).fit(X, y) for SVC in (askey.SVC, svm.SVC))
    assert_allclose(objective(ours)[0], objective(theirs)[0], rtol=1e-6)
    assert_allclose(ours.margin_, [objective(ours)[1]], rtol=1e-5)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_multiclass_attributes_equal_scikit_learns(name, shape):
    digits, labels = load_digits(n_class=6, return_X_y=True)
    labels = np.array(list("fbdace"))[labels]
    options = {"tol": 1e-7, "decision_function_shape": shape, "break_ties": shape == "ovr"}
    ours, theirs = (getattr(m, name)(**options).fit(digits[::2], labels[::2]) for m in (askey, svm))
    for attribute in ("classes_", "support_", "n_support_", "support_vectors_", "shape_fit_"):
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute))
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-3)
    assert_allclose(ours.decision_function(digits), theirs.decision_function(digits), atol=1e-4)
    assert_array_equal(ours.predict(digits), theirs.predict(digits))
    assert ours.n_iter_.shape == ours.margin_.shape == (15,)


def test_linear_coef_and_class_weight_equal_scikit_learns():
    iris, labels = load_iris(return_X_y=True)
    for class_weight in ({0: 3, 2: 0.2}, "balanced"):
        options = {"kernel": "linear", "class_weight": class_weight, "tol": 1e-7}
        ours, theirs = (m.SVC(**options).fit(iris[30:], labels[30:]) for m in (askey, svm))
        assert_allclose(ours.class_weight_, theirs.class_weight_)
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert not hasattr(askey.SVC().fit(iris, labels), "coef_")


KERNELS = [
    K.Gaussian(),
    K.Gaussian(50.0),
    K.Gaussian(1e-3),
    K.Exponential(),
    K.Linear(),
    K.Polynomial(),
    K.AskeyWilson(family=1),
    K.AskeyWilson(envelope="triangular"),
    K.AskeyWilson(envelope="triangular", width=0.5),
    K.Sigmoid(0.5, -1.0),
    K.TL1(),
    K.Gaussian() - 0.5 * K.Sigmoid(),
    K.Function(lambda A, B: -cdist(A, B)),
]


@pytest.mark.parametrize("seed", range(3 * len(KERNELS)))
def test_kkt_conditions_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([12, 150, 500, 1800]), rng.choice([1, 3, 20])
    rows = rng.normal(size=(n, d)) * rng.lognormal(0, 1, d)
    signal = np.sin(rows[:, 0]) + rng.normal(0, 0.3, n)
    weights, C = rng.choice([0.3, 1, 2], n), 10.0 ** rng.integers(-2, 5)
    kernel = KERNELS[seed % len(KERNELS)]
    for model, targets in [
        (askey.SVC(kernel=kernel, C=C), signal > np.median(signal)),
        (askey.SVR(kernel=kernel, C=min(C, 100)), signal),
        (askey.NuSVR(kernel=kernel, C=min(C, 10), nu=rng.uniform(0.1, 1)), signal),
        (askey.OneClassSVM(kernel=kernel, nu=rng.uniform(0.02, 0.9)), None),
    ]:
        assert kkt_gap(model.fit(rows, targets, weights), rows, targets, weights) <= 2e-3


@pytest.mark.parametrize(
    "options",
    [{"shrinking": False}, {"cache_size": 0.5}, {"cache_size": 1e-3}, {"cache_size": 100}],
)
@pytest.mark.parametrize(
    "kernel", [K.Gaussian(), K.Function(lambda A, B: (A @ B.T / 300 + 1) ** 2)]
)
def test_wide_rows_and_callables_under_any_memory_budget(kernel, options):
    wide, labels = make_classification(1600, 300, random_state=0)
    model = askey.SVC(kernel=kernel, **options).fit(wide, labels)
    assert kkt_gap(model, wide, labels) <= 2e-3


def test_a_callable_sees_bounded_tiles_and_predicts_from_support_vectors():
    rows, labels = make_classification(3000, 4, class_sep=2, random_state=0)
    shapes = []

    def kernel(A, B):
        shapes.append((len(A), len(B)))
        return np.exp(-cdist(A, B, "sqeuclidean"))

    model = askey.SVC(kernel=kernel, cache_size=10).fit(rows, labels)
    assert max(a * b for a, b in shapes) <= 2**18
    shapes.clear()
    model.predict(rows[:50])
    assert sum(a * b for a, b in shapes) == 50 * len(model.support_) < 50 * 1000


def test_predictions_are_float64_accurate_and_reproducible():
    model = askey.SVC(C=1e3, gamma=0.2).fit(X_fit, y_fit)
    gram = np.exp(-0.2 * cdist(X_new, model.support_vectors_, "sqeuclidean"))
    expected = gram @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X_new), expected, atol=1e-11)
    assert_allclose(model.decision_function(X_new.astype(np.float32)), expected, atol=1e-3)
    assert_array_equal(clone(model).fit(X_fit, y_fit).dual_coef_, model.dual_coef_)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("width", [30, 4000])
def test_sparse_equals_dense(name, index_type, width):
    rows = sparse.random_array((200, width), density=8 / width, format="csr", rng=0)
    rows.indices, rows.indptr = rows.indices.astype(index_type), rows.indptr.astype(index_type)
    targets = target(name)[:200]
    model = getattr(askey, name)(tol=1e-8)
    expected = values(clone(model).fit(rows.toarray(), targets), rows.toarray())
    assert_allclose(values(model.fit(rows, targets), rows), expected, atol=1e-6)
    assert_allclose(values(model, rows.toarray()), expected, atol=1e-6)
    assert sparse.issparse(model.support_vectors_)


@pytest.mark.parametrize("name", [*NAMES, "KreinSVC"])
def test_tensors_give_the_same_model(name):
    torch = pytest.importorskip("torch", reason="needs the torch extra")
    model = getattr(askey, name)(tol=1e-6)
    expected = values(clone(model).fit(X_fit, target(name)), X_new)
    model.fit(torch.asarray(X_fit), torch.asarray(target(name)))
    assert isinstance(model.predict(torch.asarray(X_new)), torch.Tensor)
    assert_allclose(values(model, torch.asarray(X_new)).numpy(), expected, atol=1e-4)
    assert_allclose(values(model, X_new), expected, atol=1e-4)


def test_rows_may_be_strings():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    words = ["apple", "ample", "maple", "plea", "story", "stork", "frost", "trots"]
    model = askey.SVC(kernel=shared_letters).fit(words, [0] * 4 + [1] * 4)
    assert_array_equal(model.predict(["leap", "sort"]), [0, 1])
    assert_array_equal(model.support_vectors_, np.array(words)[model.support_])


def test_a_callable_takes_rows_of_any_shape():
    parity = askey.SVC(kernel=lambda A, B: np.equal.outer(A % 2, B % 2))
    assert_array_equal(parity.fit(list(range(20)), np.arange(20) % 2).predict([3, 4]), [1, 0])
    images = askey.SVC(kernel=lambda A, B: np.einsum("ijk,ljk->il", A, B), tol=1e-7)
    expected = askey.SVC(kernel="linear", tol=1e-7).fit(X, y).decision_function(X)
    cubes = X.reshape(-1, 2, 4)
    assert_allclose(images.fit(cubes, y).decision_function(cubes), expected, atol=1e-5)


def test_text_and_numeric_columns_in_one_kernel():
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.array(["a", "b"])[y]})
    same_kind = K.OnColumns(lambda A, B: A == B.T, ["kind"])
    mixed = askey.SVC(kernel=same_kind * K.OnColumns(K.Gaussian(0.5), ["size"])).fit(frame, y)
    gram = np.equal.outer(y, y) * np.exp(-0.5 * np.subtract.outer(X[:, 0], X[:, 0]) ** 2)
    expected = svm.SVC(kernel="precomputed").fit(gram, y).decision_function(gram)
    assert_allclose(mixed.decision_function(frame), expected, atol=5e-3)


def assert_every_pair_is_optimal(model, X, labels, weights):
    n_classes, slack = len(model.classes_), 2 * model.tol
    coef = np.zeros((n_classes - 1, len(X)))
    coef[:, model.support_] = model.dual_coef_
    decisions = model.decision_function(X)
    for pair, (first, second) in enumerate(combinations(range(n_classes), 2)):
        balance = 0
        for own, other, sign in [(first, second - 1, 1), (second, first, -1)]:
            rows = labels == own
            alpha, margins = sign * coef[other, rows], sign * decisions[rows, pair]
            assert ((alpha >= 0) & (alpha <= model.C * weights[rows])).all()
            assert (margins[alpha < model.C * weights[rows]] >= 1 - slack).all()
            assert (margins[alpha > 0] <= 1 + slack).all()
            balance += sign * alpha.sum()
        assert abs(balance) <= 1e-9 * alpha.sum()


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("C", [1, 1e4])
def test_large_classes_that_lie_apart_meet_the_kkt_conditions(kernel, C):
    centers = 4 * np.random.default_rng(0).normal(size=(6, 5))
    centers[5] = centers[4] + 0.7  # one pair overlaps, and one class is tiny
    rows, labels = make_blobs([450, 400, 3, 780, 500, 390], centers=centers, random_state=0)
    weights = 1 + np.arange(len(rows)) % 7 / 10
    if kernel == "precomputed":
        rows = np.exp(-cdist(rows, rows, "sqeuclidean") / 80)
    options = {"C": C, "kernel": kernel, "tol": 1e-6, "decision_function_shape": "ovo"}
    options["gamma"] = 1 / 80
    model = askey.SVC(**options).fit(rows, labels, weights)
    assert_every_pair_is_optimal(model, rows, labels, weights)
    if C == 1:
        expected = svm.SVC(**options).fit(rows, labels, weights).decision_function(rows[:50])
        assert_allclose(model.decision_function(rows[:50]), expected, atol=2e-3)


@pytest.mark.parametrize("C", [0.01, 1, 1e5])
def test_many_small_classes_meet_the_kkt_conditions(C):
    labels, weights = np.arange(900) % 30, 1 + np.arange(900) % 7 / 10
    options = {"C": C, "gamma": 0.1, "tol": 1e-7, "decision_function_shape": "ovo"}
    model = askey.SVC(**options).fit(X, labels, weights)
    assert_every_pair_is_optimal(model, X, labels, weights)
    if C == 1:  # LIBSVM's float32 matrix misses at large C, and its intercept is arbitrary at small
        expected = svm.SVC(**options).fit(X, labels, weights).decision_function(X[:20])
        assert_allclose(model.decision_function(X[:20]), expected, atol=1e-4)


@pytest.mark.parametrize("rows", [60, 700])
def test_askey_wilson_shrugs_off_a_wild_row(rows):
    model = askey.SVC(kernel=K.AskeyWilson())
    wild = X_fit[:rows].copy()
    clean_accuracy = model.fit(X_fit[:rows], y_fit[:rows]).score(X_new, y[700:])
    wild[0] += 100 * X_fit.std(0)
    assert model.fit(wild, y_fit[:rows]).score(X_new, y[700:]) >= clean_accuracy - 0.0101
    far = model.decision_function(X_new[:20] * 1e12)
    assert abs(far).max() <= 3 * abs(model.decision_function(X_new)).max()


def test_max_iter_stops_with_a_warning():
    with pytest.warns(ConvergenceWarning, match=r"max_iter=5.*gap"):
        model = askey.SVC(max_iter=5).fit(X, y)
    assert (model.n_iter_[0], model.fit_status_) == (5, 1)


def test_krein_equals_the_svm_on_the_flipped_matrix():
    kernel, rows, labels = K.Sigmoid(0.5, -1.0), X_fit[:150], y_fit[:150]
    e, V = np.linalg.eigh(kernel(rows, rows))
    flipped = svm.SVC(kernel="precomputed", tol=1e-8).fit(V * abs(e) @ V.T, labels)
    expected = flipped.decision_function(kernel(X_new, rows) @ (V * np.sign(e)) @ V.T)
    model = askey.KreinSVC(kernel, tol=1e-8).fit(rows, labels)
    assert_allclose(model.decision_function(X_new), expected, atol=1e-4)
    counts = np.arange(150) % 3
    repeated = clone(model).fit(rows.repeat(counts, 0), labels.repeat(counts))
    model.fit(rows, labels, counts)
    assert_allclose(model.decision_function(X_new), repeated.decision_function(X_new), atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", lambda A, B: (A @ B.T + 1) ** 2])
def test_krein_equals_svc_on_a_definite_kernel(kernel):
    iris, labels = load_iris(return_X_y=True)
    krein, plain = (
        M(kernel=kernel, tol=1e-9).fit(iris, labels) for M in (askey.KreinSVC, askey.SVC)
    )
    assert_array_equal(krein.support_, plain.support_)
    assert_allclose(krein.decision_function(iris), plain.decision_function(iris), atol=1e-8)


@pytest.mark.parametrize(
    ("model", "rows", "labels", "cause"),
    [
        (askey.SVC(), X * np.nan, y, "NaN"),
        (askey.SVC(), X + np.inf, y, "infinity"),
        (askey.SVC(), X, 0 * y, "1 class"),
        (askey.SVC(), X[:0], y[:0], "0 sample"),
        (askey.SVC(), X, y[1:], "inconsistent"),
        (askey.SVR(), X, y * np.nan, "NaN"),
        (askey.SVC(C=-1), X, y, "'C'"),
        (askey.NuSVC(nu=0), X, y, "'nu'"),
        (askey.SVC(class_weight={0: -1}), X, y, "class_weight"),
        (askey.SVC(kernel=K.AskeyWilson(q=-1)), X, y, r"\|q\| < 1"),
        (askey.SVC(kernel=K.Gaussian(), gamma=2), X, y, "gamma"),
        (askey.SVC(kernel=lambda A, B: A @ B.T * np.nan), X, y, "NaN"),
        (askey.SVC(kernel=lambda A, B: A), X, y, "shape"),
        (askey.SVC(kernel="poly", degree=40, gamma=1e20), X, y, "infinity"),
        (askey.SVC(kernel="precomputed"), X, y, "square"),
        (askey.SVC(kernel=2 * K.Precomputed()), X @ X.T, y, "part of another"),
        (askey.KreinSVC(), np.zeros((10**5, 1)), np.arange(10**5) % 2, "limit is 10,000"),
    ],
)
def test_bad_input_names_its_cause(model, rows, labels, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(rows, labels)
