"""The validation loop: fit all rows, fit each split, predict what it holds out, and score that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Stage
from cvglm._glm.single import Status
from cvglm._metrics.metric import Metric, weighted_mean
from cvglm._metrics.predictions import Predictions, Responses
from cvglm._procedures.procedure import Fitted, Procedure
from cvglm._splits.scheme import Draw
from cvglm._splits.splits import Splits
from cvglm._validation.diagnosis import failed_fit, name_splits, unseen_rows
from cvglm._validation.fitting import Fitter, Kept, Read
from cvglm._validation.outcome import FullFit, Run, Settings, Validation
from cvglm._validation.pair_out import with_pairs
from cvglm._validation.reading import Reader, Reading

_SMALL_DESIGN = 16_384  # elements: a thousand candidates of this size take under 200 MB

# Reads the fits of some of a repeat's splits, which were solved beforehand.
Known = Callable[[Reader], list[Reading]]


@dataclass(frozen=True)
class _Start:
    """What all repeats take from the fit on all rows."""

    fitter: Fitter
    full_fit: FullFit
    responses: Responses
    eta: Floats
    dispersion: float | None  # if the metric needs it
    unseen_rows: Ints  # with no weight, and of a kind that no other row is

    def reader(self, splits: Splits, is_scored: Bools) -> Reader:
        return Reader(splits, is_scored, self.responses, self.fitter.settings, self.full_fit)


def validate(
    procedure: Procedure,
    draw: Draw,
    settings: Settings,
    skipped: list[Bools] | None = None,
    known: Sequence[Known] | None = None,
) -> Validation:
    """``skipped`` and ``known`` are by repeat. Skipped entries are left out of every cost."""
    settings.metric.check(procedure)
    tasks = []
    for repeat, splits in enumerate(draw.repeats):
        is_unseen = np.zeros(splits.entry_count, bool) if skipped is None else skipped[repeat]
        if not settings.is_naive:  # this refuses before any fitting is done
            is_unseen = is_unseen | procedure.known_unseen(splits)
            _refuse_unseen(procedure, splits, is_unseen, settings)
        settings.metric.check_splits(procedure.model, splits, may_skip=settings.skips_unseen)
        tasks.append((splits, is_unseen, known[repeat] if known else None))
    start = _start(procedure, draw.repeats[0], settings.within(len(tasks)))
    runs = list(settings.workers.map(_run, start, tasks, Stage.REPEATS))
    validation = Validation(procedure, draw, settings, start.full_fit, runs)
    del start  # its design need not stay in memory beside that of the pairs
    return with_pairs(validation)


def fit_whole(procedure: Procedure, splits: Splits, metrics: list[Metric]) -> Fitted:
    """The fit on all rows, settled exactly if a prediction lies at one of the metrics' cut-offs."""
    whole = procedure.fit_all_rows(splits)
    if whole.fit.status == Status.FAILED:
        raise failed_fit(whole.model, "all rows")
    if stepped := [metric for metric in metrics if metric.has_cut_off]:
        cases = Responses.of(whole).predicted_by(
            whole.fit.family, whole.eta, with_complements=False
        )
        if any(metric.is_on_edge(cases).any() for metric in stepped):
            return whole.sharpened()
    return whole


def _start(procedure: Procedure, splits: Splits, settings: Settings) -> _Start:
    whole = fit_whole(procedure, splits, [settings.metric])
    responses = Responses.of(whole)
    dispersion = whole.dispersion if settings.metric.needs_dispersion else None
    unseen = whole.unseen_weightless_rows()
    full_fit, eta = FullFit.of(whole), whole.eta  # before the shortcut overwrites the matrix
    shortcut = None if settings.is_naive else procedure.shortcut(whole, splits)
    if shortcut and shortcut.anchor and shortcut.anchor.Z.size <= _SMALL_DESIGN:
        full_fit = replace(full_fit, anchor=shortcut.anchor)
    return _Start(
        Fitter(procedure, shortcut, settings), full_fit, responses, eta, dispersion, unseen
    )


def _run(start: _Start, task: tuple[Splits, Bools, Known | None]) -> Run:
    fitter, (splits, is_unseen, known) = start.fitter, task
    procedure, settings = fitter.procedure, fitter.settings
    if len(start.unseen_rows):
        is_unseen = is_unseen | np.isin(splits.row_of_entry, start.unseen_rows)
    readings: list[Reading] = []
    while True:
        _refuse_unseen(procedure, splits, is_unseen, settings)
        reader = start.reader(splits, ~is_unseen)
        # An unseen row leaves the other splits' costs on all rows too, so those are done again.
        if reader.adjusts or not readings:
            readings = known(reader) if known and not is_unseen.any() else []
            is_left = reader.sizes > 0
            for reading in readings:
                is_left[reading.which] = False
            readings += fitter.fit(splits, np.flatnonzero(is_left), reader.read)
        found = np.concatenate([reading.unseen_entries for reading in readings])
        if is_unseen[found].all():
            break
        is_unseen = is_unseen.copy()
        is_unseen[found] = True
    has_failed = (_by_split(readings, "statuses", splits) == Status.FAILED) & (reader.sizes > 0)
    if has_failed.any():
        raise failed_fit(procedure.model, name_splits(procedure.model, splits, has_failed))
    predictions = reader.predictions(readings)
    if len(on_edge := splits_on_edge(predictions, settings.metric)):
        readings += fitter.fit(splits, on_edge, reader.read, is_precise=True)
        predictions = reader.predictions(readings)
    return _score(start, reader, readings, predictions)


def _score(start: _Start, reader: Reader, readings: list[Reading], predictions: Predictions) -> Run:
    """R's two deltas."""
    splits, is_scored, metric = reader.splits, reader.is_scored, reader.settings.metric
    assessment = metric.assess(predictions)
    fitted = start.responses.predicted_by(
        start.full_fit.family,
        start.eta,
        with_complements=metric.needs_complements,
        dispersion=start.dispersion,
    )
    training_error = metric.pooled(fitted.where(counted_rows(splits, is_scored, start.unseen_rows)))
    bias = np.nan
    if reader.adjusts:
        costs = _by_split(readings, "all_row_costs", splits)
        bias = training_error - weighted_mean(costs, reader.shares)
    choices = None
    if readings[0].choice is not None or start.full_fit.choice is not None:
        choices = np.full(splits.count, None, dtype=object)
        for reading in readings:
            choices[reading.which] = np.fromiter([reading.choice], dtype=object)
    invalid = np.unique(np.concatenate([reading.invalid_entries for reading in readings]))
    statuses = _by_split(readings, "statuses", splits)
    adjusted = float(assessment.value + bias)
    return Run(
        predictions,
        assessment,
        adjusted,
        training_error,
        statuses,
        choices,
        invalid[is_scored[invalid]],
    )


def counted_rows(splits: Splits, is_scored: Bools, unseen_rows: Ints) -> Bools:
    """(n,): the rows on which the fit on all rows is scored. It cannot predict ``unseen_rows``.

    Under a partition a skipped row leaves every cost. Elsewhere it may be scored in other splits.
    """
    return is_scored if splits.is_partition else ~np.isin(np.arange(splits.n), unseen_rows)


def _by_split(readings: list[Reading], name: str, splits: Splits) -> Floats:
    values = np.zeros(splits.count, dtype=getattr(readings[0], name).dtype)
    for reading in readings:
        values[reading.which] = getattr(reading, name)
    return values


def _refuse_unseen(
    procedure: Procedure, splits: Splits, is_unseen: Bools, settings: Settings
) -> None:
    if is_unseen.any() and (not settings.skips_unseen or is_unseen.all()):
        raise unseen_rows(procedure, splits, is_unseen)


def splits_on_edge(predictions: Predictions, metric: Metric) -> Ints:
    if not metric.has_cut_off:
        return np.empty(0, dtype=int)
    return np.unique(predictions.splits.split_of_entry[metric.is_on_edge(predictions.cases)])


def replay(validation: Validation, read: Read[Kept]) -> Iterator[list[Kept]]:
    """Fit each repeat's scored splits again, and read something else from the batches.

    A result keeps no fits, which would take several times the memory of the data.
    """
    fitter = _start(validation.procedure, validation.draw.repeats[0], validation.settings).fitter
    for run in validation.runs:
        yield fitter.fit(run.predictions.splits, np.flatnonzero(run.predictions.scored_sizes), read)


def predict_again(
    validation: Validation, metric: Metric, wanted: list[Ints], *, is_precise: bool
) -> list[Predictions]:
    """Each repeat's predictions, with its ``wanted`` splits fitted again and read for a metric."""
    repeats = [run.predictions for run in validation.runs]
    if not any(map(len, wanted)):
        return repeats
    settings = replace(validation.settings, metric=metric, adjusts=False)
    start = _start(validation.procedure, repeats[0].splits, settings)
    for repeat, (old, which) in enumerate(zip(repeats, wanted, strict=True)):
        if len(which):
            reader = start.reader(old.splits, old.is_scored)
            readings = start.fitter.fit(old.splits, which, reader.read, is_precise=is_precise)
            repeats[repeat] = reader.predictions(readings, old.cases)
    return repeats
