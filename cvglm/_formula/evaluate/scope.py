"""The caller's variables, as a formula sees them."""

from collections import ChainMap
from collections.abc import Mapping
from types import FrameType
from typing import Any, TypeAlias

from cvglm._common.caller import users_frame
from cvglm.exceptions import CVGLMError

Scope: TypeAlias = Mapping[str, Any]

_ANONYMOUS = {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>", "<lambda>"}


def resolve_scope(context: Any) -> Scope:
    """The names in ``context``, or with None, those of the user who made the public call."""
    if context is None:
        return _visible_from(users_frame()[0])
    if not isinstance(context, Mapping):
        raise CVGLMError(
            "context must be a mapping from names to values, such as {'knots': knots} or "
            f"locals(), not {type(context).__name__}."
        )
    return dict(context)


def _visible_from(inner: FrameType) -> Scope:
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
