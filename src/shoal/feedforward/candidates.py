"""The networks that the default committee chooses among. They depend only on the shape of the table.

They differ in kind as well as size, because a mixture gains most from models that err differently:
small smooth networks under the evidence, wide ReLU networks, and one whose first layer cuts each input at
its quantiles, which lets it follow steps and thresholds as trees do.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shoal.core.activations import Softplus, Tanh
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.feedforward.linear import is_wide
from shoal.feedforward.predictor import LayeredNetworks
from shoal.feedforward.shapes import Shapes
from shoal.kriging.learner import KernelLearner, QuadraticLearner
from shoal.runtime.workers import Workers
from shoal.tasks.coding import TargetCoding
from shoal.training.config import NetworkConfig, fit_network
from shoal.training.continuing import continued_members
from shoal.training.loop import Stopping
from shoal.training.trainers.levenberg import LevenbergMarquardt
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

_DEEP = ((4, 3), (8, 6), (12, 8), (16, 12), (16, 16, 12), (24, 16, 12), (32, 24, 16))
_FEW_ROWS = 64
# A network is tried once another's loss is at most these shares of the constant's and of the linear model's.
Needs = tuple[float, float]
_CURVED, _NONLINEAR, _FAR_FROM_LINEAR = (1, 0.85), (1, 0.7), (1, 0.5)
_PREDICTABLE, _PRECISE, _NEARLY_EXACT = (0.15, 0.6), (0.03, 0.7), (0.01, 0.5)
_MOST_KERNEL_ROWS, _MOST_KERNEL_INPUTS, _MOST_QUADRATIC_INPUTS = 20_000, 1000, 12


@dataclass(eq=False, repr=False)
class Candidate(Learner):
    """One MLP whose shape and scalings are settled, so that its fits on the folds can be pooled."""

    config: NetworkConfig
    coding: TargetCoding
    literal: bool = False
    dearer: "Candidate | None" = None
    needs: Needs = (1, 1)
    max_time: float | None = None  # for the whole fit
    follows_loss = True

    def __post_init__(self) -> None:
        self.is_monotone = self.config.signs is not None

    def learn(self, problem: Problem, workers: Workers) -> LayeredNetworks:
        rng = np.random.default_rng(problem.seed)
        stopping = replace(self.config.stopping, max_time=self.max_time and self.max_time / 8)
        trained = fit_network(
            replace(self.config, stopping=stopping), self.coding.loss, rows := self.coded_rows(problem), rng, workers
        )
        net = LayeredNetworks.of(self.config, self.coding, [trained])
        net = replace(net, weights=net.weights.astype(trained.objective.dtype).astype(float))  # as it was judged
        return _balanced(net, rows) if self.coding.loss.link == "log" else net

    def coded_rows(self, problem: Problem) -> Rows:
        return self.coding.coded(problem.rows(literal=self.literal))

    @property
    def cost(self) -> float:
        return self.config.network.n_weights

    def is_promising(self, over_constant: float, over_linear: float) -> bool:
        return over_constant <= self.needs[0] and over_linear <= self.needs[1]

    def successor(self) -> "Candidate | None":
        return self.dearer

    def pooled(self, predictors: list[Any], problem: Problem, workers: Workers) -> list[Predictor]:
        members = predictors[0].joined(predictors[1:])
        if members.decay is not None:  # a record, which takes half the room in single precision
            members = replace(members, decay=members.decay.clip(0, 1e38).astype(np.float32).astype(float))
        data = problem.all_rows(self.coding, literal=self.literal)
        if not (data and problem.validation):
            return [members]
        rows = self.coded_rows(problem)
        return [continued_members(members, self.config, data, rows, problem.validation, self.max_time, workers)]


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


class Choice(NamedTuple):
    """A network is None if it would be too dear."""

    config: NetworkConfig | None
    dearer: NetworkConfig | None = None  # to try if the first leads
    needs: Needs = (1, 1)
    dearer_needs: Needs = (1, 1)


def candidate_configs(shapes: Shapes, *, beside_kernel: bool) -> list[Choice]:
    """`beside_kernel`, those are left out that would add nothing to it."""
    is_few = beside_kernel and shapes.n_parts < _FEW_ROWS
    seeks_precision = shapes.is_regression and shapes.n_parts < 3000 and not is_few
    # The binned network sees the plain inputs too, so on a short table it can do all that the wide one can.
    binned, is_thorough = None if is_few else shapes.binned(), shapes.work > 1
    has_wide = not (is_few or (beside_kernel and binned and shapes.n_parts < 3000 and not is_thorough))
    softplus = partial(shapes.smooth, [(6,), (12,)], Softplus(), scaling=shapes.tamed, decay_factor=2)
    larger = None if is_few else shapes.smooth(_DEEP, Tanh(), 40, 3, decay_factor=1.5)
    choices = [
        Choice(softplus(15), softplus(40, 3), dearer_needs=_FAR_FROM_LINEAR),
        Choice(shapes.smooth(_DEEP, Tanh(), 15, decay_factor=2), larger, _NONLINEAR, _PREDICTABLE),
        Choice(shapes.wide() if has_wide else None, shapes.wide(long=True), dearer_needs=_CURVED),
        Choice(binned, shapes.binned(long=True), dearer_needs=_CURVED),
    ]
    if shapes.work >= 1 or not beside_kernel:
        choices.insert(0, Choice(shapes.smooth([(3,)], Tanh(), 20, 0.3, weight_decay="evidence")))
        choices.insert(0, Choice(shapes.smooth([()], Tanh(), 14, label="linear, with a penalty per input")))
    if seeks_precision:  # many steps under the weakest decay
        weak = partial(shapes.smooth, _DEEP[:3], Tanh(), weight_decay="evidence")
        choices += [Choice(weak(35), weak(75, 3), _PRECISE), Choice(shapes.splined(), None, _NEARLY_EXACT)]
    if is_thorough and not is_few:
        choices.append(Choice(shapes.loose()))
    return _for_work(shapes.work, choices)


def link_configs(shapes: Shapes) -> list[Choice]:
    """Those to try with a link as well. It makes effects multiply, so small networks go far."""
    larger = shapes.smooth(_DEEP, Tanh(), 35, 2, decay_factor=1.5)
    choices = [
        Choice(shapes.smooth([(2,)], Tanh(), 20)),  # nearly a line, but one that levels off before exp() takes it far
        Choice(shapes.smooth(_DEEP[:2], Tanh(), 15, decay_factor=2), larger, dearer_needs=_PREDICTABLE),
    ]
    return _for_work(shapes.work, choices)


def _for_work(work: float, choices: list[Choice]) -> list[Choice]:
    """More work lowers what a table must show before a network is tried, and less work raises it."""

    def eased(needs: Needs) -> Needs:
        return needs[0] ** work**-2, needs[1] ** work**-2

    return [Choice(config, dearer, eased(own), eased(other)) for config, dearer, own, other in choices if config]


def monotone_configs(shapes: Shapes) -> list[Choice]:
    """Signs keep a sum of broken lines smooth, which without them would follow the noise."""
    choices: list[Choice] = [
        Choice(shapes.additive()),
        Choice(shapes.smooth([(6,), (12,)], Tanh(), 40, 2, weight_decay="evidence")),
    ]
    return [choice for choice in choices if choice[0]]


def projection_config(shapes: Shapes) -> NetworkConfig | None:
    """For a copy of the surfaces, if the table is small enough for them to lead."""
    if shapes.n_parts > 600 or shapes.n_inputs > 20 or shapes.n_outputs > 3:
        return None
    network, trainer = shapes.network((10, 6), Softplus()), LevenbergMarquardt(damping=0.01)
    return NetworkConfig(network, shapes.warped, trainer, 3e-3, Stopping(60, 1e-3), dtype=np.float32)


def surface_learners(problem: Problem, work: float, *, scale: bool) -> list[Learner]:
    """The members that are solved for and not trained. They are fitted by least squares, so other losses have none."""
    task, rows = problem.task, problem.cases.rows
    is_plain = task.is_least_squares or (
        task.exclusive and task.loss.degree is None and not problem.coding.has_cut_points
    )
    if not is_plain or len(rows) > _MOST_KERNEL_ROWS or problem.blocks:
        return []
    # Its trend would let a few far rows set a slope, and follow that to absurd answers for others.
    n_inputs, kernel = rows.inputs.shape[1], KernelLearner(limit=3) if scale else KernelLearner(scale=False)
    # On the folds, left-out rows only set the classes' link and choose the scaling.
    kernel = replace(kernel, scored_rows=1000 if task.exclusive else 400, n_centres=round(240 * work**0.7))
    kernel = replace(kernel, block_rows=round(kernel.block_rows * work**0.4))
    learners: list[Learner] = [kernel] if n_inputs <= _MOST_KERNEL_INPUTS else []
    if is_wide(rows):
        learners.append(replace(kernel, screen=True))
    if task.is_least_squares and n_inputs <= _MOST_QUADRATIC_INPUTS:
        learners.append(QuadraticLearner(scale=scale, design=True))
    return learners
