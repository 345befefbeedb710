"""Helpers for wording errors and warnings."""

import difflib
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from cvglm._common.caller import users_frame
from cvglm.exceptions import CVGLMWarning


def warn(message: str) -> None:
    """Issue a warning that points at the first line outside this package."""
    warnings.warn(message, CVGLMWarning, stacklevel=users_frame()[1])


def show(value: Any) -> str:
    """A user's value or label as they would type it."""
    if isinstance(value, tuple):
        return f"({', '.join(map(show, value))})"
    if isinstance(value, np.datetime64):  # without the zeros of its unit
        return str(np.datetime_as_string(value, unit="auto"))
    if isinstance(value, int) and value.bit_length() > 200:  # Python may refuse to print it
        return f"a number of about {value.bit_length() * 3 // 10:,} digits"
    return repr(str(value)) if isinstance(value, str) else str(value)


def listed(values: Iterable[Any], most: int = 5) -> str:
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(show, values[:most])) + more


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def counted(noun: str, labels: Iterable[Any]) -> str:
    """``row 3``, or ``2 rows (3, 8)``."""
    labels = list(labels)
    if len(labels) == 1:
        return f"{noun} {show(labels[0])}"
    return f"{plural(len(labels), noun)} ({listed(labels)})"


def suggestion(name: str, known: Iterable[Any]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_lowercase = {str(candidate).lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lowercase, n=1)
    return f" Did you mean {show(by_lowercase[nearest[0]])}?" if nearest else ""
