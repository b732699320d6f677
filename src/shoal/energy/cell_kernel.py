"""Euler's steps for a grid of Chua-Yang cells."""

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.runtime.compiled import kernel

_F = np.float32


@kernel
def _publish(state: Array, output: Array, columns: Indices) -> None:
    """One row's outputs, with its margins filled."""
    reach = (len(output) - len(state)) // 2
    inside = output[reach:]
    for j in range(len(state)):
        inside[j] = min(max(state[j], _F(-1)), _F(1))
    for k in range(2 * reach):
        place = k if k < reach else len(state) + k
        if columns[place] < len(state):
            output[place] = inside[columns[place]]


@kernel
def integrate(
    states: Array,
    outputs: Array,
    drive: Array,
    offsets: Indices,
    gains: Array,
    rows: Indices,
    columns: Indices,
    moving: Mask,
    step: float,
    tol: float,
    n_steps: int,
) -> int:
    """Take up to `n_steps`, in place. Returns how many, which is fewer once no row is `moving`.

    `outputs` has margins left and right, and a last row that stands for a fixed boundary. `rows` and `columns`
    say which cell each place of the padded grid shows. A row rests while it and its neighbours do not move.
    """
    height, width = states.shape
    span, rate, least = len(rows) - height + 1, _F(step), _F(tol)
    target, awake = np.empty(width, _F), np.ones(height, np.bool_)
    for done in range(n_steps):
        n_awake = 0
        for i in range(height):
            if awake[i]:
                _publish(states[i], outputs[i], columns)
            awake[i] = False
            for k in range(span):
                awake[i] |= moving[rows[i + k]]
            n_awake += awake[i]
        if not n_awake:
            return done
        for i in range(height):
            if not awake[i]:
                continue
            state, given = states[i], drive[i]
            for j in range(width):
                target[j] = given[j]
            for tap in range(len(gains)):
                source, gain = outputs[rows[i + offsets[tap, 0]], offsets[tap, 1] :], gains[tap]
                for j in range(width):
                    target[j] += gain * source[j]
            stirred = False
            for j in range(width):
                old = state[j]
                new = old + rate * (target[j] - old)
                stirred |= abs(new - old) > least * rate * max(abs(old), _F(1))
                state[j] = new if abs(new) > _F(1e-30) else _F(0)  # subnormal numbers are slow
            moving[i] = stirred
    return n_steps
