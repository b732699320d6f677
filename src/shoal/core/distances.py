"""Distances and Gaussian kernels between many queries and many points, in tiles that fit a core's cache.

A tile is one product, since −½‖q − p‖² = (q, 1, −½‖q‖²) · (p, −½‖p‖², 1). That loses digits to any offset, so
callers centre their data.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from shoal.common.arrays import Array, Indices
from shoal.runtime.workers import Workers

_TILE_NUMBERS, _TILE_POINTS = 2**17, 2048
_BASE_TWO = np.log(2) ** -0.5  # distances times this give exponents for exp2, which is faster than exp
_FAR = 1e100  # a query beyond this is pulled in, so that its square stays finite


class Points:
    """Points, prepared for `tiles`. `bonus` is added to each one's closeness."""

    def __init__(self, points: Array, bonus: Array | float = 0.0, dtype: DTypeLike = np.float64) -> None:
        self.size = len(points)
        self._columns = np.vstack([points.T, bonus - half_squares(points), np.ones(self.size)]).astype(dtype)

    def tiles(
        self, queries: Array, *, whole_rows: bool = True, relative: bool = False
    ) -> Iterator[tuple[slice, slice, Array]]:
        """Rows of queries, columns of points, and their closeness −½‖q − p‖², in a buffer that is used again.

        If `relative`, each row is off by a constant, which keeps the digits that tell a far query's neighbours apart.
        """
        columns, width = self._columns, self.size if whole_rows else min(self.size, _TILE_POINTS)
        height = max(_TILE_NUMBERS // width, 16 if width < 2**16 else 4)
        buffer = np.empty(min(height, len(queries)) * width, columns.dtype)
        extended = np.ones((min(height, len(queries)), len(columns)), columns.dtype)
        for first in range(0, len(queries), height):
            part = queries[first : first + height]
            part, rows = part if part.dtype == np.float32 else part.clip(-_FAR, _FAR), extended[: len(part)]
            rows[:, :-2], rows[:, -1] = part, 0 if relative else -half_squares(part)
            for left in range(0, self.size, width):
                block = columns[:, left : left + width]
                out = buffer[: len(rows) * block.shape[1]].reshape(len(rows), -1)
                yield slice(first, first + height), slice(left, left + width), np.matmul(rows, block, out=out)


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
    the origin or from every point. The others are summed in float64, relative to their largest term.
    """
    centre, bonus = weights @ values / weights.sum(), np.log(weights / weights.max())
    summands = np.column_stack([values - centre, np.ones(len(values))])
    sums = np.zeros((len(queries), values.shape[1] + 1))
    exact = Points(points, bonus)
    rough = Points(_BASE_TWO * points.clip(-1e15, 1e15), _BASE_TWO**2 * bonus, np.float32) if single else None
    rough_summands = summands.astype(np.float32) if single else summands

    def add_up(places: Indices) -> None:
        if rough:
            near = places[half_squares(queries[places].clip(-_FAR, _FAR)) < 100]
            for rows, columns, closeness in rough.tiles(_BASE_TWO * queries[near], whole_rows=False):
                sums[near[rows]] += (
                    np.exp2(closeness.clip(-100, np.inf, out=closeness), out=closeness) @ rough_summands[columns]
                )
            places = places[sums[places, -1] < 1e-12]
        for rows, _, closeness in exact.tiles(queries[places], relative=True):
            closeness -= closeness.max(axis=1, keepdims=True)
            sums[places[rows]] = exponentials(closeness) @ summands

    workers.map(add_up, np.array_split(np.arange(len(queries)), min(len(queries) * len(points) // 10**7 + 1, 64)))
    return centre + sums[:, :-1] / sums[:, -1:]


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
        centres = group_means(group, rows, weights, group.max() + 1)[0]
    return centres, group
