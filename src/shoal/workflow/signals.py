"""Recorded signals from a table: in the order of time, with a row for each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, count
from shoal.dynamic.stamps import EVEN, Calendar
from shoal.tables.encoding.encoder import read_numbers
from shoal.tables.reading.table import Table

_LONG_JUMP = 100  # steps, or a tenth of the rows; a longer one begins a new stretch
_TIME_WORDS = "t", "time", "timestamp", "year", "seconds", "column 1"


@dataclass(frozen=True, eq=False)
class Log:
    """One recording's unbroken stretch. A step that the table lacks has a row of gaps."""

    frame: pd.DataFrame  # indexed by any stamps
    rows: Indices  # for each of those, its place in the table, or −1
    name: Any = None  # of the recording
    calendar: Calendar | None = None
    step: float | None = None  # if the times are plain numbers

    def times_after(self, end: int, n_steps: int) -> Any:
        """Those of the steps that follow the first `end` rows, if it has times."""
        last, steps = self.frame.index[end - 1], np.arange(1, n_steps + 1)
        if self.calendar:
            return self.calendar.after(last, steps)
        return None if self.step is None else (last + steps * self.step).round(10)


def signal_frame(table: Table, names: Sequence[str]) -> pd.DataFrame:
    columns = {
        name: read_numbers(table, name, "boolean" if table.kind(name) == "boolean" else "number") for name in names
    }
    return pd.DataFrame(columns)


def time_columns(table: Table, given: str | None, signals: Sequence[str]) -> list[str]:
    """By default the one column of dates, or one that is named like time. A date may have its time of day beside it."""
    others = [name for name in table.names if name not in signals]
    dates = [name for name in others if table.kind(name) == "date"]
    clocks = [name for name in dates if np.nanmax(abs(read_numbers(table, name, "date")), initial=0) < 1]
    days = [table.find(given)] if given else [name for name in dates if name not in clocks]
    if len(days) > 1:
        raise DataError(f"{days[0]!r} and {days[1]!r} both hold dates. Say which is the time, with --time.")
    if days:
        is_day = table.kind(days[0]) == "date" and not np.nansum(read_numbers(table, days[0], "date") % 1)
        return [*days, *(clocks if is_day and len(clocks) == 1 else [])]
    named = [name for name in others if table.kind(name) == "number" and name.casefold() in _TIME_WORDS]
    # A year that comes with a month or a quarter is not the whole time.
    named = [name for name in named if name.casefold() != "year" or (np.diff(table.column(name)) != 0).all()]
    return clocks[:1] or named[:1]


def _periods(table: Table, others: Sequence[str]) -> tuple[str, Array] | None:
    """Days since 1970 from a year beside a month or a quarter, or from words such as 1986Q4 or Dec-78."""
    by_word = {name.casefold(): name for name in others}
    for word, months in ("month", 1), ("quarter", 3):
        if word in by_word and (year := by_word.get("year")) and table.kind(year) == "number":
            words = pd.Series(table.column(by_word[word], "text")).astype(str)
            named = pd.to_datetime(words.str[:3], format="%b", errors="coerce").dt.month
            number = pd.to_numeric(words.str.strip("Qqtr "), errors="coerce").fillna(named)
            parts = pd.DataFrame({"year": table.column(year), "month": (number - 1) * months + 1, "day": 1})
            if not (stamps := pd.to_datetime(parts, errors="coerce")).hasnans:
                return year, _days(stamps)
    for name in (name for name in others if table.kind(name) == "text"):
        words = pd.Series(table.column(name, "text")).astype(str).str.replace(r"[ /_.-]", "", regex=True).str.upper()
        words = words.str.replace(r"^(Q\d)(\d{4})$", r"\2\1", regex=True)
        words = words.str.replace(r"(?<=^\d{4})Q([1-4])$", lambda found: f"M{3 * int(found[1]) - 2}", regex=True)
        for form in "%YM%m", "%b%y", "%b%Y", "%Y%b", "%B%Y":
            if not (stamps := pd.to_datetime(words, format=form, errors="coerce")).hasnans:
                return name, _days(stamps)
    return None


def _days(stamps: pd.Series) -> Array:
    return ((stamps - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


def _times(table: Table, given: str | None, signals: Sequence[str]) -> tuple[str, Array, bool] | None:
    """The column that messages name, the times, and whether those are days since 1970."""
    others = [name for name in table.names if name not in signals]
    columns = time_columns(table, given, signals)
    if not (columns and table.kind(columns[0]) == "date"):
        wanted = [
            name for name in others if not given or name in columns or name.casefold() in ("year", "month", "quarter")
        ]
        if periods := _periods(table, wanted):
            return *periods, True
    if columns and table.kind(columns[0]) == "text":
        raise DataError(
            f"Column {columns[0]!r} cannot be read as times. Write dates such as 2024-01-31, or give --time none."
        )
    if not columns:
        return None
    times = np.sum([read_numbers(table, name, table.kind(name)) for name in columns], axis=0)
    return columns[0], times, table.kind(columns[0]) == "date"


def logs_in(table: Table, names: Sequence[str], time: str | None, group: str | None) -> tuple[list[Log], list[str]]:
    """Each `group`'s rows, cut at long jumps in `time`; and notes on what was done."""
    frame, group = signal_frame(table, names), group and table.find(group)
    is_untimed, logs = time is not None and time.lower() == "none" and not table.has(time), []
    found = None if is_untimed else _times(table, time, [*names, group or ""])
    notes = [] if found or is_untimed else ["No time stamps were found, so the rows were taken to be oldest first."]
    labels = table.column(group, "text") if group else pd.Categorical(np.zeros(len(table), int))
    if group and (labels.codes < 0).any():
        raise DataError(f"The recording in {table.place(group, int(labels.codes.argmin()))} is missing. Name it.")
    for rows in frame.groupby(labels.codes, sort=False).indices.values():
        name = labels[rows[0]] if group else None
        if not found or len(rows) < 3:
            logs.append(Log(frame.iloc[rows].reset_index(drop=True), rows, name))
        else:
            logs += _timed(table, frame, rows, found, name, notes)
    for log in logs:
        log.frame.attrs[EVEN] = True
    return logs, list(dict.fromkeys(notes))


def _timed(
    table: Table, frame: pd.DataFrame, rows: Indices, found: tuple[str, Array, bool], name: Any, notes: list[str]
) -> list[Log]:
    column, times, is_date = found[0], found[1][rows], found[2]
    if np.isnan(times).any():
        raise DataError(f"The time in {table.place(column, rows[np.isnan(times).argmax()])} is missing. Fill it in.")
    if np.mean(np.diff(times) < 0) > 0.9:
        rows, times = rows[::-1], times[::-1]
        notes.append("The rows were newest first, and were put in the order of time.")
    stamps, calendar, step = (
        pd.Index(times),
        None,
        float(np.median(np.diff(np.unique(times)))) if np.ptp(times) else 1.0,
    )
    places = (times - times[0]) / step
    if is_date:
        if abs(times).max() < 1:  # times of day alone start again at midnight
            times = times + np.cumsum(np.diff(times, prepend=times[0]) < -0.5)
        stamps = pd.DatetimeIndex((times * 86_400_000).round().astype("datetime64[ms]"))
        calendar = Calendar.of(stamps.sort_values())
        places = _without_clock_changes(calendar.places(stamps), stamps, calendar, notes)
    ratios = np.diff(places)
    if (backward := ratios <= 0).any():
        first = int(backward.argmax()) + 1
        is_repeat = (places[:first] == places[first]).any()
        remedy = "Delete or average the repeated row" if is_repeat else "Sort the rows by time"
        raise DataError(
            f"The time in {table.place(column, rows[first])} is not after the one before. {remedy}; or if the file "
            "holds several recordings, name their column with --recording; or take the rows as they are with "
            "--time none."
        )
    # A tenth of a step is allowed for jitter.
    if (uneven := ((np.abs(ratios - np.rint(ratios)) > 0.11) | (ratios < 0.5)) & (ratios < 5)).any():
        first = int(uneven.argmax())
        raise DataError(
            f"The time step before {table.place(column, rows[first + 1])} is {ratios[first]:.2f} times the usual one. "
            "Resample the recording to even steps, or take the rows as they are with --time none."
        )
    logs = []
    for first, end in pairwise([0, *(np.flatnonzero(ratios > max(_LONG_JUMP, len(rows) / 10)) + 1), len(rows)]):
        numbers = np.append(0, np.cumsum(np.rint(ratios[first : end - 1]))).astype(int)
        source, every = np.full(numbers[-1] + 1, -1), np.arange(numbers[-1] + 1)
        source[numbers] = rows[first:end]
        before = np.searchsorted(numbers, every, "right") - 1
        index = stamps[first:end][before]
        if (lacking := np.flatnonzero(source < 0)).size:
            notes.append(f"The table has no row for {count(len(lacking), 'step')} of time, treated as missing values.")
            if not calendar:
                index = index + step * (every - numbers[before])
            elif (regular := calendar.after(stamps[first], every)) is not None:
                index = index.where(source >= 0, regular)
        logs.append(Log(frame.reindex(source).set_axis(index), source, name, calendar, step))
    return logs


def _without_clock_changes(places: Array, stamps: Any, calendar: Calendar, notes: list[str]) -> Array:
    """In the small hours of a Sunday in autumn or spring, a local clock repeats or skips an hour."""
    if not 0 < calendar.seconds <= 3600 or calendar.slots is not None:
        return places
    leaps, hour = np.diff(places, prepend=places[0] - 1) - 1, 3600 / calendar.seconds
    is_change = np.isin(stamps.month, [3, 4, 9, 10, 11]) & (stamps.hour <= 4) & (stamps.day_of_week == 6)
    is_change &= abs(abs(leaps) - hour) < 0.11
    notes += [
        "The clock changed by an hour, as for daylight saving time, and the rows were treated as evenly spaced."
    ] * bool(is_change.any())
    return places - np.cumsum(np.where(is_change, leaps, 0))
