"""Checks on the arrays that users give."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, count, listing

_LARGEST = 1e150  # its square is still a float


def is_moderate(values: Array) -> bool:
    return float(values.min()) > -_LARGEST and float(values.max()) < _LARGEST


def check_finite(values: Array, what: str, names: Any = None, *, gaps: bool = False, first_row: int = 0) -> None:
    """It makes no copy of sound values, which may be a memory-mapped file."""
    if is_moderate(values):
        return
    if gaps and not any(abs(float(end.reduce(values, axis=None))) >= _LARGEST for end in (np.fmin, np.fmax)):
        return
    row, column = np.argwhere(~((np.abs(values) < np.float64(_LARGEST)) | (gaps & np.isnan(values))))[0]
    value = values[row, column]
    place = f"row {first_row + row} (counting from 0)"
    if values.shape[1] > 1 or names is not None:
        place = f"column {column if names is None else repr(str(names[column]))}, {place}"
    if np.isnan(value):
        raise DataError(f"{what} has a missing value (NaN) in {place}. Impute or drop it, or leave that to shoal.fit.")
    kind = "an infinite value (inf)" if np.isinf(value) else f"a value too large to work with ({value:g})"
    raise DataError(f"{what} has {kind} in {place}. Correct it or drop the row.")


def column_of(values: Any, what: str, n_rows: int, *, dtype: Any = None, several: bool = False) -> Array:
    """`values` as an array with one entry, or with `several` one row, per row of X."""
    if values is None:
        raise DataError("This model requires y to be passed, but the target y is None.")
    is_plain = type(values) is np.ndarray and values.dtype.kind in "biuf" and values.size and values.ndim in (1, 2)
    array = np.asarray(values, dtype) if is_plain else _converted(values, what, dtype)
    if len(array) != n_rows or (array.ndim > 1 and not several):
        raise DataError(f"{what} has shape {array.shape}, but X has {count(n_rows, 'row')}. Give one for each.")
    return array


def _converted(values: Any, what: str, dtype: Any) -> Array:
    from sklearn.utils.validation import check_array

    try:
        return check_array(values, ensure_2d=False, dtype=dtype, ensure_all_finite=False, input_name=what)
    except (ValueError, TypeError) as error:
        raise DataError(f"{what} cannot be used: {error}") from None


def checked_weights(sample_weight: Any, n_rows: int, what: str = "sample_weight") -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = column_of(sample_weight, what, n_rows, dtype=np.float64)
    check_finite(weights[:, None], what)
    if weights.min() < 0:
        raise DataError(f"{what} is negative in row {weights.argmin()} (counting from 0). Use 0 or more.")
    if not weights.any():
        raise DataError(f"{what} is zero in every row. Give at least some rows a positive weight.")
    return weights


def checked_counts(counts: Any, n_rows: int) -> Array:
    """How many cases each row stands for."""
    values = checked_weights(counts, n_rows, "counts")
    if (broken := values % 1 > 0).any():
        raise DataError(
            f"counts has {values[broken.argmax()]:g} in row {broken.argmax()} (counting from 0), which is no whole "
            "number. For weights, use sample_weight."
        )
    return values


def checked_groups(groups: Any, n_rows: int) -> Indices | None:
    """Group labels of any type, as numbers from 0."""
    if groups is None:
        return None
    return np.unique(column_of(groups, "groups", n_rows).astype(str), return_inverse=True)[1]


def check_same_order(known: Sequence[str], columns: Any) -> None:
    """For a model that trains on from its weights, which belong to its inputs by their places."""
    places = {name: place for place, name in enumerate(known)}
    for place, name in enumerate(columns):
        if places.get(name, place) != place:
            raise DataError(
                f"Column {name!r} is input {place + 1} here, but input {places[name] + 1} of the network. "
                f"Give the inputs in its order: {listing(known, 20)}."
            )
