"""Recorded signals: checked, cut at their long gaps, and laid end to end with their delayed copies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, count
from shoal.core.checks import check_finite

Recording = tuple[Array, Array]  # inputs and outputs, each samples × channels; an output is NaN where it is not known
SHORT_GAP = 10  # samples of an input that are bridged
_LONG_GAP = 100  # samples without any output, or ten times as many as is usual, end a recording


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


def runs_of(mask: Any) -> Indices:
    """The first and the end of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def bridged(signal: Array, longest: float = np.inf) -> Array:
    """With straight lines across the gaps that are no longer than this, and level ones at the ends."""
    if not (gaps := np.isnan(signal)).any():
        return signal
    signal = signal.copy()
    for values, own in zip(signal.T, gaps.T, strict=True):
        short = times_of((runs := runs_of(own))[np.diff(runs)[:, 0] <= longest])
        values[short] = np.interp(short, np.flatnonzero(~own), values[~own]) if not own.all() else np.nan
    return signal


def _safely_bridged(inputs: Array) -> Array:
    """Across short gaps, where an input is so smooth or so steady that a straight line is nearly right."""
    filled = bridged(inputs, SHORT_GAP)
    for own, given in zip(filled.T, inputs.T, strict=True) if filled is not inputs else ():
        runs, spread = runs_of(np.isnan(given) & ~np.isnan(own)), np.nanstd(own) if not np.isnan(own).all() else 0
        for length in np.unique(np.diff(runs)):
            k, same = (length + 1) // 2, runs[np.diff(runs)[:, 0] == length]
            bends = abs(given[k:-k] - (given[: -2 * k] + given[2 * k :]) / 2)
            is_rough = np.mean(bends[~np.isnan(bends)] > 0.25 * spread) > 0.4 if np.isfinite(bends).any() else False
            leaps = abs(own[same[:, 1].clip(max=len(own) - 1)] - own[(same[:, 0] - 1).clip(0)]) > spread
            own[times_of(same[leaps | is_rough])] = np.nan
    return filled


def held(signal: Array) -> Array:
    """With the last known value in each gap, and the first before any."""
    known = ~np.isnan(signal)
    places = np.maximum.accumulate(np.where(known, np.arange(len(signal))[:, None], known.argmax(axis=0)), axis=0)
    return np.take_along_axis(signal, places, axis=0)


def _n_future(outputs: Array) -> int:
    """The last rows, if they have no outputs."""
    return int((np.cumsum(np.isfinite(outputs).sum(axis=1)[::-1]) == 0).sum())


def as_recordings(u: Any, y: Any) -> tuple[list[Recording], list[str]]:
    """A gap in the inputs that cannot be bridged ends a recording. Returns notes on that too."""
    ys = list(y) if is_several(y) else [y]
    us = [None] * len(ys) if u is None else list(u) if is_several(u) else [u]
    if len(us) != len(ys):
        raise DataError(f"u has {count(len(us), 'recording')} and y has {len(ys)}. Give a list of arrays for each.")
    pieces: list[Recording] = []
    widths: list[int | None] = [None, None]
    n_given = n_bridged = 0
    for own_u, own_y in zip(us, ys, strict=True):
        outputs = as_signal(own_y, "y", widths[1], gaps=True)
        inputs = outputs[:, :0] if own_u is None else as_signal(own_u, "u", widths[0], gaps=True)
        widths = [inputs.shape[1], outputs.shape[1]]
        if len(inputs) != len(outputs):
            raise DataError(
                f"u has {count(len(inputs), 'sample')} and y has {len(outputs):,}. They must be equally long."
            )
        n_given, had_gap, inputs = (
            n_given + len(outputs) - _n_future(outputs),
            np.isnan(inputs).sum(axis=1) > 0,
            _safely_bridged(inputs),
        )
        usable, silences = np.isnan(inputs).sum(axis=1) == 0, runs_of(np.isnan(outputs).all(axis=1))
        lengths = np.diff(silences)[:, 0]
        longest = max(_LONG_GAP, 10 * np.median(lengths) * (len(lengths) > 10)) if len(lengths) else 0
        usable[times_of(silences[lengths > longest])] = False
        for first, end in runs_of(usable):
            if (known := ~np.isnan(outputs[first:end])).any(axis=0).all():
                own = slice(*(first + np.flatnonzero(known.any(axis=1))[[0, -1]] + [0, 1]))
                pieces.append((inputs[own], outputs[own]))
                n_bridged += int(had_gap[own].sum())
    if not pieces:
        raise DataError("The recording has no sample with its inputs and outputs.")
    n_masked, n_lost = sum(np.isnan(y).any(axis=1).sum() for _, y in pieces), n_given - sum(len(y) for _, y in pieces)
    notes = [
        f"{count(n_masked, 'sample')} with a missing output did not count in the error. Their inputs were still used."
    ] * bool(n_masked)
    notes += [f"Missing inputs were interpolated in {count(n_bridged, 'sample')}."] * bool(n_bridged)
    notes += [
        f"Gaps that could not be interpolated cost {n_lost:,} of the {n_given:,} samples, and left "
        f"{count(len(pieces), 'stretch')}."
    ] * bool(n_lost)
    return pieces, notes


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
    say: Array  # of each output of each sample; 0 in a gap, where `outputs` has a straight line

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
        inputs, given = (np.vstack(signals) for signals in zip(*kept, strict=True))
        outputs, spans = (
            np.vstack([bridged(y) for _, y in kept]),
            np.column_stack([np.append(0, ends[:-1]) + lead, ends]),
        )
        return cls(inputs, np.nan_to_num(outputs), spans, 1.0 - np.isnan(given))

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
