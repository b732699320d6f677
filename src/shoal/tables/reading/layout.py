"""Finding the table among a file's first rows: its delimiter, its header, and where its data starts."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, pairwise

from shoal.common.errors import DataError
from shoal.tables.reading.spelling import NO_NUMBER, tidy

HEAD_ROWS = 200
_VALUE = re.compile(r"\W{0,3}\d[\d\s.,'’:/+\-eET]*\W{0,2}")  # a number or a date, loosely
_UNIT = re.compile(r"[(\[].*[)\]]|.*[/%°^µ²³$€£].*|\S{0,4}|years?|months?|days?|hours?|units?|counts?", re.I)


@dataclass(frozen=True)
class Layout:
    names: list[str]  # one for each field of a data row; empty where the header has none
    first_data_row: int  # counted from 0


def head_rows(text: str, delimiter: str) -> list[list[str]]:
    try:
        return list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), HEAD_ROWS))
    except csv.Error:
        return []


def guess_delimiter(text: str) -> str:
    """The one under which most rows have the same number of fields, and the first of them holds names."""

    def merit(delimiter: str) -> tuple[bool, float]:
        rows = [row for row in head_rows(text, delimiter) if _filled(row)]
        width = _usual_width(rows)
        if width < 2:
            return False, 0.0
        first = next(row for row in rows if len(row) >= max(width - 1, 2))
        return not all(map(_is_value, first)), sum(len(row) == width for row in rows) / len(rows)

    merits = {delimiter: merit(delimiter) for delimiter in "\t;,|"}
    best = max(merits, key=merits.__getitem__)
    one_name_on_top = not merits[best][0] and not _is_value(text.lstrip().partition(best)[0])
    return "\t" if one_name_on_top else best  # one column, perhaps with decimal commas


def find_layout(rows: list[list[str]], header_row: int | None) -> Layout:
    """`header_row` counts from 1; 0 says that there is none."""
    rows = [[tidy(cell) for cell in row] for row in rows]
    used = [number for number, row in enumerate(rows) if _filled(row)]
    if not used:
        raise DataError("The table is empty. It needs a row of column names and rows of data.")
    width = _usual_width([rows[number] for number in used])
    if header_row == 0:
        return Layout([f"V{column + 1}" for column in range(width)], used[0])
    if header_row is not None and header_row - 1 not in used:
        raise DataError(f"header_row is {header_row}, but that row is empty or not among the first {HEAD_ROWS}.")
    body = [rows[number] for number in used[min(len(used) // 2, 20) :] if len(rows[number]) == width]
    columns = list(zip(*body, strict=True))
    numeric = [j for j, cells in enumerate(columns) if 2 * sum(map(_is_value, cells)) > _filled(cells)]
    header = header_row - 1 if header_row else _header(rows, used, columns, numeric)
    names = rows[header]
    if len(names) == width - 1 and _are_row_names(columns[0] if columns else ()):
        names = ["", *names]  # R's write.table gives the row names no field in the header
    elif len(names) < width and not _filled(cell for column in columns[len(names) :] for cell in column):
        names = names + [""] * (width - len(names))
    below = [number for number in used if number > header]
    if len(below) > 1 and _is_units(rows[below[0]], numeric, columns):
        header = below[0]
    return Layout(names[: max(width, max(j + 1 for j, name in enumerate(names) if name))], header + 1)


def _header(rows: list[list[str]], used: list[int], columns: list[tuple[str, ...]], numeric: list[int]) -> int:
    """Titles and notes are sparse rows, or are parted from the table by an empty row."""
    n_columns = sum(1 for cells in columns if _filled(cells))
    least = max(0.7 * (n_columns - 1), min(n_columns - 1, 2), 1)

    def is_full(row: list[str]) -> bool:
        return _filled(row) >= least and not row[0].endswith(":") and not (n_columns == 2 and not _filled(row[1:]))

    def holds_values(row: list[str]) -> bool:
        return 2 * sum(_is_value(row[j]) for j in numeric if j < len(row)) > len(numeric)

    full = [number for number in used if is_full(rows[number])] or used
    first_data = next((number for number in full if holds_values(rows[number])), full[0])
    above = [number for number in full if number < first_data]
    if not above:
        row = rows[first_data]
        new_words = [cell for j, cell in enumerate(row[: len(columns)]) if cell and cell not in columns[j]]
        if numeric and len(used) > 1 and all(map(_is_value, new_words)) and _is_like_data(row, columns):
            raise DataError(
                f"Row {first_data + 1} holds data, not column names. Add a row of names; or set header_row to 0, "
                f"which names the columns V1, V2, ..., or to {first_data + 1} if these are the names."
            )
        return first_data
    widest = max(_filled(rows[number]) for number in above)
    above = [number for number in above if _filled(rows[number]) == widest]
    return next(number for number in above if above[-1] - number == len(above) - 1 - above.index(number))


def _is_like_data(row: list[str], columns: list[tuple[str, ...]]) -> bool:
    """Numbers can be names, as years and wavelengths are, but then a word stands among them."""
    return all(_is_value(cell) or cells.count(cell) > 1 or not cell for cell, cells in zip(row, columns, strict=False))


def _is_units(row: list[str], numeric: list[int], columns: list[tuple[str, ...]]) -> bool:
    over_numbers = [row[j] for j in numeric if j < len(row) and row[j] not in NO_NUMBER]
    is_level = any(cells.count(cell) > 1 and cell not in NO_NUMBER for cell, cells in zip(row, columns, strict=False))
    if set(row) <= {"", "-", "–", "—"}:
        return True
    if not over_numbers or is_level or any(_is_value(cell) and cell != "1" for cell in row) or "1" in over_numbers[:1]:
        return False
    return len(over_numbers) > 1 or all(_UNIT.fullmatch(cell) for cell in row)


def _are_row_names(cells: tuple[str, ...]) -> bool:
    """A header that is one short may also have lost a name, so row names must be words or count upward."""
    if all(cell.isdecimal() for cell in cells):
        return all(int(a) < int(b) for a, b in pairwise(cells))
    return len(set(cells)) == len(cells) and not any(map(_is_value, cells))


def _is_value(cell: str) -> bool:
    return len(cell) < 60 and _VALUE.fullmatch(cell) is not None


def _filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _usual_width(rows: list[list[str]]) -> int:
    """Rows of one field count for little, since titles are such rows."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: counts[width] * (1 if width > 1 else 0.2), default=0)
