"""Fitting the one network that a user described, or an average of several such."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Mask
from shoal.common.errors import ParameterError
from shoal.common.parameters import flag, named, networks, number, seed_from
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling
from shoal.core.streams import open_ended
from shoal.feedforward import architecture
from shoal.feedforward.growth import Grow
from shoal.feedforward.mlp import MLP
from shoal.runtime.workers import Workers
from shoal.training.config import NetworkConfig, Trained
from shoal.training.loop import Step
from shoal.training.restarts import split_off_validation, train_networks
from shoal.training.sizing.pruning import Prune
from shoal.training.sizing.search import SizeSearch
from shoal.validation.problem import Problem

if TYPE_CHECKING:
    from shoal.feedforward.base import BaseMLP


@dataclass(frozen=True, eq=False)
class Outcome:
    config: NetworkConfig
    trained: list[Trained]  # the networks to average
    attempts: list[Trained]  # the restarts of the first
    rows: Rows
    validation: Rows | None
    sizes: dict[str, Any] | None = None


def fit_networks(model: "BaseMLP", problem: Problem, validation: Rows | None, workers: Workers) -> Outcome:
    configs, seed, sizer = configs_for(model, problem), seed_from(model.random_state), _sizer(model)
    fraction = checked_fraction(model, validation)
    restarts, literal = networks("restarts", model.restarts), not isinstance(model.weight_decay, str)
    if sizer and (restarts > 1 or len(configs) > 1):
        raise ParameterError("grow and prune size one network. Leave restarts and n_networks at 1.")
    if sizer and sizer.by != "evidence" and not (fraction or validation):
        rows = problem.cases.rows
        has_evidence = (
            problem.loss.log_normalizer(1) is not None and model.weight_decay != 0 and sizer.method != "cascade"
        )
        has_evidence &= configs[0].trainer_for(rows, problem.loss).reaches_minima and problem.target_scaling.unit.all()
        fraction = 0 if sizer.by == "auto" and has_evidence else 0.2
    rows, held = split_off_validation(problem, fraction, seed, literal=literal)
    validation = validation or held
    first = configs
    if problem.all_rows:
        # Steps that were asked for, or that go on from known weights, are all taken on all rows.
        direct = model.max_iter is not None or model._previous_committee() or has_all_weights(model)
        first = [_on_the_sample(each, bool(direct) and restarts == 1 and not (sizer or held)) for each in configs]
    if not sizer:
        attempts = train_networks(first, restarts, problem.loss, rows, validation, seed, workers)
        return Outcome(configs[0], [runs[0] for runs in attempts], attempts[0], rows, validation)
    judge = None if sizer.by == "evidence" else validation
    search = SizeSearch(problem.loss, rows, judge, np.random.default_rng([seed, 0, 0]), workers)
    sizer.run(first[0], search)
    config, trained = search.result()
    config = replace(config, stopping=replace(config.stopping, max_time=configs[0].stopping.max_time))
    return Outcome(config, [trained], [trained], rows, validation, search.history())


def checked_fraction(model: "BaseMLP", validation: Rows | None) -> float:
    fraction = number("validation_fraction", model.validation_fraction, high=1, closed=True)
    if fraction and validation:
        raise ParameterError("Give validation_fraction or a validation_set, not both.")
    return fraction


def _on_the_sample(config: NetworkConfig, start_only: bool) -> NetworkConfig:
    """Most of the time is left for all rows."""
    steps, seconds = config.stopping.max_iter, config.stopping.max_time
    stopping = replace(config.stopping, max_iter=0 if start_only else steps, max_time=seconds and seconds / 3)
    return replace(config, stopping=stopping)


def has_all_weights(model: Any) -> bool:
    """Whether an MLP starts from a whole network, as an imported one does, which may have been trained on anything."""
    if not hasattr(model, "frozen") or not np.iterable(start := getattr(model, "start_weights", None)):
        return False
    return not any(np.any(pd.isna(part)) for part in start)


def _sizer(model: "BaseMLP") -> Grow | Prune | None:
    grow, prune = as_sizer(Grow, model.grow), as_sizer(Prune, model.prune)
    if grow and prune:
        raise ParameterError("Set grow or prune, not both.")
    return grow or prune


def as_sizer(kind: Any, given: Any) -> Any:
    """From None, a flag, a method's name or the object itself."""
    if given is None or isinstance(given, bool):
        return kind() if given else None
    return given if isinstance(given, kind) else kind(given)


def configs_for(model: "BaseMLP", problem: Problem, *, stream: bool = False) -> list[NetworkConfig]:
    """One for each of the networks to be averaged."""
    rows, n_networks = problem.cases.rows, networks("n_networks", model.n_networks)
    n_inputs, n_outputs, is_table = rows.inputs.shape[1], model._n_outputs(problem), problem.is_truth_table
    hidden = (4 * n_inputs,) if architecture.is_auto(model.hidden) else architecture.hidden_sizes(model.hidden)
    body = architecture.build_network(
        (n_inputs, *hidden, n_outputs), model.activation, model._output_activation(n_outputs), model.skip
    )
    start, absent, frozen = (
        np.full(body.n_weights, blank) if given is None else architecture.flatten(body, given, name)
        for name, given, blank in [
            ("start_weights", model.start_weights, np.nan),
            ("absent", model.absent, 0),
            ("frozen", model.frozen, 0),
        ]
    )
    free = (absent == 0) & (frozen == 0)
    start[absent != 0] = 0
    if np.isinf(start).any() or (np.isnan(start[~free]).any() and not model._previous_committee()):
        raise ParameterError("Frozen weights need values, and all must be finite. Give them in start_weights.")
    scaling = _input_scaling(body, rows, free) if flag("scale", model.scale) else Scaling.identity(n_inputs)
    if stream or not np.isnan(start).all():  # a weight given for a constant column must keep its effect
        scaling = open_ended(scaling)
    targets = problem.target_scaling if n_outputs == rows.targets.shape[1] else Scaling.identity(n_outputs)
    start = architecture.from_data_units(body, start, scaling, targets)
    # A whole truth table leaves nothing to generalize to, and the evidence would take its few rows for noise.
    decay = 1e-4 if is_table and hidden and not stream else "auto"
    init = named("init", model.init, {"random": None, "nguyen_widrow": MLP.nguyen_widrow})
    config = model._completed(
        NetworkConfig(body, scaling, weight_decay=decay, start=start, free=free, init=init), problem
    )
    configs = [config] * n_networks
    if previous := model._previous_committee():
        team = previous.teams[0]
        if len(previous.teams) > 1 or team.network != config.network or len(team.weights) != n_networks:
            raise ParameterError(
                f"warm_start cannot continue {team.label} as {body}. Keep the layers, n_networks and the "
                "data's columns as they were, or set warm_start=False."
            )
        kept = np.append(absent == 0, np.ones(team.network.n_weights - len(absent)))
        configs = [
            replace(config, scaling=team.scaling, start=w * kept, start_decay=model.decay_) for w in team.weights
        ]
    return [_with_callback(model._adjusted(config, problem), model.callback, problem) for config in configs]


def _input_scaling(network: MLP, rows: Rows, free: Mask) -> Scaling:
    # Centring would move part of each input weight into the bias, which then could not stay fixed.
    centred = all(layer.matrix(free)[:, 0].all() for layer, _ in network.input_connections())
    return standard_scaling(rows.inputs, rows.weights, tame=len(network.layers) > 1, centred=centred)


def _with_callback(config: NetworkConfig, callback: Any, problem: Problem) -> NetworkConfig:
    """The callback sees the weights as `weights_` will show them."""
    network = config.network
    if callback is None or not isinstance(network, MLP):
        return config

    def translated(step: Step) -> Any:
        if len(step.weights) != network.n_weights:  # it is still growing
            return callback(step._replace(weights=None))
        flat = architecture.to_data_units(network, step.weights, config.scaling, problem.target_scaling)
        return callback(step._replace(weights=architecture.matrices(network, flat)))

    return replace(config, stopping=replace(config.stopping, callback=translated))
