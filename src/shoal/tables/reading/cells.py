"""A table's cells as its source gave them, before any column is typed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.errors import DataError
from shoal.large.cluster import is_dask
from shoal.tables.reading.spelling import folded, tidy

VALUE_LABELS = "value labels"  # the key, in a Series' attrs, of a dict from its codes to their labels


@dataclass(frozen=True)
class Cells:
    """Consecutive rows of a table. A column is Arrow text, or a pandas Series where the source has types."""

    names: list[str]
    columns: list[Any]
    rows: pd.Index  # what messages call each row: its number as a spreadsheet shows it, or a frame's label
    delimiter: str = ""
    source: str = "text"  # or "sheet", "typed file" or "frame"
    encoding: str = ""
    header_words: Sequence[str] = ()  # in the rows that were skipped below the names
    originals: Mapping[str, Any] = field(default_factory=dict)  # the Arrow columns that Series were made from


def frame_cells(frame: Any) -> Cells:
    if not isinstance(frame, pd.DataFrame):
        if hasattr(frame, "collect"):  # a lazy polars frame
            frame = frame.collect()
        if is_dask(frame):
            frame = pd.DataFrame(frame.compute())
        elif hasattr(frame, "to_arrow") and hasattr(frame, "columns"):
            frame = _to_pandas(frame.to_arrow())
        elif hasattr(frame, "to_pandas"):
            frame = _to_pandas(frame) if isinstance(frame, pa.Table) else pd.DataFrame(frame.to_pandas())
        elif isinstance(frame, pd.Series) or (isinstance(frame, Mapping) and not any(map(np.ndim, frame.values()))):
            frame = pd.DataFrame([dict(frame)])  # one row
        elif isinstance(frame, Mapping | list | np.ndarray):
            frame = pd.DataFrame(frame)
        else:
            raise DataError(f"The data must be a path, or a pandas or polars frame, not a {type(frame).__name__}.")
    names, columns = [str(name) for name in frame.columns], [column for _, column in frame.items()]
    return Cells(names, columns, frame.index, source="frame")


def typed_cells(columns: Mapping[Any, Any]) -> Cells:
    """From the columns of a file that has types, which are all of one length."""
    series = [each if isinstance(each, pd.Series) else pd.Series(each) for each in columns.values()]
    rows = pd.RangeIndex(1, len(series[0]) + 1 if series else 1)
    return Cells(list(map(str, columns)), series, rows, source="typed file")


def arrow_cells(batch: Any, first_row: int) -> Cells:
    frame = _to_pandas(batch)
    cells = frame_cells(frame.reset_index() if any(frame.index.names) else frame)
    rows = pd.RangeIndex(first_row, first_row + len(frame))
    originals = zip(batch.schema.names, batch.columns, strict=True)
    return Cells(cells.names, cells.columns, rows, source="typed file", originals=dict(originals))


def _to_pandas(batch: Any) -> pd.DataFrame:
    """Long integers beside a gap would otherwise pass through floats."""
    return batch.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get)


def blank_rows(columns: Sequence[Any]) -> Mask:
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        if not blank.any():
            break
        if isinstance(column, pd.Series):
            blank &= column.isna().to_numpy()
        else:
            blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    return blank


@lru_cache(16)
def arrow_words(words: frozenset[str]) -> Any:
    return pa.array(list(words))


def coded_words(cells: Any) -> tuple[Indices, list[str]]:
    """Each cell's place among the distinct cells, or −1 for null; and those cells, tidied."""
    coded = pc.dictionary_encode(cells).combine_chunks()
    return coded.indices.fill_null(-1).to_numpy(), [tidy(word) for word in coded.dictionary.to_pylist()]


def folded_words(words: list[str]) -> Array:
    distinct = {word: folded(word) for word in set(words)}
    return np.array([distinct[word] for word in words], object)
