"""Activation functions with their first two derivatives.

Arrays here are units × rows. Derivatives get both the net input z and the activity a = f(z), and use
whichever is cheaper.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError
from shoal.common.parameters import named, number
from shoal.core.graph import join, logistic


class Activation(ABC):
    name: ClassVar[str]
    differentiable: ClassVar[bool] = True
    rises: ClassVar[bool] = False  # whether it is known never to fall

    @abstractmethod
    def apply(self, z: Array, out: Array) -> None:
        """Write f(z) to `out`."""

    @abstractmethod
    def slope(self, z: Array, a: Array) -> Array | float:
        """f′(z)."""

    def bend(self, z: Array, a: Array) -> Array | float:
        """f″(z), which is zero for the piecewise linear functions."""
        return 0.0

    def __call__(self, z: Array) -> Array:
        out = np.empty_like(z)
        self.apply(z, out)
        return out

    def graph(self, z: Any) -> Any:
        if str(self) not in _GRAPHS or self != ACTIVATIONS[str(self)]:
            raise ParameterError(
                f"The activation {str(self)!r} is your own code, and cannot be exported. Use one of Shoal's."
            )
        return _GRAPHS[self.name](z)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Identity(Activation):
    name, rises = "identity", True

    def apply(self, z: Array, out: Array) -> None:
        out[...] = z

    def slope(self, z: Array, a: Array) -> float:
        return 1.0


@dataclass(frozen=True)
class _Sigmoid(Activation):
    gain: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "gain", number("gain", self.gain))

    def _amplified(self, values: Array) -> Array:
        return values if self.gain == 1 else self.gain * values

    def graph(self, z: Any) -> Any:
        return _GRAPHS[self.name](z * self.gain)

    def __str__(self) -> str:
        return self.name if self.gain == 1 else f"{self.name} (gain {self.gain:g})"


class Tanh(_Sigmoid):
    """tanh(gain · z)."""

    name, rises = "tanh", True

    def apply(self, z: Array, out: Array) -> None:
        np.tanh(self._amplified(z), out=out)

    def slope(self, z: Array, a: Array) -> Array:
        square = a * a
        return self._amplified(np.subtract(1, square, out=square))

    def bend(self, z: Array, a: Array) -> Array:
        return -2 * self.gain * a * self.slope(z, a)


class Logistic(_Sigmoid):
    """1 / (1 + exp(−gain · z))."""

    name, rises = "logistic", True

    def apply(self, z: Array, out: Array) -> None:
        np.tanh(0.5 * self.gain * z, out=out)  # the same curve; cannot overflow, and is faster than expit
        out += 1
        out *= 0.5

    def slope(self, z: Array, a: Array) -> Array:
        return self._amplified(a * (1 - a))

    def bend(self, z: Array, a: Array) -> Array:
        return self.gain * (1 - 2 * a) * self.slope(z, a)


class ClippedLogistic(Logistic):
    """The logistic as R's nnet has it: exactly 0 or 1 beyond ±15, a jump of 3e-7."""

    name = "clipped_logistic"
    reach = 15.0

    def apply(self, z: Array, out: Array) -> None:
        super().apply(z, out)
        np.rint(out, out=out, where=np.abs(z) > self.reach)


@dataclass(frozen=True)
class SaturatingLinear(Activation):
    """z clipped to [−1, 1]."""

    name, rises = "saturating_linear", True

    def apply(self, z: Array, out: Array) -> None:
        z.clip(-1, 1, out=out)

    def slope(self, z: Array, a: Array) -> Array:
        return z == a


@dataclass(frozen=True)
class ReLU(Activation):
    name, rises = "relu", True

    def apply(self, z: Array, out: Array) -> None:
        z.clip(0, np.inf, out=out)  # several times faster than np.maximum with a scalar

    def slope(self, z: Array, a: Array) -> Array:
        return z > 0


@dataclass(frozen=True)
class Softplus(Activation):
    """log(1 + exp z)."""

    name, rises = "softplus", True

    def apply(self, z: Array, out: Array) -> None:
        np.add(np.log1p(np.exp(-np.abs(z))), z.clip(0, np.inf), out=out)

    def slope(self, z: Array, a: Array) -> Array:
        return -np.expm1(-a)

    def bend(self, z: Array, a: Array) -> Array:
        return self.slope(z, a) * np.exp(-a)


@dataclass(frozen=True)
class Sine(Activation):
    name = "sine"

    def apply(self, z: Array, out: Array) -> None:
        np.sin(z, out=out)

    def slope(self, z: Array, a: Array) -> Array:
        return np.cos(z)

    def bend(self, z: Array, a: Array) -> Array:
        return -a


@dataclass(frozen=True)
class Cosine(Activation):
    name = "cosine"

    def apply(self, z: Array, out: Array) -> None:
        np.cos(z, out=out)

    def slope(self, z: Array, a: Array) -> Array:
        return -np.sin(z)

    def bend(self, z: Array, a: Array) -> Array:
        return -a


@dataclass(frozen=True)
class Exponential(Activation):
    name, rises = "exponential", True

    def apply(self, z: Array, out: Array) -> None:
        np.exp(z, out=out)

    def slope(self, z: Array, a: Array) -> Array:
        return a

    def bend(self, z: Array, a: Array) -> Array:
        return a


@dataclass(frozen=True)
class Gaussian(Activation):
    """exp(−z²)."""

    name = "gaussian"

    def apply(self, z: Array, out: Array) -> None:
        np.exp(-z * z, out=out)

    def slope(self, z: Array, a: Array) -> Array:
        return -2 * z * a

    def bend(self, z: Array, a: Array) -> Array:
        return (4 * z * z - 2) * a


@dataclass(frozen=True)
class Heaviside(Activation):
    """1 where z ≥ 0, else 0."""

    name, rises = "step", True
    differentiable = False

    def apply(self, z: Array, out: Array) -> None:
        np.greater_equal(z, 0, out=out)

    def slope(self, z: Array, a: Array) -> float:
        return 0.0


class Sign(Heaviside):
    """1 where z ≥ 0, else −1."""

    name = "sign"

    def apply(self, z: Array, out: Array) -> None:
        out[...] = np.where(z >= 0, 1, -1)


@dataclass(frozen=True)
class CustomActivation(Activation):
    """A user's own function and its derivative, each applied to a whole array of net inputs.

    A model file holds only `label`; give the same object to `shoal.load(path, functions=[...])`.
    """

    label: str
    function: Callable[[Array], Array]
    derivative: Callable[[Array], Array]

    def apply(self, z: Array, out: Array) -> None:
        out[...] = self.function(z)

    def slope(self, z: Array, a: Array) -> Array:
        return self.derivative(z)

    def bend(self, z: Array, a: Array) -> Array:
        return central_difference(self.derivative, z)

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class PerUnit(Activation):
    """A layer whose units each have their own activation."""

    units: tuple[Activation, ...]

    @cached_property
    def kinds(self) -> list[tuple[Activation, Indices]]:
        return [(kind, np.flatnonzero([unit == kind for unit in self.units])) for kind in dict.fromkeys(self.units)]

    def apply(self, z: Array, out: Array) -> None:
        for kind, units in self.kinds:
            out[units] = kind(z[units])

    def slope(self, z: Array, a: Array) -> Array:
        return self._assemble(z, (kind.slope(z[units], a[units]) for kind, units in self.kinds))

    def bend(self, z: Array, a: Array) -> Array:
        return self._assemble(z, (kind.bend(z[units], a[units]) for kind, units in self.kinds))

    @property
    def differentiable(self) -> bool:  # type: ignore[override]
        return all(unit.differentiable for unit in self.units)

    @property
    def rises(self) -> bool:  # type: ignore[override]
        return all(unit.rises for unit in self.units)

    def graph(self, z: Any) -> Any:
        order = np.concatenate([units for _, units in self.kinds])
        return join(kind.graph(z[units]) for kind, units in self.kinds)[np.argsort(order)]

    def _assemble(self, like: Array, parts: Iterator[Array | float]) -> Array:
        whole = np.empty_like(like)
        for (_, units), part in zip(self.kinds, parts, strict=True):
            whole[units] = part
        return whole

    def __str__(self) -> str:
        return "/".join(str(kind) for kind, _ in self.kinds)


ACTIVATIONS: dict[str, Activation] = {
    kind.name: kind()
    for kind in (
        Tanh,
        Logistic,
        ClippedLogistic,
        Identity,
        SaturatingLinear,
        ReLU,
        Softplus,
        Sine,
        Cosine,
        Exponential,
        Gaussian,
        Heaviside,
        Sign,
    )
}


_GRAPHS: dict[str, Callable[[Any], Any]] = {
    "identity": lambda z: z,
    "tanh": np.tanh,
    "logistic": logistic,
    "clipped_logistic": lambda z: np.where(abs(z) > ClippedLogistic.reach, z > 0, logistic(z)),
    "saturating_linear": lambda z: z.clip(-1, 1),
    "relu": lambda z: np.maximum(z, 0),
    "softplus": lambda z: np.log1p(np.exp(-abs(z))) + np.maximum(z, 0),
    "sine": np.sin,
    "cosine": np.cos,
    "exponential": np.exp,
    "gaussian": lambda z: np.exp(-(z * z)),
    "step": lambda z: z >= 0,
    "sign": lambda z: np.where(z >= 0, 1, -1),
}


def central_difference(function: Callable[[Array], Array], at: Array) -> Array:
    """The derivative of an elementwise function, for second derivatives that a user did not supply."""
    at = at.astype(np.float64)
    step = 1e-5 * np.maximum(1, np.abs(at))
    return (function(at + step) - function(at - step)) / (2 * step)


def layer_activation(given: Any, n_units: int) -> Activation:
    """The activation of one layer, from a name, an object, or a list of them with one entry per unit."""
    if isinstance(given, Activation):
        return given
    if callable(given):
        raise ParameterError(
            "An activation needs its derivative: pass shoal.CustomActivation(label, function, derivative)."
        )
    if isinstance(given, str) or not isinstance(given, Sequence):
        return named("activation", given, ACTIVATIONS)
    if len(given) != n_units:
        raise ParameterError(
            f"activation lists {len(given)} entries for a layer of {n_units} units. "
            "Give one for the layer, or one for each unit."
        )
    return PerUnit(tuple(layer_activation(unit, 1) for unit in given))
