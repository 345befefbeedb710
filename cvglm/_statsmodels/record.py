"""What a statsmodels model holds: the arrays that it was fitted to, and where they came from.

These arrays are the definition of the model. Its formula and its data may have come to mean
something else since, or may mean something else to cvglm.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Floats, Ints
from cvglm._families import Family, resolve_family
from cvglm._statsmodels.terms import Formula, formula_of
from cvglm.exceptions import CVGLMError

# The classes that are GLMs under another name. A subclass may fit anything, so none is accepted.
_FAMILY_OF_CLASS = {
    "OLS": "gaussian",
    "WLS": "gaussian",
    "GLS": "gaussian",
    "Logit": "binomial",
    "Probit": "binomial(link=probit)",
    "Poisson": "poisson",
    "NegativeBinomial": "negbin",
    "NegativeBinomialP": "negbin",
}
_LEAST_SQUARES = ("OLS", "WLS", "GLS")


@dataclass(frozen=True)
class Record:
    """The fit's n rows and p columns, copied."""

    family: Family
    y: Floats  # (n,), a proportion where there are trials
    trials: Floats  # (n,)
    X: Floats  # (n, p)
    weights: Floats  # (n,), without the trials
    offset: Floats  # (n,), with the logarithm of the exposure
    response_name: str
    column_names: list[str]
    labels: pd.Index | None  # of the rows. Plain numpy arrays have none.
    places: Ints  # (n,): the rows' positions before statsmodels dropped the incomplete ones
    given_count: int  # the number of rows before that
    formula: Formula | None  # None for a model made from arrays
    data: Any  # what the formula was evaluated on, after subset=, as it is today


def read_record(fitted: Any) -> Record:
    """``fitted`` is a statsmodels model, or its results."""
    model = getattr(fitted, "model", fitted)
    kind = _class_name(model)
    if model.endog is None or model.exog is None:
        raise CVGLMError(
            f"This {kind} has no data, as after remove_data(). Fit it again, or pass its formula."
        )
    _refuse_restrictions(fitted)
    y, X = np.array(model.endog, dtype=float), np.array(model.exog, dtype=float, order="F")
    if y.ndim != 1:
        raise CVGLMError(f"This {kind} has {y.shape[1]} responses. Fit one at a time.")
    if not (np.isfinite(y).all() and np.isfinite(X).all()):
        raise CVGLMError(
            f"This {kind} has missing or infinite values in its arrays, or rows with no trials. "
            "Drop those rows, or pass missing='drop', and fit it again."
        )
    dropped = getattr(model.data, "missing_row_idx", [])
    given_count = len(y) + len(dropped)
    formula, response_name = formula_of(model), model.endog_names
    return Record(
        family=_family(model, kind),
        y=y,
        trials=np.ones(len(y)) * (model.n_trials if kind == "GLM" else 1),
        X=X,
        weights=np.ones(len(y)) * _weights(model, kind),
        offset=np.zeros(len(y)) + _offset(model, kind),
        response_name=str(response_name[0] if isinstance(response_name, list) else response_name),
        column_names=[str(name) for name in model.exog_names[: X.shape[1]]],
        labels=model.data.row_labels,
        places=np.delete(np.arange(given_count), dropped),
        given_count=given_count,
        formula=formula,
        data=None if formula is None else _columns_only(model.data.frame, given_count),
    )


def _class_name(model: Any) -> str:
    kind, package = type(model).__name__, type(model).__module__.partition(".")[0]
    if package == "cvglm":
        raise CVGLMError(
            "This is cvglm's own fit, whose columns were learned from all of its rows. "
            "Pass its formula and family instead."
        )
    if package != "statsmodels" or kind not in ("GLM", *_FAMILY_OF_CLASS):
        raise CVGLMError(
            "formula must be text such as 'y ~ x', or a statsmodels GLM, OLS, WLS, Logit, Probit, "
            f"Poisson or NegativeBinomial (and no subclass of one), not {kind}."
        )
    if kind == "GLS" and model.sigma is not None:
        raise CVGLMError(
            "A GLS model with a covariance (sigma) is not a GLM, whose rows are independent. "
            "If sigma is diagonal, fit WLS with weights=1 / sigma."
        )
    return kind


def _refuse_restrictions(fitted: Any) -> None:
    kind = type(fitted).__name__
    if kind.startswith(("Regularized", "L1")) or hasattr(fitted, "regularized"):
        raise CVGLMError(
            "A penalised fit, from fit_regularized, cannot stand in for the formula, since it does "
            "not keep its penalty. Pass the formula, with ridge= for an L2 penalty."
        )
    if hasattr(fitted, "constraints"):
        raise CVGLMError(
            "A constrained fit, from fit_constrained, cannot stand in for the formula. Write the "
            "constraint into the formula: I(a + b) for a = b, or offset(2 * a) for a = 2."
        )


def _family(model: Any, kind: str) -> Family:
    if kind == "GLM":
        family = resolve_family(model.family)
        estimates_dispersion = str(model.scaletype).lower() in ("x2", "dev")
        if estimates_dispersion and family.name in ("binomial", "poisson"):
            return replace(family, name=f"quasi{family.name}")
        return family
    form = getattr(model, "loglike_method", None) or f"nb{getattr(model, 'parameterization', 2):g}"
    if form == "geometric":
        return resolve_family("negative.binomial(1)")
    if form != "nb2":
        raise CVGLMError(
            f"A {kind} model of the form {form} is not a GLM. Only nb2 is, whose variance is "
            "mu + alpha mu^2. For a variance in proportion to the mean, use family='quasipoisson'."
        )
    return resolve_family(_FAMILY_OF_CLASS[kind])


def _weights(model: Any, kind: str) -> Any:
    """Every class stores any keyword that it is given, but only these fit with weights."""
    if kind == "GLM":
        return np.asarray(model.var_weights) * np.asarray(model.freq_weights)
    return np.asarray(model.weights) if kind == "WLS" else 1


def _offset(model: Any, kind: str) -> Any:
    """As with weights, only the parts that this class fits with. The exposure is stored logged."""
    if kind in _LEAST_SQUARES:
        return 0
    names = ["offset"] if kind in ("Logit", "Probit") else ["offset", "exposure"]
    parts = [getattr(model, name, None) for name in names]
    return sum(np.asarray(part, dtype=float) for part in parts if part is not None)


def _columns_only(data: Any, count: int) -> Any:
    """patsy takes a mapping that also holds constants and matrices, which no table can."""
    if not isinstance(data, Mapping):
        return data
    return {name: value for name, value in data.items() if np.shape(value) == (count,)}
