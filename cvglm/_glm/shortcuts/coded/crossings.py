"""The rows that cross a cost's kink, in each one-row fold of a coded design."""

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._glm.linalg import row_dots, row_norms
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.coded.fits import LevelFits
from cvglm._glm.shortcuts.taylor import RANGE, RowFunction
from cvglm._splits.splits import consecutive_runs

# Of a cost's total size: the most that may depend on how the other levels follow a fold.
_SHARE_UNDECIDED = 1e-8


@totals.crossing_totals.register
def _crossing_totals(
    fits: LevelFits, excess: RowFunction, gaps: Floats, places: Ints, y: Floats, weights: Floats
) -> Floats:
    """A fold is summed directly if the other levels' following could decide a crossing."""
    at_all = fits.on_anchors_rows(excess)
    gaps = np.where(fits.at_all_rows(weights) > 0, fits.at_all_rows(gaps), np.inf)
    sums, is_undecided = _crossings_in_other_levels(fits, at_all, gaps, places)
    sums += _crossings_in_own_level(fits, at_all, gaps, places)
    sums[is_undecided] = totals.direct_totals(fits, excess, places[is_undecided], Workers())
    return sums


def _crossings_in_other_levels(
    fits: LevelFits, excess: RowFunction, gaps: Floats, places: Ints
) -> tuple[Floats, Bools]:
    anchor, common, codes = fits.anchor, fits.D[:-1, places].T, fits.anchor.levels.codes
    lengths, scores = row_norms(common), fits.corrections
    is_undecided = lengths > (np.inf if scores is None else scores.radius)
    # Twice the second order covers the higher ones, within the radius.
    following = np.zeros(len(gaps)) if scores is None else 2 * np.abs(anchor.own) * scores.following
    norms = np.sqrt(anchor.common_squares)
    slack = 2 * gaps / (norms + np.sqrt(norms**2 + 4 * following * gaps))  # the shortest that can
    slack[gaps == 0] = 0
    rows = np.flatnonzero(slack <= lengths[~is_undecided].max(initial=-1.0))
    rows, sums = rows[np.argsort(slack[rows])], np.zeros(len(places))
    if not len(rows):
        return sums, is_undecided
    Z, eta = (anchor.X[rows] @ anchor.root.common).T, anchor.eta[rows]
    ends = excess(rows, eta + np.array([[-RANGE], [RANGE]]) * anchor.linear_range[rows])
    size = np.median(np.abs(ends).max(axis=0)) * anchor.residual_size * len(gaps)
    order = np.flatnonzero(~is_undecided)[np.argsort(-lengths[~is_undecided])]
    counts, start = np.searchsorted(slack[rows], lengths[order], side="right"), 0
    # A row with no level is in no fold's own, so the folds that have none get another code.
    fold_codes = np.where(anchor.own[fits.left_out[places]] == 0, -1, codes[fits.left_out[places]])
    while start < len(order) and (count := int(counts[start])):
        block, near = order[start : start + max(1, TILE // count)], rows[:count]
        moved = common[block] @ Z[:, :count] + eta[:count]
        is_own = fold_codes[block, None] == codes[near]
        margins = lengths[block, None] ** 2 * following[near]
        low, high = (np.where(is_own, 0, excess(near, moved + side * margins)) for side in (-1, 1))
        sums[block] = (low + high).sum(axis=1) / 2
        if scores is not None:
            is_undecided[block] = ~(np.abs(high - low).sum(axis=1) <= _SHARE_UNDECIDED * size)
        start += len(block)
    return sums, is_undecided


def _crossings_in_own_level(
    fits: LevelFits, excess: RowFunction, gaps: Floats, places: Ints
) -> Floats:
    anchor, D, left_out = fits.anchor, fits.D[:, places].T, fits.left_out[places]
    lengths, codes = row_norms(D), anchor.levels.codes
    # Complex numbers sort by their real part first: here by level, and then by slack.
    keys = codes + 1j * np.nan_to_num(gaps / np.sqrt(anchor.squared_norms))
    order = np.argsort(keys)
    starts = fits.membership.starts[codes[left_out]]
    counts = keys[order].searchsorted(codes[left_out] + 1j * lengths, side="right") - starts
    counts[anchor.own[left_out] == 0] = 0
    sums, ends = np.zeros(len(places)), counts.cumsum()
    for block in np.split(np.arange(len(places)), np.flatnonzero(np.diff(ends // TILE)) + 1):
        folds, rows = (
            np.repeat(block, counts[block]),
            order[consecutive_runs(starts[block], counts[block])],
        )
        if len(rows):
            moves = row_dots(anchor.coordinates(rows), D[folds])
            np.add.at(sums, folds, excess(rows, anchor.eta[rows] + moves))
    return sums
