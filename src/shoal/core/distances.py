"""Distances and Gaussian kernels between many queries and many points, in tiles that fit a core's cache.

A tile is one product, since −½‖q − p‖² = (q, 1, −½‖q‖²) · (p, −½‖p‖², 1). That loses digits to any offset, so
callers centre their data.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from shoal.common.arrays import Array, Indices
from shoal.runtime.workers import Workers

_TILE_NUMBERS, _TILE_POINTS = 2**17, 512
_SMALL_PRODUCT = 10**6  # OpenBLAS does up to so many multiplications in place, which is twice as fast for few columns
_BASE_TWO = np.log(2) ** -0.5  # distances times this give exponents for exp2, which is faster than exp
_FAR = 1e100  # a query beyond this is pulled in, so that its square stays finite
_FLOOR = -100  # of those exponents; below −126, exp2 is a hundred times slower in float32


class Points:
    """Points, prepared for `tiles`. `bonus` is added to each one's closeness."""

    def __init__(self, points: Array, bonus: Array | float = 0.0, dtype: DTypeLike = np.float64) -> None:
        self.size = len(points)
        self._columns = columns = np.empty((points.shape[1] + 2, self.size), dtype)
        columns[:-2], columns[-2], columns[-1] = points.T, bonus - half_squares(points), 1

    def tiles(
        self, queries: Array, *, among: range | None = None, relative: bool = False
    ) -> Iterator[tuple[slice, slice, Array]]:
        """Rows of queries, columns of points, and their closeness −½‖q − p‖², in a buffer that is used again.

        A tile has all points, or a stretch of those `among`. If `relative`, each row is off by a constant, which keeps
        the digits that tell a far query's neighbours apart.
        """
        columns, width = self._columns, self.size if among is None else min(self.size, _TILE_POINTS)
        among, height = range(self.size) if among is None else among, tile_height(len(columns), width)
        height = -(-len(queries) // -(-len(queries) // height)) if len(queries) else 1  # tiles of like height
        buffer = np.empty(height * width, columns.dtype)
        extended = np.ones((height, len(columns)), columns.dtype)
        for first in range(0, len(queries), height):
            part = queries[first : first + height]
            part, rows = part if part.dtype == np.float32 else part.clip(-_FAR, _FAR), extended[: len(part)]
            rows[:, :-2], rows[:, -1] = part, 0 if relative else -half_squares(part)
            for left in among[::width]:
                block = columns[:, (stretch := slice(left, min(left + width, among.stop)))]
                out = buffer[: len(rows) * block.shape[1]].reshape(len(rows), -1)
                yield slice(first, first + height), stretch, np.matmul(rows, block, out=out)


def tile_height(depth: int, width: int) -> int:
    """How many rows of `depth` numbers to multiply at once by a matrix of `width` columns."""
    usual, small = max(_TILE_NUMBERS // width, 16 if width < 2**16 else 4), _SMALL_PRODUCT // (depth * width)
    return min(usual, small) if small >= 96 else usual


def half_squares(rows: Array) -> Array:
    return 0.5 * np.einsum("ij,ij->i", rows, rows)


def squared_distances(queries: Array, points: Array) -> Array:
    """The whole matrix, for callers that go tile by tile themselves."""
    squares = np.empty((len(queries), len(points)), queries.dtype)
    for rows, _, closeness in Points(points, dtype=queries.dtype).tiles(queries):
        np.multiply(closeness, -2, out=squares[rows])
    return squares.clip(0, np.inf, out=squares)


def nearest(queries: Array, points: Array, k: int = 1, dtype: DTypeLike = np.float64) -> Indices:
    """Rows × k: the places of the nearest points, nearest first."""
    found = np.empty((len(queries), k), int)
    for rows, _, closeness in Points(points, dtype=dtype).tiles(queries, relative=True):
        for rank in range(k):
            found[rows, rank] = best = closeness.argmax(axis=1)
            if rank + 1 < k:
                closeness[np.arange(len(best)), best] = -np.inf
    return found


def exponentials(closeness: Array) -> Array:
    """In place. The floor keeps products clear of subnormal numbers, which are slow."""
    return np.exp(closeness.clip(-70 if closeness.dtype == np.float32 else -650, np.inf, out=closeness), out=closeness)


def kernel_means(
    queries: Array, points: Array, values: Array, weights: Array, workers: Workers, *, single: bool
) -> Array:
    """For each query, the mean of `values` weighted by weights × exp(−½‖q − p‖²).

    With `single`, float32 serves the queries for which it is good to 1e-5 of the values' range: those not far from
    every point. The others are summed in float64, relative to their largest term.
    """
    centre, bonus = weights @ values / weights.sum(), np.log(weights / weights.max())
    summands = np.column_stack([values - centre, np.ones(len(values))])
    sums = (
        _rough_sums(queries, points, bonus, summands, workers) if single else np.zeros((len(queries), len(centre) + 1))
    )
    if len(left := np.flatnonzero(sums[:, -1] < 2.0 ** (_FLOOR + 20) * len(points))):
        exact = Points(points, bonus)

        def add_up(places: Indices) -> None:
            for rows, _, closeness in exact.tiles(queries[places], relative=True):
                closeness -= closeness.max(axis=1, keepdims=True)
                sums[places[rows]] = exponentials(closeness) @ summands

        workers.map(add_up, np.array_split(left, min(len(left) * len(points) // 10**7 + 1, 64)))
    return centre + sums[:, :-1] / sums[:, -1:]


def _rough_sums(queries: Array, points: Array, bonus: Array, summands: Array, workers: Workers) -> Array:
    """The weighted sums in float32, each term right or under 2^_FLOOR. They are 0 for queries too far out for that."""
    queries, points = (_BASE_TWO * each.clip(-1e15, 1e15) for each in (queries, points))
    sizes, sums = half_squares(queries), np.zeros((len(queries), summands.shape[1]))
    # Narrow kernels reach few points: sorted along one column, those within reach of a strip of queries lie together.
    some, reach = points[:: len(points) // 256 + 1], np.sqrt(-2 * _FLOOR)
    axis = (spreads := some.std(axis=0)).argmax()
    if is_narrow := len(queries) > 100 and spreads[axis] > reach / 2:
        order = np.argsort(points[:, axis], kind="stable")
        points, bonus, summands = points[order], bonus[order], summands[order]
    line, bonus, summands = points[:, axis].copy(), _BASE_TWO**2 * bonus, summands.astype(np.float32)

    def add_up(prepared: Points, floored: bool, places: Indices) -> None:
        strip, own = queries[places], np.zeros((len(places), summands.shape[1]))
        ends = line.searchsorted(strip[[0, -1], axis] + [-reach, reach]) if is_narrow else (0, len(line))
        for rows, columns, closeness in prepared.tiles(strip, among=range(*ends)):
            powers = closeness.astype(np.float32, copy=False)
            own[rows] += (
                np.exp2(powers.clip(_FLOOR, 1, out=powers) if floored else powers, out=powers) @ summands[columns]
            )
        sums[places] = own

    # Far from the origin, the exponents are differences of large numbers, and need float64 themselves.
    for dtype, served in (np.float32, sizes < 144), (np.float64, (sizes >= 144) & (sizes < 1e8)):
        if len(places := np.flatnonzero(served)):
            places = places[np.argsort(queries[places, axis], kind="stable")] if is_narrow else places
            probe = squared_distances(queries[places[:: len(places) // 64 + 1]], some) / 2 - bonus.min()
            strips = np.array_split(places, len(places) // max(384, 2**22 // len(points)) + 1)
            workers.map(partial(add_up, Points(points, bonus, dtype), (probe > 120).mean() > 1e-3), strips)
    return sums


def group_means(groups: Indices, values: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """Each group's weighted mean (0 if it is empty) and total weight."""
    totals = np.bincount(groups, weights, size)
    sums = np.column_stack([np.bincount(groups, weights * column, size) for column in values.T])
    return sums / np.maximum(totals, 1e-300)[:, None], totals


def k_means(rows: Array, weights: Array, k: int, rng: np.random.Generator, steps: int = 10) -> tuple[Array, Indices]:
    """Up to k centres, and each row's. scikit-learn's sums vary with its number of threads, so these are ours."""
    if len(rows) > 2 * (enough := max(50 * k, 25_000)):
        some = np.sort(rng.permutation(len(rows))[:enough])
        centres, steps = k_means(rows[some], weights[some], k, rng, steps)[0], 1
    elif k < len(rows) and k * len(rows) < 300_000:
        from sklearn.cluster import kmeans_plusplus

        centres = kmeans_plusplus(rows, k, sample_weight=weights, random_state=int(rng.integers(2**31)))[0]
    else:
        centres = rows[np.sort(rng.permutation(len(rows))[:k])]
    for _ in range(steps):
        group = np.unique(nearest(rows, centres)[:, 0], return_inverse=True)[1]
        centres = group_means(group, rows, weights, int(group.max()) + 1)[0]
    return centres, group
