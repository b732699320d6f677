"""Time stamps: the calendar that they follow, the seasons that it suggests, and the stamps that come next."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError
from shoal.dynamic.recordings import is_several

_DAY = 86_400.0
EVEN = "even steps"  # the attribute of a frame whose rows are known to be


@dataclass(frozen=True, eq=False)
class Calendar:
    """A time is a number of steps since the first stamp. Steps are months, open days, open times of day, or even."""

    first: pd.Timestamp
    months: int = 0
    at_month_end: bool = False
    seconds: float = 0.0
    slots: Array | None = None  # the seconds since Monday's midnight at which there are samples, if not at all steps

    @classmethod
    def of(cls, stamps: pd.DatetimeIndex) -> "Calendar":
        """From three or more stamps that do not fall."""
        gaps = np.diff(_seconds(stamps))
        step = float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 1.0
        if (
            step >= 27 * _DAY
            and (stamps.is_month_end.all() or np.ptp(stamps.day) <= 3)
            and step % (7 * _DAY) + np.ptp(gaps)
        ):
            return cls(stamps[0], round(step / (30.44 * _DAY)), bool(stamps.is_month_end.all()))
        in_week = (_seconds(stamps) + 3 * _DAY) % (7 * _DAY)
        days, times = np.unique(in_week // _DAY), np.unique(in_week % _DAY)
        span = _seconds(stamps)[-1] - _seconds(stamps)[0]
        if step <= _DAY and not (_DAY % step or ((times - times[0]) % step).any()):
            # What never has a sample, over several weeks or days, is closed and not missing.
            days = days if span > 15 * _DAY else np.arange(7.0)
            times = times if span > 3 * _DAY else np.arange(times[0] % step, _DAY, step)
            if len(days) * len(times) * step < 7 * _DAY and len(stamps) > 2 * len(times):
                return cls(stamps[0], seconds=step, slots=(days[:, None] * _DAY + times).ravel())
        return cls(stamps[0], seconds=step)

    def places(self, stamps: pd.DatetimeIndex) -> Array:
        if self.months:
            return np.array((stamps.year - self.first.year) * 12 + stamps.month - self.first.month) / self.months
        seconds = _seconds(pd.DatetimeIndex([self.first]).append(stamps))
        if self.slots is None:
            return (seconds[1:] - seconds[0]) / self.seconds
        weeks, within = np.divmod(seconds + 3 * _DAY, 7 * _DAY)
        numbers = weeks * len(self.slots) + np.searchsorted(self.slots, within)
        return numbers[1:] - numbers[0]

    def after(self, last: pd.Timestamp, steps: Indices) -> Any:
        """The stamps so many steps later, or None if they lie past what a date can hold."""
        if steps.max() * (self.months * 31 * _DAY or self.seconds * 10) > (2260 - last.year) * 365 * _DAY:
            return None
        if self.months:
            later = pd.DatetimeIndex([last + pd.DateOffset(months=self.months * int(k)) for k in steps])
            return later + pd.offsets.MonthEnd(0) if self.at_month_end else later
        if self.slots is None:
            return last + pd.to_timedelta(steps * self.seconds, "s")
        now = (_seconds(pd.DatetimeIndex([last]))[0] + 3 * _DAY) % (7 * _DAY)
        weeks, slot = np.divmod(np.searchsorted(self.slots, now) + steps, len(self.slots))
        return last + pd.to_timedelta(weeks * 7 * _DAY + self.slots[slot] - now, "s")

    @property
    def seasons(self) -> tuple[int, ...]:
        if self.months:
            return (12 // self.months,) if self.months in (1, 2, 3, 4, 6) else ()
        if self.slots is not None:
            per_day = len(np.unique(self.slots % _DAY))
            return tuple(each for each in (per_day, len(self.slots)) if each > 1)
        if self.seconds == 7 * _DAY:
            return (52,)
        return tuple(
            int(each) for each in (_DAY / self.seconds, 7 * _DAY / self.seconds) if not each % 1 and 1 < each <= 2016
        )


def _seconds(stamps: pd.DatetimeIndex) -> Array:
    return np.asarray((stamps.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(seconds=1))


def _stamps_of(index: Any) -> pd.DatetimeIndex | None:
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    return index if isinstance(index, pd.DatetimeIndex) and len(index) > 2 and not index.hasnans else None


def likely_seasons(index: Any) -> tuple[int, ...]:
    return () if (stamps := _stamps_of(index)) is None else Calendar.of(stamps.sort_values()).seasons


def sample_seconds(signal: Any) -> float | None:
    """The usual time between the samples of a frame or series with stamps."""
    stamps = _stamps_of(getattr(signal, "index", None))
    return None if stamps is None else float(np.median(abs(np.diff(_seconds(stamps)))))


def check_order(signal: Any) -> None:
    if (stamps := _stamps_of(getattr(signal, "index", None))) is not None and np.mean(
        np.diff(_seconds(stamps)) < 0
    ) > 0.3:
        raise DataError("The index's time stamps are not in order, oldest first. Sort the rows with sort_index().")


def on_calendar(u: Any, y: Any) -> tuple[Any, Any]:
    """With a row of gaps for each step that y's stamps lack. Inputs follow if they have as many rows."""
    if is_several(y):
        inputs = u if is_several(u) and len(u) == len(y) else [None] * len(y)
        pairs = list(map(on_calendar, inputs, y))
        return [each for each, _ in pairs] if inputs is u else u, [each for _, each in pairs]
    check_order(y)
    if (stamps := _stamps_of(getattr(y, "index", None))) is None or y.attrs.get(EVEN) or not stamps.is_unique:
        return u, y
    stamps = stamps.tz_convert("UTC") if stamps.tz and np.median(np.diff(_seconds(stamps))) <= 3600 else stamps
    places = (calendar := Calendar.of(stamps)).places(stamps)
    is_whole = abs(places - places.round()).max() < 0.11 and np.diff(places.round()).min() > 0
    if not (is_whole and len(y) - 0.5 < places[-1] < 20 * len(y)) or (u is not None and len(u) != len(y)):
        return u, y
    every = np.arange(round(places[-1]) + 1)
    index = calendar.after(stamps[0], every)

    def filled(signal: Any) -> Any:
        frame = signal if hasattr(signal, "reindex") else pd.DataFrame(signal)
        return frame.set_axis(places.round().astype(int)).reindex(every).set_axis(every if index is None else index)

    return None if u is None else filled(u), filled(y)
