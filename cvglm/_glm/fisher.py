"""Fisher scoring along R's own path, which decides the answer under complete separation."""

from dataclasses import replace

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._families import Family
from cvglm._families.links import Logit
from cvglm._glm.descent import Objective, Point
from cvglm._glm.tolerances import HANDOVER_MOVE, R_EPSILON, R_ITERATIONS, R_LOGIT_THRESHOLD


def fisher_scoring(objective: Objective, start: Point, *, may_climb: bool = False) -> Point:
    """Iterate from R's first iterate until R would stop, or a maximum is near.

    R takes each step whole, even uphill. With ``may_climb`` so do we, unless that path ends above
    the lowest point that it passed.
    """
    point, lowest = start, start.value
    for _ in range(R_ITERATIONS - 1):
        seen = replace(point, eta=_as_r_sees(objective.family, point.eta)) if may_climb else point
        step, _ = objective.step(seen, observed=False)
        move = objective.move(point, step)
        after = (
            objective.at(point.beta + step) if may_climb else objective.advance(point, step, move)
        )
        if after is None:
            break
        before, point, lowest = point, after, min(lowest, after.value)
        change = abs(point.value - before.value) / (abs(point.value) + 0.1)
        if move < HANDOVER_MOVE or change < R_EPSILON:
            break
    return fisher_scoring(objective, start) if may_climb and point.value > lowest else point


def _as_r_sees(family: Family, eta: Floats) -> Floats:
    """Under the logit, R weighs a row that is all but certain as if it were at the limit."""
    if family.link != Logit():
        return eta
    return np.where(np.abs(eta) > R_LOGIT_THRESHOLD, family.limit(eta), eta)
