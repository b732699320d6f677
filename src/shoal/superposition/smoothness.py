"""How fast a function varies, and what that means for the size of a network."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.parameters import number, seed_from, whole
from shoal.superposition.domain import Box, Target, floats, grid

_FINEST = 1e-12  # as a share of a side: below this, differences of floats are mostly rounding
_PAIRS, _KEPT = 1024, 16


def scattered(rng: np.random.Generator, size: int, n: int) -> Array:
    """Points of the unit cube that crowd toward its faces, some of them on a face, an edge or a corner."""
    return (0.5 + 0.52 * np.cos(np.pi * rng.random((size, n)))).clip(0, 1)


def _largest_change(target: Target, reach: Array, seed: int) -> float:
    """max |f(a) − f(b)| over |a − b| ≤ reach. Following the best pairs down from a wide reach finds cusps and jumps."""
    rng, n, reach = np.random.default_rng(seed), target.n, reach.clip(_FINEST, 1)
    levels = max(0, math.ceil(math.log(0.05 / reach.max(), 4)))
    stages = [(4.0**level, 4.0**level) for level in range(levels, -1, -1)] + [(1, 4.0**-level) for level in range(1, 8)]
    starts, moves, largest = np.empty((0, n)), np.empty((0, n)), 0.0
    for stage, (widening, spread) in enumerate(stages):
        if stage == levels or stage < min(levels, 3):  # look everywhere again: the steepest place depends on the reach
            starts = np.vstack([starts, rng.random((_PAIRS, n)), scattered(rng, _PAIRS, n)])
            lengths = np.minimum(1, 2 * rng.random((2 * _PAIRS, n)))
            moves = np.vstack([moves, rng.choice([-1.0, 1.0], lengths.shape) * lengths])
        ends = (starts + widening * reach * moves).clip(0, 1)
        first, last = target(starts), target(ends)
        changes = np.abs(first - last).max(axis=1)
        largest = max(largest, changes.max()) if widening == 1 else 0.0
        best = np.argsort(changes)[-_KEPT:]
        if widening > 1:  # at a wide reach, a steep slope elsewhere hides a cusp; its bend gives it away
            bends = np.abs(first / 2 + last / 2 - target((starts + ends) / 2)).max(axis=1)
            best[: _KEPT // 2] = np.argsort(bends)[-_KEPT // 2 :]
        best = best.repeat(_PAIRS // _KEPT)
        along = rng.random((_PAIRS, 1)) * (widening > 1) * widening * reach * moves[best]
        nudges = spread * reach * rng.uniform(-1, 1, (_PAIRS, n)) * (rng.random((_PAIRS, n)) < 0.5)
        # Half of the pairs turn around, so that either end can settle on a cusp.
        turned = (rng.random((_PAIRS, 1)) < 0.5) & (widening == 1)
        starts = (np.where(turned, ends[best], starts[best]) + along + nudges).clip(0, 1)
        veers = 2 * rng.standard_normal((_PAIRS, n)) * rng.random((_PAIRS, n)) ** 4
        moves = (np.where(turned, -1, 1) * moves[best] + veers).clip(-1, 1)
    return float(largest)


def modulus_of_continuity(f: Any, bounds: Any, h: Any, *, random_state: Any = 0) -> Any:
    """ω(h): the most that f changes when no variable changes by more than h, for a number h or an array of them.

    It is the largest change that a search over sampled pairs finds, so the true value may be larger.
    """
    target, seed, steps = Target(f, Box(bounds)), seed_from(random_state), floats("h", h)
    distinct, places = np.unique(steps.ravel(), return_inverse=True)
    for step in distinct:
        number("h", float(step), closed=True)
        if 0 < step < _FINEST * target.box.sides.max():
            raise ParameterError(f"h={step:g} is too small for float64: the least is {_FINEST:g} of the longest side.")
    found = [_largest_change(target, step / target.box.sides, seed) if step else 0.0 for step in distinct]
    return np.maximum.accumulate(found)[places].reshape(steps.shape)[()]


class Problem:
    """What to approximate, how well, and what the bounds need to know of it."""

    def __init__(self, target: Target, tol: Any, modulus: Any, random_state: Any) -> None:
        if modulus is not None and not callable(modulus):
            raise ParameterError(f"modulus must be a function of h, such as lambda h: 2 * h, not {modulus!r}.")
        self.target, self.n, self.given_modulus = target, target.n, modulus
        self.tol = None if tol is None else number("tol", tol)
        self.seed = seed_from(random_state)
        self._last = np.empty(0), np.empty(0)

    def recall(self, unit: Array) -> Array:
        """f at points that each network of a growing series is checked on. f may be slow."""
        if not np.array_equal(unit, self._last[0]):
            self._last = unit, self.target(unit)
        return self._last[1]

    def modulus(self, share: float) -> float:
        """ω for a step of `share` of each side."""
        if self.given_modulus is None:
            return _largest_change(self.target, np.full(self.n, share), self.seed)
        step = share * float(self.target.box.sides.max())
        return number(f"modulus({step:g})", self.given_modulus(step), closed=True)

    @cached_property
    def _extremes(self) -> tuple[Array, Array]:
        cells = 2 * int(4096 ** (1 / self.n) / 2)
        points = scattered(np.random.default_rng(self.seed), 2048, self.n)
        values = self.target(np.vstack([points, grid(cells, self.n)]) if self.n <= 6 else points)
        unseen = 0.0 if self.given_modulus is None else self.modulus(0.5 / cells if self.n <= 6 else 1)
        return values.min(axis=0) - unseen, values.max(axis=0) + unseen

    @property
    def norm(self) -> float:
        """max |f|."""
        return float(np.abs(self._extremes).max())

    @property
    def oscillation(self) -> float:
        """max f − min f."""
        return float(np.ptp(self._extremes, axis=0).max())

    def least_size(self, bound: Callable[[int], float], smallest: int) -> int:
        """The least size whose `bound` meets `tol`, to within 1%."""
        tol, sizes = self.tol or 0.0, np.unique(np.geomspace(smallest, 1 / _FINEST, 3000).round()).astype(int).tolist()
        place = bisect_left(sizes, True, key=lambda size: bound(size) <= tol)
        if place == len(sizes):
            raise ParameterError(
                f"No size guarantees tol={tol:g}: at the finest step, the bound is still {bound(sizes[-1]):.3g}. "
                "Either f jumps or tol is too small. Raise tol, or give the size yourself."
            )
        return sizes[place]


def vitushkin_characteristic(n: int, derivatives: int = 0, holder: float = 1.0) -> float:
    """χ = (r + α) / n, for functions of n variables whose r-th derivatives are Hölder with exponent α ≤ 1.

    Some functions of such a class are no superposition of functions from classes with a larger χ and r + α ≥ 1.
    """
    if number("holder", holder) > 1:
        raise ParameterError(f"holder is an exponent of at most 1, not {holder!r}. Count the rest in derivatives.")
    return (whole("derivatives", derivatives, 0) + holder) / whole("n", n)


def size_estimate(
    tol: float, n: int, derivatives: int = 0, holder: float = 1.0, *, size: int = 1, error: float = 1.0
) -> float:
    """The parameters needed for `tol` if the error falls as parameters^−χ. An order of magnitude, not a guarantee.

    Give the `size` and `error` of a network that you have, to fix the constant.
    """
    exponent = math.log(number("error", error) / number("tol", tol)) / vitushkin_characteristic(n, derivatives, holder)
    return whole("size", size) * math.exp(exponent) if exponent < 700 else math.inf
