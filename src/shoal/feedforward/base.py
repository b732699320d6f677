"""What the MLP estimators share: their parameters, and fitting a committee or the network that was asked for."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from shoal.core.activations import Activation
from shoal.core.arrays import Array, Indices, Mask
from shoal.core.errors import ParameterError, ShoalWarning
from shoal.core.estimator import Estimator, checked_groups, checked_weights
from shoal.core.parameters import flag, number, one_of, seed_from, whole
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling
from shoal.core.threads import Workers, start_workers
from shoal.feedforward import architecture
from shoal.feedforward.candidates import candidate_recipes
from shoal.feedforward.mlp import MLP
from shoal.training.choice import as_trainer
from shoal.training.committee import Committee, Team
from shoal.training.evidence import Evidence, assess
from shoal.training.folds import make_folds
from shoal.training.loop import Run, Stopping, StopReason
from shoal.training.problem import Problem
from shoal.training.recipe import DECAY_RULES, Recipe, Trained
from shoal.training.restarts import split_off_validation, train_networks
from shoal.training.scores import HeldOut, OutOfFold, Scores
from shoal.training.selection import select_committee
from shoal.training.summary import Text, describe_committee, describe_held_out

# Inputs that were learned from the target must be learned again inside each fold. Given the table rows that
# are wanted, their weights, and a mask of those to learn from, this returns the wanted rows' inputs.
Recoder = Callable[[Indices, Array, Mask], Array]

# These describe one network, so the committee, which chooses its own, cannot honour them.
_ONE_NETWORK_ONLY = {
    "skip": False,
    "n_networks": 1,
    "restarts": 1,
    "validation_fraction": 0.0,
    "start_weights": None,
    "absent": None,
    "frozen": None,
    "warm_start": False,
    "output_activation": "identity",
}


class BaseMLP(Estimator, ABC):
    saved: ClassVar[dict[str, Any]] = {
        "committee_": Committee,
        "held_out_": HeldOut | None,
        "evidence_": Evidence | None,
        "decay_": np.ndarray | None,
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
    max_iter: int | None
    tol: float | None
    validation_fraction: float
    scale: bool
    start_weights: Any
    absent: Any
    frozen: Any
    warm_start: bool
    n_jobs: int | None
    verbose: bool
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to a numeric array or frame.

        Parameters
        ----------
        X : array of shape (rows, inputs)
        y : array of shape (rows,) or (rows, outputs)
        sample_weight : array of shape (rows,), optional
            Whole numbers count rows.
        groups : array of shape (rows,), optional
            Rows with the same label are held out together.
        """
        return self.fit_recoded(X, y, sample_weight, groups, None)

    def fit_recoded(self, X: Any, y: Any, sample_weight: Any, groups: Any, recoder: Recoder | None) -> Self:
        """`fit`, with inputs that `recoder` learns again inside each of the committee's folds."""
        before = dict(vars(self))
        try:
            with start_workers(self.n_jobs, bool(self.verbose)) as workers:
                inputs = self._training_inputs(X)
                weights, groups = (
                    checked_weights(sample_weight, len(inputs)),
                    checked_groups(groups, len(inputs)),
                )
                problem = self._problem(inputs, y, weights, groups)
                self.held_out_: HeldOut | None = None
                self.out_of_fold_: OutOfFold | None = None
                self.evidence_: Evidence | None = None
                if self.cross_validates:
                    run = self._fit_committee(problem, workers, recoder)
                else:
                    run = self._fit_networks(problem, workers)
        except BaseException:  # a failed fit leaves the model as it was
            vars(self).clear()
            vars(self).update(before)
            raise
        self.history_, self.n_iter_ = run.history, run.n_iter
        self.stop_reason_ = (
            StopReason.INTERRUPTED if workers.interrupted.is_set() else run.stop_reason
        ).value
        self._warn_about_stop()
        return self

    @property
    def cross_validates(self) -> bool:
        """Whether `fit` leaves a held-out score by itself."""
        return architecture.is_auto(self.hidden)

    @abstractmethod
    def _problem(self, inputs: Array, y: Any, weights: Array, groups: Indices | None) -> Problem:
        """Check and code the targets, and record what prediction needs to know of them."""

    @abstractmethod
    def _output_activation(self, n_outputs: int) -> Activation: ...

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

    def _after_networks(self, rows: Rows, validation: Rows | None, leader: Trained) -> None:
        """A hook for what else the trained objective is good for."""

    def _adjusted(self, recipe: Recipe) -> Recipe:
        """`recipe` with the training settings that the user gave."""
        decay = self.weight_decay
        if isinstance(decay, str):
            decay = recipe.weight_decay if one_of("weight_decay", decay, DECAY_RULES) == "auto" else decay
        else:
            decay = number("weight_decay", decay, closed=True)
        trainer = as_trainer(self.trainer) or recipe.trainer
        stopping = recipe.stopping if type(trainer) is type(recipe.trainer) else Stopping()
        if self.max_iter is not None:
            stopping = replace(stopping, max_iter=whole("max_iter", self.max_iter, least=0))
        if self.tol is not None:
            stopping = replace(stopping, tol=number("tol", self.tol, closed=True))
        return replace(recipe, trainer=trainer, weight_decay=decay, stopping=stopping)

    def _as_candidate(self, recipe: Recipe) -> Recipe:
        network = recipe.network
        assert isinstance(network, MLP)
        if len(network.sizes) == 2:
            return recipe
        if not architecture.is_auto(self.activation):
            chosen = architecture.build_network(
                network.sizes, self.activation, network.activations[-1], False
            )
            kept = network.fixed_layers
            network = replace(network, activations=network.activations[:kept] + chosen.activations[kept:])
        successor = recipe.successor and self._as_candidate(recipe.successor)
        return self._adjusted(replace(recipe, network=network, successor=successor))

    def _fit_committee(self, problem: Problem, workers: Workers, recoder: Recoder | None) -> Run:
        for name, default in _ONE_NETWORK_ONLY.items():
            value = getattr(self, name, default)
            if not (value is default or (np.isscalar(value) and value == default)):
                raise ParameterError(f"{name} applies to one network. Set hidden too, such as hidden=(10,).")
        seed, cases = seed_from(self.random_state), problem.cases
        folds = make_folds(cases, np.random.default_rng(seed))
        rows = problem.rows(folds, literal=not isinstance(self.weight_decay, str))
        recipes = candidate_recipes(
            rows, classes=problem.loss.degree is None, scale=flag("scale", self.scale)
        )

        def inputs_for(training: Mask) -> Array:
            return recoder(cases.source[folds.case], folds.weights, training) if recoder else rows.inputs

        candidates = [self._as_candidate(recipe) for recipe in recipes]
        chosen = select_committee(candidates, problem.loss, rows, folds, seed, workers, inputs_for)
        self.committee_ = Committee(chosen.teams, problem.loss, problem.target_scaling)
        self.decay_: Array | None = None
        scored, answers = (
            chosen.scored,
            {name: self._answers(raw) for name, raw in chosen.predictions.items()},
        )
        case, method = folds.case[scored], folds.describe(chosen.n_folds)
        held = self.out_of_fold_ = OutOfFold(
            cases.source[case], folds.weights[scored], folds.fold[scored], answers, method
        )
        scores = {
            name: self._scores(each, cases.rows.targets[case], held.weights) for name, each in answers.items()
        }
        self.held_out_ = HeldOut(method, held.n_rows, **scores)
        self._after_committee(rows, chosen.scored, chosen.predictions["model"])
        return chosen.leading_run

    def _previous_committee(self) -> Committee | None:
        """The fit that a warm start continues."""
        return getattr(self, "committee_", None) if flag("warm_start", self.warm_start) else None

    def _recipes(self, problem: Problem) -> list[Recipe]:
        """One for each of the networks to be averaged."""
        rows, n_networks = problem.cases.rows, whole("n_networks", self.n_networks)
        sizes = (rows.inputs.shape[1], *architecture.hidden_sizes(self.hidden), rows.targets.shape[1])
        network = architecture.build_network(
            sizes, self.activation, self._output_activation(sizes[-1]), self.skip
        )
        start, absent, frozen = (
            np.full(network.n_weights, blank) if given is None else architecture.flatten(network, given, name)
            for name, given, blank in [
                ("start_weights", self.start_weights, np.nan),
                ("absent", self.absent, 0),
                ("frozen", self.frozen, 0),
            ]
        )
        free = (absent == 0) & (frozen == 0)
        if previous := self._previous_committee():
            team = previous.teams[0]
            if len(previous.teams) > 1 or team.network != network or len(team.weights) != n_networks:
                raise ParameterError(
                    f"warm_start cannot continue {team.label} as {network}. Keep the layers, n_networks and the "
                    "data's columns as they were, or set warm_start=False."
                )
            recipe = self._adjusted(Recipe(network, team.scaling, free=free, start_decay=self.decay_))
            return [replace(recipe, start=np.where(absent != 0, 0, weights)) for weights in team.weights]
        start[absent != 0] = 0
        if np.isnan(start[~free]).any() or np.isinf(start).any():
            raise ParameterError(
                "Frozen weights need values, and all must be finite. Give them in start_weights."
            )
        scaling = self._input_scaling(network, rows, free, given=not np.isnan(start).all())
        start = architecture.from_data_units(network, start, scaling, problem.target_scaling)
        return [self._adjusted(Recipe(network, scaling, start=start, free=free))] * n_networks

    def _input_scaling(self, network: MLP, rows: Rows, free: Mask, *, given: bool) -> Scaling:
        if not flag("scale", self.scale):
            return Scaling.identity(network.sizes[0])
        # Centring would move part of each input weight into the bias, which then could not stay fixed.
        centred = all(layer.matrix(free)[:, 0].all() for layer, _ in network.input_connections())
        scaling = standard_scaling(rows.inputs, rows.weights, tame=len(network.layers) > 1, centred=centred)
        # A weight given for a constant column must keep its effect.
        return replace(scaling, unit=np.where(scaling.unit > 0, scaling.unit, 1)) if given else scaling

    def _fit_networks(self, problem: Problem, workers: Workers) -> Run:
        recipes, seed = self._recipes(problem), seed_from(self.random_state)
        fraction = number("validation_fraction", self.validation_fraction, high=1, closed=True)
        rows, validation = split_off_validation(
            problem, fraction, seed, literal=not isinstance(self.weight_decay, str)
        )
        trained = train_networks(
            recipes, whole("restarts", self.restarts), problem.loss, rows, validation, seed, workers
        )
        leader, recipe = trained[0], recipes[0]
        weights, reasons = (
            np.array([one.weights for one in trained]),
            [one.run.stop_reason for one in trained],
        )
        team = Team(
            recipe.network,
            recipe.scaling,
            weights,
            1.0,
            str(recipe),
            leader.trainer.title,
            (*map(str, reasons),),
        )
        self.committee_ = Committee((team,), problem.loss, problem.target_scaling)
        self.decay_ = np.zeros(recipe.network.n_weights)
        self.decay_[leader.objective.free] = leader.objective.decay
        with np.errstate(all="ignore"):
            if leader.by_evidence and leader.objective.n_free:
                self.evidence_ = assess(
                    leader.objective, leader.run.best, leader.curvature, problem.target_scaling
                )
            self._after_networks(rows, validation, leader)
        return leader.run

    def _warn_about_stop(self) -> None:
        reasons = {
            self.stop_reason_,
            *(reason for team in self.committee_.teams for reason in team.stop_reasons),
        }
        if StopReason.DIVERGED in reasons:
            message = (
                "Training diverged: the loss blew up. The best weights before that were kept. "
                "Lower the learning rate, leave scale=True, or use trainer='lm'."
            )
            warnings.warn(message, ShoalWarning, stacklevel=4)
        if StopReason.INTERRUPTED in reasons:
            warnings.warn(
                "Training was interrupted. The best model so far was kept.", ShoalWarning, stacklevel=4
            )

    @property
    def weights_(self) -> list[Array]:
        """A single network's weights in the data's units: a (1 + fan-in, units) matrix per layer, biases first."""
        check_is_fitted(self)
        team = self.committee_.teams[0]
        if len(self.committee_.shares) > 1 or not isinstance(team.network, MLP):
            raise AttributeError(
                "A committee has no one set of weights. Fit one network, such as hidden=(10,)."
            )
        flat = architecture.to_data_units(
            team.network, team.weights[0], team.scaling, self.committee_.target_scaling
        )
        return architecture.matrices(team.network, flat)

    @property
    def coefs_(self) -> list[Array]:
        return [matrix[1:] for matrix in self.weights_]

    @property
    def intercepts_(self) -> list[Array]:
        return [matrix[0] for matrix in self.weights_]

    def summary(self) -> Text:
        """The held-out score beside its baselines, what was built, and why training stopped."""
        check_is_fitted(self)
        held_out = describe_held_out(self.held_out_, self.score_labels(), exclusive=self._exclusive_classes())
        return Text(f"{held_out}\n\n{self.describe()}")

    def describe(self) -> str:
        return describe_committee(self.committee_, self.n_iter_, self.stop_reason_, self.evidence_)

    def _exclusive_classes(self) -> bool:
        return False
