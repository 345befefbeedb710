"""The only door through which a formula's functions see other rows than their own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import partial
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm.exceptions import CVGLMError


class Learning(IntEnum):
    """What an expression takes from the training rows. The less it is, the more folds agree."""

    NOTHING = 0
    QUANTILES = 1
    ORDER = 2  # a few places in the sorted values, chosen by a rule of the function's own
    CHAINED = 3  # either of those, of something that itself moves with them, as an imputed x does
    VALUES = 4  # anything, but in no particular order
    OPAQUE = 5  # anything at all


class Ends(Enum):
    """What a spline does outside its knots."""

    FREE = auto()  # it carries on as a polynomial
    NATURAL = auto()  # it is linear beyond a boundary
    AT_OUTER_KNOTS = auto()  # it is linear beyond them


class Standardised(Enum):
    """Columns that are centred and orthogonal on the training rows, and in what they have a one."""

    LENGTH = auto()
    VARIANCE = auto()


@dataclass(frozen=True)
class KnotRule:
    """A spline with no intercept, described so that any split's knots follow from quantiles."""

    x: Floats
    degree: int
    ends: Ends
    knots: Floats  # on all rows
    shares: Floats | None  # the knots are these quantiles of ``candidates``, unless they are given
    candidates: Floats
    boundary: tuple[float, float]
    learned_ends: tuple[float, ...] = ()  # those of ``boundary`` that are the extremes of ``x``
    # A split must meet one of these limits on its rows, or the function may follow another rule.
    most_left_out: float = np.inf
    enough_rows: float = np.inf


@dataclass
class Training:
    """Hands out the training rows' values, and records what was asked for."""

    rows: Bools | None = None  # None for all of them
    is_first_pass: bool = False  # incomplete rows are still present
    learned: Learning = Learning.NOTHING
    requests: list[tuple[Floats, Floats]] = field(default_factory=list)  # for quantiles
    # For ``ORDER``. Each gives a code for each row, and leaving out one row teaches the same as
    # leaving out another with its code.
    alike: list[Callable[[], Ints]] = field(default_factory=list)
    knot_rule: KnotRule | None = None  # of the last spline, if it has one
    standardised: Standardised | None = None  # if that is all that the last function learned

    def mask(self, x: Floats) -> Bools:
        """The training rows at which ``x`` is finite."""
        self.learned = max(self.learned, Learning.VALUES)
        return self._usable(x)

    def select(self, x: Floats) -> Floats:
        return x[self.mask(x)] if x.ndim else x[None]

    def present(self, x: Floats) -> Floats:
        """The values at the training rows that are not missing, infinite ones too, as a vector."""
        x = np.atleast_1d(x)
        return x[self.mask(np.where(np.isinf(x), 0.0, x))].ravel()

    def quantiles(self, x: Floats, probabilities: Any) -> Floats:
        """R's default quantiles of the finite values of a vector."""
        probabilities = np.asarray(probabilities, dtype=float)
        self.learned = max(self.learned, Learning.QUANTILES)
        self.requests.append((x, probabilities))
        return sorted_quantiles(np.sort(x[self._usable(x)]), probabilities)

    def in_order(self, x: Floats, alike: Callable[[Floats], Ints]) -> Floats:
        """The finite values of a vector, sorted. ``alike(x)`` must be as the field describes."""
        self.learned = max(self.learned, Learning.ORDER)
        self.alike.append(partial(alike, x))
        return np.sort(x[self._usable(x)])

    def _usable(self, x: Floats) -> Bools:
        usable: Any = np.isfinite(x).all(axis=1) if x.ndim > 1 else np.isfinite(x)
        if self.rows is not None and len(x) == len(self.rows):  # else it is already a summary
            usable = usable & self.rows
        if not usable.any():
            raise CVGLMError("it has no finite values to learn from")
        return usable


def sorted_quantiles(ordered: Floats, probabilities: Floats) -> Floats:
    """R's default quantiles, to the last bit, since data are compared with them."""
    return between(ordered, *quantile_places(len(ordered), probabilities))


def quantile_places(count: int | Ints, probabilities: Floats) -> tuple[Ints, Ints, Floats]:
    """The two sorted values that each quantile lies between, and the upper one's share."""
    position = 1 + (count - 1) * probabilities
    below = np.floor(position)
    return below.astype(int) - 1, np.ceil(position).astype(int) - 1, position - below


def between(ordered: Floats, below: Ints, above: Ints, share: Floats) -> Floats:
    """A weighted mean of two sorted values, with no rounding error where they are equal."""
    low, high = ordered[below], ordered[above]
    return np.where(low == high, low, (1 - share) * low + share * high)
