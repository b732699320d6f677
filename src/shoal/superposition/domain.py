"""The user's box and function, as the constructions want them: on the unit cube, with a column for each output."""

import inspect
from collections.abc import Callable, Sequence
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError, count

MOST_VARIABLES = 100
_BLOCK = 2**16
_Form = Callable[[Array], Any]


def rational(value: Any) -> Fraction:
    """A float stands for the decimal that it prints as: 0.59 is 59/100, not 0.58999…"""
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    return Fraction(repr(float(value)))


def as_rationals(values: Any) -> Array:
    return np.asarray(np.frompyfunc(rational, 1, 1)(values), object)


def floats(name: str, values: Any) -> Array:
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, float)
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(f"{name} must be real numbers in a regular array, not {values!r:.60}.")


def lattice(axes: Sequence[Array]) -> Array:
    """Every combination of the axes' values, as rows. The last axis changes fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij", copy=False), axis=-1).reshape(-1, len(axes))


def grid(cells: int, n: int) -> Array:
    """The points j / cells of the unit cube."""
    return lattice([np.arange(cells + 1) / cells] * n)


def _point(values: Array) -> str:
    return f"({', '.join(f'{value:.15g}' for value in values)})"


class Box:
    def __init__(self, bounds: Any) -> None:
        try:
            pairs = np.atleast_2d(np.array(bounds, float))
        except (TypeError, ValueError):
            pairs = np.empty((0, 0))
        if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
            raise ParameterError(
                f"bounds must hold a (low, high) pair for each variable, as in [(0, 1), (-2, 2)], not {bounds!r:.60}."
            )
        if len(pairs) > MOST_VARIABLES:
            raise ParameterError(f"bounds has {len(pairs)} variables; the limit is {MOST_VARIABLES}.")
        for place, (low, high) in enumerate(pairs.tolist()):
            if not 0 < high - low < np.inf:
                raise ParameterError(
                    f"bounds[{place}] is {_point(pairs[place])}. Give each variable a finite (low, high), low first."
                )
        self.n, self.low, self.high = len(pairs), pairs[:, 0], pairs[:, 1]
        self.sides = self.high - self.low
        self._exact_low, self._exact_high = as_rationals(np.array(bounds, object).reshape(-1, 2)).T

    def place(self, unit: Array) -> Array:
        return np.minimum(self.low + unit * self.sides, self.high)

    def read(self, arguments: Sequence[Any], *, exact: bool = False) -> tuple[Array, tuple[int, ...]]:
        """Rows of the unit cube from rows of points, or from an array per variable, and the shape they came in."""
        parts = [floats("Points", part) for part in arguments]
        rows, shape = self._rows(parts)
        slack = 4 * np.spacing(np.maximum(abs(self.low), abs(self.high)))
        inside = (rows >= self.low - slack) & (rows <= self.high + slack)
        if not inside.all():
            row, variable = np.argwhere(~inside)[0]
            raise DataError(
                f"Point {row}, {_point(rows[row])}, is outside the bounds: variable {variable} must be between "
                f"{self.low[variable]:.15g} and {self.high[variable]:.15g}. The network says nothing about f there; "
                "build it with wider bounds."
            )
        if not exact:
            return ((rows - self.low) / self.sides).clip(0, 1), shape
        rows = as_rationals(self._rows([np.asarray(part, object) for part in arguments])[0])
        return ((rows - self._exact_low) / (self._exact_high - self._exact_low)).clip(Fraction(0), Fraction(1)), shape

    def _rows(self, parts: list[Array]) -> tuple[Array, tuple[int, ...]]:
        shapes = [part.shape for part in parts]
        if len(parts) == 1 and shapes[0][-1:] == (self.n,) and (self.n > 1 or len(shapes[0]) > 1):
            return parts[0].reshape(-1, self.n), shapes[0][:-1]
        if len(parts) == self.n:
            try:
                columns = np.broadcast_arrays(*parts)
                return np.stack([column.ravel() for column in columns], axis=1), columns[0].shape
            except ValueError:
                pass
        raise DataError(
            f"The network has {count(self.n, 'variable')}. Give it rows of {count(self.n, 'number')}, or arrays of "
            f"one shape, one for each variable; it got the shapes {shapes}."
        )


class Target:
    """The user's function, called in whichever of the usual ways it was written for."""

    def __init__(self, function: Any, box: Box) -> None:
        if not callable(function):
            raise ParameterError(
                f"f must be a function, such as lambda x, y: x * y, not {function!r:.60}. For a table, use shoal.fit."
            )
        self.box, self.n, self._function = box, box.n, function
        probe = box.place(np.random.default_rng(0).random((self.n + 6, self.n)))
        with np.errstate(all="ignore"):
            self._form = self._find_form(probe)
            self.n_outputs = _table(self._form(probe), len(probe)).shape[1]

    def __call__(self, unit: Array) -> Array:
        values = np.empty((len(unit), self.n_outputs))
        for first in range(0, len(unit), _BLOCK):
            points = self.box.place(unit[first : first + _BLOCK].astype(float, copy=False))
            with np.errstate(all="ignore"):
                values[first : first + _BLOCK] = _table(self._form(points), len(points))
        if not np.isfinite(values).all():
            row, output = np.argwhere(~np.isfinite(values))[0]
            raise DataError(
                f"f returned {'NaN' if np.isnan(values[row, output]) else 'infinity'} at "
                f"{_point(self.box.place(unit[row].astype(float)))}. It must be finite on the whole box, edges "
                "included: narrow the bounds, or give f a value there."
            )
        return values

    def _find_form(self, probe: Array) -> _Form:
        batched = {"separate": self._on_columns, "together": self._on_rows}
        single = {"separate": self._on_numbers, "together": self._on_points}
        styles, failures = _styles(self._function, self.n), []
        for form in [batched[style] for style in styles] + [single[style] for style in styles]:
            try:
                whole, part = (_table(form(probe[:rows]), rows) for rows in (len(probe), self.n + 1))
            except (TypeError, ValueError, IndexError, AttributeError) as failure:
                failures.append(failure)
                continue
            # A function of one point, such as x / norm(x), may accept many and mix them up.
            scale = np.abs(np.nan_to_num(whole)).max()
            if np.allclose(whole[: len(part)], part, 1e-4, 1e-6 * scale, equal_nan=True):
                return form
            failures.append(DataError("it gave different values for the same point"))
        cause = next((each for each in failures[::-1] if isinstance(each, DataError)), failures[0])
        raise DataError(
            f"f could not be used with {count(self.n, 'variable')}: {str(cause).rstrip('.')}. It should take an "
            "argument for each variable, or one array of rows, and return real numbers."
        ) from cause

    def _on_columns(self, points: Array) -> Any:
        return self._function(*points.T.copy())

    def _on_rows(self, points: Array) -> Any:
        return self._function(points.copy())

    def _on_numbers(self, points: Array) -> Any:
        return _one_by_one(lambda point: self._function(*point.tolist()), points)

    def _on_points(self, points: Array) -> Any:
        return _one_by_one(lambda point: self._function(point.copy()), points)


def _one_by_one(function: _Form, points: Array) -> Array:
    values = []
    for point in points:
        try:
            values.append(function(point))
        except (ArithmeticError, ValueError) as failure:
            raise DataError(f"f failed at {_point(point)} with {failure!r}.") from failure
    if any(value is None for value in values):
        raise DataError("f returned None.")
    return floats("The values of f", values).reshape(len(points), -1)


def _styles(function: Any, n: int) -> list[str]:
    """Whether the function wants its variables as separate arguments, or together in one."""
    if isinstance(function, np.ufunc):
        wanted = function.nin
    else:
        try:
            parameters = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            return ["separate", "together"]
        if any(each.kind is each.VAR_POSITIONAL for each in parameters):
            return ["separate", "together"]
        wanted = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
    if wanted > n or 1 < wanted < n:
        raise ParameterError(
            f"f takes {count(wanted, 'argument')}, but bounds has {count(n, 'pair')}. Give a (low, high) for each."
        )
    return [way for way, fits in [("separate", wanted in (0, n)), ("together", wanted <= 1)] if fits]


def _table(values: Any, rows: int) -> Array:
    """Rows × outputs, from an array of that shape or a sequence of outputs."""
    table = floats("The values of f", values)
    if table.ndim == 2 and (isinstance(values, tuple) or len(table) != rows):
        table = table.T
    if table.ndim not in (1, 2) or len(table) != rows or not table.size:
        raise DataError(f"f returned the shape {table.shape} for {count(rows, 'point')}.")
    return table.reshape(rows, -1)
