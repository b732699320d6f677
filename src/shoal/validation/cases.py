"""A table's distinct rows, in an order that depends only on their values.

Merging identical rows makes a weight of 3 the same as three copies, and the shuffle lets any stretch of rows
serve as a random sample.
"""

from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.core.rows import Rows


@dataclass(frozen=True, eq=False)
class Cases:
    rows: Rows  # each weight is the sum over the row's copies
    source: Indices  # the place in the table of each row's first copy
    groups: Indices | None
    classes: Indices | None  # where the target is one class per row
    counted: bool  # whether the weights are whole numbers, and so count rows


def distinct_cases(
    rows: Rows, groups: Indices | None = None, classes: Indices | None = None, marks: Indices | None = None
) -> Cases:
    """Rows of weight zero are left out. Rows that differ in any column of `marks` stay apart."""
    kept = np.flatnonzero(rows.weights)
    labels = [rows.targets if classes is None else classes[:, None], *([] if groups is None else [groups[:, None]])]
    table = np.hstack([rows.inputs, *labels, *([] if marks is None else [marks])])
    first, copy_of = distinct_rows(table if len(kept) == len(table) else table[kept])
    shuffle = np.random.default_rng(0).permutation(len(first))
    source, weights = kept[first[shuffle]], np.bincount(copy_of, rows.weights[kept])[shuffle]
    return Cases(
        Rows(rows.inputs[source], rows.targets[source], weights),
        source,
        None if groups is None else groups[source],
        None if classes is None else classes[source],
        counted=bool((rows.weights % 1 == 0).all() and rows.weights.sum() < 1e9),
    )


def distinct_rows(table: Array) -> tuple[Indices, Indices]:
    """The first copy of each distinct row, and for every row the number of its distinct row.

    Rows are ordered by a projection of the rescaled columns. That takes one sort instead of one per column,
    and does not change with the columns' units.
    """
    key, columns = np.zeros(len(table)), np.ascontiguousarray(table.T)
    for column, factor in zip(columns, np.random.default_rng(0).uniform(1, 2, len(columns)), strict=True):
        low, high = column.min(), column.max()
        key += (column - low) / ((high - low) / factor or 1)
    order = np.argsort(key)
    tied = np.flatnonzero(np.diff(key[order]) == 0)
    if (table[order[tied]] != table[order[tied + 1]]).any():  # rounding has hidden a difference
        order = np.lexsort([*columns, key])
        tied = tied[(table[order[tied]] == table[order[tied + 1]]).all(axis=1)]
    is_new = np.ones(len(table), bool)
    is_new[tied + 1] = False
    copy_of = np.empty(len(table), int)
    copy_of[order] = np.cumsum(is_new) - 1
    return np.minimum.reduceat(order, np.flatnonzero(is_new)), copy_of
