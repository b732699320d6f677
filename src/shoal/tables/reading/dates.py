"""Dates and times as people write them."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.arrays import Array

FIRST_YEAR, FIRST_YEAR_IN_FORMAT_1 = 1950, 1969  # of the hundred that two digits stand for
_ZONE = r"(?: ?(?:Z|UTC|GMT|[+-]\d\d:?(?:\d\d)?))?"
_TIME = rf"\d{{1,2}}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?{_ZONE}"
_DOTTED = r"(?:[01]?\d|2[0-4])\.[0-5]\d\.[0-5]\d"
_THEN_TIME = rf"(?:(?:[T :]|, )(?P<time>{_TIME}|{_DOTTED}|\d\d\.\d\d))?"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY, _YEAR, _WEEKDAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)", "(?:[a-z]{3,9},? )?"
_FORMS = [
    re.compile(form + _THEN_TIME, re.I)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?P<sign>[-/.]) ?(?P<second>\d\d?)(?P=sign) ?{_YEAR}",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        rf"{_MONTH}[- ](?P<year>\d{{4}})",
        rf"{_WEEKDAY}{_DAY}\.?[- /]?{_MONTH},?[- /]?{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[- ]{_DAY},?[- /]?{_YEAR}",
        rf"(?P<year>\d{{4}})[- /]{_MONTH}[- /]{_DAY}",
    )
] + [
    re.compile(r"(?P<year>(?:18|19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?P<time>)"),
    re.compile(
        r"(?i)(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)[T:_ ](?P<time>\d{4}(?:\d\d)?|\d\d:\d\d(?::\d\d)?)Z?"
    ),
]
_EITHER_ORDER, _TIME_ALONE, _DOTTED_ALONE = _FORMS[1], re.compile(_TIME, re.I), re.compile(_DOTTED)
_DAY_AND_CLOCK = r"^\d+[-/.]\w+[-/.]\d+ \d\d?:\d\d(:\d\d)?( [AP]M)?$"


def looks_like_date(word: str) -> bool:
    return len(word) < 60 and bool(_TIME_ALONE.fullmatch(word) or _parts(word))


def _parts(word: str) -> dict[str, str]:
    return next((match.groupdict() for form in _FORMS if (match := form.fullmatch(word))), {})


def are_clock_times(words: Sequence[str]) -> bool:
    """Whether most are times of day alone. 18.00.00 can be no date, and so shows that 10.05.12 beside it is none."""
    if all(map(_DOTTED_ALONE.fullmatch, words)):
        pairs = (sorted(map(int, word.split(".")[:2])) for word in words)
        return any(not 1 <= lower <= 12 or higher > 31 for lower, higher in pairs)
    return 2 * sum(1 for word in words if _TIME_ALONE.fullmatch(word)) > len(words)


def order_evidence(words: Sequence[str]) -> tuple[set[bool], str | None]:
    """The values of `dayfirst` that some date demands, and a date whose meaning depends on it."""
    demanded, undecided = set(), None
    for match in filter(None, map(_EITHER_ORDER.fullmatch, words)):
        first, second = int(match["first"]), int(match["second"])
        if not (1 <= min(first, second) <= 12 and max(first, second) <= 31):
            continue
        if max(first, second) > 12:
            demanded.add(first > 12)
        elif first != second:
            undecided = undecided or match[0]
    return demanded, undecided


def first_year(words: Sequence[str]) -> int:
    """Two digits mean 1950 to 2049, unless that would tear a run of years such as 1935 to 1985 in two."""
    years = sorted({int(year) for word in words if len(year := _parts(word).get("year", "")) == 2})
    turn = FIRST_YEAR % 100
    if not (any(turn - 10 <= year < turn for year in years) and any(turn <= year < turn + 10 for year in years)):
        return FIRST_YEAR
    gaps = np.diff([years[-1] - 100, *years])
    return min(1900 + years[gaps.argmax()] - int(gaps.max()) // 2, FIRST_YEAR)


def iso_dates(cells: Any) -> Array | None:
    """A short cut: None unless every cell is null or a date in ISO's form, without a zone."""
    with suppress(pa.ArrowInvalid):
        return pc.cast(cells, pa.timestamp("us")).to_numpy()
    return None


def days_and_clocks(cells: Any) -> list[Any] | None:
    """A short cut for a log's time stamps, which all differ though their two halves repeat."""
    if not pc.all(pc.match_substring_regex(cells, _DAY_AND_CLOCK)).as_py():
        return None
    halves = pc.split_pattern(cells, " ", max_splits=1)
    return [pc.list_element(halves, place) for place in (0, 1)]


def parse_clocks(words: Sequence[str]) -> Array:
    """Times of day, put on 1 January 1970. NaT where a word is none."""

    def stamp(word: str) -> str | None:
        if _TIME_ALONE.fullmatch(word) or _DOTTED_ALONE.fullmatch(word):
            return f"1970-01-01 {_clock(word)}"
        return word if word.startswith("1970-01-0") else None  # as `read_table` gives them

    return _parsed(list(map(stamp, words)))


def parse_dates(words: Sequence[str], dayfirst: bool, first_year: int) -> Array:
    """NaT where a word is no date. Zones are taken to UTC."""

    def stamp(word: str) -> str | None:
        if not (parts := _parts(word)):
            return None
        day, month, year = parts.get("day", "1"), parts.get("month", ""), int(parts["year"])
        if "first" in parts:
            day, month = (parts["first"], parts["second"]) if dayfirst else (parts["second"], parts["first"])
        number = int(month) if month.isdecimal() else _MONTHS.index(month.casefold()) + 1
        year = first_year + (year - first_year) % 100 if len(parts["year"]) == 2 else year
        return f"{year:04}-{number:02}-{day:0>2} {_clock(parts['time'] or '00:00')}" if number <= 12 else None

    return _parsed(list(map(stamp, words)))


def _clock(time: str) -> str:
    if time.isdecimal():
        return ":".join(re.findall("..", time))
    time = time.replace(",", ".") if ":" in time else time.replace(".", ":")
    return time if time[1] != ":" else "0" + time


def _parsed(stamps: list[str | None]) -> Array:
    """From year-month-day and a time, in which hour 24 is the start of the next day."""
    late = np.array([stamp is not None and stamp[11:14] == "24:" for stamp in stamps], bool)
    texts = pd.Series(stamps, dtype=object)
    if late.any():
        texts[late] = texts[late].str.replace(" 24:", " 00:")
    dates = np.full(len(texts), "NaT", "datetime64[us]")
    for form in ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "mixed"):  # the last is far slower
        if (left := np.isnat(dates) & texts.notna().to_numpy()).any():
            with warnings.catch_warnings(action="ignore"):
                parsed = pd.to_datetime(texts[left], format=form, errors="coerce", utc=True)
            dates[left] = parsed.dt.tz_localize(None).to_numpy("datetime64[us]")
    return dates + late * np.timedelta64(1, "D")
