"""The way in to the shortcuts, whatever the family."""

from cvglm._common.arrays import Ints
from cvglm._common.runner import Runner
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import anchor_at
from cvglm._glm.shortcuts.batch import solve_folds
from cvglm._glm.shortcuts.fits import FoldFits
from cvglm._glm.shortcuts.theta import solve_folds_with_theta
from cvglm._glm.single import Fit
from cvglm._splits.partition import Partition


def solve_from_full_fit(
    problem: Problem,
    fit: Fit,
    leading: Ints | None,
    partition: Partition,
    folds: Ints,
    runner: Runner,
) -> FoldFits | None:
    """Solve what folds can be solved from the fit on all rows. This may overwrite the matrix."""
    if problem.family.estimates_theta:
        return solve_folds_with_theta(problem, fit, leading, partition, folds, runner)
    anchor = anchor_at(problem, fit, leading)
    return None if anchor is None else solve_folds(anchor, partition, folds, runner)
