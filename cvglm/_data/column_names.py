"""Matches a name with a column that is spelled otherwise, as pasted R code needs."""

import re
from collections.abc import Sequence

from cvglm._common.wording import listed, show
from cvglm.exceptions import CVGLMError

_BLANK_HEADER = re.compile(r"|Unnamed: \d+(\.\d+)*")  # as Polars and pandas read one
_RESERVED_IN_R = re.compile(
    "if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|"
    "NA(_(integer|real|character|complex)_)?"
)


def is_blank(column: str) -> bool:
    """Whether the column had no name in the file that it was read from."""
    return bool(_BLANK_HEADER.fullmatch(column))


def name_in_r(column: str) -> str:
    """The name that R's ``make.names`` makes of a header."""
    name = "".join(c if c.isalpha() or c.isdecimal() or c in "._" else "." for c in column)
    if not (column[:1].isalpha() or re.match(r"\.(?!\d)", column)):
        return f"X{name}"
    return f"{name}." if _RESERVED_IN_R.fullmatch(name) else name


def matching_column(name: str, columns: Sequence[str]) -> str | None:
    """The one column that ``read.csv`` would call ``name``, or that differs only in case."""
    columns = list(dict.fromkeys(columns))
    blanks = {
        column: f"X.{place}" if place else "X"
        for place, column in enumerate(filter(is_blank, columns))
    }
    # read.csv strips the spaces around a header unless it is quoted, so either may be meant.
    matches = [
        column
        for column in columns
        if name in (blanks.get(column), name_in_r(column), name_in_r(column.strip()))
        or name.casefold() == column.casefold()
    ]
    if len(matches) > 1:
        raise CVGLMError(
            f"{show(name)} is not a column, and could mean any of {listed(matches)}. "
            "Write the name exactly, in `backticks` if a formula needs them."
        )
    return matches[0] if matches else None
