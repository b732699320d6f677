"""From the columns in which a model is to be monotone, to a direction for each of its inputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, listing, suggest
from shoal.common.parameters import direction
from shoal.tables.encoding.codings import LevelCoding
from shoal.tables.encoding.encoder import Encoding, Variable
from shoal.tables.encoding.expression import Expression
from shoal.tables.encoding.response import Response
from shoal.tables.reading.table import Table

_SIZES = np.geomspace(1e-9, 1e9, 2000)
_EVERYWHERE = np.concatenate([-_SIZES[::-1], _SIZES])


def directions_by_input(monotone: Any, table: Table, encoding: Encoding, response: Response) -> dict[int, int]:
    if not isinstance(monotone, Mapping):
        raise ParameterError(f"monotone must be a dict by column, such as {{'dose': +1}}, not {monotone!r}.")
    slopes = {slope_of(each) for each in response.expressions} if response.is_transformed else {1}
    if len(slopes) > 1 or 0 in slopes:
        raise ParameterError("For monotone, the transformations of the targets must all rise or all fall.")
    found, turn = dict[int, int](), slopes.pop()
    for given, wanted in monotone.items():
        if not table.has(str(given)) or (name := table.find(str(given))) not in encoding.kinds:
            raise ParameterError(f"monotone names {given!r}, which is no input. {suggest(given, encoding.kinds)}")
        sign = direction(f"monotone[{given!r}]", wanted) * turn
        for v, variable in enumerate(encoding.variables if sign else ()):
            if name not in variable.expression.columns():
                continue
            if any(v in term for term in encoding.terms if len(term) > 1):
                raise ParameterError(
                    f"{name!r} is in an interaction, and so cannot be monotone. Join the terms with +."
                )
            own = sign * _moves(variable, name, table)
            if not variable.expression.is_offset:
                places = [j for j, (_, term) in enumerate(encoding.inputs) if term == (v,)]
                found |= {j: int(each) for j, each in zip(places, own, strict=False) if each}
            elif own[0] < 0:
                raise ParameterError(f"{variable} moves against the direction that monotone gives {name!r}.")
    return found


def _moves(variable: Variable, name: str, table: Table) -> Array:
    """The direction in which each of its first inputs goes as the column rises."""
    coding, expression = variable.coding, variable.expression
    if not isinstance(coding, LevelCoding):
        if coding.cycles or len(set(expression.columns())) > 1 or not slope_of(expression):
            raise ParameterError(
                f"{variable}{' with its cycles' * bool(coding.cycles)} does not always move one way with {name!r}, "
                "so the model could not be monotone in it. Give the column as a plain number."
            )
        return np.array([slope_of(expression)])
    is_ranked = expression.text == "ordered" or (table.kind(name) == "text" and table.column(name).ordered)
    if not (coding.ordered or (is_ranked and len(coding.levels) == 2)):
        raise ParameterError(
            f"monotone names {name!r}, a category whose levels have no order. Give them one: "
            f"read={{'order': {{{name!r}: [...]}}}}, or --order."
        )
    patterns = coding.encode(pd.Categorical(coding.levels, coding.levels), alone=True, full=False)
    return np.sign(patterns[-1] - patterns[0])


def slope_of(expression: Expression) -> int:
    """+1 if it rises with its column wherever it is defined, −1 if it falls, and else 0."""
    values = expression.evaluate(lambda _: _EVERYWHERE)
    steps = np.diff(values[np.isfinite(values)])
    return int((steps > 0).any()) - int((steps < 0).any())


def describe_directions(monotone: Mapping[str, Any]) -> str:
    ways = {"rise": 1, "fall": -1}
    names = {word: [n for n, given in monotone.items() if direction(n, given) == way] for word, way in ways.items()}
    parts = [f"{word} with {listing(own, 20)}" for word, own in names.items() if own]
    return f"The predictions can only {', and '.join(parts)}, or stay constant." if parts else ""
