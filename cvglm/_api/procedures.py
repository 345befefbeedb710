"""From a call's arguments to what is done with a model's training rows."""

from collections.abc import Mapping
from typing import Any

from cvglm._api.arguments import Call
from cvglm._api.selecting import read_selector
from cvglm._common.arrays import Bools
from cvglm._procedures.model import Model
from cvglm._procedures.plain import Plain
from cvglm._procedures.procedure import Procedure
from cvglm._procedures.selection.selected import Selected

PROCEDURE_OPTIONS = ("select",)  # a candidate may set its own


def procedure_of(call: Call, model: Model, rows: Bools, own: Mapping[str, Any]) -> Procedure:
    """``model`` is on the ``rows`` of the data, and ``own`` has a candidate's own options."""
    select = own.get("select", call.given["select"])
    if select is None:
        return Plain(model)
    return Selected(model, read_selector(call, select, model, rows))
