"""Carrying a network's function over to new grids, and into hidden layers."""

from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array, Mask
from shoal.core.rows import Rows
from shoal.kan.grids import Grid, grid_for, straight_grid
from shoal.kan.network import SplineNetwork


@dataclass(frozen=True, eq=False)
class SplineFit:
    network: SplineNetwork
    weights: Array
    free: Mask
    per_input: bool  # whether each input has its own decay
    decay: Array | None = None  # where the evidence left off


def regridded(state: SplineFit, rows: Rows, first: tuple[Grid, ...], intervals: int) -> SplineFit:
    """Nearly the same function, on the grids `first` for the inputs and on grids that follow the hidden values.

    Hidden units are standardized on the way, and pruned edges stay pruned. `rows` have scaled inputs.
    """
    old, shares = state.network, rows.weights / rows.weights.sum()
    values = old.node_values(state.weights, rows.inputs)
    centres, units, grids = [np.zeros(n) for n in old.sizes], [np.ones(n) for n in old.sizes], [first]
    for k in range(1, len(old.layers)):
        centres[k] = values[k] @ shares
        centred = values[k] - centres[k][:, None]
        spread = np.sqrt(centred**2 @ shares)
        units[k] = np.where(spread > 1e-6, spread, 1)
        values[k] = centred * ((spread > 1e-6) / units[k])[:, None]
        grids.append(tuple(grid_for(each, rows.weights, intervals, first[0].degree) for each in values[k]))
    new = SplineNetwork(tuple(grids), old.n_outputs)
    weights, free = np.zeros(new.n_weights), np.zeros(new.n_weights, bool)
    for k, (before, after) in enumerate(zip(old.layers, new.layers, strict=True)):
        biases, blocks = state.weights[before.biases], []
        for node, (source, grid) in enumerate(zip(before.grids, after.grids, strict=True)):
            block = before.matrix(state.weights)[before.node == node]
            if grid is not source:
                points = grid.telling_points(values[k][node])
                wanted = source.heights(points * units[k][node] + centres[k][node]) @ block
                solution = np.linalg.lstsq(np.column_stack([np.ones(len(points)), grid.heights(points)]), wanted)[0]
                biases, block = biases + solution[0], solution[1:]
            blocks.append(block)
        after.matrix(weights)[:] = np.concatenate(blocks) / units[k + 1]
        weights[after.biases] = (biases - centres[k + 1]) / units[k + 1]
        after.matrix(free)[:] = before.per_edge(state.free)[after.node] > 0
        free[after.biases] = state.free[before.biases]
    return SplineFit(new, weights * free, free, state.per_input, _carried_decay(state, new))


def _carried_decay(state: SplineFit, new: SplineNetwork) -> Array | None:
    if state.decay is None or not state.decay.any():
        return None
    before, after = (network.decay_groups(per_input=state.per_input) + 1 for network in (state.network, new))
    of_group = np.full(max(before.max(), after.max()) + 1, np.median(state.decay[state.free]))
    of_group[before[state.free]] = state.decay[state.free]
    return of_group[after]


def deepened(additive: SplineFit, hidden: tuple[int, ...], inputs: Mask, rng: np.random.Generator) -> SplineFit:
    """Hidden layers whose first units pass an additive fit straight on. The others start at random, and faint.

    Only the `inputs` given get edges. The later edges are straight until the state is regridded.
    """
    source, line = additive.network, straight_grid(additive.network.degree)
    network = SplineNetwork((source.grids[0], *((line,) * size for size in hidden)), source.n_outputs)
    weights, (first, *middle, last) = network.init(rng), network.layers
    fit = source.layers[0].matrix(additive.weights)
    axes = np.linalg.svd(fit, full_matrices=False)[2][: min(hidden)]  # of the outputs, strongest first
    first.matrix(weights)[first.mode > 0] = 0
    first.matrix(weights)[:, : len(axes)] = fit @ axes.T + 1e-3 * first.matrix(weights)[:, : len(axes)]
    for layer in middle:
        layer.matrix(weights)[:, : len(axes)] *= 0.1
        layer.matrix(weights)[: len(axes), : len(axes)] = np.eye(len(axes))
    last.matrix(weights)[: len(axes)] = axes
    weights[network.output_biases] = additive.weights[source.output_biases]
    free = np.ones(len(weights), bool)
    first.matrix(free)[:] = inputs[first.node, None]
    return SplineFit(network, weights * free, free, additive.per_input)
