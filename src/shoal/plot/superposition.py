"""Plots of the constructions in `shoal.superposition`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.common.registry import purpose_of
from shoal.plot.style import BLUE, GREY, MOST_POINTS, RED, axes, legend, line_style, text
from shoal.superposition.domain import Box, lattice
from shoal.superposition.inner import koppen_psi
from shoal.superposition.network import Approximation
from shoal.superposition.outer import checked_place

_MOST_EDGES = 40


def inner_function(*functions: Callable[[Array], Array], between: Any = (0, 1), ax: Axes | None = None) -> Axes:
    """Inner functions ψ, such as `koppen_psi` (the default) and `sprecher_psi`. Narrow `between` to zoom in."""
    x = Box([between]).place(np.linspace(0, 1, 10_001))
    functions, ax = functions or (koppen_psi,), axes(ax)
    lines = [ax.plot(x, psi(x), linewidth=1.2, **line_style(number))[0] for number, psi in enumerate(functions)]
    legend(ax, lines, [text(getattr(getattr(psi, "func", psi), "__name__", "ψ")) for psi in functions])
    ax.ticklabel_format(useOffset=False)
    ax.locator_params(axis="x", nbins=5)
    ax.set(xlabel="x", ylabel="ψ(x)")
    return ax


def _checked(network: Any) -> Approximation:
    if purpose_of(network) != "approximation":
        raise ParameterError(f"This needs a network from shoal.superposition, not {type(network).__name__}.")
    return network


def approximation_error(network: Any, *, output: int = 0, ax: Axes | None = None) -> Axes:
    """The network minus f, over the first two variables, with any others at the middle of their range."""
    target = _checked(network).target
    output, shown, box = checked_place("output", output, target.n_outputs), min(target.n, 2), target.box
    side = MOST_POINTS + 3 if shown == 1 else 31 if network.exact else 199  # primes, out of step with any towns
    unit = lattice([(np.arange(side) + 0.382) / side] * shown + [np.array([0.5])] * (target.n - shown))
    errors = network(box.place(unit)).reshape(len(unit), -1)[:, output] - target(unit)[:, output]
    ax = axes(ax)
    ax.set_title(f"Largest error found: {network.error:.2g}")
    if shown == 1:
        ax.plot(box.place(unit), errors, color=BLUE, linewidth=1)
        ax.set(xlabel="x", ylabel="Network − f")
        return ax
    most, extent = np.abs(errors).max() or 1, (box.low[0], box.high[0], box.low[1], box.high[1])
    image = ax.imshow(
        errors.reshape(side, side).T,
        colormaps["RdBu_r"].resampled(15),
        aspect="auto",
        interpolation="nearest",
        vmin=-most,
        vmax=most,
        origin="lower",
        extent=extent,
    )
    ax.figure.colorbar(image, ax=ax, label="Network − f")
    ax.set(xlabel="x₁", ylabel="x₂")
    return ax


def convergence(network: Any, *, ax: Axes | None = None) -> Axes:
    """The measured errors of the networks that were tried on the way to `tol`."""
    sizes, errors, rms = zip(*_checked(network).history, strict=True)
    ax, by_round = axes(ax), network.in_rounds  # the sizes of rounds can be beyond any float
    x = np.arange(1, len(sizes) + 1) if by_round else sizes
    lines, labels = ax.plot(x, errors, "o-", color=BLUE) + ax.plot(x, rms, "s--", color=RED), ["largest", "rms"]
    if network.tol:
        lines, labels = [*lines, ax.axhline(network.tol, color=GREY, linestyle=":")], [*labels, "tol"]
    legend(ax, lines, labels)
    ax.set(ylabel="Measured error", yscale="log" if min(rms) > 0 else "linear")
    ax.set(**{"xlabel": "Attempt", "xticks": x} if by_round else {"xlabel": "Size", "xscale": "log"})
    return ax


def hecht_nielsen(network: Any, *, ax: Axes | None = None) -> Axes:
    """A superposition as a graph with a curve on each edge: the inner functions in blue, and in red the first round
    of the outer functions. Each curve is scaled to its frame."""
    if not _checked(network).has_curves:
        raise ParameterError(
            "Only a true superposition has a curve on each edge. Build one with method='hecht_nielsen', or draw "
            "shoal.plot.network(network.to_mlp())."
        )
    n, families, outputs = network.target.n, network.hidden[0], network.target.n_outputs
    if families * max(n, outputs) > _MOST_EDGES:
        raise ParameterError(f"A layer has {families * max(n, outputs)} edges; at most {_MOST_EDGES} can be drawn.")
    ax = axes(ax, (min(16, max(8, 0.85 * families * max(n, outputs))), 5))
    inputs, units, ends = ((np.arange(size) + 0.5) / size for size in (n, families, outputs))
    for q, unit in enumerate(units):
        for p, start in enumerate(inputs):
            middle = (q + (p + 0.5) / n) / families
            _edge(ax, [start, middle, unit], (0, 0.19, 0.35, 0.46), 0.8 / (n * families), network.inner_curve(p, q))
        for k, end in enumerate(ends):
            middle, width = (q + (k + 0.5) / outputs) / families, 0.85 / (outputs * families)
            _edge(ax, [unit, middle, end], (0.46, 0.57, 0.81, 1), width, network.outer_curve(q, k), RED)
    labels = [f"$x_{{{p + 1}}}$" for p in range(n)], ["+"] * families, [f"$f_{{{k + 1}}}$" for k in range(outputs)]
    for places, height, names in zip((inputs, units, ends), (0, 0.46, 1), labels, strict=True):
        ax.scatter(places, np.full(len(places), height), 420, "white", edgecolors=GREY, zorder=3)
        for place, name in zip(places, ["$f$"] if names == ["$f_{1}$"] else names, strict=True):
            ax.text(place, height, name, ha="center", va="center", zorder=4)
    ax.set(xlim=(0, 1), ylim=(-0.06, 1.06), title="Inner functions (blue) and the first round of the outer ones (red)")
    ax.set_axis_off()
    return ax


def _edge(
    ax: Axes, x: list[float], heights: tuple[float, ...], width: float, curve: tuple[Array, Array], colour: str = BLUE
) -> None:
    """A line from x[0] to x[2], through a frame at x[1] that holds the curve."""
    start, bottom, top, end = heights
    ax.plot([x[0], x[1], np.nan, x[1], x[2]], [start, bottom, np.nan, top, end], color=GREY, linewidth=0.7)
    ax.add_patch(Rectangle((x[1] - width / 2, bottom), width, top - bottom, fill=False, color=GREY, linewidth=0.7))
    across, up = ((values - values.min()) / (np.ptp(values) or 1) for values in _thinned(*curve))
    thickness = 0.5 if colour == RED else 1.1
    ax.plot(x[1] + 0.9 * width * (across - 0.5), bottom + (top - bottom) * (0.06 + 0.88 * up), colour, lw=thickness)


def _thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """The lowest and highest value in each narrow strip, which draws the same as all the breakpoints."""
    if len(x) <= MOST_POINTS:
        return x, y
    firsts = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], MOST_POINTS, endpoint=False)))
    lasts = np.append(firsts[1:], len(x)) - 1
    heights = np.column_stack([y[firsts], np.minimum.reduceat(y, firsts), np.maximum.reduceat(y, firsts), y[lasts]])
    return x[np.column_stack([firsts, firsts, lasts, lasts])].ravel(), heights.ravel()
