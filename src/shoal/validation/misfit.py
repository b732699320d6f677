"""How much of a model's error is structure that it missed, and not noise.

Noise is new in each row, and what the model missed is much the same in neighbouring rows. So half the squared
difference between neighbours, of their errors or of their targets, is at least the noise's variance. What the squared
errors have beyond that was missed.
"""

from dataclasses import replace

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.core.distances import nearest
from shoal.validation.cases import distinct_rows
from shoal.validation.errors import Errors
from shoal.validation.intervals import Intervals

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS, _MOST_INPUTS = 30, 3000, 40_000, 50
_MOST_QUERIES, _N_NEIGHBOURS, _LAGS = 600, 2, (1, 2, 3)
_PLAIN = 3.5  # standard errors
_MOST_GAIN = 2  # by extrapolating to a distance of 0


def with_misfit(intervals: Intervals, errors: Errors, extremes: Array) -> Intervals:
    """With the share of each output's noise that neighbouring rows plainly have in common."""
    (n_rows, n_inputs), n_outputs = errors.rows.inputs.shape, errors.residuals.shape[1]
    if n_rows < _FEWEST_ROWS or not n_inputs:
        return intervals
    most = int(np.clip(_MOST_CELLS // (min(n_inputs, _MOST_INPUTS) * n_outputs), 300, _MOST_ROWS))
    some = np.random.default_rng(0).permutation(n_rows)[:most]
    rows, variance = errors.rows[some], errors.model_variance[some]
    std = intervals.std(rows.inputs, rows.targets, variance)
    pairs = _Pairs(errors, some, intervals.plain_std(rows.targets, std, extremes))
    points = intervals.scaling.apply(np.hstack([rows.inputs, rows.targets]))[:, :n_inputs]
    if n_inputs > _MOST_INPUTS:
        points = points[:, np.argsort(-abs(points.T @ pairs.truth).max(axis=1))[:_MOST_INPUTS]]

    by_input = pairs.along(np.argsort(points.T, axis=1))
    shares, telling = by_input.max(axis=0), by_input.any(axis=1)
    # Among many inputs no rows are near, so those along which something was missed are tried by themselves.
    for own in (points, points[:, telling]) if 1 < telling.sum() < telling.size else (points,):
        shares = np.maximum(shares, pairs.nearest(own))
    if not shares.any():
        return intervals
    known = np.mean((intervals.std(rows.inputs, rows.targets, variance, noise=False) / (std + 1e-300)) ** 2, axis=0)
    missed = ((shares - known) / (1 - known + 1e-9)).clip(0, 1)
    return replace(intervals, missed=missed if intervals.missed is None else np.maximum(missed, intervals.missed))


class _Pairs:
    """Each method gives the share of the squared errors that was missed, for each output, or 0 if it may be chance."""

    def __init__(self, errors: Errors, some: Indices, std: Array) -> None:
        rows, residuals = errors.rows[some], errors.residuals[some]
        truth, unit = rows.targets - residuals, std.mean(axis=0) + 1e-300
        self.weights, self.std = rows.weights / rows.weights.mean(), std / unit + 1e-9
        self.truth = (truth - truth.mean(axis=0)) / unit
        # A fit to the median of skewed noise is off centre by right.
        standardized = np.nan_to_num(residuals / unit / self.std).clip(-1e6, 1e6)
        self.standardized = standardized - np.average(standardized, axis=0, weights=self.weights)
        self.copies = distinct_rows(np.hstack([rows.inputs, truth.astype(np.float32)]))[1]
        self.together = self.copies if errors.together is None else errors.together[some]

    def along(self, orders: Indices) -> Array:
        """Inputs × outputs, from the rows' order in each input."""
        first, second = np.hstack([orders[:, :-k] for k in _LAGS]), np.hstack([orders[:, k:] for k in _LAGS])
        one, other = self.standardized[first], self.standardized[second]
        return self._share(first, second, one * other, (one**2 + other**2) / 2)

    def nearest(self, points: Array) -> Array:
        found = nearest(points[:_MOST_QUERIES], points, 1 + _N_NEIGHBOURS, np.float32)
        own = np.arange(len(found))[:, None]
        first, second = np.divmod(np.unique(np.minimum(own, found) * len(points) + np.maximum(own, found)), len(points))
        errors, variance = self.standardized * self.std, self.std[first] ** 2 + self.std[second] ** 2
        squares = (errors[first] ** 2 + errors[second] ** 2) / variance
        # A model that follows its rows too closely has unlike errors in neighbours, whose targets are still alike.
        steps = np.array([(own[first] - own[second]) ** 2 / variance for own in (errors, self.truth)])
        plain = self._share(first, second, squares - steps, squares)
        # Neighbours differ by what lies between them too, so go on to a distance of 0 (the Gamma test).
        # The logarithm keeps a few lone rows from setting the slope.
        gaps = np.log1p((gaps := ((points[first] - points[second]) ** 2).sum(axis=1)) / (2 * gaps.mean() + 1e-300))
        leanings = 1 - (gaps - gaps.mean()) * gaps.mean() / (gaps.var() + 0.01 * gaps.mean() ** 2 + 1e-300)
        close = self._share(first, second, squares - leanings[:, None] * steps, squares, least=0)
        return close.clip(plain, _MOST_GAIN * plain).max(axis=0)

    def _share(self, first: Indices, second: Indices, gains: Array, squares: Array, least: float = _PLAIN) -> Array:
        """Copies of a row, and the rows of a subject or of a stretch of time, have noise in common too."""
        apart = (self.copies[first] != self.copies[second]) & (self.together[first] != self.together[second])
        weights = (self.weights[first] * self.weights[second] * apart)[..., None]
        total = (gains := weights * gains).sum(axis=-2)
        is_plain = total > least * np.sqrt((gains**2).sum(axis=-2))
        return is_plain * total / np.maximum((weights * squares).sum(axis=-2), abs(total) + 1e-300)
