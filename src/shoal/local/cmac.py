"""Albus's cerebellar model articulation controller: a table that generalizes because its tilings overlap."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from math import gcd
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import at_most, number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.predictor import ScaledPredictor
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.core.stopping import StopReason
from shoal.core.streams import open_ended, recent_losses, warm_up
from shoal.runtime.workers import Workers
from shoal.tasks.task import Task
from shoal.training.epochs import log_of, run_epochs
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

MOST_NUMBERS = 2**28  # in the table: 2 GB
_USUAL_SIZE, _BATCH_ROWS = 2**18, 2048


@dataclass(frozen=True)
class Tilings:
    n_inputs: int
    n_tilings: int
    cells: int
    smooth: bool
    most: int  # entries in the table; more cells than that share entries by hashing

    def __post_init__(self) -> None:
        at_most("n_tilings", self.n_tilings, 4096)
        at_most("cells", self.cells, 10**6)
        at_most("The number of inputs", self.n_inputs, 10_000)

    @cached_property
    def size(self) -> int:
        return min(self.n_tilings * (self.cells + 1) ** self.n_inputs, self.most)

    @cached_property
    def hashed(self) -> bool:
        return bool(self.n_tilings * (self.cells + 1) ** self.n_inputs > self.most)

    @cached_property
    def _offsets(self) -> Array:
        """Each input is displaced by its own stride, so that the tilings do not line up along the diagonal."""
        strides = np.resize([k for k in range(1, self.n_tilings + 1) if gcd(k, self.n_tilings) == 1], self.n_inputs)
        return (np.outer(np.arange(self.n_tilings), strides) % self.n_tilings + 0.5) / self.n_tilings

    def active(self, points: Array) -> tuple[Indices, Array]:
        """Rows × tilings: entries of the table, and their shares. Points outside the unit cube count as on it."""
        from shoal.local.kernels import cmac_cells

        return cmac_cells(
            np.ascontiguousarray(points.clip(0, 1)), self._offsets, self.cells, self.size, self.hashed, self.smooth
        )

    def look_up(self, table: Array, points: Array) -> Array:
        parts = (self.active(points[first : first + _BATCH_ROWS]) for first in range(0, len(points), _BATCH_ROWS))
        return np.concatenate([np.einsum("nt,ntk->nk", shares, table[places]) for places, shares in parts])

    def least_squares(self, rows: Rows, ridge: float) -> Array:
        places, shares = self.active(rows.inputs)
        used, columns = np.unique(places.ravel(), return_inverse=True)
        root = np.sqrt(rows.weights)
        design = sparse.csr_array(
            ((shares * root[:, None]).ravel(), columns, np.arange(len(rows) + 1) * self.n_tilings)
        )
        table, damping = np.zeros((self.size, rows.targets.shape[1])), np.sqrt(ridge / self.n_tilings)
        table[used] = np.transpose(
            [lsqr(design, root * y, damping, atol=1e-7, btol=1e-7, iter_lim=500)[0] for y in rows.targets.T]
        )
        return table


@dataclass(frozen=True, eq=False)
class LookupTable(ScaledPredictor):
    tilings: Tilings
    table: Array  # entries × targets, as departures from the `mean`
    mean: Array
    warm_up: Rows | None = None

    def predict(self, inputs: Array) -> Array:
        return self.mean + self.tilings.look_up(self.table, self.scaling.apply(inputs))

    def scaled(self, rows: Rows) -> Rows:
        return Rows(self.scaling.apply(rows.inputs), rows.targets - self.mean, rows.weights)

    def __str__(self) -> str:
        return f"CMAC of {count(self.tilings.n_tilings, 'tiling')}"

    def describe(self) -> str:
        return paragraph(
            f"A {self} with {count(self.tilings.cells, 'cell')} along each input, in a "
            f"{'hashed table' if self.tilings.hashed else 'table'} of {self.tilings.size:,} entries. Outside its "
            "bounds it predicts as at their edge."
        )


@dataclass(eq=False, repr=False)
class CMACLearner(Learner):
    n_tilings: int = 16
    _: KW_ONLY
    cells: Any = "auto"
    basis: str = "binary"
    solver: str = "least_squares"
    rate: float = 0.3
    ridge: Any = "auto"
    bounds: Any = None
    table_size: int | None = None
    max_iter: int = 10
    random_state: Any = 0
    smoothing = ("ridge",)
    target_bounds = False  # its `bounds` are the inputs', so nothing could lift an assumption

    def learn(self, problem: Problem, workers: Workers) -> LookupTable:
        if one_of("solver", self.solver, ("least_squares", "lms")) == "least_squares":
            return self._solved(problem.rows(literal=not isinstance(self.ridge, str)))
        rows, rng = problem.in_order(), np.random.default_rng(seed_from(self.random_state))
        cmac, most = self._start(rows), whole("max_iter", self.max_iter, least=0)
        rows = cmac.scaled(rows)
        epochs = (self._sweep(cmac, rows[rng.permutation(len(rows))], 1 / (1 + k)) for k in range(most))
        return replace(cmac, log=run_epochs(epochs, most, workers))

    def update(self, previous: Any, task: Task, rows: Rows) -> LookupTable:
        """The table is changed in place, since a copy for each sample would cost more than learning it."""
        losses = recent_losses(previous.log.history if previous else {})
        if not previous or previous.warm_up:
            rows, kept = warm_up(previous and previous.warm_up, rows)
            cmac = replace(self._start(rows), warm_up=kept if self.bounds is None else None)
        else:
            cmac = replace(previous, table=np.require(previous.table, requirements=["C", "W"]))
        return replace(cmac, log=log_of([*losses, self._sweep(cmac, cmac.scaled(rows), 1)]))

    def _start(self, rows: Rows) -> LookupTable:
        n_inputs, n_targets = rows.inputs.shape[1], rows.targets.shape[1]
        if self.bounds is None:
            low, high = rows.inputs.min(axis=0), rows.inputs.max(axis=0)
        else:
            try:
                low, high = (np.broadcast_to(np.asarray(side, float), n_inputs).copy() for side in self.bounds)
            except (TypeError, ValueError):
                low = high = np.zeros(1)
            if not (np.isfinite(high - low) & (high > low)).all():
                raise ParameterError(
                    f"bounds must be (lows, highs) for {count(n_inputs, 'input')}, each low below its high."
                )
        scaling, mean = open_ended(Scaling(low, high - low)), rows.weights @ rows.targets / rows.weights.sum()
        chosen = isinstance(self.cells, str) and one_of("cells", self.cells, ["auto"])
        cells = 8 if chosen else whole("cells", self.cells)
        most = _USUAL_SIZE if self.table_size is None else whole("table_size", self.table_size)
        smooth = one_of("basis", self.basis, ("binary", "bspline")) == "bspline"
        tilings = _checked(Tilings(n_inputs, whole("n_tilings", self.n_tilings), cells, smooth, most), n_targets)
        return LookupTable(scaling, tilings, np.zeros((tilings.size, n_targets)), mean)

    def _sweep(self, cmac: LookupTable, rows: Rows, slowing: float) -> float:
        from shoal.local.kernels import cmac_learn

        rate = number("rate", self.rate, high=2) * slowing
        rates = np.minimum(rate * rows.weights / rows.weights.mean(), max(rate, 1))
        rows = Rows(rows.inputs, np.ascontiguousarray(rows.targets), rates)
        parts = rows.tiles(_BATCH_ROWS)
        return sum(
            cmac_learn(cmac.table, *cmac.tilings.active(part.inputs), part.targets, part.weights) for part in parts
        ) / len(rows)

    def _solved(self, rows: Rows) -> LookupTable:
        rows = (cmac := self._start(rows)).scaled(rows)
        chosen = isinstance(self.ridge, str) and one_of("ridge", self.ridge, ["auto"])
        ridges = (1.0, 0.1, 0.01) if chosen else (number("ridge", self.ridge, closed=True),)
        sample = rows[:20_000]
        held, training = sample[: len(sample) // 5], sample[len(sample) // 5 :]

        def trials() -> Iterator[tuple[float, Tilings, float]]:
            errors: list[float] = []
            for cells in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64) if isinstance(self.cells, str) else (self.cells,):
                tilings = _checked(replace(cmac.tilings, cells=cells), len(cmac.mean))
                for ridge in ridges:
                    misses = tilings.look_up(tilings.least_squares(training, ridge), held.inputs) - held.targets
                    errors.append(float(held.weights @ (misses**2).sum(axis=1)))
                    yield errors[-1], tilings, ridge
                if np.argmin(errors) < len(errors) - 2 * len(ridges):
                    return

        tilings, ridge = cmac.tilings, ridges[-1]
        if len(held) and (chosen or isinstance(self.cells, str)):
            _, tilings, ridge = min(trials(), key=lambda trial: trial[0])
        table = tilings.least_squares(rows, ridge)
        misses = tilings.look_up(table, sample.inputs) - sample.targets
        loss = np.average((misses**2).sum(axis=1), 0, sample.weights)
        return replace(cmac, tilings=tilings, table=table, log=log_of([float(loss)], StopReason.CONVERGED))


def _checked(tilings: Tilings, n_targets: int) -> Tilings:
    if (numbers := tilings.size * n_targets) > MOST_NUMBERS:
        raise ParameterError(
            f"The table would take {numbers * 8 / 1e9:,.1f} GB, and the limit is 2 GB. Lower table_size, which "
            "hashes the cells into it."
        )
    return tilings
