"""The whole lasso path of many linear fits, from one change in their columns to the next.

Between those changes the coefficients are linear in lambda. So each fit lowers its own lambda until
a slope reaches its bound or a coefficient reaches zero, and that column joins or leaves. The slopes
of all columns are carried along, which shows at every change that the fit is optimal.

References: Osborne, Presnell and Turlach (2000), "A new approach to variable selection in least
squares problems", IMA Journal of Numerical Analysis 20; Efron, Hastie, Johnstone and Tibshirani
(2004), "Least angle regression", Annals of Statistics 32.
"""

from collections.abc import Iterator

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.linalg import row_dots, row_norms
from cvglm._glm.penalised.hessians import Hessians
from cvglm._glm.penalised.net import EXCLUDED
from cvglm._glm.penalised.slots import Slots

# Slopes are taken as this share steeper, so that one which runs along its bound seems to cross it.
# Its column is then tried, and found to tie. The share is too small to reorder real crossings.
_NUDGE = 1e-9
_TINY = 1e-200
_MOST_ERROR = 1e-8  # on a bound for the standardised coefficients, relative to the first to join
_AT_KNOT = 1e-10  # this share of the way from a change is rounding, and lets no column in


def follow_path(
    hessians: Hessians, slopes: Floats, l1: Floats, lambdas: Floats
) -> Iterator[Floats]:
    """The (B, p) coefficients at as many of the falling ``lambdas`` as all fits reach.

    ``slopes`` are at zero, and ``l1`` is at a lambda of 1. Both are (B, p).
    """
    paths = _Paths(hessians, slopes, l1)
    knots: list[tuple[Floats, Ints, Floats]] = []
    last = lambdas[-1]
    is_sound = paths.start(lambdas[0])
    while is_sound:
        size = paths.slots.size
        knots.append((paths.lam, paths.slots.columns[:, :size].copy(), paths.beta[:, :size].copy()))
        is_sound = paths.lam.max() > last and paths.advance(last)
    return _interpolated(knots, lambdas, slopes.shape)


def _interpolated(
    knots: list[tuple[Floats, Ints, Floats]], lambdas: Floats, shape: tuple[int, ...]
) -> Iterator[Floats]:
    """Each knot has the fits' lambdas, and their columns and coefficients after the change."""
    if len(knots) < 2:
        return
    at = np.array([lam for lam, _, _ in knots])  # (knots, B)
    lambdas, fits = lambdas[lambdas >= at[-1].max()], np.arange(shape[0])
    columns = np.zeros((*at.shape, knots[-1][1].shape[1]), dtype=int)
    values = np.zeros(columns.shape)
    for place, (_, own, beta) in enumerate(knots):
        columns[place, :, : own.shape[1]], values[place, :, : own.shape[1]] = own, beta
    below = np.array([np.searchsorted(-own, -lambdas) for own in at.T]).T.clip(1)  # (count, B)
    high, low = at[below - 1, fits], at[below, fits]
    shares = np.where(high > low, (high - lambdas[:, None]) / (high - low), 1.0)[:, :, None]
    shares[shares < _AT_KNOT] = 0
    # A slot changes its column only while its coefficient is zero.
    between = (1 - shares) * values[below - 1, fits] + shares * values[below, fits]
    for own, places in zip(between, below - 1, strict=True):
        beta, (owners, slots) = np.zeros(shape), np.nonzero(own)
        beta[owners, columns[places[owners], owners, slots]] = own[owners, slots]
        yield beta


class _Paths:
    """Each fit at its own lambda. A *velocity* is a coefficient's change as lambda falls by 1."""

    def __init__(self, hessians: Hessians, slopes: Floats, l1: Floats) -> None:
        self.slots, self._l1, self._slopes = Slots(hessians), l1, slopes
        self._fits, self._diagonals = self.slots.fits, hessians.diagonals
        self.beta, self._signs, self._velocities = np.zeros((3, len(l1), self.slots.capacity))
        # Slopes are divided by their penalties, so that lambda is the bound of them all.
        self._inverse_l1 = np.where((l1 > 0) & (l1 < EXCLUDED), 1 / l1, 0)
        self._bounds = np.where(self._inverse_l1 > 0, 1, np.inf)  # infinite if it cannot join
        self._scratch = np.empty((2, *l1.shape))

    def start(self, first: float) -> bool:
        """Fit the free columns, and go to a lambda above the ``first`` and above every change."""
        slots, everyone = self.slots, np.ones(len(self._fits), dtype=bool)
        free = np.flatnonzero(self._l1[0] == 0)
        for column in free:
            if (
                slots.change(everyone, ~everyone, np.full_like(self._fits, column), self._fits)
                is None
            ):
                return False
        self.beta[:, : len(free)] = slots.solve(self._slopes[:, free])
        slopes = self._slopes - slots.times_hessian(self.beta)
        sizes = np.abs(slopes) / self._bounds / np.sqrt(self._diagonals + _TINY)
        self._allowed = _MOST_ERROR * sizes.max(axis=1)
        self._slopes = slopes * self._inverse_l1
        self.lam = 2 * np.maximum(np.abs(self._slopes).max(axis=1), first)
        return True

    def advance(self, last: float) -> bool:
        """Each fit goes to its next change, or to the ``last`` lambda. False if one gives up."""
        size, lam = max(self.slots.size, 1), self.lam
        rates = self.slots.times_hessian(self._velocities)
        rates *= self._inverse_l1
        columns, joining = self._first_to_join(rates)
        beta, velocities = self.beta[:, :size], self._velocities[:, :size]
        speeds = -self._signs[:, :size] * velocities / (np.abs(beta) + _TINY)
        slots, leaving = speeds.argmax(axis=1), 1 / np.maximum(speeds.max(axis=1), _TINY)
        falls = np.minimum(joining, leaving)
        goes_on = falls < lam - last
        self.lam = np.where(goes_on, lam - falls, last)
        falls = np.minimum(falls, lam - last)[:, None]
        beta += falls * velocities
        rates *= falls
        self._slopes -= rates
        leaves = goes_on & (leaving < joining)
        return self._is_optimal() and self._change(goes_on & ~leaves, leaves, columns, slots)

    def _first_to_join(self, rates: Floats) -> tuple[Ints, Floats]:
        """Each fit's column, and how far lambda falls before its slope meets a bound.

        A slope is ``end + lambda * rate``, so it heads for the bound on the side of its end.
        """
        ends, closing = self._scratch
        np.multiply(rates, -self.lam[:, None] / (1 + _NUDGE), out=ends)
        ends += self._slopes
        np.copysign(self._bounds, ends, out=closing)
        closing -= rates
        np.abs(np.divide(ends, closing, out=ends), out=ends)  # the lambdas at which they meet
        own = (self._fits, ends.argmax(axis=1))
        meeting = (self._slopes[own] - self.lam * rates[own]) / closing[own]
        is_tied = np.abs(closing[own]) < 100 * _NUDGE
        return own[1], np.where(is_tied, 0, np.maximum(self.lam - meeting, 0))

    def _is_optimal(self) -> bool:
        """Whether the slopes in use are so near their bounds that the coefficients are right."""
        slots, size = self.slots, self.slots.size
        own, signs = (self._fits[:, None], slots.columns[:, :size]), self._signs[:, :size]
        misses = (self._slopes[own] * signs - self.lam[:, None]) * (signs * self._l1[own])
        misses /= slots.scales[:, :size] + _TINY
        return bool(np.all(row_norms(misses) * slots.trace <= self._allowed))

    def _change(self, joins: Bools, leaves: Bools, columns: Ints, slots: Ints) -> bool:
        if (change := self.slots.change(joins, leaves, columns, slots)) is None:
            return False
        slots, factors, signs = change
        size, own = self.slots.size, (self._fits[:, None], self.slots.columns[:, : self.slots.size])
        joining, leaving = (self._fits[joins], slots[joins]), (self._fits[leaves], slots[leaves])
        self._signs[joining] = np.sign(self._slopes[joining[0], columns[joins]])
        forces = self._signs[:, :size] * self._l1[own]
        self._velocities[:, :size] += factors * (signs * row_dots(factors, forces))[:, None]
        self.beta[leaving] = self._signs[leaving] = self._velocities[leaving] = 0
        self._bounds[joining[0], columns[joins]] = np.inf
        self._bounds[leaving[0], self.slots.columns[leaving]] = 1
        return True
