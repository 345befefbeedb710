"""From a call's arguments to what is done with a model's training rows."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from cvglm._api.arguments import Call
from cvglm._api.selecting import read_selector
from cvglm._common.arrays import Bools
from cvglm._common.wording import show
from cvglm._procedures.model import Model
from cvglm._procedures.penalised import penalised
from cvglm._procedures.penalty import Penalty
from cvglm._procedures.plain import Plain
from cvglm._procedures.procedure import Procedure
from cvglm._procedures.selection.selected import Selected
from cvglm.exceptions import CVGLMError

PROCEDURE_OPTIONS = ("select", "penalty")  # a candidate may set its own


def procedure_of(call: Call, model: Model, rows: Bools, own: Mapping[str, Any]) -> Procedure:
    """``model`` is on the ``rows`` of the data, and ``own`` has a candidate's own options."""
    select = own.get("select", call.given["select"])
    penalty = own.get("penalty", call.given["penalty"])
    if penalty is not None and not isinstance(penalty, Penalty):
        raise CVGLMError(
            f"penalty must be a Penalty, such as Penalty(0.1) for the lasso, not {show(penalty)}."
        )
    fitting = Plain if penalty is None else partial(penalised, penalty=penalty)
    procedure = fitting(model)
    if select is None:
        return procedure
    return Selected(model, read_selector(call, select, procedure.model, rows), fitting=fitting)
