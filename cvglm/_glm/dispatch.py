"""The way in to one fit, whatever the family."""

from cvglm._common.arrays import Bools, Ints
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit
from cvglm._glm.solver import fit_coefficients
from cvglm._glm.theta import fit_with_theta
from cvglm._glm.training import TrainingSet


def fit_model(
    problem: Problem, training: Bools, leading: Ints | None = None, start: Fit | None = None
) -> Fit:
    """Fit the ``training`` rows. ``leading`` is as in ``find_basis``.

    ``start`` is a fit of similar rows of the same problem. It saves iterations. Unless it leads to
    an ordinary interior maximum, the fit starts again without it, so it can change the answer only
    where a likelihood that is not concave has several maxima.
    """
    if problem.family.estimates_theta:
        return fit_with_theta(problem, training, leading, start)
    return fit_coefficients(TrainingSet.select(problem, training, leading), start)
