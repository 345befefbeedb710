"""What a name in a formula refers to."""

import builtins
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from cvglm._common.wording import show, suggestion
from cvglm._data.frame import Frame
from cvglm._formula.evaluate.freezing import LIBRARIES
from cvglm._formula.evaluate.scope import Scope
from cvglm._formula.functions.registry import BUILTINS, Builtin
from cvglm._formula.parse.syntax import Node
from cvglm.exceptions import CVGLMError

_RESERVED = {
    "TRUE": True,
    "FALSE": False,
    "True": True,
    "False": False,
    "NULL": None,
    "None": None,
    "Inf": np.inf,
    **dict.fromkeys(["NA", "NA_real_", "NA_integer_", "NA_character_", "NaN"], np.nan),
}
_DEFAULTS = {
    **{name: value for name, value in vars(builtins).items() if name != "format"},  # not R's
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
    "T": True,
    "F": False,
    "pi": np.pi,
    "np": np,
    "pd": pd,
    "contr.treatment": patsy.Treatment,
    "contr.sum": patsy.Sum,
    "contr.helmert": patsy.Helmert,
    "contr.poly": patsy.Poly,
}
_ROW_ORDER = "It depends on other rows, so compute it as a column first."
_SMOOTHERS = "For a smooth term use ns() or bs()."
_DATE_PARTS = "For a part of a date x, write factor(x.dt.month), x.dt.year or the like."
_IMPUTATION = "To fill the gaps in x from each fold's rows, write ifelse(is.na(x), median(x), x)."
_ADVICE = {
    **dict.fromkeys(["months", "quarters", "weekdays", "format", "strftime"], _DATE_PARTS),
    **dict.fromkeys(["day", "wday", "yday", "week", "month", "quarter", "year"], _DATE_PARTS),
    **dict.fromkeys(["impute", "coalesce", "replace_na", "na.aggregate"], _IMPUTATION),
    **dict.fromkeys(["rank", "lag", "lead", "diff", "cumsum", "rev", "sort", "ave"], _ROW_ORDER),
    **dict.fromkeys(["s", "lo", "pspline"], _SMOOTHERS),
}

ABSENT = object()


def variable(name: str, scope: Scope) -> Any:
    """The value of a name that is not a column, or ``ABSENT``."""
    for table in (_RESERVED, scope, _DEFAULTS):
        if name in table:
            return table[name]
    return ABSENT


def function(name: str, scope: Scope) -> Any:
    """What a name means before a bracket: a ``Builtin``, any other callable, or ``ABSENT``.

    A library's function, as ``from numpy import *`` leaves it, yields to R's of the same name.
    """
    own = scope.get(name)
    if callable(own):
        module = "numpy" if isinstance(own, np.ufunc) else getattr(own, "__module__", None) or ""
        if name not in BUILTINS or module.split(".")[0] not in LIBRARIES:
            return own
    if name in BUILTINS:
        return BUILTINS[name]
    return _DEFAULTS[name] if callable(_DEFAULTS.get(name)) else ABSENT


def equivalent(target: Any, call: Node) -> Builtin | None:
    """Our own form of a numpy function that would lose missing values."""
    return BUILTINS["ifelse"] if target is np.where and len(call.value) == 3 else None


def unknown_column(node: Node, frame: Frame) -> CVGLMError:
    name = node.value
    advice = suggestion(name, frame.names)
    span = node.span
    for column in frame.names:  # one such as car-weight, written bare around this name
        around = span.source[max(0, span.end - len(column)) : span.start + len(column)]
        if len(column) > len(name) and column in around and not node.is_quoted:
            advice = f" For the column {show(column)}, write `{column}` in backticks."
    return node.span.error(f"{show(name)} is not a column of the data.{advice}")


def unknown_function(node: Node) -> CVGLMError:
    name = node.value
    advice = f" {_ADVICE[name]}" if name in _ADVICE else suggestion(name, BUILTINS)
    return node.span.error(
        f"The function {show(name)} is not supported, and is not one of yours.{advice}"
    )
