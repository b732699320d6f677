"""Predictions for rows that were held out, and their scores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.core.rows import Rows
from shoal.tasks.scores import Scores
from shoal.tasks.task import Task
from shoal.validation.cases import Cases
from shoal.validation.folds import Folds
from shoal.validation.problem import Problem


@dataclass(frozen=True)
class HeldOut:
    """Cross-validated scores of a model and of its baselines on the same folds."""

    method: str
    n_rows: float
    model: dict[str, Any]
    constant: dict[str, Any]
    linear: dict[str, Any]
    remarks: list[str] = field(default_factory=list)
    of: str = ""  # which rows these are the scores for, if there are `others`
    others: list["HeldOut"] = field(default_factory=list)  # less cautious scores, such as for known subjects
    quadratic: dict[str, Any] | None = None  # a third baseline, for a small designed experiment
    lack_of_fit: dict[str, Any] | None = None  # the quadratic's, if runs were replicated

    @property
    def deciding(self) -> str:
        return next(iter(self.model))

    def error(self, scores: Scores) -> Array:
        """The deciding score of each output, such that lower is better."""
        return np.abs(np.array(scores[self.deciding], float) - (self.deciding == "accuracy")) + 1e-300

    @property
    def least_gain(self) -> float:
        """By which a model's error must be below a constant's, as a share, to count as better."""
        return max(0.01, 2 / self.n_rows)

    def gain(self, output: int) -> float:
        """Over a constant, in units of the least that counts. Between a half and 1, it may be chance."""
        gains = np.atleast_1d(1 - self.error(self.model) / self.error(self.constant))
        return float(gains[min(output, len(gains) - 1)] / self.least_gain)

    def over(self, other: "HeldOut") -> float:
        """The model's error here as a multiple of its error there."""
        return float(np.mean(self.error(self.model) / other.error(other.model)))


def scores_of(
    task: Task, answers: Array, truth: Array, weights: Array, fold: Indices | None = None, *, probabilistic: bool = True
) -> Scores:
    """With each row's `fold`, if the answers are those that the task is to be tuned on."""
    weights = task.weighted(truth, weights)
    scores = (
        task.scores(answers, truth, weights) if fold is None else task.held_out_scores(answers, truth, weights, fold)
    )
    return (
        scores if probabilistic else {key: scores[key] for key in scores if key in ("accuracy", "recall", "precision")}
    )


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """A row that counts several may be held out in several folds, in part."""

    parts: Cases
    fold: Indices
    answers: Mapping[str, Array]  # of the "model" and of each baseline
    method: str
    n_rows: float
    part_of_row: Indices  # for each row of the table; −1 if it was not held out
    variance: Array | None = None  # the model's posterior variance there, if it has one

    @classmethod
    def of(
        cls, problem: Problem, folds: Folds, n_folds: int, answers: Mapping[str, Array], variance: Array | None
    ) -> "OutOfFold":
        held, method = folds.held(n_folds), folds.describe(n_folds)
        scored, fold = np.concatenate(held), np.repeat(np.arange(n_folds), list(map(len, held)))
        if problem.blocks and problem.blocks.n_rows > 1.1 * len(problem.table):
            method += (
                f", in a sample of {len(problem.table):,} of the {problem.blocks.n_rows:,} rows, so a model trained "
                "on them all may do better"
            )
        if limits := problem.task.limits:
            answers = {name: limits.held(own) for name, own in answers.items()}
        place = np.full(len(folds.case) + 1, -1)
        place[scored] = np.arange(len(scored))
        n_rows = float(folds.parts.counts[place[:-1] >= 0].sum())
        return cls(folds.parts[scored], fold, answers, method, n_rows, place[_parts_of_rows(problem, folds)], variance)

    @property
    def rows(self) -> Rows:
        """With weights that sum to the number of independent observations."""
        return replace(self.parts.rows, weights=self.parts.rows.weights / self.parts.weight_per_observation)

    def for_rows(self, rows: Indices) -> "OutOfFold":
        """For those of these rows of the table that were held out."""
        parts = (parts := self.part_of_row[rows])[parts >= 0]
        return self[parts]

    def __getitem__(self, which: Indices | Mask) -> "OutOfFold":
        """Some parts, which no longer know their rows in the table."""
        answers = {name: own[which] for name, own in self.answers.items()}
        variance = None if self.variance is None else self.variance[which]
        return replace(self, parts=self.parts[which], fold=self.fold[which], answers=answers, variance=variance)

    def root_mean_squares(self, name: str = "model") -> Array:
        """Of the errors of the model or a baseline, for each output."""
        rows = self.parts.rows
        return np.sqrt(np.average((self.answers[name] - rows.targets) ** 2, axis=0, weights=rows.weights))

    def scores(self, task: Task, *, probabilistic: bool, units: Callable[[Array], Array] = np.asarray) -> HeldOut:
        """`units` takes the answers and the truth to those in which they are scored."""
        truth, weights, own = units(self.parts.rows.targets), self.parts.rows.weights, self.answers["model"]
        scores: dict[str, Any] = {
            name: scores_of(
                task, units(each), truth, weights, self.fold, probabilistic=probabilistic or name != "model"
            )
            for name, each in self.answers.items()
        }
        remarks = task.remarks(own, truth, weights)
        if task.has_offset:
            remarks = [*remarks, "The constant and linear baselines include the offset too."]
            if np.min(np.array(scores["model"].get("r2", 0), float)) < -0.2:
                remarks.append(
                    "With the offset, the model predicts worse than the target's mean: check the offset's units."
                )
        return HeldOut(self.method, self.n_rows, remarks=remarks, **scores)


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
