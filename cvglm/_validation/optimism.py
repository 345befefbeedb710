"""A procedure's optimism on each bootstrap resample.

The procedure is fitted to the resample. Its optimism is a metric's value on that resample, less its
value on the original rows, which stand in for the population.

Reference: Harrell, Lee and Mark (1996), "Multivariable prognostic models", Statistics in Medicine
15; Efron (1983), "Estimating the error rate of a prediction rule", JASA 78.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Stage
from cvglm._families import Family
from cvglm._glm.single import Status
from cvglm._metrics.metric import Metric
from cvglm._metrics.predictions import Cases, Responses
from cvglm._procedures.plain import work_of_fits
from cvglm._procedures.procedure import Batch, Fitted, Procedure, Shortcut
from cvglm._splits.resamples import Resamples
from cvglm._validation.outcome import Settings, Validation
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True)
class Trial:
    """What came of one resample."""

    optimism: Floats | None  # by metric; None if the resample gives no fit that can be scored
    status: Status = Status.FAILED
    obstacle: str = ""  # why there is none, as a sentence


@dataclass(frozen=True)
class Bootstrap:
    """A procedure and the metrics that judge it."""

    procedure: Procedure
    settings: Settings
    metrics: list[Metric]
    family: Family  # of the fit on all rows, which sets the scale of the deviance
    is_counted: Bools  # (n,): the rows that the fit on all rows predicts
    apparent: Floats  # by metric

    @classmethod
    def of(cls, validation: Validation, metrics: list[Metric]) -> "Bootstrap":
        procedure = validation.procedure
        whole = procedure.fit_all_rows(validation.draw.repeats[0])
        family = whole.fit.family
        cases, is_counted = _cases(whole, family, metrics)
        apparent = _values(metrics, cases.where(is_counted))
        return cls(procedure, validation.settings, metrics, family, is_counted, apparent)

    def trials(self, blocks: Iterator[Resamples]) -> Iterator[Trial]:
        """One for each resample, in order. One shortcut serves all the blocks."""
        first, shortcut = next(blocks), None
        if not self.settings.is_naive:
            shortcut = self.procedure.shortcut(self.procedure.fit_all_rows(first), first)
        for resamples in chain([first], blocks):
            yield from self._of_block(resamples, shortcut)

    def _of_block(self, resamples: Resamples, shortcut: Shortcut | None) -> list[Trial]:
        """Together where a shortcut is exact, and otherwise one by one."""
        workers = self.settings.workers
        trials: dict[int, Trial] = {}
        if shortcut is not None:
            for batch in shortcut.solve_all(resamples, np.arange(resamples.count), workers):
                trials.update(self._read(batch, resamples))
        left = [number for number in range(resamples.count) if number not in trials]
        if not self.settings.is_naive:
            n = resamples.n
            workers.expect(Stage.SINGLE_FITS, len(left), n, work_of_fits(len(left), n))
        drawn = [resamples.drawn[number] for number in left]
        trials.update(zip(left, workers.map(_alone, self, drawn, Stage.SINGLE_FITS), strict=True))
        return [trials[number] for number in range(resamples.count)]

    def _read(self, batch: Batch, resamples: Resamples) -> Iterator[tuple[int, Trial]]:
        """Passes over a resample with a prediction so near a cut-off that it needs more digits."""
        if any(metric.needs_dispersion for metric in self.metrics):
            batch = batch.with_dispersions(self.settings.workers)
        fits, model = batch.fits, self.procedure.model
        responses = replace(Responses.of_model(model), family=self.family).as_fitted(
            batch.y, batch.weights, is_learned=bool(model.design.response.learning)
        )
        for number, place in zip(batch.which.tolist(), np.flatnonzero(fits.solved), strict=True):
            dispersion = None if fits.dispersions is None else fits.dispersions[place]
            eta = fits.predictors(np.array([place]))[0]
            # In the order of the predictions, one sort serves the AUC of both sets of rows.
            rows = np.argsort(eta)
            rows = rows[self.is_counted[rows]]
            original = responses.predicted_by(fits.family, eta[rows], rows, dispersion=dispersion)
            if not _is_on_edge(self.metrics, original):
                counts = resamples.training_counts(np.array([number]))[0]
                yield number, self.trial(_repeated(original, counts[rows]), original, batch.status)

    def trial(self, resample: Cases, original: Cases, status: Status) -> Trial:
        return Trial(_values(self.metrics, resample) - _values(self.metrics, original), status)


def _repeated(cases: Cases, counts: Ints) -> Cases:
    """Each case, as often as it was drawn."""
    if cases.score_weights is None and np.all(cases.weights == 1):  # a third fewer to score
        drawn = np.flatnonzero(counts)
        return replace(cases[drawn], score_weights=counts[drawn].astype(float))
    return cases[np.repeat(np.arange(len(counts)), counts)]


def _alone(bootstrap: Bootstrap, drawn: Ints) -> Trial:
    """The plain definition. The original rows come after the resample, and are held out."""
    model = bootstrap.procedure.model
    rows = np.append(drawn, np.arange(model.n))
    training = np.arange(len(rows)) < len(drawn)
    try:
        fitted = bootstrap.procedure.on_rows(rows).fit(training)
    except CVGLMError as error:
        return Trial(None, obstacle=str(error))
    if fitted.fit.status == Status.FAILED:
        return Trial(None, obstacle=f"The fit ({fitted.model.family}) found no maximum.")
    cases, is_predicted = _cases(fitted, bootstrap.family, bootstrap.metrics)
    is_counted = bootstrap.is_counted[rows]
    if (is_unseen := is_counted & ~is_predicted).any() and not bootstrap.settings.skips_unseen:
        return Trial(None, obstacle=_unseen(fitted, is_unseen))
    is_counted = is_counted & is_predicted
    own, original = cases[is_counted & training], cases[is_counted & ~training]
    return bootstrap.trial(own, original, fitted.fit.status)


def _unseen(fitted: Fitted, is_unseen: Bools) -> str:
    term = fitted.undetermined_term(int(is_unseen.argmax()))
    assert term is not None
    return (
        f"Its rows leave the term {fitted.model.design.term_name(term)} undetermined, "
        "as when they lack a level. Merge rare levels, or pass unseen='skip' to score such a "
        "resample on the rows that it can predict."
    )


def _cases(fitted: Fitted, family: Family, metrics: list[Metric]) -> tuple[Cases, Bools]:
    """A fit's predictions at all its rows, and which of those its training rows determine."""
    responses = replace(Responses.of(fitted), family=family)

    def predicted_by(own: Fitted) -> Cases:
        return responses.predicted_by(own.fit.family, own.eta, dispersion=own.dispersion)

    if _is_on_edge(metrics, cases := predicted_by(fitted)):
        cases = predicted_by(fitted.sharpened())
    is_predicted = np.ones(len(fitted.eta), dtype=bool)
    is_predicted[fitted.unseen(np.arange(len(is_predicted)))] = False
    return cases, is_predicted


def _is_on_edge(metrics: list[Metric], cases: Cases) -> bool:
    """A report has one threshold, so its first metric with a cut-off speaks for all."""
    metric = next((metric for metric in metrics if metric.has_cut_off), None)
    return metric is not None and bool(metric.is_on_edge(cases).any())


def _values(metrics: list[Metric], cases: Cases) -> Floats:
    return np.array([metric.value(cases) for metric in metrics])
