"""Confidence intervals, and standard errors where test rows repeat or are ordered in time."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import stdtrit

from cvglm import CVGLMError, Holdout, RollingOrigin, compare_models, cv_glm

FORMULA = "y ~ a + b"


def sample(n, seed=0, errors=None):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    data["y"] = data.a + (rng.normal(size=n) if errors is None else errors(rng, n))
    data["z"] = (data.a + rng.logistic(size=n) > 0) * 1
    return data.assign(group=np.arange(n) // 5)


def squared_error(y, predictions):
    return np.mean((y - predictions) ** 2)


def other_row(comparison):
    return comparison.table.drop(comparison.best).iloc[0]


def changes_by_refitting(data, columns):
    """h[i, j]: the slope of j's held-out loss, times its move when i leaves a fit without j."""
    X, y = np.column_stack([np.ones(len(data)), data[columns]]), data.y.to_numpy()
    rows = np.arange(len(y))
    errors = np.array(
        [X[i] @ np.linalg.lstsq(X[rows != i], y[rows != i], rcond=None)[0] - y[i] for i in rows]
    )
    changes = np.zeros((len(y), len(y)))
    for j in rows:
        inverse = np.linalg.inv(X[rows != j].T @ X[rows != j])
        changes[rows != j, j] = 2 * errors[j] * (X @ inverse @ X[j] * errors)[rows != j]
    return errors**2, changes


@pytest.mark.parametrize("columns", [["a", "b", "c"], ["a", "c"]])
def test_diff_se_has_the_covariance_of_each_pair_of_rows(columns):
    data = sample(40)
    (losses, h), (other_losses, other_h) = (
        changes_by_refitting(data, own) for own in (["a", "b"], columns)
    )
    covariance = np.sum((h - other_h) * (h - other_h).T) / (40 * 39)
    assert covariance > 0
    row = other_row(compare_models(data, [FORMULA, "y ~ " + "+".join(columns)]))
    assert row.diff_se**2 == pytest.approx(np.var(losses - other_losses, ddof=1) / 40 + covariance)
    assert row.diff_low < row["diff"] - 1.96 * row.diff_se
    assert row.diff_high > row["diff"] + 1.96 * row.diff_se


def test_the_best_and_its_twin_differ_by_nothing():
    table = compare_models(sample(40), [FORMULA, "y ~ I(a + b) + b"]).table
    np.testing.assert_allclose(table[["diff", "diff_se", "diff_low", "diff_high"]], 0, atol=1e-7)


def test_a_higher_is_better_difference_keeps_its_sides():
    def minus(y, predictions):
        return -squared_error(y, predictions)

    data, columns = sample(60, errors=lambda r, n: r.exponential(size=n)), ["diff_low", "diff_high"]
    lower, higher = (
        other_row(compare_models(data, ["y ~ 1", FORMULA], cost=cost))[columns]
        for cost in (squared_error, minus)
    )
    np.testing.assert_allclose(lower, higher)


SCHEMES = [
    {},
    {"K": 5, "repeats": 2},
    {"groups": "group"},
    {"folds": Holdout(0.6), "repeats": 4},
    {"folds": RollingOrigin(40, horizon=4, step=2)},
]


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("cost", ["mse", "misclass", squared_error])
def test_interval_does_not_depend_on_the_method(scheme, cost):
    options = {"cost": cost, "seed": 1, "adjust": False, **scheme}
    fast, naive = (
        cv_glm(sample(60), "z ~ scale(a) + b", "binomial", method=method, **options)
        for method in ("auto", "naive")
    )
    low, high = fast.ci()
    assert (low, high) == pytest.approx(naive.ci(), rel=1e-5)
    assert low < fast.delta.raw - 1.9 * fast.se or low == 0
    assert high > fast.delta.raw + 1.96 * fast.se


def test_equal_contributions_give_an_interval_that_does_not_depend_on_rounding():
    fast, naive = (cv_glm(sample(50), "y ~ 1", cost="r2", method=m) for m in ("auto", "naive"))
    assert fast.se < 1e-12
    assert fast.ci() == pytest.approx(naive.ci())


def test_calibration_allows_for_the_smaller_training_sets():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 31))).add_prefix("x")
    data["x0"] += data.x1
    slope = cv_glm(data, "x0 ~ .", K=2, seed=1).report().loc["calibration_slope"]
    # Half of the rows overfit twice as much, so the final fit's slope is about halfway to 1.
    assert (slope.low + slope.high) / 2 > slope.held_out + (1 - slope.held_out) / 5


def test_levels_nest_and_bad_ones_are_refused():
    result = cv_glm(sample(50), FORMULA)
    lows, highs = np.transpose([result.ci(level) for level in (0.5, 0.9, 0.99, 0.999999)])
    assert (np.diff(lows) < 0).all() and (np.diff(highs) > 0).all() and lows[-1] == 0
    with pytest.raises(CVGLMError, match="level"):
        result.ci(95)


def test_interval_follows_the_scale_of_the_metric():
    data = sample(50)
    result = cv_glm(data, FORMULA)
    report, ends = result.report(), np.array(result.ci())
    np.testing.assert_allclose(cv_glm(data, FORMULA, cost="rmse").ci(), np.sqrt(ends))
    np.testing.assert_allclose(report.loc["rmse", ["low", "high"]], np.sqrt(ends))
    np.testing.assert_allclose(cv_glm(data.assign(y=data.y * 1e60), FORMULA).ci(), ends * 1e120)


def test_a_function_gets_the_interval_of_the_same_named_cost():
    data = sample(100, errors=lambda rng, n: rng.exponential(size=n))
    named, own = (cv_glm(data, FORMULA, cost=cost).ci() for cost in ("mse", squared_error))
    np.testing.assert_allclose(own, named, rtol=0.01)


def test_a_few_losses_with_no_skew_still_get_a_longer_upper_margin():
    squares = np.arange(1.0, 9.0)
    data = pd.DataFrame({"y": np.sqrt(squares), "zero": 0.0})
    result = cv_glm(data, "y ~ 0 + offset(zero)")
    (low, high), raw = result.ci(), result.delta.raw
    assert raw - low == pytest.approx(stdtrit(7, 0.975) * result.se)
    assert high - raw > 1.5 * (raw - low)


def test_a_perfect_rate_is_not_certain():
    data = pd.DataFrame({"x": np.r_[np.arange(30), 100 + np.arange(10)], "z": [0] * 30 + [1] * 10})
    with pytest.warns(match="separat"):
        report = cv_glm(data, "z ~ x", "binomial").report()
    for name, count in {"sensitivity": 10, "specificity": 30}.items():
        assert report.loc[name, ["low", "high"]].tolist() == pytest.approx(
            [0.025 ** (1 / count), 1]
        )


def test_one_split_of_a_function_has_no_interval():
    result = cv_glm(sample(50), FORMULA, folds=Holdout(0.5), seed=1, cost=squared_error)
    assert np.isnan([result.se, *result.ci()]).all()


def test_a_function_gets_no_prediction_outside_their_range():
    data, seen = sample(50), []
    result = cv_glm(data, FORMULA, K=5, seed=1, cost=lambda y, p: seen.append(p) or np.mean(y * p))
    seen.clear()
    result.ci()
    assert result.predictions.min() <= np.min(seen) < np.max(seen) <= result.predictions.max()


def coverage(results_and_truths):
    return np.mean([low <= truth <= high for (low, high), truth in results_and_truths])


def test_coverage_with_skewed_errors():
    def trial(seed):
        data = sample(60, seed, lambda rng, n: rng.exponential(size=n) - 1)
        return cv_glm(data, FORMULA).ci(), 1 + 3 / 56  # the mean true error, which varies little

    assert coverage(map(trial, range(200))) > 0.92


def test_coverage_with_small_training_sets_and_many_predictors():
    def trial(seed):
        values = np.random.default_rng(seed).normal(size=(80, 21))
        X, y = np.column_stack([np.ones(80), values[:, 1:]]), values[:, 0]
        beta = np.linalg.lstsq(X, y, rcond=None)[0]
        data = pd.DataFrame(values).add_prefix("x")
        return cv_glm(data, "x0 ~ .", K=2, seed=seed).ci(), 1 + beta @ beta

    assert coverage(map(trial, range(100))) > 0.92


def persistent(rng, n):
    return lfilter([1], [1, -0.9], rng.normal(size=n + 50))[50:]


@pytest.mark.parametrize(
    ("errors", "options"),
    [
        (None, {"folds": Holdout(0.7), "repeats": 10}),
        (None, {"folds": Holdout(0.7), "repeats": 10, "cost": squared_error}),
        (None, {"folds": RollingOrigin(100, horizon=8, step=2)}),
        (persistent, {"folds": RollingOrigin(100), "cost": "mae"}),
        (persistent, {"folds": RollingOrigin(100, horizon=5), "cost": squared_error}),
        (
            lambda rng, n: rng.normal(size=n // 5).repeat(5),
            {"folds": RollingOrigin(20, time="group")},
        ),
    ],
)
def test_se_matches_the_spread_over_samples(errors, options):
    results = [cv_glm(sample(400, k, errors), FORMULA, seed=k, **options) for k in range(60)]
    raws, variances = np.transpose([(own.delta.raw, own.se**2) for own in results])
    assert 0.75 < np.sqrt(variances.mean()) / raws.std(ddof=1) < 1.33


def test_a_trend_in_the_losses_gives_a_moderate_se():
    data = pd.DataFrame({"y": np.arange(500.0)})
    result = cv_glm(data, "y ~ 1", folds=RollingOrigin(10), cost="mae")
    assert 0.3 < result.se / result.to_frame().loss.std() < 1
