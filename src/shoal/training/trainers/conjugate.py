"""Methods that search along a line: steepest descent, conjugate gradients and BFGS; and Møller's SCG."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.parameters import one_of
from shoal.core.objective import Objective, Point
from shoal.training.trainers.lbfgs import backtrack
from shoal.training.trainers.trainer import Trainer, check_matrix_fits


def line_minimum(objective: Objective, point: Point, direction: Array, length: float) -> tuple[Point, float] | None:
    """A point where the slope has fallen to a tenth, and its distance.

    The secant rule on slopes is always applied once, so the search is exact on a quadratic, which is what
    makes directions conjugate. SciPy's searches accept a first trial that is merely good enough.
    """
    value, slope = objective.value(point), float(objective.gradient(point) @ direction)
    low, low_slope, high, best = 0.0, slope, np.inf, None
    for attempt in range(40 if slope < 0 else 0):
        trial = objective.at(point.weights + length * direction)
        new_slope = float(objective.gradient(trial) @ direction)
        is_lower = objective.value(trial) < (objective.value(best[0]) if best else value)
        if is_lower:
            best = trial, length
        if best and attempt and (abs(new_slope) < -0.1 * slope or attempt >= 8):
            break
        guess = length - new_slope * (length - low) / (new_slope - low_slope) if new_slope > low_slope else np.inf
        if is_lower and new_slope < 0:
            low, low_slope = length, new_slope
        else:
            high = length
        length = guess if low < guess < min(high, 1e3 * length) else (low + high) / 2 if high < np.inf else 4 * length
    return best


@documented()
@dataclass(frozen=True)
class ConjugateGradient(Trainer):
    """Nonlinear conjugate gradients, with a line search.

    Parameters
    ----------
    formula : "polak_ribiere", "fletcher_reeves" or "steepest"
        How much of the last direction is kept. "steepest" keeps none, which is steepest descent.

    References
    ----------
    - Fletcher and Reeves (1964). Function minimization by conjugate gradients. The Computer Journal 7.
    """

    patience = 20
    formula: str = "polak_ribiere"

    def __post_init__(self) -> None:
        one_of("formula", self.formula, ("polak_ribiere", "fletcher_reeves", "steepest"))

    @property
    def title(self) -> str:
        inventors = "Polak-Ribière" if self.formula == "polak_ribiere" else "Fletcher-Reeves"
        return "Steepest descent" if self.formula == "steepest" else f"Conjugate gradients ({inventors})"

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        point, gradient = start, objective.gradient(start)
        direction, since_restart, gain = -gradient, 0, 0.1 * float(np.linalg.norm(gradient))
        while gradient.any():
            found = line_minimum(objective, point, direction, gain / (abs(float(gradient @ direction)) or 1))
            if not found and not since_restart:
                return
            beta = 0.0
            if found:
                point, gain = found[0], -found[1] * float(gradient @ direction)
                yield point
            last, gradient = gradient, objective.gradient(point)
            if found and self.formula != "steepest" and since_restart < objective.n_free:
                change = gradient - last if self.formula == "polak_ribiere" else gradient
                beta = max(float(gradient @ change) / float(last @ last), 0)
            direction, since_restart = beta * direction - gradient, since_restart + 1 if beta else 0


@dataclass(frozen=True)
class ScaledConjugateGradient(Trainer):
    """Møller's method: the step length comes from a damped curvature along the direction, not a search.

    References
    ----------
    - Møller (1993). A scaled conjugate gradient algorithm for fast supervised learning. Neural Networks 6.
    """

    title = "Scaled conjugate gradients"
    patience = 20

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        point, direction, damping, successes = start, -objective.gradient(start), 1e-6, 0
        probe = objective.epsilon ** (1 / 3)
        while damping < 1e30 and (gradient := objective.gradient(point)).any():
            if gradient @ direction >= 0:
                direction = -gradient
            slope, size = float(gradient @ direction), float(direction @ direction)
            nudge = probe / np.sqrt(size)
            bend = (
                float((objective.gradient(objective.at(point.weights + nudge * direction)) - gradient) @ direction)
                / nudge
            )
            if bend + damping * size <= 0:
                damping = -2 * bend / size
            bend += damping * size
            trial = objective.at(point.weights - slope / bend * direction)
            agreement = np.nan_to_num(2 * bend * (objective.value(point) - objective.value(trial)) / slope**2)
            if agreement > 0.75:
                damping = max(damping / 4, 1e-30)
            elif agreement < 0.25:
                damping += bend * min(1 - agreement, 10) / size
            if agreement > 0:
                point, successes = trial, successes + 1
                new = objective.gradient(point)
                beta = float(new @ (new - gradient)) / -slope if successes % objective.n_free else 0.0
                direction = beta * direction - new
                yield point


@dataclass(frozen=True)
class BFGS(Trainer):
    """The quasi-Newton method of R's nnet, with a full inverse Hessian.

    References
    ----------
    - Fletcher (1970). A new approach to variable metric algorithms. The Computer Journal 13. Broyden, Goldfarb and
      Shanno each found it in the same year.
    """

    patience = 20

    def check(self, objective: Objective) -> None:
        super().check(objective)
        check_matrix_fits(objective.n_free**2, objective.n_free, "BFGS")

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        point, inverse = start, None  # only its upper triangle is kept
        while (gradient := objective.gradient(point)).any():
            direction = (
                -gradient / np.linalg.norm(gradient)
                if inverse is None
                else scipy.linalg.blas.dsymv(-1, inverse, gradient)
            )
            if not (found := backtrack(objective, point, gradient, direction)):
                if inverse is None:
                    return
                inverse = None
                continue
            move, change = found.weights - point.weights, objective.gradient(found) - gradient
            if (product := float(move @ change)) > 1e-10 * np.linalg.norm(move) * np.linalg.norm(change):
                if inverse is None:
                    inverse = np.eye(len(move), order="F") * 10 * product / float(change @ change)
                image = scipy.linalg.blas.dsymv(1 / product, inverse, change)
                other = 0.5 * (1 + float(change @ image)) / product * move - image
                inverse = scipy.linalg.blas.dsyr2(1, move, other, a=inverse, overwrite_a=True)
            yield (point := found)
