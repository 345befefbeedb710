"""Reads a pandas Series of any dtype as a column: numbers, a factor or times."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Ints
from cvglm._data.columns import (
    SECONDS_PER_DAY,
    Factor,
    Times,
    as_printed,
    collation_key,
    is_single_precision,
    logical,
)
from cvglm._data.integers import LARGEST_EXACT, from_objects
from cvglm.exceptions import CVGLMError


def read_column(series: pd.Series) -> Any:
    """The values in memory of their own, so that no later edit of ``series`` can reach them."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind not in "biuf":
        series = _from_arrow(series.array.__arrow_array__())
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = dtype.categories
        if is_single_precision(levels):
            levels = as_printed(levels.to_numpy())
        codes = series.cat.codes.to_numpy(copy=True)
        return Factor(codes, tuple(levels.tolist()), is_ordered=bool(dtype.ordered))
    if dtype.kind == "c":
        raise CVGLMError("complex numbers cannot be modelled")
    if dtype.kind == "b":
        return logical(series.to_numpy(dtype=float, na_value=np.nan))
    if dtype.kind in "fiu":
        return _read_numbers(series)
    if isinstance(dtype, pd.PeriodDtype):
        return _times(series.dt.to_timestamp())
    return _times(series) if dtype.kind in "mM" else _read_objects(series)


def _from_arrow(chunks: Any) -> pd.Series:
    if not hasattr(chunks.type, "index_type"):
        return chunks.to_pandas()
    # A dictionary is a factor. Unlike pandas' categories, its entries may repeat or be null.
    array = chunks.unify_dictionaries().combine_chunks()
    code_of_entry, levels = pd.factorize(array.dictionary.to_pandas())
    codes = np.append(code_of_entry, -1)[array.indices.cast("int64").fill_null(-1).to_numpy()]
    return pd.Series(pd.Categorical.from_codes(codes, levels, ordered=chunks.type.ordered))


def _read_numbers(series: pd.Series) -> Any:
    stored = getattr(series.dtype, "numpy_dtype", series.dtype)
    if stored.kind == "f":
        precision = np.float32 if stored.itemsize <= 4 else float
        if isinstance(series.dtype, np.dtype):
            return series.to_numpy().astype(precision)
        return series.to_numpy(dtype=precision, na_value=np.nan, copy=True)
    if isinstance(series.dtype, np.dtype) or not series.hasnans:
        return series.to_numpy(dtype=stored.newbyteorder("="), copy=True)
    floats = series.to_numpy(dtype=float, na_value=np.nan)
    if not np.any(np.abs(floats) >= LARGEST_EXACT):
        return floats
    exact = floats.astype(object)
    exact[~np.isnan(floats)] = series.dropna().tolist()
    return exact


def _read_objects(series: pd.Series) -> Any:
    try:
        codes, distinct = pd.factorize(series.to_numpy() if series.dtype == object else series)
    except (TypeError, NotImplementedError):
        raise CVGLMError("it holds lists or other containers, not single values") from None
    values = np.asarray(distinct, dtype=object)
    kind = pd.api.types.infer_dtype(values)
    if kind == "complex":
        return read_column(pd.Series(values.astype(complex)))
    if kind == "boolean":
        return logical(np.append(values.astype(float), np.nan)[codes])
    if all(isinstance(value, Real | Decimal) for value in values):
        values = from_objects(values)
        if kind == "integer" and values.dtype == float and np.all(codes >= 0):
            return values.astype(np.int64)[codes]
        return np.append(values, np.nan)[codes]
    if kind in ("date", "datetime", "datetime64", "timedelta", "timedelta64"):
        return _times(series)
    if kind == "period":
        return _times(series.map(pd.Period.to_timestamp, na_action="ignore"))
    if all(isinstance(value, tuple) for value in values):
        return _read_tuples(codes, values)
    order = sorted(range(len(values)), key=lambda place: collation_key(values[place]))
    return Factor(codes, tuple(values), "text").with_levels(order)


def _read_tuples(codes: Ints, tuples: Any) -> Factor:
    """Labels in several parts, as a MultiIndex has. One that lacks a part is missing."""

    def part_by_part(place: int) -> list[tuple[Any, ...]]:
        return [(0, v) if isinstance(v, Real) else (1, collation_key(v)) for v in tuples[place]]

    complete = [place for place, parts in enumerate(tuples) if not any(map(pd.isna, parts))]
    return Factor(codes, tuple(tuples)).with_levels(sorted(complete, key=part_by_part))


def _times(series: pd.Series) -> Times:
    series = series.reset_index(drop=True).copy()
    if series.dtype == object:
        series = _parsed_times(series)
    if series.dtype.kind == "m":
        return Times(series, series.dt.total_seconds().to_numpy() / SECONDS_PER_DAY)
    seconds = (series - pd.Timestamp(0, unit="s", tz=series.dt.tz)).dt.total_seconds().to_numpy()
    is_dates = series.dt.tz is None and not np.any(seconds % SECONDS_PER_DAY > 0)
    unit = SECONDS_PER_DAY if is_dates else 1
    return Times(series, seconds / unit, unit)


def _parsed_times(objects: pd.Series) -> pd.Series:
    """Python's dates, times or durations. Times keep their zone if they have just one."""
    known = objects.dropna()
    if pd.api.types.infer_dtype(known).startswith("timedelta"):
        return pd.to_timedelta(objects)
    zones = {str(zone): zone for zone in (getattr(time, "tzinfo", None) for time in known)}
    if None not in zones.values():
        in_utc = pd.to_datetime(objects, utc=True)
        return in_utc.dt.tz_convert(*zones.values()) if len(zones) == 1 else in_utc
    if len(zones) > 1:
        raise CVGLMError("only some of its times have a time zone; give one to all or to none")
    # Microseconds reach the year 9999, which often stands for "no end".
    return pd.Series(objects.to_numpy(na_value=None).astype("M8[us]"))
