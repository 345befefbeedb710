"""Warns once, within its first seconds, of work that at its present pace will take very long.

Some work can be counted beforehand, and ``Workers.expect`` announces that at once. This covers the
rest, and allows for the speed of the machine.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from time import monotonic

from cvglm._common.wording import warn
from cvglm._common.workers import Answer

_LONG_SECONDS = 30.0
_SECONDS_TO_JUDGE = 2.0  # a shorter sample may be mostly an import

_CURRENT: ContextVar["Pace | None"] = ContextVar("pace", default=None)


@dataclass
class Pace:
    """The progress of a stage, which may be part of one task of a ``parent`` stage."""

    total: int
    advice: str
    has_like_tasks: bool = False  # each takes about as long as the others, as repeats do
    has_start_up: bool = False  # the first answer waits for workers, so the clock starts after it
    parent: "Pace | None" = field(default_factory=_CURRENT.get)
    start: float = field(init=False)
    done: int = 0
    has_warned: bool = False

    def __post_init__(self) -> None:
        self.start = monotonic()

    @property
    def root(self) -> "Pace":
        return self if self.parent is None else self.parent.root

    @contextmanager
    def as_current(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)

    def follow(
        self, answers: Iterator[Answer], size: Callable[[Answer], int] = lambda _: 1
    ) -> Iterator[Answer]:
        """The same answers. ``size`` says how much of the total each one accounts for."""
        while True:
            with self.as_current():  # only while it works, since the caller may never come back
                held = list(islice(answers, 1))
            if not held:
                return
            self._advance(size(held[0]))
            yield held.pop()  # an answer may be large, so it is not kept while the next is made

    def _advance(self, amount: int) -> None:
        self.done += amount
        now = monotonic()
        if self.has_start_up:
            self.start, self.total, self.done = now, self.total - self.done, 0
            self.has_start_up = False
        if now - self.start < _SECONDS_TO_JUDGE or not self.done:
            return
        whole = (now - self.start) * self.total / self.done
        seconds = self.start - self.root.start + whole * self._times_to_come()
        if seconds > _LONG_SECONDS and seconds - (now - self.root.start) > _SECONDS_TO_JUDGE:
            with self.as_current():
                announce(f"This will take a while: about {_duration(seconds)}. {self.advice}")

    def _times_to_come(self) -> int:
        """How often this stage is still to be run, with this time counted."""
        if (parent := self.parent) is None:
            return 1
        left = parent.total - parent.done if parent.has_like_tasks else 1
        return max(left, 1) * parent._times_to_come()


def announce(message: str) -> None:
    """Warn, unless the work that this is part of has been announced already."""
    if (pace := _CURRENT.get()) is not None:
        if pace.root.has_warned:
            return
        pace.root.has_warned = True
    warn(message)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:,.0f} hours"
