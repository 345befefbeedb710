"""Sends each fold to the cheapest solver that can certify it."""

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints
from cvglm._common.runner import Runner
from cvglm._glm.linalg import row_dots
from cvglm._glm.shortcuts import moments
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.downdate import LEAST_EIGENVALUE
from cvglm._glm.shortcuts.fits import FoldFits, LeverageFits
from cvglm._glm.shortcuts.newton import Rows, refit_block
from cvglm._splits.partition import Partition

_NEWTON_BLOCK = 128


def solve_folds(anchor: Anchor, partition: Partition, folds: Ints, runner: Runner) -> FoldFits:
    p, n = anchor.Z.shape
    if anchor.family.is_linear and len(folds) == n and np.array_equal(folds, partition.fold_of_row):
        return _by_leverage(anchor, folds)
    D = np.full((p, len(folds)), np.nan)
    solved, separated = np.zeros((2, len(folds)), dtype=bool)
    rows = None
    if not anchor.family.is_linear:
        if anchor.cell_count:
            separated = _start_emptied_cells(anchor, partition, folds, D)
        if moments.are_worthwhile(anchor, partition, len(folds)):
            solved = moments.solve_by_moments(anchor, partition, folds, D, runner)
        if not solved.all():
            rows = Rows.select(anchor, partition, slice(None), anchor.Z)
            runner.announce(
                float(np.sum(~solved)) * n * (2 + p / 25),
                f"{np.sum(~solved):,} folds each need passes over all {n:,} rows. "
                "K=10 is much quicker, and n_jobs spreads the work.",
            )
    blocks = _blocks(np.flatnonzero(~solved), partition.sizes[folds], p, is_linear=rows is None)
    tasks = [(folds[block], None if rows is None else D[:, block]) for block in blocks]
    answers = runner.map(refit_block, (anchor, partition, rows), tasks, "Refitting folds")
    for block, answer in zip(blocks, answers, strict=True):
        D[:, block], solved[block] = answer
    if anchor.escape_class is not None:
        solved &= anchor.keeps_separation(partition)[folds]
    D[:, ~solved] = 0
    return FoldFits(anchor.family, anchor.Z, anchor.eta, folds, solved, separated & solved, D)


def _by_leverage(anchor: Anchor, folds: Ints) -> FoldFits:
    squared_norms = row_dots(anchor.Z.T, anchor.Z.T)
    remaining = 1 - anchor.curvature * squared_norms
    solved = remaining > LEAST_EIGENVALUE
    stretches = np.where(solved, -anchor.score / remaining, 0)
    weights = None if anchor.penalty.any() else anchor.curvature
    separated = np.zeros_like(solved)
    return LeverageFits(
        anchor.family,
        anchor.Z,
        anchor.eta,
        folds,
        solved,
        separated,
        stretches,
        squared_norms,
        weights,
    )


def _blocks(places: Ints, sizes: Ints, p: int, *, is_linear: bool) -> list[Ints]:
    """Blocks of folds of like size, each with a bounded need for memory."""
    places = places[np.argsort(sizes[places], kind="stable")]
    sizes = sizes[places]
    blocks, start = [], 0
    while start < len(places):
        largest = 2 * int(sizes[start]) - 1
        most = max(1, 64 * TILE // max(p * min(largest, p), 1))
        most = min(most, max(16, TILE // 8 // largest) if is_linear else _NEWTON_BLOCK)
        stop = min(start + most, int(np.searchsorted(sizes, largest, side="right")))
        blocks.append(places[start:stop])
        start = stop
    return blocks


def _start_emptied_cells(anchor: Anchor, partition: Partition, folds: Ints, D: Floats) -> Bools:
    """Start at the limit each fold that holds the only success, or failure, of its cell.

    Its cell's coordinate is infinite, and the other coordinates converge as usual.
    """
    separated = np.zeros(len(folds), dtype=bool)
    if anchor.penalty.any():
        return separated
    directions = anchor.family.escape_directions(anchor.y)
    cells, trains = anchor.cell_of_row, anchor.weights > 0
    sizes = np.bincount(cells[trains], minlength=anchor.cell_count)
    for direction in (-1.0, 1.0):
        resists = trains & (directions != direction)
        counts = np.bincount(cells[resists], minlength=anchor.cell_count)
        for cell in np.flatnonzero(counts[: anchor.cell_count] == 1):
            rows = np.flatnonzero(cells == cell)
            places = np.flatnonzero(folds == partition.fold_of_row[rows[resists[rows]]])
            moves = (anchor.family.limit(np.array(direction)) - anchor.eta[rows]) / anchor.Z[
                cell, rows
            ]
            if sizes[cell] > 1 and abs(np.sign(moves).sum()) == len(rows):
                D[:, places] = 0
                D[cell, places] = moves[np.abs(moves).argmax()]
                separated[places] = True
    return separated
