"""Orders pairs under a procedure that selects its terms without the pair.

Each pair is a split. So the searches share their work as under leave-one-out, and the pairs that
make the same pick share that model's shortcut.
"""

from dataclasses import replace

import numpy as np

from cvglm._common.arrays import Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.shortcuts.pairs.order import CLOSE, link_direction
from cvglm._glm.shortcuts.pairs.tally import Tally, all_pairs
from cvglm._glm.single import Status
from cvglm._procedures.selection.selected import Selected
from cvglm._splits.pairs import Pairs
from cvglm._validation.pairs.refits import refit_pair

_PAIRS_AT_ONCE = 1 << 17  # this bounds the memory
_SAME_ROW = 1e-13  # predictors this close are those of rows that agree in every chosen term


def tally_selected(procedure: Selected, tally: Tally, workers: Workers) -> None:
    n, first, second = procedure.model.n, tally.first, tally.second
    count = len(first) * len(second)
    workers.expect(Stage.SEARCHES, count, n, count * procedure.selector.work_per_pair())
    parts = chunks(len(first), _PAIRS_AT_ONCE // len(second))
    tasks = [(first[part], second) for part in parts]
    for task, orders in zip(
        tasks, workers.map(_order, procedure, tasks, Stage.SEARCHES), strict=True
    ):
        tally.add(all_pairs(*task), orders)


def _order(procedure: Selected, task: tuple[Ints, Ints]) -> Floats:
    pairs = all_pairs(*task)
    is_two_rows = pairs[:, 0] != pairs[:, 1]  # a row of several trials ties with itself
    splits = Pairs(procedure.model.n, pairs[is_two_rows])
    # The result's own selector should not remember so many splits.
    procedure = replace(procedure, selector=replace(procedure.selector))
    orders = np.full(splits.count, np.nan)
    for batch in procedure.by_pick().solve_all(splits, np.arange(splits.count), Workers()):
        if batch.status == Status.FAILED or len(batch.unseen):
            continue
        entries, _, eta = batch.held_out(splits)
        gaps = eta[::2] - eta[1::2]
        # Rows at the same limit, and a narrow gap, are left to a fit of their own.
        is_tied = (np.abs(gaps) < _SAME_ROW) & (batch.status == Status.CONVERGED)
        signs = np.sign(gaps) * link_direction(batch.fits.family)
        orders[entries[::2] // 2] = np.where(np.abs(gaps) > CLOSE, signs, np.nan)
        orders[entries[::2][is_tied] // 2] = 0
    for split in np.flatnonzero(np.isnan(orders)).tolist():
        orders[split] = refit_pair(procedure.in_split(splits, split), splits.pairs[split])
    everywhere = np.zeros(len(pairs))
    everywhere[is_two_rows] = orders
    return everywhere
