"""Each plot of a result draws the numbers that the result gives."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from cvglm import CVGLMError, Holdout, RollingOrigin, compare_models, cv_glm

BIRTHS = "low ~ age + lwt + smoke + ht"


def drawn(result, kind=None):
    return result.plot(Figure().subplots(), kind)


def legend(ax):
    return "\n".join(t.get_text() for t in [ax.get_legend().get_title(), *ax.get_legend().texts])


def curve(ax):
    return ax.lines[0].get_xydata().T


def band(ax):
    """Its lower and upper edges, at the curve's points."""
    corners = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1]
    return corners.min().to_numpy(), corners.max().to_numpy()


def area(ax):
    x, y = curve(ax)
    return np.diff(x) @ (y[1:] + y[:-1]) / 2


@pytest.fixture
def claims():
    return pd.read_csv("data/claims.csv")


@pytest.fixture
def series():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=400), "day": pd.date_range("2020", periods=400)})
    return data.assign(y=data.x + rng.normal(size=400), year=1990 + np.arange(400) // 20)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"K": 5, "seed": 1},
        {"K": 5, "seed": 1, "repeats": 3, "score_weights": "lwt"},
        {"folds": Holdout(0.7), "seed": 1, "repeats": 4},
        {"folds": RollingOrigin(2, time="race")},
        {"score_weights": "lwt"},
    ],
)
@pytest.mark.parametrize("formula", [BIRTHS, "low ~ smoke + ht"])
def test_the_area_under_the_roc_curve_is_the_score(birthwt, formula, options):
    result = cv_glm(birthwt, formula, "binomial", **options)
    ax = drawn(result, "roc")
    assert area(ax) == pytest.approx(result.score("auc"), abs=1e-9)
    assert f"AUC {result.score('auc'):.3f}" in legend(ax)


def test_the_roc_curve_of_one_split_is_scikit_learns(birthwt):
    result = cv_glm(birthwt, "low ~ smoke + ht + ui", "binomial", folds=Holdout(90), seed=1)
    frame = result.to_frame()
    theirs = np.column_stack(roc_curve(frame.observed, frame.prediction.round(9))[:2])
    ours = curve(drawn(result, "roc")).T
    assert np.abs(theirs[:, None] - ours).sum(axis=2).min(axis=1).max() < 1e-12


def test_no_predictors_give_the_diagonal_under_leave_one_out(birthwt):
    x, y = curve(drawn(cv_glm(birthwt, "low ~ 1", "binomial"), "roc"))
    np.testing.assert_allclose(y, x, atol=1e-12)


@pytest.mark.parametrize("kind", ["roc", "calibration", "lift"])
def test_grouped_trials_are_drawn_as_their_rows_would_be(birthwt, kind):
    birthwt = birthwt.assign(is_training=np.arange(189) % 2 == 0)
    cells = birthwt.groupby(["is_training", "race", "smoke"]).low.agg(["sum", "size"]).reset_index()
    options = {"family": "binomial", "folds": Holdout("is_training")}
    by_row = drawn(cv_glm(birthwt, "low ~ race + smoke", **options), kind)
    by_cell = drawn(cv_glm(cells, "cbind(sum, size - sum) ~ race + smoke", **options), kind)
    assert legend(by_cell) == legend(by_row)
    if kind == "lift":
        assert by_cell.lines[-1].get_ydata()[0] == pytest.approx(by_row.lines[-1].get_ydata()[0])
    elif kind == "roc":
        corners = (np.unique(curve(ax).round(9), axis=1) for ax in (by_cell, by_row))
        np.testing.assert_allclose(*corners)
    else:
        heights = [ax.patches[0].get_data().values for ax in (by_cell, by_row)]
        np.testing.assert_allclose(*heights)


def test_a_long_roc_curve_is_thinned():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=40_000)})
    data["y"] = data.x + rng.logistic(size=40_000) > 0
    result = cv_glm(data, "y ~ x", "binomial", K=2, seed=1)
    ax = drawn(result, "roc")
    assert len(curve(ax)[0]) <= 4000
    assert area(ax) == pytest.approx(result.score("auc"), abs=1e-4)


def test_calibration_shows_the_scores(birthwt):
    result = cv_glm(birthwt, BIRTHS, "binomial", K=5, seed=1, repeats=2, score_weights="lwt")
    ax = drawn(result)
    assert f"Slope {result.score('calibration_slope'):.3f}" in legend(ax)
    assert f"AUC {result.score('auc'):.3f}" in legend(ax)
    assert ax.get_xlabel() == "Held-out prediction of low = 1"


def test_a_small_calibration_curve_is_the_logistic_regression(mtcars):
    result = cv_glm(mtcars, "vs ~ wt", "binomial")
    logit = sm.families.links.Logit()
    X = sm.add_constant(logit(result.predictions))
    fit = sm.GLM(mtcars.vs, X, sm.families.Binomial()).fit()
    x, y = curve(drawn(result))
    np.testing.assert_allclose(y, fit.predict(sm.add_constant(logit(x))), rtol=1e-6)


def test_the_curve_finds_a_miscalibration_and_its_band_covers_it():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(-1, 2, 5000)})
    data["y"] = rng.poisson(np.exp(data.x + 0.3 * data.x**2))
    result = cv_glm(data, "y ~ x", "poisson", folds=Holdout(2500), seed=1)
    ax, (a, b) = drawn(result), result.fold_fit(1).params
    (predicted, smoothed), (low, high) = curve(ax), band(ax)
    x = (np.log(predicted) - a) / b
    truth = np.exp(x + 0.3 * x**2)
    assert np.mean((low < truth) & (truth < high)) > 0.8
    assert np.mean((low < predicted) & (predicted < high)) < 0.3
    np.testing.assert_allclose(smoothed, truth, rtol=0.2)
    assert ax.get_xscale() == ax.get_yscale() == "log"


@pytest.mark.parametrize("kind", ["calibration", "lift"])
def test_repeats_and_copied_rows_add_no_information(birthwt, kind):
    def width(data, **options):
        ax = drawn(cv_glm(data, BIRTHS, "binomial", K=10, seed=1, **options), kind)
        if kind == "lift":
            return np.mean([np.ptp(bar[:, 1]) for bar in ax.collections[0].get_segments()])
        return np.mean(np.diff(band(ax), axis=0))

    copies = pd.concat([birthwt] * 9).reset_index(names="mother")
    assert width(birthwt, repeats=9) > 0.55 * width(birthwt)  # a third, if they counted
    assert width(copies, groups="mother") > 0.55 * width(birthwt)


@pytest.mark.parametrize("kind", ["calibration", "lift"])
def test_leave_one_out_does_not_sort_identical_rows_by_their_outcome(birthwt, kind):
    _, y = curve(drawn(cv_glm(birthwt, "low ~ smoke", "binomial"), kind))
    np.testing.assert_allclose(y[[0, -1]], birthwt.groupby("smoke").low.mean())
    _, y = curve(drawn(cv_glm(birthwt, "low ~ 1", "binomial"), kind))
    np.testing.assert_allclose(y, [birthwt.low.mean()])


def test_separated_outcomes_get_points_and_no_curve():
    data = pd.DataFrame({"x": np.r_[-30:-10, 10:30], "y": np.repeat([0, 1], 20)})
    ax = drawn(cv_glm(data, "y ~ x", "binomial", K=4, seed=1, strata="y", ridge=5))
    np.testing.assert_array_equal(curve(ax)[1], [0, 1])


def test_a_wild_prediction_is_counted_and_not_drawn(auto):
    auto.loc[0, "weight"] = 1e5
    ax = drawn(cv_glm(auto, "mpg ~ weight"), "calibration")
    assert ax.get_xlim()[0] > 0 and "1 prediction beyond" in ax.get_xlabel()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("Claims ~ Age + Group", {"exposure": "Holders"}),
        ("Claims ~ Age + Group + offset(log(Holders))", {}),
    ],
)
def test_lift_is_by_rate_and_exposure(claims, formula, options):
    result = cv_glm(claims, formula, "poisson", **options)
    ax = drawn(result, "lift")
    predicted, edges, _ = ax.patches[0].get_data()
    shares = np.diff(edges) / 100
    assert shares @ curve(ax)[1] == pytest.approx(claims.Claims.sum() / claims.Holders.sum())
    assert shares @ predicted == pytest.approx(result.predictions.sum() / claims.Holders.sum())
    assert np.all(np.diff(predicted) > 0) and predicted[-1] < 0.3


def test_lift_is_by_decile_of_the_score_weights(auto):
    data = auto.head(300).assign(counts=np.arange(300) < 200)
    result = cv_glm(data, "mpg ~ weight + acceleration", score_weights=data.counts * 1.0)
    frame = result.to_frame()[data.counts]
    deciles = frame.groupby(pd.qcut(frame.prediction, 10), observed=True)["observed"]
    ax = drawn(result, "lift")
    np.testing.assert_allclose(curve(ax)[1], deciles.mean())
    bars = [np.ptp(bar[:, 1]) / 2 for bar in ax.collections[0].get_segments()]
    np.testing.assert_allclose(bars, deciles.sem())


@pytest.mark.parametrize(
    ("family", "is_calibration"),
    [("gaussian", False), ("poisson", True), ("negbin", True), ("Gamma(link=log)", True)],
)
def test_the_default_suits_the_family(quine, family, is_calibration):
    ax = drawn(cv_glm(quine, "I(Days + 1) ~ .", family, K=5, seed=1))
    assert (ax.get_ylabel() == "Observed mean") == is_calibration


@pytest.mark.parametrize("kind", ["calibration", "roc", "lift", "predictions"])
def test_nested_results_and_users_text(birthwt, kind):
    data = birthwt.assign(**{"$^^$": birthwt.low.map({0: r"$\a$", 1: r"$\b$"})})
    comparison = compare_models(data, ["`$^^$` ~ lwt", "`$^^$` ~ 1"], "binomial", K=3, seed=1)
    ax = drawn(comparison.nested(3, seed=1), kind)
    ax.figure.draw_without_rendering()
    assert ax.get_title().startswith("Nested 3-fold")


def test_predictions_are_on_the_x_axis(auto):
    result, given = cv_glm(auto, "mpg ~ weight"), Figure().subplots()
    assert result.plot(given) is given
    np.testing.assert_allclose(given.collections[0].get_offsets().T, [result.predictions, auto.mpg])


def test_a_slow_auc_is_left_out_of_the_calibration_plot(birthwt):
    text = legend(drawn(cv_glm(birthwt, "low ~ lwt", "binomial", method="naive")))
    assert "Slope" in text and "AUC" not in text


def test_each_year_has_its_error(series):
    result = cv_glm(series, "y ~ x", cost="rmse", folds=RollingOrigin(5, 3, 1, time="year"))
    by_year = result.to_frame().groupby("time").loss.mean() ** 0.5
    np.testing.assert_allclose(curve(drawn(result)), [by_year.index, by_year])


def test_errors_over_time_have_score_weights_and_own_costs(series):
    options = {"folds": RollingOrigin(5, time="year"), "score_weights": series.x**2}

    def own(y, mu, weights):
        return np.average(np.abs(y - mu), weights=weights)

    named, function = (cv_glm(series, "y ~ x", cost=cost, **options) for cost in ("mae", own))
    frame = named.to_frame().assign(w=series.x**2).eval("total = w * loss").groupby("time").sum()
    for result in (named, function):
        np.testing.assert_allclose(curve(drawn(result))[1], frame.total / frame.w)


def test_many_periods_are_pooled_on_an_axis_of_dates(series):
    result = cv_glm(series.set_index("day"), "y ~ x", folds=RollingOrigin(100))
    ax = drawn(result)
    expected = result.to_frame().loss.to_numpy().reshape(60, 5).mean(axis=1)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), expected)
    assert ax.lines[0].get_xdata()[0] == series.day[102] and ax.get_xlabel() == "day"


def test_refusals(auto, birthwt):
    result = cv_glm(auto, "mpg ~ weight")
    for arguments, message in [
        ((None, "roc"), "binary response"),
        ((None, "time"), "RollingOrigin"),
        ((None, "lifts"), "Did you mean 'lift'"),
        (("lift",), "kind='roc'"),
    ]:
        with pytest.raises(CVGLMError, match=message):
            result.plot(*arguments)
    with pytest.raises(CVGLMError, match="one class"):
        cv_glm(birthwt, BIRTHS, "binomial", groups="age").plot(kind="roc")


def test_periods_that_are_text_keep_their_names(series):
    months = series.day.dt.strftime("%Y-%m")
    ax = drawn(cv_glm(series, "y ~ x", folds=RollingOrigin(6, time=months)))
    assert ax.xaxis.get_major_formatter()(ax.lines[0].get_xdata()[0], 0) == "2020-07"


def test_a_score_over_time_has_enough_rows_for_each_point(series):
    result = cv_glm(series, "y ~ x", cost="r2", folds=RollingOrigin(100))
    first = result.to_frame().head(30)
    expected = 1 - np.mean((first.observed - first.prediction) ** 2) / first.observed.var(ddof=0)
    assert curve(drawn(result))[1][0] == pytest.approx(expected)


def test_a_spike_in_time_brings_a_log_scale(series):
    options = {"formula": "y ~ x", "folds": RollingOrigin(100)}
    assert drawn(cv_glm(series, **options)).get_yscale() == "linear"
    series.loc[399, "y"] = 100
    assert drawn(cv_glm(series, **options)).get_yscale() == "log"
