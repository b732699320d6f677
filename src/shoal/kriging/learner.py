"""The learners of kernel networks and quadratic surfaces."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import scipy

from shoal.common.arrays import Array, Indices
from shoal.core.distances import k_means
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling, warped_scaling
from shoal.core.stopping import StopReason, TrainingLog
from shoal.ensemble.committee import Committee
from shoal.kriging.centres import blurred_centres
from shoal.kriging.choosing import best_kernel
from shoal.kriging.evidence import LEAST_NOISE, Optimum
from shoal.kriging.kernel import EXPONENTIAL, Kernel
from shoal.kriging.predictor import Surfaces
from shoal.kriging.surface import SCORED_ROWS, Solution, Surface, exact, quadratic, reduced
from shoal.runtime.workers import Workers
from shoal.training.evidence import Evidence
from shoal.training.sparse import screened
from shoal.validation.errors import Errors
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

_MOST_APART, _ROWS_APART = 6, 1500  # so many targets, with so many rows times targets, each get their own surface
_MOST_COORDINATES = 100_000  # of all centres together
_FEW_ROWS, _NO_LIMIT = 100, 1e30
Found = tuple[Solution, float, int]  # with the log evidence and the number of steps


@dataclass(eq=False, repr=False, kw_only=True)
class _SurfaceLearner(Learner):
    scale: bool = True
    screen: bool = False  # whether it uses only the inputs that stepwise selection finds
    design: bool = False  # whether the inputs are factors with a few levels, and so are never warped
    limit: float = _NO_LIMIT  # on the standardized inputs
    random_state: Any = 0
    is_trained = False

    @abstractmethod
    def solve(self, rows: Rows, rng: np.random.Generator, tuned: Any, *, classes: bool) -> Found:
        """`tuned` is None, or a surface whose kernel is to be kept."""

    def learn(self, problem: Problem, workers: Workers) -> Surfaces:
        return self.learn_with_errors(problem, workers)[0]

    def pooled(self, predictors: list[Any], problem: Problem, workers: Workers) -> list[Predictor]:
        """One surface through all rows is both better and quicker than the mean of those that each lack a fold."""
        return predictors[:1] if workers.interrupted.is_set() else [self.learn(problem, workers)]

    def learn_with_errors(self, problem: Problem, workers: Workers) -> tuple[Surfaces, Errors | None]:
        """Runs that crowd into one spot, as an optimizer's do, make the others look like outliers. So where there is
        little noise, or there are few rows, the evidence decides whether the inputs are to be tamed."""
        given = problem.pooled_rows()
        plain = standard_scaling(given.inputs, given.weights, tame=False)
        plain = plain if self.scale else Scaling(plain.centre, np.ones(len(plain.unit)))
        scaling = warped_scaling(given.inputs, given.weights) if self.scale and not self.design else plain
        predictor, errors = tamed = self._learned(problem, given, scaling)
        if not errors or self.screen or not (scaling.warp or abs(plain.apply(given.inputs)).max() > self.limit):
            return tamed
        if len(given) > _FEW_ROWS and (errors.residuals.std(axis=0) > 0.2 * given.targets.std(axis=0)).any():
            return tamed
        other = replace(self, limit=_NO_LIMIT)._learned(problem, given, plain)
        return other if other[0].log.evidence.log_evidence > predictor.log.evidence.log_evidence + 3 else tamed

    def _learned(
        self, problem: Problem, given: Rows, scaling: Scaling, tuned: tuple[Surface, ...] = ()
    ) -> tuple[Surfaces, Errors | None]:
        classes, rng = problem.task.probabilities, np.random.default_rng(self.random_state)
        targets = standard_scaling(given.targets, given.weights, tame=False)
        targets = replace(targets, unit=np.ones(len(targets.unit))) if classes else targets
        rows = Rows(
            scaling.apply(given.inputs).clip(-self.limit, self.limit), targets.apply(given.targets), given.weights
        )
        columns: Indices | None = screened(rows) if self.screen else None
        rows, n_targets = rows if columns is None else replace(rows, inputs=rows.inputs[:, columns]), len(targets.unit)
        apart = not classes and n_targets <= _MOST_APART and n_targets * len(rows) <= _ROWS_APART
        parts = [
            replace(rows, targets=own) for own in np.hsplit(rows.targets, len(tuned) or (n_targets if apart else 1))
        ]
        solved = (self.solve(part, rng, own, classes=classes) for part, own in zip_longest(parts, tuned))
        solutions, evidence, steps = zip(*solved, strict=True)
        residuals, variances = (np.hstack([each[k] for each in solutions]) for k in (1, 2))
        answers = rows.targets[: len(residuals)] - residuals
        link = _link(answers, given[: len(answers)]) if classes else None
        predictor = Surfaces(scaling, tuple(each.surface for each in solutions), targets, link, columns, self.limit)
        found = Evidence(sum(each.n_effective for each in solutions), np.sqrt(predictor.noise_variance), sum(evidence))
        stop = StopReason.CONVERGED.value
        predictor = replace(predictor, log=TrainingLog(stop, n_iter=sum(steps), member_stops=(stop,), evidence=found))
        if classes:
            return predictor, None
        errors = Errors.left_out(problem, targets.invert(answers), variances * targets.unit**2)
        return predictor, replace(errors, own_noise=predictor.noise_variance)


def _link(outputs: Array, rows: Rows) -> Array:
    """A sharpness, and a bias for each class, that turn least-squares outputs on left-out rows into probabilities."""
    n_classes, doubt = outputs.shape[1], 1 / (rows.weights.sum() + 2)  # no few rows prove certainty
    truth = ((1 - doubt) * rows.targets + doubt / n_classes) * rows.weights[:, None]

    def loss(link: Array) -> tuple[float, Array]:
        logs = scipy.special.log_softmax(link[0] * outputs + link[1:], axis=1)
        slopes = np.exp(logs) * rows.weights[:, None] - truth
        return -float(np.vdot(truth, logs)), np.append(np.vdot(slopes, outputs), slopes.sum(axis=0))

    start, bounds = np.append(2.0, np.log(truth.sum(axis=0))), [(0, 50), *[(None, None)] * n_classes]
    found = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}).x
    return np.column_stack([found[1:], found[0] * np.eye(n_classes)])


@dataclass(eq=False, repr=False, kw_only=True)
class KernelLearner(_SurfaceLearner):
    centres: str = "blurred"  # or "all", or "kmeans"
    n_centres: int = 400
    basis: str = "auto"
    block_rows: int = 256
    tries_smooth: bool = False  # even on a long, noisy table, where a committee leaves that to other members
    scored_rows: int = SCORED_ROWS  # how many get leave-one-out errors

    def __str__(self) -> str:
        return "kernel network (Gaussian process)"

    @property
    def cost(self) -> float:
        return 300

    def can_relearn(self, problem: Problem) -> bool:
        return not self.screen

    def relearn(self, tuned: Any, problem: Problem, workers: Workers) -> Surfaces:
        like_tuned = replace(self, limit=tuned.limit)
        return like_tuned._learned(problem, problem.pooled_rows(), tuned.scaling, tuned.surfaces)[0]

    def favour(self, predictors: list[Any]) -> float:
        """Without noise, to leave rows out costs an interpolator far more than it will lose on new ones."""
        noise = np.median([(each.noise_variance * each.target_scaling.gain**2).max() for each in predictors])
        return 1 if self.screen else 100 if noise < 1e-3 else 2

    def pooled(self, predictors: list[Any], problem: Problem, workers: Workers) -> list[Predictor]:
        """The one that is kept can afford more centres than the folds could."""
        more = int(np.clip(len(problem.cases.rows) / 2.5, 5 / 3 * self.n_centres, 5 * self.n_centres))
        # Their searches had fewer rows, for which smooth kinds are tried. It must be as good as what was scored.
        is_smooth = any(each.terms.kernel.variances[:EXPONENTIAL].any() for own in predictors for each in own.surfaces)
        final = replace(self, n_centres=more, tries_smooth=is_smooth)
        return _SurfaceLearner.pooled(final, predictors, problem, workers)

    def solve(self, rows: Rows, rng: np.random.Generator, tuned: Any, *, classes: bool) -> Found:
        alone = self.centres != "blurred" or self.tries_smooth
        if tuned:
            found = Optimum(tuned.terms.kernel, 0, 0, 0)
        else:
            found = best_kernel(rows, self.basis, self.block_rows, design=self.design, classes=classes, alone=alone)
        kernel, centres = found.kernel, self._centres(rows, found.kernel, rng)

        def solved(kernel: Kernel) -> Solution:
            return exact(kernel, rows) if centres is None else reduced(kernel, centres, rows, rng, self.scored_rows)

        if (
            not tuned
            and len(rows) <= 1.25 * self.block_rows
            and kernel.noise < 2 * LEAST_NOISE * kernel.variances.sum()
        ):
            kernel = kernel.with_noise(kernel.noise / 300)  # one solve can bear less than the search could
        solution = solved(kernel)
        # Together the rows may show noise that their blocks hid.
        while len(rows) > 1.25 * self.block_rows and kernel.noise < 1e-6 * kernel.peak:
            other = solved(kernel := kernel.with_noise(100 * kernel.noise))
            if not (other.residuals**2).sum() < 0.9 * (solution.residuals**2).sum():
                break
            solution = other
        if not classes:
            # The kernel has seen the rows that are left out, which flatters most where there is little noise.
            doubt, noise = solution.variances.mean(axis=0), solution.surface.noise * solution.surface.scale
            excess = found.n_determined / len(rows) * (1 + 4 * doubt / (doubt + noise + 1e-300))
            solution = solution._replace(residuals=solution.residuals * (1 + excess))
        return solution, found.log_evidence, found.n_steps

    def _centres(self, rows: Rows, kernel: Kernel, rng: np.random.Generator) -> Array | None:
        if self.centres == "all":
            return None
        if self.centres == "kmeans":
            some = rows[: max(20 * self.n_centres, 10_000)]
            return k_means(some.inputs / kernel.widths, some.weights, self.n_centres, rng, steps=3)[0] * kernel.widths
        # To pass through every row from centres that lie elsewhere takes several for each.
        wanted = max(self.n_centres, min(3 * len(rows), 800) * (kernel.noise < 1e-6 * kernel.peak))
        most = min(5 * len(rows) + 20, _MOST_COORDINATES // rows.inputs.shape[1] + 1)
        return blurred_centres(rows.inputs, kernel, min(wanted, most), rng)


class QuadraticLearner(_SurfaceLearner):
    def __str__(self) -> str:
        return "quadratic"

    @property
    def cost(self) -> float:
        return 1

    def solve(self, rows: Rows, rng: np.random.Generator, tuned: Any, *, classes: bool) -> Found:
        return *quadratic(rows, rng), 1


def quadratic_baseline(problem: Problem) -> QuadraticLearner:
    return QuadraticLearner(design=True)


@dataclass(eq=False, repr=False)
class ResponseSurfaceLearner(Learner):
    """For a designed experiment: a gentle kernel network and the quadratic, with shares by their evidence."""

    scale: bool = True

    def learn(self, problem: Problem, workers: Workers) -> Committee:
        parts = [
            kind(scale=self.scale, design=True).learn(problem, workers) for kind in (KernelLearner, QuadraticLearner)
        ]
        # Neither kind is true, so the evidence is given a quarter of its weight.
        shares = np.exp(scipy.special.log_softmax([0.25 * part.log.evidence.log_evidence for part in parts]))
        kept = [k for k in np.argsort(-shares) if shares[k] > 0.12]
        shares, log = shares[kept] / shares[kept].sum(), replace(parts[0].log, evidence=None)
        return Committee(tuple(parts[k] for k in kept), tuple(shares.tolist()), problem.task.loss, log=log)

    def pooled(self, predictors: list[Any], problem: Problem, workers: Workers) -> list[Predictor]:
        return [self.learn(problem, workers)]
