"""What the local networks share: reading their rows, and measuring distance."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.parameters import flag
from shoal.core.estimator import Estimator, checked_groups, checked_weights
from shoal.core.labels import coded_classes, known_codes
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling
from shoal.validation.cases import Cases, distinct_cases
from shoal.validation.folds import counting_unit


class ClassTargets(ClassifierMixin):
    """One class per row, as a 0/1 column for each."""

    saved: ClassVar[dict[str, Any]] = {"classes_": np.ndarray}

    def _learn_targets(self, y: Any, weights: Array) -> None:
        self.classes_ = coded_classes(y, weights, several=False)[0]

    def _targets(self, y: Any, n_rows: int) -> Array:
        return (known_codes(y, self.classes_, n_rows)[:, None] == np.arange(len(self.classes_))).astype(float)

    def predict(self, X: Any) -> Array:
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]


class LocalModel(Estimator):
    """Derive from `NumericTargets` or `ClassTargets` too."""

    saved: ClassVar[dict[str, Any]] = {"scaling_": Scaling}
    scaling_: Scaling
    scale: bool
    random_state: Any

    def _rows(self, X: Any, y: Any, sample_weight: Any, *, first: bool = True) -> Rows:
        inputs = self._training_inputs(X) if first else self._inputs(X)
        weights = checked_weights(sample_weight, len(inputs))
        if first:
            self._learn_targets(y, weights)
        return Rows(inputs, self._targets(y, len(inputs)), weights)

    def _cases(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Cases:
        rows = self._rows(X, y, sample_weight)
        return distinct_cases(rows, checked_groups(groups, len(rows)))

    def _standard(self, rows: Rows) -> Scaling:
        """Centred even without `scale`, which distances need to keep their digits."""
        scaling = standard_scaling(rows.inputs, rows.weights, tame=True)
        return scaling if flag("scale", self.scale) else Scaling(scaling.centre, np.ones_like(scaling.unit))


def given_widths(width: Any, rows: Rows) -> Scaling:
    """The scaling under which a width in the data's units, for all inputs or for each, becomes 1."""
    try:
        widths = np.broadcast_to(np.asarray(width, float), rows.inputs.shape[1]).copy()
    except (TypeError, ValueError):
        widths = np.zeros(1)
    if not ((widths > 1e-100) & (widths < 1e150)).all():
        raise ParameterError(
            f"width must be a positive number, or one for each of {rows.inputs.shape[1]} inputs, not {width!r}."
        )
    return Scaling(np.median(rows.inputs, axis=0), widths)


def share_left_out(cases: Cases) -> Array:
    """How much of each case leaving "one" out removes: all of a row with its copies, but one count of a cell."""
    weights = cases.rows.weights
    unit = counting_unit(cases) if cases.counted and weights.max() > 1 else 0
    return unit / weights if unit else np.ones(len(weights))
