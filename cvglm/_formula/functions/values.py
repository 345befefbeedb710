"""Reads an argument as numbers, levels or text, whether it is a column or a constant.

A column is an array, a ``Factor`` or ``Times``. A constant may also be any object of the caller's.
"""

from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Floats
from cvglm._common.wording import listed, show
from cvglm._data.columns import (
    Factor,
    Times,
    as_factor,
    collation_key,
    numbers,
    plain_label,
)
from cvglm._data.labels import NA_LEVEL, SIGNIFICANT_DIGITS, is_absent, label
from cvglm._data.series import read_column
from cvglm.exceptions import CVGLMError

TIME_TYPES = (date, timedelta, np.datetime64, np.timedelta64)
_MOST_SHOWN = 5  # elements of a vector in a message


def is_single(value: Any) -> bool:
    """Whether it is one value, and not a vector."""
    if isinstance(value, Factor | Times):
        return False
    return isinstance(value, str) or not np.iterable(value)


def items(value: Any) -> list[Any]:
    """The elements as Python's own values. ``NULL`` has none."""
    if value is None:
        return []
    if isinstance(value, Factor):
        return value.labels().tolist()
    if isinstance(value, Times):
        return value.series.tolist()
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mM":
        return np.ravel(value, order="F").tolist()
    return [value] if is_single(value) else list(value)


def described(value: Any) -> str:
    """A value in a message, in R's words."""
    if callable(value) or isinstance(value, pd.DataFrame | dict):
        return "a function" if callable(value) else f"a {type(value).__name__}"
    elements = items(value)
    texts = [show(v) if isinstance(v, str) else label(v) for v in elements[:_MOST_SHOWN]]
    if len(texts) < 2:
        return texts[0] if texts else "NULL"
    return f"c({', '.join(texts)}{', ...' if len(elements) > _MOST_SHOWN else ''})"


def as_column(value: Any) -> Any:
    """A constant in the form that a column has."""
    if isinstance(value, Factor | Times):
        return value
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "fiu":
        return value
    if value is None or callable(value):
        raise CVGLMError(f"it needs values, not {described(value)}")
    return read_column(pd.Series(items(value), dtype=object))


def as_numbers(value: Any) -> Any:
    """Floats of the value's shape. Dates count days from 1970."""
    if isinstance(value, Factor | Times):
        return numbers(value)
    if isinstance(value, TIME_TYPES):
        return numbers(as_column(value)).reshape(())
    try:
        if value is not None:
            return numbers(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise CVGLMError(f"it needs numbers, not {described(value)}")


def one_column(value: Any) -> Floats:
    """A vector of numbers, shape (n,), which may come as a matrix of shape (n, 1)."""
    return _flat(as_numbers(value))


def as_truth(value: Any) -> Any:
    """1 for TRUE, 0 for FALSE and NaN for missing: one of them, or a vector."""
    array = as_numbers(value)
    return np.abs(np.sign(_flat(array) if array.ndim > 1 else array))


def _flat(array: Any) -> Any:
    if array.ndim == 0 or array.size != len(array):
        raise CVGLMError("it needs one column")
    return array.reshape(-1)


def aligned(*values: Any) -> list[Any]:
    """As numbers, with vectors made to run down the rows of any matrix among them."""
    arrays = [as_numbers(value) for value in values]
    rows = {len(array) for array in arrays if array.ndim == 2}
    if not rows:
        check_lengths(*(len(array) for array in arrays if array.ndim))
        return arrays
    arrays = [a[:, None] if a.ndim == 1 and len(a) in rows else a for a in arrays]
    # Any other vector has a value for each column, as in numpy.
    widths = {array.shape[-1] for array in arrays if array.ndim} - {1}
    if len(rows) > 1 or len(widths) > 1 or widths - {a.shape[1] for a in arrays if a.ndim == 2}:
        raise CVGLMError("its parts have different numbers of rows or columns")
    return arrays


def check_lengths(*lengths: int) -> None:
    """R repeats a short vector down the rows, which makes a row's value depend on its position."""
    if len(distinct := set(lengths) - {1}) > 1:
        raise CVGLMError(
            f"its parts have the lengths {listed(sorted(distinct))}, and vectors are not recycled; "
            "to test for one of several values use %in%"
        )


def as_levels(value: Any, *, merges: bool = True) -> Factor:
    """A factor. With ``merges``, numbers that print alike are one level, as in R."""
    value = as_column(value)
    if is_logical(value):
        value = value.without_unused()  # it is stored with both levels, whether or not they occur
    factor = as_factor(_flat(value) if isinstance(value, np.ndarray) else value)
    if not merges or not isinstance(value, np.ndarray) or value.dtype.kind != "f":
        return factor
    rounded = [
        plain_label(float(f"{level:.{SIGNIFICANT_DIGITS}g}")) if isinstance(level, float) else level
        for level in factor.levels
    ]
    return relabelled(factor, rounded)


def relabelled(factor: Factor, labels: list[Any]) -> Factor:
    """With one new label for each level. Levels that get the same label become one."""
    places = {name: place for place, name in enumerate(dict.fromkeys(labels))}
    if len(places) == len(labels):
        return replace(factor, levels=tuple(labels))
    codes = factor.by_level([places[name] for name in labels], -1)
    return replace(factor, codes=codes, levels=tuple(places))


def as_labelled(value: Any) -> Factor:
    """A factor whose levels are R's labels, in the order of the values."""
    value = as_column(value)
    factor = as_levels(value, merges=False)
    # A whole number is a level of type int, but it prints as the float that it was.
    is_floats = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return relabelled(factor, level_labels([float(v) if is_floats else v for v in factor.levels]))


def level_labels(values: list[Any]) -> list[Any]:
    return [NA_LEVEL if is_absent(value) else label(value) for value in values]


def as_text(value: Any) -> Factor:
    """The labels of the values, with the levels in alphabetical order."""
    factor = as_labelled(value)
    return text_column(factor.codes, [None if v is NA_LEVEL else v for v in factor.levels])


def text_column(codes: Any, labels: list[str | None]) -> Factor:
    """Text from codes into ``labels``, which may repeat, or be None for a missing value."""
    levels = sorted({text for text in labels if text is not None}, key=collation_key)
    places: dict[str | None, int] = {text: place for place, text in enumerate(levels)}
    new_codes = np.array([*(places.get(text, -1) for text in labels), -1])
    return Factor(new_codes[codes], tuple(levels), "string")


def has_labels(value: Any) -> bool:
    """Whether it is a factor or a vector of text. Logicals are stored alike, but are numbers."""
    return isinstance(value, Factor) and value.kind != "logical"


def is_logical(value: Any) -> bool:
    if isinstance(value, Factor):
        return value.kind == "logical"
    return isinstance(value, bool | np.bool_)
