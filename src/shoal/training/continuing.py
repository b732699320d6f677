"""Networks that were chosen and started on a sample go on to train on all rows."""

from dataclasses import replace

import numpy as np

from shoal.core.rows import Rows
from shoal.ensemble.committee import Team
from shoal.runtime.workers import Workers
from shoal.training.config import NetworkConfig, Trained, fit_network
from shoal.training.loop import Stopping, StopReason
from shoal.training.trainers.choice import TRAINERS
from shoal.training.trainers.trainer import Trainer
from shoal.validation.problem import Problem

_EPOCHS, _STEPS, _MEMBER_STEPS = 2, 30, 10


def continued(
    config: NetworkConfig,
    trained: Trained,
    problem: Problem,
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
    start = {"start": trained.weights, "free": trained.free, "start_decay": trained.decay}
    config = replace(config, trainer=trainer, stopping=stopping, **start)  # type: ignore[arg-type]
    if not (further := _followed(config, problem, rows, workers, validation)):
        return trained
    objective.decay[:] = further.objective.decay
    best = objective.at(further.run.best.weights, gradient=False)
    return replace(trained, run=replace(further.run, best=best), decay=further.decay)


def continued_team(team: Team, given: Trainer | None, problem: Problem, rows: Rows, workers: Workers) -> Team:
    """One network that has seen every row takes the place of the several that each saw part of the sample."""
    if not team.trainer:
        return team
    trainer = next(each for each in [given, *TRAINERS.values()] if each and each.title == team.trainer)
    config = NetworkConfig(
        team.network,
        team.scaling,
        trainer,
        "kept",
        Stopping(_EPOCHS if trainer.stochastic else _MEMBER_STEPS, 1e-4),
        team.weights[0],
        team.free,
        None if team.decay is None else team.decay[0],
        np.float32,
        label=team.label,
    )
    further = _followed(config, problem, rows, workers)
    return Team.of(config, [further], team.share) if further and not workers.interrupted.is_set() else team


def _followed(
    config: NetworkConfig, problem: Problem, rows: Rows, workers: Workers, validation: Rows | None = None
) -> Trained | None:
    try:
        workers.pass_on_interrupt()
        rng = np.random.default_rng(0)
        return fit_network(config, problem.loss, rows, rng, workers, validation=validation, data=problem.all_rows)
    except KeyboardInterrupt:  # before the loop had begun
        workers.interrupted.set()
        return None
