"""What the MLP estimators share: their parameters, and fitting a committee, one network or a stream."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.errors import ParameterError
from shoal.common.parameters import flag, seed_from
from shoal.common.text import Text
from shoal.core.activations import Activation
from shoal.core.estimator import Estimator, check_same_order, checked_groups, checked_weights, column_of
from shoal.core.rows import Rows
from shoal.ensemble.committee import Committee, Team
from shoal.ensemble.race import select_committee
from shoal.feedforward import architecture, many_rows, single, streaming
from shoal.feedforward.candidates import candidate_configs
from shoal.feedforward.mlp import MLP
from shoal.large.blocks import Blocks
from shoal.runtime.workers import Workers, start_workers
from shoal.tasks.scores import HeldOut, OutOfFold, Scores
from shoal.training.config import NetworkConfig, checked_decay
from shoal.training.continuing import continued, continued_team
from shoal.training.evidence import Evidence, assess
from shoal.training.loop import Run, Stopping, StopReason, warn_about_stops
from shoal.training.restarts import restart_table
from shoal.training.stream import Stream
from shoal.training.trainers.choice import as_trainer
from shoal.validation.cases import Cases, distinct_cases
from shoal.validation.folds import make_folds
from shoal.validation.problem import Problem
from shoal.validation.summary import describe_committee, describe_copy, describe_held_out


class Recoder(Protocol):
    """Inputs that were learned from the target must be learned again inside each fold."""

    @property
    def marks(self) -> Indices:
        """Rows × numbers. Rows that differ here are no copies of each other."""

    def __call__(self, rows: Indices, weights: Array, training: Mask) -> Array:
        """The inputs of these rows of the table, learned from the `training` ones among them."""


# These describe one network, so the committee, which chooses its own, cannot honour them.
_ONE_NETWORK_ONLY = {
    **dict.fromkeys(("start_weights", "absent", "frozen", "grow", "prune")),
    **dict.fromkeys(("gradient_tol", "target_loss", "max_time", "callback")),
    **{"skip": False, "n_networks": 1, "restarts": 1, "validation_fraction": 0.0, "warm_start": False},
    **{"output_activation": "identity", "init": "random"},
}
_STOPPING = ("max_iter", "tol", "patience", "gradient_tol", "target_loss", "max_time", "callback")


class BaseMLP(Estimator, ABC):
    saved: ClassVar[dict[str, Any]] = {
        "committee_": Committee,
        "held_out_": HeldOut | None,
        "evidence_": Evidence | None,
        "restarts_": dict[str, np.ndarray] | None,
        "sizes_": dict[str, np.ndarray] | None,
        "stream_": Stream | None,
        "distillation_": dict[str, float] | None,
        "history_": dict[str, np.ndarray],
        "n_iter_": int,
        "stop_reason_": str,
    }

    hidden: Any
    activation: Any
    skip: Any
    loss: Any
    trainer: Any
    weight_decay: Any
    n_networks: int
    restarts: int
    grow: Any
    prune: Any
    max_iter: int | None
    validation_fraction: float
    callback: Any
    scale: bool
    init: str
    start_weights: Any
    absent: Any
    frozen: Any
    warm_start: bool
    n_jobs: int | None
    verbose: bool
    random_state: Any
    out_of_fold_: OutOfFold | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, validation_set: Any = None) -> Self:
        """Fit to a numeric array or frame.

        Parameters
        ----------
        X : array of shape (rows, inputs)
        y : array of shape (rows,) or (rows, outputs)
        sample_weight : array of shape (rows,), optional
            Whole numbers count rows.
        groups : array of shape (rows,), optional
            Rows with the same label are held out together.
        validation_set : (X, y), optional
            Rows on which a single network stops, in place of `validation_fraction`.
        """
        return self.fit_recoded(X, y, sample_weight, groups, None, validation_set)

    def fit_recoded(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        recoder: Recoder | None,
        validation_set: Any = None,
        blocks: Blocks | None = None,
    ) -> Self:
        """`fit`, with inputs that `recoder` learns again inside each of the committee's folds.

        With `blocks`, the rows are a sample of those, on which training goes on.
        """
        with self._all_or_nothing(), start_workers(self.n_jobs, self.verbose) as workers:
            places = None
            if blocks is None and many_rows.is_wanted(self, X, y):
                blocks, (X, y, sample_weight, places) = many_rows.opened(self, X, y, sample_weight, workers)
                groups = None if groups is None else column_of(groups, "groups", blocks.n_rows)[places]
                recoder = recoder and many_rows.SampleRecoder(recoder, places)
            inputs = self._training_inputs(X)
            weights = checked_weights(sample_weight, len(inputs))
            self._learn_targets(y, weights)
            rows = Rows(inputs, self._targets(y, len(inputs)), weights)
            groups, marks = checked_groups(groups, len(rows)), recoder.marks if recoder else None
            problem = self._problem(distinct_cases(rows, groups, self._classes(rows.targets), marks))
            if blocks:
                problem = replace(problem, all_rows=many_rows.all_rows(self, problem, blocks, workers))
            if self._wants_committee(problem):
                self._refuse_settings_of_one_network(validation_set)
                run = self._fit_committee(problem, workers, recoder)
            else:
                run = self._fit_networks(problem, self._validation_rows(validation_set, problem), workers)
            if places is not None and self.out_of_fold_:
                self.out_of_fold_ = replace(self.out_of_fold_, rows=places[self.out_of_fold_.rows])
        self.history_, self.n_iter_ = run.history, run.n_iter
        self.stop_reason_ = (StopReason.INTERRUPTED if workers.interrupted.is_set() else run.stop_reason).value
        self._warn_about_stop()
        return self

    def _training_inputs(self, X: Any) -> Array:
        if getattr(self, "start_weights", None) is not None or self._previous_committee():
            check_same_order(self, getattr(X, "columns", ()))
        return super()._training_inputs(X)

    def _wants_committee(self, problem: Problem) -> bool:
        return architecture.is_auto(self.hidden) and not problem.is_truth_table

    @abstractmethod
    def _learn_targets(self, y: Any, weights: Array) -> None:
        """Record what prediction needs to know of the targets."""

    @abstractmethod
    def _targets(self, y: Any, n_rows: int) -> Array:
        """Checked, and coded as the loss wants them, but not scaled."""

    def _classes(self, targets: Array) -> Indices | None:
        """Each row's class, if it has exactly one."""
        return None

    @abstractmethod
    def _problem(self, cases: Cases, *, stream: bool = False) -> Problem: ...

    def _emphasis(self, cases: Cases) -> Array:
        return np.ones(len(cases.rows))

    @abstractmethod
    def _output_activation(self, n_outputs: int) -> Activation: ...

    def _n_outputs(self, problem: Problem) -> int:
        """Of the network that the user describes."""
        return problem.cases.rows.targets.shape[1]

    def _completed(self, config: NetworkConfig, problem: Problem) -> NetworkConfig:
        """A hook for a last layer that the user does not describe."""
        return config

    @abstractmethod
    def _answers(self, predictions: Array) -> Array:
        """The committee's predictions as users see them: in the data's units, or as probabilities."""

    @abstractmethod
    def _scores(self, answers: Array, targets: Array, weights: Array) -> Scores:
        """Against the cases' kind of targets."""

    @abstractmethod
    def score_labels(self) -> list[str]:
        """The names of the outputs or classes, for scores that have one entry for each."""

    def _after_committee(self, rows: Rows, scored: Indices, held_out: Array) -> None:
        """A hook for what else the out-of-fold predictions are good for."""

    def _after_networks(self, outcome: single.Outcome) -> None:
        """A hook for what else the trained objective is good for."""

    def _adopt(self, committee: Committee) -> None:
        """Take on new networks, and forget what was known of the old."""
        self.committee_ = committee
        self.held_out_: HeldOut | None = None
        self.out_of_fold_ = None
        self.evidence_: Evidence | None = None
        self.restarts_: dict[str, Array] | None = None
        self.sizes_: dict[str, Array] | None = None
        self.stream_: Stream | None = None
        self.distillation_: dict[str, float] | None = None

    def _adjusted(self, config: NetworkConfig, problem: Problem) -> NetworkConfig:
        """`config` with the training settings that the user gave."""
        decay, trainer = checked_decay(self.weight_decay), as_trainer(self.trainer) or config.trainer
        stopping = config.stopping if type(trainer) is type(config.trainer) else Stopping()
        given = {name: value for name in _STOPPING if (value := getattr(self, name)) is not None}
        decay = config.weight_decay if decay == "auto" else decay
        stopping, unit = replace(stopping, **given), problem.loss.unit(problem.target_scaling)
        return replace(config, trainer=trainer, weight_decay=decay, stopping=stopping, loss_unit=unit)

    def _as_candidate(self, config: NetworkConfig, problem: Problem) -> NetworkConfig:
        network = config.network
        assert isinstance(network, MLP)
        if len(network.sizes) == 2:
            return replace(self._completed(config, problem), loss_unit=problem.loss.unit(problem.target_scaling))
        if not architecture.is_auto(self.activation):
            chosen = architecture.build_network(network.sizes, self.activation, network.activations[-1], False)
            kept = network.fixed_layers
            network = replace(network, activations=network.activations[:kept] + chosen.activations[kept:])
        successor = config.successor and self._as_candidate(config.successor, problem)
        return self._adjusted(self._completed(replace(config, network=network, successor=successor), problem), problem)

    def _refuse_settings_of_one_network(self, validation_set: Any) -> None:
        given = ["validation_set"] * (validation_set is not None)
        for name, default in _ONE_NETWORK_ONLY.items():
            value = getattr(self, name, default)
            given += [name] * (not (value is default or (np.isscalar(value) and value == default)))
        if given:
            raise ParameterError(f"{given[0]} applies to one network. Set hidden too, such as hidden=(10,).")

    def _fit_committee(self, problem: Problem, workers: Workers, recoder: Recoder | None) -> Run:
        seed, cases, n_outputs = seed_from(self.random_state), problem.cases, self._n_outputs(problem)
        if not problem.loss.differentiable:
            raise ParameterError(f"The {problem.loss} loss trains one network. Set hidden too, such as hidden=(4,).")
        folds = make_folds(cases, np.random.default_rng(seed))
        rows = problem.rows(folds, literal=not isinstance(self.weight_decay, str))
        output = self._output_activation(n_outputs)
        configs = candidate_configs(
            rows, n_outputs, output, classes=problem.loss.degree is None, scale=flag("scale", self.scale)
        )

        def inputs_for(training: Mask) -> Array:
            return recoder(cases.source[folds.case], folds.weights, training) if recoder else rows.inputs

        candidates = [self._as_candidate(config, problem) for config in configs]
        chosen = select_committee(candidates, problem.loss, rows, folds, seed, workers, inputs_for)
        teams, method = chosen.teams, folds.describe(chosen.n_folds)
        if data := problem.all_rows:
            teams = tuple(continued_team(team, as_trainer(self.trainer), problem, rows, workers) for team in teams)
            method += many_rows.of_a_sample(len(cases.rows), data.blocks.n_rows)
        self._adopt(Committee(teams, problem.loss, problem.target_scaling))
        scored, answers = (chosen.scored, {name: self._answers(raw) for name, raw in chosen.predictions.items()})
        case = folds.case[scored]
        held = self.out_of_fold_ = OutOfFold(
            cases.source[case], folds.weights[scored], folds.fold[scored], answers, method
        )
        scores = {name: self._scores(each, cases.rows.targets[case], held.weights) for name, each in answers.items()}
        self.held_out_ = HeldOut(method, held.n_rows, **scores)
        self._after_committee(rows, scored, chosen.predictions["model"])
        return chosen.leading_run

    def _previous_committee(self) -> Committee | None:
        """The fit that a warm start continues."""
        return getattr(self, "committee_", None) if flag("warm_start", self.warm_start) else None

    def _validation_rows(self, validation_set: Any, problem: Problem) -> Rows | None:
        if validation_set is None:
            return None
        if not isinstance(validation_set, tuple | list) or len(validation_set) != 2:
            raise ParameterError("validation_set must be a pair (X, y).")
        inputs = self._validated(validation_set[0], reset=False)
        targets = problem.target_scaling.apply(self._targets(validation_set[1], len(inputs)))
        return Rows(inputs, targets, np.ones(len(inputs)))

    def _fit_networks(self, problem: Problem, validation: Rows | None, workers: Workers) -> Run:
        outcome = single.fit_networks(self, problem, validation, workers)
        if problem.all_rows:
            further = [
                continued(outcome.config, each, problem, outcome.rows, validation, self.max_iter, workers)
                for each in outcome.trained
            ]
            outcome = replace(outcome, trained=further)
        self._adopt_outcome((Team.of(outcome.config, outcome.trained, 1.0),), outcome, problem)
        return outcome.trained[0].run

    def _adopt_outcome(self, teams: tuple[Team, ...], outcome: single.Outcome, problem: Problem) -> None:
        self._adopt(Committee(teams, problem.loss, problem.target_scaling))
        leader, self.sizes_ = outcome.trained[0], outcome.sizes
        with np.errstate(all="ignore"):
            if len(outcome.attempts) > 1:
                self.restarts_ = restart_table(outcome.attempts, problem.target_scaling)
            if leader.by_evidence and leader.objective.n_free and not problem.all_rows:
                self.evidence_ = assess(leader.objective, leader.run.best, leader.curvature, problem.target_scaling)
            self._after_networks(outcome)

    @available_if(streaming.can_stream)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over the rows in their order. The scaling is frozen once 100 rows have been seen."""
        with self._all_or_nothing():
            if not self.__sklearn_is_fitted__():
                self._learn_targets(y, np.ones(len(self._training_inputs(X))))
            return self._stream(X, y, sample_weight)

    def _stream(self, X: Any, y: Any, sample_weight: Any) -> Self:
        streaming.learn_batch(self, X, y, sample_weight)
        self._warn_about_stop()
        return self

    def _warn_about_stop(self) -> None:
        reasons = {self.stop_reason_, *(reason for team in self.committee_.teams for reason in team.stop_reasons)}
        warn_about_stops(reasons, stacklevel=4)

    def member_weights(self, member: int = 0) -> list[Array]:
        """`weights_` of one member, counted from the largest share. Skewed inputs may be warped."""
        check_is_fitted(self)
        return self._in_data_units(*self.committee_.member(member))

    def _in_data_units(self, team: Team, weights: Array) -> list[Array]:
        assert isinstance(team.network, MLP)
        flat = architecture.to_data_units(team.network, weights, team.scaling, self.committee_.target_scaling)
        return architecture.matrices(team.network, flat)

    @property
    def weights_(self) -> list[Array]:
        """A single network's weights in the data's units: a (1 + fan-in, units) matrix per layer, biases first."""
        check_is_fitted(self)
        if len(self.committee_.shares) > 1:
            raise AttributeError("A committee has no one set of weights. Fit one network, such as hidden=(10,).")
        return self.member_weights()

    @property
    def coefs_(self) -> list[Array]:
        return [matrix[1:] for matrix in self.weights_]

    @property
    def intercepts_(self) -> list[Array]:
        return [matrix[0] for matrix in self.weights_]

    @property
    def free_(self) -> Mask | None:
        """For networks of one shape, a flat mask of the weights that were trained."""
        return self.committee_.teams[0].trained if len(self.committee_.teams) == 1 else None

    @property
    def decay_(self) -> Array | None:
        """The first network's decay for each flat weight, on the scaled data, if it had any."""
        decay = self.committee_.teams[0].decay
        return None if decay is None else decay[0]

    @property
    def inputs_used_(self) -> Mask:
        """Which inputs any weight leaves from. Pruning and forgetting remove the others."""
        check_is_fitted(self)
        used = np.zeros(self.n_features_in_, bool)
        for team in self.committee_.teams:
            assert isinstance(team.network, MLP)
            for layer, columns in team.network.input_connections():
                used |= layer.matrix(np.abs(team.weights).sum(axis=0))[:, columns].any(axis=0) & (team.scaling.unit > 0)
        return used

    def summary(self) -> Text:
        """The held-out score beside its baselines, what was built, and why training stopped."""
        check_is_fitted(self)
        held_out = describe_held_out(self.held_out_, self.score_labels(), exclusive=self._exclusive_classes())
        return Text(f"{held_out}\n\n{self.describe()}")

    def describe(self) -> str:
        own = describe_committee(self.committee_, self.n_iter_, self.stop_reason_, self.evidence_, self.sizes_)
        return f"{own}\n{describe_copy(figures)}" if (figures := getattr(self, "distillation_", None)) else own

    def _exclusive_classes(self) -> bool:
        return False
