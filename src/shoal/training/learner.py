"""What learners of gradient-trained networks share: their settings, the evidence and Laplace's errors."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.parameters import flag, number
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.ensemble.committee import Committee
from shoal.runtime.workers import Workers
from shoal.training import laplace
from shoal.training.config import Trained
from shoal.training.constant import constant_warning
from shoal.training.evidence import assess
from shoal.training.networks import Networks
from shoal.training.restarts import restart_table
from shoal.validation.errors import Errors, predict_with_variance
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

_LEVERAGE_ROWS = 2000  # each costs a product with the posterior's matrix


@dataclass(frozen=True, eq=False)
class Outcome:
    """The rows have coded targets."""

    parts: list[Networks]  # to be averaged
    leader: Trained
    restarts: list[Trained]  # of the leader
    rows: Rows
    validation: Rows | None
    sizes: dict[str, Any] | None = None
    held_out: tuple[Rows, Array] | None = None  # rows, and predictions by networks that were trained without them

    def predictor(self) -> Predictor:
        first, *others = self.parts
        if not others:
            return first
        log = replace(first.log, member_stops=tuple(stop for part in self.parts for stop in part.log.member_stops))
        return Committee(tuple(self.parts), (1 / len(self.parts),) * len(self.parts), first.coding.loss, log=log)


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkLearner(Learner):
    trainer: Any = "auto"
    weight_decay: float | str = "auto"
    restarts: int = 1
    prune: Any = None
    max_iter: int | None = None
    tol: float | None = None
    max_time: float | None = None
    validation_fraction: float = 0.0
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Any = 0
    trains_on_blocks = follows_loss = True

    @abstractmethod
    def train(self, problem: Problem, workers: Workers) -> Outcome: ...

    @property
    def literal_weights(self) -> bool:
        """A decay that is given as a number is measured against the weights as they are."""
        return not isinstance(self.weight_decay, str)

    def checked_fraction(self, problem: Problem) -> float:
        fraction = number("validation_fraction", self.validation_fraction, high=1, closed=True)
        if fraction and problem.validation:
            raise ParameterError("Give validation_fraction or a validation_set, not both.")
        return fraction

    def continued_networks(self, problem: Problem) -> list[Any]:
        """Those that a warm start goes on from."""
        return problem.previous.members if flag("warm_start", self.warm_start) and problem.previous else []

    def learn(self, problem: Problem, workers: Workers) -> Predictor:
        return self.train(problem, workers).predictor()

    def learn_with_errors(self, problem: Problem, workers: Workers) -> tuple[Predictor, Errors | None]:
        outcome = self.train(problem, workers)
        (first, *others), leader, has_intervals = outcome.parts, outcome.leader, problem.task.has_intervals
        log, targets = replace(first.log, sizes=outcome.sizes), first.coding.scaling
        with np.errstate(all="ignore"):
            if len(outcome.restarts) > 1:
                log = replace(log, restarts=restart_table(outcome.restarts, targets))
            if leader.by_evidence and leader.objective.n_free and not problem.blocks:
                log = replace(log, evidence=assess(leader.objective, leader.run.best, leader.curvature, targets))
            log = replace(log, warning=constant_warning(outcome.predictor(), leader, problem.cases.rows))
            first = replace(first, log=log, posterior=laplace.posterior_of(leader) if has_intervals else None)
            outcome = replace(outcome, parts=[first, *others])
            return outcome.predictor(), _errors(outcome) if has_intervals else None


def _errors(outcome: Outcome) -> Errors:
    """Real held-out errors where there are some, and else approximate leave-one-out errors."""
    predictor, coding, posterior = outcome.predictor(), outcome.parts[0].coding, outcome.parts[0].posterior
    leader, complete = outcome.leader, outcome.leader.objective.n_free <= laplace.MOST_WEIGHTS
    if outcome.held_out:
        rows, answers = outcome.held_out[0], coding.decode(outcome.held_out[1])
    elif outcome.validation is not None and not complete:
        rows, answers = outcome.validation, predictor.predict(outcome.validation.inputs)
    else:
        assert posterior
        rows = outcome.rows[:_LEVERAGE_ROWS]
        answers, spread = predict_with_variance(predictor, coding.loss, rows.inputs, posterior=False)
        inflation, variance = laplace.leave_one_out(posterior, leader, leader.objective.rows[:_LEVERAGE_ROWS])
        residuals = coding.loss.residual(answers, coding.decode(rows.targets)) * inflation
        return Errors(replace(rows, targets=answers), residuals, variance * coding.scaling.unit**2 + spread, complete)
    return Errors.of(predictor, coding.loss, replace(rows, targets=coding.decode(rows.targets)), answers)


def as_sizer(kind: Any, given: Any) -> Any:
    """A Grow or a Prune, from None, a flag, a method's name or the object itself."""
    if given is None or isinstance(given, bool):
        return kind() if given else None
    return given if isinstance(given, kind) else kind(given)


def loss_option(given: Any, usual: str) -> Any:
    """None leaves the loss to the task."""
    return None if isinstance(given, str) and given == usual else given
