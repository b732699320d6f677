"""The loops of the travelling-salesman network, and the 2-opt polish."""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.energy.spin_kernel import power_of_two  # after an edit there, delete this file's cached code
from shoal.runtime.compiled import kernel

_F = np.float32
_MOST_STEPS, _SCALINGS, _DAMPING = 100, 3, _F(0.4)


@kernel
def potts_relax(units: Array, prices: Array, distances: Array, temperature: float, restraint: float) -> None:
    """Move `units` (stops × cities) towards the mean-field equations' solution at one temperature.

    Each city has a price, which Sinkhorn's scaling adjusts until the city is visited once. `restraint` is a
    unit's coupling to itself, without which two cities would share two stops instead of taking one each.
    """
    size, slope = len(units), _F(-1 / (temperature * np.log(2.0)))
    beside, odds = np.empty((size, size), _F), np.empty((size, size), _F)
    scales, visits = np.empty(size, _F), np.empty(size, _F)
    for _ in range(_MOST_STEPS):
        for stop in range(size):
            before, after = (stop + size - 1) % size, (stop + 1) % size
            for city in range(size):
                beside[stop, city] = units[before, city] + units[after, city]
        np.dot(beside, distances, odds)
        for stop in range(size):
            for city in range(size):
                odds[stop, city] += prices[city] - _F(restraint) * units[stop, city]
            least = _F(np.inf)
            for city in range(size):
                least = min(least, odds[stop, city])
            for city in range(size):
                odds[stop, city] = power_of_two(max(slope * (odds[stop, city] - least), _F(-40)))
            scales[stop] = 1
        moved = _F(0)
        for turn in range(_SCALINGS + 1):
            for city in range(size):
                visits[city] = 0
            for stop in range(size):
                total = _F(0)
                for city in range(size):
                    total += odds[stop, city] * scales[city]
                share = _F(1) / total
                if turn < _SCALINGS:
                    for city in range(size):
                        visits[city] += odds[stop, city] * share
                else:
                    for city in range(size):
                        step = _DAMPING * (odds[stop, city] * scales[city] * share - units[stop, city])
                        units[stop, city] = max(units[stop, city] + step, _F(1e-20))  # subnormal numbers are slow
                        moved += abs(step)
            for city in range(size if turn < _SCALINGS else 0):
                scales[city] = min(max(_F(1) / visits[city], _F(1e-6)), _F(1e6))
        for city in range(size):
            prices[city] -= temperature * np.log(scales[city])
        if moved < 1e-4 * size:
            return


@kernel
def two_opt(distances: Array, tour: Indices) -> Indices:
    """Reverse stretches of `tour`, in place, for as long as one shortens it."""
    size = len(tour)
    for _ in range(10 * size):
        improved = False
        for i in range(1, size - 1):
            for j in range(i + 1, size):
                a, b, c, d = tour[i - 1], tour[i], tour[j], tour[(j + 1) % size]
                now = distances[a, b] + distances[c, d]
                if distances[a, c] + distances[b, d] < now - 1e-12 * abs(now):
                    improved = True
                    for k in range((j - i + 1) // 2):
                        tour[i + k], tour[j - k] = tour[j - k], tour[i + k]
        if not improved:
            break
    return tour
