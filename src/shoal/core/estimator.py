"""The base of Shoal's estimators: scikit-learn's conventions, checked input, and declared state."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, count, listing
from shoal.common.parameters import check_names
from shoal.common.text import Text

_LARGEST = 1e150  # its square is still a float


class Estimator(BaseEstimator):
    """A model file holds an estimator's parameters and the attributes that its classes list in `saved`."""

    saved: ClassVar[dict[str, Any]] = {"n_features_in_": int, "feature_names_in_": np.ndarray | None}
    n_features_in_: int
    purpose: ClassVar[str] = "other"  # or "target", "map" or "signals"
    takes_gaps: ClassVar[bool] = False  # whether X may hold NaN
    _precisions: ClassVar[list[type]] = [np.float64]  # X in one of these is used without a copy

    def __new__(cls, *_: Any, **parameters: Any) -> Self:
        cls.check_parameter_names(parameters)
        return super().__new__(cls)

    def set_params(self, **parameters: Any) -> Self:
        self.check_parameter_names([name.partition("__")[0] for name in parameters])
        return super().set_params(**parameters)

    @classmethod
    def check_parameter_names(cls, names: Collection[str]) -> None:
        check_names(cls.__name__, names, cls._get_param_names() if names else [])

    def check_state(self) -> None:
        """Fail if the parts of a loaded model do not fit together."""
        with warnings.catch_warnings(action="ignore"):
            self.predict(np.zeros((1, self.n_features_in_)))

    def describe(self) -> str:
        """What was built and why training stopped, in plain words."""
        return repr(self)

    def summary(self) -> Text:
        check_is_fitted(self)
        return Text(self.describe())

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's `locals()` as attributes, unchanged, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name not in ("self", "__class__"))

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails leaves the model as it was."""
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _training_inputs(self, X: Any) -> Array:
        return self._validated(X, reset=True)

    def _inputs(self, X: Any) -> Array:
        """Checked inputs for a fitted model. A plain float array takes a short cut that saves 50 µs."""
        state = self.__dict__
        if (
            type(X) is np.ndarray
            and X.dtype == np.float64
            and X.shape[1:] == (state.get("n_features_in_"),)
            and "feature_names_in_" not in state
            and len(X)
            and _is_moderate(X)
            and self.__sklearn_is_fitted__()
        ):
            return X
        check_is_fitted(self)
        return self._validated(X, reset=False)

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") and name not in Estimator.saved for name in self.__dict__ if name[0] != "_")

    def _validated(self, X: Any, *, reset: bool) -> Array:
        try:
            inputs = validate_data(self, X, reset=reset, dtype=self._precisions, ensure_all_finite=False)
        except ValueError as error:
            advice = " For tables with text or categories, use shoal.fit." if "convert" in str(error) else ""
            raise DataError(f"{error}{advice}") from None
        check_finite(inputs, "X", getattr(self, "feature_names_in_", None), gaps=self.takes_gaps)
        return inputs


def _is_moderate(values: Array) -> bool:
    return float(values.min()) > -_LARGEST and float(values.max()) < _LARGEST


def check_finite(values: Array, what: str, names: Any = None, *, gaps: bool = False, first_row: int = 0) -> None:
    """It makes no copy of sound values, which may be a memory-mapped file."""
    if _is_moderate(values):
        return
    if gaps and not any(abs(float(end.reduce(values, axis=None))) >= _LARGEST for end in (np.fmin, np.fmax)):
        return
    row, column = np.argwhere(~((np.abs(values) < np.float64(_LARGEST)) | (gaps & np.isnan(values))))[0]
    value = values[row, column]
    place = f"row {first_row + row} (counting from 0)"
    if values.shape[1] > 1 or names is not None:
        place = f"column {column if names is None else repr(str(names[column]))}, {place}"
    if np.isnan(value):
        raise DataError(f"{what} has a gap (NaN) in {place}. Fill or drop it, or leave that to shoal.fit.")
    kind = "an infinite value (inf)" if np.isinf(value) else f"a value too large to work with ({value:g})"
    raise DataError(f"{what} has {kind} in {place}. Correct it or drop the row.")


def column_of(values: Any, what: str, n_rows: int, *, dtype: Any = None, several: bool = False) -> Array:
    """`values` as an array with one entry, or with `several` one row, per row of X."""
    if values is None:
        raise DataError("This model requires y to be passed, but the target y is None.")
    try:
        array = check_array(values, ensure_2d=False, dtype=dtype, ensure_all_finite=False, input_name=what)
    except (ValueError, TypeError) as error:
        raise DataError(f"{what} cannot be used: {error}") from None
    if len(array) != n_rows or (array.ndim > 1 and not several):
        raise DataError(f"{what} has shape {array.shape}, but X has {count(n_rows, 'row')}. Give one for each.")
    return array


def checked_weights(sample_weight: Any, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = column_of(sample_weight, "sample_weight", n_rows, dtype=np.float64)
    check_finite(weights[:, None], "sample_weight")
    if weights.min() < 0:
        raise DataError(f"sample_weight is negative in row {weights.argmin()} (counting from 0). Use 0 or more.")
    if not weights.any():
        raise DataError("Every sample weight is zero. Give at least some rows a positive weight.")
    return weights


def checked_groups(groups: Any, n_rows: int) -> Indices | None:
    """Group labels of any type, as numbers from 0."""
    if groups is None:
        return None
    return np.unique(column_of(groups, "groups", n_rows).astype(str), return_inverse=True)[1]


def check_same_order(model: Any, columns: Any) -> None:
    """For a model that trains on from its weights, which belong to its inputs by their places."""
    known = list(getattr(model, "feature_names_in_", ()))
    places = {name: place for place, name in enumerate(known)}
    for place, name in enumerate(columns):
        if places.get(name, place) != place:
            raise DataError(
                f"Column {name!r} is input {place + 1} here, but input {places[name] + 1} of the network. "
                f"Give the inputs in its order: {listing(known, 20)}."
            )
