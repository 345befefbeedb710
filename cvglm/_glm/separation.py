"""Proof that the likelihood has no finite maximum.

The data are separated if some direction in the coefficients improves the fit of some rows for ever
and leaves the other rows alone. Newton's steps settle on such a direction if there is one, so the
step itself is the candidate, and linear algebra checks it.

Reference: Albert and Anderson (1984), "On the existence of maximum likelihood estimates in
logistic regression models", Biometrika 71.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._glm.basis import find_basis
from cvglm._glm.descent import Point
from cvglm._glm.tolerances import NEGLIGIBLE_SHARE
from cvglm._glm.training import TrainingSet


@dataclass(frozen=True)
class Separation:
    leaving: Bools  # (n,) the rows whose predictors go to infinity
    escape: Floats | None = None  # as in ``Fit``; there is none if all rows leave


def find_separation(training: TrainingSet, point: Point, step: Floats) -> Separation | None:
    problem, directions = training.problem, training.escape_directions
    is_penalised = problem.penalty.any()
    if not is_penalised and np.all(directions * (point.eta - problem.offset) > 0):
        return Separation(directions != 0)  # the coefficients themselves are such a direction
    moves = training.objective.Z @ step
    negligible = NEGLIGIBLE_SHARE * np.abs(moves).max()
    leaving = directions * moves > negligible
    if np.any(np.abs(moves[~leaving]) > negligible):
        return None
    if leaving.all():  # under a penalty only the intercept, which moves all rows alike, is free
        return Separation(leaving) if not is_penalised or np.ptp(moves) < negligible else None
    # The other rows only seem to stand still beside a far outlier that is on its way to a finite
    # maximum. A true direction lies in their null space.
    staying = find_basis(problem, problem.weights * ~leaving, training.leading)
    escapes = staying.escapes(problem.X[leaving])
    if not escapes.any(axis=1).all():
        return None
    scale = np.abs(escapes).max(axis=0) + 1e-300
    escape = np.linalg.lstsq(escapes / scale, moves[leaving], rcond=1e-12)[0] / scale
    if np.any(directions[leaving] * (escapes @ escape) <= 0):
        return None
    return Separation(leaving, escape)
