"""`shoal.distill`: one small network that copies a larger model."""

from dataclasses import replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import seed_from
from shoal.common.registry import purpose_of
from shoal.core.distances import nearest
from shoal.core.rows import Rows
from shoal.core.scaling import is_varied, standard_scaling
from shoal.ensemble.model import Model, StoredEstimator
from shoal.feedforward.architecture import is_auto
from shoal.feedforward.monotone import places_for
from shoal.runtime.workers import start_workers
from shoal.tables.model import TableModel
from shoal.validation.cases import distinct_rows
from shoal.validation.errors import Errors
from shoal.validation.intervals import calibrate
from shoal.validation.learner import Learner, learner_for
from shoal.validation.offsets import with_offset
from shoal.validation.problem import Problem

_ROWS, _NEIGHBOURS = 10_000, 8


def distill(model: Any, data: Any = None, hidden: Any = "auto", *, random_state: Any = 0, **parameters: Any) -> Any:
    """One MLP that is trained on `model`'s answers, at the given rows and at made-up rows between them.

    Its `distillation_` and its summary say how much accuracy it gave up, measured on a fifth of the rows before it
    was shown those.

    Parameters
    ----------
    model : a fitted regressor or classifier, or a model from `shoal.fit`
    data : path, frame or array
        Typical inputs; no target is needed. A model fresh from `shoal.fit` has its own.
    hidden : "auto" or tuple of int
        "auto" is (16, 8), or wider for many outputs.
    **parameters
        For the new `MLPRegressor` or `MLPClassifier`.
    """
    if purpose_of(model) != "target":
        raise ParameterError(f"distill copies one of Shoal's regressors or classifiers, not a {type(model).__name__}.")
    table, rng = model if isinstance(model, TableModel) else None, np.random.default_rng(seed_from(random_state))
    stored, seen = model.stored(), table.training if table else None
    teacher: Model = model.model_
    if data is None and not seen:
        raise ParameterError("distill needs typical rows. Pass the training table or inputs as data.")
    inputs = table.encode(seen.frame if seen and data is None else data) if table else model.checked_inputs(data)
    rows = inputs[rng.permutation(distinct_rows(inputs)[0])[:_ROWS]]
    if len(rows) < 10:
        raise DataError(f"distill needs at least 10 different rows, and got {len(rows)}. Pass more.")
    order = stored.learner.settings().get("monotone")
    kept = {} if order is None else {"monotone": order if table else places_for(order, model.known_names)}
    learner = _student(teacher, hidden, kept | parameters | {"random_state": random_state})
    trial, rest = np.split(rows, [len(rows) // 5])
    first = _taught(learner, teacher, _between(rest, teacher, rng), None, rng)
    answers = [each.answers(trial) for each in (teacher, first)]
    figures = _given_up(teacher, *(map(table.response.in_own_units, answers) if table else answers))
    # A warm start would stay blind to a column that only the trial rows move.
    warm = bool((np.ptp(rest, axis=0) > 0).sum() == (np.ptp(rows, axis=0) > 0).sum())
    student = _taught(learner.plain(warm_start=warm), teacher, _between(rows, teacher, rng), first, rng)
    student.predictor.log.warn(stacklevel=2)
    student = replace(student, distillation=figures, novelty=teacher.novelty)
    if seen and (held := seen.out_of_fold) and teacher.task.has_intervals:
        # The copy's held-out errors are taken to be the original's, plus its difference from the original.
        known = held.rows
        shifted = held.answers["model"] + student.answers(known.inputs) - teacher.answers(known.inputs)
        errors = Errors.of(student.predictor, student.task.loss, known, shifted)
        student = replace(
            student, intervals=calibrate(errors, known, student.task, like=teacher.intervals), drift=teacher.drift
        )
    if not table:
        return StoredEstimator(learner, student, stored.input_names).estimator()
    copy = replace(table, learner=learner, fitted=student)
    copy.training = seen and replace(seen, out_of_fold=None)
    return copy


def _student(teacher: Model, hidden: Any, parameters: dict[str, Any]) -> Learner:
    task, n_outputs = teacher.task, len(teacher.task.labels)
    sizes = (max(16, 2 * n_outputs), max(8, n_outputs)) if is_auto(hidden) else hidden
    settings: dict[str, Any] = {"hidden": sizes, "weight_decay": 1e-3, "tol": 1e-3}
    if not (task.probabilities or task.loss.scalable):  # such a loss has a link, which keeps answers in range
        settings["loss"] = task.loss
    return learner_for("mlp", task.name, settings | parameters)


def _between(rows: Array, teacher: Model, rng: np.random.Generator) -> Array:
    """The rows, and new ones near them: each column keeps its value, or is drawn around a neighbour's."""
    points = standard_scaling(rows, np.ones(len(rows)), tame=True).apply(rows)
    own = rng.integers(len(rows), size=max(min(20 * len(rows), _ROWS) - len(rows), 0))
    neighbours = nearest(points[own], points, min(_NEIGHBOURS + 1, len(rows)))
    first = rows[own]
    second = rows[neighbours[np.arange(len(own)), rng.integers(1, neighbours.shape[1], size=len(own))]]
    two_valued = ~is_varied(rows)
    shares = np.where(two_valued, rng.integers(2, size=(len(own), 1)), rng.uniform(-0.5, 1.5, first.shape))
    new = (first + shares * (second - first)).clip(rows.min(axis=0), rows.max(axis=0))
    # Columns such as x and x² must move together, or the teacher's answers there are nothing like its real ones.
    usual, answers = teacher.answers(rows), teacher.answers(new[:2000]) if len(new) else 0
    if np.mean(abs(answers - usual.mean(axis=0)) > 1.5 * np.ptp(usual, axis=0)) > 0.02:
        new = first + np.where(two_valued, 0, rng.random((len(own), 1))) * (second - first)
    return np.vstack([rows, new])


def _taught(learner: Learner, teacher: Model, inputs: Array, previous: Model | None, rng: np.random.Generator) -> Model:
    task, answers = teacher.task, teacher.answers(inputs)
    rows = Rows(inputs, answers, np.ones(len(inputs)))
    if task.exclusive:  # a row counts for each class by its probability, and every class must appear
        row, label = np.nonzero((answers > 0.002) | (answers == answers.max(axis=0)))
        rows = Rows(inputs[row], np.eye(answers.shape[1])[label], np.maximum(answers[row, label], 1e-6))
    elif task.probabilities:
        levels = (np.arange(4)[:, None, None] + rng.random(answers.shape)) / 4
        rows = Rows(np.tile(inputs, (4, 1)), np.concatenate(levels < answers) * 1.0, np.ones(4 * len(inputs)))
    # The copy answers as the original does, under a loss of its own.
    own = learner.task_for(rows.targets.argmax(axis=1) if task.exclusive else rows.targets, rows.weights)
    task = task if type(task.loss) is type(own.loss) else replace(task, loss=own.loss)
    # The original's answers have any class weights in them already.
    problem = Problem(task, replace(rows, weights=rows.weights**2 / task.weighted(rows.targets, rows.weights)))
    with start_workers(learner.n_jobs, learner.verbose) as workers:
        predictor = with_offset(learner, task).learn(
            replace(problem, previous=previous.predictor if previous else None), workers
        )
    return Model(task, predictor, inputs.shape[1])


def _given_up(teacher: Model, theirs: Array, ours: Array) -> dict[str, float]:
    """The copy's distance from the original, and what that should add to the original's held-out error."""
    task, before = teacher.task, teacher.held_out.model if teacher.held_out else {}
    if not task.probabilities:
        figures = {"rms_difference": float(np.sqrt(np.mean(task.loss.residual(ours, theirs) ** 2)))}
        if "rmse" in before:
            error = float(np.sqrt(np.mean(np.square(before["rmse"]))))
            figures |= {"rmse_before": error, "rmse_after": float(np.hypot(error, figures["rms_difference"]))}
        return figures
    chosen = task.decide(theirs), task.decide(ours)
    if not task.exclusive:
        theirs, ours = (np.column_stack([1 - each.ravel(), each.ravel()]) for each in (theirs, ours))
    figures = {"disagreement": float(np.mean(chosen[0] != chosen[1]))}
    if "log_loss" in before:
        added = float(np.mean((theirs * np.log(np.maximum(theirs, 1e-12) / np.maximum(ours, 1e-12))).sum(axis=1)))
        figures |= {"log_loss_before": before["log_loss"], "log_loss_after": before["log_loss"] + added}
    return figures
