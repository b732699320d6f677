"""Subjects and time: what makes rows depend on each other, and the further cross-validations that this calls for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.validation.crossvalidation import AsNew
from shoal.validation.folds import N_FOLDS, Folds, forward_folds, make_folds
from shoal.validation.problem import Problem


class Scenario(NamedTuple):
    kind: str  # "new" or "known" subjects, or "later" rows
    problem: Problem
    folds: Folds
    as_new: AsNew | None


@dataclass(frozen=True, eq=False)
class Structure:
    """A problem's own groups are what its model is fitted by. Other `subjects` are only scored by."""

    noun: str = "groups"  # what the subjects are, in the plural
    subjects: Indices | None = None  # of each row of the table
    as_new_subject: AsNew | None = None
    times: Array | None = None
    as_later: AsNew | None = None

    def kinds(self, problem: Problem) -> tuple[bool, bool]:
        """Whether there is a scenario of subjects, and one of time."""
        return problem.cases.groups is not None or self.subjects is not None, self.times is not None

    def scenarios(self, problem: Problem) -> Iterator[Scenario]:
        cases, rng = problem.cases, np.random.default_rng(problem.seed[0])
        n_folds = N_FOLDS if len(cases.rows) < 1000 else N_FOLDS // 2
        if cases.groups is not None:
            folds = make_folds(replace(cases, groups=None), rng, n_folds, find_logs=False)
            yield Scenario(
                "known", problem, replace(folds, parts=replace(folds.parts, groups=cases.groups[folds.case])), None
            )
        elif self.subjects is not None:
            folds = make_folds((grouped := replace(problem, groups=self.subjects)).cases, rng, n_folds)
            yield Scenario("new", grouped, replace(folds, parts=replace(folds.parts, groups=None)), self.as_new_subject)
        if self.times is not None:
            # Rows of different times stay apart, however alike they are.
            apart = replace(problem, groups=np.unique(self.times, return_inverse=True)[1])
            own = apart.cases
            groups = (
                None
                if cases.groups is None or cases.case_of_row is None
                else cases.groups[cases.case_of_row[own.source]]
            )
            own = replace(own, groups=groups, weight_per_observation=cases.weight_per_observation)
            if forward := forward_folds(own, self.times[own.source]):
                yield Scenario("later", apart, forward, self.as_later)

    def title(self, kind: str) -> str:
        return {"later": "later rows", "usual": "rows within the training period"}.get(kind, f"{kind} {self.noun}")

    def lead_times(self, folds: Folds, n_folds: int) -> Array:
        """How far each held-out row of forward folds lies past its training rows."""
        assert self.times is not None
        times = self.times[folds.parts.source]
        return np.concatenate(
            [times[held] - times[training].max() for training, held in map(folds.split, range(n_folds))]
        )
