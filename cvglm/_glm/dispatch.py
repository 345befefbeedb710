"""The way in to one fit, whatever the family."""

from cvglm._common.arrays import Bools, Ints
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit, fit_fixed_family
from cvglm._glm.theta import fit_with_theta


def fit_model(problem: Problem, training: Bools, leading: Ints | None = None) -> Fit:
    """Fit the ``training`` rows from a cold start. ``leading`` is as in ``find_basis``."""
    fit = fit_with_theta if problem.family.estimates_theta else fit_fixed_family
    return fit(problem, training, leading)
