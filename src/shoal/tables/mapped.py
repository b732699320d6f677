"""A model without a target behind the recipe that encodes a table for it: what `shoal.fit_map` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices
from shoal.common.errors import count
from shoal.common.text import Text, paragraph
from shoal.selforganizing.art import ART
from shoal.selforganizing.quantizer import Quantizer
from shoal.selforganizing.som import SOM
from shoal.tables.encoded import EncodedModel


@dataclass(eq=False, repr=False)
class TableMap(EncodedModel):
    """Methods take a path or a frame, match its columns by name, and answer for every row, in order.

    The estimator's fitted attributes, such as `weights_`, can be read here too.
    """

    label: str | None = None  # the column that the units were labelled by
    n_clusters: int | None = None  # as it was asked for
    clusters_: np.ndarray | None = None

    def transform(self, data: Any, **options: Any) -> pd.DataFrame:
        """Each row's unit, place, cluster, outlier score and class; or its components; or its category."""
        return self.answers(self.encode(data, **options))

    def answers(self, inputs: Array) -> pd.DataFrame:
        """For inputs that are already encoded. A row without a single value gets empty answers."""
        model = self.estimator
        if isinstance(model, ART):
            category = pd.Series(model.predict(inputs), dtype="Int64")
            return pd.DataFrame({"category": category.mask(category < 0)})
        if not isinstance(model, Quantizer):
            return pd.DataFrame(np.asarray(model.transform(inputs))).rename(columns=lambda k: f"component_{k + 1}")
        placed = placeable(model, inputs)
        unit, score = model.locate(inputs[placed]) if len(placed) else (placed, placed * 1.0)
        whole = {"unit": unit}
        if isinstance(model, SOM):
            whole["map_row"], whole["map_column"] = np.divmod(unit, model.lattice_.columns)
        if self.clusters_ is not None:
            whole["cluster"] = self.clusters_.ravel()[unit]
        columns = pd.DataFrame(whole, placed, dtype="Int64").assign(outlier_score=score)
        if hasattr(model, "votes_"):
            columns[f"predicted_{self.label or 'class'}"] = pd.array(model.unit_classes_.ravel()[unit], "string")
        return columns.reindex(range(len(inputs)))

    def describe_task(self) -> str:
        return (
            f"Learned from {count(self.n_rows, 'row')} of {count(len(self.encoding.kinds), 'column')}, with no target."
        )

    def summary(self) -> Text:
        parts = [paragraph(self.describe_task()), self.estimator.describe(), *map(paragraph, self.notes)]
        return Text("\n\n".join([*parts, self.encoding.describe()]))

    def check_state(self) -> None:
        super().check_state()
        if self.clusters_ is not None and self.clusters_.shape != self.estimator.hits_.shape:
            raise ValueError("the clusters do not fit the units")


def placeable(model: Quantizer, inputs: Array) -> Indices:
    """The rows that have a nearest unit."""
    lost = np.isnan(inputs) | ((inputs == 0) & (model.space_.metric == "cosine"))
    return np.flatnonzero(~lost.all(axis=1))
