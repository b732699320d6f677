"""Prediction intervals: noise that varies with the inputs, plus the model's own uncertainty.

    variance = noise(x)² + model variance(x) + (growth × distance from the training rows)²

A quantile is the prediction plus the standard deviation times a quantile of the standardized residuals, so heavy tails
and skew are respected. For a target with limits, all this may take place on a stretched scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
import scipy

from shoal.common.arrays import Array
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling, weighted_quantile
from shoal.tasks.task import Task
from shoal.validation import tails
from shoal.validation.errors import Errors
from shoal.validation.held_out import OutOfFold
from shoal.validation.noise import fit_noise, noise_features
from shoal.validation.stretch import Stretch, stretches_for

_GROWTH = 0.25  # standard deviations of the target, per standard deviation of an input outside its range
_DRIFT_MARGIN = 1.3
_JUDGED_LEVELS = np.array([0.025, 0.1, 0.9, 0.975])
_FEWEST_TO_STRETCH = 40
_PAST_THE_LIMIT = 0.5  # standard deviations


@dataclass(frozen=True, eq=False)
class Intervals:
    """The coefficients, the growth and the knots are in the units of the scaled `targets`, after any stretch."""

    targets: Scaling
    scaling: Scaling  # of the inputs and scaled predictions side by side
    coefficients: Array  # outputs × features, of log noise(x)
    multipliers: Array  # outputs × levels of NORMAL_GRID
    low: Array  # the range of the inputs
    high: Array
    growth: Array  # per output
    held_out: bool = True
    model_factors: Array | None = None  # per output, on the model's variance
    slack: float = 0.0  # the squared distance outside the range at which ordinary rows lie, if there are many inputs
    stretches: tuple[Stretch | None, ...] = ()  # per output
    skews: tuple[Array | None, ...] = ()  # per output, a row for each knot: the prediction, then signed quantiles
    missed: Array | None = None  # per output, the share of noise(x)² that is the model's misfit, and so the mean's
    # 2 × outputs, for a design: a further variance, and the model's own below which that fades, as at an exact run.
    between: Array | None = None

    def stretched(self, values: Array) -> Array:
        return _stretched(self.stretches, values)

    def std(
        self, inputs: Array, predictions: Array, variance: Array, *, added: Any = 0, stray: Any = 0, noise: bool = True
    ) -> Array:
        """On the stretched scale, which is that of the `added` variance too. `variance` is the model's, and `stray`
        a further distance from the training rows. Without `noise`, it is that of the mean response."""
        variance = _stretched_variance(self.stretches, predictions, variance) + added
        scaled = self.scaling.apply(np.hstack([inputs, self.targets.apply(self.stretched(predictions))]))
        n_inputs = len(self.low)
        is_level = not self.coefficients[:, 1:].any()
        log_noise = [
            noise_features(scaled[:, :n_inputs], scaled[:, n_inputs + k]) @ row if not is_level else row[:1]
            for k, row in enumerate(self.coefficients)
        ]
        outside = (inputs - inputs.clip(self.low, self.high)) * self.scaling.gain[:n_inputs]
        excess = ((outside.clip(-1e100, 1e100) ** 2).sum(axis=1, keepdims=True) - self.slack).clip(0) + stray**2
        own = variance * self.targets.gain**2 * (1 if self.model_factors is None else self.model_factors)
        if self.between is not None:
            own = own + self.between[0] * np.minimum((own + 1e-20) * (1 / (self.between[1] + 1e-20)), 1)
        share = 1 if noise else 0 if self.missed is None else self.missed
        variance = share * np.exp(2 * np.column_stack(log_noise)) + own + excess * self.growth**2
        return np.sqrt(variance) * self.targets.unit

    def levelled(self, predictions: Array, truth: Array) -> "Intervals":
        """With one size of noise for all rows and no skew, sized on these rows. Its graph is much smaller."""
        sizes = abs(self.stretched(truth) - self.stretched(predictions)) * self.targets.gain + 1e-15
        noise, coefficients = np.sqrt((sizes**2).mean(axis=0)), np.zeros(self.coefficients.shape)
        coefficients[:, 0] = np.log(noise)
        multipliers = np.array([tails.multipliers(own, np.ones(len(own)), 1) for own in (sizes / noise).T])
        return replace(self, coefficients=coefficients, multipliers=multipliers, skews=())

    def multiplier(self, level: float) -> Array:
        """The half-width, in standard deviations, that holds this share of the errors of each output."""
        return self._symmetric(_normal_scores(np.array([0.5 + level / 2])))[:, 0]

    def _symmetric(self, normal: Array) -> Array:
        """Outputs × levels."""
        sizes = np.array([np.interp(abs(normal), tails.NORMAL_GRID, row) for row in self.multipliers])
        return sizes * np.sign(normal) * np.maximum(1, abs(normal) / 5)

    def quantiles(self, predictions: Array, std: Array, levels: Array) -> Array:
        """Rows × outputs × levels, of a new observation."""
        return np.stack(self.quantiles_by_output(predictions, std, levels), axis=1)

    def quantiles_by_output(self, predictions: Any, std: Any, levels: Array) -> list[Any]:
        """Each is rows × levels, as an array or a graph."""
        normal, centres, found = _normal_scores(levels), self.stretched(predictions), []
        for k, steps in enumerate(self._symmetric(normal)):
            if self.skews and (table := self.skews[k]) is not None:
                at_knots = np.array([np.interp(normal, tails.SIGNED_GRID, row) for row in table[:, 1:]])
                scaled = self.targets.apply(centres)[:, k]
                steps = np.column_stack([np.interp(scaled, table[:, 0], own) for own in at_knots.T])
            values, stretch = centres[:, [k]] + steps * std[:, [k]], self.stretches and self.stretches[k]
            found.append(stretch.invert(values, centres[:, [k]]) if stretch else values)
        return found

    def mean_quantiles(self, predictions: Array, std: Array, doubt: Array, levels: Array) -> Array:
        """Of the mean response, whose standard deviation is `doubt`. It is never less sure than an observation."""
        steps = abs(self._symmetric(normal := _normal_scores(levels)))
        reach = np.minimum(doubt[..., None] * np.maximum(steps, abs(normal)), std[..., None] * steps)
        return self._unstretched(self.stretched(predictions), reach * np.sign(normal))

    def _unstretched(self, centres: Array, moves: Array) -> Array:
        values = centres[..., None] + moves
        for k, stretch in enumerate(self.stretches):
            if stretch:
                values[:, k] = stretch.invert(values[:, k], centres[:, [k]])
        return values

    def plain_std(self, predictions: Array, std: Array, extremes: Array) -> Array:
        """In the targets' units: the root mean square distance of an observation from the prediction."""
        if not any(self.stretches):
            return std
        normal = np.linspace(-3.4, 3.4, 18)
        values, shares = self.quantiles(predictions, std, scipy.special.ndtr(normal)), np.exp(-(normal**2) / 2)
        squares = (values.clip(*extremes[..., None]) - predictions[..., None]) ** 2 @ shares / shares.sum()
        return np.where([each is not None for each in self.stretches], np.sqrt(squares), std)


def _normal_scores(levels: Array) -> Array:
    """Without SciPy, which takes longer to import than a small table takes to predict."""
    return np.array([NormalDist().inv_cdf(level) for level in levels.clip(1e-300, 1 - 2**-53)])


def _stretched(stretches: Sequence[Stretch | None], values: Array) -> Array:
    if not any(stretches):
        return values
    return np.column_stack([own if s is None else s.apply(own) for s, own in zip(stretches, values.T, strict=True)])


def _stretched_variance(stretches: Sequence[Stretch | None], predictions: Array, variance: Array) -> Array:
    if not any(stretches):
        return variance
    triples = zip(stretches, predictions.T, variance.T, strict=True)
    return np.column_stack([own if s is None else s.spread(at, np.sqrt(own)) ** 2 for s, at, own in triples])


def calibrate(
    errors: Errors, training: Rows, task: Task, *, linear: bool = False, like: Intervals | None = None
) -> Intervals:
    """Intervals that hold these errors, for a predictor that has learned from the `training` rows.

    Each target gets the stretch that another's intervals have if they are to be `like` those, and else its best.
    """
    answers, (low, high) = task.finished(errors.rows.targets), task.extremes
    residuals = errors.residuals + (answers - errors.rows.targets)
    errors = replace(errors, rows=replace(errors.rows, targets=answers), residuals=residuals)

    def fitted(stretches: Sequence[Stretch | None]) -> Intervals:
        return _fitted(errors, training, tuple(stretches), task.extremes, linear)

    if like or len(answers) < _FEWEST_TO_STRETCH:
        return fitted(like.stretches if like else ())
    options = [stretches_for(*each) for each in zip(training.targets.T, low, high, strict=True)]
    numbers = range(max(map(len, options)))
    trials = [fitted(()), *(fitted([own[n] if own else None for own in options]) for n in numbers)]
    best = _best(trials, errors, task.extremes) if numbers else [0]
    if len(set(best)) == 1:
        return trials[best[0]]
    return fitted([own[n - 1] if own and n else None for own, n in zip(options, best, strict=True)])


def _best(trials: list[Intervals], errors: Errors, extremes: Array) -> list[int]:
    """For each output, the trial whose quantiles have the least pinball loss. The first wins unless plainly beaten."""
    rows, truth = errors.rows, (errors.rows.targets - errors.residuals)[..., None]
    stds = (each.std(rows.inputs, rows.targets, errors.model_variance) for each in trials)
    quantiles = np.array([t.quantiles(rows.targets, std, _JUDGED_LEVELS) for t, std in zip(trials, stds, strict=True)])
    quantiles = quantiles.clip(*extremes[..., None])
    losses = ((truth - quantiles) * (_JUDGED_LEVELS - (truth < quantiles))).sum(axis=-1)
    # Relative to each row's width, so that the rows with the largest targets do not decide.
    widths = np.ptp(quantiles, axis=-1).mean(axis=0)
    losses /= widths + np.quantile(widths, 0.1, axis=0) + 1e-9 * widths.mean(axis=0) + 1e-300
    gains = (losses[0] - losses) * rows.weights[:, None]
    return list((gains.sum(axis=1) - 0.5 * np.sqrt((gains**2).sum(axis=1))).argmax(axis=0))


def _fitted(
    errors: Errors, training: Rows, stretches: tuple[Stretch | None, ...], extremes: Array, linear: bool
) -> Intervals:
    inputs, answers, weights = errors.rows.inputs, errors.rows.targets, errors.rows.weights
    truth = answers - errors.residuals
    known, centres = _stretched(stretches, training.targets), _stretched(stretches, answers)
    targets = standard_scaling(known, training.weights, tame=False)
    excess = _stretched(stretches, truth.clip(*extremes)) - centres if any(stretches) else -errors.residuals
    excess = np.nan_to_num(excess * targets.gain).clip(-1e100, 1e100)
    variance = np.nan_to_num(_stretched_variance(stretches, answers, errors.model_variance) * targets.gain**2)
    joint = np.hstack([inputs, targets.apply(centres)])
    scaling = standard_scaling(joint, weights, tame=True)
    scaled, n_inputs, found = scaling.apply(joint), inputs.shape[1], []
    # A model that bends to its rows leaves errors that hang together: 15 runs give a quadratic 5 degrees of freedom.
    worth = 1.0 if errors.own_noise is None else 1 / 3
    # A target at a limit would have gone further if it could.
    rounding = 1e-12 * np.ptp(truth, axis=0)
    pushed = _PAST_THE_LIMIT * (1.0 * (truth >= extremes[1] - rounding) - (truth <= extremes[0] + rounding))
    for k, own in enumerate(excess.T):
        features, is_stretched = (
            noise_features(scaled[:, :n_inputs], scaled[:, n_inputs + k]),
            stretches and stretches[k],
        )
        noise = None if errors.own_noise is None or is_stretched else errors.own_noise[k] * targets.gain[k] ** 2
        row, factor = fit_noise(features, size := abs(own) + 1e-15, variance[:, k], weights, noise)
        std = np.sqrt(np.exp(2 * features @ row) + factor * variance[:, k])
        skew = _skew(own / std, pushed[:, k], joint[:, n_inputs + k], weights, worth, always=bool(is_stretched))
        found.append((row, tails.multipliers(size / std, weights, worth), factor, skew))
    coefficients, multipliers, factors, skews = zip(*found, strict=True)
    limits = training.inputs.min(axis=0), training.inputs.max(axis=0)
    growth = targets.apply(known).std(axis=0) * (0 if linear else _GROWTH)
    # Each input of a new row is outside with chance 2/n, and then by about half a standard deviation.
    slack = 2 * n_inputs / len(training) * 0.5**2 * 2
    arrays = np.array(coefficients), np.array(multipliers), *limits, growth
    return Intervals(targets, scaling, *arrays, errors.held_out, np.array(factors), slack, stretches, skews)


def _skew(standardized: Array, pushed: Array, predictions: Array, weights: Array, worth: float, *, always: bool) -> Any:
    knots = np.unique(tails.knots_of(predictions, weights))
    shares = tails.knot_shares(predictions, knots)
    if not (always or tails.is_lopsided(standardized, weights, shares)):
        return None
    return np.column_stack([knots, tails.signed_quantiles(standardized + pushed, weights, shares, worth)])


def held_out_coverage(predictor: Predictor, task: Task, held: OutOfFold) -> float:
    """The share of held-out rows inside 95% intervals that were sized on the other half of the folds."""
    later, inside, total = held.fold >= np.unique(held.fold)[len(np.unique(held.fold)) // 2], 0.0, 0.0
    halves = [Errors.in_folds(predictor, task.loss, held[half]) for half in (later, ~later)]
    for sizing, tested in halves, halves[::-1]:
        intervals, rows = calibrate(sizing, held.rows, task, linear=predictor.is_linear), tested.rows
        std = intervals.std(rows.inputs, rows.targets, tested.model_variance)
        low, high = intervals.quantiles(rows.targets, std, np.array([0.025, 0.975])).transpose(2, 0, 1)
        truth = rows.targets - tested.residuals
        inside += float(rows.weights @ ((low <= truth) & (truth <= high)).mean(axis=1))
        total += float(rows.weights.sum())
    return inside / total


@dataclass(frozen=True, eq=False)
class Drift:
    """What later rows add to the variance: a step at the last time, and then growth as in a random walk."""

    horizon: float  # the mean lead time of the rows that it was sized on
    spread: Array  # per output: the standard deviation that is added there, on the intervals' stretched scale

    @classmethod
    def of(cls, intervals: Intervals, later: Rows, residuals: Array, lead_times: Array) -> "Drift":
        """`later` has the predictions for rows that lay `lead_times` past their training rows."""
        inputs, unit = later.inputs.clip(intervals.low, intervals.high), cls(float(lead_times.mean()), np.ones(1))
        std = intervals.std(inputs, later.targets, 0 * later.targets)
        if any(intervals.stretches):
            residuals = intervals.stretched(later.targets) - intervals.stretched(later.targets - residuals)
        needed = np.sqrt(((residuals / intervals.multiplier(0.95)) ** 2 - std**2).clip(0) / unit.variance(lead_times))
        # A few stretches show only part of what time can bring.
        spread = _DRIFT_MARGIN * weighted_quantile(needed, later.weights, 0.95)
        return cls(unit.horizon, np.maximum(spread, 0.2 * np.median(std, axis=0)))

    def variance(self, lead_times: Array) -> Array:
        growth = np.where(lead_times > 0, 0.3 + 0.7 * np.minimum(lead_times / self.horizon, 1e6), 0)
        return np.column_stack([growth]) * self.spread**2
