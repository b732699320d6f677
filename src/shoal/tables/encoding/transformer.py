"""The encoding recipe as a scikit-learn transformer."""

from collections import Counter
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array
from shoal.common.errors import DataError
from shoal.core.checks import checked_groups, checked_weights, column_of
from shoal.core.estimator import Estimator
from shoal.tables.encoding.encoder import Encoding, Oddities, learn_encoding, warn_about
from shoal.tables.encoding.expression import parse
from shoal.tables.encoding.formula import Formula
from shoal.tables.reading.table import Habits, open_table


class TableEncoder(TransformerMixin, Estimator):
    """Turns a frame with categories, dates and gaps into numbers, as `shoal.fit` does.

    With a target, a many-level column is also coded by the target's means. `fit_transform` then gives each
    row the means of other rows, so it differs from `fit` followed by `transform`, which would leak.

    Parameters
    ----------
    terms : str
        The right side of a formula, such as ". - id" or "a * b + log(x)".
    """

    terms: str
    saved: ClassVar[dict[str, Any]] = {"encoding_": Encoding, "habits_": Habits}

    def __init__(self, terms: str = ".") -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Array:
        table = open_table(X)
        if not len(table):
            raise DataError("The table has no rows.")
        formula = Formula((), parse(self.terms.removeprefix("~")).renamed(table.find))
        weights, targets = checked_weights(sample_weight, len(table)), _as_columns(y, len(table))
        learned = learn_encoding(
            table, formula, np.arange(len(table)), targets, weights, checked_groups(groups, len(table))
        )
        self.encoding_, self.habits_ = learned.encoding, table.habits
        self.n_features_in_, self.feature_names_in_ = len(table.names), np.array(table.names, object)
        return learned.inputs

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        oddities: Oddities = Counter()
        inputs = self.encoding_.transform(open_table(X, habits=self.habits_), oddities)
        warn_about(oddities)
        return inputs

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array(self.encoding_.input_names, object)

    def check_state(self) -> None:
        self.encoding_.check()


def _as_columns(y: Any, n_rows: int) -> Array | None:
    """Numbers as they are, and classes as 0/1 columns. A few whole values are taken for classes."""
    if y is None:
        return None
    targets = column_of(y, "y", n_rows, several=True).reshape(n_rows, -1)
    if pd.isna(targets).any():
        raise DataError(f"y has a gap in row {pd.isna(targets).any(axis=1).argmax()} (counting from 0). Drop that row.")
    codes, labels = pd.factorize(targets[:, 0], sort=True)
    if targets.dtype.kind in "iuf" and (targets.shape[1] > 1 or len(labels) > 12 or (labels % 1).any()):
        return targets.astype(float)
    return (codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[: min(len(labels) - 1, 8)]).astype(float)
