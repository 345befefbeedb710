"""The caller's table, read one column at a time and never changed."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Floats
from cvglm._common.lock import CONVERSION
from cvglm._common.wording import counted, show, suggestion
from cvglm._data.column_names import matching_column
from cvglm._data.columns import Factor, as_factor, numbers
from cvglm._data.containers import as_series, as_table, shape_of
from cvglm._data.series import read_column
from cvglm.exceptions import CVGLMError

_MANY_COLUMNS, _FEW_ROWS = 200, 2000  # a formula that reads so many will likely read the rest


class Frame:
    """Each column is copied when it is first read, so a result may keep columns but no Frame."""

    def __init__(self, data: Any) -> None:
        with CONVERSION:
            labels, index, self._fetch = as_table(data)
        self._data, self.index = data, index.copy(deep=True)
        self.names = [str(label) for label in labels]
        self._places = {name: place for place, name in enumerate(self.names)}
        self._counts = Counter(self.names)
        self._columns: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.index)

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def find(self, name: str) -> str | None:
        """The column with this name, or else the one that R or another case would give it."""
        return name if name in self else matching_column(name, self.names)

    def column(self, name: str) -> Any:
        if len(self._columns) == _MANY_COLUMNS:
            self._read_floats()
        if name not in self._columns:
            if self._counts[name] > 1:
                raise CVGLMError(
                    f"{self._counts[name]} columns are named {show(name)}. Rename or drop the "
                    "duplicates."
                )
            with CONVERSION:
                series = self._fetch(self._places[name])
                self._columns[name] = _read(series, f"The column {show(name)}")
        return self._columns[name]

    def _read_floats(self) -> None:
        """All the plain float columns at once. On few rows, pandas is slow to give each alone."""
        if not isinstance(self._data, pd.DataFrame) or len(self) > _FEW_ROWS:
            return
        places = [
            place
            for place, (name, dtype) in enumerate(zip(self.names, self._data.dtypes, strict=True))
            if dtype is np.dtype(float) and self._counts[name] == 1 and name not in self._columns
        ]
        with CONVERSION:
            block = np.array(self._data.iloc[:, places].to_numpy().T, order="C")
        self._columns |= {self.names[place]: own for place, own in zip(places, block, strict=True)}

    def as_pandas(self) -> pd.DataFrame:
        """All the columns, for a function of the user's. It may share their memory."""
        if isinstance(self._data, pd.DataFrame):
            return self._data
        with CONVERSION:
            return pd.DataFrame({name: self._fetch(k) for name, k in self._places.items()})

    def vector(self, given: Any, what: str) -> Any:
        """A column by name, or values from outside: a Series by its labels, others by position."""
        if isinstance(given, str):
            if (name := self.find(given)) is None:
                raise CVGLMError(
                    f"{what}={show(given)} is not a column.{suggestion(given, self.names)}"
                )
            return self.column(name)
        with CONVERSION:
            return _read(self._as_series(given, what), what)

    def _as_series(self, given: Any, what: str) -> pd.Series:
        if isinstance(given, pd.Series):
            return self._aligned(given, what)
        is_tuples = isinstance(given, list) and all(isinstance(item, tuple) for item in given)
        if (shape := (len(given),) if is_tuples else shape_of(given)) != (len(self),):
            found = f"shape {shape}" if shape else show(given)
            raise CVGLMError(
                f"{what} must be a column name or one value for each of the {len(self):,} rows, "
                f"not {found}."
            )
        return as_series(given)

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
