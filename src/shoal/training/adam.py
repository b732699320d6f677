"""Adam on minibatches, with decoupled shrinkage (AdamW) and a cosine schedule."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shoal.core.objective import Objective, Point
from shoal.core.parameters import number, one_of, whole
from shoal.training.trainer import Trainer

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


@dataclass(frozen=True)
class Adam(Trainer):
    """
    Parameters
    ----------
    rate
        The largest learning rate.
    batch_size
        Rows per update. By default 32 to 512, growing with the data.
    shrink
        Each update multiplies the weights by 1 − rate × shrink, apart from the objective's own decay.
    schedule
        "cosine" rises over the first 5% of `max_iter` epochs and then falls to zero; or "constant".
    """

    name = "adam"
    title = "Adam"
    stochastic = True
    rate: float = 0.01
    batch_size: int | None = None
    shrink: float = 0.0
    schedule: str = "cosine"

    def __post_init__(self) -> None:
        number("rate", self.rate)
        number("shrink", self.shrink, closed=True)
        one_of("schedule", self.schedule, ("cosine", "constant"))
        if self.batch_size is not None:
            whole("batch_size", self.batch_size)

    def batches(self, n_rows: int) -> int:
        """The number of updates in an epoch."""
        return math.ceil(n_rows / (self.batch_size or min(max(n_rows // 32, 32), 512)))

    def default_max_iter(self, objective: Objective) -> int:
        return min(max(4000 // self.batches(len(objective.rows)), 10), 500)

    def _rate(self, update: int, total: int) -> float:
        if self.schedule == "constant":
            return self.rate
        return self.rate * min(20 * update / total, 1) * 0.5 * (1 + math.cos(math.pi * (update - 1) / total))

    def steps(
        self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator
    ) -> Iterator[Point]:
        dtype, rows = objective.dtype, objective.rows
        batches = self.batches(len(rows))
        full = objective.expand(start.weights, dtype).copy()
        weights = full[objective.free]
        # These are Adam's moving averages divided by 1 − β, which saves a pass over the weights for each.
        mean, square, scratch = np.zeros((3, objective.n_free), dtype)
        epsilon = _EPSILON * objective.total_weight / batches  # gradients here are sums, not means
        update = 0
        while True:
            pull = (2 * objective.decay / batches).astype(dtype) if objective.decay.any() else None
            total = 0.0
            for batch in rows[rng.permutation(len(rows))].astype(dtype).split(batches):
                loss, gradient = objective.on_tile(full, batch)
                total += loss
                update += 1
                if pull is not None:
                    gradient += pull * weights
                mean *= _BETA_1
                mean += gradient
                gradient *= gradient
                square *= _BETA_2
                square += gradient
                rate = self._rate(update, max_iter * batches)
                root = math.sqrt((1 - _BETA_2) / (1 - _BETA_2**update))
                np.sqrt(square, out=scratch)
                scratch += epsilon / root
                np.divide(mean, scratch, out=scratch)
                scratch *= rate * (1 - _BETA_1) / (1 - _BETA_1**update) / root
                if self.shrink:
                    weights *= 1 - rate * self.shrink
                weights -= scratch
                if weights.base is not full:
                    full[objective.free] = weights
                if (
                    update % 200 == 0
                ):  # a dead unit's average would decay to subnormal numbers, which are slow
                    mean *= np.abs(mean) > 1e-20
            yield Point(weights.astype(np.float64), total)
