"""The outer iteration, which turns a scheme of inner functions into Hecht-Nielsen's network Σ_q χ_q(ξ_q(x)).

Each round adds to χ_q a trapezoid for every cube, as high as `weight` times the error left at the cube's grid point.
"""

from abc import abstractmethod
from fractions import Fraction
from functools import reduce
from itertools import cycle
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import whole
from shoal.superposition.domain import as_rationals, floats, grid
from shoal.superposition.limits import MOST_CELLS, memory, refuse_above
from shoal.superposition.network import Approximation
from shoal.superposition.smoothness import Problem, scattered
from shoal.superposition.towns import Cube, Layout, Scheme

_MOST_REMEMBERED = 200_000


class OnTowns(Approximation):
    in_rounds = True

    def __init__(self, problem: Problem, layout: Layout, weight: float) -> None:
        super().__init__(problem)
        self.layout, self.weight, self.depths = layout, weight, layout.depths
        self.hidden = (len(layout.leads),)
        self.size = sum((towns.cells + 1) ** layout.n for towns in layout.rounds)

    def _hard_points(self, rng: np.random.Generator, size: int) -> Array:
        """Points in gaps, and points of the first grid, which all families hit. Half are where |f| is largest."""
        layout, size = self.layout, min(size, 400)
        near = scattered(rng, 4000, layout.n)
        largest = near[np.argsort(np.abs(self.target(near)).max(axis=1))[::-1]]
        near = np.vstack([largest[: size // 2], near[: size // 2]])
        cells, rounds = layout.rounds[0].cells, cycle(layout.rounds[:1] + layout.rounds)
        on_grid = np.rint(near[::8] * cells).astype(int).astype(object) * Fraction(1, cells)
        in_gaps = [next(rounds).in_gaps(rng, layout.leads, point) for point in near]
        return np.vstack([np.array(in_gaps, object), on_grid]).astype(object if self.exact else float)


class Superposition(OnTowns):
    """A true superposition: hidden values that do not depend on f, and an output made from them alone."""

    has_curves = True

    def __init__(self, problem: Problem, scheme: Scheme, weight: float) -> None:
        super().__init__(problem, scheme, weight)
        self.scheme = scheme

    @abstractmethod
    def _hidden(self, unit: Array) -> Array:
        """Rows × families."""

    @abstractmethod
    def _output(self, hidden: Array) -> Array:
        """Rows × outputs."""

    def _evaluate(self, unit: Array) -> Array:
        return self._output(self._hidden(unit))

    def hidden_values(self, *points: Any) -> Array:
        """ξ_q at each point, with the families along the last axis: fractions if `exact`, else floats."""
        unit, shape = self.target.box.read(points, exact=self.exact)
        return self._hidden(unit).reshape(*shape, *self.hidden)

    def output(self, hidden_values: Any) -> Any:
        """Σ_q χ_q(ξ_q), from the hidden values alone."""
        values = floats("hidden_values", hidden_values)
        if values.shape[-1:] != self.hidden or not np.isfinite(values).all():
            raise DataError(f"hidden_values must be rows of {self.hidden[0]} finite numbers, as hidden_values() gives.")
        if self.exact:
            values = np.asarray(hidden_values, object)
            if any(isinstance(value, float) for value in values.flat):
                raise DataError("Floats cannot separate this network's cells. Pass the hidden values as fractions.")
            values = as_rationals(values)
        return self._shaped(self._output(values.reshape(-1, *self.hidden)), values.shape[:-1])

    def inner_curve(self, variable: int, family: int) -> tuple[Array, Array]:
        """Points of the curve on the edge from a variable to a hidden unit."""
        p, q = checked_place("variable", variable, self.scheme.n), checked_place("family", family, self.hidden[0])
        last, box = len(self.depths) - 1, self.target.box
        values = [float(self.scheme.inner(last, p, q, Fraction(step, 499))) for step in range(500)]
        return np.linspace(box.low[p], box.high[p], 500), np.array(values)

    def outer_curve(self, family: int, output: int = 0) -> tuple[Array, Array]:
        """The breakpoints of the first round of χ_q, for drawing. Even sampling would miss its plateaus."""
        q, towns = checked_place("family", family, self.hidden[0]), self.scheme.rounds[0]
        check_table(towns.cells, self.scheme.n, f"Drawing depth {self.depths[0]}", "Start from a smaller depth.")
        values = self.target(grid(towns.cells, self.scheme.n))[
            :, checked_place("output", output, self.target.n_outputs)
        ]
        starts = self.scheme.starts(0, q)
        order = np.argsort(starts)
        corners = np.array([-towns.ramp, 0, towns.plateau, towns.plateau + towns.ramp], float)
        return np.add.outer(starts[order], corners).ravel(), np.outer(self.weight * values[order], [0, 1, 1, 0]).ravel()


def checked_place(name: str, value: Any, size: int) -> int:
    if whole(name, value, 0) >= size:
        raise ParameterError(f"{name} must be from 0 to {size - 1}, not {value}.")
    return int(value)


def check_table(side: int, n: int, subject: str, remedy: str) -> None:
    cells = (side + 1) ** n
    refuse_above(MOST_CELLS, cells, subject, "cells in each table", remedy, cost=memory(2 * cells))


class Tabled(Superposition):
    """In float64, with a sorted table of plateaus for each round and family."""

    _block = 2**17

    def __init__(self, problem: Problem, scheme: Scheme, weight: float) -> None:
        super().__init__(problem, scheme, weight)
        families = range(len(scheme.leads))
        self._levels = [[scheme.levels(-1, p, q) for p in range(scheme.n)] for q in families]
        self._tables: list[list[tuple[Array, Array]]] = []
        for r, towns in enumerate(scheme.rounds):
            points = grid(towns.cells, scheme.n)
            heights = weight * (self.target(points) - (self._in_blocks(points) if r else 0))
            self._tables.append([self._table(r, q, heights) for q in families])

    def _table(self, r: int, q: int, heights: Array) -> tuple[Array, Array]:
        starts, towns = self.scheme.starts(r, q), self.scheme.rounds[r]
        order = np.argsort(starts)
        starts = starts[order]
        if np.diff(starts).min() < towns.plateau + 2 * towns.ramp or towns.ramp < 4 * np.spacing(starts[-1]):
            raise ParameterError(
                f"At depth {self.depths[r]}, float64 tables cannot keep these cells apart. Use another depth or base."
            )
        return starts, heights[order]

    def _hidden(self, unit: Array) -> Array:
        columns, hidden = unit.T.copy(), np.zeros((*self.hidden, len(unit)))
        for total, lead, family in zip(hidden, self.scheme.leads, self._levels, strict=True):
            # Within a cube this repeats the sum in `Scheme.starts` to the last bit.
            for x, levels in zip(columns, family, strict=True):
                town, across = self.scheme.rounds[-1].locate(x, lead)
                total += levels[town] + np.diff(levels, append=levels[-1])[town] * across
        return hidden.T

    def _output(self, hidden: Array) -> Array:
        total = np.zeros((len(hidden), self.target.n_outputs))
        for q, column in enumerate(hidden.T):
            order = np.argsort(column)  # sorted queries walk through a table instead of jumping about in it
            y, values = column[order], np.zeros_like(total)
            for towns, tables in zip(self.scheme.rounds, self._tables, strict=False):
                (starts, heights), plateau, ramp = tables[q], float(towns.plateau), float(towns.ramp)
                cube = np.searchsorted(starts[1:], y + ramp, "right")
                offset = y - starts[cube]
                values += heights[cube] * (1 + np.minimum(offset, plateau - offset) / ramp).clip(0, 1)[:, None]
            total[order] += values
        return total


class OnDemand(Superposition):
    """In exact arithmetic. No table could hold the plateaus, so each is found, and f called, when first needed."""

    exact = True

    def __init__(self, problem: Problem, scheme: Scheme, weight: float) -> None:
        super().__init__(problem, scheme, weight)
        self.n_random = 160 if len(scheme.rounds) <= 4 else 64
        self._heights: dict[tuple[int, Cube], Array] = {}

    def _hidden(self, unit: Array) -> Array:
        return np.array([self._sums(point) for point in as_rationals(unit)], object).reshape(-1, *self.hidden)

    def _output(self, hidden: Array) -> Array:
        return np.reshape([self._total(len(self.depths), row) for row in hidden], (-1, self.target.n_outputs))

    def _sums(self, point: Any) -> list[Fraction]:
        inner, last = self.scheme.inner, len(self.depths) - 1
        return [_sum([inner(last, p, q, x) for p, x in enumerate(point)]) for q in range(self.hidden[0])]

    def _total(self, n_rounds: int, hidden: Any) -> Array:
        scheme, total = self.scheme, np.zeros(self.target.n_outputs)
        for r, towns in enumerate(scheme.rounds[:n_rounds]):
            for q, y in enumerate(hidden):
                for cube in scheme.cubes_near(r, q, y):
                    offset = y - _sum([scheme.level(r, p, q, town) for p, town in enumerate(cube)])
                    beyond = 0 if 0 <= offset <= towns.plateau else max(-offset, offset - towns.plateau)
                    if beyond < towns.ramp:
                        total += (float(1 - beyond / towns.ramp) if beyond else 1) * self._height(r, cube)
        return total

    def _height(self, r: int, cube: Cube) -> Array:
        if (height := self._heights.get((r, cube))) is None:
            point = [Fraction(town, self.scheme.rounds[r].cells) for town in cube]
            reached = self._total(r, self._sums(point)) if r else 0
            if len(self._heights) >= _MOST_REMEMBERED:
                self._heights.clear()
            height = self._heights[r, cube] = self.weight * (self.target(np.array([point], float))[0] - reached)
        return height


def _sum(terms: list[Fraction]) -> Fraction:
    return reduce(Fraction.__add__, terms)
