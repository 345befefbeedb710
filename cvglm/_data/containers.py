"""Brings the tables and vectors of other libraries into pandas, with their types' meaning."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cvglm._data.columns import collation_key
from cvglm._data.integers import LARGEST_EXACT
from cvglm.exceptions import CVGLMError


class Table(NamedTuple):
    labels: list[Any]  # of the columns
    rows: pd.Index
    fetch: Callable[[int], pd.Series]  # a column by its place, so that unused ones cost nothing


def as_table(data: Any) -> Table:
    if _is_from("polars", data) and hasattr(data, "collect"):
        data = data.collect()
    if _is_from("polars", data) and hasattr(data, "to_series"):
        return Table(data.columns, pd.RangeIndex(len(data)), lambda k: as_series(data.to_series(k)))
    if _is_from("pyarrow", data) and hasattr(data, "column_names"):
        return Table(data.column_names, pd.RangeIndex(len(data)), lambda k: as_series(data[k]))
    frame = _as_dataframe(data)
    labels = frame.columns.tolist()
    return Table(labels, frame.index, lambda k: frame[labels[k]])


def as_series(vector: Any) -> pd.Series:
    """From a list, an array, an index, or a column of Polars or Arrow."""
    if _is_from("polars", vector):
        return _from_polars(vector)
    if _is_from("pyarrow", vector):
        return pd.Series(pd.arrays.ArrowExtensionArray(vector))
    if isinstance(vector, pd.MultiIndex):
        return pd.Series(vector.to_flat_index())
    if hasattr(vector, "dtype"):
        return pd.Series(vector, dtype=object if vector.dtype == object else None)
    return _from_list(list(vector))


def shape_of(value: Any) -> tuple[int, ...]:
    """The shape of an array, a table or nested lists, which is () for a single value."""
    if isinstance(getattr(value, "shape", None), tuple):
        return value.shape
    if _is_from("pyarrow", value) and hasattr(value, "__len__"):
        return (len(value),)
    try:
        return np.array(value, dtype=object).shape
    except ValueError:  # arrays of different shapes
        return (len(value),)


def is_foreign(value: Any) -> bool:
    return _is_from("polars", value) or _is_from("pyarrow", value)


def _is_from(library: str, value: Any) -> bool:
    """Asks without importing the library, which may not be installed."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def _as_dataframe(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    try:
        if isinstance(data, np.ndarray) and data.dtype.names:
            return pd.DataFrame(data)
        if isinstance(data, Mapping):
            return _from_columns(data)
    except (ValueError, TypeError, OverflowError) as error:
        raise CVGLMError(f"data must have columns of one length: {error}.") from None
    hint = " The data come first, and then the formula." if isinstance(data, str) else ""
    raise CVGLMError(
        "data must be a pandas or Polars DataFrame, an Arrow table or a dict of columns, not "
        f"{type(data).__name__}.{hint}"
    )


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """pandas aligns the Series among them by label, and takes the others by position."""
    return pd.DataFrame(
        {
            label: as_series(column).array
            if isinstance(column, list | tuple) or is_foreign(column)
            else column
            for label, column in columns.items()
        },
        copy=False,
    )


def _from_list(values: list[Any]) -> pd.Series:
    """pandas would round long integers to floats if one value is missing."""
    try:
        series = pd.Series(values)
        if series.dtype.kind != "f" or not (series.abs() >= LARGEST_EXACT).any():
            return series
    except OverflowError:
        pass
    return pd.Series(values, dtype=object)


def _from_polars(column: Any) -> pd.Series:
    """Without ``to_pandas``, which needs pyarrow."""
    dtype = column.dtype
    kind = type(dtype).__name__
    has_no_numpy_type = kind.endswith("128") or (dtype.is_integer() and column.null_count())
    if has_no_numpy_type or dtype.is_nested():
        return _from_list(column.to_list())
    series = pd.Series(column.to_numpy())
    if kind == "Enum":
        return series.astype(pd.CategoricalDtype(dtype.categories.to_list(), ordered=True))
    if kind == "Categorical":
        levels = sorted(column.drop_nulls().unique().to_list(), key=collation_key)
        return series.astype(pd.CategoricalDtype(levels))
    if getattr(dtype, "time_zone", None):
        return series.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    return series
