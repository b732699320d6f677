"""The objective over rows that are not in memory. Each block gives its own sums, so only weights and sums travel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from shoal.common.arrays import Array
from shoal.core.curvature import Curvature, DenseCurvature
from shoal.core.objective import Objective, Point
from shoal.core.rows import Rows
from shoal.large import sampling as large
from shoal.large.blocks import Blocks, drawn


@dataclass(frozen=True, eq=False)
class AllRows:
    """All of the data, where training otherwise sees a sample. `prepare` makes a block's rows like the sample's."""

    blocks: Blocks
    prepare: Callable[[Rows], Rows]
    total_weight: float


class BlockObjective(Objective):
    """`rows` stays the sample, for what needs only a look at the data.

    `make(rows)` is the objective of any prepared rows, without decay.
    """

    def __init__(self, sample: Objective, data: AllRows, make: Callable[[Rows], Objective]) -> None:
        vars(self).update(vars(sample))
        self._blocks, self._of_block = data.blocks, partial(_of_block, make, data.prepare)
        self.n_rows, self.total_weight = data.blocks.n_rows, data.total_weight
        self.n_parts = max(round(self.n_rows / large.sample_size(self.rows.inputs.shape[1])), 1)

    def _sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._blocks.sum(partial(function, self._of_block, *arguments), self.workers)

    def at(self, weights: Array, *, gradient: bool = True) -> Point:
        sums = self._sum(_value, weights, gradient)
        return Point(weights, float(sums[0]), sums[1:] if gradient else None)

    def curvature(self, weights: Array, dtype: DTypeLike = np.float64, sample: slice = slice(None)) -> Curvature:
        """A `sample` of so many rows is drawn from all blocks, since a file's rows are not shuffled."""
        share = len(range(self.n_rows)[sample]) / self.n_rows
        return DenseCurvature(np.asfortranarray(self._sum(_gram, weights, dtype, share, sample.start or 0), dtype))

    def hessian_product(self, weights: Array, direction: Array) -> Array:
        return self._sum(_hessian_product, weights, direction) + 2 * self.decay * direction

    def solves_by_rows(self, n_rows: int) -> bool:
        return False

    def parts(self, rng: np.random.Generator) -> Iterator[Objective]:
        for number in rng.permutation(self.n_parts):
            self.workers.pass_on_interrupt()
            part = self._of_block(self._blocks.stripe(number, self.n_parts, self.workers))
            part.decay[:] = self.decay / self.n_parts
            yield from [part] if part.total_weight else []


def _of_block(make: Callable[[Rows], Objective], prepare: Callable[[Rows], Rows], rows: Rows) -> Objective:
    return make(prepare(rows))


def _value(of_block: Any, weights: Array, gradient: bool, rows: Rows, _: int) -> Array:
    point = of_block(rows).at(weights, gradient=gradient)
    return np.append(point.loss, point.loss_gradient if gradient else [])


def _gram(of_block: Any, weights: Array, dtype: DTypeLike, share: float, seed: int, rows: Rows, first: int) -> Array:
    some = rows if share >= 1 else rows[drawn(len(rows), share, [seed, first])]
    return of_block(some).curvature(weights, dtype).lower() * (len(rows) / len(some))


def _hessian_product(of_block: Any, weights: Array, direction: Array, rows: Rows, _: int) -> Array:
    return of_block(rows).hessian_product(weights, direction)
