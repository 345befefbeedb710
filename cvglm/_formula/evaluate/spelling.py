"""Rewrites each name that is no column and no variable as the column that it matches.

This comes before the terms are expanded, so that ``. - horse.power`` removes ``horse power``.
"""

from dataclasses import replace
from types import ModuleType

import pandas as pd

from cvglm._data.frame import Frame
from cvglm._formula.evaluate import names
from cvglm._formula.evaluate.scope import Scope
from cvglm._formula.functions.registry import BUILTINS
from cvglm._formula.parse.syntax import Node
from cvglm.exceptions import CVGLMError


def respelled(node: Node, frame: Frame, scope: Scope, *, is_data: bool = True) -> Node:
    """``is_data`` says that the node stands where a function or a module would make no sense."""
    if node.kind == "name":
        column = matched_column(node, frame, scope, is_data=is_data)
        if column is None:
            return _with_owner_respelled(node, frame, scope)
        return node if column == node.value else replace(node, value=column, is_quoted=True)
    if node.kind != "call":
        is_data = node.kind in ("chain", "unary")
        children = [respelled(child, frame, scope, is_data=is_data) for child in node.children]
        return replace(node, children=tuple(children))
    function, *arguments = node.children
    takes_data = function.kind == "name" and function.value in BUILTINS
    if function.kind != "name":
        function = respelled(function, frame, scope, is_data=False)
    elif names.function(function.value, scope) is names.ABSENT:
        function = _with_owner_respelled(function, frame, scope)
    arguments = [
        respelled(argument, frame, scope, is_data=takes_data and place == 0)
        for place, argument in enumerate(arguments)
    ]
    return replace(node, children=(function, *arguments))


def matched_column(name: Node, frame: Frame, scope: Scope, *, is_data: bool = False) -> str | None:
    """The column that a name means, or None if it is a variable's or nothing's."""
    if name.value in frame:
        return name.value
    value = names.variable(name.value, scope)
    is_code = callable(value) or isinstance(value, ModuleType)  # such as type, for a column Type
    if value is not names.ABSENT and not (is_data and is_code):
        return None
    owner, _, attributes = name.value.partition(".")
    value = names.variable(owner, scope)
    if attributes and owner in scope and hasattr(value, attributes.partition(".")[0]):
        return None
    try:
        return frame.find(name.value)
    except CVGLMError as error:
        raise name.span.error(str(error)) from None


def _with_owner_respelled(name: Node, frame: Frame, scope: Scope) -> Node:
    """``horse.power.clip`` is a method of the column ``horse power``."""
    parts = [] if name.is_quoted else name.value.split(".")
    for cut in range(len(parts) - 1, 0, -1):
        owner = replace(name, value=".".join(parts[:cut]))
        if hasattr(pd.Series, parts[cut]) and (column := matched_column(owner, frame, scope)):
            if column == owner.value:
                break
            owner = replace(owner, value=column, is_quoted=True)
            return replace(name, kind="attribute", value=".".join(parts[cut:]), children=(owner,))
    return name
