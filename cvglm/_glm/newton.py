"""Newton's method, run to a maximum of the likelihood or to proof that there is none."""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._families import Family
from cvglm._glm import tolerances
from cvglm._glm.descent import Point
from cvglm._glm.separation import Separation, find_separation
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
            return Outcome(Status.CONVERGED, point.beta + step)
        may_separate = move > tolerances.UNSETTLED_MOVE and training.escape_directions.any()
        if may_separate and (separation := find_separation(training, point, step)):
            return Outcome(Status.SEPARATED, start.beta, separation)
        after = objective.advance(point, step, move)
        if after is None:
            break
        point, last_move, drift = after, move, drift + move
        if may_hit_edge and _is_at_edge(objective.family, point.eta, tolerances.STUCK_AT_EDGE):
            break
    return Outcome(Status.FAILED, point.beta)


def newton_behind_barrier(training: TrainingSet, start: Point) -> Outcome:
    """Approach a maximum at the edge of the valid means from inside, as a log barrier fades.

    Reference: Boyd and Vandenberghe (2004), Convex Optimization, section 11.3.
    """
    # Rows that can be separated get no barrier term: it would drive them to infinity by itself.
    scale = start.value / len(start.eta) * (training.escape_directions == 0)
    beta = start.beta
    for weight in tolerances.BARRIER_WEIGHTS:
        objective = replace(training.objective, barrier=weight * scale)
        outcome = newton(replace(training, objective=objective), objective.at(beta))
        if outcome.status == Status.FAILED and weight < tolerances.ACCURATE_BARRIER:
            break
        if outcome.status != Status.CONVERGED:
            return outcome
        beta = outcome.beta
    is_at_edge = _is_at_edge(objective.family, objective.at(beta).eta, tolerances.ON_BOUNDARY)
    return Outcome(Status.BOUNDARY if is_at_edge else Status.CONVERGED, beta)


def _is_at_edge(family: Family, eta: Floats, closeness: float) -> bool:
    distances = np.minimum(eta - family.domain[0], family.domain[1] - eta)
    return bool(distances.min() < closeness * max(np.median(distances), np.abs(eta).mean()))
