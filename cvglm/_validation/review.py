"""Looks over a finished validation: refuses a cost that is not finite, and words the warnings."""

import numpy as np

from cvglm._common.wording import listed
from cvglm._families.variances import NegativeBinomial
from cvglm._glm.single import Status
from cvglm._metrics.auc import AUC
from cvglm._metrics.metric import Metric
from cvglm._metrics.own_function import RANKS_ADVICE, OwnFunction
from cvglm._validation.diagnosis import name_entries, name_splits
from cvglm._validation.outcome import Run, Validation
from cvglm._validation.separation import note_on_separation
from cvglm.exceptions import CVGLMError

_ILL_CONDITIONED = 1e10  # six digits are left


def review(validation: Validation) -> list[str]:
    """One warning for each cause, from the first repeat that has it."""
    notes = _notes_on_full_fit(validation)
    for run in reversed(validation.runs):
        _refuse_non_finite(validation, run)
        notes |= _notes_on_run(validation, run)
    notes |= notes_on_metric(validation, validation.settings.metric)
    return list(notes.values())


def _refuse_non_finite(validation: Validation, run: Run) -> None:
    model, metric = validation.full_fit.model, validation.settings.metric
    splits, means = run.predictions.splits, run.predictions.cases.means
    is_adjusted = validation.settings.adjusts and metric.can_adjust(splits)
    is_bad = run.is_scored & ~(np.isfinite(run.assessment.contributions) & np.isfinite(means))
    if not np.isfinite(run.raw):
        is_bad = run.is_scored & ~(np.isfinite(run.losses) & np.isfinite(means))
        if np.isfinite(means[is_bad]).all() and (why := metric.undefined_message(run.predictions)):
            raise CVGLMError(why)
    if not is_bad.any() and (np.isfinite(run.adjusted) or not is_adjusted):
        return
    where = "all rows, for the bias adjustment"
    if is_bad.any():
        where = f"held-out {name_entries(model, splits, is_bad)}"
    if isinstance(metric, OwnFunction) and np.isfinite(means[is_bad]).all():
        advice = metric.advice_on_small_folds(is_one_row=splits.entry_count == splits.count)
        raise CVGLMError(f"The cost function gave NaN or infinity on {where}. {advice}")
    if not is_bad.any() and metric.has_cut_off:
        raise CVGLMError(
            f"{metric.name!r} is undefined for a fit on {where}: it predicts no success. Pass a "
            "lower threshold, or adjust=False."
        )
    shown = f", with the predictions {listed(means[is_bad].round(6), 3)}" if is_bad.any() else ""
    raise CVGLMError(
        f"The cost {metric.name!r} is not finite on {where}{shown}. The model ({model.family}) "
        "predicts means that the cost is undefined for, or that overflow. Check those rows for "
        "outliers, or use a link that keeps means in range, such as log or logit."
    )


def _notes_on_full_fit(validation: Validation) -> dict[str, str]:
    notes, full_fit = {}, validation.full_fit
    if full_fit.model.family.estimates_theta and full_fit.family.variance == NegativeBinomial(0.0):
        notes["theta"] = (
            "The counts are not overdispersed, so theta is infinite and the fit is the Poisson one."
        )
    if full_fit.condition > _ILL_CONDITIONED:
        notes["collinearity"] = (
            "The predictors are almost exactly collinear, so the last digits of the result are "
            "uncertain. Centre them before taking powers or products, or drop near duplicates."
        )
    return notes


def _notes_on_run(validation: Validation, run: Run) -> dict[str, str]:
    notes, model, splits = {}, validation.full_fit.model, run.predictions.splits

    def where(status: Status) -> str:
        which = run.statuses == status
        if not which.any():
            return "the fit on all rows" if validation.full_fit.status == status else ""
        return name_splits(model, splits, which)

    if folds := where(Status.SEPARATED):
        notes["separation"] = note_on_separation(validation, run, folds)
    if folds := where(Status.BOUNDARY):
        notes["boundary"] = (
            f"The maximum is on the boundary of the valid means in {folds}. "
            f"The {model.family.link.name} link may not suit these data."
        )
    if len(run.invalid_entries):
        notes["range"] = (
            f"The held-out prediction is not a valid {model.family.name} mean at "
            f"{name_entries(model, splits, run.invalid_entries)}. As in R, it is scored as it is. "
            "A log or logit link keeps predictions in range."
        )
    metric = validation.settings.metric
    if isinstance(metric, OwnFunction) and splits.entry_count == splits.count:
        pooled = metric.pooled(run.predictions.scored)
        if not np.isclose(pooled, run.raw, rtol=1e-6, atol=0):
            notes["pooled"] = (
                f"The cost function is not an average over rows. As in R, delta averages it over "
                f"one-row folds ({run.raw:.7g}); pooled over all held-out predictions it is "
                f"{pooled:.7g}, which score() gives."
            )
    return notes


def notes_on_metric(validation: Validation, metric: Metric) -> dict[str, str]:
    """Warnings that apply to it whether it is the cost or a score."""
    notes = {}
    has_weights = validation.full_fit.model.score_weights is not None
    if has_weights and isinstance(metric, OwnFunction) and metric.weight_parameter is None:
        notes["unweighted"] = (
            "The function does not take the score_weights, so its value is unweighted. To weight "
            "it, give it a third parameter named weights or sample_weight."
        )
    if (note := _note_on_pooled_ranks(validation, metric)) is not None:
        notes["pooled"] = note
    return notes


def _note_on_pooled_ranks(validation: Validation, metric: Metric) -> str | None:
    """A warning about ranking predictions that each come from a fit of their own.

    Reference: Airola, Pahikkala, Waegeman, De Baets and Salakoski (2011), "An experimental
    comparison of cross-validation techniques for estimating the area under the ROC curve",
    Computational Statistics and Data Analysis 55.
    """
    if not validation.draw.repeats[0].is_leave_one_out or metric == AUC:
        return None
    if not metric.depends_only_on_ranks:
        return None
    subject = "The function" if isinstance(metric, OwnFunction) else repr(metric.name)
    return (
        f"{subject} depends only on ranks, and ranks pooled over one-row folds are biased: leaving "
        "out a high response lowers its own prediction, so that a model with no predictors gets "
        f"an AUC of 0, not 0.5. {RANKS_ADVICE}"
    )
