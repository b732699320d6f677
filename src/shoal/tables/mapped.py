"""A model without a target behind the encoding of its table: what `shoal.fit_map` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices
from shoal.common.errors import count
from shoal.common.text import Text, paragraph
from shoal.tables.encoded import EncodedModel


@dataclass(eq=False, repr=False)
class TableMap(EncodedModel):
    """What `shoal.fit_map` returns: a model without a target, behind the encoding of its table.

    Methods take a path or a frame, match its columns by name, and answer for every row, in order. The estimator's
    fitted attributes, such as `weights_`, can be read here too.

    Attributes
    ----------
    estimator : SOM, CompetitiveNetwork, HebbianPCA, ICA or ART
        The fitted estimator, which takes encoded inputs.
    clusters_ : array or None
        For a self-organizing map, each unit's cluster.
    input_names : list of str
        What the estimator's inputs stand for.
    n_rows : int
        How many rows it was fitted to.
    notes : list of str
        What the summary has to say about the fit.
    """

    estimator: Any
    label: str | None = None  # the column that the units were labelled by
    n_clusters: int | None = None  # as it was asked for
    clusters_: np.ndarray | None = None

    purpose = "map"

    def transform(self, data: Any, **options: Any) -> pd.DataFrame:
        """Each row's unit, place, cluster, outlier score and class; or its components; or its category."""
        return self.answers(self.encode(data, **options))

    def answers(self, inputs: Array) -> pd.DataFrame:
        """For inputs that are already encoded. A row without a single value gets empty answers."""
        model = self.estimator
        if model.answer == "category":
            category = pd.Series(model.predict(inputs), dtype="Int64")
            return pd.DataFrame({"category": category.mask(category < 0)})
        if model.answer == "component":
            return pd.DataFrame(np.asarray(model.transform(inputs))).rename(columns=lambda k: f"component_{k + 1}")
        placed = model.placeable(inputs)
        unit, score = model.locate(inputs[placed]) if len(placed) else (placed, placed * 1.0)
        whole = {name: values[unit] for name, values in self.unit_columns().items()}
        columns = pd.DataFrame(whole, placed, dtype="Int64").assign(outlier_score=score)
        if model.is_labelled:
            columns[f"predicted_{self.label or 'class'}"] = pd.array(model.unit_classes_.ravel()[unit], "string")
        return columns.reindex(range(len(inputs)))

    def unit_columns(self) -> dict[str, Indices]:
        model = self.estimator
        return model.unit_columns() | ({} if self.clusters_ is None else {"cluster": self.clusters_.ravel()})

    def describe_task(self) -> str:
        return (
            f"Learned from {count(self.n_rows, 'row')} of {count(len(self.encoding.kinds), 'column')}, with no target."
        )

    def summary(self) -> Text:
        parts = [paragraph(self.describe_task()), self.estimator.describe(), *map(paragraph, self.notes)]
        return Text("\n\n".join([*parts, self.encoding.describe()]))

    def check_state(self) -> None:
        self.estimator.check_state()
        self.check_encoding(self.estimator.n_features_in_)
        if self.clusters_ is not None and self.clusters_.shape != self.estimator.hits_.shape:
            raise ValueError("the clusters do not fit the units")
