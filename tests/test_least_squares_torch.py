"""The least-squares estimators on tensors, on the GPU where there is one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from askey import CoefficientClassifier, CoefficientRegressor, KernelRidgeCV
from askey import kernels as K

torch = pytest.importorskip("torch", reason="needs the torch extra")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3)).astype(np.float32)
X[1], X[3] = X[0], X[2] + 1e-4
y = np.sin(X.sum(1)) + 0.1 * rng.normal(size=300)
weights = rng.integers(0, 3, 300) + (np.arange(300) < 4)


@pytest.fixture(autouse=True)
def forbid_silent_conversion(monkeypatch):
    """Mixing arrays with tensors works on the CPU, and would fail on a GPU."""
    monkeypatch.setattr(torch.Tensor, "__array__", lambda *_, **__: pytest.fail("mixed with NumPy"))


def on_device(*arrays):
    return [torch.asarray(array, device=DEVICE) for array in arrays]


def assert_same(tensor, array):
    assert tensor.device.type == DEVICE
    assert_allclose(tensor.cpu().numpy(), array, atol=1e-5)


def lopsided(X, Z):
    return 1 / (1 + ((X[:, None] - 0.7 * Z[None]) ** 2).sum(-1))


@pytest.mark.parametrize("centers", ["auto", 40, X[:40]], ids=["exact", "count", "array"])
@pytest.mark.parametrize(
    "model",
    [
        CoefficientRegressor(K.AskeyWilson()),
        CoefficientRegressor(lopsided),
        CoefficientRegressor(lopsided, 1e-5, fit_intercept=False),
        CoefficientRegressor(K.Gaussian(0.01), 1e-19),
        CoefficientRegressor(loss="huber"),
        KernelRidgeCV(),
    ],
)
def test_regressors_equal_numpy(model, centers):
    expected = clone(model).set_params(centers=centers).fit(X, y, weights)
    fitted = clone(model).set_params(centers=centers).fit(*on_device(X, y, weights))
    assert fitted.dual_coef_.device.type == DEVICE
    assert_same(fitted.predict(*on_device(X)), expected.predict(X))
    assert_same(fitted.predict_interval(*on_device(X)), expected.predict_interval(X))
    assert_allclose(fitted.predict(X), expected.predict(X), atol=1e-5)


def test_classifier_streams_tensors():
    labels = np.digitize(y, [-0.5, 0.5])
    expected, fitted = CoefficientClassifier(centers=40), CoefficientClassifier(centers=40)
    for rows in np.split(np.arange(300), 3):
        expected.partial_fit(X[rows], labels[rows], [0, 1, 2])
        fitted.partial_fit(*on_device(X[rows], labels[rows]), [0, 1, 2])
    assert_same(fitted.decision_function(*on_device(X)), expected.decision_function(X))
    assert_same(fitted.predict(*on_device(X)), expected.predict(X))
