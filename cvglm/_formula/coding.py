"""From evaluated factors to design columns.

patsy decides which contrasts each term needs and names the columns. They are built here, straight
into the design, which is several times quicker.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy

from cvglm._common.arrays import Floats
from cvglm._common.lock import CONVERSION
from cvglm._data.columns import Factor
from cvglm._formula.functions.bases import MOST_COLUMNS
from cvglm._formula.memory import check_memory
from cvglm.exceptions import CVGLMError

MOST_CELLS = 2_000_000_000  # 16 GB
_ENVIRONMENT = patsy.EvalEnvironment([{}])
_KEY = re.compile("\0(\\d+)\0(?:\\[(\\d+)\\])?")  # a factor's place, and perhaps its column

TermList = tuple[tuple[int, ...], ...]


class _Part(NamedTuple):
    """One column of one factor. A design column is the product of its parts."""

    place: int  # of the factor
    column: int
    contrasts: Floats | None  # (levels, columns), or None for numbers and indicators

    def at(self, value: Any) -> Floats:
        """A code of -1 stands for a new level, which is predicted as the average level."""
        if not isinstance(value, Factor):
            return value if value.ndim == 1 else value[:, self.column]
        if self.contrasts is None:  # a ridge penalty makes these effects sum to zero
            return value.codes == self.column
        by_level = self.contrasts[:, self.column]
        return value.by_level(by_level, by_level.mean())


@dataclass(frozen=True)
class Coding:
    """patsy sees each factor only by its place, so no user's text is ever read as code."""

    info: Any  # patsy's DesignInfo
    terms: TermList  # in the order of the columns; the intercept is ()
    parts: tuple[tuple[_Part, ...], ...]  # for each column
    indicators: dict[int, tuple[Any, ...]]  # by place, the levels that each have a column

    @property
    def intercept(self) -> int | None:
        return 0 if self.terms[:1] == ((),) else None

    def term_of(self, column: int) -> tuple[int, ...]:
        stops = [part.stop for part in self.info.term_slices.values()]
        return self.terms[int(np.searchsorted(stops, column, side="right"))]

    def column_names(self, factor_names: list[str]) -> list[str]:
        def spelled(key: re.Match[str]) -> str:
            place, column = int(key[1]), key[2]
            if column is None:
                return factor_names[place]
            label = self.indicators[place][int(column)] if place in self.indicators else column
            return f"{factor_names[place]}[{label}]"

        return [_KEY.sub(spelled, name) for name in self.info.column_names]

    def build(self, values: list[Any], n: int) -> Floats:
        """The (n, p) design, from each factor's values at n rows."""
        X = np.empty((n, len(self.parts)), order="F")
        for column, parts in zip(X.T, self.parts, strict=True):
            column[:] = parts[0].at(values[parts[0].place]) if parts else 1
            for part in parts[1:]:
                column *= part.at(values[part.place])
        return X


class _Levels(NamedTuple):
    """All that the coding of a factor depends on."""

    levels: tuple[Any, ...]
    printed: str  # tells 1 from 1.0 and True, which are equal as keys of the cache
    contrast: Any
    has_indicators: bool  # a column for every level, in every term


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
    # patsy is slow on a huge design, so the least size that it can have is checked first.
    sizes = [prod(_least_width(shapes[place]) for place in term) for term in terms]
    _check_size(sum(sizes), n, terms, sizes, names)
    try:
        coding = _coding(((),) * has_intercept + terms, shapes)
    except patsy.PatsyError as error:
        coded = [
            name for name, v in zip(names, values, strict=True) if getattr(v, "contrast", None)
        ]
        raise CVGLMError(f"Cannot code {', '.join(coded)}: {error.message}.") from None
    _check_size(len(coding.parts), n, terms, sizes, names)
    return coding


def _shape(value: Any, is_penalised: bool) -> _Levels | int:
    """A factor's levels, or the number of columns of numbers."""
    if not isinstance(value, Factor):
        return prod(value.shape[1:])
    # A penalty shrinks each level towards the one that has no column, so none is singled out.
    # With two levels, either choice shrinks the same difference.
    has_indicators = is_penalised and len(value.levels) > 2 and value.contrast is None
    return _Levels(value.levels, repr(value.levels), value.contrast, has_indicators)


def _least_width(shape: _Levels | int) -> int:
    if isinstance(shape, int):
        return shape
    return max(len(shape.levels) - (not shape.has_indicators), 1)


def _check_size(p: int, n: int, terms: TermList, sizes: list[int], names: list[str]) -> None:
    if not terms:
        return
    widest = ":".join(names[place] for place in terms[sizes.index(max(sizes))])
    detail = f", of which {widest} has {max(sizes):,}"
    if p > MOST_COLUMNS or n * p > MOST_CELLS:
        raise CVGLMError(
            f"The design is too large: {n:,} rows by {p:,} columns{detail}. The limits are "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. "
            "Leave out identifiers, or merge rare levels."
        )
    check_memory(n, p, detail)


@lru_cache(maxsize=64)
def _coding(terms: TermList, shapes: tuple[_Levels | int, ...]) -> Coding:
    sample = {f"\0{place}\0": _one_row(shape) for place, shape in enumerate(shapes)}
    factors = [patsy.LookupFactor(key) for key in sample]
    theirs = {patsy.Term([factors[place] for place in term]): term for term in terms}
    info = patsy.design_matrix_builders([list(theirs)], lambda: iter([sample]), _ENVIRONMENT)[0]
    places = {factor: place for place, factor in enumerate(factors)}
    indicators = {
        place: shape.levels
        for place, shape in enumerate(shapes)
        if isinstance(shape, _Levels) and shape.has_indicators
    }
    ordered = tuple(theirs[term] for term in info.terms)
    return Coding(info, ordered, tuple(_parts(info, places)), indicators)


def _one_row(shape: _Levels | int) -> Any:
    """What patsy is shown of a factor. It takes indicators for numbers, and so drops none."""
    if isinstance(shape, int) or shape.has_indicators:
        return np.zeros((1, _least_width(shape)))
    with CONVERSION:
        levels = pd.Index(shape.levels, dtype=object, tupleize_cols=False)
    return patsy.builtins.C(pd.Categorical.from_codes([0], levels), shape.contrast, shape.levels)


def _parts(info: Any, places: dict[Any, int]) -> Iterator[tuple[_Part, ...]]:
    """Each column's parts. In an interaction the first factor changes fastest, as in R."""
    for subterms in info.term_codings.values():
        for subterm in subterms:
            choices = []
            for factor in subterm.factors:
                contrast = subterm.contrast_matrices.get(factor)
                matrix = None if contrast is None else contrast.matrix
                width = info.factor_infos[factor].num_columns if matrix is None else matrix.shape[1]
                choices.append([_Part(places[factor], column, matrix) for column in range(width)])
            yield from (parts[::-1] for parts in product(*choices[::-1]))
