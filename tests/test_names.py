"""What the names in a formula, and its dot, stand for."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from problems import assert_same

from cvglm import CVGLMError, CVGLMWarning, cv_glm
from cvglm._data.frame import Frame
from cvglm._formula import read_formula, resolve_scope


def test_a_context_replaces_the_callers_names():
    cutoff = 3
    assert resolve_scope(None)["cutoff"] == cutoff
    assert resolve_scope({"degree": 2}) == {"degree": 2}
    assert resolve_scope({}) == {}
    with pytest.raises(CVGLMError, match="context must be a mapping.*not list"):
        resolve_scope(["cutoff"])


@pytest.fixture
def cars(mtcars):
    return mtcars[["mpg", "wt", "hp"]].sort_values("mpg").reset_index(drop=True)


def saved(data, read=pd.read_csv):
    return read(io.StringIO(data.to_csv()))


# The names are those that R's read.csv gives these headers.
@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("horse power", "horse.power"),
        ("power (hp)", "power..hp."),
        ("2nd", "X2nd"),
        (7, "X7"),
        ("_a", "X_a"),
        (".2way", "X.2way"),
        ("% fat", "X..fat"),
        ("if", "if."),
        ("µg/m³", "µg.m."),
        (" padded", "padded"),
        ("wt max", "wt.max"),
        ("Unnamed: 2", "X"),
        ("HP", "hp"),
        ("Type", "type"),
        ("treatment", "Treatment"),
    ],
)
def test_a_name_matches_the_column_that_r_would_give_it(cars, header, name):
    renamed = cars.rename(columns={"hp": header})
    for formula in ("mpg ~ wt * {}", "mpg ~ log({})", "mpg ~ . - {}", "{} ~ .", "I({} / 2) ~ ."):
        assert_same(cv_glm(renamed, formula.format(name)), cv_glm(cars, formula.format("hp")))
    assert_same(cv_glm(renamed, "mpg ~ wt", weights=name), cv_glm(cars, "mpg ~ wt", weights="hp"))


@pytest.mark.parametrize(
    "term", ["horse.power.clip(90)", "np.fmax(horse.power, 90)", "I([max(v, 90) for v in POWER])"]
)
def test_matched_names_work_in_python_syntax(cars, term):
    renamed = cars.assign(**{"horse power": cars.hp, "power": cars.hp})
    assert_same(cv_glm(renamed, f"mpg ~ {term}"), cv_glm(cars, "mpg ~ pmax(hp, 90)"))


def test_columns_and_variables_come_before_a_match(cars):
    data, WT = cars.assign(HP=cars.wt, Float=0.0), 2  # noqa: F841 (the formula sees it)
    assert_same(cv_glm(data, "mpg ~ HP"), cv_glm(cars, "mpg ~ wt"))
    assert_same(cv_glm(data, "mpg ~ I(hp.astype(float)^WT)"), cv_glm(cars, "mpg ~ I(hp^2)"))


def test_a_term_may_be_an_attribute_of_a_variable(cars):
    assert_same(cv_glm(cars, "mpg ~ cars.wt + I(cars.wt^2)"), cv_glm(cars, "mpg ~ poly(wt, 2)"))


@pytest.mark.parametrize("wrap", [pl.Series, pa.array, list])
def test_a_vector_of_any_library_is_a_column(cars, wrap):
    z = wrap(cars.wt.to_numpy())  # noqa: F841 (the formula sees it)
    assert_same(cv_glm(cars, "mpg ~ log(z)"), cv_glm(cars, "mpg ~ log(wt)"))


def test_two_matches_are_refused_by_name(cars):
    data = cars.rename(columns={"wt": "a b", "hp": "a-b"}).assign(Ab=1.0, aB=2.0)
    with pytest.raises(CVGLMError, match="'a.b'.*'a b', 'a-b'"):
        cv_glm(data, "mpg ~ a.b")
    with pytest.raises(CVGLMError, match="'ab'.*'Ab', 'aB'"):
        cv_glm(data, "mpg ~ 1", weights="ab")


@pytest.mark.parametrize("response", ["MPG", "cars.mpg", "cars['mpg']"])
def test_the_response_does_not_come_back_through_the_dot(cars, response):
    assert_same(cv_glm(cars, f"{response} ~ ."), cv_glm(cars, "mpg ~ wt + hp"))


@pytest.mark.parametrize(
    "change",
    [
        saved,
        lambda d: saved(saved(d)),
        lambda d: saved(d.set_axis(range(1, 33))),
        lambda d: saved(d.set_axis(range(2, 98, 3))),
        lambda d: saved(d.set_axis(np.random.default_rng(0).permutation(32))),
        lambda d: saved(d.set_axis([f"car {k}" for k in range(32)])),
        lambda d: saved(d.set_axis(range(1, 33)), pl.read_csv),
        lambda d: saved(d.rename_axis("rownames")),
        lambda d: d.assign(**{"Unnamed: 0": range(900, 932)}).set_axis(range(900, 932)),
        lambda d: d.assign(**{"Unnamed: 3": np.nan}),
    ],
)
def test_the_dot_leaves_out_row_labels(cars, change):
    for formula in ("mpg ~ .", "mpg ~ .^2"):
        assert_same(cv_glm(change(cars), formula), cv_glm(cars, formula))


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("X", range(1, 33)),
        ("index", range(32)),
        ("Unnamed: 0", range(1990, 2022)),
        ("Unnamed: 0", [*range(12), *range(10), *range(10)]),
    ],
)
def test_what_may_be_row_labels_is_left_out_with_a_warning(cars, name, labels):
    data, expected = saved(cars.set_axis(labels).rename_axis(name)), cv_glm(cars, "mpg ~ .")
    with pytest.warns(CVGLMWarning, match=f"leaves out the column '{name}'"):
        assert_same(cv_glm(data, "mpg ~ ."), expected)
    assert_same(cv_glm(data, f"mpg ~ . - Q('{name}')"), expected)
    assert_same(cv_glm(data, f"mpg ~ . + Q('{name}')"), cv_glm(cars.assign(k=labels), "mpg ~ ."))


def test_the_dot_leaves_out_the_dates_that_label_a_series(cars):
    data = cars.assign(**{"Unnamed: 0": pd.date_range("2020-01-01", periods=32)})
    with pytest.warns(CVGLMWarning, match="leaves out the column 'Unnamed: 0'"):
        assert_same(cv_glm(data, "mpg ~ ."), cv_glm(cars, "mpg ~ ."))


@pytest.mark.parametrize("name", ["Unnamed: 0", "", "X"])
@pytest.mark.parametrize("column", ["qsec", "cyl", "am"])
def test_the_dot_keeps_a_real_column_that_has_no_name(mtcars, name, column):
    data = mtcars[[column, "mpg", "wt"]]
    assert_same(cv_glm(data.rename(columns={column: name}), "mpg ~ ."), cv_glm(data, "mpg ~ ."))


def test_the_dot_keeps_an_x_that_is_the_only_predictor_or_not_the_first(cars):
    cars["X"] = range(32)
    for data in (cars[["X", "mpg"]], cars[["mpg", "X", "wt"]]):
        assert_same(cv_glm(data, "mpg ~ ."), cv_glm(data.rename(columns={"X": "k"}), "mpg ~ ."))


@pytest.mark.parametrize(("terms", "expected"), [(".", ["wt"]), (". + hp", ["wt", "hp"])])
def test_the_dot_leaves_out_columns_that_have_another_job(cars, terms, expected):
    design = read_formula(f"mpg ~ {terms}", Frame(cars), {}, not_predictors=["HP"])
    assert design.factor_names == expected
