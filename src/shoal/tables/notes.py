"""What a summary says about values that were set aside, and about tables of counts."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from shoal.common.advice import Advice
from shoal.common.arrays import Indices
from shoal.tables.encoding.encoder import Encoding, Learned
from shoal.tables.encoding.response import Response
from shoal.tables.encoding.rows import Roles, UsableRows
from shoal.tables.reading.spelling import spelled
from shoal.tables.reading.table import Table
from shoal.validation.cases import distinct_rows

_COUNT = re.compile(r"(?i)freq(uency)?|counts?|n|cases|number")


def named_rows(labels: Sequence[Any]) -> str:
    more = f" and {len(labels) - 8:,} more" if len(labels) > 8 else ""
    return f"{'rows' if len(labels) > 1 else 'row'} {', '.join(map(str, labels[:8]))}{more}"


def notes_on_wild_values(
    table: Table, response: Response, encoding: Encoding, slips: list[tuple[str, Indices]]
) -> list[str]:
    def found(name: str, rows: Indices) -> str:
        values = ", ".join(
            spelled(float(f"{value:.8g}")) for value in np.unique(table.column(name, "number")[rows])[:5]
        )
        return f"{values} in {name!r} ({named_rows(table.row_labels[rows])})"

    def coded(codes: dict[str, list[float]]) -> list[str]:
        places = {name: np.flatnonzero(np.isin(table.column(name, "number"), own)) for name, own in codes.items()}
        return [found(name, rows) for name, rows in places.items() if len(rows)]

    targets, inputs = coded(response.gap_codes) + [found(*slip) for slip in slips], coded(encoding.gap_codes)
    more = f"; and such values in {len(inputs) - 10} more columns" if len(inputs) > 10 else ""
    notes = (
        [f"These targets are outliers that lie far from all others, so their rows were left out: {'; '.join(targets)}."]
        if targets
        else []
    )
    notes += (
        [
            "These inputs are outliers that lie far from all others, and were treated as missing values: "
            f"{'; '.join(inputs[:10])}{more}."
        ]
        if inputs
        else []
    )
    return [" ".join([*notes, Advice.KEEP_OUTLIERS])] if notes else []


def counts_advice(table: Table, used: UsableRows, learned: Learned, roles: Roles) -> list[str]:
    """A frequency table has a few discrete columns, each combination of them once, and whole numbers."""
    kinds = learned.encoding.kinds
    named = [roles.sample_weight] if isinstance(roles.sample_weight, str) else list(filter(_COUNT.fullmatch, kinds))
    if roles.counts is not None or (roles.sample_weight is None and not named) or len(kinds) > 12:
        return []
    if named and table.kind(name := table.find(named[0])) != "number":
        return []
    numbers = table.column(name)[used.rows] if named else used.weights
    others = np.delete(learned.inputs, learned.encoding.inputs_from(name) if named else [], axis=1)
    cells = np.hstack([others, used.targets])
    if (numbers % 1).any() or not numbers.max() > 1 or any(len(np.unique(column)) > 12 for column in cells.T):
        return []
    # In a sample of single answers, some would share their inputs and their target.
    n_cells, n_settings = (len(distinct_rows(each)[0]) for each in (cells, cells[:, :-1] if others.size else cells))
    if n_cells < len(cells) or n_settings > 0.75 * n_cells:
        return []
    what = repr(name) if named else "the weight"
    return [
        f"This looks like a frequency table. Each row was treated as one observation, which is wrong if {what} says "
        f"how many it stands for. {Advice.COUNTS}"
    ]
