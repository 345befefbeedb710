"""R's ``cut``, which turns numbers or dates into intervals."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Floats
from cvglm._common.wording import listed
from cvglm._data.columns import Factor, Times
from cvglm._data.labels import label
from cvglm._formula.functions import settings
from cvglm._formula.functions.dates import as_timestamps, in_one_zone, is_dates
from cvglm._formula.functions.factors import with_labels
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.training import Training
from cvglm._formula.functions.values import is_logical, items, one_column
from cvglm.exceptions import CVGLMError

_MARGIN = 0.001  # the share of the range by which R widens the two outer intervals of equal cuts
_MOST_LABEL_DIGITS = 12  # breaks that agree to this many digits get numbered labels, as in R
_PERIODS = {"day": "D", "week": "W-SUN", "month": "M", "quarter": "Q", "year": "Y"}  # in pandas


@builtin("cut", makes_missing=True)
def cut(
    training: Training,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = None,
    dig_lab: Any = 3,
    ordered_result: Any = False,
) -> Any:
    """Intervals are closed on the right by default, but those of dates on the left, as in R."""
    dates = x if isinstance(x, Times) and is_dates(x) else None
    right = dates is None if right is None else settings.flag("right", right)
    include_lowest = settings.flag("include.lowest", include_lowest)
    digits = settings.count("dig.lab", dig_lab, 0, 50, truncates=True)
    if dates is not None and isinstance(breaks, str):
        result = _calendar_periods(dates.series, breaks, right)
    else:
        x, is_count = one_column(x), len(items(breaks)) == 1
        edges = _equal_edges(training, x, breaks) if is_count else _given_edges(breaks, dates)
        codes = np.searchsorted(edges[1:-1], x, side="left" if right else "right")
        codes[np.isnan(x)] = -1
        # Rows outside the breaks are dropped at the start. A held-out row outside breaks that were
        # learned without it joins the nearest interval.
        if training.is_first_pass and not is_count:
            at_open_end = (x == edges[0 if right else -1]) & (not include_lowest)
            codes[(x < edges[0]) | (x > edges[-1]) | at_open_end] = -1
        if dates is None:
            result = Factor(codes, _interval_labels(edges, digits, right, include_lowest))
        else:
            result = Factor(codes, _date_labels(edges[:-1], dates))
    result = replace(result, is_ordered=settings.flag("ordered_result", ordered_result))
    if len(given := items(labels)) == 1 and is_logical(given[0]) and not given[0]:
        return result.by_level(np.arange(1.0, len(result.levels) + 1), np.nan)
    return result if labels is None else with_labels(result, labels)


def _equal_edges(training: Training, x: Floats, breaks: Any) -> Floats:
    intervals = settings.count("breaks", breaks, 2, truncates=True)
    low, high = training.quantiles(x, [0, 1])
    if low == high:
        raise CVGLMError(f"its values are all {label(low)}, so there is nothing to cut")
    edges = np.linspace(low, high, intervals + 1)
    edges[[0, -1]] += np.array([-1, 1]) * _MARGIN * (high - low)
    return edges


def _given_edges(breaks: Any, dates: Times | None) -> Floats:
    if dates is not None and all(isinstance(b, str) or is_dates(b) for b in items(breaks)):
        times = in_one_zone(dates.series.iloc[:0], as_timestamps(breaks))[1]
        breaks = (times - _epoch(dates)).dt.total_seconds() / dates.seconds_per_unit
    edges = np.sort(settings.vector("breaks", breaks))
    if len(edges) < 2:
        raise settings.refusal("breaks", "a count of intervals or at least two numbers", breaks)
    if not np.all(edges[1:] > edges[:-1]):
        raise CVGLMError(f"its breaks are not distinct: {listed(edges)}")
    return edges


def _interval_labels(edges: Floats, digits: int, right: bool, is_closed: bool) -> tuple[str, ...]:
    """Such as "(1,2.5]", with ``digits`` or as many more as tell the breaks apart."""
    for shown in range(digits, max(digits, _MOST_LABEL_DIGITS) + 1):
        ends = [f"{edge + 0.0:.{shown}g}" for edge in edges]
        if len(set(ends)) == len(ends):
            break
    else:
        return tuple(f"Range_{k}" for k in range(1, len(edges)))
    # R pads Inf to the width of -Inf when both are breaks.
    infinite = {"-inf": "-Inf", "inf": " Inf" if ends[0] == "-inf" else "Inf"}
    ends = [infinite.get(end, end) for end in ends]
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if is_closed and right:
        names[0] = f"[{names[0][1:]}"
    elif is_closed:
        names[-1] = f"{names[-1][:-1]}]"
    return tuple(names)


def _epoch(dates: Times) -> pd.Timestamp:
    return pd.Timestamp(0, unit="s", tz=dates.series.dt.tz)


def _date_labels(starts: Floats, dates: Times) -> tuple[str, ...]:
    """Each interval is named by its start."""
    return tuple(
        label(_epoch(dates) + pd.Timedelta(seconds=round(start * dates.seconds_per_unit, 6)))
        if np.isfinite(start)
        else label(start)
        for start in starts
    )


def _calendar_periods(times: pd.Series, unit: str, right: bool) -> Factor:
    """Every period from the first date's to the last one's. Weeks start on Monday."""
    if unit.removesuffix("s") not in _PERIODS:
        raise settings.refusal("breaks", f"dates, a count, or one of {listed(_PERIODS)}", unit)
    if right:
        raise CVGLMError(f"right=TRUE is not supported with breaks={unit!r}")
    periods = times.dt.tz_localize(None).dt.to_period(_PERIODS[unit.removesuffix("s")])
    span = pd.period_range(periods.min(), periods.max())
    return Factor(span.get_indexer(pd.Index(periods)), tuple(map(label, span.start_time)))
