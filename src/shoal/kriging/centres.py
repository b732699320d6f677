"""Centres that lie where the rows do, and give none of them away."""

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.kriging.kernel import Kernel
from shoal.validation.cases import distinct_rows

FEWEST_IN_A_CELL = 5


def blurred_centres(scaled: Array, kernel: Kernel, n_centres: int, rng: np.random.Generator) -> Array:
    """Random draws about the means of cells, each of at least five different rows.

    A cell's spread has part of the others' added, so that not even a value that all its rows share is kept.
    """
    rows = scaled[distinct_rows(scaled)[0]]
    order, starts = cells(kernel.points(rows), max(FEWEST_IN_A_CELL, -(-len(rows) // n_centres)))
    sizes, rows = np.diff(starts, append=len(rows)), rows[order]
    means = np.add.reduceat(rows, starts) / sizes[:, None]
    variances = np.add.reduceat((rows - means.repeat(sizes, axis=0)) ** 2, starts) / np.maximum(sizes - 1, 1)[:, None]
    turn, cell = np.divmod(np.arange(n_centres), len(means))
    spread = np.sqrt(variances + 0.3 * variances.mean(axis=0) + 1e-3 * kernel.widths.clip(0, 1) ** 2)[cell]
    spread[turn == 0] *= 0.3
    return means[cell] + spread * rng.standard_normal(spread.shape)


def cells(points: Array, fewest: int) -> tuple[Indices, Indices]:
    """A k-d tree: the points' order, and where each leaf starts in it."""
    order, starts = np.arange(len(points)), np.zeros(1, int)
    while (room := (sizes := np.diff(starts, append=len(points))) // fewest).max() > 1:
        cell, ordered = np.arange(len(starts)).repeat(sizes), points[order]
        widest = (np.add.reduceat(ordered**2, starts) - np.add.reduceat(ordered, starts) ** 2 / sizes[:, None]).argmax(
            1
        )
        order = order[np.lexsort((ordered[np.arange(len(cell)), widest[cell]], cell))]
        starts = np.union1d(starts, starts + sizes * (room // 2) // np.maximum(room, 1))
    return order, starts
