"""Refuses work that would not finish, since the pairs grow as the square of the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from cvglm._common.workers import Answer, Shared, Stage, Task, Workers
from cvglm.exceptions import CVGLMError

MOST_WORK = 1e12  # in the unit of ``Workers.expect``: about two hours


class TooManyPairsError(CVGLMError):
    """The pairs that no shortcut can order would take too long."""


@dataclass(frozen=True)
class LimitedWorkers(Workers):
    workers: Workers
    most_work: float

    def map(
        self,
        function: Callable[[Shared, Task], Answer],
        shared: Shared,
        tasks: Sequence[Task],
        stage: Stage,
    ) -> Iterator[Answer]:
        return self.workers.map(function, shared, tasks, stage)

    def within(self, task_count: int) -> "LimitedWorkers":
        return replace(self, workers=self.workers.within(task_count))

    def expect(self, stage: Stage, count: int, rows: int, work: float) -> None:
        self.check(count, work)
        self.workers.expect(stage, count, rows, work)

    def check(self, count: int, work: float) -> None:
        if work > self.most_work:
            raise TooManyPairsError(
                "Under leave-one-out the AUC ranks each pair of a success and a failure by the fit "
                f"without both. Here that needs {count:,} or more separate fits, which would take "
                "too long. No shortcut is exact with method='naive', a choice among models, "
                "penalty=, complete separation, or a formula that learns something else without "
                "each pair. Pass K=10, which averages the AUC over folds."
            )
