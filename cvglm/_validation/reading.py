"""Takes from a batch of fits the little that is kept: held-out predictions and all-row costs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._families import Family
from cvglm._glm.single import Status
from cvglm._metrics.predictions import Cases, Predictions, Responses, scored_sizes
from cvglm._procedures.procedure import Batch
from cvglm._splits.splits import Splits
from cvglm._validation.outcome import FullFit, Settings

# A predictor on the edge of its range may be this far outside, relative, by the solvers' tolerance.
_EDGE = 1e-7
# Down to here, one less a probability keeps twelve digits, so it need not be stored.
_LEAST_BY_SUBTRACTION = 1e-4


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
    responses: Responses  # as the fit on all rows has them
    settings: Settings
    full_fit: FullFit

    @cached_property
    def sizes(self) -> Ints:
        return scored_sizes(self.splits, self.is_scored)

    @cached_property
    def shares(self) -> Floats:
        """Each split's weight in the adjustment: that of the rows that it holds out."""
        weights = self.settings.metric.weights(self.responses)
        if weights is None:
            return self.sizes
        return np.bincount(self.splits.split_of_entry, weights * self.is_scored, self.splits.count)

    @property
    def adjusts(self) -> bool:
        return self.settings.adjusts and self.settings.metric.can_adjust(self.splits)

    def read(self, batch: Batch, workers: Workers) -> Reading:
        if self.settings.metric.needs_dispersion:
            # Ridge keeps a coefficient for every level, also for those that a batch's rows lack.
            keeps_all = self.full_fit.model.ridge > 0 and self.full_fit.choice is None
            batch = batch.with_dispersions(workers, self.full_fit.n_params if keeps_all else None)
        fits, costs = batch.fits, self._all_row_costs(batch, workers)
        entries, rows, eta = batch.held_out(self.splits)
        is_whole = self.splits.is_partition and len(entries) == self.splits.n
        own, in_data = (slice(None),) * 2 if is_whole else (rows, self.splits.rows_of(entries))
        held_out = self._responses(batch, own, in_data)
        cases = held_out.predicted_by(
            fits.family, eta, dispersion=self._dispersions(batch, entries)
        )
        unseen = entries[np.isin(rows, batch.unseen)] if len(batch.unseen) else entries[:0]
        statuses = np.full(len(fits.which), batch.status, dtype=np.int8)
        statuses[list(fits.limits)] = Status.SEPARATED
        invalid = entries[_outside_domain(fits.family, eta)]
        return Reading(
            batch.which, statuses[fits.solved], costs, batch.choice, entries, cases, unseen, invalid
        )

    def _all_row_costs(self, batch: Batch, workers: Workers) -> Floats:
        # An unseen row has no prediction to cost, and the loop will start again without it.
        if not self.adjusts or batch.status == Status.FAILED or self.is_scored[batch.unseen].any():
            return np.zeros(len(batch.which))
        return self.settings.metric.on_all_rows(
            batch.fits.on_rows(self.is_scored),
            self._responses(batch, slice(None), slice(None)).where(self.is_scored),
            self.shares[batch.which],
            workers,
        )

    def _responses(self, batch: Batch, in_batch: Ints | slice, in_data: Ints | slice) -> Responses:
        """At some rows, whose places in the batch may differ from those in the data."""
        y, weights = batch.y[in_batch], batch.weights[in_batch]
        is_learned = bool(self.full_fit.model.design.response.learning)
        return self.responses[in_data].as_fitted(y, weights, is_learned=is_learned)

    def _dispersions(self, batch: Batch, entries: Ints) -> Floats | None:
        """That of each entry's split."""
        if not self.settings.metric.needs_dispersion or batch.fits.dispersions is None:
            return None
        places = np.searchsorted(batch.which, self.splits.split_of_entry[entries])
        return batch.fits.dispersions[batch.fits.solved][places]

    def predictions(self, readings: list[Reading], earlier: Cases | None = None) -> Predictions:
        """Of two readings of an entry, the later counts. ``earlier`` is for those with none."""
        count, cases = self.splits.entry_count, readings[0].cases
        if len(readings) > 1 or not np.array_equal(readings[0].entries, np.arange(count)):
            parts = [reading.cases.arrays() for reading in readings]
            known = (earlier or self.responses[self.splits.row_of_entry]).arrays()
            joined = {}
            if earlier is not None and "complements" in parts[0]:
                known["complements"] = earlier.one_less_means
            for name in set(parts[0]).intersection(*parts):
                joined[name] = known[name].copy() if name in known else np.full(count, np.nan)
                for reading, part in zip(readings, parts, strict=True):
                    joined[name][reading.entries] = part[name]
            cases = Cases(**joined, family=cases.family)
        if cases.complements is not None and not np.any(cases.complements < _LEAST_BY_SUBTRACTION):
            cases = replace(cases, complements=None)
        if not self.is_scored.all():
            cases = replace(cases, means=np.where(self.is_scored, cases.means, np.nan))
        return Predictions(self.splits, cases, self.is_scored)


def _outside_domain(family: Family, eta: Floats) -> Ints:
    if not family.is_bounded or not len(eta):
        return np.empty(0, dtype=int)
    edge = _EDGE * np.abs(eta).mean()
    return np.flatnonzero((eta < family.domain[0] - edge) | (eta > family.domain[1] + edge))
