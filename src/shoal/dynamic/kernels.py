"""The one recurrence, and its derivatives backward (through time) and forward (real-time recurrent learning).

    z = (1, state, features)    h = f(W₁ z)    o = W₂ (z, h, and if gated h ⊗ z)    next state = wiring · (z, h, o)

One array, `signals`, holds z, h, the products and o in that order. `shape` is (states, features, hidden units,
outputs, gated, activation, whether the outputs are logistic). A stretch starts from its row of `states`, or from an
encoder applied to it.
"""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import kernel
from shoal.runtime.compiled_math import tanh

TANH, LOGISTIC = range(2)
LIMIT = 1e6  # states are held below this, so that a run that blows up stays finite
Shape = tuple[int, int, int, int, int, int, int]


@kernel
def _sizes(shape: Shape) -> tuple[int, int, int]:
    """The lengths of z, of all that feeds the outputs, and of W₁."""
    n_z = 1 + shape[0] + shape[1]
    return n_z, n_z + shape[2] + shape[4] * shape[2] * (n_z - 1), shape[2] * n_z


@kernel
def _forward(weights: Array, shape: Shape, signals: Array) -> None:
    n_z, n_fed, second = _sizes(shape)
    half = 1.0 if shape[5] == TANH else 0.5
    for j in range(shape[2]):
        net = 0.0
        for i in range(n_z):
            net += weights[np.uint64(j * n_z + i)] * signals[np.uint64(i)]
        signals[np.uint64(n_z + j)] = net
    for j in range(np.uint64(n_z), np.uint64(n_z + shape[2])):
        signals[j] = half * tanh(half * signals[j]) + (1 - half)
    for j in range(shape[2] * shape[4]):
        for i in range(1, n_z):
            signals[n_z + shape[2] + j * (n_z - 1) + i - 1] = signals[n_z + j] * signals[i]
    for k in range(shape[3]):
        net = 0.0
        for i in range(n_fed):
            net += weights[np.uint64(second + k * n_fed + i)] * signals[np.uint64(i)]
        signals[np.uint64(n_fed + k)] = 0.5 * tanh(0.5 * net) + 0.5 if shape[6] else net


@kernel
def _backward(weights: Array, shape: Shape, signals: Array, blame: Array, gradient: Array) -> None:
    """Passes `blame` on the signals back to the state, and adds the weights' share to `gradient`."""
    n_z, n_fed, second = _sizes(shape)
    for k in range(shape[3]):
        error = blame[n_fed + k] * (signals[n_fed + k] * (1 - signals[n_fed + k]) if shape[6] else 1)
        for i in range(np.uint64(n_fed if error else 0)):
            blame[i] += error * weights[np.uint64(second + k * n_fed) + i]
            gradient[np.uint64(second + k * n_fed) + i] += error * signals[i]
    for j in range(shape[2]):
        h = signals[n_z + j]
        for i in range(1, n_z * shape[4]):
            through = blame[n_z + shape[2] + j * (n_z - 1) + i - 1]
            blame[n_z + j] += through * signals[i]
            blame[i] += through * h
        error = blame[n_z + j] * (1 - h * h if shape[5] == TANH else h - h * h)
        for i in range(np.uint64(n_z if error else 0)):
            blame[i] += error * weights[np.uint64(j * n_z) + i]
            gradient[np.uint64(j * n_z) + i] += error * signals[i]


@kernel
def _rewire(wiring: Indices, gains: Array, signals: Array, state: Array) -> None:
    for i in range(len(state)):
        state[i] = 0
    for wire in range(len(gains)):
        state[np.uint64(wiring[wire, 0])] += gains[wire] * signals[np.uint64(wiring[wire, 1])]


@kernel
def _load(state: Array, features: Array, t: int, signals: Array) -> None:
    for i in range(len(state)):
        signals[np.uint64(1 + i)] = min(max(state[i], -LIMIT), LIMIT)
    for i in range(features.shape[1]):
        signals[np.uint64(1 + len(state) + i)] = features[t, i]


@kernel
def run(
    weights: Array,
    shape: Shape,
    wiring: Indices,
    gains: Array,
    features: Array,
    spans: Indices,
    states: Array,
    outputs: Array,
    visited: Array,
) -> None:
    """Fills `outputs`, stretch after stretch, and any rows of `visited`. `states` end as the last ones."""
    n_fed, row = _sizes(shape)[1], 0
    signals, state = np.ones(n_fed + shape[3]), np.empty(shape[0])
    for stretch in range(len(spans)):
        for i in range(shape[0]):
            state[i] = states[stretch, i]
        for t in range(spans[stretch, 0], spans[stretch, 1]):
            for i in range(shape[0] if len(visited) else 0):
                visited[row, i] = state[i]
            _load(state, features, t, signals)
            _forward(weights, shape, signals)
            _rewire(wiring, gains, signals, state)
            for k in range(outputs.shape[1]):
                outputs[row, k] = signals[n_fed + k]
            row += 1
        for i in range(shape[0]):
            states[stretch, i] = state[i]


@kernel
def through_time(
    weights: Array,
    shape: Shape,
    wiring: Indices,
    gains: Array,
    features: Array,
    spans: Indices,
    visited: Array,
    delta: Array,
    gradient: Array,
) -> Array:
    """Adds the gradient of Σ delta · outputs to `gradient`, and returns that by each stretch's first state."""
    n_fed, row = _sizes(shape)[1], len(delta)
    signals, blame, later = np.ones(n_fed + shape[3]), np.zeros(n_fed + shape[3]), np.zeros((len(spans), shape[0]))
    state = np.empty(shape[0])
    for stretch in range(len(spans) - 1, -1, -1):
        for t in range(spans[stretch, 1] - 1, spans[stretch, 0] - 1, -1):
            row -= 1
            for i in range(shape[0]):
                state[i] = visited[row, i]
            _load(state, features, t, signals)
            _forward(weights, shape, signals)
            for i in range(len(blame)):
                blame[i] = delta[row, i - n_fed] if 0 <= i - n_fed < delta.shape[1] else 0
            for wire in range(len(gains)):
                blame[wiring[wire, 1]] += gains[wire] * later[stretch, wiring[wire, 0]]
            _backward(weights, shape, signals, blame, gradient)
            for i in range(shape[0]):
                later[stretch, i] = blame[1 + i]
    return later


@kernel
def sensitivities(
    weights: Array,
    shape: Shape,
    wiring: Indices,
    gains: Array,
    features: Array,
    times: Indices,
    fresh: Indices,
    states: Array,
    pasts: Array,
    state: Array,
    carried: Array,
    outputs: Array,
    jacobian: Array,
) -> None:
    """Fills the outputs and their Jacobian (times × targets × weights), carrying on `state` and its derivatives.

    Where `fresh` is not −1, that stretch begins. The encoder's weights, if `pasts` has columns, come last.
    """
    n_states, n_fed, size, n_targets = shape[0], _sizes(shape)[1], len(weights), outputs.shape[1]
    signals, blame = np.ones(n_fed + shape[3]), np.zeros(n_fed + shape[3])
    slot = np.full(len(signals), -1)  # each needed signal's row among the derivatives; the states' come first
    n_slots = 0
    for signal in range(len(signals)):
        needed = 1 <= signal <= n_states or 0 <= signal - n_fed < n_targets
        for wire in range(len(gains)):
            needed |= wiring[wire, 1] == signal
        if needed:
            slot[signal], n_slots = n_slots, n_slots + 1
    changes, direct = np.zeros((n_slots, size)), np.zeros(size)
    for row in range(len(times)):
        for i in range(n_states):
            for p in range(size):
                changes[i, p] = carried[i, p] if fresh[row] < 0 else 0
                carried[i, p] = 0
            if fresh[row] >= 0:
                state[i] = states[fresh[row], i]
                for p in range(pasts.shape[1]):
                    changes[i, size - (n_states - i) * pasts.shape[1] + p] = pasts[fresh[row], p]
        _load(state, features, times[row], signals)
        _forward(weights, shape, signals)
        for signal in range(1 + n_states, len(signals)):
            own = slot[signal]
            if own < 0:
                continue
            for i in range(len(blame)):
                blame[i] = i == signal
            for p in range(size):
                direct[p] = 0
            _backward(weights, shape, signals, blame, direct)
            for i in range(n_states):
                factor = blame[1 + i]
                for p in range(size if factor else 0):
                    direct[p] += factor * changes[i, p]
            for p in range(size):
                changes[own, p] = min(max(direct[p], -1e12), 1e12)
        for k in range(n_targets):
            outputs[row, k], own = signals[n_fed + k], slot[n_fed + k]
            for p in range(size):
                jacobian[row, k, p] = changes[own, p]
        _rewire(wiring, gains, signals, state)
        for wire in range(len(gains) if row + 1 == len(times) or fresh[row + 1] < 0 else 0):
            target, own, gain = wiring[wire, 0], slot[wiring[wire, 1]], gains[wire]
            for p in range(size):
                carried[target, p] += gain * changes[own, p]
