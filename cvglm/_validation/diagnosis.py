"""Errors for splits that have no answer, in the user's own names and labels."""

import numpy as np

from cvglm._common.arrays import Bools
from cvglm._common.wording import counted, show
from cvglm._procedures.model import Model
from cvglm._procedures.procedure import Procedure
from cvglm._splits.splits import Splits
from cvglm._validation.fitting import fit_split
from cvglm.exceptions import CVGLMError


def name_splits(model: Model, splits: Splits, which: Bools) -> str:
    """``all 10 folds``, ``fold 3``, or under leave-one-out ``the fold that holds out row 'b'``."""
    if which.all():
        return f"all {len(which):,} folds" if len(which) > 1 else "the training rows"
    if not splits.is_leave_one_out:
        return counted("fold", splits.labels[which])
    rows = model.design.index[which[splits.split_of_entry]]
    subject = "the fold that holds" if len(rows) == 1 else "the folds that hold"
    return f"{subject} out {counted('row', rows)}"


def name_entries(model: Model, splits: Splits, entries: Bools) -> str:
    """The held-out rows, each named once."""
    return counted("row", model.design.index[np.unique(splits.row_of_entry[entries])])


def failed_fit(model: Model, where: str) -> CVGLMError:
    return CVGLMError(
        f"The fit ({model.family}) found no maximum with valid means on {where}. "
        "Check for extreme outliers, or try another link, fewer terms or a penalty such as ridge=1."
    )


def unseen_rows(procedure: Procedure, splits: Splits, is_unseen: Bools) -> CVGLMError:
    """Names all such rows, and explains the first."""
    entry = int(is_unseen.argmax())
    split = int(splits.split_of_entry[entry])
    fitted, held_out = fit_split(procedure, splits, split)
    model, row = fitted.model, int(held_out[splits.entries(split) == entry][0])
    design, basis = model.design, fitted.fit.basis
    term = _term_with_new_level(model, fitted.training & (model.weights > 0), row)
    if term is not None:
        cause = f"no training row has that {'level' if len(term) == 1 else 'combination'}"
    else:
        escapes = np.flatnonzero(basis.escapes(fitted.problem.X[[row]])[0])
        if not len(escapes):
            return CVGLMError("No row is left to score: each is one that some fold cannot predict.")
        term = fitted.coding.term_of(basis.aliased[escapes[0]])
        cause = "the training rows say nothing about its effect"
        cause += " (the row has leverage one)" * splits.is_partition
    remedy = "Merge rare levels or drop the term, or pass unseen='skip' to leave such rows out."
    if is_unseen.all():
        remedy = "Too few rows share each value: use fewer terms, or leave out identifiers."
    if splits.time_of_row is not None:
        remedy += " A later first origin, or a longer window, gives each split more to go by."
    columns = frozenset[str]().union(*(design.factors[place].columns for place in term))
    candidate = "" if fitted.choice is None else f" by {show(fitted.choice)}"
    return CVGLMError(
        f"Cannot predict {name_entries(procedure.model, splits, is_unseen)} when held out"
        f"{candidate}. In the term {design.term_name(term)}, at row {show(design.index[row])} "
        f"{design.describe(columns, row)}, and {cause}. {remedy}"
    )


def _term_with_new_level(model: Model, training: Bools, row: int) -> tuple[int, ...] | None:
    design = model.design
    for term in sorted(filter(design.is_categorical, design.terms), key=len):
        codes = [design.values[design.factors[place]].codes for place in term]
        if not (training & np.all([code == code[row] for code in codes], axis=0)).any():
            return term
    return None
