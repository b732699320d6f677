"""From probabilities to a class, where the likeliest is not what is wanted: by a threshold, or by costs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError, suggest
from shoal.common.parameters import number
from shoal.core.graph import affine

_GOALS = {"f1": "the best F1 score", "balanced": "the best mean of the two recalls"}


@dataclass(frozen=True, eq=False)
class Decision:
    """With a `threshold`, class `positive` is chosen if its probability reaches that, and else the likeliest other.
    Without one, the class with the least expected cost is."""

    positive: int
    threshold: float | None = None
    goal: str = ""  # for the threshold to be chosen by: "f1", "balanced", "recall", "precision" or "cost"
    level: float | None = None  # of the recall or precision
    costs: Array | None = None  # actual × predicted
    emphasis: Array | None = None  # by which class weights have multiplied each probability

    @classmethod
    def of(
        cls, threshold: Any, costs: Any, classes: Array, emphasis: Array | None, rare: int | None = None
    ) -> "Decision | None":
        """Of two classes the second is positive, unless the first is `rare` and a goal is to be met."""
        if threshold is not None and costs is not None:
            raise ParameterError("Give threshold or costs, not both: costs set the threshold.")
        if costs is not None:
            return cls._of_costs(_cost_matrix(costs, classes), emphasis, int(rare != 0))
        if threshold is None:
            return None
        positive = int(rare != 0 or isinstance(threshold, Real))
        if isinstance(threshold, Mapping) and len(threshold) == 1:
            ((label, threshold),) = threshold.items()
            positive = _place("threshold", label, classes)
        elif len(classes) > 2:
            raise ParameterError("Among three or more classes, threshold must name one: threshold={CLASS: 0.2}.")
        if isinstance(threshold, Real):
            return cls(positive, number("threshold", threshold, high=1))
        if isinstance(threshold, str) and (goal := threshold.lower().replace("auto", "f1")) in _GOALS:
            return cls(positive, goal=goal)
        if found := re.fullmatch(r"(recall|precision) *>?= *(\d*\.?\d+)", str(threshold).lower()):
            return cls(positive, goal=found[1], level=number(f"The {found[1]} in threshold", float(found[2]), high=1))
        raise ParameterError(
            f"threshold must be a probability, 'f1', 'balanced', 'recall>=0.9' or 'precision>=0.8', not {threshold!r}."
        )

    @classmethod
    def _of_costs(cls, costs: Array, emphasis: Array | None, positive: int) -> "Decision":
        plain = cls(positive, costs=costs, emphasis=emphasis)
        false_alarm, miss = plain._regrets(plain._gains)
        if len(costs) > 2 or min(false_alarm, miss) <= 0:
            return plain
        return replace(plain, threshold=float(false_alarm / (false_alarm + miss)), goal="cost")

    @property
    def _gains(self) -> Array:
        costs = np.asarray(self.costs)
        return -costs if self.emphasis is None else -costs / np.maximum(self.emphasis, 1e-300)[:, None]

    def _regrets(self, gains: Array) -> tuple[float, float]:
        """Of a false alarm and of a miss."""
        yes, no = self.positive, 1 - self.positive
        return gains[no, no] - gains[no, yes], gains[yes, yes] - gains[yes, no]

    @property
    def needs_held_out(self) -> bool:
        return self.threshold is None and self.costs is None

    def choose(self, answers: Array) -> Indices:
        if self.threshold is None:
            return (answers @ self._gains).argmax(axis=1)
        own = np.where(answers[:, [self.positive]] >= self.threshold, 2, -1)
        return np.where(np.arange(answers.shape[1]) == self.positive, own, answers).argmax(axis=1)

    def graph(self, answers: Any) -> Any:
        if self.threshold is None:
            return affine(np.pad(self._gains.T, ((0, 0), (1, 0))), answers).reduced("argmax")
        own = np.where(answers[self.positive] >= self.threshold, 2, -1)
        merits: Any = np.where(np.arange(answers.size) == self.positive, own, answers)
        return merits.reduced("argmax")

    def tuned(self, answers: Array, truth: Array, weights: Array) -> "Decision":
        """With the threshold that meets the goal on these held-out rows. It lies midway between two of them."""
        actual = truth[:, self.positive] > 0.5
        if not self.goal or actual.all() or not actual.any():
            return replace(self, threshold=0.5) if self.needs_held_out else self
        levels, level = np.unique(-answers[:, self.positive], return_inverse=True)
        cuts = -(levels + np.append(levels[1:], 0)) / 2
        hits, alarms = (np.cumsum(np.bincount(level, weights * own)) for own in (actual, ~actual))
        recall, precision = hits / hits[-1], hits / (hits + alarms)
        if self.goal == "cost":
            return self._cheapest(cuts, hits, alarms, answers, truth, weights)
        if self.goal == "recall":
            best = (recall >= min(np.asarray(self.level) * (1 + 1 / actual.sum()), 1)).argmax()
        elif self.goal == "precision":
            reached = np.flatnonzero(precision >= np.asarray(self.level))
            best = reached[-1] if len(reached) else (hits / (hits + alarms + 3 * weights.mean())).argmax()
        else:
            merit = 2 * hits / (hits + alarms + hits[-1]) if self.goal == "f1" else recall - alarms / alarms[-1]
            # The very best cut owes much to chance, so the middle one is taken of those that are nearly as good.
            near = np.flatnonzero(merit >= merit.max() - 0.25 * np.sqrt(max(1 - merit.max(), 0) / actual.sum()))
            best = near[len(near) // 2]
        return replace(self, threshold=float(cuts[best]))

    def _cheapest(self, cuts: Array, hits: Array, alarms: Array, answers: Array, truth: Array, weights: Array) -> Any:
        """The costs' own threshold is best if the probabilities are right. It gives way to a plainly cheaper one."""
        false_alarm, miss = self._regrets(-np.asarray(self.costs))
        totals = alarms * false_alarm - hits * miss
        other = replace(self, threshold=float(cuts[totals.argmin()]))
        before, after = self.choose(answers), other.choose(answers)
        saved = weights @ (self.row_costs(before, truth) - self.row_costs(after, truth))
        return other if saved > 3 * np.sqrt(false_alarm * miss * weights**2 @ (before != after)) else self

    def row_costs(self, chosen: Indices, truth: Array) -> Array:
        return np.asarray(self.costs)[truth.argmax(axis=1), chosen]

    def describe(self, labels: Sequence[str]) -> str:
        if self.threshold is None:
            return "The predicted class is the one with the least expected cost."
        rule = f"Class {labels[self.positive]!r} is predicted where its probability is {self.threshold:.3g} or more"
        if self.goal in ("", "cost"):
            return rule + (", which makes the expected cost least." if self.goal else ".")
        goal = _GOALS.get(self.goal) or f"a {self.goal} of {self.level:.0%}"
        return f"{rule}. That threshold was chosen on held-out predictions, aiming at {goal}."


def _place(parameter: str, label: Any, classes: Array) -> int:
    for place, own in enumerate(classes.tolist()):
        if label == own or str(label) == str(own):
            return place
    raise ParameterError(f"{parameter} names {label!r}, which is no class. {suggest(label, map(str, classes))}")


def _cost_matrix(given: Any, classes: Array) -> Array:
    """From a matrix, or a dict by actual class or by (actual, predicted), in which other mistakes cost 1."""
    size = len(classes)
    if isinstance(given, Mapping):
        costs: Array = 1 - np.eye(size)
        for key, value in given.items():
            actual, *said = (_place("costs", each, classes) for each in (key if isinstance(key, tuple) else [key]))
            costs[actual, said or np.arange(size) != actual] = number("Each of costs", value, -np.inf)
    else:
        try:
            costs = np.array(given, float)
        except (TypeError, ValueError):
            costs = np.zeros(0)
    if costs.shape != (size, size):
        shape = f"{costs.shape[0]} rows and {costs.shape[1]} columns" if costs.ndim == 2 else "not that shape"
        raise ParameterError(
            f"costs must be a {size} x {size} matrix of numbers, with a row for each actual class and a column for "
            f"each predicted one, but has {shape}. Or give a dict: costs={{CLASS: what missing it costs}}."
        )
    if len(bad := np.argwhere(~np.isfinite(costs))):
        raise ParameterError(f"costs has no finite number in row {bad[0, 0]}, column {bad[0, 1]} (counting from 0).")
    if len(bad := np.argwhere(costs < costs.diagonal()[:, None])):
        raise ParameterError(
            f"In row {bad[0, 0]} of costs (counting from 0), a mistake costs less than the right answer. Rows are "
            "actual classes and columns predicted ones; give gains as negative costs."
        )
    return costs
