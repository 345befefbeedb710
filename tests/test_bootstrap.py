"""``bootstrap``: metrics corrected for optimism."""

import numpy as np
import pandas as pd
import pytest
from problems import quietly, simulate

from cvglm import (
    CVGLMError,
    CVGLMWarning,
    Holdout,
    RollingOrigin,
    RRandom,
    compare_degrees,
    compare_models,
    cv_glm,
)
from cvglm._splits import resamples


def mse_optimism(data, y, fit_to, drawn):
    """The definition, where ``fit_to(resample)`` gives something that predicts."""
    gaps = []
    for rows in drawn:
        resample = data.iloc[rows]
        errors = (data[y] - fit_to(resample).predict(data)).to_numpy() ** 2
        gaps.append(errors[rows].mean() - errors.mean())
    return np.mean(gaps)


def r_draws(n, count, seed=1):
    stream = RRandom(seed)
    return [stream.sample(n, replace=True) - 1 for _ in range(count)]


@pytest.mark.parametrize("method", ["auto", "naive"])
def test_a_logistic_model_has_the_digits_of_rms(birthwt, method):
    result = cv_glm(birthwt, "low ~ age + lwt + smoke + ui", "binomial", 3, seed=1, method=method)
    table = result.bootstrap(50, seed=1)
    expected = [[0.6726206, 0.635231005], [1, 0.800573489], [0.199366765, 0.214983092]]
    found = table.loc[["auc", "calibration_slope", "brier"], ["apparent", "corrected"]]
    np.testing.assert_allclose(found, expected, rtol=1e-7)
    np.testing.assert_allclose(table.apparent, result.report().training, atol=1e-9)


def test_a_linear_model_has_the_digits_of_rms(birthwt):
    table = cv_glm(birthwt, "bwt ~ age + lwt + smoke").bootstrap(50, seed=1)
    found = table.corrected[["r2", "mse", "calibration_slope"]]
    np.testing.assert_allclose(found, [0.031576715, 511727.211732492, 0.868480291], rtol=1e-7)


def test_knots_are_learned_from_the_resample_with_its_repeats(birthwt):
    table = cv_glm(birthwt, "ftv ~ ns(lwt, 3)", "poisson", 3, seed=1).bootstrap(30, seed=1)
    # From a loop over glm() in R.
    np.testing.assert_allclose(table.optimism[["mse", "nll"]], [-0.078677225, -0.037392432])


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ a * g", "gaussian", {"weights": "w", "offset": "o"}),
        ("y ~ poly(a, 2) + b", "binomial", {"threshold": 0.4, "score_weights": "w"}),
        ("y ~ g", "binomial", {}),
        ("cbind(y * w, 3) ~ a", "binomial", {"threshold": 0.2}),
        ("y ~ a + g", "poisson", {"ridge": 2, "exposure": "w"}),
        ("y ~ a + b", "negbin", {}),
        ("y ~ a + g", "Gamma(link=log)", {"groups": "team", "weights": np.arange(90) % 4}),
    ],
)
def test_the_shortcut_agrees_with_separate_fits(formula, family, options):
    data = simulate(np.random.default_rng(2), family, 90)
    fast, naive = (
        quietly(cv_glm(data, formula, family, 3, seed=1, method=method, **options).bootstrap, 12, 1)
        for method in ("auto", "naive")
    )
    assert fast.notna().all(axis=None)
    pd.testing.assert_frame_equal(fast, naive, rtol=1e-6, atol=1e-7)


def test_a_probability_at_the_threshold_is_not_a_success():
    data = pd.DataFrame({"g": np.arange(48) % 2, "y": np.arange(48) % 24 < np.tile([10, 14], 24)})
    gaps = []
    for rows in r_draws(48, 30):
        is_predicted = data.g.map(data.iloc[rows].groupby("g").y.mean()) > 0.5
        gaps.append(is_predicted[rows[data.y[rows]]].mean() - is_predicted[data.y].mean())
    table = quietly(cv_glm(data, "y ~ g", "binomial").bootstrap, 30, seed=1)
    assert table.optimism["sensitivity"] == pytest.approx(np.mean(gaps))


def test_groups_are_resampled_whole(auto):
    groups = [np.flatnonzero(auto.year == year) for year in np.unique(auto.year)]
    drawn = [np.concatenate([groups[k] for k in own]) for own in r_draws(len(groups), 4)]
    expected = mse_optimism(auto, "mpg", lambda rows: cv_glm(rows, "mpg ~ weight"), drawn)
    table = cv_glm(auto, "mpg ~ weight", groups="year").bootstrap(4, seed=1)
    assert table.optimism["mse"] == pytest.approx(expected)


@pytest.mark.parametrize("splits", [{}, {"K": 4}, {"folds": Holdout(0.5)}])
def test_a_nested_result_compares_on_each_resample_with_copies_together(auto, splits):
    def compare(rows):
        groups = rows.index.to_numpy() if rows.index.has_duplicates else None
        formula = "mpg ~ poly(horsepower, {degree})"
        return compare_degrees(rows, formula, [1, 2, 3, 6], seed=3, groups=groups, **splits)

    data, drawn = auto[:80], r_draws(80, 6)
    assert len({compare(data.iloc[rows]).best for rows in drawn}) > 1
    table = compare(data).nested(K=2, seed=1).bootstrap(6, seed=1)
    assert table.optimism["mse"] == pytest.approx(mse_optimism(data, "mpg", compare, drawn))


def test_a_nested_result_has_the_metrics_that_suit_every_candidate(quine):
    candidates = {
        "poisson": {"formula": "Days ~ Eth + Age", "family": "poisson"},
        "quasi": {"formula": "Days ~ Eth + Age + Sex + Lrn", "family": "quasipoisson"},
    }
    nested = compare_models(quine, candidates, K=4, seed=1).nested(K=2, seed=1)
    assert nested.family.startswith("poisson")
    assert "nll" not in nested.bootstrap(3, seed=1).index


def test_seeds_blocks_and_workers(mtcars, monkeypatch):
    result = cv_glm(mtcars, "mpg ~ wt")
    table = result.bootstrap(20)
    monkeypatch.setattr(resamples, "_MOST_DRAWN", 7 * 32)
    parallel = cv_glm(mtcars, "mpg ~ wt", method="naive", n_jobs=2)
    for own in (result, parallel):
        pd.testing.assert_frame_equal(own.bootstrap(20, RRandom(table.attrs["seed"])), table)


def test_a_resample_that_lacks_a_level_is_left_out_as_in_rms(birthwt):
    formula = "bwt ~ lwt + factor(pmin(ftv, 4))"
    with pytest.warns(CVGLMWarning, match=r"1 of the 100 resamples .* term factor\(pmin"):
        table = cv_glm(birthwt, formula).bootstrap(100, seed=1)
    assert table.attrs["resamples"] == 99
    assert table.corrected["mse"] == pytest.approx(515626.839123676)


def test_skipping_scores_a_resample_on_the_rows_that_it_can_predict(mtcars):
    drawn = r_draws(32, 10)
    gaps = []
    for rows in drawn:
        resample = mtcars.iloc[rows]
        seen = mtcars[mtcars.carb.isin(resample.carb)]
        means = resample.groupby("carb").mpg.mean()
        own, original = (((d.mpg - d.carb.map(means)) ** 2).mean() for d in (resample, seen))
        gaps.append(own - original)
    table = cv_glm(mtcars, "mpg ~ factor(carb)", unseen="skip").bootstrap(10, seed=1)
    assert table.optimism["mse"] == pytest.approx(np.mean(gaps))


def test_too_many_resamples_without_a_fit_are_refused():
    data = pd.DataFrame({"y": np.sin(np.arange(40)), "g": np.arange(40) // 2})
    with pytest.raises(CVGLMError, match="too many to leave out.*Merge rare levels"):
        cv_glm(data, "y ~ factor(g)").bootstrap(20, seed=1)


def test_a_resample_that_the_formula_refuses_is_left_out():
    data = pd.DataFrame({"y": np.sin(np.arange(30)), "x": [0] * 28 + [1, 1]})
    with pytest.warns(CVGLMWarning, match="resamples cannot be scored.*scale"):
        table = cv_glm(data, "y ~ scale(x)").bootstrap(30, seed=1)
    assert table.attrs["resamples"] == sum(rows.max() > 27 for rows in r_draws(30, 30))


def test_separation_and_undefined_metrics_are_named(mtcars):
    result = cv_glm(mtcars, "am ~ wt", "binomial")
    with pytest.warns(CVGLMWarning) as caught:
        table = result.bootstrap(40, seed=1)
    separation, gaps = (str(warning.message) for warning in caught)
    assert "separated in" in separation
    assert "'calibration_slope' on" in gaps
    assert table.notna().all(axis=None)


def test_a_metric_that_most_resamples_lack_has_no_optimism():
    data = pd.DataFrame({"y": [0, 1] * 10 + [1]})
    result = cv_glm(data, "y ~ 1", "binomial", threshold=0.523)  # just below the fit on all rows
    with pytest.warns(CVGLMWarning, match="'precision' on"):
        table = result.bootstrap(9, seed=13)
    assert table.loc["precision"].isna().tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"B": 0}, "B must be a whole number"),
        ({}, {"B": 10**9}, "B can be at most"),
        ({}, {"seed": "one"}, "seed must be"),
        ({"folds": RollingOrigin(20)}, {}, "forward in time"),
    ],
)
def test_refusals(mtcars, options, arguments, message):
    with pytest.raises(CVGLMError, match=message):
        cv_glm(mtcars, "mpg ~ wt", **options).bootstrap(**arguments)
