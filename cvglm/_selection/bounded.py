"""The quick evaluator, for a convex deviance: one fit on all rows bounds that of every set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._families import Family
from cvglm._selection.bounds import Bounds
from cvglm._selection.columns import TermColumns
from cvglm._selection.evaluator import Deviances, Evaluator
from cvglm._selection.hierarchy import Hierarchy
from cvglm._selection.newton import Rows, fit_subsets
from cvglm._selection.refits import Refits
from cvglm._selection.training_sets import TrainingSets

_ELEMENTS_AT_ONCE = 4 * TILE  # of the stacked designs
# The bounds allow for the Newton step that is still to come. For one set they are as wide as its
# cube. For many they are as wide as the step itself, and the sets' deviances lie close together.
_ROUGH_STEP, _EXACT_STEP, _STEP_FOR_MANY = 0.05, 1e-3, 1e-6
_EXACT = 1e-10  # a relative width: the middle of such an interval is right but for rounding
_MANY_SETS = 200  # of one subset: they are quicker by the shortcuts of a plain fit than one by one


def has_bounds(family: Family, y: Floats) -> bool:
    return not family.estimates_theta and family.is_convex_for(y)


def quickest_evaluator(
    terms: TermColumns, hierarchy: Hierarchy, sets: TrainingSets, workers: Workers
) -> Evaluator:
    terms, family = terms.without_redundant(hierarchy), terms.problem.family
    refits = Refits(terms.problem_of, terms.widths, sets, workers)
    if not has_bounds(family, terms.problem.y):
        return refits
    rows = Rows.of(terms)
    if family.is_linear and sets.splits is None:
        return Bounded(terms, rows.condensed(), terms.widths, sets, refits)
    return Bounded(terms, rows, terms.widths, sets, refits)


@dataclass(frozen=True)
class Bounded(Evaluator):
    """Whatever the bounds cannot certify, such as a separated fit, goes to ``refits``."""

    terms: TermColumns
    rows: Rows
    widths: Ints
    sets: TrainingSets
    refits: Refits

    def dispersions(self, subset: Bools, places: Ints) -> Floats:
        return self.refits.dispersions(subset, places)

    def rank(self, subset: Bools) -> int:
        return self.refits.rank(subset)

    @cached_property
    def _length(self) -> int:
        """Of the longest array that one column of one subset makes."""
        return max(len(self.rows.y), self.sets.count)

    def fit(self, columns: Bools, start: Floats | None) -> Bounds:
        """Of some subsets on all rows."""
        tolerance = _ROUGH_STEP if self.sets.splits is None else _STEP_FOR_MANY
        fits = fit_subsets(self.rows, columns, self.rows.weights, start, tolerance)
        return Bounds(self.rows, fits, self.sets)

    def _parts(self, count: int, width: int) -> list[slice]:
        return list(chunks(count, _ELEMENTS_AT_ONCE // (max(width, 1) * self._length)))

    def deviances(self, subsets: Bools, wanted: Bools, near: Deviances | None = None) -> Deviances:
        columns, start = self.terms.columns_of(subsets), _start_from(near)
        parts = self._parts(len(subsets), columns.sum(axis=1).max())
        tasks = [(subsets[part], wanted[part], start) for part in parts]
        found = Deviances.joined([*self.refits.workers.map(_bound, self, tasks, Stage.SUBSETS)])
        is_open = wanted & ~np.isfinite(found.low + found.high)
        found.low[~wanted] = found.high[~wanted] = np.inf
        if is_open.any():
            self._fill_in(found, is_open, wanted, start)
        return found

    def _fill_in(
        self, found: Deviances, is_open: Bools, wanted: Bools, start: Floats | None
    ) -> None:
        counts = is_open.sum(axis=1)
        found.rises[counts > 0] = -np.inf
        # Where no set has a bound, the fit on all rows is itself aliased or separated.
        is_hard = (counts > _MANY_SETS) | np.isnan(found.starts[:, 0])
        if len(hard := np.flatnonzero(is_hard & (counts > 0))):
            again = self.refits.deviances(found.subsets[hard], wanted[hard])
            found.low[hard], found.high[hard] = again.low, again.high
            found.ranks[hard] = again.ranks
        rows, places = np.nonzero(is_open & ~is_hard[:, None])
        if len(rows):
            deviances, found.ranks[rows, places] = self.exact(found.subsets[rows], places, start)
            found.low[rows, places] = found.high[rows, places] = deviances

    def exact(
        self, subsets: Bools, places: Ints, start: Floats | None = None
    ) -> tuple[Floats, Ints]:
        columns = self.terms.columns_of(subsets)
        deviances, ranks = np.full(len(places), np.nan), columns.sum(axis=1)
        if not self.rows.family.is_linear:  # whose first step is on all rows, and is its last
            whole = TrainingSets(self.sets.n)
            for part in self._parts(len(places), ranks.max()):
                weights = self.rows.weights * self.sets.masks(places[part])
                fits = fit_subsets(self.rows, columns[part], weights, start, _EXACT_STEP)
                low, high = (end[:, 0] for end in Bounds(self.rows, fits, whole).intervals)
                deviances[part] = np.where(high - low < _EXACT * high, (low + high) / 2, np.nan)
        if (left := np.isnan(deviances)).any():
            deviances[left], ranks[left] = self.refits.exact(subsets[left], places[left])
        return deviances, ranks

    def gains(self, models: Deviances, addable: Bools, wanted: Bools) -> Floats:
        gains = super().gains(models, addable, wanted)
        sound = np.flatnonzero(~np.isnan(models.starts[:, 0]) & addable.any(axis=1))
        for own in (sound[part] for part in self._parts(len(sound), len(self.rows.columns))):
            columns = self.terms.columns_of(models.subsets[own])
            bounds = self.fit(columns, models.starts[own[0]])
            gains[own] = bounds.gains(self.terms, addable[own], wanted[own])
        return gains


def _start_from(near: Deviances | None) -> Floats | None:
    return None if near is None or np.isnan(near.starts[0, 0]) else near.starts[0]


def _bound(bounded: Bounded, task: tuple[Bools, Bools, Floats | None]) -> Deviances:
    (subsets, wanted, start), terms, rows = task, bounded.terms, bounded.rows
    columns = terms.columns_of(subsets)
    bounds = bounded.fit(columns, start)
    low, high = bounds.intervals
    statistics = bounds.wald_statistics(terms)
    rises = np.where(terms.widths > 0, bounds.rises(statistics, wanted), -np.inf)
    starts = np.zeros((len(subsets), len(rows.columns)))
    starts[np.arange(len(subsets))[:, None], bounds.fits.places] = bounds.fits.beta
    is_unsound = ~np.isfinite(low).any(axis=1)
    starts[is_unsound] = statistics[is_unsound] = np.nan
    ranks = np.broadcast_to(columns.sum(axis=1)[:, None], low.shape).astype(np.int32)
    return Deviances(subsets, low, high, ranks, rises, statistics, starts)
