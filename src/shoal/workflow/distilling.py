"""`shoal.distill`: one small network that copies a larger model."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import seed_from
from shoal.core.distances import nearest
from shoal.core.scaling import standard_scaling
from shoal.feedforward.architecture import is_auto
from shoal.feedforward.classifier import MLPClassifier
from shoal.feedforward.ordinal import MLPOrdinal
from shoal.feedforward.regressor import MLPRegressor
from shoal.tables.model import TableModel, answers_of
from shoal.validation.cases import distinct_rows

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
    teacher, rng = getattr(model, "estimator", model), np.random.default_rng(seed_from(random_state))
    if not (hasattr(teacher, "check_state") and (is_classifier(teacher) or is_regressor(teacher))):
        raise ParameterError(
            f"distill copies one of Shoal's regressors or classifiers, not a {type(teacher).__name__}."
        )
    seen = model.training if isinstance(model, TableModel) else None
    if data is None and not seen:
        raise ParameterError("distill needs typical rows. Pass the training table or inputs as data.")
    inputs = (
        model.encode(seen.frame if seen and data is None else data) if model is not teacher else model._inputs(data)
    )
    rows = inputs[rng.permutation(distinct_rows(inputs)[0])[:_ROWS]]
    if len(rows) < 10:
        raise DataError(f"distill needs at least 10 different rows, and got {len(rows)}. Pass more.")
    student = _student(teacher, hidden, parameters | {"random_state": random_state})
    trial, rest = np.split(rows, [len(rows) // 5])
    names = getattr(teacher, "feature_names_in_", None)
    teacher = _without_names(teacher)
    _teach(student, teacher, _between(rest, rng), rng)
    figures = _given_up(model, *(answers_of(each, trial) for each in (teacher, student)))
    # A warm start would stay blind to a column that only the trial rows move.
    warm = bool((np.ptp(rest, axis=0) > 0).sum() == (np.ptp(rows, axis=0) > 0).sum())
    _teach(student.set_params(warm_start=warm), teacher, _between(rows, rng), rng).set_params(warm_start=False)
    # Its errors against a noiseless teacher say nothing about new observations.
    student.distillation_, student.evidence_ = figures, None
    if is_regressor(student):
        student.posterior_ = student.uncertainty_ = None
        student.flat_target_, student.target_names_ = teacher.flat_target_, teacher.target_names_
        if seen and (held := seen.out_of_fold):
            known = model.encode(seen.frame.iloc[held.rows])
            shifted = held.predictions["model"] + answers_of(student, known) - answers_of(teacher, known)
            student.use_held_out(known, seen.targets[held.rows], held.weights, shifted)
    if names is not None:
        student.feature_names_in_ = names
    if not isinstance(model, TableModel):
        return student
    copy = replace(model, estimator=student, held_out_=None, origin=replace(model.origin, fingerprint=""))
    copy.training = seen and replace(seen, out_of_fold=None)
    return copy


def _without_names(estimator: Any) -> Any:
    bare = object.__new__(type(estimator))
    vars(bare).update((name, value) for name, value in vars(estimator).items() if name != "feature_names_in_")
    return bare


def _student(teacher: Any, hidden: Any, parameters: dict[str, Any]) -> Any:
    n_outputs = len(getattr(teacher, "classes_", getattr(teacher, "target_names_", ())))
    sizes = (max(16, 2 * n_outputs), max(8, n_outputs)) if is_auto(hidden) else hidden
    settings: dict[str, Any] = {"hidden": sizes, "weight_decay": 1e-3, "tol": 1e-3}
    if isinstance(teacher, MLPOrdinal):
        return MLPOrdinal(**settings | {"levels": teacher.classes_.tolist()} | parameters)
    if is_classifier(teacher):
        return MLPClassifier(**settings | parameters)
    kept = hasattr(teacher, "committee_") and teacher.committee_.loss.name in (
        "poisson",
        "angular",
        "binary_cross_entropy",
    )
    return MLPRegressor(**settings | ({"loss": teacher.loss} if kept else {}) | parameters)


def _between(rows: Array, rng: np.random.Generator) -> Array:
    """The rows, and new ones near them: each column keeps its value, or is drawn around a neighbour's."""
    points = standard_scaling(rows, np.ones(len(rows)), tame=True).apply(rows)
    own = rng.integers(len(rows), size=max(min(20 * len(rows), _ROWS) - len(rows), 0))
    neighbours = nearest(points[own], points, min(_NEIGHBOURS + 1, len(rows)))
    first, second = (
        rows[own],
        rows[neighbours[np.arange(len(own)), rng.integers(1, neighbours.shape[1], size=len(own))]],
    )
    two_valued = ((rows == rows.min(axis=0)) | (rows == rows.max(axis=0))).all(axis=0)
    shares = np.where(two_valued, rng.integers(2, size=(len(own), 1)), rng.uniform(-0.5, 1.5, first.shape))
    return np.vstack([rows, (first + shares * (second - first)).clip(rows.min(axis=0), rows.max(axis=0))])


def _teach(student: Any, teacher: Any, inputs: Array, rng: np.random.Generator) -> Any:
    answers = answers_of(teacher, inputs)
    if is_regressor(student):
        return student.fit(inputs, answers)
    if getattr(teacher, "multilabel_", False):
        levels = (np.arange(4)[:, None, None] + rng.random(answers.shape)) / 4
        return student.fit(np.tile(inputs, (4, 1)), (levels < answers).reshape(-1, answers.shape[1]).astype(int))
    # A row counts for each class by its probability. Every class must appear.
    row, label = np.nonzero((answers > 0.002) | (answers == answers.max(axis=0)))
    return student.fit(inputs[row], teacher.classes_[label], np.maximum(answers[row, label], 1e-6))


def _given_up(model: Any, theirs: Array, ours: Array) -> dict[str, float]:
    """The copy's distance from the original, and what that should add to the original's held-out error."""
    held = getattr(model, "held_out_", None)
    if is_regressor(getattr(model, "estimator", model)):
        if isinstance(model, TableModel):
            theirs, ours = map(model.response.in_own_units, (theirs, ours))
        errors = model.committee_.loss.residual(ours, theirs) if hasattr(model, "committee_") else ours - theirs
        figures = {"rms_difference": float(np.sqrt(np.mean(errors**2)))}
        if held:
            before = float(np.sqrt(np.mean(np.square(held.model["rmse"]))))
            figures |= {"rmse_before": before, "rmse_after": float(np.hypot(before, figures["rms_difference"]))}
        return figures
    if getattr(model, "multilabel_", False):
        theirs, ours = (np.column_stack([1 - each.ravel(), each.ravel()]) for each in (theirs, ours))
    figures = {"disagreement": float(np.mean(theirs.argmax(axis=1) != ours.argmax(axis=1)))}
    if held and "log_loss" in held.model:
        added = float(np.mean((theirs * np.log(np.maximum(theirs, 1e-12) / np.maximum(ours, 1e-12))).sum(axis=1)))
        figures |= {"log_loss_before": held.model["log_loss"], "log_loss_after": held.model["log_loss"] + added}
    return figures
