"""Kohonen's two ways to train a map. Each yields a loss per epoch, and moves `units` in place."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csc_array
from sklearn.utils.extmath import randomized_svd

from shoal.common.arrays import Array
from shoal.core.rows import Rows
from shoal.large.blocks import Blocks, drawn
from shoal.runtime.workers import Workers
from shoal.selforganizing.lattice import Lattice
from shoal.selforganizing.quantizer import presentation, tiles
from shoal.selforganizing.space import METRICS, Space

_ROWS_PER_MEAN = 100  # what a batch epoch gives each neighbourhood, but the last takes every row
_LEAST_ROWS = 1000
_STAGES = 50  # at least so many radii serve an online fit


def principal_plane(sample: Rows) -> tuple[Array, Array]:
    """The mean, and the first two principal axes with lengths of one standard deviation."""
    known, shares = ~np.isnan(sample.inputs), sample.weights / sample.weights.sum()
    mean = shares @ np.nan_to_num(sample.inputs) / np.maximum(shares @ known, 1e-300)
    centred = np.nan_to_num(sample.inputs - mean) * np.sqrt(shares)[:, None]
    _, lengths, axes = randomized_svd(centred, 2, n_oversamples=4, n_iter=2, random_state=0)
    return mean, np.pad(lengths[:, None] * axes, ((0, 2 - len(axes)), (0, 0)))


def spread_on_plane(lattice: Lattice, mean: Array, axes: Array) -> Array:
    """The grid's longer side follows the first axis. A torus is laid out as a ring along each."""
    extent = np.array([lattice.columns, lattice.rows * lattice.row_height])
    places = (lattice.positions - lattice.positions.mean(axis=0)) / extent
    places = np.sin(2 * np.pi * places + 1) if lattice.toroidal else 3 * places
    return mean + places[:, np.argsort(-extent, kind="stable")] @ axes


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over rows, by winner. Gaps add nothing, so `totals` has a column for each input if there are any."""

    sums: Array
    totals: Array
    hits: Array
    distance: float
    torn: float  # the weight of rows whose two nearest units are no neighbours

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def mean(self, total: float) -> float:
        return total / (float(self.hits.sum()) or 1)


@dataclass(frozen=True, eq=False)
class MapTraining:
    lattice: Lattice
    space: Space
    bubble: bool
    dtype: type
    seed: int
    workers: Workers

    def tally(self, blocks: Blocks, units: Array, share: float = 1.0, epoch: int = 0, k: int = 1) -> Tally:
        return blocks.sum(partial(self._tally_block, units, share, epoch, k), self.workers)

    def _tally_block(self, units: Array, share: float, epoch: int, k: int, rows: Rows, first: int) -> Tally:
        tally = Tally(np.zeros(units.shape), np.zeros((len(units), 1)), np.zeros(len(units)), 0.0, 0.0)
        for tile in tiles(rows if share >= 1 else rows[drawn(len(rows), share, [self.seed, epoch, first])]):
            points = self.space.points(tile.inputs, self.dtype)
            found, distances = self.space.winners(points, units, k)
            weights = tile.weights * ~np.isnan(distances)
            hits, unit = np.bincount(found[:, 0], weights, len(units)), float(weights.max()) or 1.0
            entries = (weights / unit).astype(self.dtype), found[:, 0], np.arange(len(tile) + 1)
            wins, totals = csc_array(entries, (len(units), len(tile))), hits[:, None]
            if np.isnan(points.min()):
                totals, points = wins @ (points == points).astype(self.dtype) * np.float64(unit), np.nan_to_num(points)
            torn = weights @ ~self.lattice.are_neighbours(found[:, 0], found[:, 1]) if k > 1 else 0.0
            tally += Tally(wins @ points * np.float64(unit), totals, hits, weights @ np.nan_to_num(distances), torn)
        return tally

    def batch(self, blocks: Blocks, units: Array, radii: Array) -> Iterator[float]:
        """Each unit becomes the mean of all rows, weighted by their winners' influence on it."""
        for epoch, radius in enumerate(radii):
            # A wide neighbourhood averages over many units, so a sample of the rows gives the same means.
            sharing = max((np.pi if self.bubble else 4 * np.pi) * radius**2, 1)
            wanted = max(_ROWS_PER_MEAN * len(units) / sharing, _LEAST_ROWS)
            share = 1.0 if epoch == len(radii) - 1 else wanted / blocks.n_rows
            tally = self.tally(blocks, units, share, epoch)
            influence = self.lattice.influence(radius, bubble=self.bubble)
            sums, totals = np.hsplit(
                self.lattice.smooth(influence, np.hstack([tally.sums, tally.totals])), [units.shape[1]]
            )
            np.divide(sums, totals, out=units, where=totals > 0)
            yield tally.mean(tally.distance)

    def online(
        self,
        rows: Rows,
        units: Array,
        epochs: int,
        radii: tuple[float, float],
        rates: tuple[float, float],
        shuffle: bool,
    ) -> Iterator[float]:
        """The rate falls with every row, and the radius in stages."""
        from shoal.selforganizing.kernels import bits_of, map_sweep

        lattice, rng, metric = self.lattice, np.random.default_rng(self.seed), METRICS.index(self.space.metric)
        moving: Array = np.ascontiguousarray(units.T, self.dtype)
        scores = np.empty((2, len(units)), moving.dtype)
        stages = min(max(-(-_STAGES // max(epochs, 1)), rows.inputs.size // 2**20), len(rows))
        widths, done, steps = iter(np.geomspace(*radii, stages * epochs)), 0, max(epochs * len(rows) - 1, 1)
        floor, watched = float(np.finfo(self.dtype).eps) * 100, self.space.points(rows.inputs[:500])
        for _ in range(epochs):
            for order in np.array_split(presentation(rows.weights, rng if shuffle else None), stages):
                influence = lattice.influence(next(widths), bubble=self.bubble, floor=floor, dtype=self.dtype)
                reach = lattice.rows - 1 - int(influence.any(axis=(0, 1)).argmax()) // lattice.columns
                rate = rates[0] * (rates[1] / rates[0]) ** (np.arange(done, done := done + len(order)) / steps)
                points = self.space.points(rows.inputs.take(order, axis=0), self.dtype)
                map_sweep(points, rate.astype(self.dtype), moving, metric, influence, reach, scores, bits_of(scores[0]))
                units[:] = moving.T
            yield float(np.nan_to_num(self.space.winners(watched, units)[1]).mean())
