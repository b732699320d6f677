"""Training one network from a description of it: scaling, trainer, decay and start."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from shoal.common.arrays import Array, Mask
from shoal.common.errors import ParameterError
from shoal.common.parameters import number, one_of
from shoal.core.curvature import Curvature
from shoal.core.losses import Loss
from shoal.core.network import Network
from shoal.core.objective import Objective, curvature_flops, gradient_flops
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.large.objective import AllRows, BlockObjective
from shoal.runtime.workers import Workers
from shoal.training.evidence import FIRST_DECAY, EvidenceUpdates, dispersion
from shoal.training.loop import Run, Stopping, train
from shoal.training.trainers.adam import Adam
from shoal.training.trainers.choice import cheapest_trainer, lm_step_flops
from shoal.training.trainers.levenberg import LevenbergMarquardt, check_curvature_fits
from shoal.training.trainers.search import Genetic
from shoal.training.trainers.trainer import Trainer

_EVIDENCE_FLOPS = 5e10  # the dearest evidence update that weight_decay="auto" will pay for


@dataclass(frozen=True, eq=False)
class NetworkConfig:
    network: Network
    scaling: Scaling
    trainer: Trainer | None = None  # None takes the cheapest
    weight_decay: float | str = "auto"  # as users give it, or "kept" for `start_decay`
    stopping: Stopping = Stopping()  # noqa: RUF009  (frozen)
    start: Array | None = None  # NaN where a weight is to start at random
    free: Mask | None = None
    start_decay: Array | None = None  # where the evidence left off, for a warm start
    dtype: DTypeLike = np.float64
    init: Callable[[Any, np.random.Generator], Array] | None = None  # in place of the network's own
    loss_unit: float = 1.0
    decay_factor: float = 1.0  # see EvidenceUpdates
    first_decay: float = FIRST_DECAY  # likewise
    label: str = ""
    signs: Array | None = None  # that the weights must keep; 0 for any

    def trainer_for(self, rows: Rows, loss: Loss) -> Trainer:
        smooth = self.network.differentiable and loss.differentiable
        cheapest = cheapest_trainer(self.network, *rows.targets.shape) if smooth else Genetic()
        return self.trainer or (cheapest if self.signs is None or cheapest.keeps_signs else Adam(shrink=0.05))

    def start_weights(self, loss: Loss, rows: Rows, rng: np.random.Generator) -> Array:
        start = self.start
        if start is None or np.isnan(start).any():
            drawn = self._random_start(loss, rows, rng)
            start = drawn if start is None else np.where(np.isnan(start), drawn, start)
        return start if self.signs is None else np.where(start * self.signs < 0, 0, start)

    def _random_start(self, loss: Loss, rows: Rows, rng: np.random.Generator) -> Array:
        start = self.init(self.network, rng) if self.init else self.network.init(rng)
        if len(self.network.output_biases):
            known = rows.targets, rows.weights
            best = loss.constant(*known) if rows.offset is None else loss.constant_beside(*known, rows.offset)
            start[self.network.output_biases] = best
        # Weights of one sign add up, and so start smaller.
        return start if self.signs is None else np.where(self.signs, 0.5 * abs(start) * self.signs, start)

    def __str__(self) -> str:
        return self.label or str(self.network)


@dataclass(frozen=True, eq=False)
class Trained:
    trainer: Trainer
    run: Run
    free: Mask
    decay: Array  # of every weight
    objective: Objective
    by_evidence: bool

    @property
    def weights(self) -> Array:
        return self.run.weights

    @cached_property
    def curvature(self) -> Curvature:
        return self.curvature_of(self.objective)

    def curvature_of(self, objective: Objective) -> Curvature:
        """The Gauss-Newton matrix at the fitted weights: exact where that is cheap, else as in training."""
        n_rows = min(len(objective.rows), max(10 * objective.n_free, 2000) if objective.n_free > 100 else 10**6)
        last = self.run.best.curvature
        cheap = curvature_flops(n_rows * objective.n_outputs, objective.n_free) < 2e7
        dtype = np.float64 if cheap or (last and last.dtype == np.float64) else np.float32
        return objective.curvature(self.weights[objective.free], dtype, slice(n_rows))


def checked_decay(given: Any) -> float | str:
    if isinstance(given, str):
        return one_of("weight_decay", given, ("auto", "evidence", "relevance"))
    return number("weight_decay", given, closed=True)


def fit_network(
    config: NetworkConfig,
    loss: Loss,
    rows: Rows,
    rng: np.random.Generator,
    workers: Workers,
    *,
    validation: Rows | None = None,
    data: AllRows | None = None,
) -> Trained:
    """Train on `rows`, whose inputs are in the data's units and whose targets suit `loss`; or on the `data` that they
    are a sample of."""
    trainer, start = config.trainer_for(rows, loss), config.start_weights(loss, rows, rng)
    dtype = trainer.precision(len(rows) * len(start)) or config.dtype

    make = partial(
        _objective,
        config.network,
        config.scaling,
        loss,
        free=config.free,
        fixed=start,
        signs=config.signs,
        dtype=dtype,
        loss_unit=config.loss_unit,
    )
    objective = make(rows, workers=workers)
    if data:
        objective = BlockObjective(objective, data, make)
    trainer.check(objective)
    weights = start[objective.free]
    evidence = _regularize(objective, config, trainer, weights)
    held_out = None if validation is None else make(validation, workers=workers)
    run = train(objective, trainer, weights, config.stopping, rng=rng, validation=held_out, evidence=evidence)
    free, decay = np.zeros(len(start), bool), np.zeros(len(start))
    free[objective.free], decay[objective.free] = True, objective.decay
    return Trained(trainer, run, free, decay, objective, evidence is not None)


def _objective(network: Network, scaling: Scaling, loss: Loss, rows: Rows, **settings: Any) -> Objective:
    return Objective(network, loss, replace(rows, inputs=scaling.apply(rows.inputs)), **settings)


def _regularize(
    objective: Objective, config: NetworkConfig, trainer: Trainer, weights: Array
) -> EvidenceUpdates | None:
    """Set the objective's decay, or return what will set it during training."""
    if not isinstance(config.weight_decay, str):
        objective.decay[:] = config.weight_decay
        return None
    if config.weight_decay == "kept":
        objective.decay[:] = 0 if config.start_decay is None else config.start_decay[objective.free]
        return None
    network, n_rows = objective.network, objective.n_rows
    update_flops = lm_step_flops(network, n_rows, objective.n_outputs)
    if config.weight_decay != "auto":
        if not objective.differentiable:
            raise ParameterError(
                "Bayesian regularization (the evidence) needs gradients, which this network or loss lacks. Give "
                "weight_decay a number."
            )
        check_curvature_fits(objective, f"weight_decay={config.weight_decay!r}", "a number for weight_decay")
    elif not trainer.reaches_minima:
        return None
    elif update_flops > _EVIDENCE_FLOPS:
        # A standard normal prior on each weight, with a tenth of the starting loss taken for noise.
        share = 0.1 if objective.loss.degree else 1
        objective.decay[:] = share * dispersion(objective, objective.at(weights, gradient=False), 0) / 2
        return None
    if config.start_decay is not None:
        objective.decay[:] = config.start_decay[objective.free]
    every = int(np.clip(update_flops / gradient_flops(network, n_rows), trainer.patience, 50))
    if isinstance(trainer, LevenbergMarquardt):
        every = 2 if trainer.reuse and not trainer.exact and (config.stopping.max_iter or 99) < 60 else 3
    per_input = config.weight_decay == "relevance"
    return EvidenceUpdates(
        objective, every, per_input=per_input, decay_factor=config.decay_factor, first_decay=config.first_decay
    )


def predict_one(config: NetworkConfig, weights: Array, loss: Loss, inputs: Array) -> Array:
    """In the units of the coded targets."""
    tiles = np.array_split(config.scaling.apply(inputs), len(inputs) * config.network.width // 2**18 + 1)
    return np.concatenate([loss.predict(config.network.forward(weights, tile).outputs) for tile in tiles])
