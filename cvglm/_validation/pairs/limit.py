"""Refuses work that would not finish, since the pairs grow as the square of the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from time import monotonic, process_time

from cvglm._common.workers import Answer, Shared, Stage, Task, Workers
from cvglm.exceptions import CVGLMError

MOST_WORK = 1e12  # in the unit of ``Workers.expect``: about two hours
_WORK_PER_SECOND = 1.5e8
_SECONDS_TO_JUDGE = 1.0  # a shorter sample may be mostly an import
_LEAST_SECONDS = 5.0  # work that ends sooner is never cut short by the clock
_FITTING_STAGES = (Stage.SINGLE_FITS, Stage.BATCHES, Stage.SEARCHES)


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
        answers = self.workers.map(function, shared, tasks, stage)
        return self._timed(answers, len(tasks)) if stage in _FITTING_STAGES else answers

    def _timed(self, answers: Iterator[Answer], total: int) -> Iterator[Answer]:
        """A count of fits leaves out what a formula learns in each, which can be most of the work.

        So the pace is watched too. Time spent waiting for a busy machine does not count.
        """
        most_seconds = max(self.most_work / _WORK_PER_SECOND, _LEAST_SECONDS)
        start, start_of_cpu = monotonic(), process_time()
        for done, answer in enumerate(answers, 1):
            seconds = min(monotonic() - start, process_time() - start_of_cpu)
            if seconds > _SECONDS_TO_JUDGE and seconds / done * (total - done) > most_seconds:
                raise _refusal("many")
            yield answer

    def within(self, task_count: int) -> "LimitedWorkers":
        return replace(self, workers=self.workers.within(task_count))

    def expect(self, stage: Stage, count: int, rows: int, work: float) -> None:
        self.check(count, work)
        self.workers.expect(stage, count, rows, work)

    def check(self, count: int, work: float) -> None:
        if work > self.most_work:
            raise _refusal(f"{count:,} or more")


def _refusal(count: str) -> CVGLMError:
    return CVGLMError(
        "Under leave-one-out the AUC ranks each pair of a success and a failure by the fit "
        f"without both. Here that needs {count} separate fits, which would take too long. No "
        "shortcut is exact with method='naive', a choice among models, complete separation, or a "
        "formula that learns something else without each pair, as several splines or an imputed "
        "mean do. Pass K=10, which averages the AUC over folds."
    )
