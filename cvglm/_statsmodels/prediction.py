"""Turns whatever a user passes to ``predict`` into design rows and their offset."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Floats
from cvglm._common.pickling import PickledByValue
from cvglm._common.wording import listed
from cvglm._data.frame import Frame
from cvglm._formula import at_new_rows
from cvglm._glm.basis import Basis
from cvglm._procedures.exposure import check_exposure, log_exposure
from cvglm._procedures.model import Model
from cvglm._procedures.new_rows import as_new_table, check_determined, new_offset, variables
from cvglm.exceptions import CVGLMError


class Rows(NamedTuple):
    X: Floats  # (m, rank): the columns that are not aliased
    offset: Floats  # (m,): the formula's and the argument's together
    labels: pd.Index | None  # None for rows that came as an array


@dataclass(frozen=True)
class Predictor(PickledByValue):
    """What a fit needs, apart from its coefficients, to predict."""

    model: Model
    training: Bools
    basis: Basis
    column_names: list[str]  # of the columns that are not aliased
    fitted: Rows  # the rows of the fit itself

    def rows(self, data: Any, exposure: Any, offset: Any, *, transform: bool = True) -> Rows:
        """``exposure`` and ``offset``, if either is given, replace those of the model."""
        is_replaced = exposure is not None or offset is not None
        if len(self.model.offset_sources) > 1 and (exposure is None) != (offset is None):
            raise CVGLMError(
                "The model has both an offset and an exposure. Pass both, or pass neither to take "
                "them from their columns."
            )
        table = self._as_table(data) if transform and data is not None else None
        with np.errstate(all="ignore"):
            if data is None:
                rows, frame = self._own_rows(is_replaced), None
            elif table is None:
                rows, frame = self._design_rows(data, is_replaced), None
            else:
                frame = Frame(table)
                rows = self._formula_rows(frame, is_replaced)
            if frame is None:
                index = pd.RangeIndex(len(rows.X)) if rows.labels is None else rows.labels
                frame = Frame(pd.DataFrame(index=index))
            return rows._replace(offset=rows.offset + self._given(frame, exposure, offset))

    def _as_table(self, data: Any) -> Any:
        """Data that name the formula's variables, as a table. None for rows of design columns."""
        is_design_row = isinstance(data, pd.Series) and set(data.index) == set(self.column_names)
        if is_design_row:
            needed = variables(self.model)
            if not needed <= set(data.index) and needed != {data.name}:
                return None
        return as_new_table(self.model, data)

    def _own_rows(self, is_replaced: bool) -> Rows:
        if not is_replaced:
            return self.fitted
        argument = self.model.offset[self.training & (self.model.weights > 0)]
        return self.fitted._replace(offset=self.fitted.offset - argument)

    def _design_rows(self, data: Any, is_replaced: bool) -> Rows:
        names, index = self.column_names, None
        if isinstance(data, pd.Series):
            data = data.to_frame().T
        if isinstance(data, pd.DataFrame):
            data, index = data[names] if set(data) == set(names) else data, data.index
        try:
            X = np.array(data, dtype=float, ndmin=2)
        except (TypeError, ValueError):
            X = np.empty((0, 0))
        X = X.reshape(-1, 1) if len(names) == 1 and np.ndim(data) == 1 else X
        if X.ndim != 2 or X.shape[1] != len(names):
            raise CVGLMError(
                "Predict from a table of the formula's variables, or from an array of numbers "
                f"with one column for each coefficient: {listed(names)}."
            )
        if self.fitted.offset.any() and not is_replaced:
            raise CVGLMError(
                "The model has an offset, and an array of design columns does not hold it. "
                "Pass the whole offset as offset=, which may be 0."
            )
        return Rows(X, np.zeros(len(X)), index)

    def _formula_rows(self, frame: Frame, is_replaced: bool) -> Rows:
        X, offset = at_new_rows(self.model.design, self.training, frame)
        check_determined(self.basis, X, frame)
        if not is_replaced:
            offset = offset + new_offset(self.model, frame)
        return Rows(X[:, self.basis.kept], offset, frame.index)

    def _given(self, frame: Frame, exposure: Any, offset: Any) -> Floats:
        total = _by_row(frame, 0 if offset is None else offset, "offset")
        if exposure is None:
            return total
        total = total + log_exposure(_by_row(frame, exposure, "exposure"), self.model.family)
        check_exposure(total, frame.index)
        return total


def _by_row(frame: Frame, given: Any, what: str) -> Floats:
    """A number for all rows, a column's name, or a vector."""
    is_constant = np.ndim(given) == 0 and not isinstance(given, str)
    return frame.numbers(np.full(len(frame), given) if is_constant else given, what)
