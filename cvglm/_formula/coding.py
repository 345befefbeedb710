"""From evaluated factors to design columns.

patsy decides which contrasts each term needs and names the columns. They are built here, straight
into the design, which is several times quicker.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import patsy

from cvglm._common.arrays import Floats, Ints
from cvglm._common.coded import CodedMatrix
from cvglm._formula.blocks import BlockPlan, Part, multiply_parts, plan_blocks, with_levels_first
from cvglm._formula.memory import check_coded_size, check_column_count, check_dense_size
from cvglm._formula.shapes import Levels, least_width, one_row, parts_of, shape_of
from cvglm.exceptions import CVGLMError

_ENVIRONMENT = patsy.EvalEnvironment([{}])
_KEY = re.compile("\0(\\d+)\0(?:\\[(\\d+)\\])?")  # a factor's place, and perhaps its column
# Codes pay from this many levels, once the dense cross-product takes this many multiplications.
_FEWEST_LEVELS, _LEAST_WORK = 50, 20_000_000

TermList = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Coding:
    """patsy sees each factor only by its place, so no user's text is ever read as code."""

    keyed_names: tuple[str, ...]  # patsy's for the columns, with a key for each factor's name
    terms: TermList  # in the order of the columns; the intercept is ()
    term_stops: tuple[int, ...]  # how many columns there are up to the end of each term
    parts: tuple[tuple[Part, ...], ...]  # for each column
    indicators: dict[int, tuple[Any, ...]]  # by place, the levels that each have a column
    blocks: tuple[BlockPlan, ...]  # the columns that can be kept as codes

    @property
    def intercept(self) -> int | None:
        return 0 if self.terms[:1] == ((),) else None

    def term_of(self, column: int) -> tuple[int, ...]:
        return self.terms[int(np.searchsorted(self.term_stops, column, side="right"))]

    def column_names(self, factor_names: list[str]) -> list[str]:
        def spelled(key: re.Match[str]) -> str:
            place, column = int(key[1]), key[2]
            if column is None:
                return factor_names[place]
            label = self.indicators[place][int(column)] if place in self.indicators else column
            return f"{factor_names[place]}[{label}]"

        return [_KEY.sub(spelled, name) for name in self.keyed_names]

    @cached_property
    def _dense_columns(self) -> Ints:
        return np.delete(np.arange(len(self.parts)), np.hstack([b.columns for b in self.blocks]))

    def suits_codes(self, n: int) -> bool:
        """Whether n rows are quicker to fit as a ``CodedMatrix``."""
        if not self.blocks or n * len(self.parts) ** 2 < _LEAST_WORK:
            return False
        return len(self.blocks[0].columns) >= max(_FEWEST_LEVELS, 2 * len(self._dense_columns))

    def check_size(
        self, n: int, factor_names: list[str], *, is_coded: bool = False, fits: int = 1
    ) -> None:
        """Refuse a design of n rows before it is built, if there is no room for so many fits."""
        p, detail = len(self.parts), ""
        if any(self.terms):
            sizes = [b - a for a, b in zip((0, *self.term_stops), self.term_stops, strict=False)]
            detail = _widest(self.terms, sizes, factor_names)
        if is_coded:
            stored = len(self._dense_columns) + 2 * len(self.blocks)
            check_coded_size(n, p, len(self.blocks[0].columns), stored, detail)
        else:
            check_dense_size(n, p, detail, fits)

    def build(self, values: list[Any], n: int, columns: Ints | None = None) -> Floats:
        """The (n, p) design or some of its ``columns``, from each factor's values at n rows."""
        wanted = self.parts if columns is None else [self.parts[own] for own in columns]
        X = np.empty((n, len(wanted)), order="F")
        for column, parts in zip(X.T, wanted, strict=True):
            multiply_parts(parts, values, column)
        return X

    def build_coded(self, values: list[Any], n: int) -> CodedMatrix:
        blocks = tuple(plan.build(values, n) for plan in self.blocks)
        return CodedMatrix(blocks, self.build(values, n, self._dense_columns), self._dense_columns)


def code_terms(
    terms: TermList,
    has_intercept: bool,
    values: list[Any],
    names: list[str],
    n: int,
    *,
    is_penalised: bool = False,
) -> Coding:
    shapes = tuple(shape_of(value, is_penalised) for value in values)
    if terms:  # patsy is slow on a huge design, so the least size that it can have is checked first
        sizes = [prod(least_width(shapes[place]) for place in term) for term in terms]
        others = [s for s in shapes if isinstance(s, int) or not s.has_dummies]
        dense = max(map(least_width, others), default=0)
        check_column_count(n, sum(sizes), dense, _widest(terms, sizes, names))
    try:
        return _coding(((),) * has_intercept + terms, shapes)
    except patsy.PatsyError as error:
        coded = [
            name for name, v in zip(names, values, strict=True) if getattr(v, "contrast", None)
        ]
        raise CVGLMError(f"Cannot code {', '.join(coded)}: {error.message}.") from None


def _widest(terms: TermList, sizes: list[int], names: list[str]) -> str:
    term, size = max((own for own in zip(terms, sizes, strict=True) if own[0]), key=lambda o: o[1])
    return f", of which {':'.join(names[place] for place in term)} has {size:,}"


class _CodedTerm(NamedTuple):
    names: list[str]  # of its columns
    subterms: list[list[list[Part]]]  # for each, the columns of each factor that it multiplies


@lru_cache(maxsize=64)
def _coding(terms: TermList, shapes: tuple[Levels | int, ...]) -> Coding:
    # patsy takes a tenth of a millisecond for each term, and has nothing to decide about numbers
    # that are in no interaction. A wide design has thousands of those.
    uses = Counter(place for term in terms for place in term)
    coded: dict[tuple[int, ...], _CodedTerm] = {
        term: _lone_numbers(term[0], width)
        for term in terms
        if len(term) == 1 and uses[term[0]] == 1 and isinstance(width := shapes[term[0]], int)
    }
    coded = _by_patsy([term for term in terms if term not in coded], shapes) | coded
    ordered = _in_patsys_order(list(coded), terms, shapes)
    parts: list[tuple[Part, ...]] = []
    blocks: list[BlockPlan] = []
    for choices in (choices for term in ordered for choices in coded[term].subterms):
        blocks += plan_blocks(choices, len(parts))
        # In an interaction the first factor changes fastest, as in R.
        parts += (own[::-1] for own in product(*choices[::-1]))
    return Coding(
        keyed_names=tuple(name for term in ordered for name in coded[term].names),
        terms=ordered,
        term_stops=tuple(accumulate(len(coded[term].names) for term in ordered)),
        parts=tuple(parts),
        indicators={
            place: shape.levels
            for place, shape in enumerate(shapes)
            if isinstance(shape, Levels) and shape.has_indicators
        },
        blocks=with_levels_first(blocks),
    )


def _lone_numbers(place: int, width: int) -> _CodedTerm:
    key = f"\0{place}\0"
    names = [key] if width == 1 else [f"{key}[{column}]" for column in range(width)]
    return _CodedTerm(names, [[parts_of(place, width, None)]])


def _by_patsy(
    terms: list[tuple[int, ...]], shapes: tuple[Levels | int, ...]
) -> dict[tuple[int, ...], _CodedTerm]:
    """In the order of their columns."""
    factors = {place: patsy.LookupFactor(f"\0{place}\0") for term in terms for place in term}
    sample = {factor.name(): one_row(shapes[place]) for place, factor in factors.items()}
    theirs = {patsy.Term([factors[place] for place in term]): term for term in terms}
    info = patsy.design_matrix_builders([list(theirs)], lambda: iter([sample]), _ENVIRONMENT)[0]
    places, names = {factor: place for place, factor in factors.items()}, info.column_names

    def choices(subterm: Any) -> list[list[Part]]:
        return [
            parts_of(places[factor], shapes[places[factor]], subterm.contrast_matrices.get(factor))
            for factor in subterm.factors
        ]

    return {
        theirs[term]: _CodedTerm(names[info.term_slices[term]], list(map(choices, subterms)))
        for term, subterms in info.term_codings.items()
    }


def _in_patsys_order(
    coded: list[tuple[int, ...]], terms: TermList, shapes: tuple[Levels | int, ...]
) -> TermList:
    """Terms with no numbers come first. The others go by where their numbers first appear."""
    is_number = [isinstance(shape, int) or shape.has_indicators for shape in shapes]
    numbers = {term: frozenset(place for place in term if is_number[place]) for term in terms}
    ranks = {own: rank for rank, own in enumerate(dict.fromkeys([frozenset(), *numbers.values()]))}
    return tuple(sorted(coded, key=lambda term: ranks[numbers[term]]))
