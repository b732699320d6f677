"""A Gaussian process's posterior, as a weighted sum of terms, and the ways to solve for it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy

from shoal.common.arrays import Array
from shoal.core.distances import half_squares
from shoal.core.graph import Node, lower_product
from shoal.core.rows import Rows
from shoal.kriging.kernel import EXPONENTIAL, LINEAR, Kernel
from shoal.kriging.terms import QuadraticTerms, RadialTerms
from shoal.runtime import lapack
from shoal.training.ridge import RidgePath

_N_DRAWS, _TILE_ROWS, SCORED_ROWS = 48, 2048, 3000
MOST_CENTRES = 8000
_BROAD = 1e4  # the prior standard deviation of the constant, over the kernel's


@dataclass(frozen=True, eq=False)
class Surface:
    """For one or more standardized outputs. Variances are in units of each output's `scale`."""

    terms: RadialTerms | QuadraticTerms
    heights: Array  # outputs × terms
    scale: Array
    noise: float  # what a row of weight 1 varies by about the surface
    spread: Array | None = None  # draws × terms: the heights' covariance is spreadᵀ spread, or about that
    weights: Array | None = None  # of the rows that the centres are, if they are all the rows; then there is no spread

    @cached_property
    def _whitening(self) -> "_Whitening":
        assert isinstance(self.terms, RadialTerms) and self.weights is not None
        return _Whitening.of(self.terms, self.weights)

    def __post_init__(self) -> None:
        if self.weights is not None and len(self.weights) > MOST_CENTRES:
            raise ValueError("it has too many centres for its posterior")

    def __getstate__(self) -> dict[str, Any]:
        """The whitening is large, and follows from the rest."""
        return {name: value for name, value in vars(self).items() if name != "_whitening"}

    def variance(self, scaled: Array, shares: Array | None = None) -> Array:
        """Rows × outputs: the posterior's, of each row's value, or of their sum by `shares`."""
        if self.spread is not None:
            values = self.terms.values(scaled)
            return np.outer(
                2 * half_squares((values if shares is None else shares[None] @ values) @ self.spread.T), self.scale
            )
        assert isinstance(self.terms, RadialTerms)
        kernel, lower, ones = self._whitening
        cross = kernel.between(points := kernel.points(scaled), self.terms.points)
        if shares is None:
            prior = kernel.peak + 2 * kernel.variances[LINEAR] * half_squares(points)
        else:
            prior, cross = shares @ kernel.between(points, points) @ shares, shares[None] @ cross
        known = lapack.solve_lower(lower, cross.T).T
        left = (
            prior
            - 2 * half_squares(known)
            + ((1 if shares is None else shares.sum()) - known @ ones) ** 2 / (ones @ ones)
        )
        return np.outer(np.maximum(left, 1e-15 * prior), self.scale)

    def variance_graph(self, scaled: Node) -> Any:
        if self.spread is not None:
            return (self.terms.graph(scaled, self.spread) ** 2).sum() * self.scale
        assert isinstance(self.terms, RadialTerms)
        (kernel, lower, ones), point = self._whitening, self.terms.kernel.points(scaled)
        trend, root = kernel.variances[LINEAR], lapack.invert_lower(lower)
        cross = self.terms.activity_graph(scaled) + point @ (trend * self.terms.points.T)
        known = lower_product(root, cross)
        if lower.diagonal().min() ** 2 < 1e-9 * kernel.peak:  # a graph cannot solve, but one refinement does as well
            known = known + lower_product(root, cross - lower_product(np.tril(lower), known))
        prior = kernel.peak + trend * (point**2).sum()
        left = prior - (known**2).sum() + (1 - known @ ones) ** 2 / (ones @ ones)
        return np.maximum(left, 1e-15 * prior) * self.scale


class Solution(NamedTuple):
    surface: Surface
    residuals: Array  # of the first rows, each as if it had been left out
    variances: Array  # the posterior's, likewise
    n_effective: float


class _Whitening(NamedTuple):
    """Without noise K is nearly singular. Products with L⁻¹ would then shift the whole surface, and give variances
    below zero, so L is kept and solved with."""

    kernel: Kernel  # with as much more noise as rounding called for
    lower: Array  # K = L Lᵀ
    ones: Array  # L⁻¹ 1

    @classmethod
    def of(cls, terms: RadialTerms, weights: Array) -> "_Whitening":
        kernel = terms.kernel
        while True:
            matrix = kernel.between(terms.points, terms.points).T
            matrix[np.diag_indices(len(weights))] += kernel.noise / weights
            if lapack.cholesky(matrix):
                return cls(kernel, matrix, lapack.solve_lower(matrix, np.ones((len(weights), 1)))[:, 0])
            if not kernel.noise < 1e30:
                raise ValueError("the kernel is not finite")
            kernel = kernel.with_noise(4 * kernel.noise + 1e-16)


def exact(kernel: Kernel, rows: Rows) -> Solution:
    """With a unit at every row."""
    terms = RadialTerms(kernel, rows.inputs)
    kernel, lower, ones = whitening = _Whitening.of(terms, rows.weights)
    mean = ones @ (whitened := lapack.solve_lower(lower, rows.targets)) / (ones @ ones)
    whitened, root = whitened - np.outer(ones, mean), lapack.invert_lower(lower)
    heights = scipy.linalg.solve_triangular(lower, whitened, trans="T", lower=True, check_finite=False)
    trend, scale = kernel.variances[LINEAR] * terms.points.T @ heights, _scale((whitened**2).sum(axis=0), rows)
    surface = Surface(
        RadialTerms(kernel, rows.inputs), np.vstack([mean, trend, heights]).T, scale, kernel.noise, weights=rows.weights
    )
    vars(surface)["_whitening"], noise = whitening, kernel.noise / rows.weights
    precision = np.maximum(2 * half_squares(root.T) - (ones @ root) ** 2 / (ones @ ones), 1e-30)
    variances = np.outer((1 / precision - noise).clip(0), scale)
    return Solution(surface, heights / precision[:, None], variances, float((1 - noise * precision).sum()))


def reduced(
    kernel: Kernel, centres: Array, rows: Rows, rng: np.random.Generator, n_scored: int = SCORED_ROWS
) -> Solution:
    """With units at those `centres` that add anything. What they cannot show of a row counts as more noise there
    (Snelson and Ghahramani's FITC)."""
    points, n_plain = kernel.points(centres), 1 + centres.shape[1]
    least = max(0.01 * kernel.noise, 1e-15 * kernel.peak)
    lower, order, rank, _ = scipy.linalg.lapack.dpstrf(kernel.radial.between(points, points), tol=least, lower=True)
    terms, lower = RadialTerms(kernel, centres[order[:rank] - 1]), np.asfortranarray(lower[:rank, :rank])
    priors = np.sqrt(np.append(_BROAD**2 * kernel.peak, np.full(n_plain - 1, kernel.variances[LINEAR])))
    # The exponential's matrix is far from singular, so with some noise single precision is enough, and twice as fast.
    is_rough = kernel.peak == kernel.variances[EXPONENTIAL] and kernel.noise > 1e-4 * kernel.peak
    dtype, size = np.dtype(np.float32 if is_rough else np.float64), n_plain + rank
    own_lower, own_centres = lower.astype(dtype, copy=False), terms.points.astype(dtype)

    def whitened(tile: Rows) -> tuple[Array, Array]:
        """Terms whose heights are standard normal, and then the targets, over each row's noise; and that noise."""
        own = kernel.points(tile.inputs)
        units = lapack.solve_lower(own_lower, kernel.radial.between(own.astype(dtype), own_centres).T).T
        noise = kernel.noise / tile.weights + (kernel.peak - 2 * half_squares(units)).clip(0)
        columns: Array = np.hstack(
            [np.full((len(own), 1), priors[0]), own * priors[1:], units, tile.targets], dtype=dtype
        )
        columns *= (noise**-0.5).astype(dtype)[:, None]
        return columns, noise

    def gram_of(tile: Array) -> Array:
        """Its rounding errors must be small beside the prior's 1."""
        is_coarse = is_rough and 2 * half_squares(tile[:, 1:size]).sum() * len(rows) / len(tile) > 3e5
        tile = tile.astype(np.float64) if is_coarse else tile
        return tile.T @ tile

    first, noise = whitened(scored := rows[:n_scored])
    tiles = (whitened(tile)[0] for tile in rows[n_scored:].tiles(_TILE_ROWS))
    prior = np.eye(first.shape[1]) * np.where(np.arange(first.shape[1]) < size, 1, 1e-10)
    if kernel.noise < 1e-8 * kernel.peak:  # squaring would lose the last digits
        factor: Array = prior
        for tile in chain([first], tiles):
            factor = scipy.linalg.qr(np.vstack([tile, factor.T]), mode="r", check_finite=False)[0][: len(prior)].T
    else:
        gram = sum(map(gram_of, chain([first], tiles)), prior**2)
        gram[np.diag_indices(len(gram))] *= 1 + 1e-13
        gram[range(size, len(gram)), range(size, len(gram))] *= 1 + 1e-5 * is_rough  # classes sum to 1
        factor = np.linalg.cholesky(gram)
    root = lapack.invert_lower(np.asfortranarray(factor[:size, :size]))
    heights, scale = factor[size:, :size] @ root, _scale((factor[size:, size:] ** 2).sum(axis=1), rows)
    leverage = (2 * half_squares(first[:, :size] @ root.T.astype(dtype)).astype(float)).clip(0, 1 - 1e-9)
    residuals = (first[:, size:] - first[:, :size] @ heights.T) * (np.sqrt(noise) / (1 - leverage))[:, None]

    def on_terms(matrix: Array) -> Array:
        units = scipy.linalg.solve_triangular(lower, matrix[:, n_plain:].T, trans="T", lower=True).T
        return np.hstack([matrix[:, :n_plain] * priors, units])

    usual_noise = float(np.mean(noise * scored.weights))
    surface = Surface(terms, on_terms(heights), scale, usual_noise, on_terms(_sketched(root, rng)))
    variances = np.outer(noise * leverage / (1 - leverage), scale)
    return Solution(surface, residuals, variances, size - float((root**2).sum()))


def quadratic(rows: Rows, rng: np.random.Generator) -> tuple[Solution, float]:
    """With the log evidence, as `KernelEvidence` counts it. The products have a prior variance of their own."""
    terms, n_inputs = QuadraticTerms.of(rows.inputs), rows.inputs.shape[1]
    values = terms.values(rows.inputs)[:, 1:]
    gains = [np.where(np.arange(values.shape[1]) < n_inputs, 1, each) for each in (0.01, 0.06, 0.2, 0.6)]
    paths = [RidgePath.of(Rows(values * each, rows.targets, rows.weights), clear=True) for each in gains]
    # Where products are aliased with the inputs themselves, the evidence is level, and the inputs get the effect.
    best = int(np.argmax([path.log_evidence - 0.3 * k for k, path in enumerate(paths)]))
    path, gain = paths[best], gains[best]
    # The evidence's ridge would draw the optimum toward the centre. Runs that determine the terms need little of it.
    ridge = path.ridge * (0.1 if len(path.strengths) == values.shape[1] < len(rows) - 1 else 1)
    root = scipy.linalg.block_diag(rows.weights.sum() ** -0.5, path.root(ridge))
    root[1:, 0], heights, gain = -root[1:, 1:] @ path.means, path.coefficients(ridge), np.append(1, gain)
    scale, leverage = _scale(path.misfit(path.ridge), rows), path.leverage(ridge)
    surface = Surface(terms, heights * gain, scale, 1.0, _sketched(root, rng) * gain)
    variances = np.outer(leverage / (1 - leverage) / rows.weights, scale)
    return Solution(surface, path.left_out(ridge), variances, float(leverage.sum())), path.log_evidence


def _scale(misfit: Array, rows: Rows) -> Array:
    return misfit / max(len(rows) - 1, 1)


def _sketched(root: Array, rng: np.random.Generator) -> Array:
    """A few rows with about the same rootᵀ root."""
    return root if len(root) <= 2 * _N_DRAWS else rng.normal(0, _N_DRAWS**-0.5, (_N_DRAWS, len(root))) @ root
