"""Plots of what a model has learned."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from shoal import explain
from shoal.common.errors import ParameterError
from shoal.common.parameters import named
from shoal.explain.gradients import with_column
from shoal.explain.subject import Subject
from shoal.plot.style import BLUE, COLOURS, GREY, MOST_POINTS, RED, axes, legend, line_style, text

_MOST_BARS = 20


def importance(
    model: Any, data: Any = None, y: Any = None, *, method: str = "permutation", ax: Axes | None = None, **settings: Any
) -> Axes:
    """`shoal.explain.importance` as bars, with the spread over a committee's members."""
    subject = Subject.of(model, data, y)
    return draw_importance(subject, explain.importance(subject, method=method, **settings), method, ax)


def draw_importance(subject: Subject, table: pd.DataFrame, method: str, ax: Axes | None) -> Axes:
    shown = table.iloc[:_MOST_BARS][::-1]
    ax, values = axes(ax, (5, max(3, 1 + 0.25 * len(shown)))), shown["importance"].to_numpy()
    spread = None if shown["spread"].isna().all() else shown["spread"].to_numpy()
    ax.barh(
        range(len(shown)),
        values,
        xerr=spread,
        color=[RED if value < 0 else BLUE for value in values],
        error_kw={"linewidth": 0.8},
    )
    ax.set_yticks(range(len(shown)), map(text, shown.index), fontsize=10 if len(shown) < 14 else 8)
    ax.axvline(0, color=GREY, linewidth=0.8)
    cost = ("log loss" if subject.fitted.has_probabilities else "error rate") if subject.task.probabilities else "RMSE"
    labels = {"permutation": f"Rise in {cost} when shuffled", "sensitivity": "Typical effect of a typical change"}
    title = "Importance" + (f" (first {_MOST_BARS} of {len(table)})" if len(table) > _MOST_BARS else "")
    ax.set(xlabel=labels.get(method, f"{method.capitalize()}'s measure"), title=title)
    return ax


def _answer_label(subject: Subject, output: Any) -> str:
    name = text(subject.captions[subject.output(output)], 22)
    return f"Probability of {name}" if subject.task.probabilities else name


def _label_column(ax: Axes, name: str, values: Any) -> None:
    ax.set_xlabel(text(name, 40))
    if values.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def profile(
    model: Any,
    column: Any,
    data: Any = None,
    y: Any = None,
    *,
    method: str = "partial",
    output: Any = None,
    ax: Axes | None = None,
    **settings: Any,
) -> Axes:
    """Partial dependence, or with method="lek" Lek's profiles, with their bands.

    A list of two columns gives contours, or a curve for each level. An ordinal model gets a curve for each class.
    """
    subject = Subject.of(model, data, y)
    if isinstance(column, list | tuple) and len(column) != 1:
        table = explain.partial_dependence(subject, column, output=output, **settings)
        return _draw_surface(subject, [subject.column(each) for each in column], table, output, axes(ax))
    column = column[0] if isinstance(column, list | tuple) else column
    if method == "partial":
        return draw_profile(
            subject, subject.column(column), profile_table(subject, column, output, **settings), output, ax
        )
    compute = named("method", method, {"partial": explain.partial_dependence, "lek": explain.lek_profile})
    table = compute(subject, column, output=output, **settings)  # type: ignore[operator]
    return draw_profile(subject, subject.column(column), table, output, ax)


def profile_table(subject: Subject, column: Any, output: Any, **settings: Any) -> pd.DataFrame:
    is_ordinal = subject.task.name == "ordinal" and output is None and len(subject.outputs) <= len(COLOURS)
    outputs = subject.outputs if is_ordinal else [output]
    return pd.concat([explain.partial_dependence(subject, column, output=each, **settings) for each in outputs])


def _draw_surface(subject: Subject, names: list[str], table: pd.DataFrame, output: Any, ax: Axes) -> Axes:
    columns = dict(zip(names, table.columns, strict=False))
    along, across = sorted(
        names, key=lambda name: -table[columns[name]].nunique() * (0.01 + subject.is_continuous(name))
    )
    if not (subject.is_continuous(across) and table[columns[across]].nunique() > 2):
        levels = table[columns[across]]
        table = table.assign(value=table[columns[along]], curve=subject.level_labels(across, levels))
        shown = table[levels.isin(levels.unique()[: len(COLOURS)])]
        return draw_profile(subject, along, shown.assign(curve=f"{text(across, 14)} = " + shown["curve"]), output, ax)
    x, y = (table[columns[name]].unique() for name in names)
    filled = ax.contourf(x, y, table["mean"].to_numpy().reshape(len(x), len(y)).T, levels=12, cmap="viridis")
    ax.figure.colorbar(filled, ax=ax, label=_answer_label(subject, output))
    rows, limits = subject.sample(400).frame, (ax.get_xlim(), ax.get_ylim())
    ax.scatter(
        rows[names[0]],
        rows[names[1]],
        s=np.clip(1000 / len(rows), 5, 30),
        color="white",
        edgecolors="black",
        linewidths=0.3,
    )
    ax.set(xlim=limits[0], ylim=limits[1], ylabel=text(names[1], 40))
    _label_column(ax, names[0], table[columns[names[0]]])
    return ax


def draw_profile(subject: Subject, name: str, table: pd.DataFrame, output: Any, ax: Axes | None) -> Axes:
    ax = axes(ax)
    lines: list[Any] = []
    key = next((key for key in ("curve", "quantile", "output") if key in table), None)
    curves = dict(list(table.groupby(key, sort=False))) if key else {0: table}
    for number, curve in enumerate(curves.values()):
        mean, lower, upper, style = *(curve[key].to_numpy() for key in ("mean", "lower", "upper")), line_style(number)
        if subject.is_continuous(name):
            lines += ax.plot(curve["value"].to_numpy(), mean, **style)
            ax.fill_between(curve["value"].to_numpy(), lower, upper, color=style["color"], alpha=0.18, linewidth=0)
            continue
        places, reach = np.arange(len(curve)), np.nan_to_num(np.abs([mean - lower, upper - mean]))
        lines.append(
            ax.errorbar(
                places + 0.15 * (number - (len(curves) - 1) / 2),
                mean,
                reach,
                fmt="osD^"[number % 4],
                color=style["color"],
            )
        )
        labels = [text(label, 14) for label in subject.level_labels(name, curve["value"])]
        slanted = sum(map(len, labels)) > 36
        ax.set_xticks(
            places,
            labels,
            rotation=40 * slanted,
            ha="right" if slanted else "center",
            fontsize=9 if len(labels) < 12 else 6,
        )
        ax.set_xlim(-0.6, len(labels) - 0.4)
    if len(curves) > 1 or key == "quantile":
        legend(ax, lines, [f"others at {each:.0%}" if key == "quantile" else text(each) for each in curves])
    _label_column(ax, name, table["value"])
    ax.set_ylabel("Probability" if key == "output" and len(curves) > 1 else _answer_label(subject, output))
    return ax


def generalized_weights(
    model: Any, column: str | int, data: Any = None, *, output: Any = None, ax: Axes | None = None
) -> Axes:
    """One column's generalized weight in each row. A level band means a linear effect; zero, none."""
    subject = Subject.of(model, data).sample(MOST_POINTS)
    name = subject.column(column)
    if not subject.is_continuous(name):
        raise ParameterError(f"{name!r} is a category, which has no derivative. Use profile.")
    ax, slopes = axes(ax), explain.generalized_weights(subject, output=output)[name]
    ax.scatter(subject.frame[name], slopes, s=12, color=BLUE, alpha=0.45, linewidths=0, rasterized=len(slopes) > 500)
    ax.axhline(0, color=GREY, linewidth=0.8)
    _label_column(ax, name, subject.frame[name])
    what = text(subject.captions[subject.output(output)], 22)
    ax.set(
        ylabel=f"Slope of the log-odds of\n{what}" if subject.task.probabilities else f"Slope of {what}",
        title="Generalized weights",
    )
    return ax


def centres(model: Any, data: Any = None, *, inputs: tuple[int, int] | None = None, ax: Axes | None = None) -> Axes:
    """A local network's centres along two of its inputs, over any rows. By default the first numeric two."""
    subject = Subject.of(model, data)
    numeric = [int(own[0]) for name, own in subject.columns.items() if subject.is_continuous(name) and len(own)]
    inputs = inputs or ((numeric[0], numeric[1]) if len(numeric) > 1 else (0, 1))
    if not (units := subject.predictor.units()) or not all(0 <= j < len(subject.input_names) for j in inputs):
        raise ParameterError("This needs a model with centres, and two of its inputs by number. Use profile.")
    ax, points = axes(ax), units[0][:MOST_POINTS, inputs]
    if subject.rows is not None:
        rows = subject.sample(MOST_POINTS).inputs[:, inputs]
        ax.scatter(rows[:, 0], rows[:, 1], s=6, color="#bbbbbb", linewidths=0, rasterized=True)
    owners, marks = np.zeros(len(points)) if units[1] is None else units[1][:MOST_POINTS], []
    for k in range(1 if units[1] is None else len(subject.outputs)):
        own, size = points[owners == k], 40 if len(points) < 100 else 10
        marks.append(
            ax.scatter(
                own[:, 0], own[:, 1], s=size, color=COLOURS[k % len(COLOURS)], marker="osD^v"[k % 5], rasterized=True
            )
        )
    if len(marks) > 1:
        legend(ax, marks[:10], [text(label, 20) for label in subject.outputs[:10]])
    ax.set(xlabel=text(subject.input_names[inputs[0]]), ylabel=text(subject.input_names[inputs[1]]), title="Centres")
    return ax


def regions(
    model: Any,
    data: Any = None,
    y: Any = None,
    *,
    columns: tuple[str | int, str | int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The predicted class over two numeric columns, with the others at their median or commonest value."""
    subject = Subject.of(model, data, y).sample(MOST_POINTS)
    numeric = [
        name for name in subject.columns if subject.is_continuous(name) and subject.frame[name].dtype.kind == "f"
    ]
    names = numeric[:2] if columns is None else [subject.column(name) for name in columns]
    if not subject.task.exclusive or len(set(names) & set(numeric)) != 2:
        raise ParameterError("Decision regions need a classifier and two numeric columns. Use profile.")
    ax, frame = axes(ax), subject.frame
    spans = [
        np.interp(np.linspace(-0.08, 1.08, 160), [-1, 2], [2 * v.min() - v.max(), 2 * v.max() - v.min()])
        for v in (frame[n] for n in names)
    ]
    grid = subject.typical_row(0.5).iloc[np.zeros(160 * 160, int)]
    for name, values in zip(names, np.meshgrid(*spans), strict=True):
        grid = with_column(grid, name, values.ravel())
    winner, size = subject.choose(subject.answers(subject.encode(grid))).reshape(160, 160), len(subject.outputs)
    colours = [COLOURS[k % len(COLOURS)] for k in range(size)]
    extent = spans[0][0], spans[0][-1], spans[1][0], spans[1][-1]
    ax.imshow(
        winner,
        ListedColormap(colours),
        vmin=-0.5,
        vmax=size - 0.5,
        extent=extent,
        origin="lower",
        aspect="auto",
        alpha=0.22,
        interpolation="nearest",
    )
    if subject.known is not None:
        rows = [frame.loc[subject.known[:, k] == 1, names].to_numpy().T for k in range(size)]
        marks = [
            ax.scatter(
                own[0], own[1], s=14, color=colours[k], marker="osD^v"[k % 5], linewidths=0, rasterized=len(frame) > 500
            )
            for k, own in enumerate(rows)
        ]
        legend(ax, marks[:10], [text(label, 20) for label in subject.outputs[:10]])
    ax.set(xlabel=text(names[0]), ylabel=text(names[1]), title="Decision regions")
    return ax
