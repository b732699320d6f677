"""Predictions for rows that were held out, and their scores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.core.rows import Rows
from shoal.tasks.scores import Scores
from shoal.tasks.task import Task
from shoal.validation.cases import Cases
from shoal.validation.crossvalidation import scored_parts
from shoal.validation.folds import Folds
from shoal.validation.problem import Problem


@dataclass(frozen=True)
class HeldOut:
    """Cross-validated scores of a model and of two baselines on the same folds."""

    method: str
    n_rows: float
    model: dict[str, Any]
    constant: dict[str, Any]
    linear: dict[str, Any]
    remarks: list[str] = field(default_factory=list)


def scores_of(task: Task, answers: Array, truth: Array, weights: Array, *, probabilistic: bool = True) -> Scores:
    scores = task.scores(answers, truth, task.weighted(truth, weights))
    return scores if probabilistic else {key: scores[key] for key in ("accuracy", "recall")}


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """A row that counts several may be held out in several folds, in part."""

    parts: Cases
    fold: Indices
    answers: Mapping[str, Array]  # of the "model" and the "constant" and "linear" baselines
    method: str
    part_of_row: Indices  # for each row of the table; −1 if it was not held out

    @classmethod
    def of(cls, problem: Problem, folds: Folds, n_folds: int, answers: Mapping[str, Array]) -> "OutOfFold":
        scored, method = scored_parts(folds, n_folds), folds.describe(n_folds)
        if problem.blocks and problem.blocks.n_rows > 1.1 * len(problem.table):
            method += (
                f", in a sample of {len(problem.table):,} of the {problem.blocks.n_rows:,} rows, so a model trained "
                "on them all may do better"
            )
        place = np.full(len(folds.case) + 1, -1)
        place[scored] = np.arange(len(scored))
        return cls(folds.parts[scored], folds.fold[scored], answers, method, place[_parts_of_rows(problem, folds)])

    @property
    def rows(self) -> Rows:
        """With weights that sum to the number of independent observations."""
        return replace(self.parts.rows, weights=self.parts.rows.weights / self.parts.weight_per_observation)

    def scores(self, task: Task, *, probabilistic: bool, units: Callable[[Array], Array] = np.asarray) -> HeldOut:
        """`units` takes the answers and the truth to those in which they are scored."""
        truth, weights, own = units(self.parts.rows.targets), self.parts.rows.weights, self.answers["model"]
        model, constant, linear = (
            scores_of(task, units(each), truth, weights, probabilistic=probabilistic or name != "model")
            for name, each in self.answers.items()
        )
        n_rows = float(self.parts.counts.sum())
        return HeldOut(self.method, n_rows, model, constant, linear, task.remarks(own, truth, weights))


def _parts_of_rows(problem: Problem, folds: Folds) -> Indices:
    """The rows of a case fill its parts in turn."""
    case = problem.cases.case_of_row
    if case is None:
        return np.zeros(0, int)
    rows, parts = np.argsort(case, kind="stable")[(case < 0).sum() :], np.argsort(folds.case, kind="stable")
    counts = np.ones(len(rows)) if problem.counts is None else problem.counts[rows]
    found = np.full(len(case), -1)
    found[rows] = parts[np.searchsorted(np.cumsum(folds.parts.counts[parts]), np.cumsum(counts) - counts, "right")]
    return found
