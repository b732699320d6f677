"""Parallel work on threads and helper processes, with BLAS held to one thread each.

Work is always cut up by its size and never by the number of threads, so results do not depend on `n_jobs`.
"""

import multiprocessing
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import loky
import numpy as np

from shoal.common.parameters import whole
from shoal.runtime import helpers
from shoal.runtime.blas import limit_this_thread, one_blas_thread
from shoal.runtime.checkpoints import checkpoint, folder_in_use

T = TypeVar("T")
R = TypeVar("R")

Listener = Callable[[str, int, int], None]  # the stage's name, the tasks done, the tasks in all
progress_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


@cache
def _cores() -> int:
    return 1 if _is_child() else loky.cpu_count()


@dataclass
class Workers:
    """Runs tasks, and tells them through `interrupted` when the user has pressed Ctrl-C."""

    pool: ThreadPoolExecutor | None = None
    interrupted: threading.Event = field(default_factory=threading.Event)
    progress: Listener | None = None  # hears how far the work has come
    started: float = field(default_factory=perf_counter)
    n_threads: int = 1
    checkpoints: Path | None = None
    on_cluster: bool = False  # whether `spread` hands its jobs to joblib's Dask backend

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Workers, ()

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

    def pass_on_interrupt(self) -> None:
        """For work that is of no use half done."""
        if self.interrupted.is_set():
            raise KeyboardInterrupt

    def alone(self) -> "Workers":
        """For one task among many, which has only the thread it runs on."""
        return Workers(interrupted=self.interrupted, started=self.started, checkpoints=self.checkpoints)

    def spread(
        self, stage: str, job_for: Callable[[T], partial[R]], tasks: Sequence[T], *, portable: bool = True
    ) -> list[R]:
        """Run each task's job here or, if `portable`, on the cluster or in whichever helper process is free first.

        A job is a module's function with all arguments given but the last, a Workers.
        """
        if portable and self.on_cluster and not self.interrupted.is_set():
            from joblib import Parallel, delayed

            try:
                return Parallel(n_jobs=-1, batch_size=1)(delayed(_run_job)([job_for(task)], None) for task in tasks)
            except KeyboardInterrupt:  # the jobs now know to be brief
                self.interrupted.set()
        waiting, results, over = deque(range(len(tasks))), {}, threading.Event()
        sent: dict[int, Any] = {}
        turn = threading.Lock()

        def finish(number: int, result: R) -> None:
            results[number] = result
            if self.progress:
                self.progress(stage, len(results), len(tasks))

        def serve(helper: helpers.Helper, module: str) -> None:
            try:
                ready = helper.load(module)
                while not (over.is_set() or wait([ready], 0.005).done):
                    pass
                while True:
                    with turn:
                        if over.is_set() or not waiting or self.interrupted.is_set():
                            return
                        sent[number := waiting.popleft()] = helper
                    finish(number, helper.submit(_run_job, [job_for(tasks[number])], self.checkpoints).result())
            except Exception:  # the task is run again here, where a real fault shows itself
                helper.kill()
            finally:
                helper.in_use.release()

        def run_here(number: int) -> None:
            try:
                finish(number, job_for(tasks[number])(self.alone()))
            except KeyboardInterrupt:  # outside a training loop; the job now knows to be brief
                self.interrupted.set()
                finish(number, job_for(tasks[number])(self.alone()))

        claimed = helpers.claim(min(self.n_threads, len(tasks)) - 1) if portable and tasks and not _is_child() else []
        servers = [
            threading.Thread(target=serve, args=(one, job_for(tasks[0]).func.__module__), daemon=True)
            for one in claimed
        ]
        try:
            for server in servers:
                server.start()
            while True:
                with turn:
                    if not waiting:
                        break
                    number = waiting.popleft()
                run_here(number)
            over.set()
            for server in servers if not self.interrupted.is_set() else ():
                server.join()
        except KeyboardInterrupt:
            self.interrupted.set()
        finally:
            over.set()
            for number in sent.keys() - results.keys():
                sent[number].kill()
        for number in range(len(tasks)):
            if number not in results:
                run_here(number)
        return [results[number] for number in range(len(tasks))]


def _run_job(wrapped: list[partial[R]], folder: Path | None) -> R:
    """In a list, the job's data goes with the task, so that Dask can run it again if a worker is lost."""
    with checkpoint(folder), start_workers(1) as workers:
        return wrapped[0](workers)


def _dask_is_chosen() -> bool:
    if "distributed" not in sys.modules:
        return False
    from joblib.parallel import get_active_backend

    return type(get_active_backend()[0]).__name__ == "DaskDistributedBackend"


def _is_child() -> bool:
    """A worker of someone else's pool, such as a parallel grid search, leaves the cores to that pool."""
    return multiprocessing.parent_process() is not None


def _print_progress(stage: str, done: int, total: int) -> None:
    if done == total or done % max(total // 10, 1) == 0:
        print(f"{stage}: {done} of {total}", file=sys.stderr)


@contextmanager
def start_workers(n_jobs: int | None, verbose: int = False) -> Iterator[Workers]:
    """`n_jobs` threads: None or -1 is one per core, -2 one fewer."""
    threads = -1 if n_jobs is None else n_jobs
    if isinstance(threads, int) and threads < 0:
        threads = max(1, _cores() + 1 + threads)
    threads = whole("n_jobs", threads)
    listener = (
        _print_progress
        if verbose is True or (verbose is not False and whole("verbose", verbose, 0))
        else progress_listener.get()
    )
    workers = Workers(
        ThreadPoolExecutor(threads, initializer=limit_this_thread) if threads > 1 else None,
        progress=listener,
        n_threads=threads,
        checkpoints=folder_in_use.get(),
        on_cluster=n_jobs != 1 and _dask_is_chosen(),
    )
    # glibc returns freed memory to the system unless it has seen a larger block freed. Without this one,
    # training spends up to a third of its time faulting the same temporary arrays in again.
    np.empty(30 << 20, np.uint8)
    with one_blas_thread():
        try:
            yield workers
        except BaseException:
            workers.interrupted.set()
            raise
        finally:
            if workers.pool:
                workers.pool.shutdown(cancel_futures=True)
