"""Cybenko's theorem in practice: a hidden layer laid out in advance, and one linear solve for the output layer."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dgeqrt

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.parameters import one_of, whole
from shoal.core.activations import ACTIVATIONS
from shoal.superposition.domain import lattice
from shoal.superposition.limits import memory, refuse_above
from shoal.superposition.network import Layered, first_good
from shoal.superposition.smoothness import Problem

Layer = tuple[Array, Array]

# How far the net input moves from one threshold to the next. Gentle units are what make the error fall geometrically.
_SLOPES = {"logistic": 0.7, "tanh": 0.35, "gaussian": 0.4, "step": 1.0}
_LATTICES = "sine", "cosine", "exponential"
DEFAULT_UNITS, _MOST_UNITS, _FEWEST_UNITS = 2000, 6000, 4
_POINTS_PER_UNIT, _DAMPING = 4, 3e-15
_HIGHEST_POWER = 16  # past this, float64 cannot tell the exponentials apart


class OneLayer(Layered):
    title = "Cybenko's network of one hidden layer"
    note = "The hidden layer is fixed, and the output layer solved by least squares. The error is measured, not proved."
    remedy = (
        "Raise tol or max_units. Where f has a kink or a jump, the error falls slowly or not at all. "
        "If f gives classes, use shoal.superposition.partition."
    )

    def __init__(self, problem: Problem, activation: str, first: Layer, last: Layer) -> None:
        super().__init__(problem)
        self.activation, self._first, self._last = activation, first, last
        self.hidden = (len(first[1]),)
        self.size, self._block = self.hidden[0] + 1, max(16, 2**16 // self.hidden[0])

    def _evaluate(self, unit: Array) -> Array:
        return _activities(self.activation, self._first, unit).T @ self._last[0] + self._last[1]

    def _layers(self) -> list[Layer]:
        return [self._first, self._last]


def _activities(activation: str, layer: Layer, unit: Array) -> Array:
    """Units × rows."""
    net = layer[0].T @ unit.T
    net += layer[1][:, None]
    ACTIVATIONS[activation].apply(net, net)
    return net


def solve_output(problem: Problem, activation: str, first: Layer, points: Array, damping: float) -> Layer:
    """Least squares by QR. The units are nearly dependent: `damping` does the work of an SVD's cut-off, in half
    the time."""
    values, rows, size = problem.target(points), len(points), len(first[1]) + 1
    middle = values.min(axis=0) / 2 + values.max(axis=0) / 2
    scale = np.abs(values - middle).max() or 1.0
    system = np.zeros((rows + size, size + values.shape[1]), order="F")
    for start in range(0, size - 1, 32):
        units = slice(start, min(start + 32, size - 1))
        system[:rows, units] = _activities(activation, (first[0][:, units], first[1][units]), points).T
    system[:rows, size - 1], system[:rows, size:] = 1, (values - middle) / scale
    np.fill_diagonal(system[rows:, :size], damping * np.linalg.norm(system[:, :size]))
    upper = dgeqrt(min(96, size), system, overwrite_a=True)[0]
    weights = scale * solve_triangular(upper[:size, :size], upper[:size, size:], check_finite=False)
    return weights[:-1], weights[-1] + middle


def fitting_points(problem: Problem, size: int, spread: Callable[[Array], Array]) -> Array:
    """About `size` points, a grid or else random, with each coordinate passed through `spread`."""
    if problem.n <= 2:
        return lattice([spread(np.linspace(0, 1, math.ceil(size ** (1 / problem.n))))] * problem.n)
    return spread(np.random.default_rng([problem.seed, 2]).random((size, problem.n)))


def _chebyshev(share: Array) -> Array:
    return 0.5 - 0.5 * np.cos(np.pi * share)


def ridge_layer(problem: Problem, directions: int, thresholds: int, slope: float, reach: float = 1.4) -> Layer:
    """Evenly spaced thresholds along each direction. The cube spans [−1, 1] along it, and they span ±`reach`."""
    if problem.n == 2:
        angles = np.pi * np.arange(directions) / directions
        along = np.array([np.cos(angles), np.sin(angles)])
    else:
        along = np.random.default_rng([problem.seed, 3]).standard_normal((directions, problem.n)).T
    along = (along / np.abs(along).sum(axis=0)).repeat(thresholds, axis=1)
    cuts, gain = np.tile(np.linspace(-reach, reach, thresholds), directions), slope * (thresholds - 1) / (2 * reach)
    return 2 * gain * along, -gain * (along.sum(axis=0) + cuts)


def ridge_shape(n: int, units: int) -> tuple[int, int]:
    """Directions and thresholds. Polynomials of degree d need C(d + n − 1, n − 1) directions, and about d / n units
    along each; this gives them twice that."""
    if n == 1:
        return 1, units
    thresholds = _FEWEST_UNITS
    while (thresholds + 1) * math.comb((thresholds + 1) * n // 2 + n - 2, n - 1) <= units:
        thresholds += 1
    return units // thresholds, thresholds


def growing_sizes(max_units: Any) -> list[int]:
    most = whole("max_units", max_units, _FEWEST_UNITS)
    check_units(most)
    sizes = (round(_FEWEST_UNITS * 1.45**step) for step in range(40))
    return [*(size for size in sizes if size < most / 1.2), most]


def check_units(units: int) -> None:
    cost = f"a least-squares problem of {memory((_POINTS_PER_UNIT + 1) * units**2)}"
    refuse_above(_MOST_UNITS, units, "This network", "units", "Ask for fewer.", cost=cost)


def _lattice_layer(n: int, degree: int, activation: str) -> Layer:
    powers = lattice([np.arange(degree + 1) - degree / 2] * n)
    if activation == "exponential":
        powers = powers[powers.any(axis=1)]
        return powers.T, -powers.clip(0).sum(axis=1)  # each unit peaks at 1
    # The period is twice the cube's side, so f need not be periodic. Of k and −k, one is a sine and one a cosine.
    powers = np.pi * powers[powers.any(axis=1)]
    return powers.T, np.pi / 2 * (np.arange(len(powers)) < len(powers) // 2)


def _hidden_layers(problem: Problem, activation: str, sizes: list[int]) -> Iterator[Layer]:
    n = problem.n
    if activation in _SLOPES:
        for size in sizes:
            yield ridge_layer(problem, *ridge_shape(n, size), _SLOPES[activation], 1.0 if activation == "step" else 1.4)
        return
    highest = _HIGHEST_POWER if activation == "exponential" else math.inf
    degrees = {min(highest, 2 * int(((size + 1) ** (1 / n) - 1) / 2 + 1e-9)) for size in sizes} - {0}
    remedy = "Raise max_units, or use activation='logistic'."
    refuse_above(sizes[-1], 3**n - 1, f"In {n} variables, activation={activation!r}", "units", remedy)
    for degree in sorted(degrees):
        yield _lattice_layer(n, int(degree), activation)


def cybenko(
    problem: Problem,
    *,
    activation: Any = "logistic",
    max_units: Any = DEFAULT_UNITS,
    directions: Any = None,
    thresholds: Any = None,
) -> OneLayer:
    activation = one_of("activation", activation, [*_SLOPES, *_LATTICES])
    if directions is None and thresholds is None:
        layers = _hidden_layers(problem, activation, growing_sizes(max_units))
        problem.tol = problem.tol or max(1e-6 * problem.oscillation, 1e-13 * problem.norm)
    elif activation in _LATTICES:
        raise ParameterError(f"{activation} units have no directions or thresholds. Size them by tol or max_units.")
    else:
        shape = whole("directions", 1 if problem.n == 1 else directions), whole("thresholds", thresholds, 2)
        check_units(math.prod(shape))
        layers = iter([ridge_layer(problem, *shape, _SLOPES[activation])])

    def fitted(first: Layer) -> OneLayer:
        points = fitting_points(problem, max(256, _POINTS_PER_UNIT * len(first[1])), _chebyshev)
        damping = 1e-6 if activation == "step" else _DAMPING  # some steps are exactly alike on the points
        return OneLayer(problem, activation, first, solve_output(problem, activation, first, points, damping))

    return first_good(map(fitted, layers), problem)
