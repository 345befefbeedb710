"""Predictions at new rows, and the table of their intervals."""

from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import is_number
from cvglm._common.arrays import Floats
from cvglm._common.coded import row_sizes
from cvglm._common.wording import counted, show, warn
from cvglm._data.frame import Frame
from cvglm._procedures.new_rows import Equation, as_new_table, check_determined, new_offset
from cvglm._validation.conformal import prediction_limits
from cvglm._validation.outcome import Validation
from cvglm.exceptions import CVGLMError


def predict_new_rows(validation: Validation, new: Any, interval: Any) -> Any:
    if interval is not None and not (is_number(interval) and 0 < interval < 1):
        raise CVGLMError(
            f"interval must be a level between 0 and 1, such as 0.9, not {show(interval)}."
        )
    table = as_new_table(validation.full_fit.model, new)
    if table is None:
        raise CVGLMError(
            "new must be a table, a dict or a Series with the formula's variables by name, not "
            f"{type(new).__name__}."
        )
    frame = Frame(table)
    means = _means(validation, frame)
    if interval is None:
        return pd.Series(means, index=frame.index, name="prediction")
    low, high = prediction_limits(validation, frame, means, float(interval))
    return pd.DataFrame({"prediction": means, "low": low, "high": high}, index=frame.index)


def _means(validation: Validation, frame: Frame) -> Floats:
    """From the fit on all rows. A row that lacks a value gets NaN."""
    whole = validation.procedure.fit_all_rows(validation.draw.repeats[0])
    equation, family = Equation(whole.model, whole.fit), whole.fit.family
    X, offset = equation.columns(frame, refuses_unseen=True)
    if (is_infinite := np.isinf(row_sizes(X))).any():
        raise CVGLMError(
            f"Cannot predict {counted('row', frame.index[is_infinite])}, where a term of the "
            "formula is infinite. Drop those rows or correct the values."
        )
    check_determined(whole.fit.basis, X, frame)
    eta = equation.predictor(X, offset + new_offset(whole.model, frame))
    if (is_invalid := (eta < family.domain[0]) | (eta > family.domain[1])).any():
        warn(
            f"The prediction is not a valid {family.name} mean at "
            f"{counted('row', frame.index[is_invalid])}. A log or logit link keeps predictions in "
            "range."
        )
    return family.predict(eta)
