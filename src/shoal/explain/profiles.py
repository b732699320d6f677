"""How a model's answer moves with one column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.parameters import number, whole
from shoal.explain.bands import mean_and_reach
from shoal.explain.gradients import with_column
from shoal.explain.subject import Subject
from shoal.runtime.blas import one_blas_thread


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
        mean, reach = mean_and_reach(subject, np.split(inputs, len(grid)), shares, k, number("level", level, high=1))
    ends = subject.task.extremes
    low, high = np.sort(subject.in_own_units(ends)[:, k]) if np.isfinite(ends[:, k]).any() else ends[:, k]
    band = {"lower": (mean - reach).clip(low), "upper": (mean + reach).clip(None, high)}
    return pd.DataFrame({"value": grid, "mean": mean} | band)
