"""Reads the command's data file, and says which flag a misread one needs."""

import warnings
from typing import Any

import pandas as pd

from cvglm._common.wording import listed
from cvglm.exceptions import CVGLMError

_MISSING = ["", "NA", "NaN", "nan"]  # fewer than pandas' own, so that a level "None" survives
_SEPARATORS = {";": "';'", "\t": "tab", "|": "'|'", ",": "','"}


def read_table(
    path: str, sep: str, decimal: str, encoding: str, na: list[str], skip_rows: int
) -> pd.DataFrame:
    sep = "\t" if sep in ("tab", r"\t") else sep
    options: dict[str, Any] = {
        "sep": sep,
        "encoding": encoding,
        "skiprows": skip_rows,
        "skipinitialspace": True,
        "keep_default_na": False,
    }
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.ParserWarning)
            warnings.simplefilter(
                "ignore", pd.errors.DtypeWarning
            )  # such a column is refused if used
            # pandas renames repeated names, so the header is read by itself too.
            header = (
                pd.read_csv(path, header=None, nrows=1, dtype=str, **options)
                .iloc[0]
                .str.strip()
                .tolist()
            )
            _check_header(path, header, sep)
            table: pd.DataFrame = pd.read_csv(
                path, decimal=decimal, na_values=[*_MISSING, *na], **options
            )
    except CVGLMError:
        raise
    except UnicodeError:
        raise CVGLMError(
            f"{path} is not {encoding} text. Pass its encoding, such as --encoding cp1252 or "
            "--encoding utf-16."
        ) from None
    except pd.errors.ParserError as error:
        raise CVGLMError(
            f"{path} has lines of unequal length ({str(error).split('error: ')[-1].strip()}). "
            "If lines stand above the header pass --skip-rows; otherwise check --sep."
        ) from None
    except (OSError, LookupError, ValueError) as error:
        raise CVGLMError(f"Cannot read {path}: {error}.") from None
    return _with_names(path, table, header)


def _check_header(path: str, header: list[str], sep: str) -> None:
    names = [name for name in header if name]
    for other, flag in _SEPARATORS.items():
        if other != sep and len(header) == 1 and names and other in names[0]:
            raise CVGLMError(
                f"{path} reads as one column, and seems to be separated by {flag}. Pass --sep "
                f"{flag}."
            )
    if len(names) < 2 and len(header) != 2:
        raise CVGLMError(
            f"The first line of {path} ({listed(names) or 'blank'}) is not a header of several "
            "columns. If lines stand above the header pass --skip-rows; otherwise check --sep."
        )


def _with_names(path: str, table: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    has_row_names = not table.index.equals(pd.RangeIndex(len(table)))  # the header was short
    if has_row_names and (table.index.nlevels > 1 or table.iloc[:, -1].isna().all()):
        raise CVGLMError(
            f"The rows of {path} have more fields than its header. If lines stand above the header "
            "pass --skip-rows; otherwise check --sep, and remove any separator that ends the rows."
        )
    table.columns = pd.Index(header)
    for place in range(len(header)):
        column = table.iloc[:, place]
        if pd.api.types.infer_dtype(column) == "string":
            column = column.str.strip().str.normalize("NFC")
            if column.eq(header[place]).any() and table.astype(str).eq(header).all(axis=1).any():
                raise CVGLMError(
                    f"The header of {path} is repeated among its rows. Remove the repeats."
                )
            table.isetitem(place, column.mask(column == ""))
    table.index = table.index if has_row_names else table.index + 1  # R's row numbers
    # A column with no name is R's or pandas' row names, or a spreadsheet's padding.
    return table.loc[:, [bool(name) for name in header]].dropna(how="all")
