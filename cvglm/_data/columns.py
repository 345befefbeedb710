"""What a column is once read: numbers, a factor or times, whatever dtype it was stored in.

Numbers are a numpy array. It keeps the type that tells how exact they are (float32, an integer
type, or objects for long integers with gaps), so do arithmetic on what ``numbers`` gives.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.wording import listed
from cvglm.exceptions import CVGLMError

SECONDS_PER_DAY = 86400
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
    seconds_per_unit: int = SECONDS_PER_DAY


def collation_key(level: Any) -> tuple[str, str]:
    """Sorts as R does in an English locale: accents and case only break ties, lower case first."""
    text = str(level)
    plain = "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
    return plain.casefold().translate(_COLLATION), text.swapcase()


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
