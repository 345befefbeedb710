"""Scores of held-out predictions, pooled over their splits."""

from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import one_of
from cvglm._common.wording import counted
from cvglm._metrics.costs import COSTS, resolve_cost
from cvglm._metrics.metric import Metric
from cvglm._metrics.predictions import Predictions
from cvglm.exceptions import CVGLMError

_COST_BEHIND = {"r2": "mse", "accuracy": "misclass", "auc": "mse"}


def cost_behind(score: Any) -> Metric:
    """The cost that a score is computed from."""
    if callable(score):
        return resolve_cost(score)
    return COSTS[_COST_BEHIND.get(one_of("The score", score, [*COSTS, *_COST_BEHIND]), score)]


def score_of(score: Any, predictions: Predictions, response: str) -> float:
    if score == "auc":
        return _mean_auc(predictions)
    cost, cases = cost_behind(score), predictions.scored
    cost.check_response(cases.y, response)
    value = cost.pooled(cases)
    if not np.isfinite(value):
        raise CVGLMError(
            f"The cost {cost.name!r} is {value} on these predictions: some are outside its range."
        )
    if score == "r2":
        if not np.ptp(cases.y):
            raise CVGLMError("R² is undefined, because the response is constant.")
        return float(1 - value / cases.y.var())
    return 1 - value if score == "accuracy" else cost.finish(value)


def _mean_auc(predictions: Predictions) -> float:
    splits, y, mu = predictions.splits, predictions.scored.y, predictions.scored.means
    if not np.all((y == 0) | (y == 1)):
        raise CVGLMError("AUC needs a binary response.")
    if splits.is_leave_one_out:
        raise CVGLMError(
            "AUC is undefined within a leave-one-out fold, and pooling those folds is biased: a "
            "model with no predictors would score 0, not 0.5. Use K=10 with strata= the response."
        )
    folds = splits.split_of_entry[predictions.is_scored]
    # Equal predictions must tie, whatever rounding the solver left in them.
    rounded = np.where(
        mu > 0.5, 1 - (1 - mu).astype(np.float32).astype(float), mu.astype(np.float32)
    )
    ranks = pd.Series(rounded).groupby(folds).rank().to_numpy()
    sizes, positives, rank_sums = (
        np.bincount(folds, w, splits.count) for w in (None, y, y * ranks)
    )
    pairs = positives * (sizes - positives)
    if (has_one_class := (pairs == 0) & (sizes > 0)).any():
        remedy = "a smaller K, with strata= the response"
        raise CVGLMError(
            f"AUC is undefined in {counted('fold', splits.labels[has_one_class])}, with only one "
            f"class. Use {remedy if splits.time_of_row is None else 'a longer horizon'}."
        )
    return float(
        np.mean((rank_sums - positives * (positives + 1) / 2)[sizes > 0] / pairs[sizes > 0])
    )
