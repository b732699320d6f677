"""Recorded signals: checked, cut at their gaps, and laid end to end with their delayed copies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, count
from shoal.core.checks import check_finite

Recording = tuple[Array, Array]  # inputs and outputs, each samples × channels


def as_signal(values: Any, what: str, n_channels: int | None = None, *, gaps: bool = False) -> Array:
    try:
        signal = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} must be numbers, samples × channels ({error}).") from None
    signal = signal[:, None] if signal.ndim == 1 else signal
    if signal.ndim != 2 or signal.shape[1] != (signal.shape[1] if n_channels is None else n_channels):
        wanted = "channels" if n_channels is None else count(n_channels, "channel")
        raise DataError(f"{what} has shape {np.shape(values)}. Give samples × {wanted}.")
    if signal.size:
        check_finite(np.where(np.isnan(signal), 0, signal) if gaps else signal, what)
    return signal


def is_several(values: Any) -> bool:
    """A list of arrays is a list of recordings. A list of numbers or of lists is one."""
    return isinstance(values, list | tuple) and bool(values) and getattr(values[0], "ndim", 0) > 0


def as_recordings(u: Any, y: Any) -> list[Recording]:
    """A gap in any channel ends one recording and begins another."""
    ys = list(y) if is_several(y) else [y]
    us = [None] * len(ys) if u is None else list(u) if is_several(u) else [u]
    if len(us) != len(ys):
        raise DataError(f"u has {count(len(us), 'recording')} and y has {len(ys)}. Give a list of arrays for each.")
    pieces: list[Recording] = []
    widths: list[int | None] = [None, None]
    for own_u, own_y in zip(us, ys, strict=True):
        outputs = as_signal(own_y, "y", widths[1], gaps=True)
        inputs = outputs[:, :0] if own_u is None else as_signal(own_u, "u", widths[0], gaps=True)
        widths = [inputs.shape[1], outputs.shape[1]]
        if len(inputs) != len(outputs):
            raise DataError(
                f"u has {count(len(inputs), 'sample')} and y has {len(outputs):,}. They must be equally long."
            )
        whole = ~np.isnan(np.hstack([inputs, outputs])).any(axis=1)
        edges = np.flatnonzero(np.diff(whole, prepend=False, append=False)).reshape(-1, 2)
        pieces += [(inputs[first:end], outputs[first:end]) for first, end in edges]
    if not pieces:
        raise DataError("The recording has no complete sample.")
    return pieces


def delayed(signal: Array, lags: Any, times: Indices | range | None = None) -> Array:
    """Samples × (lags × channels). Before its start a signal is taken to have held its first value."""
    if isinstance(times, range) and times.start >= max(lags, default=0):  # copying is faster than gathering
        columns = [signal[times.start - lag : times.stop - lag] for lag in lags]
        return np.hstack([signal[: len(times), :0], *columns])
    places = (np.arange(len(signal)) if times is None else np.asarray(times))[:, None] - np.asarray(lags, int)
    return signal.take(places, axis=0, mode="clip").reshape(len(places), places.shape[1] * signal.shape[1])


@dataclass(frozen=True, eq=False)
class Track:
    """Scaled recordings end to end. `spans` has the first and the end of the samples in each that are predicted."""

    inputs: Array
    outputs: Array
    spans: Indices

    @classmethod
    def of(cls, recordings: list[Recording], lead: int) -> "Track":
        """The first `lead` samples of each only serve as its past, so that no lag reaches into another."""
        kept = [pair for pair in recordings if len(pair[1]) > lead]
        if not kept:
            longest = max(len(y) for _, y in recordings)
            raise DataError(
                f"The longest stretch without a gap has {count(longest, 'usable sample')}, and the lags need more "
                f"than {lead}. Use fewer lags, or a longer recording."
            )
        ends = np.cumsum([len(y) for _, y in kept])
        inputs, outputs = (np.vstack(signals) for signals in zip(*kept, strict=True))
        return cls(inputs, outputs, np.column_stack([np.append(0, ends[:-1]) + lead, ends]))

    def cut(self, length: int | None) -> Indices:
        """The spans in stretches of at most `length` samples."""
        if length is None:
            return self.spans
        firsts = [np.arange(first, end, length) for first, end in self.spans]
        ends = [np.minimum(own + length, end) for own, end in zip(firsts, self.spans[:, 1], strict=True)]
        return np.column_stack([np.concatenate(firsts), np.concatenate(ends)])


def times_of(spans: Indices) -> Indices:
    lengths = spans[:, 1] - spans[:, 0]
    return np.arange(lengths.sum()) + np.repeat(spans[:, 0] - (np.cumsum(lengths) - lengths), lengths)
