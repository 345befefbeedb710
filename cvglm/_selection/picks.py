"""What a search returns."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Ints

Pick = Hashable  # within a search, the places of the chosen terms


class Picks:
    """The subset that each set chose, for each size that was asked for or else just once."""

    def __init__(self, answer_count: int, set_count: int) -> None:
        self.numbers: Ints = np.full((answer_count, set_count), -1, dtype=np.int32)
        self._number_of: dict[Pick, int] = {}

    @property
    def distinct(self) -> list[Any]:
        """What ``numbers`` refers to."""
        return list(self._number_of)

    def number_of(self, pick: Pick) -> int:
        return self._number_of.setdefault(pick, len(self._number_of))

    def record(self, answer: int, subsets: Bools, chosen: Ints) -> None:
        """``chosen`` has a place among ``subsets`` for each set, or -1 to leave its pick alone."""
        has_chosen, numbers = chosen >= 0, np.zeros(len(subsets), dtype=int)
        for place in np.flatnonzero(np.bincount(chosen[has_chosen])):
            numbers[place] = self.number_of(tuple(np.flatnonzero(subsets[place]).tolist()))
        self.numbers[answer, has_chosen] = numbers[chosen[has_chosen]]

    def named(self, labels: Sequence[str]) -> "Picks":
        """With the terms' labels for their places."""
        named = Picks(*self.numbers.shape)
        numbers = [named.number_of(tuple(labels[term] for term in pick)) for pick in self.distinct]
        named.numbers = np.take(numbers, self.numbers)
        return named

    def include(self, part: "Picks", places: Ints) -> None:
        """Take over the picks of some of the sets."""
        numbers = np.array([self.number_of(pick) for pick in part.distinct])
        self.numbers[:, places] = numbers[part.numbers]
