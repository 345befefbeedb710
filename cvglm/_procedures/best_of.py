"""The procedure that compares candidates on its training rows, and fits the winner."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Ints
from cvglm._common.wording import show
from cvglm._procedures.model import Model
from cvglm._procedures.penalised import Penalised
from cvglm._procedures.plain import Plain
from cvglm._procedures.procedure import Fitted, Procedure
from cvglm._splits.outer import Timeline
from cvglm._splits.scheme import Scheme
from cvglm._splits.splits import Splits
from cvglm.exceptions import CVGLMError

Candidates = dict[Any, Procedure]  # by label, all on the same rows


@contextmanager
def naming_candidate(label: Any) -> Iterator[None]:
    try:
        yield
    except CVGLMError as error:
        raise CVGLMError(f"Candidate {show(label)} failed: {error}") from error


@dataclass(frozen=True)
class BestOf(Procedure):
    model: Model  # of the winner on all rows
    candidates: Candidates
    winner: Any  # its label
    scheme: Scheme  # of the comparison
    compare: Callable[[Candidates, Scheme], Any]  # gives the label of the best
    timeline: Timeline | None = None  # if the comparison forecasts

    def fit(self, training: Bools) -> Fitted:
        label = self.compare(self._candidates_on(training), self.scheme.on_rows(training))
        # Candidates that were compared on sliding windows are also used that way.
        return self._fit(label, self.timeline.recent(training) if self.timeline else training)

    @property
    def rivals(self) -> list[Model]:
        return [own.model for label, own in self.candidates.items() if label != self.winner]

    def fit_all_rows(self, splits: Splits) -> Fitted:
        return self._fit(self.winner, np.ones(self.model.n, dtype=bool))

    def _fit(self, label: Any, training: Bools) -> Fitted:
        with naming_candidate(label):
            return replace(self.candidates[label].fit(training), choice=label)

    def _candidates_on(self, rows: Bools | Ints) -> Candidates:
        restricted = {}
        for label, procedure in self.candidates.items():
            with naming_candidate(label):
                restricted[label] = procedure.on_rows(rows)
        return restricted

    def on_rows(self, rows: Bools | Ints) -> "BestOf":
        candidates, timeline = self._candidates_on(rows), self.timeline
        return replace(
            self,
            model=candidates[self.winner].model,
            candidates=candidates,
            scheme=self.scheme.on_rows(rows),
            timeline=timeline and replace(timeline, time_of_row=timeline.time_of_row[rows]),
        )


class BestLambda(BestOf):
    """The candidates are one model under many penalties, so its rows are taken only once."""

    @property
    def rivals(self) -> list[Model]:
        return []

    def _candidates_on(self, rows: Bools | Ints) -> Candidates:
        model = self.model.on_rows(rows)
        return {
            label: Penalised(model, own.penalty) if isinstance(own, Penalised) else Plain(model)
            for label, own in self.candidates.items()
        }
