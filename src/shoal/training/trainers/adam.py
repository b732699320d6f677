"""Adam on minibatches, with decoupled shrinkage (AdamW) and a schedule of rates."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.parameters import number, one_of, whole
from shoal.core.objective import Objective, Point
from shoal.training.trainers.trainer import OnlineTrainer, State

_BETA_1, _EPSILON = 0.9, 1e-8


@documented()
@dataclass(frozen=True)
class Adam(OnlineTrainer):
    """Minibatch gradient descent, with momentum of 0.9 and a step for each weight that follows its gradient's size.

    Parameters
    ----------
    rate : float
        The largest learning rate.
    batch_size : int or None
        Rows per update. By default 32 to 512, growing with the data.
    shrink : float
        Decoupled weight decay, as in AdamW: each update multiplies the weights by 1 − rate × shrink, apart from the
        objective's own decay.
    schedule : "cosine", "linear" or "constant"
        The learning rate's schedule. "cosine" rises over the first 5% of `max_iter` epochs and then falls to zero, and
        "linear" falls in a straight line.
    beta2 : float
        How much of the mean squared gradient each update keeps.

    References
    ----------
    - Kingma and Ba (2015). Adam: a method for stochastic optimization. International Conference on Learning
      Representations.
    """

    keeps_signs = True
    rate: float = 0.01
    batch_size: int | None = None
    shrink: float = 0.0
    schedule: str = "cosine"
    beta2: float = 0.999

    def __post_init__(self) -> None:
        number("rate", self.rate)
        number("shrink", self.shrink, closed=True)
        one_of("schedule", self.schedule, ("cosine", "linear", "constant"))
        number("beta2", self.beta2, high=1)
        if self.batch_size is not None:
            whole("batch_size", self.batch_size)

    def precision(self, work: int) -> type[np.floating]:
        return np.float32

    def batches(self, n_rows: int) -> int:
        """The number of updates in an epoch."""
        return math.ceil(n_rows / (self.batch_size or min(max(n_rows // 32, 32), 512)))

    def default_max_iter(self, objective: Objective) -> int:
        return min(max(4000 // self.batches(len(objective.rows)), 10), 500)

    def start_epoch(self, state: State, max_iter: int) -> None:
        state["epochs"] = np.array(max_iter)

    def _rate(self, update: int, total: int) -> float:
        """A stream has no end, and so no schedule."""
        if self.schedule == "constant" or not total:
            return self.rate
        done = (update - 1) / total
        fall = 1 - done if self.schedule == "linear" else 0.5 * (1 + math.cos(math.pi * done))
        return self.rate * min(20 * update / total, 1) * fall

    def sweep(self, objective: Objective, weights: Array, state: State, order: Array | None = None) -> Point:
        dtype = objective.dtype
        rows = objective.rows if order is None else objective.rows[order].astype(objective.dtype)
        batches, full = self.batches(len(rows)), objective.expand(weights, dtype).copy()
        weights, scratch = full[objective.free], np.empty(objective.n_free, dtype)
        # These are Adam's moving averages divided by 1 − β, which saves a pass over the weights for each.
        mean, square = state.setdefault("averages", np.zeros((2, objective.n_free), dtype))
        update, planned, total = int(state.get("updates", 0)), int(state.get("epochs", 0)) * batches, 0.0
        epsilon = _EPSILON * objective.total_weight / batches  # gradients here are sums, not means
        pull = (2 * objective.decay / batches).astype(dtype) if objective.decay.any() else None
        shrunk: Any = 1.0
        if objective.loss.link == "log":  # an output's bias is then the logarithm of the target's unit
            shrunk = (~np.isin(np.arange(len(full)), objective.network.output_biases))[objective.free].astype(dtype)
        for batch in rows.split(batches):
            loss, gradient = objective.on_tile(full, batch)
            total += loss
            update += 1
            if pull is not None:
                gradient += pull * weights
            mean *= _BETA_1
            mean += gradient
            gradient *= gradient
            square *= self.beta2
            square += gradient
            rate, root = self._rate(update, planned), math.sqrt((1 - self.beta2) / (1 - self.beta2**update))
            np.sqrt(square, out=scratch)
            scratch += epsilon / root
            np.divide(mean, scratch, out=scratch)
            scratch *= rate * (1 - _BETA_1) / (1 - _BETA_1**update) / root
            if self.shrink:
                weights *= 1 - rate * self.shrink * shrunk
            weights -= scratch
            if objective.signs is not None:
                weights[:] = objective.feasible(weights)
            if weights.base is not full:
                full[objective.free] = weights
            if update % 200 == 0:  # a dead unit's average would decay to subnormal numbers, which are slow
                mean *= np.abs(mean) > 1e-20
                square *= square > 1e-30
        state["updates"] = np.array(update)
        return Point(weights.astype(np.float64), total)
