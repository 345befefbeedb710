"""Array types and the size of a cache-friendly piece of work."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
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


def even_chunks(length: int, most: int) -> Iterator[slice]:
    """The same, as few as have at most ``most`` each, and all about equally long."""
    return chunks(length, -(-length // max(-(-length // most), 1)))


def order_by_class(classes: Ints, count: int) -> Ints:
    """Places sorted by their class, from 0 to ``count - 1``, and in order within each."""
    narrow = classes.astype(np.int16) if count < 2**15 else classes
    return np.argsort(narrow, kind="stable")  # on 16 bits numpy sorts in linear time


def places_by_class(classes: Ints, count: int) -> list[Ints]:
    """For each class, the places that have it."""
    ends = np.bincount(classes, minlength=count).cumsum()
    return np.split(order_by_class(classes, count), ends[:-1])
