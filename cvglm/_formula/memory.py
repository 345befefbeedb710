"""Refuses a matrix that would not fit in memory, before anything is allocated.

Waiting for a ``MemoryError`` is no use: Linux grants the request, and kills the process later.
"""

import os
import sys
from pathlib import Path

from cvglm.exceptions import CVGLMError

_BYTES_PER_NUMBER = 8
# The least that any fit holds at once: the (n, p) design, a working copy, and (p, p) matrices.
_DESIGNS_HELD, _SQUARES_HELD = 2, 4
_SURELY_FITS = 100_000_000  # bytes, below which the system is not asked
_CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]


def check_memory(rows: int, columns: int, detail: str = "") -> None:
    needed = _BYTES_PER_NUMBER * columns * (_DESIGNS_HELD * rows + _SQUARES_HELD * columns)
    if needed > _SURELY_FITS and needed > (limit := memory_limit()):
        raise CVGLMError(
            f"The design is too large: {rows:,} rows by {columns:,} columns{detail}. Fitting it "
            f"needs at least {needed / 1e9:,.1f} GB of memory, and there are {limit / 1e9:,.1f}. "
            "Leave out identifiers, merge rare levels, or use a sample of the rows."
        )


def memory_limit() -> float:
    """The bytes that the machine, a container and ``ulimit -v`` all allow."""
    if sys.platform == "win32":  # which has none of these, and does raise a MemoryError
        return float("inf")
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    texts = [Path(path).read_text() for path in _CONTAINER_LIMITS if os.access(path, os.R_OK)]
    limits += [int(text) for text in texts if text.strip().isdigit()]
    return min(limit for limit in limits if limit > 0)  # -1 means that there is none
