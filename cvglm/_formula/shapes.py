"""What patsy is shown of each factor, and the columns that it then has."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy

from cvglm._common.arrays import Floats
from cvglm._common.lock import CONVERSION
from cvglm._data.columns import Factor
from cvglm._formula.blocks import Part


class Levels(NamedTuple):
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


def shape_of(value: Any, is_penalised: bool) -> Levels | int:
    """A factor's levels, or the number of columns of numbers."""
    if not isinstance(value, Factor):
        return prod(value.shape[1:])
    return Levels(value.levels, repr(value.levels), value.contrast, is_penalised)


def least_width(shape: Levels | int) -> int:
    if isinstance(shape, int):
        return shape
    return max(len(shape.levels) - (not shape.has_indicators), 1)


class _Dummies:
    """patsy's default contrasts by name alone. Their matrix has the square of the levels' size."""

    def code_with_intercept(self, levels: list[Any], prefix: str = "") -> Any:
        named = (patsy.Treatment().code_with_intercept([level]) for level in levels)
        suffixes = [f"[{prefix}{own.column_suffixes[0][1:]}" for own in named]
        shape = (len(levels) + bool(prefix), len(levels))
        return patsy.ContrastMatrix(np.broadcast_to(np.nan, shape), suffixes)

    def code_without_intercept(self, levels: list[Any]) -> Any:
        return self.code_with_intercept(levels[1:], "T.")


def one_row(shape: Levels | int) -> Any:
    """What patsy is shown of a factor. It takes indicators for numbers, and so drops none."""
    if isinstance(shape, int) or shape.has_indicators:
        return np.zeros((1, least_width(shape)))
    with CONVERSION:
        levels = pd.Index(shape.levels, dtype=object, tupleize_cols=False)
    contrast = _Dummies() if shape.has_dummies else shape.contrast
    return patsy.builtins.C(pd.Categorical.from_codes([0], levels), contrast, shape.levels)


def parts_of(place: int, shape: Levels | int, contrast: Any) -> list[Part]:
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
