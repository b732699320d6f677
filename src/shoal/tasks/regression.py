"""One or several numeric targets."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.core.checks import check_finite, column_of
from shoal.core.likelihoods import SoftmaxCrossEntropy, ZeroOne
from shoal.core.loss_names import as_loss
from shoal.core.losses import Angular, Loss, Squared
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling, weighted_quantile
from shoal.tasks.coding import TargetCoding
from shoal.tasks.scores import Scores, regression_scores
from shoal.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Regression(Task):
    names: list[str]
    flat: bool  # whether one target came as a vector, and is answered as one
    name, title, has_intervals = "regression", "Regression", True
    default_loss: ClassVar[Loss] = Squared()

    @classmethod
    def of(cls, y: Any, weights: Array, *, loss: Any = None) -> "Regression":
        given = column_of(y, "y", len(weights), dtype=np.float64, several=True)
        if loss is not None and isinstance(loss := as_loss(loss), SoftmaxCrossEntropy | ZeroOne):
            raise ParameterError(f"The {loss} loss is for classes. Use a classifier.")
        if isinstance(loss, Angular):  # answer in the turn that the data uses
            low, high = given[weights > 0].min(), given[weights > 0].max()
            centre = 0 if -np.pi <= low < 0 and high <= np.pi else np.pi if low >= 0 else (low + high) / 2
            loss = Angular(float(centre if abs(centre - (low + high) / 2) <= np.pi else (low + high) / 2))
        names = [str(name) for name in getattr(y, "columns", range(given.size // len(given)))]
        return cls(loss or cls.default_loss, names, given.ndim == 1)

    @property
    def labels(self) -> list[str]:
        return self.names

    @property
    def is_least_squares(self) -> bool:
        return type(self.loss) is Squared

    def truth(self, y: Any, n_rows: int) -> Array:
        targets = column_of(y, "y", n_rows, dtype=np.float64, several=True).reshape(n_rows, -1)
        if targets.shape[1] != len(self.names):
            raise DataError(f"y has {targets.shape[1]} columns, but the model has {len(self.names)} targets.")
        check_finite(targets, "y", getattr(y, "columns", None))
        self.loss.check_targets(targets)
        return targets

    def decide(self, answers: Array) -> Array:
        return answers[:, 0] if self.flat else answers

    def scores(self, answers: Array, truth: Array, weights: Array) -> Scores:
        return regression_scores(answers, truth, weights, self.loss)

    def row_costs(self, answers: Array, truth: Array, output: int | None = None) -> Array:
        errors, spread = self.loss.residual(answers, truth), truth.std(axis=0)
        if output is not None or len(spread) == 1:
            return errors[..., output or 0] ** 2
        return ((errors / np.where(spread > 0, spread, 1)) ** 2).mean(axis=-1)  # several targets count alike

    def coding(self, rows: Rows, scaling: Scaling | None = None) -> TargetCoding:
        """Without a given `scaling`, targets are standardized where the loss allows it."""
        loss = self.loss
        if not loss.scalable:
            scaling = Scaling.identity(len(self.names))
        scaling = scaling or standard_scaling(rows.targets, rows.weights, tame=loss.robust)
        usable = replace(scaling, unit=np.where(scaling.unit > 0, scaling.unit, 1))
        return TargetCoding(loss.rescaled(usable, lambda: _noise_level(rows)), scaling)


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
