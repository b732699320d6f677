"""Tables past memory for `shoal.fit`: a sample to learn the encoding from, then every row encoded as blocks."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shoal.common.advice import Advice
from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError, count
from shoal.core.rows import Rows
from shoal.large import sampling as large
from shoal.large.blocks import ArrayBlocks, Blocks
from shoal.large.cluster import DaskBlocks, is_dask
from shoal.runtime.workers import Workers
from shoal.tables.encoding import wild
from shoal.tables.encoding.encoder import Encoding
from shoal.tables.encoding.response import Response
from shoal.tables.encoding.rows import Roles, UsableRows, usable_rows
from shoal.tables.notes import named_rows
from shoal.tables.reading.habits import Habits
from shoal.tables.reading.options import ReadOptions
from shoal.tables.reading.sources import WORKBOOKS
from shoal.tables.reading.table import Table, open_table, table_batches
from shoal.tables.sampling import Keyed, Sampler, keys_of
from shoal.tasks.limits import check_ends
from shoal.tasks.task import Task
from shoal.workflow.preparing import Prepared

_BATCH_ROWS = 30_000
_BYTES_PER_ROW = 150  # of text, for a table of about a dozen columns


def is_large(data: Any) -> bool:
    if not isinstance(data, str | os.PathLike) or not (path := Path(data).expanduser()).is_file():
        return is_dask(data) and hasattr(data, "columns")
    if (suffix := path.suffix.lower()) in (".parquet", ".pq"):
        import pyarrow.parquet

        try:
            shape = pyarrow.parquet.read_metadata(path)
        except (pyarrow.ArrowException, OSError):  # reading it will say what is wrong
            return False
        return bool(shape.num_rows * max(shape.num_columns, 12) > 12 * large.MANY_ROWS)
    return (
        suffix not in WORKBOOKS
        and path.stat().st_size * (3 if suffix == ".gz" else 1) > _BYTES_PER_ROW * large.MANY_ROWS
    )


def sample_table(data: Any, sampler: Sampler) -> tuple[Table, Array, int]:
    """A sample of a table, its rows' keys, and the number of all rows."""
    if not is_dask(data):
        (cells, keys), n_rows = sampler.of_batches(table_batches(data, sampler.options, None, _BATCH_ROWS))
        return Table(cells, sampler.options), keys, n_rows
    from dask import compute, delayed

    if not hasattr(data, "columns"):
        raise DataError("shoal.fit needs a Dask frame, with named columns. Give a Dask array to an estimator.")
    n_rows = len(data)
    thin = partial(_thinned, sampler, 1.1 * large.sample_size(len(data.columns)) / max(n_rows, 1))
    cells, keys = sampler.merged(list(compute(*starmap(delayed(thin), enumerate(data.to_delayed())))))[0]
    return Table(cells, sampler.options), keys, n_rows


def _thinned(sampler: Sampler, limit: float, number: int, part: Any) -> Keyed:
    table = open_table(part, sampler.options)
    return sampler.thinned(table, keys_of(table, number), limit)


@dataclass(frozen=True, eq=False)
class Encoder:
    encoding: Encoding
    response: Response
    roles: Roles
    options: ReadOptions
    habits: Habits
    sampled: Any  # by their keys, the sampled rows' mean codings, which were learned without their own targets
    fences: Array  # lowest and highest × targets
    task: Task
    set_aside: list[Any] = field(default_factory=list)  # the rows that were beyond them, where they were read here

    @classmethod
    def of(cls, prepared: Prepared, keys: Array, roles: Roles, task: Task) -> "Encoder":
        learned, sampled = prepared.learned, None
        if learned.recoder:
            sampled = pd.DataFrame(learned.inputs[:, learned.recoder.blocks[0][0].start :], keys[prepared.used.rows])
            sampled = sampled[~sampled.index.duplicated()]
        screens = prepared.findings.set_aside and prepared.response.task == "regression"
        limits = [wild.fences(values) if screens else (-np.inf, np.inf) for values in prepared.used.targets.T]
        table, roles = prepared.table, Roles(roles.sample_weight, roles.counts)
        return cls(
            learned.encoding, prepared.response, roles, table.options, table.habits, sampled, np.array(limits).T, task
        )

    def rows(self, number: int, part: Any) -> Rows:
        table = open_table(part, self.options, self.habits)
        used = usable_rows(table, self.response, self.roles, part=True)
        if (beyond := ((used.targets < self.fences[0]) | (used.targets > self.fences[1])).any(axis=1)).any():
            self.set_aside.extend(table.row_labels[used.rows[beyond]])
            used = used[~beyond]
        self._check(table, used)
        inputs = self.encoding.transform(table, Counter())[used.rows]
        if self.sampled is not None:
            places = self.sampled.index.get_indexer(keys_of(table, number)[used.rows])
            inputs[places >= 0, -self.sampled.shape[1] :] = self.sampled.to_numpy()[places[places >= 0]]
        return Rows(inputs, self.response.for_estimator(used.targets), used.weights)

    def _check(self, table: Table, used: UsableRows) -> None:
        def place(row: int, k: int) -> str:
            return table.place(self.response.names[k], used.rows[row])

        self.task.check(used.targets, place)
        if limits := self.task.limits:
            check_ends(used.targets, np.where(limits.stated, limits.ends, [[-np.inf], [np.inf]]), place)

    def blocks(self, data: Any) -> Blocks:
        if is_dask(data):
            from dask import delayed

            return DaskBlocks(list(starmap(delayed(self.rows), enumerate(data.to_delayed()))))
        blocks = ArrayBlocks(_spooled(starmap(self.rows, enumerate(self._batches(data)))))
        pa.default_memory_pool().release_unused()  # Arrow would keep what it has read with, all through the training
        return blocks

    def _batches(self, data: Any) -> Iterator[Table]:
        batches = table_batches(data, self.options, self.habits, _BATCH_ROWS, training=True)
        for table, following in pairwise(chain(batches, [None])):
            assert table is not None
            if following is None:
                table.drop_total()
            yield table


def _spooled(batches: Iterator[Rows]) -> Rows:
    """Mapped from temporary files, which have no names and so go when the process does."""
    with ExitStack() as stack:
        files, n_rows = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)], 0
        for rows in batches:
            parts, n_rows = (rows.inputs, rows.targets, rows.weights), n_rows + len(rows)
            try:
                for file, part in zip(files, parts, strict=True):
                    file.write(part.tobytes())
                    file.flush()
            except OSError as error:
                place = f"the temporary folder {tempfile.gettempdir()} (TMPDIR sets another)"
                raise OSError(error.errno, error.strerror, place) from None
        return Rows(
            *(
                np.memmap(file, part.dtype, "r", shape=(n_rows, *part.shape[1:]))
                for file, part in zip(files, parts, strict=True)
            )
        )


def sample_in_memory(prepared: Prepared, workers: Workers) -> tuple[Prepared, Blocks]:
    """A long table that is at hand already: a sample of its encoded rows, and all of them as blocks."""
    used, learned = prepared.used, prepared.learned
    blocks = ArrayBlocks(Rows(learned.inputs, prepared.response.for_estimator(used.targets), used.weights))
    size, classes = large.sample_size(learned.inputs.shape[1]), prepared.response.task != "regression"
    places = large.sample_of(blocks, None, None, size, workers, classes=classes).places
    return prepared.part(places), blocks


def weight_columns(roles: Roles) -> tuple[str, ...]:
    for name, given in vars(roles).items():
        if not isinstance(given, str | bool | None):
            raise ParameterError(
                f"For a table that is read in parts, {name} must name a column. Or give in_memory=True."
            )
    return tuple(name for name in (roles.sample_weight, roles.counts) if name)


def notes_on_parts(n_sampled: int, n_read: int, n_used: int, set_aside: list[Any]) -> list[str]:
    notes = (
        [f"Left out {count(n_read - n_used, 'row')} without a usable target or a weight."] if n_read > n_used else []
    )
    if set_aside:
        notes.append(
            f"Outliers in the target, which lie far from all others, were left out: {named_rows(set_aside)}. "
            f"{Advice.KEEP_OUTLIERS}"
        )
    if n_read > n_sampled:
        notes.append(f"The columns' encoding, and their counts of missing values, come from {n_sampled:,} of the rows.")
    return notes
