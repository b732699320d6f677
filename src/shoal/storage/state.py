"""Objects as JSON and arrays, and back.

An object is saved under its name in `registry.KINDS`: a dataclass as its fields, an estimator as its
parameters and the attributes it lists in `saved`. On loading, each is checked against its declared type.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from shoal.common import registry
from shoal.common.arrays import Array
from shoal.common.errors import ModelFileError
from shoal.core.estimator import Estimator

_MOST_INPUTS = 20_000_000


def label_of(own: Any) -> str:
    """What a user's own function or trainer is saved as."""
    return str(getattr(own, "label", None) or getattr(own, "__name__", type(own).__name__))


def encode(value: Any, arrays: list[Array]) -> Any:
    """JSON for `value`. Its arrays are appended to `arrays` and referred to by place."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple | range):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"pairs": encode([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.hasobject:
            return {"objects": encode(array.tolist(), arrays)}
        arrays.append(array)
        return {"array": len(arrays) - 1}
    kind = type(value)
    if registry.KINDS.get(kind.__name__) != kind.__module__:
        if isinstance(value, Estimator):
            raise ModelFileError(f"{kind.__name__} is not one of Shoal's own models, so it cannot be saved.")
        return {"function": label_of(value)}
    saved: dict[str, Any] = {"kind": kind.__name__}
    if isinstance(value, Estimator):
        given = {name: getattr(value, name) for name in value._get_param_names() if name != "callback"}
        saved["state"] = {n: encode(vars(value)[n], arrays) for n in _state_types(kind) if n in vars(value)}
    else:
        given = {name: getattr(value, name) for name in _field_types(kind)}
    return saved | {"fields": {name: encode(item, arrays) for name, item in given.items()}}


def decode(saved: Any, array: Callable[[int], Array], functions: Mapping[str, Any]) -> Any:
    def value(saved: Any) -> Any:
        match saved:
            case None | bool() | int() | float() | str():
                return saved
            case list():
                return [value(item) for item in saved]
            case {"float": str(text)}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(value(items))
            case {"pairs": list(pairs)}:
                return dict(value(pairs))
            case {"objects": list(items)}:
                return np.array(value(items), object)
            case {"array": int(place)}:
                return array(place)
            case {"function": str(label)}:
                if label not in functions:
                    raise ModelFileError(
                        f"This model uses your own {label!r}, and a model file holds no code. "
                        "Pass it again: shoal.load(path, functions=[...])."
                    )
                return functions[label]
            case {"kind": str(name), "fields": dict(given)}:
                if name not in registry.KINDS:
                    raise ModelFileError(f"This model holds a {name!r}, unknown here. Upgrade Shoal.")
                parts = [{key: value(item) for key, item in d.items()} for d in (given, saved.get("state", {}))]
                return _build(registry.resolve(name, registry.KINDS), *parts)
        raise ValueError(f"unknown entry {str(saved)[:60]}")

    return value(saved)


def _build(kind: type, given: dict[str, Any], state: dict[str, Any]) -> Any:
    if is_dataclass(kind):
        _check(given, _field_types(kind))
        return kind(**given)
    estimator, types = kind(**given), _state_types(kind)
    _check(state, types)
    if missing := [name for name, hint in types.items() if name not in state and not _conforms(None, hint)]:
        raise ValueError(f"{missing[0]} is missing")
    if (state.get("n_features_in_") or 0) > _MOST_INPUTS:  # its trial prediction would fill the memory
        raise ValueError("it claims too many inputs")
    vars(estimator).update(state)
    return estimator


def _check(values: dict[str, Any], types: dict[str, Any]) -> None:
    for name, value in values.items():
        if name not in types or not _conforms(value, types[name]):
            raise ValueError(f"{name} is not what it should be")


def _conforms(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_conforms(value, option) for option in arguments)
    if hasattr(origin, "__value__"):  # a type alias
        return _conforms(value, origin.__value__)
    if origin is Any or not isinstance(origin, type):
        return True
    if not isinstance(value, int | float if origin is float else origin):
        return False
    if isinstance(value, dict) and arguments:
        return all(_conforms(k, arguments[0]) and _conforms(v, arguments[1]) for k, v in value.items())
    if isinstance(value, list | tuple) and arguments:
        hints = arguments[:1] * len(value) if origin is list or arguments[-1] is ... else arguments
        return len(hints) == len(value) and all(map(_conforms, value, hints))
    return True


def _field_types(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind) if field.init}


def _state_types(kind: type) -> dict[str, Any]:
    return {name: hint for base in kind.__mro__[::-1] for name, hint in vars(base).get("saved", {}).items()}
