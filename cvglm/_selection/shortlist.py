"""The subsets that may be the best of all, for some training set."""

from collections.abc import Sequence

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._selection.criteria import TIE, Score
from cvglm._selection.evaluator import Deviances, Evaluator, least
from cvglm._selection.picks import Picks


class Shortlist:
    """Subsets compete with those of their own size, or without ``sizes``, with all others."""

    def __init__(self, evaluator: Evaluator, score: Score, sizes: Sequence[int] | None) -> None:
        self._evaluator, self._score = evaluator, score
        self._answer_of_size = np.zeros(len(evaluator.widths) + 1, dtype=int)
        if sizes is not None:
            self._answer_of_size[:] = -1
            self._answer_of_size[list(sizes)] = np.arange(len(sizes))
        # For each answer and set, the best score so far. The last row is for unwanted sizes.
        self._ceilings = np.full((self._answer_of_size.max() + 2, evaluator.sets.count), np.inf)
        self._ceilings[-1] = -np.inf
        self._parts: list[Deviances] = []

    def offer(self, found: Deviances) -> None:
        answers = self._answer_of_size[found.subsets.sum(axis=1)]
        high = self._score(found.high, found.ranks)
        for answer in set(answers.tolist()):
            np.fmin(
                self._ceilings[answer], high[answers == answer].min(axis=0), self._ceilings[answer]
            )
        self._parts.append(self._contenders(found))

    def _contenders(self, found: Deviances) -> Deviances:
        ceilings = self._ceilings[self._answer_of_size[found.subsets.sum(axis=1)]]
        contends = _may_reach(self._score(found.low, found.ranks), ceilings)
        return found[np.flatnonzero(contends.any(axis=1))]

    def may_improve(self, deviances: Floats, ranks: Ints, fewest: Ints, most: Ints) -> Bools:
        """(B, m): for subsets of ``fewest`` to ``most`` terms, with no less deviance and rank."""
        by_size = self._ceilings[self._answer_of_size]
        from_size_up = np.maximum.accumulate(by_size[::-1])[::-1]
        wanted_below = np.append(0, (self._answer_of_size >= 0).cumsum())
        has_wanted_size = wanted_below[most + 1] > wanted_below[fewest]
        is_near = _may_reach(self._score(deviances, ranks), from_size_up[fewest])
        return is_near & has_wanted_size[:, None]

    def picks(self) -> Picks:
        known = Deviances.joined([self._contenders(part) for part in self._parts])
        # Of equal subsets the one without the later terms wins, as in a loop over R's expand.grid.
        known = known[np.lexsort(known.subsets.T)]
        answers = self._answer_of_size[known.subsets.sum(axis=1)]
        picks = Picks(len(self._ceilings) - 1, self._evaluator.sets.count)
        for answer in range(len(picks.numbers)):
            own = np.flatnonzero(answers == answer)
            choices = np.where(known.low[own] < np.inf, own[:, None], -1)
            picks.record(answer, known.subsets, least(self._evaluator, known, choices, self._score))
        return picks


def _may_reach(floors: Floats, ceilings: Floats) -> Bools:
    return (floors <= ceilings + TIE) & (floors < np.inf)
