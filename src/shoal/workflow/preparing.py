"""From a table and the user's words to a learner and the problem that it is to solve."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal.common import registry
from shoal.common.advice import Advice
from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, listing
from shoal.common.parameters import named, one_of
from shoal.core.loss_names import as_loss
from shoal.core.rows import Rows
from shoal.tables.encoding import screening, wild
from shoal.tables.encoding.directions import directions_by_input
from shoal.tables.encoding.encoder import Findings, Learned, learn_encoding
from shoal.tables.encoding.formula import Formula
from shoal.tables.encoding.response import Response, learn_response
from shoal.tables.encoding.rows import Roles, UsableRows, check_several_rows, usable_rows
from shoal.tables.finding import Subjects, find_subjects, time_column
from shoal.tables.notes import counts_advice, notes_on_wild_values
from shoal.tables.reading.table import Table
from shoal.tasks.limits import Wording
from shoal.tasks.task import Task
from shoal.validation.learner import Learner, learner_for
from shoal.validation.problem import Problem

_ROWS_FOR_A_CATEGORY, _ROWS_FOR_A_DISTRICT = 10, 20
_LARGEST_OFFSET = 50
_BY_LABEL = ("class_weight", "priors", "threshold", "costs")


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows of a table, encoded for training."""

    table: Table
    formula: Formula
    response: Response
    used: UsableRows
    learned: Learned
    findings: Findings
    finds_replicates: bool = False
    time: str | None = None
    subjects: Subjects | None = None

    @classmethod
    def of(cls, table: Table, formula: Formula, response: Response, used: UsableRows, findings: Findings) -> "Prepared":
        outcomes = _outcome_columns(response, used.targets)
        given = used.rows, outcomes, used.weights, used.groups, used.reserved, used.counts, findings
        return cls(table, formula, response, used, learn_encoding(table, formula, *given), findings)

    def on(self, used: UsableRows, findings: Findings | None = None) -> "Prepared":
        """With the encoding learned again, from these rows."""
        again = self.of(self.table, self.formula, self.response, used, findings or self.findings)
        return replace(self, used=used, learned=again.learned, findings=again.findings)

    def part(self, rows: Indices) -> "Prepared":
        """With the encoding as it is."""
        subjects = self.subjects and replace(self.subjects, codes=self.subjects.codes[rows])
        return replace(self, used=self.used[rows], learned=self.learned[rows], subjects=subjects)

    def task_of(self, learner: Learner, task: str) -> Task:
        """A task of the user's own takes the place of the learner's."""
        own = registry.REGISTERED.get(registry.TASKS.get(task, ""))
        response, targets = self.response, self.used.targets
        posed = learner.task_for(response.for_estimator(targets), self.used.weights, own)
        posed = replace(posed, has_offset=self.learned.encoding.has_offset)
        if posed.has_offset:
            _ = posed.offset_signs  # which fails if it can have none
            if posed.loss.link != "identity" and (size := abs(self.learned.inputs[:, -1]).max()) > _LARGEST_OFFSET:
                raise DataError(
                    f"{self.formula.offset} reaches {size:.4g}, and is added on the {posed.loss.link} scale. For an "
                    "exposure, write offset(log(...))."
                )
        return checked_task(posed, learner.target_bounds, response, self.table, self.used)

    def learner_of(
        self, model: Any, task: str, parameters: dict[str, Any]
    ) -> tuple[Learner, dict[str, Any], list[str]]:
        """A learner knows classes and inputs by their places, so its settings that name them must follow.

        Those are returned as given too, and then any notes.
        """
        learner, response, notes = learner_for(model, task, parameters), self.response, list[str]()
        settings = learner.settings()
        given = {name: dict(settings[name]) for name in _BY_LABEL if isinstance(settings.get(name), Mapping)}
        changes: dict[str, Any] = {name: response.by_place(name, value) for name, value in given.items()}
        if settings.get("monotone") is not None:
            changes["monotone"] = directions_by_input(settings["monotone"], self.table, self.learned.encoding, response)
            given["monotone"] = dict(settings["monotone"])
        learner = learner.plain(**changes)
        is_open = not (learner.task_options().get("loss") or "loss" in parameters)
        if task == "regression" and response.failures and is_open and learner.follows_loss:
            learner = learner.plain(loss="binomial")
        elif self.formula.offset and not response.is_transformed:
            learner, notes = _for_offset(learner, self.formula, task, self.used.targets, is_open=is_open)
        return learner, given, notes

    def problem(self, task: Task, seed: int = 0) -> Problem:
        used, learned = self.used, self.learned
        truth = task.truth(self.response.for_estimator(used.targets), len(used.rows))
        rows = Rows(learned.inputs, truth, used.weights)
        # A table sorted by subject looks like a log. If the subject is an input, the folds must let it be learned.
        finds_logs = not (self.subjects and self.subjects.use == "category")
        problem = Problem(task, rows, used.counts, used.groups, learned.recoder, seed=(seed,))
        return replace(problem, finds_replicates=self.finds_replicates, finds_logs=finds_logs)


def prepare(
    table: Table,
    target: Any,
    task: str,
    roles: Roles,
    *,
    set_aside: bool = True,
    gaps: bool = False,
    binomial: bool = True,
) -> tuple[Prepared, list[str]]:
    """The table, ready for training, and what the summary should say about it."""
    table.warns_of_gap_codes = False  # they are set aside, or the user has said that they are real
    table.drop_total()
    formula = Formula.of(target, table)
    check_several_rows(table)
    response, notes = learn_response(table, formula, reading_of(task), set_aside=set_aside, binomial=binomial)
    used = usable_rows(table, response, roles, gaps=gaps)
    if response.classes is not None and len(present := np.unique(used.targets).astype(int)) < len(response.classes):
        absent = np.delete(response.classes, present)
        raise DataError(f"Every row of class {listing(absent)} has weight 0. Give some a weight, or delete them.")
    taken = formula.response_columns | used.reserved.keys()
    time = time_column(table, roles.time, used.rows, taken)
    dates = (
        []
        if roles.time is False
        else [name for name in table.names if name not in taken and table.kind(name) == "date"]
    )
    findings = Findings((), [*dates, *filter(None, [time])], set_aside)
    prepared = replace(
        Prepared.of(table, formula, response, used, findings), time=time, finds_replicates=roles.groups is None
    )
    if set_aside:
        prepared, slips = (prepared, []) if formula.offset or response.failures else _without_slips(prepared)
        notes += notes_on_wild_values(prepared.table, response, prepared.learned.encoding, slips)
    if roles.groups is None:
        prepared = _with_subjects(prepared, taken | {time or ""})
    elif isinstance(roles.groups, str):
        subjects = Subjects(table.find(roles.groups), np.asarray(prepared.used.groups), "unused", used.rows[:0])
        prepared = replace(prepared, subjects=subjects)
    learned, outcomes = prepared.learned, _outcome_columns(response, prepared.used.targets)
    notes += counts_advice(table, prepared.used, learned, roles)
    places = screening.giving_away(learned.values, outcomes) if len(learned.values) > 1 else []
    if telling := [str(learned.encoding.variables[place]) for place in places]:
        notes.append(
            f"{listing(telling)} alone predicts the target almost exactly, which may be target leakage. Leave it out "
            f"if it will not be known when you predict. {Advice.LEAVE_OUT}"
        )
    if response.is_transformed:
        notes.append(
            "Predictions and scores are back-transformed to the target's own units, so they estimate medians, not "
            "means."
        )
    return prepared, used.notes + notes


def _without_slips(prepared: Prepared) -> tuple[Prepared, list[tuple[str, Indices]]]:
    """Without rows whose target is isolated for no reason that the inputs show. Those are returned by target."""
    used, inputs, slips = prepared.used, prepared.learned.inputs, []
    for name, values in zip(prepared.response.names, used.targets.T, strict=True):
        rows = wild.isolated(values) if prepared.response.task == "regression" else used.rows[:0]
        if (
            len(rows)
            and used.counts[rows].max() == 1
            and not (wild.stand_out(inputs, rows) or wild.lie_together(inputs, rows))
        ):
            slips.append((name, rows))
    if not slips:
        return prepared, []
    kept = np.delete(np.arange(len(used.rows)), np.concatenate([rows for _, rows in slips]))
    return prepared.on(used[kept]), [(name, used.rows[rows]) for name, rows in slips]


def _with_subjects(prepared: Prepared, skipped: set[str]) -> Prepared:
    """Subjects with a few rows each are fitted as groups, unless their column is an input. Others are scored by."""
    used, outcomes = prepared.used, _outcome_columns(prepared.response, prepared.used.targets)
    if not (found := find_subjects(prepared.table, used.rows, prepared.learned, outcomes, skipped)):
        return prepared
    if (name := found.column) and found.use == "label":
        if found.rows_each < _ROWS_FOR_A_CATEGORY:
            prepared = prepared.on(replace(used, reserved=used.reserved | {name: "it is a subject ID"}))
        else:
            prepared = prepared.on(used, replace(prepared.findings, labels=[name]))
        encoding = prepared.learned.encoding
        use = "unused" if name not in encoding.kinds else "number" if encoding.is_continuous(name) else "category"
        found = replace(found, use=use, places=encoding.inputs_from(name))
    if found.use == "unused" and found.rows_each < _ROWS_FOR_A_DISTRICT:
        prepared = prepared.on(replace(prepared.used, groups=found.codes))
    return replace(prepared, subjects=found)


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


def _for_offset(
    learner: Learner, formula: Formula, task: str, targets: Array, *, is_open: bool
) -> tuple[Learner, list[str]]:
    """An exposure needs a log link, and gets one if the loss `is_open`."""
    as_it_is, is_whole = "To add it to the target as it is, write offset(I(log(...))).", not (targets % 1).any()
    if task != "regression":
        return learner, ["The offset is added to the log-odds. For events per unit of exposure, give loss='poisson'."]
    if as_loss(learner.task_options().get("loss") or "squared").link != "identity" or targets.min() < 0:
        return learner, []
    if not formula.has_exposure:
        note = "The offset is added to the target as it is. For an exposure, write offset(log(...)) or give a loss."
        return learner, [note] * (is_whole and is_open)
    if not (is_open and learner.follows_loss):
        raise ParameterError(
            f"{formula.offset} looks like an exposure, but this model and loss have no log link. Use an MLP or a KAN "
            f"with loss='poisson', which gives predict_quantiles too. {as_it_is}"
        )
    loss = "poisson" if is_whole else "gamma" if targets.all() else "tweedie"
    return learner.plain(loss=loss), [f"The offset was treated as an exposure, under the {loss} loss. {as_it_is}"]


def checked_task(task: Task, bounds: Any, response: Response, table: Table, used: UsableRows) -> Task:
    """With its limits. A target that these or the loss refuse is named by its cell."""
    if response.task != "regression":
        return task

    def place(row: int, k: int) -> str:
        return f"{response.expressions[k]} of " * response.is_transformed + table.place(
            response.names[k], used.rows[row]
        )

    task.check(used.targets, place)
    bounds = (0, 1) if response.failures and bounds is None and task.loss.scalable else bounds
    if not response.is_transformed:
        return task.within(bounds, used.targets, Wording(response.names, place))

    def place_of_cell(row: int, k: int) -> str:
        return table.place(response.names[k], used.rows[row])

    own = np.column_stack([table.column(name, "number")[used.rows] for name in response.names])
    own = own if used.known is None else np.where(used.known, own, response.in_own_units(used.targets))
    return task.within(bounds, own, Wording(response.names, place_of_cell, response.transformed))


def wants_numbers(model: Any, parameters: dict[str, Any]) -> bool:
    """Whether the settings are those of a regression, so that a target with two values is no pair of classes."""
    loss = None if isinstance(model, Learner) else parameters.get("loss")
    return bool(
        loss is not None and loss != "auto" and as_loss(loss).own_score and as_loss(loss).link in ("log", "identity")
    )


def takes_trials(model: Any, parameters: dict[str, Any]) -> bool:
    """Whether the loss is left open or is binomial."""
    loss = (model.settings() if isinstance(model, Learner) else {}) | parameters
    return loss.get("loss", "squared") in ("squared", "auto") or as_loss(loss["loss"]).link == "logit"
