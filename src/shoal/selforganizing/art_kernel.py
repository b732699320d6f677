"""Adaptive resonance, row by row. `templates` is columns × categories, with room for more."""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import kernel

_BARELY = 1e-9  # allowed for rounding, and what match tracking lowers its bar by


@kernel
def _overlaps(pattern: Array, templates: Array, used: int, out: Array) -> None:
    """|pattern ∧ template| for each category."""
    for k in range(used):
        out[k] = 0
    for j in range(0, len(pattern) - 1, 2):
        a, b, first, second = pattern[j], pattern[j + 1], templates[j], templates[j + 1]
        for k in range(used):
            out[k] += min(a, first[k]) + min(b, second[k])
    for k in range(used * (len(pattern) % 2)):
        out[k] += min(pattern[-1], templates[-1, k])


@kernel
def _choose(overlaps: Array, divisors: Array, used: int, least: float) -> int:
    """The category with the highest overlap over (choice + size), of those that overlap enough; or −1."""
    best, highest = -1, -1.0
    for k in range(used):
        if overlaps[k] >= least and overlaps[k] > highest * divisors[k]:
            best, highest = k, overlaps[k] / divisors[k] * (1 + 1e-14)
    return best


@kernel
def sweep(
    patterns: Array,
    labels: Indices,
    templates: Array,
    owners: Indices,
    used: int,
    settings: tuple[float, float, float],
    found: Indices,
) -> tuple[int, int]:
    """Returns the categories in use, or −1 if there is no room; and the rows that changed one.

    `settings` are the vigilance, the choice parameter and the rate, which is 0 to look without learning. A category
    with another label than the row's raises the vigilance to its own match (match tracking).
    """
    vigilance, choice, rate = settings
    overlaps, divisors, changes = np.empty(len(owners)), np.full(len(owners), choice), 0
    for j in range(len(templates)):
        for k in range(used):
            divisors[k] += templates[j, k]
    for n in range(len(patterns)):
        pattern, size = patterns[n], 0.0
        for value in pattern:
            size += value
        _overlaps(pattern, templates, used, overlaps)
        winner = _choose(overlaps, divisors, used, vigilance * size - _BARELY)
        while rate and winner >= 0 and owners[winner] != labels[n]:
            least, overlaps[winner] = overlaps[winner] - _BARELY, -1.0
            winner = _choose(overlaps, divisors, used, least)
        if rate and winner < 0:
            if used == len(owners):
                return -1, changes
            winner, used, changes = used, used + 1, changes + 1
            owners[winner], divisors[winner] = labels[n], choice + size
            for j in range(len(pattern)):
                templates[j, winner] = pattern[j]
        elif rate and divisors[winner] - choice - overlaps[winner] > _BARELY:
            divisors[winner], changes = choice, changes + 1
            for j in range(len(pattern)):
                old = templates[j, winner]
                templates[j, winner] = (1 - rate) * old + rate * pattern[j] if pattern[j] < old else old
                divisors[winner] += templates[j, winner]
        found[n] = winner
    return used, changes
