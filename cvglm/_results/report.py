"""The table of all the metrics that suit a model, and the confusion matrix."""

import numpy as np
import pandas as pd

from cvglm._common.wording import warn
from cvglm._data.columns import Factor
from cvglm._data.integers import LARGEST_EXACT
from cvglm._metrics.auc import AUC
from cvglm._metrics.catalogue import report_metrics
from cvglm._metrics.classification import F1
from cvglm._metrics.gini import GINI
from cvglm._validation.intervals import intervals
from cvglm._validation.outcome import Validation
from cvglm._validation.pair_out import is_by_pairs, pairs_of
from cvglm._validation.rescoring import predictions_for, rescored, training_values, why_not_finite
from cvglm._validation.review import notes_on_metric
from cvglm._validation.separation import note_on_contradicted_limit
from cvglm.exceptions import CVGLMError

_MOST_WORK_ON_PAIRS = 5e9  # about half a minute: the other metrics should not wait longer for one
# The bias of pooled ranks is part of what Gini loses when rows are held out. Below this it is moot.
_SMALL_LOSS_OF_GINI = 0.02


def report_table(validation: Validation, threshold: float, level: float) -> pd.DataFrame:
    metrics = report_metrics(validation.full_fit.model, threshold, validation.procedure.rivals)
    index = pd.Index([metric.name for metric in metrics], name="metric")
    table = pd.DataFrame(np.nan, index, ["training", "held_out", "low", "high"])
    table["training"] = training_values(validation, metrics)
    if AUC in metrics and is_by_pairs(validation, AUC):
        try:
            pairs_of(validation, most_work=_MOST_WORK_ON_PAIRS)
        except CVGLMError as error:
            warn(f"The report has no held-out 'auc'. {error}")
            metrics.remove(AUC)
    defined = []
    for own in rescored(validation, metrics):
        if np.isfinite(own.raw):
            defined.append(own)
        else:
            run = next(run for run in own.runs if not np.isfinite(run.raw))
            warn(why_not_finite(own.settings.metric, run.predictions, run.raw))
    for own, ends in zip(defined, intervals(defined, level), strict=True):
        table.loc[own.settings.metric.name, "held_out":] = own.raw, *ends
    if GINI in metrics and table.training["gini"] - table.held_out["gini"] > _SMALL_LOSS_OF_GINI:
        for note in notes_on_metric(validation, GINI).values():
            warn(note)
    if (contradiction := note_on_contradicted_limit(validation)) is not None:
        warn(contradiction)
    return table


def confusion_table(validation: Validation, threshold: float) -> pd.DataFrame:
    # Unlike accuracy, F1 puts a prediction of exactly one half in a single class.
    model, metric = validation.full_fit.model, F1.at_threshold(threshold)
    if metric.objection(model) is not None:
        raise CVGLMError(
            "A confusion matrix needs a binary response, or successes out of trials, and "
            f"{model.design.response_name} is neither. Use report()."
        )
    repeats = predictions_for(validation, metric)
    counts = np.mean([metric.confusion(own.scored) for own in repeats], axis=0)
    if np.allclose(counts, counts.round(), rtol=1e-12, atol=0) and counts.max() < LARGEST_EXACT:
        counts = counts.round().astype(int)  # a proportion times its trials is off by rounding
    classes = _classes(validation)
    return pd.DataFrame(
        counts, pd.Index(classes, name="observed"), pd.Index(classes, name="predicted")
    )


def _classes(validation: Validation) -> list[object]:
    """The response's own names for failure and success."""
    model = validation.full_fit.model
    success, value = model.response.success, model.design.values[model.design.response]
    if isinstance(value, Factor) and value.kind != "logical":
        others = [level for level in value.without_unused().levels if level != success]
        return [*others, success]
    if success is None:
        return ["failure", "success"] if model.family.is_binomial else [0, 1]
    return [False, True] if success is True else [0, 1]
