"""The predictor of networks that were trained on an objective."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from shoal.common.arrays import Array, Mask
from shoal.common.errors import count
from shoal.common.text import paragraph
from shoal.core.network import Network
from shoal.core.objective import Objective
from shoal.core.predictor import Predictor, ScaledPredictor
from shoal.core.rows import Rows
from shoal.core.stopping import STOP_WORDS, StopReason, TrainingLog
from shoal.ensemble.committee import describe_members
from shoal.tasks.coding import TargetCoding
from shoal.training.config import NetworkConfig, Trained
from shoal.training.laplace import Posterior

_TILE_NUMBERS = 2**16


@dataclass(frozen=True, eq=False)
class Networks(ScaledPredictor):
    """The mean of networks of one shape that differ in their weights. Often there is only one."""

    network: Network
    weights: Array  # members × weights
    coding: TargetCoding
    label: str
    free: Mask | None = None  # of the weights that were trained, if not all
    decay: Array | None = None  # members × weights, if any is positive
    posterior: Posterior | None = None  # of the first member

    def __post_init__(self) -> None:
        if self.weights.shape != (len(self.log.member_stops), self.network.n_weights):
            raise ValueError(f"weights of shape {self.weights.shape} do not fit the network {self.network}")

    @classmethod
    def of(cls, config: NetworkConfig, coding: TargetCoding, members: Sequence[Trained]) -> Self:
        weights, decay = np.array([one.weights for one in members]), np.array([one.decay for one in members])
        first, stops = members[0], tuple(one.run.stop_reason.value for one in members)
        log = TrainingLog(
            stops[0], first.run.history, first.run.n_iter, first.trainer.title if first.free.any() else "", stops
        )
        masks = None if first.free.all() else first.free, decay if decay.any() else None
        return cls(config.scaling, config.network, weights, coding, str(config), *masks, log=log)

    def joined(self, others: Sequence["Networks"]) -> Self:
        every: list[Networks] = [self, *others]
        decay = None if self.decay is None else np.concatenate([each.decays for each in every])
        log = replace(self.log, member_stops=tuple(stop for each in every for stop in each.log.member_stops))
        return replace(self, weights=np.concatenate([each.weights for each in every]), decay=decay, log=log)

    @property
    def trained(self) -> Mask:
        return np.ones(self.network.n_weights, bool) if self.free is None else self.free

    @property
    def decays(self) -> Array:
        return np.zeros(self.weights.shape) if self.decay is None else self.decay

    @cached_property
    def members(self) -> list[Predictor]:
        logs = [replace(self.log, stop_reason=stop, member_stops=(stop,)) for stop in self.log.member_stops]
        decay = [None if self.decay is None else self.decay[[k]] for k in range(len(logs))]
        return [replace(self, weights=self.weights[[k]], decay=decay[k], log=log) for k, log in enumerate(logs)]

    @cached_property
    def shares(self) -> Array:
        return np.full(len(self.weights), 1 / len(self.weights))

    @cached_property
    def tile_rows(self) -> int:
        return max(_TILE_NUMBERS // self.network.width, 256)

    def raw_outputs(self, scaled: Array) -> list[Array]:
        return [self.network.forward(weights, scaled).outputs for weights in self.weights]

    def member_predictions(self, inputs: Array) -> Array:
        outputs = self.raw_outputs(self.scaling.apply(inputs))
        return self.coding.decode(np.array([self.coding.loss.predict(each) for each in outputs]))

    def predict(self, inputs: Array) -> Array:
        if len(self.weights) == 1 and len(inputs) <= self.tile_rows:  # spares one row the cost of averaging
            return self.member_predictions(inputs)[0]
        average = self.coding.loss.average
        return np.concatenate([average(self.member_predictions(tile), self.shares) for tile in self.tiles(inputs)])

    def posterior_variance(self, inputs: Array) -> Array | None:
        if not self.posterior:
            return None
        outputs, leverage = self.posterior.leverage(self.network, self.weights[0], self.scaling.apply(inputs))
        return self.posterior.variance(self.coding.loss, outputs, leverage) * self.coding.scaling.unit**2

    def variance_graph(self, x: Any) -> Any:
        if not (self.posterior and (traced := self.traced_graph(self.scaling.graph(x)))):
            return None
        return self.posterior.variance_graph(self.coding.loss, *traced) * self.coding.scaling.unit**2

    def traced_graph(self, scaled: Any) -> tuple[Any, list[Any]] | None:
        """The first member's raw outputs, and the layers that `Posterior.variance_graph` takes."""
        return None

    @property
    def is_linear(self) -> bool:
        return self.posterior is not None and not self.network.weight_groups("layer").any()

    @property
    def is_smooth(self) -> bool:
        return self.network.differentiable and self.coding.loss.differentiable

    def input_gradient(self, inputs: Array, delta: Array) -> Array | None:
        if not self.is_smooth:
            return None
        scaled, total = self.scaling.apply(inputs), np.zeros(inputs.shape)
        for weights in self.weights:
            trace = self.network.forward(weights, scaled)
            total += self.network.input_gradient(weights, trace, self.coding.raw_gradient(trace.outputs, delta))
        return total * self.scaling.slope(inputs) / len(self.weights)

    def weight_gradient(self, inputs: Array, delta: Array) -> Array:
        """Of Σ delta · predictions, by the first member's trained weights."""
        trace = self.network.forward(self.weights[0], self.scaling.apply(inputs))
        return self.network.backward(self.weights[0], trace, self.coding.raw_gradient(trace.outputs, delta))[
            self.trained
        ]

    def objective(self, rows: Rows) -> Objective:
        """The first member's, on rows in the data's units."""
        rows = replace(self.coding.coded(rows), inputs=self.scaling.apply(rows.inputs))
        return Objective(self.network, self.coding.loss, rows, self.decays[0], free=self.trained, fixed=self.weights[0])

    def mean_graph(self, outputs: list[Any]) -> Any:
        """From the graphs of the members' raw outputs."""
        loss = self.coding.loss
        return self.coding.graph(loss.average_graph([loss.graph(each) for each in outputs], self.shares))

    def as_network(self) -> Self | None:
        return self if len(self.weights) == 1 else None

    def __str__(self) -> str:
        return self.label

    def describe(self) -> str:
        if len(self.weights) > 1:
            return describe_members(self, self.coding.loss)
        log, words = self.log, f"One network, {self}, with {count(self.trained.sum(), 'weight')}"
        if log.stop_reason == StopReason.GIVEN:
            return f"{words} that were given, not trained."
        lines = [
            f"{words} and {self.coding.loss} loss. {log.trainer} stopped after {count(log.n_iter, 'step')}: "
            f"{STOP_WORDS[log.stop_reason or '']}."
        ]
        if log.warning:
            lines.append(log.warning)
        if log.sizes:
            judge = "the evidence" if "log_evidence" in log.sizes else "validation rows"
            lines.append(f"Its size was chosen by {judge}, among {count(len(log.sizes['n_weights']), 'size')}.")
        return paragraph(" ".join([*lines, log.evidence.describe() if log.evidence else "", self.details()]))
