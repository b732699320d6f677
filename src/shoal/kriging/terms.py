"""The functions of the standardized inputs that a surface is a weighted sum of. The first is always a constant."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.core.distances import half_squares
from shoal.core.graph import Node, affine, join
from shoal.core.scaling import is_varied
from shoal.kriging.kernel import NEARLY_ONE, Kernel, squares_between, tiles_of_squares


@dataclass(frozen=True, eq=False)
class RadialTerms:
    """Each of the kernel's coordinates, for the trend, and then each unit's activity."""

    kernel: Kernel
    centres: Array

    @cached_property
    def points(self) -> Array:
        return self.kernel.points(self.centres)

    def values(self, scaled: Array) -> Array:
        points = self.kernel.points(scaled)
        return np.hstack([np.ones((len(points), 1)), points, self.kernel.radial.between(points, self.points)])

    def sums(self, scaled: Array, heights: Array) -> Array:
        """values @ heightsᵀ, without holding the values."""
        points, cut = self.kernel.points(scaled), 1 + scaled.shape[1]
        total = heights[:, 0] + points @ heights[:, 1:cut].T
        for rows, squares in tiles_of_squares(points, self.points):
            total[rows] += sum(basis @ heights[:, cut:].T for basis in self.kernel.bases(squares).values())
        return total

    def gradient(self, scaled: Array, blame: Array) -> Array:
        """Of Σ blame × values, row by row."""
        kernel, n_inputs = self.kernel, scaled.shape[1]
        squares = squares_between(points := kernel.points(scaled), self.points)
        pulls = blame[:, 1 + n_inputs :] * kernel.slopes(squares, kernel.bases(squares))
        by_points = blame[:, 1 : 1 + n_inputs] + pulls @ self.points - pulls.sum(axis=1, keepdims=True) * points
        return by_points * kernel.point_slopes(scaled)

    def activity_graph(self, scaled: Node) -> Any:
        point, nearly = self.kernel.points(scaled), NEARLY_ONE[np.float64]
        cross = affine(np.column_stack([2 * nearly * half_squares(self.points), -2 * self.points]), point)
        return self.kernel.activities(np.maximum(cross + (point * point).reduced("sum") * nearly, 0))

    def graph(self, scaled: Node, heights: Array) -> Any:
        trend, units = np.hsplit(heights, [1 + scaled.size])
        return affine(trend, self.kernel.points(scaled)) + self.activity_graph(scaled) @ units.T

    def __str__(self) -> str:
        return "kernel network (Gaussian process)"


@dataclass(frozen=True, eq=False)
class QuadraticTerms:
    """Each input, and then the products of these `pairs` of inputs."""

    pairs: Indices  # 2 × products

    @classmethod
    def of(cls, scaled: Array) -> "QuadraticTerms":
        """The square of a two-valued input would be nothing new."""
        first, second = pairs = np.array(np.triu_indices(scaled.shape[1]))
        return cls(pairs[:, (first != second) | is_varied(scaled)[first]])

    def values(self, scaled: Array) -> Array:
        return np.hstack([np.ones((len(scaled), 1)), scaled, scaled[:, self.pairs[0]] * scaled[:, self.pairs[1]]])

    def sums(self, scaled: Array, heights: Array) -> Array:
        return self.values(scaled) @ heights.T

    def gradient(self, scaled: Array, blame: Array) -> Array:
        axes, products = np.eye(scaled.shape[1]), blame[:, 1 + scaled.shape[1] :]
        by_products = sum((products * scaled[:, other]) @ axes[own] for own, other in (self.pairs, self.pairs[::-1]))
        return blame[:, 1 : 1 + len(axes)] + by_products

    def graph(self, scaled: Node, heights: Array) -> Any:
        products = [scaled[self.pairs[0]] * scaled[self.pairs[1]]] if self.pairs.size else []
        return affine(heights, join([scaled, *products]))

    def __str__(self) -> str:
        return "quadratic response surface"
