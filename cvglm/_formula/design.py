"""A formula bound to its rows: gives the response, offset and design matrix for any fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.coded import Matrix
from cvglm._common.wording import counted, show
from cvglm._data.columns import Factor, as_pandas, missing, numbers, numeric_text_problem, take
from cvglm._formula.coding import Coding, TermList, code_terms
from cvglm._formula.evaluate.expression import Expression
from cvglm._formula.functions.bases import orthogonal_powers
from cvglm._formula.functions.training import Training
from cvglm._formula.powers import PowerSeries, find_power_series
from cvglm.exceptions import CVGLMError

_EXTREME_SIZE = 1e30  # a product of a few such factors can still be squared


@dataclass(frozen=True)
class Matrices:
    X: Matrix  # (n, p)
    coding: Coding
    response: Any
    offset: Floats  # (n,): the sum of the formula's offset() terms


@dataclass(frozen=True)
class Design:
    """As in R, a "factor" here is any variable of the right side, numbers too, such as ``log(x)``.

    A term is a product of factors, given by their places in ``factors``.
    """

    formula: str
    response: Expression
    factors: list[Expression]
    offsets: list[Expression]
    terms: TermList
    has_intercept: bool
    columns: dict[str, Any]  # private copies of all that the expressions read
    index: pd.Index  # the rows' labels
    values: dict[Expression, Any]  # as learned from all rows
    is_penalised: bool = False  # then a factor of three or more levels has a column for each
    # Under a penalty, the places of those factors. They are found once, on all the complete rows.
    many_levelled: frozenset[int] = frozenset()
    is_checked: bool = False  # its values have passed, so those of any subset need no check

    @cached_property
    def factor_names(self) -> list[str]:
        return [factor.column or factor.node.span.text for factor in self.factors]

    @property
    def response_name(self) -> str:
        return self.response.node.span.text

    def term_name(self, term: tuple[int, ...]) -> str:
        return ":".join(self.factor_names[place] for place in term) or "Intercept"

    def is_categorical(self, term: tuple[int, ...]) -> bool:
        return all(isinstance(self.values[self.factors[place]], Factor) for place in term)

    @cached_property
    def spans_constant(self) -> bool:
        """Whether some combination of the columns is all ones, so that it absorbs any shift."""
        places = {place for term in filter(self.is_categorical, self.terms) for place in term}
        factors = [self.values[self.factors[place]] for place in places]
        return self.has_intercept or (bool(factors) and not any(map(_has_given_matrix, factors)))

    @cached_property
    def power_series(self) -> list[PowerSeries]:
        return find_power_series(self.factors, self.terms) if self.spans_constant else []

    def evaluate(self, expression: Expression) -> Any:
        return expression.evaluate(self.columns, Training())

    @cached_property
    def _not_plainly_finite(self) -> set[Expression]:
        """One quick pass clears most numeric values of both gaps and infinities."""
        return {e for e, value in self.values.items() if not _has_finite_sum(value)}

    def incomplete(self) -> Bools:
        """The rows that lack a value, unlike those where a transform fails."""
        rows = np.zeros(len(self.index), dtype=bool)
        for expression in self._not_plainly_finite:
            absent = missing(self.values[expression])
            if absent.any() and not expression.makes_missing:
                absent &= np.any([missing(self.columns[key]) for key in expression.columns], axis=0)
            rows |= absent
        return rows

    def restricted(self, rows: Bools | Ints) -> "Design":
        """The design that has only these complete rows: a mask, or positions that may repeat."""
        design = replace(self, is_checked=True)
        is_whole = rows.dtype == bool and rows.all()
        if not is_whole:
            columns = {key: take(column, rows) for key, column in self.columns.items()}
            values = {
                e: take(value, rows)
                if e.column is None and not e.learning
                else e.evaluate(columns, Training())
                for e, value in self.values.items()
            }
            design = replace(design, columns=columns, index=self.index[rows], values=values)
        for expression, value in design.values.items():
            if not self.is_checked:
                _refuse_numeric_text(expression, value)
            is_new = expression.learning and not is_whole
            if is_new or (not self.is_checked and expression in self._not_plainly_finite):
                design._check_finite(expression, value, "")
        if not self.is_checked:
            own = {e: ready_to_code(v) for e, v in design.values.items() if _has_contrast(v)}
            design = replace(design, values=design.values | own) if own else design
        if self.is_checked or not self.is_penalised:
            return design
        return replace(design, many_levelled=frozenset(design.coding_on_all_rows().indicators))

    def inputs(self, values: dict[Expression, Any]) -> list[Any]:
        """The factors' values, ready to be coded.

        A subset that has only two of a factor's many levels keeps the others. It would otherwise
        get one column for the two, which a penalty shrinks harder than a column for each. And a
        factor with a contrast keeps all the complete rows' levels, by whose places it is coded.
        """
        inputs = [ready_to_code(values[factor]) for factor in self.factors]
        for place, factor in enumerate(self.factors):
            if self.is_checked and not factor.learning and _has_contrast(self.values[factor]):
                inputs[place] = self.values[factor]
        for place in self.many_levelled:
            if len(inputs[place].levels) <= 2:
                inputs[place] = values[self.factors[place]]
        return inputs

    def _check_finite(self, expression: Expression, value: Any, context: str) -> None:
        text = expression.node.span.text
        if _has_finite_sum(value):
            return
        bad = missing(value) if isinstance(value, Factor) else ~np.isfinite(numbers(value))
        rows = np.flatnonzero(bad.reshape(len(self.index), -1).any(axis=1))
        if len(rows):
            raise expression.node.span.error(
                f"{text} is infinite or undefined at {counted('row', self.index[rows])}{context}, "
                f"where {self.describe(expression.columns, rows[0])}. "
                "Drop such rows, or use a transform that is defined there."
            )

    def describe(self, keys: frozenset[str], row: int) -> str:
        """The values of some columns at a row, for a message."""
        cells = {
            key: np.ravel(as_pandas(take(self.columns[key], [row])))[0] for key in sorted(keys)
        }
        return " and ".join(f"{key} is {show(cell)}" for key, cell in cells.items())

    def matrices(
        self,
        training: Bools | None = None,
        relearned: set[Expression] | None = None,
        *,
        any_basis: bool = False,
        may_code: bool = False,
    ) -> Matrices:
        """Values at all rows, with the ``relearned`` expressions (or all) set by ``training``.

        With ``any_basis`` only the span of the columns matters, so they may be better conditioned.
        With ``may_code``, a design with a large factor is a ``CodedMatrix``.
        """
        values = dict(self.values)
        for expression in values if relearned is None else relearned:
            if training is not None and expression.learning:
                values[expression] = expression.evaluate(self.columns, Training(training))
                context = " when it is learned without a fold"
                self._check_finite(expression, values[expression], context)
        n = len(self.index)
        inputs = self.inputs(values)
        if any_basis:
            for place, columns in self.orthogonalised(self.evaluate, training).items():
                inputs[place] = columns
        coding = self.coding(inputs)
        is_coded = may_code and coding.suits_codes(n) and not any(map(_is_extreme, inputs))
        coding.check_size(n, self.factor_names, is_coded=is_coded)
        X = coding.build_coded(inputs, n) if is_coded else coding.build(inputs, n)
        return Matrices(X, coding, values[self.response], self.total_offset(values, n))

    def orthogonalised(
        self, evaluate: Callable[[Expression], Any], training: Bools | None
    ) -> dict[int, Floats]:
        """By place, orthogonal polynomials to stand in for the factors that are raw powers."""
        columns = {}
        for series in self.power_series:
            x = evaluate(series.base)
            if not isinstance(x, Factor) and numbers(x).ndim == 1:
                basis = orthogonal_powers(Training(training), numbers(x), series.degree)[0]
                for place, exponents in series.exponents.items():
                    columns[place] = basis[:, np.subtract(exponents, 1)]
        return columns

    def coding(self, inputs: list[Any]) -> Coding:
        """How the factors become columns, given their values at the design's rows."""
        return code_terms(
            self.terms,
            self.has_intercept,
            inputs,
            self.factor_names,
            len(self.index),
            is_penalised=self.is_penalised,
        )

    def coding_on_all_rows(self) -> Coding:
        return self.coding(self.inputs(self.values))

    def total_offset(self, values: dict[Expression, Any], n: int) -> Floats:
        offset = np.zeros(n)
        for expression in self.offsets:
            try:
                offset += numbers(values[expression]).reshape(n)
            except ValueError as error:
                raise expression.failure(error) from None
        return offset


def _has_finite_sum(value: Any) -> bool:
    return not isinstance(value, Factor) and bool(np.isfinite(numbers(value).sum()))


def _is_extreme(value: Any) -> bool:
    """Whether some column is too large or small to square. Only a dense design is rescaled."""
    if isinstance(value, Factor):
        return False
    sizes = np.maximum(value.max(axis=0), -value.min(axis=0))
    return bool(np.any((sizes > _EXTREME_SIZE) | ((sizes > 0) & (sizes < 1 / _EXTREME_SIZE))))


def _refuse_numeric_text(expression: Expression, value: Any) -> None:
    is_bare_factor = isinstance(value, Factor) and expression.column is not None
    if is_bare_factor and (problem := numeric_text_problem(value)):
        raise CVGLMError(
            f"Cannot use the column {show(expression.column)}: {problem}. "
            f"If its values are meant as levels, write factor({expression.node.span.text})."
        )


def ready_to_code(value: Any) -> Any:
    """Floats, or a factor without its unused levels, unless a given matrix has rows for them."""
    if not isinstance(value, Factor):
        return numbers(value)
    return value if _has_given_matrix(value) else value.without_unused()


def _has_contrast(value: Any) -> bool:
    return isinstance(value, Factor) and value.contrast is not None


def _has_given_matrix(factor: Factor) -> bool:
    """Such a factor may be coded by the matrix as it is, even in a model with no intercept."""
    return hasattr(factor.contrast, "matrix")
