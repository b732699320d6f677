"""From files to cells. Libraries decode and split; nothing is typed here."""

import gzip
import io
import re
import sys
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa

from shoal.common.advice import Advice
from shoal.common.errors import DataError, ParameterError
from shoal.runtime.files import FilePath
from shoal.tables.reading import packages
from shoal.tables.reading.cells import Cells, arrow_cells
from shoal.tables.reading.delimited import Part, Splitter
from shoal.tables.reading.dialect import LONGEST_ROW
from shoal.tables.reading.habits import Habits
from shoal.tables.reading.options import ReadOptions
from shoal.tables.reading.workbooks import sheet_cells

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_BLOCK = 2**20  # characters read at a time
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_CODE_PAGES = ["cp932", "gb18030", *(f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254))]
# A byte that tells of a language: not ASCII, and none that only Western Windows writes so, as a lone £, ° or µ.
_TELLING = re.compile(rb"[\x80-\xff]{2}|\xa3[a-z]|(?<!m)\xb3|\xf1(?![aeiou])|[^\x01-\x80\xa0\xa3\xb0-\xb3\xb5\xbd\xf1]")
_NO_TABLES = {"JSON": r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[', "XML or HTML": r"(?i)\s*<(\?xml|!doctype|html|table)"}


@dataclass(frozen=True)
class Request:
    options: ReadOptions
    habits: Habits | None  # of the model that is to answer for every row
    batch_rows: int | None  # about how many rows to give at a time; None for all at once


def file_cells(path: FilePath, request: Request) -> Iterator[Cells]:
    """The format goes by the suffix. "-" is standard input, and a folder holds the parts of a Parquet table."""
    path, options = Path(path).expanduser(), request.options
    suffix = path.suffix.lower()
    if options.sheet is not None and suffix not in (*WORKBOOKS, *packages.WITH_SEVERAL_TABLES):
        raise ParameterError(f"sheet applies to workbooks and to MATLAB's and R's files, and {path} is none of them.")
    with _opened(path) as file:
        try:
            if path.is_dir():
                yield from _folder_cells(path, request.batch_rows)
            elif suffix in WORKBOOKS:
                yield sheet_cells(file, options, request.habits)
            elif suffix in (".parquet", ".pq"):
                yield from _parquet_cells(file, request.batch_rows)
            elif suffix in packages.READERS:
                yield packages.package_cells(path, options.sheet, options.encoding)
            else:
                with gzip.open(file) if suffix == ".gz" else nullcontext(file) as stream:
                    yield from _text_cells(stream, request)
        except UnicodeError as error:
            raise DataError(f"{path} cannot be read as text ({error}). Name its encoding, such as cp1252.") from None
        except (pa.ArrowException, OSError, EOFError, zlib.error) as error:
            raise DataError(f"{path} cannot be read ({error}). Check it, or save it again.") from None


def _opened(path: Path) -> AbstractContextManager[BinaryIO]:
    if path.is_dir():
        return io.BytesIO()  # its parts are opened one by one
    return nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")


def _encoding(head: bytes, habits: Habits | None) -> str:
    """The detector sees only lines that tell, since a mass of digits misleads it. Training settles the code page."""
    plain = head.isascii() and b"\0" not in head
    lines = b"" if plain else b"".join(filter(_TELLING.search, head.splitlines(keepends=True)))
    pages = [habits.encoding] if habits and habits.encoding in _CODE_PAGES else _CODE_PAGES
    usual = "utf-8" if plain else "cp1252"
    found = chardet.detect(
        lines,
        max_bytes=_BLOCK,
        include_encodings=[*_UNICODE, *pages],
        empty_input_encoding=usual,
        no_match_encoding=pages[0] if len(pages) == 1 else "cp1252",
        compat_names=False,
    )
    if found["encoding"] is None:
        raise DataError("This is not a text file. Give CSV, TSV, xlsx or Parquet, named with its usual suffix.")
    return found["encoding"].replace("ascii", "utf-8")


def _text_blocks(text: Any) -> Generator[str, None, None]:
    """Cut between rows. A short last block joins the one before, so that all notes below the table are in one."""
    previous = ""
    try:
        while block := text.read(_BLOCK):
            lines, quotes, room = [block], '"' in block and block.count('"'), LONGEST_ROW
            while len(lines) == 1 or (quotes % 2 and len(lines) < 1000):  # a quoted cell may span lines
                lines.append(text.readline(room))
                quotes += lines[-1].count('"')
                if not (room := room - len(lines[-1])):
                    raise DataError(
                        f"A row has over {LONGEST_ROW:,} characters. Give each observation a line of its own."
                    )
            if len(block) == _BLOCK and previous:
                yield previous
                previous = ""
            previous += "".join(lines)
        yield previous
    finally:
        text.detach().detach()  # the stream is the caller's to close


def _text_cells(stream: Any, request: Request) -> Iterator[Cells]:
    reader = io.BufferedReader(stream, _BLOCK)
    encoding = request.options.encoding or _encoding(reader.peek(_BLOCK), request.habits)
    try:
        text = io.TextIOWrapper(reader, encoding, newline="")
    except LookupError:
        raise ParameterError(f"Unknown encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    with closing(_text_blocks(text)) as blocks:
        head = next(blocks).removeprefix("\ufeff")
        for kind, start in _NO_TABLES.items():
            if re.match(start, head):
                raise DataError(f"This is {kind}, not a table. Save it as CSV. {Advice.PANDAS}")
        if packages.is_arff(head):
            yield packages.arff_cells(head + "".join(blocks))
            return
        splitter, head = Splitter.of(head, request.options, request.habits)
        layout, pending = splitter.layout, list[Part]()

        def cells() -> Cells:
            columns = pa.concat_tables(part.table for part in pending).columns
            rows = pd.Index(np.hstack([part.numbers for part in pending]))
            return Cells(layout.names, columns, rows, splitter.delimiter, "text", encoding, layout.header_words)

        rows_done, most = layout.first_data_row, request.batch_rows
        for part, following in pairwise(chain(_a_few_ahead(splitter.split, chain([head], blocks)), [None])):
            assert part is not None
            if most and (sum(len(each.table) for each in pending) >= most or len(pending) > 16):
                yield cells()
                pending.clear()
            pending.append(splitter.checked(part, rows_done, is_last=following is None))
            rows_done += part.n_rows
        yield cells()


def _a_few_ahead(function: Callable[[str], Part], blocks: Iterator[str]) -> Iterator[Part]:
    """`map` on threads. An executor's own would read the whole file first."""
    with ThreadPoolExecutor(threads := min(pa.cpu_count(), 4)) as pool:
        started = deque(pool.submit(function, block) for block in islice(blocks, 2 * threads))
        while started:
            started.extend(pool.submit(function, block) for block in islice(blocks, 1))
            yield started.popleft().result()


def _parquet_cells(file: BinaryIO, batch_rows: int | None) -> Iterator[Cells]:
    import pyarrow.parquet

    source = pyarrow.parquet.ParquetFile(file, buffer_size=_BLOCK * bool(batch_rows), pre_buffer=False)
    return _numbered(source.iter_batches(batch_rows) if batch_rows and source.metadata.num_rows else [source.read()])


def _folder_cells(folder: Path, batch_rows: int | None) -> Iterator[Cells]:
    """The parts in the order of their numbers, with a column for each level of folders named like year=2024."""
    import pyarrow.dataset

    def by_number(path: Path) -> list[str]:
        return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))]

    files = [path for path in folder.rglob("*") if path.suffix.lower() in (".parquet", ".pq") and path.is_file()]
    files = [path for path in files if not any(part[0] in "._" for part in path.relative_to(folder).parts)]
    if not files:
        raise DataError(f"{folder} is a folder with no Parquet files in it. Name a file.")
    paths = [path.as_posix() for path in sorted(files, key=by_number)]
    how = {"format": "parquet", "partitioning": "hive", "partition_base_dir": folder.as_posix()}
    source = pyarrow.dataset.dataset(paths, **how)
    schemas = [source.schema, *(part.physical_schema for part in source.get_fragments())]
    source = pyarrow.dataset.dataset(paths, pa.unify_schemas(schemas, promote_options="permissive"), **how)
    in_parts = batch_rows and source.count_rows()
    return _numbered(
        source.to_batches(batch_size=batch_rows, fragment_readahead=1) if in_parts else [source.to_table()]
    )


def _numbered(batches: Any) -> Iterator[Cells]:
    first_row = 1
    for batch in batches:
        yield arrow_cells(batch, first_row)
        first_row += len(batch)
