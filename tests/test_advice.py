"""A message names the cause, and following its advice cures it."""

import itertools

import numpy as np
import pandas as pd
import pytest

from cvglm import CVGLMError, CVGLMWarning, Penalty, RollingOrigin, Stepwise, cv_glm
from cvglm._results.plots.canvas import plain_text
from cvglm._validation.pairs import limit


@pytest.fixture
def patients():
    """All at the stage 'late' have the outcome, except row 0."""
    random = np.random.default_rng(2)
    stage = np.repeat(["late", "early", "middle"], [12, 24, 24])
    y = np.where(stage == "late", 1, random.integers(2, size=60))
    y[0] = 0
    dates = pd.date_range("2020-01-01", periods=60, freq="MS")
    return pd.DataFrame({"y": y, "stage": stage, "x": random.normal(size=60), "date": dates})


@pytest.mark.parametrize(
    ("options", "advice", "cured"),
    [
        ({}, "pass a penalty such as ridge=1", {"ridge": 1}),
        ({"select": Stepwise()}, "ridge=1 in place of select", {"ridge": 1}),
        ({"penalty": Penalty(0.01, keep="stage")}, "no keep", {"penalty": Penalty(0.01)}),
    ],
)
def test_separation_names_the_level_and_a_cure_that_is_accepted(patients, options, advice, cured):
    call = (patients, "y ~ x + stage", "binomial", 5)
    with pytest.warns(CVGLMWarning, match=rf"\(stage is 'late'\) has the response 1\..*{advice}"):
        result = cv_glm(*call, seed=1, **options)
    with pytest.warns(CVGLMWarning, match=f"held-out row 0. So a log loss.*{advice}"):
        result.report()
    with pytest.warns(CVGLMWarning) as caught:
        result.bootstrap(B=10, seed=2)
    assert advice in str(caught[0].message)
    assert cv_glm(*call, seed=1, **cured).report().held_out["logloss"] < 1


def test_a_limit_that_no_row_contradicts_leaves_the_report_quiet(patients):
    with pytest.warns(CVGLMWarning, match="12 held-out predictions are at a limit"):
        result = cv_glm(
            patients.assign(y=patients.y.mask(patients.index == 0, 1)),
            "y ~ stage",
            "binomial",
            5,
            seed=1,
        )
    assert np.isfinite(result.report().held_out["logloss"])


def test_a_term_for_the_groups_or_the_times_is_not_called_an_identifier(patients):
    with pytest.raises(CVGLMError, match="held out whole.*strata="):
        cv_glm(patients, "x ~ stage", groups="stage")
    assert cv_glm(patients, "x ~ stage", K=3, strata="stage").n == 60
    with pytest.raises(CVGLMError, match=r"held out whole.*a trend"):
        years = RollingOrigin(2, time=patients.date.dt.year)
        cv_glm(patients, "x ~ factor(date.dt.year)", folds=years)
    with pytest.raises(CVGLMError, match="identifiers"):
        cv_glm(patients, "x ~ factor(date)", K=3)


@pytest.mark.parametrize(
    ("term", "advice", "cured"),
    [
        ("months(date)", "x.dt.month", "factor(date.dt.month)"),
        ("format(date, '%m')", "x.dt.month", "factor(date.dt.month)"),
        ("impute(x)", "ifelse", "ifelse(is.na(x), median(x), x)"),
    ],
)
def test_a_function_that_is_lacking_gets_our_spelling(patients, term, advice, cured):
    patients.loc[3, "x"] = np.nan
    with pytest.raises(CVGLMError, match=advice):
        cv_glm(patients, f"y ~ {term}")
    assert cv_glm(patients, f"y ~ {cured}").n == 60


def test_a_report_does_not_wait_for_pairs_that_turn_out_slow(patients, monkeypatch):
    result = cv_glm(patients, "y ~ I(x > mean(x))", "binomial", method="naive")
    for clock in ("monotonic", "process_time"):
        monkeypatch.setattr(limit, clock, itertools.count(step=2).__next__)
    with pytest.warns(CVGLMWarning, match="no held-out 'auc'.*K=10"):
        report = result.report()
    assert report.held_out.isna().tolist() == [name == "auc" for name in report.index]


def test_a_long_term_keeps_its_function_and_its_variable_in_a_plot():
    text = plain_text("log(ifelse(is.na(copper), median(copper), copper))", 32, 1)
    assert text.startswith("log(") and text.endswith("copper))") and len(text) == 32
