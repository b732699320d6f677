"""Kůrková's network of two hidden layers of sigmoids.

Each of m families cuts every variable into m + 1 cells. The first layer counts the thresholds below each variable,
which numbers the box that holds the point. The second is a staircase over those numbers, as high as f in each box.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from shoal.common.arrays import Array
from shoal.common.parameters import number, whole
from shoal.superposition.domain import Box, Target, lattice
from shoal.superposition.limits import amount, memory, refuse_above
from shoal.superposition.network import Layered, first_good
from shoal.superposition.smoothness import Problem
from shoal.superposition.staircase import MOST_UNITS, climb


class KurkovaSizes(NamedTuple):
    """The theorem's m, and the units that it allows each hidden layer."""

    families: int
    first: int
    second: int


def _promised(problem: Problem, m: int) -> float:
    """The least ε for which the theorem accepts m: n/(m − n) + v < ε/‖f‖, with ω(1/m)/‖f‖ < v(m − n)/(2m − 3n)."""
    n = problem.n
    return (n * problem.norm + (2 * m - 3 * n) * problem.modulus(1 / m)) / (m - n)


def _sizes(problem: Problem) -> KurkovaSizes:
    n = problem.n
    m = problem.least_size(lambda each: _promised(problem, each), 2 * n + 1)
    return KurkovaSizes(m, n * m * (m + 1), m**2 * (m + 1) ** n)


def kurkova_sizes(f: Any, bounds: Any, tol: float, *, modulus: Any = None, random_state: Any = 0) -> KurkovaSizes:
    """What Kůrková's theorem asks for an error under `tol`, without building it."""
    return _sizes(Problem(Target(f, Box(bounds)), number("tol", tol), modulus, random_state))


class Kurkova(Layered):
    title = "Kůrková's network of two hidden layers"
    note = "Only the output layer depends on f. The units are saturated, so it is a poor start for training."
    activation = "logistic"

    def __init__(self, problem: Problem, m: int) -> None:
        super().__init__(problem)
        n, boxes = problem.n, (m + 1) ** problem.n
        self.families, self.hidden = m, (n * m**2, m * (boxes - 1))
        self.size = self.hidden[1] + 1
        self._gains = 2 * m**2 * math.log(8 * n * m * boxes), 2 * math.log(4 * m * boxes)
        self._thresholds = (np.arange(m) + (np.arange(m)[:, None] + 0.5) / m) / m  # families × cuts
        self._places = (m + 1.0) ** np.arange(n)
        edges = np.pad(self._thresholds, [(0, 0), (1, 1)], constant_values=(0, 1))
        self._levels = [self.target(lattice([(each[1:] + each[:-1]) / 2] * n)[:, ::-1]) / m for each in edges]
        self.bound = problem.modulus(0.5 / m) + problem.oscillation * (n / m + 1 / m**2)

    def _evaluate(self, unit: Array) -> Array:
        m, total = self.families, np.zeros((len(unit), self.target.n_outputs))
        counts = np.arange(m + 1.0)[:, None]
        for cuts, levels in zip(self._thresholds, self._levels, strict=True):
            cells = climb(counts, m * (unit.ravel() - cuts[0]) + 0.5, self._gains[0] / m)
            total += climb(levels, cells.reshape(unit.shape) @ self._places, self._gains[1])
        return total

    def _hard_points(self, rng: np.random.Generator, size: int) -> Array:
        shape = size, self.target.n
        return (rng.choice(self._thresholds.ravel(), shape) + rng.normal(0, 3 / self._gains[0], shape)).clip(0, 1)

    def _layers(self) -> list[tuple[Array, Array]]:
        m, n, (sharp, steep) = self.families, self.target.n, self._gains
        steps = np.arange(self.hidden[1] // m) + 0.5
        block = np.outer(self._places.repeat(m), np.full(len(steps), steep))
        return [
            (sharp * np.tile(np.eye(n).repeat(m, axis=1), m), -sharp * np.tile(self._thresholds, n).ravel()),
            (block_diag(*[block] * m), -steep * np.tile(steps, m)),
            (np.vstack([np.diff(each, axis=0) for each in self._levels]), np.sum(self._levels, axis=0)[0]),
        ]


def kurkova(problem: Problem, *, families: Any = None) -> Kurkova:
    n = problem.n
    if families is not None:
        m = whole("families", families, 2 * n + 1)
    else:
        m = _sizes(problem).families if problem.tol else max(10, 2 * n + 1)
    units = m * ((m + 1) ** n - 1)
    remedy = "Raise tol or give fewer families; method='cybenko' needs far fewer units."
    refuse_above(MOST_UNITS, units, f"A network of {amount(m)} families", "units", remedy, cost=memory(units))
    return first_good([Kurkova(problem, m)], problem)
