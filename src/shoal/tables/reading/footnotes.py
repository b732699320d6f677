"""Where a table ends and the notes below it start."""

import re
from itertools import takewhile

from shoal.tables.reading.rows import Row, is_value, n_filled
from shoal.tables.reading.spelling import NO_NUMBER

_NOTE = re.compile(
    r"(?i)((foot)?notes?|sources?|quelle|copyright|legend)\b ?(:|$)|©|```|[*#%†]+( |$)|\*+\w+ |[-=_]{3,}"
)


def notes_start(rows: list[Row], width: int, later: bool) -> int:
    """How many of a file's last rows are the table's. The rest are footnotes, and the empty rows above those.

    In a `later` table, a name with nothing beside it is a case that needs an answer, unless it reads like a note.
    """
    first = next((place for place in range(width) if any(row[place:] and row[place].strip() for row in rows)), 0)

    def could_be_note(row: Row) -> bool:
        cells = [cell.strip() for cell in row if cell.strip()]
        if len(row) != width:
            return len(cells) < 2 or 2 * sum(map(is_value, cells)) <= len(cells)
        return not n_filled(row[first + 1 :]) or (len(cells) == 2 < width - first and len(cells[1].split()) > 2)

    end = len(rows) - len(list(takewhile(could_be_note, rows[::-1])))
    starts = [row[first].strip() for row in rows[:end] if len(row) == width]
    starts_with_values = 2 * sum(map(is_value, starts)) > len(starts)
    for place in range(end, len(rows) if width > 1 else 0):
        row, is_apart = rows[place], place > 0 and not n_filled(rows[place - 1])
        text = " ".join(" ".join(row).split())
        if text in NO_NUMBER or is_value(text):
            continue
        is_sentence, is_alone = len(text.split()) > 2, n_filled(row) == 1
        cannot_be_data = len(row) != width or starts_with_values
        is_note = (is_sentence or is_apart) and (is_alone or is_apart) and (is_alone or is_sentence)
        if _NOTE.match(text) or (is_note and (cannot_be_data or (is_apart and not later))):
            while place > 0 and not n_filled(rows[place - 1]):
                place -= 1
            return place
    return len(rows)
