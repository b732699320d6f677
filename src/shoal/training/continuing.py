"""Networks that were chosen and started on a sample go on to train on all rows."""

from dataclasses import replace

import numpy as np

from shoal.core.losses import Loss
from shoal.core.rows import Rows
from shoal.core.stopping import StopReason
from shoal.large.objective import AllRows
from shoal.runtime.workers import Workers
from shoal.training.config import NetworkConfig, Trained, fit_network
from shoal.training.loop import Stopping
from shoal.training.networks import Networks

_EPOCHS, _STEPS, _MEMBER_STEPS = 2, 30, 10


def continued(
    config: NetworkConfig,
    trained: Trained,
    data: AllRows,
    rows: Rows,
    validation: Rows | None,
    max_iter: int | None,
    workers: Workers,
) -> Trained:
    """The result still has the sample's objective, for intervals."""
    if trained.run.stop_reason == StopReason.CALLBACK:
        return trained
    trainer, objective = trained.trainer, trained.objective
    usual = _EPOCHS if trainer.stochastic else _STEPS * (1 if trainer.patience <= 5 else 5)
    stopping = replace(config.stopping, max_iter=usual if max_iter is None else max_iter)
    if max_iter is None:  # a step that gains less than this is lost in the data's noise
        stopping = replace(stopping, tol=max(stopping.tol, 1e-5))
    config = replace(
        config, trainer=trainer, stopping=stopping, start=trained.weights, free=trained.free, start_decay=trained.decay
    )
    if not (further := _on_all_rows(config, objective.loss, data, rows, workers, validation)):
        return trained
    objective.decay[:] = further.objective.decay
    best = objective.at(further.run.best.weights, gradient=False)
    return replace(trained, run=replace(further.run, best=best), decay=further.decay)


def continued_members(
    members: Networks, config: NetworkConfig, data: AllRows, rows: Rows, workers: Workers
) -> Networks:
    """One network that has seen every row takes the place of the several that each saw part of the sample."""
    if not members.trained.any():
        return members
    trainer = config.trainer_for(rows, members.coding.loss)
    stopping = Stopping(_EPOCHS if trainer.stochastic else _MEMBER_STEPS, 1e-4)
    config = replace(config, trainer=trainer, weight_decay="kept", stopping=stopping, dtype=np.float32)
    config = replace(config, start=members.weights[0], start_decay=members.decays[0])
    further = _on_all_rows(config, members.coding.loss, data, rows, workers)
    return members.of(config, members.coding, [further]) if further and not workers.interrupted.is_set() else members


def _on_all_rows(
    config: NetworkConfig, loss: Loss, data: AllRows, rows: Rows, workers: Workers, validation: Rows | None = None
) -> Trained | None:
    try:
        workers.pass_on_interrupt()
        return fit_network(config, loss, rows, np.random.default_rng(0), workers, validation=validation, data=data)
    except KeyboardInterrupt:  # before the loop had begun
        workers.interrupted.set()
        return None
