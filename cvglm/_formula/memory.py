"""Refuses a matrix that would not fit in memory, before anything is allocated.

Waiting for a ``MemoryError`` is no use: Linux grants the request, and kills the process later.
"""

import os
import sys
from pathlib import Path

from cvglm.exceptions import CVGLMError

MOST_COLUMNS = 10_000
MOST_CELLS = 2_000_000_000  # 16 GB
_BYTES_PER_NUMBER = 8
# What a fit holds at once: the (n, p) design, a working copy, and (p, p) matrices.
_DESIGNS_HELD, _SQUARES_HELD = 2, 4
# With codes: also a weighted copy, and cross-products in which the levels take only a diagonal.
_CODED_DESIGNS_HELD, _ARROWS_HELD = 3, 10
_SURELY_FITS = 100_000_000  # bytes, below which the system is not asked
_CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]


def dense_bytes(rows: int, columns: int) -> int:
    """What it takes to fit a dense design."""
    return _BYTES_PER_NUMBER * columns * (_DESIGNS_HELD * rows + _SQUARES_HELD * columns)


def has_room_for(needed: int) -> bool:
    return needed <= _SURELY_FITS or needed <= _memory_left()


def check_memory(rows: int, columns: int, detail: str = "", needed: int | None = None) -> None:
    """``needed`` is in bytes. The default is for a dense design."""
    needed = dense_bytes(rows, columns) if needed is None else needed
    if not has_room_for(needed):
        left = _memory_left()
        raise CVGLMError(
            f"The design is too large: {rows:,} rows by {columns:,} columns{detail}. Fitting it "
            f"needs about {needed / 1e9:,.1f} GB of memory, and {left / 1e9:,.1f} GB is left. "
            "Leave out identifiers, merge rare levels, or use a sample of the rows."
        )


def check_dense_size(rows: int, columns: int, detail: str, fits: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        limits = f"The limits are {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells."
        raise _too_large(rows, columns, detail, limits)
    check_memory(rows, columns, detail, fits * dense_bytes(rows, columns))


def check_coded_size(rows: int, columns: int, level_count: int, stored: int, detail: str) -> None:
    """A coded design keeps ``stored`` numbers for each row, and its levels cost next to nothing."""
    if (others := columns - level_count) > MOST_COLUMNS:
        limit = f"Besides the widest factor's, the limit is {MOST_COLUMNS:,} columns."
        raise _too_large(rows, columns, detail, limit)
    numbers = _CODED_DESIGNS_HELD * rows * stored + _ARROWS_HELD * columns * others
    check_memory(rows, columns, detail, _BYTES_PER_NUMBER * numbers)


def check_column_count(rows: int, columns: int, widest_dense: int, detail: str) -> None:
    """The limits for any design. ``widest_dense`` is of the factors that are not plain dummies."""
    if widest_dense > MOST_COLUMNS or columns > max(MOST_COLUMNS, rows):
        limit = (
            f"The limit is {MOST_COLUMNS:,} columns, or with a factor's dummies one for each row."
        )
        raise _too_large(rows, columns, detail, limit)
    check_memory(rows, columns, detail, dense_bytes(0, widest_dense))  # for a matrix of contrasts


def _too_large(rows: int, columns: int, detail: str, limits: str) -> CVGLMError:
    return CVGLMError(
        f"The design is too large: {rows:,} rows by {columns:,} columns{detail}. {limits} "
        "Leave out identifiers, or merge rare levels."
    )


def _memory_left() -> float:
    """The further bytes that the machine, a container and ``ulimit -v`` all allow this process."""
    if sys.platform == "win32":  # which has none of these, and does raise a MemoryError
        return float("inf")
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    mapped, resident, *_ = (pages * page for pages in _numbers_in("/proc/self/statm") or [0, 0])
    limits = [limit for path in _CONTAINER_LIMITS for limit in _numbers_in(path)]
    left = min([os.sysconf("SC_PHYS_PAGES") * page, *limits]) - resident
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        left = min(left, address_space - mapped)
    return max(left, 0)


def _numbers_in(path: str) -> list[int]:
    """The numbers in one of Linux's status files, and none where there is no such file."""
    words = Path(path).read_text().split() if os.access(path, os.R_OK) else []
    return [int(word) for word in words if word.isdigit()]
