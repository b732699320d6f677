"""`shoal.fit`: from a table to a fitted, cross-validated model."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shoal.common import registry
from shoal.common.docstrings import documented
from shoal.common.errors import ParameterError
from shoal.common.parameters import flag, named, one_of, seed_from
from shoal.core.checks import check_same_order
from shoal.ensemble.apart import fit_apart
from shoal.ensemble.fitting import fit_model, with_blocks
from shoal.ensemble.model import Model
from shoal.large import sampling
from shoal.large.cluster import is_dask
from shoal.runtime.workers import Workers, start_workers
from shoal.tables.encoded import Origin
from shoal.tables.encoding.rows import Roles
from shoal.tables.model import TableModel, Training, fingerprint
from shoal.tables.reading.options import ReadOptions
from shoal.tables.reading.reader import read_options
from shoal.tables.reading.table import Table, open_table
from shoal.tables.sampling import Sampler
from shoal.validation.folds import LONG_TABLE
from shoal.validation.held_out import OutOfFold
from shoal.validation.learner import Learner, learner_for, name_of
from shoal.validation.problem import Problem
from shoal.workflow import large
from shoal.workflow.preparing import Prepared, prepare, reading_of, takes_trials, task_for, wants_numbers
from shoal.workflow.scoping import notes_on_subjects, scope_of, structure_of, with_new_levels

_IN_OTHER_WORDS = {
    "offset": "it in the formula: y ~ . + offset(x)",
    "exposure": "it in the formula: y ~ . + offset(log(t))",
    "family": "loss='poisson', 'gamma', 'binomial' and so on",
}


@documented()
def fit(
    data: Any,
    target: Any,
    model: Any = "mlp",
    *,
    task: str = "auto",
    sample_weight: Any = None,
    counts: Any = None,
    groups: Any = None,
    time: Any = None,
    set_aside: bool = True,
    read: dict[str, Any] | None = None,
    validate: bool = True,
    in_memory: bool | str = "auto",
    **parameters: Any,
) -> TableModel:
    """Fit a model to a table as it is, and score it on held-out rows by cross-validation.

    Categories, dates and missing values are coded as by `TableEncoder`, and the inputs are scaled.

    Parameters
    ----------
    data : path, or pandas, polars or Dask frame
        The table. A file may be of any kind that `read_table` reads.
    target : str or list of str
        The column to predict (the response), several of them, or a formula such as "y ~ . - id".
    model : str or estimator
        A name that `shoal models` lists, or one of Shoal's estimators, which is copied. "mlp" is an ensemble of
        networks that chooses its own sizes.
    task : "auto", "regression", "classification" or "ordinal"
        "auto" takes a text, boolean or two-valued target for classes, and an ordered category for ordinal.
    sample_weight : column name, array or None
        How much each row matters, as a survey weight says. A row is one case whatever its weight.
    counts : column name, array or None
        Frequency weights: how many cases each row stands for.
    groups : column name, array, False or None
        Rows of one group, such as a subject, are held out together. By default Shoal looks for such groups.
    time : column name, False or None
        The dates or times by which later rows are scored. By default Shoal looks for such a column.
    set_aside : bool
        Whether codes for a missing value, such as −999, and isolated outliers are set aside.
    read : dict or None
        Options for `read_table`, such as {"sheet": 2}.
    validate : bool
        False skips the cross-validation of a model that does not do its own.
    in_memory : "auto" or bool
        Whether the table is read whole. "auto" reads a large file or a Dask frame in parts, for an MLP or a KAN.
    **parameters : keywords
        The estimator's parameters, such as hidden=(10,).

    Returns
    -------
    TableModel
        The fitted model. Print its `summary()` first.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import shoal
    >>> rng = np.random.default_rng(0)
    >>> table = pd.DataFrame({"dose": rng.uniform(0, 4, 80), "site": rng.choice(["north", "south"], 80)})
    >>> table["growth"] = table["dose"] ** 2 + 5 * (table["site"] == "south") + rng.normal(0, 0.1, 80)
    >>> model = shoal.fit(table, "growth", effort="quick")
    >>> model.predict(pd.DataFrame({"dose": [2.0, 2.0], "site": ["north", "south"]})).round()
    array([4., 9.])
    >>> round(model.held_out_.model["rmse"], 1)
    0.1
    """
    _refuse_reading_options(parameters)
    options, chosen, roles = read_options(read), task_for(model, task), Roles(sample_weight, counts, groups, time)
    chosen = "regression" if chosen == "auto" and wants_numbers(model, parameters) else chosen
    if _in_parts(data, model, in_memory):
        table, keys, n_read = large.sample_table(
            data, Sampler(target, reading_of(chosen), large.weight_columns(roles), options)
        )
    else:
        table, keys, n_read = open_table(data, options), np.zeros(0), 0
    prepared, notes = prepare(
        table,
        target,
        chosen,
        roles,
        set_aside=flag("set_aside", set_aside),
        gaps=not n_read and _parts_targets(model, chosen, parameters),
        binomial=takes_trials(model, parameters),
    )
    response, chosen = prepared.response, prepared.response.task if chosen == "auto" else chosen
    learner, by_label, own_notes = prepared.learner_of(model, chosen, parameters)
    notes += own_notes
    problem = prepared.problem(prepared.task_of(learner, chosen), seed_from(learner.random_state))
    n_rows = len(prepared.used.rows)
    if response.task == "ordinal" and not problem.coding.has_cut_points:
        notes.append(f"The classes have an order, which {name_of(learner)} does not use. The default model does.")
    if learner.is_pretrained:
        check_same_order(
            model.known_names if registry.purpose_of(model) == "target" else [], prepared.learned.encoding.input_names
        )
        notes.append("Nothing was held out, since the start weights may have been trained on these very rows.")
    with start_workers(learner.n_jobs, learner.verbose) as workers:
        if n_read and (n_read > len(table) or is_dask(data)):
            blocks = (encoder := large.Encoder.of(prepared, keys, roles, problem.task)).blocks(data)
            problem, n_rows = with_blocks(problem, learner, blocks, workers), blocks.n_rows
            notes = [note for note in notes if note not in prepared.used.notes] + large.notes_on_parts(
                len(table), n_read, n_rows, encoder.set_aside
            )
        elif (
            learner.trains_on_blocks
            and learner.chooses_on_a_sample
            and n_rows > sampling.MANY_ROWS
            and prepared.used.known is None
        ):
            prepared, blocks = large.sample_in_memory(prepared, workers)
            problem = with_blocks(prepared.problem(problem.task, *problem.seed), learner, blocks, workers)
        is_sparing = learner.is_dear and not problem.task.needs_held_out
        problem = replace(problem, is_sparing=True) if is_sparing else problem
        # A truth table leaves no rows to predict, and a row left out of XOR is the opposite of all its neighbours.
        is_complete = problem.task.exclusive and problem.is_truth_table
        is_scored = flag("validate", validate) and not is_complete
        fitted, held = _fitted(learner, prepared, problem, workers, validate=is_scored)
    notes += [_note_on_truth_table(fitted, problem)] if is_complete else []
    notes += notes_on_subjects(prepared, fitted) if groups is None else []
    known = prepared.used.known
    complete = prepared if known is None else prepared.part(np.flatnonzero(known.all(axis=1)))
    encoding, used = prepared.learned.encoding, complete.used
    subjects = complete.subjects.codes if complete.subjects else used.groups
    frame = encoding.typed_columns(table)
    scope = scope_of(prepared, problem, fitted, frame.iloc[prepared.used.rows])
    is_spared = is_sparing and held and held.part_of_row.min(initial=0) < 0 and n_rows < LONG_TABLE
    again = partial(_on_all_folds, learner, prepared, problem) if is_spared and not problem.blocks else None
    training = Training(frame.iloc[used.rows], used, held, subjects, again)
    origin = origin_of(
        data, table, target, model, task, roles, by_label, fingerprint(training.frame, used.targets), set_aside
    )
    result = TableModel(encoding, n_rows, notes, table.habits, origin, response, learner, fitted, scope)
    result.training = training if len(used.rows) else None
    return result


def _fitted(
    learner: Learner, prepared: Prepared, problem: Problem, workers: Workers, *, validate: bool
) -> tuple[Model, OutOfFold | None]:
    response, known, structure = prepared.response, prepared.used.known, structure_of(prepared)

    def fitter(own: Problem, units: Any) -> tuple[Model, OutOfFold | None]:
        model, held = fit_model(learner, own, workers=workers, validate=validate, structure=structure, units=units)
        return with_new_levels(prepared, model), held

    if known is None:
        if response.task == "regression" and len(response.names) > 1:  # remarks name the target that they are about
            problem = replace(problem, task=replace(problem.task, names=response.names))  # type: ignore[call-arg]
        return fitter(problem, units=response.in_own_units)
    return fit_apart(fitter, problem, known, response.names, response.in_own_units)


def _note_on_truth_table(fitted: Model, problem: Problem) -> str:
    rows = problem.cases.rows
    n_right = (fitted.answers(rows.inputs).argmax(axis=1) == rows.targets.argmax(axis=1)).sum()
    return (
        f"The rows are a complete truth table, so none is left to test on. The model gets {n_right} of the {len(rows)} "
        "right. If the outcomes are partly chance, as in an experiment, repeat the runs to get a held-out score."
    )


def _on_all_folds(learner: Learner, prepared: Prepared, problem: Problem) -> OutOfFold | None:
    with start_workers(learner.n_jobs) as workers:
        held = _fitted(learner, prepared, replace(problem, is_sparing=False), workers, validate=True)[1]
    workers.pass_on_interrupt()
    return held


def _parts_targets(model: Any, task: str, parameters: dict[str, Any]) -> bool:
    """Whether targets with different gaps may each get a model. Faults in the settings are named later."""
    with suppress(ParameterError):
        return learner_for(model, "regression" if task == "auto" else task, parameters).chooses_its_shape
    return False


def _refuse_reading_options(parameters: dict[str, Any]) -> None:
    if "levels" in parameters:
        raise ParameterError("Give the order of levels with the table: read={'order': {COLUMN: [...]}}, or --order.")
    if given := next((name for name in _IN_OTHER_WORDS if name in parameters), None):
        raise ParameterError(f"There is no parameter {given}. Write {_IN_OTHER_WORDS[given]}.")
    if name := next((name for name in parameters if name in ReadOptions.__dataclass_fields__), None):
        raise ParameterError(f"{name} says how to read the table. Give it as read={{{name!r}: ...}}.")


def _in_parts(data: Any, model: Any, in_memory: bool | str) -> bool:
    names = [] if isinstance(model, Learner) else list(named("model", model, registry.MODELS).estimators.values())
    able = (registry.learner_named(names[0]) if names else model).trains_on_blocks
    if isinstance(in_memory, str) and one_of("in_memory", in_memory, ["auto"]):
        return able and large.is_large(data)
    if not flag("in_memory", in_memory) and (not able or str(data) == "-"):
        raise ParameterError("in_memory=False needs an MLP or a KAN, and a table that can be read twice.")
    return not in_memory


def origin_of(
    data: Any,
    table: Table,
    target: Any,
    model: Any,
    task: str,
    roles: Roles,
    by_label: dict[str, Any],
    rows: str,
    set_aside: bool = True,
) -> Origin:
    return Origin(
        Path(data).name if isinstance(data, str | os.PathLike) else None,
        [str(name) for name in target] if isinstance(target, list | tuple) else str(target),
        model if isinstance(model, str) else None,
        task,
        _column_name(roles.sample_weight),
        _column_name(roles.groups),
        {name: value for name, value in vars(table.options).items() if value not in (None, {})},
        by_label,
        rows,
        _column_name(roles.counts),
        roles.time,
        set_aside,
    )


def _column_name(given: Any) -> Any:
    return given if isinstance(given, str | bool | None) else ""
