"""A statsmodels fit in place of the formula."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from problems import assert_same

from cvglm import CVGLMError, cv_glm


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
