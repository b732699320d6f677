"""Helper processes. Training a small network is many short NumPy calls, so threads would queue for the GIL.

Helpers start in the background while the caller works, serve later fits too, and end after a minute idle.
"""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from importlib import import_module
from typing import Any

import loky

MOST_HELPERS = 7
_IDLE_SECONDS = 60
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Helper:
    def __init__(self) -> None:
        self.in_use = threading.Lock()
        self._executor: Any = None

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        if not self._executor:
            self._executor = loky.ProcessPoolExecutor(
                1,
                timeout=_IDLE_SECONDS,
                env=_ONE_THREAD,
                initializer=signal.signal,
                initargs=(signal.SIGINT, signal.SIG_IGN),
            )
        return self._executor.submit(function, *arguments)

    def load(self, module: str) -> Future[Any]:
        """Done once the helper is up and has imported `module`."""
        return self.submit(_load, module)

    def kill(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(wait=False, kill_workers=True)


def _load(module: str) -> None:
    import_module(module)


_by_process: dict[int, list[Helper]] = {}  # a forked child cannot use its parent's


def claim(most: int) -> list[Helper]:
    """Helpers that no other fit is using. Release each one's `in_use` when done."""
    helpers = _by_process.setdefault(os.getpid(), [Helper() for _ in range(MOST_HELPERS)])
    return [helper for helper in helpers[:most] if helper.in_use.acquire(blocking=False)]
