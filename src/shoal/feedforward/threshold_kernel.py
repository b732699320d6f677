"""One pass of the perceptron's and of Adaline's rule. `weights` is units × (1 + inputs)."""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import kernel


@kernel
def _net(weights: Array, unit: int, inputs: Array, row: int) -> float:
    total = weights[unit, 0]
    for i in range(inputs.shape[1]):
        total += weights[unit, i + 1] * inputs[row, i]
    return total


@kernel
def _add(weights: Array, unit: int, amount: float, inputs: Array, row: int) -> None:
    weights[unit, 0] += amount
    for i in range(inputs.shape[1]):
        weights[unit, i + 1] += amount * inputs[row, i]


@kernel
def perceptron_sweep(
    weights: Array, dated: Array, seen: int, inputs: Array, codes: Indices, rates: Array, order: Indices
) -> int:
    """Returns the number of mistakes. `dated` sums each change times its date, which gives the average."""
    mistakes = 0
    for step, row in enumerate(order):
        right, rival, rate = codes[row], -1, rates[row]
        if len(weights) == 1:
            right, rate = 0, rate if right else -rate
            margin = rate * _net(weights, 0, inputs, row)
        else:
            top = -np.inf
            for unit in range(len(weights)):
                net = _net(weights, unit, inputs, row)
                if unit != right and net > top:
                    rival, top = unit, net
            margin = _net(weights, right, inputs, row) - top
        if not margin > 0:
            mistakes += 1
            _add(weights, right, rate, inputs, row)
            _add(dated, right, rate * (seen + step), inputs, row)
            if rival >= 0:
                _add(weights, rival, -rate, inputs, row)
                _add(dated, rival, -rate * (seen + step), inputs, row)
    return mistakes


@kernel
def adaline_sweep(weights: Array, inputs: Array, codes: Indices, rates: Array, shares: Array, order: Indices) -> float:
    """Returns the weighted mean squared error, each row's taken just before it was learned."""
    total = 0.0
    for row in order:
        for unit in range(len(weights)):
            error = (1.0 if codes[row] == unit + (len(weights) == 1) else -1.0) - _net(weights, unit, inputs, row)
            _add(weights, unit, rates[row] * error, inputs, row)
            total += shares[row] * error * error
    return total
