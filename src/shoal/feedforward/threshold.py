"""Single layers of threshold units: Rosenblatt's perceptron and Widrow and Hoff's Adaline."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import finite_array, flag, number, one_of, seed_from
from shoal.common.text import paragraph
from shoal.core.activations import Heaviside
from shoal.core.graph import Node, affine
from shoal.core.predictor import Layers, ScaledPredictor
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.core.stopping import STOP_WORDS, StopReason
from shoal.core.streams import open_ended, recent_losses, warm_up
from shoal.feedforward.mlp import MLP
from shoal.runtime.workers import Workers
from shoal.tasks.classes import Classes
from shoal.tasks.task import Task
from shoal.training.epochs import log_of, n_epochs
from shoal.training.loop import run_steps
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

Epoch = Callable[[Indices], StopReason | None]  # learns the rows in this order, and says whether to stop


@dataclass(frozen=True, eq=False)
class ThresholdUnits(ScaledPredictor):
    """Two classes share one unit, which fires for the second. More have one each, and the largest wins."""

    weights: Array  # units × (1 + inputs)
    rule: str  # "Perceptron" or "Adaline"
    memory: dict[str, Array]  # what the rule needs to go on
    warm_up: Rows | None = None
    probabilistic = False

    def net(self, inputs: Array) -> Array:
        return _nets(self.weights, self.scaling.apply(inputs))

    def predict(self, inputs: Array) -> Array:
        return np.eye(max(len(self.weights), 2)).take(_winners(self.net(inputs)), axis=0)

    def graph(self, x: Node) -> Any:
        return affine(self.weights, self.scaling.graph(x))

    @property
    def in_data_units(self) -> Array:
        """(1 + inputs) × units."""
        slopes = self.weights[:, 1:] * self.scaling.gain
        return np.vstack([-(slopes @ self.scaling.centre) + self.weights[:, 0], slopes.T])

    def layers(self) -> Layers:
        return Layers(MLP(self.weights[:, 1:].shape[::-1], (Heaviside(),)), [self.weights.T], [self.in_data_units])

    def __str__(self) -> str:
        return self.rule

    def describe(self) -> str:
        epochs, reason = count(self.log.n_iter, "epoch"), self.log.stop_reason or ""
        if reason == StopReason.SEPARATED:
            return paragraph(f"The perceptron separated the classes after {count(self.memory['counts'][1], 'update')}.")
        if self.rule == "Perceptron" and reason == StopReason.MAX_ITER:
            return paragraph(
                f"The perceptron did not separate the classes in {epochs}. Perhaps no plane does: "
                "shoal.is_separable tells, and a hidden layer does not need one."
            )
        return paragraph(f"{self} stopped after {epochs}: {STOP_WORDS[reason]}.")


@dataclass(eq=False, repr=False, kw_only=True)
class _ThresholdLearner(Learner):
    max_iter: int | None = None
    shuffle: bool = True
    scale: bool = True
    start_weights: Any = None
    random_state: Any = 0
    task = Classes
    title = ""

    @abstractmethod
    def _epoch(self, units: ThresholdUnits, rows: Rows, losses: list[float], *, stream: bool) -> Epoch:
        """Training of `units` in place, on scaled rows. Each epoch appends its loss."""

    def learn(self, problem: Problem, workers: Workers) -> ThresholdUnits:
        rows, losses = _with_codes(problem.task, problem.in_order()), list[float]()
        units, (most, orders) = self._start(problem.task, rows), self._orders(len(rows))
        epoch = self._epoch(units, self._scaled(units, rows), losses, stream=False)
        return replace(units, log=log_of(losses, run_steps(map(epoch, orders), most, workers)))

    def _orders(self, n_rows: int) -> tuple[int, Iterator[Indices]]:
        """The number of epochs, and the order of the rows in each."""
        from shoal.runtime.compiled_rows import reshuffle

        rng, shuffle = np.random.default_rng(seed_from(self.random_state)), flag("shuffle", self.shuffle)
        most, order = n_epochs(self.max_iter, n_rows, 5_000_000, 200), np.arange(n_rows)
        return most, (reshuffle(order, rng) if shuffle else order for _ in range(most))

    def update(self, previous: Any, task: Task, rows: Rows) -> ThresholdUnits:
        rows, losses = _with_codes(task, rows), recent_losses(previous.log.history if previous else {})
        if not previous or previous.warm_up:
            rows, kept = warm_up(previous and previous.warm_up, rows)
            units = replace(self._start(task, rows), warm_up=kept)
        else:
            memory = {name: value.copy() for name, value in previous.memory.items()}
            units = replace(previous, weights=previous.weights.copy(), memory=memory)
        reason = self._epoch(units, self._scaled(units, rows), losses, stream=True)(np.arange(len(rows)))
        return replace(units, log=log_of(losses, reason or StopReason.MAX_ITER))

    def _start(self, task: Task, rows: Rows) -> ThresholdUnits:
        n_inputs, n_units = rows.inputs.shape[1], len(task.labels) if len(task.labels) > 2 else 1
        scaling = _moments(rows) if flag("scale", self.scale) else Scaling.identity(n_inputs)
        weights = np.zeros((n_units, 1 + n_inputs))
        if self.start_weights is not None:
            given = finite_array("start_weights", self.start_weights, weights.T.shape, ", with the biases first")
            weights = given.T.copy()
            weights[:, 0] += weights[:, 1:] @ scaling.centre
            weights[:, 1:] *= scaling.unit
        memory = {"weights": weights, "dated": 0 * weights, "counts": np.zeros(2, int)}
        return ThresholdUnits(scaling, weights.copy(), self.title, memory)

    def _scaled(self, units: ThresholdUnits, rows: Rows) -> Rows:
        inputs = units.scaling.apply(rows.inputs) if self.scale else rows.inputs
        return replace(rows, inputs=np.require(inputs, requirements=["C", "W"]))


@dataclass(eq=False, repr=False)
class PerceptronLearner(_ThresholdLearner):
    rule: str = "averaged"
    _: KW_ONLY
    rate: float = 1.0
    title = "Perceptron"

    def _epoch(self, units: ThresholdUnits, rows: Rows, losses: list[float], *, stream: bool) -> Epoch:
        from shoal.feedforward.threshold_kernel import perceptron_sweep

        rule = one_of("rule", self.rule, ("averaged", "pocket", "rosenblatt"))
        rates = number("rate", self.rate) * rows.weights
        kept, weights, dated, counts = units.weights, *(units.memory[name] for name in ("weights", "dated", "counts"))
        if stream and rule == "pocket":
            raise ParameterError("The pocket needs all rows to count errors on. Use fit, or rule='averaged'.")
        fewest = np.inf

        def epoch(order: Indices) -> StopReason | None:
            nonlocal fewest
            mistakes = perceptron_sweep(weights, dated, counts[0], rows.inputs, rows.targets, rates, order)
            counts[0] += len(order)
            counts[1] += mistakes
            losses.append(mistakes / len(order))
            if not (mistakes or stream) or rule == "rosenblatt":
                kept[:] = weights
            elif rule == "averaged":
                np.subtract(weights, dated / counts[0], out=kept)
            else:
                errors = rows.weights @ (_winners(_nets(weights, rows.inputs)) != rows.targets)
                if errors < fewest:
                    fewest, kept[:] = errors, weights
            return None if mistakes or stream else StopReason.SEPARATED

        return epoch

    def corrections(self, problem: Problem) -> Iterator[tuple[int, Array, Array]]:
        """Training again, mistake by mistake: the row, and the weights before and after it in the data's units."""
        rows = _with_codes(problem.task, problem.in_order())
        units, losses = self._start(problem.task, rows), list[float]()
        plain = PerceptronLearner("rosenblatt", rate=self.rate)
        learn, before = plain._epoch(units, self._scaled(units, rows), losses, stream=False), units.in_data_units
        for order in self._orders(len(rows))[1]:
            losses.clear()
            for row in order:
                if not learn(np.array([row])):
                    yield int(row), before, (before := units.in_data_units)
            if not any(losses):
                return


@dataclass(eq=False, repr=False)
class AdalineLearner(_ThresholdLearner):
    rate: float | None = None
    _: KW_ONLY
    tol: float = 1e-4
    title = "Adaline"

    def _epoch(self, units: ThresholdUnits, rows: Rows, losses: list[float], *, stream: bool) -> Epoch:
        from shoal.feedforward.threshold_kernel import adaline_sweep

        weights, kept, tol = units.memory["weights"], units.weights, number("tol", self.tol, closed=True)
        shares, stalls = rows.weights / rows.weights.sum(), 0
        rates = shares * len(rows)
        if self.rate is None:
            lengths = 1 + np.einsum("ij,ij->i", rows.inputs, rows.inputs)
            rates = np.minimum(rates * units.memory.setdefault("rate", np.array(0.1 / (shares @ lengths))), 1 / lengths)
        else:
            rates *= number("rate", self.rate)
        with np.errstate(over="ignore"):
            limit = 1e4 * (len(weights) + float((_nets(weights, rows.inputs[:100]) ** 2).sum(axis=1).mean()))

        def epoch(order: Indices) -> StopReason | None:
            nonlocal stalls
            best = min(losses, default=np.inf)
            losses.append(adaline_sweep(weights, rows.inputs, rows.targets, rates, shares, order))
            if not losses[-1] < limit:
                weights[:] = kept
                return StopReason.DIVERGED
            kept[:] = weights
            if not stream and tol and losses[-1] > (1 - tol) * best:
                stalls += 1
                rates[:] *= 0.5 if self.rate is None else 1
            return StopReason.CONVERGED if stalls >= 8 else None

        return epoch


def _nets(weights: Array, inputs: Array) -> Array:
    return inputs @ weights[:, 1:].T + weights[:, 0]


def _winners(net: Array) -> Indices:
    return (net[:, 0] > 0).astype(int) if net.shape[1] == 1 else net.argmax(axis=1)


def _with_codes(task: Task, rows: Rows) -> Rows:
    return Rows(rows.inputs, np.asarray(task.strata(rows.targets)), rows.weights)


def _moments(rows: Rows) -> Scaling:
    """Plain means and standard deviations, since these rules cost less than any more careful scaling."""
    origin, sums = rows.inputs[rows.weights.argmax()], np.zeros((2, rows.inputs.shape[1]))
    for tile in replace(rows, weights=rows.weights / rows.weights.sum()).tiles(2**15 // len(origin) + 1):
        sums[0] += tile.weights @ (shifted := tile.inputs - origin)
        sums[1] += tile.weights @ np.square(shifted, out=shifted)
    return open_ended(Scaling(origin + sums[0], np.sqrt(np.maximum(sums[1] - sums[0] ** 2, 0))))
