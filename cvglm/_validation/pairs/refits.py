"""The plain definition: fit the procedure without a pair's two rows, and see which it prefers."""

import numpy as np

from cvglm._common.arrays import Floats, Ints, chunks
from cvglm._common.wording import counted
from cvglm._common.workers import Stage, Workers
from cvglm._glm.shortcuts.pairs.order import CLOSE, gaps_under, link_direction, order_of
from cvglm._glm.single import Status
from cvglm._procedures.procedure import Procedure
from cvglm._validation.diagnosis import failed_fit
from cvglm.exceptions import CVGLMError

_PAIRS_PER_TASK = 16  # so that a task is worth sending to a worker


def refit_pairs(procedure: Procedure, pairs: Ints, workers: Workers) -> Floats:
    """The order of the means in each of ``pairs``, which is (count, 2). NaN if it is left open."""
    tasks = [pairs[part] for part in chunks(len(pairs), _PAIRS_PER_TASK)]
    return np.concatenate([[], *workers.map(_refit_each, procedure, tasks, Stage.SINGLE_FITS)])


def _refit_each(procedure: Procedure, pairs: Ints) -> list[float]:
    return [refit_pair(procedure, pair) for pair in pairs]


def refit_pair(procedure: Procedure, pair: Ints) -> float:
    if pair[0] == pair[1]:  # a row of several trials, whose successes tie with its own failures
        return 0.0
    training = np.ones(procedure.model.n, dtype=bool)
    training[pair] = False
    try:
        fitted = procedure.fit(training)
    except CVGLMError as error:
        raise CVGLMError(f"In the fit without {name_pair(procedure, pair)}: {error}") from error
    if fitted.fit.status == Status.FAILED:
        raise failed_fit(fitted.model, f"all but {name_pair(procedure, pair)}")
    gap = gaps_under(fitted.fit, fitted.problem, pair[:1], pair[1:])
    if 0 < abs(gap[0]) < CLOSE:
        gap = gaps_under(fitted.sharpened().fit, fitted.problem, pair[:1], pair[1:])
    return float(order_of(gap)[0]) * link_direction(fitted.fit.family)


def name_pair(procedure: Procedure, pair: Ints) -> str:
    return counted("row", procedure.model.design.index[np.sort(pair)])
