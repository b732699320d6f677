"""What principal and independent components share: a centre, a linear map and its inverse."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import number
from shoal.core.checks import check_finite, column_of
from shoal.core.graph import Node, affine
from shoal.selforganizing.base import MapModel
from shoal.training.epochs import LearnsByEpochs


class Components(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LearnsByEpochs, MapModel):
    """A linear map of centred rows.

    Parameters
    ----------
    memory_rows : float
        For `partial_fit`: about how many recent rows the model reflects, which lets it follow a drift.

    Attributes
    ----------
    mean_ : array of shape (inputs,)
        The centre that `transform` subtracts.
    mixing_ : array of shape (inputs, n_components)
        The mixing matrix: what one unit of each component adds to the inputs.
    loadings_ : array of shape (inputs, n_components)
        `mixing_`, with the inputs in units that can be compared.
    n_rows_seen_ : int
        How many rows have been presented.
    """

    saved: ClassVar[dict[str, Any]] = {"mean_": np.ndarray, "components_": np.ndarray, "n_rows_seen_": int}
    answer = "component"
    mean_: Array
    components_: Array
    n_rows_seen_: int
    rate: Any
    memory_rows: float

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @property
    def mixing_(self) -> Array:
        """Inputs × components: what one unit of each component adds to the inputs."""
        raise NotImplementedError

    @property
    def loadings_(self) -> Array:
        """`mixing_`, with the inputs in units that can be compared."""
        return self.mixing_ / (np.linalg.norm(self.mixing_, axis=1, keepdims=True) + 1e-300)

    def profiles(self) -> Array:
        return self.loadings_.T

    def graph(self, x: Node) -> Node:
        return affine(np.pad(self.components_, ((0, 0), (1, 0))), x - self.mean_)

    def check_state(self) -> None:
        if self.components_.shape[1:] != self.mean_.shape or self.mean_.shape != (self.n_features_in_,):
            raise ValueError("the components do not fit the inputs")

    def transform(self, X: Any) -> Array:
        """Rows × components."""
        inputs = self._inputs(X)
        parts = np.array_split(inputs, inputs.size // 2**17 + 1)
        return np.concatenate([(part - self.mean_) @ self.components_.T for part in parts])

    def inverse_transform(self, X: Any) -> Array:
        """Rows in the data's units, from their components. Set a component to zero to remove it."""
        check_is_fitted(self)
        values = column_of(X, "X", len(X), dtype=np.float64, several=True)
        if values.shape[1:] != (len(self.components_),):
            raise DataError(
                f"X has shape {values.shape}. Give a column for each of {len(self.components_)} components."
            )
        check_finite(values, "X")
        return values @ self.mixing_.T + self.mean_

    def _given_rate(self) -> float:
        """The checked `rate`, with 0 standing for "auto"."""
        number("memory_rows", self.memory_rows, low=10, closed=True)
        return 0.0 if isinstance(self.rate, str) and self.rate == "auto" else number("rate, if not 'auto',", self.rate)

    def _check_stable(self, weights: Array, largest: float) -> None:
        if not np.abs(weights).max(initial=0) < largest:
            remedy = "Lower it, or leave rate='auto'." if self._given_rate() else "Remove the extreme rows."
            raise ParameterError(f"Learning is unstable at rate={self.rate!r}: the weights blew up. {remedy}")


def signs(vectors: Array) -> Array:
    """A column of ±1 that makes each row's largest entry positive."""
    return np.where(np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], 1) < 0, -1.0, 1.0)
