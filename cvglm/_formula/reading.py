"""From formula text and a table to a ``Design``: parse, expand the terms, and bind the names."""

from collections.abc import Collection

from cvglm._data.frame import Frame
from cvglm._formula.coding import TermList
from cvglm._formula.design import Design
from cvglm._formula.dot import dot_columns
from cvglm._formula.evaluate import names
from cvglm._formula.evaluate.binder import Binder
from cvglm._formula.evaluate.expression import Expression
from cvglm._formula.evaluate.resolver import Resolver
from cvglm._formula.evaluate.scope import Scope
from cvglm._formula.evaluate.spelling import respelled
from cvglm._formula.parse.syntax import Node, parse
from cvglm._formula.parse.terms import expand_terms
from cvglm.exceptions import CVGLMError


def read_formula(
    formula: str,
    frame: Frame,
    scope: Scope,
    *,
    not_predictors: Collection[str] = (),
    is_penalised: bool = False,
) -> Design:
    """The design on all of the frame's rows, incomplete ones too.

    ``not_predictors`` names the columns that have another job, which ``.`` then leaves out.
    """
    left, right = (respelled(side, frame, scope) for side in parse(formula))
    if len(frame) < 2:
        raise CVGLMError(f"Too few rows to cross-validate: the data have {len(frame)}.")
    binder = Binder(Resolver(frame, scope))
    response = binder.rows(left)
    others = []
    if any(node.kind == "dot" for node in right.walk()):
        excluded = _in_response(left, response.expression, frame)
        excluded.update(filter(None, map(frame.find, not_predictors)))
        others = dot_columns(frame, excluded, {n.value for n in right.walk() if n.kind == "name"})
    terms = expand_terms(right, others)
    for node in terms.removed:
        if node.kind == "name" and node.value not in frame:
            raise names.unknown_column(node, frame)
    _refuse_response_as_term(left, terms.factors, terms.terms)
    factors = [binder.rows(node) for node in terms.factors]
    offsets = [binder.rows(node) for node in terms.offsets]
    return Design(
        formula=formula,
        response=response.expression,
        factors=[factor.expression for factor in factors],
        offsets=[offset.expression for offset in offsets],
        terms=terms.terms,
        has_intercept=terms.has_intercept,
        columns=binder.resolver.columns,
        index=frame.index,
        values=dict([response, *factors, *offsets]),
        is_penalised=is_penalised,
    )


def _in_response(left: Node, response: Expression, frame: Frame) -> set[str]:
    """The response's columns, also where it takes them from a table, as ``data["y"]`` does."""
    if all(key in frame for key in response.columns):
        return set(response.columns)
    subscripts = {node.children[-1].value for node in left.walk() if node.kind == "index"}
    attributes = {node.value.partition(".")[2] for node in left.walk() if node.kind == "name"}
    return {*response.columns, *subscripts, *attributes - {""}}


def _refuse_response_as_term(response: Node, factors: tuple[Node, ...], terms: TermList) -> None:
    if response in factors and (factors.index(response),) in terms:
        raise factors[factors.index(response)].span.error(
            f"The response {response.span.text} is also a predictor. Take it off the right side."
        )
