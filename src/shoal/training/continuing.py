"""Networks that were chosen and started on a sample go on to train on all rows."""

from dataclasses import replace

import numpy as np

from shoal.common.arrays import Array
from shoal.core.losses import Loss
from shoal.core.objective import Objective
from shoal.core.rows import Rows
from shoal.core.stopping import StopReason
from shoal.large.objective import AllRows
from shoal.runtime import helpers
from shoal.runtime.workers import Workers
from shoal.training.config import NetworkConfig, Trained, fit_network
from shoal.training.loop import Stopping
from shoal.training.networks import Networks

_EPOCHS, _STEPS, _MEMBER_STEPS = 2, 30, 10
_PARTS, _SLACK = 5, 0.01  # the share by which the second stage may score worse, and still be kept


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
    # The first stage has fitted the sample's noise, which flatters it there by about Akaike's term.
    slack = _SLACK + 3 * min(objective.n_free / len(objective.rows), 0.5)
    if not _no_worse(objective, trained.weights, further.weights, slack):
        return trained
    best = objective.at(further.run.best.weights, gradient=False)
    objective.decay[:] = further.objective.decay
    return replace(trained, run=replace(further.run, best=best), decay=further.decay)


def continued_members(
    members: Networks,
    config: NetworkConfig,
    data: AllRows,
    rows: Rows,
    held: Rows,
    max_time: float | None,
    workers: Workers,
) -> Networks:
    """One network that has seen every row takes the place of the several that each saw part of the sample.

    It must do as well as the first of them on the `held` rows, which that one has not seen.
    """
    if not members.trained.any():
        return members
    trainer = config.trainer_for(rows, members.coding.loss)
    stopping = Stopping(_EPOCHS if trainer.stochastic else _MEMBER_STEPS, 1e-4, max_time=max_time)
    config = replace(config, trainer=trainer, weight_decay="kept", stopping=stopping, dtype=np.float32)
    config = replace(config, start=members.weights[0], start_decay=members.decays[0])
    further = _on_all_rows(config, members.coding.loss, data, rows, workers)
    if not further or workers.interrupted.is_set():
        return members
    one = members.of(config, members.coding, [further])
    return one if _no_worse(members.objective(held), members.weights[0], one.weights[0], _SLACK) else members


def _no_worse(objective: Objective, before: Array, after: Array, slack: float) -> bool:
    """In most fifths of the rows, so that a rare row that was put into the sample does not decide."""
    parts = (objective.rows[first::_PARTS] for first in range(_PARTS))
    losses = [[_loss(objective, weights, part) for weights in (before, after)] for part in parts]
    return sum(new <= old + slack * abs(old) for old, new in losses) > _PARTS / 2


def _loss(objective: Objective, weights: Array, rows: Rows) -> float:
    weights = weights.astype(rows.inputs.dtype)
    return sum(objective.on_tile(weights, tile, gradient=False)[0] for tile in rows.tiles(4096))


def _on_all_rows(
    config: NetworkConfig, loss: Loss, data: AllRows, rows: Rows, workers: Workers, validation: Rows | None = None
) -> Trained | None:
    try:
        helpers.end()  # blocks are summed on threads, and each idle helper would hold some 200 MB meanwhile
        workers.pass_on_interrupt()
        return fit_network(config, loss, rows, np.random.default_rng(0), workers, validation=validation, data=data)
    except KeyboardInterrupt:  # before the loop had begun
        workers.interrupted.set()
        return None
