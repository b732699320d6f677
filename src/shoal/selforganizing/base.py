"""What the models without a target declare to tables, plots, reports and exports."""

from typing import Any, ClassVar

from shoal.common.arrays import Array
from shoal.core.estimator import Estimator
from shoal.core.graph import Node


class MapModel(Estimator):
    purpose = "map"
    answer: ClassVar[str]  # what a row gets: the nearest "unit", a "category", or a value for each "component"
    has_grid: ClassVar[bool] = False  # whether the units lie on a `lattice_`, and fall into `clusters`
    table_defaults: ClassVar[dict[str, Any]] = {}  # parameters that `shoal.fit_map` sets unless they are given

    def profiles(self) -> Array:
        """A row for each unit, category or component, and a column for each input."""
        raise NotImplementedError

    def typical_input(self) -> Array | None:
        return None

    def graph(self, x: Node) -> Node | None:
        """The components, or the unit and the outlier score. None if the model cannot be exported."""
        return None
