"""The network diagram."""

import re
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from shoal.common.arrays import Array
from shoal.explain.subject import Subject
from shoal.plot.style import BLUE, GREY, RED, axes, legend, text

_MOST_UNITS, _MOST_LINES, _MOST_VALUES = 40, 400, 24
_BOWS = np.linspace(0.5, 1.6, 12)
_LABEL_PLACES = np.append(np.linspace(0.27, 0.85, 30), np.linspace(0.25, 0.1, 8))  # shares of a line's length


class _Canvas(NamedTuple):
    scale: Array  # points for one layer across, and for the full height
    centres: Array  # of the units
    radius: float  # of a unit, in points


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
    most, points = min(max(net.sizes), _MOST_UNITS), np.array(ax.bbox.size) * 72 / ax.figure.dpi
    area, font = min(900 if values else 300, (190 / most) ** 2 + 30), 10 if most <= 12 else 8
    area = min(area, (0.3 * points[0] / len(net.layers)) ** 2, (0.9 * points[1] / most) ** 2 + 30)
    radius = np.sqrt(area) / 2 + 1
    margin = len(net.layers) * radius / max(points[0] - 2 * radius, radius)
    centres = np.array([(number, y) for number, own in enumerate(heights) for y in own[np.isfinite(own)]])
    canvas = _Canvas(points / (len(net.layers) + 2 * margin, 1.04), centres, radius)
    _draw_edges(ax, np.array(sorted(edges)[-_MOST_LINES:]).reshape(-1, 6), values, canvas)
    for number, own in enumerate(heights):
        looks: dict[str, Any] = {"color": "white", "edgecolors": GREY, "zorder": 3, "clip_on": False}
        ax.scatter(np.full(len(own), number), own, s=area if number else area / 3, **looks)
        for bias, height in zip(plain[number - 1][0], own, strict=True) if values and number else ():
            size = float(np.clip(3 * radius / len(_written(bias)), 4.5, 7))
            ax.text(number, height, _written(bias), ha="center", va="center", fontsize=size, zorder=4)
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
    ax.set(xlim=(-margin, len(net.layers) + margin), ylim=(-0.02, 1.02), title=title)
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


def _written(number: float) -> str:
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{number:.3g}").replace("-", "−")


def _draw_edges(ax: Axes, edges: Array, values: bool, canvas: _Canvas) -> None:
    sizes, numbers, x0, y0, x1, y1 = edges.T[:, :, None]
    along, bow = np.linspace(0, 1, 40 if (x1 - x0 > 1).any() else 2), np.zeros(x0.shape)

    def points(at: Array) -> Array:
        return np.stack([x0 + (x1 - x0) * at, y0 + (y1 - y0) * at + bow * at * (1 - at)], axis=-1)

    # A connection that skips a layer bows outward, by the least that takes it clear of the units between.
    for k in np.flatnonzero(x1 - x0 > 1):
        passed = canvas.centres[(canvas.centres[:, 0] > x0[k]) & (canvas.centres[:, 0] < x1[k])]
        at, bows = (passed[:, 0] - x0[k]) / (x1[k] - x0[k]), _BOWS * (1 if y0[k] + y1[k] >= 1 else -1)
        gaps = np.abs(y0[k] + (y1[k] - y0[k]) * at + bows[:, None] * at * (1 - at) - passed[:, 1])
        bow[k] = bows[(gaps * canvas.scale[1]).min(axis=1).clip(0, 1.5 * canvas.radius).argmax()]

    strength, positive = (sizes / sizes.max(initial=1e-300))[:, 0], numbers[:, 0] > 0
    colours = to_rgba_array([BLUE, RED])[(~positive).astype(int)]
    colours[:, 3] = 0.6 + 0.4 * strength if len(edges) < 60 else 0.12 + 0.85 * strength
    widths = 0.5 + strength * (3.5 if len(edges) < 60 else 1.8)
    dashes = ["-" if up else "--" for up in positive]
    lines = LineCollection(list(points(along)), colors=colours, linewidths=widths, linestyles=dashes, clip_on=False)
    ax.add_collection(lines)
    if values:
        _write_weights(ax, points(_LABEL_PLACES)[::-1], numbers[::-1, 0], canvas)


def _write_weights(ax: Axes, places: Array, numbers: Array, canvas: _Canvas) -> None:
    """Each goes to the first of its `places` that is clear of the units and the labels so far, or else the clearest."""
    taken, reach = canvas.centres * canvas.scale, np.full(canvas.centres.shape, canvas.radius)
    for options, number in zip(places, numbers, strict=True):
        own = np.array([2.3 * len(_written(number)) + 2, 5])  # half the label's size
        clearance = (np.abs((options * canvas.scale)[:, None] - taken) / (reach + own)).max(axis=2).min(axis=1)
        x, y = best = options[clearance.clip(0, 1.25).argmax()]
        taken, reach = np.vstack([taken, best * canvas.scale]), np.vstack([reach, own])
        box = {"color": "white", "pad": 1}
        ax.text(x, y, _written(number), ha="center", va="center", fontsize=7, bbox=box, zorder=5)
