"""What a category's new level adds to an interval. Cross-validation cannot tell, since its folds share all levels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from shoal.common.arrays import Array, Indices


class Category(NamedTuple):
    place: int  # of an input that is 0 or 1 for its known levels, and between those for any other
    n_levels: int
    as_new: Array  # some rows' inputs, with a new level in place of their own


@dataclass(frozen=True, eq=False)
class NewLevels:
    """A new level is predicted as an average one, and is taken to differ from that as the known levels do."""

    places: Indices
    variances: Array  # categories × outputs, on the intervals' stretched scale
    subject: int | None = None  # the place for a category whose new levels have cross-validated intervals instead

    @classmethod
    def of(
        cls, predict: Callable[[Array], Array], inputs: Array, categories: Iterable[Category], subject: int | None
    ) -> "NewLevels | None":
        places, variances, known = [], [], predict(inputs)
        for place, k, as_new in categories:
            # A further draw, from the spread of k about their own mean: s² (k + 1) / (k - 1), and Student's t.
            factor = (k + 1) / (k - 1) * (scipy.special.stdtrit(max(k - 1, 3), 0.975) / 1.96) ** 2
            places.append(place)
            variances.append(factor * ((predict(as_new) - known).clip(-1e100, 1e100) ** 2).mean(axis=0))
        return cls(np.array(places, int), np.array(variances), subject) if places or subject is not None else None

    def variance(self, inputs: Any) -> Any:
        """Rows × outputs, as an array or a graph."""
        return _is_new(inputs[:, self.places]) @ self.variances if len(self.places) else 0

    def without_new_subjects(self, stray: Any, inputs: Any) -> Any:
        """A new subject's traits never go with its name as in training, and its interval was sized on such rows."""
        return stray if self.subject is None else stray * (1 - _is_new(inputs[:, self.subject]))


def _is_new(indicators: Any) -> Any:
    return np.where(indicators * (1 - indicators) > 0, 1.0, 0.0)
