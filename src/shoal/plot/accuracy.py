"""Plots of how well a model does."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_curve

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.explain.subject import Subject
from shoal.plot.style import BLUE, GREY, MOST_POINTS, RED, axes, legend, line_style, text


class _Outcomes(NamedTuple):
    subject: Subject
    answers: Array
    truth: Array
    weights: Array
    source: str


def _outcomes(model: Any, data: Any, y: Any, *, classes: bool) -> _Outcomes:
    subject = Subject.of(model, data, y)
    if subject.task.probabilities != classes:
        offered = "confusion, roc, calibration or regions" if subject.task.probabilities else "predicted or residuals"
        raise ParameterError(f"This plot is for {'classes' if classes else 'numeric targets'}. Use {offered}.")
    seen = subject.table_model and subject.model.training
    if not (seen and subject.rows is seen.frame):
        weights = subject.weights * (subject.counts.sum() / subject.weights.sum())
        return _Outcomes(subject, subject.answers(subject.inputs), subject.truth, weights, "the given rows")
    if not (held := seen.out_of_fold):
        raise DataError("The model has no held-out predictions. Pass data with the target, or leave validate=True.")
    answers, truth = map(subject.in_own_units, (held.answers["model"], held.rows.targets))
    return _Outcomes(
        subject,
        answers,
        truth,
        held.rows.weights * (held.parts.counts.sum() / held.rows.weights.sum()),
        "held-out rows",
    )


def _scatter(ax: Axes, x: Array, y: Array) -> None:
    shown = np.random.default_rng(0).permutation(len(x))[:MOST_POINTS]
    ax.scatter(
        x[shown], y[shown], s=12, color=BLUE, alpha=0.7 if len(x) < 300 else 0.35, linewidths=0, rasterized=len(x) > 500
    )


def predicted(model: Any, data: Any = None, y: Any = None, *, output: Any = None, ax: Axes | None = None) -> Axes:
    """Predicted against actual values."""
    subject, answers, truth, _, source = _outcomes(model, data, y, classes=False)
    ax, k = axes(ax), subject.output(output)
    _scatter(ax, truth[:, k], answers[:, k])
    ax.axline((float(truth[:, k].mean()),) * 2, slope=1, color=GREY, linewidth=0.8)
    ax.set(xlabel=f"Actual {text(subject.outputs[k])}", ylabel="Predicted", title=f"Predictions for {source}")
    return ax


def residuals(model: Any, data: Any = None, y: Any = None, *, output: Any = None, ax: Axes | None = None) -> Axes:
    """Actual minus predicted, against predicted, with their running mean."""
    subject, answers, truth, weights, source = _outcomes(model, data, y, classes=False)
    ax, k = axes(ax), subject.output(output)
    errors = truth[:, k] - answers[:, k]
    _scatter(ax, answers[:, k], errors)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(*_binned(answers[:, k], errors, weights)[:2], color=RED)
    ax.set(xlabel=f"Predicted {text(subject.outputs[k])}", ylabel="Actual − predicted", title=f"Residuals of {source}")
    return ax


def _binned(x: Array, y: Array, weights: Array, events: float | None = None) -> tuple[Array, Array, Array]:
    """Mean x, mean y and the total weight, in up to ten bins along x of equal weight or equal expected `events`."""
    level = np.unique(x, return_inverse=True)[1]  # equal values share a bin
    mass = np.bincount(level, weights * (1 if events is None else x + 1e-12))
    n_bins = min(max(int(max(len(x), weights.sum()) / 25 if events is None else events / 12), 2), 10)
    bins = np.unique(((np.cumsum(mass) - mass / 2) / mass.sum() * n_bins).astype(int)[level], return_inverse=True)[1]
    totals = np.maximum(np.bincount(bins, weights), 1e-300)
    return np.bincount(bins, weights * x) / totals, np.bincount(bins, weights * y) / totals, totals


def confusion(model: Any, data: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Counts of each actual class by predicted class, shaded by their share of the row."""
    subject, answers, truth, weights, source = _outcomes(model, data, y, classes=True)
    if not subject.task.exclusive:
        raise ParameterError("A confusion matrix needs one class per row. Use roc or calibration.")
    ax, size = axes(ax), len(subject.outputs)
    counts = np.bincount(truth.argmax(axis=1) * size + subject.choose(answers), weights, size * size).reshape(
        size, size
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), value in np.ndenumerate(counts) if size <= 10 else ():
        ax.text(
            column,
            row,
            f"{value:,.0f}",
            ha="center",
            va="center",
            color="white" if shares[row, column] > 0.6 else "black",
            fontsize=10 if size < 6 else 7,
        )
    if size <= 40:
        labels, font = [text(label, 16) for label in subject.outputs], 9 if size < 15 else 6
        slanted = sum(map(len, labels)) > 28
        ax.set_xticks(range(size), labels, fontsize=font, rotation=40 * slanted, ha="right" if slanted else "center")
        ax.set_yticks(range(size), labels, fontsize=font)
    ax.set(xlabel="Predicted", ylabel="Actual", title=f"Classes of {source}")
    return ax


def _classes_to_show(outcomes: _Outcomes) -> list[int]:
    """Up to eight of the commonest that have both positive and negative rows."""
    rows = outcomes.weights @ outcomes.truth
    usable = [k for k in outcomes.subject.telling_outputs if np.ptp(outcomes.truth[:, k])]
    return sorted(sorted(usable, key=lambda k: -rows[k])[:8])


def roc(model: Any, data: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each class against the rest, with the area under its curve."""
    subject, answers, truth, weights, source = outcomes = _outcomes(model, data, y, classes=True)
    ax, lines, labels = axes(ax), [], []
    for number, k in enumerate(_classes_to_show(outcomes)):
        false, true, _ = roc_curve(truth[:, k], answers[:, k], sample_weight=weights)
        kept = np.unique(np.linspace(0, len(true) - 1, 500).astype(int))
        lines += ax.plot(false[kept], true[kept], **line_style(number))
        labels.append(f"{text(subject.captions[k], 20)} (AUC {auc(false, true):.3f})")
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    legend(ax, lines, labels, loc="lower right")
    ax.set(xlabel="False positive rate", ylabel="True positive rate", title=f"ROC on {source}")
    return ax


def precision_recall(model: Any, data: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """What share of the alarms are right, against what share of a class is found. A dot marks the model's choice."""
    subject, answers, truth, weights, source = outcomes = _outcomes(model, data, y, classes=True)
    ax, lines, labels = axes(ax), [], []
    for number, k in enumerate(_in_focus(outcomes) or _classes_to_show(outcomes)):
        precision, recall, _ = precision_recall_curve(truth[:, k], answers[:, k], sample_weight=weights)
        kept = np.unique(np.append(np.unique((500 * recall[:-1]).round(), return_index=True)[1], 0))
        lines += ax.plot(recall[kept], precision[kept], **line_style(number))
        area = average_precision_score(truth[:, k], answers[:, k], sample_weight=weights)
        labels.append(f"{text(subject.captions[k], 20)} (average precision {area:.3f})")
        ax.axhline(np.average(truth[:, k], weights=weights), color=GREY, linewidth=0.8)
        said = subject.choose(answers) == k if subject.task.exclusive else answers[:, k] > 0.5
        if found := weights @ (said * truth[:, k]):
            ax.plot(found / (weights @ truth[:, k]), found / (weights @ said), "o", color=RED)
    legend(ax, lines, labels, loc="upper right")
    ax.set(xlabel="Recall", ylabel="Precision", xlim=(-0.03, 1.03), ylim=(-0.03, 1.15), title=f"Precision on {source}")
    return ax


def _in_focus(outcomes: _Outcomes) -> list[int]:
    focus = getattr(outcomes.subject.task, "focus", None)
    return [] if focus is None or not np.ptp(outcomes.truth[:, focus]) else [focus]


def calibration(model: Any, data: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """How often a class occurs, against the probability it was given, with 95% intervals.

    For a rare class the axes are logarithmic, and each bin expects equally many of its rows.
    """
    subject, answers, truth, weights, source = outcomes = _outcomes(model, data, y, classes=True)
    rare = [k for k in _in_focus(outcomes) if np.average(truth[:, k], weights=weights) < 0.1]
    ax, shown, lines, least = axes(ax), rare or _classes_to_show(outcomes), [], 1.0
    for number, k in enumerate(shown):
        events = float(weights @ truth[:, k]) if rare else None
        said, seen, rows = _binned(answers[:, k], truth[:, k], weights, events)
        # Wilson's interval, which has a width where nothing was seen.
        middle, reach = (seen * rows + 2) / (rows + 4), 2 * np.sqrt((seen * (1 - seen)).clip(0) * rows + 1) / (rows + 4)
        error, least = np.array([seen - middle + reach, middle + reach - seen]).clip(0), max(said.min(), 1e-6) / 4
        lines.append(ax.errorbar(said, seen, error, marker="o", markersize=3, elinewidth=0.7, **line_style(number)))
    ax.plot([least * bool(rare), 1], [least * bool(rare), 1], color=GREY, linewidth=0.8)
    legend(ax, lines, [text(subject.captions[k], 20) for k in shown], loc="upper left")
    ax.set(xlabel="Predicted probability", ylabel="Observed share", title=f"Calibration on {source}")
    if rare:
        ax.set(xscale="log", yscale="log", xlim=(least, 1.2), ylim=(least, 1.2))
        for axis in ax.xaxis, ax.yaxis:
            axis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    else:
        ax.set_ylim(-0.03, 1.03)
    return ax
