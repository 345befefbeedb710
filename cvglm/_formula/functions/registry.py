"""The table of functions that formulas can call by their R names."""

import inspect
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cvglm._common.wording import listed
from cvglm._data.columns import numbers, plain_label
from cvglm._formula.parse.syntax import Node
from cvglm.exceptions import CVGLMError

Function = TypeVar("Function", bound=Callable[..., Any])


class Argument(NamedTuple):
    keyword: str | None  # the parameter's name, or None for one of ``*values``
    node: Node
    takes_rows: bool  # it may have a value for each row; otherwise it is a setting


@dataclass(frozen=True)
class Builtin:
    """A function whose first parameter is ``training`` learns from the data.

    Parameters named ``x``, ``y``, ``test``, ``yes`` or ``no``, and ``*values``, take one value
    for each row. The others are settings.
    """

    function: Callable[..., Any]
    is_summary: bool = False  # gives a constant, not one value for each row
    is_affine: bool = False  # what it learns only shifts and mixes its columns
    makes_missing: bool = False  # a missing result is meant, and is not a failed transform

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    @cached_property
    def learns(self) -> bool:
        return self._parameters[0].name == "training"

    def arguments(self, call: Node, variables: Container[str]) -> list[Argument]:
        """The call's arguments, matched with parameters. ``variables`` are the caller's names."""
        return [
            Argument(keyword, node, keyword in ROW_PARAMETERS and not call.calls("c"))
            for keyword, node in zip(self.match(call.value), call.children[1:], strict=True)
        ]

    def match(self, names: tuple[str | None, ...]) -> list[str | None]:
        """Each argument's parameter, or None for ``*values``, by R's rules of matching."""
        parameters = self._parameters[self.learns :]
        known = [p.name for p in parameters if p.kind != p.VAR_POSITIONAL]
        matched: list[str | None] = []
        for name in names:
            key = name and name.replace(".", "_").lower()
            found = [k for k in known if key and k.rstrip("_") == key] or [
                k for k in known if key and k.startswith(key)
            ]
            if name and (len(found) != 1 or found[0] in matched):
                takes = f"; it takes {listed((k.rstrip('_') for k in known), 12)}" if known else ""
                raise CVGLMError(f"the argument {name!r} is unknown or repeated{takes}")
            matched.append(found[0] if name else None)
        if len(known) == len(parameters):
            by_position = (p.name for p in parameters if p.kind != p.KEYWORD_ONLY)
            free = [name for name in by_position if name not in matched]
            if matched.count(None) > len(free):
                raise CVGLMError("it has too many arguments")
            matched = [name or free.pop(0) for name in matched]
        for p in parameters:
            if p.default is p.empty and (p.name if p.name in known else None) not in matched:
                raise CVGLMError(f"the argument {p.name!r} is missing")
        return matched


ROW_PARAMETERS = {"x", "y", "test", "yes", "no", None}
BUILTINS: dict[str, Builtin] = {}


def builtin(*names: str, **traits: bool) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        BUILTINS.update(dict.fromkeys(names, Builtin(function, **traits)))
        return function

    return register


def count(name: str, value: Any, least: int, most: int = 1000) -> int:
    """A setting such as a degree."""
    value = plain_label(float(numbers(value).item())) if np.size(value) == 1 else None
    if not isinstance(value, int) or not least <= value <= most:
        raise CVGLMError(f"{name} must be a whole number from {least} to {most}")
    return value
