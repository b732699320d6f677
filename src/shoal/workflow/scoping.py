"""What a table's subjects, times and levels mean for cross-validation, and for the rows that a model is asked about."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.advice import Advice
from shoal.common.arrays import Array, Indices
from shoal.ensemble.model import Model
from shoal.tables.encoding.codings import LevelCoding
from shoal.tables.encoding.encoder import read_numbers
from shoal.tables.scope import KnownSubjects, LastTime, Scope, SeenRows, ranges_of
from shoal.validation.crossvalidation import AsNew
from shoal.validation.levels import Category, NewLevels
from shoal.validation.problem import Problem
from shoal.validation.structure import Structure
from shoal.workflow.preparing import Prepared

_MOST_RANGES = 300  # no search moves more columns
_MOST_CATEGORIES, _ROWS_FOR_LEVELS = 100, 128
_SPECIMENS = "specimens (rows with the same inputs)"


def structure_of(prepared: Prepared) -> Structure:
    subjects, encoding = prepared.subjects, prepared.learned.encoding
    is_category = subjects and subjects.use == "category"
    unseen = _recoded(prepared, [subjects.column], _as_unseen) if subjects and is_category else None
    clamped = [name for name in prepared.findings.times if name in encoding.kinds]
    later = _recoded(prepared, clamped, _as_later)
    return Structure(_noun(prepared), subjects.codes if subjects else None, unseen, _times(prepared), later)


def _noun(prepared: Prepared) -> str:
    return prepared.subjects.noun if prepared.subjects else _SPECIMENS if prepared.used.groups is None else "groups"


def notes_on_subjects(prepared: Prepared, model: Model) -> list[str]:
    scores = [score for part in model.parts if part.held_out for score in (part.held_out, *part.held_out.others)]
    if not any(score.of.startswith("new") for score in scores):
        return []
    note = (
        f"Errors are correlated within {_noun(prepared)}, as in repeated measures, so new and known ones are scored "
        f"separately. {Advice.NO_GROUPS}"
    )
    if (subjects := prepared.subjects) and subjects.use == "category":
        note += f" The model uses {subjects.column!r} as an input, which cannot help with new ones. {Advice.GROUPS}"
    return [note]


def _times(prepared: Prepared) -> Array | None:
    table, name = prepared.table, prepared.time
    return read_numbers(table, name, table.kind(name))[prepared.used.rows] if name else None


def _as_unseen(held: Any, training: Any) -> Any:
    return (
        pd.Categorical.from_codes(np.zeros(len(held), int), ["?".join(map(str, ["", *held.categories[:3], ""]))])
        if isinstance(held, pd.Categorical)
        else held
    )


def _as_later(held: Array, training: Array) -> Array:
    return held.clip(*np.nanquantile(np.append(training, held if np.isnan(training).all() else []), [0, 1]))


def _recoded(prepared: Prepared, columns: list[Any], change: Callable[[Any, Any], Any]) -> AsNew | None:
    """Held-out inputs with the values of these columns changed. A date keeps its weekday, season and hour."""
    encoding, values = prepared.learned.encoding, prepared.learned.values
    own = {
        v
        for v, variable in enumerate(encoding.variables)
        if set(columns) & set(variable.expression.columns())
        and (change is _as_unseen or variable.expression.form == "column")
    }
    places = [j for j, (_, term) in enumerate(encoding.inputs) if own & set(term) and j not in encoding.cycle_inputs]

    def as_new(inputs: Array, held: Indices, training: Indices) -> Array:
        changed = [change(each[held], each[training]) if v in own else each[held] for v, each in enumerate(values)]
        inputs = inputs.copy()
        inputs[:, places] = encoding.encode(changed)[:, places]
        return inputs

    return as_new if own else None


def with_new_levels(prepared: Prepared, model: Model) -> Model:
    """Except for levels that have been cross-validated as new: those of subjects, and those pooled with rare ones."""
    encoding, values, intervals = prepared.learned.encoding, prepared.learned.values, model.intervals
    scored = prepared.subjects.column if prepared.subjects and model.known_intervals else None
    n_levels = {
        v: len(variable.coding.class_names)
        for v, variable in enumerate(encoding.variables)
        if isinstance(variable.coding, LevelCoding) and not variable.coding.pools_levels
    }
    if not (intervals and 0 < len(n_levels) <= _MOST_CATEGORIES):
        return model
    rows = np.random.default_rng(0).permutation(len(values[0]))[:_ROWS_FOR_LEVELS]
    inputs = encoding.encode(some := [each[rows] for each in values])
    unseen = encoding.encode([_as_unseen(each, None) for each in some])
    last = {term: j for j, (_, term) in enumerate(encoding.inputs)}
    places = {
        v: j
        for v in n_levels
        if (j := last.get((v,))) is not None and 0 < unseen[0, j] < 1 and not (inputs[:, j] % 1).any()
    }
    subjects = [places.pop(v) for v in list(places) if scored in set(encoding.variables[v].expression.columns())]
    categories = (
        Category(j, n_levels[v], np.where([v in term for _, term in encoding.inputs], unseen, inputs))
        for v, j in places.items()
    )
    found = NewLevels.of(
        lambda x: intervals.stretched(model.answers(x)), inputs, categories, next(iter(subjects), None)
    )
    return replace(model, new_levels=found)


def scope_of(prepared: Prepared, problem: Problem, model: Model, frame: pd.DataFrame) -> Scope:
    table, used, subjects, times = prepared.table, prepared.used, prepared.subjects, _times(prepared)
    inputs = (
        prepared.learned.encoding.encode(prepared.learned.values)
        if prepared.learned.recoder
        else prepared.learned.inputs
    )
    by_chance = bool(problem.cases.rows_per_observation)
    seen = SeenRows.of(inputs, used.targets, used.counts, by_chance=by_chance, complete=not problem.blocks)
    known = last = None
    drift = next((part.drift for part in model.parts if part.drift), None)
    if any(part.known_intervals for part in model.parts) and (subjects or used.groups is None):
        places = (
            np.arange(inputs.shape[1]) if not subjects else subjects.places[: None if subjects.use == "number" else 0]
        )
        known = KnownSubjects.of(table, used.rows, inputs, subjects.column if subjects else None, places)
    if drift and prepared.time and times is not None:
        last = LastTime(prepared.time, table.kind(prepared.time), float(np.nanmax(times)), drift.horizon)
    is_narrow = len(frame.columns) <= _MOST_RANGES
    return Scope(seen, known, last, ranges_of(frame) if is_narrow else {}, problem.is_design)
