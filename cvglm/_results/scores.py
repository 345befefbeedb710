"""Scores of a run's held-out predictions, pooled over its folds."""

from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import one_of
from cvglm._common.wording import counted
from cvglm._metrics.costs import COSTS, resolve_cost
from cvglm._procedures.model import Model
from cvglm._validation.run import Run
from cvglm.exceptions import CVGLMError


def score_run(metric: Any, model: Model, run: Run) -> float:
    if not callable(metric):
        one_of("The score", metric, [*COSTS, "r2", "accuracy", "auc"])
    y = model.response.y[run.scored]
    if metric == "auc":
        return _mean_auc(model, run)
    if metric == "accuracy":
        return 1 - score_run("misclass", model, run)
    if metric == "r2":
        if not np.ptp(y):
            raise CVGLMError("R² is undefined, because the response is constant.")
        return float(1 - score_run("mse", model, run) / y.var())
    cost = resolve_cost(metric)
    cost.check_response(y, model.design.response_name)
    with np.errstate(all="ignore"):
        value = cost.mean(y, run.eta[run.scored], model.weights[run.scored], run.family)
    if not np.isfinite(value):
        raise CVGLMError(
            f"The cost {cost.name!r} is {value} on these predictions: some are outside its range."
        )
    return cost.finish(value)


def _mean_auc(model: Model, run: Run) -> float:
    y, partition = model.response.y[run.scored], run.folds.partition
    if not np.all((y == 0) | (y == 1)):
        raise CVGLMError("AUC needs a binary response.")
    if partition.is_leave_one_out:
        raise CVGLMError(
            "AUC is undefined within a leave-one-out fold, and pooling those folds is biased: a "
            "model with no predictors would score 0, not 0.5. Use K=10 with strata= the response."
        )
    folds = partition.fold_of_row[run.scored]
    # Equal predictions must tie, whatever rounding the solver left in them.
    mu = run.family.predict(run.eta[run.scored])
    rounded = np.where(
        mu > 0.5, 1 - (1 - mu).astype(np.float32).astype(float), mu.astype(np.float32)
    )
    ranks = pd.Series(rounded).groupby(folds).rank().to_numpy()
    sizes, positives, rank_sums = (
        np.bincount(folds, w, partition.count) for w in (None, y, y * ranks)
    )
    pairs = positives * (sizes - positives)
    if (has_one_class := (pairs == 0) & (sizes > 0)).any():
        raise CVGLMError(
            f"AUC is undefined in {counted('fold', run.folds.labels[has_one_class])}, with only "
            "one class. Use a smaller K, with strata= the response."
        )
    return float(
        np.mean((rank_sums - positives * (positives + 1) / 2)[sizes > 0] / pairs[sizes > 0])
    )
