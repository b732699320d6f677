"""The command, or else the Python call, that fits a model again."""

import shlex
from typing import Any

from shoal.tables.mapped import TableMap
from shoal.tables.model import TableModel


def _given(estimator: Any) -> dict[str, Any]:
    defaults = type(estimator)().get_params() | {"callback": getattr(estimator, "callback", None)}
    return {name: value for name, value in estimator.get_params().items() if repr(value) != repr(defaults[name])}


def constructor_call(estimator: Any) -> str:
    arguments = ", ".join(f"{name}={_source(value)}" for name, value in _given(estimator).items())
    return f"shoal.{type(estimator).__name__}({arguments})"


def how_to_reproduce(model: TableModel | TableMap) -> str:
    origin, given = model.origin, _given(model.estimator) | model.origin.by_label
    roles: dict[str, Any] = {
        "task": None if origin.task == "auto" else origin.task,
        "sample_weight": origin.sample_weight,
        "groups": origin.groups,
    }
    command, function, usual, targets = "fit", "fit", "mlp", [origin.target]
    if isinstance(model, TableMap):
        command, function, usual, targets = "map", "fit_map", "som", []
        roles |= {"columns": None if origin.target == "." else origin.target, "label": model.label}
        roles |= {"n_clusters": model.n_clusters}
        given |= {"scale": model.estimator.scale} if origin.model == "pca" else {}  # its default differs for a table
    roles = {name: value for name, value in roles.items() if value is not None}
    if (
        origin.file
        and origin.model
        and isinstance(origin.target, str)
        and all(roles.values())
        and _is_plain([*given.values()])
    ):
        options = [("model", origin.model)] * (origin.model != usual) + [*roles.items(), *_read_flags(origin.read)]
        options += [
            ("set", f"{name}={value if isinstance(value, str) else repr(value)}") for name, value in given.items()
        ]
        flags = [f"--{name.replace('_', '-')}" + ("" if value is None else f"={value}") for name, value in options]
        operands = [origin.file, *map(str, targets)]
        dashed = any(word.startswith("-") for word in operands)
        return shlex.join(["shoal", command, *([*flags, "--", *operands] if dashed else [*operands, *flags])])
    arguments = [repr(origin.file) if origin.file else "data", *map(repr, targets)]
    if origin.model != usual:
        arguments.append(
            "model=" + (repr(origin.model) if origin.model else f"shoal.{type(model.estimator).__name__}()")
        )
    arguments += [f"{name}={repr(value) if value else name}" for name, value in roles.items()]
    arguments += [
        f"{name}={_source(value)}" for name, value in (given | ({"read": origin.read} if origin.read else {})).items()
    ]
    return f"shoal.{function}({', '.join(arguments)})"


def _source(value: Any) -> str:
    return "shoal." * type(value).__module__.startswith("shoal.") + repr(
        value.tolist() if hasattr(value, "tolist") else value
    )


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _read_flags(read: dict[str, Any]) -> list[tuple[str, Any]]:
    flags: list[tuple[str, Any]] = []
    for name, value in read.items():
        if name == "dayfirst":
            flags.append(("dayfirst" if value else "monthfirst", None))
        elif name == "usual_missing":
            flags.append(("usual-missing" if value else "no-usual-missing", None))
        elif name == "missing" and isinstance(value, dict):
            flags += [(name, f"{column}={marker}") for column, markers in value.items() for marker in markers]
        elif name == "types":
            flags += [("type", f"{column}={kind}") for column, kind in value.items()]
        elif name == "order":
            flags += [("order", f"{column}={','.join(map(str, levels))}") for column, levels in value.items()]
        else:
            flags += [(name, each) for each in (value if isinstance(value, list | tuple) else [value])]
    return flags
