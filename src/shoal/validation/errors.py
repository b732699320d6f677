"""A predictor's errors on held-out rows, and the part of them that it knows of."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.core.graph import Node, constant, join
from shoal.core.losses import Loss
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.validation.held_out import OutOfFold
from shoal.validation.problem import Problem

_SPREAD_SHARE = 1 / 8  # an average over eight folds' members is that much surer than one of them
# Much of a committee's error is shared by its members, and passes for noise in an observation's interval. For the
# mean's, the members' variance gets this share of the jackknife's factor, since their random starts add to it.
_MEAN_SPREAD = 3 / 7
_CALIBRATION_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Errors:
    """A predictor's errors on rows that it had not seen, or an estimate of them. The targets are the predictions."""

    rows: Rows
    residuals: Array
    model_variance: Array  # the part of their square that the predictor accounts for itself
    held_out: bool = True  # False if they are only training errors
    own_noise: Array | None = None  # if the predictor accounts for all of their square: the variance that is noise
    together: Indices | None = None  # a number for the rows that were held out together

    @classmethod
    def left_out(cls, problem: Problem, answers: Array, variance: Array) -> "Errors":
        """From leave-one-out answers for the first of the problem's pooled rows."""
        rows, pool = problem.rows(), problem.cases.pools
        pool = np.arange(len(rows)) if pool is None else pool
        scored, groups = pool < len(answers), problem.cases.groups
        rows, pool = rows[scored], pool[scored]
        errors = cls(replace(rows, targets=answers[pool]), answers[pool] - rows.targets, variance[pool])
        return replace(errors, together=None if groups is None else groups[scored])

    @classmethod
    def of(
        cls, predictor: Predictor, loss: Loss, rows: Rows, held_out: Array, posterior: Array | None = None
    ) -> "Errors":
        """From predictions for `rows` by predictors like this one that were trained without them, and any posterior
        variance that those had there."""
        step = _step(len(rows))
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
    def in_folds(cls, predictor: Predictor, loss: Loss, held: OutOfFold, subjects: Indices | None = None) -> "Errors":
        """With the subject of each row of the table, if subjects were held out whole."""
        rows = replace(held.rows, weights=held.parts.counts) if loss.weighs_trials else held.rows
        posterior = held.variance
        if posterior is not None and held.parts.is_sparing and predictor.noise_variance is not None:
            # It has the folds' noise in it. Their kernels may call noise what this one calls fine detail.
            posterior = (posterior - predictor.noise_variance).clip(0.01 * posterior)
        errors = cls.of(predictor, loss, rows, held.answers["model"], posterior)
        errors = replace(errors, together=held.fold[:: (step := _step(len(rows)))])
        return errors if subjects is None else errors._discounted(subjects[held.parts.source[::step]])

    def _discounted(self, subjects: Indices) -> "Errors":
        """Weights over the design effect, or subjects' offsets would pass for a pattern in the size of the noise."""
        terms = np.nan_to_num(self.residuals).clip(-1e100, 1e100) * self.rows.weights[:, None]
        effects = [(np.bincount(subjects, own) ** 2).sum() / (own @ own + 1e-300) for own in terms.T]
        return replace(self, rows=replace(self.rows, weights=self.rows.weights / max(np.mean(effects), 1)))


def _step(n_rows: int) -> int:
    return -(-n_rows // _CALIBRATION_ROWS)


def predict_with_variance(
    predictor: Predictor, loss: Loss, inputs: Array, *, posterior: bool = True, of_mean: bool = False
) -> Any:
    """Predictions, and their variance from the members' disagreement and from the weights' posterior."""
    means, variances = [], []
    log = predictor.log
    shares = predictor.shares * (_MEAN_SPREAD * (log.all_folds - 1) if of_mean and log.n_folds else _SPREAD_SHARE)
    for tile in predictor.tiles(inputs):
        stack = predictor.member_predictions(tile)
        means.append(loss.average(stack, predictor.shares))
        variances.append(np.tensordot(shares, loss.residual(stack, means[-1]) ** 2, 1))
    own = predictor.posterior_variance(inputs) if posterior else None
    return np.concatenate(means), np.concatenate(variances) + (0 if own is None else own)


def graph_with_variance(predictor: Predictor, loss: Loss, x: Node) -> Any:
    """`predict_with_variance` as graphs. None if the posterior has no graph."""
    mean, own = predictor.graph(x), predictor.variance_graph(x)
    if own is None and predictor.posterior_variance(np.zeros((1, x.size))) is not None:
        return None
    variance = constant(np.zeros(mean.size) if own is None else own)
    if len(predictor.shares) == 1:
        return mean, variance
    members = predictor.member_graphs(x)
    squares = loss.residual(join(members), mean[np.tile(np.arange(mean.size), len(members))]) ** 2
    return mean, variance + squares @ np.kron(predictor.shares[:, None] * _SPREAD_SHARE, np.eye(mean.size))
