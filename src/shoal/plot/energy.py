"""Plots of networks that settle. A row of pictures is drawn side by side on one pair of axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import at_most, flag
from shoal.common.registry import purpose_of
from shoal.energy.checks import numbers
from shoal.energy.hopfield import Recall
from shoal.energy.tsp import Tours
from shoal.plot.style import BLUE, COLOURS, GREY, RED, axes, legend, text

_MOST_PICTURES, _MOST_LINES = 8, 64


def _expect(result: Any, purpose: str, source: str) -> None:
    if purpose_of(result) != purpose:
        raise ParameterError(f"This plot takes the result of {source}, not a {type(result).__name__}.")


def recall(result: Recall, *, cue: int = 0, ax: Axes | None = None) -> Axes:
    """One cue of `Hopfield.recall`, step by step. On is black, and unknown is grey."""
    _expect(result, "recall", "Hopfield.recall")
    parts: list[Any] = [result.path, result.energy, result.outcome, result.address, result.steps]
    if result.energy.ndim > 1:
        parts = [part[at_most("cue", cue, len(result.energy) - 1, least=0)] for part in parts]
    path, energies, outcome, address, steps = parts
    shown = np.unique(np.geomspace(1, steps + 1, _MOST_PICTURES).round().astype(int)) - 1
    shown = shown if steps >= _MOST_PICTURES else np.arange(steps + 1)
    labels = [f"{f'Step {step}' if step else 'Cue'}\nE = {energies[step]:.4g}" for step in shown]
    ax = _side_by_side([(_as_picture(path[step]), -1, 1) for step in shown], labels, ax)
    titles = {"stored": f"Reached pattern {address}", "spurious": "A spurious state", "cycle": "A cycle"}
    ax.set_title(titles.get(outcome, "Not settled"))
    return ax


def _as_picture(pattern: Array) -> Array:
    """A pattern that is no image is folded into a square."""
    if pattern.ndim > 1:
        return pattern.reshape(len(pattern), -1)
    width = int(np.ceil(pattern.size**0.5))
    return np.append(pattern, np.full(-pattern.size % width, np.nan)).reshape(-1, width)


def energy(result: Any, *, ax: Axes | None = None) -> Axes:
    """The energy on the way down, for up to 64 cues of `Hopfield.recall` or replicas of a solver.

    A recall with asynchronous dynamics has a point for each flip of a unit, and any other for each step.
    """
    ax, solved = axes(ax), purpose_of(result) == "solution"
    _expect(result, "solution" if solved else "recall", "Hopfield.recall, solve_ising, solve_qubo or solve_maxcut")
    traces = np.atleast_2d(result.trace if solved else result.energy)
    steps = result.sweeps if solved else np.arange(traces.shape[1])
    if len(steps) > 20 and solved:  # the fall from a random start would dwarf the annealing
        steps, traces = steps[1:], traces[:, 1:]
    style = {"alpha": 0.25, "linewidth": 0.8} if len(traces) > 8 else {"marker": "."}
    curves = [(steps, trace) for trace in traces[:_MOST_LINES]]
    if by_flip := bool(not solved and result.replay):
        curves = [(np.arange(len(own)), own) for own in map(result.energy_by_flip, range(len(curves)))]
    lines = [ax.plot(*curve, color=BLUE, **style)[0] for curve in curves]
    if not solved and 1 < len(lines) <= len(COLOURS):
        for line, colour in zip(lines, COLOURS, strict=False):
            line.set_color(colour)
        legend(ax, lines, [f"cue {k}" for k in range(len(lines))])
    if len(lines) < len(traces):
        ax.set_title(f"The first {len(lines)} of {len(traces):,} {'replicas' if solved else 'cues'}")
    if solved:
        best = ax.plot(steps, traces[traces[:, -1].argmin()], color=RED, linewidth=1.2)
        legend(ax, [lines[0], *best], ["replicas", f"the best, which ends at {result.energy:.6g}"])
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set(xlabel="Sweep" if solved else "Flip" if by_flip else "Step", ylabel="Energy")
    return ax


def tour(result: Tours, coordinates: Any = None, *, polished: bool = False, ax: Axes | None = None) -> Axes:
    """The tour from `solve_tsp`. Give the cities' `coordinates` if it was solved from distances."""
    _expect(result, "tour", "solve_tsp")
    if coordinates is None and result.coordinates is None:
        raise ParameterError("This tour was found from distances alone. Give the cities' coordinates too.")
    points = numbers(result.coordinates if coordinates is None else coordinates, "coordinates")
    if points.shape not in [(len(result.tour), 2), (len(result.tour), 3)]:
        raise DataError(f"coordinates has shape {points.shape}. Give x and y for each of {len(result.tour):,} cities.")
    order, length = (
        (result.polished_tour, result.polished_length) if flag("polished", polished) else (result.tour, result.length)
    )
    ax = axes(ax, (5, 4.5))
    ax.plot(*points[np.append(order, order[0]), :2].T, "o-", color=BLUE, linewidth=1, markersize=3.5)
    ax.plot(*points[0, :2], "s", color=RED)
    ax.set_aspect("equal", "datalim")
    ax.set_title(f"{'Polished' if polished else 'The network’s'} tour: length {length:.6g}")
    return ax


def before_after(*images: Any, labels: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """An image and what became of it, with any stages between. High values are black."""
    pictures = [numbers(image, f"Image {k + 1}", gaps=True) for k, image in enumerate(images)]
    if len(pictures) < 2 or any(picture.ndim != 2 for picture in pictures):
        raise DataError("Give two or more images, each of rows × columns.")
    if labels is None:
        labels = ["Before", *(f"Stage {k}" for k in range(1, len(pictures) - 1)), "After"]
    if len(labels) != len(pictures):
        raise ParameterError(f"There are {len(pictures)} images but {len(labels)} labels. Give one for each.")
    ranges = [(np.nanmin(picture, initial=0), np.nanmax(picture, initial=1)) for picture in pictures]
    shaded = [
        (picture, min(low, -1) if low < -0.1 else 0, high)
        for picture, (low, high) in zip(pictures, ranges, strict=True)
    ]
    return _side_by_side(shaded, [text(label) for label in labels], ax)


def _side_by_side(pictures: list[tuple[Array, float, float]], labels: list[str], ax: Axes | None) -> Axes:
    """Each picture comes with the values that are white and black."""
    from matplotlib import colormaps
    from matplotlib.patches import Rectangle

    height, width = pictures[0][0].shape
    height, lefts = float(np.clip(height / width, 0.2, 2)), 1.08 * np.arange(len(pictures))
    inches = min(2.6, 11 / len(pictures))
    ax = axes(ax, (inches * len(pictures) + 0.2, inches * height + 0.8))
    shades = colormaps["gray_r"].with_extremes(bad="#cfe3f0")
    for left, (picture, low, high) in zip(lefts, pictures, strict=True):
        ax.imshow(picture, shades, vmin=low, vmax=high, extent=(left, left + 1, height, 0))
        ax.add_patch(Rectangle((left, 0), 1, height, fill=False, edgecolor=GREY, clip_on=False))
    ax.set(xlim=(0, lefts[-1] + 1), ylim=(height, 0), yticks=[], frame_on=False)
    ax.set_xticks(lefts + 0.5, labels)
    ax.tick_params(length=0)
    return ax
