"""A task: all that depends on what kind of thing is predicted.

An *answer* is a row of values or of probabilities. The *truth* is what the answers would be if they were perfect.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from shoal.common import registry
from shoal.common.arrays import Array, Indices
from shoal.core.activations import Activation, Identity
from shoal.core.losses import Loss
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.tasks.coding import TargetCoding
from shoal.tasks.scores import Scores


@dataclass(frozen=True, eq=False)
class Task(ABC):
    loss: Loss
    name: ClassVar[str]
    title: ClassVar[str]
    probabilities: ClassVar[bool] = False  # whether the answers are
    exclusive: ClassVar[bool] = False  # whether each row is of exactly one class
    has_intervals: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def of(cls, y: Any, weights: Array, *, loss: Any = None) -> "Task":
        """The task that these targets pose. Without a `loss`, it has its default."""

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """A name for each column of the answers."""

    @abstractmethod
    def truth(self, y: Any, n_rows: int) -> Array:
        """Targets as a user gives them, checked."""

    @abstractmethod
    def decide(self, answers: Array) -> Array:
        """What `predict` returns."""

    @abstractmethod
    def scores(self, answers: Array, truth: Array, weights: Array) -> Scores:
        """The first score is the one that models are ranked by."""

    @abstractmethod
    def row_costs(self, answers: Array, truth: Array, output: int | None = None) -> Array:
        """Each row's squared error or log loss, for one `output` or for all. Rows are the last axis but one."""

    def coding(self, rows: Rows, scaling: Scaling | None = None) -> TargetCoding:
        """How a network is to see the truth of these rows."""
        return TargetCoding(self.loss, Scaling.identity(len(self.labels)))

    @property
    def output_activation(self) -> Activation:
        return Identity()

    @property
    def is_least_squares(self) -> bool:
        """Whether the answers are plain means of numbers."""
        return False

    def baselines(self, *, design: bool = False) -> dict[str, Callable[[Any], Any]]:
        """What makes the "constant", the "linear" and a design's "quadratic" baseline, from a problem."""
        names = ("constant", "linear", "quadratic")[: 2 + design]
        return {name: registry.resolve(f"{name}_baseline", registry.INTERNAL) for name in names}

    def for_baselines(self) -> "Task":
        """With a loss that they can be trained on."""
        return self

    def strata(self, truth: Array) -> Indices | None:
        """What folds should spread evenly."""
        return None

    def weighted(self, truth: Array, weights: Array) -> Array:
        """The rows' weights in training and in scores."""
        return weights

    def finished(self, predictions: Array) -> Array:
        """A predictor's output as answers."""
        return predictions

    def finished_graph(self, predictions: Any) -> Any:
        return predictions

    def answer_gradient(self, predictions: Array, output: int) -> Array:
        """The gradient of one column of `finished`."""
        return np.broadcast_to(np.arange(predictions.shape[1]) == output, predictions.shape).astype(float)

    def allowing_for_unseen(self, answers: Array, training: Rows) -> Array:
        """Held-out answers, where the training rows may have lacked some outcome."""
        return answers

    def remarks(self, answers: Array, truth: Array, weights: Array) -> list[str]:
        """What a reader of the scores must know."""
        return []
