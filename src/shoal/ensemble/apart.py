"""Targets that are missing in different rows. Those with the same gaps get a model of their own, from their rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.core.graph import Node, join
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.ensemble.model import Model, Situation
from shoal.validation.held_out import HeldOut, OutOfFold
from shoal.validation.novelty import Novelty
from shoal.validation.problem import Problem

Units = Callable[[Array], Array]


def _in_order(parts: Sequence[Array], targets: Sequence[Indices]) -> Array:
    return np.hstack(parts)[:, np.argsort(np.concatenate(targets))]


@dataclass(frozen=True, eq=False)
class SideBySide(Predictor):
    parts: tuple[Predictor, ...]
    targets: tuple[Indices, ...]  # of each part

    def predict(self, inputs: Array) -> Array:
        return _in_order([part.predict(inputs) for part in self.parts], self.targets)

    @property
    def has_steps(self) -> bool:
        return any(part.has_steps for part in self.parts)

    def input_gradient(self, inputs: Array, delta: Array) -> Array | None:
        slopes: list[Any] = [
            part.input_gradient(inputs, delta[:, own]) for part, own in zip(self.parts, self.targets, strict=True)
        ]
        return None if any(each is None for each in slopes) else np.sum(slopes, axis=0)

    def graph(self, x: Node) -> Any:
        graphs = [part.graph(x) for part in self.parts]
        return None if any(each is None for each in graphs) else join(graphs)[np.argsort(np.concatenate(self.targets))]

    def typical_input(self) -> Array | None:
        return self.parts[0].typical_input()

    def __str__(self) -> str:
        return "model with a part for each target"


@dataclass(frozen=True, eq=False, kw_only=True)
class JoinedModels(Model):
    models: tuple[Model, ...]
    targets: tuple[Indices, ...]  # of each model
    predictor: Predictor = field(init=False)

    def __post_init__(self) -> None:
        parts = tuple(model.predictor for model in self.models)
        stops = tuple(stop for part in parts for stop in part.log.member_stops)
        log = replace(parts[0].log, member_stops=stops, n_folds=0, evidence=None)
        object.__setattr__(self, "predictor", SideBySide(parts, self.targets, log=log))

    @property
    def has_intervals(self) -> bool:
        return all(model.has_intervals for model in self.models)

    @property
    def parts(self) -> tuple[Model, ...]:
        return self.models

    def for_output(self, k: int) -> tuple[Model, int]:
        return next(
            (model, own.tolist().index(k)) for model, own in zip(self.models, self.targets, strict=True) if k in own
        )

    def answers_with_std(self, inputs: Array, situation: Situation | None = None) -> tuple[Array, Array]:
        answers, stds = zip(*(model.answers_with_std(inputs, situation) for model in self.models), strict=True)
        return _in_order(answers, self.targets), _in_order(stds, self.targets)

    def quantiles(
        self, inputs: Array, levels: Array, situation: Situation | None = None, of: str = "observation"
    ) -> Array:
        return _in_order([model.quantiles(inputs, levels, situation, of) for model in self.models], self.targets)

    def interval_graph(self, x: Node, level: float, situation: Situation) -> Any:
        graphs = [model.interval_graph(x, level, situation) for model in self.models]
        places = 2 * np.argsort(np.concatenate(self.targets))[:, None] + [0, 1]
        return None if any(each is None for each in graphs) else join(graphs)[places.ravel()]

    def describe(self) -> str:
        if len(self.models) > 4:
            return f"{len(self.models)} models, one for each set of targets that are missing in the same rows."
        return "\n\n".join(f"For {', '.join(model.task.labels)}:\n{model.describe()}" for model in self.models)

    def check_state(self) -> None:
        for model in self.models:
            model.check_state()
        super().check_state()


def fit_apart(
    fit: Callable[..., tuple[Model, OutOfFold | None]], problem: Problem, known: Mask, names: list[str], units: Units
) -> tuple[JoinedModels, OutOfFold | None]:
    """`known` is rows × targets. The held-out predictions are those of the complete rows."""
    table, task = problem.table, problem.task
    first, pattern = np.unique(known, axis=1, return_index=True, return_inverse=True)[1:]
    targets, fits = tuple(np.flatnonzero(pattern.ravel() == pattern.ravel()[k]) for k in np.sort(first)), []
    for own in targets:
        rows = Rows(table.inputs, table.targets[:, own], table.weights * known[:, own[0]])
        own_task = replace(task, names=[names[k] for k in own], limits=task.limits and task.limits[own])  # type: ignore[call-arg]
        fits.append(fit(replace(problem, task=own_task, table=rows), units=partial(_own_units, units, own, len(names))))
    models, helds = zip(*fits, strict=True)
    task = task.with_limits(task.limits and task.limits[np.arange(len(names))])
    novelty = Novelty.of(problem.cases)
    joined = JoinedModels(task=task, n_inputs=table.inputs.shape[1], models=models, targets=targets, novelty=novelty)
    if not all(helds):
        return joined, None
    return replace(joined, held_out=_joined_scores(models, targets)), _complete_rows(
        helds, targets, np.flatnonzero(known.all(axis=1))
    )


def _own_units(units: Units, own: Indices, n_targets: int, values: Array) -> Array:
    every = np.zeros((len(values), n_targets))
    every[:, own] = values
    return units(every)[:, own]


def _joined_scores(models: Sequence[Model], targets: Sequence[Indices]) -> HeldOut:
    """Each target's most cautious score."""
    scores: list[Any] = [model.held_out for model in models]
    order = np.argsort(np.concatenate(targets))

    def joined(name: str) -> Any:
        own = [vars(score)[name] for score in scores]
        return {key: np.hstack([each[key] for each in own])[order].tolist() for key in own[0]} if all(own) else None

    remarks = [remark for remark in scores[0].remarks if all(remark in score.remarks for score in scores)]
    sizes = [score.n_rows for score in scores]
    remarks += [f"Each target is scored on {min(sizes):,.0f} to {max(sizes):,.0f} rows."] * (len(models) > 4)
    for model, score in zip(models, scores, strict=True) if len(models) <= 4 else ():
        kind = f" They are for {score.of}." if score.of else ""
        own = [f"The scores of {', '.join(model.task.labels)} are from {score.n_rows:,.0f} rows.{kind}"]
        remarks += own + [remark for remark in score.remarks if not all(remark in each.remarks for each in scores)]
    most = max(scores, key=lambda score: score.n_rows)
    others = {name: joined(name) for name in ("constant", "linear", "quadratic", "lack_of_fit")}
    return HeldOut(most.method, most.n_rows, joined("model"), remarks=remarks, **others)


def _complete_rows(helds: Sequence[OutOfFold], targets: Sequence[Indices], complete: Indices) -> OutOfFold | None:
    scored = np.all([held.part_of_row >= 0 for held in helds], axis=0)
    if not scored.any():
        return None
    _, first, part = np.unique(
        [held.part_of_row[scored] for held in helds], axis=1, return_index=True, return_inverse=True
    )
    own, part_of_row = [held.for_rows(np.flatnonzero(scored)[first]) for held in helds], np.full(len(scored), -1)
    part_of_row[scored] = part.ravel()
    answers = {
        name: _in_order([each.answers[name] for each in own], targets) for name in ("model", "constant", "linear")
    }
    rows = replace(own[0].parts.rows, targets=_in_order([each.parts.rows.targets for each in own], targets))
    return replace(
        own[0],
        parts=replace(own[0].parts, rows=rows),
        answers=answers,
        part_of_row=part_of_row[complete],
        variance=None,
    )
