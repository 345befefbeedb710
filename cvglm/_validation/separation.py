"""Words the warnings about separated data: what causes it, what it affects, and what cures it."""

import numpy as np

from cvglm._common.arrays import Bools
from cvglm._common.wording import plural, show
from cvglm._glm.single import Status
from cvglm._metrics.metric import times_weights
from cvglm._procedures.best_of import BestOf
from cvglm._procedures.selection.selected import Selected
from cvglm._validation.diagnosis import cells_of, name_entries
from cvglm._validation.outcome import Run, Validation

_AT_LIMIT = 1e-9  # R's stop rule leaves a separated row's mean about this near its limit


def note_on_separation(validation: Validation, run: Run, where: str) -> str:
    return (
        f"The data are separated in {where}: some responses are predicted perfectly, so some "
        "coefficients are infinite and those predictions are at their limit. "
        f"{_level_to_blame(validation, run)}{_share_at_limit(validation, run)}{remedy(validation)}"
    )


def note_on_contradicted_limit(validation: Validation) -> str | None:
    """For a report, if some held-out row has a response that its prediction rules out."""
    for run in validation.runs:
        cases = run.predictions.cases
        is_wrong = _is_at_limit(validation, run) & (np.abs(cases.y - cases.means) > _AT_LIMIT)
        if (is_wrong := is_wrong & run.is_scored & (cases.weights > 0)).any():
            rows = name_entries(validation.full_fit.model, run.predictions.splits, is_wrong)
            return (
                f"Separated training rows rule out the response of held-out {rows}. So a log "
                "loss, a deviance, 'nll', 'd2' and the calibration depend on how near its limit a "
                f"prediction stops, and should not be quoted. {remedy(validation)}"
            )
    return None


def remedy(validation: Validation) -> str:
    """Only what the procedure accepts: ``ridge`` goes with neither a search nor a penalty."""
    procedure = validation.procedure
    candidates = procedure.candidates.values() if isinstance(procedure, BestOf) else [procedure]
    if validation.full_fit.penalty is not None:
        cure = "let the penalty cover that term, with a lambda above zero and no keep"
    elif any(isinstance(own, Selected) for own in candidates):
        cure = "use a penalty such as ridge=1 in place of select"
    else:
        cure = "pass a penalty such as ridge=1"
    return f"For a finite fit, merge rare levels, drop the term, or {cure}."


def _level_to_blame(validation: Validation, run: Run) -> str:
    """A sentence on a level whose training responses are all at one limit, if there is one."""
    model, splits = validation.full_fit.model, run.predictions.splits
    design, rows = model.design, np.arange(model.n)
    if (is_separated := run.statuses == Status.SEPARATED).any():
        rows = splits.training_rows(int(is_separated.argmax()))
    rows = rows[model.weights[rows] > 0]
    directions = validation.full_fit.family.escape_directions(model.response.y[rows])
    for term in sorted(
        (own for own in design.terms if own and design.is_categorical(own)), key=len
    ):
        cells = cells_of(model, term)[rows]
        sizes = np.bincount(cells)
        is_unanimous = np.abs(np.bincount(cells, directions)) == sizes
        if (sizes := sizes * is_unanimous).any():
            row = int(rows[cells == sizes.argmax()][0])
            columns = frozenset[str]().union(*(design.factors[k].columns for k in term))
            return (
                f"In the term {design.term_name(term)}, every training row at the level of row "
                f"{show(design.index[row])} ({design.describe(columns, row)}) has the response "
                f"{model.response.y[row]:g}. "
            )
    return ""


def _is_at_limit(validation: Validation, run: Run) -> Bools:
    """By entry."""
    means, (low, high) = run.predictions.cases.means, validation.full_fit.family.means
    is_separated = run.statuses[run.predictions.splits.split_of_entry] == Status.SEPARATED
    return (np.minimum(means - low, high - means) < _AT_LIMIT) & is_separated


def _share_at_limit(validation: Validation, run: Run) -> str:
    """A sentence on how much of the error comes from held-out rows at their limit."""
    is_at_limit = _is_at_limit(validation, run)
    count, losses = int(is_at_limit.sum()), np.abs(run.losses)
    if run.assessment.weights is not None:
        losses = times_weights(losses, run.assessment.weights)
    if not count:
        return "No held-out prediction is at a limit. "
    subject = f"{plural(count, 'held-out prediction')} {'is' if count == 1 else 'are'} at a limit"
    metric = validation.settings.metric
    if not validation.contributions.is_by_row or metric.direction != -1:  # no sum of rows' errors
        return f"{subject}. "
    share = losses[is_at_limit].sum() / (np.nansum(losses) or 1)
    return f"{subject}, making up {share:.1%} of the error. "
