"""A statsmodels fit in place of the formula."""

import pickle

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from fitted_problems import HAS_FORMULAIC, engine, random_case
from problems import assert_same, quietly

from cvglm import CVGLMError, CVGLMWarning, cv_glm


def test_fitted_model_brings_weights_exposure_and_missing_rows(airquality):
    data, family = airquality.set_axis([0] * 153), sm.families.Poisson()
    vectors = {"var_weights": data.Day.to_numpy(), "exposure": data.Temp.to_numpy()}
    fitted = smf.glm("Ozone ~ Wind", airquality, family=family, **vectors).fit()
    expected = cv_glm(data, "Ozone ~ Wind + offset(log(Temp))", "poisson", weights="Day")
    assert_same(cv_glm(airquality, fitted), expected)
    with pytest.raises(CVGLMError, match="brings its own"):
        cv_glm(airquality, fitted, "Gamma")
    with pytest.raises(CVGLMError, match="other rows"):
        cv_glm(airquality.set_axis(range(500, 653)), fitted)


def test_fitted_model_keeps_the_variables_that_it_was_made_with(mtcars):
    fits = []
    for power in (1, 2):  # noqa: B007 (the formula sees it)
        fits.append(smf.glm("mpg ~ I(wt**power)", mtcars).fit())
    assert_same(cv_glm(mtcars, fits[0]), cv_glm(mtcars, "mpg ~ wt"))


def test_a_used_family_object_is_neither_read_nor_changed(birthwt):
    family = sm.families.Binomial()
    smf.glm(
        "Menarche + I(Total - Menarche) ~ Age", pd.read_csv("data/menarche.csv"), family=family
    ).fit()
    trials = family.n.copy()
    assert_same(cv_glm(birthwt, "low ~ age", family), cv_glm(birthwt, "low ~ age", "binomial"))
    np.testing.assert_array_equal(family.n, trials)


def assert_is_that_model(data, fitted):
    """Leave-one-out for a least squares fit is known from its own design."""
    result = cv_glm(data, fitted)
    X, y = fitted.model.exog, fitted.model.endog
    hat = X @ np.linalg.pinv(X)
    assert result.delta.raw == pytest.approx(np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2))
    np.testing.assert_allclose(np.sort(result.fit.fittedvalues), np.sort(fitted.fittedvalues))
    return result


@pytest.mark.parametrize("seed", range(25))
def test_random_fits_agree_with_a_loop_in_statsmodels(seed):
    case = random_case(seed)
    result = quietly(case.cross_validate)
    expected = case.expected[case.order]
    np.testing.assert_allclose(result.predictions, expected, atol=2e-6 * expected.abs().max())


def test_rows_outside_a_subset_are_not_counted_as_incomplete(airquality):
    fitted = smf.ols("Ozone ~ Wind", airquality, subset=airquality.Month > 6).fit()
    result = assert_is_that_model(airquality, fitted)
    expected = cv_glm(airquality[airquality.Month > 6], "Ozone ~ Wind")
    assert result.dropped.equals(expected.dropped)
    assert result.formula == "Ozone ~ Wind"


def test_a_subset_is_found_among_repeated_labels(mtcars):
    data = mtcars.set_axis([0, 1] * 16)
    fitted = smf.ols("gear ~ am", data, subset=(data.hp > 90).to_numpy()).fit()
    expected = cv_glm(data[data.hp > 90], "gear ~ am", folds="cyl")
    assert_same(cv_glm(data, fitted, folds="cyl"), expected)


def test_a_subset_that_repeats_rows_needs_the_fits_own_table(mtcars):
    fitted = smf.ols("mpg ~ wt", mtcars, subset=[*range(20), 3, 4]).fit()
    assert assert_is_that_model(None, fitted).n == 22
    with pytest.raises(CVGLMError, match="not each found once"):
        cv_glm(mtcars, fitted)


@pytest.mark.parametrize(
    ("response", "success"), [("light", False), ("I(bwt < 2500)", False), ("size", "low")]
)
def test_the_first_level_is_the_success(birthwt, response, success):
    data = birthwt.assign(light=birthwt.low == 1, size=np.where(birthwt.low, "low", "normal"))
    family = sm.families.Binomial(sm.families.links.CLogLog())
    fitted = smf.glm(f"{response} ~ bs(lwt, df=4)", data, family=family).fit()
    result = cv_glm(data, fitted, K=3, seed=1)
    assert result.success == success
    np.testing.assert_allclose(result.fit.predict(data), fitted.fittedvalues, rtol=1e-4)


def test_a_learned_response_keeps_its_first_level(birthwt):
    fitted = smf.glm("I(bwt > bwt.mean()) ~ lwt", birthwt, family=sm.families.Binomial()).fit()
    expected = cv_glm(birthwt, "I(bwt <= mean(bwt)) ~ lwt", "binomial", K=3, seed=1)
    assert_same(cv_glm(birthwt, fitted, K=3, seed=1), expected)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("mpg ~ I((origin > 1) + (year > 76)) + center(weight)", {}),
        ("I((origin > 1) + (year > 76) + 0) ~ weight", {}),
        ("mpg ~ cylinders ^ 2", {}),
        ("mpg ~ np.log(year - 70.5)", {}),
        ("mpg ~ C(origin) + weight", {"drop_cols": ["C(origin)[T.2]"]}),
        ("mpg ~ C(origin) + weight", {"drop_cols": ["Intercept"]}),
        ("mpg ~ C(origin) * weight", {"drop_cols": ["weight"]}),
        ("mpg ~ C(origin, [[1], [0], [3]])", {}),
        ("auto.mpg ~ auto.weight + auto['year']", {}),
        (patsy.ModelDesc.from_formula("mpg ~ weight"), {}),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_formulas_that_patsy_reads_in_its_own_way(auto, formula, options):
    if not isinstance(formula, str) and HAS_FORMULAIC:
        pytest.skip("statsmodels 0.15 takes only text")
    assert_is_that_model(auto, smf.ols(formula, auto, **options).fit())


def test_patsys_scale_divides_by_n(mtcars):
    fitted = smf.ols("scale(mpg) ~ scale(wt)", mtcars).fit()
    np.testing.assert_allclose(cv_glm(mtcars, fitted).fit.params, fitted.params, atol=1e-12)


def test_a_spline_learns_from_incomplete_rows_as_it_did_in_the_fit(airquality):
    formula = "Ozone ~ bs(Wind, df=6, lower_bound=0, upper_bound=25)"
    fitted = smf.ols(formula, airquality).fit()
    result = cv_glm(airquality, fitted)
    np.testing.assert_allclose(result.fit.predict(airquality), fitted.predict(airquality))
    for row in (0, 7, 100):
        expected = smf.ols(formula, airquality.drop(row)).fit().predict(airquality.loc[[row]])
        assert result.predictions[row] == pytest.approx(expected[row])


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_edits_after_the_fit_do_not_count(mtcars):
    clean, settings = mtcars.copy(), {"power": 2}

    def bend(x):
        return x ** settings["power"]

    fitted = smf.ols("np.log(mpg) ~ bend(wt) + hp + center(qsec)", mtcars).fit()
    settings["power"] = 3
    mtcars.loc[3, ["hp", "mpg"]] = 999
    mtcars.sort_values("disp", inplace=True)
    for data in (mtcars, None, clean):
        assert_is_that_model(data, fitted)


def test_a_learned_term_that_is_not_reproduced_is_refused(mtcars):
    knots = [2.5, 3.5]
    fitted = smf.ols("mpg ~ bs(wt, knots=knots)", mtcars).fit()
    knots[0] = 2.0
    with pytest.raises(CVGLMError, match=r"bs\(wt, knots=knots\) learns from the data"):
        cv_glm(mtcars, fitted)
    with pytest.raises(CVGLMError, match=r"wt.rank\(\).*other rows"):
        cv_glm(mtcars, smf.ols("mpg ~ wt.rank()", mtcars).fit())


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_other_data_are_refused_by_their_difference(mtcars):
    fitted = smf.ols("mpg ~ wt + np.log(hp)", mtcars).fit()
    for data, message in [
        (mtcars.assign(hp=mtcars.hp + 9), "'hp' differ"),
        (mtcars.assign(mpg=mtcars.qsec), "'mpg' differ"),
        (mtcars.sample(frac=1, random_state=0, ignore_index=True), "differ"),
        (mtcars.drop(columns="wt"), "no column 'wt'"),
        (mtcars[:20], "not each found once"),
    ]:
        with pytest.raises(CVGLMError, match=message):
            cv_glm(data, fitted)
    mtcars.sort_values("disp", inplace=True, ignore_index=True)
    with pytest.raises(CVGLMError, match="other rows"):
        cv_glm(mtcars, fitted, groups="cyl")
    mtcars.drop(3, inplace=True)
    with pytest.raises(CVGLMError, match="removed"):
        cv_glm(mtcars, fitted)


@pytest.mark.filterwarnings("ignore:Using dict")
def test_the_same_data_may_come_in_another_form(mtcars):
    columns = {name: mtcars[name].to_numpy() for name in ("mpg", "wt", "cyl")}
    fitted = smf.ols("mpg ~ I(wt**power) + C(cyl)", columns | {"power": 2}).fit()
    for data in (None, mtcars, pl.DataFrame(columns), mtcars.astype({"cyl": float})):
        assert_is_that_model(data, fitted)
    fitted = smf.ols("mpg ~ wt + C(cyl)", mtcars).fit()
    assert_is_that_model(mtcars, pickle.loads(pickle.dumps(fitted)))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_fit_from_arrays(airquality, form):
    X = sm.add_constant(form(np.log(airquality[["Wind", "Solar.R"]])))
    fitted = sm.OLS(form(airquality[["Ozone"]]), X, missing="drop").fit()
    assert_is_that_model(None, fitted)
    expected = cv_glm(airquality, "Ozone ~ log(Wind) + log(Solar.R)", folds="Month", ridge=2)
    result = cv_glm(airquality, fitted, folds="Month", ridge=2)
    assert_same(result, expected)
    assert result.n_dropped == 42
    with pytest.raises(CVGLMError, match="other rows"):
        cv_glm(airquality.sample(frac=1, random_state=0, ignore_index=True), fitted, folds="Month")


def test_the_names_of_an_arrays_columns_stay_text(mtcars):
    X = mtcars[["wt", "hp", "qsec", "am", "vs"]].set_axis(["mpg", "a` + `b", "if", 0, "0"], axis=1)
    assert_is_that_model(None, sm.OLS(mtcars.mpg, X).fit())


def test_successes_and_failures_as_arrays():
    data = pd.read_csv("data/menarche.csv")
    counts = np.column_stack([data.Menarche, data.Total - data.Menarche])
    fitted = sm.GLM(counts, sm.add_constant(data.Age), sm.families.Binomial()).fit()
    result = cv_glm(data, fitted, cost="deviance")
    formula = "cbind(Menarche, Total - Menarche) ~ Age"
    assert_same(result, cv_glm(data, formula, "binomial", cost="deviance"))
    assert result.fit.aic == pytest.approx(fitted.aic)


@pytest.mark.parametrize(
    ("make", "options", "family"),
    [
        (smf.negativebinomial, {}, "negbin"),
        (smf.negativebinomial, {"loglike_method": "geometric"}, "negative.binomial(1)"),
        (sm.NegativeBinomialP.from_formula, {}, "negbin"),
        (smf.poisson, {}, "poisson"),
        (smf.gls, {}, "gaussian"),
    ],
)
def test_other_classes_are_their_glm(quine, make, options, family):
    model, expected = (
        make("Days ~ Eth + Age", quine, **options),
        cv_glm(quine, "Days ~ Eth + Age", family),
    )
    fitted = model.fit() if family == "gaussian" else model.fit(disp=0)
    assert_same(cv_glm(quine, fitted, family), expected)
    assert_same(cv_glm(quine, model), expected)


@pytest.mark.filterwarnings("ignore")
def test_keywords_that_statsmodels_ignored_are_ignored(mtcars):
    assert_is_that_model(mtcars, smf.ols("mpg ~ wt", mtcars, weights=mtcars.hp).fit())
    fitted = smf.logit("am ~ hp", mtcars, exposure=mtcars.wt, freq_weights=mtcars.cyl).fit(disp=0)
    assert_same(cv_glm(mtcars, fitted), cv_glm(mtcars, "am ~ hp", "binomial"))


def test_arguments_that_contradict_the_fit_are_refused(birthwt):
    fitted = smf.logit("low ~ lwt", birthwt).fit(disp=0)
    for options in ("gaussian", "binomial(link=probit)"):
        with pytest.raises(CVGLMError, match="binomial, logit link"):
            cv_glm(birthwt, fitted, options)
    for options in ({"weights": "age"}, {"offset": "age"}):
        with pytest.raises(CVGLMError, match="its own weights and offset"):
            cv_glm(birthwt, fitted, **options)


def _without_data(fitted):
    fitted.remove_data()
    return fitted


POISSON = {"family": sm.families.Poisson()}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda f, d: smf.gee(f, "cyl", d).fit(), "not GEE"),
        (lambda f, d: smf.mixedlm(f, d, groups="cyl"), "not MixedLM"),
        (lambda f, d: smf.rlm(f, d).fit(), "not RLM"),
        (lambda f, d: smf.quantreg(f, d).fit(), "not QuantReg"),
        (lambda f, d: smf.mnlogit(f, d), "not MNLogit"),
        (lambda f, d: sm.ZeroInflatedPoisson.from_formula(f, d), "not ZeroInflatedPoisson"),
        (lambda f, d: type("GLM", (sm.GLM,), {}).from_formula(f, d), "subclass"),
        (lambda f, d: smf.gls(f, d, sigma=np.eye(32) + 0.1).fit(), "GLS model with a covariance"),
        (lambda f, d: smf.negativebinomial(f, d, loglike_method="nb1"), "nb1"),
        (lambda f, d: sm.NegativeBinomialP.from_formula(f, d, p=1), "nb1"),
        (lambda f, d: smf.ols(f, d).fit_regularized(alpha=0.1), "penalised"),
        (lambda f, d: smf.glm(f, d).fit_regularized(alpha=0.1, refit=True), "penalised"),
        (lambda f, d: smf.poisson(f, d).fit_regularized(alpha=0.1, disp=0), "penalised"),
        (lambda f, d: smf.glm(f, d, **POISSON).fit_constrained("wt = 0"), "constrained"),
        (lambda f, d: smf.poisson(f, d).fit_constrained("wt = 0", disp=0), "constrained"),
        (lambda f, d: smf.logit("am ~ wt", d).fit_constrained("wt = 0", disp=0), "constrained"),
        (lambda f, d: _without_data(smf.glm(f, d).fit()), "remove_data"),
        (lambda f, d: sm.OLS(d[["mpg", "hp"]], d.wt), "2 responses"),
        (lambda f, d: sm.OLS(d.mpg.where(d.am > 0), d.wt), "missing"),
        (lambda f, d: cv_glm(d, f).fit, "cvglm's own fit"),
        (lambda f, d: 3, "not int"),
    ],
)
def test_other_models_are_refused_by_name(mtcars, make, message):
    with pytest.raises(CVGLMError, match=message):
        cv_glm(mtcars, make("carb ~ wt", mtcars))


@pytest.mark.parametrize("change", ["link", "variance", "params", "exog"])
def test_a_model_that_changed_after_its_fit_is_refused(auto, change):
    X = sm.add_constant(auto.horsepower.to_numpy(dtype=float))
    fitted = sm.GLM(auto.mpg.to_numpy(), X, sm.families.Poisson()).fit()
    if change == "link":
        fitted.model.family.link = sm.families.links.Sqrt()
    elif change == "variance":
        fitted.model.family.variance = sm.families.varfuncs.mu_cubed
    else:
        {"params": fitted.params, "exog": X[:, 1]}[change][1:] *= 0.9
    with pytest.raises(CVGLMError, match="cannot be reproduced"):
        cv_glm(None, fitted)


def test_a_fit_that_stopped_early_is_taken_to_convergence(quine):
    fitted = smf.glm("Days ~ Age", quine, family=sm.families.Poisson()).fit(maxiter=1)
    with pytest.warns(CVGLMWarning, match="did not converge"):
        assert_same(cv_glm(quine, fitted), cv_glm(quine, "Days ~ Age", "poisson"))


@pytest.mark.filterwarnings("ignore:The Log link")
def test_a_fit_with_impossible_means_is_taken_to_the_valid_maximum(auto):
    data = auto.assign(frugal=(auto.mpg > 23) * 1)[::3]
    family = sm.families.Binomial(sm.families.links.Log())
    fitted = smf.glm("frugal ~ weight", data, family=family).fit()
    assert fitted.fittedvalues.max() > 1
    with pytest.warns(CVGLMWarning) as caught:
        result = cv_glm(data, fitted, K=3, seed=1)
    assert "outside the family's range" in str(caught[0].message)
    assert_same(result, quietly(cv_glm, data, "frugal ~ weight", family, K=3, seed=1))


def test_an_estimated_dispersion_is_kept(quine):
    fitted = smf.glm("Days ~ Age", quine, family=sm.families.Poisson()).fit(scale="X2")
    np.testing.assert_allclose(cv_glm(quine, fitted).fit.bse, fitted.bse, rtol=1e-5)


@pytest.mark.skipif(not HAS_FORMULAIC, reason="statsmodels has formulaic from 0.15")
def test_formulaic_as_the_engine(auto):
    def fit(power):
        formula = "mpg ~ C(origin, contr.sum) + I(weight**power) + center(year):I(origin > 1)"
        with engine("formulaic"):
            return smf.ols(formula, auto).fit()

    assert_is_that_model(auto, fit(0.5))
