"""From a table and the user's words to a learner and the problem that it is to solve."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common import registry
from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError, listing
from shoal.common.parameters import named, one_of
from shoal.core.rows import Rows
from shoal.tables.encoding import screening
from shoal.tables.encoding.encoder import Learned, learn_encoding
from shoal.tables.encoding.formula import Formula
from shoal.tables.encoding.response import Response, learn_response
from shoal.tables.encoding.rows import Roles, UsableRows, check_several_rows, usable_rows
from shoal.tables.reading.table import Table
from shoal.tasks.task import Task
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows of a table, encoded for training."""

    table: Table
    formula: Formula
    response: Response
    used: UsableRows
    learned: Learned

    @classmethod
    def of(cls, table: Table, formula: Formula, response: Response, used: UsableRows) -> "Prepared":
        outcomes = _outcome_columns(response, used.targets)
        given = used.rows, outcomes, used.weights, used.groups, used.reserved, used.counts
        return cls(table, formula, response, used, learn_encoding(table, formula, *given))

    def task_of(self, learner: Learner, task: str) -> Task:
        """A task of the user's own takes the place of the learner's."""
        own = registry.REGISTERED.get(registry.TASKS.get(task, ""))
        return learner.task_for(self.response.for_estimator(self.used.targets), self.used.weights, own)

    def problem(self, task: Task) -> Problem:
        used, learned = self.used, self.learned
        truth = task.truth(self.response.for_estimator(used.targets), len(used.rows))
        return Problem(task, Rows(learned.inputs, truth, used.weights), used.counts, used.groups, learned.recoder)


def prepare(table: Table, target: Any, task: str, roles: Roles) -> tuple[Prepared, list[str]]:
    """The table, ready for training, and what the summary should say about it."""
    table.drop_total()
    formula = Formula.of(target, table)
    check_several_rows(table)
    response, notes = learn_response(table, formula, reading_of(task))
    used = usable_rows(table, response, roles)
    if response.classes is not None and len(present := np.unique(used.targets).astype(int)) < len(response.classes):
        absent = np.delete(response.classes, present)
        raise DataError(f"Every row of class {listing(absent)} has weight 0. Give some a weight, or delete them.")
    learned, outcomes = (
        (prepared := Prepared.of(table, formula, response, used)).learned,
        _outcome_columns(response, used.targets),
    )
    variables = zip(learned.encoding.variables, learned.values, strict=True) if len(learned.values) > 1 else ()
    if telling := [str(v) for v, values in variables if screening.gives_away(values, outcomes)]:
        notes.append(
            f"{listing(telling)} alone gives the target away almost exactly. If it will not be known when you "
            "predict, take it out with a formula such as y ~ . - x."
        )
    if response.is_transformed:
        notes.append("Predictions and scores are in the target's own units: typical values (medians), not means.")
    return prepared, used.notes + notes


def _outcome_columns(response: Response, targets: Array) -> Array:
    """The targets as numbers. Of two classes, one is enough."""
    columns = response.as_columns(targets)
    return columns[:, 1:] if response.classes is not None and len(response.classes) == 2 else columns


def reading_of(task: str) -> str:
    """How the target is read: for a task of the user's own, as for the one that it derives from."""
    if one_of("task", task, ["auto", *registry.TASKS]) == "auto":
        return task
    return next(kind.name for kind in registry.task_named(task).__mro__ if kind.__name__ in registry.INTERNAL)


def task_for(model: Any, task: str) -> str:
    """A model that serves one task decides it, except that ordered classes may be taken as plain ones."""
    if registry.purpose_of(model) == "map" or (isinstance(model, str) and model in registry.MAP_MODELS):
        raise ParameterError(f"The model {model!r} takes no target. Use shoal.fit_map or `shoal map`.")
    if task != "auto":
        return task
    tasks = [model.task.name] if isinstance(model, Learner) else list(named("model", model, registry.MODELS).estimators)
    return tasks[0] if len(tasks) == 1 else task


def keyed_by_place(learner: Learner, response: Response) -> tuple[Learner, dict[str, Any]]:
    """A learner sees classes as numbers, so its dicts by label must follow. They are returned as given too."""
    settings = learner.settings()
    given = {
        name: dict(settings[name]) for name in ("class_weight", "priors") if isinstance(settings.get(name), Mapping)
    }
    return learner.plain(**{name: response.by_place(name, value) for name, value in given.items()}), given
