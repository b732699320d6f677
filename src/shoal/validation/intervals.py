"""Prediction intervals: noise that varies with the inputs, plus the model's own uncertainty.

    variance = noise(x)² + model variance(x) + (growth × distance outside the training range)²

The logarithm of noise(x) is a smooth additive function of the inputs and the prediction, fitted to held-out
residuals, with the evidence shrinking it to a constant unless the data says otherwise. An interval is the
standard deviation times a quantile of the standardized residuals, so heavy tails are respected.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from shoal.common.arrays import Array
from shoal.core.losses import Loss
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling, weighted_quantile
from shoal.validation.held_out import OutOfFold
from shoal.validation.problem import Problem

_NORMAL_GRID = np.linspace(0, 5, 26)  # an interval's level, as the half-width a normal variable would need
_GROWTH = 0.25  # standard deviations of the target, per standard deviation of an input outside its range
_MOST_INPUTS = 50  # with more, the noise depends on the prediction alone

_SPREAD_SHARE = 1 / 8  # an average over eight folds' members is that much surer than one of them
# Much of a committee's error is shared by its members, and passes for noise in an observation's interval. For the
# mean's, the members' variance is multiplied by this: less than the jackknife's 7, since their random starts add to it.
_MEAN_SPREAD = 3.0
_CALIBRATION_ROWS = 10_000
_DRIFT_MARGIN = 1.3


@dataclass(frozen=True, eq=False)
class Errors:
    """A predictor's errors on rows that it had not seen, or an estimate of them. The targets are the predictions."""

    rows: Rows
    residuals: Array
    model_variance: Array  # the part of their square that the predictor accounts for itself
    held_out: bool = True  # False if they are only training errors
    own_noise: Array | None = None  # if the predictor accounts for all of their square: the variance that is noise

    @classmethod
    def left_out(cls, problem: Problem, answers: Array, variance: Array) -> "Errors":
        """From leave-one-out answers for the first of the problem's pooled rows."""
        rows, pool = problem.rows(), problem.cases.pools
        pool = np.arange(len(rows)) if pool is None else pool
        rows, pool = rows[pool < len(answers)], pool[pool < len(answers)]
        return cls(replace(rows, targets=answers[pool]), answers[pool] - rows.targets, variance[pool])

    @classmethod
    def of(
        cls, predictor: Predictor, loss: Loss, rows: Rows, held_out: Array, posterior: Array | None = None
    ) -> "Errors":
        """From predictions for `rows` by predictors like this one that were trained without them, and any posterior
        variance that those had there."""
        step = -(-len(rows) // _CALIBRATION_ROWS)
        rows, held_out = rows[::step], held_out[::step]
        fitted, variance = predict_with_variance(predictor, loss, rows.inputs, posterior=posterior is None)
        if posterior is not None or predictor.posterior_variance(rows.inputs[:1]) is None:
            # Members agree more on rows they were trained on than they will on new ones. The gap between
            # held-out and fitted predictions shows by how much.
            gap = np.abs(loss.residual(held_out, fitted)).mean(axis=0)
            spread = np.maximum(np.sqrt(variance).mean(axis=0), gap / 10) + 1e-300
            variance *= np.minimum(1 + (gap / spread) ** 2 * _SPREAD_SHARE, 4)
        errors = cls(Rows(rows.inputs, held_out, rows.weights), loss.residual(held_out, rows.targets), variance)
        if posterior is None:
            return errors
        return replace(errors, model_variance=variance + posterior[::step], own_noise=predictor.noise_variance)

    @classmethod
    def in_folds(cls, predictor: Predictor, loss: Loss, held: OutOfFold) -> "Errors":
        return cls.of(predictor, loss, held.rows, held.answers["model"], held.variance)


def predict_with_variance(
    predictor: Predictor, loss: Loss, inputs: Array, *, posterior: bool = True, of_mean: bool = False
) -> Any:
    """Predictions, and their variance from the members' disagreement and from the weights' posterior."""
    means, variances = [], []
    shares = predictor.shares * (_MEAN_SPREAD if of_mean and predictor.log.n_folds else _SPREAD_SHARE)
    for tile in predictor.tiles(inputs):
        stack = predictor.member_predictions(tile)
        means.append(loss.average(stack, predictor.shares))
        variances.append(np.tensordot(shares, loss.residual(stack, means[-1]) ** 2, 1))
    own = predictor.posterior_variance(inputs) if posterior else None
    return np.concatenate(means), np.concatenate(variances) + (0 if own is None else own)


@dataclass(frozen=True, eq=False)
class Intervals:
    """The coefficients and the growth are in the units of the scaled `targets`."""

    targets: Scaling
    scaling: Scaling  # of the inputs and scaled predictions side by side
    coefficients: Array  # outputs × features, of log noise(x)
    multipliers: Array  # outputs × levels of _NORMAL_GRID
    low: Array  # the range of the inputs
    high: Array
    growth: Array  # per output
    held_out: bool = True
    model_factors: Array | None = None  # per output, on the model's variance
    slack: float = 0.0  # the squared distance outside the range at which ordinary rows lie, if there are many inputs

    def std(self, inputs: Array, predictions: Array, model_variance: Array, *, noise: bool = True) -> Array:
        scaled = self.scaling.apply(np.hstack([inputs, self.targets.apply(predictions)]))
        n_inputs = len(self.low)
        log_noise = [
            _features(scaled[:, :n_inputs], scaled[:, n_inputs + k]) @ row for k, row in enumerate(self.coefficients)
        ]
        outside = (inputs - inputs.clip(self.low, self.high)) * self.scaling.gain[:n_inputs]
        excess = ((outside.clip(-1e100, 1e100) ** 2).sum(axis=1, keepdims=True) - self.slack).clip(0)
        own = model_variance * self.targets.gain**2 * (1 if self.model_factors is None else self.model_factors)
        variance = noise * np.exp(2 * np.array(log_noise).T) + own + excess * self.growth**2
        return np.sqrt(variance) * self.targets.unit

    def multiplier(self, level: float) -> Array:
        """The half-width, in standard deviations, that holds this share of the errors of each output."""
        normal = ndtri(0.5 + level / 2)
        return np.array([np.interp(normal, _NORMAL_GRID, row) for row in self.multipliers]) * max(1, normal / 5)


def calibrate(errors: Errors, training: Rows, *, linear: bool = False) -> Intervals:
    """Intervals that hold these errors, for a predictor that has learned from the `training` rows."""
    targets = standard_scaling(training.targets, training.weights, tame=False)
    inputs = errors.rows.inputs
    weights = errors.rows.weights
    residuals = np.nan_to_num(errors.residuals * targets.gain).clip(-1e100, 1e100)
    model_variance = np.nan_to_num(errors.model_variance * targets.gain**2)
    joint = np.hstack([inputs, targets.apply(errors.rows.targets)])
    scaling = standard_scaling(joint, weights, tame=True)
    scaled, n_inputs = scaling.apply(joint), inputs.shape[1]
    coefficients, multipliers, model_factors = [], [], np.ones(len(targets.unit))
    # A model that bends to its rows leaves errors that hang together: 15 runs give a quadratic 5 degrees of freedom.
    worth = 1.0 if errors.own_noise is None else 1 / 3
    for k, residual in enumerate(residuals.T):
        features = _features(scaled[:, :n_inputs], scaled[:, n_inputs + k])
        size = np.abs(residual) + 1e-15
        row = _fit_log_size(features, size, weights)
        shape = np.exp(2 * features @ row)
        if errors.own_noise is None:
            factor = _noise_factor(size**2 / shape, model_variance[:, k] / shape, weights)
        else:
            noise = errors.own_noise[k] * targets.gain[k] ** 2 / np.average(shape, weights=weights) + 1e-30
            noise = _borne_out_noise(size**2 / shape, noise, model_variance[:, k] / shape, weights)
            model_factors[k] = _model_factor(size**2 / (noise * shape + model_variance[:, k]), weights)
            model_variance[:, k] *= model_factors[k]
            factor = noise * model_factors[k]
        row[0] += 0.5 * np.log(factor)
        coefficients.append(row)
        multipliers.append(_multipliers(size / np.sqrt(factor * shape + model_variance[:, k]), weights, worth))
    limits = training.inputs.min(axis=0), training.inputs.max(axis=0)
    growth = targets.apply(training.targets).std(axis=0) * (0 if linear else _GROWTH)
    # Each input of a new row is outside with chance 2/n, and then by about half a standard deviation.
    slack = 2 * n_inputs / len(training) * 0.5**2 * 2
    fitted = np.array(coefficients), np.array(multipliers)
    return Intervals(targets, scaling, *fitted, *limits, growth, errors.held_out, model_factors, slack)


def _features(inputs: Array, prediction: Array) -> Array:
    """A constant, then a slope and a bump per column. All are bounded, so the noise is too."""
    inputs = inputs[:, : _MOST_INPUTS * (inputs.shape[1] <= _MOST_INPUTS)]
    slopes = np.tanh(0.5 * np.vstack([inputs.T, prediction, 2 * prediction + 2, 2 * prediction, 2 * prediction - 2]))
    return np.vstack([np.ones(len(prediction)), 2 * slopes, 2 * slopes * slopes - 0.5]).T


def _fit_log_size(features: Array, size: Array, weights: Array) -> Array:
    """A gamma regression of the errors' sizes with a log link and a ridge set by the evidence.

    Its Fisher matrix does not depend on the coefficients, so one eigendecomposition serves every step.
    """
    total = weights.sum()
    means = weights @ features[:, 1:] / total
    centred = features[:, 1:] - means
    strengths, axes = np.linalg.eigh((centred.T * weights) @ centred)
    centred, strengths = centred @ axes, np.maximum(strengths, 0)
    slopes, ridge = np.zeros(len(strengths)), 100.0
    for _ in range(12):
        ratio = size * np.exp(-centred @ slopes)
        excess = np.minimum(ratio * (total / (weights @ ratio)), 6) - 1
        excess -= weights @ excess / total
        slopes += 0.7 * ((weights * excess) @ centred - ridge * slopes) / (strengths + ridge)
        # Sizes of Gaussian errors have a squared coefficient of variation of π/2 − 1, and others more.
        dispersion = max(float(weights @ excess**2) / total, np.pi / 2 - 1)
        ridge = max(2 * dispersion * (strengths / (strengths + ridge)).sum() / (slopes @ slopes + 1e-12), 1.0)
    level = np.log(weights @ (size * np.exp(-centred @ slopes)) / total)
    return np.concatenate([[level - means @ axes @ slopes], axes @ slopes])


def _noise_factor(squares: Array, model_variance: Array, weights: Array) -> float:
    """The factor c for which squares / (c + model variance) averages 1, but at least a part of their mean."""
    factor = most = float(np.average(squares, weights=weights))
    for _ in range(8):
        factor = max(factor * float(weights @ (squares / (factor + model_variance))) / weights.sum(), 0.1 * most)
    return factor


def _borne_out_noise(squares: Array, noise: float, model_variance: Array, weights: Array) -> float:
    """The model's own, or more if the errors plainly do not shrink where it says that it is sure."""
    noises = noise + np.array([0, 0.1, 0.3, 1, 3]) * np.median(model_variance)
    variances = noises[:, None] + model_variance
    # Minus Laplace's log likelihood at its best scale, so that no one wild error decides.
    misfits = weights.sum() * np.log(np.sqrt(squares / variances) @ weights) + 0.5 * np.log(variances) @ weights
    return float(noises[(misfits + 4 * (noises > noise)).argmin()])


def _model_factor(ratios: Array, weights: Array) -> float:
    """The mean of the squared errors over the model's own variance. A few rows' worth of faith in the model keep a
    lucky draw from narrowing the intervals."""
    return float((weights @ ratios + 4) / (weights.sum() + 4))


def _multipliers(standardized: Array, weights: Array, worth: float) -> Array:
    """Quantiles of the standardized errors, giving way to Student's t where few errors lie beyond them.

    Each error is `worth` so much of an independent one.
    """
    levels, n_rows = 2 * ndtr(_NORMAL_GRID) - 1, weights.sum()
    order = np.argsort(standardized)
    observed = np.interp(levels * (n_rows + 1), np.cumsum(weights[order]), standardized[order])
    n_rows *= worth
    trust = (1 - levels) * n_rows / ((1 - levels) * n_rows + 3)
    assumed = stdtrit(max(n_rows - worth, min(weights.sum() - 1, 3), 1), ndtr(_NORMAL_GRID))
    return np.maximum.accumulate((trust * observed + (1 - trust) * assumed) * (levels > 0))


def held_out_coverage(predictor: Predictor, loss: Loss, held: OutOfFold) -> float:
    """The share of held-out rows inside 95% intervals that were sized on the other half of the folds."""
    rows, fold = held.rows, held.fold
    later, inside, total = fold >= np.unique(fold)[len(np.unique(fold)) // 2], 0.0, 0.0
    halves = [Errors.in_folds(predictor, loss, held[half]) for half in (later, ~later)]
    for sizing, tested in halves, halves[::-1]:
        intervals = calibrate(sizing, rows, linear=predictor.is_linear)
        std = intervals.std(tested.rows.inputs, tested.rows.targets, tested.model_variance)
        inside += float(
            tested.rows.weights @ (np.abs(tested.residuals) <= std * intervals.multiplier(0.95)).mean(axis=1)
        )
        total += float(tested.rows.weights.sum())
    return inside / total


@dataclass(frozen=True, eq=False)
class Drift:
    """What later rows add to the variance: a step at the last time, and then growth as in a random walk."""

    horizon: float  # the mean lead time of the rows that it was sized on
    spread: Array  # per output: the standard deviation that is added there

    @classmethod
    def of(cls, intervals: Intervals, later: Rows, residuals: Array, lead_times: Array) -> "Drift":
        """`later` has the predictions for rows that lay `lead_times` past their training rows."""
        inputs, unit = later.inputs.clip(intervals.low, intervals.high), cls(float(lead_times.mean()), np.ones(1))
        std = intervals.std(inputs, later.targets, 0 * later.targets)
        needed = np.sqrt(((residuals / intervals.multiplier(0.95)) ** 2 - std**2).clip(0) / unit.variance(lead_times))
        # A few stretches show only part of what time can bring.
        spread = _DRIFT_MARGIN * weighted_quantile(needed, later.weights, 0.95)
        return cls(unit.horizon, np.maximum(spread, 0.2 * np.median(std, axis=0)))

    def variance(self, lead_times: Array) -> Array:
        growth = np.where(lead_times > 0, 0.3 + 0.7 * np.minimum(lead_times / self.horizon, 1e6), 0)
        return growth[:, None] * self.spread**2
