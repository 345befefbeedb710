"""What each design column is made of, and the columns that can be kept as codes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._common.coded import Block
from cvglm._data.columns import Factor

_FEWEST_COLUMNS = 8  # fewer dummies cost less as numbers than a block does


class Part(NamedTuple):
    """One column of one factor. A design column is the product of its parts."""

    place: int  # of the factor
    column: int
    contrasts: Floats | None = None  # (levels, columns), unless it is a number or a dummy
    level: int | None = None  # the one that it is the dummy of

    def at(self, value: Any) -> Floats:
        """A code of -1 stands for a new level, which is predicted as the average level."""
        if not isinstance(value, Factor):
            return value if value.ndim == 1 else value[:, self.column]
        if self.contrasts is None:  # a ridge penalty makes these effects sum to zero
            return value.codes == self.level
        by_level = self.contrasts[:, self.column]
        return value.by_level(by_level, by_level.mean())


def multiply_parts(parts: tuple[Part, ...], values: list[Any], out: Floats) -> Floats:
    out[:] = parts[0].at(values[parts[0].place]) if parts else 1
    for part in parts[1:]:
        out *= part.at(values[part.place])
    return out


@dataclass(frozen=True)
class BlockPlan:
    """The products of some factors' dummies, each times the same ``multipliers``."""

    columns: Ints
    # For each of those factors: its place, and the levels that have a dummy.
    dummies: tuple[tuple[int, Ints], ...]
    multipliers: tuple[Part, ...]

    def build(self, values: list[Any], n: int) -> Block:
        width, stride, codes = len(self.columns), 1, np.zeros(n, dtype=np.intp)
        for place, levels in self.dummies:  # the first factor changes fastest
            steps = np.full(len(values[place].levels), width)
            steps[levels] = stride * np.arange(len(levels))
            codes += values[place].by_level(steps, width)
            stride *= len(levels)
        own = multiply_parts(self.multipliers, values, np.empty(n)) if self.multipliers else None
        return Block(self.columns, np.minimum(codes, width, out=codes), own)


def plan_blocks(choices: list[list[Part]], start: int) -> Iterator[BlockPlan]:
    """For the columns from ``start`` on, which are all the products of one part of each factor."""
    coded = [parts for parts in choices if parts and parts[0].level is not None]
    if prod(map(len, coded)) < _FEWEST_COLUMNS or not all(choices):
        return
    shape = tuple(map(len, choices))
    columns = start + np.arange(prod(shape)).reshape(shape, order="F")
    dummies = tuple((parts[0].place, np.array([own.level for own in parts])) for parts in coded)
    for picked in product(*(parts if parts[0].level is None else [None] for parts in choices)):
        own = columns[tuple(slice(None) if part is None else part.column for part in picked)]
        yield BlockPlan(own.ravel(order="F"), dummies, tuple(filter(None, picked)))


def with_levels_first(plans: list[BlockPlan]) -> tuple[BlockPlan, ...]:
    """The widest first, which the solvers eliminate. Dummies go before slopes about as wide."""
    return tuple(sorted(plans, key=lambda own: -len(own.columns) * (1 if own.multipliers else 2)))
