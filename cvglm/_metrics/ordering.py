"""Predictions in order, for the metrics that depend only on their ranks."""

from functools import cached_property

import numpy as np

from cvglm._common.arrays import Floats, Ints

# Predictions that are equal in exact arithmetic must tie, whatever rounding the solver left in
# them. This is relative to their distance from the nearest of 0 and 1, and at most to their range.
_SAME_PREDICTION = 1e-9
_ROUNDING = 1e-14  # relative to the prediction itself, for when all of them are the same


class Ordering:
    """Values sorted once, into *levels* of those that tie."""

    def __init__(self, values: Floats, *, is_exact: bool = False) -> None:
        is_sorted = np.all(values[1:] >= values[:-1])
        self._values, self._order = (
            values,
            np.arange(len(values)) if is_sorted else np.argsort(values),
        )
        ordered = values[self._order]
        gaps = np.diff(ordered)
        is_new = gaps > 0
        if not is_exact:
            most_scale = max(ordered[-1] - ordered[0], 1)
            most = _SAME_PREDICTION * most_scale + _ROUNDING * np.abs(ordered[[0, -1]]).max()
            close = np.flatnonzero(is_new & (gaps <= most))  # only these need their own slack
            upper = ordered[close + 1]
            scale = np.minimum(np.minimum(np.abs(upper), np.abs(1 - upper)), most_scale)
            is_new[close] = gaps[close] > _SAME_PREDICTION * scale + _ROUNDING * np.abs(upper)
        self._ordered, self._is_first = ordered, np.append(True, is_new)
        self._starts = np.flatnonzero(self._is_first)

    @property
    def _sizes(self) -> Ints:
        return np.diff(self._starts, append=len(self._order))

    @cached_property
    def _ordered_levels(self) -> Ints:
        return self._is_first.cumsum() - 1

    @cached_property
    def levels(self) -> Ints:
        """(n,): the level of each value, from zero upwards."""
        levels = np.empty(len(self._order), dtype=int)
        levels[self._order] = self._ordered_levels
        return levels

    def _by_level(self, amounts: Floats) -> Floats:
        ordered = amounts[self._order]
        if len(self._starts) == len(ordered):
            return ordered
        return np.bincount(self._ordered_levels, ordered)  # far quicker than np.add.reduceat

    def concordance(self, first: Floats, second: Floats) -> float:
        """The sum over pairs (i, j) of ``first[i] * second[j] * sign(values[i] - values[j])``."""
        amounts = self._by_level(second)
        up_to = amounts.cumsum()
        return float(self._by_level(first) @ (2 * up_to - amounts - up_to[-1]))

    def balance(self, amounts: Floats, at: Floats) -> Floats:
        """For each of ``at``, the sum of the amounts that rank below it less those above it."""
        running = np.append(0, self._by_level(amounts).cumsum())
        if at is self._values:
            below, up_to = self.levels, self.levels + 1
        else:
            below = np.searchsorted(self._ordered[self._starts + self._sizes - 1], at, side="left")
            up_to = np.searchsorted(self._ordered[self._starts], at, side="right")
        return running[below] + running[up_to] - running[-1]
