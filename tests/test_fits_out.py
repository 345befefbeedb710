"""``result.fit`` and ``fold_fit``, as statsmodels results."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from problems import quietly
from scipy import stats

from cvglm import CVGLMError, cv_glm


@pytest.mark.parametrize(
    "family", [sm.families.Gaussian(), sm.families.Gamma(sm.families.links.Log())]
)
def test_fits_are_statsmodels_results(auto, family):
    formula = "mpg ~ np.log(weight) + C(origin)"
    result = cv_glm(auto, formula, family, K=4, seed=1, weights="cylinders")
    for ours, data in ((result.fit, auto), (result.fold_fit(2), auto[result.folds != 2])):
        theirs = smf.glm(formula, data, family=family, var_weights=data.cylinders).fit(tol=1e-13)
        pd.testing.assert_series_equal(ours.params, theirs.params, rtol=1e-6)
        pd.testing.assert_series_equal(ours.bse, theirs.bse, rtol=1e-6)
        assert (ours.aic, ours.deviance) == pytest.approx((theirs.aic, theirs.deviance))
        assert "C(origin)[T.2]" in str(ours.summary())
        np.testing.assert_allclose(
            ours.get_prediction(auto.head()).conf_int(),
            theirs.get_prediction(auto.head()).conf_int(),
            rtol=1e-6,
        )
    with pytest.raises(CVGLMError, match="no fold 0"):
        result.fold_fit(0)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("mpg ~ ns(weight, 3) + poly(year, 2) + name", {"family": "Gamma"}),
        ("mpg ~ cut(weight, 3) + scale(year)", {"ridge": 30}),
        ("mpg ~ weight + I(2 * weight) + I(year + 1e9)", {}),
        ("cylinders ~ year + offset(log(weight))", {"family": "quasipoisson"}),
        ("round(mpg) ~ year", {"family": "negbin"}),
        ("I(cylinders > 6) ~ weight + name", {"family": "binomial"}),
    ],
)
def test_a_folds_fit_predicts_its_held_out_rows(auto, formula, options):
    auto["name"] = auto.origin.map({1: "us", 2: "eu", 3: "jp"})
    result = quietly(cv_glm, auto, formula, K=4, seed=1, **options)
    held_out = auto[result.folds == 3].drop(columns="mpg")
    found = result.fold_fit(3).predict(held_out)
    np.testing.assert_allclose(found, result.predictions[found.index], rtol=1e-6, atol=1e-12)


def test_predicting_at_new_rows(airquality):
    fit = cv_glm(airquality, "Temp ~ Ozone + factor(Month)").fit
    assert fit.predict({"Ozone": [20, None], "Month": [5, 6]}).isna().tolist() == [False, True]
    with pytest.raises(CVGLMError, match="not seen: 1"):
        fit.predict({"Ozone": [20], "Month": [1]})


def test_new_times_keep_the_unit_of_the_fitted_dates(mtcars):
    data = mtcars.assign(day=pd.date_range("2020-01-01", periods=32))
    fit = cv_glm(data, "mpg ~ day").fit
    noon = pd.DataFrame({"day": [pd.Timestamp("2020-01-01 12:00")]})
    assert fit.predict(noon)[0] == pytest.approx(fit.fittedvalues[:2].mean())


def read(name):
    return pd.read_csv(f"data/{name}.csv")


GROUPED = "cbind(Menarche, Total - Menarche) ~ Age"
MENARCHE = (-55.377627157, 114.755254313, 117.193005963, 26.703451636, 3693.883574794, 1)
CLAIMS = "Claims ~ factor(District)"
# logLik, AIC, BIC, deviance, null deviance, dispersion, and the last standard error, from R 4.2.2.
FROM_R = [
    ("menarche", GROUPED, {"family": "binomial"}, (*MENARCHE, 0.058953174619)),
    (
        "menarche",
        "Menarche / Total ~ Age",
        {"family": "binomial", "weights": "Total"},
        (*MENARCHE, 0.058953174619),
    ),
    (
        "menarche",
        GROUPED,
        {"family": "binomial", "weights": [1, 2, 3, 4, 5] * 5},
        (-164.66338787, 333.32677573, 335.76452738, 77.474370876, 11241.585836, 1, 0.034962317677),
    ),
    (
        "menarche",
        GROUPED,
        {"family": "quasibinomial"},
        (np.nan, np.nan, np.nan, 26.703451636, 3693.8835748, 0.95086320329, 0.057486546258),
    ),
    (
        "quine",
        "Days ~ Eth + Age",
        {"family": "negbin"},
        (-547.90060159, 1107.80120317, 1125.7028429, 167.84209115, 192.04281554, 1, 0.24065980377),
    ),
    (
        "claims",
        f"{CLAIMS} + offset(log(Holders))",
        {"family": "poisson"},
        (-270.42564031, 548.85128062, 557.48681295, 223.52975937, 236.25895888, 1, 0.061575950047),
    ),
]


@pytest.mark.parametrize(("name", "formula", "options", "expected"), FROM_R)
def test_statistics_are_rs_also_after_a_refit(name, formula, options, expected):
    ours = cv_glm(read(name), formula, K=2, seed=1, **options).fit
    for fit in (ours, ours.model.fit()):
        found = (fit.llf, fit.aic, fit.bic, fit.deviance, fit.null_deviance, fit.scale)
        np.testing.assert_allclose((*found, fit.bse.iloc[-1]), expected, rtol=1e-7)
        assert fit.converged
        assert "Intercept" in str(fit.summary()) + str(fit.summary2())


def test_grouped_residuals_and_influence_are_rs():
    fit = cv_glm(read("menarche"), GROUPED, "binomial").fit
    influence = fit.get_influence()
    found = [fit.resid_response, fit.resid_working, fit.resid_pearson, fit.resid_deviance]
    found += [influence.hat_matrix_diag, influence.cooks_distance[0]]
    expected = [0.0628788951, 0.3362985652, 1.4023500434, 1.3675387743, 0.0987329501, 0.1195192875]
    np.testing.assert_allclose([values[9] for values in found], expected, rtol=1e-7)


@pytest.mark.parametrize("family", ["Gamma", "Gamma(link=log)"])
def test_influence_is_near_what_leaving_the_row_out_does(auto, family):
    result = cv_glm(auto, "mpg ~ weight + offset(acceleration / 5000)", family)
    change = result.fit.params - result.fold_fit(result.folds[3]).params
    np.testing.assert_allclose(
        result.fit.get_influence(observed=False).d_params[3], change, rtol=0.05
    )


@pytest.mark.parametrize("link", ["inverse", "1/mu^2"])
def test_intervals_under_a_decreasing_link_are_in_order(auto, link):
    fit = cv_glm(auto, "mpg ~ weight", f"Gamma(link={link})", K=2, seed=1).fit
    at_zero = -fit.params.iloc[0] / fit.params.iloc[1]
    new = pd.DataFrame({"weight": [3000, at_zero + 1]})
    table = fit.get_prediction(new).summary_frame()
    linear = fit.get_prediction(new, which="linear").conf_int()
    np.testing.assert_allclose(table.mean_ci_lower, fit.family.link.inverse(linear[:, 1]))
    assert table.mean_ci_upper[0] == pytest.approx(fit.family.link.inverse(linear[0, 0]))
    assert table.mean_ci_upper[1] == np.inf


def test_a_tweedie_of_power_one_has_a_free_dispersion(quine):
    fits = [cv_glm(quine, "Days ~ Eth", f).fit for f in ("tweedie(1, 0)", "quasipoisson")]
    assert fits[0].scale == pytest.approx(fits[1].scale)
    assert fits[0].scale > 10


@pytest.mark.parametrize(
    ("formula", "family"),
    [("I(wt > 3) ~ wt", "binomial"), ("I(am * carb) ~ factor(gear)", "poisson")],
)
def test_a_separated_fit_has_not_converged(mtcars, formula, family):
    fit = quietly(cv_glm, mtcars, formula, family).fit
    assert not fit.converged
    assert "separated" in str(fit.summary())
    np.testing.assert_allclose(fit.predict(mtcars), fit.fittedvalues, atol=1e-12)
    with pytest.raises(CVGLMError, match="separated"):
        fit.get_influence()
    with warnings.catch_warnings(action="ignore"):
        assert not fit.model.fit().converged


def test_predict_reads_variables_by_name_and_arrays_by_position(auto):
    fit = cv_glm(auto, "mpg ~ horsepower + weight").fit
    row = {"weight": 3504, "year": 70, "horsepower": 130}  # the first car
    forms = [pd.Series(row), auto.iloc[0], row, [row], auto[:1].to_records(), [1, 130, 3504]]
    forms += [pd.Series({"weight": 3504, "Intercept": 1, "horsepower": 130}), fit.model.exog[:1]]
    for new in forms:
        np.testing.assert_allclose(fit.predict(new), fit.fittedvalues[:1])
        np.testing.assert_allclose(fit.get_prediction(new).predicted_mean, fit.fittedvalues[:1])
    reversed_columns = fit.model.data.orig_exog.iloc[:, ::-1]
    np.testing.assert_allclose(fit.predict(reversed_columns, transform=False), fit.fittedvalues)
    with pytest.raises(CVGLMError, match="lack the columns 'horsepower'"):
        fit.predict(pd.Series({"weight": 3504, "year": 70, "origin": 1}))
    with pytest.raises(CVGLMError, match="one column for each coefficient"):
        fit.predict([130, 3504])


def test_a_series_named_for_the_only_variable_is_a_column(auto):
    fit = cv_glm(auto, "mpg ~ poly(weight, 2)").fit
    pd.testing.assert_series_equal(fit.predict(auto.weight[5:8]), fit.fittedvalues[5:8])


def test_new_rows_need_the_offset_argument_too():
    data = read("claims").assign(o=lambda d: np.log(d.Holders))
    formula, new = f"{CLAIMS} + offset(District / 9)", data[40:45]
    by_name = cv_glm(data, formula, "poisson", offset="o").fit
    by_vector = cv_glm(data, formula, "poisson", offset=data.o).fit
    expected = by_name.fittedvalues[40:45]
    np.testing.assert_allclose(by_name.predict(new), expected)
    for fit in (by_name, by_vector):
        for given in ({"offset": data.o[::-1]}, {"exposure": list(new.Holders)}, {"offset": "o"}):
            np.testing.assert_allclose(fit.predict(new, **given), expected)
            np.testing.assert_allclose(fit.get_prediction(new, **given).predicted_mean, expected)
            np.testing.assert_allclose(fit.get_distribution(new, **given).mean(), expected)
        np.testing.assert_allclose(fit.predict(new, exposure=1), expected / new.Holders)
        np.testing.assert_allclose(fit.predict(offset=0), fit.fittedvalues / data.Holders)
        np.testing.assert_allclose(fit.get_prediction().predicted_mean, fit.fittedvalues)
        with pytest.raises(CVGLMError, match="offset= or exposure="):
            fit.predict(new.drop(columns="o"))
        with pytest.raises(CVGLMError, match="whole offset"):
            fit.predict(fit.model.exog)
    with pytest.raises(CVGLMError, match="negative"):
        by_name.predict(new, exposure=-1)
    with pytest.raises(CVGLMError, match="log link"):
        cv_glm(data, CLAIMS).fit.predict(new, exposure=2)


def test_a_row_that_aliased_columns_leave_open_is_refused(mtcars):
    fit = quietly(cv_glm, mtcars.assign(pounds=1000 * mtcars.wt), "mpg ~ wt + pounds").fit
    assert fit.predict({"wt": 3, "pounds": 3000})[0] == pytest.approx(21.25171145)
    with pytest.raises(CVGLMError, match="aliased"):
        fit.predict({"wt": 3, "pounds": 2000})


def test_terms_are_tested_whole(auto):
    formula = "mpg ~ C(origin) * year + weight"
    ours, theirs = cv_glm(auto, formula).fit, smf.glm(formula, auto).fit()
    for options in ({}, {"skip_single": True}, {"combine_terms": ["year"]}):
        tables = [fit.wald_test_terms(**options, scalar=True).table for fit in (ours, theirs)]
        pd.testing.assert_frame_equal(*tables, rtol=1e-5)
    with pytest.raises(CVGLMError, match="No term contains 'age'"):
        ours.wald_test_terms(combine_terms=["age"])


def test_a_terms_test_does_not_depend_on_the_size_of_its_columns(auto):
    raw, orthogonal = (
        cv_glm(auto, f"mpg ~ poly(weight, 4, raw={flag})").fit.wald_test_terms().table.iloc[1]
        for flag in ("TRUE", "FALSE")
    )
    assert raw.statistic == pytest.approx(orthogonal.statistic)
    assert raw.pvalue == pytest.approx(stats.chi2.sf(raw.statistic, 4), rel=1e-6, abs=0)


@pytest.mark.parametrize(
    "member",
    [
        "bse",
        "tvalues",
        "pvalues",
        "aic",
        "bic",
        "conf_int()",
        "cov_params()",
        "t_test('wt')",
        "f_test('wt')",
        "wald_test('wt')",
        "wald_test_terms()",
        "get_prediction()",
        "get_influence()",
        "get_margeff()",
        "model.fit()",
    ],
)
def test_a_ridge_fit_refuses_inference(mtcars, member):
    fit = cv_glm(mtcars, "mpg ~ wt + hp", ridge=5).fit
    with pytest.raises(CVGLMError, match="penal"):
        eval(f"fit.{member}", {"fit": fit})


def test_a_ridge_fit_shows_coefficients_and_effective_degrees_of_freedom(mtcars):
    fit = cv_glm(mtcars, "mpg ~ wt + hp", ridge=5).fit
    X, text = fit.model.exog, str(fit.summary())
    hat = X @ np.linalg.solve(X.T @ X + np.diag([0, 5, 5]), X.T)
    assert fit.df_resid == pytest.approx(32 - np.trace(hat))
    assert f"{fit.params['wt']:.6g}" in text
    assert not any(word in text for word in ("P>", "std err", "0.975"))
    assert not hasattr(fit, "pvalues")


@pytest.mark.parametrize("ridge", [0, 2])
def test_a_fit_pickles_although_its_formula_holds_a_lambda(mtcars, ridge):
    bend = lambda x: x / (1 + x)  # noqa: E731, F841 (the formula sees it)
    fit = cv_glm(mtcars, "am ~ bend(hp) + np.log(carb)", "binomial", K=8, seed=3, ridge=ridge).fit
    copy = pickle.loads(pickle.dumps(fit))
    pd.testing.assert_series_equal(copy.predict(mtcars), fit.fittedvalues)
    assert copy.llf == fit.llf


def test_a_refit_knows_the_formula_and_leaves_the_first_fit_alone(quine):
    formula, family = "Days ~ Eth + Age", sm.families.Poisson()
    fit = cv_glm(quine, formula, "quasipoisson").fit
    robust, scale = fit.model.fit(cov_type="HC0", scale=1.0), fit.scale
    theirs = smf.glm(formula, quine, family=family).fit(cov_type="HC0")
    np.testing.assert_allclose(robust.bse, theirs.bse, rtol=1e-5)
    np.testing.assert_allclose(robust.predict(quine), fit.fittedvalues)
    assert fit.model.scale == scale
    constrained = fit.model.fit_constrained("Eth[T.N] = 0")
    assert constrained.scale == pytest.approx(cv_glm(quine, "Days ~ Age", "quasipoisson").fit.scale)


@pytest.mark.parametrize(
    "member",
    ["remove_data()", "t_test_pairwise('Age')", "get_distribution()", "model.fit_regularized()"],
)
def test_what_a_fit_cannot_do_is_refused(quine, member):
    with pytest.raises(CVGLMError):
        eval(f"fit.{member}", {"fit": cv_glm(quine, "Days ~ Age", "quasipoisson").fit})


def test_a_fit_under_an_unsafe_link_gives_no_warning(auto):
    result = cv_glm(auto, "mpg ~ weight", "Gamma", K=2, seed=1)
    with warnings.catch_warnings(action="error"):
        assert result.fit.converged
