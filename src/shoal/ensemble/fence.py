"""What a committee answers far outside its rows.

Its members part ways there, and nothing says which is right. So it answers as at a fence a little beyond the rows,
and goes on from there in a straight line along those inputs in which it has found one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.core.graph import affine
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.scaling import is_varied

_MOST_INPUTS, _N_ROWS, _OPEN = 100, 8, 1e30
_STEPS = np.linspace(0, 1, 5)
_STRAIGHT, _CURVED = 0.15, 0.3  # what a line leaves of an input's effect, over what it explains


@dataclass(frozen=True, eq=False)
class Fence:
    low: Array
    high: Array
    slopes: Array  # inputs × outputs
    reach: Array  # how far beyond the fence each input's line is followed

    @classmethod
    def around(cls, rows: Rows, n_open: int = 0) -> "Fence | None":
        """Flat beyond. An input with two values has none, nor have the `n_open` last, nor has a very wide table."""
        low, high = rows.inputs.min(axis=0), rows.inputs.max(axis=0)
        varied = is_varied(rows.inputs) & (np.arange(len(low)) < len(low) - n_open)
        if not 0 < varied.sum() <= _MOST_INPUTS:
            return None
        margin = (high - low) * (0.1 + 2 / len(rows))
        limits = np.where(varied, low - margin, -_OPEN), np.where(varied, high + margin, _OPEN)
        return cls(*limits, np.zeros((len(low), rows.targets.shape[1])), np.zeros(len(low)))

    def following(self, predictor: Predictor, rows: Rows, errors: Array, *, straight: bool) -> "Fence":
        """With the slopes that each input has across its range. With `straight`, any curvature is taken for chance.

        Any weak effect looks straight. So a line is followed for t²/10 ranges, where t is its slope over the standard
        error that the predictor's held-out `errors` imply.
        """
        low, high, some = rows.inputs.min(axis=0), rows.inputs.max(axis=0), rows.inputs[:_N_ROWS]
        own, slopes, steps = np.flatnonzero(self.high < _OPEN), self.slopes.copy(), _STEPS - 0.5
        probes = np.tile(some, (len(own), len(_STEPS), 1, 1))
        probes[np.arange(len(own)), :, :, own] = (low[own, None] + np.outer((high - low)[own], _STEPS))[..., None]
        curves = predictor.predict(probes.reshape(-1, len(low))).reshape(*probes.shape[:3], -1)
        curves -= curves.mean(axis=1, keepdims=True)
        rises = steps @ curves.mean(axis=2) / (steps @ steps)
        left = np.sqrt(((curves - steps[:, None, None] * rises[:, None, None]) ** 2).mean(axis=(1, 2)))
        trust = np.interp(left / (abs(rises) * steps.std() + 1e-300), [_STRAIGHT, _CURVED], [1, float(straight)])
        slopes[own] = trust * rises / (high - low)[own, None]
        reach, spreads = self.reach.copy(), rows.inputs.std(axis=0)[own, None]
        t_squared = len(rows) * (slopes[own] * spreads) ** 2 / np.maximum(errors**2, 1e-300)
        reach[own] = np.minimum(t_squared.max(axis=1) / 10, 1e6) * (high - low)[own]
        return Fence(self.low, self.high, slopes, reach)

    def inside(self, inputs: Array) -> Array:
        return inputs.clip(self.low, self.high)

    def beyond(self, inputs: Array) -> Array:
        """What is added to the answers at the fence."""
        return (inputs - self.inside(inputs)).clip(-self.reach, self.reach) @ self.slopes

    def gradient(self, inputs: Array, delta: Array, within: Array) -> Array:
        """From the gradient of delta · answers at the fence or `within` it."""
        outside = abs(inputs - self.inside(inputs))
        return np.where(outside > 0, (outside < self.reach) * (delta @ self.slopes.T), within)

    def graphs(self, x: Any) -> tuple[Any, Any]:
        """Of `inside` and `beyond`."""
        inside = np.minimum(np.maximum(x, self.low), self.high)
        return inside, affine(
            np.pad(self.slopes.T, ((0, 0), (1, 0))), np.minimum(np.maximum(x - inside, -self.reach), self.reach)
        )
