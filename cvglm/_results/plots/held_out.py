"""The held-out predictions of all repeats together, as the plots of a result need them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._data.columns import Factor, numbers
from cvglm._families.links import Log
from cvglm._procedures.model import Model
from cvglm._validation.outcome import Validation

_TIME_BLOCKS = 20  # stretches of time that are taken to be independent of each other


@dataclass(frozen=True)
class HeldOut:
    """The entries that are scored and have weight. Each array is (entries,)."""

    validation: Validation
    rows: Ints
    observed: Floats
    predicted: Floats
    weights: Floats
    is_rate: bool = False  # it is per unit of exposure, and weighted by the exposure

    @classmethod
    def of(cls, validation: Validation) -> "HeldOut":
        parts = []
        for run in validation.runs:
            cases, rows = run.predictions.cases, run.predictions.splits.row_of_entry
            weights = cases.fit_weights
            is_kept = run.is_scored & (weights > 0)
            parts.append([own[is_kept] for own in (rows, cases.y, cases.means, weights)])
        rows, observed, predicted, weights = map(np.concatenate, zip(*parts, strict=True))
        return cls(validation, rows, observed, predicted, weights)

    @property
    def model(self) -> Model:
        return self.validation.full_fit.model

    @property
    def target(self) -> str:
        """What is predicted, in words."""
        name, success = self.model.design.response_name, self.model.response.success
        if self.is_rate:
            return f"{name} per unit of exposure"
        if self.model.response.trials is not None:
            return "success rate"
        return name if success is None else f"{name} = {success}"

    @cached_property
    def offsets(self) -> Floats:
        design = self.model.design
        in_formula = sum(numbers(design.values[own]).reshape(-1) for own in design.offsets)
        return (self.model.offset + in_formula)[self.rows]

    def as_rates(self) -> "HeldOut":
        """Per unit of exposure, if there is any. Under a log link any offset is a log exposure."""
        if self.model.family.link != Log() or not self.offsets.any():
            return self
        exposure = np.exp(self.offsets)
        observed, predicted = self.observed / exposure, self.predicted / exposure
        weights = self.weights * exposure
        return replace(self, observed=observed, predicted=predicted, weights=weights, is_rate=True)

    @cached_property
    def clusters(self) -> Ints:
        """Entries of different clusters are independent: groups, stretches of time, or rows."""
        draw = self.validation.draw
        if (times := draw.repeats[0].time_with_whole_groups(draw.sample.groups)) is not None:
            periods = np.unique(times[self.rows], return_inverse=True)[1]
            if periods.max() >= _TIME_BLOCKS // 2:  # with fewer, no variance could be estimated
                return periods * _TIME_BLOCKS // (periods.max() + 1)
        return self.rows if draw.sample.groups is None else draw.sample.groups[self.rows]

    def in_order(self) -> "HeldOut":
        """By rising prediction, with one prediction for neighbours that have the same predictors.

        Such rows differ only in the fit that predicts them. Leaving out a success lowers that fit,
        so their order is the reverse of their outcomes'. A model with a few distinct predictions
        would seem to swing between never and always.
        """
        order = np.argsort(self.predicted)
        rows, predicted, weights = self.rows[order], self.predicted[order], self.weights[order]
        starts_run = np.ones(len(order), dtype=bool)
        starts_run[self._like_the_one_before(order)] = False
        runs = starts_run.cumsum() - 1
        means = np.bincount(runs, weights * predicted) / np.bincount(runs, weights)
        levelled = np.maximum.accumulate(means)[runs]  # rounding must not undo the order
        observed = self.observed[order]
        return replace(self, rows=rows, observed=observed, predicted=levelled, weights=weights)

    def _like_the_one_before(self, order: Ints) -> Ints:
        """The places in ``order`` whose predictors are those of the place before."""
        run, design, rows = self.validation.runs[0], self.model.design, self.rows[order]
        # A forecast changes with time, and a choice may use columns that the final model lacks.
        if run.choices is not None or run.predictions.splits.time_of_row is not None:
            return order[:0]
        places = np.arange(1, len(order))
        if not self.is_rate:
            places = places[np.diff(self.offsets[order]) == 0]
        for value in (design.values[factor] for factor in design.factors):
            columns = value.codes if isinstance(value, Factor) else numbers(value)
            columns = columns.reshape(self.model.n, -1)
            places = places[(columns[rows[places]] == columns[rows[places - 1]]).all(axis=1)]
        return places
