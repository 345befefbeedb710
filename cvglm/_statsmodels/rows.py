"""Finds a fitted model's rows in a table, which may hold more of them or have another order."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from cvglm._common.arrays import Ints
from cvglm._common.wording import listed
from cvglm._data.columns import as_factor, as_pandas, take
from cvglm._data.frame import Frame
from cvglm._statsmodels.record import Record
from cvglm.exceptions import CVGLMError

_THROUGH_A_FILE = 1e-12  # relative: what a number may lose by being written as text and read again


def other_rows(difference: str) -> CVGLMError:
    return CVGLMError(
        f"The fitted model belongs to other rows than those of data: {difference}. Pass the data "
        "that it was fitted to, or None. To cross-validate on these data, pass the formula as text."
    )


def table_of(frame: Frame, names: list[str]) -> pd.DataFrame:
    """A new table of these columns."""
    columns = {name: as_pandas(frame.column(name)) for name in names}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame))).set_axis(frame.index)


def placements(record: Record, index: pd.Index) -> Iterator[Ints]:
    """The positions at which the fit's rows may stand in ``index``, the likeliest first."""
    labels, is_whole = record.labels, len(index) == record.given_count
    if labels is not None and is_whole and index[record.places].equals(labels):
        yield record.places
    if labels is not None:
        yield from _if_one_to_one(index, labels)
    # Labels that only count the rows, as after reset_index() or from Polars, say nothing.
    if labels is None or index.equals(pd.RangeIndex(len(index))):
        if is_whole:
            yield record.places
        elif len(index) == len(record.y):
            yield np.arange(len(index))


def _if_one_to_one(index: pd.Index, labels: pd.Index) -> Iterator[Ints]:
    if labels.is_unique and labels.nlevels == index.nlevels:
        places = index.get_indexer_for(labels)
        if len(places) == len(labels) and (places >= 0).all():
            yield places


def find_rows(
    record: Record, source: Frame, places: Ints, frame: Frame, names: list[str]
) -> tuple[Ints, list[str]]:
    """The positions of the fit's rows in ``frame``, and which of ``names`` differ there.

    ``source`` is the fit's own table, which has those rows at ``places``.
    """
    if absent := [name for name in names if name not in frame]:
        raise other_rows(f"data has no column {listed(absent)}")
    options = list(placements(record, frame.index))
    if not options and not frame.index.is_unique:  # values may tell apart what labels cannot
        shared = [name for name in source.names if name in frame]
        given, own = (pd.util.hash_pandas_object(table_of(f, shared)) for f in (frame, source))
        options = list(_if_one_to_one(pd.Index(given), pd.Index(own)[places]))
    if not options:
        raise other_rows(
            f"its {len(places):,} rows are not each found once among the {len(frame):,} of data"
        )
    own, given = table_of(source, names).iloc[places], table_of(frame, names)
    differences = [
        [name for name in names if not _agree(own[name], given[name].iloc[positions])]
        for positions in options
    ]
    return min(zip(options, differences, strict=True), key=lambda pair: len(pair[1]))


def _agree(a: pd.Series, b: pd.Series) -> bool:
    if a.dtype.kind in "fiu" and b.dtype.kind in "fiu":
        return bool(np.allclose(a, b, rtol=_THROUGH_A_FILE, atol=0, equal_nan=True))
    return a.astype(object).reset_index(drop=True).equals(b.astype(object).reset_index(drop=True))


def shares_a_variable(record: Record, frame: Frame, places: Ints) -> bool:
    """Whether some column of the frame orders the rows as one of the fit's variables does.

    That shows the rows to be the same, even if the variable was rescaled or logged on its way.
    """
    orders = set()
    for variable in (record.y, record.y * record.trials, *record.X.T):
        ranks = as_factor(variable).codes.astype(int)
        if ranks.any():
            orders |= {hash(ranks.tobytes()), hash((ranks.max() - ranks).tobytes())}
    for name in frame.names:
        with suppress(CVGLMError):  # a column that cannot be read is not one of them
            factor = as_factor(take(frame.column(name), places)).without_unused()
            if hash(factor.codes.astype(int).tobytes()) in orders:
                return True
    return not orders
