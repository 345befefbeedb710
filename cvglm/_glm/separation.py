"""Proof that the likelihood has no finite maximum.

The data are separated if some direction in the coefficients improves the fit of some rows for ever
and leaves the other rows alone. Newton's steps settle on such a direction if there is one, so the
step itself is the first candidate. It says nothing about rows so far out that their curvature is
lost in rounding, and for those a linear programme looks for the direction.

Reference: Albert and Anderson (1984), "On the existence of maximum likelihood estimates in
logistic regression models", Biometrika 71.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._glm.basis import find_basis
from cvglm._glm.descent import Point
from cvglm._glm.linalg import times
from cvglm._glm.single import directions_along
from cvglm._glm.tolerances import ALIASED, NEGLIGIBLE_SHARE, SATURATED
from cvglm._glm.training import TrainingSet


@dataclass(frozen=True)
class Separation:
    leaving: Bools  # (n,) the rows whose predictors go to infinity
    escape: Floats | None = None  # as in ``Fit``; there is none if all rows leave


def separation_along_step(training: TrainingSet, point: Point, step: Floats) -> Separation | None:
    problem, directions = training.problem, training.escape_directions
    is_penalised = problem.penalty.any()
    if not is_penalised and np.all(directions * (point.eta - problem.offset) > 0):
        return Separation(directions != 0)  # the coefficients themselves are such a direction
    moves = times(training.objective.Z, step)
    negligible = NEGLIGIBLE_SHARE * np.abs(moves).max()
    leaving = directions * moves > negligible
    if np.any(np.abs(moves[~leaving]) > negligible):
        return None
    return _verified(training, leaving, moves[leaving])


def saturated_rows(training: TrainingSet, eta: Floats) -> Bools:
    """The rows whose mean has all but reached a response at the end of its range."""
    directions = training.escape_directions
    return directions * (eta - training.problem.family.limit(directions, SATURATED)) > 0


def separation_of_saturated_rows(training: TrainingSet, eta: Floats) -> Separation | None:
    """The direction that takes the most saturated rows further out, and moves no other row."""
    leaving = saturated_rows(training, eta)
    if not leaving.any():
        return None
    escapes = _escapes(training, leaving)
    can_move = escapes.any(axis=1)
    if not can_move.any():
        return None
    leaving[leaving], escapes = can_move, escapes[can_move]
    gains = training.escape_directions[leaving, None] * escapes
    gains /= np.abs(gains).max(axis=1, keepdims=True)
    direction = _direction_of_most_gains(np.unique(gains, axis=0))
    leaving[leaving] = is_gaining = gains @ direction > 0.5
    if not is_gaining.any():
        return None
    return _verified(training, leaving, escapes[is_gaining] @ direction)


def _direction_of_most_gains(gains: Floats) -> Floats:
    """(k,): ``gains @ direction`` is at least 1 in each row where it can be positive, else 0."""
    from scipy.optimize import linprog
    from scipy.sparse import hstack, identity

    rows, k = gains.shape
    # Each row has a variable between 0 and 1 that may not exceed its gain. Maximise their sum.
    solution = linprog(
        np.r_[np.zeros(k), -np.ones(rows)],
        hstack([-gains, identity(rows)]),
        np.zeros(rows),
        bounds=[(None, None)] * k + [(0, 1)] * rows,
    )
    return np.zeros(k) if solution.x is None else solution.x[:k]


def _escapes(training: TrainingSet, leaving: Bools) -> Floats:
    """(leaving, k): how those rows move along the k directions that the others leave free."""
    problem = training.problem
    staying = find_basis(problem, problem.weights * ~leaving, training.leading)
    return staying.escapes(problem.X[leaving])


def _verified(training: TrainingSet, leaving: Bools, moves: Floats) -> Separation | None:
    """The separation, if a direction near the one that gave these ``moves`` is an exact one.

    The other rows may only seem to stand still, beside a far outlier that is on its way to a finite
    maximum. A true direction lies in their null space, and in the penalty's.
    """
    escapes = _escapes(training, leaving)
    scale = np.abs(escapes).max(axis=0) + 1e-300
    escape = np.linalg.lstsq(escapes / scale, moves, rcond=ALIASED)[0] / scale
    if np.any(directions_along(escapes, escape) != training.escape_directions[leaving]):
        return None
    if leaving.all():
        return Separation(leaving)
    even = even_direction(escapes / scale * training.escape_directions[leaving, None])
    return Separation(leaving, escape if even is None else even / scale)


def even_direction(gains: Floats) -> Floats | None:
    """(k,): the direction with ``gains @ direction == 1`` in every row, if there is one.

    Many directions may separate the same rows, and they can disagree about a new row. Fisher
    scoring tends to this one, since far out all working residuals are alike. So a level that has
    only failures is predicted to fail, however far out the new row's other predictors are.
    """
    direction = np.linalg.lstsq(gains, np.ones(len(gains)), rcond=ALIASED)[0]
    return direction if np.abs(gains @ direction - 1).max() < NEGLIGIBLE_SHARE else None
