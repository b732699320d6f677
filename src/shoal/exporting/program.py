"""A whole model for export: what it takes, its graph, and what it gives."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np

from shoal.core.graph import Node


class Status(IntEnum):
    """The gravest that applies to a row. From GAP up, Shoal's own `predict` would warn."""

    NO_ANSWER, OK, OUTSIDE, GAP, NEW_LEVEL, UNUSUAL, FAR_OUTSIDE = range(-1, 6)


_MEANINGS = {
    Status.NO_ANSWER: "there is no answer",
    Status.OK: "all is within the training range",
    Status.OUTSIDE: "an input is a little outside its training range",
    Status.GAP: "a missing value was imputed, in an input that had none in training",
    Status.NEW_LEVEL: "a category has a new or rare level",
    Status.UNUSUAL: "the combination of inputs is unlike any in training",
    Status.FAR_OUTSIDE: "an input is far outside its training range: do not trust the answer",
}


@dataclass(frozen=True)
class Column:
    """Each reaches the graph as one number, NaN for a gap: 1 or 0 for a truth, days since 1970 for a date, and for
    text the place among `levels`, or −1."""

    name: str
    kind: str = "number"
    levels: tuple[str, ...] = ()
    typical: float = 0.0
    words: dict[str, float] = field(default_factory=dict)  # spellings, with the numbers they stand for
    decimal: str = "."  # the mark in numbers that come as text
    range: tuple[float, float] | None = None  # in training
    whole: bool = False  # whether it was a whole number in every training row
    wide: bool = False  # whether it must be given in double precision

    def describe(self, quoted: Any) -> str:
        """What a program must pass, given the function that writes a level."""
        if self.kind == "text":
            codes = [f"{k} for {quoted(level)}" for k, level in enumerate(self.levels)]
            return ", ".join([*codes, "-1 for a new level"])
        words = {"number": "a number", "boolean": "1 or 0", "date": "days since 1970-01-01"}[self.kind]
        return f"{words}, trained on {self.span}" if self.span else words

    @property
    def span(self) -> str:
        if not self.range or self.kind == "boolean":
            return ""
        if self.kind == "date":
            return " to ".join(str(np.datetime64(int(np.floor(end)), "D")) for end in self.range)
        return " to ".join(
            f"{end:.{6 if self.range[1] - self.range[0] > abs(end) / 1e3 else 13}g}" for end in self.range
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Program:
    title: str
    columns: list[Column]
    value_names: list[str]
    graphs: dict[str, Node]
    flat: bool = False  # whether one value is answered as a vector, not as a column
    level: float = 0.95  # of the intervals
    notes: tuple[str, ...] = ()  # for its user; they hold none of the user's text
    needs_double: str = ""  # why it is wrong where a double is no wider than a float, if it is

    def having(self, *names: str) -> dict[str, Node]:
        return {name: self.graphs[name] for name in names if name in self.graphs}

    def rewritten(self, rule: Any) -> Self:
        """With a function of all the graphs applied."""
        return replace(self, graphs=dict(zip(self.graphs, rule(list(self.graphs.values())), strict=True)))

    @property
    def statuses(self) -> dict[Status, str]:
        return _MEANINGS


@dataclass(frozen=True, eq=False, kw_only=True)
class Mapping(Program):
    """From the input "x" to these graphs, as far as the model has them.

    values, and a classifier's choice, which is the number of a class
    far: 1 if an input is far outside its range
    lower, upper, novelty, status
    """

    by_name: bool  # whether the columns' names are the user's
    is_table: bool
    meaning: str  # of the values: "predictions", "probabilities", "scores" or "features"
    classes: tuple[Any, ...] = ()
    choice_name: str = ""
    bare: bool = False

    @property
    def values(self) -> Any:
        return self.graphs["values"]

    @property
    def stages(self) -> list[dict[str, Node]]:
        """What a prediction needs, and then the costlier rest."""
        return [self.having("values", "choice", "far"), self.having("lower", "upper", "novelty", "status")]


@dataclass(frozen=True, eq=False, kw_only=True)
class Stepper(Program):
    """A dynamic model, on the inputs "u", "y" and "state". The state begins with the last status and the last outputs.

    stepped: the next state in free run           observed: the next state, given the measured outputs
    lower, upper: of the last outputs, from the state alone
    """

    rest: Any  # the first state

    @property
    def statuses(self) -> dict[Status, str]:
        own = {
            Status.NO_ANSWER: "the run blew up; the state stays as it was",
            Status.GAP: "a bad sample: the last good input, or the predicted output, took its place",
            Status.FAR_OUTSIDE: "an input or a measured output is far outside its range, or the state still holds one",
        }
        return {key: words for key, words in (_MEANINGS | own).items() if key not in (Status.NEW_LEVEL, Status.UNUSUAL)}
