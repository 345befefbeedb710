"""Evaluates a design at rows that it was not made from."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Floats
from cvglm._common.wording import listed
from cvglm._data.columns import Factor, Times, as_factor, missing, numbers, take
from cvglm._data.frame import Frame
from cvglm._formula.design import Design
from cvglm._formula.functions.training import Training
from cvglm.exceptions import CVGLMError


def at_new_rows(design: Design, training: Bools, frame: Frame) -> tuple[Floats, Floats]:
    """The matrix and the formula's offset, learned from ``training``. NaN if incomplete."""
    expressions = [*design.factors, *design.offsets]
    keys = set[str]().union(*(expression.columns for expression in expressions))
    if absent := [key for key in sorted(keys) if key not in frame]:
        raise CVGLMError(f"The new data lack the columns {listed(absent)}.")
    n, learned = len(design.index), np.append(training, np.zeros(len(frame), dtype=bool))
    columns = {key: _joined(design.columns[key], frame.column(key)) for key in keys}
    # The first pass also finds values outside a cut's fixed breaks.
    values = {
        e: e.evaluate(columns, Training(learned, is_first_pass=not e.learning)) for e in expressions
    }
    kept = ~np.any([np.zeros_like(learned), *map(missing, values.values())], axis=0)
    for expression, value in values.items():
        if (
            isinstance(value, Factor)
            and (new := np.setdiff1d(value.codes[kept][n:], value.codes[:n][training])).size
        ):
            levels = listed(value.levels[code] for code in new)
            raise CVGLMError(
                f"{expression.node.span.text} has levels that the fit has not seen: {levels}."
            )
    values = {expression: take(value, kept) for expression, value in values.items()}
    whole = replace(
        design, index=pd.RangeIndex(kept.sum()), values={**values, design.response: None}
    )
    matrices = whole.matrices()
    X, offset = np.full((len(frame), matrices.X.shape[1]), np.nan), np.zeros(len(frame))
    X[kept[n:]], offset[kept[n:]] = matrices.X[n:], matrices.offset[n:]
    return X, offset


def _joined(old: Any, new: Any) -> Any:
    if isinstance(old, Factor):
        new = as_factor(new)
        levels = tuple(dict.fromkeys([*old.levels, *new.levels]))
        codes = new.by_level([levels.index(level) for level in new.levels], -1).astype(int)
        return replace(old, codes=np.append(old.codes, codes), levels=levels)
    if isinstance(old, Times):
        if not isinstance(new, Times):
            raise CVGLMError("The new data need dates where the fit had them: use pd.to_datetime.")
        added = new.numbers * new.seconds_per_unit / old.seconds_per_unit
        series = pd.concat([old.series, new.series], ignore_index=True)
        return replace(old, series=series, numbers=np.append(old.numbers, added))
    return np.concatenate([old, new if isinstance(new, np.ndarray) else numbers(new)])
