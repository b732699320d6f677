"""Kernel widths by leave-one-out error."""

import numpy as np
import scipy

from shoal.common.arrays import Array, Indices
from shoal.core.distances import Points, exponentials
from shoal.core.rows import Rows
from shoal.runtime.workers import Workers

_MOST_POINTS, _MOST_PAIRS = 20_000, 5 * 10**7


class LeaveOneOut:
    """The first rows' errors when each is predicted from the others, as a function of the log widths.

    `left_out` is the share of each row's own weight that goes with it. Rows of its group go too.
    """

    def __init__(self, rows: Rows, left_out: Array, groups: Indices | None, *, classes: bool, workers: Workers) -> None:
        self.rows, self.classes, self.workers, self.groups = rows[:_MOST_POINTS], classes, workers, groups
        self.n_queries = min(len(self.rows), _MOST_PAIRS // len(self.rows))
        self.own = np.log(np.maximum(1 - left_out, 1e-300)) - 1e30 * (left_out >= 1)
        self.dtype = np.float32 if len(self.rows) > 2000 else np.float64

    def __call__(self, log_widths: Array, n_queries: int | None = None) -> tuple[float, Array]:
        """The mean log loss, or half the log of the mean squared error; and its gradient."""
        rows, n_queries = self.rows, min(n_queries or self.n_queries, self.n_queries)
        scaled, values = rows.inputs * np.exp(-log_widths), rows.targets.astype(self.dtype)
        points = Points(scaled, np.log(rows.weights), self.dtype)
        powers = np.hstack([scaled, scaled**2]).astype(self.dtype)

        def over(queries: Indices) -> Array:
            sums = np.zeros(1 + len(log_widths))
            for part, _, closeness in points.tiles(scaled[queries], relative=True):
                own = queries[part]
                closeness[np.arange(len(own)), own] += self.own[own]
                if self.groups is not None:
                    closeness[self.groups[own, None] == self.groups[: len(rows)]] = -1e30
                closeness -= closeness.max(axis=1, keepdims=True)
                kernel = exponentials(closeness)
                total = kernel.sum(axis=1, keepdims=True)
                means, truth, weights = kernel @ values / total, rows.targets[own], rows.weights[own, None]
                if self.classes:  # the floor keeps one mislabelled row from setting the width
                    terms, slopes = -truth * np.log(means + 1e-3), -truth / (means + 1e-3)
                else:
                    terms, slopes = (means - truth) ** 2, 2 * (means - truth)
                slopes = (slopes * weights / total).astype(self.dtype)
                kernel *= np.dot(slopes, values.T) - (slopes * means).sum(axis=1, keepdims=True)
                linear, square = np.hsplit(kernel @ powers, 2)  # each row of `kernel` now sums to zero
                sums += [(weights * terms).sum(), *(square - 2 * scaled[own] * linear).sum(axis=0)]
            return sums

        parts = np.array_split(np.arange(n_queries), min(n_queries * len(rows) // (4 * 10**6) + 1, 8))
        sums = np.sum(self.workers.map(over, parts), axis=0) / rows.weights[:n_queries].sum()
        if self.classes:
            return float(sums[0]), sums[1:]
        return 0.5 * float(np.log(sums[0] + 1e-20)), 0.5 * sums[1:] / (sums[0] + 1e-20)


def best_widths(error: LeaveOneOut, *, per_input: bool) -> Array:
    n_inputs, spread = error.rows.inputs.shape[1], np.log(error.rows.inputs.std(axis=0).max() or 1)
    grid = spread + np.log(3) * np.arange(-5, 3)
    errors = np.array([error(np.full(n_inputs, level), 500)[0] for level in grid])
    start = grid[errors < errors.min() + 1e-3].max()  # narrow widths all act as the nearest neighbour
    n_scored = max(error.rows.weights[: error.n_queries].sum() / error.rows.weights.min(), 1)

    def objective(levels: Array) -> tuple[float, Array]:
        """A prior draws the widths together, which matters on few rows."""
        value, gradient = error(np.broadcast_to(levels, n_inputs))
        apart = levels - levels.mean()
        return float(value + apart @ apart / n_scored), (
            gradient if per_input else gradient.sum(keepdims=True)
        ) + 2 * apart / n_scored

    size, options = n_inputs if per_input else 1, {"maxfun": 25, "ftol": 1e-4, "gtol": 1e-5}
    # Where the nearest neighbour decides there is no gradient, so widths for each input also start from wider ones.
    starts = (
        {start, max(start, grid[5])}
        if per_input and error.dtype == np.float64
        else {max(start, grid[3]) if per_input else start}
    )
    settings = {"jac": True, "method": "L-BFGS-B", "bounds": [(spread - 7, spread + 5)] * size, "options": options}
    found = min(
        (scipy.optimize.minimize(objective, np.full(size, level), **settings) for level in sorted(starts)),
        key=lambda run: run.fun,
    )
    return np.exp(np.broadcast_to(found.x, n_inputs))
