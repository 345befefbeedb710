"""Under a penalty, a factor of three or more levels has a column for each."""

import numpy as np
import pandas as pd
import pytest
from problems import assert_auto_is_naive, assert_same
from sklearn.linear_model import Ridge, RidgeCV

from cvglm import cv_glm


@pytest.fixture
def cars(auto):
    made = auto.origin.map({1: "us", 2: "eu", 3: "jp"})
    era = pd.cut(auto.year, [69, 73, 77, 82], labels=["early", "middle", "late"])
    return auto.assign(made=made, era=era, x=auto.weight / 1000, big=auto.cylinders > 4)


def indicators(*factors):
    return pd.get_dummies(pd.Series(map(str, zip(*factors, strict=True)))).to_numpy(float)


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("x + made", lambda d: [d.x, indicators(d.made)]),
        ("C(origin) + big", lambda d: [indicators(d.made), d.big]),
        ("x * made", lambda d: [d.x, indicators(d.made), indicators(d.made) * d[["x"]].values]),
        ("made:era", lambda d: [indicators(d.made, d.era)]),
        ("made * era", lambda d: [indicators(*f) for f in ([d.made], [d.era], [d.made, d.era])]),
        ("C(made, Treatment)", lambda d: [d.made == "jp", d.made == "us"]),
    ],
)
def test_the_error_is_that_of_ridge_on_indicators(cars, terms, columns):
    X = np.column_stack(columns(cars)).astype(float)
    expected = -RidgeCV([30.0]).fit(X, cars.mpg).best_score_
    assert cv_glm(cars, f"mpg ~ {terms}", ridge=30).delta.raw == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("terms", ["{} + x", "{} * x * era", "0 + era + {}", "x:{}", "{} * big"])
def test_the_reference_level_does_not_matter(cars, terms):
    formulas = [f"mpg ~ {terms}".format(f"relevel(factor(made), '{ref}')") for ref in ("us", "jp")]
    assert_same(*(cv_glm(cars, formula, "Gamma(link=log)", ridge=3) for formula in formulas))
    assert_auto_is_naive(cars[::4], formulas[0], "Gamma(link=log)", ridge=3, K=7, seed=1)


def test_each_level_names_its_coefficient(cars):
    params = cv_glm(cars, "mpg ~ made", ridge=30).fit.params
    assert params.index.tolist() == ["Intercept", "made[eu]", "made[jp]", "made[us]"]
    np.testing.assert_allclose(params[1:], Ridge(30).fit(indicators(cars.made), cars.mpg).coef_)


@pytest.mark.parametrize("term", ["made", "C(made, Treatment)", "drive"])
def test_a_new_level_is_predicted_as_the_average(cars, term):
    cars["drive"] = np.where(cars.made == "us", "us", "eu")
    levels = ["de", "eu", "us"] + ["jp"] * (term != "drive")
    fit = cv_glm(cars, f"mpg ~ x + {term}", ridge=30).fit
    predictions = fit.predict({"x": [3.0] * len(levels), "made": levels, "drive": levels})
    assert predictions[0] == pytest.approx(predictions[1:].mean())


def test_a_folds_fit_predicts_the_level_that_it_lacks(cars):
    result = cv_glm(cars, "mpg ~ x * made", ridge=30, folds="origin")
    held_out = cars[cars.origin == 2]
    np.testing.assert_allclose(
        result.fold_fit(2).predict(held_out), result.predictions[held_out.index]
    )
