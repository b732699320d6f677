"""Gradient descent: backpropagation, momentum, forgetting, and rates that adapt.

A rate multiplies the gradient of the mean loss over a batch, so it does not depend on the number of rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.parameters import number, one_of, whole
from shoal.core.objective import Objective, Point
from shoal.training.trainers.trainer import OnlineTrainer, State, Trainer


def safe_rate(objective: Objective, weights: Array) -> float:
    """One over the trace of a row's mean curvature. On a quadratic, descent is stable up to twice this."""
    rows, full = objective.rows[:64], objective.expand(weights, objective.dtype)
    trace = sum(float((root**2).sum()) for root in objective.roots(weights, rows, full.dtype)) / rows.weights.sum()
    return 1 / (float(trace) + 2 * float(objective.decay.max()) / objective.total_weight + 1e-3)


@documented()
@dataclass(frozen=True)
class Backprop(OnlineTrainer):
    """Backpropagation, or (stochastic) gradient descent: move = momentum × last move − rate × gradient.

    Parameters
    ----------
    rate : float or None
        The learning rate, on the gradient of the mean loss. By default a stable one, from the curvature at the start.
    batch_size : int or "full"
        Rows per update. 1 is online learning, and runs compiled for layered networks with the common activations and
        losses.
    momentum : float
        From 0 to below 1: the share of the last move that is added to the next.
    forget : float
        L1 regularization: it adds forget × Σ|w| to the mean loss, so that weights fade to exactly zero.

    References
    ----------
    - Rumelhart, Hinton and Williams (1986). Learning representations by back-propagating errors. Nature 323.
    - Ishikawa (1996). Structural learning with forgetting. Neural Networks 9.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> X = np.linspace(0, 1, 20)[:, None]
    >>> trainer = shoal.Backprop(rate=0.1, batch_size="full", momentum=0.5)
    >>> shoal.MLPRegressor(hidden=(), trainer=trainer).fit(X, 1 + 2 * X[:, 0]).weights_[0].round(2)
    array([[1.],
           [2.]])
    """

    rate: float | None = None
    batch_size: int | str = 1
    momentum: float = 0.0
    forget: float = 0.0

    def __post_init__(self) -> None:
        if self.rate is not None:
            number("rate", self.rate)
        if self.batch_size != "full":
            whole("batch_size (or 'full')", self.batch_size)
        number("momentum", self.momentum, high=1, closed=True)
        number("forget", self.forget, closed=True)

    @property
    def title(self) -> str:
        extras = [name for name, size in [("forgetting", self.forget), ("momentum", self.momentum)] if size > 0]
        return f"Backpropagation with {' and '.join(extras)}" if extras else "Backpropagation"

    @property
    def stochastic(self) -> bool:
        return self.batch_size != "full"

    @property
    def _fading(self) -> float:
        """Momentum lengthens the stride that forgetting has to hold against."""
        return self.forget / (1 - self.momentum)

    def _size(self, objective: Objective) -> int:
        return self.batch_size if isinstance(self.batch_size, int) else len(objective.rows)

    def default_max_iter(self, objective: Objective) -> int:
        size = self._size(objective)
        updates = 500_000 if size == 1 and objective.network.compiled_sweep(objective.loss) else 20_000
        return min(max(updates * size // len(objective.rows), 10), 5000)

    def _started(self, objective: Objective, weights: Array, state: State) -> tuple[float, Array]:
        if not state:
            # Small batches are noisy, and momentum lengthens the stride by 1 / (1 − momentum).
            share = min(0.1 * np.sqrt(self._size(objective)) * (1 - self.momentum) ** 0.5, 1) if self.stochastic else 1
            state.update(rate=np.array(share * safe_rate(objective, weights)), move=np.zeros(len(weights)))
        return self.rate or float(state["rate"]), state["move"]

    def _moved(self, weights: Array, gradient: Array, rate: float, move: Array) -> Array:
        move *= self.momentum
        move -= rate * gradient
        moved = weights + move
        # Forgetting stops at zero, so that what is forgotten is really absent.
        return moved - moved.clip(-rate * self._fading, rate * self._fading) if self.forget else moved

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        if self.stochastic:
            yield from super().steps(objective, start, max_iter, rng)
        point, (rate, move) = start, self._started(objective, start.weights, {})
        while True:
            gradient = objective.gradient(point) / objective.total_weight
            yield (point := objective.at(self._moved(point.weights, gradient, rate, move)))

    def sweep(self, objective: Objective, weights: Array, state: State, order: Array | None = None) -> Point:
        (rate, move), size, rows = (self._started(objective, weights, state), self._size(objective), objective.rows)
        order = np.arange(len(rows)) if order is None else order
        pull, mean_weight = 2 * objective.decay / objective.total_weight, objective.total_weight / len(rows)
        if size == 1 and rows.offset is None and (compiled := objective.network.compiled_sweep(objective.loss)):
            full = np.zeros((4, objective.network.n_weights))
            full[0] = objective.expand(weights)
            full[1:, objective.free] = move, pull, np.full(len(move), rate)
            total = compiled(full, objective.row_major, order, 1 / mean_weight, self.momentum, self._fading)
            move[:] = full[1, objective.free]
            return Point(full[0, objective.free], total)
        total = 0.0
        if size == 1:
            weights = weights.copy()
            for loss, slopes in objective.one_by_one(weights, order, roots=False):
                weights[:] = self._moved(weights, slopes[:, 0] / mean_weight + pull * weights, rate, move)
                total += loss
            return Point(weights, total)
        for batch in rows[order].tiles(size):
            loss, gradient = objective.on_tile(objective.expand(weights), batch)
            weights = self._moved(weights, gradient / (len(batch) * mean_weight) + pull * weights, rate, move)
            total += loss
        return Point(weights, total)

    def penalty(self, objective: Objective, weights: Array) -> float:
        return self.forget * objective.total_weight * float(np.abs(weights).sum()) if self.forget else 0.0


@documented()
@dataclass(frozen=True)
class AdaptiveRate(Trainer):
    """Batch gradient descent that undoes a step that fails, and adapts its learning rate.

    Parameters
    ----------
    rate : float or None
        The first learning rate. By default a stable one, from the curvature at the start.
    per : "step" or "layer"
        One rate, which grows after each success; or one per layer, which grows while that layer's gradient keeps its
        direction and shrinks when it turns.
    momentum : float
        The share of the last move that is added to the next.
    grow : float
        The factor by which a rate grows.
    shrink : float
        The factor by which it shrinks.

    References
    ----------
    - Vogl, Mangis, Rigler, Zink and Alkon (1988). Accelerating the convergence of the back-propagation method.
      Biological Cybernetics 59.
    """

    reaches_minima = False
    patience = 30
    rate: float | None = None
    per: str = "step"
    momentum: float = 0.9
    grow: float = 1.05
    shrink: float = 0.7

    def __post_init__(self) -> None:
        if self.rate is not None:
            number("rate", self.rate)
        one_of("per", self.per, ("step", "layer"))
        number("momentum", self.momentum, high=1, closed=True)
        number("grow", self.grow, 1, closed=True)
        number("shrink", self.shrink, high=1)

    @property
    def title(self) -> str:
        return f"Descent with an adaptive rate per {self.per}"

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        layer = objective.network.weight_groups("layer")[objective.free] * (self.per == "layer")
        rates = np.full(layer.max() + 1, (self.rate or safe_rate(objective, start.weights)) / objective.total_weight)
        point, move, failures = start, np.zeros(objective.n_free), 0
        while failures < 200:
            gradient = objective.gradient(point)
            move = self.momentum * move - rates[layer] * gradient
            trial = objective.at(point.weights + move)
            if objective.value(trial) < objective.value(point):
                steady = np.bincount(layer, gradient * objective.gradient(trial)) >= 0
                rates *= np.where(steady | (self.per == "step"), self.grow, self.shrink)
                point, failures = trial, 0
                yield point
            else:
                move, rates, failures = 0 * move, rates * self.shrink, failures + 1
