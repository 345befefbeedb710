"""A formula, family, weights, offset and penalty, bound to rows of data."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ._columns import missing
from ._errors import CVGLMError, counted, is_number, listed, show
from ._families import Family, resolve_family
from ._fitted import arguments_of_fitted, scope_of_fitted
from ._formula import Coding, Design, Expression, Scope, read_formula
from ._frame import Frame
from ._response import Response, code_response
from ._solvers.problem import Problem
from ._types import Bools, Floats


@dataclass(frozen=True)
class Model:
    design: Design
    family: Family
    ridge: float
    prior_weights: Floats
    offset: Floats  # apart from the formula's own
    held: list[Any]  # see Frame.held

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
        kept = slice(None) if rows.all() else rows
        model = replace(
            self,
            design=self.design.restricted(rows),
            prior_weights=self.prior_weights[kept],
            offset=self.offset[kept],
        )
        if (model.prior_weights < 0).any():
            negative = counted("row", model.design.index[model.prior_weights < 0])
            raise CVGLMError(f"weights are negative at {negative}. They must be zero or more.")
        if np.count_nonzero(model.weights) < 2:
            raise CVGLMError("Too few rows to cross-validate: two or more need positive weights.")
        return model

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
    formula: Any,
    family: Any = "gaussian",
    weights: Any = None,
    offset: Any = None,
    ridge: Any = 0.0,
) -> Model:
    """The model on all of the frame's rows, incomplete ones too."""
    if not isinstance(formula, str):
        scope = scope_of_fitted(formula, scope)
        formula, family, weights, offset = arguments_of_fitted(
            formula, frame, family, weights, offset
        )
    ridge = 0.0 if ridge is None else ridge
    if not is_number(ridge) or not 0 <= ridge < np.inf:
        raise CVGLMError(f"ridge must be a number, zero or more, not {show(ridge)}.")
    family = resolve_family(family)
    # A value that numpy would warn about is refused by name, if its row is used.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        design = read_formula(formula, frame, scope)
    return Model(
        family=family,
        design=design,
        ridge=float(ridge),
        prior_weights=np.ones(len(frame)) if weights is None else frame.numbers(weights, "weights"),
        offset=np.zeros(len(frame)) if offset is None else frame.numbers(offset, "offset"),
        held=frame.held,
    )
