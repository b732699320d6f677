"""The Kolmogorov-Arnold network."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.core.network import Network, Trace
from shoal.kan.grids import MOST_DEGREE, Edges, Grid


class EdgeLayer(NamedTuple):
    """Unit j is `biases[j]` plus edge j of each entry of `edges`, which has one for each node of the layer before."""

    biases: Array
    edges: list[Edges]


class Layer:
    """Where a layer's weights lie: its units' biases, then for each source node a modes × units matrix."""

    def __init__(self, grids: tuple[Grid, ...], n_units: int, first: int) -> None:
        self.grids, self.n_units = grids, n_units
        self.counts = np.array([grid.n_modes for grid in grids], np.int64)
        self.biases = slice(first, first + n_units)
        self.edges = slice(first + n_units, first + n_units * (1 + int(self.counts.sum())))
        self.present = np.arange(self.counts.max()) < self.counts[:, None]
        self.node, self.mode = np.nonzero(self.present)  # of each row of `matrix`

    def matrix(self, weights: Array) -> Array:
        """A view: every node's modes × units."""
        return weights[self.edges].reshape(-1, self.n_units)

    def per_edge(self, values: Array) -> Array:
        """Nodes × units: the sum of `values`, one per weight, over each edge."""
        sums = np.zeros((len(self.grids), self.n_units))
        np.add.at(sums, self.node, self.matrix(values))
        return sums

    @cached_property
    def starts(self) -> Array:
        starts = np.full((len(self.grids), max(len(grid.starts) for grid in self.grids)), np.inf)
        for row, grid in zip(starts, self.grids, strict=True):
            row[: len(grid.starts)] = grid.starts
        return starts

    @cached_property
    def modes(self) -> Array:
        """The grids' tables, padded to one size."""
        modes = np.zeros((*self.starts.shape, self.counts.max(), MOST_DEGREE + 1))
        for block, grid in zip(modes, self.grids, strict=True):
            block[: len(grid.starts), : grid.n_modes, -1 - grid.degree :] = grid.table
        return modes

    def table(self, weights: Array) -> Array:
        """Nodes × pieces × units × powers."""
        padded = np.zeros((*self.present.shape, self.n_units))
        padded[self.present] = self.matrix(weights)
        return padded.transpose(0, 2, 1)[:, None] @ self.modes


class _Pass(NamedTuple):
    values: Array  # nodes × rows
    pieces: Indices
    offsets: Array
    table: Array


@dataclass(frozen=True, eq=False)
class SplineNetwork(Network):
    """Each unit is its bias plus the sum of one edge from every node of the layer before. There is no activation.

    `grids` has, for the inputs and each hidden layer, one Grid per node. The edge from a node to a unit is the
    B-spline of `grid.degree` on `grid.knots` whose coefficients are `grid.modes` @ the edge's weights. Below the
    first break and above the last it goes on as its tangent there. `polynomials` gives the same edges in a form
    that needs only a search and Horner's rule.
    """

    grids: tuple[tuple[Grid, ...], ...]
    n_outputs: int

    def __post_init__(self) -> None:
        degrees = {grid.degree for grids in self.grids for grid in grids}
        if len(degrees) != 1 or min(self.sizes) < 1:
            raise ValueError("the layers of a spline network do not fit together")

    @property
    def sizes(self) -> tuple[int, ...]:
        return (*map(len, self.grids), self.n_outputs)

    @property
    def degree(self) -> int:
        return self.grids[0][0].degree

    @property
    def intervals(self) -> int:
        """Of the finest grid."""
        return max(len(grid.breaks) - 1 for grids in self.grids for grid in grids)

    def __str__(self) -> str:
        return f"{'-'.join(map(str, self.sizes))} KAN"

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        layers: list[Layer] = []
        for grids, n_units in zip(self.grids, self.sizes[1:], strict=True):
            layers.append(Layer(grids, n_units, layers[-1].edges.stop if layers else 0))
        return tuple(layers)

    @property
    def n_weights(self) -> int:
        return self.layers[-1].edges.stop

    @property
    def width(self) -> int:
        return 3 * sum(self.sizes)

    @property
    def output_biases(self) -> Indices:
        return np.arange(self.n_weights)[self.layers[-1].biases]

    def polynomials(self, weights: Array) -> list[EdgeLayer]:
        """The network as piecewise polynomials, layer by layer."""
        return [
            EdgeLayer(
                weights[layer.biases].copy(),
                [
                    Edges(grid.breaks, block[: len(grid.starts), :, -1 - grid.degree :].transpose(1, 0, 2))
                    for grid, block in zip(layer.grids, layer.table(weights), strict=True)
                ],
            )
            for layer in self.layers
        ]

    def live_edges(self, free: Mask) -> list[Mask]:
        """For each layer, nodes × units: whether the edge has any weight in `free`."""
        return [layer.per_edge(free) > 0 for layer in self.layers]

    def init(self, rng: np.random.Generator) -> Array:
        weights = np.zeros(self.n_weights)
        for layer in self.layers:
            matrix = layer.matrix(weights)
            matrix[:] = rng.standard_normal(matrix.shape) / np.sqrt(len(layer.grids))
        self.layers[-1].matrix(weights)[:] *= 0.1
        return weights

    def forward(self, weights: Array, inputs: Array) -> Trace:
        from shoal.kan import kernels

        values, passes = np.array(inputs.T, np.float64, order="C"), []
        if len(values) != self.sizes[0]:
            raise ValueError(f"{len(values)} inputs do not fit the network {self}")
        for layer in self.layers:
            sums = np.empty((layer.n_units, values.shape[1]))
            sums[:] = weights[layer.biases, None]
            kept = _Pass(values, np.empty(values.shape, np.int64), np.empty(values.shape), layer.table(weights))
            kernels.evaluate(values, layer.starts, kept.table, sums, kept.pieces, kept.offsets)
            passes.append(kept)
            values = sums
        return Trace(values.T.astype(weights.dtype, copy=False), passes)

    def node_values(self, weights: Array, inputs: Array) -> list[Array]:
        """Nodes × rows, for every layer from the inputs to the outputs."""
        trace = self.forward(weights, inputs)
        return [*(kept.values for kept in trace.kept), trace.outputs.T]

    def deltas(self, trace: Trace, delta: Array) -> Iterator[Array]:
        """Units × rows, from the outputs back to the inputs."""
        from shoal.kan import kernels

        yield (delta := np.array(delta.T, np.float64, order="C"))
        for kept in reversed(trace.kept):
            earlier = np.zeros(kept.values.shape)
            kernels.pass_back(kept.pieces, kept.offsets, kept.table, delta, earlier)
            yield (delta := earlier)

    def _backwards(self, trace: Trace, delta: Array) -> Iterator[tuple[Layer, _Pass, Array]]:
        return zip(reversed(self.layers), reversed(trace.kept), self.deltas(trace, delta), strict=False)

    def jacobian(self, weights: Array, trace: Trace, delta: Array) -> Array:
        from shoal.kan import kernels

        out = np.empty((self.n_weights, len(delta)), weights.dtype)
        for layer, kept, blame in self._backwards(trace, delta):
            out[layer.biases] = blame
            kernels.fill_jacobian(kept.pieces, kept.offsets, layer.modes, layer.counts, blame, out[layer.edges])
        return out.T

    def backward(self, weights: Array, trace: Trace, delta: Array) -> Array:
        from shoal.kan import kernels

        gradient = np.empty_like(weights)
        for layer, kept, blame in self._backwards(trace, delta):
            moments = np.zeros(kept.table.shape)
            kernels.add_moments(kept.pieces, kept.offsets, blame, moments)
            gradient[layer.biases] = blame.sum(axis=1)
            layer.matrix(gradient)[:] = (layer.modes @ moments.transpose(0, 1, 3, 2)).sum(axis=1)[layer.present]
        return gradient

    def input_gradient(self, weights: Array, trace: Trace, delta: Array) -> Array:
        return list(self.deltas(trace, delta))[-1].T

    def decay_groups(self, *, per_input: bool = False) -> Indices:
        """A layer's straight parts share one decay and its bends another; `per_input`, each input's edges share one."""
        groups = np.empty(self.n_weights, int)
        for number, layer in enumerate(self.layers):
            groups[layer.biases] = straight = self.sizes[0] + 1 + 2 * number
            own = layer.node + 1 if per_input and not number else straight + (layer.mode > 0)
            layer.matrix(groups)[:] = own[:, None]
        groups[self.output_biases] = -1
        return groups

    def weight_groups(self, by: Literal["layer", "unit"]) -> Indices:
        """Layers count from 1, since a model whose weights are all in layer 0 is taken to be linear."""
        groups, units = np.empty(self.n_weights, int), 0
        for number, layer in enumerate(self.layers, 1):
            own = number if by == "layer" else units + np.arange(layer.n_units)
            groups[layer.biases] = layer.matrix(groups)[:] = own
            units += layer.n_units
        return groups

    def removable(self, what: str) -> list[Indices]:
        """Here a weight of the network is a whole edge."""
        places = np.arange(self.n_weights)
        leaving = [np.split(layer.matrix(places), np.cumsum(layer.counts)[:-1]) for layer in self.layers]
        if what == "weights":
            return [edge for blocks in leaving for block in blocks for edge in block.T]
        return [block.ravel() for blocks in (leaving[:1] if what == "inputs" else leaving[1:]) for block in blocks]

    def without_idle_units(self, weights: Array) -> tuple[Array, Mask]:
        weights, idle = weights.copy(), np.zeros(self.n_weights, bool)
        for into, onward in pairwise(self.layers):  # a unit that nothing feeds is a constant
            for unit in np.flatnonzero(~into.matrix(weights).any(axis=0)):
                own = onward.node == unit
                heights = onward.grids[unit].heights(weights[into.biases][[unit]])[0]
                weights[onward.biases] += heights @ onward.matrix(weights)[own]
                onward.matrix(weights)[own] = 0
        for into, onward in reversed(list(pairwise(self.layers))):
            unused = onward.per_edge(np.abs(weights)).sum(axis=1) == 0
            idle[into.biases] = into.matrix(idle)[:] = unused
            onward.matrix(idle)[unused[onward.node]] = True
            weights[idle] = 0
        return weights, idle
