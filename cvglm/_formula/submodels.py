"""A formula's terms by name, and the models that have only some of them."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import Any

from cvglm._common.wording import listed, show, suggestion
from cvglm._data.columns import Factor
from cvglm._formula.coding import TermList
from cvglm._formula.design import Design
from cvglm._formula.evaluate.expression import Expression
from cvglm._formula.parse.syntax import parse
from cvglm._formula.parse.terms import expand_terms
from cvglm._formula.parse.tokens import quoted
from cvglm.exceptions import CVGLMError


def ordered_terms(design: Design) -> TermList:
    """As R lists them: main effects first, and then interactions by their order."""
    return tuple(sorted(design.terms, key=len))


def term_labels(design: Design) -> tuple[str, ...]:
    return tuple(map(design.term_name, ordered_terms(design)))


def read_term_names(argument: str, names: Any) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    found = tuple(names) if is_several else (names,)
    if not all(isinstance(name, str) for name in found):
        raise CVGLMError(
            f"{argument} must be terms of the formula, such as ['age', 'factor(race)'], "
            f"not {show(names)}."
        )
    return found


def find_terms(design: Design, argument: str, names: Iterable[str]) -> TermList:
    """The terms that ``names`` spell, each as a label or as the right side of a formula."""
    by_label = {design.term_name(term): term for term in design.terms}
    by_nodes = {frozenset(design.factors[p].node for p in term): term for term in design.terms}
    found: list[tuple[int, ...]] = []
    for name in names:
        spelled = None if name in by_label else _spelled_terms(name)
        if name in by_label:
            found.append(by_label[name])
        elif spelled is not None and all(nodes in by_nodes for nodes in spelled):
            found += [by_nodes[nodes] for nodes in spelled]
        else:
            raise CVGLMError(
                f"{argument} has {show(name)}, which is not a term of the formula."
                f"{suggestion(name, by_label)} The terms are {listed(by_label, 12)}."
            )
    return tuple(found)


def _spelled_terms(text: str) -> list[frozenset[Any]] | None:
    """Each term's factors, however they are spaced or ordered. None if the text names none."""
    try:
        right = parse(f"y ~ {text.strip().removeprefix('~')}")[1]
        terms = expand_terms(right, [])
    except CVGLMError:
        return None
    if any(node.kind == "dot" for node in right.walk()):
        return None
    return [frozenset(terms.factors[place] for place in term) for term in terms.terms]


def with_terms(design: Design, terms: TermList) -> Design:
    """The design that has only these terms, with the same rows, response and offsets."""
    places = {old: new for new, old in enumerate(sorted(set().union(*terms)))}
    factors = [design.factors[old] for old in places]
    used = [design.response, *factors, *design.offsets]
    keys = set[str]().union(*(expression.columns for expression in used))
    return replace(
        design,
        formula=_formula_text(design, terms),
        factors=factors,
        terms=tuple(tuple(places[old] for old in term) for term in terms),
        columns={key: column for key, column in design.columns.items() if key in keys},
        values={expression: design.values[expression] for expression in used},
        many_levelled=frozenset(places[old] for old in design.many_levelled if old in places),
    )


def _formula_text(design: Design, terms: TermList) -> str:
    parts = [":".join(_text(design.factors[place]) for place in term) for term in terms]
    parts += map(_text, design.offsets)
    if not (design.has_intercept and terms):
        parts.insert(0, str(int(design.has_intercept)))
    return f"{design.response_name} ~ {' + '.join(parts)}"


def _text(expression: Expression) -> str:
    node = expression.node
    if node.kind == "name" and node.is_quoted:
        return quoted(node.value)
    return f"({node.span.text})" if node.kind in ("chain", "unary") else node.span.text


def keeps_its_columns(design: Design) -> bool:
    """Whether each term has the same columns in every submodel that respects margins.

    Two terms of categorical factors can overlap, as ``f`` and ``g`` do in a constant. If the
    formula has no term for the overlap, the first of the two takes it, and its columns pass to the
    other when it is dropped.
    """
    is_numeric = [not isinstance(design.values[factor], Factor) for factor in design.factors]
    by_numeric_part: dict[tuple[int, ...], list[set[int]]] = {}
    for term in design.terms:
        numeric_part = tuple(place for place in term if is_numeric[place])
        by_numeric_part.setdefault(numeric_part, []).append(set(term))
    present = {*map(frozenset, design.terms), *[frozenset[int]()] * design.has_intercept}
    return all(
        frozenset(one & other) in present
        for terms in by_numeric_part.values()
        for one, other in combinations(terms, 2)
    )
