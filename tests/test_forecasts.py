"""What a forecaster asks of a rolling origin: a date to start at, errors by horizon, a forecast."""

import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from cvglm import CVGLMError, Penalty, RollingOrigin, Stepwise, compare_models, cv_glm

NEW = pd.DataFrame({"x": [-1.0, 2.0], "z": [0.0, 1.0]})


@pytest.fixture
def series():
    """Five years of months, over which the slope changes its sign."""
    x, z, noise = np.random.default_rng(1).normal(size=(3, 60))
    dates = pd.date_range("2020-01-01", periods=60, freq="MS")
    return pd.DataFrame({"date": dates, "x": x, "z": z, "y": np.linspace(-3, 3, 60) * x + noise})


@pytest.mark.parametrize("options", [{}, {"select": Stepwise()}, {"penalty": Penalty(0.1)}])
def test_a_sliding_window_forecasts_from_the_latest_one(series, options):
    shuffled = series.sample(frac=1, random_state=1)
    folds = RollingOrigin(20, window=15, gap=2, time="date")
    result = cv_glm(shuffled, "y ~ scale(x) + z", folds=folds, **options)
    latest = cv_glm(series.tail(15), "y ~ scale(x) + z", **options)
    np.testing.assert_allclose(result.predict(NEW), latest.predict(NEW), rtol=1e-7)


def test_so_do_a_splitter_and_a_nested_comparison(series):
    latest = cv_glm(series.tail(15), "y ~ x").predict(NEW)
    given = cv_glm(series, "y ~ x", folds=TimeSeriesSplit(5, max_train_size=15))
    comparison = compare_models(series, ["y ~ 1", "y ~ x"], folds=RollingOrigin(20, window=15))
    for result in (given, comparison, comparison.nested(K=2)):
        np.testing.assert_allclose(result.predict(NEW), latest)


def test_its_interval_comes_from_its_own_errors(series):
    result = cv_glm(series, "y ~ x", folds=RollingOrigin(21, window=15), cost="mae")
    table = result.predict(NEW, interval=0.9)
    margin = np.sort(result.to_frame().loss)[35]  # of rank 0.9 * (39 + 1)
    np.testing.assert_allclose(table.high - result.predict(NEW), margin)


def test_each_forecast_has_its_horizon(series):
    panel = pd.concat([series, series], ignore_index=True)
    table = cv_glm(panel, "y ~ x", folds=RollingOrigin(55, 3, 2, gap=1, time="date")).to_frame()
    assert table.horizon.tolist() == [2, 2, 3, 3, 4, 4, 2, 2, 3, 3]
    assert "horizon" not in cv_glm(series, "y ~ x", folds=RollingOrigin(55)).to_frame()


@pytest.mark.parametrize(
    ("initial", "time"),
    [
        ("2023-01-01", lambda dates: dates),
        ("2022-12-15", lambda dates: dates),
        ("2023", lambda dates: dates.dt.tz_localize("Asia/Tokyo")),
        (datetime.date(2023, 1, 1), lambda dates: dates),
        (np.datetime64("2023-01"), lambda dates: dates),
        ("2023-01", lambda dates: dates.dt.strftime("%Y-%m")),
        ("2023-01", lambda dates: dates.dt.to_period("M")),
        ("2023", lambda dates: dates.dt.year),
    ],
)
def test_the_first_origin_may_be_a_time_however_many_rows_a_lag_costs(series, initial, time):
    series["lag"] = series.y.shift(3)
    result = cv_glm(series, "y ~ lag", folds=RollingOrigin(initial, time=time(series.date)))
    assert result.predictions.index.tolist() == list(range(36, 60))


@pytest.mark.parametrize(
    ("initial", "time", "message"),
    [
        ("2023-01-01", None, "time="),
        ("2019-01-01", "date", "from 2020-01-01 to 2024-12-01"),
        ("soon", "date", "not 'soon'"),
        ("2030-01-01", "date", "Start earlier"),
        (2023, "date", "pass it as text"),
    ],
)
def test_an_origin_outside_the_times_is_refused(series, initial, time, message):
    with pytest.raises(CVGLMError, match=message):
        cv_glm(series, "y ~ x", folds=RollingOrigin(initial, time=time))
