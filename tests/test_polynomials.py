from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import eval_chebyu

from askey.polynomials import askey_wilson, norm, weight

# p_n and phi_n from the defining series at 60 digits.
REFERENCE = np.loadtxt(
    Path(__file__).with_name("askey_wilson_polynomials.csv"), delimiter=",", skiprows=1
)
X = np.linspace(-1, 1, 7)


def test_both_forms_match_the_series():
    for n, x, *parameters, p, phi in REFERENCE:
        assert_allclose(askey_wilson(int(n), x, *parameters), p, rtol=1e-10, atol=1e-14)
        assert_allclose(askey_wilson(int(n), x, *parameters, form="phi"), phi, 1e-10, 1e-14)


@pytest.mark.parametrize(
    "parameters",
    [
        (0.3, 0.4, -0.2, 0.6, 0.5),
        (0.7, -0.3, 0.1, 0, -0.4),
        (0, 0, 0, 0, 0.8),
        (0.3, 0.4, -0.2, 0.6, 0),
    ],
)
def test_orthogonal_by_quadrature(parameters):
    x = np.cos((np.arange(400) + 0.5) * np.pi / 400)
    P = np.array([askey_wilson(n, x, *parameters) for n in range(7)])
    norms = np.array([norm(n, *parameters) for n in range(7)])
    products = (P * weight(x, *parameters)) @ P.T / (2 * len(x))
    assert_allclose(products / np.sqrt(np.outer(norms, norms)), np.eye(7), atol=1e-10)


def test_all_zero_parameters_give_chebyshev():
    for n in range(8):
        assert_allclose(askey_wilson(n, X, 0, 0, 0, 0, 0), eval_chebyu(n, X), atol=1e-12)


def test_p_is_symmetric_in_its_parameters_when_one_is_zero():
    assert_allclose(
        askey_wilson(5, X, 0, 0.4, -0.2, 0.6, 0.5), askey_wilson(5, X, 0.6, -0.2, 0, 0.4, 0.5)
    )


@pytest.mark.parametrize("alpha", [0, 0.7, 2])
def test_associated_form_follows_the_shifted_recurrence(alpha):
    a, b, c, d, q = 0.3, 0.4, -0.2, 0.6, 0.5
    e = a * b * c * d
    before, phi = 0, np.ones_like(X)
    for k in range(5):
        n = k + alpha
        A = (1 - a * b * q**n) * (1 - a * c * q**n) * (1 - a * d * q**n) * (1 - e * q ** (n - 1))
        A /= a * (1 - e * q ** (2 * n - 1)) * (1 - e * q ** (2 * n))
        C = a * (1 - q**n) * np.prod([1 - s * q ** (n - 1) for s in (b * c, b * d, c * d)])
        C /= (1 - e * q ** (2 * n - 2)) * (1 - e * q ** (2 * n - 1))
        before, phi = phi, ((2 * X - (a + 1 / a - A - C)) * phi - C * before) / A
    assert_allclose(askey_wilson(5, X, a, b, c, d, q, form="phi", association=alpha), phi, 1e-9)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: askey_wilson(2, X, 0, 0, 0, 0, 1.0), r"\|q\| < 1"),
        (lambda: askey_wilson(-1, X, 0, 0, 0, 0, 0.5), "order"),
        (lambda: askey_wilson(2, X, np.nan, 0, 0, 0, 0.5), "finite"),
        (lambda: askey_wilson(2, X, 2, 0.5, 0, 0, 0.5, form="phi"), "divides by zero"),
        (lambda: norm(2, 1.5, 0, 0, 0, 0.5), "< 1"),
        (lambda: weight(1.5, 0, 0, 0, 0, 0.5), r"\[-1, 1\]"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
