"""How one variable becomes numbers. Each coding is learned from the training rows and is plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices
from shoal.common.errors import count, listing
from shoal.core.scaling import weighted_quantile
from shoal.tables.encoding.calendar import cycle_columns, cycle_labels
from shoal.tables.reading.levels import level_names, match_levels

MOST_LEVELS = 24  # that get a column each
FEW_ROWS = 3  # a level with fewer rows may well be a person: it is pooled, and its name is not kept


@dataclass(frozen=True)
class NumberCoding:
    """Gaps are "flagged" (they take the median, and a second column marks them if training had any), only "filled",
    or "kept" as NaN."""

    fill: float
    n_gaps: int
    low: float
    high: float
    gaps: str = "flagged"
    clamped: bool = False  # whether a value outside the training range counts as at its edge, as a time does
    cycles: tuple[str, ...] = ()  # of a date

    @classmethod
    def learn(cls, values: Array, weights: Array) -> "NumberCoding":
        known = ~np.isnan(values)
        n_gaps, values, weights = int((~known).sum()), values[known], weights[known]
        if not len(values):
            return cls(0.0, n_gaps, 0.0, 0.0)
        plain = (weights == weights[0]).all()
        middle = (len(values) - 1) // 2
        median = np.partition(values, middle)[middle] if plain else weighted_quantile(values, weights, 0.5)
        return cls(float(median), n_gaps, float(values.min()), float(values.max()))

    def has_flag(self, *, alone: bool) -> bool:
        return alone and self.n_gaps > 0 and self.gaps == "flagged"

    def labels(self, name: str, *, alone: bool, full: bool) -> list[str]:
        extras = [label for cycle in self.cycles if alone for label in cycle_labels(cycle)]
        return [
            name,
            *(f"{name} {extra}" for extra in (["missing", *extras] if self.has_flag(alone=alone) else extras)),
        ]

    def columns(self, values: Any, *, alone: bool) -> list[Any]:
        """For an array, or for a node of a graph."""
        gaps = np.isnan(values)
        filled = values if self.gaps == "kept" else np.where(gaps, self.fill, values)
        columns = [filled.clip(self.low, self.high) if self.clamped else filled]
        columns += [gaps] if self.has_flag(alone=alone) else []
        return columns + [column for cycle in self.cycles if alone for column in cycle_columns(cycle, filled)]

    def encode(self, values: Array, *, alone: bool, full: bool) -> Array:
        columns = self.columns(values, alone=alone)
        return np.column_stack(columns) if columns[1:] else columns[0][:, None]

    def oddities(self, values: Array) -> dict[str, int]:
        reach = (self.high - self.low) / 2
        far = (values < self.low - reach) | (values > self.high + reach)
        gaps = 0 if self.n_gaps or self.gaps == "kept" else np.isnan(values).sum()
        return {"far outside the training range": int(far.sum()), "with an imputed missing value": int(gaps)}

    def describe(self) -> str:
        how = {"kept": "left as missing", "filled": "replaced by the median"}.get(
            self.gaps, "replaced by the median and flagged by an indicator"
        )
        words = [f"with its {' and '.join(self.cycles)}"] if self.cycles else []
        words += ["treated as time, with no trend extrapolated beyond the training range"] if self.clamped else []
        return ", ".join([*words, *([f"{count(self.n_gaps, 'missing value')} {how}"] if self.n_gaps else [])])


@dataclass(frozen=True, eq=False)
class LevelCoding:
    """Levels fall into classes, and each class has a row of `patterns`. The last row serves unseen levels."""

    levels: tuple[str, ...]
    classes: Indices  # one for each level, then one for a gap
    class_names: tuple[str, ...]
    shares: Array  # of the training rows in each class
    ordered: bool
    n_gaps: int
    equidistant: bool = False  # whether unordered levels do without a baseline, so that none lies between the others
    n_unnamed: int = 0  # rare levels, which are pooled, and whose names are not kept

    @classmethod
    def learn(cls, values: pd.Categorical, weights: Array, *, ordered: bool) -> "LevelCoding":
        totals = np.bincount(values.codes + 1, weights, len(values.categories) + 1)
        gaps, seen = totals[0], np.flatnonzero(totals[1:])
        names, totals = np.array(level_names(values), object)[seen], totals[1:][seen]
        ordered = ordered and len(seen) > 2
        own, rare = np.ones(len(seen), bool), np.zeros(len(seen), bool)
        if not ordered:
            rare = totals < FEW_ROWS
            # The runs of a small experiment stay apart.
            if len(seen) <= MOST_LEVELS and (rare.all() or (rare.sum() == 1 and totals.sum() < 50)):
                rare[:] = False
            own = ~rare
            if own.sum() > MOST_LEVELS:
                own[np.argsort(-totals, kind="stable")[MOST_LEVELS // 2 :]] = False
        class_names = [*names[own], *([] if own.all() else ["(other)"]), *(["(missing)"] if gaps else [])]
        classes = np.append(np.where(own, np.cumsum(own) - 1, own.sum()), len(class_names) - bool(gaps))
        shares = np.bincount(classes, np.append(totals, gaps))[: len(class_names)] / weights.sum()
        kept, n_gaps = classes[np.append(~rare, True)], int((values.codes < 0).sum())
        return cls(tuple(names[~rare]), kept, tuple(class_names), shares, ordered, n_gaps, n_unnamed=int(rare.sum()))

    @property
    def pools_levels(self) -> bool:
        return "(other)" in self.class_names

    @property
    def has_many_levels(self) -> bool:
        return not self.ordered and len(self.levels) > MOST_LEVELS

    def _patterns(self, full: bool) -> tuple[list[str], Array]:
        """The columns' labels, and their values for each class."""
        n_classes, n_levels = len(self.class_names), len(self.levels)
        if self.ordered and not (full and n_levels <= MOST_LEVELS):
            # Steps, so that neighbouring levels differ in one column. Too many for that are just ranked.
            rank = np.arange(n_levels)[:, None]
            few = n_levels <= MOST_LEVELS
            labels = [f">={level}" for level in self.levels[1:]] if few else [" rank"]
            patterns = (rank >= np.arange(1, n_levels) if few else rank).astype(float)
            if self.n_gaps:
                labels.append("=(missing)")
                usual = np.average(patterns, axis=0, weights=self.shares[:-1])
                patterns = np.column_stack([np.vstack([patterns, usual]), np.arange(n_classes) == n_levels])
            return labels, patterns
        # Against the first level, as in R, unless that is too small to be a steady baseline.
        baseline = 0 if self.shares[0] >= self.shares.max() / 4 else self.shares.argmax()
        full = full or (self.equidistant and n_classes > 2)
        kept = [place for place in range(n_classes) if full or place != baseline]
        return [f"={self.class_names[place]}" for place in kept], np.eye(n_classes)[:, kept]

    def labels(self, name: str, *, alone: bool, full: bool) -> list[str]:
        return [name + label for label in self._patterns(full)[0]]

    def encode(self, values: pd.Categorical, *, alone: bool, full: bool) -> Array:
        patterns = self._patterns(full)[1]
        places = match_levels(values, self.levels)
        # An unseen level is an average one, or, where rare levels were pooled, one more of those.
        unseen = self.class_names.index("(other)") if self.pools_levels else -1
        return np.vstack([patterns, self.shares @ patterns])[
            np.where(places == -2, unseen, self.classes[places.clip(-1)])
        ]

    def oddities(self, values: pd.Categorical) -> dict[str, int]:
        places = match_levels(values, self.levels)
        gaps = 0 if self.n_gaps else (places == -1).sum()
        what = "with an unseen or rare level" if self.n_unnamed else "with an unseen level"
        return {what: int((places == -2).sum()), "with an imputed missing value": int(gaps)}

    def describe(self) -> str:
        names = " < ".join(self.levels) if self.ordered and len(self.levels) < 8 else listing(self.levels, 3)
        n_levels = len(self.levels) + self.n_unnamed
        if self.n_unnamed and self.levels:
            names = f"{', '.join(map(repr, self.levels[:3]))} and {n_levels - len(self.levels[:3]):,} more"
        words = [count(n_levels, "level") + (f" ({names})" if 0 < len(names) < 50 else "")]
        if self.pools_levels:
            how = "without a one-hot column of their own" if self.has_many_levels else "pooled into one"
            words.append(f"{n_levels - self.class_names.index('(other)')} of them {how}")
        if self.n_gaps:
            words.append(f"{count(self.n_gaps, 'missing value')} as a separate level")
        return ", ".join(words)
