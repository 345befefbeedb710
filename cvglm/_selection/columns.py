"""One matrix whose columns serve every subset of the terms."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.basis import find_basis
from cvglm._glm.problem import Problem
from cvglm._selection.hierarchy import Hierarchy


@dataclass(frozen=True)
class TermColumns:
    """The largest model's problem, and the term that each of its columns belongs to."""

    problem: Problem
    term_of_column: Ints  # (p,), with -1 for the intercept, which comes first
    term_count: int

    @cached_property
    def widths(self) -> Ints:
        return np.bincount(self.term_of_column + 1, minlength=self.term_count + 1)[1:]

    @cached_property
    def first_columns(self) -> Ints:
        """(T,): a term's columns are consecutive. One that has none gets 0."""
        return (self.term_of_column == np.arange(self.term_count)[:, None]).argmax(axis=1)

    @cached_property
    def wide_terms(self) -> list[tuple[int, slice]]:
        """Those with several columns, and their columns."""
        first = self.first_columns
        wide = np.flatnonzero(self.widths > 1).tolist()
        return [(term, slice(first[term], first[term] + self.widths[term])) for term in wide]

    def columns_of(self, subsets: Bools) -> Bools:
        """From (..., T) to (..., p)."""
        return subsets.take(self.term_of_column, axis=-1) | (self.term_of_column < 0)

    def problem_of(self, subset: Bools) -> Problem:
        return self._problem_on(self.columns_of(subset))

    def _problem_on(self, columns: Bools | Ints) -> Problem:
        problem = self.problem
        return replace(problem, X=problem.X.T[columns].T, penalty=problem.penalty[columns])

    def without_redundant(self, hierarchy: Hierarchy) -> "TermColumns":
        """Without the columns that are aliased in every model that has them.

        Such are an interaction's empty cells, and a level that these rows lack. The subsets then
        have full rank, unless two terms can stand in for each other.
        """
        is_kept = np.ones(len(self.term_of_column), dtype=bool)
        aliased = find_basis(self.problem, self.problem.weights).aliased
        for term in np.unique(self.term_of_column[aliased]):
            is_own = self.term_of_column == term
            least_model = hierarchy.with_margins(np.arange(self.term_count) == term)
            others = self.columns_of(least_model) & ~is_own
            order = np.append(np.flatnonzero(others), np.flatnonzero(is_own))
            redundant = order[find_basis(self._problem_on(order), self.problem.weights).aliased]
            is_kept[redundant[is_own[redundant]]] = False
        if is_kept.all():
            return self
        return TermColumns(self._problem_on(is_kept), self.term_of_column[is_kept], self.term_count)

    def standardised(self) -> Floats:
        """(p + 1, n): the same spans, better conditioned. The last row is zeros, for padding."""
        problem = self.problem
        rows = np.zeros((problem.X.shape[1] + 1, len(problem.y)))
        rows[:-1] = problem.X.T
        if problem.intercept is not None:
            rows[1:-1] -= (rows[1:-1] @ (problem.weights / problem.weights.sum()))[:, None]
        sizes = np.maximum(rows.max(axis=1), -rows.min(axis=1))
        rows /= np.where(sizes > 0, sizes, 1)[:, None]
        return rows
