"""Sprecher's construction of 1993: Σ_q χ_q(Σ_p λ_p ψ(x_p + q·a)), with one ψ on factorial digits."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from shoal.common.errors import ParameterError
from shoal.superposition.inner import DEEPEST, factorial_denominator, factorial_gap, factorial_scan, factorial_weights
from shoal.superposition.network import first_good
from shoal.superposition.outer import Tabled, check_table
from shoal.superposition.smoothness import Problem
from shoal.superposition.towns import Scheme, Towns, checked_depths, checked_weight

_RAMPS = {5: Fraction(1, 10**5), 6: Fraction(3, 10**9)}  # a little under μ_k, the least distance between cubes' images


class FactorialScheme(Scheme):
    """For two variables. To depth 6, the ψ for n = 2 and the ψ for every n are the same function."""

    def __init__(self, depths: tuple[int, ...]) -> None:
        self._weights = [Fraction(weight) for weight in factorial_weights(2, 5)[0]]
        rounds = [
            Towns(math.factorial(k), factorial_gap(k), sum(self._weights) * _rise_on_town(k), _RAMPS[k]) for k in depths
        ]
        super().__init__(2, depths, range(5), rounds)

    def level(self, r: int, p: int, q: int, town: int) -> Fraction:
        depth = self.depths[r]
        shift = sum(math.perm(depth, depth - k) for k in range(6, depth + 1))  # the whole cells in a = Σ_{k>5} 1/k!
        return self._weights[p] * factorial_scan(town + q * shift, depth, 2)[0]


def _rise_on_town(depth: int) -> Fraction:
    """ν_k, to three terms."""
    return sum((Fraction(k - 1, factorial_denominator(2, k + 1)) for k in range(depth, depth + 3)), Fraction(0))


def sprecher(problem: Problem, *, depths: Any = None, weight: Any = None) -> Tabled:
    n = problem.n
    if n < 2:
        raise ParameterError("A superposition needs at least 2 variables. Use method='staircase' or 'cybenko'.")
    chosen = checked_depths(2 * n + 1, 5, 1000) if depths is None else checked_depths(depths, 5, DEEPEST)
    deepest = max(chosen[-1], 2 * n + 1)
    remedy = "Only 2 variables at depths 5 and 6 can be tabled."
    check_table(math.factorial(deepest), n, f"Depth {deepest} in {n} variables", remedy)
    weight = checked_weight(weight, n)

    def candidates() -> Iterator[Tabled]:
        for each in [chosen] if depths is not None or problem.tol is None else [(5,), (5, 6)]:
            network = Tabled(problem, FactorialScheme(each), weight)
            network.title = f"Sprecher's factorial-base superposition at depths {', '.join(map(str, each))}"
            network.note = (
                "One round takes a fixed share off the largest error. A second round that is sure to do so again "
                "would need a depth that no table can hold."
            )
            if len(each) == 1:
                variation = problem.modulus(1 / math.factorial(each[0]))
                network.bound = (1 - weight) * problem.norm + (n + 1) * weight * variation
            yield network

    return first_good(candidates(), problem)
