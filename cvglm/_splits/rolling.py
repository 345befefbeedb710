"""Forecasting from an origin that moves forward in time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import whole_number
from cvglm._common.arrays import Ints
from cvglm._common.wording import listed, show
from cvglm._data.columns import Factor, as_factor
from cvglm._data.frame import Frame
from cvglm._data.labels import label
from cvglm._splits.splits import Splits, refuse_too_many
from cvglm._splits.splitter import Request, Splitter
from cvglm._splits.windows import Windows
from cvglm.exceptions import CVGLMError

# Text in these forms sorts in time order: ISO 8601 dates, months, weeks and quarters.
_SORTS_BY_TIME = r"\d{4}([-/ ]?[QWM]?\d{1,2}([-/]\d\d([ T][\d:.]+Z?)?)?)"


@dataclass(frozen=True, eq=False)
class RollingOrigin(Splitter):
    """Train on the past and test on what follows, again and again. Pass it as ``folds``.

    The origins are ``t = initial, initial + step, ...``. Each split trains on the first ``t``
    periods, skips ``gap``, and tests on the next ``horizon``, or on what is left. A period is a
    complete row in the given order, or a distinct value of ``time``.

    Parameters
    ----------
    initial : int, date or text
        The first origin: how many periods train, or with ``time`` the first value that does not.
    horizon : int
        How many periods each split tests on.
    step : int, optional
        How far the origin moves. By default it is ``horizon``, so each period is tested once.
    window : int, optional
        Train on only the last ``window`` periods before the origin.
    gap : int
        How many periods to skip between training and testing.
    time : column name or vector, optional
        Numbers, dates, or a Categorical in time order. The rows may then come in any order.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvglm import cv_glm
    >>> auto = pd.read_csv("data/auto.csv")
    >>> cv_glm(auto, "mpg ~ weight", folds=RollingOrigin(5, time="year")).K
    8
    """

    initial: int | str | date | np.datetime64
    horizon: int = 1
    step: int | None = None
    window: int | None = None
    gap: int = 0
    time: Any = None

    def __post_init__(self) -> None:
        if self.step is None:
            object.__setattr__(self, "step", self.horizon)
        names = ["horizon", "step", "gap", *["window"] * (self.window is not None)]
        if not isinstance(self.initial, str | date | np.datetime64):
            names.insert(0, "initial")
        elif self.time is None:
            raise CVGLMError(
                f"RollingOrigin's initial must be a count of rows, not {show(self.initial)}. To "
                "start at a date, name the column of dates with time=."
            )
        for name in names:
            count = whole_number(f"RollingOrigin's {name}", getattr(self, name), int(name != "gap"))
            object.__setattr__(self, name, count)

    @property
    def named_columns(self) -> list[str]:
        return [self.time] if isinstance(self.time, str) else []

    def read_labels(self, frame: Frame) -> dict[str, Factor]:
        if self.time is None:
            return {}
        times = as_factor(column := frame.vector(self.time, "time"))
        if isinstance(column, Factor) and column.kind == "text" and not _sorts_by_time(times):
            raise CVGLMError(
                f"time is text ({listed(times.levels, 3)}), whose order in time is unknown. "
                "Convert it with pd.to_datetime, or make it a Categorical in time order."
            )
        return {"time": times}

    def split(self, request: Request) -> list[Splits]:
        sample = request.sample
        if sample.groups is not None:
            raise CVGLMError(
                "RollingOrigin cannot keep groups whole, since a group's past trains for its "
                "future. Leave groups out. Rows that share a value of time= stay together."
            )
        codes = sample.codes("time")
        time_of_row = np.arange(sample.n) if codes is None else codes
        periods = int(time_of_row.max()) + 1
        initial = self.initial
        if not isinstance(initial, int):
            initial = _periods_before(initial, sample.labels["time"])
        if initial + self.gap >= periods:
            noun = "complete rows" if codes is None else "distinct times"
            raise CVGLMError(
                f"RollingOrigin has nothing to test on: initial{' plus gap' * (self.gap > 0)} is "
                f"{initial + self.gap:,}, and there are {periods:,} {noun}. Start earlier. A "
                "number counts periods; to start at a value of time, pass it as text."
            )
        origins = np.arange(initial, periods - self.gap, min(self.step or 1, periods))
        tests = origins + self.gap
        windows = windows_by_period(
            time_of_row, origins, tests, tests + min(self.horizon, periods), self.window
        )
        refuse_too_many(windows.entry_count, "Use a longer step or a shorter horizon.")
        return [windows]

    def title(self, splits: Splits) -> str:
        return "Rolling-origin"


def windows_by_period(
    time_of_row: Ints, origins: Ints, test_starts: Ints, test_stops: Ints, window: int | None
) -> Windows:
    """Windows from ends that count periods, not rows."""
    rows_before = np.append(0, np.bincount(time_of_row).cumsum())
    starts = origins - min(window or len(rows_before), len(rows_before))
    ends = (starts, origins, test_starts, test_stops)
    return Windows(time_of_row, *(rows_before.take(end, mode="clip") for end in ends))


def _periods_before(origin: Any, times: Factor) -> int:
    """A date need not be one of the times, but a label or a number must."""
    levels = pd.Index(times.levels)
    labels = [label(level) for level in times.levels]
    count = labels.index(label(origin)) if label(origin) in labels else None
    if count is None and isinstance(levels, pd.DatetimeIndex):
        with suppress(ValueError, TypeError):
            moment = pd.Timestamp(origin)
            moment = moment.tz_localize(levels.tz) if moment.tz is None else moment
            count = int((levels < moment).sum())
    if not count:
        raise CVGLMError(
            f"RollingOrigin's initial must be a count, or a value of time after the first, not "
            f"{show(origin)}. On the complete rows, time runs from {labels[0]} to {labels[-1]}."
        )
    return count


def _sorts_by_time(times: Factor) -> bool:
    has_one_width = len(set(map(len, times.levels))) == 1
    return has_one_width and all(re.fullmatch(_SORTS_BY_TIME, level) for level in times.levels)
