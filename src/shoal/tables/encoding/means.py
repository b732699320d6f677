"""Coding a many-level column by the target's mean in each level, without leaking the target.

A training row must not see its own target in its inputs, so it gets the means of the other inner folds.
"""

from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array, Indices, Mask

_INNER_FOLDS = 5


def level_means(codes: Indices, n_levels: int, targets: Array, weights: Array) -> Array:
    """Levels × targets: each level's departure from the overall mean, shrunk as far as it may be noise.

    The shrinkage is that of a one-way random-effects model, with its variances found by moments.
    """
    weights = weights * (codes < n_levels)  # the code past the last is for levels too rare to keep, whose mean is 0
    n_levels += 1
    means, totals = np.zeros((n_levels, targets.shape[1])), np.bincount(codes, weights, n_levels)
    total, n_seen = totals.sum(), np.count_nonzero(totals)
    for k, target in enumerate(targets.T if n_seen > 1 else ()):
        centred = target - weights @ target / total
        sums = np.bincount(codes, weights * centred, n_levels)
        explained = float((sums**2 / np.maximum(totals, 1e-300)).sum())
        within = max(float(weights @ centred**2) - explained, 0) / max(total - n_seen, 1)
        between = (explained - (n_seen - 1) * within) / (total - totals @ totals / total)
        if between > 0:
            means[:, k] = sums / np.maximum(totals + within / between, 1e-300)
    return means


def as_given(inputs: Array, blocks: list[tuple[slice, Indices, int]]) -> Array:
    """With each row's levels in place of their means."""
    before, after = inputs[:, : blocks[0][0].start], inputs[:, blocks[-1][0].stop :]
    return np.column_stack([before, *(codes for _, codes, _ in blocks), after])


@dataclass(frozen=True, eq=False)
class MeanLearner:
    """The training rows' side of the mean codings: what is needed to learn them again inside a fold."""

    inputs: Array
    blocks: list[tuple[slice, Indices, int]]  # the columns to fill, each row's level, the number of levels
    targets: Array
    inner_fold: Indices

    @classmethod
    def of(
        cls, inputs: Array, blocks: list[tuple[slice, Indices, int]], targets: Array, units: Indices
    ) -> "MeanLearner":
        """Rows of one unit, such as copies of a row, share an inner fold."""
        return cls(inputs, blocks, targets, np.random.default_rng(0).permutation(units.max() + 1)[units] % _INNER_FOLDS)

    def __getitem__(self, rows: Indices) -> "MeanLearner":
        blocks = [(columns, codes[rows], n_levels) for columns, codes, n_levels in self.blocks]
        return MeanLearner(self.inputs[rows], blocks, self.targets[rows], self.inner_fold[rows])

    @property
    def marks(self) -> Indices:
        """What tells rows apart that have the same inputs now, but would not with means from other rows."""
        return np.column_stack([self.inner_fold, *(codes for _, codes, _ in self.blocks)])

    @property
    def as_given(self) -> Array:
        return as_given(self.inputs, self.blocks)

    def __call__(self, rows: Indices, counts: Array, training: Mask) -> Array:
        """The inputs of these rows, with means learned from the `training` ones among them alone."""
        inputs, targets, fold = self.inputs[rows], self.targets[rows], self.inner_fold[rows]
        parts = [
            (~training, training),
            *((training & (fold == k), training & (fold != k)) for k in range(_INNER_FOLDS)),
        ]
        for columns, all_codes, n_levels in self.blocks:
            codes = all_codes[rows]
            for wanted, source in parts:
                means = level_means(codes[source], n_levels, targets[source], counts[source])
                inputs[wanted, columns] = means[codes[wanted]]
        return inputs
