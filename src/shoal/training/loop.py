"""The one training loop. It owns stopping, validation, the history and the best weights."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from math import isfinite

import numpy as np

from shoal.core.arrays import Array
from shoal.core.objective import Objective, Point
from shoal.training.evidence import EvidenceUpdates
from shoal.training.trainer import Trainer


class StopReason(StrEnum):
    CONVERGED = "converged"
    MAX_ITER = "max_iter"
    VALIDATION = "validation"
    DIVERGED = "diverged"
    INTERRUPTED = "interrupted"


STOP_WORDS: dict[str, str] = {
    StopReason.CONVERGED: "further steps gained next to nothing",
    StopReason.MAX_ITER: "the allowed number of steps was used up",
    StopReason.VALIDATION: "the error on the validation rows had stopped falling",
    StopReason.DIVERGED: "training diverged (the loss blew up)",
    StopReason.INTERRUPTED: "training was interrupted",
}


@dataclass(frozen=True)
class Stopping:
    max_iter: int | None = None  # None leaves it to the trainer
    tol: float = 1e-6  # the relative gain per step that counts as none
    patience: int = 20  # steps without a new best validation loss


@dataclass(frozen=True, eq=False)
class Run:
    """The outcome of training. `history` holds one value per step, after that of the start."""

    best: Point
    stop_reason: StopReason
    history: dict[str, Array]

    @property
    def n_iter(self) -> int:
        return len(self.history["loss"]) - 1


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
        start = objective.at(np.asarray(weights, np.float64), gradient=not trainer.stochastic)
        if evidence:
            evidence.start(start)
        watch = _Watch(objective, trainer, stopping, validation, start)
        reason = watch.verdict() or (None if objective.n_free else StopReason.CONVERGED)
        steps = trainer.steps(objective, start, max_iter, rng or np.random.default_rng(0))
        try:
            for point in islice(steps, 0 if reason else max_iter):
                watch.record(point)
                if objective.workers.progress:
                    objective.workers.progress("Training", watch.step, max_iter)
                if reason := watch.verdict():
                    break
                if evidence and watch.step % evidence.every == 0 and watch.step < max_iter:
                    watch.decay_moving = evidence.update(point) > 0.05
        except KeyboardInterrupt:
            objective.workers.interrupted.set()
            reason = StopReason.INTERRUPTED
        return watch.finish(
            reason or (StopReason.MAX_ITER if watch.step == max_iter else StopReason.CONVERGED)
        )


class _Watch:
    """Follows a run: keeps its history and best point, and says when to stop."""

    def __init__(
        self,
        objective: Objective,
        trainer: Trainer,
        stopping: Stopping,
        validation: Objective | None,
        start: Point,
    ) -> None:
        self.objective, self.trainer, self.stopping, self.validation = (
            objective,
            trainer,
            stopping,
            validation,
        )
        self.history: dict[str, list[float]] = {"loss": [], "objective": []}
        if validation:
            self.history["validation_loss"] = []
        self.start = self.best = self.last = start
        self.step, self.best_step = -1, 0
        self.gains: list[float] = []
        self.decay_moving = False
        self.record(start)

    def record(self, point: Point) -> None:
        self.step += 1
        value = self.objective.value(point)
        # The best point is valued afresh because the evidence may have changed the decay.
        gain = self.objective.value(self.best) - value
        self.gains.append(self.objective.value(self.last) - value)
        self.last = point
        self.history["loss"].append(point.loss / self.objective.total_weight)
        self.history["objective"].append(value)
        if self.validation:
            losses = self.history["validation_loss"]
            losses.append(
                self.validation.at(point.weights, gradient=False).loss / self.validation.total_weight
            )
            gain = losses[self.best_step] - losses[-1]
        if gain > 0:
            self.best, self.best_step = point, self.step

    def verdict(self) -> StopReason | None:
        first, value = self.history["objective"][0], self.history["objective"][-1]
        if not isfinite(value) or value > 1e6 * (abs(first) + self.objective.total_weight):
            return StopReason.DIVERGED
        if self.objective.workers.interrupted.is_set():
            return StopReason.INTERRUPTED
        if self.validation and self.step - self.best_step >= self.stopping.patience:
            return StopReason.VALIDATION
        window = self.trainer.patience
        if self.step >= window and not self.decay_moving:
            moved = sum(map(abs, self.gains[-window:]))
            if moved < window * self.stopping.tol * abs(value):
                return StopReason.CONVERGED
        return None

    def finish(self, reason: StopReason) -> Run:
        if self.trainer.stochastic and self.step:
            # An epoch reports its running loss, which is not quite the loss at its final weights.
            kept = (self.best,) if self.validation else (self.best, self.last)
            exact = [self.objective.at(point.weights, gradient=False) for point in kept]
            self.best = min([self.start, *exact], key=self.objective.value)
            if (
                reason == StopReason.MAX_ITER
                and self.best is self.start
                and self.last.loss > 3 * self.start.loss
            ):
                reason = StopReason.DIVERGED
        return Run(self.best, reason, {name: np.array(values) for name, values in self.history.items()})
