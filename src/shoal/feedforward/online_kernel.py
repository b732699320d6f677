"""Sample-by-sample backpropagation for a layered network, compiled.

A layer's weights lie with its units innermost, or its fan-in if it has few units, padded with zeros to a multiple
of `LANES`. Such loops are too short for the compiler to vectorize, so two vector operations are spelled out.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import kernel
from shoal.runtime.compiled_math import tanh

IDENTITY, TANH, LOGISTIC, RELU = range(4)
SQUARED, BINARY, SOFTMAX = range(3)
LANES = 4
_LONG = 32  # a loop of this length is vectorized
_spelled_out: Any = intrinsic  # callers leave out the first argument, which a type checker cannot know
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def _block(context: Any, builder: Any, kind: Any, array: Any, first: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [first]), _VECTOR.as_pointer())


@_spelled_out
def _add_scaled(_: Any, y: Any, i: Any, factor: Any, x: Any, j: Any) -> Any:
    """y[i : i + LANES] += factor * x[j : j + LANES]"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, source = _block(context, builder, y, *values[:2]), _block(context, builder, x, *values[3:])
        factors = _VECTOR(ir.Undefined)
        for lane in range(LANES):
            factors = builder.insert_element(factors, values[2], ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(source, align=8), flags=["contract"])
        builder.store(builder.fadd(builder.load(target, align=8), product, flags=["contract"]), target, align=8)

    return types.void(y, types.intp, types.float64, x, types.intp), build


@_spelled_out
def _dot(_: Any, x: Any, i: Any, y: Any, j: Any) -> Any:
    """x[i : i + LANES] @ y[j : j + LANES]"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = _block(context, builder, x, *values[:2]), _block(context, builder, y, *values[2:])
        products = builder.fmul(builder.load(left, align=8), builder.load(right, align=8))
        a, b, c, d = (builder.extract_element(products, ir.IntType(32)(lane)) for lane in range(LANES))
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return types.float64(x, types.intp, y, types.intp), build


@kernel
def sweep(
    state: Array,
    layout: Indices,
    work: Array,
    inputs: Array,
    targets: Array,
    row_weights: Array,
    order: Indices,
    loss_kind: int,
    scale: float,
    momentum: float,
    forget: float,
    plain_rate: float,
) -> float:
    """Returns the running loss.

    `state` has the rows: weights, last moves, decay pulls, rates, and zeros for the gradient. `layout` has for each
    layer its offset, inputs, units, whether units are innermost, and its activation. `work` is zeros, for each
    layer's signals and errors. With a `plain_rate`, the same for all weights, nothing else acts on them.
    """
    weights, moves, pulls, rates, gradient = state[0], state[1], state[2], state[3], state[4]
    signals, errors, net = work[0], work[1], work[2]
    n_layers, n_outputs, total = len(layout), targets.shape[1], 0.0
    width = len(signals) // (n_layers + 1)
    changed, step = (weights, -plain_rate) if plain_rate else (gradient, 1.0)
    for row in order:
        for i in range(inputs.shape[1]):
            signals[np.uint64(i)] = inputs[row, i]
        for layer in range(n_layers):
            first, fan_in, units, kind = layout[layer, 0], layout[layer, 1], layout[layer, 2], layout[layer, 4]
            below, own = layer * width, np.uint64((layer + 1) * width)
            for i in range(1, LANES):  # unsigned indices spare each access the test for a negative one
                signals[np.uint64(below + fan_in + i)] = 0
            signals[np.uint64(below + fan_in)] = 1
            for j in range(np.uint64(-(-units // _LONG) * _LONG)):
                net[j] = 0
            for i in range(fan_in + 1 if layout[layer, 3] else units):
                if layout[layer, 3]:
                    for j in range(0, units, LANES):
                        _add_scaled(net, j, signals[np.uint64(below + i)], weights, first)
                        first += LANES
                else:
                    value = 0.0
                    for j in range(0, fan_in + 1, LANES):
                        value += _dot(signals, below + j, weights, first)
                        first += LANES
                    net[np.uint64(i)] = value
            if kind in (TANH, LOGISTIC):
                half = 1.0 if kind == TANH else 0.5
                for j in range(np.uint64(-(-units // _LONG) * _LONG if units > LANES else units)):
                    signals[own + j] = half * tanh(half * net[j]) + (1 - half)
            else:
                for j in range(np.uint64(units)):
                    signals[own + j] = 0 if kind == RELU and net[j] < 0 else net[j]

        weight, last, top, partition = row_weights[row], n_layers * width, -np.inf, 0.0
        if loss_kind == SOFTMAX:
            for k in range(n_outputs):
                top = max(top, signals[last + k])
            for k in range(n_outputs):
                net[k] = math.exp(signals[last + k] - top)
                partition += net[k]
        for k in range(n_outputs):
            z, y = signals[last + k], targets[row, k]
            if loss_kind == SQUARED:
                value, slope = (z - y) ** 2, 2 * (z - y)
            elif loss_kind == BINARY:
                odds = math.exp(-abs(z))
                value, slope = math.log1p(odds) + max(z, 0) - y * z, (1 if z > 0 else odds) / (1 + odds) - y
            else:
                value, slope = y * (math.log(partition) + top - z) if y else 0.0, net[k] / partition - y
            total += weight * value
            errors[last + k] = weight * scale * slope

        for layer in range(n_layers - 1, -1, -1):
            first, fan_in, units, kind = layout[layer, 0], layout[layer, 1], layout[layer, 2], layout[layer, 4]
            below, own = layer * width, np.uint64((layer + 1) * width)
            # Each slope is a polynomial in the activity a: 1, 1 − a², a − a², or for ReLU 1 where a > 0.
            constant, linear, square = 1.0 * (kind != LOGISTIC), 1.0 * (kind == LOGISTIC), 1.0 * (TANH <= kind < RELU)
            for j in range(np.uint64(-(-units // _LONG) * _LONG)):
                a, error = signals[own + j], errors[own + j]
                is_live = (j < np.uint64(units)) & ((kind != RELU) | (a > 0))
                net[j], errors[own + j] = error * (constant + a * (linear - square * a)) if is_live else 0.0, 0.0
            for i in range(fan_in + 1 if layout[layer, 3] else units):
                if layout[layer, 3]:
                    blame, factor = 0.0, step * signals[np.uint64(below + i)]
                    for j in range(0, units, LANES):
                        if layer:
                            blame += _dot(net, j, weights, first)
                        _add_scaled(changed, first, factor, net, j)
                        first += LANES
                    errors[np.uint64(below + i)] = blame
                else:
                    error = net[np.uint64(i)]
                    for j in range(0, fan_in + 1, LANES):
                        if layer:
                            _add_scaled(errors, below + j, error, weights, first)
                        _add_scaled(changed, first, step * error, signals, below + j)
                        first += LANES
        for place in range(0 if plain_rate else len(weights)):
            moves[place] = momentum * moves[place] - rates[place] * (gradient[place] + pulls[place] * weights[place])
            moved, reach = weights[place] + moves[place], rates[place] * forget
            weights[place], gradient[place] = moved - min(max(moved, -reach), reach), 0
    return total
