"""Specht's networks, which keep their rows and answer with a kernel-weighted mean of them."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.distances import group_means, k_means, kernel_means
from shoal.core.graph import Node, normalized, radial
from shoal.core.labels import class_factors
from shoal.core.predictor import ScaledPredictor
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling
from shoal.local.distance import given_widths, standard_widths
from shoal.local.widths import LeaveOneOut, best_widths
from shoal.runtime.workers import Workers, start_workers
from shoal.tasks.classes import Classes
from shoal.tasks.decisions import Decision
from shoal.tasks.task import Task
from shoal.validation.learner import Bounded, Deciding, Learner
from shoal.validation.problem import Problem


@dataclass(frozen=True, eq=False)
class KernelMeans(ScaledPredictor):
    """The scaling makes each width 1."""

    stored: Rows
    n_tuned: int  # the number of rows for which the widths were chosen
    chosen: bool  # whether they were chosen, and not given
    class_factors: Array | None = None  # for classes: what takes each one's share of the rows to its prior
    may_round: bool = True  # whether float32 may serve
    n_jobs: int | None = None

    @property
    def _weights(self) -> Array:
        stored = self.stored
        return stored.weights if self.class_factors is None else stored.weights * (stored.targets @ self.class_factors)

    def predict(self, inputs: Array) -> Array:
        stored, single = self.stored, self.may_round and len(self.stored) > 2000
        given = self.scaling.apply(inputs), self.scaling.apply(stored.inputs), stored.targets, self._weights
        if len(inputs) * len(stored) < 10**6:
            means = kernel_means(*given, Workers(), single=single)
        else:
            with start_workers(self.n_jobs) as workers:
                means = kernel_means(*given, workers, single=single)
            workers.pass_on_interrupt()
        return means if self.class_factors is None else means.clip(1e-15, 1)

    def graph(self, x: Node) -> Any:
        centres, logs = self.scaling.apply(self.stored.inputs), np.log(np.maximum(self._weights, 1e-300))
        means = radial(self.scaling.graph(x), centres, 1.0, logs, self.stored.targets, "normalized")
        return means if self.class_factors is None else normalized(means.clip(1e-15, 1))

    def units(self) -> tuple[Array, None]:
        return self.stored.inputs, None

    @property
    def widths(self) -> Array:
        return np.where(self.scaling.unit > 0, self.scaling.unit, np.inf)

    def __str__(self) -> str:
        return "GRNN" if self.class_factors is None else "PNN"

    def describe(self) -> str:
        how = "chosen by leave-one-out error" if self.chosen else "as given"
        widths = ", ".join(f"{width:.3g}" if k < 12 else "..." for k, width in enumerate(self.widths[:13]))
        return paragraph(f"A {self} that keeps {count(len(self.stored), 'row')}. Widths, {how}: {widths}.")


@dataclass(eq=False, repr=False)
class _KernelMeansLearner(Learner):
    width: Any = "auto"
    _: KW_ONLY
    n_prototypes: int | None = None
    precision: str = "auto"
    scale: bool = True
    n_jobs: int | None = None
    random_state: Any = 0
    is_dear = True
    smoothing = ("width",)

    def learn(self, problem: Problem, workers: Workers) -> KernelMeans:
        cases, classes, chosen = problem.cases, problem.task.probabilities, isinstance(self.width, str)
        rows = cases.rows
        if chosen:
            per_input = one_of("width", self.width, ("auto", "single")) == "auto"
            standard = standard_widths(rows, self.scale)
            spread = standard_scaling(rows.targets, rows.weights, tame=False)
            targets = rows.targets if classes else spread.apply(rows.targets)
            scaled = Rows(standard.apply(rows.inputs), targets, rows.weights)
            error = LeaveOneOut(scaled, cases.share_of_one, cases.groups, classes=classes, workers=workers)
            shrink = _shrinkage(len(error.rows), rows)
            # In a truth table, a row says nothing of its neighbours.
            widths = 0.4 if problem.is_truth_table else best_widths(error, per_input=per_input) * shrink
            scaling = Scaling(standard.centre, standard.unit * widths)
        else:
            scaling = given_widths(self.width, rows)
        return self._keeping(problem, scaling, workers)

    def can_relearn(self, problem: Problem) -> bool:
        return isinstance(self.width, str) and self.n_prototypes is None

    def relearn(self, tuned: Any, problem: Problem, workers: Workers) -> KernelMeans:
        unit = tuned.scaling.unit * _shrinkage(tuned.n_tuned, problem.cases.rows)
        return self._keeping(problem, replace(tuned.scaling, unit=unit), workers)

    def _keeping(self, problem: Problem, scaling: Scaling, workers: Workers) -> KernelMeans:
        rows = stored = problem.cases.rows
        classes, chosen = problem.task.probabilities, isinstance(self.width, str)
        if self.n_prototypes is not None and whole("n_prototypes", self.n_prototypes) < len(rows):
            stored = self._prototypes(rows, scaling, self.n_prototypes, classes=classes)
            scaling = _widened(scaling, stored, rows[:2000], workers) if chosen else scaling
        may_round = one_of("precision", self.precision, ("auto", "double")) == "auto"
        factors = self.class_factors(problem.task, stored)
        return KernelMeans(scaling, stored, len(stored), chosen, factors, may_round, self.n_jobs)

    def update(self, previous: Any, task: Task, rows: Rows) -> KernelMeans:
        rows = Rows.joined([previous.stored, rows]) if previous else rows
        if previous and len(rows) < 2 * previous.n_tuned:
            return replace(previous, stored=rows, class_factors=self.class_factors(task, rows))
        with start_workers(self.n_jobs) as workers:
            return self.learn(Problem(task, rows), workers)

    def class_factors(self, task: Task, stored: Rows) -> Array | None:
        return None

    def _prototypes(self, rows: Rows, scaling: Scaling, n_prototypes: int, *, classes: bool) -> Rows:
        """The means of clusters, each class's apart."""
        rng, parts = np.random.default_rng(seed_from(self.random_state)), []
        for own in (rows[column > 0] for column in rows.targets.T) if classes else [rows]:
            if len(own):
                size = max(n_prototypes * len(own) // len(rows), 1)
                group = k_means(scaling.apply(own.inputs), own.weights, size, rng, steps=5)[1]
                means, totals = group_means(group, np.hstack([own.inputs, own.targets]), own.weights, group.max() + 1)
                parts.append(Rows(means[:, : own.inputs.shape[1]], means[:, own.inputs.shape[1] :], totals))
        return Rows.joined(parts)


def _shrinkage(n_tuned: int, rows: Rows) -> float:
    """Widths found among a sample of the rows shrink for all of them at the usual rate."""
    return float((n_tuned / len(rows)) ** (1 / (4 + rows.inputs.shape[1])))


def _widened(scaling: Scaling, stored: Rows, sample: Rows, workers: Workers) -> Scaling:
    """To suit prototypes in place of the rows."""

    def error(trial: Scaling) -> float:
        points = trial.apply(sample.inputs), trial.apply(stored.inputs)
        means = kernel_means(*points, stored.targets, stored.weights, workers, single=False)
        return float(sample.weights @ ((means - sample.targets) ** 2).sum(axis=1))

    return min((replace(scaling, unit=scaling.unit * 1.25**k) for k in range(-1, 9)), key=error)


@dataclass(eq=False, repr=False, kw_only=True)
class GRNNLearner(_KernelMeansLearner, Bounded):
    pass


@dataclass(eq=False, repr=False, kw_only=True)
class PNNLearner(_KernelMeansLearner, Deciding):
    priors: Any = None
    task = Classes

    def task_for(self, y: Any, weights: Array, kind: type[Task] | None = None) -> Task:
        """Priors are class weights, and so count in the scores too."""
        task: Any = super().task_for(y, weights, kind)
        if self.priors is None:
            return task
        rows = Rows(weights, task.truth(y, len(weights)), weights)
        factors = self.class_factors(task, rows)
        return replace(
            task,
            class_weights=factors,
            decision=Decision.of(self.threshold, self.costs, task.classes, factors, task.rare),
        )

    def class_factors(self, task: Any, stored: Rows) -> Array:
        priors, classes, totals = self.priors, task.classes, stored.weights @ stored.targets
        if priors is None:
            return np.ones(len(classes))
        if isinstance(priors, str) and one_of("priors", priors, ["uniform"]):
            priors = [1.0] * len(classes)
        if not isinstance(priors, Collection) or len(priors) != len(classes):
            raise ParameterError(f"priors must be 'uniform' or have an entry for each of {len(classes)} classes.")
        priors = priors if isinstance(priors, Mapping) else dict(zip(classes.tolist(), priors, strict=True))
        return class_factors(priors, classes, totals) * class_factors("balanced", classes, totals)
