"""A kernel's widths, bends and variances, by the evidence under a weak prior.

The mean is integrated out, and the overall variance is at its best value. With P = K⁻¹ − K⁻¹11ᵀK⁻¹ / 1ᵀK⁻¹1,

    −2 log evidence = (n − 1) log yᵀPy + log |K| + log 1ᵀK⁻¹1 + constant

Blocks of rows are taken for independent. Steps are Newton's on the average information ½ uᵢᵀPuⱼ, with
uᵢ = (∂K/∂θᵢ) Py (Gilmour, Thompson and Cullis), which costs no more than the gradient and needs about ten of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.core.rows import Rows
from shoal.kriging.kernel import LINEAR, NOISE, PARTS, Kernel, bow, squares_between
from shoal.runtime import lapack

_N_PARTS = len(PARTS)
_USUAL_VARIANCES, _VARIANCE_SPREADS = np.array([0, 0, -3, -1, -4.0]), [3, 8, 8, 3, 8]  # of their logarithms
_MOST_STEPS = 40
LEAST_NOISE = 1e-12  # as a share of all variance; with less, rounding errors swamp the gradient


@dataclass(frozen=True)
class Prior:
    """A kind of function. The spreads are standard deviations of logarithms, and for the bends of their atanh."""

    parts: tuple[int, ...]
    width: float = 1.5  # the usual one, over the rows' distance from their mean
    width_spread: float = 1.0
    input_spread: float = 1.5  # of one input's width about the others'
    bend_spread: float = 0.5
    least_noise: float = LEAST_NOISE


class Optimum(NamedTuple):
    kernel: Kernel
    log_evidence: float  # of the prior, by Laplace's approximation, but for a constant that depends on the rows
    n_steps: int
    n_determined: float  # how many of the kernel's parameters the rows have set


class _Solved(NamedTuple):
    """One block, with P = rootᵀ root."""

    rows: Rows
    points: Array
    squares: Array
    bases: dict[int, Array]
    root: Array
    whitened: Array  # root × targets


@dataclass(frozen=True, eq=False)
class KernelEvidence:
    """A function of θ: the logarithm of a common width, of each width over that, atanh of the bends, and the
    logarithms of the variances. Each is counted from its prior mean."""

    blocks: list[Rows]
    prior: Prior
    bent: Indices  # the inputs that may have a bend

    @cached_property
    def _sizes(self) -> list[int]:
        return [1, self.blocks[0].inputs.shape[1], len(self.bent), _N_PARTS]

    @cached_property
    def _used(self) -> Mask:
        return np.isin(PARTS, self.prior.parts)

    @cached_property
    def _usual_width(self) -> float:
        return self.prior.width * (float(np.sqrt(self.blocks[0].inputs.var(axis=0).sum())) or 1)

    @cached_property
    def precisions(self) -> Array:
        spreads = self.prior.width_spread, self.prior.input_spread, self.prior.bend_spread
        return np.append(np.repeat(spreads, self._sizes[:3]), _VARIANCE_SPREADS) ** -2.0

    def kernel(self, theta: Array) -> Kernel:
        n_inputs = self._sizes[1]
        variances, bends = np.exp(theta[-_N_PARTS:] + _USUAL_VARIANCES) * self._used, np.zeros(n_inputs)
        variances[NOISE] += self.prior.least_noise * variances.sum()
        bends[self.bent] = np.tanh(theta[1 + n_inputs : -_N_PARTS])
        return Kernel(self._usual_width * np.exp(theta[0] + theta[1 : 1 + n_inputs]), bends, variances)

    def theta_near(self, kernel: Kernel) -> Array:
        logs = np.log(kernel.widths / self._usual_width)
        variances = np.log(np.where(kernel.variances > 0, kernel.variances, np.exp(_USUAL_VARIANCES)))
        bends = np.arctanh(kernel.bends[self.bent].clip(-0.999, 0.999))
        return np.concatenate([[logs.mean()], logs - logs.mean(), bends, (variances - _USUAL_VARIANCES) * self._used])

    def at(self, theta: Array) -> tuple[float, Callable[[], tuple[Array, Array]] | None]:
        """Minus the log posterior, and what gives its gradient and a root of the data's information."""
        kernel, solved, volume = self.kernel(theta), [], 0.0
        for rows in self.blocks:
            points = kernel.points(rows.inputs).astype(rows.inputs.dtype)
            squares = squares_between(points, points)
            bases = kernel.bases(squares) | {LINEAR: float(kernel.variances[LINEAR]) * points @ points.T}
            matrix = sum(bases.values(), np.diag(kernel.noise / rows.weights)).T
            if not lapack.cholesky(matrix):
                return np.inf, None
            root = lapack.invert_lower(matrix)
            ones = root.sum(axis=1)
            volume += 2 * float(np.log(matrix.diagonal()).sum()) + float(np.log(ones @ ones))
            root -= np.outer(ones @ root / (ones @ ones), ones).T
            solved.append(_Solved(rows, points, squares, bases, root, root @ rows.targets))
        n_free = sum(len(rows) - 1 for rows in self.blocks)
        misfit = sum(float((each.whitened**2).sum()) for each in solved) + 1e-30
        value = 0.5 * (n_free * np.log(misfit) + volume + theta**2 @ self.precisions)

        def derivatives() -> tuple[Array, Array]:
            gradients, roots = zip(*map(partial(self._of_block, kernel, (n_free / misfit) ** 0.5), solved), strict=True)
            root, along = np.vstack(roots), np.concatenate([each.whitened[:, 0] for each in solved])
            root -= np.outer(along, along @ root / misfit)  # what the overall variance makes up for
            return sum(gradients) + self.precisions * theta, root * 0.5**0.5

        return value, derivatives

    def _of_block(self, kernel: Kernel, gain: float, block: _Solved) -> tuple[Array, Array]:
        rows, points, squares, bases, root, whitened = block
        heights, linear = root.T @ (gain * whitened), float(kernel.variances[LINEAR])
        pull = root.T @ root - np.dot(heights, heights.T)  # twice the derivative by K
        first, by_variances = heights[:, :1], np.zeros(_N_PARTS)
        variance_moves = np.zeros((len(rows), _N_PARTS), points.dtype)
        for part, basis in bases.items():
            by_variances[part], variance_moves[:, part] = 0.5 * np.vdot(pull, basis), basis @ first[:, 0]
        noises = self.prior.least_noise * kernel.variances  # each part brings its share of the least noise
        noises[NOISE] = (kernel.noise - noises[:NOISE].sum()) * self._used[NOISE]
        by_variances += 0.5 * (pull.diagonal() @ (1 / rows.weights)) * noises
        variance_moves += first / rows.weights[:, None] * noises
        slopes, by_points = kernel.slopes(squares, bases), linear * (pull @ points)
        pull *= slopes
        by_points += pull @ points - pull.sum(axis=1)[:, None] * points
        # A width or a bend moves one coordinate z by t, and K by linear × (t z′ + z t′) − slope × (z − z′)(t − t′).
        n_inputs, bent = points.shape[1], self.bent
        own = np.append(np.arange(n_inputs), bent)
        turns = (bow(rows.inputs[:, bent]) * ((1 - kernel.bends**2) / kernel.widths)[bent]).astype(points.dtype)
        z, t = points[:, own], np.hstack([-points, turns])
        near_t = slopes @ (first * t) + linear * (first.T @ t)
        moves = z * (near_t - t * (slopes @ first)) - t * near_t[:, own] - slopes @ (first * z * t)
        moves = np.column_stack([moves[:, :n_inputs].sum(axis=1), moves, variance_moves])
        by_shapes = (t * by_points[:, own]).sum(axis=0)
        return np.concatenate([[by_shapes[:n_inputs].sum()], by_shapes, by_variances]), root @ moves

    def best(self, start: Kernel | None = None) -> Optimum:
        theta = self.theta_near(start) if start else np.zeros(len(self.precisions))
        reach, damping = np.repeat([1.5, 1.5, 0.5, 3], self._sizes), 1.0
        value, derivatives = self.at(theta)
        if not derivatives:
            return Optimum(self.kernel(theta), -np.inf, 1, 0)
        (gradient, root), n_steps = derivatives(), 1
        enough = 0.07 + 0.0007 * sum(map(len, self.blocks))
        while n_steps < _MOST_STEPS:
            # No parameter is to move much beyond its reach, however flat the information says that it lies.
            step = -_damped(root, self.precisions + (damping / reach + abs(gradient)) / reach, gradient)
            hoped = -(gradient @ step) - 0.5 * (((root @ step) ** 2).sum() + step**2 @ self.precisions)
            if not hoped > enough:
                break
            (new, derivatives), n_steps = self.at(theta + step), n_steps + 1
            ratio = (value - new) / hoped
            damping = damping / 3 if ratio > 0.6 else damping if ratio > 0.25 else max(4 * damping, 1)
            if derivatives and ratio > 0:
                theta, value, (gradient, root) = theta + step, new, derivatives()
        gains = np.linalg.eigvalsh(_smaller_gram(root * self.precisions**-0.5)).clip(1)
        return Optimum(
            self.kernel(theta), -value - 0.5 * float(np.log(gains).sum()), n_steps, float((1 - 1 / gains).sum())
        )


def _smaller_gram(root: Array) -> Array:
    return (root.T @ root if root.shape[1] <= len(root) else root @ root.T) + np.eye(min(root.shape))


def _damped(root: Array, diagonal: Array, gradient: Array) -> Array:
    """(rootᵀ root + diagonal)⁻¹ gradient, in the smaller of the two spaces."""
    unit = diagonal**-0.5
    root, gradient = root * unit, gradient * unit
    if root.shape[1] <= len(root):
        return unit * np.linalg.solve(_smaller_gram(root), gradient)
    return unit * (gradient - np.linalg.solve(_smaller_gram(root), root @ gradient) @ root)
