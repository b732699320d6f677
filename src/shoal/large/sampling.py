"""Data that an estimator should not copy: opening it as blocks, checking it, and drawing a sample to start from."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shoal.common.arrays import Indices, Mask
from shoal.common.errors import DataError, count
from shoal.core.checks import check_finite
from shoal.core.labels import MOST_CLASSES
from shoal.core.rows import Rows
from shoal.large.blocks import ArrayBlocks, Blocks, drawn
from shoal.large.cluster import DaskBlocks, is_dask
from shoal.runtime.workers import Workers

MANY_ROWS, SAMPLE_ROWS = 300_000, 100_000
RARE_ROWS = 30  # in which a column that is nearly constant differs, and that a sample is to have


def sample_size(n_columns: int, most: int | None = None) -> int:
    """Fewer rows of a wide table, so that the sample stays near 40 MB."""
    return min(most or SAMPLE_ROWS, max(5_000_000 // n_columns, 10_000))


def is_outside_memory(X: Any) -> bool:
    return is_dask(X) or (isinstance(X, np.memmap) and X.ndim == 2 and (len(X) > MANY_ROWS or X.size > 30 * MANY_ROWS))


def open_blocks(X: Any, y: Any, sample_weight: Any, workers: Workers, *, gaps: bool = False) -> Blocks:
    """Checked, but not copied."""
    weights = 1.0 if sample_weight is None else sample_weight
    if is_dask(X):
        blocks: Blocks = DaskBlocks.of(X, y, weights)
    else:
        weights = np.asarray(weights) if np.ndim(weights) else np.broadcast_to(weights, len(X))
        rows = Rows(np.asarray(X), np.asarray(X[:, :0] if y is None else y), weights)
        for name, part in ("y", rows.targets), ("sample_weight", rows.weights):
            if part.shape[:1] != (len(X),):
                raise DataError(f"{name} has shape {part.shape}, but X has {count(len(X), 'row')}. Give one for each.")
        blocks = ArrayBlocks(rows)
    blocks.map(partial(_check, getattr(X, "columns", None), gaps), workers)
    workers.pass_on_interrupt()
    return blocks


def _check(names: Any, gaps: bool, rows: Rows, first: int) -> None:
    if rows.inputs.dtype.kind not in "biuf" or rows.weights.dtype.kind not in "biuf" or rows.weights.ndim > 1:
        raise DataError("X and sample_weight must be numbers, with one weight for each row. For text, use shoal.fit.")
    check_finite(rows.inputs, "X", names, gaps=gaps, first_row=first)
    for name, part in ("y", rows.targets), ("sample_weight", rows.weights):
        if part.dtype.kind == "f" and part.size:
            check_finite(part.reshape(len(part), -1), name, first_row=first)
    if rows.weights.min() < 0:
        raise DataError(
            f"sample_weight is negative in row {first + rows.weights.argmin()} (counting from 0). Use 0 or more."
        )


class Sample(NamedTuple):
    X: Any
    y: Any
    weights: Any
    places: Indices


def sample_of(blocks: Blocks, X: Any, y: Any, size: int, workers: Workers, *, classes: bool) -> Sample:
    """With the columns' names, a row of every class, two values of each target, and rare values of the inputs."""
    parts = blocks.map(partial(_candidates, size / blocks.n_rows, classes), workers)
    rows = Rows.joined([part[0] for part in parts])
    places, chosen = (np.concatenate([part[k] for part in parts]) for k in (1, 2))
    weighty = np.flatnonzero(rows.weights)
    for column in rows.targets.reshape(len(rows), -1).T:
        codes = pd.factorize(column[weighty])[0]
        seen, firsts = np.unique(codes[chosen[weighty]]), np.unique(codes, return_index=True)[1]
        if classes or len(seen) < 2:
            chosen[weighty[firsts[~np.isin(codes[firsts], seen)]]] = True
    for column in rows.inputs.T:
        unusual = column != np.median(column[chosen])
        if unusual[chosen].sum() < RARE_ROWS:
            chosen[np.flatnonzero(unusual & (rows.weights > 0))[:RARE_ROWS]] = True
    rows = rows[chosen]
    return Sample(like(X, rows.inputs), like(y, rows.targets), rows.weights, places[chosen])


def _candidates(share: float, classes: bool, rows: Rows, first: int) -> tuple[Rows, Indices, Mask]:
    places = chosen = drawn(len(rows), share, [0, first])
    weighty = np.flatnonzero(rows.weights)
    for column in rows.targets.reshape(len(rows), -1)[weighty].T if len(weighty) else ():
        if classes:
            telling = pd.Series(column).drop_duplicates().index[: MOST_CLASSES + 1]
        else:
            telling = [0, (column != column[0]).argmax()]
        places = np.union1d(places, weighty[telling])
    some = rows.inputs[chosen[:: len(chosen) // 200 + 1]]
    for j in np.flatnonzero((some == (usual := np.median(some, axis=0))).mean(axis=0) > 0.9):
        places = np.union1d(places, np.flatnonzero(rows.inputs[:, j] != usual[j])[:RARE_ROWS])
    return rows[places], first + places, np.isin(places, chosen)


def like(original: Any, values: Any) -> Any:
    """With the original's names, or its order of levels."""
    if hasattr(original, "columns") and values.ndim == 2:
        return pd.DataFrame(values, columns=list(original.columns))
    is_ordered = getattr(getattr(original, "dtype", None), "ordered", False)
    return pd.Series(values, dtype=original.dtype) if is_ordered else values
