"""Each fast path against the naive one, and the naive one against statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from problems import assert_auto_is_naive, assert_same, quietly, random_problem, simulate
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from cvglm import CVGLMWarning, cv_glm
from cvglm._glm.shortcuts import totals

links = sm.families.links


def refits(data, formula, family, rows):
    fits = (smf.glm(formula, data.drop(index=row), family=family).fit(tol=1e-13) for row in rows)
    return [fit.predict(data.loc[[row]]).item() for fit, row in zip(fits, rows, strict=True)]


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("binomial", sm.families.Binomial()),
        ("poisson", sm.families.Poisson()),
        ("Gamma", sm.families.Gamma(links.Log())),
    ],
)
def test_bound_sends_planted_outliers_to_newton(name, family, routes):
    data = simulate(np.random.default_rng(1), name, 30_000)
    planted = [5, 777, 20_000]
    data.loc[planted, "a"] = np.array([-9, -8, -10]) * (3 if name == "binomial" else 1)
    data.loc[planted, "y"] = 1 if name == "binomial" else 30
    result = cv_glm(data, "y ~ a + b", family)
    assert set(planted) <= set(routes["newton"])
    assert len(routes["newton"]) < 300
    assert len(routes["direct"]) < 300
    assert not routes["alone"]
    rows = [*planted, 0, 1, int(data.a.idxmax())]
    expected = refits(data, "y ~ a + b", family, rows)
    np.testing.assert_allclose(result.predictions[rows], expected, rtol=1e-7, atol=1e-9)


def test_rare_levels_need_no_pass_over_all_rows(routes):
    data = simulate(np.random.default_rng(2), "poisson", 40_000, levels=0.5 ** np.arange(12))
    result = cv_glm(data, "y ~ a + b + g", "poisson")
    assert len(routes["newton"]) < 50
    assert not routes["alone"]
    rows = data.groupby("g").y.idxmax().iloc[[2, 3, 9, 11]].tolist()
    expected = refits(data, "y ~ a + b + g", sm.families.Poisson(), rows)
    np.testing.assert_allclose(result.predictions[rows], expected, rtol=1e-7)


def test_one_mislabelled_outlier_does_not_widen_every_bound(routes):
    data = simulate(np.random.default_rng(2), "binomial", 20_000, levels=np.ones(4))
    data.loc[0, ["a", "y"]] = 40, 0
    cv_glm(data, "y ~ a + b + g", "binomial(link=probit)")
    assert len(routes["newton"]) < 200


@pytest.mark.parametrize("cost", ["mse", "mae", "misclass", "logloss", "deviance"])
@pytest.mark.parametrize("scheme", [{}, {"groups": "team"}])
def test_expanded_adjustment_is_the_direct_one(cost, scheme, monkeypatch):
    data = simulate(np.random.default_rng(3), "binomial", 4000, outliers=2)
    expanded = cv_glm(data, "y ~ a + b + g", "binomial", cost=cost, **scheme).delta
    monkeypatch.setattr(totals, "is_worth_expanding", lambda fits: False)
    direct = cv_glm(data, "y ~ a + b + g", "binomial", cost=cost, **scheme).delta
    assert expanded.adjusted == pytest.approx(direct.adjusted, rel=2e-9)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_level_of_zeros_gets_its_limit_on_the_fast_path(family, routes):
    data = simulate(np.random.default_rng(4), family, 400, levels=(10, 10, 1, 1))
    data.loc[data.g >= "level 2", "y"] = 0
    data.loc[data.index[data.g == "level 3"][0], "y"] = 1
    result = quietly(cv_glm, data, "y ~ a + g", family)
    assert not routes["alone"]
    assert result.predictions[data.g == "level 2"].max() < 1e-12
    assert_same(result, quietly(cv_glm, data, "y ~ a + g", family, method="naive"))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ poly(a, 10) + g",
        "y ~ scale(a) * center(b)",
        "y ~ g + I((a - mean(a)) / sd(a)) - 1",
        "y ~ ns(a, 4)",
    ],
)
def test_learned_terms_share_designs(formula, routes):
    data = simulate(np.random.default_rng(5), "gaussian", 200)
    result = cv_glm(data, formula)
    assert len(routes["alone"]) < 12
    assert_same(result, cv_glm(data, formula, method="naive"))


def test_a_vanishing_gradient_is_not_taken_for_convergence():
    data, options = random_problem(2527, sizes=(20, 40, 130))  # one fold is separated, by log-log
    with pytest.warns(CVGLMWarning, match="separated"):
        result = cv_glm(data, **options)
    assert_same(result, quietly(cv_glm, data, **options, method="naive"))


def test_leverage_near_one_stays_accurate():
    data = simulate(np.random.default_rng(6), "gaussian", 40)
    data.loc[0, "a"] = 1e9
    slope, intercept = np.polyfit(data.a[1:], data.y[1:], 1)
    assert cv_glm(data, "y ~ a").predictions[0] == pytest.approx(intercept + slope * 1e9, rel=1e-9)


@pytest.mark.parametrize("family", ["gaussian(link=log)", "negative.binomial(2)"])
def test_an_outlier_far_up_the_exponential(family):
    data = simulate(np.random.default_rng(1), family, 100_000)
    data.loc[0, ["a", "y"]] = 400, 1
    fit = quietly(cv_glm, data, "y ~ a", family, K=2, seed=1, adjust=False, cost="mae").fit
    mu = fit.fittedvalues
    score = (data.y - mu) * (mu if family.startswith("gaussian") else 1 / (1 + mu / 2))
    assert np.abs(score @ fit.model.exog).max() < 1e-5


def test_far_outlier_is_not_separation():
    data = simulate(np.random.default_rng(7), "binomial", 200)
    expected = cv_glm(data, "y ~ a", "binomial").predictions
    data.loc[200, ["a", "y"]] = 1e9, 1
    np.testing.assert_allclose(cv_glm(data, "y ~ a", "binomial").predictions[:200], expected)


@pytest.mark.parametrize("size", [1e-200, 1e-9, 1e18, 1e200])
def test_extreme_column_sizes(auto, size):
    result = cv_glm(auto.assign(weight=auto.weight * size), "mpg ~ weight + year", "Gamma")
    assert_same(result, cv_glm(auto, "mpg ~ weight + year", "Gamma"), rtol=1e-10)


def test_a_huge_weight_pins_the_fit_to_its_row(auto):
    result = cv_glm(auto, "mpg ~ weight", weights=np.r_[1e20, np.ones(391)])
    through_row = cv_glm((auto - auto.iloc[0]).iloc[1:], "mpg ~ weight - 1").predictions
    np.testing.assert_allclose(result.predictions[1:], through_row + auto.mpg[0], rtol=1e-9)


def test_raw_powers_of_a_timestamp(auto):
    result = cv_glm(auto.assign(t=auto.weight + 1.7e9), "mpg ~ t + I(t^2) + I(t**3) + I(t^4)")
    assert_same(result, cv_glm(auto, "mpg ~ poly(weight, 4)"), rtol=1e-10)


def test_small_difference_of_large_columns_is_aliased(auto):
    data = auto.assign(start=1.7e9 + auto.weight / 7, end=1.7e9 + auto.weight / 7 + auto.year / 3)
    result = cv_glm(data, "mpg ~ start + end + I(end - start)")
    assert result.aliased == ["I(end - start)"]
    assert_same(result, cv_glm(auto, "mpg ~ weight + year"), rtol=1e-6)


def test_boundary_maximum_is_the_constrained_one():
    from scipy.optimize import LinearConstraint, minimize

    data = pd.read_csv("tests/data/log_binomial_boundary.csv")
    X = np.column_stack([np.ones(len(data)), data.x])
    fit = quietly(cv_glm, data, "y ~ x", "binomial(link=log)").fit

    def loss(beta):
        eta = np.minimum(X @ beta, -1e-300)
        return -(eta[data.y == 1].sum() + np.log(-np.expm1(eta[data.y == 0])).sum())

    best = minimize(loss, [-1, 0], constraints=LinearConstraint(X, ub=0), tol=1e-14)
    assert (X @ fit.params).max() <= 0
    np.testing.assert_allclose(fit.params, best.x, rtol=1e-5)


def test_theta_at_the_poisson_limit():
    data = simulate(np.random.default_rng(8), "poisson", 80).assign(y=lambda d: d.y.clip(2, 5))
    result = assert_auto_is_naive(data, "y ~ a", "negbin")
    assert result.theta == np.inf
    assert_same(result, cv_glm(data, "y ~ a", "poisson"))


def test_ridge_is_scikit_learns(birthwt):
    X, loo = birthwt[["age", "lwt"]].iloc[::3], LeaveOneOut()
    data = birthwt.iloc[::3]
    expected = cross_val_predict(Ridge(500), X, data.bwt, cv=loo)
    np.testing.assert_allclose(cv_glm(data, "bwt ~ age + lwt", ridge=500).predictions, expected)
    model = LogisticRegression(C=1 / 50, solver="newton-cholesky", tol=1e-12)
    expected = cross_val_predict(model, X, data.low, cv=loo, method="predict_proba")[:, 1]
    result = cv_glm(data, "low ~ age + lwt", "binomial", ridge=50)
    np.testing.assert_allclose(result.predictions, expected)


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
@pytest.mark.parametrize(
    "family",
    [
        sm.families.Binomial(links.LogLog()),
        sm.families.Binomial(links.LogC()),
        sm.families.Binomial(links.Cauchy()),
        sm.families.Binomial(links.CDFLink()),
        sm.families.Poisson(links.Power(0.3), check_link=False),
        sm.families.NegativeBinomial(alpha=0.4),
        sm.families.Tweedie(var_power=1.3),
        sm.families.InverseGaussian(links.InversePower()),
    ],
    ids=lambda family: f"{type(family).__name__}-{type(family.link).__name__}",
)
def test_statsmodels_families(family):
    kind = {"Binomial": "binomial", "InverseGaussian": "Gamma"}.get(
        type(family).__name__, "poisson"
    )
    data = simulate(np.random.default_rng(9), kind, 150)
    expected = refits(data, "y ~ b", family, [0, 1, 2])
    np.testing.assert_allclose(cv_glm(data, "y ~ b", family).predictions[:3], expected, rtol=1e-6)


def test_negative_binomial_link(quine):
    family = sm.families.NegativeBinomial(links.NegativeBinomial(0.5), alpha=0.5)
    others = quine.groupby("Eth").Days.transform(lambda y: (y.sum() - y) / (len(y) - 1))
    np.testing.assert_allclose(cv_glm(quine, "Days ~ Eth", family).predictions, others)


def test_small_non_convex_fits_start_cold_with_theta_too(routes):
    data = simulate(np.random.default_rng(0), "negbin", 60)
    quietly(cv_glm, data, "y ~ b", "negbin(link=identity)")
    assert len(routes["alone"]) == 60
