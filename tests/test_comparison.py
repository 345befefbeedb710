import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from problems import assert_same, quietly

from cvglm import (
    CVGLMError,
    CVGLMWarning,
    compare_degrees,
    compare_models,
    compare_penalties,
    compare_sizes,
    cv_glm,
)

TEMPLATE = "mpg ~ poly(horsepower, {degree})"


def test_table_is_separate_calls_on_the_same_folds(auto):
    comparison = compare_degrees(auto, TEMPLATE, range(1, 8), K=8)
    seed = comparison.results[1].seed
    singles = {d: cv_glm(auto, TEMPLATE.format(degree=d), K=8, seed=seed) for d in range(1, 8)}
    best = min(singles, key=lambda d: singles[d].delta.raw)
    assert comparison.best == best
    assert comparison.best_1se == 2
    for degree, single in singles.items():
        differences = single.to_frame().loss - singles[best].to_frame().loss
        expected = [*single.delta, single.se, differences.mean(), degree + 1]
        row = comparison.table.loc[degree]
        assert row.drop(["diff_se", "diff_low", "diff_high"]).tolist() == pytest.approx(expected)
        assert row.diff_se >= differences.sem()


def test_missing_values_are_dropped_jointly(airquality):
    models = {
        "wind": "Temp ~ ns(Wind, 3)",
        "ozone": {"formula": "Temp ~ Ozone", "family": "Gamma(link=log)"},
        "sun": {"formula": "Temp ~ Solar.R", "ridge": 1e4},
    }
    comparison, complete = compare_models(airquality, models), airquality.dropna()
    assert_same(comparison.results["wind"], cv_glm(complete, models["wind"]))
    assert_same(comparison.results["ozone"], cv_glm(complete, **models["ozone"]))
    assert_same(comparison.results["sun"], cv_glm(complete, **models["sun"]))
    assert comparison.results["wind"].n_dropped == 42


def test_a_row_that_one_candidate_skips_counts_for_none(mtcars):
    comparison = compare_models(mtcars, ["mpg ~ wt", "mpg ~ factor(carb)"], unseen="skip")
    assert [result.skipped.tolist() for result in comparison.results.values()] == [[29, 30]] * 2
    losses = cv_glm(mtcars, "mpg ~ wt").to_frame().loss.drop([29, 30])
    assert comparison.table.raw.iloc[0] == pytest.approx(losses.mean())


def test_simplest_prefers_the_stronger_penalty(auto):
    models = {ridge: {"formula": "mpg ~ weight + year", "ridge": ridge} for ridge in (0, 500, 1e9)}
    assert compare_models(auto, models).best_1se == 500


@pytest.mark.parametrize(
    ("models", "options", "words"),
    [
        (["mpg ~ weight", "log(mpg) ~ weight"], {}, "different responses"),
        (["mpg ~ weight", "mpg ~ wieght"], {}, "Candidate 'mpg ~ wieght' failed"),
        (["mpg ~ weight", "mpg ~ factor(weight)"], {}, r"Candidate 'mpg ~ factor\(weight\)'"),
        (["mpg ~ weight"] * 2, {}, "twice"),
        ([], {}, "nothing to compare"),
        ("mpg ~ weight", {}, "list of formulas"),
        (["mpg ~ weight"], {"sead": 1}, "Did you mean 'seed'"),
        ({"a": {"formula": "mpg ~ 1", "K": 3}}, {}, "share the folds"),
        (
            {"a": "mpg ~ 1", "b": {"formula": "mpg ~ 1", "family": "Gamma"}},
            {"cost": "deviance"},
            "different scales",
        ),
    ],
)
def test_refusals(auto, models, options, words):
    with pytest.raises(CVGLMError, match=words):
        compare_models(auto, models, **options)


def test_one_warning_names_the_candidates(mtcars):
    with pytest.warns(CVGLMWarning) as caught:
        compare_models(mtcars, {"a": "am ~ gear", "b": "am ~ wt + hp"}, "binomial", K=10, seed=1)
    assert sum("K has been set" in str(warning.message) for warning in caught) == 1
    assert any(str(warning.message).startswith("Candidate 'a'") for warning in caught)


@pytest.mark.parametrize("inner", [{}, {"K": 4, "seed": 3}])
def test_nested_is_the_loop(auto, inner):
    data = auto.iloc[::4]
    models = {
        "line": {"formula": "mpg ~ horsepower"},
        "spline": {"formula": "mpg ~ ns(horsepower, 2)"},
        "gamma": {"formula": "mpg ~ poly(horsepower, 2)", "family": "Gamma(log)"},
    }
    comparison = compare_models(data, models, **inner)
    result = comparison.nested(K=7, seed=5)
    assert result.folds.equals(cv_glm(data, "mpg ~ 1", K=7, seed=5).folds)
    raw, bias = 0, comparison.results[comparison.best].training_error
    for fold in range(1, 8):
        out = result.folds == fold
        singles = {name: quietly(cv_glm, data[~out], **m, **inner) for name, m in models.items()}
        pick = min(singles, key=lambda name: singles[name].delta.raw)  # noqa: B023
        squares = (data.mpg - singles[pick].fit.predict(data)) ** 2
        raw += out.mean() * squares[out].mean()
        bias -= out.mean() * squares.mean()
        assert result.picks[fold] == pick
        np.testing.assert_allclose(result.fold_fit(fold).params, singles[pick].fit.params)
    assert result.picks.nunique() > 1
    assert result.delta == pytest.approx((raw, raw + bias))
    assert pickle.loads(pickle.dumps(result)).picks.equals(result.picks)


def test_nested_leave_one_out_however_it_is_asked_for(mtcars):
    by_default, by_count = (
        compare_degrees(mtcars, "mpg ~ poly(wt, {degree})", [1, 2], K=K) for K in (None, 32)
    )
    assert_same(by_count.nested(4, seed=1), by_default.nested(4, seed=1))


def test_nested_keeps_groups_whole(auto):
    result = compare_degrees(auto, TEMPLATE, [1, 2], groups="year").nested(K=4, seed=1)
    assert result.folds.groupby(auto.year).nunique().max() == 1


def test_display_and_plot(auto):
    comparison = compare_models(auto, {"<i>a": "mpg ~ weight", "$b^^$": "mpg ~ 0", "c": "mpg ~ 1"})
    assert "<i>" not in comparison._repr_html_()
    assert "18.85161" in repr(comparison)
    ax = comparison.plot()
    ax.figure.canvas.draw()
    assert ax.get_xlim()[1] < 100  # the huge error is named at the edge
    assert [text.get_text() for text in ax.texts] == ["610 →"]
    degrees = compare_degrees(auto, TEMPLATE, range(1, 5))
    np.testing.assert_allclose(degrees.plot().lines[0].get_ydata().astype(float), degrees.table.raw)
    plt.close("all")


@pytest.mark.parametrize("grid", [np.array(3), 3, [], "123", np.ones((2, 2))])
def test_a_grid_must_be_a_sequence_of_numbers(auto, grid):
    for compare, formula, argument in [
        (compare_degrees, TEMPLATE, "degrees"),
        (compare_sizes, "mpg ~ weight + year", "sizes"),
        (compare_penalties, "mpg ~ weight + year", "lambdas"),
    ]:
        with pytest.raises(CVGLMError, match=f"{argument} must be numbers"):
            compare(auto, formula, **{argument: grid})
