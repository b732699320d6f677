"""Sprecher's and Köppen's inner functions ψ.

Each is defined digit by digit. The scans below use only arithmetic, so that one text serves a whole number with exact
steps and an array of them with float steps.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import count, takewhile
from numbers import Rational
from typing import Any, NamedTuple

import numpy as np

from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import whole
from shoal.superposition.domain import MOST_VARIABLES, floats, rational
from shoal.superposition.limits import MOST_DIGITS, refuse_above

_FLOAT_CELLS = 2**50  # the finest grid on which a float up to 2 still rounds to the point that was meant
_UNDERFLOW = 330  # decimal digits
DEEPEST = 60


def beta(r: int, n: int) -> int:
    return (n**r - 1) // (n - 1)


def _digits(index: Any, radices: Sequence[int]) -> list[Any]:
    """The leading part, which may be of any size, and then a digit for each radix."""
    digits = []
    for radix in reversed(radices):
        index, digit = divmod(index, radix)
        digits.append(digit)
    return [index, *reversed(digits)]


@cache
def _powers(n: int, base: int, depth: int, exact: bool) -> Any:
    """γ^−β(r) for r = 0..depth."""
    if exact:
        return tuple(Fraction(1, base ** beta(r, n)) for r in range(depth + 1))
    return np.array([float(base) ** -min(beta(r, n), 4 * _UNDERFLOW) for r in range(depth + 1)])


def koppen_scan(index: Any, depth: int, n: int, base: int) -> tuple[Any, Any]:
    """Köppen's ψ at index / base^depth, and its rise to the next point of that grid."""
    units = _powers(n, base, depth, isinstance(index, int))
    first, *digits = _digits(index, [base] * (depth - 1))
    value, rise = first * units[1], units[1]
    for digit, unit in zip(digits, units[2:], strict=True):
        half, last = (rise - (base - 2) * unit) / 2, digit == base - 1
        value = value + ((digit - last) * unit + last * half)
        rise = (digit >= base - 2) * half + (digit < base - 2) * unit
    return value, rise


def koppen_index(value: int, depth: int, n: int, base: int) -> int | None:
    """The index at which `koppen_scan` gives value / base^β(depth), if there is one. The base must be even."""
    top = beta(depth, n)
    rise = base ** (top - 1)
    index, rest = divmod(value, rise)
    for r in range(2, depth + 1):
        unit = base ** (top - beta(r, n))
        half = (rise - (base - 2) * unit) // 2
        digit = min(rest // unit, base - 2)
        rest -= digit * unit
        rise = half if digit == base - 2 else unit
        if digit == base - 2 and rest >= half:
            digit, rest = base - 1, rest - half
        index = index * base + digit
    return None if rest else index


def _defective_scan(index: Any, depth: int, n: int, base: int) -> tuple[Any, int]:
    units = _powers(n, base, depth, isinstance(index, int))
    first, *digits = _digits(index, [base] * (depth - 1))
    value, run = first * units[1], 0  # `run` counts the digits ≥ γ − 2 just before this one
    for place, digit in enumerate(digits, 2):
        last = digit == base - 1
        back = last * (1 + run)
        value = value + (digit - (base - 2) * last) * units[place - back] / 2**back
        run = (digit >= base - 2) * (run + 1)
    return value, 0


def factorial_weights(n: int | None, depth: int) -> tuple[list[float], int]:
    """The λ_p that ψ must keep apart at this depth, and the degree of a number field that holds them.

    For every n at once they are 1, √2, √3, √6, √5, √10, …: the first 2^j span the field of j square roots.
    """
    if n is not None:
        return [2 ** (p / n) for p in range(n)], n
    radicands, primes = [1], iter((2, 3, 5, 7, 11, 13))
    while len(radicands) < depth - 3:
        prime = next(primes)
        radicands += [prime * each for each in radicands]
    return [math.sqrt(each) for each in radicands[: depth - 3]], len(radicands)


def _growth(n: int | None, depth: int) -> tuple[int, int]:
    """C and d in ρ = 1 / (C · D^d). A nonzero algebraic integer has a norm of at least 1, which makes ρ ≤ μ."""
    weights, degree = factorial_weights(n, depth)
    total = Fraction(sum(weights))
    return math.ceil((1 + total) * (121 * total / 120) ** (degree - 1)), degree


@cache
def factorial_denominator(n: int | None, depth: int) -> int:
    """D_k, of whose reciprocal every value of ψ at depth k is a multiple. ρ_k = k / D_{k+1}."""
    if depth == 5:
        return 120
    constant, degree = _growth(n, depth - 1)
    return (depth - 1) * constant * factorial_denominator(n, depth - 1) ** degree


@cache
def _factorial_digits(n: int | None, depth: int) -> float:
    if depth == 5:
        return math.log10(120)
    constant, degree = _growth(n, depth - 1)
    return math.log10((depth - 1) * constant) + degree * _factorial_digits(n, depth - 1)


def factorial_gap(depth: int) -> Fraction:
    """e_k · k!, the share of a cell that is gap, to 40 terms."""
    return sum((Fraction(1, math.perm(depth + r, r)) for r in range(1, 41)), Fraction(0))


def factorial_scan(index: Any, depth: int, n: int | None) -> tuple[Any, Any]:
    """Sprecher's ψ of 1993 at index / depth!, and its rise to the next point of that grid."""

    def step(k: int) -> Any:
        if isinstance(index, int):
            return Fraction(1, factorial_denominator(n, k))
        return 1 / factorial_denominator(n, k) if _factorial_digits(n, k) < _UNDERFLOW else 0.0

    first, *digits = _digits(index, range(6, depth + 1))
    value, rise = first * step(5), step(5)
    for k, digit in enumerate(digits, 6):
        unit, half = step(k), rise / 2
        value = value + ((digit < k - 1) * digit * unit + (digit == k - 1) * half)
        rise = (digit < k - 2) * unit + (digit >= k - 2) * half - (digit == k - 2) * (k - 2) * unit
    return value, rise


class _Psi(NamedTuple):
    scan: Callable[[Any, int], tuple[Any, Any]]
    shallowest: int
    cells: Callable[[int], int]  # in [0, 1], at a depth
    gap: Callable[[int], Fraction]
    digits: Callable[[int], float]  # in an exact value

    def depths(self) -> Iterator[int]:
        return takewhile(lambda depth: depth <= DEEPEST, count(self.shallowest))

    def __call__(self, x: Any, depth: int | None) -> Any:
        if depth is not None:
            depth = whole("depth", depth, self.shallowest)
            refuse_above(DEEPEST, depth, "This ψ", "digits of x", "Give a smaller depth.")
        values = floats("x", x)
        if not (inside := (values >= 0) & (values <= 2)).all():
            raise DataError(f"ψ takes x from 0 to 2, not {values[~inside][0]}.")
        if isinstance(x, Rational) or np.asarray(x).dtype == object:
            return np.frompyfunc(lambda each: self._exact(rational(each), depth), 1, 1)(x)
        finest = max(k for k in self.depths() if self.cells(k) <= _FLOAT_CELLS)
        if depth is not None and depth > finest:
            raise ParameterError(f"A float holds {finest} such digits, not depth={depth}. Give x as a Fraction.")
        depth = depth or finest
        fine = self.cells(finest) // self.cells(depth)
        index, rest = np.divmod(np.rint(values * self.cells(finest)).astype(np.int64), fine)
        value, rise = self.scan(index, depth)
        return (value + rise * np.maximum(0, 1 + (rest / fine - 1) / float(self.gap(depth))))[()]

    def _exact(self, x: Fraction, depth: int | None) -> Fraction:
        depth = depth or next((k for k in self.depths() if self.cells(k) % x.denominator == 0), None)
        if depth is None:
            raise ParameterError(
                f"The digits of {x} do not end within {DEEPEST} places, so no fraction can hold ψ there. "
                "Give a depth, such as depth=6, for the function of that depth; or give a float."
            )
        remedy = "Give a smaller depth, or give x as a float."
        refuse_above(MOST_DIGITS, self.digits(depth), f"An exact ψ at depth {depth}", "digits", remedy)
        index, rest = divmod(x * self.cells(depth), 1)
        value, rise = self.scan(index, depth)
        return value + rise * max(0, 1 + (rest - 1) / self.gap(depth))


def _variables(n: Any) -> int:
    if whole("n", n, 2) > MOST_VARIABLES:
        raise ParameterError(f"n is {n}; the limit is {MOST_VARIABLES} variables.")
    return int(n)


def checked_base(base: Any, families: int) -> int:
    if not families < whole("base", base) <= 1000:
        raise ParameterError(f"base must be from {families + 1} to 1,000 for {families} families of towns, not {base}.")
    return int(base)


def _positional(scan: Callable[..., tuple[Any, Any]], n: Any, base: Any) -> _Psi:
    n = _variables(n)
    base = checked_base(base, 2 * n + 1)
    return _Psi(
        partial(scan, n=n, base=base),
        1,
        lambda depth: base**depth,
        lambda _: Fraction(1, base - 1),
        lambda depth: beta(depth, n) * math.log10(base),
    )


def koppen_psi(x: Any, n: int = 2, base: int = 10, *, depth: int | None = None) -> Any:
    """Köppen's inner function for n variables: continuous and strictly increasing on [0, 2].

    A `Fraction` gives the exact value. Floats and arrays are read to 15 decimal places, so 0.59 means 59/100.
    With `depth`, it is the function that a network of that depth uses: flat on towns and linear across gaps.
    """
    return _positional(koppen_scan, n, base)(x, depth)


def sprecher_psi(x: Any, n: int = 2, base: int = 10, *, depth: int | None = None) -> Any:
    """The inner function that Sprecher's algorithm was first printed with. An exhibit: it jumps, and it descends.

    ψ(0.58999) > ψ(0.59). No network here uses it. Arguments are as for `koppen_psi`; `depth` drops later digits.
    """
    return _positional(_defective_scan, n, base)(x, depth)


def factorial_psi(x: Any, n: int | None = 2, *, depth: int | None = None) -> Any:
    """Sprecher's inner function of 1993, on factorial digits. With `n=None`, the one that serves every n at once.

    A `Fraction` gives the exact value: to depth 15 for n = 2, and to depth 9 for every n. Floats are read to depth 17.
    With `depth`, at least 5, it is flat on the towns of that depth and linear across their gaps.
    """
    n = None if n is None else _variables(n)
    return _Psi(partial(factorial_scan, n=n), 5, math.factorial, factorial_gap, partial(_factorial_digits, n))(x, depth)
