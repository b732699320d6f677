"""Parallel work on threads, with BLAS held to one thread each.

Work is always cut up by its size and never by the number of threads, so results do not depend on `n_jobs`.
"""

import itertools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from time import perf_counter
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from shoal.core.parameters import whole

T = TypeVar("T")
R = TypeVar("R")

Listener = Callable[[str, int, int], None]  # the stage's name, the tasks done, the tasks in all
progress_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


class _OneBlasThread:
    """The limit is process-wide, so fits that overlap share it and the last one to end lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy's BLAS must be loaded to be found)

    return ThreadpoolController()


@cache
def _cores() -> int:
    return joblib.cpu_count()


_one_blas_thread = _OneBlasThread()


@dataclass
class Workers:
    """Runs tasks, and tells them through `interrupted` when the user has pressed Ctrl-C."""

    pool: ThreadPoolExecutor | None = None
    interrupted: threading.Event = field(default_factory=threading.Event)
    progress: Listener | None = None  # hears how far the work has come
    started: float = field(default_factory=perf_counter)

    def map(self, function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
        if self.pool is None or len(tasks) == 1:
            return [function(task) for task in tasks]
        errors = np.geterr()

        def run(task: T) -> R:
            with np.errstate(**errors):  # NumPy keeps this setting per thread
                return function(task)

        futures = [self.pool.submit(run, task) for task in tasks]
        try:
            return [future.result() for future in futures]
        except KeyboardInterrupt:
            self.interrupted.set()
            return [future.result() for future in futures]

    def within(self, tasks: Sequence[object]) -> "Workers":
        """The workers that each of `tasks` may use: a lone task has them all, one of many only its thread."""
        return self if len(tasks) == 1 else Workers(None, self.interrupted, None, self.started)

    def counted(self, stage: str, function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
        """`map`, reporting each finished task."""
        done = itertools.count(1)

        def run(task: T) -> R:
            try:
                result = function(task)
            except KeyboardInterrupt:  # between steps, on the main thread; the task now knows to be brief
                self.interrupted.set()
                result = function(task)
            if self.progress:
                self.progress(stage, next(done), len(tasks))
            return result

        return self.map(run, tasks)


def _print_progress(stage: str, done: int, total: int) -> None:
    if done == total or done % max(total // 10, 1) == 0:
        print(f"{stage}: {done} of {total}", file=sys.stderr)


@contextmanager
def start_workers(n_jobs: int | None, verbose: bool = False) -> Iterator[Workers]:
    """`n_jobs` threads: None or -1 is one per core, -2 one fewer."""
    threads = -1 if n_jobs is None else n_jobs
    if isinstance(threads, int) and threads < 0:
        threads = max(1, _cores() + 1 + threads)
    threads = whole("n_jobs", threads)
    listener = _print_progress if verbose else progress_listener.get()
    workers = Workers(ThreadPoolExecutor(threads) if threads > 1 else None, progress=listener)
    # glibc returns freed memory to the system unless it has seen a larger block freed. Without this one,
    # training spends up to a third of its time faulting the same temporary arrays in again.
    np.empty(30 << 20, np.uint8)
    with _one_blas_thread:
        try:
            yield workers
        except BaseException:
            workers.interrupted.set()
            raise
        finally:
            if workers.pool:
                workers.pool.shutdown(cancel_futures=True)
