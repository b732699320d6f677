"""A problem: a task with the rows to learn it from."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.large.blocks import Blocks
from shoal.large.objective import AllRows
from shoal.tasks.coding import TargetCoding
from shoal.tasks.links import spans_magnitudes
from shoal.tasks.task import Task
from shoal.validation.cases import Cases, distinct_cases, distinct_rows
from shoal.validation.subjects import replicates

MOST_BITS = 8  # of a truth table
_MOST_FACTORS, _MOST_LEVELS, _MOST_RUNS = 15, 5, 100


class Recoder(Protocol):
    """Inputs that were learned from the target must be learned again inside each fold."""

    @property
    def marks(self) -> Indices:
        """Rows × numbers. Rows that differ here are no copies of each other."""

    @property
    def as_given(self) -> Array:
        """The inputs, with what each learned one was learned from in its place."""

    def __call__(self, rows: Indices, counts: Array, training: Mask) -> Array:
        """The inputs of these rows of the table, learned from the `training` ones among them."""


@dataclass(frozen=True, eq=False)
class Problem:
    task: Task
    table: Rows  # as given, with the truth for targets, and weights that have been multiplied by the counts
    counts: Array | None = None
    groups: Indices | None = None
    recoder: Recoder | None = None
    validation: Rows | None = None  # rows to stop on
    previous: Predictor | None = None  # what a warm start continues
    blocks: Blocks | None = None  # all rows, if the table is only a sample of them
    total_weight: float = 0.0  # of the blocks, with the task's class weights
    finds_replicates: bool = False  # whether, without groups, rows with the same inputs may become groups
    finds_logs: bool = True  # whether folds may become contiguous blocks
    merged: Cases | None = None  # the table's cases, if they are known already
    seed: tuple[int, ...] = (0,)  # for a learner that has none of its own
    whole_task: Task | None = None  # if an offset has been taken from the rows, though not from the blocks
    is_sparing: bool = False  # as for its cases

    @cached_property
    def cases(self) -> Cases:
        strata, marks = self.task.strata(self.table.targets), self.recoder.marks if self.recoder else None
        cases = self.merged or distinct_cases(self.table, self.groups, strata, marks, self.counts)
        cases = replace(cases, is_sparing=True) if self.is_sparing else cases
        if (
            self.finds_replicates
            and cases.groups is None
            and (found := replicates(self._as_given(cases), cases.rows.targets))
        ):
            return replace(cases, groups=found[0], weight_per_observation=cases.weight_per_observation * found[1])
        return cases

    def _as_given(self, cases: Cases) -> Array:
        return self.recoder.as_given[cases.source] if self.recoder else cases.rows.inputs

    @cached_property
    def coding(self) -> TargetCoding:
        """The task's usual one."""
        return self.task.coding(self.cases.rows)

    @cached_property
    def link_coding(self) -> TargetCoding | None:
        return self.task.link_coding(self.cases.rows)

    @property
    def is_relative(self) -> bool:
        """Whether the targets span so many magnitudes that a committee must be judged on relative errors."""
        coding = self.link_coding
        return bool(coding and coding.loss.link == "log" and spans_magnitudes(coding.encode(self.cases.rows.targets)))

    def rows(self, *, literal: bool = False) -> Rows:
        """The distinct rows, shuffled, with any class weights applied.

        Unless weights are to be taken `literal`ly, they sum to the number of independent observations, which is what
        the evidence weighs against its prior. So their scale does not matter.
        """
        rows = self.cases.rows
        return replace(rows, weights=self.task.weighted(rows.targets, rows.weights) * self._weight_factor(literal))

    def pooled_rows(self, *, literal: bool = False) -> Rows:
        """With the replicates of a group as one row, so that they are left out together."""
        rows, pools = self.rows(literal=literal), self.cases.pools
        return rows if pools is None else rows.pooled(pools)

    def _weight_factor(self, literal: bool) -> float:
        rows = self.cases.rows
        emphasis = float(self.task.weighted(rows.targets, rows.weights).sum() / rows.weights.sum())
        return 1.0 if literal else 1 / (emphasis * self.cases.weight_per_observation)

    def in_order(self) -> Rows:
        """The rows as they came, for a rule that takes them one by one."""
        if self.merged:
            return self.merged.rows[np.argsort(self.merged.source, kind="stable")]
        return self.table if self.table.weights.all() else self.table[self.table.weights > 0]

    def of_cases(self, cases: Cases) -> "Problem":
        """The same task on other cases, such as those of some folds."""
        return Problem(self.task, cases.rows, merged=cases, seed=self.seed)

    def all_rows(self, coding: TargetCoding, *, literal: bool) -> AllRows | None:
        """The blocks, with what makes their rows like those of the sample."""
        factor = self._weight_factor(literal)
        prepare = partial(_prepared, self.whole_task or self.task, coding, factor)
        return AllRows(self.blocks, prepare, factor * self.total_weight) if self.blocks else None

    @cached_property
    def is_design(self) -> bool:
        """Whether this is a small designed experiment: a few levels of a few factors, and not many more runs than a
        quadratic has terms. There, to leave a run out is to extrapolate."""
        rows = self.task.apart_from_offset(self.cases.rows)
        n_inputs = rows.inputs.shape[1]
        if not self.task.is_least_squares or n_inputs > _MOST_FACTORS or len(rows) > 4 * _MOST_RUNS:
            return False
        n_runs = len(distinct_rows(rows.inputs)[0])
        n_levels = max(len(np.unique(column)) for column in rows.inputs.T)
        is_small = len(rows) / 4 <= n_runs <= min(3 * (n_inputs + 1) * (n_inputs + 2) / 2, _MOST_RUNS)
        return is_small and n_levels <= _MOST_LEVELS and n_runs > 2

    @property
    def is_truth_table(self) -> bool:
        """Whether the rows are every combination of two-valued inputs, once, with two-valued targets.

        More than four inputs leave rows enough to show noise. So then the targets must follow from the number of
        inputs that are on, as in parity, which noise would not do.
        """
        rows, n_inputs = self.cases.rows, self.cases.rows.inputs.shape[1]
        if not (2 <= n_inputs <= MOST_BITS and len(rows) == 2**n_inputs == len(np.unique(rows.inputs, axis=0))):
            return False
        two_valued = all(len(np.unique(column)) <= 2 for column in np.hstack([rows.inputs, rows.targets]).T)
        n_on = (rows.inputs > rows.inputs.min(axis=0)).sum(axis=1)
        is_symmetric = len(np.unique(np.column_stack([n_on, rows.targets]), axis=0)) == n_inputs + 1
        return two_valued and self.cases.counts.max() <= 1 and (n_inputs <= 4 or is_symmetric)


def _prepared(task: Task, coding: TargetCoding, factor: float, rows: Rows) -> Rows:
    truth = task.truth(rows.targets, len(rows))
    return coding.coded(task.apart_from_offset(Rows(rows.inputs, truth, task.weighted(truth, rows.weights) * factor)))
