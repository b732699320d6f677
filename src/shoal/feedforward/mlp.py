"""The multilayer perceptron as a network.

Layers are numbered from 0, the inputs. The flat weights run layer by layer and unit by unit. Each unit has
its bias, then its weights from the layer before, then those from skipped-over layers, nearest first. That is
the order of R's nnet and neuralnet.

Inside, arrays are units × rows, and each layer's input starts with a row of ones, so a layer is one product.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.errors import ParameterError
from shoal.core.activations import Activation, Identity, SaturatingLinear
from shoal.core.losses import Loss
from shoal.core.network import CompiledSweep, Network, Trace
from shoal.feedforward import online
from shoal.feedforward.ramps import Ramps


class Layer(NamedTuple):
    span: slice  # its place among the flat weights
    shape: tuple[int, int]  # units × (1 + fan-in)
    sources: tuple[tuple[int, slice], ...]  # each layer that feeds it, with the columns it feeds
    activation: Activation

    def matrix(self, weights: Array) -> Array:
        return weights[self.span].reshape(self.shape)


class _Pass(NamedTuple):
    """What one layer saw and did in a forward pass."""

    fed: Array
    net: Array
    activity: Array


@dataclass(frozen=True)
class MLP(Network):
    """
    Parameters
    ----------
    sizes
        The number of inputs, of units in each hidden layer, and of outputs.
    activations
        One for each hidden layer and one for the outputs.
    skips
        Pairs (from, to) of layers that are connected although they are not neighbours.
    fixed_layers
        How many leading layers are the same in all the networks that are averaged.
    ramps
        Features that are made from the inputs. They come first in layer 0, and count in its size.
    """

    sizes: tuple[int, ...]
    activations: tuple[Activation, ...]
    skips: tuple[tuple[int, int], ...] = ()
    fixed_layers: int = 0
    ramps: Ramps | None = None

    def __post_init__(self) -> None:
        last = len(self.sizes) - 1
        if last < 1 or min(self.sizes) < 1 or len(self.activations) != last:
            raise ParameterError("A network needs inputs, outputs, and an activation for each layer of units.")
        for source, target in self.skips:
            if not 0 <= source < target - 1 < last:
                raise ParameterError(
                    f"skip ({source}, {target}) does not jump forward over a layer. "
                    f"Layers are numbered from 0 (the inputs) to {last} (the outputs)."
                )

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        layers, start = [], 0
        for number, activation in enumerate(self.activations, 1):
            sources, column = [], 1
            for source in sorted({number - 1, *(a for a, b in self.skips if b == number)}, reverse=True):
                sources.append((source, slice(column, column + self.sizes[source])))
                column += self.sizes[source]
            end = start + self.sizes[number] * column
            layers.append(Layer(slice(start, end), (self.sizes[number], column), tuple(sources), activation))
            start = end
        return tuple(layers)

    @property
    def n_weights(self) -> int:
        return self.layers[-1].span.stop

    @property
    def sources(self) -> Indices:
        """For each unit of layer 0, the input that it follows."""
        return self.ramps.sources(self.sizes[0]) if self.ramps else np.arange(self.sizes[0])

    def unfolded(self, weights: Array) -> tuple["MLP", Array]:
        """The same function, with any ramps as an ordinary first layer."""
        if not (ramps := self.ramps):
            return self, weights
        weights, n_inputs = weights.copy(), self.sizes[0] - len(ramps)
        first = self.layers[0].matrix(weights)
        first[:, 0] -= first[:, 1 : 1 + len(ramps)] @ ramps.means
        network = MLP((n_inputs, len(ramps), *self.sizes[1:]), (SaturatingLinear(), *self.activations), ((0, 2),), 1)
        return network, np.append(ramps.matrix(n_inputs), weights)

    @property
    def width(self) -> int:
        return sum(self.sizes)

    @property
    def output_biases(self) -> Indices:
        last = self.layers[-1]
        if not isinstance(last.activation, Identity):
            return super().output_biases
        return np.arange(last.span.start, last.span.stop, last.shape[1])

    def decay_groups(self, *, per_input: bool = False) -> Indices:
        groups = super().decay_groups()
        for layer, columns in self.input_connections() if per_input else ():
            layer.matrix(groups)[:, columns] = 1 + self.sources
        return groups

    def input_connections(self) -> list[tuple[Layer, slice]]:
        """The layers that the inputs feed, with the columns that they feed."""
        return [(layer, columns) for layer in self.layers for source, columns in layer.sources if source == 0]

    def init(self, rng: np.random.Generator) -> Array:
        weights = rng.standard_normal(self.n_weights)
        for layer in self.layers:
            matrix = layer.matrix(weights)
            matrix[:, 0] *= 0.5
            matrix[:, 1:] *= (layer.shape[1] - 1) ** -0.5
        weights[self.layers[-1].span] *= 0.3 if len(self.layers) > 1 else 0
        return weights

    def nguyen_widrow(self, rng: np.random.Generator) -> Array:
        """Start weights whose hidden units share out the range of their inputs, taken as −2 to 2 at first."""
        weights = self.init(rng)
        for number, layer in enumerate(self.layers[:-1]):
            matrix, (units, fan_in) = layer.matrix(weights), layer.shape
            length = 0.7 * units ** (1 / (fan_in - 1))
            matrix[:, 1:] *= length / np.linalg.norm(matrix[:, 1:], axis=1, keepdims=True) / (1 if number else 2)
            matrix[:, 0] = length * np.linspace(-1, 1, units) * np.sign(matrix[:, 1]) * (units > 1)
        return weights

    @property
    def differentiable(self) -> bool:
        return all(each.differentiable for each in self.activations)

    def compiled_sweep(self, loss: Loss) -> CompiledSweep | None:
        return None if self.ramps else online.compiled_sweep(self, loss)

    def weight_groups(self, by: Literal["layer", "unit"]) -> Indices:
        sizes = [layer.shape[0] * layer.shape[1] for layer in self.layers]
        if by == "unit":
            sizes = [layer.shape[1] for layer in self.layers for _ in range(layer.shape[0])]
        return np.repeat(np.arange(len(sizes)), sizes)

    def damping_factors(self) -> Array:
        """Large output weights make the valleys narrow, so they are held back."""
        factors = super().damping_factors()
        factors[self.layers[-1].span] = 10 if len(self.layers) > 1 else 1
        return factors

    def _leaving(self, number: int) -> list[Indices]:
        """For each unit of a layer, the places of the weights that leave it."""
        places = np.arange(self.n_weights)
        blocks = [
            layer.matrix(places)[:, columns] for layer in self.layers for s, columns in layer.sources if s == number
        ]
        return list(np.vstack(blocks).T)

    def removable(self, what: str) -> list[Indices]:
        """A bias goes only with its unit."""
        layers = {"inputs": range(1), "units": range(1, len(self.layers)), "weights": range(len(self.layers))}[what]
        groups = [group for number in layers for group in self._leaving(number)]
        return list(np.concatenate(groups)[:, None]) if what == "weights" else groups

    def without_idle_units(self, weights: Array) -> tuple[Array, Mask]:
        weights, idle, unit_of = weights.copy(), np.zeros(self.n_weights, bool), self.weight_groups("unit")
        biases = np.searchsorted(unit_of, unit_of)
        hidden = list(enumerate(self.layers[:-1], 1))
        for number, layer in hidden:  # a unit that nothing feeds is a constant, which joins the biases it feeds
            matrix = layer.matrix(weights)
            constants = layer.activation(matrix[:, :1].copy())[:, 0]
            for incoming, leaving, constant in zip(matrix[:, 1:], self._leaving(number), constants, strict=True):
                if not incoming.any():
                    weights[biases[leaving]] += constant * weights[leaving]
                    weights[leaving], idle[leaving] = 0, True
        for number, layer in reversed(hidden):
            unheard = np.array([not weights[leaving].any() for leaving in self._leaving(number)])
            layer.matrix(weights)[unheard], layer.matrix(idle)[unheard] = 0, True
        return weights, idle

    def first_signal(self, inputs: Array, dtype: DTypeLike) -> Array:
        """A row of ones, and layer 0."""
        signal = np.empty((1 + self.sizes[0], len(inputs)), dtype)
        signal[0], signal[1 + len(self.ramps or ()) :] = 1, inputs.T
        if self.ramps:
            self.ramps.fill(signal[1:])
        return signal

    def forward(self, weights: Array, inputs: Array) -> Trace:
        return self.forward_from(weights, self.first_signal(inputs, weights.dtype))

    def forward_from(self, weights: Array, signal: Array) -> Trace:
        signals, passes = [signal], []
        for layer in self.layers:
            fed = _gather(layer, signals)
            net = np.dot(layer.matrix(weights), fed)
            signal = np.empty((1 + len(net), net.shape[1]), weights.dtype)
            signal[0] = 1
            layer.activation.apply(net, activity := signal[1:])
            signals.append(signal)
            passes.append(_Pass(fed, net, activity))
        return Trace(activity.T, passes)

    def _backpropagate(self, weights: Array, trace: Trace, delta: Array) -> Iterator[tuple[Layer, Array, Array]]:
        """From the last layer to the first: the layer, its input, and the gradient at its net input."""
        blame = {len(self.layers): delta.T}
        for number in range(len(self.layers), 0, -1):
            layer, (fed, net, activity) = self.layers[number - 1], trace.kept[number - 1]
            error = blame.pop(number)
            if type(layer.activation) is not Identity:
                error = error * layer.activation.slope(net, activity)
            yield layer, fed, error
            _pass_back(layer, weights, error, blame)

    def backward(self, weights: Array, trace: Trace, delta: Array) -> Array:
        gradient = np.empty_like(weights)
        for layer, fed, error in self._backpropagate(weights, trace, delta):
            np.matmul(error, fed.T, out=layer.matrix(gradient))
        return gradient

    def jacobian(self, weights: Array, trace: Trace, delta: Array) -> Array:
        transposed = np.empty((len(weights), len(delta)), weights.dtype)
        for layer, fed, error in self._backpropagate(weights, trace, delta):
            np.multiply(error[:, None], fed, out=transposed[layer.span].reshape(*layer.shape, -1))
        return transposed.T

    def input_gradient(self, weights: Array, trace: Trace, delta: Array) -> Array:
        slopes = sum(
            error.T @ layer.matrix(weights)[:, columns]
            for layer, _, error in self._backpropagate(weights, trace, delta)
            for source, columns in layer.sources
            if source == 0
        ) + np.zeros(self.sizes[0])
        return self.ramps.input_gradient(trace.kept[0].fed[1:], slopes.T).T if self.ramps else slopes

    def hessian_product(
        self, weights: Array, inputs: Array, delta: Array, respond: Callable[[Array], Array], direction: Array
    ) -> Array:
        """Pearlmutter's method: both passes, differentiated along `direction`. `d_x` is the change of x."""
        passes = self.forward(weights, inputs).kept
        d_signals, changes = [np.zeros_like(passes[0].fed)], []
        for layer, (fed, net, activity) in zip(self.layers, passes, strict=True):
            d_fed = _gather(layer, d_signals)
            d_net = layer.matrix(direction) @ fed + layer.matrix(weights) @ d_fed
            d_signals.append(np.pad(layer.activation.slope(net, activity) * d_net, ((1, 0), (0, 0))))
            changes.append((d_fed, d_net))

        product, last = np.empty_like(weights), len(self.layers)
        blame, d_blame = {last: delta.T}, {last: respond(d_signals[-1][1:].T).T}
        for number in range(last, 0, -1):
            layer, (fed, net, activity) = self.layers[number - 1], passes[number - 1]
            (d_fed, d_net), slope = changes[number - 1], layer.activation.slope(net, activity)
            error = blame[number] * slope
            d_error = d_blame[number] * slope + blame[number] * layer.activation.bend(net, activity) * d_net
            layer.matrix(product)[:] = d_error @ fed.T + error @ d_fed.T
            _pass_back(layer, weights, error, blame)
            _pass_back(layer, weights, d_error, d_blame)
            _pass_back(layer, direction, error, d_blame)
        return product

    def __str__(self) -> str:
        kinds = "/".join(dict.fromkeys(map(str, self.activations[:-1]))) or "linear"
        if len(self.sizes) > 4 and set(self.sizes[1:-1]) == {1} and self.skips:
            return f"a cascade of {len(self.sizes) - 2} {kinds} units"
        if self.ramps:
            sizes = self.sizes[0] - len(self.ramps), len(self.ramps), *self.sizes[1:]
            return f"{'-'.join(map(str, sizes))} {kinds} on binned inputs"
        skips = " with skip connections" if self.skips else ""
        return f"{'-'.join(map(str, self.sizes))} {kinds}{skips}"


def _gather(layer: Layer, signals: list[Array]) -> Array:
    """A layer's input: a row of ones, then the activities of its sources."""
    if len(layer.sources) == 1:
        return signals[-1]
    return np.concatenate([signals[-1], *(signals[source][1:] for source, _ in layer.sources[1:])])


def _pass_back(layer: Layer, weights: Array, error: Array, blame: dict[int, Array]) -> None:
    """Add to the blame of each hidden source what comes to it through `weights`."""
    for source, columns in layer.sources:
        if source:
            back = layer.matrix(weights)[:, columns].T
            share = back * error if len(error) == 1 else back @ error  # NumPy's rank-one product is slow
            blame[source] = blame[source] + share if source in blame else share
