"""A fitted model: a task and a predictor, with what validation found out about them. It is plain data."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shoal.common import registry
from shoal.common.arrays import Array, Mask
from shoal.common.errors import ParameterError, ShoalWarning
from shoal.common.parameters import number, one_of
from shoal.core.graph import Node, join
from shoal.core.predictor import Predictor
from shoal.tasks.task import Task
from shoal.validation.errors import graph_with_variance, predict_with_variance
from shoal.validation.held_out import HeldOut
from shoal.validation.intervals import Drift, Intervals
from shoal.validation.learner import Learner, name_of
from shoal.validation.levels import NewLevels
from shoal.validation.novelty import Novelty
from shoal.validation.summary import describe_copy


def checked_levels(levels: Any) -> Array:
    given = [levels] if np.isscalar(levels) else list(levels) if np.iterable(levels) else []
    if not given:
        raise ParameterError(f"The quantiles' levels must be a list such as [0.1, 0.5, 0.9], not {levels!r}.")
    return np.array([number("Each quantile's level", level, high=1) for level in given])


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
    novelty: Novelty | None = None
    new_levels: NewLevels | None = None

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

    def novelty_of(self, inputs: Array) -> Array:
        if not self.novelty:
            raise ParameterError("This model does not know what rows it was trained on. Fit it with shoal.fit.")
        return self.novelty(inputs)

    def answers_with_std(self, inputs: Array, situation: Situation | None = None) -> tuple[Array, Array]:
        """Answers, and the standard deviation of an observation about each."""
        answers, variance, further = self._with_variance(inputs, situation)

        def std(intervals: Intervals) -> Array:
            stretched = intervals.std(inputs, answers, variance, **further)
            return intervals.plain_std(answers, stretched, self.task.extremes)

        return answers, self._by_situation(std, situation)

    def quantiles(
        self, inputs: Array, levels: Array, situation: Situation | None = None, of: str = "observation"
    ) -> Array:
        """Rows × targets × levels, `of` an observation or the mean."""
        of_mean = one_of("of", of, ("observation", "mean")) == "mean"
        answers, variance, further = self._with_variance(inputs, situation)
        if of_mean and len(self.predictor.shares) == 1 and self.predictor.posterior_variance(inputs[:1]) is None:
            raise ParameterError(
                f"This {self.predictor} cannot separate model uncertainty from noise, so it has no confidence "
                "interval for the mean. Leave of='observation'."
            )
        own = predict_with_variance(self.predictor, self.task.loss, inputs, of_mean=True)[1] if of_mean else variance

        def found(intervals: Intervals) -> Array:
            std = intervals.std(inputs, answers, variance, **further)
            if not of_mean:
                return intervals.quantiles(answers, std, levels)
            doubt = intervals.std(inputs, answers, own, **further, noise=False)
            return intervals.mean_quantiles(answers, std, doubt, levels)

        return self._by_situation(found, situation).clip(*self.task.extremes[..., None])

    def interval(
        self, inputs: Array, level: float, situation: Situation | None = None, of: str = "observation"
    ) -> Array:
        """Rows × targets × (lower, upper)."""
        return self.quantiles(inputs, 0.5 + np.array([-0.5, 0.5]) * number("level", level, high=1), situation, of)

    def interval_graph(self, x: Any, level: float, situation: Situation) -> Any:
        """`interval` as a graph: each target's lower and upper bound in turn. None if it has none."""
        if not (self.intervals and (found := graph_with_variance(self.predictor, self.task.loss, x))):
            return None
        answers, levels = self.task.finished_graph(found[0]), 0.5 + np.array([-0.5, 0.5]) * level
        further: Any = {"added": self._added_variance(x, situation), "stray": self._stray(x)}

        def bounds(intervals: Intervals) -> Any:
            std = intervals.std(x, answers, found[1], **further)
            return join(intervals.quantiles_by_output(answers, std, levels))

        values = bounds(self.intervals)
        if self.known_intervals and isinstance(situation.known, Node):
            values = np.where(situation.known, bounds(self.known_intervals), values)
        return values.clip(*self.task.extremes.repeat(2, axis=1).clip(-1e100, 1e100))

    def _with_variance(self, inputs: Array, situation: Situation | None) -> tuple[Array, Array, Any]:
        """Answers, the model's variance, and what time, new levels and strange inputs add to that."""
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
                stacklevel=5,
            )
        answers, variance = predict_with_variance(self.predictor, self.task.loss, inputs)
        stray = np.reshape(self._stray(inputs), (-1, 1))
        return self.task.finished(answers), variance, {"added": self._added_variance(inputs, situation), "stray": stray}

    def _stray(self, inputs: Any) -> Any:
        stray = self.novelty.stray(inputs) if self.novelty else 0
        return self.new_levels.without_new_subjects(stray, inputs) if self.new_levels else stray

    def _added_variance(self, inputs: Any, situation: Situation | None) -> Any:
        drift = self.drift.variance(situation.lead_times) if situation and self.drift else 0
        return drift + self.new_levels.variance(inputs) if self.new_levels else drift

    def _by_situation(self, found: Callable[[Any], Array], situation: Situation | None) -> Array:
        values = found(self.intervals)
        if situation and self.known_intervals and situation.known.any():
            values[situation.known] = found(self.known_intervals)[situation.known]
        return values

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
            if self.novelty:
                self.novelty(trial), self.novelty.margins(trial)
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
