"""Which subsets of the terms are models: those with the kept terms, and each term's margins."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats

Term = tuple[int, ...]  # the variables that it multiplies


@dataclass(frozen=True)
class Hierarchy:
    """Methods take subsets as (..., T). A term's *margins* are the other terms that it contains."""

    margins: Floats | None  # (T, T): 1 where the row has the column as a margin; None if none has
    kept: Bools  # (T,), with their margins

    @classmethod
    def of(cls, terms: Sequence[Term], kept: Collection[Term]) -> "Hierarchy":
        margins = None
        if any(len(term) > 1 for term in terms):
            uses = np.zeros((len(terms), max(map(max, terms)) + 1), dtype=np.float32)
            for row, term in zip(uses, terms, strict=True):
                row[list(term)] = 1
            margins = (uses @ uses.T == uses.sum(axis=1)).astype(np.float32)
            np.fill_diagonal(margins, 0)
        named = np.array([term in kept for term in terms], dtype=bool)
        return cls(margins, cls(margins, named).with_margins(named))

    @property
    def everything(self) -> Bools:
        return np.ones_like(self.kept)

    def _margins_of(self, subsets: Bools) -> Bools:
        return np.zeros_like(subsets) if self.margins is None else subsets @ self.margins > 0

    def _interactions_of(self, subsets: Bools) -> Bools:
        return np.zeros_like(subsets) if self.margins is None else subsets @ self.margins.T > 0

    def with_margins(self, subsets: Bools) -> Bools:
        return subsets | self._margins_of(subsets)

    def with_interactions(self, subsets: Bools) -> Bools:
        return subsets | self._interactions_of(subsets)

    def droppable(self, subsets: Bools) -> Bools:
        return subsets & ~self.kept & ~self._margins_of(subsets)

    def addable(self, subsets: Bools) -> Bools:
        return ~subsets & ~self._interactions_of(~subsets)
