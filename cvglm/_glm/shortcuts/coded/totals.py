"""The sums of ``shortcuts.totals``, for the one-row folds of a coded design."""

from dataclasses import replace
from functools import partial

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.linalg import quadratic_forms, row_dots, row_norms
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.coded.fits import LevelFits
from cvglm._glm.shortcuts.coded.levels import Folds
from cvglm._glm.shortcuts.coded.passes import FOLDS_PER_PASS
from cvglm._glm.shortcuts.taylor import RANGE, RowFunction, expand
from cvglm._splits.splits import Splits, consecutive_runs

# Of a function's total size. A level whose expansion may be off by more is evaluated in pairs.
_SHARE_FOR_OWN_LEVEL = 1e-9
_SHARE_UNDECIDED = 1e-8  # the same, for what the other levels' following may do at a kink
_MOST_MOVES = 1 << 22  # of folds at all rows, at once: 32 MB


@totals.is_worth_expanding.register
def _is_worth_expanding(fits: LevelFits) -> bool:
    return len(fits.which) > 20


@totals.direct_totals.register
def _direct_totals(
    fits: LevelFits,
    function: RowFunction,
    places: Ints,
    workers: Workers,
    trained_by: Splits | None = None,
) -> Floats:
    size = min(FOLDS_PER_PASS, _MOST_MOVES // len(fits.eta))
    blocks = [places[block] for block in chunks(len(places), size)]
    shared = (fits, function, trained_by is not None)
    return np.concatenate([np.empty(0), *workers.map(_total_block, shared, blocks, Stage.TOTALS)])


def _total_block(shared: tuple[LevelFits, RowFunction, bool], places: Ints) -> Floats:
    fits, function, is_of_training = shared
    eta, sums = fits.predictors(places), np.zeros(len(places))
    for rows in chunks(len(fits.eta), TILE // len(places)):
        values = function(rows, eta[:, rows])
        if is_of_training:
            is_left_out = np.arange(rows.start, rows.stop) == fits.left_out[places, None]
            values = np.where(is_left_out, 0, values)
        sums += values.sum(axis=1)
    return sums


def _on_anchors_rows(fits: LevelFits, function: RowFunction) -> RowFunction:
    """The same function, with zero at the rows that the fits are not on."""
    if (kept := fits.kept) is None:
        return function
    places = np.maximum(kept.cumsum() - 1, 0)
    return lambda rows, eta: np.where(kept[rows], function(places[rows], eta), 0)


@totals.expanded_totals.register
def _expanded_totals(fits: LevelFits, function: RowFunction) -> tuple[Floats, Floats]:
    anchor, function = fits.anchor, _on_anchors_rows(fits, function)
    series, own = np.empty((4, len(anchor.y))), np.abs(anchor.own)
    for rows in chunks(len(anchor.y)):
        part = expand(partial(function, rows), anchor.eta[rows], anchor.linear_range[rows])
        series[:3, rows], series[3, rows] = part.coefficients, part.remainder
    constant, linear, quadratic, remainder = series
    whole = replace(fits, kept=None)
    sums = constant.sum() + whole.linear_sums(linear) + whole.square_sums(quadratic)
    # A cube of a sum is at most four times the sum of the cubes, for the own level's two moves.
    weights, common = 5 * remainder, fits.D[:-1].T
    if (scores := fits.corrections) is not None:
        # Every other level follows the common coordinates, to second order.
        slopes, pulls = anchor.level_sums(linear * anchor.own), anchor.own * scores.quadratic
        sums += quadratic_forms(common, anchor.whitened_gram(slopes * pulls).corner)
        sums -= slopes[fits.left_out] * fits.responses
        # The third order of that, by Young's inequality, and doubled for the higher ones.
        cross = 2 * (np.abs(quadratic) + np.abs(slopes * pulls)) * own
        weights += 2 * np.abs(slopes) * own * scores.remainder
        weights += 2 / 3 * anchor.level_sums(np.abs(pulls)) * cross
        weights += 4 / 3 * anchor.level_sums(cross) * np.abs(pulls)
    norms, lengths = np.sqrt(anchor.common_squares), row_norms(common)
    bounds = lengths * quadratic_forms(common, anchor.whitened_gram(weights * norms).corner)
    bounds[lengths * np.max(norms / anchor.linear_range) > RANGE / 2] = np.inf

    steps = np.abs(fits.D[-1])
    own_bounds = 4 * anchor.level_sums(remainder * own**3)[fits.left_out] * steps**3
    is_far = steps * fits.of_own_levels(anchor.level_sensitivity) > RANGE / 2
    by_pairs = is_far | ~(own_bounds <= _SHARE_FOR_OWN_LEVEL * np.abs(constant).sum())
    paired = np.flatnonzero(by_pairs & fits.solved)
    sums[paired] += _own_remainders(fits, function, series, paired)
    bounds += np.where(by_pairs, 0, own_bounds)
    return sums, np.where(np.isfinite(bounds) & np.isfinite(sums), bounds, np.inf)


def _own_remainders(fits: LevelFits, function: RowFunction, series: Floats, places: Ints) -> Floats:
    """What the expansion leaves out at the rows of each fold's own level."""
    rows, remainders = fits.left_out[places], np.empty(len(places))
    for own in fits.membership.sets(rows, by_pairs=True):
        for part, levels, at in fits.membership.parts(rows[own], by_pairs=True):
            folds, members = Folds(levels, at), levels.rows.ravel()
            shaped = folds.moves(folds.padded(fits.D[:, places[own[part]]]))
            moves, (constant, linear, quadratic) = (
                shaped.reshape(len(shaped), -1),
                series[:3, members],
            )
            beyond = function(members, fits.anchor.eta[members] + moves) - constant
            beyond -= moves * (linear + moves * quadratic)
            remainders[own[part]] = folds.dots(beyond.reshape(shaped.shape), levels.is_real * 1.0)
    return remainders


@totals.crossing_totals.register
def _crossing_totals(
    fits: LevelFits, excess: RowFunction, gaps: Floats, places: Ints, y: Floats, weights: Floats
) -> Floats:
    """A fold is summed directly if the other levels' following could decide a crossing."""
    at_all = _on_anchors_rows(fits, excess)
    gaps = np.where(fits.at_all_rows(weights) > 0, fits.at_all_rows(gaps), np.inf)
    sums, is_undecided = _crossings_in_other_levels(fits, at_all, gaps, places)
    sums += _crossings_in_own_level(fits, at_all, gaps, places)
    sums[is_undecided] = _direct_totals(fits, excess, places[is_undecided], Workers())
    return sums


def _crossings_in_other_levels(
    fits: LevelFits, excess: RowFunction, gaps: Floats, places: Ints
) -> tuple[Floats, Floats]:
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
