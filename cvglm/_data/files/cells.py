"""Decides from all the values of a text column whether it holds numbers, dates or labels."""

import re
from typing import Any

import numpy as np
import pandas as pd

from cvglm._data.files.dates import read_dates
from cvglm._data.files.request import FileOptions, Wanted, name_key
from cvglm.exceptions import CVGLMError

_LOGICALS = {"true": True, "false": False}


def interpret(column: pd.Series, options: FileOptions, wanted: Wanted) -> pd.Series:
    name = str(column.name)
    codes, spellings = pd.factorize(column)  # each distinct spelling is then handled only once
    tidied = _tidy(pd.Series(spellings, name=name), options)
    is_unchanged = tidied.equals(pd.Series(spellings))
    if is_unchanged:
        texts = tidied
    else:
        text_codes, distinct = pd.factorize(tidied)
        codes, texts = np.append(text_codes, -1)[codes], pd.Series(distinct, name=name)
    is_label = name_key(name) in wanted.labels
    values = _numbers(texts, options, is_label)
    if values is None and all(text.lower() in _LOGICALS for text in texts):
        values = texts.str.lower().map(_LOGICALS).astype("boolean")
    if values is None and name_key(name) not in wanted.as_text:
        values = read_dates(texts, options.date_order)
    elif values is None and is_label:
        values = _dates_as_labels(texts, options)
    if values is None and is_unchanged:
        return column
    values = texts if values is None else values
    return pd.Series(values.array.take(codes, allow_fill=True), index=column.index, name=name)


def _tidy(spellings: pd.Series, options: FileOptions) -> pd.Series:
    """Without the differences that cannot be seen on a screen, and with missing values marked."""
    spellings = spellings.str.normalize("NFC").str.strip()
    for no_break_space in "\xa0\u202f":
        spellings = spellings.str.replace(no_break_space, " ")
    return spellings.mask(spellings.isin(options.missing_marks))


def _dates_as_labels(texts: pd.Series, options: FileOptions) -> pd.Series | None:
    """Dates sort in one order however they are spelt, so a seed then gives the same folds."""
    try:
        dates = read_dates(texts, options.date_order)
    except CVGLMError:  # ids may look like dates, and labels serve without being understood
        return None
    return dates if dates is not None and dates.is_unique else None


def _numbers(texts: pd.Series, options: FileOptions, is_label: bool) -> pd.Series | None:
    """The numbers that the texts spell, if all do and no two ids become one."""
    whole = r"\d+"
    if options.thousands:
        # Groups of digits are checked, so that 31.01.2024 and a misplaced 1,5 are not numbers.
        whole = rf"(?:\d{{1,3}}(?:{re.escape(options.thousands)}\d{{2,3}})*(?<=\d{{3}})|\d+)"
    point = re.escape(options.decimal_mark)
    number = re.compile(
        rf"[-+−]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?|inf(?:inity)?)",
        re.IGNORECASE | re.ASCII,
    )
    if not all(map(number.fullmatch, texts)):
        return None
    plain = texts.tolist()
    for old, new in ((options.thousands, ""), (options.decimal_mark, "."), ("−", "-")):
        if old and old != new:
            plain = [text.replace(old, new) for text in plain]
    # An integer is written 7.0 by programs that keep it as a float, and it is still the same id.
    plain = [text.removesuffix(".0") if text[-3:-2].isdigit() else text for text in plain]
    values: Any = np.array(plain, dtype=float)
    is_integers = all(text.lstrip("+-").isdigit() for text in plain)
    if is_integers and np.all(np.abs(values) < 2.0**63):
        values = pd.array([int(text) for text in plain], dtype="Int64")
    must_stay_distinct = is_label or (is_integers and values.dtype == float)
    if must_stay_distinct and len(pd.unique(values)) < len(set(plain)):
        return None
    return pd.Series(values)
