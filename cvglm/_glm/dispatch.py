"""The way in to one fit, whatever the family."""

from cvglm._common.arrays import Bools, Ints
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit, fit_fixed_family
from cvglm._glm.theta import fit_with_theta


def fit_model(
    problem: Problem, training: Bools, leading: Ints | None = None, start: Fit | None = None
) -> Fit:
    """Fit the ``training`` rows. ``leading`` is as in ``find_basis``.

    ``start`` is a fit of similar rows of the same problem. It saves iterations and does not change
    the answer: unless it leads to an ordinary interior maximum, the fit starts again without it.
    """
    fit = fit_with_theta if problem.family.estimates_theta else fit_fixed_family
    return fit(problem, training, leading, start)
