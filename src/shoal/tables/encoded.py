"""A model behind an encoding: what models of tables share, with or without a target."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, count
from shoal.tables.encoding.codings import NumberCoding
from shoal.tables.encoding.encoder import Encoding, Oddities, Variable, warn_about
from shoal.tables.encoding.expression import Expression
from shoal.tables.reading.habits import Habits
from shoal.tables.reading.options import ReadOptions
from shoal.tables.reading.reader import read_options
from shoal.tables.reading.table import Table, open_table


@dataclass(frozen=True)
class Origin:
    """How the fit was called. Weights or groups that came as an array are marked by an empty name."""

    file: str | None  # its name alone, without the folders
    target: str | list[str]
    model: str | None
    task: str
    sample_weight: str | None
    groups: str | bool | None
    read: dict[str, Any]
    by_label: dict[str, Any]  # parameters that name classes, before those became numbers
    fingerprint: str
    counts: str | None = None
    time: str | bool | None = None
    set_aside: bool = True


UNKNOWN_ORIGIN = Origin(None, "", None, "auto", None, None, {}, {}, "")


@dataclass(eq=False, repr=False)
class EncodedModel:
    encoding: Encoding
    n_rows: int
    notes: list[str]
    habits: Habits
    origin: Origin

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "estimator":
            raise AttributeError(f"This {type(self).__name__} has no attribute {name!r}.")
        if name.endswith("_"):
            return getattr(self.estimator, name)
        remedy = f" Its estimator has: use model.estimator.{name}, with model.encode(data) for any rows."
        raise AttributeError(
            f"A {type(self).__name__} has no attribute {name!r}.{remedy if hasattr(self.estimator, name) else ''}"
        )

    def stored(self) -> "EncodedModel":
        """What a model file holds."""
        return self

    @property
    def input_names(self) -> list[str]:
        """What the estimator's inputs stand for."""
        return self.encoding.input_names

    def read_options(self, options: dict[str, Any]) -> ReadOptions:
        return read_options(self.habits.options(self.origin.read, options))

    def open(self, data: Any, **options: Any) -> Table:
        return open_table(data, self.read_options(options), self.habits)

    def encode(self, data: Any, **options: Any) -> Array:
        """The estimator's inputs. One warning counts the unseen levels and far-out values."""
        oddities: Oddities = Counter()
        inputs = self.inputs_of(self.open(data, **options), oddities)
        if not len(inputs):
            raise DataError("The table has no rows to predict.")
        warn_about(oddities)
        return inputs

    def inputs_of(self, table: Table, oddities: Oddities) -> Array:
        return self.encoding.transform(table, oddities)

    def describe_task(self) -> str:
        raise NotImplementedError

    def check_encoding(self, n_inputs: int) -> None:
        self.encoding.check()
        if len(self.input_names) != n_inputs:
            raise ValueError("the columns do not fit the model")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.describe_task()}>"


def plain_encoding(estimator: Any, columns: list[str]) -> Encoding:
    """For an estimator that was fitted to bare numbers. It takes the columns that it knows by name, or else all."""
    names = estimator.known_names or columns
    if len(names) != estimator.n_features_in_:
        raise DataError(
            f"This {type(estimator).__name__} knows no column names, and takes "
            f"{count(estimator.n_features_in_, 'input')} "
            f"in order, but the table has {count(len(names), 'column')}. Give just the inputs, or --keep the others."
        )
    coding = NumberCoding(0.0, 0, -np.inf, np.inf, "kept")
    variables = tuple(Variable(Expression("column", name), coding) for name in names)
    return Encoding(dict.fromkeys(names, "number"), variables, tuple((v,) for v in range(len(names))), {})
