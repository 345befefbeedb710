"""Frames as people have them, and arguments as people get them wrong."""

import os
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from problems import assert_same, simulate

from cvglm import CVGLMError, CVGLMWarning, cv_glm

FORMULA = "y ~ a + g + I(count^2) + flag + day"


@pytest.fixture
def clean():
    data = simulate(np.random.default_rng(0), "poisson", 60)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.team * 9, unit="D")
    return data.assign(count=np.arange(60) * 2, flag=data.b > 0, day=day)


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: d.astype({"count": "int8", "y": "uint8"}),
        lambda d: d.assign(g=pd.Categorical(d.g, ["unused", *sorted(set(d.g)), "spare"])),
        lambda d: d.assign(day=d.day.dt.date),
        lambda d: d.assign(day=(d.day - pd.Timestamp(0)).dt.days),
        lambda d: d.assign(day=d.day.dt.to_period("D")),
        lambda d: d.set_axis([7] * 60),
        lambda d: d.set_index(["g", "team"], drop=False),
        lambda d: d.reindex([*range(30), -1, *range(30, 60), -2]),
        lambda d: d.assign(unused=np.nan, lists=[[1]] * 60),
        lambda d: d.to_dict("list"),
        pl.from_pandas,
        lambda d: pl.from_pandas(d).with_columns(pl.col("g").cast(pl.Categorical)),
    ],
)
def test_frames_give_the_clean_answer(clean, change):
    # The penalty makes the answer depend on units and on the reference level too.
    options = {"family": "poisson", "K": 5, "seed": 1, "ridge": 3, "weights": "w"}
    assert_same(cv_glm(change(clean), FORMULA, **options), cv_glm(clean, FORMULA, **options))


def test_incomplete_rows_are_counted_and_labels_kept(airquality):
    data = airquality.set_axis([f"day {k}" for k in range(153)])
    result = cv_glm(data, "Ozone ~ Wind")
    assert (result.n, result.n_dropped) == (116, 37)
    assert result.dropped.equals(data.index[data.Ozone.isna()])
    assert result.predictions.index.equals(data.index[data.Ozone.notna()])
    assert result.delta.raw == pytest.approx(718.84, abs=0.005)


def test_series_are_aligned_by_label(clean):
    shuffled = clean.sample(frac=1, random_state=0)
    result = cv_glm(clean, "y ~ a", weights=shuffled.w, offset=shuffled.o, folds=shuffled.team)
    assert_same(result, cv_glm(clean, "y ~ a", weights="w", offset="o", folds="team"))


def test_result_does_not_follow_later_changes_to_the_data(clean):
    expected = smf.ols("y ~ a", clean).fit().params
    result = cv_glm(clean, "y ~ a")
    clean.loc[:, "a"] = 0.0
    clean.iloc[0, 0] = 99.0
    np.testing.assert_allclose(result.fit.params, expected)


def test_a_function_cannot_change_the_data(clean):
    def vandal(x):
        x[:] = x * 2
        return x

    before = clean.copy()
    assert_same(cv_glm(clean, "y ~ vandal(a) + a:b"), cv_glm(clean, "y ~ a + a:b"))
    assert clean.equals(before)


@pytest.mark.parametrize(
    ("column", "success"),
    [
        (lambda low: np.where(low, "Yes", "no"), "Yes"),
        (lambda low: np.where(low, "+", "-"), "+"),
        (lambda low: low == 1, True),
        (lambda low: pd.Categorical(np.where(low, "a", "b"), ["b", "unused", "a"]), "a"),
    ],
)
def test_second_level_is_success(birthwt, column, success):
    result = cv_glm(birthwt.assign(y=column(birthwt.low)), "y ~ age", "binomial(link=cloglog)")
    assert result.success == success
    assert_same(result, cv_glm(birthwt, "low ~ age", "binomial(link=cloglog)"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d.assign(a=d.a.astype(str).str.replace(".", ",")), "'a'.*decimal"),
        (lambda d: d.assign(a=d.a.astype(object).where(d.index != 3, "?")), r"'a'.*'\?'"),
        (lambda d: d.assign(a=d.a.astype(str)), "pd.to_numeric.*factor"),
        (lambda d: d.assign(a=d.a.where(d.index != 3, np.inf)), "a is infinite.*row 3"),
        (lambda d: d.assign(a=d.a * 1j), "complex"),
        (lambda d: d.assign(a=np.nan), "Too few rows.*'a'"),
        (lambda d: d.assign(y=d.g), "not numeric"),
        (lambda d: d.assign(w=d.w - 2), "weights are negative"),
        (lambda d: d.assign(w=0), "positive weights"),
        (lambda d: d.rename(columns={"b": "a"}), "2 columns are named 'a'"),
        (lambda d: d.head(2), "Too few rows"),
        (lambda d: d.head(0), "Too few rows"),
        (lambda d: d.to_numpy(), "DataFrame"),
    ],
)
def test_bad_frames_are_refused_by_name(clean, change, words):
    with pytest.raises(CVGLMError, match=words):
        cv_glm(change(clean), "y ~ a", weights="w")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"family": "binomal"}, "Did you mean 'binomial'"),
        ({"family": "poisson(link=lg)"}, "Unknown link"),
        ({"family": "negative.binomial"}, "needs a positive theta"),
        ({"family": "binomial"}, "between 0 and 1"),
        ({"family": "Gamma"}, "above zero"),
        ({"K": 1}, "K must be"),
        ({"K": 2.5}, "K must be"),
        ({"K": 5, "seed": 2**31}, "seed must be"),
        ({"K": 5, "seed": "1"}, "seed must be"),
        ({"cost": "msee"}, "Did you mean 'mse'"),
        ({"cost": "calibration_slope"}, "score"),
        ({"cost": "logloss"}, "between 0 and 1"),
        ({"cost": lambda y: 0}, "cost function failed"),
        ({"cost": lambda y, p: None}, "one number"),
        ({"ridge": -1}, "ridge must be"),
        ({"unseen": "drop"}, "unseen must be"),
        ({"method": "fast"}, "method must be"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"weights": "ww"}, "Did you mean 'w'"),
        ({"weights": [1, 2]}, "each of the 60 rows"),
        ({"weights": pd.Series(np.ones(60), index=range(1, 61))}, "index does not match"),
        ({"offset": np.full(60, np.inf)}, "offset is infinite"),
        ({"folds": 5}, "pass K=5"),
        ({"folds": np.zeros(60)}, "same fold"),
        ({"folds": [None, *range(59)]}, "no value at row 0"),
        ({"folds": "g", "K": 5}, "Leave K out"),
        ({"repeats": 2}, "give a K"),
        ({"strata": "g"}, "give a K"),
        ({"groups": "g", "K": 4}, "only 3 groups"),
    ],
)
def test_bad_arguments_are_refused_by_name(clean, options, words):
    with pytest.raises(CVGLMError, match=words):
        cv_glm(clean, "y ~ a", **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ column", {}),
        ("column ~ a", {}),
        ("y ~ vector", {}),
        ("y ~ matrix", {}),
        ("y ~ I(a * huge)", {}),
        ("y ~ I(a * 10**400)", {}),
        (f"y ~ I(a * {10**400})", {}),
        ("y ~ poly(a, huge)", {}),
        ("y ~ ns(a, knots=huge)", {}),
        ("y ~ a + I(huge)", {}),
        ("y ~ a.apply(lambda v: huge)", {}),
        ("y ~ (a + b)^1e400", {}),
        *(("y ~ a", {role: [10**400] + [1] * 59}) for role in ("weights", "offset", "folds")),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_number_beyond_floats_is_refused(clean, formula, options):
    huge = 10**400
    vector, matrix = [huge] + [1] * 59, [[huge, 1]] * 60  # noqa: F841 (the formula sees these)
    with pytest.raises(CVGLMError):
        cv_glm({**clean, "column": vector}, formula, **options)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows raises a MemoryError by itself")
@pytest.mark.parametrize("limited", ["machine", "container", "address space"])
def test_a_design_beyond_the_memory_is_refused_before_it_is_built(monkeypatch, tmp_path, limited):
    rows = np.arange(100_000)
    data = {"y": rows * 1.0, "shop": pd.Categorical(rows % 2000)}
    result = cv_glm(data, "y ~ shop", K=3, seed=1)
    if limited == "machine":
        monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 250_000, "SC_PAGE_SIZE": 4000}.get)
    elif limited == "container":
        (tmp_path / "memory.max").write_text(f"{10**9}\n")
        monkeypatch.setattr("cvglm._formula.memory._CONTAINER_LIMITS", [tmp_path / "memory.max"])
    else:
        monkeypatch.setattr("resource.getrlimit", lambda kind: (10**9, 10**9))
    with pytest.raises(CVGLMError, match="shop has 1,999.*6.7 GB of memory"):
        result.fit.summary()
    with pytest.raises(CVGLMError, match=r"Sum\) has 1,999.*GB of memory"):
        cv_glm(data, "y ~ C(shop, Sum)")


@pytest.mark.parametrize("method", ["auto", "naive"])
def test_an_empty_interaction_cell_is_unseen(clean, method):
    clean["f"] = (clean.b > 0) & (
        (clean.g != "level 2") | (clean.index == clean.b.where(clean.g == "level 2").idxmax())
    )
    with pytest.raises(CVGLMError, match="g:f.*'level 2'.*unseen='skip'"):
        cv_glm(clean, "y ~ g * f", method=method)
    result = cv_glm(clean, "y ~ g * f", method=method, unseen="skip")
    assert result.skipped.equals(clean.index[clean.f & (clean.g == "level 2")])
    assert result.predictions.isna().sum() == 1


def test_a_level_with_no_weight_is_unseen(clean):
    with pytest.raises(CVGLMError, match="'level 2'"):
        cv_glm(clean, "y ~ g", weights=(clean.g != "level 2") * 1)


def test_separation_warns_once_at_the_callers_line():
    data = pd.read_csv("tests/data/separation_one_fold.csv")
    with pytest.warns(CVGLMWarning, match="separated in the fold.*row.*ridge") as caught:
        cv_glm(data, "y ~ x", "binomial")
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isfinite(cv_glm(data, "y ~ x", "binomial", ridge=1).delta.raw)


def test_a_cost_that_is_no_average_gets_rs_number_and_the_pooled_one(mtcars):
    with pytest.warns(CVGLMWarning, match="pooled.*3.20167"):
        result = cv_glm(mtcars, "mpg ~ wt", cost=lambda y, p: np.sqrt(np.mean((y - p) ** 2)))
    assert result.delta.raw == pytest.approx(cv_glm(mtcars, "mpg ~ wt", cost="mae").delta.raw)
