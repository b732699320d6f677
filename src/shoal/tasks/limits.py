"""The range that numeric targets keep to: as the user states it, or as the rows plainly show it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from shoal.common.advice import Advice
from shoal.common.arrays import Array, Indices, Mask
from shoal.common.errors import DataError, ParameterError, listing, suggest
from shoal.core.graph import normalized

Place = Callable[[int, int], str]  # words for a row and a target
_FEWEST_ROWS, _OPEN = 20, 1e30
ROUNDING = 0.02  # of a total: what shares that were rounded may miss it by


def counted_from_0(row: int, target: int) -> str:
    return f"row {row} (counting from 0)"


class Wording(NamedTuple):
    """How the user knows the targets."""

    names: Sequence[str]
    place: Place = counted_from_0
    transform: Callable[[Array], Array] | None = None  # to the values that are fitted


@dataclass(frozen=True, eq=False)
class Limits:
    ends: Array  # (lowest, highest) × targets, infinite where there is none
    margins: Array  # likewise: answers stay this far inside a limit that no row reached
    stated: Mask  # for each target
    total: float | None = None  # what the targets of a row sum to, if they are shares

    @classmethod
    def around(cls, targets: Array, ends: Array, stated: Mask, total: float | None = None) -> "Limits | None":
        gaps = np.array([targets.min(axis=0) - ends[0], ends[1] - targets.max(axis=0)])
        margins = np.minimum(0.01 * gaps, 1e-3 * np.ptp(targets, axis=0)).clip(0)
        return cls(ends, margins, stated, total) if np.isfinite(ends).any() else None

    def __getitem__(self, targets: Indices) -> "Limits":
        return Limits(self.ends[:, targets], self.margins[:, targets], self.stated[targets])

    @property
    def inner(self) -> Array:
        return self.ends + self.margins * [[1], [-1]]

    def held(self, predictions: Array) -> Array:
        inside = predictions.clip(*self.inner)
        return self.total * (inside + 1e-30) / (inside + 1e-30).sum(axis=-1, keepdims=True) if self.total else inside

    def graph(self, predictions: Any) -> Any:
        inside = predictions.clip(*self.inner.clip(-_OPEN, _OPEN))
        return self.total * normalized(inside + 1e-30) if self.total else inside

    def gradient(self, predictions: Array, delta: Array) -> Array:
        """Of delta · `held`."""
        inside = predictions.clip(*self.inner)
        if self.total:
            sums = inside.sum(axis=1, keepdims=True)
            delta = self.total * (delta - (delta * inside).sum(axis=1, keepdims=True) / sums) / sums
        return delta * (inside == predictions)

    def breaches(self, targets: Array) -> Array:
        """The number of rows past each end, then of those that miss the total."""
        off = abs(targets.sum(axis=1) - self.total) > ROUNDING * self.total if self.total else False
        return np.hstack([(targets < self.ends[0]).sum(axis=0), (targets > self.ends[1]).sum(axis=0), np.sum(off)])

    def lifted(self, breaches: Array) -> "Limits":
        """Without the assumptions that further rows have refuted."""
        broken = breaches[:-1].reshape(2, -1) > 0
        if (broken & self.stated).any():
            raise DataError("Some targets lie outside the stated bounds. Correct them, or widen bounds.")
        ends = np.where(broken, [[-np.inf], [np.inf]], self.ends)
        return replace(self, ends=ends, total=None if breaches.any() else self.total)

    def describe(self, names: Sequence[str], units: Callable[[Array], Array]) -> str:
        """`units` takes the limits to those that the user knows."""
        alike: dict[tuple[str, bool], list[str]] = {}
        own = np.where(np.isfinite(self.ends), units(self.ends), np.nan).T
        for name, (low, high), middle, stated in zip(names, own, units(self._middle).T, self.stated, strict=True):
            if np.isfinite([low, high]).all():
                alike.setdefault((f"from {min(low, high):.6g} to {max(low, high):.6g}", stated), []).append(name)
            elif np.isfinite(end := np.fmin(low, high)):
                side = "above" if middle[0] > end else "below"
                alike.setdefault((f"at or {side} {end:.6g}", stated), []).append(name)
        words = [
            f"Predictions and intervals for {listing(names)} stay {where}, as "
            f"{'stated' if stated else 'all training rows do'}."
            for (where, stated), names in alike.items()
        ]
        words += [f"The predictions of a row sum to {self.total:g}, as its targets do."] if self.total else []
        is_assumed = any(not stated for _, stated in alike)
        return " ".join(words + [f"This limit was inferred from the data. {Advice.NO_BOUNDS}"] * is_assumed)

    @property
    def _middle(self) -> Array:
        """A row just inside the limits."""
        low, high = self.ends
        return np.where(np.isfinite(low), low + 1e-3, np.where(np.isfinite(high), high - 1e-3, 0))[None]


def find_ends(targets: Array, bounds: Any, names: Sequence[str]) -> tuple[Array, Mask, float | None]:
    """The ends, which of them were stated, and any total. `bounds` is None to look, False, a pair, or those by name."""
    if not isinstance(bounds, Mapping):
        bounds = dict.fromkeys(names, bounds)
    for name in bounds:
        if str(name) not in names:
            raise ParameterError(f"bounds names {name!r}, which is no target. {suggest(name, names)}")
    given = [{str(name): pair for name, pair in bounds.items()}.get(name) for name in names]
    pairs = [
        _plain_ends(own) if each is None else _stated_ends(each) for own, each in zip(targets.T, given, strict=True)
    ]
    ends, stated = np.array(pairs).T, np.array([each is not None for each in given])
    for total in (1.0, 100.0) if len(names) > 1 and len(targets) >= 5 and targets.min() >= 0 else ():
        if (abs(targets.sum(axis=1) - total) <= ROUNDING * total).all() and (ends[0, stated] == 0).all():
            ends[:, ~stated] = [[0], [max(total, targets.max())]]
            return ends, stated, total
    return ends, stated, None


def check_ends(targets: Array, ends: Array, place: Place) -> None:
    if len(outside := np.argwhere((targets < ends[0]) | (targets > ends[1]))):
        row, k = outside[0]
        side = f"below {ends[0, k]:g}" if targets[row, k] < ends[0, k] else f"above {ends[1, k]:g}"
        raise DataError(
            f"The target in {place(row, k)} is {targets[row, k]:g}, which is {side} and so outside bounds. Correct "
            "it, or widen bounds."
        )


def _stated_ends(given: Any) -> tuple[float, float]:
    pair = (None, None) if given is False else given
    if isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2:
        low, high = (blank if end is None else end for end, blank in zip(pair, (-np.inf, np.inf), strict=True))
        if isinstance(low, Real) and isinstance(high, Real) and low < high:
            return float(low), float(high)
    raise ParameterError(
        f"bounds must be (lowest, highest) with None for an open end, such as (0, None), or False, not {given!r}."
    )


def _plain_ends(values: Array) -> tuple[float, float]:
    """A limit is taken for real if no row passes it, and the rows crowd at it or are skewed away from it."""
    low, high = values.min(), values.max()
    if len(values) < _FEWEST_ROWS or low < 0 or low == high:
        return -np.inf, np.inf
    lean = skewness(values)
    for top in 1.0, 100.0:
        is_crowded = (values == top).sum() > 1 or np.mean(values > 0.95 * top) > 0.02
        comes_close = top - high < (high - low) * (1 if lean < -0.5 else 0.25)
        if high <= top and (is_crowded or (top == 1 and comes_close)):
            return 0.0, top
    is_crowded = (values == 0).sum() > 1 or (values < 0.05 * high).sum() > 2 + 0.035 * len(values)
    is_count, leans = low < (high - low) / 4 and not (values % 1).any(), lean > 0.2 + np.sqrt(6 / len(values))
    return 0.0 if is_crowded or is_count or (leans and low < high - low) else -np.inf, np.inf


def skewness(values: Array) -> float:
    relative = (values - values.min()) / (np.ptp(values) or 1)
    return float(np.mean((relative - relative.mean()) ** 3) / (relative.std() ** 3 or 1))
