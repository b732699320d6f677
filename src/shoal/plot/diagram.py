"""The network diagram."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from shoal.common.arrays import Array
from shoal.explain.subject import Subject
from shoal.plot.style import BLUE, GREY, RED, axes, legend, text

_MOST_UNITS, _MOST_LINES, _MOST_VALUES = 40, 400, 24


def _parts(subject: Subject, member: int) -> tuple[Any, list[Array], list[Array], str]:
    """The network, its weights on scaled data and in the data's units, and a title."""
    one, n_members = subject.predictor.member(member), len(subject.shares)
    title = str(one) if n_members == 1 else f"Member {member} of {n_members}: {one}"
    return *subject.layers("The diagram", member), title


def diagram_size(model: Any, member: int = 0) -> tuple[float, float]:
    sizes = _parts(Subject.of(model), member)[0].sizes
    return min(3 + 1.7 * len(sizes), 12), max(4, 1.2 + 0.2 * min(max(sizes), _MOST_UNITS))


def network(model: Any, *, member: int = 0, values: bool | None = None, ax: Axes | None = None) -> Axes:
    """Units and weights: solid blue if positive, dashed red if negative, thicker if larger on standardized inputs.

    With `values` (by default, up to 24 weights) each weight is written on its line and each bias in its unit, in
    the data's units. A large network shows its 400 strongest weights, and each layer's 40 strongest units.
    """
    subject = Subject.of(model)
    (net, scaled, plain, title), ax = _parts(subject, member), axes(ax, diagram_size(subject, member))
    blocks = [
        (source, number, scaled[number - 1][own], plain[number - 1][own])
        for number, layer in enumerate(net.layers, 1)
        for source, own in layer.sources
    ]
    heights = [_heights(number, size, blocks) for number, size in enumerate(net.sizes)]
    edges = []
    for source, target, sizes, numbers in blocks:
        drawn = (sizes != 0) & np.isfinite(heights[source][:, None] + heights[target])
        edges += [
            (abs(sizes[i, j]), numbers[i, j], source, heights[source][i], target, heights[target][j])
            for i, j in np.argwhere(drawn)
        ]
    hidden_part = len(edges) > _MOST_LINES or max(net.sizes) > _MOST_UNITS
    values = len(edges) <= _MOST_VALUES if values is None else values
    _draw_edges(ax, np.array(sorted(edges)[-_MOST_LINES:]).reshape(-1, 6), values)
    most = min(max(net.sizes), _MOST_UNITS)
    area, font = min(900 if values else 300, (190 / most) ** 2 + 30), 10 if most <= 12 else 8
    for number, own in enumerate(heights):
        ax.scatter(
            np.full(len(own), number), own, s=area if number else area / 3, color="white", edgecolors=GREY, zorder=3
        )
        for bias, height in zip(plain[number - 1][0], own, strict=True) if values and number else ():
            ax.text(number, height, f"{bias:.3g}", ha="center", va="center", fontsize=7, zorder=4)
    names = subject.unit_names(net, member)
    for number, side, reach in (0, -1, area / 3), (len(net.layers), 1, area):
        for name, height in zip(names[number], heights[number], strict=True):
            if np.isfinite(height):
                offset = side * (np.sqrt(reach) / 2 + 4), 0
                ax.annotate(
                    text(name),
                    (number, height),
                    offset,
                    textcoords="offset points",
                    ha="left" if side > 0 else "right",
                    va="center",
                    fontsize=font,
                )
    keys = [Line2D([], [], color=BLUE), Line2D([], [], color=RED, linestyle="--")]
    legend(ax, keys, ["positive", "negative"], loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=2)
    title = f"{title}\n(strongest units and weights only)" if hidden_part else title
    ax.set(xlim=(-0.1, len(net.layers) + 0.1), ylim=(-0.02, 1.02), title=title)
    ax.set_axis_off()
    return ax


def _heights(number: int, size: int, blocks: list[tuple[int, int, Array, Array]]) -> Array:
    """NaN for the units that there is no room for."""
    strength = np.zeros(size)
    for source, target, sizes, _ in blocks:
        if number in (source, target):
            strength += np.abs(sizes).sum(axis=int(number == source))
    shown, heights = np.sort(np.argsort(-strength, kind="stable")[:_MOST_UNITS]), np.full(size, np.nan)
    heights[shown] = 1 - (np.arange(len(shown)) + 0.5) / len(shown)
    return heights


def _draw_edges(ax: Axes, edges: Array, values: bool) -> None:
    sizes, numbers, x0, y0, x1, y1 = edges.T[:, :, None]
    # A connection that skips a layer bows, so as not to run through the units between.
    along, bow = np.linspace(0, 1, 15 if (x1 - x0 > 1).any() else 2), np.where(y0 + y1 >= 1, 0.7, -0.7) * (x1 - x0 > 1)

    def points(at: Array) -> Array:
        return np.stack([x0 + (x1 - x0) * at, y0 + (y1 - y0) * at + bow * at * (1 - at)], axis=-1)

    strength, positive = (sizes / sizes.max(initial=1e-300))[:, 0], numbers[:, 0] > 0
    colours = to_rgba_array([BLUE, RED])[(~positive).astype(int)]
    colours[:, 3] = 0.6 + 0.4 * strength if len(edges) < 60 else 0.12 + 0.85 * strength
    widths = 0.5 + strength * (3.5 if len(edges) < 60 else 1.8)
    dashes = ["-" if up else "--" for up in positive]
    ax.add_collection(LineCollection(list(points(along)), colors=colours, linewidths=widths, linestyles=dashes))
    taken = np.full((1, 2), 9.0)
    for options, number in (
        zip(points(np.linspace(0.17, 0.75, 30))[::-1], numbers[::-1, 0], strict=True) if values else ()
    ):
        # Each label goes where its line is farthest from the labels so far, measured in label sizes.
        x, y = options[(np.abs(options[:, None] - taken) / (0.2, 0.04)).max(axis=2).min(axis=1).clip(0, 1.5).argmax()]
        taken = np.vstack([taken, (x, y)])
        ax.text(x, y, f"{number:.3g}", ha="center", va="center", fontsize=7, bbox={"color": "white", "pad": 0.8})
