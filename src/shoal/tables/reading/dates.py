"""Dates and times as people write them."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from shoal.common.arrays import Array

_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:Z|UTC|[+-]\d\d:?(?:\d\d)?))?"
_THEN_TIME = rf"((?:[T ]|, ){_TIME})?"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_EITHER_ORDER = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d){_THEN_TIME}", re.I)
_UNMISTAKABLE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|(?:19|20)\d\d-\d\d|{_MONTH}[- ]\d{{4}}|(?:[a-z]{{3,9}},? )?"
    rf"(?:{_DAY}\.?[- /]?{_MONTH}|{_MONTH}[- ]{_DAY}),?[- /]?(?:\d{{4}}|\d\d)){_THEN_TIME}",
    re.I,
)
_TIME_ALONE = re.compile(_TIME, re.I)


def looks_like_date(word: str) -> bool:
    return any(pattern.fullmatch(word) for pattern in (_UNMISTAKABLE, _EITHER_ORDER, _TIME_ALONE))


def order_evidence(words: Sequence[str]) -> tuple[set[bool], str | None]:
    """The values of `dayfirst` that some date demands, and a date whose meaning depends on it."""
    demanded, undecided = set(), None
    for match in filter(None, map(_EITHER_ORDER.fullmatch, words)):
        first, second = int(match[1]), int(match[3])
        if (first > 12) != (second > 12):
            demanded.add(first > 12)
        elif first != second:
            undecided = undecided or match[0]
    return demanded, undecided


def parse_dates(words: Sequence[str], dayfirst: bool) -> Array:
    """NaT where a word is no date. A time alone is put on 1 January 1970, and zones are taken to UTC."""

    def unmistakable(word: str) -> str | None:
        if _UNMISTAKABLE.fullmatch(word):
            return word
        if match := _EITHER_ORDER.fullmatch(word):
            day, month = (match[1], match[3]) if dayfirst else (match[3], match[1])
            year = match[4] if len(match[4]) == 4 else ("19" if match[4] > "68" else "20") + match[4]
            return f"{year}-{month:0>2}-{day:0>2}{match[5] or ''}" if int(month) <= 12 else None
        return f"1970-01-01 {word}" if _TIME_ALONE.fullmatch(word) else None

    texts = pd.Series([unmistakable(word) for word in words], dtype=object)
    dates = np.full(len(texts), "NaT", "datetime64[us]")
    for form in ("ISO8601", "mixed"):  # the second is a hundred times slower
        left = np.isnat(dates)
        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(texts[left], format=form, errors="coerce", utc=True)
        dates[left] = parsed.dt.tz_localize(None).to_numpy("datetime64[us]")
    return dates
