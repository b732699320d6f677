"""From what a user says about layers and weights to an MLP and its flat vectors, and back.

Users see weights in the data's own units, as one matrix per layer of shape (1 + fan-in, units), with the
biases in row 0. The network itself works on scaled inputs and targets.
"""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import whole
from shoal.core.activations import Activation, Identity, Tanh, layer_activation
from shoal.core.scaling import Scaling
from shoal.feedforward.mlp import MLP
from shoal.tasks.coding import TargetCoding
from shoal.training.config import NetworkConfig

MOST_WEIGHTS = 50_000_000


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def hidden_sizes(hidden: Any) -> tuple[int, ...]:
    sizes = [hidden] if isinstance(hidden, Integral) else hidden
    if isinstance(sizes, str) or not isinstance(sizes, Sequence | np.ndarray):
        raise ParameterError(
            f"hidden must be 'auto' or the units in each hidden layer, such as (10,) or (16, 8), not {hidden!r}."
        )
    return tuple(whole("Each size in hidden (use () for no hidden layer)", size) for size in sizes)


def build_network(sizes: tuple[int, ...], activation: Any, output: Activation, skip: Any) -> MLP:
    hidden = sizes[1:-1]
    if is_auto(activation):
        activation = Tanh()
    if isinstance(activation, str) or not isinstance(activation, Sequence):
        activation = [layer_activation(activation, 0)] * len(hidden)
    if len(activation) != len(hidden):
        raise ParameterError(
            f"activation has {len(activation)} entries for {count(len(hidden), 'hidden layer')}. Give one for "
            "each layer; for one per unit, nest the list: [['tanh', 'sine']]."
        )
    network = MLP(sizes, (*map(layer_activation, activation, hidden), output), _skips(skip, len(sizes) - 1))
    if network.n_weights > MOST_WEIGHTS:
        raise ParameterError(
            f"hidden={hidden} makes {network.n_weights:,} weights, and the limit is {MOST_WEIGHTS:,}. Use fewer units."
        )
    return network


def _skips(skip: Any, last: int) -> tuple[tuple[int, int], ...]:
    if isinstance(skip, bool | np.bool_):
        return ((0, last),) if skip and last > 1 else ()
    if isinstance(skip, str) and skip == "all":
        return tuple((source, target) for target in range(2, last + 1) for source in range(target - 1))
    try:
        return tuple(sorted({(whole("skip", source, 0), whole("skip", target, 0)) for source, target in skip}))
    except (TypeError, ValueError):
        raise ParameterError(
            f"skip must be True, False, 'all' or pairs of layer numbers such as [(0, 2)], not {skip!r}."
        ) from None


def flatten(network: MLP, given: Any, name: str) -> Array:
    """A flat vector, from one that is flat already or from a matrix per layer."""
    shapes = [layer.shape[::-1] for layer in network.layers]
    try:
        parts = [np.asarray(part, dtype=float) for part in given]
    except (TypeError, ValueError):
        parts = []
    if [part.shape for part in parts] == shapes:
        return np.concatenate([part.T.ravel() for part in parts])
    if [part.shape for part in parts] == [()] * network.n_weights:
        return np.array(parts)
    raise ParameterError(
        f"{name} must be {network.n_weights} numbers, or a matrix per layer with shapes {shapes} "
        f"(biases in the first row), to fit the network {network}."
    )


def matrices(network: MLP, weights: Array) -> list[Array]:
    return [layer.matrix(weights).T.copy() for layer in network.layers]


def to_data_units(network: MLP, weights: Array, inputs: Scaling, targets: Scaling) -> Array:
    weights = weights.copy()
    for layer, columns in network.input_connections():
        matrix = layer.matrix(weights)
        matrix[:, columns] *= inputs.gain
        matrix[:, 0] -= matrix[:, columns] @ inputs.centre
    last = network.layers[-1].matrix(weights)
    last *= targets.unit[:, None]
    last[:, 0] += targets.centre
    return weights


def from_data_units(network: MLP, weights: Array, inputs: Scaling, targets: Scaling) -> Array:
    """NaN, which stands for a random start, is kept in its place and counts as 0 in the biases."""
    weights = weights.copy()
    last = network.layers[-1].matrix(weights)
    last[:, 0] -= targets.centre
    last *= targets.gain[:, None]
    for layer, columns in network.input_connections():
        matrix = layer.matrix(weights)
        matrix[:, 0] += np.nan_to_num(matrix[:, columns]) @ inputs.centre
        matrix[:, columns] *= inputs.unit
    return weights


def with_cut_points(config: NetworkConfig, coding: TargetCoding) -> NetworkConfig:
    """For ordered classes, add a layer whose biases are the cut points and whose weights are fixed at −1."""
    if not coding.has_cut_points:
        return config
    body: Any = config.network
    network = replace(body, sizes=(*body.sizes, coding.n_outputs), activations=(*body.activations, Identity()))
    start = np.full(body.n_weights, np.nan) if config.start is None else config.start
    free = np.ones(body.n_weights, bool) if config.free is None else config.free
    start = np.append(start, [np.nan, -1] * coding.n_outputs)
    free = np.append(free, [free.any(), False] * coding.n_outputs)
    start[body.output_biases], free[body.output_biases] = 0, False
    return replace(config, network=network, start=start, free=free, label=str(config))


def n_output_units(coding: TargetCoding) -> int:
    return 1 if coding.has_cut_points else coding.n_outputs
