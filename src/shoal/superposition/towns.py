"""The geometry that Kolmogorov's and Sprecher's constructions share. None of it depends on f.

In a round with M cells to a side, family q sees a coordinate x as t = x·M + lead(q)·gap. The whole part j of t is
its town, unless the rest exceeds 1 − gap. The families' gaps do not overlap, so a point of n coordinates misses at
most n families. The inner functions send each cube of towns to a plateau of its own, which stands for the point j / M.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError
from shoal.common.parameters import number, whole

Cube = tuple[int, ...]


class Towns(NamedTuple):
    """One round. Its outer functions are sums of trapezoids: a `plateau` wide on top, with a `ramp` on each side."""

    cells: int
    gap: Fraction
    plateau: Fraction = Fraction(0)
    ramp: Fraction = Fraction(0)

    def locate(self, x: Array, lead: int) -> tuple[Indices, Array]:
        """The town of each float, and how far across the following gap it lies: zero within the town."""
        gap, guard = float(self.gap), 4 * self.cells * np.finfo(float).eps  # rounding must not push j / M into a gap
        t = x * self.cells
        t += lead * gap + guard
        town = t.astype(np.intp)
        t -= town
        t -= 1 - gap + 2 * guard
        t /= gap
        return town, t.clip(0, 1, out=t)

    def in_gaps(self, rng: np.random.Generator, leads: range, near: Array) -> list[Fraction]:
        """A point close to `near` with each coordinate in the gap of another family.

        Often it is barely in the gap, and so in the gaps of later rounds too.
        """
        across = Fraction(10 ** -rng.uniform(0, rng.choice([2, 12])))
        across = across if rng.random() < 0.5 else 1 - across
        towns = [min(int(Fraction(x) * self.cells), self.cells - 1) for x in near]
        families = zip(towns, rng.permutation(leads).tolist(), strict=False)
        return [(town + 1 - (lead + across) * self.gap) / self.cells for town, lead in families]


@dataclass(eq=False)
class Layout:
    """The towns of every round."""

    n: int
    depths: tuple[int, ...]
    leads: range  # one for each family
    rounds: list[Towns]


class Scheme(Layout, ABC):
    """A layout with inner functions, in exact arithmetic. Rounds r, variables p and families q count from 0."""

    @abstractmethod
    def level(self, r: int, p: int, q: int, town: int) -> Fraction:
        """What a town adds to the start of its cube's plateau."""

    def cubes_near(self, r: int, q: int, y: Fraction) -> Iterable[Cube]:
        """At least those cubes whose trapezoid may cover y, found without a table."""
        raise NotImplementedError

    def inner(self, r: int, p: int, q: int, x: Fraction) -> Fraction:
        """Flat on the towns of round r, and linear across its gaps. A network uses that of its last round."""
        cells, gap, *_ = self.rounds[r]
        # In whole numbers, which are several times faster than fractions.
        scale = x.denominator * gap.denominator
        width = gap.numerator * x.denominator
        town, rest = divmod(x.numerator * gap.denominator * cells + self.leads[q] * width, scale)
        level = self.level(r, p, q, town)
        if rest <= scale - width:
            return level
        return level + (self.level(r, p, q, town + 1) - level) * Fraction(rest - scale + width, width)

    def levels(self, r: int, p: int, q: int) -> Array:
        return np.array([float(self.level(r, p, q, town)) for town in range(self.rounds[r].cells + 1)])

    def starts(self, r: int, q: int) -> Array:
        """Where each cube's plateau starts, in float64, in the order of `domain.grid`."""
        return reduce(np.add.outer, [self.levels(r, p, q) for p in range(self.n)]).ravel()


def checked_depths(depths: Any, shallowest: int, deepest: int) -> tuple[int, ...]:
    given = tuple(depths) if np.iterable(depths) else (depths,)
    checked = tuple(whole("Each of depths", depth, shallowest) for depth in given)
    if not checked or list(checked) != sorted(set(checked)):
        raise ParameterError(f"depths must increase, as in {shallowest, shallowest + 1}, not {depths!r}.")
    if checked[-1] > deepest:
        raise ParameterError(f"Depth {checked[-1]} has more than 1e+{deepest} cells to a side. Use smaller depths.")
    return checked


def checked_weight(weight: Any, n: int) -> float:
    """The share of the remaining error that each family takes on. Above 1 / (n + 1), a round need not contract."""
    if weight is not None and number("weight", weight) > 1 / (n + 1):
        raise ParameterError(f"weight must be at most 1/{n + 1} for {n} variables, not {weight!r}.")
    return 1 / (n + 1) if weight is None else float(weight)
