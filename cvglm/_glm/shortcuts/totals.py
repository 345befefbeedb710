"""For each fold's fit, the sum over all rows of a function of the predictor.

The bias adjustment needs this for the loss. Done directly it costs folds times rows, so most
folds take it from a quadratic expansion whose error is bounded.
"""

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._common.runner import Runner
from cvglm._glm.linalg import row_norms
from cvglm._glm.shortcuts.fits import FoldFits
from cvglm._glm.shortcuts.taylor import RANGE, RowFunction, expand

_FOLDS_PER_BLOCK = 128


def is_worth_expanding(fits: FoldFits) -> bool:
    p, n = fits.Z.shape
    return len(fits.folds) > 20 + p and len(fits.folds) * n > 20_000


def direct_totals(fits: FoldFits, function: RowFunction, places: Ints, runner: Runner) -> Floats:
    tasks = [fits.D[:, places[block]] for block in chunks(len(places), _FOLDS_PER_BLOCK)]
    totals = runner.map(_total_block, (fits.Z, fits.eta, function), tasks, "Adjusting for bias")
    return np.concatenate([np.empty(0), *totals])


def _total_block(shared: tuple[Floats, Floats, RowFunction], D: Floats) -> Floats:
    Z, eta, function = shared
    totals = np.zeros(D.shape[1])
    for rows in chunks(len(eta), TILE // D.shape[1]):
        moved = D.T @ Z[:, rows]
        moved += eta[rows]
        totals += function(rows, moved).sum(axis=1)
    return totals


def expanded_totals(fits: FoldFits, function: RowFunction) -> tuple[Floats, Floats]:
    """The totals of a smooth function, and a bound on the error of each."""
    unit = np.abs(fits.family.linear_range(fits.eta))
    quadratic = expand(function, fits.eta, unit)
    totals = quadratic.value.sum() + fits.linear_sums(quadratic.first)
    totals += fits.square_sums(quadratic.second / 2)
    norms, lengths = row_norms(fits.Z.T), row_norms(fits.D.T)
    bounds = lengths * fits.square_sums(quadratic.third * norms / 6)
    is_covered = (lengths * (norms / unit).max() <= RANGE) & np.isfinite(bounds)
    return totals, np.where(is_covered, bounds, np.inf)


def crossing_totals(fits: FoldFits, excess: RowFunction, gaps: Floats, places: Ints) -> Floats:
    """The totals of a function that is zero until a predictor has moved by its row's gap."""
    lengths = row_norms(fits.D.T)[places]
    slack = gaps / row_norms(fits.Z.T)  # the shortest displacement that can close the gap
    rows = np.flatnonzero(slack <= lengths.max(initial=0.0))
    rows = rows[np.argsort(slack[rows])]
    slack, Z, eta = slack[rows], fits.Z[:, rows], fits.eta[rows]
    totals = np.zeros(len(places))
    for batch in chunks(len(places), TILE // 2):  # sorted by length within the cache
        order = np.argsort(-lengths[batch]) + batch.start
        counts = np.searchsorted(slack, lengths[order], side="right")
        start = 0
        while start < len(order) and (count := int(counts[start])):
            block = order[start : start + max(1, TILE // count)]
            moved = fits.D[:, places[block]].T @ Z[:, :count] + eta[:count]
            totals[block] = excess(rows[:count], moved).sum(axis=1)
            start += len(block)
    return totals
