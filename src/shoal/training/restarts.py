"""Training the networks that a user asked for: several to average, each the best of several starts."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError
from shoal.core.losses import Loss
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.core.stopping import StopReason
from shoal.runtime.workers import Workers
from shoal.training.config import NetworkConfig, Trained, fit_network, predict_one
from shoal.training.evidence import assess
from shoal.validation.folds import make_folds
from shoal.validation.problem import Problem

_MOST_STARTS = 12  # on a truth table, where about every second start of the smallest network succeeds
_SMALL_FIT = 30_000  # rows × weights; more rows outweigh the first decay
_WEAK_DECAY = 2.5e-4


def split_off_validation(problem: Problem, fraction: float, seed: int, *, literal: bool) -> tuple[Rows, Rows | None]:
    """Training and validation rows, parted by the same rules as folds."""
    if not fraction:
        return problem.rows(literal=literal), None
    folds = make_folds(problem.cases, np.random.default_rng(seed), n_folds=100)
    rows, n_held = problem.of_cases(folds.parts).rows(literal=literal), max(round(fraction * folds.n_folds), 1)
    if n_held == folds.n_folds:
        raise DataError(f"validation_fraction={fraction} leaves no rows to train on. Lower it.")
    # Blocks are taken from the end; dealt folds are taken evenly, which keeps the classes in proportion.
    spread = np.linspace(0, folds.n_folds, n_held, endpoint=False).astype(int)
    held = folds.fold >= folds.n_folds - n_held if folds.contiguous else np.isin(folds.fold, spread)
    return rows[~held], rows[held]


def train_networks(
    configs: list[NetworkConfig],
    restarts: int,
    loss: Loss,
    rows: Rows,
    validation: Rows | None,
    seed: int,
    workers: Workers,
) -> list[list[Trained]]:
    """For each config its restarts, the best first."""
    tasks = [(number, attempt) for number in range(len(configs)) for attempt in range(restarts)]

    def job_for(task: tuple[int, int]) -> partial[Trained | None]:
        return partial(_attempt, configs[task[0]], loss, rows, validation, [seed, *task])

    stopping = configs[0].stopping
    portable = stopping.callback is None and stopping.max_time is None
    results = (
        workers.spread("Training networks", job_for, tasks, portable=portable)
        if tasks[1:]
        else [job_for(tasks[0])(workers)]
    )
    attempts = [list(filter(None, results[first : first + restarts])) for first in range(0, len(tasks), restarts)]
    return [sorted(runs, key=_badness) if len(runs) > 1 else runs for runs in attempts if runs]


def _attempt(
    config: NetworkConfig, loss: Loss, rows: Rows, validation: Rows | None, key: list[int], workers: Workers
) -> Trained | None:
    if workers.interrupted.is_set() and any(key[1:]):
        return None
    return fit_network(config, loss, rows, np.random.default_rng(key), workers, validation=validation)


def until_unstuck(
    config: NetworkConfig,
    first: Trained,
    loss: Loss,
    rows: Rows,
    validation: Rows | None,
    key: list[int],
    workers: Workers,
    *,
    exact: bool,
) -> list[Trained]:
    """`first`, and further starts if it is plainly stuck; the best first.

    A table that is `exact` has no noise, so a wrong row shows a local minimum. Elsewhere the evidence may have shrunk
    the network to a linear model before its units found their use, which a weaker first decay gives them time to do.
    """
    attempts = [first]

    def ran_its_course() -> bool:
        if (reason := attempts[-1].run.stop_reason) == StopReason.MAX_ITER:
            return config.stopping.max_iter is None
        return reason in (StopReason.CONVERGED, StopReason.VALIDATION)

    def start_again(config: NetworkConfig) -> None:
        rng = np.random.default_rng([*key, len(attempts)])
        attempts.append(fit_network(config, loss, rows, rng, workers, validation=validation))

    if exact:
        while ran_its_course() and _misses_a_row(config, attempts[-1], loss, rows):
            if len(attempts) == _MOST_STARTS:
                return sorted(attempts, key=_badness)
            start_again(config)
        return attempts[::-1] if ran_its_course() else sorted(attempts, key=_badness)
    fits_well = first.run.history["loss"][-1] < 0.1 * first.run.history["loss"][0]
    if first.by_evidence and not fits_well and len(rows) * len(first.weights) <= _SMALL_FIT and ran_its_course():
        n_linear = (rows.inputs.shape[1] + 1) * rows.targets.shape[1]
        if assess(first.objective, first.run.best, first.curvature).n_effective < n_linear + 2:  # one unit has one more
            start_again(replace(config, first_decay=_WEAK_DECAY))
    return sorted(attempts, key=_badness) if attempts[1:] else attempts


def _misses_a_row(config: NetworkConfig, trained: Trained, loss: Loss, rows: Rows) -> bool:
    errors = predict_one(config, trained.weights, loss, rows.inputs) - rows.targets
    return bool((np.abs(errors) > 0.25 * np.ptp(rows.targets)).any())


def restart_table(attempts: list[Trained], targets: Scaling) -> dict[str, Array]:
    """Columns with one entry per restart."""
    runs = [attempt.run for attempt in attempts]
    table: dict[str, list[Any]] = {"loss": [one.objective.mean_loss(one.run.best) for one in attempts]}
    if "validation_loss" in runs[0].history:
        table["validation_loss"] = [np.nanmin(run.history["validation_loss"]) for run in runs]
    if attempts[0].by_evidence:
        evidences = [assess(one.objective, one.run.best, one.curvature, targets) for one in attempts]
        table["n_effective"] = [evidence.n_effective for evidence in evidences]
        table["log_evidence"] = [np.nan if each.log_evidence is None else each.log_evidence for each in evidences]
    table |= {"n_iter": [run.n_iter for run in runs], "stop_reason": [run.stop_reason.value for run in runs]}
    return {name: np.array(column) for name, column in table.items()}


def _badness(trained: Trained) -> float:
    """Validation loss if there is one. Runs that set their own decay are compared by their evidence."""
    objective, run = trained.objective, trained.run
    if "validation_loss" in run.history:
        return float(np.nanmin(run.history["validation_loss"]))
    if trained.by_evidence:
        log_evidence = assess(objective, run.best, trained.curvature).log_evidence
        return run.best.loss if log_evidence is None else -log_evidence
    return objective.value(run.best)
