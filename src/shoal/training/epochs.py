"""Epochs for models that follow a learning rule of their own, and not an objective."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import count
from shoal.common.parameters import whole
from shoal.core.stopping import STOP_WORDS, StopReason, TrainingLog, warn_about_stops
from shoal.core.streams import recent_losses
from shoal.runtime.workers import Workers
from shoal.training.loop import run_steps


def n_epochs(max_iter: int | None, n_rows: int, presented: int, most: int, least: int = 1) -> int:
    """By default as many as present so many rows, since a long table needs fewer passes."""
    if max_iter is not None:
        return whole("max_iter", max_iter, least=0)
    return min(max(-(-presented // n_rows), least), most)


def log_of(losses: list[float], reason: StopReason = StopReason.MAX_ITER) -> TrainingLog:
    return TrainingLog(reason.value, {"loss": np.array(losses)}, len(losses))


def run_epochs(epochs: Iterator[float], most: int, workers: Workers) -> TrainingLog:
    """`epochs` yields the loss of each. If it ends before `most`, it has converged."""
    losses: list[float] = []
    return log_of(losses, run_steps(map(losses.append, epochs), most, workers))


def describe_epochs(n_iter: int, stop_reason: str) -> str:
    return f"Training stopped after {count(n_iter, 'epoch')}: {STOP_WORDS[stop_reason]}."


class LearnsByEpochs:
    saved: ClassVar[dict[str, Any]] = {"history_": dict[str, np.ndarray], "n_iter_": int, "stop_reason_": str}
    history_: dict[str, Array]
    n_iter_: int
    stop_reason_: str

    def _run_epochs(self, epochs: Iterator[float], most: int, workers: Workers) -> None:
        self._record(run_epochs(epochs, most, workers))

    def _record(self, log: TrainingLog) -> None:
        self.history_, self.n_iter_, self.stop_reason_ = log.history, log.n_iter, log.stop_reason or ""
        warn_about_stops([self.stop_reason_], stacklevel=4)

    def _record_batch(self, loss: float) -> None:
        self._record(log_of([*recent_losses(vars(self).get("history_", {})), loss]))

    def _describe_stop(self) -> str:
        return describe_epochs(self.n_iter_, self.stop_reason_)
