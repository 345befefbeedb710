"""A search, checked against a model: which algorithm runs, and whether it can finish."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

import numpy as np

from cvglm._common.arrays import Bools
from cvglm._common.wording import plural
from cvglm._formula.submodels import find_terms, ordered_terms
from cvglm._glm.dispersion import distribution_of
from cvglm._glm.linalg import rank
from cvglm._glm.problem import Problem
from cvglm._procedures.model import Model
from cvglm._procedures.plain import work_of_fits
from cvglm._procedures.selection.options import BestSubset, Search, penalty_of
from cvglm._selection.best_subset import Exhaustive
from cvglm._selection.bounded import has_bounds
from cvglm._selection.criteria import Criterion
from cvglm._selection.evaluator import Evaluator
from cvglm._selection.hierarchy import Hierarchy
from cvglm._selection.picks import Picks
from cvglm._selection.stepwise import Walk
from cvglm._splits.splits import Splits
from cvglm.exceptions import CVGLMError

# Branch and bound fits about this many subsets to the power of the number of free terms.
_GROWTH = 1.4
# The most free terms that it takes. A linear model's subsets are far cheaper than the others'.
_MOST_LINEAR_TERMS, _MOST_TERMS = 36, 24
_MOST_LISTED = 2_000_000  # subsets, if each has to be fitted
_MOST_WORK = 1.5e13  # in the unit of ``Workers.expect``: about a day
_USUAL_FORWARD_STEPS = 30


@dataclass(frozen=True)
class Plan:
    search: Search
    sizes: Sequence[int] | None  # numbers of terms, in place of the search's criterion
    hierarchy: Hierarchy
    is_naive: bool
    lists_subsets: bool  # in place of branch and bound

    @classmethod
    def of(
        cls, search: Search, sizes: Sequence[int] | None, model: Model, *, is_naive: bool
    ) -> "Plan":
        hierarchy, terms = hierarchy_of(model, search), model.design.terms
        kept = int(hierarchy.kept.sum())
        if sizes is None and distribution_of(model.family) is None:
            raise CVGLMError(
                f"The {model.family.name} family has no likelihood, and so no AIC or BIC to select "
                "by. Pass size=, or use compare_sizes, or a family such as 'negbin' or 'Gamma'."
            )
        if outside := [size for size in sizes or () if not kept <= size <= len(terms)]:
            keeps = f", and keeps {kept}" if kept else ""
            raise CVGLMError(
                f"A size must be from {kept} to {len(terms)}, not {outside[0]:,}: the formula has "
                f"{plural(len(terms), 'term')}{keeps}."
            )
        lists = isinstance(search, BestSubset) and _must_list(model, len(terms) - kept, kept, sizes)
        return cls(search, sizes, hierarchy, is_naive, lists)

    def run(self, evaluator: Evaluator, problem: Problem, guesses: Bools) -> Picks:
        penalty = penalty_of(self.search.criterion) if self.sizes is None else 0.0
        criterion = Criterion(problem, evaluator.sets, penalty)
        if isinstance(self.search, BestSubset):
            search = Exhaustive(evaluator, self.hierarchy, criterion.aic, self.sizes)
            return search.by_listing() if self.lists_subsets else search.by_branching(guesses)
        drops, adds = self.search.direction != "forward", self.search.direction != "backward"
        walk = Walk(evaluator, self.hierarchy, criterion, drops, adds)
        return walk.to_a_minimum() if self.sizes is None else walk.through_sizes(self.sizes)

    @property
    def _starts_from_all(self) -> bool:
        if isinstance(self.search, BestSubset):
            return not self.lists_subsets
        return self.search.direction != "forward"

    def _is_bounded(self, model: Model) -> bool:
        return not self.is_naive and has_bounds(model.family, model.response.y)

    def _fit_count(self, model: Model) -> float:
        """Roughly how many subsets one search fits."""
        kept = int(self.hierarchy.kept.sum())
        free = len(self.hierarchy.kept) - kept
        if self.lists_subsets:
            return _subset_count(free, kept, self.sizes)
        if isinstance(self.search, BestSubset):
            return float(free * _GROWTH**free / 4)
        steps = free if self._starts_from_all else max(self.sizes or [_USUAL_FORWARD_STEPS])
        return min(steps, free) * (2 if self._is_bounded(model) else free / 2)

    def work(self, model: Model, rows: int) -> float:
        """Roughly, of one search on this many rows, in the unit of ``Workers.expect``."""
        fits, terms = self._fit_count(model), len(self.hierarchy.kept)
        if not self._is_bounded(model):
            each = 10 if model.family.estimates_theta else 1
            return fits * work_of_fits(each, rows * (1 + terms / 30))
        if model.family.is_linear:  # it makes one pass over the rows, for their cross-products
            return fits * (5e3 + terms**3 / 20) + terms * (8e4 + rows * (2 + terms / 50))
        return fits * (1e4 + rows * (20 + terms * (1 + terms / 40))) + terms * 1e5

    def work_per_shared_split(self, model: Model) -> float:
        """The same for one more split, among those that are searched together."""
        return self._fit_count(model) * (100 if self._is_bounded(model) else 1500)

    def check(self, model: Model, columns: int, splits: Splits, search_count: int) -> None:
        """Refuse too few training rows, and a search that would not finish."""
        rows = int(splits.training_sizes.min())
        if self.sizes is not None and max(self.sizes) + model.design.has_intercept > rows:
            raise CVGLMError(
                f"Too few rows: a fold trains on {rows:,}, which cannot determine a model of "
                f"{plural(max(self.sizes), 'term')}. Ask for smaller sizes, as in sizes=range(1, "
                f"{rows // 2 + 1})."
            )
        distribution = distribution_of(model.family)
        if self._starts_from_all and (distribution is None or distribution.is_continuous):
            _refuse_perfect_fit(model, columns, rows)
        work = self.work(model, int(splits.training_sizes.mean()))
        if work * search_count > _MOST_WORK:
            raise CVGLMError(
                f"A search among {len(self.hierarchy.kept):,} terms in "
                f"{plural(splits.count, 'split')} would take days. Use fewer splits (K=10), or "
                "Stepwise('forward', size=...), or the lasso by compare_penalties."
            )


def hierarchy_of(model: Model, search: Search) -> Hierarchy:
    design = model.design
    if not design.terms:
        raise CVGLMError("The formula has no terms to select from. Give it the largest model.")
    return Hierarchy.of(ordered_terms(design), find_terms(design, "keep", search.keep))


def _subset_count(free: int, kept: int, sizes: Sequence[int] | None) -> int:
    """It takes no account of margins."""
    return 2**free if sizes is None else sum(comb(free, size - kept) for size in sizes)


def _must_list(model: Model, free: int, kept: int, sizes: Sequence[int] | None) -> bool:
    """Whether to fit every subset of the wanted sizes. It refuses if neither way would finish."""
    count = _subset_count(free, kept, sizes)
    most = _MOST_LINEAR_TERMS if model.family.is_linear else _MOST_TERMS
    can_branch = free <= most and (sizes is None or 2 * (free + kept) < model.n)
    if sizes is not None and count <= (free**2 if can_branch else _MOST_LISTED):
        return True
    if free <= most:
        return False
    number = f"{count:,}" if count < 1e15 else f"about 10^{len(str(count)) - 1}"
    raise CVGLMError(
        f"{free:,} terms have {number} subsets{' of these sizes' * (sizes is not None)}, which is "
        f"too many to search: the limit is {most} terms that are not kept, or sizes with "
        f"{_MOST_LISTED:,} subsets in all. Use Stepwise, or search='forward' in compare_sizes, or "
        "the lasso by compare_penalties."
    )


def _refuse_perfect_fit(model: Model, columns: int, rows: int) -> None:
    """With a free dispersion such a fit has an infinite likelihood, and no step leaves it."""
    if columns >= rows and rank(np.asarray(model.problem()[0].X)) >= rows:
        raise CVGLMError(
            f"Too few rows for a search that starts from the whole formula: its {columns:,} "
            f"coefficients fit a fold's {rows:,} training rows perfectly. Use "
            "Stepwise('forward', size=...), or search='forward' in compare_sizes, or fewer terms."
        )
