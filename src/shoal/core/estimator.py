"""The base of Shoal's estimators: scikit-learn's conventions, checked input, and declared state."""

import inspect
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from shoal.common.arrays import Array
from shoal.common.errors import DataError
from shoal.common.parameters import check_names
from shoal.common.text import Text
from shoal.core.checks import check_finite, checked_weights, is_moderate

__all__ = ["Estimator", "checked_weights"]


class _InitSignature:
    """Without this, `inspect.signature` shows `Estimator.__new__` for a class whose `__init__` is a later base's."""

    def __get__(self, _: Any, kind: Any) -> inspect.Signature:
        return inspect.signature(partial(kind.__init__, None))


class Estimator(BaseEstimator):
    """A model file holds an estimator's parameters and the attributes that its classes list in `saved`."""

    saved: ClassVar[dict[str, Any]] = {"n_features_in_": int, "feature_names_in_": np.ndarray | None}
    n_features_in_: int
    purpose: ClassVar[str] = "other"  # or "target", "map" or "signals"
    takes_gaps: ClassVar[bool] = False  # whether X may hold NaN
    _precisions: ClassVar[list[type]] = [np.float64]  # X in one of these is used without a copy
    __signature__ = _InitSignature()

    def __new__(cls, *_: Any, **parameters: Any) -> Self:
        cls.check_parameter_names(parameters)
        return super().__new__(cls)

    def set_params(self, **parameters: Any) -> Self:
        self.check_parameter_names([name.partition("__")[0] for name in parameters])
        return super().set_params(**parameters)

    @classmethod
    def check_parameter_names(cls, names: Collection[str]) -> None:
        check_names(cls.__name__, names, cls._known_parameters() if names else [])

    @classmethod
    @cache
    def _known_parameters(cls) -> list[str]:
        return cls._get_param_names()

    def check_state(self) -> None:
        """Fail if the parts of a loaded model do not fit together."""
        with warnings.catch_warnings(action="ignore"):
            self.predict(np.zeros((1, self.n_features_in_)))

    def settings(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def stored(self) -> Any:
        """What a model file holds."""
        check_is_fitted(self)
        return self

    def checked_inputs(self, X: Any) -> Array:
        return self._inputs(X)

    def describe(self) -> str:
        """What was built and why training stopped, in plain words."""
        return repr(self)

    def summary(self) -> Text:
        """What was built and why training stopped, in plain words."""
        check_is_fitted(self)
        return Text(self.describe())

    @property
    def known_names(self) -> list[str]:
        """The inputs' names, or none if it was fitted to an array."""
        return [str(name) for name in vars(self).get("feature_names_in_", ())]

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
        """A plain float array takes a short cut that saves 100 µs."""
        if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size and is_moderate(X):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X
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
            and is_moderate(X)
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
        check_finite(inputs, "X", self.known_names or None, gaps=self.takes_gaps)
        return inputs
