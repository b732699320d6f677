"""The configs that the default committee chooses among. They depend only on the shape of the table.

They differ in kind as well as size, because a mixture gains most from models that err differently:
small smooth networks under the evidence, wide ReLU networks, and one whose first layer cuts each input at
its quantiles, which lets it follow steps and thresholds as trees do.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.core.activations import Activation, Identity, ReLU, SaturatingLinear, Softplus, Tanh
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, sorted_sample, standard_scaling, warped_scaling
from shoal.feedforward.mlp import MLP
from shoal.training.config import NetworkConfig
from shoal.training.loop import Stopping
from shoal.training.trainers.adam import Adam
from shoal.training.trainers.choice import lm_step_flops
from shoal.training.trainers.levenberg import LevenbergMarquardt

_DEEP = ((4, 3), (8, 6), (12, 8), (16, 12), (16, 16, 12), (24, 16, 12), (32, 24, 16))
_TOL = 1e-4


def candidate_configs(
    rows: Rows, n_outputs: int, output: Activation, *, classes: bool, scale: bool
) -> list[NetworkConfig]:
    """The constant and the linear baseline come first."""
    shapes = _Shapes(rows, n_outputs, output, scale)
    linear = NetworkConfig(shapes.network(()), shapes.plain, stopping=Stopping(100, _TOL / 10), label="linear")
    biases = linear.network.weight_groups("unit") * (1 + shapes.n_inputs) == np.arange(linear.network.n_weights)
    free = biases & (output != Identity())  # behind an identity they start at their best values
    constant = replace(linear, weight_decay=0.0, start=np.where(biases, np.nan, 0), free=free, label="constant")
    deeper = shapes.smooth(_DEEP, Tanh(), 100, budget=3, decay_factor=1.5)
    small = [
        shapes.smooth([()], Tanh(), 20, label="linear, a decay per input"),
        shapes.smooth([(3,)], Tanh(), 50, weight_decay="evidence"),
        shapes.smooth([(6,), (12,)], Softplus(), 35, scaling=shapes.tamed, decay_factor=2),
        shapes.smooth(_DEEP, Tanh(), 35, decay_factor=2, successor=deeper),
    ]
    if not classes and len(rows) < 3000:  # for nearly noiseless data: many steps under the weakest decay
        longer = shapes.smooth(_DEEP[:3], Tanh(), 150, budget=3, weight_decay="evidence")
        small.append(shapes.smooth(_DEEP[:3], Tanh(), 70, weight_decay="evidence", successor=longer))
    wide = [
        shapes.wide(successor=shapes.wide(budget=3, shrink=0.5)),
        shapes.binned(successor=shapes.binned(budget=2, shrink=0.5)),
    ]
    return [constant, linear, *filter(None, small + wide)]


class _Shapes:
    """Sizes configs to a table, within a budget of work that grows with its rows and columns."""

    def __init__(self, rows: Rows, n_outputs: int, output: Activation, scale: bool) -> None:
        self.rows, self.n_inputs, self.n_outputs = rows, rows.inputs.shape[1], n_outputs
        self.output = output
        self.n_rows = max(len(rows) * 7 // 8, 1)
        self.plain = self.tamed = self.warped = Scaling.identity(self.n_inputs)
        if scale:
            self.plain = standard_scaling(rows.inputs, rows.weights, tame=False)
            self.tamed = standard_scaling(rows.inputs, rows.weights, tame=True)
            self.warped = warped_scaling(rows.inputs, rows.weights)
        self.thousands = max(len(rows) / 1000, 1)
        # Up to 10,000 rows the budget outgrows the table a little, since larger networks begin to pay.
        growth = self.thousands * min(self.thousands, 10) ** 0.15
        self.smallness = min(len(rows) / 250, 1)  # so few rows cannot use what the least budget would buy
        self.flops = 6e9 * growth * max(self.smallness**3, 0.03) * max(self.n_inputs / 10, 1) ** 0.5

    def network(self, hidden: tuple[int, ...], activation: Activation | None = None) -> MLP:
        layers = (activation,) * len(hidden) if activation else ()
        return MLP((self.n_inputs, *hidden, self.n_outputs), (*layers, self.output))

    def smooth(
        self, choices: Sequence[tuple[int, ...]], activation: Activation, steps: int, budget: float = 1, **settings: Any
    ) -> NetworkConfig | None:
        """The largest of `choices` that Levenberg-Marquardt can train within the budget, if any."""
        for hidden in reversed(choices):
            network = self.network(hidden, activation)
            affordable = steps * lm_step_flops(network, self.n_rows, self.n_outputs) <= budget * self.flops
            if affordable and min(hidden, default=np.inf) >= self.n_outputs / 2:
                stopping, trainer = (
                    Stopping(steps, _TOL),
                    LevenbergMarquardt(damping=0.01),
                )  # for so few steps, a bold start
                config = NetworkConfig(network, self.warped, trainer, "relevance", stopping, dtype=np.float32)
                return replace(config, **settings)
        return None

    def _stochastic(self, network: MLP, updates: float, shrink: float) -> NetworkConfig:
        batch_size = 128 if self.n_rows < 3000 else 256 if self.n_rows < 50_000 else 512
        batches = -(-self.n_rows // batch_size)
        # Shrinkage acts per update, so to forget over a fixed number of epochs it falls as rows grow.
        trainer = Adam(0.01, batch_size, shrink * min(8 / batches, 2))
        return NetworkConfig(
            network,
            self.warped,
            trainer,
            stopping=Stopping(max(int(updates * max(self.smallness, 0.4) / batches), 3), 0.0),
        )

    def wide(self, budget: float = 1, shrink: float = 1, successor: NetworkConfig | None = None) -> NetworkConfig:
        room = budget * self.thousands * self.n_outputs**0.5
        width = 64 if room < 12 else 128 if room < 100 else 256
        updates = 450 * (budget * self.thousands) ** 0.65
        return replace(self._stochastic(self.network((width, width), ReLU()), updates, shrink), successor=successor)

    def binned(
        self, budget: float = 1, shrink: float = 1, successor: NetworkConfig | None = None
    ) -> NetworkConfig | None:
        bins = int(min(16 * self.thousands**0.65, 64, 512 / self.n_inputs))
        ramps = _ramps(sorted_sample(self.warped.apply(self.rows.inputs), self.rows.weights), bins)
        if bins < 3 or len(ramps) <= self.n_inputs:
            return None
        sizes = (self.n_inputs, len(ramps), 64, max(32, 2 * self.n_outputs), self.n_outputs)
        network = MLP(sizes, (SaturatingLinear(), ReLU(), ReLU(), self.output), skips=((0, 2),), fixed_layers=1)
        start = np.concatenate([ramps.ravel(), np.full(network.n_weights - ramps.size, np.nan)])
        config = self._stochastic(network, 450 * budget * self.thousands**0.65, shrink)
        label = f"{'-'.join(map(str, sizes))} relu on binned inputs"
        return replace(config, start=start, free=np.isnan(start), label=label, successor=successor)


def _ramps(ordered: Array, bins: int) -> Array:
    """First-layer weights for units that each rise from −1 to 1 between two quantiles of one input."""
    edges = ordered[np.linspace(0, len(ordered) - 1, bins + 1).round().astype(int)]
    column, bin_ = np.nonzero(np.diff(edges, axis=0).T > 1e-4)
    low, high = edges[bin_, column], edges[bin_ + 1, column]
    weights = np.zeros((len(low), 1 + ordered.shape[1]))
    weights[:, 0], weights[np.arange(len(low)), 1 + column] = -(low + high) / (high - low), 2 / (high - low)
    return weights
