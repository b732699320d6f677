"""An MLP's settings, and the networks that they describe."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.parameters import flag, named, networks
from shoal.core.activations import Activation, Identity
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling
from shoal.core.streams import open_ended, stream_scaling
from shoal.feedforward import architecture
from shoal.feedforward.mlp import MLP
from shoal.feedforward.monotone import input_directions, with_signs
from shoal.tasks.coding import TargetCoding
from shoal.tasks.task import Task
from shoal.training.config import NetworkConfig, checked_decay
from shoal.training.learner import NetworkLearner
from shoal.training.loop import Step, Stopping
from shoal.training.trainers.choice import as_trainer
from shoal.validation.problem import MOST_BITS, Problem

_STOPPING = ("max_iter", "tol", "patience", "gradient_tol", "target_loss", "max_time", "callback")


@dataclass(eq=False, repr=False)
class MLPSettings(NetworkLearner):
    hidden: Any = "auto"
    _: KW_ONLY
    activation: Any = "auto"
    skip: Any = False
    effort: str = "default"
    candidates: Any = ()
    n_networks: int = 1
    restarts: Any = "auto"
    gradient_tol: float | None = None
    target_loss: float | None = None
    patience: int | None = None
    callback: Any = None
    scale: bool = True
    init: str = "random"
    start_weights: Any = None
    absent: Any = None
    frozen: Any = None
    monotone: Any = None

    @property
    def is_pretrained(self) -> bool:
        return np.iterable(self.start_weights) and not any(np.any(pd.isna(part)) for part in self.start_weights)

    def output_units(self, task: Task, n_outputs: int) -> Activation:
        return task.output_activation

    def coding_for(self, problem: Problem, *, stream: bool = False) -> TargetCoding:
        task, rows, previous = problem.task, problem.cases.rows, self.continued_networks(problem)
        n_outputs, scaling = rows.targets.shape[1], None
        if previous and (before := previous[0].as_network()) and before.coding.n_outputs == n_outputs:
            scaling = before.coding.scaling
        elif not flag("scale", self.scale) or self.output_units(task, n_outputs) != Identity():
            scaling = Scaling.identity(n_outputs)
        elif stream:
            scaling = stream_scaling(rows.targets, rows.weights)
        return task.coding(rows, scaling) if scaling else problem.coding

    def adjusted(self, config: NetworkConfig, coding: TargetCoding) -> NetworkConfig:
        """`config` with the training settings that the user gave."""
        decay, trainer = checked_decay(self.weight_decay), as_trainer(self.trainer) or config.trainer
        stopping = config.stopping if type(trainer) is type(config.trainer) else Stopping()
        stopping = replace(stopping, **{name: value for name in _STOPPING if (value := vars(self)[name]) is not None})
        decay = config.weight_decay if decay == "auto" else decay
        return replace(config, trainer=trainer, weight_decay=decay, stopping=stopping, loss_unit=coding.loss_unit)

    def configs(self, problem: Problem, coding: TargetCoding, *, stream: bool = False) -> list[NetworkConfig]:
        """One for each of the networks to be averaged."""
        rows, previous = problem.cases.rows, self.continued_networks(problem)
        n_inputs, n_outputs = rows.inputs.shape[1], architecture.n_output_units(coding)
        hidden = (4 * n_inputs,) if architecture.is_auto(self.hidden) else architecture.hidden_sizes(self.hidden)
        output = self.output_units(problem.task, n_outputs)
        body = architecture.build_network((n_inputs, *hidden, n_outputs), self.activation, output, self.skip)
        start, absent, frozen = (
            np.full(body.n_weights, blank) if given is None else architecture.flatten(body, given, name)
            for name, given, blank in [
                ("start_weights", self.start_weights, np.nan),
                ("absent", self.absent, 0),
                ("frozen", self.frozen, 0),
            ]
        )
        free = (absent == 0) & (frozen == 0)
        start[absent != 0] = 0
        if np.isinf(start).any() or (np.isnan(start[~free]).any() and not previous):
            raise ParameterError("Frozen weights need values, and all must be finite. Give them in start_weights.")
        scaling = _input_scaling(body, rows, free) if flag("scale", self.scale) else Scaling.identity(n_inputs)
        if stream or not np.isnan(start).all():  # a weight given for a constant column must keep its effect
            scaling = open_ended(scaling)
        targets = Scaling.identity(1) if coding.has_cut_points else coding.scaling
        start = architecture.from_data_units(body, start, scaling, targets)
        # A whole truth table leaves nothing to generalize to, and the evidence would take its few rows for noise.
        decay = 1e-4 if hidden and not stream and is_logic(problem) else "auto"
        init = named("init", self.init, {"random": None, "nguyen_widrow": MLP.nguyen_widrow})
        config = NetworkConfig(body, scaling, weight_decay=decay, start=start, free=free, init=init)
        config = architecture.with_cut_points(config, coding)
        configs = [config] * networks("n_networks", self.n_networks)
        if previous:
            nets = [each.as_network() for each in previous]
            if len(nets) != len(configs) or any(not net or net.network != config.network for net in nets):
                raise ParameterError(
                    f"warm_start cannot continue {previous[0]} as {body}. Keep the layers, n_networks and the "
                    "data's columns as they were, or set warm_start=False."
                )
            kept = np.append(absent == 0, np.ones(config.network.n_weights - len(absent)))
            reached = None if nets[0].decay is None else nets[0].decay[0]
            configs = [replace(config, scaling=n.scaling, start=n.weights[0] * kept, start_decay=reached) for n in nets]
        return [_with_callback(self.signed(self.adjusted(each, coding), problem), coding) for each in configs]

    def directions(self, problem: Problem) -> Array | None:
        return input_directions(self.monotone, problem.table.inputs.shape[1], problem.task)

    def signed(self, config: NetworkConfig, problem: Problem) -> NetworkConfig:
        return with_signs(config, self.directions(problem), n_last=int(problem.coding.has_cut_points))


def is_logic(problem: Problem) -> bool:
    """Whether the rows are a truth table, which may be written out several times."""
    rows = problem.cases.rows
    if not (rows.inputs.shape[1] <= MOST_BITS and len(rows) == 2 ** rows.inputs.shape[1]):
        return False
    return problem.is_truth_table or Problem(problem.task, replace(rows, weights=np.ones(len(rows)))).is_truth_table


def _input_scaling(network: MLP, rows: Rows, free: Any) -> Scaling:
    # Centring would move part of each input weight into the bias, which then could not stay fixed.
    centred = all(layer.matrix(free)[:, 0].all() for layer, _ in network.input_connections())
    return standard_scaling(rows.inputs, rows.weights, tame=len(network.layers) > 1, centred=centred)


def _with_callback(config: NetworkConfig, coding: TargetCoding) -> NetworkConfig:
    """The callback sees the weights as `weights_` will show them."""
    network: Any = config.network
    if (callback := config.stopping.callback) is None:
        return config

    def translated(step: Step) -> Any:
        if len(step.weights) != network.n_weights:  # it is still growing
            return callback(step._replace(weights=None))
        flat = architecture.to_data_units(network, step.weights, config.scaling, coding.scaling)
        return callback(step._replace(weights=architecture.matrices(network, flat)))

    return replace(config, stopping=replace(config.stopping, callback=translated))
