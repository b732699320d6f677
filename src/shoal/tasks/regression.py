"""One or several numeric targets."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.core.checks import check_finite, column_of
from shoal.core.deviances import Binomial, Multinomial, NegativeBinomial
from shoal.core.likelihoods import BinaryCrossEntropy, SoftmaxCrossEntropy, ZeroOne
from shoal.core.loss_names import as_loss
from shoal.core.losses import Angular, Loss, Squared
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling, weighted_quantile
from shoal.tasks.coding import TargetCoding
from shoal.tasks.limits import ROUNDING, Limits, Place, Wording, check_ends, counted_from_0, find_ends
from shoal.tasks.links import suited_coding, with_alpha
from shoal.tasks.scores import Scores, regression_scores
from shoal.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Regression(Task):
    names: list[str]
    flat: bool  # whether one target came as a vector, and is answered as one
    limits: Limits | None = None
    name, title, has_intervals = "regression", "Regression", True
    default_loss: ClassVar[Loss] = Squared()

    @classmethod
    def of(cls, y: Any, weights: Array, *, loss: Any = None) -> "Regression":
        given = column_of(y, "y", len(weights), dtype=np.float64, several=True)
        loss = None if loss is None else as_loss(loss)
        if isinstance(loss, Multinomial) and given.size == len(given):
            raise ParameterError("The multinomial loss needs a column for each share. For one, use loss='binomial'.")
        if isinstance(loss, ZeroOne) or (isinstance(loss, SoftmaxCrossEntropy) and given.size == len(given)):
            raise ParameterError(f"The {loss} loss is for classes. Use a classifier.")
        loss = {BinaryCrossEntropy: Binomial(), SoftmaxCrossEntropy: Multinomial()}.get(type(loss), loss)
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
        self.check(targets, counted_from_0)
        return targets

    def check(self, targets: Array, place: Place) -> None:
        if self.loss.support[0] > -np.inf and len(outside := np.argwhere(~self.loss.admits(targets))):
            raise DataError(self.loss.refusal(place(*outside[0]), targets[tuple(outside[0])]))
        if isinstance(self.loss, Multinomial) and len(off := np.flatnonzero(abs(targets.sum(axis=1) - 1) > ROUNDING)):
            raise DataError(
                f"The multinomial loss needs shares that sum to 1, but those in {place(off[0], 0)} sum to "
                f"{targets[off[0]].sum():g}. Divide them by their sum."
            )

    def within(self, bounds: Any, targets: Array, wording: Wording | None = None) -> "Regression":
        names, place, transform = wording or Wording(self.names)
        ends, stated, total = find_ends(targets, bounds, names)
        check_ends(targets, ends, place)
        if not (self.loss.scalable and self.has_intervals):
            ends[:, ~stated], total = [[-np.inf], [np.inf]], None  # such a loss knows its own range
        fitted = transform(targets) if transform else targets
        if transform:
            with np.errstate(all="ignore"):
                moved = np.where(np.isfinite(ends), transform(ends), np.nan)
            below, above = moved <= fitted.min(axis=0), moved >= fitted.max(axis=0)
            ends = np.array([np.where(below, moved, -np.inf).max(axis=0), np.where(above, moved, np.inf).min(axis=0)])
        return replace(self, limits=Limits.around(fitted, ends, stated, None if transform else total))

    def with_limits(self, limits: Limits | None) -> "Regression":
        return replace(self, limits=limits)

    def link_coding(self, rows: Rows) -> TargetCoding | None:
        return (
            suited_coding(self.limits, rows) if self.limits and self.is_least_squares and not self.has_offset else None
        )

    def settled(self, rows: Rows) -> Task:
        if not isinstance(self.loss, NegativeBinomial) or self.loss.alpha:
            return self
        return replace(self, loss=with_alpha(self.loss, self.apart_from_offset(rows)))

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
