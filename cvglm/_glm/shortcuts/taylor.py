"""A polynomial for each row's function of its predictor, with a bound on what it leaves out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from cvglm._common.arrays import Floats, Ints, chunks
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


def expand(function: RowFunction, eta: Floats, linear_range: Floats, degree: int = 2) -> Expansion:
    """By differences, so that no family, link or cost has to supply high derivatives."""
    offsets, differences = _stencil(degree)
    at_ends = np.vander([RANGE, -RANGE], degree + 1, increasing=True)
    parts = np.empty((degree + 2, len(eta)))
    for rows in chunks(len(eta)):
        size, part = linear_range[rows], parts[:, rows]
        values = function(rows, eta[rows] + offsets[:, None] * size)
        part[0] = values[0]
        np.matmul(differences, values[1:-2] - values[0], out=part[1:-1])
        misses = np.abs(values[-2:] - at_ends @ part[:-1])
        part[-1] = np.maximum(*misses) * (_MARGIN / RANGE ** (degree + 1))
        for power in range(1, degree + 2):  # from linear ranges back to the predictor's own scale
            part[power:] /= size
    return Expansion(parts[:-1], parts[-1])


def expand_scores(anchor: Anchor, degree: int) -> Expansion:
    """The expansion of each row's weighted score about the anchor."""

    def scores(rows: Ints | slice, eta: Floats) -> Floats:
        return anchor.weights[rows] * anchor.family.score(anchor.y[rows], eta)

    expansion = expand(scores, anchor.eta, anchor.linear_range, degree)
    if not anchor.weights.all():  # such a row's mean need not be valid, so it may have given NaN
        expansion.coefficients[:, anchor.weights == 0] = 0
        expansion.remainder[anchor.weights == 0] = 0
    return expansion


@cache
def _stencil(degree: int) -> tuple[Floats, Floats]:
    """Where to evaluate, and the matrix that turns the changes there into coefficients."""
    side = (degree + 1) // 2
    steps, powers = np.delete(np.arange(-side, side + 1.0), side), np.arange(1, 2 * side + 1)
    differences = np.linalg.inv(steps[:, None] ** powers) / _SPACING[side] ** powers[:, None]
    return np.concatenate([[0], steps * _SPACING[side], [RANGE, -RANGE]]), differences[:degree]
