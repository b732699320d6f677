"""Training without gradients. These also serve step and sign units and the 0/1 loss."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shoal.common.docstrings import documented
from shoal.common.parameters import number, whole
from shoal.core.objective import Objective, Point
from shoal.training.trainers.trainer import Trainer, check_matrix_fits


@dataclass(frozen=True)
class _Search(Trainer):
    needs_gradient = False
    reaches_minima = False
    patience = 100
    spread: float = 0.5

    def __post_init__(self) -> None:
        number("spread", self.spread)

    def default_max_iter(self, objective: Objective) -> int:
        return 300


@documented()
@dataclass(frozen=True)
class RandomSearch(_Search):
    """Search without gradients: it makes random changes to a few weights at a time, and keeps those that do no harm.

    Parameters
    ----------
    spread : float
        The first standard deviation of the changes. It then adapts so that one in five is kept.
    trials : int
        The changes that are tried in each step.

    References
    ----------
    - Schumer and Steiglitz (1968). Adaptive step size random search. IEEE Transactions on Automatic Control 13.
    """

    title = "Random search"
    trials: int = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("trials", self.trials)

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        point, spread, size = start, self.spread, objective.n_free
        while True:
            for _ in range(self.trials):
                change = spread * rng.standard_normal(size) * (rng.random(size) < max(3 / size, 0.1))
                trial = objective.at(point.weights + change, gradient=False)
                kept = objective.value(trial) <= objective.value(point)  # equal too, to cross plateaus
                point, spread = (trial if kept else point, min(spread * (1.1 if kept else 1.1**-0.25), 4 * self.spread))
            yield point


@documented()
@dataclass(frozen=True)
class Genetic(_Search):
    """A genetic algorithm. A step is a generation: tournaments, crossover of whole units, mutation, and survival.

    Parameters
    ----------
    spread : float
        The first size of a mutation. Each individual inherits and mutates its own.
    population : int
        The number of individuals.

    References
    ----------
    - Montana and Davis (1989). Training feedforward neural networks using genetic algorithms. International Joint
      Conference on Artificial Intelligence.
    """

    title = "The genetic algorithm"
    population: int = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("population", self.population, least=2)

    def check(self, objective: Objective) -> None:
        check_matrix_fits(4 * self.population * objective.n_free, objective.n_free, self.title, "a smaller population")

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        unit, size = objective.network.weight_groups("unit")[objective.free], self.population
        shape = size, objective.n_free
        children = start.weights + self.spread * rng.standard_normal(shape)
        points, spreads, new_spreads = [start], np.array([self.spread]), np.full(size, self.spread)
        while True:
            points = [*(objective.at(child, gradient=False) for child in children), *points]
            values = [objective.value(point) for point in points]
            ranking = np.argsort(values, kind="stable")[:size]  # ties go to the young
            points, spreads = [points[place] for place in ranking], np.append(new_spreads, spreads)[ranking]
            yield points[0]
            genes = np.array([point.weights for point in points])
            mothers, fathers = rng.integers(size, size=(2, 2, size)).min(axis=0)
            children = np.where((rng.random((size, unit.max() + 1)) < 0.5)[:, unit], genes[mothers], genes[fathers])
            new_spreads = (spreads[mothers] * rng.lognormal(0.1, 0.4, size)).clip(self.spread / 100, 4 * self.spread)
            children += new_spreads[:, None] * rng.standard_normal(shape) * (rng.random(shape) < max(2 / shape[1], 0.1))
