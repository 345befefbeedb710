"""Stepwise search, with the choices of R's ``MASS::stepAIC``.

The training sets agree on nearly every step. So all of them take each step together: a model that
several have reached is fitted once, and they part only where they disagree.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._selection.criteria import TIE, Criterion, Score
from cvglm._selection.evaluator import Deviances, Evaluator, least
from cvglm._selection.hierarchy import Hierarchy
from cvglm._selection.picks import Picks

_MOST_EXTRA_STEPS = 1000  # R's limit. It only guards against a cycle among equal scores.


@dataclass(frozen=True)
class Walk:
    evaluator: Evaluator
    hierarchy: Hierarchy
    criterion: Criterion
    drops: bool
    adds: bool

    def to_a_minimum(self) -> Picks:
        """Each set steps for as long as that improves its score."""
        picks = Picks(1, self.evaluator.sets.count)
        models, at = self._start()
        for _ in range(len(self.hierarchy.kept) + _MOST_EXTRA_STEPS):
            known, chosen = self._step(models, at, self._score(models, at), may_stay=True)
            has_stopped = chosen == at
            if self.criterion.steps_by_dispersion:
                # A step that raises the AIC itself is the last, but it is not taken back.
                pair = np.array([chosen, np.where(has_stopped, -1, at)])
                better = least(self.evaluator, known, pair, self.criterion.aic)
                has_stopped |= better != chosen
            picks.record(0, known.subsets, chosen)
            if has_stopped.all():
                break
            models, at = _occupied(known, np.where(has_stopped, -1, chosen))
        return picks

    def through_sizes(self, sizes: Sequence[int]) -> Picks:
        """Each set takes the step that leaves the least deviance, until it has had all sizes."""
        picks = Picks(len(sizes), self.evaluator.sets.count)
        models, at = self._start()
        while True:
            size = int(models.subsets[0].sum())
            if size in sizes:
                picks.record(sizes.index(size), models.subsets, at)
            if size == (max(sizes) if self.adds else min(sizes)):
                return picks
            models, at = _occupied(*self._step(models, at, self.criterion.aic, may_stay=False))

    def _start(self) -> tuple[Deviances, Ints]:
        """The models that the sets are at, and each set's place among them or -1 once it stops."""
        count = self.evaluator.sets.count
        first = self.hierarchy.everything if self.drops else self.hierarchy.kept
        models = self.evaluator.deviances(first[None], np.ones((1, count), dtype=bool))
        return models, np.zeros(count, dtype=int)

    def _score(self, models: Deviances, at: Ints) -> Score:
        if not self.criterion.steps_by_dispersion:
            return self.criterion.aic
        dispersions = np.ones(len(at))
        for model, subset in enumerate(models.subsets):
            dispersions[at == model] = self.evaluator.dispersions(
                subset, np.flatnonzero(at == model)
            )
        return self.criterion.scaled(dispersions)

    def _step(
        self, models: Deviances, at: Ints, score: Score, *, may_stay: bool
    ) -> tuple[Deviances, Ints]:
        """The subsets that were fitted, which start with ``models``, and each set's choice."""
        known, choices, is_drop = self._contenders(models, at, score, may_stay=may_stay)
        sets = np.arange(len(at))
        # Of the terms that the others make redundant, the last is dropped before anything else.
        keeps_rank = known.ranks[choices, sets] == known.ranks[at, sets]
        is_redundant = (choices >= 0) & is_drop[:, None] & keeps_rank
        has_redundant = is_redundant.any(axis=0)
        if has_redundant.any():
            is_last = is_redundant & (is_redundant[::-1].cumsum(axis=0)[::-1] == 1)
            choices = np.where(has_redundant & ~is_last, -1, choices)
        staying = np.where(may_stay & ~has_redundant, at, -1)
        return known, least(self.evaluator, known, np.vstack([staying, choices]), score)

    def _contenders(
        self, models: Deviances, at: Ints, score: Score, *, may_stay: bool
    ) -> tuple[Deviances, Ints, Bools]:
        """Fit the moves that no floor rules out.

        Gives the fitted subsets, (moves, m) the place of each move's subset or -1, and which of
        the moves are drops.
        """
        terms, floors = self._floors(models, at, score)
        is_drop = np.arange(len(terms)) < self.drops * len(self.hierarchy.kept)
        known, choices = models, np.full(floors.shape, -1, dtype=np.int32)
        sets = np.arange(len(at))
        ranks = models.ranks[at, sets]
        ceiling = score(models.high[at, sets], ranks) if may_stay else np.full(len(at), np.inf)
        # The most promising move comes first, since its score rules out most of the others.
        for most in (floors.min(axis=0), np.inf):
            is_due = (floors <= np.minimum(most, ceiling + TIE)) & (floors < np.inf)
            if not len(moves := np.flatnonzero(is_due.any(axis=1))):
                continue
            known = self._fit_moves(known, at, terms, is_due, choices)
            floors[is_due], own = np.inf, choices[moves]
            if may_stay:  # to add a term that brings no coefficient is no move
                own[~is_drop[moves, None] & (known.ranks[own, sets] == ranks)] = -1
            choices[moves], scores = own, score(known.high[own, sets], known.ranks[own, sets])
            ceiling = np.minimum(ceiling, np.where(own >= 0, scores, np.inf).min(axis=0))
        is_used = (choices >= 0).any(axis=1)
        return known, choices[is_used], is_drop[is_used]

    def _floors(self, models: Deviances, at: Ints, score: Score) -> tuple[Ints, Floats]:
        """The term of each move, in R's order, and (moves, m) the least score that it can have."""
        hierarchy, widths, sets = self.hierarchy, self.evaluator.widths, np.arange(len(at))
        changes, rank_changes = [], []
        if self.drops:
            changes.append(np.where(hierarchy.droppable(models.subsets), models.rises, np.inf))
            rank_changes.append(-widths)
        if self.adds:
            addable, is_at = (
                hierarchy.addable(models.subsets),
                at == np.arange(len(models))[:, None],
            )
            gains = self.evaluator.gains(models, addable, is_at)
            changes.append(np.where(addable, -gains, np.inf))
            rank_changes.append(widths)
        by_set = np.hstack(changes).T[:, at]
        ranks = models.ranks[at, sets] + np.concatenate(rank_changes)[:, None]
        floors = np.where(np.isinf(by_set), by_set, score(models.low[at, sets] + by_set, ranks))
        floors[:, at < 0] = np.inf
        return np.tile(np.arange(len(widths)), len(changes)), floors

    def _fit_moves(
        self, known: Deviances, at: Ints, terms: Ints, is_due: Bools, choices: Ints
    ) -> Deviances:
        """Fit each subset that a due move leads to, and enter its place in ``choices``."""
        moves, places = np.nonzero(is_due)
        is_taken = np.zeros((len(known), len(terms)), dtype=bool)
        is_taken[at[places], moves] = True
        origins, taken = np.nonzero(is_taken)
        subsets = known.subsets[origins]
        subsets[np.arange(len(origins)), terms[taken]] ^= True
        numbers: dict[bytes, int] = {}
        targets = np.zeros(is_taken.shape, dtype=int)
        targets[origins, taken] = [numbers.setdefault(s.tobytes(), len(numbers)) for s in subsets]
        distinct = np.empty((len(numbers), subsets.shape[1]), dtype=bool)
        distinct[targets[origins, taken]] = subsets
        wanted = np.zeros((len(numbers), len(at)), dtype=bool)
        wanted[targets[at[places], moves], places] = True
        choices[moves, places] = len(known) + targets[at[places], moves]
        return Deviances.joined([known, self.evaluator.deviances(distinct, wanted, known)])


def _occupied(known: Deviances, at: Ints) -> tuple[Deviances, Ints]:
    """Only the subsets that some set is at, and the sets' places among those."""
    is_occupied = np.bincount(at + 1, minlength=len(known) + 1)[1:] > 0
    return known[is_occupied], np.where(at < 0, -1, is_occupied.cumsum()[at] - 1)
