"""``exposure=`` adds its logarithm to the offset, in the data and in new rows."""

import numpy as np
import pandas as pd
import pytest

from cvglm import CVGLMError, cv_glm

FORMULA = "Claims ~ Group + Age"


@pytest.fixture
def claims():
    return pd.read_csv("data/claims.csv")


def test_exposure_is_a_log_offset(claims):
    expected = cv_glm(claims, FORMULA + " + offset(log(Holders))", "poisson")
    for exposure in ("Holders", claims.Holders[::-1], list(claims.Holders)):
        result = cv_glm(claims, FORMULA, "poisson", exposure=exposure)
        np.testing.assert_allclose(result.delta, expected.delta)


def test_exposure_scales_the_hazard_under_cloglog(mtcars):
    family = "binomial(link=cloglog)"
    expected = cv_glm(mtcars, "vs ~ mpg + offset(log(wt))", family)
    np.testing.assert_allclose(
        cv_glm(mtcars, "vs ~ mpg", family, exposure="wt").delta, expected.delta
    )


def test_dot_leaves_out_the_exposure(claims):
    data = claims[["Claims", "Group", "Age", "Holders"]]
    expected = cv_glm(data, FORMULA, "poisson", exposure="Holders")
    assert cv_glm(data, "Claims ~ .", "poisson", exposure="Holders").delta == expected.delta


@pytest.mark.parametrize("value", [0, -1])
def test_exposure_must_be_positive_where_it_is_used(claims, value):
    data = claims.assign(Holders=claims.Holders.mask(claims.index == 5, value))
    with pytest.raises(CVGLMError, match="exposure is zero or negative at row 5"):
        cv_glm(data, FORMULA, "poisson", exposure="Holders")
    data["Claims"] = data.Claims.mask(data.index == 5)
    data["Holders"] = data.Holders.mask(data.index == 7)
    result = cv_glm(data, FORMULA, "poisson", exposure="Holders")
    assert list(result.dropped) == [5, 7]
    with pytest.raises(CVGLMError, match="exposure is zero or negative at row 5"):
        result.fit.predict(data)


@pytest.mark.parametrize("family", ["gaussian", "poisson(link=sqrt)"])
def test_exposure_needs_a_link_that_makes_it_one(claims, family):
    with pytest.raises(CVGLMError, match="exposure needs the log link"):
        cv_glm(claims, FORMULA, family, exposure="Holders")


def test_fit_refuses_to_predict_at_no_exposure(claims):
    fit = cv_glm(claims, FORMULA, "poisson", exposure="Holders").fit
    with pytest.raises(CVGLMError, match="exposure is zero or negative"):
        fit.predict(claims[:3], exposure=0)


def test_new_rows_bring_both_offset_and_exposure(claims):
    data = claims.assign(o=np.arange(64) / 100)
    new = data[:3].assign(Holders=1000, o=0.5)
    expected = cv_glm(data, FORMULA + " + offset(o + log(Holders))", "poisson").fit.predict(new)
    fit = cv_glm(data, FORMULA, "poisson", offset="o", exposure="Holders").fit
    np.testing.assert_allclose(fit.predict(new), expected)
    np.testing.assert_allclose(fit.predict(data[:3], exposure=1000, offset=0.5), expected)
    with pytest.raises(CVGLMError, match="Pass both"):
        fit.predict(new, exposure=1000)
    with pytest.raises(CVGLMError, match="the column 'Holders'"):
        fit.predict(new.drop(columns="Holders"))
    with pytest.raises(CVGLMError, match="with an exposure"):
        cv_glm(data, FORMULA, "poisson", offset="o", exposure=data.Holders).fit.predict(new)
