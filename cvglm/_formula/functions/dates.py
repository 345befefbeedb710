"""R's ``as.Date``, and the reading of text that is compared with dates."""

import re
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.wording import show
from cvglm._data.columns import Times
from cvglm._data.series import read_column
from cvglm._formula.functions import settings
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.values import (
    as_column,
    as_text,
    has_labels,
    is_single,
    items,
    one_column,
)
from cvglm.exceptions import CVGLMError

_ISO = "ISO8601"  # pandas' name for year-month-day, with any separator and an optional time
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%e": "%d"}
_HAS_TIME_OR_SPACE = re.compile(r"\s|%[HIM]")
_MOST_DAYS = 3_000_000  # from an origin: about 8,000 years
_TIME_OF_DAY = re.compile(r"[\sT]\d.*")


def is_dates(value: Any) -> bool:
    """Whether it is points in time, with or without a time of day, and not durations."""
    if isinstance(value, Times):
        return bool(value.series.dtype.kind == "M")
    return isinstance(value, date | np.datetime64)


def as_timestamps(value: Any) -> pd.Series:
    """Dates as they are, and text read as year-month-day with an optional time."""
    value = as_column(value)
    if isinstance(value, Times):
        return value.series
    if not has_labels(value):
        raise CVGLMError("it needs dates, or text such as '2020-01-31'")
    text = as_text(value)
    return _parsed(list(text.levels), [_ISO]).reindex(text.codes).reset_index(drop=True)


def _parsed(texts: list[str], formats: list[str]) -> pd.Series:
    """By the first format that reads them all. R would drop the rows that it cannot read."""
    series = pd.Series([text.strip() or None for text in texts], dtype=object)
    for format_ in formats:
        try:
            times = pd.to_datetime(series, format=format_, errors="coerce")
        except (ValueError, re.error) as error:
            raise CVGLMError(f"format={format_!r} cannot be used: {error}") from None
        unread = series[times.isna() & series.notna()]
        if unread.empty:
            return times
    wanted = "year-month-day" if format_ == _ISO else repr(format_)
    raise CVGLMError(
        f"{show(unread.iloc[0])} is not a date of the form {wanted}; "
        "give as.Date() its format, as in format='%d/%m/%Y'"
    )


@builtin("as.Date", makes_missing=True)
def as_date(
    x: Any,
    format: Any = None,
    tryformats: Any = None,
    optional: Any = False,
    *,
    origin: Any = None,
    tz: Any = None,
) -> Any:
    """R's second argument depends on the first: a format, an origin or a time zone."""
    settings.flag("optional", optional)
    column = as_column(x)
    if has_labels(column):
        formats = [
            settings.text("format", f) for f in items(tryformats if format is None else format)
        ]
        days = _from_text(column, formats or [_ISO])
    elif is_dates(column):
        is_zone = tz is None and isinstance(format, str) and "%" not in format
        days = _in_zone(column.series, format if is_zone else tz)
    else:
        days = _from_day_numbers(one_column(column), format if origin is None else origin)
    days = days.dt.tz_localize(None).dt.normalize()
    return days.iloc[0] if is_single(x) and days.notna().all() else read_column(days)


def _from_text(column: Any, formats: list[str]) -> pd.Series:
    formats = [re.sub("%.", lambda code: _SHORTHANDS.get(code[0], code[0]), f) for f in formats]
    text = as_text(column)
    levels = list(text.levels)
    if not any(map(_HAS_TIME_OR_SPACE.search, formats)):  # R ignores what follows the format
        levels = [_TIME_OF_DAY.sub("", level.strip()) for level in levels]
    return _parsed(levels, formats).reindex(text.codes).reset_index(drop=True)


def _in_zone(times: pd.Series, zone: Any) -> pd.Series:
    """R takes the date in UTC unless it is told otherwise. Times with no zone stay as written."""
    zone = "UTC" if zone is None else settings.text("tz", zone)
    if times.dt.tz is None or not zone:
        return times
    try:
        return times.dt.tz_convert(zone)
    except (LookupError, ValueError):
        raise settings.refusal("tz", "a time zone such as 'Europe/Paris'", zone) from None


def _from_day_numbers(days: Any, origin: Any) -> pd.Series:
    origin = "1970-01-01" if origin is None else origin
    try:
        (start,) = as_timestamps(origin)
    except ValueError:
        raise settings.refusal("origin", "one date, such as '1970-01-01'", origin) from None
    if np.any(np.abs(days) > _MOST_DAYS):
        raise CVGLMError(
            "numbers count days from the origin, and these are too large; for 20200131 write "
            "as.Date(as.character(x), '%Y%m%d')"
        )
    # In seconds, since pandas' default of nanoseconds spans only a few centuries.
    first = start.tz_localize(None).to_datetime64().astype("M8[s]")
    return pd.Series(first + np.floor(days).astype("m8[D]"))


def in_one_zone(x: pd.Series, y: pd.Series) -> tuple[Any, Any]:
    """Two vectors of times, ready to combine. One with no time zone takes the other's."""
    zones = [side.dt.tz for side in (x, y) if side.dtype.kind == "M" and side.dt.tz is not None]
    ready = [
        side.dt.tz_localize(zones[0])
        if zones and side.dtype.kind == "M" and not side.dt.tz
        else side
        for side in (x, y)
    ]
    # pandas aligns two Series by their labels, so a single time has to be a scalar.
    if len(x) != len(y):
        ready = [side.iloc[0] if len(side) == 1 else side for side in ready]
    return ready[0], ready[1]
