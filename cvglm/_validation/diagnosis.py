"""Errors for splits that have no answer, in the user's own names and labels."""

import numpy as np

from cvglm._common.arrays import Bools, Ints
from cvglm._common.wording import counted, show
from cvglm._glm.shortcuts.identical import representatives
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
    design = model.design
    term = _term_with_new_level(model, fitted.training & (model.weights > 0), row)
    if term is not None:
        cause = f"no training row has that {'level' if len(term) == 1 else 'combination'}"
    else:
        if (term := fitted.undetermined_term(row)) is None:
            return CVGLMError("No row is left to score: each is one that some fold cannot predict.")
        cause = "the training rows say nothing about its effect"
        cause += " (the row has leverage one)" * splits.is_partition
    remedy = "Merge rare levels or drop the term, or pass unseen='skip' to leave such rows out."
    if is_unseen.all():
        remedy = "Too few rows share each value: use fewer terms, or leave out identifiers."
    if is_unseen.all() and _has_shared_levels(model, term):  # as with the groups, or the times
        remedy = "Its levels are held out whole, so their effects are never known. Drop the term, "
        remedy += (
            "or use a number in its place, for a trend."
            if splits.time_of_row is not None
            else "or to predict new rows of the same levels, split by strata= and not by groups."
        )
    elif splits.time_of_row is not None:
        remedy += " A later first origin, or a longer window, gives each split more to go by."
    columns = frozenset[str]().union(*(design.factors[place].columns for place in term))
    candidate = "" if fitted.choice is None else f" by {show(fitted.choice)}"
    return CVGLMError(
        f"Cannot predict {name_entries(procedure.model, splits, is_unseen)} when held out"
        f"{candidate}. In the term {design.term_name(term)}, at row {show(design.index[row])} "
        f"{design.describe(columns, row)}, and {cause}. {remedy}"
    )


def _has_shared_levels(model: Model, term: tuple[int, ...]) -> bool:
    """Whether it is a factor with two rows or more to a level on average, so no identifier."""
    design = model.design
    return design.is_categorical(term) and 2 * len(np.unique(cells_of(model, term))) <= model.n


def cells_of(model: Model, term: tuple[int, ...]) -> Ints:
    """(n,): a number for each level, or combination of levels, of a categorical term."""
    design = model.design
    return representatives([design.values[design.factors[place]].codes for place in term])


def _term_with_new_level(model: Model, training: Bools, row: int) -> tuple[int, ...] | None:
    design = model.design
    for term in sorted(filter(design.is_categorical, design.terms), key=len):
        codes = [design.values[design.factors[place]].codes for place in term]
        if not (training & np.all([code == code[row] for code in codes], axis=0)).any():
            return term
    return None
