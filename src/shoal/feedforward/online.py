"""Which MLPs the compiled sample-by-sample sweep serves, and their weights in its layout."""

from functools import lru_cache
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.core.activations import Activation, Identity, Logistic, ReLU, Tanh
from shoal.core.likelihoods import BinaryCrossEntropy, SoftmaxCrossEntropy
from shoal.core.losses import Loss, Squared
from shoal.core.network import CompiledSweep
from shoal.core.rows import Rows

_ACTIVATIONS: list[Activation] = [Identity(), Tanh(), Logistic(), ReLU()]  # in the order of the kernel's codes
_LOSSES = [Squared, BinaryCrossEntropy, SoftmaxCrossEntropy]


def compiled_sweep(network: Any, loss: Loss) -> CompiledSweep | None:
    if network.skips or type(loss) not in _LOSSES or any(each not in _ACTIVATIONS for each in network.activations):
        return None
    from shoal.feedforward import online_kernel

    layout, places, size = _layout(network, online_kernel.LANES)

    def sweep(state: Array, rows: Rows, order: Indices, scale: float, momentum: float, forget: float) -> float:
        own = _aligned_zeros(5, size)
        own[:4, places] = state
        is_plain = not (momentum or forget or state[2].any()) and state[3].all()
        settings = _LOSSES.index(type(loss)), float(scale), float(momentum), float(forget), state[3, 0] * is_plain
        work = _aligned_zeros(3, (len(layout) + 1) * (max(network.sizes) // 32 + 2) * 32)
        total = online_kernel.sweep(own, layout, work, rows.inputs, rows.targets, rows.weights, order, *settings)
        state[:2] = own[:2, places]
        return total

    return sweep


def _aligned_zeros(n_rows: int, length: int) -> Array:
    """Starting on a cache line, so that no vector straddles two."""
    spare = np.zeros(n_rows * length + 8)
    first = -spare.ctypes.data % 64 // 8
    return spare[first : first + n_rows * length].reshape(n_rows, length)


@lru_cache(16)
def _layout(network: Any, lanes: int) -> tuple[Indices, Indices, int]:
    """The kernel's table of layers, each weight's place in its arrays, and their length."""
    layout, places, offset = [], [], 0
    for layer in network.layers:
        (units, fan_in), units_inside = layer.shape, layer.shape[0] >= lanes
        layout.append((offset, fan_in - 1, units, units_inside, _ACTIVATIONS.index(layer.activation)))
        sources = np.roll(np.arange(fan_in), 1)  # the kernel has the bias last
        padded = -(-(units if units_inside else fan_in) // lanes) * lanes
        strides = (1, padded) if units_inside else (padded, 1)
        places.append(offset + (np.arange(units)[:, None] * strides[0] + sources * strides[1]).ravel())
        offset += padded * (fan_in if units_inside else units)
    return np.array(layout), np.concatenate(places), offset
