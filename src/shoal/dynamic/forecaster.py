"""Exponential smoothing of each output, beside any effect of the inputs, mixed with any networks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import listing
from shoal.core.scaling import Scaling
from shoal.dynamic.ensemble import Ensemble, History
from shoal.dynamic.recordings import Recording, bridged, delayed
from shoal.dynamic.smoothing import FAMILIES, Smoother

_MEMORY = 2000  # samples of the past that count, or eight seasons
_LEEWAY = 5  # ranges of the recent past by which networks may depart from the smoothing


class Past(NamedTuple):
    """All that a stream remembers."""

    inputs: Array  # up to now
    outputs: Array  # up to the last that was measured
    networks: History | None


def input_terms(scaling: Scaling, inputs: Array) -> Array:
    if not inputs.shape[1]:
        return inputs
    scaled = scaling.apply(inputs)
    return terms_of(scaled, delayed(scaled, (0, 1, 2)))


def terms_of(scaled: Any, recent: Any) -> Any:
    """`recent` has the last three samples, the latest first. They are arrays or graphs."""
    return np.hstack([recent, np.sqrt(1 + 4 * scaled**2), np.tanh(scaled)])


def input_effects(scaling: Scaling, recording: Recording, period: int) -> Array:
    """Terms × outputs, from the changes over one period, whitened so that a slow drift does not decide."""
    if not recording[0].shape[1]:
        return np.zeros((0, recording[1].shape[1]))
    terms, y = input_terms(scaling, recording[0]), bridged(recording[1])
    terms, y = terms[period:] - terms[:-period], y[period:] - y[:-period]

    def solved(rho: float) -> Array:
        design, target = terms[1:] - rho * terms[:-1], y[1:] - rho * y[:-1]
        return np.linalg.solve(design.T @ design + 1e-3 * np.eye(design.shape[1]), design.T @ target)

    left = (y - terms @ solved(0))[:, 0]
    return solved(float(np.clip(left[1:] @ left[:-1] / (left @ left + 1e-300), 0, 1)))


@dataclass(frozen=True, eq=False)
class Forecaster:
    """It runs as an `Ensemble` does."""

    smoothers: tuple[Smoother, ...]  # of each output
    input_scaling: Scaling
    effects: Array  # terms × outputs
    means: Array  # of what is smoothed, for a run without a past
    networks: Ensemble | None = None
    share: float = 0.0  # of the networks

    @classmethod
    def fitted(cls, recordings: list[Recording], seasons: tuple[int, ...], scaling: Scaling) -> "Forecaster":
        inputs, outputs = (each[-memory_for(seasons) :] for each in max(recordings, key=lambda pair: len(pair[1])))
        seasons = tuple(each for each in seasons if each < len(outputs))
        effects = input_effects(scaling, (inputs, outputs), max(seasons, default=1))
        left = outputs - input_terms(scaling, inputs) @ effects
        return cls(tuple(Smoother.fitted(y, seasons) for y in left.T), scaling, effects, np.nanmean(left, axis=0))

    @property
    def seasons(self) -> tuple[int, ...]:
        return self.smoothers[0].seasons

    @property
    def lead(self) -> int:
        """The samples from which the first states are estimated."""
        return max(3 * max(self.seasons, default=0), 4, self.networks.lead if self.networks else 0)

    def _smoothed(self, inputs: Array, outputs: Array, firsts: Indices, length: int) -> Array:
        """`inputs` reach to the end of the last forecast."""
        effect, skipped = (
            input_terms(self.input_scaling, inputs) @ self.effects,
            max(firsts.min() - memory_for(self.seasons), 0),
        )
        left, values = (outputs - effect[: len(outputs)])[skipped : max(firsts.max(), self.lead)], []
        for smoother, y, mean in zip(self.smoothers, left.T, self.means, strict=True):
            if np.isnan(y).all():
                values.append(np.full((len(firsts), length), mean))
            else:
                n_known = max(firsts.min() - skipped, self.lead, int(np.isnan(y).argmin()) + 1)
                values.append(smoother.ahead(y, firsts - skipped, length, n_known))
        return np.stack(values, axis=-1) + effect[firsts[:, None] + np.arange(length)]

    def _mixed(self, smooth: Array, wild: Array, outputs: Array) -> Array:
        if np.isnan(outputs).all(axis=0).any():
            return wild
        return self.blend(smooth, wild, np.nanmin(outputs, axis=0), np.nanmax(outputs, axis=0), len(outputs))

    def blend(self, smooth: Any, wild: Any, low: Any, high: Any, n_past: Any) -> Any:
        """Networks may run away, and smoothing cannot. `low` and `high` are the past's. All are arrays or graphs."""
        reach = _LEEWAY * (high - low) + 0.5 * abs(smooth) * (n_past < 20)
        tame = np.where(abs(wild) < np.inf, wild, smooth).clip(smooth - reach, smooth + reach)
        is_amount = (low >= 0) * (smooth >= 0) * (n_past >= 20)
        tame = np.where(is_amount, np.maximum(tame, np.minimum(low, smooth) / 4), tame)
        return smooth + self.share * (tame - smooth)

    def ahead(self, recording: Recording, firsts: Indices, length: int) -> Array:
        smooth = self._smoothed(*recording, firsts, length)
        return (
            self._mixed(smooth, self.networks.ahead(recording, firsts, length), recording[1])
            if self.networks
            else smooth
        )

    def start(self, past: Recording) -> Past:
        inputs, outputs = (each[-memory_for(self.seasons) :] for each in past)
        return Past(inputs, outputs, self.networks.start(past) if self.networks else None)

    def advance(self, inputs: Array, state: Past, first_step: int | None = 0) -> tuple[Array, Past]:
        every, n_given, history = np.vstack([state.inputs, inputs]), len(state.outputs), state.networks
        if not len(inputs):
            return state.outputs[:0], state
        values = self._smoothed(every, state.outputs, np.array([n_given]), len(every) - n_given)[0, -len(inputs) :]
        if self.networks and history:
            wild, history = self.networks.advance(inputs, history, None)
            values = self._mixed(values, wild, state.outputs)
        return values, Past(every, state.outputs, history)

    def observe(self, inputs: Array, measured: Array, state: Past) -> tuple[Array, Past]:
        predicted, free = self.advance(inputs, state)
        unseen = np.full((len(state.inputs) - len(state.outputs), measured.shape[1]), np.nan)
        recent = (
            each[-memory_for(self.seasons) :] for each in (free.inputs, np.vstack([state.outputs, unseen, measured]))
        )
        history = (
            self.networks.observe(inputs, measured, state.networks)[1] if self.networks and state.networks else None
        )
        return predicted, Past(next(recent), next(recent), history)

    def describe(self) -> str:
        first = self.smoothers[0]
        shares = np.bincount(first.settings[:, 0].astype(int), first.shares) * (1 - self.share)
        parts = [f"{FAMILIES[k]} ({shares[k]:.0%})" for k in np.argsort(-shares) if shares[k] >= 0.005]
        seasons = listing(self.seasons).replace("'", "").replace(",", " and")
        words = f"Exponential smoothing{f' with a season of {seasons} samples' * bool(seasons)}"
        words += f"{', beside the effect of the inputs' * bool(len(self.effects))}"
        words += f". Its kinds of trend, with their weights: {', '.join(parts)}."
        return words + f" The other {self.share:.0%} of the forecast:" * bool(self.networks)


def memory_for(seasons: tuple[int, ...]) -> int:
    return max(_MEMORY, 8 * max(seasons, default=0))
