"""Orders every pair of some successes and some failures, for a design that all the pairs share.

Most pairs are ordered from the fit on all rows. A row is *influential* if that would leave many of
its pairs in doubt, as with a rare level or a rare outcome. Its pairs are ordered from the fit
without it, where only the other row is left to take out.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._common.workers import Stage, Workers
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.identical import representatives
from cvglm._glm.shortcuts.pairs.from_fit import PairsFromFit
from cvglm._glm.shortcuts.pairs.iterate import PASSES_PER_PAIR, work_of_pass
from cvglm._glm.shortcuts.pairs.order import link_direction
from cvglm._glm.shortcuts.pairs.sweep import Stratum, doubtful_counts, stratify, sweep, without_rows
from cvglm._glm.shortcuts.pairs.tally import NO_PAIRS, Tally, all_pairs
from cvglm._glm.single import Fit

_ROWS_FOR_A_FORECAST = 5  # the first influential rows show how much work the rest will be


@dataclass(frozen=True)
class Ranking:
    """The orders of the means. Identical rows are all counted at their representative."""

    representative: Ints  # (n,)
    patterns: Ints  # (n,): equal for rows with the same predictors, which every fit ties
    tally: Tally
    unsettled: Ints | None  # (count, 2): the pairs that need a fit of their own; None for all

    @property
    def unsettled_count(self) -> int:
        """At most. Ask this first, since the pairs themselves may not fit in memory."""
        if self.unsettled is not None:
            return len(self.unsettled)
        return len(self.tally.first) * len(self.tally.second)

    def unsettled_pairs(self) -> Ints:
        if self.unsettled is not None:
            return self.unsettled
        pairs = all_pairs(self.tally.first, self.tally.second)
        return pairs[self.patterns[pairs[:, 0]] != self.patterns[pairs[:, 1]]]


def rank_pairs(
    problem: Problem, fit: Fit, successes: Floats, failures: Floats, workers: Workers
) -> Ranking:
    """``fit`` is on all rows, and the pair ``(i, j)`` counts ``successes[i] * failures[j]``."""
    n = len(problem.y)
    patterns = representative = representatives([problem.offset, *problem.X.T])
    if (patterns != np.arange(n)).any():
        # A row is represented only by one that is in the same pairs. An equal row that is not may
        # differ in its data, and a formula would learn something else without it.
        sides = successes > 0, failures > 0
        representative = representatives([patterns, problem.y, problem.weights, *sides])
    tally = Tally.empty(*(np.bincount(representative, own, n) for own in (successes, failures)))
    tally.tied += np.bincount(patterns, failures, n)[patterns]
    rows = np.flatnonzero(tally.successes + tally.failures)
    if (patterns[rows] == patterns[rows[0]]).all():
        return Ranking(representative, patterns, tally, NO_PAIRS)
    whole = None if problem.family.estimates_theta else PairsFromFit.of(problem, fit, rows)
    unsettled = None if whole is None else _settle(whole, patterns, tally, workers)
    tally.as_success *= link_direction(fit.family)
    tally.as_failure *= link_direction(fit.family)
    return Ranking(representative, patterns, tally, unsettled)


def _settle(whole: PairsFromFit, patterns: Ints, tally: Tally, workers: Workers) -> Ints:
    """Add to the tally every pair that needs no fit of its own, and return the others."""
    first, second, unsettled = tally.first, tally.second, []

    def add(pairs: Ints, orders: Floats) -> None:
        is_known = ~np.isnan(orders)
        tally.add(pairs[is_known], orders[is_known])
        unsettled.append(pairs[~is_known])

    sides = [stratify(whole.influence, whole.predictors, own) for own in (first, second)]
    influential = _influential_rows(whole, sides)
    tasks = [(row, side) for side in (0, 1) for row in influential[side].tolist()]
    n, count = len(patterns), len(tasks)
    workers.expect(Stage.SINGLE_FITS, count, n, count * _work_of_anchor(*whole.problem.X.shape))

    successes, failures = map(without_rows, sides, influential)
    doubtful = [sweep(one, other, patterns, tally) for one in successes for other in failures]
    pairs = np.concatenate([NO_PAIRS, *doubtful])
    add(pairs, whole.orders(pairs, workers))

    job = _Job(whole, patterns, (first[~np.isin(first, influential[0])], second))
    answers, works = workers.map(_orders_without_row, job, tasks, Stage.SINGLE_FITS), []
    for task, (orders, work) in zip(tasks, answers, strict=True):
        add(job.pairs_of(*task), orders)
        works.append(work)
        if len(works) == _ROWS_FOR_A_FORECAST:
            workers.expect(Stage.NEWTON, count, n, (count - len(works)) * float(np.median(works)))
    return np.concatenate(unsettled)


def _work_of_anchor(n: int, p: int) -> float:
    """The cost of a fit with its anchor and bound, in the unit of ``Workers.expect``."""
    return 400_000 + n * (100 + 5 * p + p * p / 12)


def _influential_rows(whole: PairsFromFit, sides: list[list[Stratum]]) -> list[Ints]:
    """Of the successes and of the failures, those whose own fit costs less than their doubts."""
    n, p = whole.problem.X.shape
    most = _work_of_anchor(n, p) / (PASSES_PER_PAIR * work_of_pass(n, p))
    counts = [sum(len(stratum.rows) for stratum in side) for side in sides]
    fewer, more = sides if counts[0] <= counts[1] else sides[::-1]
    # A pair is in doubt through either of its rows. A row of the larger class is to blame if it is
    # in doubt even with the least influential rows, and if that does not hold of too many.
    of_more = np.flatnonzero(doubtful_counts(more, fewer[:1]) > most)
    of_more = of_more if len(of_more) < min(counts) else of_more[:0]
    of_fewer = np.flatnonzero(doubtful_counts(fewer, without_rows(more, of_more)) > most)
    return [of_fewer, of_more] if counts[0] <= counts[1] else [of_more, of_fewer]


@dataclass(frozen=True)
class _Job:
    whole: PairsFromFit
    patterns: Ints
    # The successes that are not influential, and all the failures, so that no pair is met twice.
    partners: tuple[Ints, Ints]

    def pairs_of(self, row: int, side: int) -> Ints:
        """The pairs that have this row as their success (side 0) or their failure (side 1)."""
        partners = self.partners[1 - side]
        partners, own = partners[self.patterns[partners] != self.patterns[row]], np.array([row])
        return all_pairs(partners, own) if side else all_pairs(own, partners)


class _Meter(Workers):
    """Adds up the work that is announced to it."""

    work = 0.0

    def expect(self, stage: Stage, count: int, rows: int, work: float) -> None:
        self.work += work


def _orders_without_row(job: _Job, task: tuple[int, int]) -> tuple[Floats, float]:
    """The orders of a row's pairs, and the work that they took after the fit."""
    (row, side), pairs = task, job.pairs_of(*task)
    own = job.whole.without(row, pairs[:, 1 - side])
    meter = _Meter()
    return np.full(len(pairs), np.nan) if own is None else own.orders(pairs, meter), meter.work
