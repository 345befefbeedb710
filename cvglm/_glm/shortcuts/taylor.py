"""A polynomial for each row's function of its predictor, with a bound on what it leaves out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._common.threads import fill_rows
from cvglm._glm.shortcuts.anchor import Anchor

# From rows and their predictors, with any leading axes, one value for each predictor.
RowFunction = Callable[[Ints | slice, Floats], Floats]

RANGE = 0.5  # in linear ranges: the moves for which the bound holds
# The most that a bound on a held-out predictor's error may be, in linear ranges. The remainder is
# measured and not proved, so this is five times below the 1e-7 that is promised.
BOUND_TOLERANCE = 2e-8
# The spacing of the differences, by the number of points on each side of the predictor. Each
# balances truncation against rounding, at about 1e-8 for the quadratic term.
_SPACING = {1: 3e-4, 2: 4e-3}
_MARGIN = 1.25  # for a remainder that peaks inside the range, and not at its ends


@dataclass(frozen=True)
class Expansion:
    """f(eta + t) is the sum of ``coefficients[k] * t**k``, ± ``remainder * |t|**(degree + 1)``."""

    coefficients: Floats  # (degree + 1, n)
    remainder: Floats  # (n,)


def expand(
    function: Callable[[Floats], Floats], eta: Floats, linear_range: Floats, degree: int = 2
) -> Expansion:
    """By differences, so that no family, link or cost has to supply high derivatives."""
    offsets, differences, at_ends = _stencil(degree)
    values, parts = (
        function(eta + offsets[:, None] * linear_range),
        np.empty((degree + 2, len(eta))),
    )
    parts[0] = values[0]
    np.matmul(differences, values[1:-2] - values[0], out=parts[1:-1])
    misses = np.abs(values[-2:] - at_ends @ parts[:-1])
    parts[-1] = np.maximum(*misses) * (_MARGIN / RANGE ** (degree + 1))
    for power in range(1, degree + 2):  # from linear ranges back to the predictor's own scale
        parts[power:] /= linear_range
    return Expansion(parts[:-1], parts[-1])


@dataclass(frozen=True)
class HigherTerms:
    """An ``Expansion`` of the scores without its first two terms, which the anchor already has."""

    coefficients: dict[int, Floats]  # by power, from 2 up
    remainder: Floats


def expand_scores(anchor: Anchor, degree: int) -> HigherTerms:
    """Each row's weighted score, about the anchor."""
    coefficients, remainder = np.empty((degree - 1, len(anchor.y))), np.empty(len(anchor.y))

    def fill(rows: slice) -> None:
        own = expand_row_scores(anchor, rows, degree)
        coefficients[:, rows], remainder[rows] = own.coefficients[2:], own.remainder

    fill_rows(fill, len(anchor.y))
    return HigherTerms(dict(enumerate(coefficients, start=2)), remainder)


def expand_row_scores(anchor: Anchor, rows: slice, degree: int) -> Expansion:
    """The whole expansion, for some of the rows."""
    score, weights = partial(anchor.family.score, anchor.y[rows]), anchor.weights[rows]
    own = expand(score, anchor.eta[rows], anchor.linear_range[rows], degree)
    for part in (own.coefficients, own.remainder):
        part *= weights
        part[..., weights == 0] = 0  # such a row's mean need not be valid, so it may have NaN
    return own


@cache
def _stencil(degree: int) -> tuple[Floats, Floats, Floats]:
    """Where to evaluate, how changes there become coefficients, and the powers of the two ends."""
    side = (degree + 1) // 2
    steps, powers = np.delete(np.arange(-side, side + 1.0), side), np.arange(1, 2 * side + 1)
    differences = np.linalg.inv(steps[:, None] ** powers) / _SPACING[side] ** powers[:, None]
    offsets = np.concatenate([[0], steps * _SPACING[side], [RANGE, -RANGE]])
    return offsets, differences[:degree], np.vander(offsets[-2:], degree + 1, increasing=True)
