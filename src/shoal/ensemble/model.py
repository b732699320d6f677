"""A fitted model: a task and a predictor, with what validation found out about them. It is plain data."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common import registry
from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, ShoalWarning
from shoal.common.parameters import number
from shoal.core.predictor import Predictor
from shoal.tasks.task import Task
from shoal.validation.held_out import HeldOut
from shoal.validation.intervals import Intervals, predict_with_variance
from shoal.validation.learner import Learner, name_of
from shoal.validation.summary import describe_copy


@dataclass(frozen=True, eq=False)
class Model:
    task: Task
    predictor: Predictor
    n_inputs: int
    intervals: Intervals | None = None
    held_out: HeldOut | None = None
    distillation: dict[str, float] | None = None  # what it gave up, if it is a copy of a larger model

    @property
    def has_probabilities(self) -> bool:
        return self.task.probabilities and self.predictor.probabilistic

    def answers(self, inputs: Array) -> Array:
        """Rows × targets or classes."""
        return self.task.finished(self.predictor.predict(inputs))

    def predict(self, inputs: Array) -> Array:
        return self.task.decide(self.answers(inputs))

    def answers_with_std(self, inputs: Array) -> tuple[Array, Array]:
        """With the standard deviation of a new observation about each."""
        if not self.task.has_intervals:
            raise ParameterError("Only a regression gives prediction intervals. Use predict or predict_proba.")
        if not self.intervals:
            raise ParameterError(
                "This model has no intervals: they need errors on held-out rows, which a streamed, imported, distilled "
                "or unvalidated model lacks. Ask the original model, or fit one with shoal.fit."
            )
        if not self.intervals.held_out:
            warnings.warn(
                "This network is too large for leave-one-out estimates, so its intervals rest on training errors "
                "and may be too narrow. Set validation_fraction, or use shoal.fit or hidden='auto'.",
                ShoalWarning,
                stacklevel=4,
            )
        answers, variance = predict_with_variance(self.predictor, self.task.loss, inputs)
        return answers, self.intervals.std(inputs, answers, variance)

    def interval(self, inputs: Array, level: float) -> Array:
        """Rows × targets × (lower, upper)."""
        level, (answers, std) = number("level", level, high=1), self.answers_with_std(inputs)
        assert self.intervals
        half = std * self.intervals.multiplier(level)
        return np.stack([answers - half, answers + half], axis=-1).clip(*self.task.loss.support)

    def describe(self) -> str:
        own = self.predictor.describe()
        return f"{own}\n{describe_copy(self.distillation)}" if self.distillation else own

    def check_state(self) -> None:
        """Fail if the parts of a loaded model do not fit together."""
        self.predictor.check()
        trial: Any = np.zeros((1, self.n_inputs))
        with warnings.catch_warnings(action="ignore"):
            answers = self.interval(trial, 0.5) if self.intervals else self.answers(trial)
        if answers.shape[1] != len(self.task.labels):
            raise ValueError("the targets do not fit the predictor")


@dataclass(frozen=True, eq=False)
class StoredEstimator:
    """What a model file holds of an estimator with a target."""

    learner: Learner
    model: Model
    input_names: Array | None = None

    def estimator(self) -> Any:
        """This imports scikit-learn."""
        if (name := name_of(self.learner)) not in registry.LEARNERS:
            raise AttributeError(f"{name} is a learner of your own, and has no scikit-learn estimator.")
        estimator = registry.resolve(name)(**self.learner.settings())
        estimator.model_, estimator.n_features_in_ = self.model, self.model.n_inputs
        vars(estimator).update({} if self.input_names is None else {"feature_names_in_": self.input_names})
        return estimator
