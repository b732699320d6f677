"""A task: all that depends on what kind of thing is predicted.

An *answer* is a row of values or of probabilities. The *truth* is what the answers would be if they were perfect.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, cast

import numpy as np

from shoal.common import registry
from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError
from shoal.core.activations import Activation, Identity
from shoal.core.losses import Loss
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.tasks.coding import TargetCoding
from shoal.tasks.limits import Limits, Place, Wording
from shoal.tasks.scores import Scores


@dataclass(frozen=True, eq=False)
class Task(ABC):
    loss: Loss
    has_offset: bool = field(default=False, kw_only=True)  # whether the last input is added to the raw outputs
    name: ClassVar[str]
    title: ClassVar[str]
    probabilities: ClassVar[bool] = False  # whether the answers are
    exclusive: ClassVar[bool] = False  # whether each row is of exactly one class
    has_intervals: ClassVar[bool] = False
    limits = cast("Limits | None", None)  # a field of the tasks that can have some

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

    def check(self, targets: Array, place: Place) -> None:
        """Refuse what the loss cannot take."""
        return

    @abstractmethod
    def decide(self, answers: Array) -> Array:
        """What `predict` returns."""

    @abstractmethod
    def scores(self, answers: Array, truth: Array, weights: Array) -> Scores:
        """The first score is the one that models are ranked by."""

    def held_out_scores(self, answers: Array, truth: Array, weights: Array, fold: Indices) -> Scores:
        """Where whatever is `tuned` must not have seen the fold that it is scored on."""
        return self.scores(answers, truth, weights)

    @abstractmethod
    def row_costs(self, answers: Array, truth: Array, output: int | None = None) -> Array:
        """Each row's squared error or log loss, for one `output` or for all. Rows are the last axis but one."""

    def coding(self, rows: Rows, scaling: Scaling | None = None) -> TargetCoding:
        """How a network is to see the truth of these rows."""
        return TargetCoding(self.loss, Scaling.identity(len(self.labels)))

    def within(self, bounds: Any, targets: Array, wording: Wording | None = None) -> "Task":
        """With the limits that `bounds` states or these targets show, if it can have any."""
        return self

    def link_coding(self, rows: Rows) -> TargetCoding | None:
        """Another, with a link that suits these targets, for a committee to try."""
        return None

    def settled(self, rows: Rows) -> "Task":
        """With what its loss must learn from the rows before training."""
        return self

    @property
    def needs_held_out(self) -> bool:
        """Whether it cannot decide until it is `tuned`."""
        return False

    def tuned(self, answers: Array, truth: Array, weights: Array) -> "Task":
        """With what it learns from held-out answers."""
        return self

    @property
    def offset_signs(self) -> Array:
        """How an offset moves each column of the answers."""
        if self.loss.link not in ("identity", "log", "logit") or (self.probabilities and self.loss.degree):
            raise ParameterError("An offset needs a numeric target or two classes, and no loss that mixes outputs.")
        return np.array([-1.0, 1.0]) if self.exclusive else np.ones(len(self.labels))

    def apart_from_offset(self, rows: Rows) -> Rows:
        """The rows as a learner is to see them. Without a link, the offset is just taken from the targets."""
        if not self.has_offset:
            return rows
        inputs, offset = rows.inputs[:, :-1], rows.inputs[:, -1:]
        if self.loss.link == "identity":
            return Rows(inputs, rows.targets - offset, rows.weights)
        return replace(rows, inputs=inputs, offset=offset.repeat(1 if self.exclusive else len(self.labels), axis=1))

    def allowing(self, truth: Array) -> "Task":
        """Without assumed limits that these further rows refute."""
        return self.with_limits(self.limits and self.limits.lifted(self.limits.breaches(truth)))

    def with_limits(self, limits: Limits | None) -> "Task":
        return self

    def describe(self, labels: Sequence[str], units: Callable[[Array], Array] = np.asarray) -> str:
        """What was stated or assumed about the answers."""
        return self.limits.describe(labels, units) if self.limits else ""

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
        return self.limits.held(predictions) if self.limits else predictions

    def finished_graph(self, predictions: Any) -> Any:
        return self.limits.graph(predictions) if self.limits else predictions

    def answer_gradient(self, predictions: Array, output: int) -> Array:
        """The gradient of one column of `finished`."""
        delta = np.broadcast_to(np.arange(predictions.shape[1]) == output, predictions.shape).astype(float)
        return self.limits.gradient(predictions, delta) if self.limits else delta

    @property
    def extremes(self) -> Array:
        """(lowest, highest) × columns, for answers and their intervals."""
        ends = np.tile(np.array([(0, 1) if self.probabilities else self.loss.support], float).T, len(self.labels))
        return self.limits.inner.clip(*ends) if self.limits else ends

    def allowing_for_unseen(self, answers: Array, training: Rows) -> Array:
        """Held-out answers, where the training rows may have lacked some outcome."""
        return answers

    def remarks(self, answers: Array, truth: Array, weights: Array) -> list[str]:
        """What a reader of the scores must know."""
        return []
