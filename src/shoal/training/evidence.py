"""Bayesian regularization (MacKay): the weight decay is set to make the data most probable.

The posterior is taken as exp(−objective / dispersion). Each group of weights has a decay λ, and determines
γ = Σ (1 − 2λ (G + 2λ)⁻¹ᵢᵢ) of its weights from the data. The evidence is stationary where
λ = γ · dispersion / (2 Σw²). For squared error the dispersion is twice the noise variance.
"""

from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array
from shoal.core.curvature import Curvature, Factor
from shoal.core.deviances import Deviance
from shoal.core.losses import Squared
from shoal.core.objective import Objective, Point
from shoal.core.scaling import Scaling

FIRST_DECAY = 0.25
_FREE_PRECISION = 1e-2  # the prior precision of ungrouped weights, such as output biases


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the Gaussian approximation to the posterior says about a trained network."""

    n_effective: float  # the number of weights that the data determines
    noise: Array | None  # the standard deviation of each output's noise, for squared loss
    log_evidence: float | None  # None where the loss is not a likelihood in closed form

    def describe(self) -> str:
        text = (
            f"Bayesian regularization (the evidence) set the weight decay: {self.n_effective:.1f} weights are "
            "determined by the data"
        )
        if self.noise is not None:
            text += f", the noise standard deviation is {', '.join(f'{level:.4g}' for level in self.noise)}"
        return text + ("." if self.log_evidence is None else f", and the log evidence is {self.log_evidence:.1f}.")


class EvidenceUpdates:
    """Re-estimates an objective's decay while it is being trained, after each `every` steps.

    `per_input` gives each input's weights their own decay (automatic relevance determination). `decay_factor`
    multiplies the estimate: the approximation sees one mode only, and lets larger networks overfit. `first_decay`
    is where it starts, as a share of the dispersion.
    """

    def __init__(
        self,
        objective: Objective,
        every: int,
        *,
        per_input: bool = False,
        decay_factor: float = 1,
        first_decay: float = FIRST_DECAY,
    ) -> None:
        self.objective, self.every, self.decay_factor, self.first_decay = objective, every, decay_factor, first_decay
        groups = objective.network.decay_groups(per_input=per_input)[objective.free]
        kinds, self._first, self._group = np.unique(groups, return_index=True, return_inverse=True)
        self._ungrouped = kinds < 0

    def __repr__(self) -> str:
        return f"EvidenceUpdates(every={self.every}, decay_factor={self.decay_factor}, groups={self._group.tolist()})"

    def start(self, point: Point) -> None:
        """Begin with a weak decay, since a strong one kills units before they find their use."""
        if not self.objective.decay.any():
            self.objective.decay[:] = self.first_decay * dispersion(self.objective, point, 0)
            self.objective.decay[self._ungrouped[self._group]] *= _FREE_PRECISION

    def update(self, point: Point) -> float:
        """Returns the typical relative change of a decay."""
        objective = self.objective
        curvature = point.curvature or objective.curvature(point.weights, objective.dtype)
        determined = _determined(objective, curvature, point)[0]
        level = dispersion(objective, point, determined.sum())
        squares = np.bincount(self._group, point.weights**2) + 1e-200
        wanted = self.decay_factor * np.bincount(self._group, determined) * level / (2 * squares)
        before = objective.decay[self._first]
        after = wanted.clip(before / 30, before * 3).clip(1e-12 * level, 1e6 * level)
        after[self._ungrouped] = _FREE_PRECISION * level / 2
        objective.decay[:] = after[self._group]
        # A group counts by the weights it has in use, so that one on its way out does not hold up the stop.
        in_use = np.bincount(self._group, determined)
        return float(np.abs(np.log(after / before)) @ in_use / max(in_use.sum(), 1))


def dispersion(objective: Objective, point: Point, n_effective: float, *, sample: bool = True) -> float:
    degree, loss = objective.loss.degree, point.loss
    if degree is None:
        return 1.0
    if objective.loss.robust or isinstance(objective.loss, Deviance):
        rows = objective.rows[: 2000 if sample else None]
        outputs = objective.forward(objective.expand(point.weights, objective.dtype), rows).outputs
        if isinstance(objective.loss, Deviance):  # where zeros abound, the deviance understates the noise
            terms = objective.loss.pearson(outputs, rows.targets) / 2
        else:  # the wild targets that it is meant to ignore must not pass for noise
            terms = objective.loss.evaluate(outputs, rows.targets)[0]
            terms = np.minimum(terms, 3 * np.quantile(terms, 0.7, axis=0))
        loss = float(np.average(terms.sum(axis=1), weights=rows.weights)) * objective.total_weight
    n_targets = objective.total_weight * objective.n_outputs
    return max(degree * abs(loss) / max(n_targets - n_effective, 0.02 * n_targets), 1e-30)


def assess(objective: Objective, point: Point, curvature: Curvature, targets: Scaling | None = None) -> Evidence:
    """With the scaling of the `targets`, the results are in the data's units."""
    determined, factor = _determined(objective, curvature, point)
    n_effective = float(determined.sum())
    level = dispersion(objective, point, n_effective)
    unit = targets.unit if targets else np.ones(objective.n_outputs)
    normalizer, log_evidence = objective.loss.log_normalizer(level), None
    if factor and normalizer is not None and objective.decay.all() and unit.all():
        occam = 0.5 * (float(np.log(2 * objective.decay).sum()) - factor.log_determinant())
        per_row = float((normalizer + np.log(unit)).sum())
        log_evidence = -objective.value(point) / level - objective.total_weight * per_row + occam
    noise = unit * np.sqrt(level / 2) if isinstance(objective.loss, Squared) else None
    return Evidence(n_effective, noise, log_evidence)


def _determined(objective: Objective, curvature: Curvature, point: Point) -> tuple[Array, Factor | None]:
    """How far the data determines each weight, from 0 to 1."""
    for floor in (curvature.resolution() + 1e-300) * 30.0 ** np.arange(6):
        prior = np.maximum(2 * objective.decay, floor) + objective.pinning(point, curvature)
        if factor := curvature.factor(prior):
            return np.clip(1 - prior * factor.inverse_diagonal(), 0, 1), factor
    return np.zeros(objective.n_free), None
