"""A new row's prediction depends on that row alone."""

import numpy as np
import pandas as pd
import pytest

from cvglm import CVGLMError, cv_glm


@pytest.fixture
def cars(auto):
    grade = pd.Categorical.from_codes(auto.origin - 1, ["low", "mid", "high"], ordered=True)
    return auto.assign(
        made=auto.origin.map({1: "us", 2: "eu", 3: "jp"}),
        grade=grade,
        heavy=auto.weight > 3000,
        share=np.float32(auto.origin / 10),
        day=pd.date_range("2020-01-01", periods=392),
        time=pd.date_range("2020-01-01", periods=392, freq="7h", tz="Asia/Tokyo"),
    )


@pytest.mark.parametrize(
    "terms",
    [
        "ns(weight, 3) + scale(year) + poly(horsepower, 4)",
        "I(weight > mean(weight)) + I(year / np.max(year))",
        "cut(weight, 3) * heavy",
        "cut(weight, c(0, 3000, 6000)):scale(year)",
        "cr(weight, df=3) + center(year)",
        "I(cylinders.astype(str) == '4')",
        "np.take([0, 1, 4, 2], origin)",
        "as.numeric(factor(cylinders)) + as.numeric(grade)",
        "I(grade > 'low') + I(made == 'us')",
        "factor(share) + I(share > 0.2):weight",
        "day + time.dt.hour",
        "day.dt.floor('h')",
        "rcs(weight, 4) + C(made, sum) + addNA(heavy)",
        "I(as.character(cylinders) == '4') + interaction(made, year > 75)",
        "weight.fillna(weight.mean()) + offset(log(year))",
    ],
)
@pytest.mark.parametrize("neighbour", ["none", "empty", "extreme"])
def test_a_row_gets_its_fitted_value_in_any_company(cars, terms, neighbour):
    fit, rows = cv_glm(cars, f"mpg ~ {terms}", K=2, seed=1).fit, cars.iloc[[0, 19, 391]]
    new = rows.drop(columns="mpg").to_dict("list")
    extreme = {"weight": 1e6, "year": 75.5, "horsepower": np.inf, "day": pd.Timestamp(10**18)}
    for name, values in new.items():
        values += {"none": [], "empty": [None], "extreme": [extreme.get(name, values[0])]}[
            neighbour
        ]
    np.testing.assert_allclose(fit.predict(new)[:3], fit.fittedvalues[rows.index], rtol=1e-9)


def test_a_row_of_gaps_has_no_prediction(cars):
    fit = cv_glm(cars, "mpg ~ day + made + heavy + poly(weight, 2)").fit
    assert fit.predict(dict.fromkeys(["day", "made", "heavy", "weight"], [None])).isna().all()


def test_new_values_are_read_as_the_fits_were(cars):
    fit = cv_glm(cars, "mpg ~ factor(cylinders) + heavy + time.dt.hour + factor(share)").fit
    new = cars.head(30).assign(
        cylinders=cars.cylinders.astype(float),
        heavy=cars.heavy * 1,
        time=cars.time.dt.tz_convert("UTC"),
        share=cars.origin / 10,
    )
    np.testing.assert_allclose(fit.predict(new), fit.fittedvalues[:30])
    fit = cv_glm(cars.astype({"origin": "category"}), "mpg ~ origin").fit
    np.testing.assert_allclose(fit.predict({"origin": [1, "1"]}), fit.fittedvalues[0])
    fit = cv_glm(cars.assign(share=cars.origin / 10), "mpg ~ I(share > 0.1)").fit
    np.testing.assert_allclose(fit.predict(cars), fit.fittedvalues)


@pytest.mark.parametrize(
    ("terms", "new", "words"),
    [
        ("as.numeric(factor(cylinders))", {"cylinders": [8, 7]}, "not seen: 7"),
        ("as.numeric(made)", {"made": ["us", "de"]}, "not seen: 'de'"),
        ("I(grade > 'low')", {"grade": ["mid", "lowest"]}, "not seen: 'lowest'"),
        ("I(cylinders.astype(str) == '4')", {"cylinders": [4, 4.5]}, "changes with the other rows"),
        ("rescaled(weight)", {"weight": [3000, 9000]}, "changes with the other rows"),
        ("pooled(weight)", {"weight": [7000, 9000]}, "changes with the other rows"),
        ("heavy", {"heavy": ["yes"]}, "heavy.*True and False"),
        ("weight", {"weight": ["light"]}, "weight.*numbers are needed"),
        ("weight", {"weight": [pd.Timestamp(0)]}, "weight.*not dates"),
        ("day", {"day": [3]}, "day.*pd.to_datetime"),
        ("day", {"day": [pd.Timedelta(days=3)]}, "day.*pd.to_datetime"),
        ("time", {"time": [pd.Timestamp(0)]}, "time zone was Asia/Tokyo"),
        ("weight + year", {"weight": [3000]}, "lack the columns 'year'"),
    ],
)
def test_rows_that_have_no_prediction_are_refused(cars, terms, new, words):
    def rescaled(x):
        return x / max(x.max(), 6000)

    def pooled(x):
        return x.where(x < 6000, x[x >= 6000].mean())

    with pytest.raises(CVGLMError, match=words):
        cv_glm(cars, f"mpg ~ {terms}").fit.predict(new)


def test_a_numbering_that_counted_dropped_rows_is_not_used_again(cars):
    cars.loc[cars.cylinders == 5, "mpg"] = np.nan
    fit = cv_glm(cars, "mpg ~ as.numeric(factor(cylinders))").fit
    with pytest.raises(CVGLMError, match="changes with the other rows"):
        fit.predict({"cylinders": [8]})


def test_a_new_level_that_the_term_does_not_code_is_predicted(cars):
    predictions = cv_glm(cars, "mpg ~ I(made == 'us')").fit.predict({"made": ["de", "jp"]})
    np.testing.assert_allclose(predictions, cars.mpg[cars.origin > 1].mean())


def test_a_vector_of_the_callers_is_not_matched_with_new_rows(cars):
    z = cars.weight.to_numpy()
    fit = cv_glm(cars, "mpg ~ z + log(z)").fit
    with pytest.raises(CVGLMError, match="took z from your variables"):
        fit.predict(cars[::-1])
    np.testing.assert_allclose(fit.predict({"z": z[::-1]}), fit.fittedvalues[::-1])


def test_new_columns_may_be_named_as_the_formula_spells_them(cars):
    fit = cv_glm(cars.rename(columns={"weight": "kerb weight"}), "mpg ~ kerb.weight").fit
    for name in ("kerb weight", "kerb.weight"):
        np.testing.assert_allclose(fit.predict({name: cars.weight}), fit.fittedvalues)
