"""Losses on a network's raw outputs z, against targets y. Both are rows × outputs.

None carries a factor ½ unless its formula shows one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from math import lgamma, log
from typing import Any, ClassVar

import numpy as np

from shoal.common.arrays import Array, Mask
from shoal.common.docstrings import documented
from shoal.common.parameters import number
from shoal.core.activations import central_difference
from shoal.core.scaling import Scaling, weighted_quantile


class Loss(ABC):
    name: ClassVar[str]
    scalable: ClassVar[bool] = False  # whether targets may be centred and scaled
    robust: ClassVar[bool] = False  # whether it is meant to shrug off wild targets
    differentiable: ClassVar[bool] = True
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    link: ClassVar[str] = "identity"  # what takes a prediction to a raw output
    weighs_trials: ClassVar[bool] = False  # whether a row's weight is its precision, and not how much it matters
    own_score: ClassVar[str | None] = None  # the name of `score`, if squared error would judge it wrongly

    @abstractmethod
    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        """Terms that sum along each row to that row's loss, and the loss's gradient with respect to z."""

    @abstractmethod
    def second(self, z: Array, y: Array) -> Array:
        """The second derivative with respect to each output."""

    def curvature(self, z: Array, y: Array) -> Array:
        """What Gauss-Newton uses for `second`: the same, unless that can be zero or negative."""
        return self.second(z, y)

    def curvature_roots(self, z: Array, y: Array) -> Iterator[Array]:
        """One array per output, such that each row's curvature matrix is the sum of their outer products."""
        root = np.sqrt(self.curvature(z, y), dtype=z.dtype)
        for output in np.eye(z.shape[1], dtype=z.dtype):
            yield root * output

    def hessian_product(self, z: Array, y: Array, direction: Array) -> Array:
        return self.second(z, y) * direction

    @property
    def degree(self) -> float | None:
        """The power of the error that the loss grows with, from which the evidence infers a noise level.

        None for a negative log-likelihood that has no noise level to infer.
        """
        return 2.0

    def log_normalizer(self, dispersion: float) -> float | None:
        """log ∫ exp(−loss / dispersion) dy for one target, or None where it has no closed form."""
        return 0.0 if self.degree is None else None

    def predict(self, z: Array) -> Array:
        """The prediction that raw outputs stand for."""
        return z

    def graph(self, z: Any) -> Any:
        """`predict`, for export."""
        return z

    def raw_gradient(self, z: Array, delta: Array) -> Array:
        """Takes a gradient with respect to the predictions back through `predict`."""
        return delta

    def raw(self, prediction: Array) -> Array:
        """The inverse of `predict`."""
        return prediction

    def on_predictions(self, prediction: Array, y: Array) -> tuple[Array, Array]:
        """`evaluate` for predictions in place of raw outputs."""
        return self.evaluate(prediction, y)

    def score(self, prediction: Array, y: Array) -> Array:
        return self.on_predictions(prediction, y)[0]

    def shifted(self, prediction: Any, offset: Any) -> Any:
        """The prediction once `offset` is added to the raw output. For arrays, or for nodes of a graph."""
        return prediction + offset

    def constant(self, y: Array, weights: Array) -> Array:
        """The raw outputs of a model that ignores its inputs."""
        return weighted_quantile(y, weights, 0.5) if self.robust else weights @ y / weights.sum()

    def constant_beside(self, y: Array, weights: Array, offset: Array) -> Array:
        """`constant` for a loss with a link, by Newton's method, where the rows have offsets."""
        best = self.constant(y, weights) - weights @ offset / weights.sum()
        for _ in range(30):
            slope, bend = weights @ self.evaluate(best + offset, y)[1], weights @ self.curvature(best + offset, y)
            best = best - (slope / (bend + 1e-300)).clip(-1, 1)
        return best

    def residual(self, prediction: Array, y: Array) -> Array:
        return prediction - y

    def aligned(self, predictions: Array) -> Array:
        """Several models' predictions (stacked on the first axis), made fit for plain averaging."""
        return predictions

    def average(self, predictions: Array, shares: Array) -> Array:
        return np.tensordot(shares, predictions, 1)

    def average_graph(self, predictions: list[Any], shares: Array) -> Any:
        return reduce(np.add, (each * share for each, share in zip(predictions, shares, strict=True)))

    def rescaled(self, scaling: Scaling, noise: Callable[[], Array]) -> "Loss":
        """This loss for targets that have been through `scaling`. `noise()` guesses their noise level."""
        return self

    def unit(self, scaling: Scaling) -> float:
        """The factor from this loss on scaled targets to the data's units. For several targets, their mean one."""
        return float(np.mean(scaling.unit ** (self.degree or 0))) if self.scalable else 1.0

    def admits(self, y: Array) -> Mask:
        return (y >= self.support[0]) & (y <= self.support[1])

    def refusal(self, place: str, value: float) -> str:
        return (
            f"The {self} loss needs targets from {self.support[0]:g} to {self.support[1]:g}, but {place} has "
            f"{value:g}. Correct it, or choose another loss."
        )

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Power(Loss):
    """|e|^p of the error e = z − y, for p ≥ 1."""

    name = "power"
    scalable = True
    p: float = 1.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "p", number("p", self.p, 1, closed=True))

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        error = z - y
        signed = np.sign(error) * np.abs(error) ** (self.p - 1)
        return signed * error, self.p * signed

    def second(self, z: Array, y: Array) -> Array:
        return self.p * (self.p - 1) * np.maximum(np.abs(z - y), 1e-30) ** (self.p - 2)

    def curvature(self, z: Array, y: Array) -> Array:
        if self.p >= 2:
            return self.second(z, y)
        # Gradient over error gives the parabola that touches the loss from above (reweighted least squares).
        # The floor keeps a row that happens to be fitted exactly from pinning the network.
        size = np.abs(z - y)
        return self.p * np.maximum(size, 0.01 * np.median(size) + 1e-12) ** (self.p - 2)

    @property
    def degree(self) -> float:
        return self.p

    def log_normalizer(self, dispersion: float) -> float:
        return log(2) + lgamma(1 + 1 / self.p) + log(dispersion) / self.p


@dataclass(frozen=True)
class Squared(Power):
    """e²."""

    name = "squared"
    p: float = 2.0

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        error = z - y
        return error * error, error + error

    def second(self, z: Array, y: Array) -> Array:
        return np.full_like(z, 2)


@dataclass(frozen=True)
class Absolute(Power):
    """|e|."""

    name = "absolute"
    robust = True
    p: float = 1.0


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss: a target above the prediction costs `level` per unit, and one below it 1 − `level`."""

    name, own_score = "quantile", "pinball"
    scalable = robust = True
    level: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "level", number("The quantile's level", self.level, high=1))

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        slope = (z > y) - z.dtype.type(self.level)
        return slope * (z - y), slope

    def second(self, z: Array, y: Array) -> Array:
        return np.zeros_like(z)

    def curvature(self, z: Array, y: Array) -> Array:
        return Absolute().curvature(z, y) / 2

    @property
    def degree(self) -> float:
        return 1.0

    def log_normalizer(self, dispersion: float) -> float:
        return log(dispersion / (self.level * (1 - self.level)))

    def constant(self, y: Array, weights: Array) -> Array:
        return weighted_quantile(y, weights, self.level)

    def __str__(self) -> str:
        return f"quantile({self.level:g})"


@dataclass(frozen=True, eq=False)
class _Tapered(Loss):
    """A loss that is e²/2 for small errors and grows more slowly beyond `width`: width² ρ(e / width).

    Parameters
    ----------
    width : float or None
        The error, in the target's units, beyond which a row counts as an outlier. By default it is the multiple of the
        noise level that costs 5% of efficiency on Gaussian noise.
    """

    scalable = True
    robust = True
    efficient_width: ClassVar[float]
    width: float | Array | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.width, np.ndarray | None):
            number("width", self.width)

    @abstractmethod
    def _shape(self, u: Array) -> tuple[Array, Array, Array]:
        """ρ(u), ρ′(u) / u and ρ″(u)."""

    def _width(self, like: Array) -> Array:
        return np.asarray(1.0 if self.width is None else self.width, like.dtype)

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        error, width = z - y, self._width(z)
        value, ratio, _ = self._shape(error / width)
        return width**2 * value, ratio * error

    def second(self, z: Array, y: Array) -> Array:
        return self._shape((z - y) / self._width(z))[2]

    def curvature(self, z: Array, y: Array) -> Array:
        return self._shape((z - y) / self._width(z))[1]

    def rescaled(self, scaling: Scaling, noise: Callable[[], Array]) -> Loss:
        width = self.efficient_width * noise() if self.width is None else self.width
        return replace(self, width=width / scaling.unit)


@documented()
class Huber(_Tapered):
    """Huber's loss for robust regression: e²/2 up to `width`, and linear beyond.

    Parameters
    ----------
    width
    """

    name = "huber"
    efficient_width = 1.345

    def _shape(self, u: Array) -> tuple[Array, Array, Array]:
        size = np.abs(u)
        inner = np.minimum(size, 1)
        return inner * (size - inner / 2), 1 / np.maximum(size, 1), (size <= 1).astype(u.dtype)


@documented()
class LogCosh(_Tapered):
    """A smooth loss for robust regression: width² log cosh(e / width).

    Parameters
    ----------
    width
    """

    name = "log_cosh"
    efficient_width = 1.205

    def _shape(self, u: Array) -> tuple[Array, Array, Array]:
        size = np.maximum(np.abs(u), 1e-20)
        slope = np.tanh(size)
        return size - np.log1p(slope), slope / size, 1 - slope * slope


@documented()
class Cauchy(_Tapered):
    """A loss for robust regression that all but ignores far outliers: width²/2 · log(1 + (e / width)²).

    Parameters
    ----------
    width
    """

    name = "cauchy"
    efficient_width = 2.385

    def _shape(self, u: Array) -> tuple[Array, Array, Array]:
        ratio = 1 / (1 + u * u)
        return np.log1p(u * u) / 2, ratio, ratio * (2 * ratio - 1)


@dataclass(frozen=True)
class Angular(Loss):
    """1 − cos e, for angles in radians. Predictions lie within half a turn of `centre`."""

    name = "angular"
    centre: float = 0.0

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        return 2 * np.sin((z - y) / 2) ** 2, np.sin(z - y)

    def second(self, z: Array, y: Array) -> Array:
        return np.cos(z - y)

    def curvature(self, z: Array, y: Array) -> Array:
        return np.abs(np.sinc(self.residual(z, y) / np.pi))

    def predict(self, z: Array) -> Array:
        return self.centre + self.residual(z, np.asarray(self.centre, z.dtype))

    def average(self, predictions: Array, shares: Array) -> Array:
        return self.predict(super().average(self.aligned(predictions), shares))

    def average_graph(self, predictions: list[Any], shares: Array) -> Any:
        def near(angle: Any, middle: Any) -> Any:
            return angle - 2 * np.pi * np.floor((angle - middle + np.pi) / (2 * np.pi))

        middle = predictions[0]
        for _ in range(2):
            middle = super().average_graph([near(each, middle) for each in predictions], shares)
        return near(middle, self.centre)

    def constant(self, y: Array, weights: Array) -> Array:
        return np.arctan2(weights @ np.sin(y), weights @ np.cos(y))

    def residual(self, prediction: Array, y: Array) -> Array:
        return (prediction - y + np.pi) % (2 * np.pi) - np.pi

    def aligned(self, predictions: Array) -> Array:
        middle = np.arctan2(np.sin(predictions).sum(axis=0), np.cos(predictions).sum(axis=0))
        return middle + self.residual(predictions, middle)


@dataclass(frozen=True)
class CustomLoss(Loss):
    """A user's own loss and its derivative with respect to the prediction.

    Each is called as f(prediction, target) on whole arrays in the data's units, and returns one number per
    element. The loss should be zero at a perfect fit and positive elsewhere. A model file holds only
    `label`; give the same object to `shoal.load(path, functions=[...])`.
    """

    scalable = True
    label: str
    function: Callable[[Array, Array], Array]
    derivative: Callable[[Array, Array], Array]

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        return self.function(z, y), self.derivative(z, y)

    def second(self, z: Array, y: Array) -> Array:
        return central_difference(lambda shifted: self.derivative(shifted, y), z)

    def curvature(self, z: Array, y: Array) -> Array:
        return _positive_curvature(self, z, y)

    def rescaled(self, scaling: Scaling, noise: Callable[[], Array]) -> Loss:
        return InDataUnits(self, scaling)

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True, eq=False)
class InDataUnits(Loss):
    """A user's loss on scaled targets: it is shown the data's own units."""

    loss: Loss
    scaling: Scaling

    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        value, gradient = self.loss.evaluate(self.scaling.invert(z), self.scaling.invert(y))
        return value, (gradient * self.scaling.unit).astype(z.dtype)

    def second(self, z: Array, y: Array) -> Array:
        return central_difference(lambda shifted: self.evaluate(shifted, y)[1], z)

    def curvature(self, z: Array, y: Array) -> Array:
        return _positive_curvature(self, z, y)

    def __str__(self) -> str:
        return str(self.loss)


def _positive_curvature(loss: Loss, z: Array, y: Array) -> Array:
    """The second derivative, or gradient over error where a loss is too flat for that to guide a step."""
    size = np.abs(z - y)
    secant = np.abs(loss.evaluate(z, y)[1]) / np.maximum(size, 0.01 * np.median(size) + 1e-12)
    return np.maximum(loss.second(z, y), secant)
