"""Hands evaluated factors to patsy, which codes the terms and builds their columns."""

import re
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import patsy

from cvglm._common.arrays import TILE, Floats, chunks
from cvglm._data.columns import Factor
from cvglm._formula.functions.bases import MOST_COLUMNS
from cvglm.exceptions import CVGLMError

MOST_CELLS = 2_000_000_000  # 16 GB
_KEEP_ROWS = patsy.NAAction(NA_types=[])
_ENVIRONMENT = patsy.EvalEnvironment([{}])

TermList = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Coding:
    """patsy sees each factor only by its place, so no user's text is ever read as code."""

    info: Any
    terms: TermList  # in the order of the columns; the intercept is ()
    # The intercept and numeric main effects need only a copy, which patsy is five times slower at.
    plain: frozenset[tuple[int, ...]]
    coded: Any  # the other terms' part of ``info``, if there are any

    @property
    def intercept(self) -> int | None:
        return 0 if self.terms[:1] == ((),) else None

    def term_of(self, column: int) -> tuple[int, ...]:
        stops = [part.stop for part in self.info.term_slices.values()]
        return self.terms[int(np.searchsorted(stops, column, side="right"))]

    def column_names(self, factor_names: list[str]) -> list[str]:
        return [
            re.sub("\0(\\d+)\0", lambda match: factor_names[int(match[1])], name)
            for name in self.info.column_names
        ]

    def build(self, values: list[Any], n: int) -> Floats:
        X = np.empty((n, len(self.info.column_names)), order="F")
        for term, columns in zip(self.terms, self.info.term_slices.values(), strict=True):
            if term in self.plain:
                X[:, columns] = values[term[0]].reshape(n, -1) if term else 1
        if self.coded is not None:
            targets = [self.info.column_name_indexes[name] for name in self.coded.column_names]
            data = [_categorical(v.codes, v.levels) if isinstance(v, Factor) else v for v in values]
            for rows in chunks(n, max(2048, 4 * TILE // max(len(targets), 1))):
                part = {_key(place): value[rows] for place, value in enumerate(data)}
                X[rows, targets] = patsy.build_design_matrices([self.coded], part, _KEEP_ROWS)[0]
        return X


def _key(place: int) -> str:
    return f"\0{place}\0"


def _categorical(codes: Any, levels: tuple[Any, ...]) -> pd.Categorical:
    return pd.Categorical.from_codes(
        codes, pd.Index(levels, dtype=object, tupleize_cols=False), validate=False
    )


def code_terms(
    terms: TermList, has_intercept: bool, values: list[Any], names: list[str], n: int
) -> Coding:
    widths = [len(v.levels) if isinstance(v, Factor) else v.size // max(n, 1) for v in values]
    reduced = [max(w - isinstance(v, Factor), 1) for w, v in zip(widths, values, strict=True)]
    sizes = [prod(reduced[place] for place in term) for term in terms]
    _check_size(sum(sizes), n, terms, sizes, names)
    shapes = tuple(
        (v.levels, repr(v.levels), v.contrast) if isinstance(v, Factor) else width
        for v, width in zip(values, widths, strict=True)
    )
    try:
        coding = _coding(((),) * has_intercept + terms, shapes)
    except patsy.PatsyError as error:
        coded = [
            name for name, v in zip(names, values, strict=True) if getattr(v, "contrast", None)
        ]
        raise CVGLMError(f"Cannot code {', '.join(coded)}: {error.message}.") from None
    _check_size(len(coding.info.column_names), n, terms, sizes, names)
    return coding


def _check_size(p: int, n: int, terms: TermList, sizes: list[int], names: list[str]) -> None:
    if p > MOST_COLUMNS or n * p > MOST_CELLS:
        widest = ":".join(names[place] for place in terms[sizes.index(max(sizes))])
        raise CVGLMError(
            f"The design is too large: {n:,} rows by {p:,} columns, of which {widest} has "
            f"{max(sizes):,}. The limits are {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. "
            "Leave out identifiers, or merge rare levels."
        )


@lru_cache(maxsize=64)
def _coding(terms: TermList, shapes: tuple[Any, ...]) -> Coding:
    sample = {
        _key(place): np.zeros((1, shape))
        if isinstance(shape, int)
        else patsy.builtins.C(_categorical([0], shape[0]), shape[2], shape[0])
        for place, shape in enumerate(shapes)
    }
    factors = [patsy.LookupFactor(key) for key in sample]
    theirs = {patsy.Term([factors[place] for place in term]): term for term in terms}
    info = patsy.design_matrix_builders([list(theirs)], lambda: iter([sample]), _ENVIRONMENT)[0]
    plain = {t for t in terms if len(t) < 2 and all(isinstance(shapes[k], int) for k in t)}
    coded = [term for term in info.terms if theirs[term] not in plain]
    ordered = tuple(theirs[term] for term in info.terms)
    return Coding(info, ordered, frozenset(plain), info.subset(coded) if coded else None)
