"""Reads text as dates or times, in the one order of day, month and year that fits all of it."""

import re

import pandas as pd

from cvglm._common.wording import listed, show
from cvglm.exceptions import CVGLMError

DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, len(name))
}
_MONTH = "|".join(_MONTHS)
_YEAR = r"(?:1[7-9]|2[01])\d\d"  # so that an id such as 1001-01-02 is no date
_PART = rf"{_YEAR}|\d\d?|{_MONTH}"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_DATE = re.compile(
    r"(?!\d\d?\.\d\.\d\d?$|\d\.\d\d?\.\d\d?$)"  # a version such as 1.2.10 is no date either
    rf"(?P<first>{_PART})[-/. ] ?(?P<second>\d\d?|{_MONTH})[-/., ] ?(?P<third>{_YEAR}|\d\d?)"
    rf"(?:(?:T|,? +)(?P<clock>{_CLOCK}) ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_ISO_DATE = re.compile(rf"{_YEAR}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_YEAR_AND_MONTH = re.compile(
    rf"{_YEAR}[-/](?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])/{_YEAR}|(?:{_MONTH})[- ]{_YEAR}",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(
    r"(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?: ?[ap]m)?", re.IGNORECASE
)
_GLANCE = 100  # distinct values, which are enough to see that a column is not dates
_LAST_SHORT_YEAR = 68  # R and POSIX read 00 to 68 as 20xx, and 69 to 99 as 19xx


def read_dates(texts: pd.Series, order: str | None) -> pd.Series | None:
    """The dates or times for a column's distinct ``texts``, or ``None`` if they are labels."""
    first = texts.head(_GLANCE)
    # This is by far the commonest spelling, and pandas reads it quickest.
    if all(map(_ISO_DATE.fullmatch, first)) and texts.str.fullmatch(_ISO_DATE.pattern).all():
        return _complete(texts, pd.to_datetime(texts, format="ISO8601", errors="coerce"))
    if all(map(_YEAR_AND_MONTH.fullmatch, texts)) and not all(map(_is_season, texts)):
        return pd.to_datetime(texts, format="mixed")
    # Dilutions such as 1:10 and 1:20 are shorter than most times of day.
    if all(map(_TIME_OF_DAY.fullmatch, texts)) and max(map(len, texts)) > len("1:10"):
        return _complete(texts, _since_midnight(texts))
    if 2 * sum(bool(_DATE.fullmatch(text)) for text in first) <= len(first):
        return None
    parts = texts.astype(object).str.extract(f"^{_DATE.pattern}$", flags=re.IGNORECASE)
    days = _days(texts, parts, order)
    if days is None:
        return None
    moments = days + _since_midnight(parts["clock"].fillna("0:00"))
    if parts["zone"].notna().any():
        moments = (moments - _offsets(parts["zone"])).dt.tz_localize("UTC")
    return _complete(texts, moments)


def _is_season(text: str) -> bool:
    """2010-11 may be a winter, not a November."""
    return text[:4].isdigit() and int(text[2:4]) + 1 == int(text[5:])


def _days(texts: pd.Series, parts: pd.DataFrame, order: str | None) -> pd.Series | None:
    """The days by the order that reads the most texts, or ``None`` if none reads half."""
    fields = [parts[name].fillna("").str.lower() for name in ("first", "second", "third")]
    readings = {each: _days_in_order(fields, each) for each in DATE_ORDERS}
    most = max(days.count() for days in readings.values())
    if 2 * most <= len(texts):
        return None
    has_long_year_first = fields[0].str.fullmatch(_YEAR).any()
    if order is not None and not has_long_year_first:
        readings = {order: readings[order]}
    else:
        readings = {each: days for each, days in readings.items() if days.count() == most}
    spans = {each: days.max() - days.min() for each, days in readings.items()}
    # 31/01/24 could be in 2031. Few write a short year first, so that order stays open only
    # if it does not scatter the dates over more time than another does.
    if "ymd" in readings and spans["ymd"] > min(spans.values()):
        del readings["ymd"]
    (chosen, days), *others = readings.items()
    for other, other_days in others:
        if not days.equals(other_days):
            row = (days.ne(other_days) & days.notna()).idxmax()
            raise CVGLMError(
                f"The dates in {show(texts.name)} can be read in more than one order, as "
                f"{show(texts[row])} can. Pass --date-order {chosen} or --date-order {other}, "
                "where d is the day, m the month and y the year."
            )
    has_short_years = fields[chosen.index("y")].str.len().eq(2).any()
    # Years of birth 45 and 85 would become 2045 and 1985, in the wrong order.
    if has_short_years and days.min().year < 2000 and days.max() > pd.Timestamp.now():
        raise CVGLMError(
            f"The century of {show(texts[days.idxmax()])} in {show(texts.name)} is unclear. "
            "Save the file with four-digit years."
        )
    return days


def _days_in_order(fields: list[pd.Series], order: str) -> pd.Series:
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    short_years = {
        f"{y:02}": str(y + (2000 if y <= _LAST_SHORT_YEAR else 1900)) for y in range(100)
    }
    year = year.map(lambda text: short_years.get(text, text))
    month = month.map(lambda text: _MONTHS.get(text, text))
    return pd.to_datetime(year + "-" + month + "-" + day, format="%Y-%m-%d", errors="coerce")


def _since_midnight(clocks: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(clocks)
    moments = pd.to_datetime("1970-01-01 " + distinct, format="mixed", errors="coerce")
    return pd.Series((moments - pd.Timestamp("1970-01-01")).take(codes))


def _offsets(zones: pd.Series) -> pd.Series:
    """How far each zone is ahead of UTC. It is missing for a time that has no zone."""
    offsets = {
        z: pd.Timestamp(f"2000-01-01 00:00 {z.upper()}").utcoffset()
        for z in zones.dropna().unique()
    }
    return pd.to_timedelta(zones.map(offsets))


def _complete(texts: pd.Series, values: pd.Series) -> pd.Series:
    """Refuses a column of dates with other text in it, which would be taken for a factor."""
    if values.hasnans:
        raise CVGLMError(
            f"The column {show(texts.name)} holds dates or times, but "
            f"{listed(texts[values.isna()], 3)} cannot be read like the others. Correct that, or "
            "check --date-order; if it marks missing values, pass it with --na."
        )
    return values
