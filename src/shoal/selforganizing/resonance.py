"""What ART and ARTMAP share: rows as patterns, and the search for a category that resonates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import number, one_of

MOST_CATEGORIES = 20_000
_TILE_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Resonance:
    rule: str
    bounds: Array  # the lowest and the highest value of each column
    choice: float
    rate: float

    @classmethod
    def of(cls, inputs: Array, rule: str, bounds: Any, choice: float, rate: float) -> "Resonance":
        binary = bool(((inputs == 0) | (inputs == 1)).all())
        if one_of("rule", rule, ("auto", "art1", "fuzzy")) == "auto":
            rule = "art1" if binary and inputs.any(axis=1).all() and bounds is None else "fuzzy"
        given = bounds if bounds is not None else (0, 1) if binary else (inputs.min(axis=0), inputs.max(axis=0))
        try:
            low, high = ends = np.array([np.broadcast_to(np.asarray(end, float), inputs.shape[1]) for end in given])
            np.asarray_chkfinite(np.sqrt(high - low) if (high >= low).all() else np.nan)
        except (TypeError, ValueError):
            raise ParameterError(
                f"bounds must be (lowest, highest), each a number or one per column, not {bounds!r}."
            ) from None
        return cls(rule, ends, choice, rate)

    def patterns(self, inputs: Array, first_row: int) -> Array:
        if self.rule == "fuzzy":  # with its complement, every pattern has the same size
            low, high = self.bounds
            shares = ((inputs - low) / np.where(high > low, high - low, 1)).clip(-1e3, 1e3)
            return np.ascontiguousarray(np.hstack([shares, 1 - shares]))
        if (bad := ((inputs != 0) & (inputs != 1)).any(axis=1) | ~inputs.any(axis=1)).any():
            raise DataError(
                f"ART1 needs rows of 0 and 1 with at least one 1, and row {first_row + bad.argmax()} (counting from 0) "
                "is not. Use rule='fuzzy'."
            )
        return np.array(inputs, order="C")

    def present(
        self, inputs: Array, labels: Indices | None, templates: Array, owners: Indices, vigilance: float
    ) -> tuple[Array, Indices, Indices, int]:
        """The templates and their labels after one pass, each row's category, and the number of changes.

        Without `labels`, nothing is learned.
        """
        from shoal.selforganizing.art_kernel import sweep

        rate = number("rate", self.rate, high=1 + 1e-12) * (labels is not None)
        settings = number("vigilance", vigilance, high=1 + 1e-12, closed=True), number("choice", self.choice), rate
        used, found, changes = len(templates), np.empty(len(inputs), np.int64), 0
        for first in range(0, len(inputs), _TILE_ROWS):
            tile = slice(first, first + _TILE_ROWS)
            patterns = self.patterns(inputs[tile], first)
            room = min(len(patterns) * bool(rate), max(MOST_CATEGORIES - used, 0))
            columns = np.zeros((patterns.shape[1], used + room))
            columns[:, :used], owners = templates.T, np.append(owners[:used], np.zeros(room)).astype(np.int64)
            wanted = np.zeros(len(patterns), np.int64) if labels is None else labels[tile].astype(np.int64)
            used, new = sweep(patterns, wanted, columns, owners, used, settings, found[tile])
            if used < 0:
                raise ParameterError(
                    f"The rows need more than {MOST_CATEGORIES:,} categories. Lower the vigilance, or use fewer rows."
                )
            templates, changes = columns[:, :used].T, changes + new
        return templates.copy(), owners[:used], found, changes

    def widened(self, inputs: Array, templates: list[Array]) -> tuple["Resonance", list[Array]]:
        """Let the bounds grow to hold a stream's new rows, and give the same boxes in the new coding."""
        low, high = self.bounds
        if self.rule == "art1" or (inputs.clip(low, high) == inputs).all():
            return self, templates
        new_low, new_high = np.minimum(low, inputs.min(axis=0)), np.maximum(high, inputs.max(axis=0))
        span = np.where(new_high > new_low, new_high - new_low, 1)
        shrink, below = (high - low) / span, (low - new_low) / span
        boxes = [each * np.tile(shrink, 2) + np.append(below, 1 - below - shrink) for each in templates]
        return replace(self, bounds=np.array([new_low, new_high])), boxes

    def no_templates(self) -> Array:
        return np.zeros((0, self.bounds.shape[1] * (2 if self.rule == "fuzzy" else 1)))

    def centres(self, templates: Array) -> Array:
        if self.rule == "art1":
            return templates
        lower, complement = np.hsplit(templates, 2)
        return self.bounds[0] + (lower + 1 - complement) / 2 * (self.bounds[1] - self.bounds[0])

    def check(self, templates: Array) -> None:
        if templates.shape[1:] != self.no_templates().shape[1:] or len(self.bounds) != 2:
            raise ValueError("the templates do not fit the inputs")
