"""What regressors share: one or several numeric targets, answered in the shape they were given."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from shoal.common.arrays import Array
from shoal.common.errors import DataError
from shoal.core.estimator import check_finite, column_of


class NumericTargets(RegressorMixin):
    saved: ClassVar[dict[str, Any]] = {"target_names_": list[str], "flat_target_": bool}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _learn_targets(self, y: Any, weights: Array) -> None:
        given = column_of(y, "y", len(weights), dtype=np.float64, several=True)
        self.flat_target_ = given.ndim == 1
        self.target_names_ = [str(name) for name in getattr(y, "columns", range(given.size // len(given)))]

    def _targets(self, y: Any, n_rows: int) -> Array:
        targets = column_of(y, "y", n_rows, dtype=np.float64, several=True).reshape(n_rows, -1)
        if targets.shape[1] != len(self.target_names_):
            raise DataError(f"y has {targets.shape[1]} columns, but the model has {len(self.target_names_)} targets.")
        check_finite(targets, "y", getattr(y, "columns", None))
        return targets

    def _shaped(self, values: Array) -> Array:
        return values[:, 0] if self.flat_target_ else values
