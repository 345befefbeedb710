"""The columns that ``.`` stands for in a formula.

Row labels that were saved with a file are left out. In a file sorted by the response they would
predict it, and make the error look far too low.
"""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from cvglm._common.wording import show, warn
from cvglm._data.column_names import is_blank
from cvglm._data.columns import Factor, Times, missing, numbers
from cvglm._data.frame import Frame

# What pandas, Polars, Arrow, readr and Rdatasets call a saved index. Nobody else uses these names.
_INDEX_NAMES = re.compile(
    r"|Unnamed: 0(\.\d+)*|Unnamed\.\.0(\.\d+)*|_duplicated_0|__index_level_\d+__|\.\.\.1"
    r"|row\.?names"
)
# What read.csv and reset_index call it. A real variable may have such a name too.
_SHARED_NAMES = re.compile(r"X(\.\d+)?|index|level_0")
# Filtering leaves gaps in row numbers. Beyond this many for each row, they may be measurements.
_WIDEST_GAPS = 10
# Row numbers start again where files were stacked, but nearly all still follow the one before.
_SHARE_IN_SEQUENCE = 0.9


def dot_columns(frame: Frame, excluded: Collection[str], named: Collection[str]) -> list[str]:
    """Every column but the ``excluded`` and the row labels. ``named`` ones get no warning."""
    candidates = [name for name in frame.names if name not in excluded]
    labels: list[str] = []
    for name in candidates:
        # Saved labels come before all of the data, and a lone predictor is surely meant.
        is_in_front = name == frame.names[len(labels)] and name != candidates[-1]
        may_be_labels = is_in_front and bool(_SHARED_NAMES.fullmatch(name))
        if _is_left_out(frame, name, may_be_labels=may_be_labels, is_quiet=name in named):
            labels.append(name)
    return [name for name in candidates if name not in labels]


def _is_left_out(frame: Frame, name: str, *, may_be_labels: bool, is_quiet: bool) -> bool:
    has_index_name = bool(_INDEX_NAMES.fullmatch(name))
    if not (has_index_name or may_be_labels or is_blank(name)):
        return False
    column = frame.column(name)
    if missing(column).all():  # separators at the ends of lines make such a column
        return not may_be_labels
    is_evident = _is_row_names(column) or _is_row_numbers(column, frame.index)
    if is_evident and has_index_name:
        return True
    is_likely = _may_be_an_index(column) if has_index_name else is_evident
    if is_likely and not is_quiet:
        written = name if name.isidentifier() else f"Q({name!r})"
        warn(
            f"'.' leaves out the column {show(name)}, which looks like row labels. To use it write "
            f"'. + {written}', and to leave it out without this warning, '. - {written}'."
        )
    return is_likely


def _is_row_names(column: Any) -> bool:
    return isinstance(column, Factor) and column.kind == "text" and column.counts().max() == 1


def _whole_numbers(column: Any) -> Any:
    """The column's values if all are whole and none is negative, and otherwise None."""
    if not isinstance(column, np.ndarray):
        return None
    values = numbers(column)[~missing(column)]
    return values if np.all((values >= 0) & (values == np.round(values))) else None


def _is_row_numbers(column: Any, index: Any) -> bool:
    """Distinct whole numbers that count from about zero, perhaps filtered and reordered since."""
    values = _whole_numbers(column)
    if values is None or len(np.unique(values)) < len(values):
        return False
    if index.dtype.kind == "i" and any(np.array_equal(values, index + k) for k in (0, 1)):
        return True
    is_from_zero = values.min() <= _WIDEST_GAPS
    return bool(is_from_zero and values.max() <= _WIDEST_GAPS * len(values))


def _may_be_an_index(column: Any) -> bool:
    """Those of a small sample, a sample with replacement or stacked files, or a series' dates."""
    if isinstance(column, Times):
        return bool(column.series.is_unique)
    values = _whole_numbers(column)
    if values is None:
        return False
    is_mostly_distinct = len(np.unique(values)) >= len(values) / 2
    return is_mostly_distinct or bool(np.mean(np.diff(values) == 1) >= _SHARE_IN_SEQUENCE)
