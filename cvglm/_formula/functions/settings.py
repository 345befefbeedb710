"""Reads the constant arguments of a function as R coerces them, or refuses them by name."""

import math
import re
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._data.labels import is_absent
from cvglm._formula.functions.values import TIME_TYPES, as_numbers, described, items
from cvglm.exceptions import CVGLMError

TRUTH_OF_TEXT = {
    **dict.fromkeys(["TRUE", "true", "True", "T"], True),
    **dict.fromkeys(["FALSE", "false", "False", "F"], False),
}
_DECIMAL = re.compile(
    r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE
)
_HEXADECIMAL = re.compile(r"[-+]?0x[0-9a-f]+", re.IGNORECASE)


def refusal(name: str, wanted: str, value: Any) -> CVGLMError:
    return CVGLMError(f"{name} must be {wanted}, not {described(value)}")


def parse_number(text: str) -> float:
    """NaN if the text is no number."""
    text = text.strip()
    if _HEXADECIMAL.fullmatch(text):
        return float.fromhex(text)
    return float(text) if _DECIMAL.fullmatch(text) else math.nan


def _as_float(item: Any) -> float:
    if isinstance(item, str):
        return parse_number(item)
    try:
        return float(as_numbers(item) if isinstance(item, TIME_TYPES) else item)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def vector(name: str, value: Any) -> Floats:
    """Any count of numbers, none of them missing."""
    result = np.array([_as_float(item) for item in items(value)], dtype=float)
    if np.isnan(result).any():
        raise refusal(name, "numbers", value)
    return result


def number(name: str, value: Any) -> float:
    """One finite number."""
    elements = items(value)
    if len(elements) != 1 or not math.isfinite(result := _as_float(elements[0])):
        raise refusal(name, "one number", value)
    return result


def count(name: str, value: Any, least: int, most: int = 1000, *, truncates: bool = False) -> int:
    """A setting such as a degree. ``truncates`` is for those of which R drops the fraction."""
    given = number(name, value)
    if not least <= int(given) <= most or not (truncates or given.is_integer()):
        raise refusal(name, f"a whole number from {least} to {most}", value)
    return int(given)


def flag(name: str, value: Any) -> bool:
    """TRUE or FALSE, which R also takes as 1 or 0, and as text."""
    elements = items(value)
    if len(elements) == 1 and not is_absent(given := elements[0]):
        if isinstance(given, str) and given in TRUTH_OF_TEXT:
            return TRUTH_OF_TEXT[given]
        if not isinstance(given, str) and _as_float(given) in (0, 1):
            return bool(given)
    raise refusal(name, "TRUE or FALSE", value)


def text(name: str, value: Any) -> str:
    elements = items(value)
    if len(elements) != 1 or not isinstance(elements[0], str):
        raise refusal(name, "one piece of text", value)
    return elements[0]
