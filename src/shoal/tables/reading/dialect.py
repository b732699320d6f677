"""How a text file parts its fields: by which delimiter or by aligning spaces, and with which quotes."""

import csv
import re
from collections.abc import Iterator, Sequence

import numpy as np

from shoal.common.errors import DataError
from shoal.tables.reading.rows import HEAD_ROWS, NUMBER, UNIT, Row, is_comment, is_value, n_filled, n_known, usual_width
from shoal.tables.reading.spelling import folded

MOST_COLUMNS, LONGEST_ROW = 200_000, 16_000_000
ALIGNED = (" ", "  ")  # as delimiters: any run of spaces, or a run of two or more
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def head_rows(text: str, delimiter: str, quote: str = '"', most: int = HEAD_ROWS) -> tuple[list[Row], list[int]]:
    """With the place in the text where each row starts, and where the last one ends."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
    rows, starts, n_comments, end = list[Row](), [0], 0, 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text):
            end = line.end()
            yield line[0]

    for row in csv.reader(lines(), delimiter=delimiter, quotechar=quote):
        if len(row) > MOST_COLUMNS:
            raise DataError(
                f"Row {len(rows) + 1} has over {MOST_COLUMNS:,} fields. Give each observation a line of its own."
            )
        rows.append(row)
        starts.append(end)
        n_comments += n_comments < 10_000 and is_comment(row)
        if len(rows) - n_comments >= most:
            break
    return rows, starts


def unaligned(text: str, delimiter: str) -> tuple[str, str]:
    """With one character between the fields of a table that spaces or tabs align, and that character."""
    if delimiter not in ALIGNED:
        return text, delimiter
    codes, sign = np.frombuffer(f"\n{text}\n".encode(), np.uint8), " " if delimiter == " " else "\t"
    is_end, is_gap = (codes == 10) | (codes == 13), (codes == 32) | (codes == 9)
    if '"' in text:
        quotes = np.cumsum(codes == 34, dtype=np.int32)
        is_gap &= (quotes - np.maximum.accumulate(quotes * is_end)) % 2 == 0  # counted from the line's start
    if sign == "\t":
        is_outside = is_gap | is_end
        is_gap[1:-1] &= is_outside[:-2] | is_outside[2:] | (codes[1:-1] == 9)
    codes = np.where(is_gap, np.uint8(ord(sign)), codes) if sign == "\t" or "\t" in text else codes
    if (is_spare := is_gap & np.roll(is_gap | is_end, 1)).any():
        codes, is_gap, is_end = codes[~is_spare], is_gap[~is_spare], is_end[~is_spare]
    if (is_spare := is_gap & np.roll(is_end, -1)).any():
        codes = codes[~is_spare]
    return codes[1:-1].tobytes().decode(), sign


def guess_quote(text: str) -> str:
    """The apostrophe, if it encloses whole fields in most lines."""
    lines = text[:20_000].splitlines()[:50]
    enclosed = sum(1 for line in lines if re.search(r"(^|[,;\t|])'[^'=+@]*'([,;\t|]|$)", line))
    return "'" if 2 * enclosed >= len(lines) > 0 and not any('"' in line for line in lines) else '"'


def guess_delimiter(text: str, quote: str = '"', known_names: Sequence[str] = ()) -> str:
    """The one under which most rows have the same number of fields, and the first of them holds names."""
    known = set(map(folded, known_names))
    lines, starts = head_rows(text, "\t", quote)
    top = text[: starts[-1]]
    tables = {"\t": lines} | {each: head_rows(top, each, quote)[0] for each in ";,|" if each in top}
    if " " in top or "\t" in top:
        tables |= {each: head_rows(*unaligned(top, each), quote)[0] for each in ALIGNED if each == " " or each in top}

    is_quoted = top.startswith('"') and all('" "' in line for line in top.splitlines()[:20] if line)

    def merit(delimiter: str) -> tuple[int, bool, float]:
        rows = [row for row in tables[delimiter] if n_filled(row)]
        table = [row for row in rows if not is_comment(row)] or rows
        width = usual_width(table)
        named = max((n_known(row, known) for row in rows if len(row) > 1), default=0) if len(known) > 1 else 0
        regular = [row for row in table if len(row) == width]
        if width < 2 or (delimiter in ALIGNED and named < 2 and not (is_quoted or _is_aligned(table, regular))):
            return 0, False, 0.0
        if delimiter == "  " and any(
            re.search(r"(^| )[-+.\d]+ [-+.\d]+( |$)", cell) for row in regular[-20:] for cell in row
        ):
            return 0, False, 0.0
        first = next(row for row in table if len(row) >= max(width - 1, 2))
        share = len(regular) / len(table)
        if delimiter in ALIGNED:  # it needs a clear lead, for many a cell holds a space
            return named, True, max(share - 0.15, 0.01)
        if all(_holds_several_numbers(row[0]) for row in regular[-3:]) and " " in tables:
            return named, False, 0.0
        return named, not all(map(is_value, first)) or not _is_one_name(table[0]), share

    merits = {delimiter: merit(delimiter) for delimiter in tables}
    best = max(merits, key=merits.__getitem__)
    return best if any(merits[best][:2]) else "\t"  # else one column, perhaps with decimal commas


def _is_one_name(row: Row) -> bool:
    return len(row) == 1 and not is_value(row[0])


def _holds_several_numbers(cell: str) -> bool:
    words = cell.split()
    return len(words) > 2 and all(map(NUMBER.fullmatch, words[:3])) and ("." in cell or "  " in cell.strip())


def _is_aligned(table: list[Row], regular: list[Row]) -> bool:
    """Whether words parted by spaces are fields, and not one column of "50 kg", "1 234,5" or "New York"."""
    columns = list(zip(*regular[len(regular) // 2 :], strict=True))
    if any(2 * sum(cell.endswith((",", ";", "|")) for cell in cells) > len(cells) for cells in columns):
        return False
    numeric = [cells for cells in columns if 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells)]
    if len(columns) == 2 and len(numeric) == 1 and all(map(UNIT.fullmatch, columns[1])):
        return False
    return bool(numeric) and not (_is_one_name(table[0]) and len(regular) == len(table) - 1 and len(numeric) < 3)
