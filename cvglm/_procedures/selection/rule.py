"""Selection by the user's own function, from training rows to a formula."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Ints, chunks
from cvglm._common.wording import counted, show
from cvglm._common.workers import Stage, Workers
from cvglm._data.frame import Frame
from cvglm._formula import Scope, read_formula
from cvglm._procedures.model import Model
from cvglm._procedures.plain import work_of_fits
from cvglm._procedures.response import with_sum_as_counts
from cvglm._procedures.selection.selector import Selector
from cvglm._selection.picks import Picks
from cvglm._splits.splits import Splits
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True, eq=False)
class OwnRule(Selector):
    """A pick is the formula that the function returned."""

    function: Callable[[pd.DataFrame], Any]
    table: pd.DataFrame  # a private copy of all the data's columns, at the model's rows
    scope: Scope
    not_predictors: list[str]

    def choose(self, rows: Bools | Ints) -> list[str]:
        places = np.flatnonzero(rows) if rows.dtype == bool else rows
        try:
            formula = self.function(self.table.iloc[places].copy())
        except Exception as error:
            raise CVGLMError(
                f"The select function failed with {type(error).__name__}: {error}. It gets the "
                "training rows as a pandas DataFrame, and must return a formula."
            ) from error
        if not (isinstance(formula, str) and "~" in formula):
            raise CVGLMError(
                "The select function must return a formula as text, such as "
                f"'{self.model.design.response_name} ~ a + b', not {show(formula)}."
            )
        return [formula]

    def model_of(self, pick: str) -> Model:
        largest = self.model
        design = read_formula(
            pick,
            Frame(self.table),
            self.scope,
            not_predictors=self.not_predictors,
            is_penalised=largest.design.is_penalised,
        )
        if (is_incomplete := design.incomplete()).any():
            raise CVGLMError(
                f"The select function returned {show(pick)}, which lacks a value at "
                f"{counted('row', design.index[is_incomplete])}. Put all the columns that it may "
                "choose in the formula of the call, so that all splits have the same rows."
            )
        design = with_sum_as_counts(design) if largest.family.is_binomial else design
        model = replace(largest, design=design).restricted(~is_incomplete)
        if not np.array_equal(model.response.y, largest.response.y):
            raise CVGLMError(
                f"The select function returned {show(pick)}, with another response than "
                f"{largest.design.response_name}. All splits must predict the same thing."
            )
        return model

    def in_words(self, answer: int) -> str:
        return f"by {getattr(self.function, '__name__', 'a function')}"

    def work_per_pair(self) -> float:
        return work_of_fits(2, self.model.n)  # no function is much quicker than a fit

    def _on_rows(self, rows: Bools | Ints) -> "OwnRule":
        return replace(self, model=self.model.on_rows(rows), table=self.table.iloc[rows])

    def _choose_in_splits(self, splits: Splits, workers: Workers) -> Picks:
        picks, parts = Picks(1, splits.count), list(chunks(splits.count, splits.count // 256))
        answers = workers.map(_formulas, (self, splits), parts, Stage.SEARCHES)
        for part, formulas in zip(parts, answers, strict=True):
            picks.numbers[0, part] = [
                -1 if own is None else picks.number_of(own) for own in formulas
            ]
        return picks


def _formulas(shared: tuple[OwnRule, Splits], part: slice) -> list[str | None]:
    (rule, splits), formulas = shared, list[str | None]()
    for split in range(part.start, part.stop):
        try:
            formulas += rule.choose(splits.training_rows(split))
        except CVGLMError:  # the loop meets it again, and names the split
            formulas.append(None)
    return formulas
