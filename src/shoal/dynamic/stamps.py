"""Time stamps: the calendar that they follow, the seasons that it suggests, and the stamps that come next."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices

_DAY = 86_400.0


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


def likely_seasons(index: Any) -> tuple[int, ...]:
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    is_usable = isinstance(index, pd.DatetimeIndex) and len(index) > 2 and not index.hasnans
    return Calendar.of(index.sort_values()).seasons if is_usable else ()
