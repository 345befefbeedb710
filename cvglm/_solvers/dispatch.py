"""The two ways in to the solvers, whatever the family."""

from .._partition import Partition
from .._runner import Runner
from .._types import Bools, Ints
from .anchor import anchor_at
from .batch import solve_folds
from .fits import FoldFits
from .problem import Problem
from .single import Fit, fit_fixed_family
from .theta import fit_with_theta, solve_folds_with_theta


def fit_model(problem: Problem, training: Bools, leading: Ints | None = None) -> Fit:
    """Fit the ``training`` rows from a cold start. ``leading`` is as in ``find_basis``."""
    fit = fit_with_theta if problem.family.estimates_theta else fit_fixed_family
    return fit(problem, training, leading)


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
