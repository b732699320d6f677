"""Plots of how a model was trained."""

from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from sklearn.base import clone

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError, count
from shoal.common.parameters import at_most, seed_from
from shoal.common.registry import purpose_of
from shoal.core.rows import Rows
from shoal.explain.subject import Subject
from shoal.plot.style import BLUE, COLOURS, GREY, MOST_POINTS, RED, axes, legend, line_style, panels, text
from shoal.validation.problem import Problem

_CURVES = {"loss": "training", "validation_loss": "validation", "reward": "reward"}


class _Curve(Line2D):
    """A line that remembers its run, so that a later history on the same axes can restyle it."""

    run: int
    name: str
    kind: str
    is_named: bool


def history(model: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The loss after each step, with the validation loss if there is one. For an ensemble, its leading member's.

    To compare runs, give a list of models or a dict of them by name, or draw on the same `ax` again. Each gets a
    colour, and in the legend its `label` or else its trainer's name.
    """
    models: Any = [(None, each) for each in model] if isinstance(model, list | tuple) else [(label, model)]
    runs = [(name, *_logged(each)) for name, each in (model.items() if isinstance(model, Mapping) else models)]
    if not runs:
        raise ParameterError("There is no model to draw. Give at least one.")
    ax = axes(ax)
    for name, steps, own_name, _ in runs:
        run = len({curve.run for curve in _curves(ax)})
        for key in filter(_CURVES.__contains__, steps):
            curve = _Curve(np.arange(len(steps[key])), steps[key], marker="o" if len(steps[key]) < 3 else None)
            curve.run, curve.kind, curve.is_named = run, _CURVES[key], name is not None
            curve.name = text(own_name if name is None else name, 40)
            ax.add_line(curve)
        if "validation_loss" in steps:
            best = int(np.nanargmin(steps["validation_loss"]))
            ax.scatter(best, steps["validation_loss"][best], s=30, color="none", edgecolors="black", zorder=3)
    _style_curves(ax, curves := _curves(ax))
    title = "Training of the leading member" if runs[0][3] and not curves[-1].run else "Training"
    ax.set(xlabel="Step", ylabel="Mean reward" if curves[-1].kind == "reward" else "Mean loss", title=title)
    return ax


def _logged(model: Any) -> tuple[dict[str, Array], str, bool]:
    """The history, a name for it, and whether it is that of one among several members."""
    predictor = Subject.of(model).predictor if purpose_of(model) == "target" else None
    if not (steps := predictor.log.history if predictor else getattr(model.stored(), "history_", None)):
        raise ParameterError(
            f"This {predictor or type(model).__name__} was not trained in steps. Use predicted or confusion."
        )
    name = (predictor.log.trainer or str(predictor)) if predictor else type(model).__name__
    return steps, name, bool(predictor and len(predictor.shares) > 1)


def _curves(ax: Axes) -> list[_Curve]:
    return [line for line in ax.lines if isinstance(line, _Curve)]


def _style_curves(ax: Axes, curves: list[_Curve]) -> None:
    names, labels = list({curve.run: curve.name for curve in curves}.values()), []
    has_validation, is_alone = len(curves) > len(names), len(names) == 1 and not curves[0].is_named
    for number, curve in enumerate(curves):
        curve.set(**line_style(number if is_alone else curve.run))
        name = curve.name if names.count(curve.name) == 1 else f"{curve.name} ({curve.run + 1})"
        if has_validation:
            curve.set_linestyle("--" if curve.kind == "validation" else "-")
        labels.append(curve.kind if is_alone else f"{name}, {curve.kind}" if has_validation else name)
    if has_validation or not is_alone:
        legend(ax, list(curves), labels)
    values = [np.asarray(curve.get_ydata()) for curve in curves]
    every, lengths = np.concatenate(values), list(map(len, values))
    ax.set_yscale("log" if len(every) and np.nanmax(every) > 10 * np.nanmin(every) > 0 else "linear")
    if max(lengths) > 10 * min(lengths):  # or the short run would be a vertical line
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.xaxis.set_major_formatter(ScalarFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.autoscale_view()


def perceptron_steps(model: Any, X: Any, y: Any, *, most: int = 8) -> Array:
    """A new figure of a `Perceptron` learning two classes from two inputs, update by update. Returns its axes.

    The ringed row was a mistake, and moved the dashed line to the solid one. Of more than `most` updates, the first
    ones and the last are shown. The model gives the settings, and is not changed.
    """
    if not hasattr(model, "corrections"):
        raise ParameterError(f"This plot needs a Perceptron, not a {type(model).__name__}. Use regions.")
    most, fitted = (
        at_most("most", most, 48),
        clone(model).set_params(random_state=seed_from(model.random_state)).fit(X, y),
    )
    if (fitted.n_features_in_, len(fitted.classes_)) != (2, 2):
        raise DataError(
            f"The steps are drawn for two inputs and two classes, not {fitted.n_features_in_} and "
            f"{len(fitted.classes_)}. Choose two of each."
        )
    inputs, task = np.asarray(X, float), fitted.model_.task
    if len(inputs) > MOST_POINTS:
        raise DataError(f"The steps are drawn for up to {MOST_POINTS:,} rows, not {len(inputs):,}. Take a sample.")
    truth = task.truth(y, len(inputs))
    steps = enumerate(fitted.corrections(Problem(task, Rows(inputs, truth, np.ones(len(inputs))))), 1)
    shown = [*islice(steps, most - 1), *deque(steps, 1)]
    if not shown:
        raise DataError("The perceptron makes no update: its start weights are right already, or max_iter is 0.")
    grid, names = panels(len(shown), (2.6, 2.6), share=True), fitted.known_names or ["x0", "x1"]
    margin = 0.2 * np.where(np.ptp(inputs, axis=0) > 0, np.ptp(inputs, axis=0), 1)
    mesh = np.meshgrid(*np.linspace(inputs.min(axis=0) - margin, inputs.max(axis=0) + margin, 2).T)
    for ax, (number, (row, before, after)) in zip(grid, shown, strict=True):
        _boundary(ax, mesh, before, after)
        marks = [
            ax.scatter(*inputs[truth[:, k] == 1].T, s=20, color=COLOURS[k], marker="os"[k], linewidths=0)
            for k in range(2)
        ]
        ax.scatter(*inputs[row], s=150, color="none", edgecolors="black", zorder=3)
        ax.set_title(f"Update {number:,}: row {row}", fontsize="medium")
        ax.set(xlabel=text(names[0]), ylabel=text(names[1]) if ax.get_subplotspec().is_first_col() else "")
    keys = [*marks, Line2D([], [], color=GREY, linestyle="--"), Line2D([], [], color="black")]
    figure = grid[0].figure
    legend(figure, keys, [*map(text, fitted.classes_), "before", "after"], loc="outside lower center", ncols=4)
    outcome = "Separated" if fitted.separated_ else "Not separated"
    figure.suptitle(f"{outcome} after {count(fitted.n_updates_, 'update')}")
    return grid


def _boundary(ax: Axes, mesh: Any, before: Array, after: Array) -> None:
    """A plane's contours are exact from its values at the four corners."""
    old, new = (weights[0] + weights[1] * mesh[0] + weights[2] * mesh[1] for weights in (before, after))
    reach = 2 * np.abs(new).max() or 1
    ax.contourf(*mesh, new - 1e-12 * reach, [-reach, 0, reach], colors=[BLUE, RED], alpha=0.12)
    for net, colour, dashes in (old, GREY, "--"), (new, "black", "-"):
        if net.min() < 0 < net.max():
            ax.contour(*mesh, net, [0], colors=colour, linestyles=dashes, linewidths=1.2)
