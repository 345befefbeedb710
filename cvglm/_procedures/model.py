"""A formula, family, weights, offset and penalty, bound to rows of data."""

import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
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
from cvglm._procedures.exposure import check_exposure, log_exposure
from cvglm._procedures.response import Response, code_response, with_sum_as_counts
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True)
class Model:
    """All that is needed to fit a GLM on any of its rows. NaN in a vector marks a missing value."""

    design: Design
    family: Family
    ridge: float
    prior_weights: Floats  # (n,)
    offset: Floats  # (n,), with the log of the exposure, apart from the formula's own
    # Which of "offset" and "exposure" were given, each with its column's name or None for a vector.
    offset_sources: dict[str, str | None] = field(default_factory=dict)
    # The frame's rows that a fit's subset= left out. They are not counted as incomplete.
    outside_subset: Bools | None = None
    # The level that is coded 1. It is kept, since some of the rows may show only one level.
    success: Any = None
    score_weights: Floats | None = None  # (n,): each row's weight in the metrics, not in the fit

    @property
    def n(self) -> int:
        return len(self.design.index)

    @cached_property
    def response(self) -> Response:
        value = self.design.values[self.design.response]
        return code_response(value, self.design, self.family, self.success)

    @cached_property
    def weights(self) -> Floats:
        """The prior weights, times the number of trials where the response counts them."""
        return self._weights(self.response)

    def _weights(self, response: Response) -> Floats:
        return (
            self.prior_weights if response.trials is None else self.prior_weights * response.trials
        )

    def incomplete(self) -> Bools:
        """The rows that lack a value that the model uses."""
        rows = self.design.incomplete() | np.isnan(self.prior_weights) | np.isnan(self.offset)
        return rows if self.score_weights is None else rows | np.isnan(self.score_weights)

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
        check_exposure(model.offset, model.design.index)
        if np.count_nonzero(model.weights) < 2:
            raise CVGLMError("Too few rows to cross-validate: two or more need positive weights.")
        if model.design.response.learning:  # the levels of cut(y, 2) change with the rows
            return model
        return replace(model, success=model.response.success)

    def on_rows(self, rows: Bools | Ints) -> "Model":
        """The model on these rows: a mask, or positions that may repeat."""
        kept = slice(None) if rows.dtype == bool and rows.all() else rows
        return replace(
            self,
            design=self.design.restricted(rows),
            prior_weights=self.prior_weights[kept],
            offset=self.offset[kept],
            score_weights=None if self.score_weights is None else self.score_weights[kept],
            outside_subset=None if self.outside_subset is None else self.outside_subset[kept],
        )

    def problem(
        self,
        training: Bools | None = None,
        relearned: set[Expression] | None = None,
        *,
        as_written: bool = False,
        may_code: bool = False,
    ) -> tuple[Problem, Coding]:
        """Arrays for all rows. See ``Design.matrices``."""
        matrices = self.design.matrices(
            training,
            relearned,
            any_basis=not (as_written or self.design.is_penalised),
            may_code=may_code,
        )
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
    exposure: Any = None,
) -> Model:
    """The model on all of the frame's rows, incomplete ones too."""
    ridge, family = _read_ridge(ridge), resolve_family(family)
    if isinstance(exposure, str):
        not_predictors = [*not_predictors, exposure]
    # A value that numpy would warn about is refused by name, if its row is used.
    with np.errstate(all="ignore"):
        design = read_formula(
            formula, frame, scope, not_predictors=not_predictors, is_penalised=ridge > 0
        )
    parts = {"offset": offset, "exposure": exposure}
    total = np.zeros(len(frame)) if offset is None else frame.numbers(offset, "offset")
    if exposure is not None:
        total = total + log_exposure(frame.numbers(exposure, "exposure"), family)
    return Model(
        family=family,
        design=with_sum_as_counts(design) if family.is_binomial else design,
        ridge=ridge,
        prior_weights=np.ones(len(frame)) if weights is None else frame.numbers(weights, "weights"),
        offset=total,
        offset_sources={
            what: frame.find(given) if isinstance(given, str) else None
            for what, given in parts.items()
            if given is not None
        },
    )


def _read_ridge(ridge: Any) -> float:
    if ridge is None:
        return 0.0
    if isinstance(ridge, int) and abs(ridge) > sys.float_info.max:
        raise CVGLMError("ridge is too large for a float. It must be from 0 to 1e308.")
    if not is_number(ridge) or not 0 <= ridge < np.inf:
        raise CVGLMError(f"ridge must be a number, zero or more, not {show(ridge)}.")
    return float(ridge)
