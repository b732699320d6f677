"""Helper processes. Training a small network is many short NumPy calls, so threads would queue for the GIL.

Helpers start in the background while the caller works, and serve later fits too. They end after a minute idle, or
with their parent.
"""

import atexit
import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

from shoal.runtime.blas import ONE_THREAD

_MOST_HELPERS = 7
_IDLE_SECONDS = 60
_WAKE_SECONDS = 0.2  # Windows delivers Ctrl-C only between waits
_SCIPY = "scipy.linalg", "scipy.special"  # which nearly every job would load
_pools: dict[tuple[int, int], Any] = {}  # by process and size: a forked child cannot use its parent's
atexit.register(_pools.clear)  # while the modules that a pool needs for its end are still whole


def is_child() -> bool:
    """A worker of someone else's pool, such as a parallel grid search, leaves the cores to that pool."""
    return multiprocessing.parent_process() is not None


@cache
def cores() -> int:
    import loky

    return 1 if is_child() else loky.cpu_count()


def _pool(n_threads: int, module: str) -> tuple[tuple[int, int], Any]:
    """Its key, and the pool that works beside a caller of `n_threads`; None on a system without semaphores."""
    import loky

    key = os.getpid(), min(n_threads - 1, _MOST_HELPERS)
    if key not in _pools:
        with suppress(OSError, NotImplementedError):
            settings = {"timeout": _IDLE_SECONDS, "env": ONE_THREAD | {"OMP_NUM_THREADS": "1"}}
            _pools[key] = loky.ProcessPoolExecutor(key[1], initializer=_start, initargs=(module,), **settings)
    return key, _pools.get(key)


def start_ahead(module: str) -> None:
    """Start the helpers of a fit on all cores, which then import `module`."""
    if cores() > 1 and (pool := _pool(cores(), module)[1]):
        with suppress(Exception):  # a broken pool then fails each task
            pool.submit(int)


def end() -> None:
    """A fit in another thread then runs their jobs itself. The next fit starts new ones."""
    for key in list(_pools):
        if key[0] == os.getpid() and (pool := _pools.pop(key, None)):
            pool.shutdown(kill_workers=True)


def wait_for(futures: list[Future[Any]], meanwhile: Callable[[], None] = lambda: None) -> None:
    while wait(futures, _WAKE_SECONDS).not_done:
        meanwhile()


@contextmanager
def offer(
    send: Callable[[Executor, int], None], n_tasks: int, n_threads: int, module: str
) -> Iterator[list[Future[None]]]:
    """Queue `send(pool, number)` for each task, to be called whenever a helper is free.

    The caller takes a task back by cancelling its future. None is sent before a helper has imported `module`, so a
    short fit never waits for one. The helpers are killed if the block leaves a task running or failed.
    """
    key, pool = _pool(n_threads, module)
    if not pool:
        yield []
        return
    over: Future[None] = Future()

    def await_helper() -> None:
        with suppress(Exception):  # a broken pool then fails each task
            ready = pool.submit(_load, module)
            while not wait([ready, over], _WAKE_SECONDS, FIRST_COMPLETED).done:
                pass

    # The pool would build and queue jobs ahead of time. Through these threads, each helper has just one.
    senders, offers = ThreadPoolExecutor(key[1], initializer=await_helper), []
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
    gc.disable()
    for each in module, *_SCIPY:
        _load(each)
    gc.freeze()
    gc.enable()


def _load(module: str) -> None:
    with suppress(ImportError):  # its jobs then fail, and are run by the caller
        import_module(module)


def _end_with_parent(parent: Any) -> None:
    """Once the last helper is gone, the resource trackers remove the semaphores and end too."""
    while parent.is_alive() if os.name == "nt" else os.getppid() == parent.pid:
        time.sleep(_WAKE_SECONDS)
    os._exit(1)
