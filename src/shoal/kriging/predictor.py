"""The predictor of kernel networks and quadratic surfaces."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from shoal.common.arrays import Array, Indices
from shoal.common.errors import count
from shoal.common.text import paragraph
from shoal.core.graph import Node, affine, join, softmax
from shoal.core.predictor import Predictor
from shoal.core.scaling import Scaling
from shoal.kriging.surface import Surface
from shoal.kriging.terms import RadialTerms


@dataclass(frozen=True, eq=False)
class Surfaces(Predictor):
    """Each surface gives the next few outputs. For classes, the probabilities are softmax(`link` × (1, outputs))."""

    scaling: Scaling
    surfaces: tuple[Surface, ...]
    target_scaling: Scaling
    link: Array | None = None
    columns: Indices | None = None  # the inputs that it uses, if they were screened
    limit: float = 1e30  # to which the standardized inputs are clipped

    def scaled(self, inputs: Array) -> Array:
        scaled = self.scaling.apply(inputs)
        return (scaled if self.columns is None else scaled[:, self.columns]).clip(-self.limit, self.limit)

    @cached_property
    def tile_rows(self) -> int:
        return max(2**18 // max(self.surfaces[0].heights.shape[1], len(self.scaling.unit)), 256)

    def predict(self, inputs: Array) -> Array:
        tiles = map(self.scaled, self.tiles(inputs))
        outputs = np.vstack([np.hstack([s.terms.sums(tile, s.heights) for s in self.surfaces]) for tile in tiles])
        if self.link is None:
            return self.target_scaling.invert(outputs)
        return scipy.special.softmax(self.link[:, 0] + outputs @ self.link[:, 1:].T, axis=1)

    def posterior_variance(self, inputs: Array) -> Array | None:
        return None if self.link is not None else np.vstack([self._variance(tile) for tile in self.tiles(inputs)])

    def variance_of_mean(self, inputs: Array, shares: Array) -> Array:
        variance = self._variance(inputs, shares)[0]
        if self.link is None:
            return variance
        # The delta method, with the mean slope of each probability.
        chances, gains = self.predict(inputs), self.link[:, 1:] * self.target_scaling.gain
        return np.einsum("n,nk,nkj->kj", shares, chances, gains - (chances @ gains)[:, None]) ** 2 @ variance

    def _variance(self, inputs: Array, shares: Array | None = None) -> Array:
        scaled = self.scaled(inputs)
        return np.hstack([each.variance(scaled, shares) for each in self.surfaces]) * self.target_scaling.unit**2

    @property
    def noise_variance(self) -> Array:
        return np.concatenate([each.noise * each.scale for each in self.surfaces]) * self.target_scaling.unit**2

    def input_gradient(self, inputs: Array, delta: Array) -> Array:
        if self.link is None:
            delta = delta * self.target_scaling.unit
        else:
            chances = self.predict(inputs)
            delta = (chances * (delta - (chances * delta).sum(axis=1, keepdims=True))) @ self.link[:, 1:]
        deltas = np.hsplit(delta, np.cumsum([len(each.heights) for each in self.surfaces])[:-1])
        scaled, slopes = self.scaled(inputs), np.zeros(inputs.shape)
        for surface, own in zip(self.surfaces, deltas, strict=True):
            slopes[:, self._used] += surface.terms.gradient(scaled, own @ surface.heights) * (abs(scaled) < self.limit)
        return slopes * self.scaling.slope(inputs)

    @property
    def _used(self) -> Any:
        return slice(None) if self.columns is None else self.columns

    def _scaled_graph(self, x: Node) -> Any:
        return self.scaling.graph(x)[self._used].clip(-self.limit, self.limit)

    def variance_graph(self, x: Node) -> Any:
        if self.link is not None:
            return None
        scaled = self._scaled_graph(x)
        return join(each.variance_graph(scaled) for each in self.surfaces) * self.target_scaling.unit**2

    def graph(self, x: Node) -> Any:
        scaled = self._scaled_graph(x)
        outputs = join(each.terms.graph(scaled, each.heights) for each in self.surfaces)
        return self.target_scaling.invert(outputs) if self.link is None else softmax(affine(self.link, outputs))

    def typical_input(self) -> Array:
        return self.scaling.typical_row()

    @property
    def _radial(self) -> list[RadialTerms]:
        return [each.terms for each in self.surfaces if isinstance(each.terms, RadialTerms)]

    def units(self) -> tuple[Array, None] | None:
        if self.columns is not None or not self._radial:
            return None
        return self.scaling.invert(np.vstack([terms.centres for terms in self._radial])), None

    @property
    def widths(self) -> Array:
        """Centres × inputs: how far an input moves there, in the data's units, for a distance of 1."""
        slopes = [
            t.kernel.point_slopes(t.centres) * self.scaling.slope(self.scaling.invert(t.centres)) for t in self._radial
        ]
        return np.divide(1, stacked := np.vstack(slopes), out=np.zeros(stacked.shape), where=stacked > 0)

    @property
    def ridge(self) -> float:
        kernel = self._radial[0].kernel
        return kernel.noise / kernel.peak

    def __str__(self) -> str:
        screened = "" if self.columns is None else " on selected inputs"
        return f"{self.surfaces[0].terms}{screened}"

    def describe(self) -> str:
        units = count(sum(len(terms.centres) for terms in self._radial), "radial unit")
        words = (
            f"A {self} of {units}, with widths set by the evidence (marginal likelihood)."
            if self._radial
            else f"A {self}."
        )
        noise = ", ".join(f"{level:.3g}" for level in np.sqrt(self.noise_variance[:6]))
        more = ", ..." if len(self.noise_variance) > 6 else ""
        return paragraph(words + (f" The noise standard deviation is {noise}{more}." if self.link is None else ""))
