"""The rows of a table that can be trained or scored on, with their targets, weights and groups."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.errors import DataError, count
from shoal.core.checks import checked_counts, checked_groups, checked_weights
from shoal.tables.encoding.encoder import read_numbers
from shoal.tables.encoding.response import Response
from shoal.tables.reading.table import Table


@dataclass(frozen=True, eq=False)
class Roles:
    """Each is a column's name, an array or None. Groups and the time are looked for unless they are False."""

    sample_weight: Any = None
    counts: Any = None
    groups: Any = None
    time: Any = None


@dataclass(frozen=True, eq=False)
class UsableRows:
    rows: Indices
    targets: Array
    weights: Array  # each row's sample weight times its count
    counts: Array
    groups: Indices | None
    reserved: dict[str, str]  # columns that are no inputs, with what they are instead
    notes: list[str]
    known: Mask | None = None  # rows × targets, if some are missing; those hold their column's median

    def __getitem__(self, which: Any) -> "UsableRows":
        parts = self.rows[which], self.targets[which], self.weights[which], self.counts[which]
        return UsableRows(
            *parts,
            None if self.groups is None else self.groups[which],
            self.reserved,
            self.notes,
            None if self.known is None else self.known[which],
        )


def check_several_rows(table: Table) -> None:
    if len(table) < 2:
        raise DataError(f"The table has {'only one row' if len(table) else 'no rows'} of data. A fit needs several.")


def usable_rows(
    table: Table, response: Response | None, roles: Roles, *, part: bool = False, gaps: bool = False
) -> UsableRows:
    """A `part` of a table may have none. With `gaps`, a row needs only one of several numeric targets."""
    targets, reserved = response.read(table) if response else np.zeros((len(table), 0)), dict[str, str]()
    has_target, notes, known = (present := ~np.isnan(targets)).all(axis=1), [], None
    if gaps and response and response.task == "regression" and _is_worth_keeping(present):
        if len(thin := np.flatnonzero(present.sum(axis=0) < 2)):
            raise DataError(f"Under two rows have a value for the target {response.names[thin[0]]!r}. Leave it out.")
        partly = present.any(axis=1) & ~has_target
        notes.append(
            f"{count(partly.sum(), 'row')} with some of the targets missing, the first being row "
            f"{table.row_labels[partly.argmax()]}, were still used for the other targets."
        )
        has_target, targets, known = (
            has_target | partly,
            np.where(present, targets, np.nanmedian(targets, axis=0)),
            present,
        )
    if response and not (part or has_target.any()):
        raise DataError(f"No row has a value for the target {response.names[0]!r}.")

    def amounts(given: Any, what: str, check: Callable[[Any, int], Array]) -> Array:
        if not isinstance(given, str):
            return np.ones(len(table)) if given is None else check(given, len(table))
        reserved[name := table.find(given)] = f"it holds the {what}s"
        values = np.where(has_target, read_numbers(table, name, "number"), 0)
        if len(bad := np.flatnonzero(~(values >= 0))):
            raise DataError(f"The {what} in {table.place(name, bad[0])} is missing or negative. Give it 0 or more.")
        if what == "count" and len(bad := np.flatnonzero(values % 1)):
            raise DataError(
                f"The count in {table.place(name, bad[0])} is no whole number. For weights, use sample_weight."
            )
        return values

    counts = amounts(table.aligned(roles.counts, "counts"), "count", checked_counts)
    weights = amounts(table.aligned(roles.sample_weight, "sample_weight"), "sample weight", checked_weights)
    weights = weights * counts * has_target
    if response and response.failures:
        weights *= np.nan_to_num(response.trials(table)[1])
    groups = None if roles.groups is False else table.aligned(roles.groups, "groups")
    if isinstance(groups, str):
        reserved[name := table.find(groups)] = "it holds the groups"
        groups = table.column(name, "text").codes
        if len(bad := np.flatnonzero(has_target & (groups < 0))):
            raise DataError(f"The group in {table.place(name, bad[0])} is missing. Give every row a group.")
    empty = ~has_target
    for name, codes in response.gap_codes.items() if response else ():  # those have a note of their own
        empty &= ~np.isin(table.column(name, "number"), codes)
    if empty.any():
        first = table.row_labels[empty.argmax()]
        notes.append(f"Left out {count(empty.sum(), 'row')} with a missing target, the first being row {first}.")
    every = UsableRows(
        np.arange(len(table)), targets, weights, counts, checked_groups(groups, len(table)), reserved, notes, known
    )
    return every[np.flatnonzero(weights if part else checked_weights(weights, len(table)))]


def _is_worth_keeping(present: Mask) -> bool:
    """Each pattern of gaps costs a fit of its own, which under 1% of a long table does not repay."""
    n_partly = int((present.any(axis=1) & ~present.all(axis=1)).sum())
    return n_partly > (len(present) // 100 if len(present) > 1000 else 0)
