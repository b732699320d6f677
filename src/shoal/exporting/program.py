"""A whole model for export: what it takes, its graph, and what it gives."""

from dataclasses import dataclass, field
from typing import Any

from shoal.core.graph import Node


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


@dataclass(frozen=True, eq=False)
class Mapping:
    """From the input "x" to `values`, and for a classifier to the number of a class."""

    title: str
    columns: list[Column]
    by_name: bool  # whether the columns' names are the user's
    is_table: bool
    values: Node
    value_names: list[str]
    meaning: str  # of the values: "predictions", "probabilities", "scores" or "features"
    choice: Node | None = None
    classes: tuple[Any, ...] = ()
    choice_name: str = ""
    flat: bool = False  # whether one value is answered as a vector, not as a column

    @property
    def results(self) -> list[Node]:
        return [self.values] if self.choice is None else [self.values, self.choice]


@dataclass(frozen=True, eq=False)
class Stepper:
    """A dynamic model, on the inputs "u", "y" and "state"."""

    title: str
    input_names: list[str]
    output_names: list[str]
    flat: bool
    rest: Any  # the first state
    output: Node
    after_step: Node  # the next state in free run
    after_observing: Node  # the next state, given the measured output
