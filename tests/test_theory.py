from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from askey import kernels as K
from askey import theory
from askey.datasets import DriftingProcess

HEAVY = DriftingProcess(noise="student", drift=0.9)
INDEFINITE = 4 * (K.Gaussian(50) - 0.5 * K.Gaussian(5))


def shifted(X, Z):
    return 4 * np.exp(-50 * (X - Z.T - 0.1) ** 2)


@pytest.fixture(scope="module", params=[INDEFINITE, shifted], ids=["indefinite", "asymmetric"])
def problem(request):
    return theory.Problem(request.param, HEAVY, r=1, n_nodes=64)


@pytest.mark.parametrize("r", [0.6, 1, 1.5])
def test_best_theta_maximises_the_exponent(r):
    thetas = np.linspace(0.001, 0.333, 1000)
    exponents = [theory.rate_exponent(r, theta) for theta in thetas]
    assert theory.best_theta(r) == pytest.approx(thetas[np.argmax(exponents)], abs=1e-3)
    assert theory.rate_exponent(r) == pytest.approx((2 * r - 1) / (4 * r + 4))


def test_bounds_by_hand():
    c = theory.Constants(r=1, C_r=3, k=2, k_s=1, h=4, M=5, C_1=7, a=0.5)
    C_prime = 40 * 6**0.5 + 80 * 10**0.5 + 2100
    assert (c.C_2, c.C_3, c.C_prime) == pytest.approx((168, 1050, C_prime))
    assert c.bounds(100, 0.25) == pytest.approx((0.8 * C_prime, 6.72, 3, 0.8 * C_prime + 9.72))
    assert c.sharper_regularization_bound(0.25) == pytest.approx(1.5)
    assert c.theorem_bound(256) == pytest.approx((C_prime + 342) / 2)
    assert theory.schedule([16, 256], 0.25) == pytest.approx([0.5, 0.25])


@pytest.mark.parametrize("theta", [0.05, 0.25, 0.32])
def test_the_theorem_follows_from_the_three_bounds(problem, theta):
    c, T = problem.constants(), np.logspace(0, 12, 13)
    assert (c.bounds(T, theory.schedule(T, theta)).total <= c.theorem_bound(T, theta) * 1.001).all()


def test_induced_kernel_is_the_integral_over_the_second_argument():
    law, X = stats.beta(2, 3), np.array([[0.1], [0.3], [0.45]])
    exact, _ = integrate.quad_vec(
        lambda u: shifted(X, np.array([[u]])) * shifted(X, np.array([[u]])).T * law.pdf(u), 0, 1
    )
    assert_allclose(theory.InducedKernel(shifted, DriftingProcess(limit=law))(X), exact, rtol=1e-8)


def test_eigenvalues_are_brownian_motions_squared():
    induced = theory.InducedKernel(lambda X, Z: np.minimum(X, Z.T))
    assert_allclose(induced.eigenvalues[:5], ((np.arange(5) + 0.5) * np.pi) ** -4.0, rtol=5e-3)


def test_two_features():
    X = np.random.default_rng(0).random((4, 2))
    induced = theory.InducedKernel("linear", DriftingProcess(n_features=2), n_nodes=4)
    assert_allclose(induced(X), X @ [[1 / 3, 1 / 4], [1 / 4, 1 / 3]] @ X.T)


@pytest.mark.parametrize("start", [stats.beta(2, 1), stats.uniform(0.5, 0.5)])
def test_a_rank_one_problem_in_closed_form(start):
    # K = x z gives K~ = x z / 3 and f = sqrt(3) x, and L_law has the one eigenvalue E x^2 / 3.
    process = DriftingProcess(drift=0.5, start=start, noise="student", noise_scale=2)
    problem, lam, T = theory.Problem("linear", process, r=1.5), 0.1, 2

    def shrinkage(share):
        eigenvalue = ((1 - share) / 3 + share * start.moment(2)) / 3
        return eigenvalue / (eigenvalue + lam)

    assert problem.regularization_error(lam) == pytest.approx(1 - shrinkage(0))
    assert problem.measure_error(T, lam) == pytest.approx(shrinkage(3 / 8) - shrinkage(0))

    X, y = problem.process.sample(T, random_state=0)
    x = X[:, 0]
    slope = (x @ x) * (x @ y) / ((x @ x) ** 2 + lam * T**2)
    errors = problem.errors(problem.fit(T, lam, random_state=0), T)
    assert errors.total == pytest.approx(abs(slope / 3**0.5 - 1))
    assert errors.sample == pytest.approx(abs(slope / 3**0.5 - shrinkage(3 / 8)))

    c = problem.constants()
    M = (12 + (1 + 3 * start.moment(2)) / 2) ** 0.5
    assert (c.C_r, c.k, c.k_s, c.h, c.M) == pytest.approx((27, 3**-0.5, 3**-0.5, 1, M))
    distance, _ = integrate.quad(lambda u: abs(start.pdf(u) - 1), 0, 1, points=[0.5])
    assert pytest.approx(distance, rel=1e-3) == c.C_1


@pytest.mark.parametrize("r", [0.6, 0.8, 1.0, 1.5])
def test_targets_have_the_regularity_asked_for(r):
    problem, i = theory.Problem(lambda X, Z: np.minimum(X, Z.T), r=r), np.arange(1, 65)
    eigenvalues = ((i - 0.5) * np.pi) ** -4.0
    size = np.linalg.norm(eigenvalues**r / i)
    assert problem.process.target.source_norm == pytest.approx(np.linalg.norm(1 / i) / size, 1e-3)
    for lam in (1e-2, 1e-4, 1e-6):
        series = np.linalg.norm(lam / (eigenvalues + lam) * eigenvalues**r / i) / size
        assert problem.regularization_error(lam) == pytest.approx(series, rel=0.01)


def test_parts_obey_the_triangle_inequality_and_their_bounds(problem):
    c = problem.constants()
    for lam in ("schedule", 1e-3):
        curve = theory.learning_curve(problem, [20, 60, 180], lam, repeats=3)
        parts = curve.runs[["sample", "measure", "regularization"]]
        assert (curve.runs["total"] <= parts.sum(axis=1)).all()
        assert (curve.runs["total"] >= 2 * parts.max(axis=1) - parts.sum(axis=1) - 1e-12).all()
        means = curve.means
        for part, bound in c.bounds(means.index, means["lam"])._asdict().items():
            assert (means[part] > 0).all()
            assert (means[part] <= bound).all()
        assert (means["regularization"] <= c.sharper_regularization_bound(means["lam"])).all()


def test_the_schedule_takes_the_best_theta_unless_told(problem):
    assert problem.fit(16, "schedule").lam_ == pytest.approx(0.5)
    assert problem.fit(32, "schedule", theta=0.2).lam_ == pytest.approx(0.5)


@pytest.mark.parametrize("still", [{"drift": 0}, {"start": stats.uniform()}])
def test_measure_error_is_zero_without_drift(still):
    problem = theory.Problem(shifted, replace(HEAVY, **still), r=1, n_nodes=64)
    assert problem.measure_error(10, 1e-3) < 1e-13
    assert problem.constants().C_2 == 0


def test_measure_error_falls_like_one_over_T(problem):
    sizes = [10**3, 10**4, 10**5, 10**6]
    slope = theory.fit_slope(sizes, [problem.measure_error(T, 0.01) for T in sizes])
    assert slope.value == pytest.approx(-1, abs=0.005)


def test_the_estimator_approaches_its_limit_like_root_T():
    problem = theory.Problem(shifted, DriftingProcess(drift=0), n_nodes=48)
    curve = theory.learning_curve(problem, [25, 50, 100, 200], 0.1, repeats=12)
    slope = curve.slope("sample")
    assert slope.low < -0.5 < slope.high < 0
    totals = curve.runs.query("T == 25")["total"]
    assert curve.standard_errors["total"][25] == pytest.approx(stats.sem(totals))


def test_leave_one_out_beats_the_schedule(problem):
    tuned, scheduled = (
        theory.learning_curve(problem, [200], lam, repeats=3).means["total"][200]
        for lam in ("auto", "schedule")
    )
    assert tuned < scheduled


def test_slope_intervals_cover_the_true_slope():
    sizes, rng = 2.0 ** np.arange(5), np.random.default_rng(0)
    slopes = [theory.fit_slope(sizes, sizes**-0.4 * rng.lognormal(0, 0.1, 5)) for _ in range(400)]
    assert 0.92 <= np.mean([slope.low < -0.4 < slope.high for slope in slopes]) <= 0.98


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.schedule(10, 0.4), "theta"),
        (lambda: theory.schedule(0, 0.2), "T must"),
        (lambda: theory.best_theta(0.5), "1/2 < r"),
        (lambda: theory.fit_slope([1, 2, 2], [3, 2, 1]), "three"),
        (lambda: theory.fit_slope([1, 2, 3], [0, 0, 0]), "positive"),
        (lambda: theory.Problem("precomputed"), "precomputed"),
        (lambda: theory.Problem("linear").constants(), "regularity"),
        (lambda: theory.Problem("linear", r=2).constants(), "1/2 < r"),
        (lambda: theory.Problem("linear", n_nodes=10**6), "n_nodes"),
        (lambda: theory.Problem(0 * K.Linear(), r=1), "zero"),
        (lambda: theory.Problem("linear", DriftingProcess(n_features=9)), "3 features"),
        (lambda: theory.Problem("linear", DriftingProcess(start=stats.norm())), "bounded"),
        (lambda: theory.Problem("linear", DriftingProcess(start=stats.beta(0.2, 1))), "mass"),
        (lambda: theory.Problem("linear", replace(HEAVY, tail=2), r=1).constants(), "variance"),
    ],
)
def test_what_the_theory_does_not_cover_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
