"""What a solver may ask of its caller: to run independent tasks, and to hear of long work."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import TypeVar

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Answer = TypeVar("Answer")


class Stage(Enum):
    """What a set of tasks is for."""

    CANDIDATES = auto()
    REPEATS = auto()
    SEARCHES = auto()
    SUBSETS = auto()
    BATCHES = auto()
    MOMENTS = auto()
    NEWTON = auto()
    SINGLE_FITS = auto()
    TOTALS = auto()
    COST_CALLS = auto()


class Workers:
    """Runs tasks one after another, in silence. ``Runner`` adds workers, bars and warnings."""

    def map(
        self,
        function: Callable[[Shared, Task], Answer],
        shared: Shared,
        tasks: Sequence[Task],
        stage: Stage,
    ) -> Iterator[Answer]:
        """Yield ``function(shared, task)`` for each task, in order."""
        return (function(shared, task) for task in tasks)

    def expect(self, stage: Stage, count: int, rows: int, work: float) -> None:
        """Hear that ``count`` splits will each go over ``rows`` rows.

        ``work`` is for all of them, counted in evaluations of one fit on one row.
        """

    def paced(
        self, answers: Iterator[Answer], total: int, size: Callable[[Answer], int]
    ) -> Iterator[Answer]:
        """The same answers, of one long task. Each accounts for its ``size`` of the ``total``."""
        return answers

    def within(self, task_count: int) -> "Workers":
        """The workers for what is done inside one of this many tasks."""
        return self
