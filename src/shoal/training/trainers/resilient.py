"""Batch methods with a step of its own for each weight: the Rprop family and Quickprop."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.parameters import number, one_of
from shoal.core.objective import Objective, Point
from shoal.training.trainers.descent import safe_rate
from shoal.training.trainers.trainer import Trainer

RPROP_VARIANTS = ("rprop+", "rprop-", "irprop+", "sag", "slr")


@documented()
@dataclass(frozen=True)
class Rprop(Trainer):
    """Resilient backpropagation: each weight moves against its gradient's sign, by a step that grows until that turns.

    The defaults are those of R's neuralnet.

    Parameters
    ----------
    variant : "rprop+", "irprop+", "rprop-", "sag" or "slr"
        On a change of sign "rprop+" takes the weight's last move back, "irprop+" does so only if the objective rose,
        and "rprop-" never does. "sag" and "slr" are "rprop-" with one step, that of the smallest gradient or the
        smallest step, set so that the whole move leads downhill.
    first_step : float
        Each weight's first step, which is its own learning rate.
    min_step : float
        The smallest that a step may become.
    max_step : float
        The largest that a step may become.
    grow : float
        The factor on a step while the sign stays.
    shrink : float
        The factor on a step when the sign changes.

    References
    ----------
    - Riedmiller and Braun (1993). A direct adaptive method for faster backpropagation learning: the RPROP algorithm.
      IEEE International Conference on Neural Networks.
    """

    patience = 30
    variant: str = "rprop+"
    first_step: float = 0.1
    min_step: float = 1e-10
    max_step: float = 0.1
    grow: float = 1.2
    shrink: float = 0.5

    def __post_init__(self) -> None:
        one_of("variant", self.variant, RPROP_VARIANTS)
        number("first_step", self.first_step)
        number("max_step", self.max_step, number("min_step", self.min_step), closed=True)
        number("grow", self.grow, 1)
        number("shrink", self.shrink, high=1)

    @property
    def title(self) -> str:
        return f"Resilient backpropagation ({self.variant})"

    def precision(self, work: int) -> type[np.floating] | None:
        """Float32 is twice as fast on a large job, and enough to tell a gradient's sign."""
        return np.float32 if work > 100_000 and "rprop" in self.variant else None

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        point, rose, step = start, False, np.full(objective.n_free, self.first_step)
        last_sign, move = np.zeros((2, objective.n_free))
        factors = np.array([1, self.grow, self.shrink])  # by the product of two signs: 0, 1 or −1
        while (gradient := objective.gradient(point)).any():
            sign = np.sign(gradient)
            agreement = (sign * last_sign).astype(int)
            step = np.minimum(np.maximum(step * factors[agreement], self.min_step), self.max_step)
            if self.variant in ("sag", "slr"):
                self._secure_descent(step, gradient)
            if self.variant.endswith("+"):
                turned = agreement < 0
                move = np.where(turned, -move * (rose or self.variant == "rprop+"), -sign * step)
                sign[turned] = 0
            else:
                move = -sign * step
            found = objective.at(point.weights + move)
            rose = self.variant == "irprop+" and objective.value(found) > objective.value(point)
            point, last_sign = found, sign
            yield point

    def _secure_descent(self, step: Array, gradient: Array) -> None:
        """Anastasiadis, Magoulas and Vrahatis's correction, as neuralnet applies it."""
        chosen = np.where(gradient != 0, np.abs(gradient) if self.variant == "sag" else step, np.inf).argmin()
        step[chosen] = 0
        step[chosen] = min(max(-(step @ gradient + 1e-6) / gradient[chosen], self.min_step), self.max_step)


@documented()
@dataclass(frozen=True)
class Quickprop(Trainer):
    """Fahlman's method: each weight jumps to the bottom of the parabola through its last two gradients.

    After a jump that raises the objective by more than a tenth, which the method itself would not notice, it starts
    again from a plain gradient step.

    Parameters
    ----------
    rate : float or None
        The learning rate of the gradient steps. By default a stable one, from the curvature at the start.
    max_growth : float
        A jump is at most so many times the last.

    References
    ----------
    - Fahlman (1988). An empirical study of learning speed in back-propagation networks. Report CMU-CS-88-162, Carnegie
      Mellon University.
    """

    title = "Quickprop"
    patience = 30
    rate: float | None = None
    max_growth: float = 1.75

    def __post_init__(self) -> None:
        if self.rate is not None:
            number("rate", self.rate)
        number("max_growth", self.max_growth, 1)

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        rate = (self.rate or 0.5 * safe_rate(objective, start.weights)) / objective.total_weight
        point, (last_gradient, move) = start, np.zeros((2, objective.n_free))
        while rate > 1e-300 and (gradient := objective.gradient(point)).any():
            onward = gradient * move < 0  # the last move's direction is still downhill
            too_far = onward & (np.abs(gradient) * (1 + 1 / self.max_growth) >= np.abs(last_gradient))
            ratio = np.divide(gradient, last_gradient - gradient, out=0 * move, where=last_gradient != gradient)
            jump = np.where(too_far, self.max_growth, ratio.clip(-1, self.max_growth)) * move
            move = jump - rate * gradient * (onward | (move == 0))
            trial = objective.at(point.weights + move)
            if objective.value(trial) <= 1.1 * objective.value(point):
                point, last_gradient = trial, gradient
                yield point
            else:
                move, rate = 0 * move, rate if jump.any() else rate / 2
