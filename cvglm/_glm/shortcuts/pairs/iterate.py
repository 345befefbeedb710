"""Orders the pairs that have no bound by batched Newton, to no more digits than a sign needs."""

from functools import partial

import numpy as np

from cvglm._common.arrays import Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.linalg import row_dots
from cvglm._glm.shortcuts import newton
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.downdate import Downdate
from cvglm._glm.shortcuts.pairs.left_out import LeftOutPairs
from cvglm._glm.shortcuts.pairs.order import TIE, order_of
from cvglm._glm.shortcuts.passes import ExactRows

_PAIRS_PER_PASS = 128  # enough for the matrix products to run at full speed
PASSES_PER_PAIR = 4  # about how many a pair takes

# Most gaps are wide, so a rough fit comes first. The last is taken down to rounding.
_TOLERANCES = (1e-3, newton.TOLERANCE, newton.TOLERANCE_AT_A_THRESHOLD)
_MARGIN = 50  # a solver's error is an estimate, so a gap must be this many times as wide


def work_of_pass(n: int, p: int) -> float:
    """The cost of one pair's gradient on all rows, in the unit of ``Workers.expect``."""
    return 300 + n * (1 + p / 25)


def newton_steps(
    anchor: Anchor, rows: ExactRows, downdate: Downdate, D: Floats, places: Ints | slice
) -> Floats:
    """(p, B): the steps from ``D`` for the downdate's pairs at ``places``."""
    splits = LeftOutPairs(len(anchor.y), downdate.rows.T[places])
    scores = np.empty_like(D)
    for part in chunks(splits.count, _PAIRS_PER_PASS):
        counts = rows.counts(splits, np.arange(part.start, part.stop))
        scores[:, part] = rows.gradients(D[:, part], counts)
    return downdate.solve(scores - anchor.penalty_gradient_at(D), places)


def iterated_orders(anchor: Anchor, predictors: Floats, pairs: Ints, workers: Workers) -> Floats:
    """The order of each of ``pairs``, which is (count, 2), or NaN where it does not converge."""
    (p, n), orders = anchor.Z.shape, np.full(len(pairs), np.nan)
    places = np.flatnonzero(anchor.is_guide_for(LeftOutPairs(n, pairs)))
    work = len(places) * PASSES_PER_PAIR * work_of_pass(n, p)
    workers.expect(Stage.NEWTON, len(places), n, work)
    shared = (anchor, ExactRows.select(anchor, slice(None), anchor.Z), predictors)
    tasks = [pairs[places[part]] for part in chunks(len(places), 8 * _PAIRS_PER_PASS)]
    orders[places] = np.concatenate([[], *workers.map(_iterate, shared, tasks, Stage.NEWTON)])
    return orders


def _iterate(shared: tuple[Anchor, ExactRows, Floats], pairs: Ints) -> Floats:
    anchor, rows, predictors = shared
    orders, places = np.full(len(pairs), np.nan), np.arange(len(pairs))
    for tolerance in _TOLERANCES:
        own = pairs[places]
        downdate = Downdate(anchor, own, np.ones(own.shape))
        D, solved = downdate.first_step, downdate.is_safe
        if not anchor.family.is_linear:
            steps = partial(newton_steps, anchor, rows, downdate)
            D, solved = newton.converge(anchor, downdate, steps, solved, tolerance=tolerance)
        first, second = own.T
        gaps = predictors[first] - predictors[second]
        gaps += row_dots((anchor.Z[:, first] - anchor.Z[:, second]).T, D.T)
        orders[places] = np.where(solved, order_of(gaps), np.nan)
        margins = _MARGIN * tolerance * anchor.linear_range[own].sum(axis=1)
        places = places[solved & (np.abs(gaps) <= margins + TIE)]
        if not len(places):
            break
    return orders
