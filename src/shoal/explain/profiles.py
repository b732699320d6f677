"""How a model's answer moves with one column."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from shoal.common.arrays import Array
from shoal.common.errors import ShoalError
from shoal.common.parameters import number, whole
from shoal.explain.covariance import Covariance
from shoal.explain.gradients import output_delta, with_column
from shoal.explain.subject import Subject
from shoal.runtime.blas import one_blas_thread
from shoal.training.networks import Networks
from shoal.validation.folds import N_FOLDS


def partial_dependence(
    model: Any,
    column: str | int,
    data: Any = None,
    y: Any = None,
    *,
    output: Any = None,
    points: int = 30,
    level: float = 0.95,
    max_rows: int = 300,
) -> pd.DataFrame:
    """The `mean` answer over the rows, as `column` is set to each `value` in turn.

    `lower` and `upper` are a confidence band at `level`: for the default committee by the jackknife over its folds, and
    for another network from the covariance of its weights, for which give the training rows with their targets.
    Otherwise they are NaN.
    """
    subject = Subject.of(model, data, y)
    sample = subject.sample(whole("max_rows", max_rows))
    return _profile(subject, subject.column(column), sample.frame, sample.weights, output, points, level)


def lek_profile(
    model: Any,
    column: str | int,
    data: Any = None,
    y: Any = None,
    *,
    output: Any = None,
    points: int = 30,
    level: float = 0.95,
    quantiles: Sequence[float] = (0.2, 0.5, 0.8),
) -> pd.DataFrame:
    """Like `partial_dependence`, with all other numbers held at each `quantile` and categories at their commonest.

    Curves that are not parallel show an interaction.
    """
    subject = Subject.of(model, data, y)
    name, curves = subject.column(column), []
    for quantile in quantiles:
        held = subject.typical_row(1.0 if quantile == 1 else number("Each quantile", quantile, high=1, closed=True))
        curves.append(_profile(subject, name, held, np.ones(1), output, points, level).assign(quantile=quantile))
    return pd.concat(curves, ignore_index=True)


def grid_of(subject: Subject, name: str, points: int) -> Any:
    """A category's commonest levels, a few distinct numbers, or even steps across all but the extremes."""
    values = subject.frame[name].dropna()
    if not subject.is_continuous(name) or values.nunique() <= min(points, 10):
        counts = values.value_counts()
        seen = counts.index[counts > 0]
        kept = seen[subject.model.encoding.keeps(name, seen)] if subject.table_model else seen
        return (kept if len(kept) else pd.Index(["(other)"]))[:points].sort_values().array
    low, high = (
        values.quantile([0.01, 0.99]) if values.quantile(0.01) < values.quantile(0.99) else values.quantile([0, 1])
    )
    if values.dtype.kind != "M":
        return np.linspace(low, high, points)
    step, week = (high - low) / (points - 1), pd.Timedelta(days=7)  # whole weeks keep the weekday and the hour fixed
    return (
        pd.date_range(low, periods=points, freq=step // week * week).array
        if step > 4 * week
        else pd.date_range(low, high, points).array
    )


def _profile(
    subject: Subject, name: str, rows: pd.DataFrame, weights: Array, output: Any, points: int, level: float
) -> pd.DataFrame:
    grid = grid_of(subject, name, whole("points", points, least=2))
    k, shares = subject.output(output), weights / weights.sum()
    repeated = rows.iloc[np.tile(np.arange(len(rows)), len(grid))]
    inputs = subject.encode(with_column(repeated, name, grid.repeat(len(rows))))
    with one_blas_thread():
        parts = np.split(inputs, len(grid))
        curves = np.array([subject.member_answers(part)[:, :, k] @ shares for part in parts]).T
        mean, reach, level = subject.shares @ curves, np.nan, number("level", level, high=1)
        if n_folds := subject.predictor.log.n_folds:
            # Each fold's own committee has left out an eighth of the rows.
            mix = subject.shares.reshape(-1, n_folds, 1)
            of_folds = (mix * curves.reshape(len(mix), n_folds, -1)).sum(axis=0) / mix.sum(axis=0)
            spread = np.sqrt(((of_folds - mean) ** 2).sum(axis=0) / (n_folds - 1) * (N_FOLDS - 1) ** 2 / N_FOLDS)
            reach = spread * stdtrit(n_folds - 1, 0.5 + level / 2)
        elif net := subject.predictor.member(0).as_network():
            deltas = (output_delta(subject, part, k) * shares[:, None] for part in parts)
            reach = _reach(subject, net, map(net.weight_gradient, parts, deltas), level)
    low, high = (0, 1) if subject.task.probabilities else (-np.inf, np.inf)
    band = {"lower": (mean - reach).clip(low), "upper": (mean + reach).clip(None, high)}
    return pd.DataFrame({"value": grid, "mean": mean} | band)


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
