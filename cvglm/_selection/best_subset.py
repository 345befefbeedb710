"""The best of all subsets, by branch and bound.

Dropping a term never lowers the deviance. So a subset's deviance is a floor for all that it
contains, and a branch is left once that floor is too high for every training set.

Reference: Furnival and Wilson (1974), "Regressions by leaps and bounds", Technometrics 16; Hofmann,
Gatu and Kontoghiorghes (2007), "Efficient algorithms for computing the best subset regression
models for large-scale problems", Computational Statistics & Data Analysis 52.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, chunks
from cvglm._selection.criteria import Score
from cvglm._selection.evaluator import Deviances, Evaluator
from cvglm._selection.hierarchy import Hierarchy
from cvglm._selection.picks import Picks
from cvglm._selection.shortlist import Shortlist

_ELEMENTS_AT_ONCE = 16 * TILE  # in an array over subsets and training sets


@dataclass(frozen=True)
class _Branches:
    """Each stands for the subsets that lie between its fixed terms and its largest subset."""

    largest: Deviances
    fixed: Bools  # (B, T)


@dataclass(frozen=True)
class Exhaustive:
    evaluator: Evaluator
    hierarchy: Hierarchy
    score: Score
    sizes: Sequence[int] | None

    def by_listing(self) -> Picks:
        """Fit every subset of the wanted sizes. That is the quicker way to a few terms of many."""
        shortlist = Shortlist(self.evaluator, self.score, self.sizes)
        for subsets in self._listed():
            if len(subsets := subsets[self._is_model(subsets)]):
                shortlist.offer(self._on_all_sets(subsets))
        return shortlist.picks()

    def _listed(self) -> Iterator[Bools]:
        assert self.sizes is not None
        kept = self.hierarchy.kept
        at_once = max(1, _ELEMENTS_AT_ONCE // max(self.evaluator.sets.count, len(kept)))
        for size in self.sizes:
            choices = combinations(np.flatnonzero(~kept).tolist(), size - int(kept.sum()))
            while block := list(islice(choices, at_once)):
                subsets = np.tile(kept, (len(block), 1))
                np.put_along_axis(subsets, np.array(block, dtype=int), True, axis=1)
                yield subsets

    def by_branching(self, guesses: Bools) -> Picks:
        """``guesses`` are subsets that may be good. The better they are, the more is ruled out."""
        shortlist = Shortlist(self.evaluator, self.score, self.sizes)
        root = self._on_all_sets(self.hierarchy.everything[None])
        shortlist.offer(root)
        importance = self._importance(root)
        if not len(guesses):
            strongest = np.argsort(np.argsort(-importance)) < np.arange(len(importance))[:, None]
            guesses = self.hierarchy.with_margins(strongest | self.hierarchy.kept)
        shortlist.offer(self._on_all_sets(guesses))
        at_once = max(1, _ELEMENTS_AT_ONCE // (self.evaluator.sets.count * len(importance)))
        waiting = [_Branches(root, self.hierarchy.kept[None])]
        while waiting:
            subsets, fixed, wanted = self._divide(waiting.pop(), importance, shortlist)
            if len(subsets):
                found = self.evaluator.deviances(subsets, wanted)
                shortlist.offer(found)
                waiting += [_Branches(found[p], fixed[p]) for p in chunks(len(found), at_once)]
        return shortlist.picks()

    def _on_all_sets(self, subsets: Bools) -> Deviances:
        wanted = np.ones((len(subsets), self.evaluator.sets.count), dtype=bool)
        return self.evaluator.deviances(subsets, wanted)

    def _is_model(self, subsets: Bools) -> Bools:
        return np.all(self.hierarchy.with_margins(subsets) == subsets, axis=1)

    def _importance(self, root: Deviances) -> Floats:
        """(T,): what each term is worth in the largest model."""
        if not np.isnan(root.estimated_rises).any():
            return root.estimated_rises[0]
        each = np.eye(root.subsets.shape[1], dtype=bool)
        wanted = np.tile(np.arange(self.evaluator.sets.count) == 0, (len(each), 1))
        return self.evaluator.deviances(~self.hierarchy.with_interactions(each), wanted).high[:, 0]

    def _divide(
        self, branches: _Branches, importance: Floats, shortlist: Shortlist
    ) -> tuple[Bools, Bools, Bools]:
        """The smaller branches that matter: largest subsets, fixed terms, and the sets that care.

        The k-th drops the k-th strongest free term and fixes the stronger ones. So the branches
        with the most subsets have the highest floors.
        """
        largest, widths = branches.largest, self.evaluator.widths
        is_free = largest.subsets & ~branches.fixed
        strengths = np.where(np.isnan(largest.estimated_rises), importance, largest.estimated_rises)
        turns = np.argsort(np.argsort(np.where(is_free, -strengths, np.inf), axis=1), axis=1)
        parents, terms = np.nonzero(is_free)
        is_stronger = turns[parents] < turns[parents, terms, None]
        fixed = self.hierarchy.with_margins(branches.fixed[parents] | is_stronger)
        dropped = self.hierarchy.with_interactions(np.arange(len(widths)) == terms[:, None])
        subsets = largest.subsets[parents] & ~dropped
        deviances = largest.low[parents] + largest.rises[parents, terms, None].clip(0)
        ranks = largest.ranks[parents] - ((largest.subsets[parents] & ~fixed) @ widths)[:, None]
        fewest, most = fixed.sum(axis=1), subsets.sum(axis=1)
        wanted = shortlist.may_improve(deviances, ranks, fewest, most)
        matters = wanted.any(axis=1) & ~(fixed & dropped).any(axis=1)
        return subsets[matters], fixed[matters], wanted[matters]
