"""The encoding recipe as a scikit-learn transformer."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError
from shoal.core.checks import checked_groups, checked_weights, column_of
from shoal.core.estimator import Estimator
from shoal.tables.encoding.encoder import Encoding, Oddities, learn_encoding, warn_about
from shoal.tables.encoding.formula import Formula
from shoal.tables.reading.habits import Habits
from shoal.tables.reading.options import ReadOptions
from shoal.tables.reading.spelling import tidy
from shoal.tables.reading.table import open_table


@documented()
@dataclass(eq=False, repr=False)
class TableEncoder(TransformerMixin, Estimator):
    """Turns a frame with categories, dates and missing values into numbers, as `shoal.fit` does.

    A category gets one-hot (dummy) columns for all levels but one. A missing number is imputed by the median, and
    flagged. With a target, a column of many levels also gets target encoding: the target's mean for each level.
    `fit_transform` then gives each row the means of other rows, so it differs from `fit` followed by `transform`, which
    would leak.

    Parameters
    ----------
    terms : str
        The right side of a formula, such as ". - id" or "a * b + log(x)". "." is every column.

    Attributes
    ----------
    encoding_ : Encoding
        How each column is coded. `describe()` says it in words.
    habits_ : Habits
        How the table wrote its numbers and dates, so that later ones are read alike.
    n_features_in_, feature_names_in_

    References
    ----------
    - Wilkinson and Rogers (1973). Symbolic description of factorial models for analysis of variance. Applied Statistics
      22.
    - Micci-Barreca (2001). A preprocessing scheme for high-cardinality categorical attributes in classification and
      prediction problems. SIGKDD Explorations 3.

    Examples
    --------
    >>> import pandas as pd
    >>> import shoal
    >>> table = pd.DataFrame({"size": [1, 2, None, 4, 8, 3], "colour": ["red", "blue"] * 3})
    >>> encoder = shoal.TableEncoder().fit(table)
    >>> encoder.get_feature_names_out().tolist()
    ['size', 'size missing', 'colour=red']
    >>> encoder.transform(table[:3])
    array([[1., 0., 1.],
           [2., 0., 0.],
           [3., 1., 1.]])
    """

    terms: str = "."
    saved: ClassVar[dict[str, Any]] = {"encoding_": Encoding, "habits_": Habits}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn how to code each column. `y` is needed only for target encoding."""
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Array:
        """Fit, and code the training rows. Target encoding gives each the means of other rows, or other `groups`."""
        X = _as_table(X)
        has_names = not isinstance(X, np.ndarray)
        table = open_table(X if has_names else pd.DataFrame(X, columns=_plain_names(X.shape[1])), ReadOptions())
        if not len(table):
            raise DataError("The table has no rows.")
        weights, targets = checked_weights(sample_weight, len(table)), _as_columns(y, len(table))
        rows, units = np.flatnonzero(weights), checked_groups(groups, len(table))
        if len(rows) == 1:
            raise DataError("The table has only one row (1 sample). A fit needs several.")
        targets, units = (None if each is None else each[rows] for each in (targets, units))
        learned = learn_encoding(table, Formula.of_inputs(self.terms, table), rows, targets, weights[rows], units)
        self.encoding_, self.habits_, self.n_features_in_ = learned.encoding, table.habits, len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if has_names:
            self.feature_names_in_ = np.array(table.names, object)
        if len(rows) == len(table):
            return learned.inputs
        inputs = learned.encoding.transform(table, Counter())
        inputs[rows] = learned.inputs
        return inputs

    def transform(self, X: Any) -> Array:
        """A frame's columns are matched by name, and an array's by position."""
        check_is_fitted(self)
        X = _as_table(X)
        if isinstance(X, np.ndarray) or not hasattr(self, "feature_names_in_"):
            if (width := np.shape(X)[1]) != self.n_features_in_:
                raise DataError(
                    f"X has {width} features, but TableEncoder is expecting {self.n_features_in_} features as input."
                )
            X = pd.DataFrame(X).set_axis(self._names_in(), axis=1)
        oddities: Oddities = Counter()
        inputs = self.encoding_.transform(open_table(X, habits=self.habits_), oddities)
        warn_about(oddities)
        return inputs

    def _names_in(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", _plain_names(self.n_features_in_)))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """`input_features` name the columns of an array, as an earlier step of a pipeline knew them."""
        check_is_fitted(self)
        known = self._names_in()
        given = known if input_features is None else [tidy(str(name)) for name in input_features]
        if hasattr(self, "feature_names_in_") and given != known:
            raise ParameterError("input_features is not equal to feature_names_in_. Leave it out.")
        if len(given) != len(known):
            raise ParameterError(f"input_features should have length equal to the number of features, {len(known)}.")
        rename = dict(zip(known, given, strict=True)).__getitem__
        variables = tuple(
            replace(each, expression=each.expression.renamed(rename)) for each in self.encoding_.variables
        )
        return np.array(replace(self.encoding_, variables=variables).input_names, object)

    def check_state(self) -> None:
        self.encoding_.check()


def _plain_names(n_columns: int) -> list[str]:
    return [f"x{place}" for place in range(n_columns)]


def _as_table(X: Any) -> Any:
    """As it is if its columns have names, and else as a checked array."""
    if hasattr(X, "columns") or (isinstance(X, Mapping | pd.Series | str | os.PathLike) and not issparse(X)):
        return X
    if isinstance(X, list) and X and isinstance(X[0], Mapping):
        return pd.DataFrame(X)
    return check_array(np.array(X, object) if isinstance(X, list) else X, dtype=None, ensure_all_finite=False)


def _as_columns(y: Any, n_rows: int) -> Array | None:
    """Numbers as they are, and classes as 0/1 columns. A few whole values are taken for classes."""
    if y is None:
        return None
    targets = column_of(y, "y", n_rows, several=True).reshape(n_rows, -1)
    if pd.isna(targets).any():
        raise DataError(
            f"y has a missing value in row {pd.isna(targets).any(axis=1).argmax()} (counting from 0). Drop that row."
        )
    codes, labels = pd.factorize(targets[:, 0], sort=True)
    if targets.dtype.kind in "iuf" and (targets.shape[1] > 1 or len(labels) > 12 or (labels % 1).any()):
        return targets.astype(float)
    return (codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[: min(len(labels) - 1, 8)]).astype(float)
