"""The settings and the outcome of one pass over one set of folds."""

from dataclasses import dataclass, field, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.runner import SERIAL, Runner
from cvglm._families import Family
from cvglm._glm.single import Fit
from cvglm._metrics.costs import Cost
from cvglm._metrics.scoring import Scorer
from cvglm._splits.scheme import Folds


@dataclass(frozen=True)
class Settings:
    cost: Cost
    skips_unseen: bool
    adjusts: bool
    is_naive: bool
    runner: Runner

    def within(self, task_count: int) -> "Settings":
        """For work inside one of several tasks, which already have the workers and the bar."""
        if task_count > 1 and self.runner.workers > 1:
            return replace(self, runner=SERIAL)
        return self


@dataclass(frozen=True)
class Run:
    """One pass over one set of folds."""

    folds: Folds
    family: Family  # of the full fit, so with its theta
    eta: Floats  # held out, and NaN where not scored
    losses: Floats
    scored: Bools
    raw: float
    adjusted: float
    training_cost: float
    statuses: Ints  # by fold
    fit: Fit
    aliased: list[str]


@dataclass
class Piece:
    """What some of the folds contribute."""

    rows: Ints
    eta: Floats
    folds: Ints
    statuses: Ints
    overall: Floats  # each fold's cost on all rows
    unseen: Ints = field(default_factory=lambda: np.empty(0, dtype=int))


def assemble(
    pieces: list[Piece],
    folds: Folds,
    scorer: Scorer,
    settings: Settings,
    training_cost: float,
    fit: Fit,
    aliased: list[str],
) -> Run:
    """R's two deltas, from every fold's piece."""
    partition, scored = folds.partition, scorer.scored
    eta, overall = np.full(len(scored), np.nan), np.zeros(partition.count)
    statuses = np.zeros(partition.count, dtype=np.int8)
    for piece in pieces:
        eta[piece.rows], overall[piece.folds], statuses[piece.folds] = (
            piece.eta,
            piece.overall,
            piece.statuses,
        )
    eta[~scored] = np.nan
    losses = scorer.held_out_losses(eta, partition)
    raw = float(losses[scored].mean())
    bias = (
        training_cost - overall[partition.fold_of_row[scored]].mean()
        if settings.adjusts
        else np.nan
    )
    return Run(
        folds,
        scorer.family,
        eta,
        losses,
        scored,
        raw,
        float(raw + bias),
        training_cost,
        statuses,
        fit,
        aliased,
    )
