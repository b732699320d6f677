"""Cross-validation of any estimator, on the folds that the default committee would use."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from shoal.common.arrays import Array, Indices
from shoal.core.rows import Rows
from shoal.runtime.workers import Workers, progress_listener
from shoal.tables.encoding.encoder import Learned
from shoal.tables.encoding.response import Response
from shoal.tables.encoding.rows import UsableRows
from shoal.tables.model import answers_of
from shoal.tasks.scores import OutOfFold
from shoal.training.loop import StopReason
from shoal.validation.cases import Cases, distinct_cases
from shoal.validation.folds import Folds


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table, encoded for training."""

    response: Response
    used: UsableRows
    learned: Learned

    @property
    def y(self) -> Array:
        return self.response.for_estimator(self.used.targets)

    def cases(self) -> Cases:
        exclusive = self.response.classes is not None
        rows = Rows(self.learned.inputs, outcome_columns(self.response, self.used.targets), self.used.weights)
        marks = recoder.marks if (recoder := self.learned.recoder) else None
        return distinct_cases(rows, self.used.groups, self.y if exclusive else None, marks)


def outcome_columns(response: Response, targets: Array) -> Array:
    """As the networks see them: one of two classes is enough."""
    columns = response.as_columns(targets)
    return columns[:, 1:] if response.classes is not None and len(response.classes) == 2 else columns


def cross_validate(
    estimators: Mapping[str, Any], prepared: Prepared, cases: Cases, folds: Folds, workers: Workers
) -> OutOfFold | None:
    """The estimators' held-out answers beside the "constant" baseline's. None if interrupted."""
    source, n_folds, learned = cases.source[folds.case], folds.affordable, prepared.learned

    def job_for(task: tuple[str, int]) -> partial[Array | None]:
        training = folds.fold != task[1]
        inputs = learned.recoder(source, folds.weights, training) if learned.recoder else learned.inputs[source]
        kept = np.flatnonzero(training)[np.argsort(source[training], kind="stable")]  # so a log is still one
        rows = Rows(inputs[kept], prepared.used.targets[source[kept]], folds.weights[kept])
        groups = None if prepared.used.groups is None else prepared.used.groups[source[kept]]
        return partial(fit_and_answer, estimators.get(task[0]), prepared.response, rows, groups, inputs[~training])

    tasks = [(name, k) for name in [*estimators, "constant"] for k in range(n_folds)]
    answers = [each for each in workers.spread("Cross-validating", job_for, tasks) if each is not None]
    if workers.interrupted.is_set():
        return None
    scored = np.concatenate([np.flatnonzero(folds.fold == k) for k in range(n_folds)])
    predictions = {tasks[i][0]: np.concatenate(answers[i : i + n_folds]) for i in range(0, len(tasks), n_folds)}
    return OutOfFold(source[scored], folds.weights[scored], folds.fold[scored], predictions, folds.describe(n_folds))


def fit_and_answer(
    estimator: Any, response: Response, rows: Rows, groups: Indices | None, new: Array, workers: Workers
) -> Array | None:
    """Fit a copy to `rows`, and answer for `new` inputs. No estimator means a constant."""
    if workers.interrupted.is_set():
        return None
    y, weights = response.for_estimator(rows.targets), rows.weights
    extra = 0.5 * (response.task != "regression")  # half a row of each outcome keeps it possible
    n_outcomes = 2 if response.classes is None else len(response.classes)
    total = weights.sum() if (weights % 1 == 0).all() else len(weights)
    usual = (total * np.average(response.as_columns(rows.targets), 0, weights) + extra) / (total + extra * n_outcomes)
    constant = np.tile(usual, (len(new), 1))
    if estimator is None or (response.classes is not None and not np.ptp(y)):
        return constant
    copy, quiet = clone(estimator), {"n_jobs": 1, "verbose": False, "callback": None}
    copy.set_params(**{name: value for name, value in quiet.items() if name in copy.get_params()})
    extras = {"groups": groups} if has_fit_parameter(copy, "groups") else {}
    silenced = progress_listener.set(None)
    try:
        with warnings.catch_warnings(action="ignore"):  # the fit to all rows gives them, once
            copy.fit(rows.inputs, y, sample_weight=weights, **extras)
    finally:
        progress_listener.reset(silenced)
    if getattr(copy, "stop_reason_", None) == StopReason.INTERRUPTED:
        workers.interrupted.set()
    answers = answers_of(copy, new)
    if response.classes is None or len(copy.classes_) == len(response.classes):
        return answers
    constant[:, copy.classes_] = answers * usual[copy.classes_].sum()  # a class was absent from these rows
    return constant
