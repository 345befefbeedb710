"""``result.fit`` and ``fold_fit``, as statsmodels results."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from problems import quietly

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
