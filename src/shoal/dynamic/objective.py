"""The squared error of a recurrence over stretches of a recording, for the shared trainers."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import DTypeLike

from shoal.common.arrays import Array, Indices
from shoal.core.curvature import Curvature, DenseCurvature
from shoal.core.losses import Squared
from shoal.core.objective import Objective, Point
from shoal.core.rows import Rows
from shoal.dynamic import kernels
from shoal.dynamic.recordings import Track, times_of
from shoal.dynamic.recurrence import Recurrence
from shoal.runtime import lapack
from shoal.runtime.workers import Workers

_BLOCK_NUMBERS = 2**17


class SequenceObjective(Objective):
    """Each span starts from the measured past and then runs free, so spans of one sample give one-step error.

    Gradients come by backpropagation through time, and Jacobians by real-time recurrent learning, block by block.
    """

    network: Recurrence
    in_order = True

    def __init__(
        self, network: Recurrence, track: Track, spans: Indices, start: Array, workers: Workers, loss_unit: float = 1.0
    ) -> None:
        self._times, self._spans = times_of(spans), np.ascontiguousarray(spans)
        weights = np.ones(len(self._times))
        if network.start == "rest" and network.n_states:  # a state that starts at rest needs time to catch up
            lengths = spans[:, 1] - spans[:, 0]
            weights[
                self._times - np.repeat(spans[:, 0], lengths) < np.repeat(np.minimum(lengths // 10, 50), lengths)
            ] = 1e-3
        self._say = weights[:, None] * track.say[self._times]
        rows = Rows(np.zeros((len(weights), 0)), track.outputs[self._times], self._say.mean(axis=1))
        super().__init__(
            network, Squared(), rows, free=network.present, fixed=start, workers=workers, loss_unit=loss_unit
        )
        self._features = network.features(track.inputs)
        self._pasts = network.pasts(track.inputs, track.outputs, spans[:, 0])
        self._fresh = np.full(len(weights), -1)
        self._fresh[np.cumsum(spans[:, 1] - spans[:, 0]) - (spans[:, 1] - spans[:, 0])] = np.arange(len(spans))

    def errors(self, weights: Array, visited: Array | None = None) -> Array:
        network, full = self.network, np.ascontiguousarray(self.expand(weights))
        states = network.first_states(full, self._pasts)
        return network.run(full, self._features, self._spans, states, visited) - self.rows.targets

    def at(self, weights: Array, *, gradient: bool = True) -> Point:
        network, full = self.network, np.ascontiguousarray(self.expand(weights))
        errors = self.errors(weights, visited := np.empty((len(self._times) * gradient, network.n_states)))
        delta = np.ascontiguousarray(2 * errors * self._say)
        loss = 0.5 * float(np.vdot(delta, np.ascontiguousarray(errors)))
        if not gradient:
            return Point(weights, loss)
        slopes = np.zeros(len(full))
        by_states = kernels.through_time(full, *network.arguments, self._features, self._spans, visited, delta, slopes)
        if network.n_past:
            network.parts(slopes)[2][:] = by_states.T @ self._pasts
        return Point(weights, loss, slopes[self.free])

    def _forward_sensitivities(self) -> Callable[[Array, slice], tuple[Array, Array]]:
        """A function that gives outputs and Jacobian for one block of samples after another."""
        network = self.network
        state, carried = np.zeros(network.n_states), np.zeros((network.n_states, network.n_weights))

        def sensitivities(weights: Array, block: slice) -> tuple[Array, Array]:
            full, fresh = np.ascontiguousarray(self.expand(weights)), self._fresh[block]
            begun = fresh[fresh >= 0]
            pasts, renumbered = self._pasts[begun], np.where(fresh < 0, -1, fresh - begun.min(initial=len(self._spans)))
            outputs = np.empty((len(fresh), network.n_targets))
            jacobian = np.empty((len(fresh), network.n_targets, len(full)))
            starts = renumbered, network.first_states(full, pasts), np.ascontiguousarray(pasts[:, : network.n_past])
            kernels.sensitivities(
                full, *network.arguments, self._features, self._times[block], *starts, state, carried, outputs, jacobian
            )
            return outputs, jacobian[:, :, self.free]

        return sensitivities

    def roots(self, weights: Array, rows: Rows, dtype: DTypeLike, inflation: float = 1.0) -> Iterator[Array]:
        """Square roots of the curvature, in blocks, over the first len(rows) samples."""
        sensitivities = self._forward_sensitivities()
        step = max(_BLOCK_NUMBERS // (self.network.n_weights * self.n_outputs), 64)
        for first in range(0, len(rows), step):
            block = slice(first, min(first + step, len(rows)))
            jacobian = sensitivities(weights, block)[1]
            jacobian *= np.sqrt(2 * self._say[block])[:, :, None]
            yield jacobian.reshape(-1, self.n_free)

    def curvature(self, weights: Array, dtype: DTypeLike = np.float64, sample: slice = slice(None)) -> Curvature:
        """Always in float64 and from every sample: delayed copies are nearly collinear, and a stretch is no sample."""
        total = np.zeros((self.n_free, self.n_free), order="F")
        for root in self.roots(weights, self.rows, np.float64):
            lapack.add_gram(total, root)
        return DenseCurvature(total)

    def solves_by_rows(self, n_rows: int) -> bool:
        return False

    def hessian_product(self, weights: Array, direction: Array) -> Array:
        step = 1e-5 / (np.abs(direction).max() or 1)
        ahead, behind = (self.gradient(self.at(weights + sign * step * direction)) for sign in (1, -1))
        return (ahead - behind) / (2 * step)

    def one_by_one(self, weights: Array, order: Indices | None, *, roots: bool) -> Iterator[tuple[float, Array]]:
        sensitivities = self._forward_sensitivities()
        for t, (target, weight) in enumerate(zip(self.rows.targets, self._say, strict=True)):
            (output,), (jacobian,) = sensitivities(weights, slice(t, t + 1))
            error = output - target
            yield (
                float(weight @ error**2),
                np.vstack([2 * weight * error @ jacobian, np.sqrt(2 * weight)[:, None] * jacobian]).T,
            )
