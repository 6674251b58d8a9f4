import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from askey.datasets import DriftingProcess, make_double_spiral, make_drifting_regression


def test_spiral_generalises_lang_and_witbrocks():
    i = np.arange(97)
    radius, angle = (104 - i) / 104, i * np.pi / 16
    arm = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    X, y = make_double_spiral(194, turns=3)
    assert_allclose(X[y == 0], arm, atol=1e-14)
    assert_allclose(X[y == 1], -arm, atol=1e-14)


def test_spiral_sizes_and_jitter():
    X, y = make_double_spiral()
    assert np.bincount(y).tolist() == [119, 119]
    assert make_double_spiral(7)[0].shape == (7, 2)
    jittered = make_double_spiral(noise=0.1, random_state=0)[0]
    assert (jittered - X).std() == pytest.approx(0.1, rel=0.1)


def test_each_row_has_its_stated_marginal():
    process = DriftingProcess(drift=0.5, start=stats.uniform(2, 1), n_features=2)
    rng = np.random.default_rng(0)
    early = np.array([process.sample(3, rng)[0] >= 2 for _ in range(1000)])
    assert_array_equal(early[..., 0], early[..., 1])  # whole rows come from one law
    assert [process.marginal(t).share for t in (1, 2, 3)] == [0.5, 0.25, 0.125]
    assert_allclose(early[..., 0].mean(axis=0), [0.5, 0.25, 0.125], atol=0.045)


def test_mean_marginal_is_the_mean_of_the_marginals():
    process, x = DriftingProcess(drift=0.9), np.linspace(0, 1, 1001)
    density = process.mean_marginal(20).pdf(x[:, None])
    assert_allclose(
        density, np.mean([process.marginal(t).pdf(x[:, None]) for t in range(1, 21)], 0)
    )
    assert integrate.simpson(density, x=x) == pytest.approx(1)


@pytest.mark.parametrize(
    ("noise", "law"),
    [("gaussian", stats.norm()), ("student", stats.t(3)), ("pareto", stats.lomax(3, loc=-0.5))],
)
def test_noise_has_its_law_and_mean_zero(noise, law):
    X, y, truth = make_drifting_regression(20_000, noise=noise, noise_scale=2, random_state=0)
    assert_allclose(truth.target(X), np.sin(2 * np.pi * X[:, 0]))
    assert stats.kstest((y - truth.target(X)) / 2, law.cdf).pvalue > 0.01
    assert truth.noise_law.mean() == pytest.approx(0, abs=1e-12)


def test_a_seed_repeats_the_sample():
    first, again, other = (make_drifting_regression(50, random_state=s)[1] for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    "setting",
    [
        {"drift": 1},
        {"noise": "cauchy"},
        {"tail": 1},
        {"noise_scale": -1},
        {"n_features": 0},
        {"n_samples": 2.5},
        {"start": stats.poisson(1)},
        {"target": "sine"},
        {"target": lambda X: 0.0},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        make_drifting_regression(**setting)
