"""Runs a stepwise or best-subset search on a model's terms, in one split or in many."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._formula import Coding, Expression
from cvglm._formula.coding import TermList
from cvglm._formula.submodels import keeps_its_columns, ordered_terms, term_labels, with_terms
from cvglm._glm.problem import Problem
from cvglm._procedures.model import Model
from cvglm._procedures.selection.options import in_words
from cvglm._procedures.selection.plan import Plan
from cvglm._procedures.selection.selector import Selector
from cvglm._procedures.sharing import relearned_expressions, sharing_groups
from cvglm._selection.bounded import quickest_evaluator
from cvglm._selection.columns import TermColumns
from cvglm._selection.evaluator import Evaluator
from cvglm._selection.picks import Picks
from cvglm._selection.refits import FailedFitError, Refits
from cvglm._selection.training_sets import TrainingSets
from cvglm._splits.splits import Splits
from cvglm.exceptions import CVGLMError

Labels = tuple[str, ...]  # a pick: the chosen terms, as R labels and orders them

# Splits that leave out no more than this share of the rows are near enough to the fit on all rows
# for its bounds to settle most of their choices.
_SMALL_SHARE = 0.02
_FEWEST_TOGETHER = 3


@dataclass(frozen=True, eq=False)
class TermSearch(Selector):
    plan: Plan

    @cached_property
    def _terms(self) -> TermList:
        return ordered_terms(self.model.design)

    @cached_property
    def _labels(self) -> Labels:
        return term_labels(self.model.design)

    def model_of(self, pick: Labels) -> Model:
        return self._submodel(self.model, self._subset(pick))

    def _subset(self, pick: Labels) -> Bools:
        return np.array([label in pick for label in self._labels], dtype=bool)

    def _submodel(self, model: Model, subset: Bools) -> Model:
        terms = tuple(self._terms[place] for place in np.flatnonzero(subset))
        return replace(model, design=with_terms(model.design, terms))

    def in_words(self, answer: int) -> str:
        sizes = self.plan.sizes
        return in_words(self.plan.search, None if sizes is None else sizes[answer])

    def check(self, splits: Splits) -> None:
        self.plan.check(self.model, len(self.coding.parts), splits, self._search_count(splits))

    def open_coefficients(self, answer: int) -> int:
        kept, sizes = self.plan.hierarchy.kept, self.plan.sizes
        if sizes is not None and sizes[answer] in (kept.sum(), len(kept)):
            return 0
        free = np.flatnonzero(~kept)
        return int(np.isin(self._term_of_column(self.coding), free).sum())

    def _term_of_column(self, coding: Coding) -> Ints:
        """As in ``TermColumns``."""
        places = {term: place for place, term in enumerate(self._terms)}
        widths = np.diff([0, *coding.term_stops])
        return np.repeat([places.get(term, -1) for term in coding.terms], widths)

    def work_per_pair(self) -> float:
        if self._relearned:  # each pair may learn a design of its own
            return self.plan.work(self.model, self.model.n)
        return self.plan.work_per_shared_split(self.model)

    def _on_rows(self, rows: Bools | Ints) -> "TermSearch":
        return TermSearch(self.model.on_rows(rows), self.plan)

    def choose(self, rows: Bools | Ints) -> list[Labels]:
        picks = self._search_alone(rows, Workers())
        return [picks.distinct[number] for number in picks.numbers[:, 0]]

    def _search_alone(self, rows: Bools | Ints, workers: Workers) -> Picks:
        model = self.model.on_rows(rows)
        if not model.weights.any():
            raise CVGLMError("No training row has a positive weight. Drop the rows with none.")
        return self._search(model, TrainingSets(model.n), workers)

    def _choose_in_splits(self, splits: Splits, workers: Workers) -> Picks:
        groups = self._groups(splits)
        is_alone = np.ones(splits.count, dtype=bool)
        for which in groups:
            is_alone[which] = False
        alone = np.flatnonzero(is_alone)
        rows = int(splits.training_sizes.mean())
        work = self.plan.work(self.model, rows) * (len(alone) + len(groups))
        work += self.plan.work_per_shared_split(self.model) * (splits.count - len(alone))
        workers.expect(Stage.SEARCHES, splits.count, rows, work)
        tasks = [(which, True) for which in groups]
        tasks += [(alone[part], False) for part in chunks(len(alone), len(alone) // 256)]
        shared = (self, splits, workers.within(len(tasks)))
        picks = Picks(len(self.on_all_rows), splits.count)
        for found in workers.map(_search_task, shared, tasks, Stage.SEARCHES):
            for which, own in found:
                picks.include(own, which)
        return picks

    def _search_count(self, splits: Splits) -> int:
        """At least how many separate searches the splits need."""
        if self.plan.is_naive:
            return splits.count
        return max(1, splits.count - len(_near_all_rows(splits)))

    @cached_property
    def _relearned(self) -> set[Expression]:
        # Without an intercept, the factor that absorbs a shift in ``scale(x)`` may be dropped.
        design = self.model.design
        return relearned_expressions(design, is_penalised=not design.has_intercept)

    def _groups(self, splits: Splits) -> list[Ints]:
        """Sets of splits that are searched together, from fits on all rows of the same design."""
        near = _near_all_rows(splits)
        if len(near) < _FEWEST_TOGETHER:
            return []
        return sharing_groups(self.model.design, self._relearned, splits, near, _FEWEST_TOGETHER)

    def _search(self, model: Model, sets: TrainingSets, workers: Workers) -> Picks:
        training = None if sets.splits is None else sets.splits.training_mask(sets.which[0])

        def problem_of(subset: Bools) -> Problem:
            own = self._submodel(model, subset)
            return own.problem(training, self._relearned & set(own.design.values))[0]

        problem, coding = model.problem(training, self._relearned, as_written=True)
        columns = TermColumns(problem, self._term_of_column(coding), len(self._terms))
        evaluator: Evaluator
        if not keeps_its_columns(model.design):  # so any term may come to have any of them
            evaluator = Refits(
                problem_of, np.full(len(self._terms), len(coding.parts)), sets, workers
            )
        elif self.plan.is_naive:
            evaluator = Refits(problem_of, columns.widths, sets, workers)
        else:
            evaluator = quickest_evaluator(columns, self.plan.hierarchy, sets, workers)
        # The picks on all rows, once they are known, are good guesses for any part of them.
        guesses = [self._subset(pick) for pick in vars(self).get("on_all_rows", [])]
        try:
            picks = self.plan.run(evaluator, problem, np.array(guesses))
        except FailedFitError as failure:
            formula = self._submodel(model, failure.subset).design.formula
            raise CVGLMError(
                f"The search has to compare {formula}, whose fit ({model.family}) found no maximum "
                "with valid means. Check for extreme outliers, or try another link, or name in "
                "keep the terms that the model cannot do without."
            ) from None
        return picks.named(self._labels)


def _near_all_rows(splits: Splits) -> Ints:
    """The splits that train on all rows but the few that they hold out."""
    if splits.has_repeated_rows:
        return np.empty(0, dtype=int)
    sizes = splits.held_out_sizes
    is_small = (sizes > 0) & (sizes <= max(2, _SMALL_SHARE * splits.n))
    return np.flatnonzero(is_small & (sizes + splits.training_sizes == splits.n))


def _search_task(
    shared: tuple[TermSearch, Splits, Workers], task: tuple[Ints, bool]
) -> list[tuple[Ints, Picks]]:
    (search, splits, workers), (which, is_together) = shared, task
    found = []
    for own in [which] if is_together else which[:, None]:
        try:
            if is_together:
                picks = search._search(search.model, TrainingSets(splits.n, splits, own), workers)
            else:
                picks = search._search_alone(splits.training_rows(own[0]), workers)
        except CVGLMError:  # the loop meets it again, and names the split
            continue
        found.append((own, picks))
    return found
