"""What linear fits say about a recording: its lags, its season, and whether it must be differenced."""

import numpy as np

from shoal.dynamic.recordings import Recording, Track, delayed, times_of

Lags = tuple[int, ...]


def needs_differences(recordings: list[Recording]) -> bool:
    """True for an integrating plant, and for a series with a trend or one that wanders like a random walk."""
    inputs, outputs = max(recordings, key=lambda pair: len(pair[1]))
    if len(outputs) < 20 or not outputs.var(axis=0).all():
        return False
    roughness = np.diff(outputs, axis=0).var(axis=0) / outputs.var(axis=0)
    if inputs.shape[1]:
        return bool(roughness.max() < 1e-4)
    trend = np.corrcoef(np.arange(len(outputs)), outputs.T)[0, 1:] ** 2
    return bool(((trend > 0.3) | (roughness * len(outputs) < 40)).all())


def best_linear_lags(recordings: list[Recording]) -> tuple[Lags, Lags]:
    """The output and input lags of the ARX model with the least BIC. A series may get lags at its season too."""
    inputs, outputs = max(recordings, key=lambda pair: len(pair[1]))
    n_channels = inputs.shape[1] + outputs.shape[1]
    orders = [p for p in (1, 2, 3, 4, 6, 9, 12, 16, 24, 32) if p == 1 or p * (4 + 2 * n_channels) < len(outputs)]
    options = [tuple(range(1, p + 1)) for p in orders]
    if not inputs.shape[1] and (period := season(outputs[:, 0])):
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


def season(series: np.ndarray) -> int | None:
    """The lag of the highest clear peak of the autocorrelation, if the series holds three such periods."""
    centred, most = series[-20_000:] - series[-20_000:].mean(), min(len(series) // 3, 400)
    correlation = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(centred))) ** 2)[: most + 1]
    rises = correlation - np.minimum.accumulate(correlation)
    peak = int(np.where(rises > 0.2 * correlation[0], correlation, -np.inf).argmax())
    return (
        peak if 1 < peak < most and correlation[peak] > max(0.2, 4 / np.sqrt(len(centred))) * correlation[0] else None
    )
