"""Array types and the size of a cache-friendly piece of work."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from numpy.typing import NDArray

# Named for what they hold. numpy's stubs lose the dtype in most arithmetic, so it is left open.
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]

TILE = 1 << 16  # array elements that stay in a core's own cache


def chunks(length: int, size: int = TILE // 8) -> Iterator[slice]:
    """Consecutive slices that cover ``range(length)``."""
    size = max(size, 1)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))
