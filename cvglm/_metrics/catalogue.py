"""Every metric by its name, and those that a report shows for each kind of model."""

from collections.abc import Sequence
from typing import Any

from cvglm._common.arguments import one_of
from cvglm._common.habits import refuse_their_metric
from cvglm._families.variances import Power
from cvglm._metrics import classification, costs
from cvglm._metrics.auc import AUC
from cvglm._metrics.calibration import CALIBRATION_INTERCEPT, CALIBRATION_SLOPE
from cvglm._metrics.explained import D2, R2
from cvglm._metrics.gini import GINI
from cvglm._metrics.log_score import NLL
from cvglm._metrics.metric import Metric
from cvglm._metrics.own_function import OwnFunction
from cvglm._procedures.model import Model
from cvglm.exceptions import CVGLMError

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        costs.MSE,
        costs.RMSE,
        costs.MAE,
        R2,
        costs.DEVIANCE,
        D2,
        NLL,
        GINI,
        costs.BRIER,
        costs.LOG_LOSS,
        AUC,
        classification.MISCLASSIFICATION,
        classification.ACCURACY,
        classification.SENSITIVITY,
        classification.SPECIFICITY,
        classification.PRECISION,
        classification.F1,
        CALIBRATION_INTERCEPT,
        CALIBRATION_SLOPE,
    )
}
COSTS = [name for name, metric in METRICS.items() if metric.direction is not None]

_AT_THRESHOLD = ["accuracy", "sensitivity", "specificity", "precision", "f1"]
_CALIBRATION = ["calibration_intercept", "calibration_slope"]
_FOR_BINARY = ["auc", "brier", "logloss", "d2", *_CALIBRATION, *_AT_THRESHOLD]
_FOR_GROUPED = ["auc", "brier", "nll", "deviance", "d2", *_CALIBRATION, *_AT_THRESHOLD]
_FOR_GAUSSIAN = ["mse", "rmse", "mae", "r2", "nll", *_CALIBRATION]
_FOR_SKEWED = ["mse", "rmse", "mae", "nll", "deviance", "d2", "gini", *_CALIBRATION]


def resolve_metric(metric: Any, threshold: float = 0.5) -> Metric:
    if callable(metric):
        return OwnFunction.of(metric)
    refuse_their_metric(metric)
    return METRICS[one_of("The metric", metric, METRICS)].at_threshold(threshold)


def resolve_cost(cost: Any, threshold: float) -> Metric:
    """A metric that models can be ranked by."""
    refuse_their_metric(cost)
    if isinstance(cost, str) and cost in METRICS and cost not in COSTS:
        raise CVGLMError(
            f"{cost!r} is a score of the predictions, not a cost, since neither higher nor lower "
            f"is better. Call score({cost!r}) on the result."
        )
    return resolve_metric(cost if callable(cost) else one_of("cost", cost, COSTS), threshold)


def report_metrics(
    model: Model, threshold: float = 0.5, rivals: Sequence[Model] = ()
) -> list[Metric]:
    """The metrics that suit a model and its ``Procedure.rivals``, in the order of a report."""
    if model.family.is_binomial:
        names = _FOR_GROUPED if model.response.success is None else _FOR_BINARY
    else:
        names = _FOR_GAUSSIAN if model.family.variance == Power(0) else _FOR_SKEWED
    metrics = (resolve_metric(name, threshold) for name in names)
    return [metric for metric in metrics if metric.objection_to_picking(model, rivals) is None]
