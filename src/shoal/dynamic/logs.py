"""What a plant's log shows before any network is trained: its dead times and its spikes.

Both come from regressing the outputs on the inputs behind a few first-order lags, which no noise in the outputs biases.
"""

from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.dynamic.recordings import Recording, bridged, delayed

_POLES = 0, 0.5, 0.8, 0.93, 0.98, 0.995
_MOST_DELAY, _LEAST_DELAY, _MOST_INPUTS, _ROWS = 500, 4, 20, 3000


def _lagged(signal: Array) -> Array:
    from scipy.signal import lfilter  # slow to import, and a series has no use for it

    return np.column_stack([lfilter([1 - pole], [1, -pole], signal - signal[0]) for pole in _POLES])


def _fitted(design: Array, target: Array) -> Array:
    design = design - design.mean(axis=0)
    gram = design.T @ design
    return target.mean() + design @ np.linalg.solve(
        gram + (1e-10 * gram.trace() + 1e-300) * np.eye(len(gram)), design.T @ target
    )


def dead_times(recordings: list[Recording]) -> tuple[int, ...]:
    """For each input, the samples that pass before any output answers it; 0 if they are under four."""
    inputs, outputs = max(recordings, key=lambda pair: len(pair[1]))
    most = min(len(inputs) // 4, _MOST_DELAY)
    if most < 2 * _LEAST_DELAY or not 0 < inputs.shape[1] <= _MOST_INPUTS:
        return (0,) * inputs.shape[1]
    ramp = np.linspace(0, 1, len(inputs))  # with an input's sum, for an integrating plant
    bases = [np.column_stack([_lagged(u), np.cumsum(u - u.mean()) / len(u) ** 0.5, ramp * u.std()]) for u in inputs.T]
    found = np.array([_delays_of(inputs, bases, signal, most) for signal in outputs.T[:6]]).min(axis=0)
    return tuple(np.where(np.isfinite(found), found, 0).astype(int).tolist())


def _delays_of(inputs: Array, bases: list[Array], y: Array, most: int) -> Array:
    """For one output. Infinite for an input that does not move it."""
    times = most + np.flatnonzero(~np.isnan(y[most:]))
    times = times[:: len(times) // _ROWS + 1]
    delays, gains = np.zeros(len(bases), int), np.zeros((len(bases), 2))
    if len(times) < 25 * len(bases):
        return delays * 1.0
    parts = np.zeros((len(bases), len(times)))
    for j in list(range(len(bases))) * (1 + 2 * (len(bases) > 1)):
        left = y[times] - parts.sum(axis=0) + parts[j]

        def misfit(delay: Any, basis: Array = bases[j], left: Array = left) -> float:
            return float(np.var(left - _fitted(basis[times - delay], left))) + 1e-300

        # Every delay while the input changes quickly; else a coarse scan, and then a fine one.
        stride = 1 if np.diff(inputs[:, j]).var() > 0.5 * inputs[:, j].var() else 3
        coarse: Any = min(range(0, most + 1, stride), key=misfit)
        delays[j] = min(np.arange(coarse - 3, coarse + 4).clip(0, most), key=misfit)
        # Between sparse outputs many delays fit alike, and one that is too late cannot be made up for.
        earlier = np.arange(max(delays[j] - int(np.diff(times).min() * np.isnan(y).mean() / 2), 0), delays[j] + 1)
        delays[j] = next(each for each in earlier if misfit(each) <= misfit(delays[j]) * (1 + 6 / len(times)))
        parts[j], least = _fitted(bases[j][times - delays[j]], left), misfit(delays[j])
        # Two lags in a row, as of two tanks, must not pass for a dead time.
        richer = np.column_stack([bases[j], *(_lagged(bases[j][:, k])[:, k] for k in (2, 3, 4))])
        matters = parts[j].var() > 0.01 * y[times].var()
        gains[j] = left.var() / least * matters, misfit(0, richer) / misfit(delays[j], richer)
    delays *= (delays >= _LEAST_DELAY) & (gains[:, 1] > 1.03) & (gains[:, 0] > 1.2)
    for j in np.flatnonzero(delays).tolist() if np.isnan(y).mean() < 0.3 else ():
        # A resonance can pass for a delay, but its first response is prompt. And a slow drift can, but it has none.
        own, others = _one_step_misfit(inputs, y, delays, most), np.arange(len(delays)) != j
        if own > 1.01 * _one_step_misfit(inputs, y, delays * others, most):
            delays[j] = 0
        elif own > (1 - 15 / len(times)) * _one_step_misfit(inputs[:, others], y, delays[others], most):
            gains[j, 0] = 0
    return np.where(gains[:, 0] > 1.05, delays, np.inf)


def _one_step_misfit(inputs: Array, y: Array, delays: Indices, first: int) -> float:
    times = (first + np.flatnonzero(~np.isnan(y[first:])))[: 4 * _ROWS]
    fed = [delayed(inputs[:, [j]], range(max(delay - 1, 0), delay + 5), times) for j, delay in enumerate(delays)]
    design = np.hstack([delayed(bridged(y[:, None]), range(1, 7), times), *fed])
    return float(np.var(y[times] - _fitted(design / (design.std(axis=0) + 1e-300), y[times])))


def unexplained(inputs: Array, y: Array) -> Array:
    """What a linear plant leaves of an output."""
    design = np.hstack(
        [*(_lagged(signal) for signal in inputs.T[:_MOST_INPUTS]), delayed(inputs[:, :_MOST_INPUTS], range(1, 5))]
    )
    return y - _fitted(design / (design.std(axis=0) + 1e-300), bridged(y[:, None])[:, 0])


def without_spikes(recording: Recording) -> tuple[Recording, int]:
    """With gaps for outputs that leap and return within three samples for no reason in the inputs, and their number."""
    from scipy.ndimage import median_filter

    inputs, outputs = recording
    if not 0 < inputs.shape[1] <= _MOST_INPUTS or len(outputs) < 100 or np.isnan(outputs).mean() > 0.3:
        return recording, 0
    cleaned = outputs.copy()
    for y, own in zip(bridged(outputs).T, cleaned.T, strict=True):
        leaps = [abs(each - median_filter(each, 7, mode="mirror")) for each in (y, unexplained(inputs, y))]
        usual = np.maximum(np.quantile(leaps[1], 0.9), median_filter(leaps[1], 21, mode="mirror"))
        is_spike = np.minimum(*leaps) > np.maximum(4.5 * usual, 0.1 * np.subtract(*np.quantile(y, [0.9, 0.1])))
        # What happens at the inputs' own leaps is the plant's doing.
        moves = abs(np.diff(inputs, axis=0, prepend=inputs[:1])) > 0.5 * inputs.std(axis=0)
        after_move = delayed(moves.sum(axis=1, keepdims=True), range(5)).sum(axis=1) > 0
        is_plants = after_move.mean() < 0.4 and is_spike.sum() > 3 and after_move[is_spike].mean() > 0.8
        own[is_spike & (is_spike.mean() < 0.04 and not is_plants)] = np.nan
    return (inputs, cleaned), int(np.isnan(cleaned).sum() - np.isnan(outputs).sum())
