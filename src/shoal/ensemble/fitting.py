"""From a learner and a problem to a fitted model, with its held-out score and its intervals."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ShoalWarning
from shoal.common.parameters import seed_from
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.stopping import StopReason
from shoal.ensemble.model import Model
from shoal.ensemble.race import race
from shoal.large.blocks import Blocks
from shoal.runtime.workers import Workers
from shoal.tasks.task import Task
from shoal.validation.crossvalidation import N_BASELINES, CrossValidation
from shoal.validation.folds import Folds, make_folds
from shoal.validation.held_out import OutOfFold
from shoal.validation.intervals import Errors, calibrate
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem


def fit_model(
    learner: Learner, problem: Problem, workers: Workers, *, validate: bool
) -> tuple[Model, OutOfFold | None]:
    """A committee is always cross-validated, since that is how it is made. Another model is if `validate`."""
    problem, task = _seeded(learner, problem), problem.task
    predictor: Predictor
    held, errors = None, None
    if entrants := learner.entrants(problem):
        predictor, held = race(entrants, problem, _folds(problem), workers)
    else:
        predictor, errors = learner.learn_with_errors(problem, workers)
    if workers.interrupted.is_set():
        predictor = replace(predictor, log=replace(predictor.log, stop_reason=StopReason.INTERRUPTED.value))
    elif validate and not (held or learner.is_pretrained):
        held = cross_validate(learner, problem, _folds(problem), workers)
    model = Model(task, predictor, problem.table.inputs.shape[1])
    if held:
        model = replace(model, held_out=held.scores(task, probabilistic=predictor.probabilistic))
        errors = Errors.of(predictor, task.loss, held.rows, held.answers["model"]) if task.has_intervals else None
    if errors:
        model = replace(model, intervals=calibrate(errors, problem.cases.rows, linear=predictor.is_linear))
    predictor.log.warn(stacklevel=3)
    return model, held


def learn_committee(learner: Learner, entrants: list[Learner], problem: Problem, workers: Workers) -> Predictor:
    """For a committee that is itself being cross-validated."""
    return race(entrants, problem := _seeded(learner, problem), _folds(problem), workers)[0]


def _seeded(learner: Learner, problem: Problem) -> Problem:
    return replace(problem, seed=(seed_from(learner.random_state),))


def _folds(problem: Problem) -> Folds:
    return make_folds(problem.cases, np.random.default_rng(problem.seed[0]))


def cross_validate(learner: Learner, problem: Problem, folds: Folds, workers: Workers) -> OutOfFold | None:
    """A race with one entrant. None if it was interrupted."""
    trials, n_folds = CrossValidation.on_folds([learner.for_folds()], problem, folds, workers), folds.affordable
    trials.run(range(N_BASELINES + 1), n_folds, "Cross-validating")
    if workers.interrupted.is_set():
        warnings.warn("Cross-validation was interrupted, so the model has no held-out score.", ShoalWarning, 4)
        return None
    return OutOfFold.of(problem, folds, n_folds, trials.with_baselines(trials.answers(N_BASELINES, n_folds), n_folds))


def with_blocks(problem: Problem, learner: Learner, blocks: Blocks, workers: Workers) -> Problem:
    """A problem whose table is a sample of `blocks`. Classes are balanced by their totals in all rows."""
    task = problem.task
    totals = blocks.sum(partial(_totals, task), workers)
    if not task.exclusive:
        return replace(problem, blocks=blocks, total_weight=float(totals[0]))
    one_of_each = np.eye(len(totals))
    if learner.task_options().get("class_weight") is not None:
        task = learner.task_for(task.decide(one_of_each), totals, type(task))
    return replace(problem, task=task, blocks=blocks, total_weight=float(task.weighted(one_of_each, totals).sum()))


def _totals(task: Task, rows: Rows, _: int) -> Array:
    truth = task.truth(rows.targets, len(rows))
    return rows.weights @ truth if task.exclusive else rows.weights.sum(keepdims=True, dtype=float)
