"""Runs pieces of work in order, on joblib workers if asked, with progress for long ones."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from cvglm._common.wording import show, warn
from cvglm.exceptions import CVGLMError

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Answer = TypeVar("Answer")

_SECONDS_BEFORE_BAR = 2.0
_LONG_WORK = 5e9  # evaluations of one fold on one row: about half a minute


@dataclass(frozen=True)
class Runner:
    n_jobs: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        jobs = self.n_jobs
        if jobs is not None and (not isinstance(jobs, int | np.integer) or jobs == 0):
            raise CVGLMError(f"n_jobs must be a number of workers, or -1 for all: {show(jobs)}.")

    def announce(self, work: float, reason: str) -> None:
        """Say at once that work whose cost is folds times rows will take long."""
        if work > _LONG_WORK:
            warn(f"This will take a while. {reason}")

    def map(
        self,
        function: Callable[[Shared, Task], Answer],
        shared: Shared,
        tasks: Sequence[Task],
        label: str,
        prefer: Literal["threads", "processes"] = "threads",
    ) -> Iterator[Answer]:
        """Yield ``function(shared, task)`` for each task. Tasks never depend on the workers."""
        with ExitStack() as stack:
            answers: Iterator[Answer] = (function(shared, task) for task in tasks)
            if len(tasks) > 1 and self.workers > 1:
                from joblib import Parallel, delayed
                from threadpoolctl import threadpool_limits

                stack.enter_context(threadpool_limits(1, user_api="blas"))
                parcel = _Parcel(function, shared)
                parallel = Parallel(self.workers, prefer=prefer, return_as="generator")
                answers = parallel(delayed(_run)(parcel, task) for task in tasks)
            bar, start = None, time.monotonic()
            for done in range(len(tasks)):
                if bar is None and self._wants_bar(time.monotonic() - start):
                    from tqdm import tqdm

                    bar = tqdm(total=len(tasks), initial=done, desc=label, leave=False)
                    stack.enter_context(bar)
                yield next(answers)
                if bar is not None:
                    bar.update()
            next(answers, None)  # lets joblib release its workers

    @property
    def workers(self) -> int:
        # Nobody is inside a joblib.parallel_config block unless joblib has been imported.
        if self.n_jobs == 1 or (self.n_jobs is None and "joblib" not in sys.modules):
            return 1
        from joblib import effective_n_jobs

        return int(effective_n_jobs(self.n_jobs))

    def _wants_bar(self, seconds: float) -> bool:
        if self.progress is not None:
            return self.progress
        return seconds > _SECONDS_BEFORE_BAR and (sys.stderr.isatty() or "ipykernel" in sys.modules)


SERIAL = Runner(n_jobs=1, progress=False)


class _Parcel:
    """What all tasks share. joblib scatters an argument to a Dask cluster once if it is large."""

    def __init__(self, function: Callable[[Any, Any], Any], shared: Any) -> None:
        self.function, self.shared = function, shared

    def __sizeof__(self) -> int:
        return 1 << 20


def _run(parcel: _Parcel, task: Any) -> Any:
    with np.errstate(all="ignore"):  # the caller's setting does not reach a worker
        return parcel.function(parcel.shared, task)
