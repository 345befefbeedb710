"""The caller's variables, as a formula sees them."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from types import FrameType
from typing import Any, TypeAlias

Scope: TypeAlias = Mapping[str, Any]

_ANONYMOUS = {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>", "<lambda>"}


def callers_scope() -> Scope:
    """The names visible where the function that calls this one was called."""
    inner = sys._getframe(2)
    layers = [inner.f_locals]
    # A comprehension captures only the names in its code, and those in a formula are in a string.
    outer: FrameType | None = inner.f_back
    current = inner
    while current.f_code.co_name in _ANONYMOUS and outer is not None:
        if any(constant is current.f_code for constant in outer.f_code.co_consts):
            layers.append(outer.f_locals)
            current = outer
        outer = outer.f_back
    return ChainMap(*layers, inner.f_globals)
