"""For each rolling window's fit, the sum over its training rows of a function of the predictor.

Neighbouring windows share most of their rows, and have nearly the same fit. So the shared rows are
expanded about the mean of those fits, and only the others are visited for each window.
"""

from collections.abc import Callable
from math import isqrt

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.taylor import RowFunction
from cvglm._splits.windows import Windows

# Gives each fit's total over all rows, and a bound on its error.
Expand = Callable[[SplitFits, RowFunction], tuple[Floats, Floats]]

_FEWEST_WINDOWS = 64  # in a block. An expansion costs about as much as half so many direct sums.
_ROWS_FOR_AN_EXPANSION = 4000  # on fewer, the fits of a block are too far apart for the bound


def window_totals(
    fits: SplitFits,
    windows: Windows,
    function: RowFunction,
    tolerance: float,
    expand: Expand,
    workers: Workers,
) -> Floats:
    """(B,), with zero for a window that is not solved."""
    places, totals = np.flatnonzero(fits.solved), np.zeros(len(fits.which))
    # A block's expansion costs the rows, and its other rows cost the square of its length.
    size = max(_FEWEST_WINDOWS, 2 * isqrt(int(windows.training_sizes[fits.which].min())))
    blocks = [places[part] for part in chunks(len(places), size)]
    shared = (fits, windows, function, tolerance, expand)
    for block, own in zip(
        blocks, workers.map(_of_block, shared, blocks, Stage.TOTALS), strict=True
    ):
        totals[block] = own
    return totals


def _of_block(
    shared: tuple[SplitFits, Windows, RowFunction, float, Expand], places: Ints
) -> Floats:
    fits, windows, function, tolerance, expand = shared
    which, D = fits.which[places], fits.D[:, places]
    starts, stops = windows.starts[which], windows.stops[which]
    first, last = starts[-1], max(starts[-1], stops[0])
    rows = windows.order[first:last]
    totals, is_loose = np.zeros(len(places)), np.ones(len(places), dtype=bool)
    if len(rows) >= _ROWS_FOR_AN_EXPANSION and 2 * len(places) >= _FEWEST_WINDOWS:
        centre, Z = D.mean(axis=1), fits.Z.take(rows, axis=1)
        eta = fits.eta[rows] + centre @ Z
        near = SplitFits(fits.family, Z, eta, which, is_loose, D - centre[:, None])
        totals, bounds = expand(near, lambda own, eta: function(rows[own], eta))
        is_loose = ~(bounds <= tolerance)
        totals[is_loose] = 0

    def values(D: Floats, rows: Ints) -> Floats:
        eta = D.T @ fits.Z.take(rows, axis=1)
        eta += fits.eta[rows]
        return function(rows, eta)

    if count := np.count_nonzero(is_loose):
        loose = D[:, is_loose]
        for part in chunks(len(rows), TILE // int(count)):
            totals[is_loose] += values(loose, rows[part]).sum(axis=1)
    others = np.r_[starts[0] : first, last : stops[-1]]
    for part in chunks(len(others), TILE // len(places)):
        is_training = (others[part] >= starts[:, None]) & (others[part] < stops[:, None])
        totals += np.where(is_training, values(D, windows.order[others[part]]), 0).sum(axis=1)
    return totals
