"""Forecasting from an origin that moves forward in time."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvglm._common.arguments import whole_number
from cvglm._common.arrays import Ints
from cvglm._common.wording import listed
from cvglm._data.columns import Factor, as_factor
from cvglm._data.frame import Frame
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
    initial : int
        The first origin.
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

    initial: int
    horizon: int = 1
    step: int | None = None
    window: int | None = None
    gap: int = 0
    time: Any = None

    def __post_init__(self) -> None:
        if self.step is None:
            object.__setattr__(self, "step", self.horizon)
        for name in ("initial", "horizon", "step", "gap", *["window"] * (self.window is not None)):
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
        if self.initial + self.gap >= periods:
            noun = "complete rows" if codes is None else "distinct times"
            raise CVGLMError(
                f"RollingOrigin has nothing to test on: initial{' plus gap' * (self.gap > 0)} is "
                f"{self.initial + self.gap:,}, and there are {periods:,} {noun}. Start earlier."
            )
        origins = np.arange(self.initial, periods - self.gap, min(self.step or 1, periods))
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


def _sorts_by_time(times: Factor) -> bool:
    has_one_width = len(set(map(len, times.levels))) == 1
    return has_one_width and all(re.fullmatch(_SORTS_BY_TIME, level) for level in times.levels)
