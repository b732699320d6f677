"""One pass of the perceptron's and of Adaline's rule. `weights` is units × (1 + inputs)."""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import lean_kernel, part
from shoal.runtime.compiled_rows import fetch_ahead


@part
def _net(weights: Array, x: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += weights[i + 1] * x[i]
    return total + weights[0]


@part
def _is_past_rounding(margin: float, weights: Array, x: Array) -> bool:
    """0.1 + 0.2 − 0.3 is to be 0, as it is by hand."""
    size = abs(weights[0])
    for i in range(len(x)):
        size += abs(weights[i + 1] * x[i])
    return margin > 1e-13 * size


@lean_kernel
def perceptron_sweep(
    weights: Array, dated: Array, seen: int, inputs: Array, codes: Indices, rates: Array, order: Indices
) -> int:
    """Returns the number of mistakes. `dated` sums each change times its date, which gives the average."""
    mistakes = 0
    for step in range(len(order)):
        fetch_ahead(inputs, order, step)
        row = np.uint64(order[step])
        x, right, rival, rate = inputs[row], codes[row], -1, rates[row]
        if len(weights) == 1:
            margin = (2 * right - 1) * _net(weights[0], x)
            right, rate = 0, rate * (2 * right - 1)
        else:
            top = own = -np.inf
            for unit in range(len(weights)):
                net = _net(weights[unit], x)
                if unit == right:
                    own = net
                elif net > top:
                    rival, top = unit, net
            margin = own - top
        if margin > 1e-9 or (margin > 0 and _is_past_rounding(margin, weights[right], x)):
            continue
        mistakes += 1
        while right >= 0:  # the right unit gains, and then any rival loses
            unit_weights, unit_dated, late = weights[right], dated[right], rate * (seen + step)
            unit_weights[0] += rate
            unit_dated[0] += late
            for i in range(len(x)):
                value = x[i]
                unit_weights[i + 1] += rate * value
                unit_dated[i + 1] += late * value
            right, rival, rate = rival, -1, -rate
    return mistakes


@lean_kernel
def adaline_sweep(weights: Array, inputs: Array, codes: Indices, rates: Array, shares: Array, order: Indices) -> float:
    """Returns the weighted mean squared error, each row's taken just before it was learned."""
    total = 0.0
    for step in range(len(order)):
        fetch_ahead(inputs, order, step)
        row = np.uint64(order[step])
        x = inputs[row]
        for unit in range(len(weights)):
            own = weights[unit]
            error = (2.0 * (codes[row] == unit + (len(weights) == 1)) - 1) - _net(own, x)
            change = rates[row] * error
            own[0] += change
            for i in range(len(x)):
                own[i + 1] += change * x[i]
            total += shares[row] * error * error
    return total
