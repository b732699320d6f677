"""The travelling salesman, by networks with a unit for each city at each stop of the tour."""

from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import expit

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.docstrings import documented
from shoal.common.errors import DataError
from shoal.common.parameters import at_most, one_of, seed_from
from shoal.energy.checks import MOST_CITIES, numbers, square_matrix, symmetric
from shoal.runtime.workers import Workers, start_workers

METHODS = "potts", "hopfield_tank"


@dataclass(frozen=True, eq=False)
class Tours:
    """A tour lists the cities from city 0, and returns there."""

    purpose = "tour"
    tour: Indices  # the network's own, the best of its restarts
    length: float
    polished_tour: Indices = field(repr=False)  # the best after 2-opt has shortened each restart's tour
    polished_length: float
    tours: Indices = field(repr=False)  # the network's own, a row per restart
    lengths: Array = field(repr=False)
    repaired: Mask = field(repr=False)  # whether a restart ended on no tour, and was given the nearest one
    coordinates: Array | None = field(repr=False)


@documented()
def solve_tsp(
    cities: Any, method: str = "potts", restarts: int = 16, n_jobs: int | None = None, *, random_state: Any = 0
) -> Tours:
    """The travelling salesman problem: a short round trip through all cities.

    Parameters
    ----------
    cities : array
        A symmetric matrix of distances, or a row of two or three coordinates for each city.
    method : "potts" or "hopfield_tank"
        Mean-field annealing that keeps each city's and each stop's units summing to 1, or Hopfield and Tank's network,
        which has only penalties to hold them there and finds longer tours.
    restarts : int
        How many runs the tour is the best of.
    n_jobs, random_state

    Returns
    -------
    Tours
        The network's `tour` and its `length`, and after 2-opt the `polished_tour` and `polished_length`.

    References
    ----------
    - Hopfield and Tank (1985). "Neural" computation of decisions in optimization problems. Biological Cybernetics 52.
    - Peterson and Söderberg (1989). A new method for mapping optimization problems onto neural networks. International
      Journal of Neural Systems 1.

    Examples
    --------
    >>> import shoal
    >>> shoal.solve_tsp([[0, 0], [2, 1], [2, 0], [0, 1], [1, 0]], restarts=2).polished_length
    6.0
    """
    run = _potts if one_of("method", method, METHODS) == "potts" else _hopfield_tank
    restarts, seed = at_most("restarts", restarts, 100_000), seed_from(random_state)
    distances, coordinates = _distances(cities)
    with start_workers(n_jobs) as workers:
        scaled, finished = _in_own_units(distances), count(1)

        def restart(rng: np.random.Generator) -> tuple[Indices, Indices, bool]:
            result = _restart(run, distances, scaled, workers, rng)
            if workers.progress:
                workers.progress("Restarts", next(finished), restarts)
            return result

        results = workers.map(restart, [np.random.default_rng([seed, k]) for k in range(restarts)])
    tours, polished, repaired = map(np.array, zip(*results, strict=True))
    lengths, shortened = (distances[each, np.roll(each, 1, axis=1)].sum(axis=1) for each in (tours, polished))
    best = tours[lengths.argmin()], float(lengths.min()), polished[shortened.argmin()], float(shortened.min())
    return Tours(*best, tours, lengths, repaired, coordinates)


def _distances(cities: Any) -> tuple[Array, Array | None]:
    given = numbers(cities, "cities")
    if given.ndim != 2 or given.shape[1] not in (2, 3, len(given)):
        raise DataError(
            f"cities has shape {given.shape}. Give a square matrix of distances, or 2 or 3 coordinates for each city."
        )
    if len(given) > MOST_CITIES:
        raise DataError(f"There are {len(given):,} cities, and the limit is {MOST_CITIES:,}. Split them into regions.")
    if given.shape[1] != len(given) or (len(given) in (2, 3) and given.diagonal().any()):
        return cdist(given, given), given
    remedy = "The networks need the same distance both ways, such as the mean of the two."
    return symmetric(square_matrix(given, "cities", MOST_CITIES), "The distance matrix", remedy).toarray(), None


def _in_own_units(distances: Array) -> Array:
    """The distances scaled to a mean of 1. Huge ones, which mark forbidden roads, are capped first."""
    distances = distances - distances.min()
    np.fill_diagonal(distances, 0)
    if not distances.any():
        return distances.astype(np.float32)
    capped = np.minimum(distances, 10 * np.median(distances[distances > 0]))
    return (capped / capped.mean()).astype(np.float32)


def _restart(
    run: Any, distances: Array, scaled: Array, workers: Workers, rng: np.random.Generator
) -> tuple[Indices, Indices, bool]:
    from shoal.energy.tour_kernel import two_opt

    size = len(distances)
    units = run(scaled, workers, rng) if size > 3 and scaled.any() else np.eye(size)  # else all tours are equal
    tour = linear_sum_assignment(units, maximize=True)[1]
    repaired = not np.array_equal(units > 0.5, np.eye(size, dtype=bool)[tour])
    tour = np.roll(tour, -tour.argmin())
    return tour, two_opt(distances, tour.copy()), repaired


def _potts(distances: Array, workers: Workers, rng: np.random.Generator) -> Array:
    """Peterson and Söderberg's annealing. Returns stops × cities."""
    from shoal.energy.tour_kernel import potts_relax

    size = len(distances)
    restraint = rng.uniform(0.25, 0.9)  # no one value suits all maps, so the restarts differ in it
    units, prices = np.full((size, size), 1 / size, np.float32), np.zeros(size, np.float32)
    centred = distances - distances.mean(axis=0) - distances.mean(axis=1)[:, None] + distances.mean()
    temperature = max(-2 * float(np.linalg.eigvalsh(centred)[0]), 1) / size  # where the even state gives way
    while restraint < 50 and units.max(axis=1).min() < 0.8:
        workers.pass_on_interrupt()
        units *= 0.85 + 0.3 * rng.random(units.shape, np.float32)
        potts_relax(units, prices, distances, temperature, restraint)
        if temperature > restraint / 4:
            temperature *= 0.95
        else:  # any colder, and the steps oscillate; outlying cities that still share stops need more restraint
            restraint *= 1.05
    return units


def _hopfield_tank(distances: Array, workers: Workers, rng: np.random.Generator) -> Array:
    """Sigmoid units descend on the tour's length plus penalties, while their gain rises. Returns stops × cities."""
    size, penalty = len(distances), rng.uniform(1.4, 2.4)
    potentials = np.full((size, size), -0.3 * np.log(size - 1))
    for temperature, drive in zip(np.geomspace(0.3, 0.02, 100), np.linspace(1, 1.9, 100), strict=True):
        workers.pass_on_interrupt()
        potentials += 0.05 * temperature * rng.standard_normal(potentials.shape)
        for _ in range(25):
            units = expit(potentials / temperature)
            ring = np.concatenate([units[-1:], units, units[:1]])
            rivals = units.sum(axis=0) + units.sum(axis=1, keepdims=True) - 2 * units
            forces = penalty * (drive - rivals) - (ring[2:] + ring[:-2]) @ distances
            potentials += temperature / penalty * (forces - potentials)  # a step that stays stable as the gain rises
    return units
