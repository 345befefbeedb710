"""What a column is once read: numbers, a factor or times, whatever dtype it was stored in.

Numbers are a numpy array. It keeps the type that tells how exact they are (float32, an integer
type, or objects for long integers with gaps), so do arithmetic on what ``numbers`` gives.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.wording import listed
from cvglm._data.integers import LARGEST_EXACT, from_objects
from cvglm.exceptions import CVGLMError

_DAY = 86400  # seconds
_PUNCTUATION = "_-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # in the order of R's collation
_COLLATION = str.maketrans(" " + _PUNCTUATION, "".join(map(chr, range(1 + len(_PUNCTUATION)))))
_LOOKS_NUMERIC = re.compile(
    r"\s*[-+−(]?[$€£]?\s?[-+]?(\d[\d.,'\s]*|[.,]\d+)([eE][-+]?\d+)?\s?[%€)]?\s*"
)


@dataclass(frozen=True)
class Factor:
    """Codes into ``levels``, with -1 for missing.

    ``"text"`` is a column of strings, which nobody declared a factor. ``"string"`` is text that
    the formula asked for.
    """

    codes: Ints
    levels: tuple[Any, ...]
    kind: Literal["logical", "text", "string", "factor"] = "factor"
    is_ordered: bool = False
    contrast: Any = None

    def counts(self) -> Ints:
        return np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.levels) + 1)[1:]

    def by_level(self, values: Any, absent: Any) -> Any:
        """One of ``values`` for each row, by its level."""
        return np.append(values, absent)[self.codes]

    def labels(self) -> Any:
        return self.by_level(np.fromiter(self.levels, dtype=object, count=len(self.levels)), None)

    def with_levels(self, places: Sequence[int] | Ints) -> "Factor":
        """Only the levels at ``places``, in that order."""
        new_code = np.full(len(self.levels), -1)
        new_code[np.asarray(places, dtype=int)] = np.arange(len(places))
        levels = tuple(self.levels[place] for place in places)
        return replace(self, codes=self.by_level(new_code, -1), levels=levels)

    def without_unused(self) -> "Factor":
        counts = self.counts()
        return self if counts.all() else self.with_levels(np.flatnonzero(counts))


@dataclass(frozen=True)
class Times:
    """Dates or durations, with R's numbers for them: days for dates, seconds for times of day."""

    series: pd.Series
    numbers: Floats
    seconds_per_unit: int = _DAY


def collation_key(level: Any) -> tuple[str, str]:
    """Sorts as R does in an English locale: accents and case only break ties, lower case first."""
    text = str(level)
    plain = "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
    return plain.casefold().translate(_COLLATION), text.swapcase()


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
        return Times(series, series.dt.total_seconds().to_numpy() / _DAY)
    seconds = (series - pd.Timestamp(0, unit="s", tz=series.dt.tz)).dt.total_seconds().to_numpy()
    is_dates = series.dt.tz is None and not np.any(seconds % _DAY > 0)
    unit = _DAY if is_dates else 1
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


def logical(truth: Any) -> Any:
    """From numbers, where NaN is missing. A single known value is a plain ``bool``."""
    truth = np.asarray(truth, dtype=float)
    if truth.ndim == 0:
        return np.nan if np.isnan(truth) else bool(truth)
    return Factor(
        np.where(np.isnan(truth), -1, truth != 0).astype(np.int8), (False, True), "logical"
    )


def numbers(value: Any) -> Any:
    """Floats, so that nothing overflows and logicals add up."""
    if isinstance(value, Times):
        return value.numbers
    if not isinstance(value, Factor):
        if value is None or np.asarray(value).dtype.kind in "US":
            raise CVGLMError(f"{value!r} is not a number")
        return np.asarray(value, dtype=float)
    if value.kind != "logical":
        raise CVGLMError(
            numeric_text_problem(value)
            or f"numbers are needed, but it has the levels {listed(value.levels, 3)}"
        )
    return value.by_level(np.array(value.levels, dtype=float), np.nan)


def numeric_text_problem(factor: Factor) -> str | None:
    """Says so if most of a text column is numbers, which is nearly always a reading accident."""
    if factor.kind != "text":
        return None
    is_numeric = np.array(
        [bool(_LOOKS_NUMERIC.fullmatch(str(v))) for v in factor.levels], dtype=bool
    )
    counts = factor.counts()
    is_used = counts > 0
    is_many = is_numeric[is_used].sum() > max(
        5, 0.8 * is_used.sum()
    )  # however common the marker is
    if not is_many and counts[is_numeric].sum() <= counts.sum() / 2:
        return None
    levels = pd.Series(factor.levels, dtype=object)
    odd = levels[pd.to_numeric(levels, errors="coerce").isna()].tolist()
    if not odd:
        return f"it holds numbers as text ({listed(levels, 3)}); convert it with pd.to_numeric"
    if any(re.search(r"\d,\d", str(level)) for level in odd):
        return (
            f"it holds numbers as text with commas ({listed(odd, 3)}); "
            "read the file with decimal=',' or thousands=','"
        )
    return (
        f"it is text, mostly numbers but also {listed(odd, 3)}; "
        "if that marks missing values, read the file with na_values="
    )


def missing(value: Any) -> Bools:
    if isinstance(value, Factor):
        return value.codes < 0
    absent: Any = np.isnan(numbers(value))
    return absent.any(axis=1) if absent.ndim > 1 else absent


def take(value: Any, rows: Any) -> Any:
    if isinstance(value, Factor):
        return replace(value, codes=value.codes[rows])
    if isinstance(value, Times):
        series = value.series.iloc[rows].reset_index(drop=True)
        return replace(value, series=series, numbers=value.numbers[rows])
    return value[rows]


def as_factor(value: Any) -> Factor:
    if isinstance(value, Factor):
        return replace(value, kind="factor")
    codes, levels = pd.factorize(value.series if isinstance(value, Times) else value, sort=True)
    if is_single_precision(levels):
        levels = as_printed(levels)
    return Factor(codes, tuple(map(plain_label, levels.tolist())))


def is_single_precision(value: Any) -> bool:
    return getattr(value, "dtype", None) == np.dtype(np.float32)


def as_printed(singles: Floats) -> Floats:
    """The doubles that float32 values print as: 0.1, where widening gives 0.10000000149."""
    return singles.astype(str).astype(float)


def plain_label(level: Any) -> Any:
    """4 for 4.0, as R prints it."""
    return int(level) if isinstance(level, float) and level.is_integer() else level


def as_pandas(value: Any) -> Any:
    """A new Series, or a 2-D array, with the value's own labels."""
    if isinstance(value, Times):
        return value.series.copy()
    if not isinstance(value, Factor):
        return pd.Series(value, copy=True) if value.ndim == 1 else value.copy()
    if value.kind == "factor":
        levels = pd.Index(value.levels)
        return pd.Series(pd.Categorical.from_codes(value.codes, levels, ordered=value.is_ordered))
    return pd.Series(value.labels()).infer_objects()
