"""Refuses a matrix that would not fit in memory, before anything is allocated.

Waiting for a ``MemoryError`` is no use: Linux grants the request, and kills the process later.
"""

import os
import sys
from pathlib import Path

from cvglm.exceptions import CVGLMError

_BYTES_PER_NUMBER = 8
# What a fit holds at once: the (n, p) design, a working copy, and (p, p) matrices.
_DESIGNS_HELD, _SQUARES_HELD = 2, 4
_SURELY_FITS = 100_000_000  # bytes, below which the system is not asked
_CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]


def check_memory(rows: int, columns: int, detail: str = "") -> None:
    needed = _BYTES_PER_NUMBER * columns * (_DESIGNS_HELD * rows + _SQUARES_HELD * columns)
    if needed > _SURELY_FITS and needed > (left := _memory_left()):
        raise CVGLMError(
            f"The design is too large: {rows:,} rows by {columns:,} columns{detail}. Fitting it "
            f"needs about {needed / 1e9:,.1f} GB of memory, and {left / 1e9:,.1f} GB is left. "
            "Leave out identifiers, merge rare levels, or use a sample of the rows."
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
