"""Confidence bands for a model's mean answer over some rows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import ndtri, stdtrit

from shoal.common.arrays import Array
from shoal.common.errors import ShoalError
from shoal.ensemble.model import Model
from shoal.explain.covariance import Covariance
from shoal.explain.gradients import output_delta
from shoal.explain.subject import Subject
from shoal.training.networks import Networks
from shoal.validation.folds import N_FOLDS


def mean_and_reach(subject: Subject, parts: Sequence[Array], shares: Array, k: int, level: float) -> tuple[Array, Any]:
    """For each of these sets of inputs: output k's mean by the rows' `shares`, and its band's half-width or NaN."""
    model, own = subject.fitted.for_output(k)
    predictor, n_folds = model.predictor, model.predictor.log.n_folds

    def member_means(inputs: Array) -> Array:
        stack = predictor.member_predictions(inputs)
        if model.task.limits:  # they apply to the mixture, and each member is moved as far as that is
            whole = np.tensordot(predictor.shares, stack, 1)
            answers = (stack + model.task.finished(whole) - whole)[:, :, own]
        else:
            answers = model.task.finished(stack)[:, :, own]
        return (
            subject.in_own_units(np.repeat(answers.reshape(-1, 1), len(subject.outputs), axis=1))[:, k].reshape(
                answers.shape
            )
            @ shares
        )

    curves = np.array(list(map(member_means, parts))).T
    members: list[Any] = predictor.members
    doubts = [[one.variance_of_mean(part, shares) for part in parts] for one in members]
    solved, reach = np.array([each[0] is not None for each in doubts]), np.nan
    if solved.any() or n_folds:
        # The members' errors are taken to go together, so their reaches add up.
        reach = _fold_reach(curves[~solved], predictor.shares[~solved], n_folds, level) if n_folds else 0
        if solved.any():
            spread = predictor.shares[solved] @ np.sqrt([*compress(doubts, solved)])[:, :, own]
            slopes = (
                1
                if model.task.probabilities
                else [shares @ abs(output_delta(subject, part, k)[:, k]) for part in parts]
            )
            reach += spread * slopes * _posterior_reach(model, own, level)
    elif net := (one := members[0]).as_network():
        deltas = (output_delta(subject, part, k) * shares[:, None] for part in parts)
        reach = _reach(subject, net, map(one.weight_gradient, parts, deltas), level)
    return predictor.shares @ curves, reach


def _fold_reach(curves: Array, shares: Array, n_folds: int, level: float) -> Any:
    """By the jackknife: each fold's own committee has left out that fold's rows."""
    if not len(shares):
        return 0
    mix, all_folds = shares.reshape(-1, n_folds, 1), max(n_folds, N_FOLDS)
    of_folds = (mix * curves.reshape(len(mix), n_folds, -1)).sum(axis=0) * n_folds
    return of_folds.std(axis=0, ddof=1) * (all_folds - 1) / all_folds**0.5 * stdtrit(n_folds - 1, 0.5 + level / 2)


def _posterior_reach(model: Model, k: int, level: float) -> float:
    """In the posterior's standard deviations, as far as held-out errors have borne those out."""
    normal, intervals = float(ndtri(0.5 + level / 2)), model.intervals
    if not intervals or intervals.model_factors is None or any(intervals.stretches):
        return normal
    return float(max(intervals.multiplier(level)[k], normal) * np.sqrt(intervals.model_factors[k]))


def _reach(subject: Subject, net: Networks, gradients: Iterable[Array], level: float) -> Any:
    """By the delta method. An estimator that is given no targets has the posterior from its training."""
    if fit := _covariance(subject):
        slopes, covariance = np.array(list(gradients)), fit.laplace if fit.is_plain else fit.sandwich
        return np.sqrt(((slopes @ covariance) * slopes).sum(axis=1).clip(0)) * fit.reach(level)
    if subject.table_model or not (posterior := net.posterior):
        return np.nan
    slopes = np.array(list(gradients))[:, np.searchsorted(np.flatnonzero(net.trained), posterior.places)]
    return np.linalg.norm(slopes @ posterior.root.T, axis=1) * np.sqrt(posterior.dispersion) * ndtri(0.5 + level / 2)


_covariances: WeakKeyDictionary[Subject, Covariance | None] = WeakKeyDictionary()


def _covariance(subject: Subject) -> Covariance | None:
    """Of the first network, if it can be had. A report asks for it once for each profile."""
    if subject not in _covariances:
        sample = subject.sample(20_000)
        with suppress(ShoalError):
            _covariances[subject] = Covariance(sample, 0, len(sample.frame) / len(subject.frame), exact=False)
    return _covariances.get(subject)
