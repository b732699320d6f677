"""Carrying one network's training on from one batch of a stream to the next."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.core.objective import Objective
from shoal.core.rows import Rows
from shoal.core.stopping import StopReason, TrainingLog
from shoal.core.streams import recent_losses
from shoal.training.loop import has_diverged
from shoal.training.networks import Networks
from shoal.training.trainers.adam import Adam
from shoal.training.trainers.choice import as_trainer
from shoal.training.trainers.trainer import OnlineTrainer


def online_trainer(given: object) -> OnlineTrainer:
    trainer = as_trainer(given) or Adam(0.005, batch_size=32)
    if not isinstance(trainer, OnlineTrainer):
        raise ParameterError(
            f"{trainer.title} needs all rows at once. For partial_fit, use trainer='adam', 'backprop', "
            "'momentum', 'forgetting' or 'kalman'."
        )
    return trainer


@dataclass(frozen=True, eq=False)
class Stream:
    """What `partial_fit` remembers besides the weights."""

    trainer: str
    state: dict[str, Array]
    seen: float = 0.0  # the total weight of the rows so far
    warm_up: Rows | None = None

    def advanced(self, net: Networks, trainer: OnlineTrainer, rows: Rows, decay: float) -> tuple["Stream", Any]:
        """After one pass over `rows`. If that diverges, nothing is learned."""
        total = float(rows.weights.sum())
        scaled = replace(net.coding.coded(rows), inputs=net.scaling.apply(rows.inputs))
        # The decay is spread over all rows so far, so that it does not depend on the size of a batch.
        objective = Objective(
            *(net.network, net.coding.loss, scaled, decay * total / (self.seen + total)),
            free=net.free,
            fixed=net.weights[0],
            dtype=trainer.precision(len(rows) * net.network.n_weights) or np.float64,
            loss_unit=net.coding.loss_unit,
        )
        trainer.check(objective)
        state = {name: value.copy() for name, value in self.state.items() if self.trainer == trainer.title}
        with np.errstate(all="ignore"):
            before = objective.at(net.weights[0][objective.free], gradient=False)
            point = trainer.sweep(objective, before.weights, state)
            diverged = has_diverged(objective.at(point.weights, gradient=False).loss, before.loss, objective)
        reason = (StopReason.DIVERGED if diverged else StopReason.MAX_ITER).value
        losses = [*recent_losses(net.log.history), objective.mean_loss(before if diverged else point)]
        log = TrainingLog(reason, {"loss": np.array(losses)}, net.log.n_iter + 1, trainer.title, (reason,))
        if diverged:
            return self, replace(net, log=log)
        net = replace(net, weights=objective.expand(point.weights)[None], decay=None, posterior=None, log=log)
        return Stream(trainer.title, state, self.seen + total, self.warm_up), net
