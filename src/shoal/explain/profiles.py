"""How a model's answer moves with one column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.parameters import number, whole
from shoal.explain.gradients import output_delta, with_column
from shoal.explain.inference import laplace_covariance
from shoal.explain.subject import Subject, mean_and_spread
from shoal.runtime.blas import one_blas_thread


def partial_dependence(
    model: Any,
    column: str | int,
    data: Any = None,
    y: Any = None,
    *,
    output: Any = None,
    points: int = 30,
    max_rows: int = 300,
) -> pd.DataFrame:
    """The `mean` answer over the rows, as `column` is set to each `value` in turn.

    `lower` and `upper` lie two standard deviations either side: over a committee's members, or for one network
    by Laplace's approximation, which needs its training rows with their targets. Otherwise they are NaN.
    """
    subject = Subject.of(model, data, y)
    sample = subject.sample(whole("max_rows", max_rows))
    return _profile(subject, subject.column(column), sample.frame, sample.weights, output, points)


def lek_profile(
    model: Any,
    column: str | int,
    data: Any = None,
    y: Any = None,
    *,
    output: Any = None,
    points: int = 30,
    quantiles: Sequence[float] = (0.2, 0.5, 0.8),
) -> pd.DataFrame:
    """Like `partial_dependence`, with all other numbers held at each `quantile` and categories at their commonest.

    Curves that are not parallel show an interaction.
    """
    subject = Subject.of(model, data, y)
    name, curves = subject.column(column), []
    for level in quantiles:
        held = subject.typical_row(1.0 if level == 1 else number("Each quantile", level, high=1, closed=True))
        curves.append(_profile(subject, name, held, np.ones(1), output, points).assign(quantile=level))
    return pd.concat(curves, ignore_index=True)


def grid_of(subject: Subject, name: str, points: int) -> Any:
    """A category's commonest levels, a few distinct numbers, or even steps across all but the extremes."""
    values = subject.frame[name].dropna()
    if not subject.is_continuous(name) or values.nunique() <= min(points, 10):
        counts = values.value_counts()
        return counts[counts > 0].index[:points].sort_values().array
    low, high = (
        values.quantile([0.01, 0.99]) if values.quantile(0.01) < values.quantile(0.99) else values.quantile([0, 1])
    )
    return pd.date_range(low, high, points).array if values.dtype.kind == "M" else np.linspace(low, high, points)


def _profile(subject: Subject, name: str, rows: pd.DataFrame, weights: Array, output: Any, points: int) -> pd.DataFrame:
    grid, k, shares = (
        grid_of(subject, name, whole("points", points, least=2)),
        subject.output(output),
        weights / weights.sum(),
    )
    repeated = rows.iloc[np.tile(np.arange(len(rows)), len(grid))]
    inputs = subject.encode(with_column(repeated, name, grid.repeat(len(rows))))
    with one_blas_thread():
        parts = np.split(inputs, len(grid))
        curves = np.array([subject.member_answers(part)[:, :, k] @ shares for part in parts]).T
        mean, spread = mean_and_spread(curves, subject.shares)
        if len(curves) == 1 and (covariance := laplace_covariance(subject)) is not None:
            network = subject.predictor.as_network()
            slopes = np.array(
                [network.weight_gradient(part, output_delta(subject, part, k) * shares[:, None]) for part in parts]
            )
            spread = np.sqrt(((slopes @ covariance) * slopes).sum(axis=1).clip(0))
    low, high = (0, 1) if subject.task.probabilities else (-np.inf, np.inf)
    return pd.DataFrame(
        {
            "value": grid,
            "mean": mean,
            "lower": (mean - 2 * spread).clip(low),
            "upper": (mean + 2 * spread).clip(None, high),
        }
    )
