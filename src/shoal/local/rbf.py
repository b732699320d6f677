"""The learners of radial basis function networks."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import scipy

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, ShoalWarning
from shoal.common.parameters import flag, number, one_of, seed_from, whole
from shoal.core.distances import k_means
from shoal.core.losses import Squared
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling
from shoal.core.stopping import TrainingLog
from shoal.kriging.choosing import BASES as PROCESS_BASES
from shoal.kriging.learner import KernelLearner
from shoal.kriging.surface import MOST_CENTRES
from shoal.local.centres import dynamic_decay_adjustment, orthogonal_least_squares
from shoal.local.distance import given_widths, standard_widths
from shoal.local.radial import BASES, RadialBases, RadialNetwork, RadialVotes
from shoal.local.ridge import SCORED_ROWS, Solution, solve
from shoal.runtime.workers import Workers
from shoal.tasks.classes import Classes
from shoal.training import laplace
from shoal.training.config import NetworkConfig, fit_network
from shoal.training.loop import Stopping
from shoal.training.trainers.choice import as_trainer
from shoal.validation.errors import Errors
from shoal.validation.learner import Bounded, Deciding, Learner
from shoal.validation.problem import Problem

_ALL_ROWS, _DEFAULT_CENTRES, _TUNED_CENTRES = 2000, 1200, 20
_BLOCK_ROWS = 400
_SEARCH_ROWS = 20_000  # on which the width is chosen


@dataclass(eq=False, repr=False)
class _RBFLearner(Learner):
    centres: Any = "auto"
    _: KW_ONLY
    n_centres: int | None = None
    goal: float | None = None
    basis: str = "auto"
    width: Any = "auto"
    ridge: Any = "auto"
    normalized: bool = False
    trainer: Any = None
    max_iter: int | None = None
    scale: bool = True
    random_state: Any = 0
    is_dear = True
    smoothing = "width", "ridge"

    def learn(self, problem: Problem, workers: Workers) -> Predictor:
        if self._is_process and problem.is_truth_table:
            return self.learn_with_errors(problem, workers)[0]
        process = self._process(problem)
        return process.learn(problem, workers) if process else self._learned(problem, workers, warn=False)[0]

    def learn_with_errors(self, problem: Problem, workers: Workers) -> tuple[Predictor, Errors | None]:
        if self._is_process and problem.is_truth_table:  # the evidence would see only noise in XOR
            widths = (np.ptp(problem.cases.rows.inputs, axis=0) / 2).tolist()
            exact = replace(
                self, basis="gaussian", width=widths, ridge=1e-6, centres="kmeans" if self.n_centres else "all"
            )
            return exact.learn_with_errors(problem, workers)
        if process := self._process(problem):
            return process.learn_with_errors(problem, workers)
        predictor, errors = self._learned(problem, workers, warn=True)
        return predictor, errors if problem.task.has_intervals else None

    def can_relearn(self, problem: Problem) -> bool:
        """On more rows the solve takes most of the time, and not the search for the kernel."""
        return self._is_process and len(problem.cases.rows) <= _ALL_ROWS

    def relearn(self, tuned: Any, problem: Problem, workers: Workers) -> Predictor:
        process = self._process(problem)
        assert process
        return process.relearn(tuned, problem, workers)

    @property
    def chooses_its_shape(self) -> bool:
        return self._is_process and self.n_centres is None

    @property
    def _is_process(self) -> bool:
        """Whether it is a Gaussian process, and no setting calls for the classical network."""
        named = all(isinstance(each, str) for each in (self.width, self.ridge, self.centres, self.basis))
        chosen = named and self.width == self.ridge == "auto" and self.centres in ("auto", "all", "kmeans")
        plain = self.goal is None and self.trainer is None and not flag("normalized", self.normalized)
        return chosen and plain and self.basis in PROCESS_BASES

    def _process(self, problem: Problem) -> KernelLearner | None:
        basis = one_of("basis", self.basis, dict.fromkeys([*PROCESS_BASES, *BASES]))
        if basis == "matern" and not self._is_process:
            raise ParameterError(
                "basis='matern' has its widths and ridge set by the evidence. Leave width, ridge, goal, normalized "
                "and trainer as they are, with centres 'auto', 'all' or 'kmeans'."
            )
        if not self._is_process:
            return None
        method, most = self._centres(len(problem.cases.rows))
        if basis == "auto" and method == "kmeans" and problem.task.probabilities:
            basis = "gaussian"  # the exponential basis, which suits classes, needs a unit at every row
        return KernelLearner(
            centres=method,
            n_centres=most,
            basis=basis,
            block_rows=_BLOCK_ROWS,
            design=problem.is_design,
            scale=flag("scale", self.scale),
            random_state=seed_from(self.random_state),
        )

    @property
    def _basis(self) -> str:
        """A classical network's."""
        return "gaussian" if self.basis == "auto" else self.basis

    def _centres(self, n_rows: int) -> tuple[str, int]:
        """How they are chosen, and how many at most."""
        method = one_of("centres", self.centres, ("auto", "all", "kmeans", "ols"))
        if method == "auto":
            few = n_rows <= _ALL_ROWS and self.n_centres is None and self.trainer is None
            method = "ols" if self.goal is not None else "all" if few else "kmeans"
        if (self.goal is not None and method != "ols") or (self.n_centres is not None and method == "all"):
            raise ParameterError("goal goes with centres='ols', and n_centres with 'kmeans' or 'ols'.")
        default = _DEFAULT_CENTRES if self.trainer is None else _TUNED_CENTRES
        usual = min(default, n_rows // 3 + 1) if method == "kmeans" else 500
        most = n_rows if method == "all" else usual if self.n_centres is None else whole("n_centres", self.n_centres)
        if min(most, n_rows) > MOST_CENTRES:
            raise ParameterError(
                f"{most:,} centres are past the limit of {MOST_CENTRES:,}. Use centres='kmeans' with fewer."
            )
        return method, most

    def _scaling(self, rows: Rows) -> Scaling:
        chosen = isinstance(self.width, str) and one_of("width", self.width, ["auto"])
        return standard_widths(rows, self.scale) if chosen else given_widths(self.width, rows)

    def _learned(self, problem: Problem, workers: Workers, *, warn: bool) -> tuple[RadialBases, Any]:
        """With the leave-one-out errors of the first rows. Replicates are pooled, to be left out together."""
        given, pool = problem.pooled_rows(literal=not isinstance(self.ridge, str)), problem.cases.pools
        rng = np.random.default_rng(seed_from(self.random_state))
        scaling, targets = self._scaling(given), standard_scaling(given.targets, given.weights, tame=False)
        targets = Scaling.identity(len(targets.unit)) if problem.task.probabilities else targets
        rows = Rows(scaling.apply(given.inputs), targets.apply(given.targets), given.weights)
        left_out = problem.cases.share_of_one if pool is None else np.ones(len(rows))
        solver = self._solver(rows, targets, left_out, rng, workers)
        radius = float(np.sqrt(rows.inputs.var(axis=0).sum())) or 1

        def best_width() -> float:
            return _best_width(partial(solver, min(len(rows), _SEARCH_ROWS)), radius)

        if isinstance(self.width, str):
            solution = solver(len(rows), radius if self.basis == "thin_plate" else best_width())
        else:
            solution = solver(len(rows), 1.0)
            if warn:
                self._warn_if_too_wide(solution, rows, best_width, radius)
        predictor = RadialBases(scaling, solution.network, solution.weights, targets, solution.ridge)
        residuals = solution.residuals
        if self.trainer is not None:
            predictor, residuals = self._tuned(predictor, rows, rng, workers)
        answers = given.targets[: len(residuals)] - residuals * targets.unit
        return predictor, Errors.left_out(problem, answers, 0 * answers)

    def _solver(
        self, rows: Rows, targets: Scaling, left_out: Array, rng: np.random.Generator, workers: Workers
    ) -> Callable[[int, float], Solution]:
        """The result solves for so many of the first rows, at a width."""
        shape = rows.inputs.shape[1], 0, rows.targets.shape[1]
        network = RadialNetwork(*shape, self._basis, flag("normalized", self.normalized))
        if self.normalized and self._basis != "gaussian":
            raise ParameterError("Only Gaussian bases can be normalized. Set basis='gaussian', or normalized=False.")
        method, most = self._centres(len(rows))
        chosen = isinstance(self.ridge, str) and one_of("ridge", self.ridge, ["auto"])
        ridge = None if chosen else number("ridge", self.ridge, closed=True)
        goal = self.goal
        if goal is not None:
            goal = number("goal", goal, closed=True) / float((targets.unit**2).max() or 1)
            ridge = ridge or 0.0
        sample = rows[: max(20 * most, 10_000)]
        fixed = k_means(sample.inputs, sample.weights, most, rng, steps=3)[0] if method == "kmeans" else rows.inputs

        @cache
        def solver(n_rows: int, width: float) -> Solution:
            centres = orthogonal_least_squares(network, width, rows, most, goal) if method == "ols" else fixed
            own = rows if n_rows == len(rows) else rows[:n_rows]
            return solve(replace(network, n_centres=len(centres)), centres, width, own, left_out, ridge, workers)

        return solver

    def _warn_if_too_wide(self, solution: Solution, rows: Rows, better: Callable[[], float], radius: float) -> None:
        if self.basis == "thin_plate" or not solution.lost:
            return
        outputs = solution.network.forward(solution.weights, rows.inputs[:1000]).outputs
        inexact = self.ridge == 0 and self.centres == "all" and np.abs(outputs - rows.targets[:1000]).max() > 1e-3
        if (radius < 0.05 or inexact) and (factor := better()) < 1:
            suggestion = np.array2string(np.squeeze(np.asarray(self.width) * factor), precision=3, separator=", ")
            message = f"The width is so large that the bases are nearly alike. Try width={suggestion}, or width='auto'."
            warnings.warn(message, ShoalWarning, stacklevel=6)

    def _tuned(
        self, start: RadialBases, rows: Rows, rng: np.random.Generator, workers: Workers
    ) -> tuple[RadialBases, Array]:
        """Train centres, widths and output weights together. Returns approximate leave-one-out residuals too."""
        config = NetworkConfig(start.network, Scaling.identity(start.network.n_inputs), as_trainer(self.trainer))
        unit, stopping = Squared().unit(start.target_scaling), Stopping(self.max_iter, 1e-5)
        config = replace(config, stopping=stopping, start=start.weights, loss_unit=unit)
        trained, sample = fit_network(config, Squared(), rows, rng, workers), rows[:SCORED_ROWS]
        log = TrainingLog(trained.run.stop_reason.value, trained.run.history, trained.run.n_iter)
        inflation = laplace.leave_one_out(laplace.posterior_of(trained), trained, sample)[0]
        residuals = (sample.targets - start.network.forward(trained.weights, sample.inputs).outputs) * inflation
        return replace(start, weights=trained.weights, log=log), residuals


def _best_width(at_width: Callable[[float], Solution], start: float) -> float:
    """Walk downhill in steps of two, then try the bottom of the parabola through the last three."""
    errors: dict[float, float] = {}

    def error(step: float) -> float:
        return errors.setdefault(step, float(np.log(at_width(start * 2.0**step).error + 1e-300)))

    step = 0.0
    direction = -1 if error(-1) < error(0) else 1
    while -12 < step < 4 and error(step + direction) < error(step) - 2e-3:
        step += direction
    low, middle, high = (error(step + side) for side in (-1, 0, 1))
    if min(low, high) > middle + 0.005 and abs(shift := 0.5 * (low - high) / (low + high - 2 * middle)) > 0.15:
        error(step + shift)
    return start * 2.0 ** min(errors, key=errors.__getitem__)


@dataclass(eq=False, repr=False, kw_only=True)
class RBFRegressorLearner(_RBFLearner, Bounded):
    pass


@dataclass(eq=False, repr=False, kw_only=True)
class RBFClassifierLearner(_RBFLearner, Deciding):
    thresholds: Any = (0.2, 0.4)
    task = Classes

    def _learned(self, problem: Problem, workers: Workers, *, warn: bool) -> tuple[RadialBases, Any]:
        if isinstance(self.centres, str) and self.centres == "dda":
            return self._by_decay_adjustment(problem.rows()), None
        predictor, errors = super()._learned(problem, workers, warn=warn)
        held_out, weights = errors.rows.targets, errors.rows.weights
        labels = np.rint(held_out - errors.residuals)
        held_out = labels if problem.is_truth_table else held_out  # there are no other rows to be wrong on
        doubt = 1 / (weights.sum() + 2)  # no few rows prove certainty
        truth = (1 - doubt) * labels + doubt / held_out.shape[1]

        def loss(level: float) -> float:
            return -float(weights @ (truth * scipy.special.log_softmax(np.exp(level) * held_out, axis=1)).sum(axis=1))

        level = scipy.optimize.minimize_scalar(loss, bounds=(-2, 4), method="bounded").x
        return replace(predictor, sharpness=float(np.exp(level))), None

    def _by_decay_adjustment(self, given: Rows) -> RadialVotes:
        if np.shape(self.thresholds) != (2,) or self._basis != "gaussian" or self.trainer is not None:
            raise ParameterError("centres='dda' takes two thresholds, Gaussian bases and no trainer.")
        lower, scaling = number("The first threshold", self.thresholds[0], high=1), self._scaling(given)
        upper = number("The second threshold", self.thresholds[1], lower, 1, closed=True)
        rows, n_classes = replace(given, inputs=scaling.apply(given.inputs)), given.targets.shape[1]
        places, widths, covered = dynamic_decay_adjustment(rows, (lower, upper))
        network = RadialNetwork(rows.inputs.shape[1], len(places), n_classes, normalized=True)
        heights = np.pad(rows.targets[places].T * covered, ((0, 0), (1, 0)))
        weights = np.concatenate([rows.inputs[places].ravel(), np.log(widths), heights.ravel()])
        return RadialVotes(scaling, network, weights, Scaling.identity(n_classes), 0.0)
