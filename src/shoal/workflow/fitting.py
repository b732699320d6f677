"""`shoal.fit`: from a table to a fitted, cross-validated model."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from shoal.common import registry
from shoal.common.errors import DataError, ParameterError, ShoalWarning, listing
from shoal.common.parameters import flag, named, one_of, seed_from
from shoal.core.estimator import Estimator, check_same_order
from shoal.feedforward.base import BaseMLP
from shoal.feedforward.many_rows import of_a_sample
from shoal.feedforward.single import has_all_weights
from shoal.large.cluster import is_dask
from shoal.runtime.workers import start_workers
from shoal.tables.encoded import Origin
from shoal.tables.encoding import screening
from shoal.tables.encoding.encoder import learn_encoding
from shoal.tables.encoding.formula import Formula
from shoal.tables.encoding.response import Response, learn_response
from shoal.tables.encoding.rows import check_several_rows, usable_rows
from shoal.tables.model import TableModel, Training, fingerprint, scores_of
from shoal.tables.reading.reader import read_options
from shoal.tables.reading.sources import ReadOptions
from shoal.tables.reading.table import Table, open_table
from shoal.tables.sampling import Sampler
from shoal.tasks.scores import HeldOut, OutOfFold
from shoal.validation.folds import make_folds
from shoal.workflow import large
from shoal.workflow.validation import Prepared, cross_validate, outcome_columns


def fit(
    data: Any,
    target: Any,
    model: Any = "mlp",
    *,
    task: str = "auto",
    sample_weight: Any = None,
    groups: Any = None,
    read: dict[str, Any] | None = None,
    validate: bool = True,
    in_memory: bool | str = "auto",
    **parameters: Any,
) -> TableModel:
    """Fit a model to a table as it is, and score it on held-out rows.

    Parameters
    ----------
    data : path, or pandas, polars or Dask frame
    target : str or list of str
        A column's name, several of them, or a formula such as "y ~ . - id".
    model : str or estimator
        A name that `shoal models` lists, or one of Shoal's estimators, which is copied.
    task : "auto", "regression", "classification" or "ordinal"
        "auto" takes a text, boolean or two-valued target for classes, and an ordered category for ordinal.
    sample_weight, groups : column name or array, optional
        Whole-number weights count rows. Rows of one group are held out together.
    read : dict, optional
        Options for `shoal.read_table`.
    validate : bool
        False skips the cross-validation of a model that does not do its own.
    in_memory : "auto" or bool
        Whether the table is read whole. "auto" reads a large file or a Dask frame in parts, for an MLP or a KAN.
    **parameters
        For the estimator, such as hidden=(10,).
    """
    _refuse_reading_options(parameters)
    options, chosen_task = read_options(read), task_for(model, task)
    if _in_parts(data, model, in_memory):
        large.check_named(sample_weight=sample_weight, groups=groups)
        table, keys, n_read = large.sample_table(data, Sampler(target, chosen_task, sample_weight, options))
    else:
        table, keys, n_read = open_table(data, options), np.zeros(0), 0
    in_parts = n_read and (n_read > len(table) or is_dask(data))
    prepared, notes = prepare(table, target, chosen_task, sample_weight, groups)
    estimator = make_estimator(model, prepared.response.task, parameters)
    used, learned, by_label = prepared.used, prepared.learned, key_classes_by_place(estimator, prepared.response)
    if has_all_weights(estimator):
        check_same_order(model, learned.encoding.input_names)
    blocks = large.Encoder.of(prepared, table, keys, sample_weight).blocks(data) if in_parts else None
    n_rows = blocks.n_rows if blocks else len(used.rows)
    if blocks:
        notes = [note for note in notes if note not in used.notes] + large.notes_on_parts(len(table), n_read, n_rows)
    if isinstance(estimator, BaseMLP):
        estimator.fit_recoded(learned.inputs, prepared.y, used.weights, used.groups, learned.recoder, blocks=blocks)
    else:
        extras = {"groups": used.groups} if has_fit_parameter(estimator, "groups") else {}
        estimator.fit(learned.inputs, prepared.y, sample_weight=used.weights, **extras)
    held = vars(estimator).pop("out_of_fold_", None)
    if has_all_weights(estimator):
        notes.append("Nothing was held out, since the start weights may have been trained on these very rows.")
    elif not held and flag("validate", validate) and getattr(estimator, "stop_reason_", "") != "interrupted":
        held = _validated(estimator, prepared)
        held = held and replace(held, method=held.method + of_a_sample(len(used.rows), n_rows))
    training = Training(learned.encoding.typed_columns(table).iloc[used.rows], used.targets, used.weights, held)
    marks = by_label, fingerprint(training.frame, used.targets)
    origin = origin_of(data, table, target, model, task, sample_weight, groups, *marks)
    score = held and _held_out(estimator, prepared, held)
    fitted = TableModel(estimator, learned.encoding, n_rows, notes, table.habits, origin, prepared.response, score)
    fitted.training = training
    return fitted


def _refuse_reading_options(parameters: dict[str, Any]) -> None:
    if "levels" in parameters:
        raise ParameterError("Give the order of levels with the table: read={'order': {COLUMN: [...]}}, or --order.")
    if name := next((name for name in parameters if name in ReadOptions.__dataclass_fields__), None):
        raise ParameterError(f"{name} says how to read the table. Give it as read={{{name!r}: ...}}.")


def _in_parts(data: Any, model: Any, in_memory: bool | str) -> bool:
    able = isinstance(model, BaseMLP) or (isinstance(model, str) and model in ("mlp", "kan"))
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
    sample_weight: Any,
    groups: Any,
    by_label: dict[str, Any],
    rows: str,
) -> Origin:
    return Origin(
        Path(data).name if isinstance(data, str | os.PathLike) else None,
        [str(name) for name in target] if isinstance(target, list | tuple) else str(target),
        model if isinstance(model, str) else None,
        task,
        _column_name(sample_weight),
        _column_name(groups),
        {name: value for name, value in vars(table.options).items() if value not in (None, {})},
        by_label,
        rows,
    )


def key_classes_by_place(estimator: Any, response: Response) -> dict[str, Any]:
    """The estimator sees classes as numbers, so dicts by label must follow. Returns them as they were given."""
    given = {
        name: dict(value)
        for name in ("class_weight", "priors")
        if isinstance(value := getattr(estimator, name, None), Mapping)
    }
    estimator.set_params(**{name: response.by_place(name, value) for name, value in given.items()})
    return given


def _column_name(given: Any) -> str | None:
    return given if isinstance(given, str | None) else ""


def _held_out(estimator: Any, prepared: Prepared, held: OutOfFold) -> HeldOut:
    truth = prepared.used.targets[held.rows], held.weights
    scores = {name: scores_of(estimator, prepared.response, each, *truth) for name, each in held.predictions.items()}
    return HeldOut(held.method, held.n_rows, **scores)


def task_for(model: Any, task: str) -> str:
    """A model that serves one task decides it."""
    if registry.is_map(model) or (isinstance(model, str) and model in registry.MAP_MODELS):
        raise ParameterError(f"The model {model!r} takes no target. Use shoal.fit_map or `shoal map`.")
    if task != "auto":
        return task
    if isinstance(model, Estimator):
        return "ordinal" if hasattr(model, "levels") else "classification" if is_classifier(model) else "regression"
    tasks = list(named("model", model, registry.MODELS).estimators)
    return tasks[0] if len(tasks) == 1 else task


def make_estimator(model: Any, task: str, parameters: dict[str, Any]) -> Any:
    if isinstance(model, Estimator):
        if is_classifier(model) != (task != "regression"):
            raise ParameterError(
                f"{type(model).__name__} does not do {task}. Leave task='auto', or pass another model."
            )
        return clone(model).set_params(**parameters)
    estimators = named("model", model, registry.MODELS).estimators
    if task == "ordinal" and task not in estimators:
        task = "classification"
    if task not in estimators:
        able = [name for name, entry in registry.MODELS.items() if task in entry.estimators]
        raise ParameterError(f"The model {model!r} does not do {task}. Choose from {listing(able, 20)}.")
    return registry.resolve(estimators[task])(**parameters)


def prepare(table: Table, target: Any, task: str, sample_weight: Any, groups: Any) -> tuple[Prepared, list[str]]:
    """With notes for the summary."""
    table.drop_total()
    formula = Formula.of(target, table)
    check_several_rows(table)
    response, notes = learn_response(table, formula, task)
    used = usable_rows(table, response, sample_weight, groups)
    if response.classes is not None and len(present := np.unique(used.targets).astype(int)) < len(response.classes):
        absent = np.delete(response.classes, present)
        raise DataError(f"Every row of class {listing(absent)} has weight 0. Give some a weight, or delete them.")
    outcomes = outcome_columns(response, used.targets)
    learned = learn_encoding(table, formula, used.rows, outcomes, used.weights, used.groups, used.reserved)
    variables = zip(learned.encoding.variables, learned.values, strict=True) if len(learned.values) > 1 else ()
    if telling := [
        str(v) for v, values in variables if screening.gives_away(getattr(values, "codes", values), outcomes)
    ]:
        notes.append(
            f"{listing(telling)} alone gives the target away almost exactly. If it will not be known when you "
            "predict, take it out with a formula such as y ~ . - x."
        )
    if response.is_transformed:
        notes.append("Predictions and scores are in the target's own units: typical values (medians), not means.")
    return Prepared(response, used, learned), used.notes + notes


def linear_baseline(task: str) -> Any:
    return make_estimator("mlp", task, {"hidden": (), "tol": 1e-5, "max_iter": 100})


def _validated(estimator: Any, prepared: Prepared) -> OutOfFold | None:
    cases, settings = prepared.cases(), estimator.get_params()
    folds = make_folds(cases, np.random.default_rng(seed_from(settings.get("random_state", 0))))
    estimators = {"model": estimator, "linear": linear_baseline(prepared.response.task)}
    with start_workers(settings.get("n_jobs"), settings.get("verbose", False)) as workers:
        held = cross_validate(estimators, prepared, cases, folds, workers)
    if held is None:
        warnings.warn(
            "Cross-validation was interrupted, so the model has no held-out score.", ShoalWarning, stacklevel=3
        )
    elif hasattr(estimator, "use_held_out"):
        inputs, targets = prepared.learned.inputs[held.rows], prepared.used.targets[held.rows]
        estimator.use_held_out(inputs, targets, held.weights, held.predictions["model"])
    return held
