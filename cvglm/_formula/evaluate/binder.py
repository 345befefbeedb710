"""Turns syntax into expressions, evaluating each once on all rows to see what it learns."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import patsy

from cvglm._data.columns import Factor, is_single_precision
from cvglm._data.containers import shape_of
from cvglm._formula.evaluate import names
from cvglm._formula.evaluate.expression import Bound, Expression, constant
from cvglm._formula.evaluate.foreign import Foreign, Witness
from cvglm._formula.evaluate.freezing import freeze, frozen
from cvglm._formula.evaluate.precision import fold_exactly
from cvglm._formula.evaluate.python_source import PythonSource
from cvglm._formula.evaluate.resolver import Resolver
from cvglm._formula.functions.operators import UNARY
from cvglm._formula.functions.registry import Builtin
from cvglm._formula.functions.training import Learning, Training
from cvglm._formula.parse.syntax import COMPARISONS, Node
from cvglm.exceptions import CVGLMError

_TAKE_CONSTANTS = (":", "%in%", "@", "%*%")  # on their right


class Binder:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver

    def rows(self, node: Node) -> Bound:
        """An expression that must have a value for each row."""
        bound, frame = self.resolver.promoted(self.bind(node)), self.resolver.frame
        if bound.expression.is_rows:
            return bound
        if node.kind == "name" and not shape_of(bound.value):
            raise names.unknown_column(node, frame)
        raise node.span.error(
            f"{node.span.text} does not have one value for each of the {len(frame):,} rows. "
            "A term needs a column of the data."
        )

    def bind(self, node: Node) -> Bound:
        """Any expression: one with a value for each row, a summary, or a constant."""
        node = self.resolver.split(node)
        if node.kind == "dot":
            raise node.span.error("'.' stands for the other columns only as a term, not in a call.")
        if node.kind == "empty":
            raise node.span.error("A value is missing here. Only R's functions can skip one.")
        if node.kind == "name":
            return self.resolver.name(node)
        if node.kind == "unary":
            operands = [self.resolver.promoted(self.bind(node.children[0]))]
            is_affine = node.value != "!" and _are_affine(operands)
            return _applied(
                Expression(node, function=UNARY[node.value], is_affine=is_affine), operands
            )
        if node.kind == "chain":
            return self._chain(node)
        if builtin := self.resolver.builtin(node):
            return self._builtin(node, builtin)
        return self.resolver.plain_object(node) or self._foreign(node)

    def _argument(self, node: Node, *, takes_rows: bool) -> Bound:
        """A constant, such as a list of knots, is copied, since the caller may edit theirs."""
        bound = self.bind(node)
        if bound.expression.is_rows and not takes_rows:
            raise node.span.error(f"Here {node.span.text} must be a constant, not a column.")
        bound = self.resolver.promoted(bound) if takes_rows else bound
        return (
            constant(bound.expression.node, frozen(bound.value))
            if bound.expression.is_constant
            else bound
        )

    def _are_singles(self, arguments: list[Bound]) -> bool:
        """Whether these are numbers, and all the columns that they come from are float32."""
        keys = {key for argument in arguments for key in argument.expression.columns}
        return (
            bool(keys)
            and all(is_single_precision(self.resolver.columns[key]) for key in keys)
            and not any(isinstance(argument.value, Factor) for argument in arguments)
        )

    def _chain(self, node: Node) -> Bound:
        """Operands joined by operators of one precedence, as in ``a + b - c``."""
        takes_rows = [node.value[0] != ":", *(op not in _TAKE_CONSTANTS for op in node.value)]
        pairs = zip(node.children, takes_rows, strict=True)
        operands = [self._argument(child, takes_rows=takes) for child, takes in pairs]
        compares = node.value[-1] in (*COMPARISONS, "%in%")
        call = Expression(
            node,
            function=partial(fold_exactly, node.value),
            is_affine=_is_affine_arithmetic(node.value, operands),
            compares_singles=compares and self._are_singles(operands),
        )
        return _applied(call, operands)

    def _builtin(self, node: Node, builtin: Builtin) -> Bound:
        try:
            matched = builtin.arguments(node, self.resolver.scope)
        except CVGLMError as error:
            raise Expression(node).failure(error) from None
        arguments = [self._argument(a.node, takes_rows=a.takes_rows) for a in matched]
        call = Expression(
            node,
            function=builtin.function,
            keywords=tuple(argument.keyword for argument in matched),
            takes_training=builtin.learns,
            is_affine=builtin.is_affine and _are_affine(arguments),
            makes_missing=builtin.makes_missing,
            compares_singles=node.calls("cut") and self._are_singles(arguments),
        )
        return _applied(call, arguments, is_summary=builtin.is_summary)

    def _foreign(self, node: Node) -> Bound:
        """A call, attribute or subscript that Python evaluates."""
        source, target = PythonSource(node, self.resolver, self.bind), self.resolver.callee(node)
        operands = list(source.operands.values())
        if node.kind != "list":
            operands = [self.resolver.promoted(operand) for operand in operands]
        is_rows = tuple(operand.expression.is_rows for operand in operands)
        if node.kind == "list" and any(is_rows):
            raise node.span.error("A list of columns is not a term. Join them with '+' or cbind().")
        is_stateful = hasattr(target, "__patsy_stateful_transform__")
        function = Foreign(
            source.text, tuple(source.operands), is_rows, node.span.text, is_stateful=is_stateful
        )
        is_elementwise = isinstance(target, np.ufunc) and target.signature is None
        try:
            function = function.studied(tuple(o.value for o in operands), is_trusted=is_elementwise)
            if not all(operand.expression.is_constant for operand in operands):
                function, operands = _detached(function, operands)
        except Exception as error:
            raise Expression(node).failure(error) from error
        call = Expression(
            node,
            function=function,
            takes_training=True,
            is_affine=target in (patsy.center, patsy.standardize) and _are_affine(operands),
            makes_missing=target in (pd.cut, pd.to_numeric),
        )
        return _applied(call, operands, is_summary=function.is_summary)


def _detached(function: Foreign, operands: list[Bound]) -> tuple[Foreign, list[Bound]]:
    """The call on copies of the caller's objects, with a witness if it runs code of theirs."""
    places = [place for place, operand in enumerate(operands) if operand.expression.is_constant]
    copies, has_own_code = freeze([operands[place].value for place in places])
    copied = list(operands)
    for place, copy in zip(places, copies, strict=True):
        copied[place] = constant(operands[place].expression.node, copy)
    if not has_own_code:
        return function, copied
    values, copied_values = (tuple(o.value for o in bounds) for bounds in (operands, copied))
    result = frozen(function(Training(), *values))
    on_copies = replace(function, witness=Witness(copied_values, result))
    if on_copies.repeats_itself():
        return on_copies, copied
    # The code finds what it reads in a way that copying cannot follow, such as globals().
    return replace(function, witness=Witness(values, result)), operands


def _applied(call: Expression, arguments: list[Bound], *, is_summary: bool = False) -> Bound:
    """A call's value on all rows, and the call with what it inherits from its arguments."""
    parts = tuple(argument.expression for argument in arguments)
    call = replace(call, arguments=parts, keywords=call.keywords or (None,) * len(parts))
    training = Training(is_first_pass=True)
    value = call.apply([argument.value for argument in arguments], training)
    if all(part.is_constant for part in parts):
        return constant(call.node, value)
    learning = max(training.learned, *(part.learning for part in parts))
    inputs = [
        p for key, p in zip(call.keywords, parts, strict=True) if key not in ("knots", "breaks")
    ]
    if training.learned and any(part.learning for part in inputs):
        learning = max(learning, Learning.CHAINED)
    call = replace(
        call,
        is_rows=not is_summary and any(part.is_rows for part in parts),
        learning=learning,
        makes_missing=call.makes_missing or any(part.makes_missing for part in parts),
        columns=frozenset().union(*(part.columns for part in parts)),
    )
    return Bound(call, value)


def _are_affine(arguments: list[Bound]) -> bool:
    """Whether what these learn, if anything, only shifts and rescales their columns."""
    parts = [argument.expression for argument in arguments]
    return all((part.is_rows and part.is_affine) or not part.learning for part in parts)


def _is_affine_arithmetic(operators: tuple[str, ...], operands: list[Bound]) -> bool:
    """One affine operand, shifted by single numbers or scaled by ones that cannot become zero."""
    varying = [o for o in operands if o.expression.is_rows or np.iterable(o.value)]
    if len(varying) != 1 or not _are_affine(varying):
        return False
    if operators[0] in ("+", "-"):
        return True
    return all(
        (operator == "*" and (operand is varying[0] or operand.expression.is_constant))
        or (operator == "/" and operand is not varying[0])
        for operator, operand in zip(("*", *operators), operands, strict=True)
    )
