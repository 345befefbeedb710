"""Swaps ``x + I(x^2) + I(x^3)`` for orthogonal polynomials, which span the same space.

Raw powers of a year or a timestamp lose their digits before any solver sees them.
"""

from dataclasses import dataclass
from typing import Any

from cvglm._common.arguments import is_number
from cvglm._formula.coding import TermList
from cvglm._formula.evaluate.expression import Expression
from cvglm._formula.parse.syntax import Node


@dataclass(frozen=True)
class PowerSeries:
    base: Expression
    degree: int
    exponents: dict[int, list[int]]  # by the place of each factor that can be swapped


def find_power_series(factors: list[Expression], terms: TermList) -> list[PowerSeries]:
    """The complete series among the main effects. The model must span a constant."""
    in_interactions = {place for term in terms if len(term) > 1 for place in term}
    found: dict[Node, tuple[Expression, dict[int, list[int]]]] = {}
    for place in (term[0] for term in terms if len(term) == 1):
        base, exponents = _as_powers(factors[place])
        if not base.learning and base.node.kind != "literal":
            found.setdefault(base.node, (base, {}))[1][place] = exponents
    series = []
    for base, members in found.values():
        present = {k for exponents in members.values() for k in exponents}
        higher = {place: exponents for place, exponents in members.items() if exponents != [1]}
        if higher and len(present) == max(present) and not in_interactions & set(higher):
            series.append(PowerSeries(base, max(present), higher))
    return series


def _as_powers(factor: Expression) -> tuple[Expression, list[int]]:
    """The base and exponents of ``I(x^k)`` or a raw ``poly``. Anything else is its own base."""
    while factor.node.calls("I") and factor.arguments and not factor.takes_training:
        factor = factor.arguments[0]
    is_power = factor.node.kind == "chain" and factor.node.value == ("^",)
    is_raw_poly = factor.is_affine and not factor.learning and factor.node.calls("poly")
    if factor.arguments and (is_power or is_raw_poly):
        base, *settings = factor.arguments
        given = [
            s
            for s, key in zip(settings, factor.keywords[1:], strict=True)
            if key in (None, "degree")
        ]
        degree: Any = given[0].constant if len(given) == 1 and given[0].is_constant else None
        if is_number(degree) and degree in range(2, 100):
            return base, [int(degree)] if is_power else list(range(1, int(degree) + 1))
    return factor, [1]
