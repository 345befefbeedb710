"""What a forecaster asks of a rolling origin: a date to start at, and errors by horizon."""

import datetime

import numpy as np
import pandas as pd
import pytest

from cvglm import CVGLMError, RollingOrigin, cv_glm


@pytest.fixture
def series():
    """Five years of months, over which the slope changes its sign."""
    x, z, noise = np.random.default_rng(1).normal(size=(3, 60))
    dates = pd.date_range("2020-01-01", periods=60, freq="MS")
    return pd.DataFrame({"date": dates, "x": x, "z": z, "y": np.linspace(-3, 3, 60) * x + noise})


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
