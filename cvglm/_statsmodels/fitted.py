"""Reads the arguments of ``cv_glm`` off a statsmodels GLM."""

from collections import ChainMap
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Floats
from cvglm._data.frame import Frame
from cvglm._families import Family, resolve_family
from cvglm._formula import Scope
from cvglm._procedures.model import Model, read_model
from cvglm.exceptions import CVGLMError


def model_of_fitted(
    frame: Frame, scope: Scope, fitted: Any, family: Any, weights: Any, offset: Any, ridge: Any
) -> Model:
    """The model that ``fitted`` is, on all of the frame's rows. ``family`` is None if not given."""
    arguments = arguments_of_fitted(fitted, frame, family, weights, offset)
    return read_model(frame, scope_of_fitted(fitted, scope), *arguments, ridge)


def data_of_fitted(fitted: Any) -> Any:
    """A table of the fit's own rows, for a call that gives ``None`` as its data."""
    return getattr(fitted, "model", fitted).data.frame


def arguments_of_fitted(
    fitted: Any, frame: Frame, family: Any, weights: Any, offset: Any
) -> tuple[str, Family, Floats | None, Floats | None]:
    """The formula, family, weights and offset."""
    from statsmodels.genmod.generalized_linear_model import GLM

    model = getattr(fitted, "model", fitted)
    if type(model) is not GLM or not isinstance(getattr(model, "formula", None), str):
        raise CVGLMError(
            "formula must be text such as 'y ~ x', or a statsmodels GLM made from a formula "
            f"with smf.glm, not {type(model).__name__}{' on arrays' * (type(model) is GLM)}."
        )
    results = getattr(fitted, "_results", fitted)
    if (
        "Regularized" in type(results).__name__
        or hasattr(results, "constraints")
        or hasattr(results, "regularized")
    ):
        raise CVGLMError(
            "A penalised or constrained fit cannot stand in for the formula, since each fold would "
            "be fitted without that. Pass the formula, with ridge= for an L2 penalty."
        )
    own = resolve_family(model.family)
    is_default = family is None
    if (
        weights is not None
        or offset is not None
        or not (is_default or resolve_family(family) == own)
    ):
        raise CVGLMError(
            "A fitted model brings its own family, weights and offset. Leave those arguments out, "
            "or pass the formula as text."
        )
    weights = model.var_weights * model.freq_weights
    parts = [
        part
        for part in (getattr(model, "offset", None), getattr(model, "exposure", None))
        if part is not None
    ]
    return (
        model.formula,
        own,
        None if np.all(weights == 1) else _on_frame(weights, model, frame),
        _on_frame(sum(np.asarray(part) for part in parts), model, frame)
        if parts
        else None,  # exposure is logged
    )


def scope_of_fitted(fitted: Any, scope: Scope) -> Scope:
    """The variables that patsy captured when the model was made. They may have changed since."""
    data = getattr(getattr(fitted, "model", fitted), "data", None)
    info = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
    states = [factor.state for factor in getattr(info, "factor_infos", {}).values()]
    return ChainMap(*(state["eval_env"].namespace for state in states), scope)  # type: ignore[arg-type]


def _on_frame(values: Any, model: Any, frame: Frame) -> Floats:
    """The model's values at the frame's rows, with NaN for the rows that it dropped."""
    values = np.asarray(values, dtype=float)
    original = getattr(model.data.frame, "index", None)
    dropped = getattr(model.data, "missing_row_idx", [])
    count = len(values) + len(dropped)
    original = original if isinstance(original, pd.Index) else pd.RangeIndex(count)
    if len(original) == count:
        whole = np.full(count, np.nan)
        whole[np.delete(np.arange(count), dropped)] = values
        series = pd.Series(whole, index=original)
    else:
        series = pd.Series(values, index=model.data.row_labels)
    if series.index.equals(frame.index) or (
        series.index.is_unique and frame.index.isin(series.index).all()
    ):
        return frame.numbers(series, "The fitted model's weights or offset")
    raise CVGLMError(
        "The fitted model's weights or offset belong to other rows than those of data. "
        "Pass the data that it was fitted to."
    )
