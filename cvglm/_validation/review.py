"""Looks over finished runs: refuses a cost that is not finite, and words the warnings."""

import numpy as np

from cvglm._common.wording import counted, listed
from cvglm._families.variances import NegativeBinomial
from cvglm._glm.single import Status
from cvglm._procedures.model import Model
from cvglm._validation.diagnosis import name_folds
from cvglm._validation.run import Run, Settings
from cvglm.exceptions import CVGLMError

_ILL_CONDITIONED = 1e10


def review(model: Model, runs: list[Run], settings: Settings) -> list[str]:
    """One warning for each cause, from the first repeat that has it."""
    notes: dict[str, str] = {}
    for run in runs:
        _refuse_non_finite(model, run, settings)
        for cause, note in _notes(model, run, settings).items():
            notes.setdefault(cause, note)
    return list(notes.values())


def _refuse_non_finite(model: Model, run: Run, settings: Settings) -> None:
    cost, mu = settings.cost, run.family.predict(run.eta)
    bad = run.scored & ~(np.isfinite(run.losses) & np.isfinite(mu))
    if not bad.any() and (np.isfinite(run.adjusted) or not settings.adjusts):
        return
    where = (
        f"held-out {counted('row', model.design.index[bad])}"
        if bad.any()
        else "all rows, for the bias adjustment"
    )
    if cost.function is not None and np.isfinite(mu[bad]).all():
        raise CVGLMError(
            f"The cost function gave NaN or infinity on {where}. It is applied to each fold by "
            "itself, and a measure such as R² is undefined on one row: pass it to score(), which "
            "pools the predictions."
        )
    predictions = f", with the predictions {listed(mu[bad].round(6), 3)}" if bad.any() else ""
    raise CVGLMError(
        f"The cost {cost.name!r} is not finite on {where}{predictions}. The model ({model.family}) "
        "predicts means that the cost is undefined for, or that overflow. Check those rows for "
        "outliers, or use a link that keeps means in range, such as log or logit."
    )


def _notes(model: Model, run: Run, settings: Settings) -> dict[str, str]:
    notes = {}

    def where(status: Status) -> str:
        which = run.statuses == status
        if not which.any():
            return "the fit on all rows" if run.fit.status == status else ""
        return name_folds(model, run.folds, which)

    if folds := where(Status.SEPARATED):
        notes["separation"] = (
            f"The data are separated in {folds}: some responses are predicted perfectly, so some "
            "coefficients are infinite and those predictions are at their limit. For a finite fit, "
            "pass a penalty such as ridge=1."
        )
    if folds := where(Status.BOUNDARY):
        notes["boundary"] = (
            f"The maximum is on the boundary of the valid means in {folds}. "
            f"The {model.family.link.name} link may not suit these data."
        )
    if run.family.is_bounded and model.family.is_bounded:
        edge = 1e-7 * np.nanmean(np.abs(run.eta))
        outside = (run.eta < run.family.domain[0] - edge) | (run.eta > run.family.domain[1] + edge)
        if outside.any():
            notes["range"] = (
                f"The held-out prediction is not a valid {model.family.name} mean at "
                f"{counted('row', model.design.index[outside])}. As in R, it is scored as it is. "
                "A log or logit link keeps predictions in range."
            )
    if model.family.estimates_theta and run.family.variance == NegativeBinomial(0.0):
        notes["theta"] = (
            "The counts are not overdispersed, so theta is infinite and the fit is the Poisson one."
        )
    if run.fit.basis.condition > _ILL_CONDITIONED:
        notes["collinearity"] = (
            "The predictors are almost exactly collinear, so the last digits of the result are "
            "uncertain. Centre them before taking powers or products, or drop near duplicates."
        )
    if settings.cost.function is not None and run.folds.partition.is_leave_one_out:
        pooled = settings.cost.call(
            model.response.y[run.scored], run.family.predict(run.eta[run.scored])
        )
        if not np.isclose(pooled, run.raw, rtol=1e-6, atol=0):
            notes["pooled"] = (
                f"The cost function is not an average over rows. As in R, delta averages it over "
                f"one-row folds ({run.raw:.7g}); pooled over all held-out predictions it is "
                f"{pooled:.7g}, which score() gives."
            )
    return notes
