"""Limited-memory BFGS."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.parameters import whole
from shoal.core.objective import Objective, Point
from shoal.training.trainers.trainer import Trainer


class Secants:
    """Recent moves with the changes of gradient they caused, which together approximate an inverse Hessian."""

    def __init__(self, memory: int) -> None:
        self.pairs: deque[tuple[Array, Array, float]] = deque(maxlen=memory)

    def add(self, move: Array, change: Array) -> None:
        product = float(move @ change)
        if product > 1e-10 * np.sqrt(float(move @ move) * float(change @ change)):
            self.pairs.append((move, change, product))

    def direction(self, gradient: Array, solve: Callable[[Array], Array] | None = None) -> Array:
        """Nocedal's two-loop recursion, which corrects `solve` or else a multiple of the identity."""
        if not (self.pairs or solve):
            return -gradient / (np.linalg.norm(gradient) or 1)
        vector, shares = -gradient, []
        for move, change, product in reversed(self.pairs):
            shares.append(float(move @ vector) / product)
            vector -= shares[-1] * change
        if solve:
            vector = solve(vector)
        else:
            _, change, product = self.pairs[-1]
            vector *= product / float(change @ change)
        for move, change, product in self.pairs:
            vector += (shares.pop() - float(change @ vector) / product) * move
        return vector


def backtrack(objective: Objective, point: Point, gradient: Array, direction: Array, tries: int = 30) -> Point | None:
    """The first point along `direction` that meets Armijo's condition, shortening by parabolic fits."""
    value, slope, length = objective.value(point), float(gradient @ direction), 1.0
    for _ in range(tries if slope < 0 else 0):
        trial = objective.at(point.weights + length * direction)
        rise = objective.value(trial) - value
        if rise < 1e-4 * length * slope:
            return trial
        shrink = 0.5 * length * slope / (length * slope - rise) if np.isfinite(rise) else 0.1
        length *= min(max(shrink, 0.1), 0.5)
    return None


@documented()
@dataclass(frozen=True)
class LBFGS(Trainer):
    """Limited-memory BFGS, a quasi-Newton method for many weights.

    Parameters
    ----------
    memory : int
        The number of past steps from which curvature is inferred.

    References
    ----------
    - Liu and Nocedal (1989). On the limited memory BFGS method for large scale optimization. Mathematical Programming
      45.
    """

    title = "L-BFGS"
    patience = 20
    memory: int = 10

    def __post_init__(self) -> None:
        whole("memory", self.memory)

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        point, secants = start, Secants(self.memory)
        while True:
            gradient = objective.gradient(point)
            found = backtrack(objective, point, gradient, secants.direction(gradient))
            if found:
                secants.add(found.weights - point.weights, objective.gradient(found) - gradient)
                point = found
                yield point
            elif secants.pairs:
                secants.pairs.clear()
            else:
                return
