"""Spreads long passes over the machine's cores, as BLAS does with a matrix product.

It takes as many threads as BLAS has at that moment, and holds BLAS to one meanwhile. So whatever
limits BLAS limits this too: ``n_jobs``, a joblib or Dask worker, ``OPENBLAS_NUM_THREADS``, or a
pass that is already spread. The pieces never depend on the threads, so neither do the answers.
"""

import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from cvglm._common.arrays import TILE, chunks

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_LEAST_SECONDS = 0.004  # of work in all: with less, starting the threads would cost what they save
_LEAST_SECONDS_EACH = 1e-4  # a shorter piece is mostly Python, which only one thread can run
_MOST_THREADS = 8  # more would only queue for the interpreter, and for memory
# With fewer, threads mostly wait their turn at Python; more overflow the cache.
_ROWS_PER_PIECE = TILE // 4
_FEWEST_PIECES = 16  # so that their scratch arrays stay small beside the design


def spread(work: Callable[[Item], Answer], items: Sequence[Item]) -> Generator[Answer, None, None]:
    """``work(item)`` for each item, in order. The first one shows whether threads would pay."""
    if not items:
        return
    start = time.perf_counter()
    first, rest = work(items[0]), items[1:]
    seconds = time.perf_counter() - start
    yield first
    would_pay = seconds > _LEAST_SECONDS_EACH and seconds * (len(rest) - 1) > _LEAST_SECONDS
    yield from _on_threads(work, rest) if would_pay else map(work, rest)


def _on_threads(work: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
    if (count := min(_blas_threads(), len(items), _MOST_THREADS)) < 2:
        yield from map(work, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    errors = np.geterr()

    def run(item: Item) -> Answer:
        with np.errstate(**errors):  # the caller's setting does not reach another thread
            return work(item)

    with BLAS.one_thread(), ThreadPoolExecutor(count) as pool:
        yield from pool.map(run, items)


def over_rows(work: Callable[[slice], Answer], n: int) -> Iterator[Answer]:
    """``work(rows)`` for consecutive slices that cover ``n`` rows."""
    if not is_long(n):
        return map(work, chunks(n))
    return _on_threads(work, list(chunks(n, _ROWS_PER_PIECE)))


def is_long(n: int) -> bool:
    """Whether a pass over this many rows is worth spreading."""
    return n >= _FEWEST_PIECES * _ROWS_PER_PIECE


def fill_rows(work: Callable[[slice], object], n: int) -> None:
    """The same, for work that writes its answer in place."""
    for _ in over_rows(work, n):
        pass


def _blas() -> Any:
    return _libraries(len(sys.modules))


@lru_cache(1)
def _libraries(module_count: int) -> Any:
    """The search takes milliseconds, so it is repeated only after an import, which may add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> int:
    """One if BLAS cannot be limited, since the two kinds of thread would then fight."""
    return int(min((library.num_threads for library in _blas().lib_controllers), default=1))


class _BlasLimit:
    """The limit is for the whole process, so of overlapping calls only the last may lift it."""

    def __init__(self) -> None:
        self._lock, self._users, self._restore = threading.Lock(), 0, ExitStack()

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._restore.enter_context(_blas().limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()


BLAS = _BlasLimit()
