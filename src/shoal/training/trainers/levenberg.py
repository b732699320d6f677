"""Levenberg-Marquardt on the generalized Gauss-Newton matrix G.

A step solves (G + penalty + μI) move = −gradient, with Nielsen's update of the damping μ. Nearly all its cost
is G, so two things make G cheaper. Values and gradients always come from all rows.

- G is built and factorized in float32, until the damping comes near float32's rounding errors.
- With many more rows than weights, G comes from a sample of rows, which grows when progress slows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shoal.common.parameters import flag, number
from shoal.core.curvature import Curvature
from shoal.core.objective import Objective, Point
from shoal.training.trainers.trainer import Trainer, check_matrix_fits

_SLOW_GAIN = 2e-5  # a relative gain so small that the sample may be what holds training back


@dataclass(frozen=True)
class LevenbergMarquardt(Trainer):
    """
    Parameters
    ----------
    damping
        The first μ, as a fraction of G's largest diagonal element.
    exact
        The textbook method: G in float64 and from all rows.
    """

    title = "Levenberg-Marquardt"
    patience, keeps_signs = 5, True
    damping: float = 0.1
    exact: bool = False

    def __post_init__(self) -> None:
        number("damping", self.damping)
        flag("exact", self.exact)

    def default_max_iter(self, objective: Objective) -> int:
        return 200

    def check(self, objective: Objective) -> None:
        super().check(objective)
        check_curvature_fits(objective, "Levenberg-Marquardt", "trainer='lbfgs' or trainer='adam'")

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        n_rows = objective.n_rows
        size = n_rows if self.exact else sample_size(n_rows, objective.n_free, objective.n_outputs)
        dtype = np.float64 if self.exact else np.float32
        point, damping = start, None
        while True:
            first = int(rng.integers(n_rows - size + 1))  # rows arrive shuffled, so any stretch is a sample
            curvature = objective.curvature(point.weights, dtype, slice(first, first + size))
            if damping is None:
                damping = self.damping * (float(curvature.diagonal().max()) or 1)
            if step := _damped_step(objective, point, curvature, damping):
                found, damping = step
                if objective.value(found) > (1 - _SLOW_GAIN) * objective.value(point):
                    size = min(size + size // 4, n_rows)
                if damping + 2 * float(objective.decay.mean()) < curvature.resolution():
                    dtype = np.float64
                point = found
                yield replace(point, curvature=curvature)
            elif size == n_rows and np.finfo(dtype).eps <= objective.epsilon:
                return
            else:
                dtype, size, damping = np.float64, n_rows, None


def sample_size(n_rows: int, n_weights: int, n_outputs: int) -> int:
    """The number of rows from which G is first built: four per weight, or more while that is nearly free."""
    size = max(4 * n_weights, 1000, 20 * n_rows // max(n_weights * n_outputs, 1))
    return size if 1.5 * size < n_rows else n_rows


def check_curvature_fits(objective: Objective, method: str, remedy: str) -> None:
    n_residuals, n_weights = objective.n_rows * objective.n_outputs, objective.n_free
    numbers = n_weights * (n_residuals if objective.solves_by_rows(objective.n_rows) else n_weights)
    check_matrix_fits(numbers, n_weights, method, remedy)


def _damped_step(
    objective: Objective, point: Point, curvature: Curvature, damping: float
) -> tuple[Point, float] | None:
    """Raise the damping until a move lowers the objective. Returns the next damping too."""
    value, gradient = objective.value(point), objective.gradient(point)
    rounding, pinning = objective.epsilon * abs(value), objective.pinning(point, curvature)
    for attempt in range(1, 20):
        if factor := curvature.factor(2 * objective.decay + damping + pinning):
            move = -factor.solve(gradient)
            expected = 0.5 * float(move @ (damping * move - gradient))
            trial = objective.at(objective.feasible(point.weights + move))
            gain = value - objective.value(trial)
            if gain > 0 and expected > 0:
                return trial, max(damping * max(1 / 3, 1 - (2 * min(gain / expected, 1) - 1) ** 3), 1e-290)
            if 0 <= expected <= rounding:
                return None
        else:
            damping = max(damping, curvature.resolution())
        damping *= 2**attempt
    return None
