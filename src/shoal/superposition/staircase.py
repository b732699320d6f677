"""One hidden layer with a guarantee: staircases of sigmoids and, for several variables, sums of cosines."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError
from shoal.common.parameters import flag, one_of, whole
from shoal.core.activations import Logistic
from shoal.superposition.domain import grid, lattice
from shoal.superposition.limits import memory, refuse_above
from shoal.superposition.network import Layered, first_good
from shoal.superposition.ridges import OneLayer
from shoal.superposition.smoothness import Problem

MOST_UNITS = 10**7
_MOST_COSINES = 10_000
_STEEPNESS = 4.0
_TAILS = {"logistic": 0.54, "step": 0.0}  # what the units' tails may add to the error, in step heights
_LOGISTIC = Logistic()
_SATURATED = 37  # beyond this, the logistic function is 0 or 1 in float64


def climb(levels: Array, position: Array, steepness: float) -> Array:
    """levels[0] + Σ_l (levels[l] − levels[l − 1]) · σ(steepness · (position − l + ½)), for levels of rows × outputs.

    Only the few units that are not saturated are computed. An infinite steepness gives sharp steps.
    """
    last = len(levels) - 1
    nearest = np.floor(position + 0.5).clip(0, last).astype(np.intp)
    values = levels[nearest]
    offset = position - nearest
    for distance in range(min(last, math.ceil(_SATURATED / steepness))):
        for side in (-1, 1):
            inner, outer = (levels.take(nearest + side * each, 0, mode="clip") for each in (distance, distance + 1))
            values += (outer - inner) * _LOGISTIC(steepness * (side * offset - distance - 0.5))[:, None]
    return values


class Staircases(Layered):
    """A sum of staircases, each climbing along one direction across the whole cube."""

    title = "Cybenko's network of staircases"
    note = "Its weights are differences of f; nothing is fitted. The error falls only as fast as the steps narrow."
    remedy = "Raise tol, or use method='cybenko', which needs far fewer units."

    def __init__(self, problem: Problem, directions: Array, levels: list[Array], activation: str) -> None:
        super().__init__(problem)
        self.activation, self._levels = activation, levels
        steps = np.array([len(each) - 1 for each in levels])
        self._slopes = directions.T * steps / np.abs(directions).sum(axis=1)  # steps climbed per unit of each variable
        self._starts = -self._slopes.clip(max=0).sum(axis=0)
        self.hidden = (int(steps.sum()),)
        self.size, self.n_random = self.hidden[0] + 1, 10_000 if problem.n == 1 else 2_000

    def _evaluate(self, unit: Array) -> Array:
        steepness = _STEEPNESS if self.activation == "logistic" else math.inf
        ridges = zip(self._levels, self._slopes.T, self._starts, strict=True)
        return sum((climb(levels, unit @ slope + start, steepness) for levels, slope, start in ridges), np.zeros(1))

    def _layers(self) -> list[tuple[Array, Array]]:
        steps = [len(each) - 1 for each in self._levels]
        biases = np.concatenate([start - np.arange(n) - 0.5 for start, n in zip(self._starts, steps, strict=True)])
        rises = np.vstack([np.diff(each, axis=0) for each in self._levels])
        return [
            (_STEEPNESS * self._slopes.repeat(steps, axis=1), _STEEPNESS * biases),
            (rises, np.sum([each[0] for each in self._levels], axis=0)),
        ]


def _cosine_terms(problem: Problem, degree: int, fejer: bool) -> tuple[Indices, Array]:
    """Frequencies k and coefficients c, such that Σ c · cos(π k·x) interpolates f on the grid j / degree."""
    from scipy.fft import dctn

    n, orders = problem.n, lattice([np.arange(degree + 1)] * problem.n)
    values = problem.target(grid(degree, n)).reshape(*[degree + 1] * n, -1)
    shares = np.where(orders % degree, 1, 0.5) / degree * (1 - orders / degree if fejer else 1)
    products = dctn(values, 1, axes=range(n)).reshape(len(orders), -1) * shares.prod(axis=1)[:, None]
    # A product of cosines is the mean, over all signs, of cos π(± k_1 x_1 ± … ± k_n x_n). Of k and −k, keep one.
    signed = lattice([np.arange(-degree, degree + 1)] * n)
    signed = signed[len(signed) // 2 :]
    copies = 2.0 ** (np.count_nonzero(signed, axis=1) - 1).clip(0)
    return signed, products[np.ravel_multi_index(tuple(np.abs(signed).T), (degree + 1,) * n)] / copies[:, None]


def _fejer_bound(problem: Problem, degree: int) -> float:
    """Fejér's mean is positive, and the mean squared distance it averages over is at most 1 / 2d in each variable."""
    return 2 * problem.modulus(math.sqrt(problem.n / (2 * degree)))


def _degrees(problem: Problem, degree: Any, limit: int) -> list[int]:
    def terms(each: int) -> int:
        return (2 * each + 1) ** problem.n // 2

    first = 1 if degree is None else whole("degree", degree)
    remedy = "Give a smaller degree, or use method='cybenko'."
    refuse_above(limit, terms(first), f"Degree {first} in {problem.n} variables", "cosines", remedy)
    if degree is not None:
        return [first]
    allowed = list(itertools.takewhile(lambda each: terms(each) <= limit, (2**power for power in itertools.count())))
    return allowed if problem.tol else allowed[:5][-1:]


def cosines(problem: Problem, *, degree: Any = None, activation: Any = "cosine", fejer: Any = False) -> OneLayer:
    phase = np.pi / 2 * (one_of("activation", activation, ("cosine", "sine")) == "sine")
    fejer = flag("fejer", fejer)

    def candidates() -> Iterator[OneLayer]:
        for each in _degrees(problem, degree, _MOST_COSINES):
            frequencies, heights = _cosine_terms(problem, each, fejer)
            first = np.pi * frequencies[1:].T, np.full(len(frequencies) - 1, phase)
            network = OneLayer(problem, activation, first, (heights[1:], heights[0]))
            network.title, network.n_random = f"A sum of cosines of degree {each}", 2_000
            network.note = (
                "With Fejér's weights it converges for every continuous f, slowly."
                if fejer
                else "It equals f on a grid. With fejer=True it has a bound, and converges for every continuous f."
            )
            network.bound = _fejer_bound(problem, each) if fejer else None
            yield network

    return first_good(candidates(), problem)


def _of_one_variable(problem: Problem, steps: Any, activation: str) -> Staircases:
    def bound(size: int) -> float:
        return problem.modulus(0.5 / size) + _TAILS[activation] * problem.modulus(1 / size)

    size = whole("steps", steps) if steps is not None else problem.least_size(bound, 1) if problem.tol else 1000
    remedy = "Raise tol or give fewer steps; method='cybenko' needs far fewer units."
    refuse_above(MOST_UNITS, size, "This staircase", "units", remedy, cost=memory(size))
    network = Staircases(problem, np.ones((1, 1)), [problem.target(grid(size, 1))], activation)
    network.bound = bound(size)
    return network


def _through_cosines(problem: Problem, degree: int, activation: str, fejer: bool) -> Staircases:
    """The cosines along each direction add up to a function of one variable, which a staircase replaces."""
    frequencies, heights = _cosine_terms(problem, degree, fejer)
    constant, frequencies, heights = heights[0], frequencies[1:], heights[1:]
    multiples = np.gcd.reduce(frequencies, axis=1)
    directions, owners = np.unique(frequencies // multiples[:, None], axis=0, return_inverse=True)
    owners = owners.ravel()
    steepest = np.bincount(owners, np.pi * np.abs(frequencies).sum(axis=1) * np.abs(heights).max(axis=1))
    errors = (0.5 + _TAILS[activation]) * steepest  # of a staircase with one step; N steps divide it by N
    # Steps in proportion to √error keep the total within the allowance with the fewest units.
    allowance = max(problem.oscillation / (2 * degree), 1e-9 * errors.sum()) or 1
    steps = np.ceil(np.sqrt(errors) * (np.sqrt(errors).sum() / allowance)).clip(1).astype(int)
    remedy = "Give a smaller degree, or use method='cybenko'."
    refuse_above(MOST_UNITS, steps.sum(), f"Degree {degree}", "units", remedy, cost=memory(int(steps.sum())))
    levels = []
    for number, direction in enumerate(directions):
        along = np.linspace(direction.clip(max=0).sum(), direction.clip(min=0).sum(), steps[number] + 1)
        levels.append(np.cos(np.pi * np.outer(along, multiples[owners == number])) @ heights[owners == number])
    levels[0] += constant
    network = Staircases(problem, directions, levels, activation)
    network.bound = _fejer_bound(problem, degree) + float((errors / steps).sum()) if fejer else None
    return network


def staircase(
    problem: Problem, *, steps: Any = None, degree: Any = None, activation: Any = "logistic", fejer: Any = False
) -> Staircases:
    activation, fejer = one_of("activation", activation, _TAILS), flag("fejer", fejer)
    if problem.n == 1:
        if degree is not None or fejer:
            raise ParameterError("degree and fejer are for several variables. For one, give steps or tol.")
        return first_good([_of_one_variable(problem, steps, activation)], problem)
    if steps is not None:
        raise ParameterError("steps is for one variable. For several, give degree or tol.")
    degrees = _degrees(problem, degree, _MOST_COSINES // 4)
    return first_good((_through_cosines(problem, each, activation, fejer) for each in degrees), problem)
