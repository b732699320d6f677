"""Sprecher's numerical algorithm with Köppen's inner function, and the read-outs that skip forming ξ.

Inputs are shrunk to z = x·(γ − 1)/γ. Without that, two points of the closed cube have the same ξ_q in every family.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError
from shoal.common.parameters import one_of, whole
from shoal.superposition.domain import grid
from shoal.superposition.inner import DEEPEST, beta, checked_base, koppen_index, koppen_scan
from shoal.superposition.limits import MOST_CELLS, amount, memory, refuse_above
from shoal.superposition.network import first_good
from shoal.superposition.outer import OnDemand, OnTowns, Tabled
from shoal.superposition.smoothness import Problem
from shoal.superposition.towns import Cube, Layout, Scheme, Towns, checked_depths

_FLOAT_BITS, _KEY_BITS, _EXACT_BITS = 50, 40, 2000
_MOST_ROUNDS, _MOST_FAMILIES, _MOST_TABLED = 6, 50, 10**7
_IN_MEAN = "Its rms error falls with each round; its largest error, near the edges of gaps, need not."
_NOTES = {
    "true": f"The true formula. {_IN_MEAN}",
    "keys": f"A shortcut through whole-number keys, equal to the true formula except in gaps. {_IN_MEAN}",
    "step": "A variant: a superposition whose ψ is a step function, and so not continuous.",
    "average": "A variant that divides by the number of families that hit. It is not a superposition.",
}


def _cells(base: int, depth: int) -> int:
    return (base - 1) * base ** (depth - 1)


def _rounds(base: int, depths: tuple[int, ...]) -> list[Towns]:
    return [Towns(_cells(base, depth), Fraction(1, base - 1)) for depth in depths]


class KoppenScheme(Scheme):
    def __init__(self, n: int, families: int, base: int, depths: tuple[int, ...]) -> None:
        super().__init__(n, depths, range(families), _rounds(base, depths))
        self.base = base
        powers = [Fraction(1, base ** beta(r, n)) for r in range(1, depths[-1] + 2)]
        self.weights = [Fraction(1), *(sum((power**p for power in powers), Fraction(0)) for p in range(1, n))]
        self.rounds = [
            towns._replace(plateau=Fraction((base - 2) * sum(powers[k:]) * sum(self.weights)), ramp=powers[k])
            for towns, k in zip(self.rounds, depths, strict=True)
        ]
        self._shifts = [(base ** (k - 1) - 1) // (base - 1) for k in depths]  # the whole cells in a = 1 / (γ(γ − 1))

    def level(self, r: int, p: int, q: int, town: int) -> Fraction:
        return self._term(self.depths[r], p, town + q * self._shifts[r])

    @lru_cache(2**15)  # noqa: B019  (schemes are small, and the cache is bounded)
    def _term(self, depth: int, p: int, index: int) -> Fraction:
        return self.weights[p] * self._term(depth, 0, index) if p else koppen_scan(index, depth, self.n, self.base)[0]

    def cubes_near(self, r: int, q: int, y: Fraction) -> Iterator[Cube]:
        """For n = 2 and an even base. With G = γ^β(k), a plateau starts at (uG + vP) / G², where u/G and v/G are
        values of ψ and P/G is the start of λ₂. P is prime to G, so y gives v modulo G."""
        depth, shift, cells = self.depths[r], q * self._shifts[r], self.rounds[r].cells
        scale, leading, inverse = _modular(self.base, depth)
        nearest = y.numerator * scale**2 // y.denominator
        for code in (nearest - 1, nearest, nearest + 1):
            v = code * inverse % scale
            if (second := koppen_index(v, depth, 2, self.base)) is None or not 0 <= second - shift <= cells:
                continue
            first = koppen_index((code - leading * v) // scale, depth, 2, self.base)
            if first is not None and 0 <= first - shift <= cells:
                yield first - shift, second - shift


@lru_cache(64)
def _modular(base: int, depth: int) -> tuple[int, int, int]:
    scale = base ** beta(depth, 2)
    leading = sum(scale // base ** beta(r, 2) for r in range(1, depth + 1))
    return scale, leading, pow(leading, -1, scale)


class Keyed(OnTowns):
    """Finds each family's cube from the point itself. Rounds too fine for a table call f when they need it."""

    def __init__(self, problem: Problem, layout: Layout, readout: str) -> None:
        super().__init__(problem, layout, 1 / len(layout.leads))
        self.readout = readout
        self._tables: list[Array] = []
        for r, towns in enumerate(layout.rounds):
            if (towns.cells + 1) ** layout.n <= MOST_CELLS:
                self._tables.append(self._left(r, grid(towns.cells, layout.n)))

    def _evaluate(self, unit: Array) -> Array:
        return self._total(len(self.depths), unit)

    def _left(self, r: int, unit: Array) -> Array:
        """The error before round r."""
        return self.target(unit) - self._total(r, unit)

    def _total(self, n_rounds: int, unit: Array) -> Array:
        total = np.zeros((len(unit), self.target.n_outputs))
        for first in range(0, len(unit) if n_rounds else 0, self._block):
            columns = unit[first : first + self._block].T.copy()
            for r, towns in enumerate(self.layout.rounds[:n_rounds]):
                cubes, across = zip(*(towns.locate(columns, lead) for lead in self.layout.leads), strict=True)
                hits = np.array([~each.any(axis=0) | (self.readout == "step") for each in across])
                shares = hits / (hits.sum(axis=0) if self.readout == "average" else len(hits))
                values = self._at_cubes(r, np.hstack(cubes)).reshape(*hits.shape, -1)
                total[first : first + self._block] += np.einsum("qi,qio->io", shares, values)
        return total

    def _at_cubes(self, r: int, cubes: Indices) -> Array:
        cells = self.layout.rounds[r].cells
        if r < len(self._tables):
            return self._tables[r][np.ravel_multi_index(tuple(cubes), (cells + 1,) * len(cubes))]
        if not r:
            return self.target(cubes.T / cells)
        order = np.lexsort(cubes)  # without this, the work would grow sixfold with each round
        is_new = np.append(True, np.diff(cubes[:, order]).any(axis=0))
        values = np.empty((len(order), self.target.n_outputs))
        values[order] = self._left(r, cubes[:, order[is_new]].T / cells)[is_new.cumsum() - 1]
        return values


def check_rounds(rounds: int) -> None:
    refuse_above(_MOST_ROUNDS, rounds, "This", "rounds", "Ask for fewer.", cost="each about doubles the work")


def _engine(n: int, families: int, base: int, depths: tuple[int, ...], readout: str) -> type[Keyed | Tabled | OnDemand]:
    """The cheapest arithmetic that keeps the cells apart. Refuses if there is none."""
    depth = depths[-1]
    subject = f"Depth {depth} in {n} variables and base {base}"
    check_rounds(len(depths))
    if readout != "true":
        bits = math.ceil(depth * math.log2(base))
        refuse_above(_KEY_BITS, bits, subject, "bits of each float", "Give a smaller depth.")
        return Keyed
    bits, cells = math.ceil(beta(depth + 1, n) * Fraction(math.log2(base))), (_cells(base, depth) + 1) ** n
    if bits <= _FLOAT_BITS and cells <= MOST_CELLS and cells * families <= _MOST_TABLED:
        return Tabled
    if n > 2 or base % 2:
        raise ParameterError(
            f"{subject} would need {amount(bits)} bits to keep the cells apart, and tables of {amount(cells)} cells "
            f"({memory(2 * cells * families)}); the limits are {_FLOAT_BITS} bits and {amount(MOST_CELLS)} cells. "
            "Only 2 variables in an even base can do without tables. Give a smaller depth, or readout='keys'."
        )
    refuse_above(_EXACT_BITS, bits, subject, "bits in each number", "Give a smaller depth, or readout='keys'.")
    return OnDemand


def _schedules(problem: Problem, families: int, base: int, readout: str) -> list[tuple[int, ...]]:
    """The depths to try when none are given."""
    n, tol = problem.n, problem.tol
    if readout in ("step", "average"):
        allowed = range(2, int(_KEY_BITS / math.log2(base)) + 1)
        if tol is None:
            return [(3 if n == 2 else 2,)]
        return [(next((k for k in allowed if problem.modulus(1 / _cells(base, k)) <= tol), allowed[-1]),)]
    schedules: list[tuple[int, ...]] = [(2,)]
    for last in range(3, 4 if tol is None else 7):
        try:
            engine = _engine(n, families, base, (*schedules[-1], last), readout)
        except ParameterError:
            break
        if tol is None and engine is OnDemand:
            break
        schedules.append((*schedules[-1], last))
    return schedules[-1:] if tol is None else schedules


def koppen(
    problem: Problem, *, depths: Any = None, readout: Any = "true", base: Any = None, families: Any = None
) -> OnTowns:
    n, readout = problem.n, one_of("readout", readout, _NOTES)
    if n < 2:
        raise ParameterError("A superposition needs at least 2 variables. Use method='staircase' or 'cybenko'.")
    families = 2 * n + 1 if families is None else whole("families", families, 2 * n + 1)
    cost = "the work can grow as their square"
    refuse_above(max(_MOST_FAMILIES, 2 * n + 1), families, "This", "families", "Give fewer.", cost=cost)
    base = checked_base(max(10, families + 2 - families % 2) if base is None else base, families)
    single = readout in ("step", "average")
    # At depth 1 the true formula's ramps reach the next plateau.
    given = None if depths is None else checked_depths(depths, 2 if readout == "true" else 1, DEEPEST)
    if given and single and len(given) > 1:
        raise ParameterError(f"readout={readout!r} takes one round. Give one depth, such as depths={given[-1]}.")

    def candidates() -> Iterator[OnTowns]:
        for each in [given] if given else _schedules(problem, families, base, readout):
            engine = _engine(n, families, base, each, readout)
            if issubclass(engine, Keyed):
                network: OnTowns = Keyed(problem, Layout(n, each, range(families), _rounds(base, each)), readout)
            else:
                network = engine(problem, KoppenScheme(n, families, base, each), 1 / families)
            network.title = f"Sprecher's algorithm with Köppen's ψ at depths {', '.join(map(str, each))}"
            network.note = _NOTES[readout]
            if single:
                network.bound = problem.modulus(1 / _cells(base, each[0]))
            else:
                network.remedy = (
                    "At these depths it converges in the mean only. Try readout='step' or method='cybenko'."
                )
            yield network

    return first_good(candidates(), problem)
