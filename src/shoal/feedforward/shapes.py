"""Networks and their training, sized to a table."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.core.activations import Activation, ReLU, Tanh
from shoal.core.network import Network
from shoal.core.scaling import Scaling, sorted_sample, standard_scaling, warped_scaling
from shoal.feedforward.mlp import MLP
from shoal.feedforward.ramps import Ramps
from shoal.training.config import NetworkConfig
from shoal.training.loop import Stopping
from shoal.training.trainers.adam import Adam
from shoal.training.trainers.choice import lm_step_flops
from shoal.training.trainers.levenberg import LevenbergMarquardt
from shoal.validation.folds import N_FOLDS
from shoal.validation.problem import Problem

TOL = 1e-4
_BRISK = LevenbergMarquardt(damping=0.01, reuse=0.6)  # for so few steps, a bold start


class Shapes:
    """The budget grows with the table's rows and columns, and with the `work` that is asked for."""

    def __init__(self, problem: Problem, n_outputs: int, scale: bool, work: float = 1) -> None:
        self.work, self.is_regression = work, problem.coding.loss.degree is not None
        self.rows = rows = problem.rows()
        self.n_inputs, self.n_outputs, self.output = rows.inputs.shape[1], n_outputs, problem.task.output_activation
        self.n_parts = int(np.minimum(1 / problem.cases.share_of_one, N_FOLDS).round().sum())  # that the folds hold
        self.n_rows = max(self.n_parts * 7 // 8, 1)
        self.tamed = self.warped = Scaling.identity(self.n_inputs)
        if scale:
            self.tamed = standard_scaling(rows.inputs, rows.weights, tame=True)
            self.warped = warped_scaling(rows.inputs, rows.weights)
        self.thousands = max(self.n_parts / 1000, 1)
        # Up to 10,000 rows the budget outgrows the table a little, since larger networks begin to pay.
        growth = self.thousands * min(self.thousands, 10) ** 0.15
        self.smallness = min(self.n_parts / 250, 1)  # so few rows cannot use what the least budget would buy
        self.flops = 2.4e9 * work * growth * max(self.smallness**3, 0.03) * max(self.n_inputs / 10, 1) ** 0.5

    def with_outputs(self, n_outputs: int) -> "Shapes":
        other = copy(self)
        other.n_outputs = n_outputs
        return other

    def network(self, hidden: tuple[int, ...], activation: Activation | None = None) -> MLP:
        layers = (activation,) * len(hidden) if activation else ()
        return MLP((self.n_inputs, *hidden, self.n_outputs), (*layers, self.output))

    def smooth(
        self, choices: Sequence[tuple[int, ...]], activation: Activation, steps: int, budget: float = 1, **settings: Any
    ) -> NetworkConfig | None:
        """The largest of `choices` that Levenberg-Marquardt can train within the budget, if any."""
        steps = round(steps * self.work**0.5)
        for hidden in reversed(choices):
            network = self.network(hidden, activation)
            affordable = steps * lm_step_flops(network, self.n_rows, self.n_outputs) <= budget * self.flops
            if affordable and min(hidden, default=np.inf) >= self.n_outputs / 2:
                config = NetworkConfig(
                    network, self.warped, _BRISK, "relevance", Stopping(steps, TOL), dtype=np.float32
                )
                return replace(config, **settings)
        return None

    def _stochastic(self, network: Network, updates: float, shrink: float, batch_size: int) -> NetworkConfig:
        batches = -(-self.n_rows // batch_size)
        # Shrinkage acts per update, so to forget over a fixed number of epochs it falls as rows grow.
        trainer = Adam(0.035, batch_size, shrink * min(1024 / self.n_rows, 2), "linear", 0.95)
        epochs = max(round(updates * self.thousands**0.65 * max(self.smallness, 0.4) / batches), 3)
        return NetworkConfig(network, self.warped, trainer, stopping=Stopping(epochs, 0.0))

    def _brief_or_long(self, network: Network, long: bool) -> NetworkConfig:
        batch_size = 128 if self.n_rows < 3000 else 256 if self.n_rows < 50_000 else 512
        if long:
            return self._stochastic(network, 250, 0.4, 2 * batch_size)
        return self._stochastic(network, 150, 1.2, batch_size)

    def wide(self, *, long: bool = False) -> NetworkConfig:
        room = (3 if long else 1) * self.work * self.thousands * min(self.n_outputs, 30) ** 0.5
        width = 32 if room < 3 else 64 if room < 12 else 128 if room < 100 else 256
        return self._brief_or_long(self.network((width, width), ReLU()), long)

    def loose(self) -> NetworkConfig:
        """Smooth, and larger than Levenberg-Marquardt could afford."""
        return self._stochastic(self.network((48, 32), Tanh()), 400, 0.3, 128 if self.n_rows < 3000 else 512)

    def _on_ramps(self, bins: int, hidden: tuple[int, ...], activation: Activation) -> MLP | None:
        if bins < 3 or len(ramps := Ramps.of(self._ordered, bins)) <= self.n_inputs:
            return None
        plain = self.network(hidden, activation)
        return replace(plain, sizes=(len(ramps) + self.n_inputs, *plain.sizes[1:]), ramps=ramps)

    @cached_property
    def _ordered(self) -> Array:
        return sorted_sample(self.warped.apply(self.rows.inputs), self.rows.weights)

    def binned(self, *, long: bool = False) -> NetworkConfig | None:
        bins = int(min(16 * self.thousands**0.65, 64, 512 / self.n_inputs))
        last = max(32, min(2 * self.n_outputs, 128))
        network = self._on_ramps(bins, (32 if self.work * self.thousands < 3 and last == 32 else 64, last), ReLU())
        return self._brief_or_long(network, long) if network else None

    def _by_evidence(self, network: MLP, steps: int, label: str = "") -> NetworkConfig:
        stopping = Stopping(round(steps * self.work**0.5), TOL)
        return NetworkConfig(network, self.warped, _BRISK, "evidence", stopping, dtype=np.float32, label=label)

    def additive(self) -> NetworkConfig | None:
        network = self._on_ramps(int(min(8 * self.thousands**0.3, 300 / self.n_inputs)), (), Tanh())
        return self._by_evidence(network, 20, "piecewise linear in each input") if network else None

    def splined(self) -> NetworkConfig | None:
        """A few units that each see a broken line of every input, as in a KAN. For inputs with few values each."""
        if self.n_inputs > 12 or self.n_outputs > 2 or not (network := self._on_ramps(12, (9, 5), Tanh())):
            return None
        return self._by_evidence(network, 30) if network.n_weights <= min(600, 2 * self.n_rows) else None
