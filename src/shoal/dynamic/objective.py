"""The squared error of a recurrence over stretches of a recording, for the shared trainers."""

from collections.abc import Callable, Iterator
from dataclasses import replace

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

    Jacobians come by real-time recurrent learning, block by block. Gradients come by backpropagation through time, or
    `with_curvature` from the Jacobian, for a trainer that needs that at every step anyway.
    """

    network: Recurrence
    in_order = True

    def __init__(
        self,
        network: Recurrence,
        track: Track,
        spans: Indices,
        start: Array,
        workers: Workers,
        loss_unit: float = 1.0,
        *,
        with_curvature: bool = False,
    ) -> None:
        self._with_curvature = with_curvature
        self._last: tuple[Array, Array, Array] | None = None  # weights, and the loss's gradient and curvature there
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
        self._stretches = np.repeat(np.arange(len(spans)), spans[:, 1] - spans[:, 0])
        self._fresh = np.where(np.diff(self._stretches, prepend=-1) > 0, self._stretches, -1)

    def errors(self, weights: Array) -> Array:
        network, full = self.network, np.ascontiguousarray(self.expand(weights))
        states = network.first_states(full, self._pasts)
        return network.run(full, self._features, self._spans, states) - self.rows.targets

    def _blocks(self, n_samples: int, width: int) -> list[slice]:
        step = max(_BLOCK_NUMBERS // width, 64)
        return [slice(first, min(first + step, n_samples)) for first in range(0, n_samples, step)]

    def _touched(self, block: slice) -> slice:
        """The stretches that have samples in a block."""
        return slice(self._stretches[block.start], self._stretches[block.stop - 1] + 1)

    def _traced(self, full: Array, block: slice, states: Array) -> tuple[Array, Array]:
        """A block's errors and all its signals. It carries on the `states` of the stretches that it touches."""
        spans, trace = (
            self._spans[self._touched(block)].copy(),
            np.empty((block.stop - block.start, self.network.n_signals)),
        )
        spans[0, 0], spans[-1, 1] = self._times[block.start], self._times[block.stop - 1] + 1
        return self.network.run(full, self._features, spans, states, trace) - self.rows.targets[block], trace

    def at(self, weights: Array, *, gradient: bool = True) -> Point:
        if self._with_curvature or not gradient:
            errors = self.errors(weights)
            return Point(weights, float(np.vdot(errors * self._say, errors)))
        network, full = self.network, np.ascontiguousarray(self.expand(weights))
        blocks, states = self._blocks(len(self.rows), network.n_signals), network.first_states(full, self._pasts)
        entries = []  # the states before each block, from which it is run again on the way back
        for block in blocks:
            entries.append(states[self._touched(block)].copy())
            if block is not blocks[-1]:
                self._traced(full, block, states[self._touched(block)])
        loss, slopes, by_states, blame = 0.0, np.zeros(len(full)), np.zeros_like(states), np.empty(network.n_signals)
        for block, entry in zip(blocks[::-1], entries[::-1], strict=True):
            errors, trace = self._traced(full, block, entry)
            delta = np.ascontiguousarray(2 * errors * self._say[block])
            loss += 0.5 * float(np.vdot(delta, errors))
            kernels.through_time(
                full, *network.arguments, trace, self._stretches[block], delta, slopes, by_states, blame
            )
        if network.n_past:
            network.parts(slopes)[2][:] = by_states.T @ self._pasts
        return Point(weights, loss, slopes[self.free])

    def gradient(self, point: Point) -> Array:
        if point.loss_gradient is None and self._with_curvature:
            point = replace(point, loss_gradient=self._linearized(point.weights)[1])
        return super().gradient(point)

    def _forward_sensitivities(self) -> Callable[[Array, slice], tuple[Array, Array]]:
        """A function that gives errors and Jacobian for one block of samples after another."""
        network, states = self.network, np.zeros((len(self._spans), self.network.n_states))
        changes, carried = (np.zeros((n, network.n_weights)) for n in (network.slots.max() + 1, network.n_states))
        room = changes, carried, np.empty(network.n_signals)
        pasts = np.ascontiguousarray(self._pasts[:, : network.n_past])

        def sensitivities(weights: Array, block: slice) -> tuple[Array, Array]:
            full, fresh, touched = np.ascontiguousarray(self.expand(weights)), self._fresh[block], self._touched(block)
            begun = slice(touched.start + (fresh[0] < 0), touched.stop)
            states[begun] = network.first_states(full, self._pasts[begun])
            errors, trace = self._traced(full, block, states[touched])
            jacobian = np.empty((len(fresh), network.n_targets, len(full)))
            kernels.sensitivities(full, *network.arguments, trace, fresh, pasts, jacobian, network.slots, *room)
            return errors, jacobian if self.n_free == len(full) else jacobian[:, :, self.free]

        return sensitivities

    def roots(self, weights: Array, rows: Rows, dtype: DTypeLike, inflation: float = 1.0) -> Iterator[Array]:
        """Square roots of the curvature, in blocks, over the first len(rows) samples."""
        return (root for root, _ in self._weighted_blocks(weights, len(rows)))

    def _weighted_blocks(self, weights: Array, n_samples: int) -> Iterator[tuple[Array, Array]]:
        """The Jacobian and the errors, both times the root of twice each sample's weight."""
        sensitivities = self._forward_sensitivities()
        for block in self._blocks(n_samples, self.network.n_weights * self.n_outputs):
            (errors, jacobian), root = sensitivities(weights, block), np.sqrt(2 * self._say[block])
            if not (measured := root.any(axis=1)).all():  # between lab values, most rows would be zeros
                errors, jacobian, root = errors[measured], jacobian[measured], root[measured]
            if len(root):
                jacobian *= root[:, :, None]
                yield jacobian.reshape(-1, self.n_free), (root * errors).ravel()

    def _linearized(self, weights: Array) -> tuple[Array, Array, Array]:
        if self._last is None or not np.array_equal(self._last[0], weights):
            slopes, total = np.zeros(self.n_free), np.zeros((self.n_free, self.n_free), order="F")
            for root, errors in self._weighted_blocks(weights, len(self.rows)):
                slopes += errors @ root
                lapack.add_gram(total, root)
            self._last = weights.copy(), slopes, total
        return self._last

    def curvature(self, weights: Array, dtype: DTypeLike = np.float64, sample: slice = slice(None)) -> Curvature:
        """Always in float64 and from every sample: delayed copies are nearly collinear, and a stretch is no sample."""
        return DenseCurvature(self._linearized(weights)[2])

    def solves_by_rows(self, n_rows: int) -> bool:
        return False

    def hessian_product(self, weights: Array, direction: Array) -> Array:
        step = 1e-5 / (np.abs(direction).max() or 1)
        ahead, behind = (self.gradient(self.at(weights + sign * step * direction)) for sign in (1, -1))
        return (ahead - behind) / (2 * step)

    def one_by_one(self, weights: Array, order: Indices | None, *, roots: bool) -> Iterator[tuple[float, Array]]:
        sensitivities = self._forward_sensitivities()
        for t, weight in enumerate(self._say):
            (error,), (jacobian,) = sensitivities(weights, slice(t, t + 1))
            yield (
                float(weight @ error**2),
                np.vstack([2 * weight * error @ jacobian, np.sqrt(2 * weight)[:, None] * jacobian]).T,
            )
