"""Exponential smoothing of one series, for many settings at once: a level, a damped trend and seasons.

    error = y − (level + φ trend + seasons), or with relative seasons y / (1 + seasons) − (level + φ trend)
    level ← level + φ trend + α error     trend ← φ trend + β error     season ← season + γ (1 − α) error

A setting's drift is a further trend that never changes. α = 0 with γ = 1 repeats the last season.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices

FAMILIES = "a level", "half the linear trend", "a damped trend", "a drift", "the last season"
_ODDS = np.array([0.15, 1, 1, 1, 1])
_SHARPNESS = 4
_ALPHAS = 0.02, 0.07, 0.14, 0.23, 0.35, 0.5, 0.65, 0.82, 1.0
_GAMMAS = 0.0, 0.12, 0.3, 0.6
_TRENDS = (0.03, 0.97), (0.12, 0.93), (0.35, 0.85)  # β / α and φ
FADING = 0.995  # of a drift, for each step ahead, so that no trend goes on for ever
_KEPT = 4  # settings of each family


class States(NamedTuple):
    """Before each sample, and after the last: times × settings."""

    level: Array
    trend: Array
    drift: Array  # for each setting
    relative: Array  # likewise: 1 if its seasons are factors
    rings: list[Array]  # for each season: row t + period holds its value for that phase once sample t is known

    def of(self, kept: Indices) -> "States":
        rings = [ring[:, kept] for ring in self.rings]
        return States(self.level[:, kept], self.trend[:, kept], self.drift[kept], self.relative[kept], rings)


@dataclass(frozen=True, eq=False)
class Smoother:
    seasons: tuple[int, ...]
    settings: Array  # settings × (family, α, β, γ, φ, whether seasons are relative)
    shares: Array
    is_positive: bool

    @classmethod
    def grid(cls, y: Array, seasons: tuple[int, ...]) -> "Smoother":
        """All that are tried. `y` may have gaps."""
        is_positive = bool(np.nanmin(y) > 0)
        kinds = range(1 + (is_positive and bool(seasons)))
        rows: list[tuple[float, ...]] = [(4, 0, 0, 1, 0, 0)] * bool(seasons)
        for relative, alpha, gamma in product(kinds, _ALPHAS, _GAMMAS if seasons else [0]):
            rows += [(family, alpha, 0, gamma, 0, relative) for family in (0, 1, 3)]
            rows += [(2, alpha, alpha * ratio, gamma, phi, relative) for ratio, phi in _TRENDS]
        return cls(seasons, np.array(rows, float), np.full(len(rows), 1 / len(rows)), is_positive)

    def run(self, y: Array, n_known: int | None = None) -> tuple[States, Array]:
        """The states, and the errors one step ahead. The first states come from the first `n_known` samples."""
        family, alpha, beta, gamma, phi, relative = self.settings.T
        relative = relative * (np.fmin.reduce(y) > 0)
        size, is_relative, drift = len(y), relative > 0, np.zeros(len(alpha))
        level, trend = np.empty((2, size + 1, len(alpha)))
        rings = [np.empty((size + period, len(alpha))) for period in self.seasons]
        for flag in set(is_relative.tolist()):
            plain, patterns = _adjusted(y[:n_known], self.seasons, relative=flag)
            known, own = np.flatnonzero(~np.isnan(plain)), is_relative == flag
            step = (plain[known[-1]] - plain[known[0]]) / max(known[-1] - known[0], 1)
            drift[own] = _slope(known, plain) / 2 * (family[own] == 1) + step * (family[own] == 3)
            early = _slope(known := known[:10], plain)
            # A slow level starts from the mean of the first samples, and a quick one from the very first.
            trend[0, own] = early * (phi[own] > 0)
            say = (1 - 0.999 * np.maximum(alpha[own], 0.1)) ** np.arange(len(known))[:, None]
            starts = plain[known, None] - (known[:, None] + 1) * (trend[0, own] + drift[own])
            level[0, own] = (say * starts).sum(axis=0) / say.sum(axis=0)
            for ring, pattern in zip(rings, patterns, strict=True):
                ring[: len(pattern), own] = pattern[:, None]
        errors, pull = np.zeros((size, len(alpha))), gamma * (1 - alpha)
        # Repeating the last season uses the longest alone.
        pulls = [pull * ((gamma < 1) | (period == self.seasons[-1])) for period in self.seasons]
        now, slope, seasonal = level[0], trend[0], list(zip(rings, self.seasons, pulls, strict=True))
        for t, value in enumerate(y.tolist()):
            rise = phi * slope
            ahead = now + rise + drift
            if value != value:
                error = change = errors[t]
            elif rings:
                season = rings[0][t] if len(rings) == 1 else sum(ring[t] for ring in rings)
                factor = np.maximum(1 + season * relative, 0.02)
                errors[t] = value - ahead * factor - season * (1 - relative)
                error = errors[t] / factor
                change = errors[t] / np.where(
                    is_relative, np.maximum(ahead + alpha * error, 0.1 * abs(value) + 1e-300), 1
                )
            else:
                error = errors[t] = value - ahead
            level[t + 1], trend[t + 1] = now, slope = ahead + alpha * error, rise + beta * error
            for ring, period, own_pull in seasonal:
                ring[t + period] = ring[t] + own_pull * change
        return States(level, trend, drift, relative, rings), errors

    def each_ahead(self, states: States, firsts: Indices, length: int) -> Array:
        """Starts × length × settings: forecasts that know the samples before each of `firsts`."""
        phi, drift, relative = self.settings[:, 4], states.drift, states.relative
        steps = np.arange(1, length + 1)[:, None]
        values = states.level[firsts, None] + states.trend[firsts, None] * (phi**steps).cumsum(axis=0)
        values += drift * (FADING ** (steps - 1)).cumsum(axis=0)
        if not self.seasons:
            return values
        season = sum(
            ring[firsts[:, None] + np.arange(length) % m] for ring, m in zip(states.rings, self.seasons, strict=True)
        )
        return values * np.maximum(1 + season * relative, 0.02) + season * (1 - relative)

    def ahead(self, y: Array, firsts: Indices, length: int, n_known: int | None = None) -> Array:
        """Starts × length."""
        states = self.run(y, n_known)[0]
        values = self.each_ahead(states, firsts, length)
        if self.is_positive and np.fmin.reduce(y) > 0:  # below a quarter of the least value so far, a fall slows down
            floor = np.fmin.accumulate(np.append(np.fmax.reduce(y), y))[firsts, None, None] / 4
            values = np.where(values < floor, floor / (2 - np.minimum(values / floor, 1)), values)
        return values @ self.shares

    @classmethod
    def fitted(cls, y: Array, seasons: tuple[int, ...]) -> "Smoother":
        """Each family keeps its likeliest settings. Families are mixed by their errors from rolling origins."""
        every = cls.grid(y, seasons := borne_out(y, seasons))
        (states, errors), family = every.run(y), every.settings[:, 0].astype(int)
        known = np.flatnonzero(~np.isnan(y))[1:]
        size = states.level[known + 1] @ every.shares  # a positive series' errors grow with it
        size = np.sqrt(size / size.mean()) if every.is_positive and size.min() > 0 else np.ones(len(known))
        misfit = np.log(np.mean((errors[known] / size[:, None]) ** 2, axis=0) + 1e-300) / 2
        families = np.unique(family)
        members = map(np.flatnonzero, family == families[:, None])
        kept = np.concatenate([own[misfit[own].argsort(kind="stable")[:_KEPT]] for own in members])
        best = replace(every, settings=every.settings[kept])
        family, misfit = family[kept], misfit[kept]
        # Against the first of each family, which is its best.
        within = np.exp(-len(known) / 2 * (misfit - misfit[family.searchsorted(family)]))
        within /= np.bincount(family, within)[family]
        length = min(max([*seasons, 4]), 24, max(len(y) // 4, 1))
        firsts = np.arange(max(len(y) // 3, 1), len(y) - length + 1)[-120:]
        states = states.of(kept)
        by_family = best.each_ahead(states, firsts, length) @ (within[:, None] * (family[:, None] == families))
        misses = np.nan_to_num(abs(by_family - y[firsts[:, None] + np.arange(length), None])).mean(axis=(0, 1)) + 1e-300
        say = _ODDS[families] * (misses / misses.min()) ** -(_SHARPNESS * np.sqrt(len(firsts) / length))
        return replace(best, shares=within * (say / say.sum())[families.searchsorted(family)])


def _slope(times: Indices, values: Array) -> float:
    centred = times - times.sum() / len(times)
    return float(centred @ values[times] / (centred @ centred)) if len(times) > 3 else 0.0


def seasonal_strength(y: Array, seasons: tuple[int, ...], period: int) -> float:
    """The F statistic of the means by phase, once the trend and these other `seasons` are taken out."""
    relative = bool(np.nanmin(y) > 0)
    left = _detrended(_adjusted(y, seasons, relative=relative)[0], period, relative=relative)
    usable = np.flatnonzero(np.isfinite(left))
    if len(usable) < period + 3:
        return 0.0
    counts = np.bincount(usable % period, minlength=period)
    means = np.bincount(usable % period, left[usable], period) / np.maximum(counts, 1)
    within = ((left[usable] - means[usable % period]) ** 2).sum() / (len(usable) - period)
    return float(
        counts @ (means - left[usable].mean()) ** 2 / (period - 1) / (within + 1e-12 * left[usable].var() + 1e-300)
    )


def borne_out(y: Array, seasons: tuple[int, ...]) -> tuple[int, ...]:
    """Those that show, and those that the series is too short to test."""
    return tuple(each for each in seasons if not 0 < seasonal_strength(y, (), each) < 1.8)


def seasonal_share(y: Array, seasons: tuple[int, ...]) -> float:
    """Of the variance about the trend."""
    before, after = (
        _detrended(each, seasons[-1], relative=False) for each in (y, _adjusted(y, seasons, relative=False)[0])
    )
    return float(1 - np.nanvar(after) / (np.nanvar(before) + 1e-300))


def _detrended(y: Array, period: int, *, relative: bool) -> Array:
    """About a centred mean of one period, which is NaN at the ends; or if the series is too short, about its mean."""
    known, window = np.flatnonzero(~np.isnan(y)), np.convolve(np.ones(period), np.ones(2 - period % 2))
    whole = np.interp(np.arange(len(y)), known, y[known])
    middle = np.full(len(y), whole.mean())
    if len(y) >= len(window) + period - 1:
        middle = np.pad(np.convolve(whole, window / window.sum(), "valid"), len(window) // 2, constant_values=np.nan)
    return y / np.maximum(middle, 1e-300) - 1 if relative else y - middle


def _adjusted(y: Array, seasons: tuple[int, ...], *, relative: bool) -> tuple[Array, list[Array]]:
    """Classical decomposition: the series without its seasons, and the pattern of each from the first sample on."""
    if not seasons:
        return y, []
    left, patterns = _detrended(y, seasons[-1], relative=relative), []
    usable, times = np.flatnonzero(np.isfinite(left)), np.arange(len(y))
    for period in seasons:
        counts = np.bincount(usable % period, minlength=period)
        pattern = np.bincount(usable % period, left[usable], period) / np.maximum(counts, 1)
        patterns.append(pattern - pattern.mean())
        left = left - patterns[-1][times % period]
    total = np.sum([pattern[times % len(pattern)] for pattern in patterns], axis=0)
    return y / np.maximum(1 + total, 0.02) if relative else y - total, patterns
