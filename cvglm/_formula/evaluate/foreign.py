"""Calls into Python code that we know nothing about: numpy, pandas methods, the caller's own.

Such a call is one of three things. It works row by row, which is checked by trying it on subsets.
It gives a summary, which is then taken from the training rows. Or it is one of patsy's stateful
transforms, which learn from the training rows by their own protocol.
"""

import re
from dataclasses import dataclass, replace
from types import GeneratorType
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Ints
from cvglm._data.columns import Factor, Times, as_pandas, missing, numbers, read_column, take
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


@dataclass(frozen=True)
class Foreign:
    """``source`` is Python that reads its arguments under ``names``."""

    source: str
    names: tuple[str, ...]
    is_rows: tuple[bool, ...]
    text: str  # as the user wrote it
    keeps_integers: bool = False
    is_summary: bool = False
    is_stateful: bool = False

    def __call__(self, training: Training, *values: Any) -> Any:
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
        """This call, having found out on all rows which of the three kinds it is."""
        if self.is_stateful or not any(self.is_rows):
            return self
        # Floats cannot overflow, but they print differently and cannot index.
        call = replace(self, keeps_integers=bool(_MAKES_TEXT.search(self.text)))
        if is_trusted:
            return call
        present = self._present(values)
        values, count = self._subset(values, present), int(present.sum())
        try:
            result = call._run(values)
        except (TypeError, IndexError, ValueError):
            call = replace(self, keeps_integers=True)
            result = call._run(values)
        if length(result) != count:
            return replace(call, is_summary=True)
        whole = _as_column(result)
        for rows in _probes(count, whole):
            try:
                part = call._run(call._subset(values, rows))
            except Exception as error:
                if len(rows) == 1:  # some functions squeeze a single row
                    continue
                raise CVGLMError(_NOT_ROW_BY_ROW) from error
            is_squeezed = len(rows) == 1 and length(part) != 1
            if not is_squeezed and not (
                length(part) == len(rows) and _agree(_as_column(part), take(whole, rows))
            ):
                raise CVGLMError(_NOT_ROW_BY_ROW)
        return call

    def _present(self, values: tuple[Any, ...]) -> Bools:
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
                is_integer = self.keeps_integers and value.dtype.kind in "iu"
                value = value.astype(np.int64 if is_integer else float, copy=False)
            elif isinstance(value, np.ndarray) and value.ndim == 0:
                value = value.item()
            arguments[name] = as_pandas(value) if is_rows else value
        result = eval(self.source, arguments)
        return list(result) if isinstance(result, GeneratorType) else result

    def _rows(self, values: tuple[Any, ...], count: int) -> Any:
        result = self._run(values)
        if length(result) != count:
            raise CVGLMError(_NOT_ROW_BY_ROW)
        return _as_column(result)

    def _trained(self, training: Training, values: tuple[Any, ...]) -> Any:
        transform = values[0].__patsy_stateful_transform__()
        self._run((transform.memorize_chunk, *values[1:]))
        transform.memorize_finish()
        is_patsys = type(transform).__module__.startswith("patsy.")
        training.learned = max(training.learned, Learning.VALUES if is_patsys else Learning.OPAQUE)
        return transform.transform


def length(value: Any) -> int | None:
    """How many values a vector has, or None for anything else."""
    is_vector = (
        isinstance(value, list | tuple | range)
        or isinstance(getattr(value, "shape", None), tuple)
        and value.shape
    )
    return len(value) if is_vector else None


def _as_column(value: Any) -> Any:
    if np.ndim(value) == 2:
        return np.asarray(value, dtype=float)
    column = read_column(pd.Series(value))
    # Text that a formula makes is meant as text.
    return (
        replace(column, kind="string")
        if isinstance(column, Factor) and column.kind == "text"
        else column
    )


def _scatter(value: Any, present: Bools) -> Any:
    if present.all():
        return value
    spread = take(value, np.maximum(present.cumsum() - 1, 0))
    if isinstance(spread, Factor):
        return replace(spread, codes=np.where(present, spread.codes, -1))
    if isinstance(spread, Times):
        known = np.where(present, spread.numbers, np.nan)
        return replace(spread, series=spread.series.where(present), numbers=known)
    return np.where(present, spread.T, np.nan).T


def _probes(count: int, whole: Any) -> list[Ints]:
    """Shuffled parts of the rows, and single rows that include the extremes."""
    order = np.random.default_rng(0).permutation(count)
    singles = [0, count - 1, *order[:4]]
    if isinstance(whole, np.ndarray):
        first = np.nan_to_num(whole.reshape(count, -1)[:, 0])
        singles += [first.argmin(), first.argmax()]
    halves = [half for half in np.array_split(order, 2) if len(half)]
    return [order[:10_000], *halves, *(np.array([row]) for row in singles)]


def _agree(a: Any, b: Any) -> bool:
    if any(isinstance(v, Factor) for v in (a, b)):
        a, b = (
            v.labels() if isinstance(v, Factor) else np.where(missing(v), None, v) for v in (a, b)
        )
        return bool(np.all(a == b))
    a, b = numbers(a), numbers(b)
    size = np.abs(b[np.isfinite(b)]).max(initial=0.0)
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-12, atol=1e-14 * size, equal_nan=True)
