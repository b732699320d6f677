"""Between a task's answers and the numbers that a loss compares. Each coding is linear, so it commutes with means."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from shoal.common.arrays import Array
from shoal.core.graph import join
from shoal.core.losses import Loss
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling


@dataclass(frozen=True, eq=False)
class TargetCoding:
    """An output for each column of the answers."""

    loss: Loss  # on the coded targets
    scaling: Scaling
    has_cut_points: ClassVar[bool] = False  # whether all outputs are one score, less a cut point for each

    @property
    def n_outputs(self) -> int:
        return len(self.scaling.unit)

    @property
    def loss_unit(self) -> float:
        return self.loss.unit(self.scaling)

    def encode(self, answers: Array) -> Array:
        return self.scaling.apply(answers)

    def decode(self, predictions: Array) -> Array:
        return self.scaling.invert(predictions)

    def graph(self, predictions: Any) -> Any:
        return self.decode(predictions)

    def raw_gradient(self, outputs: Array, delta: Array) -> Array:
        """Takes a gradient with respect to the answers back to a network's raw outputs."""
        return self.loss.raw_gradient(outputs, self._pulled_back(delta))

    def _pulled_back(self, delta: Array) -> Array:
        return delta * self.scaling.unit

    def coded(self, rows: Rows) -> Rows:
        return replace(rows, targets=self.encode(rows.targets))


class BinaryCoding(TargetCoding):
    """One output for two classes: the chance of the second."""

    def encode(self, answers: Array) -> Array:
        return answers[..., 1:]

    def decode(self, predictions: Array) -> Array:
        return np.concatenate([1 - predictions, predictions], axis=-1)

    def graph(self, predictions: Any) -> Any:
        return join([1 - predictions, predictions])

    def _pulled_back(self, delta: Array) -> Array:
        return np.diff(delta)


class CumulativeCoding(TargetCoding):
    """For each level but the highest, the chance of being at or below it."""

    has_cut_points = True

    def encode(self, answers: Array) -> Array:
        return np.cumsum(answers[..., :-1], axis=-1)

    def decode(self, predictions: Array) -> Array:
        return np.diff(predictions.clip(0, 1), prepend=0, append=1).clip(0, 1)

    def graph(self, predictions: Any) -> Any:
        return np.maximum(join([predictions, 1]) - join([0, predictions]), 0)

    def _pulled_back(self, delta: Array) -> Array:
        return -np.diff(delta)
