"""Scores a finished validation by other metrics than its cost."""

from dataclasses import replace

import numpy as np

from cvglm._metrics.metric import Metric
from cvglm._metrics.predictions import Predictions, Responses
from cvglm._validation.loop import counted_rows, fit_whole, predict_again, splits_on_edge
from cvglm._validation.outcome import Validation
from cvglm._validation.pair_out import is_by_pairs, pairs_of, with_pairs
from cvglm.exceptions import CVGLMError


def predictions_for(validation: Validation, metric: Metric) -> list[Predictions]:
    """Each repeat's predictions, with all that this metric needs of them.

    Those at its cut-off are settled exactly, and each split's dispersion is found if it is wanted.
    """
    repeats = [run.predictions for run in validation.runs]
    if metric == validation.settings.metric:
        return repeats
    if metric.needs_dispersion:
        every = [np.flatnonzero(own.scored_sizes) for own in repeats]
        return predict_again(validation, metric, every, is_precise=False)
    on_edge = [splits_on_edge(own, metric) for own in repeats]
    return predict_again(validation, metric, on_edge, is_precise=True)


def held_out_value(validation: Validation, metric: Metric) -> float:
    """The metric's mean over the repeats. One that is not finite is refused."""
    metric.check(validation.procedure)
    repeats = predictions_for(validation, metric)
    if is_by_pairs(validation, metric):
        values = [pairs_of(validation).auc]
    else:
        values = [metric.finish(metric.held_out(own)) for own in repeats]
    for value, predictions in zip(values, repeats, strict=True):
        if not np.isfinite(value):
            raise CVGLMError(why_not_finite(metric, predictions, value))
    return float(np.mean(values))


def why_not_finite(metric: Metric, predictions: Predictions, value: float) -> str:
    outside = f"{metric.name!r} is {value} on these predictions: some are outside its range."
    return metric.undefined_message(predictions) or outside


def rescored(validation: Validation, metrics: list[Metric]) -> list[Validation]:
    """As if each metric had been the cost, but with no adjustment and no training error."""
    validations, settled = [], None
    for metric in metrics:
        if metric.has_cut_off:  # they have one threshold, and so the same predictions lie at it
            repeats = settled = settled or predictions_for(validation, metric)
        else:
            repeats = predictions_for(validation, metric)
        runs = [
            replace(
                run,
                predictions=predictions,
                assessment=metric.assess(predictions),
                adjusted=np.nan,
                training_error=np.nan,
            )
            for run, predictions in zip(validation.runs, repeats, strict=True)
        ]
        settings = replace(validation.settings, metric=metric, adjusts=False)
        validations.append(with_pairs(replace(validation, settings=settings, runs=runs)))
    return validations


def training_values(validation: Validation, metrics: list[Metric]) -> list[float]:
    """Each metric for the fit on all rows, on those same rows."""
    splits, is_scored = validation.draw.repeats[0], validation.runs[0].is_scored
    whole = fit_whole(validation.procedure, splits, metrics)
    cases = Responses.of(whole).predicted_by(
        whole.fit.family, whole.eta, dispersion=whole.dispersion
    )
    cases = cases.where(counted_rows(splits, is_scored, whole.unseen_weightless_rows()))
    return [metric.value(cases) for metric in metrics]
