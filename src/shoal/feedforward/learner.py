"""The learners of multilayer perceptrons: a committee, the networks that a user described, or a stream."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal.common.errors import ParameterError
from shoal.common.parameters import flag, named, networks, number, seed_from
from shoal.core.activations import Activation, layer_activation
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.stopping import TrainingLog
from shoal.core.streams import warm_up
from shoal.ensemble.effort import EFFORTS, Effort
from shoal.ensemble.fitting import learn_committee
from shoal.feedforward.architecture import build_network, hidden_sizes, is_auto, n_output_units, with_cut_points
from shoal.feedforward.candidates import (
    Candidate,
    Choice,
    candidate_configs,
    link_configs,
    monotone_configs,
    projection_config,
    surface_learners,
)
from shoal.feedforward.growth import Grow
from shoal.feedforward.linear import is_wide, unshrunk, with_linear_prior
from shoal.feedforward.predictor import LayeredNetworks
from shoal.feedforward.projection import Projection
from shoal.feedforward.settings import MLPSettings, is_logic
from shoal.feedforward.shapes import Shapes
from shoal.kriging.learner import ResponseSurfaceLearner
from shoal.runtime.workers import Workers
from shoal.tasks.classes import Classes, OrderedClasses
from shoal.tasks.coding import TargetCoding
from shoal.tasks.task import Task
from shoal.training.config import NetworkConfig, checked_decay
from shoal.training.continuing import continued
from shoal.training.learner import Outcome, as_sizer, loss_option
from shoal.training.restarts import split_off_validation, train_networks, until_unstuck
from shoal.training.sizing.pruning import Prune
from shoal.training.sizing.search import SizeSearch
from shoal.training.stream import Stream, online_trainer
from shoal.validation.learner import Bounded, Deciding, Learner, learner_for
from shoal.validation.problem import Problem

# These describe one network, so the committee, which chooses its own, cannot honour them.
_ONE_NETWORK_ONLY = {
    **dict.fromkeys(("start_weights", "absent", "frozen", "grow", "prune")),
    **dict.fromkeys(("gradient_tol", "target_loss", "callback")),
    **{"skip": False, "n_networks": 1, "restarts": 1, "validation_fraction": 0.0, "warm_start": False},
    **{"output_activation": "identity", "init": "random"},
}


class MLPLearner(MLPSettings):
    grow: Any = None  # a setting of all but the ordinal model

    @property
    def chooses_on_a_sample(self) -> bool:
        return is_auto(self.hidden)

    @property
    def chooses_its_shape(self) -> bool:
        return is_auto(self.hidden)

    @property
    def racing_effort(self) -> Effort:
        effort = named("effort", self.effort, EFFORTS)
        if effort != Effort() and not is_auto(self.hidden):
            raise ParameterError(
                "effort applies to the default ensemble, not to a single network. Leave hidden='auto'."
            )
        return replace(
            effort, max_time=None if self.max_time is None else number("max_time", self.max_time, closed=True)
        )

    def entrants(self, problem: Problem) -> list[Learner]:
        others = list(self.candidates) if isinstance(self.candidates, list | tuple) else [self.candidates]
        if not is_auto(self.hidden) or problem.is_truth_table:
            if others and not is_auto(self.hidden):
                raise ParameterError(
                    "candidates applies to the default ensemble, not to a single network. Leave hidden='auto'."
                )
            return []
        given = [] if problem.validation is None else ["validation_set"]
        settings = vars(self) | {"restarts": self._n_restarts}
        for name, default in _ONE_NETWORK_ONLY.items():
            if not ((value := settings.get(name, default)) is default or (np.isscalar(value) and value == default)):
                given.append(name)
        if given:
            raise ParameterError(f"{given[0]} applies to one network. Set hidden too, such as hidden=(10,).")
        if not problem.task.loss.differentiable:
            raise ParameterError(
                f"The {problem.task.loss} loss trains one network. Set hidden too, such as hidden=(4,)."
            )
        coding, scale = self.coding_for(problem), flag("scale", self.scale)
        others = [learner_for(each, problem.task.name, {}).for_folds() for each in others]
        # Whoever says how networks are to be trained wants networks.
        is_free = all(is_auto(vars(self)[name]) for name in ("activation", "trainer", "weight_decay"))
        is_monotone = self.directions(problem) is not None
        if is_monotone and others:
            raise ParameterError("candidates need not be monotone, so they cannot join a monotone ensemble.")
        if is_free and problem.is_design and not is_monotone:
            return [ResponseSurfaceLearner(scale), *others]
        linked = problem.link_coding if scale else None
        coding = linked if linked and problem.is_relative else coding
        shapes = Shapes(problem, n_output_units(coding), scale, work := self.racing_effort.work)
        surfaces = surface_learners(problem, work, scale=scale) if is_free and coding is not linked else []
        choices = candidate_configs(shapes, beside_kernel=bool(surfaces) and not is_monotone)
        choices += monotone_configs(shapes) if is_monotone else []
        candidates = [self._candidate(choice, coding, problem) for choice in choices]
        if linked and coding is not linked:
            candidates += [
                self._candidate(choice, linked, problem)
                for choice in link_configs(shapes.with_outputs(n_output_units(linked)))
            ]
        if not is_monotone:
            return [*candidates, *surfaces, *others]
        for teacher in surfaces if (shape := projection_config(shapes)) else ():
            assert shape
            config = self.signed(replace(shape, label=f"{shape}, distilled from a {teacher}"), problem)
            candidates.append(Projection(config, coding, teacher=teacher))
        return list(candidates)

    def _candidate(self, choice: Choice, coding: TargetCoding, problem: Problem) -> Candidate:
        config, dearer, needs, dearer_needs = choice
        assert config
        network: Any = config.network
        is_linear = len(network.sizes) == 2 and not network.ramps
        if not (is_linear or is_auto(self.activation)):
            chosen = build_network(network.sizes, self.activation, network.activations[-1], False).activations
            network = replace(network, activations=chosen)
        config = with_cut_points(replace(config, network=network, loss_unit=coding.loss_unit), coding)
        if coding is problem.link_coding:
            config = replace(config, label=f"{config}, {coding.loss.link} link")
        config = self.signed(config if is_linear else self.adjusted(config, coding), problem)
        successor = self._candidate(Choice(dearer, needs=dearer_needs), coding, problem) if dearer else None
        if successor and str(successor.config) == str(config):
            successor.config = replace(successor.config, label=f"{config}, trained longer")
        return Candidate(config, coding, self.literal_weights and not is_linear, successor, needs, self.max_time)

    def learn(self, problem: Problem, workers: Workers) -> Predictor:
        entrants = self.entrants(problem)
        return learn_committee(self, entrants, problem, workers) if entrants else super().learn(problem, workers)

    def train(self, problem: Problem, workers: Workers) -> Outcome:
        coding, seed, sizer = self.coding_for(problem), seed_from(self.random_state), self._sizer()
        configs, loss, fraction = self.configs(problem, coding), coding.loss, self.checked_fraction(problem)
        config, restarts = configs[0], self._n_restarts
        if sizer and config.signs is not None:
            raise ParameterError("grow and prune cannot keep a network monotone. Leave them out.")
        if sizer and (restarts > 1 or len(configs) > 1):
            raise ParameterError("grow and prune size one network. Leave restarts and n_networks at 1.")
        if sizer and sizer.by != "evidence" and not (fraction or problem.validation):
            has_evidence = loss.log_normalizer(1) is not None and self.weight_decay != 0 and sizer.method != "cascade"
            trainer = config.trainer_for(coding.coded(problem.cases.rows), loss)
            has_evidence &= trainer.reaches_minima and bool(coding.scaling.unit.all())
            fraction = 0 if sizer.by == "auto" and has_evidence else 0.2
        rows, held = split_off_validation(problem, fraction, seed, literal=self.literal_weights)
        rows, validation = coding.coded(rows), problem.validation or held
        validation, sizes = validation and coding.coded(validation), None
        is_sparse = False
        is_fresh = not (sizer or self.continued_networks(problem))
        if is_fresh and self._is_classical(config, rows, coding, problem):
            configs = [unshrunk(config, loss, rows)] * len(configs)
        elif is_fresh and self._chooses_linear_prior(config, rows, coding):
            configs = [with_linear_prior(config, loss, rows)] * len(configs)
            is_sparse, config = bool(np.any(config.free != configs[0].free)), configs[0]
        if data := problem.all_rows(coding, literal=self.literal_weights):
            # Steps that were asked for, or that go on from known weights, are all taken on all rows.
            direct = self.max_iter is not None or self.continued_networks(problem) or self.is_pretrained
            configs = [_on_the_sample(each, bool(direct) and restarts == 1 and not (sizer or held)) for each in configs]
        if sizer:
            judge = None if sizer.by == "evidence" else validation
            search = SizeSearch(loss, rows, judge, np.random.default_rng([seed, 0, 0]), workers)
            sizer.run(configs[0], search)
            (sized, best), sizes = search.result(), search.history()
            config = replace(sized, stopping=replace(sized.stopping, max_time=config.stopping.max_time))
            attempts = [[best]]
        else:
            attempts = train_networks(configs, restarts, loss, rows, validation, seed, workers)
            if self._may_start_again(problem) and not data:
                exact = is_logic(problem) and is_auto(self.weight_decay) and not validation
                attempts = [
                    until_unstuck(each, runs[0], loss, rows, validation, [seed, k], workers, exact=exact)
                    for k, (each, runs) in enumerate(zip(configs, attempts, strict=False))
                ]
        trained = [runs[0] for runs in attempts]
        if data:
            trained = [continued(config, each, data, rows, validation, self.max_iter, workers) for each in trained]
        if is_sparse:  # the decays stand in for the lasso's penalty, which has no curvature to steady the weights
            trained[0].objective.decay *= 1e-6
        return Outcome([LayeredNetworks.of(config, coding, trained)], trained[0], attempts[0], rows, validation, sizes)

    @property
    def _n_restarts(self) -> int:
        return 1 if is_auto(self.restarts) else networks("restarts", self.restarts)

    def _may_start_again(self, problem: Problem) -> bool:
        """Whoever gives the start, or watches the steps, means one run."""
        is_one_run = self.start_weights is not None or self.callback is not None
        has_hidden = is_auto(self.hidden) or bool(hidden_sizes(self.hidden))
        return is_auto(self.restarts) and has_hidden and not (is_one_run or self.continued_networks(problem))

    @property
    def _is_plain_line(self) -> bool:
        is_plain = all(each is None for each in (self.start_weights, self.absent, self.frozen))
        return is_plain and not is_auto(self.hidden) and not hidden_sizes(self.hidden)

    def _chooses_linear_prior(self, config: NetworkConfig, rows: Rows, coding: TargetCoding) -> bool:
        is_left_to_us = self._is_plain_line and is_auto(self.weight_decay) and config.signs is None
        return is_left_to_us and config.trainer_for(rows, coding.loss).reaches_minima

    def _is_classical(self, config: NetworkConfig, rows: Rows, coding: TargetCoding, problem: Problem) -> bool:
        """Whether this is a generalized linear model or a quantile regression, whose coefficients users know."""
        is_unshrunk = self.weight_decay == 0 or (is_auto(self.weight_decay) and not is_wide(rows))
        is_known = bool(coding.loss.own_score or problem.whole_task) and is_auto(self.trainer)
        return self._is_plain_line and is_unshrunk and is_known and config.trainer_for(rows, coding.loss).reaches_minima

    def _sizer(self) -> Grow | Prune | None:
        grow, prune = as_sizer(Grow, self.grow), as_sizer(Prune, self.prune)
        if grow and prune:
            raise ParameterError("Set grow or prune, not both.")
        return grow or prune

    def check_streams(self) -> None:
        if is_auto(self.hidden) or self.n_networks != 1 or self.grow or self.prune:
            raise ParameterError("partial_fit trains one network of a fixed size. Set hidden, such as hidden=(10,).")
        if self.monotone is not None:
            raise ParameterError("partial_fit cannot keep a network monotone. Use fit.")
        online_trainer(self.trainer)

    def update(self, previous: Any, task: Task, rows: Rows) -> Predictor:
        trainer, decay = online_trainer(self.trainer), checked_decay(self.weight_decay)
        if decay in ("evidence", "relevance"):
            raise ParameterError(f"weight_decay={decay!r} needs all rows at once. For partial_fit, give a number.")
        if previous and len(previous.shares) > 1:
            raise ParameterError("partial_fit cannot continue an ensemble. Start from an unfitted model.")
        rows = replace(rows, weights=task.weighted(rows.targets, rows.weights))
        stream = (previous and previous.stream) or Stream("", {})
        if not previous or stream.warm_up:
            rows, kept = warm_up(stream.warm_up, rows)
            log = previous.log if previous else TrainingLog(n_iter=0, member_stops=("",))
            previous, stream = self._untrained(Problem(task, rows), log), Stream("", {}, warm_up=kept)
        stream, net = stream.advanced(previous, trainer, rows, 0 if isinstance(decay, str) else decay)
        return replace(net, stream=stream)

    def _untrained(self, problem: Problem, log: TrainingLog) -> LayeredNetworks:
        config = self.configs(problem, coding := self.coding_for(problem, stream=True), stream=True)[0]
        rng = np.random.default_rng([seed_from(self.random_state), 0, 0])
        start = config.start_weights(coding.loss, coding.coded(problem.table), rng)
        network: Any = config.network
        return LayeredNetworks(config.scaling, network, start[None], coding, str(config), config.free, log=log)


def _on_the_sample(config: NetworkConfig, start_only: bool) -> NetworkConfig:
    """Most of the time is left for all rows."""
    steps, seconds = config.stopping.max_iter, config.stopping.max_time
    stopping = replace(config.stopping, max_iter=0 if start_only else steps, max_time=seconds and seconds / 3)
    return replace(config, stopping=stopping)


@dataclass(eq=False, repr=False, kw_only=True)
class MLPRegressorLearner(MLPLearner, Bounded):
    output_activation: Any = "identity"
    loss: Any = "squared"
    grow: Any = None

    def task_options(self) -> dict[str, Any]:
        return {"loss": loss_option(self.loss, "squared")}

    @property
    def target_bounds(self) -> Any:
        """A line that was asked for is the textbook's, and a network that goes on from another is left as that was."""
        is_line = not is_auto(self.hidden) and not hidden_sizes(self.hidden)
        return False if self.bounds is None and (is_line or self.is_pretrained) else self.bounds

    def output_units(self, task: Task, n_outputs: int) -> Activation:
        return layer_activation(self.output_activation, n_outputs)


@dataclass(eq=False, repr=False, kw_only=True)
class MLPClassifierLearner(MLPLearner, Deciding):
    loss: Any = "auto"
    class_weight: Any = None
    grow: Any = None
    task = Classes

    def task_options(self) -> dict[str, Any]:
        own = {"loss": loss_option(self.loss, "auto"), "class_weight": self.class_weight, "several": True}
        return super().task_options() | own


@dataclass(eq=False, repr=False, kw_only=True)
class MLPOrdinalLearner(MLPLearner, Deciding):
    levels: Any = None
    task = OrderedClasses

    def task_options(self) -> dict[str, Any]:
        return super().task_options() | {"levels": self.levels}
