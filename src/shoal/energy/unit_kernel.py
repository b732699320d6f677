"""Updating densely connected two-state units one at a time."""

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import kernel


@kernel
def update_in_turn(weights: Array, states: Array, fields: Array, thresholds: Array, order: Indices, off: float) -> None:
    """In each row of `states`, a unit becomes 1 if its field exceeds its threshold, and else `off`.

    `fields` is kept up to date. Thresholds of zero give Hopfield's rule, logistic ones give Gibbs sampling, and
    infinite ones hold a unit still.
    """
    for row in range(len(states)):
        for unit in order:
            new = 1.0 if fields[row, unit] > thresholds[row, unit] else off
            change = new - states[row, unit]
            if change:
                states[row, unit] = new
                for other in range(len(weights)):
                    fields[row, other] += change * weights[unit, other]
