"""Why a row got its answer: Shapley values of the original columns."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ShoalWarning
from shoal.common.parameters import whole
from shoal.explain.subject import Subject
from shoal.runtime.blas import one_blas_thread

_BATCH_CELLS, _USUAL_STEPS, _FEW_ROWS = 500_000, 6400, 50


def contributions(
    model: Any, data: Any = None, *, background: Any = None, output: Any = None, n_orders: int | None = None
) -> pd.DataFrame:
    """For each row: each column's Shapley value, and the `baseline`. They add up to the prediction or probability.

    The baseline is the mean answer for the background rows, whose values stand in for a column that is left out. Each
    of those is turned into the row one column at a time, in a random order and in its reverse. That is exact for
    effects of single columns and of pairs.

    Parameters
    ----------
    background : path, frame or array, optional
        By default the training rows, or else the given ones.
    output
        A target or class; by default the first target, or the last class.
    n_orders : int, optional
        How many pairs of orders are averaged, and so the most background rows. By default 200 to 400, and fewer
        with over eight columns.

    References
    ----------
    - Štrumbelj and Kononenko (2014). Explaining prediction models and individual predictions with feature
      contributions. Knowledge and Information Systems 41.
    """
    subject = Subject.of(model, data, with_gaps=True)
    frame, k = subject.frame, subject.output(output)
    usual = Subject.of(model, background)
    if usual.rows is None:
        usual, words = subject, "Contributions are relative to other rows, and this model holds none."
        if len(frame) < 2:
            raise DataError(f"{words} Give the training rows as background.")
        if len(frame) < _FEW_ROWS:
            remedy = f"So they are relative to these {len(frame)}. For the usual ones, give those as background."
            warnings.warn(f"{words} {remedy}", ShoalWarning, stacklevel=2)
    n_columns, rng = len(subject.columns), np.random.default_rng(0)
    n_orders = whole(
        "n_orders", n_orders or min(max(_USUAL_STEPS // (2 * n_columns), 8), max(len(usual.frame), 200), 400)
    )
    with one_blas_thread():
        rows, shares = _background(usual, k, n_orders, rng)
        both = replace(subject, rows=pd.concat([usual.frame.iloc[rows], frame]), known=None)
        ranks = _orders(len(rows), min(len(usual.frame), len(rows)), n_columns, rng)
        starts = both.answers(both.inputs)[:, k]
        baselines, ends = np.tile(starts[: len(rows)], 2), starts[len(rows) :]
        # Walk w has taken the row's value in each column whose rank is below the step.
        taken = ranks[:, None] < np.arange(1, n_columns)[:, None]
        others = np.tile(np.arange(len(rows)), 2)[:, None, None]
        values = np.empty((len(frame), n_columns))
        for part in np.array_split(np.arange(len(frame)), min(taken.size * len(frame) // _BATCH_CELLS + 1, len(frame))):
            sources = np.where(taken, len(rows) + part[:, None, None, None], others).reshape(-1, n_columns)
            path = np.empty((len(part), len(ranks), n_columns + 1))
            path[..., 0], path[..., -1] = baselines, ends[part, None]
            path[..., 1:-1] = _answers(both, sources, k).reshape(len(part), len(ranks), -1)
            values[part] = np.tile(shares, 2) / 2 @ np.take_along_axis(np.diff(path), ranks[None], axis=2)
    values[abs(values) < 1e-12 * abs(starts).max()] = 0
    table = pd.DataFrame(values, frame.index, list(subject.columns))
    return table.assign(**{"baseline_" if "baseline" in table else "baseline": shares @ starts[: len(rows)]})


def _answers(subject: Subject, sources: Indices, k: int) -> Array:
    parts = np.array_split(sources, sources.size // (4 * _BATCH_CELLS) + 1)
    return (
        np.concatenate([subject.answers(subject.mixed(part))[:, k] for part in parts]) if len(sources) else np.zeros(0)
    )


def _background(usual: Subject, k: int, n_orders: int, rng: np.random.Generator) -> tuple[Indices, Array]:
    """A row for each pair of orders, with its share. Of too many, rows are taken evenly along their answers."""
    n_rows, shares = len(usual.frame), usual.weights / usual.weights.sum()
    if n_rows <= n_orders:
        return np.tile(np.arange(n_rows), n_orders // n_rows), np.tile(shares, n_orders // n_rows) / (
            n_orders // n_rows
        )
    some = np.sort(rng.permutation(n_rows)[: 20 * n_orders])
    order = some[np.argsort(usual.answers(usual[some].inputs)[:, k], kind="stable")]
    total = np.cumsum(shares[order])
    return order[np.searchsorted(total, (np.arange(n_orders) + 0.5) / n_orders * total[-1])], np.full(
        n_orders, 1 / n_orders
    )


def _orders(n_pairs: int, n_rows: int, n_columns: int, rng: np.random.Generator) -> Indices:
    """Each column's rank in each order, and then in their reverses. A row's further orders are its first, rotated."""
    first, n_rounds = rng.permuted(np.tile(np.arange(n_columns), (n_rows, 1)), axis=1), n_pairs // n_rows
    ranks = (
        np.vstack([(first + turn * n_columns // n_rounds) % n_columns for turn in range(n_rounds)])
        if n_rounds <= n_columns // 2
        else rng.permuted(np.tile(first, (n_rounds, 1)), axis=1)
    )
    return np.vstack([ranks, n_columns - 1 - ranks])
