"""From files to cells. Libraries decode and split; nothing is typed here."""

import gzip
import io
import sys
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from shoal.common.arrays import Indices
from shoal.common.errors import DataError, ParameterError, count, suggest
from shoal.common.parameters import one_of, whole
from shoal.large.cluster import is_dask
from shoal.runtime.files import FilePath
from shoal.tables.reading.layout import HEAD_ROWS, find_layout, guess_delimiter, head_rows
from shoal.tables.reading.spelling import folded, spelled

KINDS = ("number", "date", "boolean", "text")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_BLOCK = 2**20  # characters read at a time
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp932", "gb18030"]
_ENCODINGS += [f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254)]


@dataclass(frozen=True)
class ReadOptions:
    """See `read_table`."""

    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    missing: Sequence[str] | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    order: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.decimal is not None:
            one_of("decimal", self.decimal, ".,")
        if self.header_row is not None:
            whole("header_row", self.header_row, least=0)
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and len(self.delimiter.encode()) != 1:
            raise ParameterError(f"delimiter must be one character or 'tab', not {self.delimiter!r}.")
        if isinstance(self.missing, str):
            object.__setattr__(self, "missing", [self.missing])
        for kind in self.types.values():
            one_of("column type", kind, KINDS)


@dataclass(frozen=True)
class Cells:
    """Consecutive rows of a table. A column is Arrow text, or a pandas Series where the source has types."""

    names: list[str]
    columns: list[Any]
    rows: pd.Index  # what messages call each row: its number as a spreadsheet shows it, or a frame's label
    delimiter: str = ""


def frame_cells(frame: Any, first_row: int | None = None) -> Cells:
    if not isinstance(frame, pd.DataFrame):
        if hasattr(frame, "collect"):  # a lazy polars frame
            frame = frame.collect()
        if is_dask(frame):
            frame = pd.DataFrame(frame.compute())
        elif hasattr(frame, "to_pandas"):
            frame = frame.to_pandas()
        elif isinstance(frame, pd.Series) or (isinstance(frame, Mapping) and not any(map(np.ndim, frame.values()))):
            frame = pd.DataFrame([dict(frame)])  # one row
        elif isinstance(frame, Mapping | list | np.ndarray):
            frame = pd.DataFrame(frame)
        else:
            raise DataError(f"The data must be a path, or a pandas or polars frame, not a {type(frame).__name__}.")
    rows = frame.index if first_row is None else pd.RangeIndex(first_row, first_row + len(frame))
    return Cells([str(name) for name in frame.columns], [column for _, column in frame.items()], rows)


def file_cells(path: FilePath, options: ReadOptions, batch_rows: int | None) -> Iterator[Cells]:
    """All rows at once, or about `batch_rows` at a time. "-" is standard input."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if options.sheet is not None and suffix not in WORKBOOKS:
        raise ParameterError(f"sheet applies to workbooks, and {path} is not one.")
    with _opened(path) as file:
        try:
            if suffix in WORKBOOKS:
                yield _sheet_cells(file, options)
            elif suffix in (".parquet", ".pq"):
                yield from _parquet_cells(file, batch_rows)
            else:
                with gzip.open(file) if suffix == ".gz" else nullcontext(file) as stream:
                    yield from _text_cells(stream, options, batch_rows)
        except UnicodeError as error:
            raise DataError(f"{path} cannot be read as text ({error}). Name its encoding, such as cp1252.") from None
        except (pa.ArrowException, OSError, EOFError, zlib.error) as error:
            raise DataError(f"{path} cannot be read ({error}). Check it, or save it again.") from None


def _opened(path: Path) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")


def _text_blocks(stream: Any, encoding: str | None) -> Generator[str, None, None]:
    """Decoded text, cut between rows."""
    reader = io.BufferedReader(stream, _BLOCK)
    head = reader.peek(_BLOCK)
    encoding = encoding or chardet.detect(head, max_bytes=_BLOCK, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError("This is not a text file. Give CSV, TSV, xlsx or Parquet, named with its usual suffix.")
    try:
        text = io.TextIOWrapper(reader, encoding.replace("ascii", "utf-8"), newline="")
    except LookupError:
        raise ParameterError(f"Unknown encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    try:
        while block := text.read(_BLOCK):
            lines, quotes = [block], '"' in block and block.count('"')
            while len(lines) == 1 or (quotes % 2 and len(lines) < 1000):  # a quoted cell may span lines
                lines.append(text.readline())
                quotes += lines[-1].count('"')
            yield "".join(lines)
    finally:
        text.detach().detach()  # the stream is the caller's to close


def _text_cells(stream: Any, options: ReadOptions, batch_rows: int | None) -> Iterator[Cells]:
    with closing(_text_blocks(stream, options.encoding)) as blocks:
        head = next(blocks, "").removeprefix("\ufeff")
        delimiter = options.delimiter or guess_delimiter(head)
        layout = find_layout(head_rows(head, delimiter), options.header_row)
        pending: list[tuple[Any, Indices]] = []
        rows_done = 0

        def cells() -> Cells:
            tables, numbers = zip(*pending, strict=True)
            return Cells(layout.names, pa.concat_tables(tables).columns, pd.Index(np.hstack(numbers)), delimiter)

        split = partial(_split, delimiter=delimiter, n_fields=len(layout.names))
        for table, odd, left_open in _a_few_ahead(split, chain([head], blocks)):
            if batch_rows and (sum(len(part) for part, _ in pending) >= batch_rows or len(pending) > 16):
                yield cells()
                pending.clear()
            n_rows = len(table) + len(odd)
            numbers = rows_done + 1 + np.delete(np.arange(n_rows), [row.number - 1 for row in odd])
            _refuse_ragged([row for row in odd if rows_done + row.number > layout.first_data_row], rows_done, delimiter)
            if left_open:
                raise DataError(f"Row {numbers[-1]} opens a quote that is never closed. Close or remove it.")
            above, rows_done = int(np.searchsorted(numbers, layout.first_data_row + 1)), rows_done + n_rows
            pending.append((table[above:], numbers[above:]))
        yield cells()


def _a_few_ahead(function: Callable[[str], Any], blocks: Iterator[str]) -> Iterator[Any]:
    """`map` on threads. An executor's own would read the whole file first."""
    with ThreadPoolExecutor(threads := min(pa.cpu_count(), 4)) as pool:
        started = deque(pool.submit(function, block) for block in islice(blocks, 2 * threads))
        while started:
            started.extend(pool.submit(function, block) for block in islice(blocks, 1))
            yield started.popleft().result()


def _split(block: str, delimiter: str, n_fields: int) -> tuple[Any, list[Any], bool]:
    """A block's rows as Arrow text, those with another number of fields, and whether a quote was left open."""
    fields, odd = [str(place) for place in range(n_fields)], []
    data = (block if block.endswith(("\n", "\r")) else block + "\n").encode()

    def set_aside(row: Any) -> str:
        odd.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=fields),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.string()), check_utf8=False),
    )
    # A quote left open in the last column swallows the rest without making any row ragged.
    swallowed = bool(len(table)) and table.columns[-1][-1].as_py().endswith(("\n", "\r"))
    return table, odd, swallowed and not block.rstrip().endswith('"')


def _refuse_ragged(odd: list[Any], rows_done: int, delimiter: str) -> None:
    for row in odd:
        if row.text.replace(delimiter, "").strip(" \t\x1a"):
            raise DataError(
                f"Row {rows_done + row.number} has {count(row.actual_columns, 'field')} where the header has "
                f"{row.expected_columns}: {row.text[:60]!r}. Correct or delete the row; text that holds "
                f"{delimiter!r} needs quotes around it."
            )


def _parquet_cells(file: BinaryIO, batch_rows: int | None) -> Iterator[Cells]:
    import pyarrow.parquet

    source, first_row = pyarrow.parquet.ParquetFile(file, buffer_size=_BLOCK * bool(batch_rows), pre_buffer=False), 1
    for batch in source.iter_batches(batch_rows) if batch_rows and source.metadata.num_rows else [source.read()]:
        frame = batch.to_pandas()
        yield frame_cells(frame.reset_index() if any(frame.index.names) else frame, first_row)
        first_row += len(batch)


def _sheet_cells(file: BinaryIO, options: ReadOptions) -> Cells:
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_filelike(file)
        rows = _sheet(book, options.sheet).to_python(skip_empty_area=False)
    except python_calamine.CalamineError as error:
        raise DataError(f"The workbook cannot be read ({error}). Open it and save it again as xlsx.") from None
    layout = find_layout([[spelled(cell) for cell in row] for row in rows[:HEAD_ROWS]], options.header_row)
    body = rows[layout.first_data_row :]
    columns = [pa.chunked_array([[spelled(row[j]) for row in body]], pa.string()) for j in range(len(layout.names))]
    return Cells(layout.names, columns, pd.RangeIndex(layout.first_data_row + 1, len(rows) + 1))


def _sheet(book: Any, wanted: str | int | None) -> Any:
    """By name, or by number from 1. By default, the only visible sheet that holds a table."""
    names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is None:
        visible = [sheet.name for sheet in book.sheets_metadata if "Hidden" not in str(sheet.visible)]
        sheets = [load(name) for name in visible or names]
        tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1]
        if len(tables) > 1:
            raise DataError(
                f"The workbook has several tables. Name a sheet (--sheet). {suggest('', [t.name for t in tables])}"
            )
        return (tables or [sheet for sheet in sheets if sheet.height] or sheets)[0]
    choices = {str(number): name for number, name in enumerate(names, 1)} | {folded(name): name for name in names}
    if folded(str(wanted)) not in choices:
        raise DataError(f"The workbook has no sheet {wanted!r}. {suggest(wanted, names)}")
    return load(choices[folded(str(wanted))])
