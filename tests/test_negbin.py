"""The negative binomial's joint maximum in the coefficients and theta."""

from dataclasses import replace

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from hard_problems import fit_all, hard_counts, problem_of
from problems import quietly

from cvglm import cv_glm
from cvglm._glm import theta
from cvglm._glm.single import Status


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(40), np.errstate(all="ignore"):
        yield


def log_likelihood(problem, fit, alpha=None):
    """The textbook's formula, less the penalty, for the rows that are not separated."""
    size = 1 / mp.mpf((fit.family.variance.alpha if alpha is None else alpha) or 1e-22)
    total = -problem.penalty @ fit.coefficients(problem) ** 2 / 2
    for y, eta, weight in zip(problem.y, fit.predictor(problem), problem.weights, strict=True):
        y, mu = mp.mpf(y), mp.exp(eta)
        gammas = mp.loggamma(y + size) - mp.loggamma(size) - mp.loggamma(y + 1)
        total += weight * (gammas + y * mp.log(mu / (mu + size)) - size * mp.log1p(mu / size))
    return total


@pytest.mark.parametrize(
    ("name", "expected"), [("negbin_outlier", 1.49613696061), ("negbin_tiny_theta", 0.053271789568)]
)
def test_theta_is_that_of_glm_nb(name, expected):
    data = pd.read_csv(f"tests/data/{name}.csv")
    result = quietly(cv_glm, data, "y ~ .", "negbin", K=2, seed=1)
    assert result.theta == pytest.approx(expected, rel=1e-7)


TWO_MAXIMA = [72, 97, 176, 342]
OVERFLOWING_MEAN = 182


@pytest.mark.parametrize("seed", [*TWO_MAXIMA, OVERFLOWING_MEAN, *range(12)])
def test_no_other_theta_has_a_higher_likelihood(seed):
    problem = hard_counts(seed)
    fit = fit_all(problem)
    assert fit.status != Status.FAILED
    alpha, best = fit.family.variance.alpha, log_likelihood(problem, fit)
    for other in [0, *np.geomspace(1e-3, 1e3, 7), alpha * 0.8, alpha * 1.25]:
        assert log_likelihood(problem, theta.fit_at_alpha(problem, other, None)) <= best + 1e-9
    if alpha:
        assert all(log_likelihood(problem, fit, alpha * (1 + h)) < best for h in (-1e-6, 1e-6))


@pytest.mark.parametrize("seed", TWO_MAXIMA)
@pytest.mark.parametrize("guess", [0.0, 300.0])
def test_the_highest_maximum_is_found_from_any_guess(seed, guess, monkeypatch):
    expected = fit_all(hard_counts(seed))
    monkeypatch.setattr(theta._Profile, "_guess", lambda profile: guess)
    alpha = fit_all(hard_counts(seed)).family.variance.alpha
    assert expected.has_rival
    assert alpha == pytest.approx(expected.family.variance.alpha, rel=1e-7)


def test_a_local_maximum_at_the_poisson_does_not_end_the_search(monkeypatch):
    problem = hard_counts(97).restricted(np.arange(8) != 4)
    poisson, near = (theta.fit_at_alpha(problem, alpha, None) for alpha in (0.0, 0.01))
    monkeypatch.setattr(theta._Profile, "_guess", lambda profile: 0.0)
    likelihoods = [log_likelihood(problem, fit) for fit in (near, poisson, fit_all(problem))]
    assert likelihoods[0] < likelihoods[1] < likelihoods[2]


def test_two_maxima_within_one_cell_of_the_grid():
    problem = hard_counts(3720)  # they are at alphas of 7.3 and 8.3
    lower = theta.fit_at_alpha(problem, 7.3205, None)
    assert log_likelihood(problem, fit_all(problem)) > log_likelihood(problem, lower) + 1e-4


@pytest.mark.parametrize("size", [0.01, 2.0, 1e6])
def test_means_near_a_billion(size):
    rng = np.random.default_rng(0)
    group = np.arange(400) % 2
    y = rng.poisson(1e9 * (1 + group) * rng.gamma(size, 1 / size, 400))
    problem = problem_of("negbin", y, group)
    fit = fit_all(problem)
    means = [y[::2].mean(), y[1::2].mean()]
    np.testing.assert_allclose(np.exp(fit.predictor(problem)[:2]), means, rtol=1e-10)
    assert 1 / fit.family.variance.alpha == pytest.approx(size, rel=0.2)
    assert not fit.has_rival


def test_counts_that_are_all_zero_have_the_poisson_fit():
    fit = fit_all(problem_of("negbin", np.zeros(6), np.arange(6)))
    assert (fit.status, fit.family.variance.alpha) == (Status.SEPARATED, 0)


@pytest.mark.parametrize("has_level_of_zeros", [False, True])
def test_a_fit_that_fails_at_one_theta_leaves_the_maximum_unknown(has_level_of_zeros, monkeypatch):
    fit_coefficients = theta.fit_coefficients

    def fails_at_large_alpha(rows, start=None):
        fit = fit_coefficients(rows, start)
        is_spared = rows.problem.family.variance.alpha < 4 or fit.finite is not None
        return fit if is_spared else replace(fit, status=Status.FAILED)

    monkeypatch.setattr(theta, "fit_coefficients", fails_at_large_alpha)
    y = np.array([0, 0, 0, 9, 1, 30, 2, 0])
    problem = problem_of("negbin", y, np.arange(8) < (2 if has_level_of_zeros else 4))
    assert fit_all(problem).status == Status.FAILED
