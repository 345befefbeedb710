"""A statsmodels model, fitted or not, in place of a formula."""

from collections import ChainMap
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Ints
from cvglm._common.lock import CONVERSION
from cvglm._common.wording import listed
from cvglm._data.frame import Frame
from cvglm._families import resolve_family
from cvglm._formula import Scope
from cvglm._procedures.model import Model, read_model
from cvglm._statsmodels.incomplete import on_complete_rows
from cvglm._statsmodels.maximum import check_is_maximum
from cvglm._statsmodels.rebuild import Rebuilder, from_arrays, with_values
from cvglm._statsmodels.record import Record, read_record
from cvglm._statsmodels.rows import find_rows, other_rows, placements, shares_a_variable, table_of
from cvglm._statsmodels.terms import mentions
from cvglm.exceptions import CVGLMError


def data_of_fitted(fitted: Any) -> Any:
    """A table of the fit's own rows, for a call that gives ``None`` as its data."""
    with CONVERSION:
        record = read_record(fitted)
        if record.formula is not None:
            return record.data
        source, places = _source(record)
        return with_values(table_of(source, []), places, from_arrays(record).own_values)


def model_of_fitted(
    frame: Frame, scope: Scope, fitted: Any, family: Any, weights: Any, offset: Any, ridge: Any
) -> Model:
    """The model that ``fitted`` is, on all of the frame's rows. ``family`` is None if not given."""
    with CONVERSION:
        record = read_record(fitted)
        _refuse_contradictions(record, family, weights, offset)
        model = _rebuilt_model(record, frame, scope, family or record.family, ridge)
        check_is_maximum(fitted, record)
    return model


def _rebuilt_model(record: Record, frame: Frame, scope: Scope, family: Any, ridge: Any) -> Model:
    source, places = _source(record)
    names = [] if record.formula is None else record.formula.columns_among(source.names)
    positions, changed = find_rows(record, source, places, frame, names)

    table = table_of(source, names)
    if record.formula is None:
        rebuilt = from_arrays(record)
    else:
        # Where the two tables differ, either may be the one that was edited. The fit decides.
        table = with_values(table, places, dict(table_of(frame, changed).iloc[positions]))
        scope = ChainMap(record.formula.variables, scope)  # type: ignore[arg-type]
        rebuilder = Rebuilder(record, table, places, scope)
        rebuilt = rebuilder.rebuild(record.formula.response, record.formula.terms)
    if at_fault := [n for n in changed if any(mentions(text, n) for text in rebuilt.replaced)]:
        raise other_rows(f"the values of {listed(at_fault)} differ")
    if not (rebuilt.reads_data or shares_a_variable(record, frame, positions)):
        raise other_rows("no column of data has the values of one of its variables")

    own_frame = Frame(with_values(table, places, rebuilt.own_values))
    model = read_model(own_frame, scope, rebuilt.formula, family, ridge=ridge)
    design = on_complete_rows(model.design, places)
    if record.formula is not None:
        design = replace(design, formula=record.formula.text)
    model = replace(model, design=design, prior_weights=record.weights, offset=record.offset)
    is_given = frame.index.isin(np.delete(table.index, places)) | (len(frame) == record.given_count)
    return _on_frame(model, frame.index, positions, is_given)


def _refuse_contradictions(record: Record, family: Any, weights: Any, offset: Any) -> None:
    if family is not None and resolve_family(family) != record.family:
        raise CVGLMError(
            f"A fitted model brings its own family, which is ({record.family}) and not "
            f"({resolve_family(family)}). Leave family out, or pass the formula as text."
        )
    if weights is not None or offset is not None:
        raise CVGLMError(
            "A fitted model brings its own weights and offset. Leave those arguments out, or pass "
            "the formula as text."
        )


def _source(record: Record) -> tuple[Frame, Ints]:
    """The table that the model was made from, and the places of the rows that it kept."""
    if record.formula is None:
        if record.labels is None:
            return Frame(pd.DataFrame(index=pd.RangeIndex(record.given_count))), record.places
        return Frame(pd.DataFrame(index=record.labels)), np.arange(len(record.y))
    frame = Frame(record.data)
    places = next(placements(record, frame.index), None)
    if places is None:
        raise CVGLMError(
            "Rows were removed from the fitted model's data, or relabelled, after the fit. "
            "Fit it again, or pass the formula as text."
        )
    return frame, places


def _on_frame(model: Model, index: pd.Index, positions: Ints, is_given: Bools) -> Model:
    """The model with its rows at ``positions``. ``is_given`` marks the rows that the fit saw."""
    is_fitted = np.zeros(len(index), dtype=bool)
    is_fitted[positions] = True
    if not np.array_equal(positions, np.arange(len(index))):
        # The other rows are filled with copies, and a missing weight keeps them out of use.
        rows = np.arange(len(index)) % model.n
        rows[positions] = np.arange(model.n)
        model = model.on_rows(rows)
    return replace(
        model,
        design=replace(model.design, index=index),
        prior_weights=np.where(is_fitted, model.prior_weights, np.nan),
        outside_subset=~(is_fitted | is_given),
    )
