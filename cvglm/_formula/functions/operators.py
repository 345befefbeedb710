"""Operators inside calls. Arithmetic is in floats, and a missing value stays missing."""

import operator
from collections.abc import Callable
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.wording import listed, show
from cvglm._data.columns import (
    Factor,
    Times,
    collation_key,
    logical,
    numbers,
    plain_label,
    read_column,
)
from cvglm.exceptions import CVGLMError


def aligned(*values: Any) -> list[Any]:
    """As numbers, with vectors made to run down the rows of any matrix among them."""
    arrays = [numbers(value) for value in values]
    rows = {len(array) for array in arrays if array.ndim == 2}
    arrays = [a[:, None] if a.ndim == 1 and len(a) in rows else a for a in arrays]
    lengths = {len(array) for array in arrays if array.ndim and len(array) > 1}
    if len(lengths) > 1 and not rows:
        raise CVGLMError(
            f"its parts have the lengths {listed(sorted(lengths))}, and vectors are not recycled; "
            "to test for one of several values use %in%"
        )
    return arrays


def _is_time(value: Any) -> bool:
    return isinstance(value, Times | date | np.datetime64 | pd.Timedelta)


def _arithmetic(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(x: Any, y: Any) -> Any:
        if _is_time(x) and _is_time(y):
            result = function(*(v.series if isinstance(v, Times) else v for v in (x, y)))
            return read_column(result) if isinstance(result, pd.Series) else result
        result = function(*aligned(x, y))
        # A whole constant stays one, since Python's functions insist on it for counts.
        is_whole = isinstance(x, int) and isinstance(y, int) and abs(result) < 2**53
        return (
            plain_label(float(result)) if is_whole and function is not operator.truediv else result
        )

    return apply


def _power(x: Any, y: Any) -> Any:
    return x ** (float(y) if np.ndim(y) == 0 else y)  # numpy squares quickly only for a scalar


def same_label(level: Any) -> str:
    """R compares a number with text by how it prints."""
    return str(plain_label(level.item() if isinstance(level, np.generic | np.ndarray) else level))


def _is_labels(value: Any) -> bool:
    return isinstance(value, Factor) and value.kind != "logical"


def _ranks(x: Any, y: Any, is_equality: bool) -> list[Any]:
    """Numbers that compare as two factors, or a factor and a label, do."""
    factor = x if _is_labels(x) else y
    sides = [v.levels if isinstance(v, Factor) else (v,) for v in (x, y)]
    if any(np.ndim(v) for v in (x, y) if not isinstance(v, Factor)):
        raise CVGLMError("levels can be compared with one label; for several use %in%")
    labels = [[same_label(level) for level in side] for side in sides]
    if is_equality or factor.kind != "factor":
        if not is_equality and not all(isinstance(v, str) for side in sides for v in side):
            numbers(factor)
        order = sorted({*labels[0], *labels[1]}, key=collation_key)
    else:
        order = [same_label(level) for level in factor.levels]
        if not factor.is_ordered or {*labels[0], *labels[1]} - set(order):
            raise CVGLMError("'<' and '>' need an ordered factor and one of its levels")
    rank = {label: float(place) for place, label in enumerate(order)}
    ranks = [[rank[label] for label in side] for side in labels]
    return [
        v.by_level(r, np.nan) if isinstance(v, Factor) else r[0]
        for v, r in zip((x, y), ranks, strict=True)
    ]


def _comparison(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(x: Any, y: Any) -> Any:
        if isinstance(x, str) and isinstance(y, str):
            return function(collation_key(x), collation_key(y))
        if _is_labels(x) or _is_labels(y):
            x, y = _ranks(x, y, function in (operator.eq, operator.ne))
        elif isinstance(x, Times) and (_is_time(y) or isinstance(y, str)):
            other = y.series if isinstance(y, Times) else pd.Timestamp(y) if type(y) is date else y
            absent = x.series.isna() | pd.isna(other)
            return logical(np.where(absent, np.nan, function(x.series, other)))
        x, y = aligned(*(_as_number(value) for value in (x, y)))
        return logical(np.where(np.isnan(x) | np.isnan(y), np.nan, function(x, y)))

    return apply


def _as_number(value: Any) -> Any:
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        raise CVGLMError(f"numbers cannot be compared with the text {show(value)}") from None


def _either(decisive: bool) -> Callable[[Any, Any], Any]:
    """``&`` and ``|``: one side can decide even where the other is missing."""

    def apply(x: Any, y: Any) -> Any:
        x, y = (np.abs(np.sign(side)) for side in aligned(x, y))
        undecided = np.where(np.isnan(x + y), np.nan, not decisive)
        return logical(np.where((x == decisive) | (y == decisive), decisive, undecided))

    return apply


def _is_in(x: Any, table: Any) -> Any:
    if isinstance(table, Factor | Times):
        raise CVGLMError("the right side of %in% must be constants, as in c(4, 6)")
    items = list(table) if np.iterable(table) and not isinstance(table, str) else [table]
    if isinstance(x, Factor) and x.kind != "logical":
        wanted = set(map(same_label, items))
        return logical(x.by_level([same_label(level) in wanted for level in x.levels], False))
    return logical(np.isin(numbers(x), numbers([_as_number(item) for item in items])))


def sequence(start: Any, stop: Any, step: Any = None) -> Any:
    if any(isinstance(end, Factor) or np.ndim(end) for end in (start, stop)):
        raise CVGLMError("inside a call, a:b is the sequence between two single numbers")
    step = (1 if stop >= start else -1) if step is None else step
    count = np.floor(float(stop - start) / step + 1e-10) + 1
    if not 0 < count <= 2e7:
        raise CVGLMError("the sequence is empty or too long")
    return start + step * np.arange(int(count))


def _matrix_product(x: Any, y: Any) -> Any:
    if np.ndim(x) != 2 or np.shape(x)[0] == np.shape(y)[0]:
        raise CVGLMError("a matrix product needs columns on its left and constants on its right")
    return numbers(x) @ numbers(y)


UNARY: dict[str, Callable[[Any], Any]] = {
    "-": lambda x: -x if type(x) is int else -numbers(x),
    "+": lambda x: x if type(x) is int else numbers(x),
    "!": lambda x: logical(1 - np.abs(np.sign(numbers(x)))),
}
BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": _arithmetic(operator.add),
    "-": _arithmetic(operator.sub),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(operator.truediv),
    "^": _arithmetic(_power),
    **dict.fromkeys(["%%", "%"], _arithmetic(operator.mod)),
    **dict.fromkeys(["%/%", "//"], _arithmetic(operator.floordiv)),
    **dict.fromkeys(["%*%", "@"], _matrix_product),
    "<": _comparison(operator.lt),
    ">": _comparison(operator.gt),
    "<=": _comparison(operator.le),
    ">=": _comparison(operator.ge),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "&": _either(False),
    "|": _either(True),
    "%in%": _is_in,
    ":": sequence,
}


def fold_left(operators: tuple[str, ...], first: Any, *rest: Any) -> Any:
    for name, value in zip(operators, rest, strict=True):
        first = BINARY[name](first, value)
    return first
