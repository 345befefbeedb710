"""The caller's table, read one column at a time and never changed."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Floats
from cvglm._common.wording import counted, show, suggestion
from cvglm._data.columns import Factor, as_factor, numbers, read_column
from cvglm.exceptions import CVGLMError

# From pandas 3, holding a column makes the owner's later writes copy it first.
_COPIES_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3


class Frame:
    def __init__(self, data: Any) -> None:
        self._fetch: Callable[[int], pd.Series]
        if type(data).__module__.startswith("polars") and hasattr(data, "to_series"):
            labels, self.index = data.columns, pd.Index(pd.RangeIndex(data.height))
            self._fetch = lambda place: _from_polars(data.to_series(place))
        else:
            table = _as_dataframe(data)
            labels, self.index = table.columns.tolist(), table.index
            self._fetch = lambda place: table[labels[place]].copy(deep=not _COPIES_ON_WRITE)
        self.names = [str(label) for label in labels]
        self._places = {name: place for place, name in enumerate(self.names)}
        self._counts = Counter(self.names)
        self._columns: dict[str, Any] = {}
        self.held: list[pd.Series] = []  # whoever keeps a column's values keeps these too

    def __len__(self) -> int:
        return len(self.index)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def column(self, name: str) -> Any:
        if name not in self._columns:
            if self._counts[name] > 1:
                raise CVGLMError(
                    f"{self._counts[name]} columns are named {show(name)}. Rename or drop the "
                    "duplicates."
                )
            self.held.append(self._fetch(self._places[name]))
            self._columns[name] = _read(self.held[-1], f"The column {show(name)}")
        return self._columns[name]

    def vector(self, given: Any, what: str) -> Any:
        """A column by name, or values from outside: a Series by its labels, others by position."""
        if isinstance(given, str):
            if given not in self:
                raise CVGLMError(
                    f"{what}={show(given)} is not a column.{suggestion(given, self.names)}"
                )
            return self.column(given)
        if isinstance(given, pd.Series):
            return _read(self._aligned(given, what).copy(), what)
        if type(given).__module__.startswith("polars"):
            given = _from_polars(given)
        shape = np.shape(given) if hasattr(given, "shape") else np.array(given, dtype=object).shape
        if shape != (len(self),):
            found = f"shape {shape}" if shape else show(given)
            raise CVGLMError(
                f"{what} must be a column name or one value for each of the {len(self):,} rows, "
                f"not {found}."
            )
        return _read(pd.Series(given, copy=True), what)

    def numbers(self, given: Any, what: str) -> Floats:
        value = self.vector(given, what)
        try:
            result: Floats = numbers(value)
        except CVGLMError as error:
            raise CVGLMError(f"{what} cannot be used: {error}.") from None
        if np.isinf(result).any():
            raise CVGLMError(
                f"{what} is infinite at {counted('row', self.index[np.isinf(result)])}. "
                "Drop those rows or correct the values."
            )
        return result

    def labels(self, given: Any, what: str) -> Factor:
        return as_factor(self.vector(given, what))

    def _aligned(self, series: pd.Series, what: str) -> pd.Series:
        if series.index.equals(self.index):
            return series
        places = series.index.get_indexer(self.index) if series.index.is_unique else None
        if places is None or (places < 0).any():
            raise CVGLMError(
                f"{what} is a Series whose index does not match the data's. Give it the data's "
                "row labels, or pass .to_numpy() to match rows by position."
            )
        return series.iloc[places]


def _read(series: pd.Series, what: str) -> Any:
    try:
        return read_column(series)
    except CVGLMError as error:
        raise CVGLMError(f"{what} cannot be used: {error}.") from None


def _as_dataframe(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.dtype.names):
        try:
            return pd.DataFrame(data if isinstance(data, np.ndarray) else dict(data))
        except (ValueError, TypeError) as error:
            raise CVGLMError(f"data must have columns of one length: {error}.") from None
    hint = " The data come first, and then the formula." if isinstance(data, str) else ""
    raise CVGLMError(
        "data must be a pandas or Polars DataFrame or a dict of columns, not "
        f"{type(data).__name__}.{hint}"
    )


def _from_polars(column: Any) -> pd.Series:
    """Without ``to_pandas``, which needs pyarrow."""
    series = pd.Series(column.to_numpy(writable=True))
    kind = type(column.dtype).__name__
    if kind == "Enum":
        return series.astype(pd.CategoricalDtype(column.dtype.categories.to_list()))
    if kind == "Categorical":
        return series.astype(pd.CategoricalDtype(list(read_column(series).levels)))
    return series
