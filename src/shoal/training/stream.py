"""Carrying one network's training on from one batch of a stream to the next."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.core.objective import Objective
from shoal.core.rows import Rows
from shoal.ensemble.committee import Committee
from shoal.training.loop import StopReason, has_diverged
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

    def advanced(
        self, committee: Committee, trainer: OnlineTrainer, rows: Rows, decay: float
    ) -> tuple["Stream", Committee, float]:
        """After one pass over `rows`, with their running mean loss. If that diverges, nothing is learned."""
        team, total = committee.teams[0], float(rows.weights.sum())
        scaled = Rows(team.scaling.apply(rows.inputs), committee.target_scaling.apply(rows.targets), rows.weights)
        # The decay is spread over all rows so far, so that it does not depend on the size of a batch.
        objective = Objective(
            *(team.network, committee.loss, scaled, decay * total / (self.seen + total)),
            free=team.free,
            fixed=team.weights[0],
            dtype=trainer.precision(len(rows) * team.network.n_weights) or np.float64,
            loss_unit=committee.loss.unit(committee.target_scaling),
        )
        trainer.check(objective)
        state = {name: value.copy() for name, value in self.state.items() if self.trainer == trainer.title}
        with np.errstate(all="ignore"):
            before = objective.at(team.weights[0][objective.free], gradient=False)
            point = trainer.sweep(objective, before.weights, state)
            diverged = has_diverged(objective.at(point.weights, gradient=False).loss, before.loss, objective)
        if diverged:
            team, stream = replace(team, stop_reasons=(StopReason.DIVERGED.value,)), self
        else:
            weights, reasons = objective.expand(point.weights)[None], (StopReason.MAX_ITER.value,)
            team = replace(team, weights=weights, trainer=trainer.title, stop_reasons=reasons, decay=None)
            stream = Stream(trainer.title, state, self.seen + total, self.warm_up)
        return stream, replace(committee, teams=(team,)), objective.mean_loss(before if diverged else point)
