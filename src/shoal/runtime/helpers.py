"""Helper processes. Training a small network is many short NumPy calls, so threads would queue for the GIL.

Helpers start in the background while the caller works, and serve later fits too. They end after a minute idle, or
with their parent.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import loky

MOST_HELPERS = 7
_IDLE_SECONDS = 60
_WAKE_SECONDS = 0.2  # Windows delivers Ctrl-C only between waits
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_pools: dict[tuple[int, int], Any] = {}  # by process and size: a forked child cannot use its parent's


def wait_for(futures: list[Future[Any]]) -> None:
    while wait(futures, _WAKE_SECONDS).not_done:
        pass


@contextmanager
def offer(send: Callable[[Executor, int], None], n_tasks: int, size: int, module: str) -> Iterator[list[Future[None]]]:
    """Queue `send(pool, number)` for each task, to be called whenever one of `size` helpers is free.

    The caller takes a task back by cancelling its future. None is sent before a helper has imported `module`, so a
    short fit never waits for one. The helpers are killed if the block leaves a task running or failed.
    """
    key = os.getpid(), size
    try:
        pool = _pools[key] = _pools.get(key) or loky.ProcessPoolExecutor(
            size, timeout=_IDLE_SECONDS, env=_ONE_THREAD, initializer=_start, initargs=(module,)
        )
    except (OSError, NotImplementedError):  # a system without semaphores
        yield []
        return
    over: Future[None] = Future()

    def await_helper() -> None:
        with suppress(Exception):  # a broken pool then fails each task
            ready = pool.submit(_load, module)
            while not wait([ready, over], _WAKE_SECONDS, FIRST_COMPLETED).done:
                pass

    # The pool would build and queue jobs ahead of time. Through these threads, each helper has just one.
    senders, offers = ThreadPoolExecutor(size, initializer=await_helper), []
    try:
        offers += [senders.submit(send, pool, number) for number in range(n_tasks)]
        yield offers
    finally:
        senders.shutdown(wait=False, cancel_futures=True)
        over.set_result(None)
        if any(not each.done() or each.exception() for each in offers if not each.cancelled()):
            _pools.pop(key, None)
            pool.shutdown(wait=False, kill_workers=True)


def _start(module: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(multiprocessing.parent_process(),), daemon=True).start()
    _load(module)


def _load(module: str) -> None:
    with suppress(ImportError):  # its jobs then fail, and are run by the caller
        import_module(module)


def _end_with_parent(parent: Any) -> None:
    """Once the last helper is gone, the resource trackers remove the semaphores and end too."""
    while parent.is_alive() if os.name == "nt" else os.getppid() == parent.pid:
        time.sleep(_WAKE_SECONDS)
    os._exit(1)
