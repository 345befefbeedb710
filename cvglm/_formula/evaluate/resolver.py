"""Resolves names to columns, to the caller's objects, and to functions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Floats
from cvglm._data.containers import shape_of
from cvglm._data.frame import Frame
from cvglm._formula.evaluate import names
from cvglm._formula.evaluate.expression import Bound, Expression, constant
from cvglm._formula.evaluate.foreign import length
from cvglm._formula.evaluate.scope import Scope
from cvglm._formula.functions.registry import Builtin
from cvglm._formula.parse.syntax import Node


class Resolver:
    def __init__(self, frame: Frame, scope: Scope) -> None:
        self.frame, self.scope = frame, scope
        self.columns: dict[str, Any] = {}  # every column and outside vector in use

    def split(self, node: Node, *, is_callee: bool = False) -> Node:
        """A dotted name that means nothing as a whole is an object and its attributes."""
        if node.kind != "name" or node.is_quoted or "." not in node.value:
            return node
        lookup = names.function if is_callee else names.variable
        is_column = node.value in self.frame and not is_callee
        if is_column or lookup(node.value, self.scope) is not names.ABSENT:
            return node
        parts = node.value.split(".")
        for cut in range(len(parts) - 1, 0, -1):
            head, rest = ".".join(parts[:cut]), parts[cut:]
            owner = names.variable(head, self.scope)
            if head in self.frame and hasattr(pd.Series, rest[0]):
                base = replace(node, value=head)
            elif owner is not names.ABSENT and hasattr(owner, rest[0]):
                base = replace(node, kind="variable", value=head)  # even if a column has its name
            else:
                continue
            return replace(node, kind="attribute", value=".".join(rest), children=(base,))
        return node

    def name(self, node: Node) -> Bound:
        if node.value in self.frame:
            return self._column(node, node.value, self.frame.column(node.value))
        value = names.variable(node.value, self.scope)
        if value is names.ABSENT:
            raise names.unknown_column(node, self.frame)
        return constant(node, value.item() if isinstance(value, np.bool_ | np.integer) else value)

    def promoted(self, bound: Bound) -> Bound:
        """A vector from outside the frame, as long as the frame, is one more column."""
        node, value = bound.expression.node, bound.value
        if not (bound.expression.is_constant and length(value) == len(self.frame)):
            return bound
        text = node.span.text
        if isinstance(value, pd.DataFrame):
            raise node.span.error(
                f"{text} uses a whole DataFrame. Write the bare column names, as in 'y ~ x'."
            )
        is_matrix = len(shape_of(value)) == 2
        column = _matrix(node, value) if is_matrix else self.frame.vector(value, text)
        key = f"{text} (at {node.span.start})" if text in self.columns else text
        return self._column(node, key, column, is_outside=True)

    def _column(self, node: Node, key: str, value: Any, *, is_outside: bool = False) -> Bound:
        self.columns[key] = value
        expression = Expression(
            node, column=key, is_rows=True, columns=frozenset([key]), is_outside=is_outside
        )
        return Bound(expression, value)

    def callee(self, node: Node) -> Any:
        """The function that a call calls. None for a method of something that varies by row."""
        if node.kind != "call":
            return None
        function = self.split(node.children[0], is_callee=True)
        if function.kind != "name":
            found = self.plain_object(function)
            return None if found is None else found.value
        target = names.function(function.value, self.scope)
        if target is names.ABSENT:
            raise names.unknown_function(function)
        return target

    def builtin(self, node: Node) -> Builtin | None:
        target = self.callee(node)
        return target if isinstance(target, Builtin) else names.equivalent(target, node)

    def plain_object(self, node: Node) -> Bound | None:
        """``np.log``, ``settings["knots"]`` or ``df["x"]``: looked up without touching any rows."""
        if node.kind == "literal":
            return constant(node, node.value)
        if node.kind == "variable":
            return constant(node, names.variable(node.value, self.scope))
        if node.kind == "name":
            return None if node.value in self.frame else self.name(node)
        is_lookup = node.kind == "index" and [c.kind for c in node.children[1:]] == ["literal"]
        if not is_lookup and node.kind != "attribute":
            return None
        owner = self.plain_object(self.split(node.children[0]))
        if owner is None:
            return None
        value = owner.value
        for key in [node.children[1].value] if is_lookup else node.value.split("."):
            is_table_column = isinstance(value, pd.DataFrame) and key in value.columns
            if not is_table_column and length(value) == len(self.frame):
                return None
            try:
                value = value[key] if is_lookup else getattr(value, key)
            except (LookupError, AttributeError, TypeError) as error:
                raise Expression(node).failure(error) from error
        return constant(node, value)


def _matrix(node: Node, value: Any) -> Floats:
    try:
        return np.array(value, dtype=float)
    except (ValueError, TypeError, OverflowError) as error:
        raise Expression(node).failure(error) from None
