"""Checks on the simple arguments of the public calls."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np

from cvglm._common.wording import listed, show, suggestion
from cvglm.exceptions import CVGLMError

_LARGEST_COUNT = 10**15  # far beyond any real count, and safe to add and multiply in 64 bits


def one_of(argument: str, value: Any, choices: Iterable[str]) -> str:
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise CVGLMError(
            f"{argument} must be one of {listed(choices, len(choices))}, not {show(value)}."
            + suggestion(str(value), choices)
        )
    return value


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)


def whole_number(argument: str, value: Any, least: int) -> int:
    is_whole = is_number(value) and (isinstance(value, int) or float(value).is_integer())
    if is_whole and abs(value) > _LARGEST_COUNT:
        raise CVGLMError(f"{argument} is too large: it can be at most {_LARGEST_COUNT:,}.")
    if not is_whole or value < least:
        raise CVGLMError(f"{argument} must be a whole number, {least} or more, not {show(value)}.")
    return int(value)


def grid(
    argument: str, values: Any, most: int, wanted: str, is_valid: Callable[[Any], bool] = is_number
) -> list[Any]:
    """The values to compare, from a sequence that may be endless. ``wanted`` describes them."""
    is_several = isinstance(values, Iterable) and getattr(values, "ndim", 1) == 1
    found = list(islice(values, most + 1)) if is_several else []
    if len(found) > most:
        raise CVGLMError(f"{argument} can have at most {most:,} values. Take a coarser grid.")
    if not found or not all(map(is_valid, found)):
        raise CVGLMError(f"{argument} must be {wanted}, not {show(values)}.")
    return found


def yes_or_no(argument: str, value: Any) -> bool:
    """Text is refused, since Python would take "False" for true."""
    if not isinstance(value, bool | np.bool_ | int | np.integer) or value not in (0, 1):
        raise CVGLMError(f"{argument} must be True or False, not {show(value)}.")
    return bool(value)
