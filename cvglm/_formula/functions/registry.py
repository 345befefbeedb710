"""The table of functions that formulas can call by their R names, and R's matching of arguments."""

import inspect
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from cvglm._common.wording import listed
from cvglm._formula.parse.syntax import Node
from cvglm.exceptions import CVGLMError

Function = TypeVar("Function", bound=Callable[..., Any])


class Argument(NamedTuple):
    keyword: str | None  # the parameter's name, or None for one of ``*values``
    node: Node
    takes_rows: bool  # it may have a value for each row; otherwise it is a setting


@dataclass(frozen=True)
class Builtin:
    """A function with the parameters of R's, in R's order. ``*values`` stands for R's ``...``.

    A function whose first parameter is ``training`` learns from the data. A parameter whose name
    starts with an underscore is not for users: ``reread`` directs an argument to it.
    """

    function: Callable[..., Any]
    rows: Collection[str] = ("x",)  # the parameters, besides ``*values``, that may vary by row
    aliases: Mapping[str, str] = field(default_factory=dict)  # other names for parameters
    names_values: bool = False  # ``*values`` may be given names, as in cbind(a = x)
    # Changes an argument whose meaning depends on how it is written. It gets the caller's names.
    reread: Callable[[Argument, Container[str]], Argument] | None = None
    is_summary: bool = False  # gives a constant, not one value for each row
    is_affine: bool = False  # what it learns only shifts and mixes its columns
    makes_missing: bool = False  # a missing result is meant, and is not a failed transform

    @cached_property
    def learns(self) -> bool:
        return next(iter(inspect.signature(self.function).parameters)) == "training"

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[self.learns :]

    def arguments(self, call: Node, variables: Container[str]) -> list[Argument]:
        """The call's arguments, matched with parameters. ``variables`` are the caller's names."""
        arguments = [
            Argument(keyword, node, keyword is None or keyword in self.rows)
            for keyword, node in zip(self._match(call.value), call.children[1:], strict=True)
            if node.kind != "empty"  # it only holds a place, as in C(f, , 1)
        ]
        given = {argument.keyword for argument in arguments}
        for parameter in self._parameters:
            is_values = parameter.kind == parameter.VAR_POSITIONAL
            if (
                parameter.default is parameter.empty
                and not is_values
                and parameter.name not in given
            ):
                raise CVGLMError(f"the argument {_r_name(parameter.name)!r} is missing")
        return [self.reread(a, variables) for a in arguments] if self.reread else arguments

    def _match(self, names: tuple[str | None, ...]) -> list[str | None]:
        """Each argument's parameter, by R's three passes: whole names, partial names, position.

        As after R's ``...``, a keyword-only parameter needs its whole name.
        """
        parameters = [p for p in self._parameters if p.kind != p.VAR_POSITIONAL]
        takes_values = len(parameters) < len(self._parameters)
        spellings = {_key(p.name): p.name for p in parameters} | dict(self.aliases)
        matched = [spellings.get(_key(name)) if name else None for name in names]
        free = [p.name for p in parameters if p.kind != p.KEYWORD_ONLY and p.name not in matched]
        for place, name in enumerate(names):
            if name and not matched[place]:
                found = {spellings[key] for key in spellings if key.startswith(_key(name))}
                if len(found := found.intersection(free)) > 1:
                    choices = " or ".join(sorted(map(_r_name, found)))
                    raise CVGLMError(f"the argument {name!r} could be {choices}")
                if not found and not self.names_values:
                    known = [_r_name(p.name) for p in parameters if not p.name.startswith("_")]
                    takes = listed(known, len(known))
                    raise CVGLMError(f"the argument {name!r} is unknown; it takes {takes}")
                matched[place] = found.pop() if found else None
            if matched[place] and matched[place] in matched[:place]:
                raise CVGLMError(f"the argument {name!r} is given twice")
        if takes_values:
            return matched
        free = [name for name in free if name not in matched]
        if matched.count(None) > len(free):
            raise CVGLMError("it has too many arguments")
        return [keyword or free.pop(0) for keyword in matched]


def _key(name: str) -> str:
    """Equal for R's ``Boundary.knots`` and Python's ``boundary_knots``, and for ``from_``."""
    return name.rstrip("_").replace(".", "_").lower()


def _r_name(parameter: str) -> str:
    return parameter.rstrip("_").replace("_", ".")


BUILTINS: dict[str, Builtin] = {}


def builtin(*names: str, **traits: Any) -> Callable[[Function], Function]:
    """Enters a function under R's ``names``. The ``traits`` are fields of ``Builtin``."""

    def register(function: Function) -> Function:
        BUILTINS.update(dict.fromkeys(names, Builtin(function, **traits)))
        return function

    return register
