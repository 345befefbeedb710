"""Reads the command's data file, whatever its format, into the table that it stands for."""

import csv
import io
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.io.common import get_handle

from cvglm._common.wording import listed, show, warn
from cvglm._data.files.cells import interpret
from cvglm._data.files.delimited import header_of, read_delimited
from cvglm._data.files.header import encoding_error
from cvglm._data.files.request import FileOptions, Wanted
from cvglm.exceptions import CVGLMError

# The package with which pandas reads each format that it cannot read alone.
_SPREADSHEETS = {
    ".xlsx": "openpyxl",
    ".xlsm": "openpyxl",
    ".xls": "xlrd",
    ".xlsb": "pyxlsb",
    ".ods": "odfpy",
}
_PARQUET = {".parquet": "pyarrow", ".pq": "pyarrow"}
_PACKAGES = {**_SPREADSHEETS, **_PARQUET, ".zst": "zstandard"}
_COMPRESSIONS = {".gz", ".bz2", ".xz", ".zip", ".zst"}
_FIRST_BYTES = 2**20  # enough to reach the end of even a very long header
_TOTALS = {"total", "totals", "grand total", "sum"}
_ROUNDING_OF_A_TOTAL = 1e-3  # relative, since a sheet may show fewer digits than it added up


def read_table(options: FileOptions, wanted: Wanted) -> pd.DataFrame:
    """Rows are labelled by the file's row names, or else numbered from 1 as in R."""
    suffixes = Path(options.path.lower()).suffixes[-2:]  # the second may be a compression's
    try:
        table = _read_format(suffixes, options, wanted)
    except CVGLMError:
        raise
    except UnicodeError:
        raise encoding_error(options) from None
    except ImportError as error:
        package = _PACKAGES.get(suffixes[-1]) if suffixes else None
        remedy = f"it needs {package}. Run: pip install -U {package}" if package else error
        raise CVGLMError(f"Cannot read {options.title}: {remedy}") from None
    except Exception as error:  # each reader and decompressor has its own errors for a bad file
        reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise CVGLMError(f"Cannot read {options.title}: {reason}.") from None
    for place, name in enumerate(table.columns):
        column = table.iloc[:, place]
        if wanted.is_used(name) and pd.api.types.infer_dtype(column) == "string":
            table.isetitem(place, interpret(column, options, wanted))
    if not table.empty and table.iloc[:, 0].hasnans:
        table = table.dropna(how="all")
    if table.empty:
        raise CVGLMError(f"{options.title} has no rows of data.")
    return _without_totals(table, options)


def _read_format(suffixes: list[str], options: FileOptions, wanted: Wanted) -> pd.DataFrame:
    source = sys.stdin.buffer if options.path == "-" else options.path
    # The bytes are kept, because a pipe can be read only once. pandas undoes any compression.
    with get_handle(source, "rb", compression="infer", is_text=False) as opened:
        content = opened.handle.read()
    formats = [suffix for suffix in suffixes if suffix not in _COMPRESSIONS]
    kind = formats[-1] if formats else ""
    if kind in _SPREADSHEETS:
        options = replace(options, sep=",")
        return read_delimited(_sheet_as_text(content, options, wanted), options, wanted)
    if kind in _PARQUET:
        # Nullable integers keep long ids whole where some are missing.
        return _numbered(pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable"))
    if kind == ".dta":
        return _numbered(_read_stata(content))
    if options.encoding != "utf-8":
        content = content.decode(options.encoding).encode()
    if re.search(rb"\r[^\n]", content[:_FIRST_BYTES]):  # old Macs end a line with CR alone
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return read_delimited(content, options, wanted)


def _sheet_as_text(content: bytes, options: FileOptions, wanted: Wanted) -> bytes:
    """The sheet that names the response, as CSV, since it has all the habits of a CSV file."""

    def as_text(cell: Any) -> str:
        if isinstance(cell, float):
            return "" if pd.isna(cell) else str(cell).replace(".", options.decimal_mark)
        return str(cell)

    def as_csv(name: int | str) -> bytes:
        cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False).to_numpy()
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in cells)
        return text.getvalue().encode()

    def merit(sheet: bytes) -> tuple[int, int, bool]:
        header = header_of(sheet, options, wanted)
        return *header.names_found(wanted), header.fits_its_rows()

    with pd.ExcelFile(io.BytesIO(content)) as book:
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise CVGLMError(
                f"{options.title} has no sheet {show(options.sheet)}. It has "
                f"{listed(book.sheet_names)}."
            )
        names = book.sheet_names if options.sheet is None else [options.sheet]
        sheets = {name: as_csv(name) for name in names}
    merits = {n: merit(s) for n, s in sheets.items() if s.count(b"\n") > options.skip_rows}
    best = [name for name in merits if merits[name] == max(merits.values())]
    if len(best) > 1 and merits[best[0]][0]:
        raise CVGLMError(
            f"The sheets {listed(best)} of {options.title} all name the response. Choose one, as "
            f"in --sheet {show(best[0])}."
        )
    return sheets[best[0]] if best else b""


def _read_stata(content: bytes) -> pd.DataFrame:
    table = pd.read_stata(io.BytesIO(content))
    for name in table.select_dtypes("category"):
        # Labels for only some values, such as a top code, do not make a quantity a factor.
        if pd.api.types.infer_dtype(table[name].cat.categories) != "string":
            codes = pd.read_stata(io.BytesIO(content), columns=[name], convert_categoricals=False)
            table[name] = codes[name]
    return table


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    """A named index holds data, such as the dates of a series, and so it becomes a column."""
    named = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(named) if named else table
    return table.set_axis(pd.RangeIndex(1, len(table) + 1)).rename(columns=str)


def _without_totals(table: pd.DataFrame, options: FileOptions) -> pd.DataFrame:
    """Leaves out a last row that is called a total and is one."""
    if not any(str(cell).strip(" :").lower() in _TOTALS for cell in table.tail(1).to_numpy().flat):
        return table
    numbers = table.select_dtypes("number").astype(float)
    total, last = numbers.iloc[:-1].sum(), numbers.iloc[-1]
    if not ((total - last).abs() < _ROUNDING_OF_A_TOTAL * last.abs()).any():
        return table
    warn(f"The last row of {options.title} holds totals, and is left out.")
    return table.iloc[:-1]
