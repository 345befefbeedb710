"""Takes from a batch of fits the little that is kept: held-out predictions and all-row costs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._families import Family
from cvglm._families.variances import Variance
from cvglm._glm.single import Status
from cvglm._metrics.predictions import Cases, Predictions, Responses, scored_sizes
from cvglm._procedures.procedure import Batch
from cvglm._splits.splits import Splits
from cvglm._validation.outcome import Settings

# A predictor on the edge of its range may be this far outside, relative, by the solvers' tolerance.
_EDGE = 1e-7


@dataclass(frozen=True)
class Reading:
    """What some of the splits contribute."""

    which: Ints
    statuses: Ints
    all_row_costs: Floats  # of each split's fit, if there is an adjustment
    choice: Any
    entries: Ints
    cases: Cases
    unseen_entries: Ints
    invalid_entries: Ints


@dataclass(frozen=True)
class Reader:
    splits: Splits
    is_scored: Bools  # by entry
    variance: Variance  # of the fit on all rows
    settings: Settings

    @cached_property
    def sizes(self) -> Ints:
        return scored_sizes(self.splits, self.is_scored)

    @property
    def adjusts(self) -> bool:
        """R's adjustment is defined only for a partition."""
        return self.settings.adjusts and self.splits.is_partition

    def read(self, batch: Batch, workers: Workers) -> Reading:
        fits, which = batch.fits, batch.which
        entries, rows, eta = batch.held_out(self.splits)
        is_whole = self.splits.is_partition and len(entries) == self.splits.n
        responses = Responses(batch.y, batch.weights, self.variance)
        cases = responses.predicted_by(fits.family, eta, slice(None) if is_whole else rows)
        unseen = entries[np.isin(rows, batch.unseen)] if len(batch.unseen) else entries[:0]
        statuses = np.full(len(fits.which), batch.status, dtype=np.int8)
        statuses[list(fits.limits)] = Status.SEPARATED
        costs = np.zeros(len(which))
        # An unseen row has no prediction to cost, and the loop will start again without it.
        if self.adjusts and batch.status != Status.FAILED and not self.is_scored[unseen].any():
            costs = self.settings.metric.on_all_rows(
                fits.on_rows(self.is_scored),
                responses.where(self.is_scored),
                self.sizes[which],
                workers,
            )
        invalid = entries[_outside_domain(fits.family, eta)]
        return Reading(
            which, statuses[fits.solved], costs, batch.choice, entries, cases, unseen, invalid
        )

    def predictions(self, readings: list[Reading], observed: Responses) -> Predictions:
        """Of two readings of an entry, the later counts. ``observed`` is for those with none."""
        count = self.splits.entry_count

        def joined(name: str, empty: Floats) -> Floats:
            for reading in readings:
                empty[reading.entries] = getattr(reading.cases, name)
            return empty

        cases = readings[0].cases
        if len(readings) > 1 or not np.array_equal(readings[0].entries, np.arange(count)):
            has_complements = all(own.cases.complements is not None for own in readings)
            y, weights = (self.splits.at_entries(v) for v in (observed.y, observed.weights))
            cases = Cases(
                joined("y", y.copy()),
                joined("means", np.full(count, np.nan)),
                joined("complements", np.full(count, np.nan)) if has_complements else None,
                weights,
                self.variance,
            )
        if not self.is_scored.all():
            cases = replace(cases, means=np.where(self.is_scored, cases.means, np.nan))
        return Predictions(self.splits, cases, self.is_scored)


def _outside_domain(family: Family, eta: Floats) -> Ints:
    if not family.is_bounded or not len(eta):
        return np.empty(0, dtype=int)
    edge = _EDGE * np.abs(eta).mean()
    return np.flatnonzero((eta < family.domain[0] - edge) | (eta > family.domain[1] + edge))
