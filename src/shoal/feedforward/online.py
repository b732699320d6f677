"""Which MLPs the compiled sample-by-sample sweep serves, and their weights in its layout."""

from functools import lru_cache
from typing import Any

import numpy as np

from shoal.core.activations import Activation, Identity, Logistic, ReLU, Tanh
from shoal.core.arrays import Array, Indices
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
        own = np.zeros((4, size))
        own[:, places] = state
        settings = _LOSSES.index(type(loss)), float(scale), float(momentum), float(forget)
        total = online_kernel.sweep(own, layout, rows.inputs, rows.targets, rows.weights, order, *settings)
        state[:2] = own[:2, places]
        return total

    return sweep


@lru_cache(16)
def _layout(network: Any, lanes: int) -> tuple[Indices, Indices, int]:
    """The kernel's table of layers, each weight's place in its arrays, and their length."""
    layout, places, offset = [], [], 0
    for layer in network.layers:
        units, fan_in = layer.shape
        padded = -(-units // lanes) * lanes if units >= lanes else 0
        layout.append((offset, fan_in, units, padded, _ACTIVATIONS.index(layer.activation)))
        strides = (1, padded) if padded else (fan_in, 1)
        places.append(offset + (np.arange(units)[:, None] * strides[0] + np.arange(fan_in) * strides[1]).ravel())
        offset += fan_in * max(units, padded)
    return np.array(layout), np.concatenate(places), offset
