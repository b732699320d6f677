"""What a row of text cells looks like, before anything is known of the table."""

import re
from collections import Counter
from collections.abc import Iterable

from shoal.tables.reading.spelling import folded

Row = list[str]
HEAD_ROWS = 200  # from which the layout is found, not counting comments
COMMENT = re.compile(r"\s*(#(?!N/A|DIV/0|VALUE|NUM|NULL|REF|NV)|%|//|!(?=\s|$))")
_VALUE = re.compile(
    r"\W{0,3}\d[\d\s.,'’:/+\-eET]*(\W{0,2}| [AP]M|Z)|\d\d?[- ][A-Za-z]{3}[- ]\d[\d :]+|[A-Z][a-z]{2}-\d+"
)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eEdD][-+]?\d+)?")
UNIT = re.compile(
    r"[(\[].*[)\]]|\S*[/%°^µ²³$€£]\S*( \S+)?|[-–—1]|[kMGmcndu]?(m|g|s|l|L|V|A|W|Wh|J|N|Nm|Pa|Hz|bar|mol|[Oo]hm|B)[23]?"
    r"|(?i:deg ?[CFK]?|[CFK]|h|hrs?|min|sec|rpm|pp[mb]|psi|hPa|ft|in|lbs?|t|ha|mph|rad|USD|EUR|GBP|yrs?|mo|dy"
    r"|(year|month|day|hour|minute|second|unit|count|degree|meter|metre|volt)s?|percent|number)"
)


def n_known(row: Row, known: set[str]) -> int:
    return len(known.intersection(folded(cell) for cell in row if len(cell) < 1000))


def is_comment(row: Row) -> bool:
    return bool(row) and COMMENT.match(row[0]) is not None


def is_value(cell: str) -> bool:
    """A number or a date, loosely."""
    return len(cell) < 60 and _VALUE.fullmatch(cell) is not None


def n_filled(cells: Iterable[str]) -> int:
    return len(list(filter(str.strip, cells)))


def usual_width(rows: list[Row]) -> int:
    """Rows of values count for most, and rows of one field for little, since titles are such rows."""
    votes = Counter[int]()
    for row in rows:
        votes[len(row)] += (5 if len(row) > 1 else 1) * (1 + sum(map(is_value, row[-3:])))
    return max(votes, key=votes.__getitem__, default=0)
