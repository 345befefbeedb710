"""Resolves an expression's names, and evaluates it once on all rows to see what it learns."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy

from .._errors import CVGLMError
from .._frame import Frame
from . import names
from .expression import Expression
from .foreign import Foreign, length
from .operators import UNARY, fold_left
from .registry import ROW_PARAMETERS, Builtin
from .scope import Scope
from .syntax import Node
from .training import Learning, Training

_POSTFIX = ("call", "attribute", "index")


class Bound(NamedTuple):
    expression: Expression
    value: Any


class Binder:
    def __init__(self, frame: Frame, scope: Scope) -> None:
        self.frame, self.scope = frame, scope
        self.columns: dict[str, Any] = {}  # every column and outside vector in use

    def rows(self, node: Node) -> Bound:
        """An expression that must have a value for each row."""
        bound = self.promoted(self.bind(node))
        if bound.expression.is_rows:
            return bound
        if node.kind == "name" and not np.ndim(bound.value):
            raise names.unknown_column(node, self.frame)
        raise node.span.error(
            f"{node.span.text} does not have one value for each of the {len(self.frame):,} rows. "
            "A term needs a column of the data."
        )

    def bind(self, node: Node) -> Bound:
        if node.kind == "literal":
            return _constant(node, node.value)
        if node.kind == "dot":
            raise node.span.error(
                "'.' stands for all other columns only as a term, not inside a call."
            )
        if node.kind == "python":
            return self.python(node)
        if node.kind == "unary":
            operand = self.promoted(self.bind(node.children[0]))
            return self.apply(
                node,
                UNARY[node.value],
                [operand],
                is_affine=node.value != "!" and _is_affine(operand),
            )
        if node.kind == "chain":
            return self.chain(node)
        node = self.split(node)
        if node.kind == "name":
            return self.name(node)
        if node.kind == "call":
            callee = self.callee(node.children[0])
            target = callee and (names.equivalent(callee.value, len(node.value)) or callee.value)
            if isinstance(target, Builtin):
                return self.builtin(node, target)
        return self.foreign(node)

    def split(self, node: Node, *, is_callee: bool = False) -> Node:
        """A dotted name that is not a column or function as a whole is an object and its attributes."""
        if node.kind != "name" or node.is_quoted or "." not in node.value:
            return node
        if is_callee and names.function(node.value, self.scope) is not names.ABSENT:
            return node
        if not is_callee and (
            node.value in self.frame or names.variable(node.value, self.scope) is not names.ABSENT
        ):
            return node
        parts = node.value.split(".")
        for cut in range(len(parts) - 1, 0, -1):
            head, rest = ".".join(parts[:cut]), parts[cut:]
            is_column = head in self.frame and hasattr(pd.Series, rest[0])
            owner = names.variable(head, self.scope)
            if is_column or (owner is not names.ABSENT and hasattr(owner, rest[0])):
                base = (
                    replace(node, value=head)
                    if is_column
                    else replace(node, kind="literal", value=owner)
                )
                return replace(node, kind="attribute", value=".".join(rest), children=(base,))
        return node

    def name(self, node: Node) -> Bound:
        if node.value in self.frame:
            return self.column(node, node.value, self.frame.column(node.value))
        value = names.variable(node.value, self.scope)
        if value is names.ABSENT:
            raise names.unknown_column(node, self.frame)
        return _constant(node, value.item() if isinstance(value, np.bool_ | np.integer) else value)

    def column(self, node: Node, key: str, value: Any) -> Bound:
        self.columns[key] = value
        return Bound(Expression(node, column=key, is_rows=True, columns=frozenset([key])), value)

    def has_rows(self, value: Any) -> bool:
        return length(value) == len(self.frame)

    def promoted(self, bound: Bound) -> Bound:
        """A vector from outside the frame, as long as the frame, is one more column."""
        node, value = bound.expression.node, bound.value
        if not (bound.expression.is_constant and self.has_rows(value)):
            return bound
        text = node.span.text
        if isinstance(value, pd.DataFrame):
            raise node.span.error(
                f"{text} uses a whole DataFrame. Write the bare column names, as in 'y ~ x'."
            )
        column = (
            np.array(value, dtype=float) if np.ndim(value) == 2 else self.frame.vector(value, text)
        )
        return self.column(
            node, f"{text} (at {node.span.start})" if text in self.columns else text, column
        )

    def callee(self, node: Node) -> Bound | None:
        """The function that is called, unless it is a method of something that varies."""
        node = self.split(node, is_callee=True)
        if node.kind == "name":
            target = names.function(node.value, self.scope)
            if target is names.ABSENT:
                raise names.unknown_function(node)
            return _constant(node, target)
        return self.plain_object(node)

    def plain_object(self, node: Node) -> Bound | None:
        """``np.log``, ``settings["knots"]`` or ``df["x"]``: looked up without touching any rows."""
        if node.kind in ("name", "literal"):
            return None if node.kind == "name" and node.value in self.frame else self.bind(node)
        is_lookup = node.kind == "index" and [child.kind for child in node.children[1:]] == [
            "literal"
        ]
        owner = (
            self.plain_object(self.split(node.children[0]))
            if is_lookup or node.kind == "attribute"
            else None
        )
        if owner is None:
            return None
        value = owner.value
        for key in [node.children[1].value] if is_lookup else node.value.split("."):
            is_table_column = isinstance(value, pd.DataFrame) and key in value.columns
            if not is_table_column and self.has_rows(value):
                return None
            try:
                value = value[key] if is_lookup else getattr(value, key)
            except (LookupError, AttributeError, TypeError) as error:
                raise Expression(node).failure(error) from error
        return _constant(node, value)

    def chain(self, node: Node) -> Bound:
        operands = [self.bind(child) for child in node.children]
        takes_rows = [
            node.value[0] != ":",
            *(op not in (":", "%in%", "@", "%*%") for op in node.value),
        ]
        operands = [
            self.promoted(o) if takes else o for o, takes in zip(operands, takes_rows, strict=True)
        ]
        if any(
            o.expression.is_rows and not takes
            for o, takes in zip(operands, takes_rows, strict=True)
        ):
            raise node.span.error(
                "Inside a call, ':' and the right side of %in% take constants, not columns. "
                "For an interaction write a:b outside the call."
            )
        # Shifting by a single number, or scaling by one that cannot be zero, is affine.
        varying = [
            place for place, o in enumerate(operands) if o.expression.is_rows or np.ndim(o.value)
        ]
        operators = ("+" if node.value[0] in "+-" else "*", *node.value)
        is_affine = (
            len(varying) == 1
            and all(
                _is_affine(o) and op in ("+", "-", "*")
                if place in varying
                else op in ("+", "-", "/") or (op == "*" and o.expression.is_constant)
                for place, (op, o) in enumerate(zip(operators, operands, strict=True))
            )
            and node.value[0] in ("+", "-", "*", "/")
        )
        return self.apply(node, partial(fold_left, node.value), operands, is_affine=is_affine)

    def builtin(self, node: Node, builtin: Builtin) -> Bound:
        try:
            keywords = builtin.match(node.value)
        except CVGLMError as error:
            raise Expression(node).failure(error) from None
        arguments = [self.bind(child) for child in node.children[1:]]
        for place, keyword in enumerate(keywords):
            takes_rows = keyword in ROW_PARAMETERS and not node.calls("c")
            if takes_rows:
                arguments[place] = self.promoted(arguments[place])
            elif arguments[place].expression.is_rows:
                raise node.children[place + 1].span.error("This must be a constant, not a column.")
        is_affine = (builtin.is_affine or node.calls("I")) and all(
            _is_affine(a) if a.expression.is_rows else a.expression.is_constant for a in arguments
        )
        return self.apply(
            node,
            builtin.function,
            arguments,
            keywords=tuple(keywords),
            takes_training=builtin.learns,
            is_summary=builtin.is_summary,
            is_affine=is_affine,
            makes_missing=builtin.makes_missing,
        )

    def python(self, node: Node) -> Bound:
        try:
            tree = ast.parse(node.value, mode="eval")
        except SyntaxError as error:
            raise node.span.error(f"This is neither R nor Python: {error.msg}.") from None
        own = {n.arg for n in ast.walk(tree) if isinstance(n, ast.arg)}
        own |= {
            n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        }
        free = sorted({n.id for n in ast.walk(tree) if isinstance(n, ast.Name)} - own)
        arguments = [self.name(replace(node, kind="name", value=name)) for name in free]
        return self.call_python(node, node.value, free, arguments)

    def foreign(self, node: Node) -> Bound:
        """A run of attributes, calls and subscripts is one call, since its middle may be any object."""
        plain = self.plain_object(node)
        if plain is not None:
            return plain
        arguments: list[Bound] = []

        def slot(bound: Bound) -> str:
            arguments.append(bound)
            return f"_{len(arguments) - 1}"

        def argument(part: Node) -> str:
            return source(part) if part.kind in ("list", "slice") else slot(self.bind(part))

        def owner(part: Node) -> str:
            part = self.split(part)
            is_builtin = part.kind == "call" and isinstance(
                getattr(self.callee(part.children[0]), "value", None), Builtin
            )
            known = self.plain_object(part) if part.kind in _POSTFIX else None
            if part.kind in _POSTFIX and not is_builtin and known is None:
                return source(part)
            return slot(known or self.bind(part))

        def source(part: Node) -> str:
            if part.kind in ("list", "slice"):
                items = "".join(argument(child) + "," for child in part.children)
                return {"[": "[{}]", "(": "({})", None: "slice({})"}[part.value].format(items)
            first, *rest = part.children
            if part.kind == "attribute":
                return f"{owner(first)}.{part.value}"
            if part.kind == "index":
                _refuse_positions(part, self.is_pythons(first))
                return f"{owner(first)}[{','.join(map(argument, rest))}]"
            callee = self.callee(first)
            head = slot(callee) if callee else owner(self.split(first, is_callee=True))
            pairs = sorted(zip(part.value, rest, strict=True), key=lambda pair: pair[0] is not None)
            return f"{head}({','.join(f'**{{{k!r}:{argument(v)}}}' if k else argument(v) for k, v in pairs)})"

        text = source(node)
        bound = self.call_python(
            node, text, [f"_{place}" for place in range(len(arguments))], arguments
        )
        if (
            node.kind == "list"
            and bound.expression.columns
            and any(a.expression.is_rows for a in arguments)
        ):
            raise node.span.error("A list of columns is not a term. Join them with '+' or cbind().")
        return bound

    def is_pythons(self, node: Node) -> bool:
        """Whether a subscripted thing is a Python object, and not a column or an R function's result."""
        if node.kind == "call":
            return not isinstance(getattr(self.callee(node.children[0]), "value", None), Builtin)
        return node.kind != "chain" and not (node.kind == "name" and node.value in self.frame)

    def call_python(
        self, node: Node, source: str, keys: list[str], arguments: list[Bound]
    ) -> Bound:
        arguments = [self.promoted(argument) for argument in arguments]
        target = (
            arguments[0].value if node.kind == "call" and self.callee(node.children[0]) else None
        )
        is_rows = tuple(argument.expression.is_rows for argument in arguments)
        is_stateful = hasattr(target, "__patsy_stateful_transform__")
        call = Foreign(source, tuple(keys), is_rows, node.span.text, is_stateful=is_stateful)
        is_trusted = isinstance(target, np.ufunc) and target.signature is None
        try:
            call = call.studied(
                tuple(argument.value for argument in arguments), is_trusted=is_trusted
            )
        except Exception as error:
            raise Expression(node).failure(error) from error
        is_affine = any(target is known for known in (patsy.center, patsy.standardize)) and all(
            _is_affine(a) if a.expression.is_rows else a.expression.is_constant for a in arguments
        )
        return self.apply(
            node,
            call,
            arguments,
            takes_training=True,
            is_summary=call.is_summary,
            is_affine=is_affine,
            makes_missing=target is pd.cut or target is pd.to_numeric,
        )

    def apply(
        self,
        node: Node,
        function: Callable[..., Any],
        arguments: list[Bound],
        *,
        keywords: tuple[str | None, ...] | None = None,
        takes_training: bool = False,
        is_summary: bool = False,
        is_affine: bool = False,
        makes_missing: bool = False,
    ) -> Bound:
        parts = tuple(argument.expression for argument in arguments)
        keywords = keywords or (None,) * len(parts)
        expression = Expression(
            node,
            function=function,
            arguments=parts,
            keywords=keywords,
            takes_training=takes_training,
        )
        training = Training(is_first_pass=True)
        value = expression.apply([argument.value for argument in arguments], training)
        if all(part.is_constant for part in parts):
            return _constant(node, value)
        learning = max(training.learned, *(part.learning for part in parts))
        if training.learned and any(
            p.learning and k not in ("knots", "breaks")
            for k, p in zip(keywords, parts, strict=True)
        ):
            learning = max(
                learning, Learning.VALUES
            )  # the quantiles of something that itself moves
        expression = replace(
            expression,
            is_rows=not is_summary and any(part.is_rows for part in parts),
            learning=learning,
            is_affine=is_affine,
            makes_missing=makes_missing or any(part.makes_missing for part in parts),
            columns=frozenset().union(*(part.columns for part in parts)),
        )
        return Bound(expression, value)


def _constant(node: Node, value: Any) -> Bound:
    is_missing = isinstance(value, float) and np.isnan(value)
    return Bound(Expression(node, constant=value, makes_missing=is_missing), value)


def _is_affine(bound: Bound) -> bool:
    return bound.expression.is_affine or not bound.expression.learning


def _refuse_positions(node: Node, is_pythons: bool) -> None:
    """R counts from one and Python from zero, so a position is refused where it could be R's."""
    indices = node.children[1:]
    is_mask = indices[0].kind == "chain" or (indices[0].kind, indices[0].value) == ("unary", "!")
    if not is_pythons and len(indices) == 1 and not is_mask:
        raise node.span.error(
            "Indexing by position is not supported here, since R and Python count differently. "
            "Ask for the value itself, as in quantile(x, 0.25), or make it a column."
        )
