"""Kolmogorov's construction of 1957, in exact arithmetic."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any

from shoal.common.errors import ParameterError
from shoal.common.parameters import whole
from shoal.superposition.limits import amount, refuse_above
from shoal.superposition.network import first_good
from shoal.superposition.outer import OnDemand
from shoal.superposition.smoothness import Problem
from shoal.superposition.towns import Cube, Scheme, Towns, checked_weight

_MOST_ROUNDS = {2: 6, 3: 3}
_DEEPEST_START = 4


class KolmogorovScheme(Scheme):
    """At depth k there are N = (9n)^k cells. A cube's plateau starts at a multiple of a spacing s, and the last n
    digits of that multiple in base N + 1 are the cube's towns."""

    def __init__(self, n: int, depths: tuple[int, ...]) -> None:
        super().__init__(n, depths, range(1, 2 * n + 2), [])
        self.units: list[Fraction] = []
        self.spacings: list[Fraction] = []
        for depth in depths:
            cells = (9 * n) ** depth
            self.units.append(min([Fraction(1, cells), *(last / (16 * n) for last in self.spacings[-1:])]))
            self.spacings.append(self.units[-1] / (cells + 1) ** n)
            self.rounds.append(Towns(cells, Fraction(1, 3 * n), self.spacings[-1] / 4, self.spacings[-1] / 4))

    @lru_cache(2**15)  # noqa: B019  (schemes are small, and the cache is bounded)
    def level(self, r: int, p: int, q: int, town: int) -> Fraction:
        cells, unit = self.rounds[r].cells, self.units[r]
        before = self.inner(r - 1, p, q, Fraction(town, cells)) if r else Fraction(town, cells)
        steps, scale = -(-before.numerator * unit.denominator // before.denominator), (cells + 1) ** (p + 1)
        return Fraction(steps * scale + town, unit.denominator * scale)  # every unit is 1 / a whole number

    def cubes_near(self, r: int, q: int, y: Fraction) -> list[Cube]:
        code = (4 * y.numerator * self.spacings[r].denominator + y.denominator) // (4 * y.denominator)
        base = self.rounds[r].cells + 1
        return [tuple(code // base**p % base for p in reversed(range(self.n)))]


def contracting_depths(n: int, first: int, rounds: int) -> tuple[int, ...]:
    """Each depth is the least whose cubes are small beside the ramps of the round before."""
    depths: tuple[int, ...] = (first,)
    for r in range(1, rounds):
        wanted = 64 * n * (2 * n + 1) * (3 * n) ** r / KolmogorovScheme(n, depths).spacings[-1]
        depth = int(math.log(math.ceil(wanted), 9 * n)) - 1
        while (9 * n) ** depth < wanted:
            depth += 1
        depths += (depth,)
    return depths


def kolmogorov(problem: Problem, *, rounds: Any = None, first_depth: Any = None, weight: Any = None) -> OnDemand:
    n = problem.n
    if n not in _MOST_ROUNDS:
        cost = f": one round in {n} would have {amount((9 * n + 1) ** n)} cubes" if n > 1 else ""
        raise ParameterError(f"Kolmogorov's construction is built for 2 or 3 variables{cost}. Use method='cybenko'.")
    weight, most = checked_weight(weight, n), _MOST_ROUNDS[n]
    if rounds is not None:
        rounds = whole("rounds", rounds)
        # Depths grow about (n + 1)-fold, and a spacing has n + 1 times the digits of its round's cell count.
        digits = amount(
            int(math.log10(9 * n) * contracting_depths(n, 1, 3)[-1] * 10)
            * (n + 1) ** max(0, min(rounds, 1000) - 2)
            // 10
        )
        cost = f"with numbers of {'about' if rounds <= 1000 else 'over'} {digits} digits"
        refuse_above(
            most, rounds, f"In {n} variables this", "rounds", "A smaller weight gains more in each.", cost=cost
        )

    def is_fine(depth: int, allowed: float) -> bool:
        """Whether f varies by at most allowed / (2n + 2) on a cube."""
        return problem.modulus((1 - 1 / (3 * n)) * (9.0 * n) ** -min(depth, 200)) <= allowed / (2 * n + 2)

    if first_depth is None:
        first_depth = next((depth for depth in range(1, _DEEPEST_START + 1) if is_fine(depth, problem.norm)), 1)
    first = whole("first_depth", first_depth)
    cost = f"{9 * n}^{first} cells to a side in the first round alone"
    refuse_above(_DEEPEST_START, first, "first_depth", "levels of towns", "Give a smaller one.", cost=cost)

    def candidates() -> Iterator[OnDemand]:
        for count in [rounds] if rounds else range(1, most + 1) if problem.tol else [min(4, most)]:
            depths, rate = contracting_depths(n, first, count), 1 - weight / 2
            network = OnDemand(problem, KolmogorovScheme(n, depths), weight)
            network.title = f"Kolmogorov's superposition at depths {', '.join(map(str, depths))}"
            network.note = (
                f"Exact arithmetic. Each round shrinks the bound on the largest error by a factor of {rate:.3g}, "
                "provided that f varies little on a cube. The outer functions call f when they need it."
            )
            if weight > 2 / (3 * n + 2):  # this weight errs equally where n + 1 families hit and where all do
                network.remedy = f"weight=2/{3 * n + 2} gains more in each round."
            # After the first round, half of the allowance goes to the earlier rounds' ramps.
            if all(is_fine(depth, problem.norm * rate**r / (1 + (r > 0))) for r, depth in enumerate(depths)):
                network.bound = problem.norm * rate**count
            yield network

    return first_good(candidates(), problem)
