"""Recorded signals from a table."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from shoal.common.errors import DataError
from shoal.tables.encoding.encoder import read_numbers
from shoal.tables.reading.table import Table

Frames = list[pd.DataFrame]


def signal_frame(table: Table, names: Sequence[str]) -> pd.DataFrame:
    columns = {
        name: read_numbers(table, name, "boolean" if table.kind(name) == "boolean" else "number") for name in names
    }
    return pd.DataFrame(columns, index=table.rows)


def time_column(table: Table, given: str | None, signals: Sequence[str]) -> str | None:
    """By default the one column of dates, or one that is named like time."""
    if given:
        return table.find(given)
    others = [name for name in table.names if name not in signals]
    found = [
        n
        for n in others
        if table.kind(n) == "date" or (table.kind(n) == "number" and n.casefold() in ("t", "time", "timestamp"))
    ]
    return found[0] if len(found) == 1 else None


def recordings_in(table: Table, names: Sequence[str], time: str | None, group: str | None) -> Frames:
    """One frame per unbroken stretch. A new `group` begins one, and so does a jump of whole steps in `time`."""
    frame, breaks = signal_frame(table, names), np.zeros(max(len(table) - 1, 0), bool)
    if group:
        breaks |= np.diff(table.column(group, "text").codes) != 0
    if (time := time_column(table, time, [*names, group or ""])) and not breaks.all():
        steps = np.diff(read_numbers(table, time, table.kind(time)))
        if (backward := ~(steps > 0) & ~breaks).any():
            raise DataError(
                f"The time in {table.place(time, int(backward.argmax()) + 1)} is missing or not after the one before. "
                "Sort the rows by time; if the file holds several recordings, name their column with --recording."
            )
        ratios = steps / np.median(steps[~breaks])
        # A tenth of a step is allowed for jitter, and for months of unequal length.
        if (uneven := ((np.abs(ratios - np.rint(ratios)) > 0.11) | (ratios < 0.5)) & (ratios < 5) & ~breaks).any():
            place = int(uneven.argmax())
            raise DataError(
                f"The time step before {table.place(time, place + 1)} is {ratios[place]:.2f} times the usual one. "
                "Resample the recording to even steps."
            )
        breaks |= ratios > 1.5
    edges = [0, *(np.flatnonzero(breaks) + 1), len(frame)]
    return [frame.iloc[first:end] for first, end in pairwise(edges)]
