"""Errors for folds that have no answer, in the user's own names and labels."""

import numpy as np

from cvglm._common.arrays import Bools
from cvglm._common.wording import counted, plural, show
from cvglm._glm.basis import find_basis
from cvglm._procedures.model import Model
from cvglm._splits.partition import Partition
from cvglm._splits.scheme import Folds
from cvglm.exceptions import CVGLMError


def name_folds(model: Model, folds: Folds, which: Bools) -> str:
    """``all 10 folds``, ``fold 3``, or under leave-one-out ``the fold without row 'b'``."""
    if which.all():
        return f"all {len(which):,} folds"
    if not folds.partition.is_leave_one_out:
        return counted("fold", folds.labels[which])
    rows = model.design.index[which[folds.partition.fold_of_row]]
    subject = "the fold that holds" if len(rows) == 1 else "the folds that hold"
    return f"{subject} out {counted('row', rows)}"


def failed_fit(model: Model, where: str) -> CVGLMError:
    return CVGLMError(
        f"The fit ({model.family}) found no maximum with valid means on {where}. "
        "Check for extreme outliers, or try another link, fewer terms or a penalty such as ridge=1."
    )


def too_few_rows(model: Model, partition: Partition, columns: int) -> CVGLMError:
    return CVGLMError(
        f"Too few rows: each fold trains on at most {model.n - partition.sizes.min()} of the "
        f"{model.n} complete rows, which cannot determine {plural(columns, 'coefficient')}. "
        "Use fewer terms or a larger K, or a penalty such as ridge=1."
    )


def unseen_rows(model: Model, folds: Folds, unseen: Bools) -> CVGLMError:
    design, row = model.design, int(unseen.argmax())
    training = folds.partition.fold_of_row != folds.partition.fold_of_row[row]
    term = _term_with_new_level(model, training & (model.weights > 0), row)
    cause = (
        "no training row has that level"
        if term and len(term) == 1
        else "no training row has that combination"
    )
    if term is None:
        problem, coding = model.problem(training)
        basis = find_basis(problem, model.weights * training)
        escapes = np.flatnonzero(basis.escapes(problem.X[[row]])[0])
        if not len(escapes):
            return CVGLMError("No row is left to score: each is one that some fold cannot predict.")
        term = coding.term_of(basis.aliased[escapes[0]])
        cause = "the training rows say nothing about its effect (the row has leverage one)"
    columns = frozenset[str]().union(*(design.factors[place].columns for place in term))
    remedy = (
        "Too few rows share each value: use fewer terms, or leave out identifiers."
        if unseen.all()
        else "Merge rare levels or drop the term, or pass unseen='skip' to leave such rows out."
    )
    return CVGLMError(
        f"Cannot predict {counted('row', design.index[unseen])} when held out. In the term "
        f"{design.term_name(term)}, at row {show(design.index[row])} "
        f"{design.describe(columns, row)}, and {cause}. {remedy}"
    )


def _term_with_new_level(model: Model, training: Bools, row: int) -> tuple[int, ...] | None:
    design = model.design
    for term in sorted(filter(design.is_categorical, design.terms), key=len):
        codes = [design.values[design.factors[place]].codes for place in term]
        if not (training & np.all([code == code[row] for code in codes], axis=0)).any():
            return term
    return None
