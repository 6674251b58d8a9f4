import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import pairwise

from askey import kernels as K
from askey.kernels.tiles import Basis, gram_matrix

rng = np.random.default_rng(0)
X, Z = rng.normal(size=(75, 5)), rng.normal(size=(31, 5))
RAW = {"rescale": None, "normalize": None}


class Cauchy(K.Radial):
    def __init__(self, power=1.0):
        self.power = power

    def profile(self, r):
        return (1 + r**2) ** -self.power


class Profile(K.Radial):
    def __init__(self, function):
        self.function = function

    def profile(self, r):
        return self.function(r)


def skewed(A, B):
    return np.tanh(A @ np.tri(5) @ B.T)


KERNELS = [
    *(K.resolve_kernel(name) for name in K.KERNEL_NAMES if name != "precomputed"),
    K.AskeyWilson(family="1-printed", rescale="minmax", width="dimension", normalize=None),
    K.AskeyWilson(family=(0.3, 0.4, -0.2, 0.6), order=5, rescale="quantile", normalize="cosine"),
    K.AskeyWilson(envelope=None, order=2),
    K.AskeyWilson(envelope="triangular", order=0, rescale=None),
    K.Matern(nu=2.5),
    K.Matern(nu=0.8),
    K.Gaussian() - 0.5 * K.Sigmoid(),
    (K.Exponential() + 1) * K.Linear(),
    K.OnColumns(K.AskeyWilson(), [0, 3]) + K.OnColumns(K.Linear(), slice(1, 3)),
    K.Weighted(K.Laplacian(), [1, 2, 0, 0.5, 3]),
    K.Frozen(K.AskeyWilson().fit(Z)),
    K.Constant(2.0),
    K.Function(skewed) + K.Gaussian(),
    Cauchy(0.7),
]


@pytest.mark.parametrize("unfitted", KERNELS, ids=lambda k: "".join(repr(k).split())[:50])
def test_conformance(unfitted):
    kernel = clone(unfitted).fit(X)
    gram, cross = kernel(X, X), kernel(X, Z)
    close = {"rtol": 1e-10, "atol": 1e-12 * np.abs(gram).max()}
    assert (cross.shape, cross.dtype) == ((75, 31), np.float64)
    if kernel.symmetric:
        assert_allclose(cross, kernel(Z, X).T, **close)
    if kernel.positive_definite:
        assert np.linalg.eigvalsh(gram)[0] > -1e-10 * np.abs(gram).max()
    assert_allclose(kernel.diagonal(X), gram.diagonal(), **close)
    assert_allclose(kernel(X[7:8], Z[3:4])[0, 0], cross[7, 3], **close)
    assert_allclose(kernel(sparse.csr_array(X), sparse.csr_array(Z)), cross, **close)
    assert_array_equal(pickle.loads(pickle.dumps(kernel))(X, Z), cross)
    assert_allclose(gram_matrix(kernel, X, np.float32).block(), gram, atol=1e-5 * abs(gram).max())
    for coef in (Z[:, 0], Z, sparse.csr_array(Z * (Z > 0))):
        assert_allclose(Basis(kernel, Z).product(X, coef), cross @ coef, atol=50 * close["atol"])
    counts = np.arange(75) % 3
    weighted, repeated = (
        clone(unfitted).fit(X, None, counts),
        clone(unfitted).fit(X.repeat(counts, 0)),
    )
    assert_allclose(weighted(X, Z), repeated(X, Z), **close)


@pytest.mark.parametrize("unfitted", KERNELS[:-2], ids=lambda k: "".join(repr(k).split())[:50])
def test_tensors_give_the_same_matrix(unfitted):
    torch = pytest.importorskip("torch", reason="needs the torch extra")
    result = clone(unfitted).fit(torch.asarray(X))(torch.asarray(X), torch.asarray(X[:31]))
    assert isinstance(result, torch.Tensor)
    assert_allclose(result.numpy(), clone(unfitted).fit(X)(X, X[:31]), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (K.Gaussian(0.3), pairwise.rbf_kernel(X, Z, 0.3)),
        (K.Gaussian(), pairwise.rbf_kernel(X, Z, 1 / X.var(0).sum())),
        (K.Gaussian("scale"), pairwise.rbf_kernel(X, Z, 1 / (5 * X.var()))),
        (K.Gaussian(300.0), np.exp(-300 * cdist(X, Z, "sqeuclidean"))),
        (K.Exponential(0.3), np.exp(-0.3 * cdist(X, Z))),
        (K.resolve_kernel("laplacian"), pairwise.laplacian_kernel(X, Z)),
        (K.resolve_kernel("poly"), pairwise.polynomial_kernel(X, Z)),
        (K.resolve_kernel("sigmoid"), pairwise.sigmoid_kernel(X, Z)),
        (K.Triangular(2.0), 1 - cdist(X, Z) / 2),
        (K.TL1(5.0), np.maximum(5 - cdist(X, Z, "cityblock"), 0)),
        (K.Linear(), X @ Z.T),
        *((K.Polynomial(n, 0.3, -1), (0.3 * X @ Z.T - 1) ** n) for n in (0, 1, 2, 7)),
        *((K.Sigmoid(g, 0.0), np.tanh(g * X @ Z.T)) for g in (1e-9, 0.3, 100)),
        *((K.Matern(2.0, nu), Matern(2.0, nu=nu)(X, Z)) for nu in (0.5, 0.8, 1.5, 2.5, 4, np.inf)),
        (2 - K.Linear() * K.Linear() / 4, 2 - (X @ Z.T) ** 2 / 4),
        (np.float64(3) * -K.Linear(), -3 * X @ Z.T),
        (K.Weighted(K.Linear(), np.arange(5)), X * np.arange(5) ** 2 @ Z.T),
        (K.OnColumns(K.Linear(), [4, 1]), X[:, [1, 4]] @ Z[:, [1, 4]].T),
        (K.Function(skewed), skewed(X, Z)),
    ],
)
def test_closed_forms(kernel, expected):
    assert_allclose(kernel.fit(X)(X, Z), expected, rtol=1e-11, atol=1e-13 * abs(expected).max())


@pytest.mark.parametrize(
    ("function", "compiles"),
    [
        (lambda r: (1 + r * r / 3) ** -1.5, True),
        (lambda r: r**1.3 - np.log1p(r) + np.abs(2 - r) / (1 + r), True),
        (lambda r: np.minimum(r, 2) * np.log(r + 1e-30), True),
        (lambda r: (t := -r, np.exp(t, out=t))[0], False),
        (lambda r: np.cos(r) * np.exp(-r), False),
        (lambda r: np.where(r < 2, np.sinc(r), 0), False),
        (lambda r: (r < 2) * special.j0(r), False),
    ],
)
def test_a_users_profile_equals_numpy(function, compiles):
    assert_allclose(Profile(function)(X, X), function(cdist(X, X)), rtol=1e-11, atol=1e-13)
    assert (gram_matrix(Profile(function), X).operands is not None) == compiles


@pytest.mark.parametrize(
    ("family", "gaussian", "triangular"),
    [
        (1, 8.894760996455236, 8.156274492187498),
        ("1-printed", 6.1285397437503075, 5.619718439453123),
        (2, 1.1165786932996455, 1.023874876268102),
    ],
)
def test_askey_wilson_worked_values(family, gaussian, triangular):
    for envelope, value in [("gaussian", gaussian), ("triangular", triangular)]:
        kernel = K.AskeyWilson(family, envelope=envelope, width=3, **RAW)
        assert_allclose(kernel([[0.2, -0.5, 0.9]], [[-0.4, 0.1, 0.6]]), [[value]], rtol=1e-13)


@pytest.mark.parametrize("order", range(7))
def test_polynomial_sum_equals_its_explicit_features(order):
    kernel = K.AskeyWilson((0.3, 0.4, -0.2, 0.6), order=order, envelope=None, **RAW)

    def features(A):
        P = [0, np.ones((len(A), 1))]
        for n, (u, v, w) in enumerate(kernel.steps()):
            product = (u * A - v) * P[-1]
            P.append((product.sum(1, keepdims=True) if n % 2 else product) - w * P[-2])
        return np.hstack(P[1:])

    expected = features(X / 3) @ features(Z / 3).T
    assert_allclose(kernel(X / 3, Z / 3), expected, atol=1e-13 * abs(expected).max())


@pytest.mark.parametrize(
    ("kernel", "polynomial"),
    [
        (K.Chebyshev(), special.eval_chebyt),
        (K.Legendre(), special.eval_legendre),
        (K.Hermite(), special.eval_hermitenorm),
        (K.Gegenbauer(1.7), lambda n, x: special.eval_gegenbauer(n, 1.7, x)),
        (K.AskeyWilson(family=1, q=0), special.eval_chebyu),
    ],
)
def test_classical_families_in_one_dimension(kernel, polynomial):
    x = np.linspace(-1, 1, 9)[:, None]
    P = polynomial(np.arange(6), x)
    assert_allclose(kernel.set_params(order=5, envelope=None, **RAW)(x, x), P @ P.T, atol=1e-10)


def test_normalisation():
    assert_allclose(K.AskeyWilson(family=1).fit(X).diagonal(X).mean(), 1)
    assert_allclose(K.AskeyWilson(family=1, normalize="cosine").fit(X).diagonal(Z), 1)


@pytest.mark.parametrize("rescale", ["robust", "quantile", "minmax"])
def test_rescaling_ignores_units_and_constant_columns(rescale):
    def changed(A):
        return np.column_stack([A * [1, 10, 1e-3, 5, 7] + 100, np.full(len(A), 3.0)])

    kernel = K.AskeyWilson(family=1, rescale=rescale)
    expected = kernel.fit(X)(X, Z)
    assert_allclose(kernel.fit(changed(X))(changed(X), changed(Z)), expected, atol=1e-8)
    assert np.abs(kernel.rescaling_.apply(changed(X))).max() <= 1 + 1e-9


@pytest.mark.parametrize("wild", [[1e6], [-30, 30], [27, 30]])
@pytest.mark.parametrize("rows", [20, 2000])
def test_robust_rescaling_is_linear_in_the_bulk_ordered_and_bounded(rows, wild):
    x = np.append(np.linspace(0, 1, rows), wild)[:, None]
    rescaling = K.AskeyWilson().fit(x).rescaling_.apply
    bulk = rescaling(np.linspace(0.05, 0.95, 10)[:, None])[:, 0]
    assert_allclose(np.diff(bulk), np.diff(bulk)[0])
    assert np.ptp(bulk) > 1.5
    tails = rescaling(np.array([[-1e308], [-1e3], [-2], [2], [1e3], [1e308]]))[:, 0]
    assert (np.diff(tails) > 0).all()
    assert np.abs(tails).max() <= 1


@pytest.mark.parametrize("kernel", [K.Exponential(1.0), Profile(lambda r: np.cos(r) - r)])
def test_distances_do_not_cancel(kernel):
    far = np.vstack([X + 1e8, X + 1e-4, X])
    assert_allclose(kernel(far, far), kernel.profile(cdist(far, far)), rtol=1e-7, atol=1e-7)
    assert_array_equal(kernel.diagonal(far), 1)


@pytest.mark.parametrize(
    "kernel", [K.Exponential(), K.Laplacian(), K.Polynomial(), K.AskeyWilson(rescale=None)]
)
def test_wide_sparse_rows_stay_sparse_and_equal_dense(kernel):
    wide = sparse.random_array((60, 3000), density=0.01, format="csr", rng=0)
    assert gram_matrix(kernel.fit(wide), wide).operands is None
    result = kernel(wide, wide)
    assert_allclose(result, kernel.fit(wide.toarray())(wide.toarray(), wide.toarray()), atol=1e-12)


@pytest.mark.parametrize("kernel", [K.AskeyWilson(), K.Function(skewed)])
def test_tiled_equals_dense_on_threads(kernel):
    big = rng.normal(size=(1500, 5))
    matrix, coef = gram_matrix(kernel.fit(big), big), rng.normal(size=333)
    dense = np.vstack([kernel(big[i : i + 50], big) for i in range(0, 1500, 50)])
    rows, columns = rng.permutation(1500)[:1100], rng.permutation(1500)[:333]
    expected = dense[np.ix_(rows, columns)]
    strided = np.zeros((1100, 334))
    assert_allclose(matrix.block(rows, columns, strided[:, 1:]), expected, atol=1e-12)
    assert_allclose(matrix.block(columns, rows), dense[np.ix_(columns, rows)], atol=1e-12)
    assert_allclose(matrix.product(coef, rows, columns), expected @ coef, atol=1e-11)
    with pytest.raises(IndexError):
        matrix.block([-1], [0])


def test_nested_parameters_and_stale_fits():
    kernel = K.Gaussian(1.0) + K.Gaussian(2.0) + K.AskeyWilson()
    kernel.fit(X).set_params(**{"gaussian-2__gamma": 3.0, "askeywilson__q": 0.1})
    assert kernel.get_params()["gaussian-2__gamma"] == 3.0
    with pytest.raises(NotFittedError, match="fit"):
        kernel(X, Z)
    same = K.Gaussian(1.0) + K.Gaussian(3.0) + K.AskeyWilson(q=0.1)
    assert_array_equal(kernel.fit(X)(X, Z), same.fit(X)(X, Z))


def test_one_object_may_serve_two_column_sets():
    shared = K.Gaussian()
    both = (K.OnColumns(shared, ["a"]) + K.OnColumns(shared, ["b"])).fit(
        pd.DataFrame({"a": X[:, 0], "b": 50 * X[:, 0]})
    )
    rows = X[:, :1] * [1, 50]
    assert_allclose(both(rows, rows), 2 * K.Gaussian().fit(X[:, :1])(X[:, :1], X[:, :1]))


def test_a_target_is_not_taken_for_weights():
    assert K.Gaussian().fit(X, X[:, 0] > 0).gamma_ == K.Gaussian().fit(X).gamma_


def test_reordered_columns_are_refused():
    frame = pd.DataFrame(X, columns=list("abcde"))
    fitted = K.AskeyWilson().fit(frame)
    for call in (fitted, K.Frozen(fitted), K.Frozen(fitted).fit):
        with pytest.raises(ValueError, match="fitted on \\['a', 'b'"):
            call(frame[list("edcba")])


def test_frozen_keeps_what_it_learned():
    fitted = K.AskeyWilson().fit(Z)
    assert_array_equal(clone(K.Frozen(fitted)).fit(10 * X)(X, Z), fitted(X, Z))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: K.Gaussian()(X, Z), "call kernel.fit"),
        (lambda: K.AskeyWilson(q=1).fit(X), r"\|q\| < 1"),
        (lambda: K.AskeyWilson(family=3).fit(X), "family"),
        (lambda: K.AskeyWilson(family="1-printed", order=4).fit(X), "order 3"),
        (lambda: K.AskeyWilson(width=0).fit(X), "width"),
        (lambda: K.AskeyWilson(envelope="box").fit(X), "envelope"),
        (lambda: K.Gaussian(-1)(X, Z), "gamma"),
        (lambda: K.Linear()(X, Z[:, :2]), "features"),
        (lambda: K.Gaussian().fit(X)(X[:, :2], Z[:, :2]), "fitted on 5"),
        (lambda: K.Linear()(X * np.nan, Z), "NaN"),
        (lambda: K.Polynomial(60, 1e9)(X, Z), "NaN or infinity"),
        (lambda: Profile(lambda r: np.maximum(np.sqrt(1 - r), 0))(X, Z), "NaN"),
        (lambda: K.Function(lambda A, B: A @ B.T * np.nan)(X, Z), "NaN"),
        (lambda: K.Function(lambda A, B: B @ A.T)(X, Z), "shape"),
        (lambda: K.Function(lambda A, B: 1.0)(X, Z), "shape"),
        (lambda: K.OnColumns(K.Linear(), [9]).fit(X), "columns"),
        (lambda: K.OnColumns(K.Linear(), ["a"]).fit(X), "named"),
        (lambda: K.Weighted(K.Linear(), [1]).fit(X), "5 finite weights"),
        (lambda: K.resolve_kernel("rfb"), "Unknown kernel"),
        (lambda: K.resolve_kernel(K.Gaussian(), gamma=2.0), "gamma would have no effect"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("metric", ["inner", "sqeuclidean", "cityblock"])
@pytest.mark.parametrize("rows", [1, 40, 700])
def test_sparse_metrics_equal_brute_force(metric, rows):
    """Columns 4,096 apart share a bucket; some rows are empty, and some nearly equal."""
    rng = np.random.default_rng(rows)
    Z = (
        rng.normal(size=(300, 60))
        * (rng.random((300, 60)) < 0.2)
        * (np.arange(300) % 9 > 0)[:, None]
    )
    X = Z[rng.integers(1, 300, rows)] * (1 + 1e-9 * rng.normal(size=(rows, 60)))

    def spread(dense):
        matrix = sparse.csr_array(dense[:, ::-1])  # so that the columns come out of order
        columns = (59 - matrix.indices) * 4096
        return sparse.csr_array((matrix.data, columns, matrix.indptr), (len(dense), 60 * 4096))

    class Metric(K.Kernel):
        def formula(self, rows):
            if metric == "inner":
                return 1 * K.inner(rows)
            return K.distance(rows, "manhattan") if metric == "cityblock" else K.distance(rows) ** 2

    expected = X @ Z.T if metric == "inner" else cdist(X, Z, metric)
    found = Metric()(spread(X), spread(Z))
    assert_allclose(found, expected, rtol=1e-11, atol=1e-14 * (metric == "inner"))


@pytest.mark.parametrize("rows", [1, 5, 64])
@pytest.mark.parametrize("outputs", [(), (3,)])
def test_a_few_rows_against_very_many_columns(rows, outputs):
    rng = np.random.default_rng(0)
    A, B = rng.normal(size=(rows, 30)), rng.normal(size=(20_001, 30))
    coef = rng.normal(size=(len(B), *outputs))
    expected = np.exp(-cdist(A, B, "sqeuclidean") / 30) @ coef
    assert_allclose(Basis(K.Gaussian(1 / 30), B).product(A, coef), expected, atol=1e-11)
