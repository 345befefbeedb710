"""A formula, family, weights, offset and penalty, bound to rows of data."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arguments import is_number
from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.wording import counted, listed, show
from cvglm._data.columns import missing
from cvglm._data.frame import Frame
from cvglm._families import Family, resolve_family
from cvglm._formula import Coding, Design, Expression, Scope, read_formula
from cvglm._glm.problem import Problem
from cvglm._procedures.response import Response, code_response
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True)
class Model:
    design: Design
    family: Family
    ridge: float
    prior_weights: Floats
    offset: Floats  # apart from the formula's own
    held: list[Any]  # see Frame.held
    # The frame's rows that a fit's subset= left out. They are not counted as incomplete.
    outside_subset: Bools | None = None

    @property
    def n(self) -> int:
        return len(self.design.index)

    @cached_property
    def response(self) -> Response:
        return code_response(self.design.values[self.design.response], self.design, self.family)

    @cached_property
    def weights(self) -> Floats:
        return self._weights(self.response)

    def _weights(self, response: Response) -> Floats:
        return (
            self.prior_weights if response.trials is None else self.prior_weights * response.trials
        )

    def incomplete(self) -> Bools:
        return self.design.incomplete() | np.isnan(self.prior_weights) | np.isnan(self.offset)

    def restricted(self, rows: Bools) -> "Model":
        """The model on these rows, which must be complete, after checking their values."""
        if rows.sum() < 2:
            gaps = {key: int(missing(column).sum()) for key, column in self.design.columns.items()}
            worst = sorted((key for key in gaps if gaps[key]), key=lambda key: -gaps[key])
            raise CVGLMError(
                f"Too few rows to cross-validate: {rows.sum()} complete of {len(rows):,}."
                + (
                    f" Values are missing in {listed(worst)}; leave out the emptiest."
                    if worst
                    else ""
                )
            )
        model = self.on_rows(rows)
        if (model.prior_weights < 0).any():
            negative = counted("row", model.design.index[model.prior_weights < 0])
            raise CVGLMError(f"weights are negative at {negative}. They must be zero or more.")
        if np.count_nonzero(model.weights) < 2:
            raise CVGLMError("Too few rows to cross-validate: two or more need positive weights.")
        return model

    def on_rows(self, rows: Bools | Ints) -> "Model":
        """The model on these rows: a mask, or positions that may repeat."""
        kept = slice(None) if rows.dtype == bool and rows.all() else rows
        return replace(
            self,
            design=self.design.restricted(rows),
            prior_weights=self.prior_weights[kept],
            offset=self.offset[kept],
        )

    def problem(
        self,
        training: Bools | None = None,
        moving: set[Expression] | None = None,
        *,
        as_written: bool = False,
    ) -> tuple[Problem, Coding]:
        """Arrays for all rows. See ``Design.matrices``."""
        matrices = self.design.matrices(training, moving, any_basis=not (as_written or self.ridge))
        response = self.response
        if matrices.response is not self.design.values[self.design.response]:
            response = code_response(matrices.response, self.design, self.family)
        penalty = np.full(matrices.X.shape[1], self.ridge)
        intercept = matrices.coding.intercept
        if intercept is not None:
            penalty[intercept] = 0
        offset = self.offset + matrices.offset if self.design.offsets else self.offset
        problem = Problem(
            matrices.X, response.y, self._weights(response), offset, penalty, self.family, intercept
        )
        return problem, matrices.coding


def read_model(
    frame: Frame,
    scope: Scope,
    formula: str,
    family: Any = "gaussian",
    weights: Any = None,
    offset: Any = None,
    ridge: Any = 0.0,
    not_predictors: Collection[str] = (),
) -> Model:
    """The model on all of the frame's rows, incomplete ones too."""
    ridge = 0.0 if ridge is None else ridge
    if not is_number(ridge) or not 0 <= ridge < np.inf:
        raise CVGLMError(f"ridge must be a number, zero or more, not {show(ridge)}.")
    family = resolve_family(family)
    # A value that numpy would warn about is refused by name, if its row is used.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        design = read_formula(
            formula, frame, scope, not_predictors=not_predictors, is_penalised=ridge > 0
        )
    return Model(
        family=family,
        design=design,
        ridge=float(ridge),
        prior_weights=np.ones(len(frame)) if weights is None else frame.numbers(weights, "weights"),
        offset=np.zeros(len(frame)) if offset is None else frame.numbers(offset, "offset"),
        held=frame.held,
    )
