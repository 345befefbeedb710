"""The procedure that selects terms on its training rows, and fits them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from cvglm._common.arrays import Bools, Ints, places_by_class
from cvglm._common.workers import Workers
from cvglm._procedures.model import Model
from cvglm._procedures.plain import Plain
from cvglm._procedures.procedure import Batch, Fitted, Procedure, Shortcut
from cvglm._procedures.selection.selector import Selector
from cvglm._splits.splits import Splits


@dataclass(frozen=True)
class Selected(Procedure):
    model: Model  # the largest
    selector: Selector
    answer: int = 0  # which of the selector's answers it takes
    fitting: Callable[[Model], Procedure] = Plain  # what is done with the chosen model

    def fit(self, training: Bools) -> Fitted:
        selector = self.selector
        picks = selector.on_all_rows if training.all() else selector.choose(training)
        return self.as_given(picks[self.answer]).fit(training)

    def on_rows(self, rows: Bools | Ints) -> "Selected":
        selector = self.selector.on_rows(rows)
        return replace(self, model=selector.model, selector=selector)

    def fit_all_rows(self, splits: Splits) -> Fitted:
        if self.selector.known_picks(splits) is None:
            self.selector.check(splits)
        return super().fit_all_rows(splits)

    def shortcut(self, whole: Fitted, splits: Splits) -> Shortcut:
        return self.by_pick()

    def by_pick(self) -> Shortcut:
        return _ByPick(self)

    def share_work(self, repeats: list[Splits], workers: Workers) -> None:
        if self.answer:  # so other candidates take the selector's other answers
            for splits in repeats:
                if self.selector.known_picks(splits) is None:
                    self.selector.check(splits)
                    self.selector.picks(splits, workers)

    def in_split(self, splits: Splits, split: int) -> Procedure:
        picks = self.selector.known_picks(splits)
        if picks is None or (number := picks.numbers[self.answer, split]) < 0:
            return self
        return self.as_given(picks.distinct[number])

    def as_given(self, pick: Any) -> "_Picked":
        model = self.selector.model_of(pick)
        return _Picked(model, self.fitting(model), pick)


@dataclass(frozen=True)
class _Picked(Procedure):
    """What is left to do once the pick is known."""

    model: Model
    fitting: Procedure
    pick: Any

    def fit(self, training: Bools) -> Fitted:
        return replace(self.fitting.fit(training), choice=self.pick)

    def on_rows(self, rows: Bools | Ints) -> "_Picked":
        fitting = self.fitting.on_rows(rows)
        return _Picked(fitting.model, fitting, self.pick)


@dataclass(frozen=True)
class _ByPick(Shortcut):
    """The splits that made the same pick go to that model's own shortcut."""

    selected: Selected

    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        picks = self.selected.selector.picks(splits, workers)
        numbers = picks.numbers[self.selected.answer, wanted]
        groups = places_by_class(numbers + 1, len(picks.distinct) + 1)[1:]
        # A shortcut starts with a fit on all rows, so one split is quicker by itself. But a
        # resample that is left to itself would be searched again.
        fewest = 2 if splits.entry_count else 1
        return [wanted[places] for places in groups if len(places) >= fewest]

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        picked = self.selected.in_split(splits, int(which[0]))
        assert isinstance(picked, _Picked)
        shortcut = picked.fitting.shortcut(picked.fitting.fit_all_rows(splits), splits)
        if shortcut is None:
            return
        for batch in shortcut.solve_all(splits, which, workers, is_precise=is_precise):
            yield replace(batch, choice=picked.pick)
