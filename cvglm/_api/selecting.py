"""Reads ``select=``."""

import re
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from cvglm._api.arguments import Call
from cvglm._common.arrays import Bools
from cvglm._common.wording import show
from cvglm._formula import Scope, frozen
from cvglm._procedures.model import Model
from cvglm._procedures.selection.options import BestSubset, Search, Stepwise
from cvglm._procedures.selection.plan import Plan
from cvglm._procedures.selection.rule import OwnRule
from cvglm._procedures.selection.search import TermSearch
from cvglm._procedures.selection.selector import Selector
from cvglm.exceptions import CVGLMError


def read_selector(call: Call, select: Any, model: Model, rows: Bools) -> Selector:
    """``model`` is on the ``rows`` of the call's data."""
    if isinstance(select, Stepwise | BestSubset):
        return term_search(call, select, None if select.size is None else [select.size], model)
    if isinstance(select, type) or not callable(select):
        raise CVGLMError(
            "select must be a search, such as Stepwise('backward') or BestSubset('bic'), or a "
            f"function from the training rows to a formula, not {show(select)}."
        )
    table = call.frame.as_pandas().iloc[rows].copy()
    not_predictors = [*call.not_predictors, *filter(None, [model.offset_sources.get("exposure")])]
    return OwnRule(model, frozen(select), table, _names_for_rule(call, model), not_predictors)


def term_search(
    call: Call, search: Search, sizes: Sequence[int] | None, model: Model
) -> TermSearch:
    if model.design.is_penalised:
        raise CVGLMError(
            "A search among terms cannot be combined with a penalty, since a penalised fit has "
            "neither R's AIC nor the least deviance. Use one or the other: the lasso also selects."
        )
    return TermSearch(model, Plan.of(search, sizes, model, is_naive=call.settings.is_naive))


def _names_for_rule(call: Call, model: Model) -> Scope:
    """A result calls the function again later, and cannot keep all of the caller's variables."""
    words = set(re.findall(r"\w+", model.design.formula))
    is_explicit = call.given["context"] is not None
    return {
        name: frozen(value)
        for name, value in list(call.scope.items())
        if is_explicit or name in words or isinstance(value, ModuleType)
    }
