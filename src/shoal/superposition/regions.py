"""Decision regions from one hidden layer: a set with a margin around it, or a partition into classes."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from shoal.common.arrays import Array
from shoal.common.errors import DataError, count
from shoal.common.parameters import number, seed_from
from shoal.superposition.domain import Box, Target
from shoal.superposition.network import Trial, first_good, warn_if_unreached
from shoal.superposition.ridges import (
    DEFAULT_UNITS,
    Layer,
    OneLayer,
    fitting_points,
    growing_sizes,
    ridge_layer,
    ridge_shape,
    solve_output,
)
from shoal.superposition.smoothness import Problem

_TOL = 0.45  # anything under ½ would do; the rest allows for the points that were not measured
_SLOPE, _DAMPING = 2.0, 1e-7
_COUNTED, _MOST_CLASSES = 20_000, 100


class Region(OneLayer):
    title = "A decision region from one hidden layer"
    note = (
        "While the error is under ½, `contains` is right on the set, and wherever the distance to it is at least "
        "the margin. Nothing is promised in between."
    )
    remedy = "Raise margin or max_units."
    n_random = 20_000
    members: Array | None = None  # a set given as points, which random ones would miss

    def contains(self, *points: Any) -> Any:
        return self(*points) >= 0.5

    def _hard_points(self, rng: np.random.Generator, size: int) -> Array:
        usual = super()._hard_points(rng, size)
        return usual if self.members is None else np.vstack([usual, self.members])


class _Nearness(Target):
    """max(0, 1 − distance / margin)."""

    margin: float

    def __call__(self, unit: Array) -> Array:
        return 1 - super().__call__(unit).clip(0, self.margin) / self.margin


def _even_points(problem: Problem, size: int) -> Array:
    """Random points must include the faces, as a grid does, or the fit swings wildly in the corners."""
    overhang = 0.1 * (problem.n > 2)
    return fitting_points(problem, size, lambda share: (share + overhang * (2 * share - 1)).clip(0, 1))


def _check_distances(distances: Array, margin: float) -> None:
    if np.unique(distances).tolist() == [0, 1]:
        raise DataError(
            "region gave only 0 and 1, like a test of membership. It must give the distance to the set, as "
            "np.hypot(x, y) - 1 does for a disc; or give the set's points."
        )
    if distances.min(axis=0).max() >= margin / 2:
        raise DataError(
            "No sampled point is near the region. Check that the distance is zero on it; if it is tiny, raise "
            "margin or give its points."
        )


def decision_region(
    region: Any, bounds: Any, margin: float, *, max_units: int = DEFAULT_UNITS, random_state: Any = 0
) -> Region:
    """A network whose `contains` is true on a closed set, and false at `margin` or more from it.

    `region` is a function that gives the distance to the set (zero or less inside it), or rows of the set's points.
    """
    box, sizes = Box(bounds), growing_sizes(max_units)
    members = None if callable(region) else box.read([region])[0]
    if members is not None:
        if not len(members):
            raise DataError("region has no points. Give at least one, or a function that gives the distance.")
        tree = KDTree(box.place(members))

        def region(rows: Array) -> Array:
            return tree.query(rows)[0]

    target = _Nearness(region, box)
    target.margin = number("margin", margin)
    problem = Problem(target, _TOL, None, random_state)
    if members is None:
        _check_distances(Target(region, box)(_even_points(problem, 10_000)), target.margin)

    def fitted(size: int) -> Region:
        network = Region(problem, "logistic", *_sharp_layers(problem, size))
        network.members = members
        return network

    network = first_good(map(fitted, sizes), problem)
    warn_if_unreached(network)
    return network


def _sharp_layers(problem: Problem, size: int) -> tuple[Layer, Layer]:
    directions = max(1, ridge_shape(problem.n, size // 2)[0])  # a sharp edge wants twice the usual thresholds
    first = ridge_layer(problem, directions, size // directions, _SLOPE)
    return first, solve_output(problem, "logistic", first, _even_points(problem, max(10_000, 4 * size)), _DAMPING)


class _Indicators(Target):
    """For each class, 1 where f gives it and 0 elsewhere."""

    def __init__(self, function: Any, box: Box, seed: int) -> None:
        super().__init__(function, box)
        if self.n_outputs > 1:
            raise DataError(f"f gave {self.n_outputs} values for a point. It must give one: the number of its class.")
        self._labels = Target(function, box)
        self.classes = np.unique(self._labels(np.random.default_rng([seed, 4]).random((_COUNTED, box.n))))
        if not 2 <= len(self.classes) <= _MOST_CLASSES:
            raise DataError(
                f"f gave {count(len(self.classes), 'different value')}, and a partition has 2 to {_MOST_CLASSES} "
                "classes. Check f and the bounds; for a continuous function, use approximate."
            )
        self.n_outputs = len(self.classes)

    def __call__(self, unit: Array) -> Array:
        return (self._labels(unit) == self.classes).astype(float)


class Partition(OneLayer):
    """It has an output for each of `classes`. Its `error` is the share of the box that `classify` gets wrong."""

    title = "A partition into classes from one hidden layer"
    note = "The largest output names the class. The wrong points lie along the borders, where f jumps."
    remedy = "That is the share of the box that is classified wrongly. Raise tol or max_units."
    target: _Indicators

    @property
    def classes(self) -> Array:
        found = self.target.classes
        return found.astype(int) if (found == found.round()).all() and abs(found).max() < 2**53 else found

    def classify(self, *points: Any) -> Any:
        return self.classes[self(*points).argmax(axis=-1)]

    def _measure(self, problem: Problem) -> Trial:
        points = np.random.default_rng([problem.seed, 1]).random((_COUNTED, problem.n))
        outputs, truth = self._in_blocks(points), problem.recall(points)
        self.error = 1 - float(truth[np.arange(_COUNTED), outputs.argmax(axis=1)].mean())
        self.rms, self.n_checked = float(np.sqrt(np.mean((outputs - truth) ** 2))), _COUNTED
        return Trial(self.size, self.error, self.rms)

    def _describe_error(self) -> str:
        return f"{self.error:.3g}, the share of {self.n_checked:,} separate points that get the wrong class"


def partition(
    f: Any, bounds: Any, tol: float = 0.05, *, max_units: int = DEFAULT_UNITS, random_state: Any = 0
) -> Partition:
    """A network whose `classify` agrees with f on all but a share `tol` of the box.

    `f` gives the number of each point's class, and is called as by `approximate`.
    """
    seed, sizes = seed_from(random_state), growing_sizes(max_units)
    problem = Problem(_Indicators(f, Box(bounds), seed), number("tol", tol, high=1), None, seed)
    network = first_good((Partition(problem, "logistic", *_sharp_layers(problem, size)) for size in sizes), problem)
    warn_if_unreached(network)
    return network
