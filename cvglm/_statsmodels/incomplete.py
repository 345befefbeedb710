"""Lets a fitted model's transforms learn from the rows that it dropped, as they did in the fit.

cvglm drops incomplete rows first. patsy and formulaic drop them last, so a row without a response
still helps to place the knots of ``bs(x)``. To cross-validate the model that statsmodels fitted,
every fold has to learn from those rows too.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._data.columns import take
from cvglm._formula import Design, Expression
from cvglm._formula.functions.training import Learning, Training


def on_complete_rows(design: Design, places: Ints) -> Design:
    """The design at ``places``, whose numeric transforms also learn from all the other rows."""
    count = len(design.index)
    if np.array_equal(places, np.arange(count)):
        return design.restricted(np.ones(count, dtype=bool))
    dropped = np.delete(np.arange(count), places)
    swapped = {e: _also_learning_from(e, design, dropped) for e in design.values}
    return replace(
        design,
        response=swapped[design.response],
        factors=[swapped[factor] for factor in design.factors],
        values={swapped[expression]: value for expression, value in design.values.items()},
    ).restricted(places)


def _also_learning_from(expression: Expression, design: Design, dropped: Ints) -> Expression:
    if not expression.learning:
        return expression
    columns = {key: take(design.columns[key], dropped) for key in sorted(expression.columns)}
    # A row with nothing but missing values teaches nothing, and the plain form is quicker.
    if not all(isinstance(column, np.ndarray) for column in columns.values()) or all(
        np.isnan(column.astype(float)).all() for column in columns.values()
    ):
        return expression
    return replace(
        expression,
        function=_WithDroppedRows(expression, columns),
        arguments=tuple(
            Expression(expression.node, column=key, is_rows=True, columns=frozenset([key]))
            for key in columns
        ),
        keywords=(None,) * len(columns),
        takes_training=True,
        learning=max(expression.learning, Learning.VALUES),
    )


@dataclass(frozen=True)
class _WithDroppedRows:
    expression: Expression
    dropped: dict[str, Floats]  # the columns that it reads, at the dropped rows

    def __call__(self, training: Training, *columns: Floats) -> Any:
        joined = {
            key: np.concatenate([column, dropped])
            for column, (key, dropped) in zip(columns, self.dropped.items(), strict=True)
        }
        count, total = len(columns[0]), len(next(iter(joined.values())))
        rows = np.ones(total, dtype=bool)
        if training.rows is not None:
            rows[:count] = training.rows
        value = self.expression.evaluate(joined, replace(training, rows=rows))
        return take(value, np.arange(count))
