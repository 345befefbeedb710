"""``predict``: means at new rows, and jackknife+ intervals around them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from problems import quietly, simulate

from cvglm import CVGLMError, CVGLMWarning, Holdout, RollingOrigin, compare_degrees, cv_glm
from cvglm._validation import split_means

NEW = pd.DataFrame({"horsepower": [50, 120, 260]}, index=["a", "b", "c"])


def by_definition(result, new, level, rank=None):
    """The limits from each fold's statsmodels fit, with a full sort."""
    table = result.to_frame().dropna(subset="prediction")
    means = {k: np.asarray(result.fold_fit(k).predict(new)) for k in table.fold.unique()}
    at_new = np.array([means[k] for k in table.fold])
    residuals = (table.observed - table.prediction).abs().to_numpy()[:, None]
    rank = rank or int(np.ceil(level * (len(table) + 1)))
    low, high = np.sort(at_new - residuals, axis=0), np.sort(at_new + residuals, axis=0)
    return np.column_stack([low[-rank], high[rank - 1]])


def limits(result, new, level=0.8):
    return result.predict(new, level)[["low", "high"]].to_numpy()


@pytest.mark.parametrize(
    ("folds", "low", "high"),
    [
        (None, [30.373610828, 11.5118006, 5.334515927], [44.15300646, 25.16008637, 18.9828017]),
        (
            np.arange(392) % 8,
            [30.425119913, 11.59970526, 5.128204857],
            [44.00185941, 25.23687845, 19.11531059],
        ),
    ],
)
def test_intervals_are_those_of_refits_in_r(auto, folds, low, high):
    result = cv_glm(auto, "mpg ~ ns(horsepower, 3)", "Gamma(link=log)", folds=folds)
    expected = {"prediction": [37.21798896, 18.33656217, 12.16701846], "low": low, "high": high}
    pd.testing.assert_frame_equal(
        result.predict(NEW, interval=0.9), pd.DataFrame(expected, NEW.index), rtol=1e-7
    )


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ a * g", "gaussian", {}),
        ("y ~ a + I(a^2) + I(a^3) + scale(b)", "poisson", {}),
        ("y ~ ns(a, 3) + scale(b)", "binomial", {}),
        ("y ~ a + g", "negbin", {"K": 10, "seed": 1}),
        ("y ~ scale(a) + g", "gaussian", {"ridge": 3, "K": 5, "seed": 1}),
        ("y ~ a + g", "poisson", {"ridge": 3, "weights": np.arange(60) % 3 + 1}),
        ("y ~ poly(a, 2) + g", "Gamma", {"groups": np.arange(60) // 4}),
        ("y ~ a + I(a^2)", "poisson", {"folds": Holdout(0.6), "seed": 1}),
        ("y ~ poly(a, 2)", "gaussian", {"folds": [(range(5, 40), range(40, 60))]}),
    ],
)
def test_every_path_follows_the_definition(formula, family, options):
    data = simulate(np.random.default_rng(4), family, 70)
    data, new = data[:60], data[60:]
    result = quietly(cv_glm, data, formula, family, **options)
    naive = quietly(cv_glm, data, formula, family, method="naive", **options)
    np.testing.assert_allclose(result.predict(new), result.fit.predict(new), rtol=1e-7)
    np.testing.assert_allclose(limits(result, new), limits(naive, new), atol=1e-6)
    np.testing.assert_allclose(limits(result, new), by_definition(result, new, 0.8), atol=1e-6)


def test_a_split_that_empties_a_level_predicts_its_limit():
    rng = np.random.default_rng(1)
    x = rng.normal(size=320)
    data = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(x / 2)), "g": "common"})
    data.loc[:3, "g"], data.loc[:3, "y"] = "rare", [0, 0, 0, 9]
    result = quietly(cv_glm, data, "y ~ x + g", "poisson")
    # Without the 9 the level's mean is zero, however far out x is, and the residual is 9.
    low = result.predict({"x": 80, "g": "rare"}, 0.996).low
    assert low.tolist() == pytest.approx([-9])


def test_repeats_are_averaged(auto):
    result = cv_glm(auto, "mpg ~ horsepower", K=4, seed=1, repeats=2)
    each = [cv_glm(auto, "mpg ~ horsepower", folds=result.folds[k]) for k in result.folds]
    np.testing.assert_allclose(limits(result, NEW), np.mean([limits(r, NEW) for r in each], axis=0))


def test_a_row_that_is_held_out_often_counts_once(auto):
    result = cv_glm(auto[:12], "mpg ~ horsepower", folds=Holdout(6), repeats=8, seed=1)
    np.testing.assert_allclose(limits(result, NEW), by_definition(result, NEW, 0.8, rank=11 * 4))
    with pytest.raises(CVGLMError, match="needs 19 held-out rows, and there are 12"):
        result.predict(NEW, 0.95)


def test_rows_without_weight_offer_no_interval(auto):
    weighted = cv_glm(auto, "mpg ~ horsepower", weights=(auto.index >= 100) * 1.0)
    np.testing.assert_allclose(
        limits(weighted, NEW), limits(cv_glm(auto[100:], "mpg ~ horsepower"), NEW)
    )


def test_a_forecast_interval_is_the_fit_on_all_rows_with_past_errors(auto):
    result = cv_glm(auto, "mpg ~ horsepower", folds=RollingOrigin(293))
    table = result.to_frame()
    margin = np.sort((table.observed - table.prediction).abs())[80 - 1]
    expected = result.predict(NEW).to_numpy()[:, None] + [-margin, margin]
    np.testing.assert_allclose(limits(result, NEW), expected)


def test_a_nested_result_uses_each_splits_own_pick(mtcars):
    comparison = compare_degrees(mtcars, "mpg ~ poly(hp, {degree})", [2, 3, 4])
    nested, new = comparison.nested(K=8, seed=1), mtcars[:3]
    assert nested.picks.nunique() > 1
    np.testing.assert_allclose(nested.predict(new), comparison.predict(new))
    np.testing.assert_allclose(limits(nested, new), by_definition(nested, new, 0.8))


def test_blocks_of_new_rows_and_workers_change_nothing(auto, monkeypatch):
    options = {"family": "poisson", "K": 4, "seed": 1, "exposure": "weight"}
    expected = limits(cv_glm(auto, "cylinders ~ ns(mpg, 2)", **options), auto[:25])
    monkeypatch.setattr(split_means, "_MOST_KEPT", 40)
    result = cv_glm(auto, "cylinders ~ ns(mpg, 2)", n_jobs=2, **options)
    np.testing.assert_allclose(limits(result, auto[:25]), expected)
    np.testing.assert_allclose(by_definition(result, auto[:25], 0.8), expected)


def test_one_row_may_be_a_dict_and_a_gap_gives_nan(auto):
    result = cv_glm(auto, "mpg ~ horsepower")
    table = result.predict({"horsepower": [120, None]}, 0.9)
    pd.testing.assert_frame_equal(result.predict({"horsepower": 120}, 0.9), table[:1])
    assert table.loc[1].isna().all()
    assert result.predict(NEW[:0], 0.9).shape == (0, 3)


def test_a_level_that_too_many_splits_lack_has_no_limits(auto):
    data = auto.assign(g=np.where(auto.index < 3, "rare", "common"))
    result = quietly(cv_glm, data, "mpg ~ weight + g", folds=auto.index // 98, unseen="skip")
    with pytest.warns(CVGLMWarning, match="unbounded at row 2,"):
        table = result.predict(data[2:4], 0.9)
    assert table.loc[2, ["low", "high"]].tolist() == [-np.inf, np.inf]
    assert np.isfinite(table.loc[3]).all()
    assert np.isfinite(limits(result, data[2:4], 0.5)).all()


def test_warnings(auto):
    with pytest.warns(CVGLMWarning, match="3 held-out groups, and a level of 0.9 needs 9"):
        cv_glm(auto, "mpg ~ horsepower", groups="origin").predict(NEW, 0.9)
    result = cv_glm(auto, "mpg ~ horsepower", "Gamma(link=identity)", K=4, seed=1)
    with pytest.warns(CVGLMWarning, match="not a valid Gamma mean at row 0"):
        result.predict({"horsepower": 1000})


@pytest.mark.parametrize(
    ("formula", "options", "new", "interval", "message"),
    [
        ("mpg ~ horsepower", {}, NEW, 90, "level between 0 and 1"),
        ("mpg ~ horsepower", {}, NEW, True, "level between 0 and 1"),
        ("mpg ~ horsepower", {}, NEW, 0.998, "needs 499 held-out rows"),
        ("mpg ~ horsepower", {}, [[1, 120]], None, "new must be a table"),
        ("mpg ~ horsepower", {"offset": np.ones(392)}, NEW, None, "a column's name"),
        ("mpg ~ horsepower", {"offset": "year"}, NEW, None, "the column 'year'"),
        ("mpg ~ log(horsepower)", {}, {"horsepower": 0}, None, "is infinite"),
        ("mpg ~ factor(origin)", {}, {"origin": 7}, None, "has not seen: 7"),
        ("mpg ~ year + pmax(year, 90)", {}, {"year": 95}, None, "aliased columns"),
        ("scale(mpg) ~ horsepower", {"K": 4}, NEW, 0.9, "each split learns its own"),
        ("mpg ~ horsepower", {"folds": RollingOrigin(300, window=99)}, NEW, 0.9, "sliding window"),
    ],
)
def test_refusals(auto, formula, options, new, interval, message):
    with pytest.raises(CVGLMError, match=message):
        cv_glm(auto, formula, **options).predict(new, interval)


def test_predict_does_not_import_statsmodels():
    script = (
        "import sys, cvglm; d = {'x': range(12), 'y': [k % 5 for k in range(12)]};"
        "cvglm.cv_glm(d, 'y ~ x').predict(d, 0.9); sys.exit('statsmodels' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
