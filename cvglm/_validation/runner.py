"""Runs tasks on joblib workers if asked, with a bar for long ones and a warning for very long."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cvglm._common.arguments import is_number
from cvglm._common.threads import BLAS, spread
from cvglm._common.wording import show
from cvglm._common.workers import Answer, Shared, Stage, Task, Workers
from cvglm._validation.pace import Pace, announce
from cvglm.exceptions import CVGLMError

_SECONDS_BEFORE_BAR = 2.0
_LONG_WORK = 5e9  # evaluations of one fit on one row: about half a minute
_MOST_WORKERS = 4096
_TASKS_FOR_PROCESSES = 100  # small fits hold the interpreter's lock, so only processes help them
# Their tasks are long array operations and none of the user's code, so they take threads unasked.
_ARRAY_STAGES = (Stage.MOMENTS, Stage.NEWTON, Stage.TOTALS)
_LIKE_TASKS = (Stage.REPEATS, Stage.CANDIDATES)  # the first of these shows how long the rest take

_LABELS = {
    Stage.CANDIDATES: "Candidates",
    Stage.REPEATS: "Cross-validating",
    Stage.SEARCHES: "Selecting terms",
    Stage.SUBSETS: "Fitting subsets",
    Stage.BATCHES: "Fitting designs",
    Stage.MOMENTS: "Solving folds",
    Stage.NEWTON: "Refitting folds",
    Stage.SINGLE_FITS: "Fitting folds",
    Stage.TOTALS: "Adjusting for bias",
    Stage.COST_CALLS: "Adjusting for bias",
}
_FEWER = "Fewer splits are much quicker (K=10, or a longer step), and n_jobs spreads the work."
_ADJUSTMENT = "Pass adjust=False to skip the adjustment, or use a named cost."
_REASONS = {
    Stage.SEARCHES: "Terms are selected in each of {count:,} folds, on {rows:,} rows. Fewer "
    "terms are much quicker, and so is a forward search. " + _FEWER,
    Stage.BATCHES: "The formula learns something else in each fold, so it needs {count:,} fits on "
    "{rows:,} rows. " + _FEWER,
    Stage.NEWTON: "{count:,} folds each need passes over all {rows:,} rows. " + _FEWER,
    Stage.SINGLE_FITS: "It needs {count:,} separate fits on {rows:,} rows, since no shortcut is "
    "exact for them, as when the formula learns something else in each. " + _FEWER,
    Stage.COST_CALLS: "The bias adjustment calls your cost function on all {rows:,} rows for each "
    "of {count:,} folds. " + _ADJUSTMENT,
}


@dataclass(frozen=True)
class Runner(Workers):
    n_jobs: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        jobs = self.n_jobs
        is_count = is_number(jobs) and isinstance(jobs, int | np.integer)
        if jobs is not None and not (is_count and 0 < abs(jobs) <= _MOST_WORKERS):
            raise CVGLMError(f"n_jobs must be a number of workers, or -1 for all: {show(jobs)}.")

    def expect(self, stage: Stage, count: int, rows: int, work: float) -> None:
        if work > _LONG_WORK:
            announce(f"This will take a while. {_REASONS[stage].format(count=count, rows=rows)}")

    def paced(
        self, answers: Iterator[Answer], total: int, size: Callable[[Answer], int]
    ) -> Iterator[Answer]:
        return Pace(total, _FEWER).follow(answers, size)

    def within(self, task_count: int) -> Workers:
        """Several tasks already have the workers and the bar."""
        return SERIAL if task_count > 1 and self._worker_count > 1 else self

    def map(
        self,
        function: Callable[[Shared, Task], Answer],
        shared: Shared,
        tasks: Sequence[Task],
        stage: Stage,
    ) -> Iterator[Answer]:
        """Tasks never depend on the number of workers, so neither do the answers."""
        is_spread = len(tasks) > 1 and self._worker_count > 1
        advice = _ADJUSTMENT if stage == Stage.COST_CALLS else _FEWER
        pace = Pace(len(tasks), advice, stage in _LIKE_TASKS and not is_spread, is_spread)
        with ExitStack() as stack:
            answers = super().map(function, shared, tasks, stage)
            if is_spread:
                stack.enter_context(BLAS.one_thread())
                answers = self._on_workers(_Parcel(function, shared, pace), tasks, stage)
            elif stage in _ARRAY_STAGES:
                answers = stack.enter_context(closing(spread(partial(function, shared), tasks)))
            answers, bar = pace.follow(answers), None
            for done in range(len(tasks)):
                if bar is None and self._wants_bar(time.monotonic() - pace.start):
                    from tqdm import tqdm

                    bar = tqdm(total=len(tasks), initial=done, desc=_LABELS[stage], leave=False)
                    stack.enter_context(bar)
                yield next(answers)
                if bar is not None:
                    bar.update()
            next(answers, None)  # lets joblib release its workers

    def _on_workers(self, parcel: "_Parcel", tasks: Sequence[Any], stage: Stage) -> Iterator[Any]:
        from joblib import Parallel, delayed
        from joblib.parallel import get_active_backend

        is_many_fits = (
            stage in (Stage.SINGLE_FITS, Stage.SEARCHES) and len(tasks) > _TASKS_FOR_PROCESSES
        )
        # joblib's "multiprocessing" can neither stream answers nor send a lambda. Loky's
        # processes do both.
        backend = None if get_active_backend()[0].supports_return_generator else "loky"
        prefer = "processes" if is_many_fits else "threads"
        parallel = Parallel(self._worker_count, backend, return_as="generator", prefer=prefer)
        return parallel(delayed(_run)(parcel, task) for task in tasks)

    @property
    def _worker_count(self) -> int:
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


@dataclass(eq=False)
class _Parcel:
    """What all tasks share. joblib scatters an argument to a Dask cluster once if it is large."""

    function: Callable[[Any, Any], Any]
    shared: Any
    pace: Pace

    def __sizeof__(self) -> int:
        return 1 << 20


def _run(parcel: _Parcel, task: Any) -> Any:
    # The caller's settings do not reach a worker.
    with np.errstate(all="ignore"), parcel.pace.as_current():
        return parcel.function(parcel.shared, task)
