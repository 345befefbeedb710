"""A quadratic for each row's function of its predictor, with a bound on what it leaves out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats, Ints, chunks

# From rows and their predictors, with any leading axes, one value for each predictor.
RowFunction = Callable[[Ints | slice, Floats], Floats]

RANGE = 0.5  # in units: the moves for which the bound holds
_STEP = 3e-4  # in units: balances truncation and rounding at about 1e-8
_MARGIN = 1.25  # for a third derivative that peaks inside the range


@dataclass(frozen=True)
class Quadratic:
    """Within ``RANGE``, f(eta + t) is ``value + first t + second t²/2``, ± ``third |t|³/6``."""

    value: Floats
    first: Floats
    second: Floats
    third: Floats


def expand(function: RowFunction, eta: Floats, unit: Floats) -> Quadratic:
    """By differences, so that no family, link or cost has to supply high derivatives."""
    parts = np.empty((4, len(eta)))
    offsets = np.array([0, _STEP, -_STEP, RANGE, -RANGE])[:, None]
    for rows in chunks(len(eta)):
        size = unit[rows]
        value, up, down, far_up, far_down = function(rows, eta[rows] + offsets * size)
        first, second = (up - down) / (2 * _STEP), (up - 2 * value + down) / _STEP**2
        even = value + second * RANGE**2 / 2
        miss = np.maximum(
            np.abs(far_up - even - first * RANGE), np.abs(far_down - even + first * RANGE)
        )
        third = miss * (6 * _MARGIN / RANGE**3)
        parts[:, rows] = value, first / size, second / size**2, third / (size * size * size)
    return Quadratic(*parts)
