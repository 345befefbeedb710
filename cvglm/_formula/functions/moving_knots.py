"""Columns that span a spline for every split's knots at once.

A spline of degree ``k`` is a polynomial plus, for each knot, a multiple of the truncated power
``max(x - knot, 0) ** k``. So each knot has a column of its own, whatever the other knots are. If it
moves, a few *companion* columns make up the change, in ratios that only the move decides:

- Under leave-one-out a knot takes two places, and the companion is the difference of their columns.
  One fold may have it in between, where the column is interpolated.
- Otherwise the companions are the column's derivatives in the knot. Their Taylor series ends, and
  is exact except between the old knot and the new. There it is off by at most ``move ** k``.

Reference: de Boor (2001), A Practical Guide to Splines, chapter 8.
"""

from dataclasses import dataclass
from itertools import accumulate
from math import comb
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._formula.functions.training import Ends, KnotRule
from cvglm._formula.functions.values import one_column


@dataclass(frozen=True)
class Knot:
    """Where a knot's column has it, and how the splits move it from there."""

    place: float
    other_place: float | None  # if it has just two, or lies between them
    companions: int


@dataclass(frozen=True)
class SplineColumns:
    """A function of ``x``: the powers, and then each knot's column with its companions."""

    degree: int
    ends: Ends
    boundary: tuple[float, float]
    knots: tuple[Knot, ...]
    # The powers are truncated on the side of the longer tail, which would swamp the other rows.
    centre: float
    scale: float  # negative if that is the right side

    @classmethod
    def spanning(cls, rule: KnotRule, knots: Floats) -> "SplineColumns":
        """For all these ``knots``, which has a row for each knot and a column for each split."""
        placed = []
        for own in knots:
            low, high = float(own.min()), float(own.max())
            if np.count_nonzero((own > low) & (own < high)) <= 1:
                placed.append(Knot(low, None, 0) if low == high else Knot(low, high, 1))
            else:
                placed.append(Knot(float(np.median(own)), None, rule.degree))
        low, high = float(rule.x.min()), float(rule.x.max())
        centre = float(knots[:, 0].mean()) if len(knots) else (low + high) / 2
        scale = (high - low) * (-1 if high - centre > centre - low else 1)
        return cls(rule.degree, rule.ends, rule.boundary, tuple(placed), centre, scale)

    @property
    def powers(self) -> int:
        return self.degree if self.ends == Ends.FREE else 1

    @property
    def firsts(self) -> list[int]:
        """Where each knot's own column is."""
        widths = [1 + knot.companions for knot in self.knots]
        return list(accumulate(widths, initial=self.powers))[:-1]

    @property
    def constraint_count(self) -> int:
        """How many more columns there are than one split's spline has."""
        for_ends = {Ends.FREE: 0, Ends.NATURAL: 1, Ends.AT_OUTER_KNOTS: 2}[self.ends]
        return for_ends + sum(knot.companions for knot in self.knots)

    def standardised(self, x: Any) -> Any:
        return (x - self.centre) / self.scale

    def __call__(self, x: Any) -> Floats:
        t = self.standardised(one_column(x))
        columns = [t**power for power in range(1, self.powers + 1)]
        for knot in self.knots:
            beyond = t - self.standardised(knot.place)
            columns.append(own := _truncated(beyond, self.degree))
            if knot.other_place is not None:
                move = self.moves(knot, knot.other_place)
                columns.append((_truncated(beyond - move, self.degree) - own) / move)
            else:
                for k in range(1, knot.companions + 1):
                    multiple = comb(self.degree, k) * (-1) ** k
                    columns.append(multiple * _truncated(beyond, self.degree - k))
        if self.ends == Ends.NATURAL:
            # One boundary knot's column may be zero on all rows, so it cannot stand by itself.
            # Taken from each of the others, it cancels their cubes beyond the boundary.
            near, far = sorted(self.standardised(np.array(self.boundary)))
            columns.append(_truncated(t - near, 3))
            for place in [*self.firsts, -1]:
                columns[place] = columns[place] - _truncated(t - far, 3)
        return np.array(columns).T

    def straightening(self, knots: Floats) -> list[dict[int, Floats]]:
        """For splits with these ``knots``, what makes the spline linear beyond its ends.

        Each is a sum of coefficients that must be zero, given as multipliers by column. They cancel
        the cubes and the squares.
        """
        places, ones = self.standardised(knots), np.broadcast_to(1.0, knots.shape[1])
        if self.ends == Ends.AT_OUTER_KNOTS:
            return [dict.fromkeys(self.firsts, ones), dict(zip(self.firsts, places, strict=True))]
        if self.ends == Ends.NATURAL:
            near, far = sorted(self.standardised(np.array(self.boundary)))
            return [dict(zip(self.firsts, far - places, strict=True)) | {-1: (far - near) * ones}]
        return []

    def moves(self, knot: Knot, places: Any) -> Any:
        return (places - knot.place) / self.scale

    def ratios(self, knot: Knot, places: Floats) -> list[Floats]:
        """Each companion's coefficient over the knot's own, for splits with it at ``places``."""
        return [self.moves(knot, places) ** (k + 1) for k in range(knot.companions)]

    def errors(self, knot: Knot, places: Floats) -> Floats:
        """The most by which those splits' columns for this knot are off, in the data's range."""
        moves = np.abs(self.moves(knot, places))
        if knot.other_place is None:
            return moves**self.degree
        product = moves * np.abs((places - knot.other_place) / self.scale)
        return comb(self.degree, 2) * product if self.degree > 1 else np.sqrt(product)


def _truncated(t: Floats, power: int) -> Floats:
    """Missing where ``t`` is."""
    column = np.heaviside(t, 0)
    for _ in range(power):
        column *= t
    return column
