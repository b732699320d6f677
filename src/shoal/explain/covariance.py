"""The covariance of one network's weights.

With H the Hessian of the summed loss plus penalty and B the summed outer products of the gradients of independent
units, it is dispersion × H⁻¹ by Laplace's approximation, and H⁻¹ B H⁻¹ by the sandwich, which does not trust the
model's form or noise. A unit is a row, or a group if there are groups.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.core.deviances import Deviance
from shoal.core.objective import gradient_flops
from shoal.core.rows import Rows
from shoal.explain.subject import Subject
from shoal.training.evidence import dispersion
from shoal.validation.problem import Problem

MOST_WEIGHTS = 2000
NULL = 1e-13  # an eigenvalue this far below the largest counts as zero
_HESSIAN_FLOPS = 5e9  # past this, Gauss-Newton's matrix stands in for the exact Hessian
_TILE_ROWS = 256


class Covariance:
    """The rows' weights are rescaled to sum to the number of cases, and the decay with them.

    The subject's rows may be a `share` of those that were trained on.
    """

    def __init__(self, subject: Subject, member: int, share: float = 1.0, *, exact: bool = True) -> None:
        self.net = net = (one := subject.predictor.member(member)).as_network()
        if not (net and net.is_smooth and 0 < net.trained.sum() <= MOST_WEIGHTS):
            raise ParameterError(
                f"Statistics need a smooth network and loss with 1 to {MOST_WEIGHTS:,} trained weights, unlike this "
                f"{one}. Choose another member, or fit one small network, such as hidden=(3,)."
            )
        self.counts, self.groups, self.share = subject.counts, subject.groups, share
        rows = Rows(subject.inputs, subject.targets, subject.weights)
        problem = Problem(subject.task, rows, self.counts, self.groups, finds_replicates=True)
        cases, weights = problem.cases, subject.task.weighted(rows.targets, rows.weights)
        if self.groups is None and cases.case_of_row is not None:
            if cases.groups is not None:
                self.groups = cases.groups[cases.case_of_row]
            elif not cases.rows_per_observation and len(cases.rows) < 0.9 * len(rows):  # copies are one observation
                self.groups = cases.case_of_row
        self._unit_weight = float(self.counts.sum() / weights.sum())
        rescaled = subject.task.apart_from_offset(replace(rows, weights=weights * self._unit_weight))
        self.objective = objective = net.objective(rescaled)
        trained = problem.rows(literal=subject.model.stored().learner.literal_weights).weights.sum()
        objective.decay *= share * objective.total_weight / trained
        self.weights = net.weights[0][net.trained]
        self.gauss_newton, penalty = objective.curvature(self.weights).matrix(), np.diag(2 * objective.decay)
        self.inverse = self._expected_inverse = pseudo_inverse(self.gauss_newton + penalty, 0)
        self.n_effective = float((self.inverse * self.gauss_newton).sum())
        point = objective.at(self.weights, gradient=False)
        self.dispersion = dispersion(objective, point, self.n_effective, sample=objective.loss.robust)
        if exact and objective.n_free * gradient_flops(net.network, len(rows)) < _HESSIAN_FLOPS:
            hessian = objective.hessian(self.weights)
            if np.linalg.eigvalsh(hessian)[0] > -NULL * np.trace(hessian):
                self.inverse = pseudo_inverse(hessian, 0)

    @property
    def laplace(self) -> Array:
        return self.share * self.dispersion * self.inverse

    @property
    def is_of_events(self) -> bool:
        """Whether the targets count events under a distribution that leaves no dispersion to be estimated."""
        loss, rows = self.objective.loss, self.objective.rows
        events = rows.targets * (rows.weights[:, None] / self._unit_weight if loss.weighs_trials else 1)
        is_whole = np.allclose(events, events.round()) and (self.net.coding.scaling.unit == 1).all()
        return isinstance(loss, Deviance) and loss.counts_events and bool(is_whole)

    @property
    def overdispersion(self) -> float:
        return self.dispersion / self._unit_weight

    @property
    def textbook(self) -> Array:
        """Laplace's, but for a deviance as GLM software has it: by Fisher's information, and for counts undispersed."""
        if not isinstance(self.objective.loss, Deviance):
            return self.laplace
        return self.share * (self._unit_weight if self.is_of_events else self.dispersion) * self._expected_inverse

    @property
    def sandwich(self) -> Array:
        return self.share * self.inverse @ (self.scatter + self._shortfall()) @ self.inverse

    @cached_property
    def scatter(self) -> Array:
        """B, without a correction for a small sample."""
        objective, full = self.objective, self.net.weights[0]
        codes = None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        total = np.zeros((objective.n_free if codes is None else codes.max() + 1, objective.n_free))
        for part in self._tiles():
            tile = objective.rows[part]
            trace = objective.forward(full, tile)
            delta = objective.loss.evaluate(trace.outputs, tile.targets)[1] * tile.weights[:, None]
            gradients = objective.network.jacobian(full, trace, delta)[:, objective.free]
            if codes is None:
                total += gradients.T @ (gradients / self.counts[part, None])
            else:
                np.add.at(total, codes[part], gradients)
        return total if codes is None else total.T @ total

    def _shortfall(self) -> Array | float:
        """What B lacks because residuals are smaller than errors.

        For groups it is the usual factor G / (G − 1) × (n − 1) / (n − p). For rows, a squared residual falls short by
        its leverage times the noise, which also holds for a run that is fitted exactly.
        """
        objective, n_cases = self.objective, float(self.counts.sum())
        if self.groups is not None:
            factor = (self.freedom + 1) / self.freedom * (n_cases - 1) / max(n_cases - self.n_effective, 1)
            return (factor - 1) * self.scatter
        total = np.zeros_like(self.inverse)
        for part in self._tiles() if objective.loss.degree else ():
            tile = objective.rows[part]
            for root in objective.roots(self.weights, tile, np.float64):
                leverage = ((root @ self.inverse) * root).sum(axis=1).clip(0, 1)
                total += (root.T * (leverage * tile.weights / self.counts[part] ** 2)) @ root
        return self.dispersion * total

    def _tiles(self) -> list[slice]:
        return [slice(first, first + _TILE_ROWS) for first in range(0, len(self.counts), _TILE_ROWS)]

    @cached_property
    def freedom(self) -> float:
        """Of Student's t. A likelihood without a noise level has nothing that needs them, and takes the normal."""
        if self.groups is not None:
            return max(len(np.unique(self.groups)) - 1, 1)
        shares = self.objective.rows.weights / self.objective.total_weight
        n_targets = self.objective.n_outputs / float(shares @ (shares / self.counts))
        return max(n_targets - self.n_effective, 1) if self.objective.loss.degree and not self.is_of_events else np.inf

    def reach(self, level: float) -> float:
        """The half-width of an interval, in standard errors."""
        return float(stdtrit(min(self.freedom, 1e15), 0.5 + level / 2))

    @property
    def is_overdispersed(self) -> bool:
        return self.is_of_events and self.overdispersion > 1.1 + 3 * np.sqrt(2 / len(self.counts))

    @cached_property
    def for_bands(self) -> Array:
        """Laplace's if the rows are independent, count alike and scatter as it assumes; else the sandwich."""
        each = self.objective.rows.weights / self.counts
        is_plain = self.groups is None and (np.ptp(each) < 1e-9 or self.objective.loss.weighs_trials)
        return self.textbook if is_plain and not self.is_overdispersed else self.sandwich


def pseudo_inverse(matrix: Array, for_null: float) -> Array:
    """With `for_null` in place of one over each eigenvalue that is zero."""
    size = np.sqrt(np.abs(matrix.diagonal()))
    size = np.maximum(size, 1e-7 * size.max() + 1e-100)
    strengths, axes = np.linalg.eigh(np.nan_to_num(matrix / np.outer(size, size)))
    live = strengths > NULL * strengths[-1]
    axes = axes / size[:, None]
    return (axes[:, live] / strengths[live]) @ axes[:, live].T + for_null * axes[:, ~live] @ axes[:, ~live].T
