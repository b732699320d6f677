"""Chua and Yang's cellular network as an estimator of images."""

import warnings
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError, ShoalWarning, count
from shoal.common.parameters import named, number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.estimator import Estimator
from shoal.energy.cells import BOUNDARIES, TEMPLATES, Boundary, Template
from shoal.energy.checks import numbers

_LARGEST, _WIDEST = 1e6, 31
_NO_TEMPLATE = "There is no template. Name one, such as 'edge', or learn one with fit(image, output)."


@dataclass(frozen=True, eq=False)
class Settled:
    output: Array = field(repr=False)
    stages: list[Array] = field(repr=False)  # the output of each template of a chain
    steps: list[int]  # the Euler steps that each took; 0 where the steady state has a closed form


class _Restless(ParameterError):
    """The cells were still moving at the last step."""


@documented()
@dataclass(eq=False, repr=False)
class CellularNetwork(Estimator):
    """Chua and Yang's cellular neural network, for image processing: a grid of cells that settles on an output image.

    Each cell follows dx/dt = −x + A ⋆ y + B ⋆ u + z, with y = clip(x, −1, 1). Images run from −1 (white, background) to
    1 (black). Those of 0 and 1, or of booleans, come back as such.

    Parameters
    ----------
    template : name, list of names and networks, or None
        A ready template, such as "edge". A list is a chain, in which each output is the next input. With no template at
        all, `fit` learns one.
    A : number, square matrix of odd size, or None
        The feedback template: your own, or a change to a named one. A matrix lies on the image as written.
    B : number, square matrix of odd size, or None
        The control (input) template, likewise.
    z : float or None
        The bias, likewise.
    initial : number, "input", "given" or None
        The cells' first state, if not the template's own or 0. "given" is a second image, passed to `transform`.
    boundary : "fixed", "zero_flux" or "periodic"
        Cells outside hold `boundary_value`, copy the nearest inside, or are those of the opposite side.
    boundary_value : float
        What the cells outside a "fixed" boundary hold.
    duration : float or None
        Stop at this time rather than at the steady state.
    step : float or None
        The time step of Euler's method. By default 0.1, or less where the feedback is strong.
    tol : float
        The rate of change below which the cells count as settled.
    max_iter : int or None
        The most steps. By default it grows with the image.
    random_state

    Attributes
    ----------
    template_ : Template
        Only after `fit` has learned one: its `A`, `B`, `z` and `initial`.
    error_ : float
        Only after `fit` has learned a template: the share of training pixels that it gets wrong.

    References
    ----------
    - Chua and Yang (1988). Cellular neural networks: theory. IEEE Transactions on Circuits and Systems 35.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> square = np.pad(np.ones((3, 3), int), 1)
    >>> network = shoal.CellularNetwork("edge")
    >>> network.transform(square)
    array([[0, 0, 0, 0, 0],
           [0, 1, 1, 1, 0],
           [0, 1, 0, 1, 0],
           [0, 1, 1, 1, 0],
           [0, 0, 0, 0, 0]])
    """

    saved: ClassVar[dict[str, Any]] = {
        "n_features_in_": int | None,
        "template_": Template | None,
        "error_": float | None,
    }
    template: Any = None
    _: KW_ONLY
    A: Any = None
    B: Any = None
    z: float | None = None
    initial: float | str | None = None
    boundary: str = "fixed"
    boundary_value: float = -1.0
    duration: float | None = None
    step: float | None = None
    tol: float = 1e-5
    max_iter: int | None = None
    random_state: Any = 0

    @property
    def _learns(self) -> bool:
        return all(part is None for part in (self.template, self.A, self.B, self.z))

    def __sklearn_is_fitted__(self) -> bool:
        return not self._learns or hasattr(self, "template_")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn a template that turns the image or images X into y. A network that has one is only checked."""
        images = _signed(X, "X")[0]
        if not self._learns:
            for network, template in self._stages():
                network._integration(template, images.shape[-2:])
            return self
        if y is None:
            raise ParameterError(_NO_TEMPLATE)
        targets = _signed(y, "y")[0]
        if targets.shape != images.shape:
            raise DataError(f"y has shape {targets.shape}, but X has {images.shape}. Give the output for each image.")
        self.error_, self.template_ = self._learned(*(each.reshape(-1, *each.shape[-2:]) for each in (images, targets)))
        if self.error_:
            message = (
                f"No 3 × 3 template was found that does this: the best gets {self.error_:.2%} of the pixels wrong."
            )
            warnings.warn(f"{message} Try learning it as a chain of simpler steps.", ShoalWarning, stacklevel=2)
        return self

    def _learned(self, images: Array, targets: Array) -> tuple[float, Template]:
        from shoal.energy.template_learning import candidates

        if self.initial is not None:
            raise ParameterError("A learned template comes with its own initial state. Leave initial out.")
        tried, rng = [], np.random.default_rng(seed_from(self.random_state))
        for template in candidates(images, targets, self._boundary(), rng):
            try:
                outputs = [self._settle(template, image, None)[0] for image in images]
            except _Restless:
                continue
            tried.append((float(np.mean(np.abs(outputs - targets) > 0.02)), template))
            if not tried[-1][0]:
                break
        return min(tried, key=lambda each: each[0])

    def transform(self, X: Any, initial: Any = None) -> Array:
        """The output for an image, or for a stack of them. `initial` is an image for the cells to start from."""
        return self.run(X, initial).output

    predict = transform

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self.fit(X, y).transform(X)

    def run(self, X: Any, initial: Any = None) -> Settled:
        """As `transform`, with each stage of a chain and the steps that it took."""
        stages, (images, kind) = self._stages(), _signed(X, "X")
        second, second_kind = (None, None) if initial is None else _signed(initial, "initial")
        if second is not None and second.shape not in (images.shape, images.shape[-2:]):
            raise DataError(f"initial has shape {second.shape}, but X has {images.shape}. Make them equal.")
        takers = [k for k, (_, template) in enumerate(stages) if template.initial == "given"]
        if takers and second is None:
            raise DataError("This template combines two images. Give the second too: transform(first, second).")
        if second is not None and len(stages) == 1 and not stages[0][1].B.any():
            kind = second_kind  # X plays no part
        outputs, steps, stack = [], [], images.reshape(-1, *images.shape[-2:])
        for k, (network, template) in enumerate(stages):
            given = second is not None and k in (takers or [0])
            starts = np.broadcast_to(second, stack.shape) if second is not None and given else [None] * len(stack)
            results = [network._settle(template, image, start) for image, start in zip(stack, starts, strict=True)]
            stack = np.array([output for output, _ in results]) if len(stack) > 1 else results[0][0][None]
            outputs.append(_coded(stack.reshape(images.shape), kind))
            steps.append(max(taken for _, taken in results))
        return Settled(outputs[-1], outputs, steps)

    def _stages(self) -> list[tuple["CellularNetwork", Template]]:
        if not isinstance(self.template, list | tuple):
            return [(self, self._template())]
        if not self.template or any(part is not None for part in (self.A, self.B, self.z, self.initial)):
            raise ParameterError("A chain is a list of names and networks. Set A, B, z and initial on those networks.")
        if not all(isinstance(part, str | CellularNetwork) for part in self.template):
            raise ParameterError("A chain holds names and networks. For matrices, use CellularNetwork(A=..., B=...).")
        settings = self.get_params(deep=False)
        networks = [
            CellularNetwork(**settings | {"template": part}) if isinstance(part, str) else part
            for part in self.template
        ]
        return [stage for network in networks for stage in network._stages()]

    def _template(self) -> Template:
        if self._learns:
            if not hasattr(self, "template_"):
                raise ParameterError(_NO_TEMPLATE)
            base = self.template_
        elif self.template is None:
            base = Template(np.zeros((1, 1)), np.zeros((1, 1)), 0.0, 0.0)
        else:
            base = named("template", self.template, TEMPLATES)
        A, B, z, initial = (
            getattr(base, name) if getattr(self, name) is None else getattr(self, name)
            for name in ("A", "B", "z", "initial")
        )
        if isinstance(initial, str):
            one_of("initial", initial, ["input", "given"])
        elif isinstance(initial, np.ndarray | list):
            raise ParameterError("An image to start from goes with the input: transform(image, initial).")
        else:
            initial = number("initial", initial, -_LARGEST, _LARGEST)
        return replace(
            base, A=_stencil("A", A), B=_stencil("B", B), z=number("z", z, -_LARGEST, _LARGEST), initial=initial
        )

    def _boundary(self) -> Boundary:
        value = number("boundary_value", self.boundary_value, -_LARGEST, _LARGEST)
        return Boundary(one_of("boundary", self.boundary, BOUNDARIES), value)

    def _integration(self, template: Template, shape: tuple[int, ...]) -> tuple[Boundary, float, float, int]:
        """The checked boundary, step, tolerance and most steps. With a duration, all those steps are taken."""
        boundary, tol = self._boundary(), number("tol", self.tol, high=0.01)
        step = template.natural_step if self.step is None else number("step", self.step, 1e-9, 1 + 1e-9)
        if self.max_iter is not None:
            most = whole("max_iter", self.max_iter)
        elif self.template is not None and self.A is self.B is self.z is None and self.boundary == "fixed":
            most = int((500 + 5 * np.prod(shape)) / step)  # these do settle, but a wave may have a maze to cross
        else:
            most = min(int((500 + 5 * sum(shape)) / step), 10**6)
        if self.duration is None:
            return boundary, step, tol, most
        duration = number("duration", self.duration, high=1e7 * step)
        n_steps = max(int(np.ceil(duration / step - 1e-9)), 1)
        return boundary, duration / n_steps, 0.0, n_steps

    def _settle(self, template: Template, image: Array, given: Array | None) -> tuple[Array, int]:
        start = given if given is not None else image if isinstance(template.initial, str) else template.initial
        boundary, step, tol, most = self._integration(template, image.shape)
        if self.duration is not None:
            return template.integrate(image, start, boundary, step, tol, most)[:2]
        if not template.coupled:
            return template.steady_output(image, start, boundary), 0
        output, n_steps, settled = template.integrate(image, start, boundary, step, tol, most)
        if not settled:
            raise _Restless(
                f"The template has not settled after {count(n_steps, 'step')} (time {n_steps * step:,.4g}), and may "
                "never: feedback that is not symmetric can oscillate. Set duration to stop at a chosen time, or "
                "raise max_iter."
            )
        np.copyto(output, output.round(), where=np.abs(output) > 1 - 10 * tol)  # ±1 may be approached and never met
        return output, n_steps

    def check_state(self) -> None:
        for network, _ in self._stages():
            network._boundary()

    def describe(self) -> str:
        lines = []
        for network, template in self._stages():
            name = network.template or ("learned" if network._learns else "own")
            A, B = (
                " / ".join(" ".join(f"{value + 0:.4g}" for value in row) for row in each)
                for each in (template.A, template.B)
            )
            lines.append(
                f"Template ({name}): A = [{A}], B = [{B}], z = {template.z + 0:.4g}; "
                f"initial state {template.initial}; {network.boundary} boundary."
            )
        return "\n".join(map(paragraph, lines))


def _stencil(name: str, given: Any) -> Array:
    try:
        matrix = np.atleast_2d(numbers(given, name))
    except DataError as error:
        raise ParameterError(str(error)) from None
    if matrix.shape != (len(matrix),) * 2 or not len(matrix) % 2 or len(matrix) > _WIDEST:
        raise ParameterError(
            f"{name} must be a number, or a square of odd size up to {_WIDEST}, not of shape {matrix.shape}."
        )
    if np.abs(matrix).max() >= _LARGEST:
        raise ParameterError(f"{name} must hold numbers smaller than {_LARGEST:g}.")
    return matrix


def _signed(given: Any, what: str) -> tuple[Array, Any]:
    """From −1 to 1; and the type of an image that held 0 and 1, or else None."""
    images, kind = numbers(given, what), np.asarray(given).dtype
    if images.ndim not in (2, 3):
        raise DataError(f"{what} has shape {images.shape}. Give an image, rows × columns, or a stack of images.")
    if images.ndim == 3 and images.shape[2] in (3, 4) and images.shape[0] > 4:
        raise DataError(
            f"{what} has shape {images.shape}, as a colour picture has. Make it grey, or give the channels in turn."
        )
    low, high = images.min(), images.max()
    if low < -1 - 1e-6 or high > 1 + 1e-6:
        raise DataError(
            f"{what} runs from {low:g} to {high:g}, but cells take −1 (white) to 1 (black). "
            "For an 8-bit picture, give 1 - picture / 127.5."
        )
    if (low == 0 or kind.kind in "bu") and ((images == 0) | (images == 1)).all():
        return 2 * images - 1, kind if kind.kind in "biuf" else np.dtype(float)
    return images, None


def _coded(images: Array, kind: Any) -> Array:
    if kind is None:
        return images
    return (images > 0).astype(kind) if (np.abs(images) == 1).all() else (images + 1) / 2
