"""The rows of a table that can be trained or scored on, with their targets, weights and groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, count
from shoal.core.estimator import checked_groups, checked_weights
from shoal.tables.encoding.encoder import read_numbers
from shoal.tables.encoding.response import Response
from shoal.tables.reading.table import Table


@dataclass(frozen=True, eq=False)
class UsableRows:
    rows: Indices
    targets: Array
    weights: Array
    groups: Indices | None
    reserved: dict[str, str]  # columns that are no inputs, with what they are instead
    notes: list[str]


def check_several_rows(table: Table) -> None:
    if len(table) < 2:
        raise DataError(f"The table has {'only one row' if len(table) else 'no rows'} of data. A fit needs several.")


def usable_rows(
    table: Table, response: Response | None, sample_weight: Any, groups: Any, *, part: bool = False
) -> UsableRows:
    """`sample_weight` and `groups` are each a column's name, an array or None. A `part` may have none."""
    targets, reserved, notes = response.read(table) if response else np.zeros((len(table), 0)), {}, list[str]()
    sample_weight, groups = table.aligned(sample_weight, "sample_weight"), table.aligned(groups, "groups")
    has_target = ~np.isnan(targets).any(axis=1)
    if response and not (part or has_target.any()):
        raise DataError(f"No row has a value for the target {response.names[0]!r}.")
    if isinstance(sample_weight, str):
        reserved[name := table.find(sample_weight)] = "it holds the sample weights"
        sample_weight = np.where(has_target, read_numbers(table, name, "number"), 0)
        if len(bad := np.flatnonzero(~(sample_weight >= 0))):
            raise DataError(f"The weight in {table.place(name, bad[0])} is missing or negative. Give it 0 or more.")
    if part:
        weights = np.where(has_target, 1.0 if sample_weight is None else sample_weight, 0)
        return UsableRows(rows := np.flatnonzero(weights), targets[rows], weights[rows], None, reserved, notes)
    if isinstance(groups, str):
        reserved[name := table.find(groups)] = "it holds the groups"
        groups = table.column(name, "text").codes
        if len(bad := np.flatnonzero(has_target & (groups < 0))):
            raise DataError(f"The group in {table.place(name, bad[0])} is missing. Give every row a group.")
    weights, groups = checked_weights(sample_weight, len(table)), checked_groups(groups, len(table))
    if not has_target.all():
        notes.append(
            f"Left out {count((~has_target).sum(), 'row')} without a target, "
            f"the first being row {table.rows[has_target.argmin()]}."
        )
    rows = np.flatnonzero(checked_weights(weights * has_target, len(table)))
    return UsableRows(rows, targets[rows], weights[rows], None if groups is None else groups[rows], reserved, notes)
