"""Checks on the values that users give for parameters."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, suggest

T = TypeVar("T")
MOST_NETWORKS = 10_000


def whole(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ParameterError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def at_most(name: str, value: Any, most: int, least: int = 1) -> int:
    if whole(name, value, least) > most:
        raise ParameterError(f"{name} can be at most {most:,}, not {value}.")
    return int(value)


def networks(name: str, value: Any) -> int:
    """A number of networks or of restarts."""
    return at_most(name, value, MOST_NETWORKS)


def finite_array(name: str, value: Any, shape: tuple[int, ...], remark: str = "") -> Array:
    """Axes of length 1 may be left out, and leading axes joined."""
    try:
        array = np.asarray_chkfinite(value, float)
        if array.squeeze().shape[-1:] == np.empty(shape, bool).squeeze().shape[-1:]:
            return array.reshape(shape).copy()
    except (TypeError, ValueError):
        pass
    raise ParameterError(f"{name} must be finite numbers of shape {shape}{remark}.")


def number(name: str, value: Any, low: float = 0.0, high: float = math.inf, *, closed: bool = False) -> float:
    """`value` as a float between `low` and `high`; `closed` admits `low` itself."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and (low < float(value) < high or (closed and value == low)):
        return float(value)
    wanted = f"{'of at least' if closed else 'above'} {low:g}" + (f" and below {high:g}" if high < math.inf else "")
    raise ParameterError(f"{name} must be a number {wanted}, not {value!r}.")


def direction(name: str, value: Any) -> int:
    words = {"+": 1, "increasing": 1, "-": -1, "decreasing": -1}
    if isinstance(value, str) and value in words:
        return words[value]
    if isinstance(value, bool) or not isinstance(value, Real) or value not in (-1, 0, 1):
        raise ParameterError(f"{name} must be +1 for rising or -1 for falling, not {value!r}.")
    return int(float(value))


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ParameterError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ParameterError(f"Unknown {name} {value!r}. {suggest(value, choices)}")
    return value


def check_names(owner: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ParameterError(f"{owner} has no parameter {name!r}. {suggest(name, known)}")


def named(name: str, value: Any, table: Mapping[str, T]) -> T:
    return table[one_of(name, value, table)]


def seed_from(random_state: Any) -> int:
    """One integer from which every stream of a fit is derived. None draws a fresh one."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**63))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return whole("random_state", random_state, least=0)
