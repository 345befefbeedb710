"""Sends each fold to the cheapest solver that can certify it."""

from dataclasses import dataclass, replace

import numpy as np

from .._families import Family
from .._partition import Partition
from .._runner import Runner
from .._types import TILE, Bools, Floats, Ints, chunks
from . import moments
from .anchor import Anchor
from .linalg import row_dots
from .newton import Rows, refit_block

_NEWTON_BLOCK = 128


@dataclass(frozen=True)
class FoldFits:
    """Fold ``folds[k]`` gives row ``j`` the predictor ``eta[j] + Z[:, j] @ D[:, k]``."""

    family: Family
    Z: Floats
    eta: Floats
    D: Floats
    folds: Ints
    solved: Bools  # the rest are for the safeguarded solver, and their displacement is zero
    separated: Bools  # by losing their own rows

    def held_out(self, partition: Partition) -> tuple[Ints, Floats]:
        """The rows of the solved folds, and their predictors from the fits without them."""
        place = np.full(partition.count, -1)
        place[self.folds[self.solved]] = np.flatnonzero(self.solved)
        places = place[partition.fold_of_row]
        eta = self.eta.copy()
        for rows in chunks(len(eta)):
            eta[rows] += row_dots(self.Z[:, rows].T, self.D.take(places[rows], axis=1).T)
        rows_solved = np.flatnonzero(places >= 0)
        return rows_solved, eta[rows_solved]

    def on_rows(self, rows: Bools) -> "FoldFits":
        if rows.all():
            return self
        return replace(self, Z=self.Z.compress(rows, axis=1), eta=self.eta[rows])


def solve_folds(anchor: Anchor, partition: Partition, folds: Ints, runner: Runner) -> FoldFits:
    p, n = anchor.Z.shape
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
    return FoldFits(anchor.family, anchor.Z, anchor.eta, D, folds, solved, separated & solved)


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
