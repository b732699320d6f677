"""What linear fits say about a recording: its lags, its season, and whether it must be differenced."""

from itertools import combinations_with_replacement

import numpy as np

from shoal.common.arrays import Array
from shoal.dynamic.recordings import Recording, Track, bridged, delayed, times_of
from shoal.dynamic.smoothing import seasonal_share, seasonal_strength

Lags = tuple[int, ...]
_USUAL_SEASONS = 4, 7, 12, 24, 168


def needs_differences(recordings: list[Recording]) -> bool:
    """True for an integrating plant, and for a series with a trend or one that wanders like a random walk."""
    inputs, outputs = max(recordings, key=lambda pair: len(pair[1]))
    outputs = bridged(outputs)
    if len(outputs) < 20 or not outputs.var(axis=0).all():
        return False
    roughness = np.diff(outputs, axis=0).var(axis=0) / outputs.var(axis=0)
    if inputs.shape[1]:
        return bool(roughness.max() < 1e-4)
    trend = np.corrcoef(np.arange(len(outputs)), outputs.T)[0, 1:] ** 2
    return bool(((trend > 0.3) | (roughness * len(outputs) < 40)).all())


def best_linear_lags(recordings: list[Recording], seasons: Lags = ()) -> tuple[Lags, Lags]:
    """The output and input lags of the ARX model with the least BIC. A series may get lags at its season too."""
    inputs, outputs = max(recordings, key=lambda pair: len(pair[1]))
    n_channels, n_known = inputs.shape[1] + outputs.shape[1], np.isfinite(outputs).sum(axis=0).min()
    orders = [p for p in (1, 2, 3, 4, 6, 9, 12, 16, 24, 32) if p == 1 or p * (4 + 2 * n_channels) < n_known]
    orders = orders[: 2 if n_known < 0.7 * len(outputs) else None]  # straight lines across gaps would call for many
    options = [tuple(range(1, p + 1)) for p in orders]
    if not inputs.shape[1] and (period := next((each for each in seasons[::-1] if 2 * each + 8 < len(outputs)), 0)):
        options += [(*short, period, period + 1) for short in options if short[-1] < period]
    track = Track.of(recordings, max(lags[-1] for lags in options))
    times = times_of(track.spans)[-5000:]

    def criterion(lags: Lags) -> float:
        design = np.column_stack(
            [np.ones(len(times)), delayed(track.outputs, lags, times), delayed(track.inputs, (0, *lags), times)]
        )
        residuals = track.outputs[times] - design @ np.linalg.lstsq(design, track.outputs[times])[0]
        return len(times) * float(np.log(residuals.var(axis=0) + 1e-16).mean()) + design.shape[1] * np.log(len(times))

    best = min(options, key=criterion)
    return best, (0, *best) if inputs.shape[1] else ()


def find_seasons(y: Array, likely: Lags = ()) -> Lags:
    """Up to two periods, shortest first: `likely` ones, or else usual ones and the autocorrelation's peaks."""
    y = y[-20_000:]
    found: Lags = ()
    for period in likely or sorted({*_USUAL_SEASONS, *_peaks(bridged(y[:, None])[:, 0])}):
        # Many are tried if none is likely, and then each must be plain.
        bar = 1 + (2.5 if likely and not found else 7) * np.sqrt(2 / (period - 1)) * (1 + period / len(y))
        if not (
            2 * period <= len(y) and seasonal_strength(y, found, period) > bar and _recurs(y, found, period, likely)
        ):
            continue
        # A period that no calendar has must keep its phase closely, or it is a cycle like the sunspots'.
        if likely or period in _USUAL_SEASONS or found or seasonal_share(y, (period,)) > 0.6:
            found = (*(each for each in found if period % each or period > 4 * each or likely), period)[-2:]
    return found or (find_seasons(y) if likely else ())


def _recurs(y: Array, known: Lags, period: int, likely: Lags) -> bool:
    """A cycle of no fixed length, or a smooth series, also has unequal means by phase. A season's changes recur."""
    changes = np.diff(bridged(y[:, None])[:, 0])
    for each in known:
        changes = changes[each:] - changes[:-each]
    if likely or len(changes) < period + 4:
        return bool(likely)
    changes = changes - changes.mean()
    phases = np.arange(len(changes)) % period
    explained = (np.bincount(phases, changes) ** 2 / np.bincount(phases)).sum() / (changes @ changes + 1e-300)
    return bool(explained > min((period + 4 * np.sqrt(2 * period)) / len(changes), 0.9))


def _peaks(y: Array) -> list[int]:
    """The lags of the first and of the highest clear peak in the autocorrelation, about a straight line."""
    times, most = np.arange(len(y)), min(len(y) // 3, 400)
    centred = y - np.polyval(np.polyfit(times, y, 1), times)
    correlation = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(centred))) ** 2)[: most + 2]
    rises, inner = correlation - np.minimum.accumulate(correlation), correlation[1:-1]
    is_peak = (inner > correlation[:-2]) & (inner >= correlation[2:]) & (rises[1:-1] > 0.2 * correlation[0])
    peaks = 1 + np.flatnonzero(is_peak & (inner > max(0.2, 2.5 / np.sqrt(len(y))) * correlation[0]))
    return [int(peaks[0]), int(peaks[correlation[peaks].argmax()])] if len(peaks) else []


def is_nonlinear(recordings: list[Recording], lags: Lags) -> bool:
    """Whether products of the nearest lags plainly improve an autoregression, on rows that they were not fitted to."""
    track = Track.of(recordings, lags[-1])
    if len(times := times_of(track.spans)[-3000:]) < 100:
        return False
    linear, near = delayed(track.outputs, lags, times), np.tanh(delayed(track.outputs, (1, 2, 3), times)[:, :6] / 2)
    products = [
        near[:, own].prod(axis=1)
        for size in (2, 3)
        for own in combinations_with_replacement(range(near.shape[1]), size)
    ]
    misses = []
    for design in linear, np.column_stack([linear, *products]):
        basis = np.linalg.qr(np.column_stack([np.ones(len(times)), design]))[0]
        residuals = track.outputs[times] - basis @ (basis.T @ track.outputs[times])
        misses.append(np.mean(abs(residuals) / (1 - (basis**2).sum(axis=1, keepdims=True)).clip(1e-3)))
    return bool(misses[0] > 1e-6 and misses[1] < (1 - max(0.03, 1.1 / np.sqrt(len(times)))) * misses[0])
