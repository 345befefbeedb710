"""Codes a response as R's ``glm`` does, and checks it against the family."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.wording import counted, listed, plural
from cvglm._data.columns import Factor, numbers
from cvglm._families import Family
from cvglm._formula import Design
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True)
class Response:
    y: Floats
    trials: Floats | None = None  # of cbind(successes, failures)
    success: Any = None  # the level that is coded 1


def code_response(value: Any, design: Design, family: Family) -> Response:
    name = design.response_name
    if isinstance(value, Factor):
        return _from_levels(value, name, family)
    y = _successes_and_failures(numbers(value), design, family)
    if y.ndim == 2 and y.shape[1] > 1:
        if y.shape[1] != 2 or not family.is_binomial:
            raise CVGLMError(
                f"The response {name} has {y.shape[1]} columns. It must have one, or be "
                "cbind(successes, failures) with family='binomial'."
            )
        if (y < 0).any():
            rows = counted("row", design.index[(y < 0).any(axis=1)])
            raise CVGLMError(
                f"The response {name} has negative counts at {rows}. Correct or drop them."
            )
        trials = y.sum(axis=1)
        return Response(y[:, 0] / np.where(trials > 0, trials, 1), trials)
    y = y.reshape(-1)
    outside = ~family.variance.accepts(y)
    if outside.any():
        remedy = (
            "Code it as 0 and 1, or write factor(y) or cbind(successes, failures)."
            if family.is_binomial
            else "Choose a family that allows these values, or drop the rows."
        )
        raise CVGLMError(
            f"The {family.name} family needs a response that is {family.variance.responses}, but "
            f"{name} is {listed(np.unique(y[outside]), 3)} at "
            f"{counted('row', design.index[outside])}. {remedy}"
        )
    is_binary = family.is_binomial and np.all((y == 0) | (y == 1))
    return Response(y, success=1 if is_binary else None)


def _successes_and_failures(y: Floats, design: Design, family: Family) -> Floats:
    """statsmodels writes ``cbind(s, f)`` as ``s + f``, a sum that R would refuse."""
    response = design.response
    is_sum = response.node.kind == "chain" and response.node.value == ("+",)
    if (
        family.is_binomial
        and is_sum
        and y.max() > 1
        and all(a.is_rows and not a.learning for a in response.arguments)
    ):
        return np.column_stack([numbers(design.evaluate(part)) for part in response.arguments])
    return y


def _from_levels(factor: Factor, name: str, family: Family) -> Response:
    if factor.kind == "logical":
        y = numbers(factor)
        if not family.variance.accepts(y).all():
            raise CVGLMError(f"The response {name} is logical, which needs family='binomial'.")
        return Response(y, success=True)
    factor = factor.without_unused()
    levels = f"{plural(len(factor.levels), 'level')} ({listed(factor.levels)})"
    if not family.is_binomial:
        raise CVGLMError(
            f"The response {name} is not numeric: it has {levels}. The {family.name} family "
            "needs numbers; for two levels pass family='binomial'."
        )
    if len(factor.levels) != 2:
        raise CVGLMError(
            f"A binomial response needs two levels, but {name} has {levels}. "
            f"To model one level against the rest, write I({name} == {listed(factor.levels[-1:])})."
        )
    return Response(factor.codes.astype(float), success=factor.levels[1])
