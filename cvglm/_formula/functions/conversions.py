"""R's functions that change a value's type, or join values into text or a matrix."""

from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.wording import listed
from cvglm._data.columns import Times, logical
from cvglm._data.labels import is_absent, label
from cvglm._formula.functions import settings
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.values import (
    as_column,
    as_numbers,
    as_text,
    as_truth,
    check_lengths,
    has_labels,
    is_single,
    items,
    one_column,
    text_column,
)
from cvglm.exceptions import CVGLMError

_PER_DAY = {"secs": 86400, "mins": 1440, "hours": 24, "days": 1, "weeks": 1 / 7}


@builtin("I", is_affine=True)
def identity(x: Any) -> Any:
    return x


@builtin("offset", aliases={"object": "x"}, is_affine=True)
def offset(x: Any) -> Any:
    return one_column(x)


@builtin("as.vector", is_affine=True)
def as_vector(x: Any, mode: Any = "any") -> Any:
    """Drops what R keeps in attributes: a factor becomes text, and a date a number."""
    if settings.text("mode", mode) in ("numeric", "double") and not has_labels(x):
        return as_numbers(x)
    if mode != "any":
        raise CVGLMError(f"mode={mode!r} is not supported here; use as.numeric() or the like")
    if isinstance(x, Times):
        return as_numbers(x)
    return as_text(x) if has_labels(x) and x.kind == "factor" else x


@builtin("as.numeric", "as.double", makes_missing=True)
def as_numeric(x: Any, *, units: Any = None) -> Any:
    """Text is parsed. A factor, or text with no number in it, gives its level numbers."""
    if units is not None:
        is_duration = isinstance(x, Times) and x.series.dtype.kind == "m"
        if not is_duration or settings.text("units", units) not in _PER_DAY:
            raise CVGLMError(f"units is for a difference of dates, and one of {listed(_PER_DAY)}")
        return as_numbers(x) * _PER_DAY[units]
    if isinstance(x, str):
        return settings.parse_number(x)
    if isinstance(x, list | tuple) and all(map(is_single, x)):
        x = as_column(x)
    if not has_labels(x):
        return as_numbers(x)
    if x.kind != "factor":
        parsed = np.array([settings.parse_number(label(level)) for level in x.levels])
        if not np.isnan(parsed).all():
            return x.by_level(parsed, np.nan)
    return x.by_level(np.arange(1.0, len(x.levels) + 1), np.nan)


@builtin("as.integer", makes_missing=True)
def as_integer(x: Any) -> Any:
    return np.trunc(as_numeric(x))


@builtin("as.logical", makes_missing=True)
def as_logical(x: Any) -> Any:
    if not isinstance(x, str) and not has_labels(x):
        return logical(as_truth(x))
    text = as_text(x)
    truths = np.array([settings.TRUTH_OF_TEXT.get(level, np.nan) for level in text.levels], float)
    if np.isnan(truths).all():
        raise CVGLMError(
            f"it needs TRUE or FALSE, but has the values {listed(text.levels, 3)}; "
            "compare it with one of them by =="
        )
    return logical(truths[0] if isinstance(x, str) else text.by_level(truths, np.nan))


@builtin("as.character")
def as_character(x: Any) -> Any:
    if x is not None and is_single(x) and not callable(x):
        return np.nan if is_absent(single := items(x)[0]) else label(single)
    return as_text(x)


@builtin("paste")
def paste(*values: Any, sep: Any = " ", collapse: Any = None, recycle0: Any = False) -> Any:
    """As in R, a missing value becomes the text "NA"."""
    sep, _ = settings.text("sep", sep), settings.flag("recycle0", recycle0)
    if collapse is not None:
        raise CVGLMError("collapse is not supported, since it joins different rows")
    parts = [as_text("" if value is None else value) for value in values]
    if not parts:
        raise CVGLMError("it needs at least one value")
    check_lengths(*(len(part.codes) for part in parts))
    # Each distinct combination is joined once, however many rows have it.
    codes, combinations = pd.MultiIndex.from_arrays(
        np.broadcast_arrays(*(part.codes for part in parts))
    ).factorize()
    labels = [(*part.levels, "NA") for part in parts]
    joined: list[str | None] = [
        sep.join(names[code] for names, code in zip(labels, combination, strict=True))
        for combination in combinations
    ]
    return joined[0] if all(map(is_single, values)) else text_column(codes, joined)


@builtin("paste0")
def paste0(*values: Any, collapse: Any = None, recycle0: Any = False) -> Any:
    return paste(*values, sep="", collapse=collapse, recycle0=recycle0)


@builtin("cbind", names_values=True)
def cbind(*values: Any, deparse_level: Any = 1) -> Any:
    """``deparse.level`` only names R's columns."""
    settings.number("deparse.level", deparse_level)
    arrays = [np.atleast_1d(as_numbers(value)) for value in values if value is not None]
    if not arrays:
        raise CVGLMError("it needs at least one column")
    check_lengths(*map(len, arrays))
    length = max(map(len, arrays))
    return np.column_stack([np.broadcast_to(a, (length, *a.shape[1:])) for a in arrays])
