"""A workbook's sheet as cells, which keep the types that it gave them."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa

from shoal.common.errors import DataError, ShoalWarning, suggest
from shoal.tables.reading.cells import Cells
from shoal.tables.reading.footnotes import notes_start
from shoal.tables.reading.habits import Habits
from shoal.tables.reading.layout import find_layout
from shoal.tables.reading.options import ReadOptions
from shoal.tables.reading.rows import HEAD_ROWS
from shoal.tables.reading.spelling import folded, spelled

Sheet = dict[int, Sequence[Any]]  # the rows that hold something, by their numbers from 0
_SMALL_AREA = 2_000_000  # cells
_DAY_ZERO = datetime.datetime(1899, 12, 31)


def sheet_cells(file: BinaryIO, options: ReadOptions, habits: Habits | None) -> Cells:
    sheet = _chosen_sheet(file, options.sheet)
    if sheet:
        sheet = _without_far_notes(sheet)
    width, end = max(map(len, sheet.values()), default=0), max(sheet, default=-1) + 1

    def shown(numbers: Iterable[int]) -> list[list[str]]:
        rows = (sheet.get(number, ()) for number in numbers)
        return [[spelled(cell) for cell in row] + [""] * (width - len(row)) for row in rows]

    most = HEAD_ROWS + max(options.header_row or 0, options.data_row or 0, min(sheet, default=0))
    layout = find_layout(shown(range(min(most, end))), options, habits)
    last = range(max(end - HEAD_ROWS, layout.first_data_row), end)
    numbers: Sequence[int] = range(
        layout.first_data_row, last.start + notes_start(shown(last), width, habits is not None)
    )
    if habits is None and len(layout.names) > 1:
        numbers = [number for number in sheet if number in numbers]
    rows = [sheet.get(number, ()) for number in numbers]
    columns = [_column([row[j] if j < len(row) else "" for row in rows]) for j in range(len(layout.names))]
    return Cells(
        layout.names, columns, pd.Index(numbers, dtype=int) + 1, source="sheet", header_words=layout.header_words
    )


def _without_far_notes(sheet: Sheet) -> Sheet:
    """A lone cell far below the table is a slip of the hand, and would make a row of every empty one above it."""
    numbers = list(sheet)
    while len(numbers) > 1 and numbers[-1] - numbers[-2] > HEAD_ROWS and sum(c != "" for c in sheet[numbers[-1]]) == 1:
        warnings.warn(f"The lone cell in row {numbers.pop() + 1} was left out.", ShoalWarning, stacklevel=2)
    return {number: sheet[number] for number in numbers}


def _column(cells: list[Any]) -> Any:
    """Arrow text if all cells are text; else a Series, of one type if they have one."""
    types = set(map(type, cells))
    if types <= {str}:
        return pa.chunked_array([cells], pa.string())
    if datetime.time in types:  # a time past 24 hours comes as a date in 1900, unless it has the format of a duration
        cells = [c - _DAY_ZERO if isinstance(c, datetime.datetime) and c.year <= 1900 else c for c in cells]
    cells = [None if isinstance(cell, str) and not cell.strip() else cell for cell in cells] if str in types else cells
    types = set(map(type, cells)) - {type(None)}
    if types <= {int, float}:
        return pd.Series(cells, dtype=float)
    if types <= {datetime.date, datetime.datetime}:
        return pd.Series(cells, dtype="datetime64[us]")
    return pd.Series(cells, dtype="timedelta64[us]" if types == {datetime.timedelta} else object)


def _chosen_sheet(file: BinaryIO, wanted: str | int | None) -> Sheet:
    """By name, or by number from 1. By default, the only visible sheet that holds a table."""
    import python_calamine

    is_sparse = _has_sparse_sheet(file)
    try:
        file.seek(0)
        book = python_calamine.CalamineWorkbook.from_filelike(file)

        def load(name: str) -> Sheet:
            if is_sparse:
                return _filled_rows(_streamed_rows(file, name))
            return _filled_rows(book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False))

        names = book.sheet_names
        if wanted is not None:
            choices = {str(number): name for number, name in enumerate(names, 1)} | {
                folded(name): name for name in names
            }
            if folded(str(wanted)) not in choices:
                raise DataError(f"The workbook has no sheet {wanted!r}. {suggest(wanted, names)}")
            return load(choices[folded(str(wanted))])
        visible = [
            each.name
            for each in book.sheets_metadata
            if "Hidden" not in str(each.visible) and "Chart" not in str(each.typ)
        ]
        sheets = {name: load(name) for name in visible or names}
    except python_calamine.CalamineError as error:
        raise DataError(f"The workbook cannot be read ({error}). Open it and save it again as xlsx.") from None
    tables = [
        name
        for name, sheet in sheets.items()
        if len(sheet) > 1 and any(len(row) - row.count("") > 1 for row in sheet.values())
    ]
    if len(tables) > 1:
        raise DataError(f"The workbook has several tables. Name a sheet (--sheet). {suggest('', tables)}")
    return sheets[tables[0]] if tables else next(filter(None, sheets.values()), {})


def _filled_rows(rows: Iterable[Sequence[Any]]) -> Sheet:
    return {n: row for n, row in enumerate(rows) if any(not isinstance(cell, str) or cell.strip() for cell in row)}


def _has_sparse_sheet(file: BinaryIO) -> bool:
    """Calamine is fast, but makes room for every cell up to the last: a space in Z1048576 takes a gigabyte."""
    try:
        with zipfile.ZipFile(file) as archive:
            for entry in archive.infolist():
                if re.fullmatch(r"xl/worksheets/[^/]+\.xml", entry.filename):
                    with archive.open(entry) as part:
                        start = part.read(2**20)
                    # A small sheet shows all its cells here. A large one states its last.
                    pattern = (
                        rb' r="([A-Z]{1,3})(\d{1,7})"'
                        if len(start) == entry.file_size
                        else rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"'
                    )
                    corners = re.findall(pattern, start) or [(b"A", b"1")]
                    letters = max((column for column, _ in corners), key=lambda column: (len(column), column))
                    width = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
                    if width * max(int(row) for _, row in corners) > max(_SMALL_AREA, entry.file_size):
                        return True
    except (
        zipfile.BadZipFile,
        NotImplementedError,
        RuntimeError,
        ValueError,
    ):  # not xlsx, or calamine will say what is wrong
        pass
    return False


def _streamed_rows(file: BinaryIO, name: str) -> Iterator[Sequence[Any]]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[name]
    sheet.reset_dimensions()
    for row in sheet.iter_rows(values_only=True):
        yield ["" if cell is None else cell for cell in row]
