"""R's term algebra: from the right side of a formula to its list of terms."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cvglm._common.wording import warn
from cvglm._formula.parse.syntax import COMPARISONS, Node
from cvglm._formula.parse.tokens import Span

MOST_TERMS = 10_000
HIGHEST_ORDER = 12
_TERM_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%"}

Term = frozenset[int]  # places in the list of factors


@dataclass(frozen=True)
class Terms:
    """As in R, a "factor" is any variable here. A term lists the places of those it multiplies."""

    factors: tuple[Node, ...]
    terms: tuple[tuple[int, ...], ...]
    has_intercept: bool
    offsets: tuple[Node, ...]
    removed: tuple[Node, ...]  # factors that are named but in no term


@dataclass
class _Sum:
    """Terms so far. ``intercept`` is None until a 0 or a 1 has spoken for it."""

    terms: dict[Term, None] = field(default_factory=dict)  # an ordered set
    intercept: bool | None = None


def expand_terms(predictors: Node, others: list[str]) -> Terms:
    """``others`` are the columns that ``.`` stands for."""
    expander = _Expander(others)
    total = expander.expand(predictors)
    nodes = list(expander.places)
    offsets = [place for place, node in enumerate(nodes) if node.calls("offset")]
    for place in offsets:
        if [term for term in total.terms if place in term] != [{place}]:
            raise nodes[place].span.error("An offset can only be added, as in 'y ~ x + offset(z)'.")
        del total.terms[frozenset([place])]
    used = {place: new for new, place in enumerate(sorted(set().union(*total.terms)))}
    return Terms(
        factors=tuple(nodes[place] for place in used),
        terms=tuple(tuple(used[place] for place in sorted(term)) for term in total.terms),
        has_intercept=total.intercept is not False,
        offsets=tuple(nodes[place] for place in offsets),
        removed=tuple(
            n for place, n in enumerate(nodes) if place not in used and place not in offsets
        ),
    )


class _Expander:
    def __init__(self, others: list[str]) -> None:
        self.others = others
        self.places: dict[Node, int] = {}

    def factor(self, node: Node) -> Term:
        return frozenset([self.places.setdefault(node, len(self.places))])

    def expand(self, node: Node) -> _Sum:
        if node.kind == "dot":
            names = (Node("name", name, (), Span(name, 0, len(name)), True) for name in self.others)
            return _Sum(_limited(map(self.factor, names), node))
        if node.kind == "literal":
            if node.value not in (0, 1):
                raise node.span.error(
                    "Only 0 and 1 can stand as terms. Put arithmetic inside I(), as in I(2 * x), "
                    "and a column's name in `backticks`."
                )
            return _Sum(intercept=bool(node.value))
        if node.kind == "unary" and node.value in "+-":
            return self.combine(node.value, _Sum(), self.expand(node.children[0]), node)
        if node.kind != "chain" or node.value[0] not in _TERM_OPERATORS:
            _refuse_bar(node)
            return _Sum({self.factor(node): None})
        total = self.expand(node.children[0])
        for operator, operand in zip(node.value, node.children[1:], strict=True):
            if operator == "^":
                total = self.cross(total, operand, node)
            else:
                total = self.combine(operator, total, self.expand(operand), node)
        return total

    def combine(self, operator: str, left: _Sum, right: _Sum, node: Node) -> _Sum:
        if right.intercept is not None:
            left.intercept = right.intercept != (operator == "-")
        if operator == "-":
            for term in right.terms:
                left.terms.pop(term, None)
            return left
        if operator not in _TERM_OPERATORS or not (operator == "+" or (left.terms and right.terms)):
            raise node.span.error(f"Here {operator!r} combines terms. Put arithmetic inside I().")
        if operator == "+":
            left.terms.update(right.terms)
        elif operator == ":":
            left.terms = _products(left.terms, right.terms, node)
        elif operator == "*":
            left.terms |= right.terms | _products(left.terms, right.terms, node)
        elif operator == "/":
            left.terms |= _products([frozenset().union(*left.terms)], right.terms, node)
        else:
            left.terms = _products(left.terms, [frozenset().union(*right.terms)], node)
        if len(left.terms) > MOST_TERMS:
            _limited(left.terms, node)
        return left

    def cross(self, base: _Sum, exponent: Node, node: Node) -> _Sum:
        """``(a + b + c)^2``: every interaction of up to ``exponent`` of the terms."""
        order = exponent.value if exponent.kind == "literal" else None
        if not isinstance(order, int | float) or order < 1 or order % 1:
            raise exponent.span.error(
                "Here '^' crosses terms, and needs a whole number. For a power, write I(x^p)."
            )
        if len(base.terms) == 1 and order > 1 and node.children[0].kind != "dot":
            text = node.span.text
            warn(
                f"In a formula, {text} is just {node.children[0].span.text}. For a power, write "
                f"I({text})."
            )
        terms = base.terms
        for _ in range(min(int(order), len(base.terms)) - 1):
            terms = terms | _products(terms, base.terms, node)
        return _Sum(terms, base.intercept)


def _products(left: Iterable[Term], right: Iterable[Term], node: Node) -> dict[Term, None]:
    return _limited((a | b for a in left for b in right), node)


def _limited(terms: Iterable[Term], node: Node) -> dict[Term, None]:
    """The distinct terms. It stops as soon as there are too many, since products grow quickly."""
    distinct: dict[Term, None] = {}
    for count, term in enumerate(terms):
        distinct[term] = None
        if len(distinct) > MOST_TERMS or len(term) > HIGHEST_ORDER or count > 100 * MOST_TERMS:
            raise node.span.error(
                f"This expands to too many terms. The limits are {MOST_TERMS:,} terms, "
                f"and {HIGHEST_ORDER} variables in one interaction."
            )
    return distinct


def _refuse_bar(node: Node) -> None:
    """As a term, ``|`` is taken as a logical 'or' only between what are plainly conditions.

    R's ``glm`` always takes it so, and ``y ~ x | 1`` then fits the null model without a word.
    """
    if node.kind != "chain" or node.value[0] != "|" or _is_condition(node):
        return
    logical_or = "For a logical 'or' write I(a | b)."
    if node.span.source[node.span.end :].lstrip().startswith(")"):
        raise node.span.error(
            "Random effects, as in lme4's (1 | g), are not supported in a GLM. Write factor(g) for "
            f"a fixed effect, or pass groups= to hold out whole groups. {logical_or}"
        )
    raise node.span.error(
        "A formula in two parts, as in pscl's zero-inflation and hurdle syntax y ~ x | z, is not "
        "supported in a GLM. For overdispersed counts, keep the first part and pass "
        f"family='negbin'. {logical_or}"
    )


def _is_condition(node: Node) -> bool:
    if node.kind == "chain" and node.value[0] == "|":
        return all(map(_is_condition, node.children))
    if node.kind == "chain":
        return node.value[-1] in {*COMPARISONS, "&", "%in%"}
    return (node.kind, node.value) == ("unary", "!") or node.calls("is.na")
