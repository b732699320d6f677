"""What a small design leaves open between its levels.

No held-out run lies there. But other surfaces pass through the runs too: quadratics, and Gaussian processes from narrow
to wide. Weighted by their evidence, their distances from the model are the errors to expect of it between the runs
(Bayesian model averaging).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy

from shoal.common.arrays import Array
from shoal.core.distances import squared_distances
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.scaling import is_varied
from shoal.tasks.task import Task
from shoal.validation.cases import distinct_rows
from shoal.validation.errors import predict_with_variance
from shoal.validation.intervals import Intervals

_N_POINTS, _MOST_APART = 100, 6
_WIDTHS, _CURVATURES = (0.25, 0.5, 1, 2, 5), (0.01, 0.2, 1, 5)
_NOISES = 10.0 ** np.arange(-10, 1.1, 0.5)  # over the surface's variance
_QUADRATIC_ODDS = 1.5  # nats: a design is laid out where a quadratic is expected to do


def with_rivals(intervals: Intervals, predictor: Predictor, task: Task, rows: Rows) -> Intervals:
    """With the doubt that the rivals add between the `rows` of a design."""
    varied = is_varied(rows.inputs)
    if not varied.any() or task.has_offset or predictor.is_linear:
        return intervals
    rng, run = np.random.default_rng(0), distinct_rows(rows.inputs)[1]
    rows = replace(rows, targets=intervals.targets.apply(intervals.stretched(rows.targets)))
    runs = rows.pooled(run)
    pure = rows.weights @ (rows.targets - runs.targets[run]) ** 2
    corners = runs.inputs[rng.integers(len(runs), size=(_N_POINTS, 4))]
    points = np.where(varied, np.einsum("pc,pci->pi", rng.dirichlet(np.ones(4), _N_POINTS), corners), corners[:, 0])

    def scaled(answers: Array) -> Array:
        return intervals.targets.apply(intervals.stretched(task.finished(answers)))

    answers, variance = predict_with_variance(predictor, task.loss, points)
    own = scaled(answers)
    # Each input's effect, from moving it alone to another point's value.
    moved = np.where(np.eye(len(varied), dtype=bool)[:, None], np.roll(points, 1, axis=0), points)
    effects = (scaled(predictor.predict(moved.reshape(-1, len(varied)))).reshape(len(varied), *own.shape) - own).std(
        axis=1
    )
    effects /= (points.std(axis=0) + 1e-300)[:, None]
    centre, unit = runs.inputs.mean(axis=0), runs.inputs.std(axis=0) + 1e-300
    places, found = (np.vstack([runs.inputs, points]) - centre) / unit, []
    for k in np.array_split(np.arange(len(pure)), len(pure) if len(pure) <= _MOST_APART else 1):
        kernels = _kernels(places, len(runs), effects[:, k].mean(axis=1) * unit)
        own_runs = replace(runs, targets=runs.targets[:, k])
        rivals = [_rival(*kernel, own_runs, pure[k], len(rows), own[:, k]) for kernel in kernels]
        evidence, errors, noises = np.concatenate(rivals, axis=1)
        shares = scipy.special.softmax(evidence, axis=0)
        found.append([_covering(each, shares) for each in (errors, errors + noises)])
    # The intervals' multipliers allow for few runs, and these figures do so already.
    error, with_noise = np.hstack(found) * (2 / np.maximum(intervals.multiplier(0.95), 2)) ** 2
    total, doubt = (
        ((intervals.std(points, task.finished(answers), variance, noise=each) * intervals.targets.gain) ** 2).mean(0)
        for each in (True, False)
    )
    added = (with_noise - total).clip(0)
    missed = ((error - doubt - added) / (total - doubt + 1e-300)).clip(0, 1)
    return replace(intervals, between=np.array([added, doubt / 4]), missed=missed)


def _covering(variances: Array, shares: Array) -> Array:
    """The variance of a normal law with the 95% interval of this mixture of them. The mixture's own variance would
    follow a wild rival, however unlikely."""
    likely = shares.max(axis=1) > 1e-4
    logs, shares = np.log(variances[likely] + 1e-300), shares[likely]
    low, high = logs.min(axis=0), logs.max(axis=0)
    for _ in range(12):
        middle = (low + high) / 2
        is_short = (shares * scipy.special.ndtr(-1.96 * np.exp((middle - logs) / 2))).sum(axis=0) > 0.025
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return np.exp(high)


def _kernels(places: Array, n_runs: int, effects: Array) -> Iterator[tuple[Array, Array, float]]:
    """The covariances of all `places` with the runs, their variances, and the log prior odds.

    The inputs count alike, or as in the model. That choice has seen the runs, and pays a nat for each input.
    """
    for gains, odds in (np.ones(len(effects)), 0), (effects + 1e-9 * effects.max() + 1e-100, 1 - len(effects)):
        own = places * gains / np.linalg.norm(gains)
        products, lengths, squares = own @ own[:n_runs].T, (own**2).sum(axis=1), squared_distances(own, own[:n_runs])
        for each in _CURVATURES:
            yield products + each * products**2, lengths + each * lengths**2, odds + _QUADRATIC_ODDS
        for width in _WIDTHS:
            yield np.exp(-squares / (2 * width**2)), np.ones(len(own)), odds


def _rival(covariance: Array, variance: Array, odds: float, runs: Rows, pure: Array, n_rows: int, own: Array) -> Array:
    """The log evidence, the mean squared distance from the model's `own` answers, and the noise: each for noises ×
    outputs. The level is free, and `pure` is the sum of squares within runs."""
    n_runs, shares, root = len(runs), runs.weights / runs.weights.sum(), np.sqrt(runs.weights)
    means, level = covariance @ shares, shares @ runs.targets
    overall = shares @ means[:n_runs]
    centred = (covariance - means[:, None] - means[:n_runs] + overall) * root
    strengths, axes = np.linalg.eigh(root[:, None] * centred[:n_runs])
    noises, cross = _NOISES * max(strengths.mean(), 1e-100), centred[n_runs:] @ axes
    precisions = 1 / (strengths.clip(0) + noises[:, None])  # noises × axes, of which the level's has no strength
    along = axes.T @ (root[:, None] * (runs.targets - level))
    scales = (precisions @ along**2 + pure / noises[:, None]) / (n_rows - 1) + 1e-30
    volumes = (n_rows - n_runs - 1) * np.log(noises) - np.log(precisions).sum(axis=1)
    evidence = odds - ((n_rows - 1) * np.log(scales) + volumes[:, None]) / 2
    prior = np.mean(variance[n_runs:] - 2 * means[n_runs:]) + overall + noises / runs.weights.sum()
    left = (prior - precisions @ (cross**2).mean(axis=0)).clip(0)
    gaps = level + cross @ (precisions[..., None] * along) - own
    noise = scales * noises[:, None] * n_rows / runs.weights.sum()
    return np.array([evidence, scales * left[:, None] + (gaps**2).mean(axis=1), noise])
