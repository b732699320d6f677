"""A supervised task, ready for training: distinct rows, a loss, and targets scaled to suit it."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.common.arrays import Array
from shoal.core.losses import Angular, Loss
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling, weighted_quantile
from shoal.large.objective import AllRows
from shoal.validation.cases import Cases
from shoal.validation.folds import Folds


@dataclass(frozen=True, eq=False)
class Problem:
    cases: Cases
    loss: Loss  # on the scaled targets
    target_scaling: Scaling
    emphasis: Array  # for each case, a factor on its weight in training only: the class weight
    all_rows: AllRows | None = None  # if the cases are only a sample

    @property
    def is_truth_table(self) -> bool:
        """Whether the rows are every combination of two to four two-valued inputs, once, with two-valued targets."""
        rows, n_inputs = self.cases.rows, self.cases.rows.inputs.shape[1]
        if not (2 <= n_inputs <= 4 and len(rows) == 2**n_inputs == len(np.unique(rows.inputs, axis=0))):
            return False
        two_valued = all(len(np.unique(column)) <= 2 for column in np.hstack([rows.inputs, rows.targets]).T)
        return two_valued and rows.weights.max() <= 1

    def rows(self, folds: Folds | None = None, *, literal: bool = True) -> Rows:
        """What training sees: every case, or every part of a case in `folds`.

        Unless weights are to be taken `literal`ly, they are rescaled to sum to the number of independent
        observations, which is what the evidence weighs against its prior.
        """
        rows, emphasis = self.cases.rows, self.emphasis
        if folds:
            rows, emphasis = replace(rows[folds.case], weights=folds.weights), emphasis[folds.case]
        weights = rows.weights * emphasis
        if not literal:
            total = rows.weights.sum() / (folds.copies if folds else 1) if self.cases.counted else len(rows)
            weights *= total / weights.sum()
        return Rows(rows.inputs, self.target_scaling.apply(rows.targets), weights)


def regression_problem(cases: Cases, loss: Loss, scaling: Scaling | None) -> Problem:
    """Without a given `scaling`, targets are standardized where the loss allows it."""
    rows = cases.rows
    if scaling is None and loss.scalable:
        scaling = standard_scaling(rows.targets, rows.weights, tame=loss.robust)
    scaling = scaling or Scaling.identity(rows.targets.shape[1])
    if isinstance(loss, Angular):  # answer in the turn that the data uses
        low, high = rows.targets.min(), rows.targets.max()
        centre = 0 if -np.pi <= low < 0 and high <= np.pi else np.pi if low >= 0 else (low + high) / 2
        loss = Angular(float(centre if abs(centre - (low + high) / 2) <= np.pi else (low + high) / 2))
    usable = replace(scaling, unit=np.where(scaling.unit > 0, scaling.unit, 1))
    return Problem(cases, loss.rescaled(usable, lambda: _noise_level(rows)), scaling, np.ones(len(rows)))


def _noise_level(rows: Rows) -> Array:
    """A robust guess: the median size of a linear fit's residuals, refitted without the worst quarter."""
    rows = rows[:5000]
    inputs = standard_scaling(rows.inputs, rows.weights, tame=True).apply(rows.inputs)
    design = np.hstack([np.ones((len(rows), 1)), inputs[:, : len(rows) // 5]])
    levels = []
    for target in rows.targets.T:
        centred = target - np.median(target)
        size = np.abs(centred)
        for _ in range(3):
            kept = size <= np.quantile(size, 0.75)
            size = np.abs(centred - design @ np.linalg.lstsq(design[kept], centred[kept])[0])
        levels.append(max(weighted_quantile(size, rows.weights, 0.5) / 0.6745, 1e-3 * np.abs(centred).mean()) or 1)
    return np.array(levels)
