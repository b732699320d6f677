"""The covariance of a Gaussian process.

Each standardized input x becomes z = (x + bend × bow(x)) / width, so a function may change faster at one end of its
range than at the other. With r = ‖z − z′‖, the covariance is a weighted sum of

    exp(−r²/2)                         the Gaussian, for the smoothest functions
    (1 + √5 r + 5r²/3) exp(−√5 r)      Matérn's, for those with two derivatives
    exp(−r)                            the exponential, for rough ones
    z · z′                             for a trend

A row's covariance with itself has the noise added, divided by the row's weight.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.core.distances import half_squares

PARTS = GAUSSIAN, MATERN, EXPONENTIAL, LINEAR, NOISE = range(5)
NEARLY_ONE = {kind: 1 - 8 * float(np.finfo(kind).eps) for kind in (np.float32, np.float64)}
_KNEE = 2.5


@dataclass(frozen=True, eq=False)
class Kernel:
    widths: Array
    bends: Array  # between −1 and 1
    variances: Array  # of the PARTS

    def points(self, scaled: Any) -> Any:
        """z, as an array or a graph."""
        return (scaled + self.bends * bow(scaled) if self.bends.any() else scaled) / self.widths

    def point_slopes(self, scaled: Array) -> Array:
        return (1 + self.bends * scaled / np.hypot(scaled, _KNEE)) / self.widths

    def bases(self, squares: Any) -> dict[int, Any]:
        """Each radial part that has any variance, from r² as an array or a graph."""
        gaussian, matern, exponential = self.variances[:LINEAR].tolist()
        distances = np.sqrt(squares) if matern or exponential else squares
        bases = {GAUSSIAN: gaussian * np.exp(-0.5 * squares)} if gaussian else {}
        if matern:
            steps = -(5**0.5) * distances
            bases[MATERN] = (1 - steps + (5 / 3) * squares) * np.exp(steps) * matern
        return bases | ({EXPONENTIAL: exponential * np.exp(-1 * distances)} if exponential else {})

    def activities(self, squares: Any) -> Any:
        first, *others = self.bases(squares).values()
        return sum(others, first)

    def slopes(self, squares: Array, bases: dict[int, Array]) -> Any:
        """The derivative of the activities by −r²/2. The exponential's peak counts as flat."""
        distances, slopes = np.sqrt(squares), bases.get(GAUSSIAN, 0.0)
        if MATERN in bases:
            rise = 1 + 5**0.5 * distances
            slopes = slopes + bases[MATERN] * rise / (0.6 * rise + squares)
        if EXPONENTIAL in bases:
            slopes = slopes + bases[EXPONENTIAL] * distances / (squares + 1e-30)
        return slopes

    @property
    def peak(self) -> float:
        """The activity at a unit's centre."""
        return float(self.variances[:LINEAR].sum())

    @property
    def noise(self) -> float:
        return float(self.variances[NOISE])

    def with_noise(self, noise: float) -> "Kernel":
        return replace(self, variances=np.append(self.variances[:NOISE], noise))

    def between(self, points: Array, centres: Array) -> Array:
        """Rows × centres, both as `points`."""
        covariance = np.empty((len(points), len(centres)), points.dtype)
        for rows, squares in tiles_of_squares(points, centres):
            covariance[rows] = self.activities(squares)
        if self.variances[LINEAR]:
            covariance += self.variances[LINEAR] * points @ centres.T
        return covariance

    @property
    def radial(self) -> "Kernel":
        """Without the trend."""
        return replace(self, variances=self.variances * (np.array(PARTS) != LINEAR))


def bow(scaled: Any) -> Any:
    """A parabola among the rows, and straight far from them."""
    return np.sqrt(scaled * scaled + _KNEE**2) - _KNEE


def squares_between(points: Array, centres: Array) -> Array:
    """Squared distances, points × centres."""
    return next(tiles_of_squares(points, centres, max(len(points), 1)))[1]


def tiles_of_squares(points: Array, centres: Array, step: int = 0) -> Iterator[tuple[slice, Array]]:
    """For `step` points at a time, or as many as fit the cache, and each tile in one product.

    Squared distances lose digits near 0, and a root would magnify that. So what is within rounding of 0 is 0.
    """
    shrunk, ones = 2 * NEARLY_ONE[points.dtype.type], np.ones(max(len(points), len(centres)), points.dtype)
    left = np.column_stack([points, shrunk * half_squares(points), ones[: len(points)]])
    right = np.vstack([-2 * centres.T, ones[: len(centres)], shrunk * half_squares(centres)])
    for first in range(0, max(len(points), 1), step := step or max(2**14 // len(centres), 16)):
        squares = left[first : first + step] @ right
        yield slice(first, first + step), squares.clip(0, np.inf, out=squares)
