"""The sums of ``shortcuts.totals``, for the one-row folds of a coded design."""

from dataclasses import replace
from functools import partial

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._common.threads import spread
from cvglm._common.workers import Stage, Workers
from cvglm._glm.linalg import quadratic_forms, row_norms
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.coded.fits import LevelFits
from cvglm._glm.shortcuts.coded.levels import Folds
from cvglm._glm.shortcuts.coded.passes import FOLDS_PER_PASS
from cvglm._glm.shortcuts.taylor import RANGE, RowFunction, expand
from cvglm._splits.splits import Splits

# Of a function's total size. A level whose expansion may be off by more is evaluated in pairs.
_SHARE_FOR_OWN_LEVEL = 1e-9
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


@totals.expanded_totals.register
def _expanded_totals(fits: LevelFits, function: RowFunction) -> tuple[Floats, Floats]:
    anchor, function = fits.anchor, fits.on_anchors_rows(function)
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

    def fill(own: Ints) -> None:
        for part, levels, at in fits.membership.parts(rows[own], by_pairs=True):
            folds, members = Folds(levels, at), levels.rows.ravel()
            shaped = folds.moves(folds.padded(fits.D[:, places[own[part]]]))
            moves = shaped.reshape(len(shaped), -1)
            constant, linear, quadratic = series[:3, members]
            beyond = function(members, fits.anchor.eta[members] + moves) - constant
            beyond -= moves * (linear + moves * quadratic)
            remainders[own[part]] = folds.dots(beyond.reshape(shaped.shape), levels.is_real * 1.0)

    list(spread(fill, list(fits.membership.sets(rows, by_pairs=True))))
    return remainders
