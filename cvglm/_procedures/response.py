"""Codes a response as R's ``glm`` does, and checks it against the family."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.wording import counted, listed, plural
from cvglm._data.columns import Factor, numbers
from cvglm._families import Family
from cvglm._formula import Design
from cvglm.exceptions import CVGLMError

_ROUNDING = 1e-6  # how far from one p + (1 - p) may fall, in single precision or from a file


@dataclass(frozen=True)
class Response:
    y: Floats  # (n,), a proportion for a binomial family
    trials: Floats | None = None  # (n,), of cbind(successes, failures)
    success: Any = None  # the level that is coded 1


def code_response(value: Any, design: Design, family: Family, success: Any = None) -> Response:
    """``value`` is the left side of the formula, evaluated on the design's complete rows.

    ``success`` is a factor's level to code as 1, if that was settled on more rows than these.
    """
    name = design.response_name
    if isinstance(value, Factor) and success is not None:
        is_success = [level == success for level in value.levels]
        return Response(value.by_level(is_success, False).astype(float), success=success)
    if isinstance(value, Factor):
        return _from_levels(value, name, family)
    y = numbers(value)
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


def with_sum_as_counts(design: Design) -> Design:
    """Read the binomial response ``s + f`` as statsmodels does: as ``cbind(s, f)``.

    R adds the two. That has no use if some sum is above one, or if every sum is one. What is left
    makes sense both ways, and is refused. This is settled once, on all rows, so that the formula
    cannot change its meaning from one set of rows to another.
    """
    response = design.response
    is_sum = response.node.kind == "chain" and response.node.value == ("+",)
    if not (is_sum and all(part.is_rows for part in response.arguments)):
        return design
    sums = numbers(design.values[response])
    sums = sums[~np.isnan(sums)]
    if np.all(sums <= 1) and np.any(sums < 1 - _ROUNDING):
        first, second = (part.node.span.text for part in response.arguments)
        raise response.node.span.error(
            f"The response {design.response_name} is never above 1, so it has two meanings. "
            f"For successes and failures write cbind({first}, {second}), and for their sum write "
            f"I({design.response_name})."
        )
    counts = replace(response, function=_side_by_side, is_affine=False)
    values = {e: value for e, value in design.values.items() if e is not response}
    return replace(design, response=counts, values={counts: design.evaluate(counts), **values})


def _side_by_side(successes: Any, failures: Any) -> Floats:
    return np.column_stack([numbers(successes), numbers(failures)])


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
