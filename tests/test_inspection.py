import numpy as np
from numpy.testing import assert_allclose

import askey
from askey import kernels as K

X = np.random.default_rng(0).uniform(-1, 1, (200, 20))


def test_a_known_spectrum():
    basis = np.linalg.qr(X[:4, :4])[0]
    report = askey.inspect_kernel("precomputed", basis * [2, 1, 0, -1] @ basis.T)
    assert report.symmetric
    assert not report.positive_definite
    assert_allclose([report.min_eigenvalue, report.negative_share], [-1, 0.25])
    assert_allclose(report.effective_rank, 2**1.5)
    assert "KreinSVC" in report.estimators
    assert "KernelRidgeCV" not in report.estimators


def test_the_triangular_kernel_is_definite_only_when_wide():
    assert askey.inspect_kernel("triangular", X).positive_definite
    assert askey.inspect_kernel(K.Triangular(2), X).min_eigenvalue < -100


def test_rounding_does_not_make_a_low_rank_kernel_indefinite():
    report = askey.inspect_kernel("linear", X, max_rows=150)
    assert (report.n_rows, report.positive_definite, report.negative_share) == (150, True, 0)
    assert 18 < report.effective_rank <= 20


def test_an_asymmetric_kernel_suits_the_coefficient_models_only():
    report = askey.inspect_kernel(lambda A, B: A @ (B + 1).T, X)
    assert report.estimators == ("CoefficientRegressor", "CoefficientClassifier")
    assert "asymmetric" in repr(report)
