"""Sample-by-sample backpropagation for a layered network, compiled.

Each layer's weights lie as (1 + fan-in) × units, with the units padded to a multiple of `LANES`, so the inner
loops run over whole vectors. A layer of fewer units than that keeps its fan-in innermost instead.
"""

import math

import numpy as np

from shoal.core.arrays import Array, Indices
from shoal.core.compiled import kernel

IDENTITY, TANH, LOGISTIC, RELU = range(4)
SQUARED, BINARY, SOFTMAX = range(3)
LANES = 4


@kernel
def _tanh(z: float) -> float:
    """Without branches or calls, so that loops over it vectorize. The error is under 1e-13."""
    x = min(max(z, -19.0), 19.0) / 16
    square = x * x
    t = x * (2027025 + square * (270270 + square * (6930 + square * 36)))  # Lambert's continued fraction
    u = 2027025 + square * (945945 + square * (51975 + square * (630 + square)))
    for _ in range(4):  # tanh 2x = 2 tanh x / (1 + tanh² x), with tanh x = t / u
        t, u = 2 * t * u, u * u + t * t
    return t / u


@kernel
def sweep(
    state: Array,
    layout: Indices,
    inputs: Array,
    targets: Array,
    row_weights: Array,
    order: Indices,
    loss_kind: int,
    scale: float,
    momentum: float,
    forget: float,
) -> float:
    """Returns the running loss.

    `state` has four rows: weights, last moves, decay pulls and rates. `layout` has, for each layer, its offset,
    fan-in with the bias, units, padded units (0 if fan-in is innermost) and activation.
    """
    weights, moves, pulls, rates = state[0], state[1], state[2], state[3]
    n_layers, widest = len(layout), layout[:, 1:4].max() + 1
    signals, errors = np.ones((n_layers + 1, widest)), np.zeros((n_layers + 1, widest))
    net, total, n_outputs = np.zeros(widest), 0.0, targets.shape[1]
    one = np.uint64(1)  # unsigned indices spare each access the test for a negative one
    for row in order:
        for i in range(inputs.shape[1]):
            signals[0, i + 1] = inputs[row, i]
        for layer in range(n_layers):
            offset, fan_in = np.uint64(layout[layer, 0]), np.uint64(layout[layer, 1])
            units, padded, kind = np.uint64(layout[layer, 2]), np.uint64(layout[layer, 3]), layout[layer, 4]
            for j in range(padded):
                net[j] = weights[offset + j]
            for i in range(one, fan_in if padded else one):
                signal, first = signals[layer, i], offset + i * padded
                for j in range(padded):
                    net[j] += signal * weights[first + j]
            for j in range(np.uint64(0) if padded else units):
                total_input, first = 0.0, offset + j * fan_in
                for i in range(fan_in):
                    total_input += signals[layer, i] * weights[first + i]
                net[j] = total_input
            if kind in (TANH, LOGISTIC):
                half, shift = (1.0, 0.0) if kind == TANH else (0.5, 0.5)
                for j in range(max(units, padded)):
                    signals[layer + 1, j + one] = half * _tanh(half * net[j]) + shift
            else:
                floor = 0.0 if kind == RELU else -np.inf
                for j in range(units):
                    signals[layer + 1, j + one] = floor if net[j] < floor else net[j]

        weight, top, partition = row_weights[row], -np.inf, 0.0
        if loss_kind == SOFTMAX:
            for k in range(n_outputs):
                top = max(top, signals[n_layers, k + 1])
            for k in range(n_outputs):
                net[k] = math.exp(signals[n_layers, k + 1] - top)
                partition += net[k]
        for k in range(n_outputs):
            z, y = signals[n_layers, k + 1], targets[row, k]
            if loss_kind == SQUARED:
                value, slope = (z - y) ** 2, 2 * (z - y)
            elif loss_kind == BINARY:
                odds = math.exp(-abs(z))
                value, slope = math.log1p(odds) + max(z, 0) - y * z, (1 if z > 0 else odds) / (1 + odds) - y
            else:
                value, slope = y * (math.log(partition) + top - z) if y else 0.0, net[k] / partition - y
            total += weight * value
            errors[n_layers, k + 1] = weight * scale * slope

        for layer in range(n_layers - 1, -1, -1):
            offset, fan_in = np.uint64(layout[layer, 0]), np.uint64(layout[layer, 1])
            units, padded, kind = np.uint64(layout[layer, 2]), np.uint64(layout[layer, 3]), layout[layer, 4]
            for j in range(units):
                a = signals[layer + 1, j + one]
                slope = 1 - a * a if kind == TANH else a - a * a if kind == LOGISTIC else kind != RELU or a > 0
                net[j] = errors[layer + 1, j + one] * slope
            for j in range(units, padded):
                net[j] = 0
            for i in range(fan_in if layer else np.uint64(0)):
                errors[layer, i] = 0
            for j in range(np.uint64(0) if padded else units):
                error, first = net[j], offset + j * fan_in
                for i in range(fan_in):
                    errors[layer, i] += error * weights[first + i]
                for i in range(fan_in):
                    at = first + i
                    moves[at] = momentum * moves[at] - rates[at] * (error * signals[layer, i] + pulls[at] * weights[at])
            for i in range(fan_in if padded else np.uint64(0)):
                signal, first, blame = signals[layer, i], offset + i * padded, 0.0
                for j in range(padded if layer else np.uint64(0)):
                    blame += net[j] * weights[first + j]
                errors[layer, i] = blame
                for j in range(padded):
                    at = first + j
                    moves[at] = momentum * moves[at] - rates[at] * (net[j] * signal + pulls[at] * weights[at])
        for place in range(len(weights)):
            moved, reach = weights[place] + moves[place], rates[place] * forget
            weights[place] = moved - min(max(moved, -reach), reach)
    return total
