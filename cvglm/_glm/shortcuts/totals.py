"""For each split's fit, the sum over rows of a function of the predictor.

The bias adjustment needs this for the loss. Done directly it costs splits times rows, so most
splits take it from a quadratic expansion whose error is bounded.
"""

from functools import partial, reduce, singledispatch

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._common.threads import fill_rows, over_rows
from cvglm._common.workers import Stage, Workers
from cvglm._glm.linalg import column_norms, gram, quadratic_forms
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.identical import representatives
from cvglm._glm.shortcuts.outlying import largest_above
from cvglm._glm.shortcuts.taylor import RANGE, RowFunction, expand
from cvglm._glm.shortcuts.window_totals import window_totals
from cvglm._splits.splits import Splits
from cvglm._splits.windows import Windows

_SPLITS_PER_BLOCK = 128
# So many splits, and so many rows, may lie beyond the expansion's range and be summed directly.
_FEW = 64


@singledispatch
def is_worth_expanding(fits: SplitFits) -> bool:
    p, n = fits.Z.shape
    return len(fits.which) > 20 + p and len(fits.which) * n > 20_000


@singledispatch
def direct_totals(
    fits: SplitFits,
    function: RowFunction,
    places: Ints,
    workers: Workers,
    trained_by: Splits | None = None,
) -> Floats:
    """Over all rows, or with ``trained_by``, over each of those splits' training rows."""
    blocks = [places[block] for block in chunks(len(places), _SPLITS_PER_BLOCK)]
    tasks = [(fits.D[:, block], fits.which[block]) for block in blocks]
    shared = (fits.Z, fits.eta, function, trained_by)
    return np.concatenate([np.empty(0), *workers.map(_total_block, shared, tasks, Stage.TOTALS)])


def _total_block(
    shared: tuple[Floats, Floats, RowFunction, Splits | None], task: tuple[Floats, Ints]
) -> Floats:
    (Z, eta, function, splits), (D, which) = shared, task
    counts = None if splits is None else splits.training_counts(which)
    totals = np.zeros(len(which))
    for rows in chunks(len(eta), TILE // len(which)):
        moved = D.T @ Z[:, rows]
        moved += eta[rows]
        values = function(rows, moved)
        if counts is not None:  # a left-out row's value may be NaN, which zero would not cancel
            values = np.where(counts[:, rows] > 0, values * counts[:, rows], 0)
        totals += values.sum(axis=1)
    return totals


@singledispatch
def expanded_totals(fits: SplitFits, function: RowFunction) -> tuple[Floats, Floats]:
    """The totals of a smooth function over all rows, and a bound on the error of each."""
    n, count = len(fits.eta), len(fits.which)
    lengths, norms = column_norms(fits.D), column_norms(fits.Z)
    sensitivity = norms / np.abs(fits.family.linear_range(fits.eta))
    outlying = _beyond_reach(sensitivity, lengths)
    sensitivity[outlying] = 0
    radius = RANGE / sensitivity.max()
    del sensitivity

    def sums(rows: slice) -> tuple[Floats, ...]:
        Z, eta = fits.Z[:, rows], fits.eta[rows]
        expansion = expand(partial(function, rows), eta, np.abs(fits.family.linear_range(eta)))
        terms, remainder = expansion.coefficients, expansion.remainder
        skipped = outlying[(outlying >= rows.start) & (outlying < rows.stop)] - rows.start
        terms[:, skipped] = remainder[skipped] = 0
        return terms[0].sum(), Z @ terms[1], gram(Z.T, terms[2]), gram(Z.T, remainder * norms[rows])

    constant, linear, quadratic, bound = reduce(_added, over_rows(sums, n))
    totals, bounds = np.empty(count), np.empty(count)

    def fill(block: slice) -> None:
        D = fits.D[:, block].T
        totals[block] = constant + D @ linear + quadratic_forms(D, quadratic)
        if len(outlying):
            moved = D @ fits.Z[:, outlying] + fits.eta[outlying]
            totals[block] += function(outlying, moved).sum(axis=1)
        own = lengths[block] * quadratic_forms(D, bound)
        bounds[block] = np.where((lengths[block] <= radius) & np.isfinite(own), own, np.inf)

    fill_rows(fill, count)
    return totals, bounds


def _added(first: tuple[Floats, ...], second: tuple[Floats, ...]) -> tuple[Floats, ...]:
    return tuple(map(np.add, first, second))


def _beyond_reach(sensitivity: Floats, lengths: Floats) -> Ints:
    """The few rows that many of these displacements could take out of the expansion's range."""
    if np.count_nonzero(lengths * sensitivity.max() > RANGE) <= _FEW:
        return np.empty(0, dtype=int)
    return largest_above(sensitivity, RANGE / np.partition(lengths, -_FEW)[-_FEW], _FEW)


def squared_error_totals(fits: SplitFits, y: Floats, weights: Floats) -> Floats:
    """(B,): the weighted squared errors of a linear model, whose expansion has no remainder."""
    errors = fits.eta - y
    return weights @ errors**2 + fits.squared_error_changes(errors, weights)


def held_out_totals(fits: SplitFits, splits: Splits, function: RowFunction) -> Floats:
    """(B,): the totals over the rows that each split of a partition holds out."""
    rows, eta = fits.held_out(splits)
    values = np.empty(len(rows))
    for part in chunks(len(rows)):
        values[part] = function(rows[part], eta[part])
    del eta
    return np.bincount(splits.split_of_entry[rows], values, splits.count)[fits.which]


def training_totals(
    fits: SplitFits, splits: Splits, function: RowFunction, tolerance: float, workers: Workers
) -> Floats:
    """(B,): the totals of a smooth function over each split's training rows, to ``tolerance``."""
    if isinstance(splits, Windows):
        return window_totals(fits, splits, function, tolerance, expanded_totals, workers)
    if splits.is_partition and is_worth_expanding(fits):
        held_out = held_out_totals(fits, splits, function)
        totals, bounds = expanded_totals(fits, function)
        totals -= held_out
        loose = np.flatnonzero(fits.solved & (bounds > tolerance))
    else:
        totals, loose = np.zeros(len(fits.which)), np.flatnonzero(fits.solved)
    totals[loose] = direct_totals(fits, function, loose, workers, trained_by=splits)
    return totals


@singledispatch
def crossing_totals(
    fits: SplitFits, excess: RowFunction, gaps: Floats, places: Ints, y: Floats, weights: Floats
) -> Floats:
    """The totals of a function that is zero until a predictor has moved by its row's gap.

    The function is the row's weight times one of its predictor and its response ``y``.
    """
    lengths = column_norms(fits.D)[places]
    slack = gaps / column_norms(fits.Z)  # the shortest displacement that can close the gap
    rows = np.flatnonzero((slack <= lengths.max(initial=0.0)) & (weights > 0))
    totals = np.zeros(len(places))
    if not len(rows):
        return totals
    rows = rows[np.argsort(slack[rows])]
    # A whole level may sit on the kink. Of equal rows only one is evaluated, and counts for all.
    twins = representatives([own[rows] for own in (*fits.Z, fits.eta, y)])
    counts_for = np.bincount(twins, weights[rows], len(rows)) / weights[rows]
    rows, counts_for = rows[counts_for > 0], counts_for[counts_for > 0]
    slack, Z, eta = slack[rows], fits.Z[:, rows], fits.eta[rows]
    for batch in chunks(len(places), TILE // 2):  # sorted by length within the cache
        order = np.argsort(-lengths[batch]) + batch.start
        counts = np.searchsorted(slack, lengths[order], side="right")
        start = 0
        while start < len(order) and (count := int(counts[start])):
            block = order[start : start + max(1, TILE // count)]
            moved = fits.D[:, places[block]].T @ Z[:, :count] + eta[:count]
            totals[block] = excess(rows[:count], moved) @ counts_for[:count]
            start += len(block)
    return totals
