"""The costs that have names."""

from typing import Any

import numpy as np

from cvglm._common.arguments import one_of
from cvglm._common.arrays import Floats
from cvglm._metrics.metric import Metric
from cvglm._metrics.own_function import OwnFunction
from cvglm._metrics.predictions import Cases
from cvglm._metrics.row_loss import TIE, Kink, RowLoss
from cvglm.exceptions import CVGLMError


def _squared_error(cases: Cases) -> Floats:
    error = cases.means - cases.y
    return np.square(error, out=error)


def _absolute_error(cases: Cases) -> Floats:
    error = cases.means - cases.y
    return np.abs(error, out=error)


def _misclassified(cases: Cases) -> Floats:
    """As in boot's example, a prediction of exactly one half is right for either class."""
    return (_absolute_error(cases) > 0.5 + TIE).astype(float)


def _distance_from_half(cases: Cases) -> Floats:
    return np.abs(_absolute_error(cases) - (0.5 + TIE))


def _log_loss(cases: Cases) -> Floats:
    return -(cases.y * np.log(cases.means) + (1 - cases.y) * np.log(cases.one_less_means))


def _deviance(cases: Cases) -> Floats:
    rest = cases.one_less_means if cases.variance.needs_rest else cases.means
    return cases.variance.deviance(cases.y, cases.means, rest)


_MSE = RowLoss("mse", _squared_error, is_squared_error=True)
COSTS: dict[str, Metric] = {
    cost.name: cost
    for cost in (
        _MSE,
        _MSE.as_root("rmse"),
        RowLoss("mae", _absolute_error, Kink(_absolute_error, lambda c: np.sign(c.means - c.y))),
        RowLoss(
            "misclass", _misclassified, Kink(_distance_from_half, None), needs_proportions=True
        ),
        RowLoss("logloss", _log_loss, needs_proportions=True, needs_complements=True),
        RowLoss(
            "deviance", _deviance, is_weighted=True, is_squared_error=True, needs_complements=True
        ),
    )
}


def resolve_cost(cost: Any) -> Metric:
    if callable(cost):
        return OwnFunction(cost)
    if isinstance(cost, str) and cost in ("r2", "accuracy", "auc"):
        raise CVGLMError(
            f"{cost!r} is a score of the predictions, not a cost. Call score({cost!r}) on the "
            "result."
        )
    return COSTS[one_of("cost", cost, COSTS)]
