"""The splines of a Kolmogorov-Arnold network."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from shoal.common.arrays import Array
from shoal.explain.formulas import node_names, splines_of
from shoal.explain.subject import Subject
from shoal.plot.style import GREY, axes, legend, line_style, text

_COLUMNS, _MOST_PANELS, _MOST_CURVES = 4, 12, 8
_PANEL, _HEADING = (2.3, 1.9), 0.55  # inches


def edges_size(model: Any, member: int = 0) -> tuple[float, float]:
    net = splines_of(Subject.of(model), member, "This plot")
    shown = [min(int(live.any(axis=1).sum()), _MOST_PANELS) for live in net.live_edges()]
    height = sum(_HEADING + _PANEL[1] * -(-n // _COLUMNS) for n in shown)
    return _PANEL[0] * min(max(*shown, 2), _COLUMNS), height + 0.4


def edges(model: Any, *, member: int = 0, ax: Axes | None = None) -> Axes:
    """A panel for each node, with the edges that leave it, over the values it took in training.

    Inputs and predictions are in the data's units, and the ticks along the foot are knots. A layer's panels share
    their vertical scale, so a weak edge looks flat, and each curve is centred on zero. A large layer shows its 12
    strongest nodes, and the edges into its first 8 units.
    """
    subject = Subject.of(model)
    net, size = splines_of(subject, member, "This plot"), edges_size(subject, member)
    network, ax = net.network, axes(ax, size)
    names, n_columns, top = node_names(subject, network.sizes), round(size[0] / _PANEL[0]), size[1] - 0.4
    ax.set(xlim=(0, size[0]), ylim=(0, top))
    ax.set_axis_off()
    several = len(subject.shares) > 1
    ax.set_title(f"Member {member} of {len(subject.shares)}: {net}" if several else str(net))
    for k, (layer, live) in enumerate(zip(net.edges(), net.live_edges(), strict=True)):
        curves = {}
        for node in np.flatnonzero(live.any(axis=1)):
            (low, high), breaks = net.ranges[k][node], layer.edges[node].breaks
            breaks = breaks[(low < breaks) & (breaks < high)]
            x = np.interp(np.linspace(0, len(breaks) + 1, 241), np.arange(len(breaks) + 2), [low, *breaks, high])
            heights = layer.edges[node](x)
            curves[node] = x, heights - heights.mean(axis=0), breaks
        shown = sorted(sorted(curves, key=lambda node: -curves[node][1].std())[:_MOST_PANELS])
        units = np.flatnonzero(live.any(axis=0))[:_MOST_CURVES]
        heading = ax.inset_axes((0, top - _HEADING, size[0], _HEADING), transform=ax.transData)
        _draw_heading(heading, {unit: names[k + 1][unit] for unit in units}, len(curves) - len(shown))
        top, first = top - _HEADING, None
        for place, node in enumerate(shown):
            row, column = divmod(place, n_columns)
            corner = column * _PANEL[0] + 0.55, top - (row + 1) * _PANEL[1] + 0.5
            panel = ax.inset_axes((*corner, _PANEL[0] - 0.65, _PANEL[1] - 0.55), transform=ax.transData, sharey=first)
            first = first or panel
            _draw_node(axes(panel), names[k][node], *curves[node], units[live[node, units]])
        top -= _PANEL[1] * -(-len(shown) // n_columns)
    return ax


def _draw_heading(ax: Axes, units: dict[int, str], n_left_out: int) -> None:
    ax.set_axis_off()
    if not units:
        ax.text(0.5, 0.5, "No edges are left in this layer.", ha="center", va="center", color=GREY)
        return
    title = f"Edges into ({n_left_out} weaker nodes are left out)" if n_left_out else "Edges into"
    handles, labels = [Line2D([], [], **line_style(unit)) for unit in units], [text(name) for name in units.values()]
    legend(ax, handles, labels, loc="center", ncols=len(units), title=title, title_fontsize="small", columnspacing=1)


def _draw_node(ax: Axes, name: str, x: Array, heights: Array, breaks: Array, units: Array) -> None:
    for unit in units:
        ax.plot(x, heights[:, unit], linewidth=1.3, **line_style(unit))
    ax.plot(breaks, np.zeros(len(breaks)), "|", color=GREY, markersize=9, transform=ax.get_xaxis_transform())
    ax.set_xlabel(text(name, 24), fontsize="small", labelpad=2)
    ax.tick_params(labelsize="x-small", length=2)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
