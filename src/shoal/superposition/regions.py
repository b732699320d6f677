"""Decision regions from one hidden layer: approximate a function that is 1 on a set and 0 a margin away from it."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from shoal.common.arrays import Array
from shoal.common.errors import DataError
from shoal.common.parameters import number
from shoal.superposition.domain import Box, Target
from shoal.superposition.network import first_good, warn_if_unreached
from shoal.superposition.ridges import (
    DEFAULT_UNITS,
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
        directions = max(1, ridge_shape(box.n, size // 2)[0])  # a sharp edge wants twice the usual thresholds
        first = ridge_layer(problem, directions, size // directions, _SLOPE)
        points = _even_points(problem, max(10_000, 4 * size))
        network = Region(problem, "logistic", first, solve_output(problem, "logistic", first, points, _DAMPING))
        network.members = members
        return network

    network = first_good(map(fitted, sizes), problem)
    warn_if_unreached(network)
    return network
