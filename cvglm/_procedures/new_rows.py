"""What a fitted model needs of rows that it has not seen."""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._common.wording import counted, show
from cvglm._data.frame import Frame
from cvglm._formula import Expression
from cvglm._glm.basis import Basis
from cvglm._glm.single import Fit
from cvglm._procedures.exposure import check_exposure, log_exposure
from cvglm._procedures.model import Model
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True)
class Equation:
    """A fit, and how its columns were made: as ``model.problem(training, relearned)``."""

    model: Model
    fit: Fit
    training: Bools | None = None
    relearned: set[Expression] | None = None


def argument_offset(model: Model, frame: Frame, remedy: str) -> Floats:
    """(m,): the offset and the log of the exposure, from the columns that those arguments named.

    ``remedy`` is the caller's other way to give them.
    """
    total = np.zeros(len(frame))
    # A statsmodels model brings an offset with no word on where it came from.
    for what, column in (model.offset_sources or {"offset or exposure": None}).items():
        if column is not None and column in frame:
            values = frame.numbers(column, what)
            total += log_exposure(values, model.family) if what == "exposure" else values
        elif model.offset.any():
            ending = "" if column is None else f", or give the new data the column {show(column)}"
            raise CVGLMError(
                f"The model was fitted with an {what}, which new rows need too. {remedy}{ending}."
            )
    check_exposure(total, frame.index)
    return total


def check_determined(basis: Basis, X: Floats, frame: Frame) -> None:
    """Refuse the complete rows of ``X`` whose prediction the fit's own rows leave open."""
    is_open = basis.unseen(X) & ~np.isnan(X).any(axis=1)
    if is_open.any():
        raise CVGLMError(
            f"Cannot predict {counted('row', frame.index[is_open])}. The fit has aliased "
            "columns, and its rows say nothing about such a combination of values, as with an "
            "empty cell of an interaction. Drop those rows, or fit fewer terms."
        )
