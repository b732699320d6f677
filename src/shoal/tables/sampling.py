"""A random sample of a table that is too large to hold, with a row for each of the target's classes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.arrays import Array
from shoal.core.labels import MOST_CLASSES
from shoal.large import sampling as large
from shoal.tables.encoding.expression import FACTORS
from shoal.tables.encoding.formula import Formula
from shoal.tables.reading.cells import Cells
from shoal.tables.reading.options import ReadOptions
from shoal.tables.reading.table import Table

Keyed = tuple[Cells, Array]  # rows, each with a random number; the sample is those with the lowest


def keys_of(table: Table, number: int) -> Array:
    """Of the rows in the part with this number. They are the same in every pass, and so name the rows."""
    # Not a seed that a user would pick: a column that was simulated with it would decide the sample.
    return np.random.default_rng([number, 0x5A3D1E]).random(len(table))


@dataclass(frozen=True, eq=False)
class Sampler:
    target: Any
    task: str
    weights: tuple[str, ...]  # the columns of weights and counts
    options: ReadOptions

    def of_batches(self, batches: Iterable[Table]) -> tuple[Keyed, int]:
        """In one pass. Returns the number of all rows too."""
        parts, limit, n_rows = list[Keyed](), 1.0, 0
        for number, table in enumerate(batches):
            parts.append(self.thinned(table, keys_of(table, number), limit))
            n_rows += len(table)
            if len(parts) > 50 or sum(len(keys) for _, keys in parts) > 2 * large.sample_size(len(table.names)):
                sample, limit = self.merged(parts)
                parts = [sample]
        return self.merged(parts)[0], n_rows

    def merged(self, parts: list[Keyed]) -> tuple[Keyed, float]:
        """The sample of them all, and the key below which a further row would get in."""
        first, keys = parts[0][0], np.concatenate([keys for _, keys in parts])
        columns = [_joined(own) for own in zip(*(cells.columns for cells, _ in parts), strict=True)]
        rows, size = first.rows.append([cells.rows for cells, _ in parts[1:]]), large.sample_size(len(columns))
        limit = float(np.partition(keys, size)[size]) if len(keys) > size else 1.0
        return self.thinned(Table(replace(first, columns=columns, rows=rows), self.options), keys, limit), limit

    def thinned(self, table: Table, keys: Array, limit: float) -> Keyed:
        kept, formula = keys < limit, Formula.of(self.target, table)
        weightless = np.zeros(len(keys), bool)
        for name in self.weights:
            weightless |= ~(table.column(name, "number") > 0)
        order = np.lexsort((keys, weightless))
        declared = self.task in ("classification", "ordinal") or any(each.text in FACTORS for each in formula.responses)
        for name in formula.response_columns:
            cells = table.raw(name)
            codes = pd.factorize(cells if isinstance(cells, pd.Series) else cells.to_pandas())[0]
            firsts = order[np.unique(codes[order], return_index=True)[1]]
            # A row for every value of a number would crowd its tails. Four show that it is no pair of classes.
            most = MOST_CLASSES + 1 if declared or table.kind(name) != "number" else 4
            kept[firsts[np.argsort(keys[firsts])[:most]]] = True
        for name in set(table.names) - formula.response_columns if len(order) else ():
            cells = table.raw(name)  # a column that is nearly constant keeps some rows in which it is not
            if isinstance(cells, pd.Series):
                unusual = pd.factorize(cells)[0]
                unusual = unusual != unusual[order[0]]
            else:
                unusual = pc.not_equal(cells, cells[order[0]]).to_numpy()
            kept[order[unusual[order]][: large.RARE_ROWS]] = True
        return table.cells(kept), keys[kept]


def _joined(parts: tuple[Any, ...]) -> Any:
    if not isinstance(parts[0], pd.Series):
        return pa.chunked_array([chunk for each in parts for chunk in each.chunks], pa.string())
    kinds = [each.dtype for each in parts]
    if all(isinstance(kind, pd.CategoricalDtype) for kind in kinds):  # each part may know only its own levels
        levels = list(dict.fromkeys(level for kind in kinds for level in kind.categories))
        parts = tuple(each.cat.set_categories(levels, ordered=kinds[0].ordered) for each in parts)
    return pd.concat(parts)
