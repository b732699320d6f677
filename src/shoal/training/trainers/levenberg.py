"""Levenberg-Marquardt on the generalized Gauss-Newton matrix G.

A step solves (G + penalty + μI) move = −gradient, with Nielsen's update of the damping μ. Nearly all its cost
is G, so three things make G cheaper. Values and gradients always come from all rows.

- G is built and factorized in float32, until the damping comes near float32's rounding errors.
- With many more rows than weights, G comes from a sample of rows, which grows when progress slows.
- Once factorized, G also preconditions some L-BFGS moves, which cost only a gradient each.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.parameters import flag, number
from shoal.core.curvature import Curvature, Factor
from shoal.core.objective import Objective, Point, curvature_flops
from shoal.training.trainers.lbfgs import Secants, backtrack
from shoal.training.trainers.trainer import Trainer, check_matrix_fits

_SLOW_GAIN = 2e-5  # a relative gain so small that the sample may be what holds training back


@documented()
@dataclass(frozen=True)
class LevenbergMarquardt(Trainer):
    """Damped Gauss-Newton steps, as in MATLAB's trainlm: (G + μI) move = −gradient, with G the Gauss-Newton matrix.

    Parameters
    ----------
    damping : float
        The first μ, as a fraction of G's largest diagonal element.
    exact : bool
        Whether to follow the textbook: G in float64, from all rows, and for one move only.
    reuse : float
        About how much work the further moves with each G may take, as a multiple of the work of making it.

    References
    ----------
    - Marquardt (1963). An algorithm for least-squares estimation of nonlinear parameters. Journal of the Society for
      Industrial and Applied Mathematics 11.
    - Hagan and Menhaj (1994). Training feedforward networks with the Marquardt algorithm. IEEE Transactions on Neural
      Networks 5.
    """

    title = "Levenberg-Marquardt"
    patience, keeps_signs = 5, True
    damping: float = 0.1
    exact: bool = False
    reuse: float = 3.0

    def __post_init__(self) -> None:
        number("damping", self.damping)
        flag("exact", self.exact)
        number("reuse", self.reuse, closed=True)

    def default_max_iter(self, objective: Objective) -> int:
        return 200

    def check(self, objective: Objective) -> None:
        super().check(objective)
        check_curvature_fits(objective, "Levenberg-Marquardt", "trainer='lbfgs' or trainer='adam'")

    def _n_further(self, objective: Objective, n_sampled: int) -> int:
        """A recording's gradient costs nearly as much as its G, and a projection onto signs spoils the secants."""
        if self.exact or objective.in_order or objective.signs is not None:
            return 0
        dearness = curvature_flops(n_sampled * objective.n_outputs, objective.n_free) / objective.gradient_flops()
        return int(self.reuse * min(dearness, 8))

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        n_rows = objective.n_rows
        size = n_rows if self.exact else sample_size(n_rows, objective.n_free, objective.n_outputs)
        dtype = np.float64 if self.exact else np.float32
        point, damping = start, None
        # Under the evidence, a unit whose output weight is held back would be taken for useless, and shrunk to nothing.
        is_plain = self.exact or objective.decay.any()
        metric = np.ones(objective.n_free) if is_plain else objective.network.damping_factors()[objective.free]
        while True:
            first = int(rng.integers(n_rows - size + 1))  # rows arrive shuffled, so any stretch is a sample
            curvature = objective.curvature(point.weights, dtype, slice(first, first + size))
            if damping is None:
                damping = self.damping * (float((curvature.diagonal() / metric).max()) or 1)
            if step := _damped_step(objective, point, curvature, damping, metric):
                found, damping, factor = step
                found = _further(objective, point, found, factor, self._n_further(objective, size))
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
    """The rows from which G is first built: three per weight of one output, or more while that is nearly free."""
    size = max(int(3 * n_weights / n_outputs**0.5), 600, 20 * n_rows // max(n_weights * n_outputs, 1))
    return size if 1.5 * size < n_rows else n_rows


def check_curvature_fits(objective: Objective, method: str, remedy: str) -> None:
    n_residuals, n_weights = objective.n_rows * objective.n_outputs, objective.n_free
    numbers = n_weights * (n_residuals if objective.solves_by_rows(objective.n_rows) else n_weights)
    check_matrix_fits(numbers, n_weights, method, remedy)


def _damped_step(
    objective: Objective, point: Point, curvature: Curvature, damping: float, metric: Array
) -> tuple[Point, float, Factor] | None:
    """Raise the damping until a move lowers the objective. Returns the next damping too."""
    value, gradient = objective.value(point), objective.gradient(point)
    rounding, pinning = objective.epsilon * abs(value), objective.pinning(point, curvature)
    for attempt in range(1, 20):
        if factor := curvature.factor(2 * objective.decay + damping * metric + pinning):
            move = -factor.solve(gradient)
            expected = 0.5 * float(move @ (damping * metric * move - gradient))
            trial = objective.at(objective.feasible(point.weights + move))
            gain = value - objective.value(trial)
            if gain > 0 and expected > 0:
                return trial, max(damping * max(1 / 3, 1 - (2 * min(gain / expected, 1) - 1) ** 3), 1e-290), factor
            if 0 <= expected <= rounding:
                return None
        else:
            damping = max(damping, curvature.resolution())
        damping *= 2**attempt
    return None


def _further(objective: Objective, last: Point, point: Point, factor: Factor, most: int) -> Point:
    """L-BFGS steps that take the factor for their first matrix, while they gain anything."""
    secants, before, start = Secants(most), objective.gradient(last), point
    for _ in range(most):
        gradient = objective.gradient(point)
        secants.add(point.weights - last.weights, gradient - before)
        direction = secants.direction(gradient, factor.solve)
        if -(gradient @ direction) < _SLOW_GAIN * abs(objective.value(point)):
            break
        if not (found := backtrack(objective.in_single_precision, point, gradient, direction, 3)):
            break
        last, point, before = point, found, gradient
    if point is not start and objective.in_single_precision is not objective:
        point = objective.at(point.weights)
    return min(start, point, key=objective.value)
