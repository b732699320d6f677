"""What the memories share: patterns that are rows or images, in whichever two values the user has."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError
from shoal.core.estimator import Estimator
from shoal.energy.checks import numbers


@dataclass(frozen=True, eq=False)
class PatternCoding:
    """The shape of one pattern, and the values that stand for off and on, in the user's own type."""

    shape: tuple[int, ...]
    levels: np.ndarray
    binary: bool  # whether the patterns held no other values

    @classmethod
    def of(cls, values: Array, given: Any) -> "PatternCoding":
        low, high, kind = values.min(), values.max(), np.asarray(given).dtype
        is_pair = low < high and ((values == low) | (values == high)).all()
        if not is_pair and low >= 0 and high <= 1:
            low, high = 0, 1
        elif low == high:
            low, high = (low, -low) if low < 0 else (0, high)
        levels = np.array([low, high], float)
        with np.errstate(invalid="ignore"):
            if kind.kind in "biuf" and (levels.astype(kind) == levels).all():
                levels = levels.astype(kind)
        return cls(values.shape[1:], levels, bool(((values == low) | (values == high)).all()))

    def shares(self, rows: Array) -> Array:
        """0 for off and 1 for on. Gaps stay."""
        low, high = self.levels.astype(float)
        return (rows.clip(low, high) - low) / (high - low)

    def signs(self, rows: Array) -> Array:
        """±1, and 0 for what is unknown or exactly midway."""
        return np.nan_to_num(np.sign(self.shares(rows) - 0.5))

    def patterns(self, on: Array) -> Array:
        """Rows that are positive where a unit is on, as the user's patterns."""
        return self.shaped(self.levels[(on > 0).view(np.int8)])

    def shaped(self, rows: Array) -> Array:
        return rows.reshape(rows.shape[:-1] + self.shape)


class _NotNumbers(DataError, TypeError):
    """scikit-learn's conventions ask for a TypeError here."""


class PatternModel(Estimator):
    """A model of rows or images.

    Attributes
    ----------
    coding_ : PatternCoding
        The `shape` of a pattern, and the two `levels` that stand for off and on.
    n_features_in_ : int
        The number of entries in a pattern.
    """

    saved: ClassVar[dict[str, Any]] = {"coding_": PatternCoding}
    coding_: PatternCoding

    def _training_rows(self, X: Any) -> Array:
        rows, shape = self._flat(X, reset=True)
        self.coding_ = PatternCoding.of(numbers(rows, "X").reshape(len(rows), *shape), X)
        return rows

    def _rows(self, X: Any, *, gaps: bool = True) -> Array:
        """Several patterns, or one image, as rows."""
        check_is_fitted(self)
        rows, shape = self._flat(X, reset=False)
        if len(shape) > 1 and shape != self.coding_.shape:
            raise DataError(f"These images have shape {shape}, but the stored ones have {self.coding_.shape}.")
        return numbers(rows, "X", gaps=gaps)

    def _flat(self, X: Any, *, reset: bool) -> tuple[Array, tuple[int, ...]]:
        try:
            shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
            if not reset and len(shape) > 1 and shape == self.coding_.shape:
                X, shape = np.asarray(X)[None], (1, *shape)
            if len(shape) > 2:
                X = np.reshape(X, (shape[0], int(np.prod(shape[1:]))))
            rows = validate_data(self, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False)
        except (ValueError, OverflowError) as error:
            raise DataError(f"{error}\nGive a list or stack of patterns of one shape, even for one pattern.") from None
        except TypeError as error:
            raise _NotNumbers(f"X must be a dense array of numbers: {error}") from None
        return rows, tuple(shape[1:])

    def _is_one(self, X: Any) -> bool:
        """Whether X is one pattern rather than a stack of them."""
        check_is_fitted(self)
        try:
            return (X.shape if hasattr(X, "shape") else np.asarray(X).shape) == self.coding_.shape
        except ValueError:
            return False

    def _cues(self, X: Any) -> tuple[Array, Any]:
        """Rows, and the index that takes results for them back to the one or several that X was."""
        if not self._is_one(X):
            return self._rows(X), slice(None)
        return self._rows(X.to_frame().T if hasattr(X, "to_frame") and hasattr(self, "feature_names_in_") else [X]), 0

    def check_state(self) -> None:
        coding = self.coding_
        if np.prod(coding.shape) != self.n_features_in_ or coding.levels.shape != (2,):
            raise ValueError("the coding does not fit")
        with warnings.catch_warnings(action="ignore"):
            self._try_out(np.zeros((1, self.n_features_in_)))

    def _try_out(self, rows: Array) -> None:
        self.predict(rows)


def closest(cues: Array, patterns: Array) -> Indices:
    """For each cue, the place of the pattern that is nearest in the entries that are not NaN."""
    centre = np.median(patterns, axis=0)  # an offset would cost digits
    patterns, places = patterns - centre, []
    squares = patterns**2
    for part in np.array_split(cues - centre, min(len(cues) * len(patterns) // 10**6 + 1, len(cues))):
        known = ~np.isnan(part)
        lengths = squares.sum(axis=1) if known.all() else known @ squares.T
        places.append((lengths - 2 * np.where(known, part, 0) @ patterns.T).argmin(axis=1))
    return np.concatenate(places)


def largest_gain(symmetric_map: Callable[[Array], Array], size: int) -> float:
    """The largest eigenvalue's size, roughly, by the power method."""
    probe = np.random.default_rng(0).normal(size=size)
    for _ in range(15):
        probe = symmetric_map(probe / (np.linalg.norm(probe) or 1))
    return float(np.linalg.norm(probe))
