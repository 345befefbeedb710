"""How a value becomes a label, as R prints it, and when two labels name the same level."""

import math
import re
from collections.abc import Hashable
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

# R prints this many significant digits, which hides the rounding error in 0.1 + 0.2.
SIGNIFICANT_DIGITS = 15

_POWER_OF_TEN = re.compile(r"\d(?:\.\d+)?e\+\d\d(?!\d)")
_MIDNIGHT = " 00:00:00"


class _MissingLevel(Enum):
    """Not a string, so that it differs from the text "NA", which may stand for Namibia."""

    NA = "NA"

    def __repr__(self) -> str:
        return "<NA>"

    __str__ = __repr__


NA_LEVEL = _MissingLevel.NA  # the level that holds missing values, as ``addNA`` makes it


def is_absent(value: Any) -> bool:
    return value is NA_LEVEL or (pd.api.types.is_scalar(value) and bool(pd.isna(value)))


def label(value: Any) -> str:
    """One value as R's ``as.character`` gives it."""
    if isinstance(value, str):
        return str(value)
    if is_absent(value):
        return "NA"
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        return _number_label(float(value))
    if isinstance(value, date | np.datetime64):
        return str(pd.Timestamp(value).tz_localize(None)).removesuffix(_MIDNIGHT)
    if isinstance(value, timedelta | np.timedelta64):
        return _number_label(pd.Timedelta(value) / pd.Timedelta(days=1))
    return str(value)


def _number_label(number: float) -> str:
    """The shorter of the fixed and the scientific form, and the fixed one if they tie."""
    if math.isinf(number):
        return "Inf" if number > 0 else "-Inf"
    mantissa, exponent = f"{number:.{SIGNIFICANT_DIGITS - 1}e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    scientific = f"{mantissa}e{exponent}"
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    fixed = f"{number + 0.0:.{decimals}f}"  # adding zero takes the sign off -0.0
    # R gives 1e15 + 2 the label of 1e15. Such numbers are identifiers, so they stay apart here.
    is_long_identifier = 10**SIGNIFICANT_DIGITS < abs(number) < 2**63 and (
        float(scientific) != number
    )
    return fixed if len(fixed) <= len(scientific) or is_long_identifier else scientific


def match_key(value: Any) -> Hashable:
    """Equal for two values that name the same level. Every missing value has ``NA_LEVEL``.

    R prints 100000 in full if it is stored as an integer, and as 1e+05 if not. pandas stores
    numbers differently from R, so both spellings match. So does midnight, written out or not.
    """
    if is_absent(value):
        return NA_LEVEL
    text = label(value).replace(_MIDNIGHT, "")
    return _POWER_OF_TEN.sub(lambda match: f"{Decimal(match[0]):f}", text)
