"""The columns that each of many fits uses, with the inverse of their Hessian as they change."""

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.linalg import row_dots
from cvglm._glm.penalised.hessians import Hessians

# Beyond this trace of the inverse, at a unit diagonal, it has too few digits. That is reached at
# once by a column that the others reproduce, such as a duplicate.
_LARGEST_TRACE = 1e6
_CHANGES_PER_SLOT = 4  # few columns join and leave twice


class Slots:
    """Each fit puts a column that joins in a free *slot*. Arrays by slot are (B, capacity).

    The inverse is a sum of signed outer products, one for each change so far. So a change costs
    two products with those factors, and rewrites nothing.
    """

    def __init__(self, hessians: Hessians) -> None:
        count, p = hessians.ridges.shape
        self._hessians, self.fits = hessians, np.arange(count)
        width = hessians.half_rows(0 * self.fits).shape[1]
        self.capacity = min(width, p) + 1
        self.size = self._changes = 0  # how many slots and factors have been used by any fit
        self.columns = np.zeros((count, self.capacity), dtype=int)
        self.scales = np.zeros((count, self.capacity))  # the roots of the diagonal; 0 if free
        self.trace = np.zeros(count)  # of the inverse, at a unit diagonal
        self._halves = np.zeros((count, self.capacity, width))
        self._factors = np.zeros((count, _CHANGES_PER_SLOT * self.capacity + 8, self.capacity))
        self._factor_signs = np.zeros(self._factors.shape[:2])

    def times_hessian(self, values: Floats) -> Floats:
        """(B, p): at all columns, for a value in each slot."""
        size = self.size
        return self._hessians.from_halves((values[:, None, :size] @ self._halves[:, :size])[:, 0])

    def solve(self, sides: Floats) -> Floats:
        """(B, size): the inverse times a value in each slot."""
        factors = self._factors[:, : self._changes, : self.size]
        shares = (
            factors @ sides[:, : self.size, None] * self._factor_signs[:, : self._changes, None]
        )
        return (shares.transpose(0, 2, 1) @ factors)[:, 0]

    def change(
        self, joins: Bools, leaves: Bools, columns: Ints, slots: Ints
    ) -> tuple[Ints, Floats, Floats] | None:
        """For each fit, let its one of ``columns`` join, or empty its one of ``slots``, or neither.

        Gives the slots that changed, and the (B, size) factors and the signs of what was added to
        the inverses. None if an inverse can no longer be trusted.
        """
        if self._changes == self._factors.shape[1]:
            return None
        slots = np.where(joins, self.scales.argmin(axis=1), slots)
        self.size = size = max(self.size, int(slots.max()) + 1)
        joining, leaving = (self.fits[joins], slots[joins]), (self.fits[leaves], slots[leaves])
        self._halves[joining] = self._hessians.half_rows(columns)[joins]
        self.columns[joining] = columns[joins]
        sides = self._hessians.entries(self._halves[:, :size], columns) * joins[:, None]
        diagonals = sides[self.fits, slots]
        sides *= self.scales[:, :size] > 0
        sides[leaving] = 1
        factors = self.solve(sides) * (self.scales[:, :size] > 0)
        # What the other columns leave of one that joins, or the inverse's entry for one that goes.
        pivots = np.where(joins, diagonals - row_dots(sides, factors), factors[self.fits, slots])
        factors[joining] = -1
        factors /= np.sqrt(np.where(joins | leaves, pivots, 1))[:, None]
        self.scales[joining], signs = np.sqrt(diagonals[joins]), joins - 1.0 * leaves
        self.trace += signs * np.square(factors * self.scales[:, :size]).sum(axis=1)
        self.scales[leaving] = 0
        self._factors[:, self._changes, :size], self._factor_signs[:, self._changes] = (
            factors,
            signs,
        )
        self._changes += 1
        self._factors[leaving[0], : self._changes, leaving[1]] = 0  # they sum to zero there
        return (slots, factors, signs) if np.all(self.trace < _LARGEST_TRACE) else None
