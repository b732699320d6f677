"""Albus's cerebellar model articulation controller: a table that generalizes because its tilings overlap."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import gcd
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import at_most, number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.core.streams import open_ended, warm_up
from shoal.core.targets import NumericTargets
from shoal.local.base import LocalModel
from shoal.training.epochs import LearnsByEpochs
from shoal.training.loop import StopReason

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


class CMAC(NumericTargets, LearnsByEpochs, LocalModel):
    """The answer is the mean of one table entry from each of several offset grids.

    Outside its `bounds` it answers as at their edge. Where it has seen no rows it answers with the mean target.

    Parameters
    ----------
    n_tilings : int
    cells : "auto" or int
        Along each input in each tiling; fewer generalize further. "auto" picks on held-out rows for least squares,
        and is 8 for LMS.
    basis : "binary" or "bspline"
        Whether an active cell counts fully, or less toward its edges, which makes the answer continuous.
    solver : "least_squares" or "lms"
        For `fit`. `partial_fit` always uses LMS.
    rate : float
        The share of a row's error that LMS removes.
    ridge : "auto" or float
    bounds : (lows, highs), optional
        By default the range of the training rows; for `partial_fit`, of the first 100.
    table_size : int, optional
        The most entries. With more cells than that they are hashed. By default 262,144.
    max_iter : int
        Epochs of LMS in `fit`, over which the rate falls.
    """

    saved: ClassVar[dict[str, Any]] = {
        "tilings_": Tilings,
        "table_": np.ndarray,
        "mean_": np.ndarray,
        "warm_up_": Rows | None,
    }
    warm_up_: Rows | None
    n_tilings: int
    cells: Any
    basis: str
    solver: str
    rate: float
    ridge: Any
    bounds: Any
    table_size: int | None
    max_iter: int

    def __init__(
        self,
        n_tilings: int = 16,
        *,
        cells: Any = "auto",
        basis: str = "binary",
        solver: str = "least_squares",
        rate: float = 0.3,
        ridge: Any = "auto",
        bounds: Any = None,
        table_size: int | None = None,
        max_iter: int = 10,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._all_or_nothing():
            self.warm_up_ = None
            if one_of("solver", self.solver, ("least_squares", "lms")) == "least_squares":
                self._solve(self._start(self._cases(X, y, sample_weight).rows))
                return self
            rows, rng = (
                self._start(self._rows(X, y, sample_weight)),
                np.random.default_rng(seed_from(self.random_state)),
            )
            most = whole("max_iter", self.max_iter, least=0)
            self._run_epochs((self._sweep(rows[rng.permutation(len(rows))], 1 / (1 + k)) for k in range(most)), most)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass of LMS over the rows in their order."""
        with self._all_or_nothing():
            first = not self.__sklearn_is_fitted__()
            rows = self._rows(X, y, sample_weight, first=first)
            if first or self.warm_up_:
                rows, kept = warm_up(None if first else self.warm_up_, rows)
                self.warm_up_ = kept if self.bounds is None else None
                rows = self._start(rows)
            else:
                rows = self._scaled(rows)
            self._record_batch(self._sweep(rows, 1))
        return self

    def predict(self, X: Any) -> Array:
        inputs = self._inputs(X)
        return self._shaped(self.mean_ + self.tilings_.look_up(self.table_, self.scaling_.apply(inputs)))

    def describe(self) -> str:
        tilings = self.tilings_
        return paragraph(
            f"A CMAC of {count(tilings.n_tilings, 'tiling')} with {count(tilings.cells, 'cell')} along each input, "
            "in a "
            f"{'hashed ' * tilings.hashed}table of {tilings.size:,} entries. Outside its bounds it answers as at "
            "their edge."
        )

    def _start(self, rows: Rows) -> Rows:
        n_inputs, used = rows.inputs.shape[1], rows.inputs if rows.weights.all() else rows.inputs[rows.weights > 0]
        if self.bounds is None:
            low, high = used.min(axis=0), used.max(axis=0)
        else:
            try:
                low, high = (np.broadcast_to(np.asarray(side, float), n_inputs).copy() for side in self.bounds)
            except (TypeError, ValueError):
                low = high = np.zeros(1)
            if not (np.isfinite(high - low) & (high > low)).all():
                raise ParameterError(
                    f"bounds must be (lows, highs) for {count(n_inputs, 'input')}, each low below its high."
                )
        self.scaling_, self.mean_ = (
            open_ended(Scaling(low, high - low)),
            rows.weights @ rows.targets / rows.weights.sum(),
        )
        cells = (
            8 if isinstance(self.cells, str) and one_of("cells", self.cells, ["auto"]) else whole("cells", self.cells)
        )
        most = _USUAL_SIZE if self.table_size is None else whole("table_size", self.table_size)
        smooth = one_of("basis", self.basis, ("binary", "bspline")) == "bspline"
        self.tilings_ = self._checked(Tilings(n_inputs, whole("n_tilings", self.n_tilings), cells, smooth, most))
        self.table_ = np.zeros((self.tilings_.size, len(self.mean_)))
        return self._scaled(rows)

    def _checked(self, tilings: Tilings) -> Tilings:
        if (numbers := tilings.size * len(self.mean_)) > MOST_NUMBERS:
            raise ParameterError(
                f"The table would take {numbers * 8 / 1e9:,.1f} GB, and the limit is 2 GB. Lower table_size, which "
                "hashes the cells into it."
            )
        return tilings

    def _scaled(self, rows: Rows) -> Rows:
        return Rows(self.scaling_.apply(rows.inputs), rows.targets - self.mean_, rows.weights)

    def _sweep(self, rows: Rows, slowing: float) -> float:
        from shoal.local.kernels import cmac_learn

        rate = number("rate", self.rate, high=2) * slowing
        rates = np.minimum(rate * rows.weights / rows.weights.mean(), max(rate, 1))
        rows = Rows(rows.inputs, np.ascontiguousarray(rows.targets), rates)
        self.table_ = np.require(self.table_, requirements=["C", "W"])
        parts = rows.tiles(_BATCH_ROWS)
        return sum(
            cmac_learn(self.table_, *self.tilings_.active(part.inputs), part.targets, part.weights) for part in parts
        ) / len(rows)

    def _solve(self, rows: Rows) -> None:
        chosen = isinstance(self.ridge, str) and one_of("ridge", self.ridge, ["auto"])
        ridges = (1.0, 0.1, 0.01) if chosen else (number("ridge", self.ridge, closed=True),)
        sample = rows[:20_000]
        held, training = sample[: len(sample) // 5], sample[len(sample) // 5 :]

        def trials() -> Iterator[tuple[float, Tilings, float]]:
            errors: list[float] = []
            for cells in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64) if isinstance(self.cells, str) else (self.cells,):
                tilings = self._checked(replace(self.tilings_, cells=cells))
                for ridge in ridges:
                    misses = tilings.look_up(tilings.least_squares(training, ridge), held.inputs) - held.targets
                    errors.append(float(held.weights @ (misses**2).sum(axis=1)))
                    yield errors[-1], tilings, ridge
                if np.argmin(errors) < len(errors) - 2 * len(ridges):
                    return

        ridge = ridges[-1]
        if len(held) and (chosen or isinstance(self.cells, str)):
            _, self.tilings_, ridge = min(trials(), key=lambda trial: trial[0])
        self.table_ = self.tilings_.least_squares(rows, ridge)
        misses = self.tilings_.look_up(self.table_, sample.inputs) - sample.targets
        self._record([np.average((misses**2).sum(axis=1), weights=sample.weights)], StopReason.CONVERGED)
