"""What a fitted model needs of rows that it has not seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Floats
from cvglm._common.coded import Matrix, row_sizes
from cvglm._common.wording import counted, show
from cvglm._data.frame import Frame
from cvglm._formula import Expression, at_new_rows
from cvglm._glm.basis import Basis
from cvglm._glm.coded_basis import CodedBasis
from cvglm._glm.problem import Problem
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

    def columns(
        self, frame: Frame, part: slice = slice(None), *, refuses_unseen: bool
    ) -> tuple[Matrix, Floats]:
        """The (m, p) design at new rows, and the formula's offset. See ``at_new_rows``."""
        model = self.model
        return at_new_rows(
            model.design,
            np.ones(model.n, dtype=bool) if self.training is None else self.training,
            frame,
            self.relearned,
            any_basis=not model.design.is_penalised,
            as_codes=isinstance(self.fit.basis, CodedBasis),
            refuses_unseen=refuses_unseen,
            part=part,
        )

    def predictor(self, X: Matrix, offset: Floats) -> Floats:
        """(m,): NaN at a row that is incomplete, or whose prediction the fit leaves open."""
        if not len(X):
            return offset
        unused = np.zeros(len(X))
        problem = Problem(X, unused, unused, offset, np.zeros(X.shape[1]), self.fit.family, None)
        is_open = np.isnan(row_sizes(X)) | np.isnan(offset) | self.fit.basis.unseen(X)
        return np.where(is_open, np.nan, self.fit.predictor(problem))

    def coordinates(self, X: Floats, whitening: Floats) -> Floats:
        """(p, m): new rows as ``Anchor.Z`` has the fit's own."""
        Z = (self.fit.finite or self.fit).basis.apply(X) @ whitening
        Z[self.fit.directions(X) != 0] = 0  # no displacement brings a row back from its limit
        return Z.T


def variables(model: Model) -> set[str]:
    """The columns that the right side of the formula reads."""
    design = model.design
    return {key for e in [*design.factors, *design.offsets] for key in e.columns}


def as_new_table(model: Model, data: Any) -> Any:
    """Data that name the formula's variables, as a table. None for anything else."""
    if isinstance(data, pd.Series):
        if variables(model) == {data.name} and data.name not in data.index:
            return data.to_frame()
        row = pd.DataFrame([data.tolist()], columns=data.index)
        return row if data.name is None else row.set_axis([data.name])
    if isinstance(data, Mapping):
        is_one_row = all(np.ndim(value) == 0 for value in data.values())
        return pd.DataFrame([dict(data)]) if is_one_row else data
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        return pd.DataFrame(data)
    has_fields = isinstance(data, np.ndarray) and data.dtype.names
    return data if has_fields or hasattr(data, "columns") else None


def new_offset(model: Model, frame: Frame) -> Floats:
    """(m,): the offset and the log of the exposure, from the columns that those arguments named."""
    total = np.zeros(len(frame))
    # A statsmodels model brings an offset with no word on where it came from.
    for what, column in (model.offset_sources or {"offset or exposure": None}).items():
        if column is not None and column in frame:
            values = frame.numbers(column, what)
            total += log_exposure(values, model.family) if what == "exposure" else values
        elif model.offset.any():
            remedy = "Give it to cv_glm as a column's name, beside a formula as text"
            if column is not None:
                remedy = f"Give the new data the column {show(column)}"
            raise CVGLMError(
                f"The model was fitted with an {what}, which new rows need too. {remedy}. "
                "fit.predict also takes it as offset= or exposure=, where offset=0 leaves it out."
            )
    check_exposure(total, frame.index)
    return total


def check_determined(basis: Basis, X: Matrix, frame: Frame) -> None:
    """Refuse the complete rows whose prediction the fit's own rows leave open."""
    is_open = basis.unseen(X) & ~np.isnan(row_sizes(X))
    if is_open.any():
        raise CVGLMError(
            f"Cannot predict {counted('row', frame.index[is_open])}. The fit has aliased "
            "columns, and its rows say nothing about such a combination of values, as with an "
            "empty cell of an interaction. Drop those rows, or fit fewer terms."
        )
