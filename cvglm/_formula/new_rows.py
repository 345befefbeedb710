"""Evaluates a design at rows that it was not made from.

Each call in the formula is evaluated twice: at the design's own rows, and at those with the new
rows after them, which take no part in what it learns. The design's rows must come out the same
both times. So a new row is coded as a held-out row would be, whatever other new rows there are.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._common.coded import Block, CodedMatrix, Matrix
from cvglm._common.wording import listed, show
from cvglm._data.appending import appended
from cvglm._data.columns import Factor, missing, take
from cvglm._data.frame import Frame
from cvglm._formula.design import Design, ready_to_code
from cvglm._formula.evaluate.expression import Expression
from cvglm._formula.evaluate.foreign import Foreign
from cvglm._formula.evaluate.trials import agree
from cvglm._formula.functions.training import Training
from cvglm._formula.memory import check_memory
from cvglm.exceptions import CVGLMError

_SAME_BASIS = 1e-8  # a basis of high degree magnifies the rounding of a longer matrix product
_MOST_TRIED_ALONE = 100  # new rows on which a function of the caller's is also run one at a time


def at_new_rows(
    design: Design,
    training: Bools,
    frame: Frame,
    relearned: set[Expression] | None = None,
    *,
    any_basis: bool = False,
    as_codes: bool = False,
    refuses_unseen: bool = True,
    part: slice = slice(None),
) -> tuple[Matrix, Floats]:
    """The (m, p) matrix and the formula's offset at the m rows of ``frame``, or a ``part``.

    The columns are those that ``Design.matrices`` gives for the same arguments. An incomplete row
    of the matrix is NaN. Without ``refuses_unseen``, so is one with a level that has no column.
    """
    columns = {key: take(column, part) for key, column in _new_columns(design, frame).items()}
    m = len(frame.index[part])
    rows = _Rows(design, training, columns, m)
    from_all = replace(rows, training=np.ones_like(training))
    values = {
        e: (rows if relearned is None or e in relearned else from_all).evaluate_term(e)
        for e in [*design.factors, *design.offsets]
    }
    new = {expression: take(value.joined, rows.new) for expression, value in values.items()}
    is_complete = ~np.any([np.zeros(m, dtype=bool), *map(missing, new.values())], axis=0)
    new = {expression: take(value, is_complete) for expression, value in new.items()}

    fitted = design.inputs({expression: value.old for expression, value in values.items()})
    coding, count = design.coding(fitted), int(is_complete.sum())
    inputs, is_coded = [], is_complete.copy()
    for factor, old in zip(design.factors, fitted, strict=True):
        if not isinstance(old, Factor):
            inputs.append(ready_to_code(new[factor]))
            continue
        inputs.append(coded := _with_fitted_levels(old, new[factor]))
        if not design.is_penalised:  # a penalty predicts a new level as the average one
            is_coded[is_complete] &= coded.codes >= 0
            if refuses_unseen and not (is_seen := np.isin(coded.codes, old.codes[training])).all():
                raise _unseen(factor, take(new[factor], ~is_seen).without_unused().levels)
    if any_basis:
        powers = design.orthogonalised(lambda e: from_all.evaluate(e).joined, rows.joined_training)
        for place, basis in powers.items():
            inputs[place] = basis[rows.new][is_complete]
    offset = np.zeros(m)
    offset[is_complete] = design.total_offset(new, count)
    if as_codes:
        return _with_gaps(coding.build_coded(inputs, count), is_complete, is_coded), offset
    check_memory(m, len(coding.parts))
    X = np.empty((m, len(coding.parts)))
    X[is_complete], X[~is_coded] = coding.build(inputs, count), np.nan
    return X, offset


def _with_gaps(X: CodedMatrix, is_complete: Bools, is_coded: Bools) -> CodedMatrix:
    """From the complete rows to all of them, with NaN in those that are not coded."""

    def at_all_rows(values: Any, absent: float) -> Any:
        spread = np.full((len(is_complete), *values.shape[1:]), absent)
        spread[is_complete] = values
        return spread

    gaps = np.where(is_coded[is_complete], 1.0, np.nan)
    blocks = (
        Block(own.columns, at_all_rows(own.codes, 0), at_all_rows(own.scaled(gaps), np.nan))
        for own in X.blocks
    )
    return CodedMatrix(tuple(blocks), at_all_rows(X.dense, np.nan), X.dense_columns)


def _new_columns(design: Design, frame: Frame) -> dict[str, Any]:
    """By the design's keys. A column may go by its own name, or as the formula spells it."""
    leaves = [leaf for term in [*design.factors, *design.offsets] for leaf in _leaves(term)]
    names: dict[str, str] = {}
    for key, leaf in leaves:
        for name in (key, leaf.node.span.text):
            if name in frame:
                names.setdefault(key, name)
    absent = [(key, leaf) for key, leaf in leaves if key not in names]
    if outside := [leaf.node.span.text for _, leaf in absent if leaf.is_outside]:
        raise CVGLMError(
            f"The formula took {outside[0]} from your variables, and its values belong to the rows "
            f"of the fit. Give the new data a column named {show(outside[0])}."
        )
    if absent:
        raise CVGLMError(f"The new data lack the columns {listed(sorted(dict(absent)))}.")
    return {key: frame.column(name) for key, name in names.items()}


def _leaves(expression: Expression) -> list[tuple[str, Expression]]:
    if expression.column is not None:
        return [(expression.column, expression)]
    return [leaf for argument in expression.arguments for leaf in _leaves(argument)]


class _Value(NamedTuple):
    old: Any  # at the design's rows
    joined: Any  # at those and then the new ones; a factor has its new levels last

    @property
    def new_levels(self) -> tuple[Any, ...]:
        return self.joined.levels[len(self.old.levels) :] if isinstance(self.old, Factor) else ()

    def with_new_levels_first(self) -> Any:
        if not self.new_levels:
            return self.joined
        places = np.arange(len(self.joined.levels))
        return self.joined.with_levels(np.roll(places, len(self.new_levels)))


@dataclass(frozen=True)
class _Rows:
    design: Design
    training: Bools
    new_columns: dict[str, Any]
    new_count: int

    @property
    def old(self) -> slice:
        return slice(len(self.training))

    @property
    def new(self) -> slice:
        return slice(len(self.training), None)

    @property
    def joined_training(self) -> Bools:
        return np.append(self.training, np.zeros(self.new_count, dtype=bool))

    def evaluate_term(self, expression: Expression) -> _Value:
        value = self.evaluate(expression)
        if expression.learning or expression.column is not None:
            return value
        # The fit used the values that were found before the incomplete rows were dropped.
        fitted = self.design.values[expression]
        if not agree(value.old, fitted, _SAME_BASIS):
            raise _depends_on_other_rows(expression)
        return self._joined(expression, fitted, take(value.joined, self.new))

    def evaluate(self, expression: Expression) -> _Value:
        if (key := expression.column) is not None:
            return self._joined(expression, self.design.columns[key], self.new_columns[key])
        if expression.is_constant:
            return _Value(expression.constant, expression.constant)
        arguments = [self.evaluate(argument) for argument in expression.arguments]
        old = _apply(expression, [argument.old for argument in arguments], self.training)
        if not expression.is_rows:
            return _Value(old, old)
        training = self.joined_training
        joined = _apply(expression, [argument.joined for argument in arguments], training)
        if new_levels := [level for argument in arguments for level in argument.new_levels]:
            # A new level has no place in the order, which as.numeric(f) and f > "low" need.
            reordered = [argument.with_new_levels_first() for argument in arguments]
            if not agree(_apply(expression, reordered, training), joined, _SAME_BASIS):
                raise _unseen(expression, new_levels)
        if not agree(take(joined, self.old), old, _SAME_BASIS):
            raise _depends_on_other_rows(expression)
        if isinstance(call := expression.function, Foreign):
            self._try_new_rows_alone(expression, call, arguments)
        return self._joined(expression, old, take(joined, self.new))

    def _try_new_rows_alone(
        self, expression: Expression, call: Foreign, arguments: list[_Value]
    ) -> None:
        values = tuple(
            take(argument.joined, self.new) if is_rows else argument.old
            for argument, is_rows in zip(arguments, call.is_rows, strict=True)
        )
        try:
            is_row_by_row = call.works_row_by_row(values, singles=_MOST_TRIED_ALONE)
        except Exception as error:
            raise expression.failure(error) from error
        if not is_row_by_row:
            raise _depends_on_other_rows(expression)

    def _joined(self, expression: Expression, old: Any, new: Any) -> _Value:
        try:
            return _Value(old, appended(old, new))
        except CVGLMError as error:
            name = expression.node.span.text
            raise CVGLMError(f"Cannot use {name} in the new data: {error}.") from None


def _with_fitted_levels(fitted: Factor, new: Factor) -> Factor:
    """``new`` with the codes of ``fitted``. Any other level gets -1."""
    code_of_level = {level: code for code, level in enumerate(fitted.levels)}
    codes = new.by_level(np.array([code_of_level.get(v, -1) for v in new.levels], int), -1)
    return replace(fitted, codes=codes)


def _apply(expression: Expression, values: list[Any], training: Bools) -> Any:
    """On a first pass, a value outside the fixed breaks of a ``cut`` is missing."""
    return expression.apply(values, Training(training, is_first_pass=not expression.learning))


def _unseen(expression: Expression, levels: Any) -> CVGLMError:
    return CVGLMError(
        f"{expression.node.span.text} has levels that the fit has not seen: {listed(levels)}. "
        "Drop those rows, or give them a level that it has."
    )


def _depends_on_other_rows(expression: Expression) -> CVGLMError:
    return CVGLMError(
        f"Cannot evaluate {expression.node.span.text} at the new rows: its value for a row changes "
        "with the other rows. Compute it as a column, in the data and in the new data."
    )
