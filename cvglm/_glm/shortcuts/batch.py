"""Solves splits from the fit on all rows, each by the cheapest method that can certify it."""

from dataclasses import replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Stage, Workers
from cvglm._glm.shortcuts import moments, newton, one_step
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.blocks import SPLITS_PER_PASS, blocks_for_passes
from cvglm._glm.shortcuts.downdate import LEAST_EIGENVALUE
from cvglm._glm.shortcuts.emptied import start_emptied_cells
from cvglm._glm.shortcuts.fits import LeverageFits, SplitFits
from cvglm._glm.shortcuts.identical import representatives
from cvglm._glm.shortcuts.outlying import OutlyingRows
from cvglm._glm.shortcuts.passes import ExactRows
from cvglm._glm.shortcuts.variants import downdate_of
from cvglm._splits.splits import Splits

_OUTLYING = 4.0  # times a typical row's sensitivity. Normal predictors seldom give a row that much.
_ROWS_PER_PAIR = 8  # of coefficients; with fewer, a second try costs as much as exact passes


def solve_splits(
    anchor: Anchor, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool = False
) -> SplitFits:
    """With ``is_precise`` each split is iterated down to rounding."""
    (p, n), is_linear = anchor.Z.shape, anchor.family.is_linear
    is_wanted = anchor.is_guide_for(splits)[which]
    is_free = anchor.constraints is None and anchor.penalties is None
    if (
        is_linear
        and is_free
        and splits.is_leave_one_out
        and np.array_equal(which, splits.split_of_entry)
    ):
        return _by_leverage(anchor, which, is_wanted)
    D, solved = np.full((p, len(which)), np.nan), np.zeros(len(which), dtype=bool)
    limits, rows = {}, None
    if not is_linear:
        if anchor.cell_count and is_free:
            limits = start_emptied_cells(anchor, splits, which, D)
        if p and not is_precise:
            solved = _by_moments(anchor, splits, which, is_wanted, D, workers)
    places = left = np.flatnonzero(is_wanted & ~solved)
    if not is_linear and len(left):
        # Rows that look alike here, as separated ones do, may teach different knots or scales.
        twins = left[_twins(anchor, splits, which[left])] if is_free else left
        places, rows = left[twins == left], ExactRows.select(anchor, slice(None), anchor.Z)
        workers.expect(Stage.NEWTON, len(places), n, float(len(places)) * n * (2 + p / 25))
    blocks = blocks_for_passes(anchor, places, splits.left_out_sizes[which[places]])
    tasks = [(which[block], None if is_linear else D[:, block]) for block in blocks]
    tolerance = newton.TOLERANCE_AT_A_THRESHOLD if is_precise else newton.TOLERANCE
    answers = workers.map(_solve_block, (anchor, splits, rows, tolerance), tasks, Stage.NEWTON)
    for block, answer in zip(blocks, answers, strict=True):
        D[:, block], solved[block] = answer
    if len(places) < len(left):
        D[:, left], solved[left] = D[:, twins], solved[twins]
    D[:, ~solved] = 0
    return SplitFits(
        anchor.family, anchor.Z, anchor.eta, which, solved, D, limits, whitening=anchor.whitening
    )


def _by_moments(
    anchor: Anchor, splits: Splits, which: Ints, is_wanted: Bools, D: Floats, workers: Workers
) -> Bools:
    """Which splits an expansion certifies. ``D`` is as in ``solve_by_moments``."""
    places = np.flatnonzero(is_wanted & moments.leave_out_few(splits, which))
    solved, is_new = np.zeros(len(which), dtype=bool), np.isnan(D[0])
    if len(places) > SPLITS_PER_PASS and one_step.may_suffice(anchor, splits, which[places]):
        tried = places if is_new.all() else places[is_new[places]]
        solved = one_step.solve_by_one_step(anchor, splits, which, tried, D, workers)
        places = places[~solved[places]]
    if not moments.are_worthwhile(anchor, len(places)):
        return solved
    solved |= moments.solve_by_moments(anchor, splits, which, places, D, workers)
    # A few far rows may be what spoiled the bound, so try again with those evaluated exactly.
    places, plain = places[(is_new & ~solved)[places]], replace(anchor, cell_count=0)
    has_many_rows = len(anchor.y) > _ROWS_PER_PAIR * len(anchor.Z) ** 2
    if has_many_rows and moments.are_worthwhile(plain, len(places)):
        outlying = OutlyingRows(anchor, _OUTLYING)
        if len(outlying.rows):
            D[:, places] = np.nan
            solved |= moments.solve_by_moments(plain, splits, which, places, D, workers, outlying)
    return solved


def _twins(anchor: Anchor, splits: Splits, which: Ints) -> Ints:
    """For each split, the place of one that has the same fit, as it leaves out an equal row."""
    if not splits.is_leave_one_out or len(which) <= SPLITS_PER_PASS:
        return np.arange(len(which))
    rows = splits.entries_of(which)
    return representatives([own[rows] for own in (*anchor.Z, anchor.eta, anchor.y, anchor.weights)])


def _solve_block(
    shared: tuple[Anchor, Splits, ExactRows | None, float], task: tuple[Ints, Floats | None]
) -> tuple[Floats, Bools]:
    """Batched Newton on all rows. A linear model needs no rows, since one step is exact."""
    (anchor, splits, rows, tolerance), (which, start) = shared, task
    downdate = downdate_of(anchor, splits, which)
    if rows is None:
        return downdate.first_step, downdate.is_safe

    def steps(D: Floats, places: Ints | slice) -> Floats:
        scores = rows.gradients(D, rows.counts(splits, which[places]))
        return downdate.step(scores - anchor.penalty_gradient_at(D), D, places)

    return newton.converge(anchor, downdate, steps, downdate.is_safe, start, tolerance=tolerance)


def _by_leverage(anchor: Anchor, which: Ints, is_wanted: Bools) -> SplitFits:
    """Leave-one-out for a linear model, in closed form, with split ``which[i]`` for row ``i``."""
    remaining = 1 - anchor.curvature * anchor.squared_norms  # one less the leverage
    solved = is_wanted & (remaining > LEAST_EIGENVALUE)
    return LeverageFits(
        anchor.family,
        anchor.Z,
        anchor.eta,
        which,
        solved,
        np.where(solved, -anchor.score / remaining, 0),
        whitening=anchor.whitening,
        squared_norms=anchor.squared_norms,
        whitened_under=None if anchor.penalty.any() else anchor.curvature,
    )
