"""The one training loop. It owns stopping, validation, the history and the best weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from math import isfinite
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from shoal import __version__
from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.parameters import number, whole
from shoal.core.objective import Objective, Point
from shoal.core.stopping import StopReason
from shoal.runtime import checkpoints
from shoal.runtime.workers import Workers
from shoal.training.evidence import EvidenceUpdates
from shoal.training.trainers.trainer import Trainer

CHECKPOINT_SECONDS = 10.0


class Step(NamedTuple):
    """What a callback is told. Losses are means over rows."""

    number: int
    loss: float
    validation_loss: float | None
    weights: Any


@dataclass(frozen=True)
class Stopping:
    max_iter: int | None = None  # None leaves it to the trainer
    tol: float = 1e-6  # the relative gain per step that counts as none
    patience: int = 20  # steps without a new best validation loss
    gradient_tol: float | None = None  # on the objective's largest partial derivative
    target_loss: float | None = None
    max_time: float | None = None  # seconds since the workers started, so restarts share them
    callback: Callable[[Step], Any] | None = None  # a true result stops training

    def __post_init__(self) -> None:
        whole("patience", self.patience)
        if self.max_iter is not None:
            whole("max_iter", self.max_iter, least=0)
        for name in ("tol", "gradient_tol", "target_loss", "max_time"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), closed=True)
        if not (self.callback is None or callable(self.callback)):
            raise ParameterError(f"callback must be a function of one argument, not {self.callback!r}.")


@dataclass(frozen=True, eq=False)
class Run:
    """The outcome of training. `history` holds one value per step, after that of the start."""

    best: Point
    weights: Array  # all of the network's, at the best point
    stop_reason: StopReason
    history: dict[str, Array]

    @property
    def n_iter(self) -> int:
        return len(self.history["loss"]) - 1


def run_steps(steps: Iterator[StopReason | None], most: int, workers: Workers) -> StopReason:
    """Take up to `most` steps or epochs, each of which may give a reason to stop. Steps that run out have converged.

    Ctrl-C ends the loop and tells the other workers, and the caller keeps what has been learned.
    """
    done = 0
    try:
        for done, reason in enumerate(islice(steps, most), 1):
            if workers.progress:
                workers.progress("Training", done, most)
            if reason:
                return reason
            workers.pass_on_interrupt()
    except KeyboardInterrupt:
        workers.interrupted.set()
        return StopReason.INTERRUPTED
    return StopReason.MAX_ITER if done == most else StopReason.CONVERGED


def train(
    objective: Objective,
    trainer: Trainer,
    weights: Array,
    stopping: Stopping | None = None,
    *,
    rng: np.random.Generator | None = None,
    validation: Objective | None = None,
    evidence: EvidenceUpdates | None = None,
) -> Run:
    """Minimize `objective` from the free `weights`."""
    trainer.check(objective)
    stopping = stopping or Stopping()
    max_iter = trainer.default_max_iter(objective) if stopping.max_iter is None else stopping.max_iter
    with np.errstate(all="ignore"):  # a trial step may overflow; it is then rejected or reported
        start = objective.at(np.asarray(weights, float), gradient=trainer.needs_gradient and not trainer.stochastic)
        if evidence:
            evidence.start(start)
        rng, keeper = rng or np.random.default_rng(0), None
        if folder := objective.workers.checkpoints:
            judged = validation and validation.at(start.weights, gradient=False).loss
            rules = replace(stopping, max_time=None, callback=None), stopping.callback is None
            settings = trainer, max_iter, rules, evidence, judged
            keeper = _Keeper(folder, objective, start, rng, *settings)
            if earlier := keeper.earlier:
                objective.decay[:], rng.bit_generator.state = earlier.decay, earlier.generator
                start = objective.at(earlier.weights, gradient=start.loss_gradient is not None)
                if earlier.stop_reason:
                    return Run(start, objective.expand(start.weights), StopReason(earlier.stop_reason), earlier.history)
                max_iter -= len(earlier.history["loss"]) - 1
        watch = _Watch(objective, trainer, stopping, validation, start)

        def steps() -> Iterator[StopReason | None]:
            for point in trainer.steps(objective, start, max_iter, rng):
                watch.record(point)
                if not (verdict := watch.verdict()):
                    if evidence and watch.step % evidence.every == 0 and watch.step < max_iter:
                        watch.decay_moving = evidence.update(point) > 0.05
                        watch.revalue()
                    if keeper and perf_counter() > keeper.due:
                        keeper.keep(watch.best.weights, watch.history, None)
                yield verdict

        reason = watch.verdict() or (None if objective.n_free else StopReason.CONVERGED)
        run = watch.finish(reason or run_steps(steps(), max_iter, objective.workers))
        return replace(run, history=keeper.keep(run.best.weights, watch.history, run.stop_reason)) if keeper else run


class _Keeper:
    """Keeps one run's checkpoint. The loss and gradient at the start stand for what the objective does not show."""

    def __init__(
        self, folder: Path, objective: Objective, start: Point, rng: np.random.Generator, *settings: Any
    ) -> None:
        gradient = objective.gradient(start) if objective.differentiable else None
        facts = __version__, start.weights, start.loss, gradient, objective.decay, rng.bit_generator.state, *settings
        rows, task = objective.rows, (str(objective.network), str(objective.loss), objective.loss_unit)
        self.path = checkpoints.path_for(folder, rows.inputs, rows.targets, rows.weights, task, *facts)
        self.objective, self.rng = objective, rng
        self.earlier, self.due = checkpoints.read(self.path), perf_counter() + CHECKPOINT_SECONDS

    def keep(self, weights: Array, recent: dict[str, list[float]], reason: StopReason | None) -> dict[str, Array]:
        """Returns the whole history."""
        before = self.earlier.history if self.earlier else {name: values[:1] for name, values in recent.items()}
        history = {name: np.append(before[name], values[1:]) for name, values in recent.items()}
        ended = reason and reason not in (StopReason.INTERRUPTED, StopReason.MAX_TIME, StopReason.CALLBACK)
        progress = checkpoints.Progress(
            weights, self.objective.decay, history, reason if ended else None, self.rng.bit_generator.state
        )
        checkpoints.write(self.path, progress)
        self.due = perf_counter() + CHECKPOINT_SECONDS
        return history


def has_diverged(value: float, first: float, objective: Objective) -> bool:
    return not isfinite(value) or value > 1e6 * (abs(first) + objective.total_weight)


class _Watch:
    """Follows a run: keeps its history and best point, and says when to stop."""

    def __init__(
        self, objective: Objective, trainer: Trainer, stopping: Stopping, validation: Objective | None, start: Point
    ) -> None:
        self.objective, self.trainer, self.stopping, self.validation = (objective, trainer, stopping, validation)
        self.history: dict[str, list[float]] = {"loss": [], "objective": []}
        if validation:
            self.history["validation_loss"] = []
        self.start = self.best = self.last = start
        self.step, self.best_step = -1, 0
        self.changes: list[float] = []
        self.decay_moving = False
        self.revalue()
        self.record(start)

    def value(self, point: Point) -> float:
        return self.objective.value(point) + self.trainer.penalty(self.objective, point.weights)

    def revalue(self) -> None:
        """Under a decay that has changed."""
        self.best_value, self.last_value = self.value(self.best), self.value(self.last)

    def record(self, point: Point) -> None:
        self.step += 1
        value = self.value(point)
        gain = self.best_value - value
        self.changes.append(abs(self.last_value - value))
        self.last, self.last_value = point, value
        self.history["loss"].append(self.objective.mean_loss(point))
        self.history["objective"].append(value)
        if self.validation:
            losses = self.history["validation_loss"]
            losses.append(self.validation.mean_loss(self.validation.at(point.weights, gradient=False)))
            gain = losses[self.best_step] - losses[-1]
        if gain > 0:
            self.best, self.best_value, self.best_step = point, value, self.step

    def verdict(self) -> StopReason | None:
        objective, stopping, loss = self.objective, self.stopping, self.history["loss"][-1]
        if has_diverged(self.last_value, self.history["objective"][0], objective):
            return StopReason.DIVERGED
        if objective.workers.interrupted.is_set():
            return StopReason.INTERRUPTED
        if stopping.callback and self.step:
            held_out = self.history["validation_loss"][-1] if self.validation else None
            if stopping.callback(Step(self.step, loss, held_out, objective.expand(self.last.weights).copy())):
                return StopReason.CALLBACK
        if stopping.target_loss is not None and loss <= stopping.target_loss:
            exact = objective.at(self.last.weights, gradient=False) if self.trainer.stochastic else self.last
            if objective.mean_loss(exact) <= stopping.target_loss:
                return StopReason.TARGET
        if stopping.gradient_tol and np.abs(objective.gradient(self.last)).max(initial=0) <= stopping.gradient_tol:
            return StopReason.GRADIENT
        if stopping.max_time is not None and perf_counter() - objective.workers.started > stopping.max_time:
            return StopReason.MAX_TIME
        if self.validation and self.step - self.best_step >= stopping.patience:
            return StopReason.VALIDATION
        window = self.trainer.patience
        settled = self.step >= window and not self.decay_moving
        if settled and sum(self.changes[-window:]) < window * stopping.tol * abs(self.last_value):
            return StopReason.CONVERGED
        return None

    def finish(self, reason: StopReason) -> Run:
        met_goal = reason in (StopReason.TARGET, StopReason.GRADIENT) and not self.validation
        best = self.last if met_goal else self.best
        if self.trainer.stochastic and self.step:
            # An epoch reports its running loss, which is not quite the loss at its final weights.
            kept = [best] if self.validation or met_goal or best is self.last else [best, self.last]
            exact = [self.objective.at(point.weights, gradient=False) for point in kept]
            best = min([self.start, *exact], key=self.value)
        if reason == StopReason.MAX_ITER and best is self.start and self.last.loss > 3 * self.start.loss:
            reason = StopReason.DIVERGED
        history = {name: np.array(values) for name, values in self.history.items()}
        return Run(best, self.objective.expand(best.weights), reason, history)
