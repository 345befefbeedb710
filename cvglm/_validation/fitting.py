"""Gets every wanted split fitted: together where a shortcut is exact, and otherwise one by one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cvglm._common.arrays import Ints, chunks
from cvglm._common.wording import show
from cvglm._common.workers import Stage, Workers
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._procedures.plain import work_of_fits
from cvglm._procedures.procedure import Batch, Fitted, Procedure, Shortcut
from cvglm._splits.listed import Listed, Split
from cvglm._splits.splits import Splits
from cvglm._validation.outcome import Settings
from cvglm.exceptions import CVGLMError

Kept = TypeVar("Kept")
Read = Callable[[Batch, Workers], Kept]  # takes from a batch what is wanted of it


@dataclass(frozen=True)
class Fitter:
    procedure: Procedure
    shortcut: Shortcut | None  # None under method="naive"
    settings: Settings

    def fit(
        self, splits: Splits, wanted: Ints, read: Read[Kept], *, is_precise: bool = False
    ) -> list[Kept]:
        """Fit the ``wanted`` splits, given in increasing order, and read each batch of fits."""
        workers = self.settings.workers
        answers: list[tuple[Ints, Kept]] = []
        if self.shortcut is not None:
            tasks = self.shortcut.tasks(splits, wanted, workers)
            job = _Job(self._within(len(tasks)), splits, read, is_precise)
            answers += chain(*workers.map(_fit_together, job, tasks, Stage.BATCHES))
        is_left = np.zeros(splits.count, dtype=bool)
        is_left[wanted] = True
        for which, _ in answers:
            is_left[which] = False
        if len(left := np.flatnonzero(is_left)):
            rows = int(splits.training_sizes[left].mean())
            if not self.settings.is_naive:
                workers.expect(Stage.SINGLE_FITS, len(left), rows, work_of_fits(len(left), rows))
            # Small fits go in tasks of several, so that a task is worth sending to a worker.
            size = min(16, 1_000_000 // splits.n, -(-len(left) // 16))
            tasks = [left[block] for block in chunks(len(left), size)]
            job = _Job(replace(self._within(len(tasks)), shortcut=None), splits, read, is_precise)
            answers += chain(*workers.map(_fit_one_by_one, job, tasks, Stage.SINGLE_FITS))
        return [kept for _, kept in answers]

    def _within(self, task_count: int) -> "Fitter":
        return replace(self, settings=self.settings.within(task_count))


class _Job(NamedTuple):
    fitter: Fitter
    splits: Splits
    read: Read[Any]
    is_precise: bool


def _fit_together(job: _Job, which: Ints) -> list[tuple[Ints, Any]]:
    shortcut, workers = job.fitter.shortcut, job.fitter.settings.workers
    assert shortcut is not None
    batches = shortcut.solve(job.splits, which, workers, is_precise=job.is_precise)
    batches = workers.paced(batches, len(which), lambda batch: int(batch.fits.solved.sum()))
    return [(batch.which, job.read(batch, workers)) for batch in batches if batch.fits.solved.any()]


def _fit_one_by_one(job: _Job, which: Ints) -> list[tuple[Ints, Any]]:
    """The plain definition: learn everything from the training rows, and predict."""
    procedure, settings, splits = job.fitter.procedure, job.fitter.settings, job.splits
    if splits.is_partition and len(which) > 1 and not settings.is_naive:
        procedure = procedure.for_many_fits()
    batches = (_batch_of_one(procedure, splits, k, is_precise=job.is_precise) for k in which)
    return [(batch.which, job.read(batch, settings.workers)) for batch in batches]


def _batch_of_one(procedure: Procedure, splits: Splits, split: int, *, is_precise: bool) -> Batch:
    fitted, held_out = fit_split(procedure, splits, split)
    fitted = fitted.sharpened() if is_precise else fitted
    own: Splits = splits if splits.is_partition else Listed(len(fitted.eta), [Split(held_out)])
    return Batch(
        SplitFits.of_one(fitted.fit.family, fitted.eta, split if own is splits else 0),
        own,
        fitted.problem.y,
        fitted.problem.weights,
        fitted.fit.status,
        numbers=None if own is splits else np.array([split]),
        unseen=fitted.unseen(held_out),
        choice=fitted.choice,
        single=fitted,
    )


def fit_split(procedure: Procedure, splits: Splits, split: int) -> tuple[Fitted, Ints]:
    """One split's fit, and where its held-out rows are among the fit's rows.

    Outside a partition the fit stands on only the rows that the split uses, so that a short window
    in long data is cheap, and a row that trains twice is there twice.
    """
    held_out = splits.held_out_rows(split)
    try:
        procedure = procedure.in_split(splits, split)
        if splits.is_partition:
            return procedure.fit(splits.training_mask(split)), held_out
        training = splits.training_rows(split)
        is_training = np.arange(len(training) + len(held_out)) < len(training)
        own = procedure.on_rows(np.append(training, held_out))
        return own.fit(is_training), np.flatnonzero(~is_training)
    except CVGLMError as error:
        if splits.is_leave_one_out:
            row = procedure.model.design.index[held_out[0]]
            raise CVGLMError(f"In the fold that holds out row {show(row)}: {error}") from error
        raise CVGLMError(f"In fold {show(splits.labels[split])}: {error}") from error
