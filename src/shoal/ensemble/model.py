"""A fitted model: a task and a predictor, with what validation found out about them. It is plain data."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from shoal.common import registry
from shoal.common.arrays import Array, Mask
from shoal.common.errors import ParameterError, ShoalWarning
from shoal.common.parameters import number, one_of
from shoal.core.predictor import Predictor
from shoal.tasks.task import Task
from shoal.validation.held_out import HeldOut
from shoal.validation.intervals import Drift, Intervals, predict_with_variance
from shoal.validation.learner import Learner, name_of
from shoal.validation.summary import describe_copy


class Situation(NamedTuple):
    """What the inputs do not say about each row."""

    known: Mask  # whether its subject was trained on
    lead_times: Array  # how far it lies past the last training row

    def part(self, rows: Any) -> "Situation":
        return Situation(self.known[rows], self.lead_times[rows])


@dataclass(frozen=True, eq=False)
class Model:
    task: Task
    predictor: Predictor
    n_inputs: int
    intervals: Intervals | None = None
    held_out: HeldOut | None = None
    distillation: dict[str, float] | None = None  # what it gave up, if it is a copy of a larger model
    known_intervals: Intervals | None = None  # for known subjects, where `intervals` are for new ones
    drift: Drift | None = None

    @property
    def has_probabilities(self) -> bool:
        return self.task.probabilities and self.predictor.probabilistic

    @property
    def has_intervals(self) -> bool:
        return self.intervals is not None

    @property
    def parts(self) -> tuple["Model", ...]:
        """The models that it joins, each for some of the targets."""
        return (self,)

    def for_output(self, k: int) -> tuple["Model", int]:
        """The part that gives an output, and that output's place there."""
        return self, k

    def answers(self, inputs: Array) -> Array:
        """Rows × targets or classes."""
        return self.task.finished(self.predictor.predict(inputs))

    def predict(self, inputs: Array) -> Array:
        return self.task.decide(self.answers(inputs))

    def answers_with_std(
        self, inputs: Array, situation: Situation | None = None, level: float | None = None, of: str = "observation"
    ) -> tuple[Array, Array]:
        """Answers, and the standard deviation `of` an observation or the mean, or the reach that holds `level`."""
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
        of_mean = one_of("of", of, ("observation", "mean")) == "mean"
        if of_mean and len(self.predictor.shares) == 1 and self.predictor.posterior_variance(inputs[:1]) is None:
            raise ParameterError(f"This {self.predictor} cannot tell its own doubt from noise. Leave of='observation'.")
        answers, variance = predict_with_variance(self.predictor, self.task.loss, inputs)
        doubt = predict_with_variance(self.predictor, self.task.loss, inputs, of_mean=True)[1] if of_mean else variance
        if situation and self.drift:
            variance, doubt = (each + self.drift.variance(situation.lead_times) for each in (variance, doubt))

        def reach(intervals: Intervals) -> Array:
            whole = intervals.std(inputs, answers, variance) * (1 if level is None else intervals.multiplier(level))
            if not of_mean:
                return whole
            times = 1 if level is None else np.maximum(intervals.multiplier(level), ndtri(0.5 + level / 2))
            return np.minimum(intervals.std(inputs, answers, doubt, noise=False) * times, whole)

        if not (situation and self.known_intervals and situation.known.any()):
            return answers, reach(self.intervals)
        return answers, np.where(situation.known[:, None], reach(self.known_intervals), reach(self.intervals))

    def interval(
        self, inputs: Array, level: float, situation: Situation | None = None, of: str = "observation"
    ) -> Array:
        """Rows × targets × (lower, upper)."""
        answers, half = self.answers_with_std(inputs, situation, number("level", level, high=1), of)
        return np.stack([answers - half, answers + half], axis=-1).clip(*self.task.loss.support)

    def describe(self) -> str:
        own = self.predictor.describe()
        return f"{own}\n{describe_copy(self.distillation)}" if self.distillation else own

    def check_state(self) -> None:
        """Fail if the parts of a loaded model do not fit together."""
        self.predictor.check()
        trial: Any = np.zeros((1, self.n_inputs))
        with warnings.catch_warnings(action="ignore"):
            answers = (
                self.interval(trial, 0.5, Situation(np.ones(1, bool), np.ones(1)))
                if self.has_intervals
                else self.answers(trial)
            )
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
