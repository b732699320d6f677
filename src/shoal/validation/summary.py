"""A fitted model and its scores in plain words."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from shoal.common.errors import count
from shoal.common.text import paragraph
from shoal.ensemble.committee import Committee
from shoal.tasks.scores import HeldOut, Scores
from shoal.training.evidence import Evidence
from shoal.training.loop import STOP_WORDS, StopReason

SCORE_NAMES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
    "log_loss": "Log loss",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "coverage": "95% interval coverage",
}
_DECIDING = {"rmse": "error", "log_loss": "log loss", "accuracy": "error rate"}


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """`align` has a < or > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)) for row in rows
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def score_table(columns: dict[str, Scores], labels: Sequence[str], *, exclusive: bool) -> str:
    return table(score_rows(columns, labels, exclusive=exclusive), "<" + ">" * len(columns))


def score_rows(columns: dict[str, Scores], labels: Sequence[str], *, exclusive: bool) -> list[list[str]]:
    """One column per predictor. `labels` names the entries of scores that are lists."""
    rows = [["", *columns]]
    for key, first in next(iter(columns.values())).items():
        name = SCORE_NAMES.get(key, key.capitalize().replace("_", " "))
        if key == "auc":
            name += f" (positive: {labels[1]})" if exclusive and len(labels) == 2 else " (mean over classes)"
        values = [scores[key] for scores in columns.values()]
        if isinstance(first, list):
            rows += [
                [f"{name} of {label}", *(figure(key, each[i]) for each in values)] for i, label in enumerate(labels)
            ]
        else:
            rows.append([name, *(figure(key, value) for value in values)])
    return rows


def figure(key: str, value: float | None) -> str:
    if value is None or np.isnan(value):
        return "-"
    if key in ("accuracy", "recall", "coverage"):
        return f"{value:.1%}"
    if key in ("r2", "auc") and abs(value) < 1000:
        return f"{value:z.{4 if 0.99 < value < 1 else 3}f}"
    return f"{value:,.0f}" if 1000 <= value < 1e12 else f"{value:#.4g}"


def describe_held_out(held_out: HeldOut | None, labels: Sequence[str], *, exclusive: bool) -> str:
    if held_out is None:
        return "No held-out score. Judge the model on rows that it has not seen."
    columns = {"Model": held_out.model, "Linear": held_out.linear, "Constant": held_out.constant}
    how = f"Scored on {count(held_out.n_rows, 'row')}, each predicted without being trained on: {held_out.method}."
    return "\n".join(
        ["Held-out score", score_table(columns, labels, exclusive=exclusive), paragraph(f"{verdict(held_out)} {how}")]
    )


def verdict(held_out: HeldOut) -> str:
    key, name = next(pair for pair in _DECIDING.items() if pair[0] in held_out.model)
    model, linear, constant = (
        np.abs(np.array(scores[key], float) - (key == "accuracy")) + 1e-300
        for scores in (held_out.model, held_out.linear, held_out.constant)
    )
    over_constant, over_linear = 1 - np.mean(model / constant), 1 - np.mean(model / linear)
    if not over_constant > max(0.01, 2 / held_out.n_rows):
        return "The model is no better than a constant."
    if over_linear < -0.02:
        return f"The model beats a constant, but a linear model does better: its {name} is lower."
    if over_linear < 0.02:
        return "The model beats a constant, and is about as good as a linear model."
    return f"The model's {name} is {min(over_linear, 0.99):.0%} below a linear model's."


def describe_committee(
    committee: Committee,
    n_iter: int,
    stop_reason: str,
    evidence: Evidence | None,
    sizes: Scores | None,
) -> str:
    team, n_members = committee.teams[0], len(committee.shares)
    if stop_reason == StopReason.GIVEN:
        return f"One network, {team.label}, with {count(team.trained.sum(), 'weight')} that were given, not trained."
    if n_members == 1:
        lines = [
            f"One network, {team.label}, with {count(team.trained.sum(), 'weight')} "
            f"and {committee.loss} loss. "
            f"{team.trainer} stopped after {count(n_iter, 'step')}: {STOP_WORDS[stop_reason]}."
        ]
        if sizes:
            judge = "the evidence" if "log_evidence" in sizes else "validation rows"
            lines.append(f"Its size was chosen by {judge}, among {count(len(sizes['n_weights']), 'size')}.")
        if evidence:
            lines.append(_describe_evidence(evidence))
        return paragraph(" ".join(lines))
    rows = [["Share", "Networks", "Shape", "Trainer"]]
    rows += [[f"{t.share:.0%}", str(len(t.weights)), t.label, t.trainer or "-"] for t in committee.teams]
    reasons = Counter(reason for t in committee.teams if t.trainer for reason in t.stop_reasons)
    stops = [f"in {count(times, 'network')} because {STOP_WORDS[reason]}" for reason, times in reasons.most_common()]
    lines = [f"A committee of {n_members} networks with {committee.loss} loss", table(rows, ">><<")]
    if stop_reason == StopReason.INTERRUPTED:
        lines.append("The fit was interrupted, so the committee holds only what had been trained by then.")
    elif stops:
        lines.append(paragraph(f"Training stopped {', and '.join(stops)}."))
    return "\n".join(lines)


def describe_copy(figures: dict[str, float]) -> str:
    """What `distill` gave up."""
    if "disagreement" in figures:
        text, key = f"it picks another class for {figures['disagreement']:.1%}", "log_loss"
    else:
        text, key = f"it differs by {figures['rms_difference']:.3g} (root mean square)", "rmse"
    text = f"It is a copy of a larger model. On rows that it had not seen, {text}."
    if f"{key}_before" in figures:
        before, after = (figure(key, figures[f"{key}_{when}"]) for when in ("before", "after"))
        text += f" That should raise the {_DECIDING[key]} on new rows from {before} to about {after}."
    return paragraph(text)


def _describe_evidence(evidence: Evidence) -> str:
    text = f"The evidence set the weight decay: {evidence.n_effective:.1f} weights are determined by the data"
    if evidence.noise is not None:
        text += f", the noise level is {', '.join(f'{level:.4g}' for level in evidence.noise)}"
    return text + ("." if evidence.log_evidence is None else f", and the log evidence is {evidence.log_evidence:.1f}.")
