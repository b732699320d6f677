"""How a model's answer moves with one column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.parameters import number, whole
from shoal.explain.bands import Contrast, contrast_and_error
from shoal.explain.gradients import with_column
from shoal.explain.subject import Subject
from shoal.runtime.blas import one_blas_thread


def partial_dependence(
    model: Any,
    column: str | int | Sequence[str | int],
    data: Any = None,
    y: Any = None,
    *,
    output: Any = None,
    points: int = 30,
    level: float = 0.95,
    max_rows: int = 300,
) -> pd.DataFrame:
    """The `mean` answer over the rows, as `column` is set to each `value` in turn.

    For a list of two columns, the table has each pair of their values under their names. For classes, `output` names
    the one whose probability it is.

    `lower` and `upper` are a confidence band at `level`: for the default committee by the jackknife over its folds, and
    for another network from the covariance of its weights, for which give the training rows with their targets.
    Otherwise they are NaN.

    References
    ----------
    - Friedman (2001). Greedy function approximation: a gradient boosting machine. Annals of Statistics 29.
    """
    subject = Subject.of(model, data, y)
    sample = subject.sample(whole("max_rows", max_rows))
    names = [subject.column(each) for each in (column if isinstance(column, list | tuple) else [column])]  # type: ignore[arg-type]
    if len(names) not in (1, 2) or len(set(names)) < len(names):
        raise ParameterError(f"A profile is of one column or of two different ones, not {column!r}.")
    sample = sample.sample(max(max_rows // 5, 1)) if names[1:] else sample
    return _profile(subject, names, sample.frame, sample.weights, output, points, level)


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

    References
    ----------
    - Lek, Delacoste, Baran, Dimopoulos, Lauga and Aulagnier (1996). Application of neural networks to modelling
      nonlinear relationships in ecology. Ecological Modelling 90.
    """
    subject = Subject.of(model, data, y)
    name, curves = subject.column(column), []
    for quantile in quantiles:
        held = subject.typical_row(1.0 if quantile == 1 else number("Each quantile", quantile, high=1, closed=True))
        curves.append(_profile(subject, [name], held, np.ones(1), output, points, level).assign(quantile=quantile))
    return pd.concat(curves, ignore_index=True)


def grid_of(subject: Subject, name: str, points: int) -> Any:
    """A category's commonest levels, a number's two values, or even steps across all but its extremes."""
    values = subject.frame[name].dropna()
    if not subject.is_continuous(name) or values.nunique() <= 2:
        counts = values.value_counts()
        seen = counts.index[counts > 0]
        kept = seen[subject.model.encoding.keeps(name, seen)] if subject.table_model else seen
        return (kept if len(kept) else pd.Index(["(other)"]))[:points].sort_values().array
    has_extremes = values.nunique() > 10 and values.quantile(0.01) < values.quantile(0.99)
    low, high = values.quantile([0.01, 0.99] if has_extremes else [0, 1])
    if values.dtype.kind != "M":
        return np.linspace(low, high, points)
    step, week = (high - low) / (points - 1), pd.Timedelta(days=7)  # whole weeks keep the weekday and the hour fixed
    return (
        pd.date_range(low, periods=points, freq=step // week * week).array
        if step > 4 * week
        else pd.date_range(low, high, points).array
    )


def _profile(
    subject: Subject, names: list[str], rows: pd.DataFrame, weights: Array, output: Any, points: int, level: float
) -> pd.DataFrame:
    grids = [grid_of(subject, name, whole("points", points, least=2)) for name in names]
    places = np.indices(list(map(len, grids))).reshape(len(grids), -1)
    k, shares, level = subject.output(output), weights / weights.sum(), number("level", level, high=1)
    repeated = rows.iloc[np.tile(np.arange(len(rows)), places.shape[1])]
    for name, grid, own in zip(names, grids, places, strict=True):
        repeated = with_column(repeated, name, grid[own].repeat(len(rows)))
    with one_blas_thread():
        parts = np.split(subject.encode(repeated), places.shape[1])
        found = [contrast_and_error(subject, Contrast(part, shares), k) for part in parts]
    mean, reach = np.array([(estimate, doubt.reach(level)) for estimate, doubt in found]).T
    ends = subject.task.extremes
    low, high = np.sort(subject.in_own_units(ends)[:, k]) if np.isfinite(ends[:, k]).any() else ends[:, k]
    figures = {"mean": mean, "lower": (mean - reach).clip(low), "upper": (mean + reach).clip(None, high)}
    figures |= {"output": np.repeat(subject.outputs[k], len(mean))} if subject.task.probabilities else {}
    labels = [f"{name}_" if name in figures else name for name in names] if names[1:] else ["value"]
    return pd.DataFrame({label: grid[own] for label, grid, own in zip(labels, grids, places, strict=True)} | figures)
