"""How a call is timed."""

import time
from collections.abc import Callable
from statistics import median
from typing import TypeVar

Answer = TypeVar("Answer")


def timed(call: Callable[[], Answer]) -> tuple[float, Answer]:
    """The median of three runs, or of a second's worth if more. A call over 15 s runs once."""
    seconds: list[float] = []
    while not seconds or (seconds[0] < 15 and (len(seconds) < 3 or sum(seconds) < 1)):
        start = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - start)
    return median(seconds), answer
