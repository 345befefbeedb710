"""Newton's method, run to a maximum of the likelihood or to proof that there is none."""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._families import Family
from cvglm._glm import tolerances
from cvglm._glm.descent import Point
from cvglm._glm.separation import (
    Separation,
    saturated_rows,
    separation_along_step,
    separation_of_saturated_rows,
)
from cvglm._glm.single import Status
from cvglm._glm.training import TrainingSet


@dataclass(frozen=True)
class Outcome:
    status: Status
    beta: Floats  # (rank,) the maximum, or under separation the point where the iterations began
    separation: Separation | None = None


def newton(training: TrainingSet, start: Point) -> Outcome:
    """Iterate with the observed information. This fails at a maximum on the boundary."""
    objective, point, hessian = training.objective, start, None
    may_hit_edge = objective.family.is_bounded and not objective.barrier.size
    can_separate = training.escape_directions.any()
    status = Status.FAILED
    last_move = drift = np.inf  # the drift is the sum of the moves since the Hessian was computed
    for _ in range(tolerances.MOST_ITERATIONS):
        if drift > tolerances.STALE_HESSIAN_MOVE or len(point.eta) < tolerances.MANY_ROWS:
            drift, hessian = 0.0, None
        step, hessian = objective.step(point, observed=True, hessian=hessian)
        move = objective.move(point, step)
        # Convergence is linear on an old Hessian, and quadratic on a new one.
        rate = max(drift, move / last_move) if drift else tolerances.QUADRATIC_FACTOR * move
        is_stalled = last_move <= move < tolerances.SHORT_MOVE
        if move * rate < tolerances.CONVERGED_MOVE or is_stalled:
            status = Status.CONVERGED
            break
        may_separate = can_separate and move > tolerances.UNSETTLED_MOVE
        if may_separate and (separation := separation_along_step(training, point, step)):
            return Outcome(Status.SEPARATED, start.beta, separation)
        after = objective.advance(point, step, move)
        if after is None:
            break
        point, last_move, drift = after, move, drift + move
        if may_hit_edge and is_at_edge(objective.family, point.eta, tolerances.STUCK_AT_EDGE):
            break
    else:
        sizes = np.maximum(objective.family.linear_range(point.eta), np.abs(point.eta))
        moving = np.abs(objective.Z @ step) > tolerances.NEGLIGIBLE_SHARE * sizes
        is_saturated = saturated_rows(training, point.eta)
        if is_saturated.any() and not moving.any():
            status = Status.CONVERGED  # but for the last digits of a far outlier's predictor
        elif is_saturated[moving].all() and moving.any():
            status = Status.SEPARATED  # a maximum that only such rows decide is as good as infinite
    if can_separate and (separation := separation_of_saturated_rows(training, point.eta)):
        return Outcome(Status.SEPARATED, start.beta, separation)
    return Outcome(status, point.beta + step if status == Status.CONVERGED else point.beta)


def newton_behind_barrier(training: TrainingSet, start: Point) -> Outcome:
    """Approach a maximum at the edge of the valid means from inside, as a log barrier fades.

    Reference: Boyd and Vandenberghe (2004), Convex Optimization, section 11.3.
    """
    # Rows that can be separated get no barrier term. Their deviance keeps them from the edge, and
    # on the other side it is flat, so the barrier would drive them to infinity.
    scale = start.value / len(start.eta) * (training.escape_directions == 0)
    beta, reached = start.beta, np.inf
    for weight in tolerances.BARRIER_WEIGHTS:
        objective = replace(training.objective, barrier=weight * scale)
        outcome = newton(replace(training, objective=objective), objective.at(beta))
        # A weight may be too large, where the barrier falls faster than a flat deviance rises, or
        # too small, where the distance to the edge is lost in rounding. Either kind is passed over.
        if outcome.status == Status.CONVERGED:
            beta, reached = outcome.beta, weight
        elif outcome.status == Status.SEPARATED:
            return outcome
        elif reached <= tolerances.ACCURATE_BARRIER:
            break
    if reached > tolerances.ACCURATE_BARRIER:
        return Outcome(Status.FAILED, beta)
    is_on_edge = is_at_edge(objective.family, objective.at(beta).eta, tolerances.ON_BOUNDARY)
    return Outcome(Status.BOUNDARY if is_on_edge else Status.CONVERGED, beta)


def is_at_edge(family: Family, eta: Floats, closeness: float) -> bool:
    distances = np.minimum(eta - family.domain[0], family.domain[1] - eta)
    return bool(distances.min() < closeness * max(np.median(distances), np.abs(eta).mean()))
