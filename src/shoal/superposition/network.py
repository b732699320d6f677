"""What every construction returns, and how its error is measured."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, ShoalWarning
from shoal.common.text import Text, paragraph
from shoal.runtime.blas import one_blas_thread
from shoal.superposition.domain import Target
from shoal.superposition.limits import amount, memory, refuse_above
from shoal.superposition.smoothness import Problem, scattered

_MOST_WEIGHTS, _MOST_UNITS = 10**7, 10**5
_ZOOMS, _WORST = 6, 16


class Trial(NamedTuple):
    size: int
    error: float
    rms: float


class Approximation(ABC):
    """A network built for a function. Call it as `network(x, y)`, or with rows of points.

    Attributes
    ----------
    hidden : the number of units in each hidden layer.
    size : how many numbers in it depend on f, for each output.
    error : the largest error found on `n_checked` points that it was not built from. The true largest may be more.
    rms : the root mean square error on those of the points that are uniformly random.
    bound : what the theory guarantees, or None. It rests on sampled values of f unless `modulus` was given.
    reached : whether `error` is within `tol`; None without a `tol`.
    history : the size, error and rms of each network that was tried.
    """

    purpose = "approximation"
    in_rounds = False  # whether it is refined in rounds, at its `depths`
    has_curves = False  # whether it has an `inner_curve` and an `outer_curve`
    title: str
    note: str  # what it is and what it guarantees
    remedy = "Raise tol, or use method='cybenko'."
    hidden: tuple[int, ...]
    size: int
    bound: float | None = None
    error: float
    rms: float
    n_checked: int
    history: list[Trial]
    exact = False  # computes with fractions
    n_random = 10_000
    _block = 2**14

    def __init__(self, problem: Problem) -> None:
        self.target: Target = problem.target
        self.tol, self._sampled = problem.tol, problem.given_modulus is None

    @abstractmethod
    def _evaluate(self, unit: Array) -> Array:
        """Rows × outputs at rows of the unit cube."""

    def _hard_points(self, rng: np.random.Generator, size: int) -> Array:
        """Points where this construction is at its worst: near faces, and at round numbers, where cusps tend to be."""
        points = scattered(rng, size, self.target.n)
        points[::4] = points[::4].round(2)
        return points

    def _in_blocks(self, unit: Array) -> Array:
        values = np.empty((len(unit), self.target.n_outputs))
        for first in range(0, len(unit), self._block):
            values[first : first + self._block] = self._evaluate(unit[first : first + self._block])
        return values

    def _shaped(self, values: Array, shape: tuple[int, ...]) -> Any:
        return values.reshape(shape if self.target.n_outputs == 1 else (*shape, self.target.n_outputs))[()]

    def __call__(self, *points: Any) -> Any:
        unit, shape = self.target.box.read(points, exact=self.exact)
        return self._shaped(self._in_blocks(unit), shape)

    def predict(self, X: Any) -> Any:
        return self(X)

    @property
    def reached(self) -> bool | None:
        return None if self.tol is None else self.error <= self.tol

    def to_mlp(self) -> Any:
        """The same function as an ordinary `MLPRegressor`, which saves, plots and exports."""
        raise ParameterError(
            f"{self.title} is not made of weights and sigmoids, so it has no MLP form. "
            "Use method='cybenko', 'staircase', 'cosines' or 'kurkova'."
        )

    def summary(self) -> Text:
        source = ", from sampled values of f" if self._sampled else ""
        bound = "none" if self.bound is None else f"{self.bound:.3g}{source}"
        lines = [
            self.title,
            f"Hidden units    {' and '.join(amount(units) for units in self.hidden)}",
            f"Size            {amount(self.size)} numbers that depend on f",
            f"Measured error  {self._describe_error()}",
            f"Bound           {bound}",
        ]
        if self.tol is not None:
            lines.append(f"Tolerance       {self.tol:.3g}, {'reached' if self.reached else 'NOT reached'}")
        return Text("\n".join([*lines, paragraph(self.note)]))

    def _describe_error(self) -> str:
        return f"{self.error:.3g} at the worst of {self.n_checked:,} separate points; rms {self.rms:.3g}"

    def __repr__(self) -> str:
        return self.summary() if hasattr(self, "error") else super().__repr__()

    def _measure(self, problem: Problem) -> Trial:
        rng, n = np.random.default_rng([problem.seed, 1]), self.target.n

        def errors_at(points: Array, truth: Callable[[Array], Array]) -> Array:
            return np.abs(self._in_blocks(points) - truth(points)).max(axis=1)

        points = np.vstack([rng.random((self.n_random, n)), self._hard_points(rng, self.n_random // 2)])
        errors = errors_at(points, problem.recall)
        for zoom in range(0 if self.exact else _ZOOMS):  # climb from the worst points toward the true peaks
            worst = points[np.argpartition(errors, -_WORST)[-_WORST:]].repeat(24, axis=0)
            near = (worst + self.n_random ** (-1 / n) * 3.0**-zoom * rng.standard_normal(worst.shape)).clip(0, 1)
            points, errors = np.vstack([points, near]), np.append(errors, errors_at(near, self.target))
        self.error, self.n_checked = float(errors.max()), len(errors)
        self.rms = self.error * float(np.sqrt(np.mean((errors[: self.n_random] / (self.error or 1)) ** 2)))
        return Trial(self.size, self.error, self.rms)


class Layered(Approximation):
    """A construction that is an ordinary network of weights."""

    activation: str

    @abstractmethod
    def _layers(self) -> list[tuple[Array, Array]]:
        """Each layer's weights (inputs × units) and biases, for inputs on the unit cube."""

    def to_mlp(self) -> Any:
        from shoal.core.scaling import Scaling
        from shoal.estimators.given import from_layers

        box, sizes = self.target.box, (self.target.n, *self.hidden, self.target.n_outputs)
        weights = sum((before + 1) * after for before, after in pairwise(sizes))
        subject, remedy = "As an MLP, this network", "Build a smaller one, or call this one as it is."
        refuse_above(_MOST_WEIGHTS, weights, subject, "weights", remedy, cost=memory(weights))
        refuse_above(_MOST_UNITS, sum(self.hidden), subject, "units", remedy)
        layers = [np.vstack([biases, matrix]) for matrix, biases in self._layers()]
        return from_layers(layers, self.activation, inputs=Scaling(box.low.copy(), box.sides.copy()))


A = TypeVar("A", bound=Approximation)


def first_good(candidates: Iterable[A], problem: Problem) -> A:
    """The first of ever larger networks whose measured error meets `tol`, or else the best of them."""
    best, history = None, []
    with one_blas_thread():
        for network in candidates:
            history.append(network._measure(problem))
            if best is None or network.error < best.error:
                best = network
            if network.reached is not False:
                break
    assert best is not None
    best.history = history
    return best


def withdraw_broken_bound(network: Approximation) -> None:
    """Drop, with a warning, a bound that the measured error exceeds: the modulus behind it was too small."""
    if network.bound is None or network.error <= network.bound:
        return
    if network.error <= 1.01 * network.bound + 1e-12 * np.abs(network.target(np.zeros((1, network.target.n)))).max():
        network.bound = network.error  # a sharp bound, a little short from sampling or rounding
        return
    warnings.warn(
        f"The measured error, {network.error:.3g}, is above the bound, {network.bound:.3g}, which is withdrawn: "
        "f varies faster than its given or sampled modulus says. Pass a larger modulus.",
        ShoalWarning,
        stacklevel=3,
    )
    network.bound = None


def warn_if_unreached(network: Approximation) -> None:
    if network.reached is False:
        warnings.warn(
            f"tol={network.tol:.3g} was not reached: the best network has an error of {network.error:.3g}. "
            f"{network.remedy}",
            ShoalWarning,
            stacklevel=3,
        )
