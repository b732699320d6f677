"""Newton's method on the exact Hessian, inside a trust region."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from shoal.common.arrays import Array
from shoal.core.objective import Objective, Point
from shoal.training.trainers.trainer import Trainer, check_matrix_fits


@dataclass(frozen=True)
class Newton(Trainer):
    """Newton's method, with the exact Hessian in a trust region.

    A step costs about three gradients for each weight. On a convex start the full step is tried first.

    References
    ----------
    - Moré and Sorensen (1983). Computing a trust region step. SIAM Journal on Scientific and Statistical Computing 4.
    """

    title = "Newton's method"
    patience = 5

    def default_max_iter(self, objective: Objective) -> int:
        return 100

    def check(self, objective: Objective) -> None:
        super().check(objective)
        check_matrix_fits(4 * objective.n_free**2, objective.n_free, self.title)

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        point, radius = start, np.inf
        while np.isfinite(hessian := objective.hessian(point.weights)).all():
            bends, axes = np.linalg.eigh(hessian)
            value, slopes = objective.value(point), objective.gradient(point) @ axes
            if bends[0] < -1e-10 * bends[-1] and radius == np.inf:
                radius = 1.0
            for _ in range(100):
                move = _within(radius, bends, slopes)
                expected = -float(move @ (slopes + bends * move / 2))
                if not expected > objective.epsilon * abs(value):
                    return
                trial, length = objective.at(point.weights + axes @ move), float(np.linalg.norm(move))
                agreement = (value - objective.value(trial)) / expected
                radius = max(radius, 2 * length) if agreement > 0.75 else radius if agreement > 0.25 else length / 4
                if agreement > 0:
                    break
            else:
                return
            yield (point := trial)


def _within(radius: float, bends: Array, slopes: Array) -> Array:
    """The quadratic's lowest point no farther than `radius`: −slope / (bend + shift) along each axis."""
    bends = bends + max(-bends[0], 0)
    least = 1e-14 * bends[-1] + 1e-300

    def excess(log_shift: float) -> float:
        return float(np.linalg.norm(slopes / (bends + np.exp(log_shift)))) - radius

    if excess(np.log(least)) <= 0:
        return -slopes / np.maximum(bends, least)
    return -slopes / (
        bends
        + np.exp(scipy.optimize.brentq(excess, np.log(least), np.log(2 * np.linalg.norm(slopes) / radius), xtol=1e-3))
    )
