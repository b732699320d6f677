"""Matrix memories, which map keys to values."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array, Indices
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ShoalWarning, count
from shoal.common.parameters import one_of
from shoal.common.text import paragraph
from shoal.energy.checks import numbers
from shoal.energy.patterns import PatternCoding, PatternModel, closest

RULES = "pseudoinverse", "correlation", "bidirectional"
_MOST_ROUNDS = 1000  # each lowers the energy, and a few dozen suffice
_RANK_TOLERANCE = 1e-10


@documented()
@dataclass(eq=False, repr=False)
class AssociativeMemory(PatternModel):
    """A matrix memory: it recalls the value that goes with a key, or the key itself, from a damaged or partial cue.

    With values `y` it is heteroassociative, and without them autoassociative. Keys and values are rows or images. A
    side that has only two values is recalled in those two.

    Parameters
    ----------
    rule : "pseudoinverse", "correlation" or "bidirectional"
        Kohonen's optimal linear map, which is exact for independent keys; the Hebbian sum of outer products, which is
        exact for orthogonal ones; or Kosko's bidirectional associative memory (BAM), which passes two-valued patterns
        back and forth until they rest.

    Attributes
    ----------
    weights_ : array of shape (key units, value units)
        The memory matrix. Two-valued patterns meet it as ±1.
    stable_ : array of bool
        For each key, whether it recalls its value.
    keys_ : array of shape (pairs, key units)
        The stored keys as rows, and as ±1 if they are two-valued.
    values_ : array of shape (pairs, value units)
        The stored values, likewise.
    encoder_ : array of shape (key units, pairs)
        It turns a cue into a share of each pair.
    coding_
    value_coding_ : PatternCoding
        The same for the values.
    n_features_in_, feature_names_in_

    References
    ----------
    - Kohonen (1972). Correlation matrix memories. IEEE Transactions on Computers 21.
    - Kohonen and Ruohonen (1973). Representation of associated data by matrix operators. IEEE Transactions on Computers
      22.
    - Kosko (1988). Bidirectional associative memories. IEEE Transactions on Systems, Man, and Cybernetics 18.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> keys = [[1, 1, 1, 0, 0, 0], [1, 0, 1, 0, 1, 0]]
    >>> memory = shoal.AssociativeMemory().fit(keys, [[1, 0, 0], [0, 1, 1]])
    >>> memory.predict([[1, 0, np.nan, np.nan, 1, 0]])  # NaN is unknown
    array([[0, 1, 1]])
    """

    saved: ClassVar[dict[str, Any]] = {
        "keys_": np.ndarray,
        "values_": np.ndarray,
        "value_coding_": PatternCoding,
        "encoder_": np.ndarray,
        "stable_": np.ndarray,
    }
    rule: str = "pseudoinverse"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the keys `X`, each with its value in `y`, or else with itself."""
        with self._all_or_nothing():
            one_of("rule", self.rule, RULES)
            keys = self._training_rows(X)
            values, self.value_coding_ = keys, self.coding_
            if y is not None:
                values = numbers(y, "y")
                if values.shape[:1] != keys.shape[:1]:
                    raise DataError(
                        f"y has shape {values.shape}, but X has {count(len(keys), 'key')}. Give a value for each."
                    )
                self.value_coding_ = PatternCoding.of(values, y)
            if self.rule == "bidirectional" and not (self.coding_.binary and self.value_coding_.binary):
                raise DataError("A bidirectional memory needs patterns of two values. Use rule='pseudoinverse'.")
            self.keys_ = _units(keys, self.coding_)
            self.values_ = _units(values.reshape(len(keys), -1), self.value_coding_)
            self.encoder_ = self._encoder(self.keys_)
            recalled = self._associate(self.keys_, self.keys_, self.values_, self.encoder_)
            if self.value_coding_.binary:
                self.stable_ = ((recalled > 0) == (self.values_ > 0)).all(axis=1)
            else:
                self.stable_ = np.abs(recalled - self.values_).max(axis=1) <= 0.01 * np.abs(self.values_).max()
        if problem := self._overload(y is None):
            warnings.warn(problem, ShoalWarning, stacklevel=2)
        return self

    def _overload(self, auto: bool) -> str:
        (n_keys, size), lost = self.keys_.shape, (~self.stable_).sum()
        remedy = "Store fewer, or use " + ("lookup." if self.rule == "pseudoinverse" else "rule='pseudoinverse'.")
        if lost:
            return f"Too many patterns, or too alike: {lost:,} of {n_keys:,} keys do not recall their value. {remedy}"
        if auto and self.rule == "pseudoinverse" and np.vdot(self.keys_.T, self.encoder_) > size - 0.5:  # the rank
            return f"Too many patterns: {n_keys:,} of {count(size, 'unit')} leave no room to correct a cue. {remedy}"
        return ""

    def _encoder(self, keys: Array) -> Array:
        """Units × pairs: it turns a cue into a share of each pair."""
        unit = max(np.abs(keys).max(initial=0), 1e-100)
        if self.rule == "pseudoinverse":
            return np.linalg.pinv(keys / unit, _RANK_TOLERANCE) / unit
        return keys.T / np.maximum((keys**2).sum(axis=1), 1e-200)

    def _associate(self, cues: Array, keys: Array, values: Array, encoder: Array) -> Array:
        known = ~np.isnan(cues)
        if self.rule == "bidirectional":
            return _resonate(np.nan_to_num(cues), keys, values)
        recalled = np.linalg.multi_dot([np.nan_to_num(cues), encoder, values])
        groups: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(~known.all(axis=1)).tolist():
            groups.setdefault(known[row].tobytes(), []).append(row)
        for rows in groups.values():  # the memory that the known entries alone would have made
            seen = known[rows[0]]
            recalled[rows] = cues[rows][:, seen] @ self._encoder(keys[:, seen]) @ values
        return recalled

    @property
    def weights_(self) -> Array:
        """Key units × value units. Two-valued patterns meet it as ±1."""
        return self.encoder_ @ self.values_

    def predict(self, X: Any) -> Array:
        """The value for each cue. NaN marks an entry as unknown."""
        cues = _units(self._rows(X), self.coding_)
        recalled = self._associate(cues, self.keys_, self.values_, self.encoder_)
        return _patterns(recalled, self.value_coding_)[0 if self._is_one(X) else slice(None)]

    def inverse_predict(self, y: Any) -> Array:
        """The key for a value, or for each of several."""
        check_is_fitted(self)
        given, shape = numbers(y, "y", gaps=True), self.value_coding_.shape
        if shape not in (given.shape, given.shape[1:]):
            raise DataError(f"y has shape {given.shape}, but a stored value has shape {shape}.")
        cues = _units(given.reshape(-1, self.values_.shape[1]), self.value_coding_)
        recalled = self._associate(cues, self.values_, self.keys_, self._encoder(self.values_))
        return _patterns(recalled, self.coding_)[0 if given.shape == shape else slice(None)]

    def lookup(self, cues: Any) -> Indices:
        """The address, from 0, of the key that is nearest to a cue in its known entries. This has no capacity limit."""
        rows, which = self._cues(cues)
        if (blank := np.isnan(rows).all(axis=1)).any():
            raise DataError(f"Cue {blank.argmax()} (counting from 0) has no known entry. Give at least one.")
        return closest(_units(rows, self.coding_), self.keys_)[which]

    def describe(self) -> str:
        auto = np.array_equal(self.keys_, self.values_)
        return paragraph(
            f"A {self.rule} memory of {count(len(self.keys_), 'pattern' if auto else 'pair')}, from "
            f"{count(self.n_features_in_, 'unit')} to {self.values_.shape[1]:,}. "
            f"{self._overload(auto) or 'Every key recalls its value.'}"
        )


def _units(rows: Array, coding: PatternCoding) -> Array:
    return 2 * coding.shares(rows) - 1 if coding.binary else rows.copy()


def _patterns(rows: Array, coding: PatternCoding) -> Array:
    return coding.patterns(rows) if coding.binary else coding.shaped(rows)


def _resonate(cues: Array, keys: Array, values: Array) -> Array:
    """A unit whose field is zero stays as it is."""
    answers = np.zeros((len(cues), values.shape[1]))
    for _ in range(_MOST_ROUNDS):
        fields = np.linalg.multi_dot([cues, keys.T, values])
        answers = np.where(fields == 0, answers, np.sign(fields))
        fields = np.linalg.multi_dot([answers, values.T, keys])
        cues, before = np.where(fields == 0, cues, np.sign(fields)), cues
        if (cues == before).all():
            break
    return answers
