"""A model together with rows to examine it on, whether it came from `shoal.fit` or is a bare estimator."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, suggest
from shoal.core.estimator import checked_weights, column_of
from shoal.core.labels import known_codes
from shoal.feedforward.base import BaseMLP
from shoal.feedforward.mlp import MLP
from shoal.tables.encoding.rows import usable_rows
from shoal.tables.model import TableModel, answers_of
from shoal.tables.reading.spelling import folded, spelled
from shoal.tables.reading.table import open_table


@dataclass(frozen=True, eq=False)
class Subject:
    model: Any
    rows: pd.DataFrame | None  # the original columns that the model uses, typed
    known: Array | None  # rows × targets; classes by their places
    weights: Array

    @classmethod
    def of(cls, model: Any, data: Any = None, y: Any = None, sample_weight: Any = None) -> "Subject":
        if isinstance(model, Subject):
            return model
        if not isinstance(model, TableModel):
            if hasattr(model, "simulate") or not (is_classifier(model) or is_regressor(model)):
                raise ParameterError(
                    f"This needs a regressor or classifier of a table's rows, not a {type(model).__name__}. "
                    "Signals and maps have plots of their own, such as shoal.plot.free_run and shoal.plot.units."
                )
            check_is_fitted(model)
        if data is None:
            seen = model.training if isinstance(model, TableModel) else None
            return cls(model, seen.frame, seen.targets, seen.weights) if seen else cls(model, None, None, np.ones(0))
        if isinstance(model, TableModel):
            table = model.open(data)
            frame = model.encoding.typed_columns(table)
            if not all(map(table.has, model.response.kinds)):
                return cls(model, frame, None, np.ones(len(frame)))
            counts = model.origin.sample_weight
            used = usable_rows(
                table,
                model.response,
                counts if sample_weight is None and counts and table.has(counts) else sample_weight,
                None,
            )
            return cls(model, frame.iloc[used.rows], used.targets, used.weights)
        inputs, targets = model._inputs(data), None
        if y is not None and is_classifier(model) and not getattr(model, "multilabel_", False):
            targets = known_codes(y, model.classes_, len(inputs))[:, None]
        elif y is not None:
            targets = column_of(y, "y", len(inputs), dtype=float, several=True).reshape(len(inputs), -1)
        frame = pd.DataFrame(inputs, columns=_input_names(model))
        return cls(model, frame, targets, checked_weights(sample_weight, len(inputs)))

    @property
    def table_model(self) -> TableModel | None:
        return self.model if isinstance(self.model, TableModel) else None

    @property
    def estimator(self) -> Any:
        return self.model.estimator if self.table_model else self.model

    @property
    def frame(self) -> pd.DataFrame:
        if self.rows is None:
            raise DataError("This needs rows of data, and the model holds none. Pass them after the model.")
        return self.rows

    @property
    def targets(self) -> Array:
        if self.known is None:
            raise DataError("This needs data with the target. Pass a table that holds it, or for an estimator X and y.")
        return self.known

    def mlp(self, what: str) -> BaseMLP:
        if not isinstance(self.smooth(what).committee_.teams[0].network, MLP):
            raise ParameterError(
                f"{what} needs a multilayer perceptron's weights. For this {type(self.estimator).__name__}, use "
                "permutation or sensitivity importance, formula, or shoal.plot.edges."
            )
        return self.estimator

    def smooth(self, what: str) -> BaseMLP:
        """The estimator, if its networks have gradients."""
        if not isinstance(self.estimator, BaseMLP) or not self.estimator.committee_.teams[0].network.differentiable:
            raise ParameterError(
                f"{what} needs a multilayer perceptron with smooth units. For this {type(self.estimator).__name__}, "
                "use permutation importance, partial_dependence or lek_profile."
            )
        return self.estimator

    @property
    def is_classifier(self) -> bool:
        return bool(is_classifier(self.estimator))

    @property
    def has_one_class_per_row(self) -> bool:
        return self.is_classifier and not getattr(self.estimator, "multilabel_", False)

    @cached_property
    def outputs(self) -> list[str]:
        """The names of the targets or classes."""
        if self.table_model:
            return self.model.score_labels
        if self.is_classifier:
            return [str(label) for label in self.model.classes_]
        return (
            ["y"]
            if self.model.flat_target_
            else [f"y{name}" if name.isdecimal() else name for name in self.model.target_names_]
        )

    @cached_property
    def captions(self) -> list[str]:
        """`outputs`, with a label such as "1" or "yes" put after its column's name."""
        if not self.has_one_class_per_row or max(map(len, self.outputs)) > 5:
            return self.outputs
        return [f"{self.model.response.names[0] if self.table_model else 'y'}={label}" for label in self.outputs]

    @property
    def telling_outputs(self) -> list[int]:
        """Of two classes, the positive one says it all."""
        return [1] if self.has_one_class_per_row and len(self.outputs) == 2 else list(range(len(self.outputs)))

    def output(self, name: Any) -> int:
        """By default the last: the positive class, or the highest level."""
        if name is None:
            return len(self.outputs) - 1 if self.is_classifier else 0
        if str(name) not in self.outputs:
            raise ParameterError(f"The model has no output {name!r}. {suggest(name, self.outputs)}")
        return self.outputs.index(str(name))

    @cached_property
    def input_names(self) -> list[str]:
        return self.model.input_names if self.table_model else _input_names(self.model)

    @cached_property
    def columns(self) -> dict[str, Indices]:
        """Each original column, with the estimator's inputs that are made from it."""
        if not self.table_model:
            return {name: np.array([j]) for j, name in enumerate(self.input_names)}
        encoding = self.model.encoding
        places: dict[str, list[int]] = {name: [] for name in encoding.kinds}
        for j, (_, term) in enumerate(encoding.inputs):
            for name in {name for v in term for name in encoding.variables[v].expression.columns()}:
                places[name].append(j)
        return {name: np.array(own, int) for name, own in places.items()}

    def column(self, name: str | int) -> str:
        names = list(self.columns)
        if isinstance(name, int) and -len(names) <= name < len(names):
            return names[name]
        if matches := [own for own in names if own == name] or [
            own for own in names if folded(own) == folded(str(name))
        ]:
            return matches[0]
        raise ParameterError(f"The model has no input column {name!r}. {suggest(name, names)}")

    def is_continuous(self, name: str) -> bool:
        return self.model.encoding.is_continuous(name) if self.table_model else True

    def level_labels(self, name: str, values: Any) -> list[str]:
        is_boolean = self.table_model and self.model.encoding.kinds[name] == "boolean"
        return [("yes" if value else "no") if is_boolean else spelled(value) for value in values]

    def typical_row(self, level: float) -> pd.DataFrame:
        """Each number at its quantile of this `level`, and each category at its commonest."""
        row = {}
        for name, values in self.frame.items():
            known, place = np.flatnonzero(values.notna()), 0
            if len(known) and self.is_continuous(name):
                order = known[np.argsort(values.to_numpy()[known])]
                total = np.cumsum(self.weights[order])
                place = order[np.searchsorted(total, level * total[-1])]
            elif len(known):
                codes = pd.factorize(values.iloc[known])[0]
                place = known[(codes == np.bincount(codes, self.weights[known]).argmax()).argmax()]
            row[name] = values.array[[place]]
        return pd.DataFrame(row)

    def unit_names(self, network: MLP) -> list[list[str]]:
        """Layer by layer. An ordinal model ends in its score and its cut points."""
        is_ordinal = hasattr(self.estimator, "levels")
        hidden = network.sizes[1 : -1 - is_ordinal]
        names = [[f"h{k}.{j + 1}" if hidden[1:] else f"h{j + 1}" for j in range(n)] for k, n in enumerate(hidden, 1)]
        ends = (
            [["score"], list(map("|".join, pairwise(self.outputs)))]
            if is_ordinal
            else [self.captions[-network.sizes[-1] :]]
        )
        return [self.input_names, *names, *ends]

    def encode(self, frame: pd.DataFrame) -> Array:
        return (
            self.model.encoding.transform(open_table(frame), Counter()) if self.table_model else frame.to_numpy(float)
        )

    @cached_property
    def inputs(self) -> Array:
        return self.encode(self.frame)

    def in_own_units(self, values: Array) -> Array:
        """Targets run along the second axis."""
        return self.model.response.in_own_units(values) if self.table_model else values

    def answers(self, inputs: Array) -> Array:
        """Rows × outputs: predictions or probabilities."""
        if isinstance(self.estimator, BaseMLP):
            return self.in_own_units(self.estimator._answers(self.estimator.committee_.predict(inputs)))
        names = getattr(self.estimator, "feature_names_in_", None)
        return self.in_own_units(
            answers_of(self.estimator, inputs if names is None else pd.DataFrame(inputs, columns=names))
        )

    @property
    def shares(self) -> Array:
        return self.estimator.committee_.shares if isinstance(self.estimator, BaseMLP) else np.ones(1)

    def member_answers(self, inputs: Array) -> Array:
        """Members × rows × outputs."""
        if len(self.shares) == 1:
            return self.answers(inputs)[None]
        return np.array(
            [self.in_own_units(self.estimator._answers(each)) for each in self.estimator.committee_.members(inputs)]
        )

    @property
    def truth(self) -> Array:
        """What `answers` would be if they were perfect."""
        if self.has_one_class_per_row:
            return (self.targets == np.arange(len(self.outputs))).astype(float)
        return self.in_own_units(self.targets)

    def sample(self, most: int) -> "Subject":
        if len(self.frame) <= most:
            return self
        rows = np.sort(np.random.default_rng(0).choice(len(self.frame), most, replace=False))
        return replace(
            self,
            rows=self.frame.iloc[rows],
            known=None if self.known is None else self.known[rows],
            weights=self.weights[rows],
        )


def _input_names(estimator: Any) -> list[str]:
    return [
        str(name)
        for name in getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(estimator.n_features_in_)])
    ]


def mean_and_spread(values: Array, shares: Array) -> tuple[Array, Array]:
    """Over members, the first axis. One member has no spread to show: it is NaN."""
    mean = np.tensordot(shares, values, 1)
    return mean, np.sqrt(np.tensordot(shares, (values - mean) ** 2, 1)) if len(shares) > 1 else mean * np.nan
