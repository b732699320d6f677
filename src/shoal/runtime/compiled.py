"""The one way Shoal compiles a kernel. Importing this module costs the import of Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# These flags let loops vectorize and, unlike fastmath=True, keep NaN and infinity meaningful.
_SETTINGS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}


def kernel(function: F) -> F:
    """Kernels that call each other must share a file, or an edit to one leaves stale code in the cache."""
    try:
        return cast(F, numba.njit(cache=True, **_SETTINGS)(function))
    except RuntimeError:  # no folder is writable
        return cast(F, numba.njit(**_SETTINGS)(function))
