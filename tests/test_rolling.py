"""Splits that move forward in time."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from awkward_problems import awkward
from problems import assert_auto_is_naive, assert_same, quietly, simulate
from sklearn.model_selection import TimeSeriesSplit

from cvglm import CVGLMError, Holdout, RollingOrigin, compare_degrees, compare_models, cv_glm
from cvglm._glm.shortcuts.rolling import stretch
from cvglm._validation import fitting


@pytest.fixture
def weekly():
    return pd.read_csv("data/weekly.csv")


@pytest.fixture
def slow_routes(monkeypatch):
    """How many splits need passes over their rows, and how many a fit of their own."""
    seen = {"passes": 0, "alone": 0}
    by_passes, one_by_one = stretch._Block._by_passes, fitting._fit_one_by_one

    def count_passes(block, wanted, start):
        seen["passes"] += wanted.sum()
        return by_passes(block, wanted, start)

    def count_alone(job, which):
        seen["alone"] += len(which)
        return one_by_one(job, which)

    monkeypatch.setattr(stretch._Block, "_by_passes", count_passes)
    monkeypatch.setattr(fitting, "_fit_one_by_one", count_alone)
    return seen


@pytest.mark.parametrize(
    ("splitter", "expected"),
    [
        (RollingOrigin(7), [(0, 7, 7, 8), (0, 8, 8, 9), (0, 9, 9, 10)]),
        (RollingOrigin(3, 3), [(0, 3, 3, 6), (0, 6, 6, 9), (0, 9, 9, 10)]),
        (RollingOrigin(5, 3, step=2), [(0, 5, 5, 8), (0, 7, 7, 10), (0, 9, 9, 10)]),
        (RollingOrigin(3, 2, window=4, gap=2), [(0, 3, 5, 7), (1, 5, 7, 9), (3, 7, 9, 10)]),
        (RollingOrigin(4, 10**12, window=10**12), [(0, 4, 4, 10)]),
    ],
)
def test_which_rows_train_and_which_are_tested(splitter, expected):
    y = 2.0 ** np.arange(10)  # the mean of any range gives that range away
    frame = cv_glm({"y": y}, "y ~ 1", folds=splitter).to_frame()
    assert [(k, row) for row, k in frame.fold.items()] == [
        (k, row) for k, (*_, start, stop) in enumerate(expected, 1) for row in range(start, stop)
    ]
    means = [y[start:stop].mean() for start, stop, *_ in expected]
    np.testing.assert_allclose(frame.groupby("fold").prediction.mean(), means)


def test_values_from_r(weekly, auto):
    one_step = cv_glm(weekly, "Direction ~ Lag1 + Lag2", "binomial", folds=RollingOrigin(200))
    sliding = RollingOrigin(300, horizon=50, step=20, window=250, gap=4)
    volume = cv_glm(weekly, "Volume ~ poly(Year, 2) + Lag1", folds=sliding)
    shuffled, yearly = auto.sample(frac=1, random_state=0), RollingOrigin(5, time="year")
    by_year = cv_glm(shuffled, "mpg ~ weight + year", "Gamma(link=log)", folds=yearly)
    found = [result.delta.raw for result in (one_step, volume, by_year)]
    assert found == pytest.approx(
        [0.246884797471346, 0.915103183030847, 13.7670883306181], rel=1e-8
    )
    frame = by_year.to_frame()
    assert frame.time.tolist() == shuffled.year[frame.index].tolist() == sorted(frame.time)


def test_any_kind_of_time_column(auto):
    data = auto[["mpg", "weight"]].sample(frac=1, random_state=0)
    year = auto.year[data.index]
    expected = cv_glm(data, "mpg ~ weight", folds=RollingOrigin(4, time=year))
    dates = pd.to_datetime((1900 + year).astype(str))
    names = dict(zip(range(70, 83), "zyxwvutsrqpon", strict=True))
    for time in (
        dates,
        dates.dt.tz_localize("Asia/Tokyo"),
        dates.dt.to_period("Y"),
        dates.dt.strftime("%Y-%m-%d"),
        dates.dt.strftime("%YQ1"),
        year + 2**60,
        year + 1e15,
        pd.Categorical(year.map(names), list(names.values())),
    ):
        result = cv_glm(data.assign(t=time), "mpg ~ .", folds=RollingOrigin(4, time="t"))
        assert_same(result, expected)
    with pytest.raises(CVGLMError, match="order in time is unknown"):
        cv_glm(data, "mpg ~ weight", folds=RollingOrigin(4, time=dates.dt.strftime("%m/%d/%Y")))


@pytest.mark.parametrize(
    ("name", "family", "window"),
    [
        ("binomial", sm.families.Binomial(), None),
        ("poisson", sm.families.Poisson(), 3000),
        ("Gamma", sm.families.Gamma(sm.families.links.Log()), None),
    ],
)
def test_long_series_need_few_passes(name, family, window, slow_routes):
    data = simulate(np.random.default_rng(0), name, 8000)
    data.loc[6000, "a"] = 9  # the bound must notice that this row is predicted from afar
    options = {"weights": "w", "offset": "o", "folds": RollingOrigin(3000, window=window)}
    result = cv_glm(data, "y ~ a + b + g", family, **options)
    assert slow_routes["alone"] < 10
    assert slow_routes["passes"] < 700
    for row in (3000, 3501, 5999, 6000, 6001, 7999):
        training = data[row - (window or row) : row]
        model = smf.glm(
            "y ~ a + b + g", training, family=family, var_weights=training.w, offset=training.o
        )
        expected = model.fit(tol=1e-13).predict(data.loc[[row]], offset=data.o[row]).item()
        assert result.predictions[row] == pytest.approx(expected, rel=2e-8)


@pytest.mark.parametrize("formula", ["y ~ t", "y ~ poly(t, 4)", "y ~ t + I(t^2) + I(t^3)"])
def test_a_trend_in_a_short_window_keeps_its_digits(formula, slow_routes):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"t": 1.7e9 + np.arange(3000), "y": rng.normal(size=3000).cumsum()})
    result = quietly(cv_glm, data, formula, folds=RollingOrigin(40, window=40))
    degree = result.n_params - 1
    weights = np.linalg.pinv(np.vander(np.arange(-40, 0) / 40, degree + 1))[-1]
    np.testing.assert_allclose(result.predictions, np.correlate(data.y[:-1], weights), atol=1e-7)
    assert slow_routes["alone"] < 100


@pytest.mark.parametrize("column", ["y", "a"])
def test_an_outlier_that_has_left_the_window_leaves_no_trace(column):
    data = simulate(np.random.default_rng(2), "gaussian", 400)
    folds = RollingOrigin(30, window=30)
    expected = cv_glm(data, "y ~ a", folds=folds).predictions
    data.loc[100, column] = 1e13
    result = cv_glm(data, "y ~ a", folds=folds).predictions
    np.testing.assert_allclose(
        result.drop(range(100, 131)), expected.drop(range(100, 131)), rtol=1e-9
    )


@pytest.mark.parametrize("family", ["binomial", "poisson", "negbin"])
def test_levels_that_come_and_go_or_are_all_zero(family, slow_routes):
    data = simulate(np.random.default_rng(3), family, 330, levels=(5, 5, 1))
    data.loc[(data.g == "level 2") & (data.index < 260), "y"] = 0
    data.loc[[200, 205, 210], "g"] = "new"
    folds = RollingOrigin(100, step=1 + 2 * (family == "negbin"), horizon=2, window=100)
    result = quietly(cv_glm, data, "y ~ b + g", family, folds=folds, unseen="skip")
    assert family == "negbin" or slow_routes["alone"] < 40
    assert_same(
        result,
        quietly(cv_glm, data, "y ~ b + g", family, folds=folds, unseen="skip", method="naive"),
    )
    assert 200 in result.skipped


def test_a_window_with_one_class_is_separated_and_not_refused():
    data = pd.DataFrame({"y": ["Down", "Up"] * 3 + ["Up"] * 6})
    result = assert_auto_is_naive(data, "y ~ 1", "binomial", folds=RollingOrigin(4, window=4))
    np.testing.assert_allclose(result.predictions[-3:], 1)


def test_learned_terms_share_stretches(slow_routes):
    data = simulate(np.random.default_rng(4), "poisson", 500).assign(hour=np.arange(500) % 6)
    formula, folds = "y ~ ns(hour, 2) + scale(a)", RollingOrigin(300)
    result = cv_glm(data, formula, "poisson", folds=folds)
    assert slow_routes["alone"] < 20
    assert_same(result, cv_glm(data, formula, "poisson", folds=folds, method="naive"))


@pytest.mark.parametrize(
    "folds",
    [RollingOrigin(300), RollingOrigin(300, 10, window=200, gap=5), TimeSeriesSplit(4)],
    ids=["expanding", "sliding", "scikit-learn"],
)
def test_nested_never_sees_the_future(weekly, folds):
    template, gap, window = (
        "Volume ~ Year + poly(Lag1, {degree})",
        folds.gap,
        getattr(folds, "window", None),
    )
    result = compare_degrees(weekly, template, [1, 2], folds=folds).nested(K=5)
    frame = result.to_frame()
    assert frame.fold.is_monotonic_increasing
    assert frame.index.tolist() == list(range(frame.index[0], len(weekly)))
    for fold, pick in result.picks.items():
        tested = frame[frame.fold == fold]
        past = weekly[: tested.index[0] - gap]
        assert pick == compare_degrees(past, template, [1, 2], folds=folds).best
        fit = cv_glm(past.tail(window or len(past)), template.format(degree=pick)).fit
        np.testing.assert_allclose(tested.prediction, fit.predict(weekly.loc[tested.index]))
        np.testing.assert_allclose(result.fold_fit(fold).params, fit.params)
    assert np.isnan(result.delta.adjusted)


@pytest.mark.parametrize("kind", ["time", "mask", "pairs"])
def test_nested_respects_time_however_it_is_given(auto, kind):
    folds = {
        "time": RollingOrigin(4, time="year"),
        "mask": Holdout(auto.year < 75),
        "pairs": [(range(100), range(100, 250)), (range(0, 250, 2), range(250, 392))],
    }[kind]
    data = auto.sample(frac=1, random_state=0) if kind == "time" else auto
    result = compare_models(data, ["mpg ~ weight", "mpg ~ log(weight)"], folds=folds).nested(3)
    time = auto.year if kind == "time" else auto.index.to_series()
    for fold in (1, 2, 3):
        trained = result.fold_fit(fold).fittedvalues.index
        assert time[trained].max() < time[result.folds.index[result.folds == fold]].min()


def test_persistent_errors_widen_the_standard_error():
    rng = np.random.default_rng(5)
    y = rng.normal(size=4000) * np.repeat(rng.lognormal(size=40), 100)
    result = cv_glm({"y": y}, "y ~ 1", folds=RollingOrigin(100), cost="mae")
    assert result.se > 4 * result.to_frame().loss.sem()


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (lambda: RollingOrigin(0), {}, "initial must be"),
        (lambda: RollingOrigin(0.5), {}, "initial must be"),
        (lambda: RollingOrigin(9, gap=-1), {}, "gap must be"),
        (lambda: RollingOrigin(9, horizon=10**400), {}, "too large"),
        (lambda: RollingOrigin(392), {}, "nothing to test on"),
        (lambda: RollingOrigin(10, gap=3, time="year"), {}, "13 distinct times"),
        (lambda: RollingOrigin(9, time="yaer"), {}, "Did you mean 'year'"),
        (lambda: RollingOrigin(9, time=[np.nan, *range(391)]), {}, "time has no value at row 0"),
        (lambda: RollingOrigin(1), {}, "later first origin"),
        (lambda: RollingOrigin(9), {"groups": "year"}, "Leave groups out"),
        (lambda: RollingOrigin(9), {"strata": "origin"}, "strata needs"),
    ],
)
def test_refusals(auto, make, options, words):
    with pytest.raises(CVGLMError, match=words):
        cv_glm(auto, "mpg ~ weight", folds=make(), **options)


def test_a_short_window_with_several_maxima_starts_cold():
    data, folds = awkward("gaussian", 24, 286, a=30, at=1), RollingOrigin(10, window=10)
    options = {"cost": "mae", "unseen": "skip", "folds": folds}
    assert_auto_is_naive(data, "y ~ a + g", "gaussian(link=inverse)", **options)
