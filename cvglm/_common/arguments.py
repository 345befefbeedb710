"""Checks on the simple arguments of the public calls."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cvglm._common.wording import listed, show, suggestion
from cvglm.exceptions import CVGLMError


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
    if not is_number(value) or not float(value).is_integer() or value < least:
        raise CVGLMError(f"{argument} must be a whole number, {least} or more, not {show(value)}.")
    return int(value)
