"""The networks that the default committee chooses among. They depend only on the shape of the table.

They differ in kind as well as size, because a mixture gains most from models that err differently:
small smooth networks under the evidence, wide ReLU networks, and one whose first layer cuts each input at
its quantiles, which lets it follow steps and thresholds as trees do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.core.activations import Activation, ReLU, SaturatingLinear, Softplus, Tanh
from shoal.core.network import Network
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, sorted_sample, standard_scaling, warped_scaling
from shoal.feedforward.architecture import n_output_units
from shoal.feedforward.linear import is_wide
from shoal.feedforward.mlp import MLP
from shoal.feedforward.predictor import LayeredNetworks
from shoal.kriging.learner import KernelLearner, QuadraticLearner
from shoal.runtime.workers import Workers
from shoal.tasks.coding import TargetCoding
from shoal.training.config import NetworkConfig, fit_network
from shoal.training.continuing import continued_members
from shoal.training.loop import Stopping
from shoal.training.trainers.adam import Adam
from shoal.training.trainers.choice import lm_step_flops
from shoal.training.trainers.levenberg import LevenbergMarquardt
from shoal.validation.folds import N_FOLDS
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

_DEEP = ((4, 3), (8, 6), (12, 8), (16, 12), (16, 16, 12), (24, 16, 12), (32, 24, 16))
TOL, _FEW_ROWS = 1e-4, 64
_MOST_KERNEL_ROWS, _MOST_KERNEL_INPUTS, _MOST_QUADRATIC_INPUTS = 20_000, 1000, 12


@dataclass(eq=False, repr=False)
class Candidate(Learner):
    """One MLP whose shape and scalings are settled, so that its fits on the folds can be pooled."""

    config: NetworkConfig
    coding: TargetCoding
    literal: bool = False
    dearer: "Candidate | None" = None
    follows_loss = True

    def __post_init__(self) -> None:
        self.is_monotone = self.config.signs is not None

    def learn(self, problem: Problem, workers: Workers) -> LayeredNetworks:
        rng = np.random.default_rng(problem.seed)
        trained = fit_network(self.config, self.coding.loss, rows := self.coded_rows(problem), rng, workers)
        net = LayeredNetworks.of(self.config, self.coding, [trained])
        return _balanced(net, rows) if self.coding.loss.link == "log" else net

    def coded_rows(self, problem: Problem) -> Rows:
        return self.coding.coded(problem.rows(literal=self.literal))

    @property
    def cost(self) -> float:
        return self.config.network.n_weights

    def successor(self) -> "Candidate | None":
        return self.dearer

    def pooled(self, predictors: list[Any], problem: Problem, workers: Workers) -> list[Predictor]:
        members = predictors[0].joined(predictors[1:])
        data = problem.all_rows(self.coding, literal=self.literal)
        if not (data and problem.validation):
            return [members]
        return [continued_members(members, self.config, data, self.coded_rows(problem), problem.validation, workers)]


def _balanced(net: LayeredNetworks, rows: Rows) -> LayeredNetworks:
    """With the best output biases. Behind a log link, what training leaves undone there is a factor on every total."""
    weights, biases = net.weights.copy(), net.network.output_biases
    raw = net.network.forward(weights[0], net.scaling.apply(rows.inputs)).outputs - weights[0, biases]
    with np.errstate(all="ignore"):
        best = net.coding.loss.constant_beside(
            rows.targets, rows.weights, raw + (0 if rows.offset is None else rows.offset)
        )
    weights[0, biases] = np.where(np.isfinite(best), best, weights[0, biases])
    return replace(net, weights=weights)


Choice = tuple[NetworkConfig | None, ...]  # a network, then any dearer one to try if it leads; None if too dear


def candidate_configs(problem: Problem, coding: TargetCoding, *, scale: bool, beside_kernel: bool) -> list[Choice]:
    """`beside_kernel`, those are left out that would add nothing to it."""
    shapes = _Shapes(problem, n_output_units(coding), scale)
    is_few = beside_kernel and shapes.n_parts < _FEW_ROWS
    seeks_precision = coding.loss.degree is not None and shapes.n_parts < 3000 and not is_few
    splined = shapes.splined() if seeks_precision else None
    dearer = None if is_few else splined or shapes.smooth(_DEEP, Tanh(), 100, 3, decay_factor=1.5)
    choices: list[Choice] = [
        (shapes.smooth([()], Tanh(), 20, label="linear, a decay per input"),),
        (shapes.smooth([(3,)], Tanh(), 50, weight_decay="evidence"),),
        (shapes.smooth([(6,), (12,)], Softplus(), 35, scaling=shapes.tamed, decay_factor=2),),
        (shapes.smooth(_DEEP, Tanh(), 35, decay_factor=2), dearer),
    ]
    if seeks_precision:
        # For nearly noiseless data: many steps under the weakest decay.
        weak = partial(shapes.smooth, _DEEP[:3], Tanh(), weight_decay="evidence")
        choices.append((weak(70), splined or weak(150, budget=3)))
    binned = shapes.binned()
    # The binned network sees the plain inputs too, so on a short table it can do all that the wide one can.
    if not (is_few or (beside_kernel and binned and shapes.n_parts < 3000)):
        choices.append((shapes.wide(), shapes.wide(3, shrink=0.5)))
    if not is_few:
        choices.append((binned, shapes.binned(2, shrink=0.5)))
    return [choice for choice in choices if choice[0]]


def link_configs(problem: Problem, coding: TargetCoding) -> list[Choice]:
    """Those to try with a link as well. It makes effects multiply, so small networks go far."""
    shapes = _Shapes(problem, n_output_units(coding), True)
    choices: list[Choice] = [
        (shapes.smooth([(2,)], Tanh(), 25),),  # nearly a line, but one that levels off before exp() takes it far
        (shapes.smooth(_DEEP[:2], Tanh(), 35, decay_factor=2), shapes.smooth(_DEEP, Tanh(), 80, 2, decay_factor=1.5)),
    ]
    return [choice for choice in choices if choice[0]]


def monotone_configs(problem: Problem, coding: TargetCoding, *, scale: bool) -> list[Choice]:
    """Signs keep a sum of broken lines smooth, which without them would follow the noise."""
    shapes = _Shapes(problem, n_output_units(coding), scale)
    choices: list[Choice] = [(shapes.additive(),), (shapes.smooth([(6,), (12,)], Tanh(), 60, weight_decay="evidence"),)]
    return [choice for choice in choices if choice[0]]


def projection_config(problem: Problem, coding: TargetCoding, *, scale: bool) -> NetworkConfig | None:
    """For a copy of the surfaces, if the table is small enough for them to lead."""
    shapes = _Shapes(problem, n_output_units(coding), scale)
    if shapes.n_parts > 600 or shapes.n_inputs > 20 or shapes.n_outputs > 3:
        return None
    network, trainer = shapes.network((10, 6), Softplus()), LevenbergMarquardt(damping=0.01)
    return NetworkConfig(network, shapes.warped, trainer, 3e-3, Stopping(60, 1e-3), dtype=np.float32)


def surface_learners(problem: Problem, *, scale: bool) -> list[Learner]:
    """The members that are solved for and not trained. They are fitted by least squares, so other losses have none."""
    task, rows = problem.task, problem.cases.rows
    is_plain = task.is_least_squares or (
        task.exclusive and task.loss.degree is None and not problem.coding.has_cut_points
    )
    if not is_plain or len(rows) > _MOST_KERNEL_ROWS or problem.blocks:
        return []
    # Its trend would let a few far rows set a slope, and follow that to absurd answers for others.
    n_inputs, kernel = rows.inputs.shape[1], KernelLearner(limit=3) if scale else KernelLearner(scale=False)
    learners: list[Learner] = [kernel] if n_inputs <= _MOST_KERNEL_INPUTS else []
    if is_wide(rows):
        learners.append(replace(kernel, screen=True))
    if task.is_least_squares and n_inputs <= _MOST_QUADRATIC_INPUTS:
        learners.append(QuadraticLearner(scale=scale, design=True))
    return learners


class _Shapes:
    """Sizes networks to a table, within a budget of work that grows with its rows and columns."""

    def __init__(self, problem: Problem, n_outputs: int, scale: bool) -> None:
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
                stopping = Stopping(steps, TOL)
                trainer = LevenbergMarquardt(damping=0.01)  # for so few steps, a bold start
                config = NetworkConfig(network, self.warped, trainer, "relevance", stopping, dtype=np.float32)
                return replace(config, **settings)
        return None

    def _stochastic(self, network: Network, updates: float, shrink: float) -> NetworkConfig:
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

    def wide(self, budget: float = 1, shrink: float = 1) -> NetworkConfig:
        room = budget * self.thousands * self.n_outputs**0.5
        width = 64 if room < 12 else 128 if room < 100 else 256
        updates = 450 * (budget * self.thousands) ** 0.65
        return self._stochastic(self.network((width, width), ReLU()), updates, shrink)

    def _on_ramps(self, bins: int, hidden: tuple[int, ...], activation: Activation) -> NetworkConfig | None:
        """Layers behind a fixed one that cuts each input at its quantiles."""
        ramps = _ramps(self._ordered, bins)
        if bins < 3 or len(ramps) <= self.n_inputs:
            return None
        sizes = (self.n_inputs, len(ramps), *hidden, self.n_outputs)
        activations = (SaturatingLinear(), *[activation] * len(hidden), self.output)
        network = MLP(sizes, activations, skips=((0, 2),), fixed_layers=1)
        start = np.concatenate([ramps.ravel(), np.full(network.n_weights - ramps.size, np.nan)])
        label = f"{'-'.join(map(str, sizes))} {activation} on binned inputs"
        return NetworkConfig(network, self.warped, start=start, free=np.isnan(start), label=label)

    @cached_property
    def _ordered(self) -> Array:
        return sorted_sample(self.warped.apply(self.rows.inputs), self.rows.weights)

    def binned(self, budget: float = 1, shrink: float = 1) -> NetworkConfig | None:
        bins = int(min(16 * self.thousands**0.65, 64, 512 / self.n_inputs))
        if not (shape := self._on_ramps(bins, (64, max(32, 2 * self.n_outputs)), ReLU())):
            return None
        config = self._stochastic(shape.network, 450 * budget * self.thousands**0.65, shrink)
        return replace(shape, trainer=config.trainer, stopping=config.stopping)

    def additive(self) -> NetworkConfig | None:
        if not (shape := self._on_ramps(int(min(8 * self.thousands**0.3, 300 / self.n_inputs)), (), Tanh())):
            return None
        trainer, stopping = LevenbergMarquardt(damping=0.01), Stopping(30, TOL)
        label = "broken line of each input"
        return replace(
            shape, trainer=trainer, weight_decay="evidence", stopping=stopping, dtype=np.float32, label=label
        )

    def splined(self) -> NetworkConfig | None:
        """A few units that each see a broken line of every input, as in a KAN. For inputs with few values each."""
        if self.n_inputs > 12 or self.n_outputs > 2 or not (shape := self._on_ramps(12, (9, 5), Tanh())):
            return None
        if np.count_nonzero(np.asarray(shape.free)) > min(600, 2 * self.n_rows):
            return None
        trainer, stopping = LevenbergMarquardt(damping=0.01), Stopping(60, TOL)
        return replace(shape, trainer=trainer, weight_decay="evidence", stopping=stopping, dtype=np.float32)


def _ramps(ordered: Array, bins: int) -> Array:
    """First-layer weights for units that each rise from −1 to 1 between two quantiles of one input."""
    edges = ordered[np.linspace(0, len(ordered) - 1, bins + 1).round().astype(int)]
    column, bin_ = np.nonzero(np.diff(edges, axis=0).T > 1e-4)
    low, high = edges[bin_, column], edges[bin_ + 1, column]
    weights = np.zeros((len(low), 1 + ordered.shape[1]))
    weights[:, 0], weights[np.arange(len(low)), 1 + column] = -(low + high) / (high - low), 2 / (high - low)
    return weights
