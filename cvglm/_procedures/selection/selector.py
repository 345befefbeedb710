"""What a selecting procedure asks of a way to choose terms."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Ints
from cvglm._common.workers import Workers
from cvglm._formula import Coding
from cvglm._procedures.model import Model
from cvglm._selection.picks import Picks
from cvglm._splits.splits import Splits


@dataclass(frozen=True, eq=False)
class Selector(ABC):
    """A *pick* names a model. There is one answer for each size that is asked for, or just one.

    The candidates of ``compare_sizes`` share a selector, which remembers its work for them.
    """

    model: Model  # the largest
    _searched: list[tuple[Splits, Picks]] = field(default_factory=list, init=False)
    _last_part: list[tuple[Any, "Selector"]] = field(default_factory=list, init=False)

    @abstractmethod
    def choose(self, rows: Bools | Ints) -> list[Any]:
        """The answers on these training rows: a mask, or positions that may repeat."""

    @abstractmethod
    def model_of(self, pick: Any) -> Model:
        """On all the rows."""

    @abstractmethod
    def in_words(self, answer: int) -> str:
        """How the terms are chosen, for a summary."""

    @abstractmethod
    def work_per_pair(self) -> float:
        """Roughly, for each of very many splits that leave out two rows, as ``Workers.expect``."""

    @abstractmethod
    def _choose_in_splits(self, splits: Splits, workers: Workers) -> Picks:
        """A split with no answer is left at -1. Choosing again in it alone then says why."""

    @abstractmethod
    def _on_rows(self, rows: Bools | Ints) -> "Selector": ...

    def check(self, splits: Splits) -> None:  # noqa: B027
        """Refuse, before any work, splits in which it cannot choose."""

    @cached_property
    def coding(self) -> Coding:
        """Of the largest model."""
        return self.model.design.coding_on_all_rows()

    def open_coefficients(self, answer: int) -> int:
        """How many of the largest model's coefficients it may take or leave."""
        return len(self.coding.parts) - self.model.design.has_intercept

    @cached_property
    def on_all_rows(self) -> list[Any]:
        return self.choose(np.ones(self.model.n, dtype=bool))

    def known_picks(self, splits: Splits) -> Picks | None:
        return next((picks for own, picks in self._searched if own is splits), None)

    def picks(self, splits: Splits, workers: Workers) -> Picks:
        if (picks := self.known_picks(splits)) is None:
            picks = self._choose_in_splits(splits, workers)
            # Splits that hold out nothing, such as resamples, are not asked for again.
            self._searched[:] = [own for own in self._searched if own[0].entry_count]
            self._searched.append((splits, picks))
        return picks

    def on_rows(self, rows: Bools | Ints) -> "Selector":
        """The candidates that share this selector ask in turn, and so share that one too."""
        for own, part in self._last_part[:]:
            if own is rows:
                return part
        part = self._on_rows(rows)
        self._last_part[:] = [(rows, part)]
        return part
