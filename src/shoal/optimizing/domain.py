"""The inputs that a search may move, as points: a number from 0 to 1 for each, or for a category its level's place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.advice import Advice
from shoal.common.arrays import Array, Mask
from shoal.common.errors import DataError, ParameterError, suggest
from shoal.explain.subject import Subject
from shoal.tables.encoding.codings import LevelCoding
from shoal.tables.reading.spelling import BOOLEANS, folded, spelled
from shoal.tables.scope import ranges_of

MOST_FREE = 300


@dataclass(frozen=True)
class Factor:
    name: str
    low: float = 0.0
    high: float = 0.0
    whole: bool = False
    levels: tuple[Any, ...] = ()  # if it is a category
    seen: tuple[float, float] = (0.0, 0.0)  # the range in training
    is_date: bool = False

    @property
    def span(self) -> float:
        return self.high - self.low

    def values(self, places: Array) -> Array:
        """Dates as days."""
        if self.levels:
            return np.array(self.levels, object if isinstance(self.levels[0], str) else None)[places.astype(int)]
        return self.low + places * self.span

    def places(self, values: pd.Series) -> Array:
        if self.levels:
            known = {folded(spelled(level * 1)): k for k, level in enumerate(self.levels)}
            return np.array([known.get(folded(spelled(value)), np.nan) for value in values])
        return np.zeros(len(values)) if self.is_date else (values.to_numpy(float) - self.low) / (self.span or np.inf)


@dataclass(frozen=True, eq=False)
class Domain:
    factors: tuple[Factor, ...]

    @classmethod
    def of(cls, subjects: Sequence[Subject], bounds: Any, fixed: Any, whole: Any) -> "Domain":
        factors = {each.name: each for subject in subjects[::-1] for each in _factors(subject)}
        factors = {name: factors[name] for subject in subjects for name in subject.columns}

        def named(parameter: str, name: Any) -> str:
            if isinstance(name, int) and 0 <= name < len(factors):
                return list(factors)[name]
            if own := [each for each in factors if each == name] or [
                e for e in factors if folded(e) == folded(str(name))
            ]:
                return own[0]
            if any(name in each.outputs for each in subjects):
                raise ParameterError(f"{parameter} is for inputs, and {name!r} is an output. Limit it with subject_to.")
            raise ParameterError(f"{parameter} names {name!r}, which is no input. {suggest(name, factors)}")

        if whole is not None:
            chosen = {named("whole", name) for name in ([whole] if isinstance(whole, str) else whole or ())}
            factors = {name: replace(each, whole=name in chosen) for name, each in factors.items()}
        for parameter, given, change in ("bounds", bounds, _bounded), ("fixed", fixed, _fixed):
            if not isinstance(given, Mapping | None):
                raise ParameterError(f"{parameter} must be a dict by input column, not {given!r}.")
            for name, value in (given or {}).items():
                factors[named(parameter, name)] = change(factors[named(parameter, name)], value)
        if unknown := [name for name, each in factors.items() if not np.isfinite(each.span)]:
            raise DataError(f"The model does not know the range of {unknown[0]!r}. Give bounds, or its rows as data.")
        domain = cls(tuple(map(_on_whole_numbers, factors.values())))
        if domain.is_free.sum() > MOST_FREE:
            raise ParameterError(f"A search moves up to {MOST_FREE} inputs, not {domain.is_free.sum():,}. Fix others.")
        return domain

    @cached_property
    def n_levels(self) -> Array:
        """0 for a number."""
        return np.array([len(each.levels) for each in self.factors])

    @cached_property
    def is_free(self) -> Mask:
        return np.array([len(each.levels) > 1 or each.span > 0 for each in self.factors])

    @cached_property
    def steps(self) -> Array:
        """Between neighbouring whole numbers; 0 for other inputs."""
        return np.array([1 / each.span if each.whole and each.span else 0 for each in self.factors])

    def snapped(self, points: Array) -> Array:
        return np.where(self.steps > 0, (points / np.maximum(self.steps, 1e-300)).round() * self.steps, points)

    def spread(self, draws: Array) -> Array:
        """Points from uniform draws."""
        wider = (draws * (1 + self.steps) - self.steps / 2).clip(0, 1)
        return np.where(self.n_levels > 0, np.floor(draws * self.n_levels), self.snapped(wider) * self.is_free)

    def columns(self, points: Array) -> dict[str, Array]:
        return {each.name: each.values(own) for each, own in zip(self.factors, points.T, strict=True)}

    def points(self, frame: pd.DataFrame) -> Array:
        """Of those rows that have a place here, moved inside the bounds."""
        if not all(each.name in frame for each in self.factors):
            return np.zeros((0, len(self.factors)))
        points = np.column_stack([each.places(frame[each.name]) for each in self.factors])
        points = np.where(self.is_free, points, 0)
        return self.snapped(points[~np.isnan(points).any(axis=1)].clip(0, np.maximum(self.n_levels - 1, 1)))

    def shown(self, points: Array) -> pd.DataFrame:
        columns: dict[str, Any] = self.columns(points.round(12))
        for each in self.factors:
            if each.is_date:
                columns[each.name] = pd.to_datetime(columns[each.name] * 86_400, unit="s").round("s")
            elif each.whole and not each.levels:
                columns[each.name] = columns[each.name].round().astype(int)
        return pd.DataFrame(columns)

    def at_edge(self, point: Array) -> list[str]:
        """The free numbers that lie at an end of their training range, or past it. Two values have no inside."""
        found = []
        for each, place, is_free in zip(self.factors, point, self.is_free, strict=True):
            (low, high), value = each.seen, each.low + place * each.span
            slack = 1e-4 * (high - low)
            if not (each.levels or each.is_date or (each.whole and high - low == 1)):
                is_past = not low - slack <= value <= high + slack
                found += [each.name] * bool(is_past or (is_free and not low + slack < value < high - slack))
        return found


def _factors(subject: Subject) -> list[Factor]:
    table, novelty = subject.table_model, subject.fitted.novelty
    ranges = ranges_of(subject.rows) if subject.rows is not None else {}
    if table:
        ranges |= table.scope.ranges
    elif novelty:
        ranges = dict(zip(subject.columns, zip(novelty.low, novelty.high, novelty.whole, strict=True), strict=True))
    variables = table.encoding.variables if table else ()
    levels = {next(v.expression.columns()): v.coding.levels for v in variables if isinstance(v.coding, LevelCoding)}
    factors = []
    for name in subject.columns:
        kind = table.encoding.kinds[name] if table else "number"
        low, high, whole = ranges.get(name, (-np.inf, np.inf, False))
        if kind == "boolean":
            factors.append(Factor(name, levels=(False, True)))
        elif name in levels:
            own = levels[name] if kind == "text" else tuple(pd.to_numeric(list(levels[name])).tolist())
            factors.append(Factor(name, levels=own or ("(other)",)))
        else:
            # A design's levels, such as −1, 0 and 1, are chosen from a continuum.
            whole = bool(whole) and not (table and table.scope.is_design) and not (low == -high and high <= 2)
            factors.append(
                Factor(
                    name,
                    high if kind == "date" else low,
                    high,
                    whole and kind != "date",
                    (),
                    (low, high),
                    kind == "date",
                )
            )
    return factors


def _bounded(factor: Factor, given: Any) -> Factor:
    if factor.levels:
        wanted = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
        return replace(factor, levels=tuple(_level(factor, each) for each in wanted) or factor.levels)
    if isinstance(given, list | tuple | np.ndarray) and len(given) == 2:
        low, high = (own if end is None else _number(factor, end) for end, own in zip(given, factor.seen, strict=True))
        if low <= high:
            return replace(factor, low=low, high=high)
    raise ParameterError(f"The bounds of {factor.name!r} must be (lowest, highest), not {given!r}.")


def _fixed(factor: Factor, given: Any) -> Factor:
    if factor.levels:
        return replace(factor, levels=(_level(factor, given),))
    value = _number(factor, given)
    return replace(factor, low=value, high=value, whole=factor.whole and not value % 1)


def _number(factor: Factor, given: Any) -> float:
    if factor.is_date and not pd.isna(date := pd.to_datetime(str(given), errors="coerce", format="ISO8601")):
        return float((date - pd.Timestamp(0)) / pd.Timedelta(days=1))
    if factor.is_date or not isinstance(given, Real) or not np.isfinite(float(given)):
        raise ParameterError(f"{factor.name!r} needs a {'date' if factor.is_date else 'finite number'}, not {given!r}.")
    return float(given)


def _level(factor: Factor, given: Any) -> Any:
    word = folded(spelled(given))
    for level in factor.levels:
        if (
            level == given
            or folded(spelled(level)) == word
            or (isinstance(level, bool) and BOOLEANS.get(word) == level)
        ):
            return level
    raise ParameterError(f"{factor.name!r} has no level {given!r}. {suggest(given, factor.levels)}")


def _on_whole_numbers(factor: Factor) -> Factor:
    if not factor.whole or factor.levels:
        return factor
    if np.ceil(factor.low) > factor.high:
        raise ParameterError(f"The bounds of {factor.name!r} hold no whole number. Widen them. {Advice.NOT_WHOLE}")
    return replace(factor, low=float(np.ceil(factor.low)), high=float(np.floor(factor.high)))
