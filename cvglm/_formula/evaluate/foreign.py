"""Calls into Python code that we know nothing about: numpy, pandas methods, the caller's own.

Such a call is one of three things. It works row by row, which is checked by trying it on subsets.
It gives a summary, which is then taken from the training rows. Or it is one of patsy's stateful
transforms, which learn from the training rows by their own protocol.
"""

import re
from dataclasses import dataclass, replace
from types import GeneratorType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Ints
from cvglm._data.columns import (
    Factor,
    Times,
    as_pandas,
    is_single_precision,
    missing,
    numbers,
    take,
)
from cvglm._data.containers import as_series, is_foreign, shape_of
from cvglm._data.integers import has_long_integers
from cvglm._data.series import read_column
from cvglm._formula.evaluate.trials import ROUNDING, agree, probes
from cvglm._formula.functions.training import Learning, Training
from cvglm.exceptions import CVGLMError

_HANDLES_MISSING = re.compile(
    r"\b(fillna|is(na|null|nan|finite)|not(na|null)|nan_to_num|fm(in|ax)|combine_first)\b"
)
_MAKES_TEXT = re.compile(r"\b(str|string|format)\b|\bf['\"]")
_NOT_ROW_BY_ROW = (
    "its value for a row depends on other rows, so held-out rows would leak into the fit. "
    "Compute it as a column first if that is meant, or build it from mean(), sd(), quantile(), "
    "scale() or cut(), which learn from each fold's training rows"
)
_HAS_CHANGED = (
    "it no longer gives the values that it gave on the same rows. It is random, or something "
    "that it reads has changed since the call, such as a module's or a class's attribute or a "
    "file. Put that back, or cross-validate again"
)
_TRIED_ALONE = 4  # rows picked at random, besides the ends and the extremes
_SINGLE_ROUNDING = 1e-4  # float32 has seven digits, and a few steps can cost three of them


class Witness(NamedTuple):
    """What a call was given and what it gave, while the caller's state was as they meant it."""

    values: tuple[Any, ...]
    result: Any


@dataclass(frozen=True)
class Foreign:
    """``source`` is Python that reads its arguments under ``names``."""

    source: str
    names: tuple[str, ...]
    is_rows: tuple[bool, ...]
    text: str  # as the user wrote it
    # Columns are given as doubles, which cannot overflow, unless the call needs them as stored.
    keeps_integers: bool = False
    keeps_singles: bool = False
    is_summary: bool = False
    is_stateful: bool = False
    witness: Witness | None = None

    def __call__(self, training: Training, *values: Any) -> Any:
        if not self.repeats_itself():
            raise CVGLMError(_HAS_CHANGED)
        return self._evaluate(training, values)

    def repeats_itself(self) -> bool:
        """Whether the witness's values still give its result."""
        if self.witness is None:
            return True
        try:
            return _is_same(self._evaluate(Training(), self.witness.values), self.witness.result)
        except Exception:  # it worked on these values before
            return False

    def _evaluate(self, training: Training, values: tuple[Any, ...]) -> Any:
        if not any(self.is_rows):
            return self._run(values)
        present = self._present(values)
        known = present if training.rows is None else present & training.rows
        if self.is_summary:
            training.learned = Learning.OPAQUE
            return self._run(self._subset(values, known))
        if self.is_stateful:
            values = (self._trained(training, self._subset(values, known)), *values[1:])
        return _scatter(self._rows(self._subset(values, present), present.sum()), present)

    def studied(self, values: tuple[Any, ...], *, is_trusted: bool) -> "Foreign":
        """This call, having found out on all rows which of the three sorts it is."""
        if self.is_stateful or not any(self.is_rows):
            return self
        call = replace(self, keeps_integers=bool(_MAKES_TEXT.search(self.text)))
        columns = [value for value, is_rows in zip(values, self.is_rows, strict=True) if is_rows]
        are_doubles_exact = not any(is_single_precision(v) or has_long_integers(v) for v in columns)
        if is_trusted and are_doubles_exact:
            return call
        present = self._present(values)
        values, count = self._subset(values, present), int(present.sum())
        try:
            result = call._run(values)
        except (TypeError, IndexError, ValueError):  # floats cannot index, for one
            call = replace(self, keeps_integers=True)
            result = call._run(values)
        if length(result) != count:
            return replace(call, is_summary=True)
        whole = _as_column(result)
        if not are_doubles_exact:
            call, whole = call._in_stored_types_if_needed(values, whole, count)
        if not call._passes_probes(values, whole, count, _TRIED_ALONE):
            raise CVGLMError(_NOT_ROW_BY_ROW)
        return call

    def _in_stored_types_if_needed(
        self, values: tuple[Any, ...], whole: Any, count: int
    ) -> tuple["Foreign", Any]:
        """A comparison inside the call shows as a difference that rounding cannot explain."""
        as_stored = replace(self, keeps_integers=True, keeps_singles=True)
        try:
            other = as_stored._rows(values, count)
        except Exception:  # some compiled functions take only doubles
            return self, whole
        if agree(other, whole, _SINGLE_ROUNDING) or _has_overflowed(other, whole):
            return self, whole
        return as_stored, other

    def works_row_by_row(self, values: tuple[Any, ...], *, singles: int) -> bool:
        """Whether parts of these rows, and so many ``singles``, get the values that all get."""
        present = self._present(values)
        values, count = self._subset(values, present), int(present.sum())
        if self.is_stateful or count < 2:
            return True
        return self._passes_probes(values, self._rows(values, count), count, singles)

    def _passes_probes(self, values: tuple[Any, ...], whole: Any, count: int, singles: int) -> bool:
        tolerance = _SINGLE_ROUNDING if self.keeps_singles else ROUNDING
        for rows in probes(whole, count, singles=singles):
            try:
                part = self._rows(self._subset(values, rows), len(rows))
            except Exception:
                if len(rows) == 1:  # some functions squeeze a single row
                    continue
                return False
            if not agree(part, take(whole, rows), tolerance):
                return False
        return True

    def _present(self, values: tuple[Any, ...]) -> Bools:
        """The rows to call it on. Most Python functions would turn a gap into False or zero."""
        absent = np.any(
            [missing(v) for v, is_rows in zip(values, self.is_rows, strict=True) if is_rows], axis=0
        )
        return np.ones_like(absent) if _HANDLES_MISSING.search(self.text) else ~absent

    def _subset(self, values: tuple[Any, ...], rows: Bools | Ints) -> tuple[Any, ...]:
        if rows.dtype == bool and rows.all():
            return values
        return tuple(
            take(v, rows) if is_rows else v for v, is_rows in zip(values, self.is_rows, strict=True)
        )

    def _run(self, values: tuple[Any, ...]) -> Any:
        arguments = {}
        for name, value, is_rows in zip(self.names, values, self.is_rows, strict=True):
            if is_rows and isinstance(value, np.ndarray):
                value = self._in_its_type(value)
            elif isinstance(value, np.ndarray) and value.ndim == 0:
                value = value.item()
            arguments[name] = as_pandas(value) if is_rows else value
        result = eval(self.source, arguments)
        return list(result) if isinstance(result, GeneratorType) else result

    def _in_its_type(self, column: Any) -> Any:
        if self.keeps_singles and is_single_precision(column):
            return column
        if not self.keeps_integers or column.dtype.kind == "f" or missing(column).any():
            return numbers(column)
        limits = np.iinfo(np.int64)
        fits = limits.min <= int(column.min(initial=0)) and int(column.max(initial=0)) <= limits.max
        return column.astype(np.int64) if fits else column

    def _rows(self, values: tuple[Any, ...], count: int) -> Any:
        result = self._run(values)
        if length(result) != count:
            raise CVGLMError(_NOT_ROW_BY_ROW)
        return _as_column(result)

    def _trained(self, training: Training, values: tuple[Any, ...]) -> Any:
        """A stateful transform that has learned from these values, as a plain function."""
        transform = values[0].__patsy_stateful_transform__()
        self._run((transform.memorize_chunk, *values[1:]))
        transform.memorize_finish()
        is_patsys = type(transform).__module__.startswith("patsy.")
        training.learned = max(training.learned, Learning.VALUES if is_patsys else Learning.OPAQUE)
        return transform.transform


def length(value: Any) -> int | None:
    """How many values a vector has, or None for anything else."""
    if isinstance(value, list | tuple | range):
        return len(value)
    is_array = hasattr(value, "shape") or is_foreign(value)
    return len(value) if is_array and shape_of(value) else None


def _as_column(value: Any) -> Any:
    if np.ndim(value) == 2:
        return np.array(value, dtype=float)
    column = read_column(value if isinstance(value, pd.Series) else as_series(value))
    # Text that a formula makes is meant as text.
    return (
        replace(column, kind="string")
        if isinstance(column, Factor) and column.kind == "text"
        else column
    )


def _has_overflowed(as_stored: Any, in_doubles: Any) -> bool:
    if not (isinstance(as_stored, np.ndarray) and isinstance(in_doubles, np.ndarray)):
        return False
    is_finite = np.isfinite(numbers(in_doubles))
    is_huge = np.abs(numbers(in_doubles)[is_finite]) > np.iinfo(np.int64).max
    return bool(is_huge.any() or not np.isfinite(numbers(as_stored)[is_finite]).all())


def _scatter(value: Any, present: Bools) -> Any:
    """From values at the ``present`` rows to values at all rows, with the others missing."""
    if present.all():
        return value
    spread = take(value, np.maximum(present.cumsum() - 1, 0))
    if isinstance(spread, Factor):
        return replace(spread, codes=np.where(present, spread.codes, -1))
    if isinstance(spread, Times):
        known = np.where(present, spread.numbers, np.nan)
        return replace(spread, series=spread.series.where(present), numbers=known)
    spread = spread.astype(object) if has_long_integers(spread) else spread
    return np.where(present, spread.T, np.nan).T


def _is_same(a: Any, b: Any) -> bool:
    """For columns or summaries. Objects that are neither numbers nor text cannot be told apart."""
    if isinstance(a, str) or isinstance(b, str):
        return bool(a == b)
    try:
        return agree(a, b)
    except (TypeError, ValueError):
        return type(a) is type(b)
