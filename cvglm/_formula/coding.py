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
import pandas as pd
import patsy

from cvglm._common.arrays import Floats, Ints
from cvglm._common.coded import CodedMatrix
from cvglm._common.lock import CONVERSION
from cvglm._data.columns import Factor
from cvglm._formula.blocks import BlockPlan, Part, multiply_parts, plan_blocks, with_levels_first
from cvglm._formula.memory import check_coded_size, check_column_count, check_dense_size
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


class _Levels(NamedTuple):
    """All that the coding of a factor depends on."""

    levels: tuple[Any, ...]
    printed: str  # tells 1 from 1.0 and True, which are equal as keys of the cache
    contrast: Any
    is_penalised: bool

    @property
    def has_dummies(self) -> bool:
        return self.contrast is None and len(self.levels) > 2

    @property
    def has_indicators(self) -> bool:
        """A column for every level, in every term.

        A penalty shrinks each level towards the one that has no column, so none is singled out.
        With two levels, either choice shrinks the same difference.
        """
        return self.is_penalised and self.has_dummies


def code_terms(
    terms: TermList,
    has_intercept: bool,
    values: list[Any],
    names: list[str],
    n: int,
    *,
    is_penalised: bool = False,
) -> Coding:
    shapes = tuple(_shape(value, is_penalised) for value in values)
    if terms:  # patsy is slow on a huge design, so the least size that it can have is checked first
        sizes = [prod(_least_width(shapes[place]) for place in term) for term in terms]
        others = [s for s in shapes if isinstance(s, int) or not s.has_dummies]
        dense = max(map(_least_width, others), default=0)
        check_column_count(n, sum(sizes), dense, _widest(terms, sizes, names))
    try:
        return _coding(((),) * has_intercept + terms, shapes)
    except patsy.PatsyError as error:
        coded = [
            name for name, v in zip(names, values, strict=True) if getattr(v, "contrast", None)
        ]
        raise CVGLMError(f"Cannot code {', '.join(coded)}: {error.message}.") from None


def _shape(value: Any, is_penalised: bool) -> _Levels | int:
    """A factor's levels, or the number of columns of numbers."""
    if not isinstance(value, Factor):
        return prod(value.shape[1:])
    return _Levels(value.levels, repr(value.levels), value.contrast, is_penalised)


def _least_width(shape: _Levels | int) -> int:
    if isinstance(shape, int):
        return shape
    return max(len(shape.levels) - (not shape.has_indicators), 1)


def _widest(terms: TermList, sizes: list[int], names: list[str]) -> str:
    term, size = max((own for own in zip(terms, sizes, strict=True) if own[0]), key=lambda o: o[1])
    return f", of which {':'.join(names[place] for place in term)} has {size:,}"


class _CodedTerm(NamedTuple):
    names: list[str]  # of its columns
    subterms: list[list[list[Part]]]  # for each, the columns of each factor that it multiplies


@lru_cache(maxsize=64)
def _coding(terms: TermList, shapes: tuple[_Levels | int, ...]) -> Coding:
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
            if isinstance(shape, _Levels) and shape.has_indicators
        },
        blocks=with_levels_first(blocks),
    )


def _lone_numbers(place: int, width: int) -> _CodedTerm:
    key = f"\0{place}\0"
    names = [key] if width == 1 else [f"{key}[{column}]" for column in range(width)]
    return _CodedTerm(names, [[_parts(place, width, None)]])


def _by_patsy(
    terms: list[tuple[int, ...]], shapes: tuple[_Levels | int, ...]
) -> dict[tuple[int, ...], _CodedTerm]:
    """In the order of their columns."""
    factors = {place: patsy.LookupFactor(f"\0{place}\0") for term in terms for place in term}
    sample = {factor.name(): _one_row(shapes[place]) for place, factor in factors.items()}
    theirs = {patsy.Term([factors[place] for place in term]): term for term in terms}
    info = patsy.design_matrix_builders([list(theirs)], lambda: iter([sample]), _ENVIRONMENT)[0]
    places, names = {factor: place for place, factor in factors.items()}, info.column_names

    def choices(subterm: Any) -> list[list[Part]]:
        return [
            _parts(places[factor], shapes[places[factor]], subterm.contrast_matrices.get(factor))
            for factor in subterm.factors
        ]

    return {
        theirs[term]: _CodedTerm(names[info.term_slices[term]], list(map(choices, subterms)))
        for term, subterms in info.term_codings.items()
    }


def _in_patsys_order(
    coded: list[tuple[int, ...]], terms: TermList, shapes: tuple[_Levels | int, ...]
) -> TermList:
    """Terms with no numbers come first. The others go by where their numbers first appear."""
    is_number = [isinstance(shape, int) or shape.has_indicators for shape in shapes]
    numbers = {term: frozenset(place for place in term if is_number[place]) for term in terms}
    ranks = {own: rank for rank, own in enumerate(dict.fromkeys([frozenset(), *numbers.values()]))}
    return tuple(sorted(coded, key=lambda term: ranks[numbers[term]]))


class _Dummies:
    """patsy's default contrasts by name alone. Their matrix has the square of the levels' size."""

    def code_with_intercept(self, levels: list[Any], prefix: str = "") -> Any:
        named = (patsy.Treatment().code_with_intercept([level]) for level in levels)
        suffixes = [f"[{prefix}{own.column_suffixes[0][1:]}" for own in named]
        shape = (len(levels) + bool(prefix), len(levels))
        return patsy.ContrastMatrix(np.broadcast_to(np.nan, shape), suffixes)

    def code_without_intercept(self, levels: list[Any]) -> Any:
        return self.code_with_intercept(levels[1:], "T.")


def _one_row(shape: _Levels | int) -> Any:
    """What patsy is shown of a factor. It takes indicators for numbers, and so drops none."""
    if isinstance(shape, int) or shape.has_indicators:
        return np.zeros((1, _least_width(shape)))
    with CONVERSION:
        levels = pd.Index(shape.levels, dtype=object, tupleize_cols=False)
    contrast = _Dummies() if shape.has_dummies else shape.contrast
    return patsy.builtins.C(pd.Categorical.from_codes([0], levels), contrast, shape.levels)


def _parts(place: int, shape: _Levels | int, contrast: Any) -> list[Part]:
    """One factor's columns, under the contrast that patsy chose for a term, if any."""
    if isinstance(shape, int):
        return [Part(place, column) for column in range(shape)]
    count = len(shape.levels)
    if shape.has_dummies:
        levels = range(0 if contrast is None else count - contrast.matrix.shape[1], count)
    # Under a penalty a new level gets the mean of a column, which no code can say.
    elif shape.is_penalised or (levels := _levels_of_dummies(contrast.matrix)) is None:
        return [Part(place, column, contrast.matrix) for column in range(contrast.matrix.shape[1])]
    return [Part(place, column, level=level) for column, level in enumerate(levels)]


def _levels_of_dummies(matrix: Floats) -> Any:
    """The level of each column, if they are dummies, as with another reference level."""
    columns, levels = np.nonzero(matrix.T)
    is_one_each = np.array_equal(columns, np.arange(matrix.shape[1]))
    is_dummies = (
        is_one_each and len(set(levels)) == len(levels) and np.all(matrix[matrix != 0] == 1)
    )
    return levels.tolist() if is_dummies else None
