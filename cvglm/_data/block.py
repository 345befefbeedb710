"""Lets one copy of the caller's numbers serve both as columns and as the design matrix.

A result keeps its own copy of each column, since the caller may edit theirs. For ``y ~ a + b + c``
that copy and the design hold the same numbers, and copying is a third of a Gaussian
leave-one-out's work. So the columns are laid out as the design from the start.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats


def side_by_side(columns: Sequence[Floats]) -> list[Floats]:
    """Read-only copies that lie in one matrix, after a column of ones."""
    block = np.empty((len(columns[0]), len(columns) + 1), order="F")
    block[:, 0] = 1
    for place, column in enumerate(columns, start=1):
        block[:, place] = column
    block.flags.writeable = False
    return list(block.T[1:])


def shared_matrix(columns: Sequence[Any]) -> Floats | None:
    """The (n, 1 + len(columns)) matrix, if these are just what ``side_by_side`` gave."""
    block = getattr(columns[0], "base", None) if columns else None
    if not isinstance(block, np.ndarray) or block.flags.writeable:
        return None
    is_whole = block.shape == (len(columns[0]), len(columns) + 1) and all(
        getattr(column, "__array_interface__", None) == own.__array_interface__
        for column, own in zip(columns, block.T[1:], strict=True)
    )
    return block if is_whole and np.all(block[:, 0] == 1) else None
