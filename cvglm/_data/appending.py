"""Puts new rows after a column, and reads them as that column is read.

How the new rows are stored says little: one gap turns integers into floats, and a row of gaps has
no type at all. So the old column alone decides the type, levels, time zone and unit.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.wording import listed
from cvglm._data.columns import (
    Factor,
    Times,
    as_factor,
    as_printed,
    is_single_precision,
    missing,
    numbers,
)
from cvglm._data.labels import match_key
from cvglm.exceptions import CVGLMError


def appended(old: Any, new: Any) -> Any:
    if isinstance(old, Factor):
        return _appended_levels(old, as_factor(new).without_unused())
    if isinstance(old, Times):
        return _appended_times(old, new)
    return _appended_numbers(old, new)


def _appended_levels(old: Factor, new: Factor) -> Factor:
    """A level matches one that is equal or prints the same. The others come last."""
    by_value = {level: code for code, level in enumerate(old.levels)}
    by_label = {match_key(level): code for code, level in enumerate(old.levels)}
    levels, codes = list(old.levels), []
    for level in new.levels:
        code = by_value.get(level, by_label.get(match_key(level)))
        if code is None:
            code = len(levels)
            levels.append(level)
        codes.append(code)
    if old.kind == "logical" and len(levels) > len(old.levels):
        raise CVGLMError(f"the fit had True and False, not {listed(levels[len(old.levels) :])}")
    added = new.by_level(np.array(codes, dtype=int), -1)
    return replace(old, codes=np.append(old.codes, added), levels=tuple(levels))


def _appended_times(old: Times, new: Any) -> Times:
    if (absent := missing(new)).all():
        series = old.series.reindex(range(len(old.series) + len(absent)))
        return replace(old, series=series, numbers=np.append(old.numbers, absent * np.nan))
    is_duration = old.series.dtype.kind == "m"
    if not isinstance(new, Times) or new.series.dtype.kind != old.series.dtype.kind:
        kind, function = ("durations", "to_timedelta") if is_duration else ("dates", "to_datetime")
        raise CVGLMError(f"the fit had {kind} there, so convert it with pd.{function}")
    added = new.series
    if not is_duration:
        zone = old.series.dt.tz
        if (zone is None) != (added.dt.tz is None):
            raise CVGLMError(f"the fit's time zone was {zone}, so give it .dt.tz_localize(that)")
        added = added if zone is None else added.dt.tz_convert(zone)
    in_old_unit = new.numbers * new.seconds_per_unit / old.seconds_per_unit
    series = pd.concat([old.series, added], ignore_index=True)
    return replace(old, series=series, numbers=np.append(old.numbers, in_old_unit))


def _appended_numbers(old: Any, new: Any) -> Any:
    if (absent := missing(new)).all():
        new = np.full((len(absent), *old.shape[1:]), np.nan)
    if isinstance(new, Times):
        raise CVGLMError("the fit had numbers there, not dates or durations")
    new = numbers(new) if isinstance(new, Factor) else new
    if new.shape[1:] != old.shape[1:]:
        raise CVGLMError("it has another number of columns than in the fit")
    if is_single_precision(old) or is_single_precision(new):
        new = new.astype(old.dtype) if is_single_precision(old) else as_printed(new)
    known = numbers(new)[~absent]
    if old.dtype.kind == "f" or not np.all(np.isfinite(known) & (known == np.round(known))):
        return np.concatenate([old, new.astype(old.dtype if old.dtype.kind == "f" else float)])
    if new.dtype.kind == old.dtype.kind != "O":
        return np.concatenate([old, new])
    whole = np.full(len(new), np.nan, dtype=object)  # integers stay integers beside a gap
    whole[~absent] = [int(value) for value in new[~absent]]
    return np.concatenate([old.astype(object), whole])
