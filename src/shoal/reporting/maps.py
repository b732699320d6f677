"""The report's sections for a model without a target."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from shoal import plot
from shoal.common.markup import box, element, figure, table
from shoal.core.distances import group_means
from shoal.plot.maps import MOST_PLANES
from shoal.tables.mapped import TableMap
from shoal.validation.summary import figure as number

_MOST_CLUSTERS = 12


def map_sections(model: TableMap) -> Iterator[str]:
    lines = [model.describe_task(), model.estimator.describe(), *model.notes]
    yield box("div", [element("p", line) for line in lines], "verdict")
    if not (som := model.estimator).has_grid:
        yield element("h2", "What it has learned")
        yield box("div", [figure(partial(plot.units, model), "Red is high and blue is low.", (10, 4.5))], "figures")
        return
    yield element("h2", "The map")
    figures = [
        figure(partial(plot.u_matrix, model), "The U-matrix. Clusters are light valleys between dark ridges."),
        figure(partial(plot.hits, model), "Blank units are the best match of no row."),
        figure(partial(plot.clusters, model), "Trust a border that follows a ridge of the U-matrix."),
    ]
    if som.is_labelled:
        figures.append(figure(partial(plot.labels, model), "The map never saw these classes. Pale units are mixed."))
    yield box("div", figures, "figures")
    assert model.clusters_ is not None
    codes, units = model.clusters_.ravel(), som.profiles()
    means, sizes = (part[:_MOST_CLUSTERS] for part in group_means(codes, units, som.hits_.ravel(), codes.max() + 1))
    yield element("h2", "The clusters")
    yield element("p", "Means of the units' weights, which lie a little nearer the centre than the rows' own means.")
    rows = [["", *(f"Cluster {k}" for k in range(len(sizes)))], ["Rows", *(f"{size:,.0f}" for size in sizes)]]
    for name, own in zip(model.input_names[:100], means.T, strict=False):
        rows.append([name, *(_mean(value, model.encoding.kinds.get(name), "=" in name) for value in own)])
    yield table(rows, "<" + ">" * len(sizes))
    yield element("h2", "The inputs over the map")
    limit = f" The first {MOST_PLANES} are shown." if units.shape[1] > MOST_PLANES else ""
    yield element("p", f"Inputs whose component planes look alike are correlated.{limit}")
    planes = [
        figure(partial(plot.component_plane, model, j), name) for j, name in enumerate(model.input_names[:MOST_PLANES])
    ]
    yield box("div", planes, "figures")


def _mean(value: float, kind: str | None, is_level: bool) -> str:
    if kind == "date":
        return str(np.datetime64(round(value), "D"))
    return f"{value:z.0%}" if kind == "boolean" or (is_level and not kind) else number("", value)
