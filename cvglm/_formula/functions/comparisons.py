"""``==``, ``<`` and the like, and ``%in%``. As in R, a value meets text by its label."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cvglm._data.columns import Factor, Times, collation_key, logical, missing, numbers
from cvglm._data.labels import NA_LEVEL, is_absent, label, match_key
from cvglm._formula.functions import settings
from cvglm._formula.functions.dates import as_timestamps, in_one_zone, is_dates
from cvglm._formula.functions.values import (
    aligned,
    as_column,
    as_levels,
    check_lengths,
    described,
    has_labels,
    is_logical,
    is_single,
    items,
    one_column,
)
from cvglm.exceptions import CVGLMError

Comparison = Callable[[Any, Any], Any]


def compare(function: Comparison, x: Any, y: Any) -> Any:
    is_constant = is_single(x) and is_single(y)
    x, y = (as_column(v) if _is_text(v) or isinstance(v, list) else v for v in (x, y))
    is_factor = any(has_labels(v) and v.kind == "factor" for v in (x, y))
    if all(is_dates(v) or (has_labels(v) and not is_factor) for v in (x, y)) and (
        is_dates(x) or is_dates(y)
    ):
        truth = _compare_dates(function, as_timestamps(x), as_timestamps(y))
    else:
        if has_labels(x) or has_labels(y):
            x, y = _identities(x, y) if function in (operator.eq, operator.ne) else _ranks(x, y)
        x, y = aligned(x, y)
        truth = np.where(np.isnan(x) | np.isnan(y), np.nan, function(x, y))
    if truth.ndim > 1:
        truth = one_column(truth)
    return logical(truth.item() if is_constant else truth)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _compare_dates(function: Comparison, x: pd.Series, y: pd.Series) -> Any:
    check_lengths(len(x), len(y))
    x, y = in_one_zone(x, y)
    return np.where(pd.isna(x) | pd.isna(y), np.nan, function(x, y))


def _identities(x: Any, y: Any) -> list[Any]:
    """Numbers that are equal where the labels of the two sides are."""
    x, y = _read_beside(x, y), _read_beside(y, x)
    identity: dict[Any, int] = {}
    return [
        side.by_level(
            [identity.setdefault(match_key(level), len(identity)) for level in side.levels], np.nan
        )
        for side in (as_levels(x), as_levels(y))
    ]


def _read_beside(value: Any, other: Any) -> Any:
    """One piece of text beside numbers is read as a number, so that "4.0" matches 4."""
    is_one_text = has_labels(value) and len(value.codes) == 1 and not missing(value)[0]
    if not is_one_text or has_labels(other) or is_dates(other):
        return value
    return _number_or_logical(label(items(value)[0]), other)


def _number_or_logical(text: str, other: Any) -> Any:
    """R finds that other text equals nothing, which is more likely a slip than what was meant."""
    if is_logical(other) and text in settings.TRUTH_OF_TEXT:
        return settings.TRUTH_OF_TEXT[text]
    if is_logical(other) or np.isnan(number := settings.parse_number(text)):
        kind = "TRUE and FALSE" if is_logical(other) else "numbers"
        raise CVGLMError(f"{kind} cannot be compared with the text {described(text)}")
    return int(text) if text.isdecimal() else number  # a long identifier keeps its digits


def _ranks(x: Any, y: Any) -> list[Any]:
    """Numbers in the order of an ordered factor's levels, or of text in the alphabet."""
    sides = [as_levels(x), as_levels(y)]
    factors = [v for v in (x, y) if has_labels(v) and v.kind == "factor"]
    if factors:
        order = [match_key(level) for level in factors[0].levels]
        keys = [[match_key(level) for level in side.levels] for side in sides]
        is_shared = keys[0] == keys[1] if len(factors) == 2 else {*keys[0], *keys[1]} == {*order}
        if not is_shared or not all(factor.is_ordered for factor in factors):
            raise CVGLMError("'<' and '>' need an ordered factor and one of its levels")
    else:
        _refuse_order_of_text_and_numbers(x, y)
        keys = [[label(level) for level in side.levels] for side in sides]
        order = sorted({*keys[0], *keys[1]}, key=collation_key)
    rank = {key: place for place, key in enumerate(order)}
    return [
        side.by_level([rank[key] for key in side_keys], np.nan)
        for side, side_keys in zip(sides, keys, strict=True)
    ]


def _refuse_order_of_text_and_numbers(x: Any, y: Any) -> None:
    """R would sort the numbers as text, with "10" before "9"."""
    if has_labels(x) and has_labels(y):
        return
    text = x if has_labels(x) else y
    if len(text.codes) > 1:
        numbers(text)  # which refuses a column of text, and says what is wrong with it
    raise CVGLMError(
        f"'<' and '>' cannot compare numbers with the text {described(text)}; leave out the quotes"
    )


def is_in(x: Any, table: Any) -> Any:
    """Never missing: a missing value is in the table only if the table has ``NA``."""
    column, elements = as_column(x), items(table)
    known = [element for element in elements if not is_absent(element)]
    has_text = any(map(_is_text, known))
    if has_labels(column) or has_text or (is_dates(column) and all(map(is_dates, known))):
        if not has_labels(column) and not isinstance(column, Times):
            known = [_in_table(element, column) for element in known]
        wanted = set(map(match_key, known)) | ({NA_LEVEL} if len(known) < len(elements) else set())
        factor: Factor = as_levels(column)
        found = factor.by_level([match_key(v) in wanted for v in factor.levels], NA_LEVEL in wanted)
    else:
        found = np.isin(one_column(column), settings.vector("the right side of %in%", known))
        found |= missing(column) & (len(known) < len(elements))
    return logical(found[0] if is_single(x) else found)


def _in_table(element: Any, column: Any) -> Any:
    try:
        return _number_or_logical(element, column) if _is_text(element) else element
    except CVGLMError:
        return element  # a table may hold labels that this column never takes
