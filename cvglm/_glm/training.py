"""A problem's training rows, made ready for fitting."""

from dataclasses import dataclass, replace
from functools import cached_property

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.basis import Basis, find_basis
from cvglm._glm.descent import Objective
from cvglm._glm.problem import Problem


@dataclass(frozen=True)
class TrainingSet:
    problem: Problem  # only the training rows, each with a positive weight
    leading: Ints | None  # as in ``find_basis``
    basis: Basis
    objective: Objective

    @classmethod
    def select(cls, problem: Problem, rows: Bools, leading: Ints | None) -> "TrainingSet":
        problem = problem.restricted(rows & (problem.weights > 0))
        basis = find_basis(problem, problem.weights, leading)
        Z, penalty = basis.apply(problem.X), basis.penalty(problem)
        objective = Objective(
            Z, problem.y, problem.weights, problem.offset, penalty, problem.family
        )
        return cls(problem, leading, basis, objective)

    def with_alpha(self, alpha: float) -> "TrainingSet":
        """The same rows and columns, with the negative binomial's dispersion fixed."""
        family = self.problem.family.with_alpha(alpha)
        problem = replace(self.problem, family=family)
        return replace(self, problem=problem, objective=replace(self.objective, family=family))

    @cached_property
    def escape_directions(self) -> Floats:
        """(n,): as in ``Family.escape_directions``."""
        return self.problem.family.escape_directions(self.problem.y)
