"""Scores in plain words."""

from collections.abc import Sequence

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import count
from shoal.common.text import paragraph
from shoal.tasks.scores import Scores
from shoal.validation.held_out import HeldOut

SCORE_NAMES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R2",
    "log_loss": "Log loss",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "pinball": "Pinball loss",
    "cost": "Mean cost",
    "coverage": "95% interval coverage",
}
OFF_CENTRE = (
    "The interval and p are corrected for the model's shrinkage, and the estimate is not. So the interval need not be "
    "centred on the estimate, and p need not follow from estimate / se."
)
_MOST_LISTED = 6  # targets, or twice as many classes
_DECIDING = {"rmse": "error", "log_loss": "log loss", "accuracy": "error rate", "pinball": "pinball loss"}


def score_name(key: str) -> str:
    return SCORE_NAMES.get(key, key.capitalize().replace("_", " "))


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
        name = score_name(key)
        if key == "auc":
            name += f" (positive: {labels[1]})" if exclusive and len(labels) == 2 else " (mean over classes)"
        values = [scores[key] for scores in columns.values()]
        if isinstance(first, list) and len(labels) > _MOST_LISTED * (1 + exclusive):
            rows += _spread_rows(key, name, np.array(values, float), labels)
        elif isinstance(first, list):
            rows += [
                [f"{name} of {label}", *(figure(key, each[i]) for each in values)] for i, label in enumerate(labels)
            ]
        else:
            rows.append([name, *(figure(key, value) for value in values)])
    return rows


def _spread_rows(key: str, name: str, values: Array, labels: Sequence[str]) -> list[list[str]]:
    """Of columns × many labels: the median, and for a score without units the first column's best and worst."""
    if not len(order := np.argsort(values[0])[: np.isfinite(values[0]).sum()]):
        return []
    rows = [[f"{name}, median of {len(labels)}", *(figure(key, np.median(own[order])) for own in values)]]
    ends = {"best": order[-1], "worst": order[0]} if key in ("r2", "recall", "precision", "coverage") else {}
    return rows + [[f"{name}, {end} ({labels[k]})", *(figure(key, v) for v in values[:, k])] for end, k in ends.items()]


def figure(key: str, value: float | None) -> str:
    if value is None or np.isnan(value):
        return "-"
    if key in ("accuracy", "recall", "precision", "coverage"):
        return f"{value:.1%}"
    if key in ("r2", "auc", "average_precision") and abs(value) < 1000:
        return f"{value:z.{4 if 0.99 < value < 1 else 3}f}"
    return f"{value:,.0f}" if 1000 <= value < 1e12 else f"{value:#.4g}"


def score_columns(held_out: HeldOut | None) -> dict[str, Scores]:
    names = ("model", "quadratic", "linear", "constant") if held_out else ()
    return {name.capitalize(): scores for name in names if (scores := vars(held_out)[name])}


def how_scored(held_out: HeldOut) -> str:
    return (
        f"Scored by cross-validation on {count(held_out.n_rows, 'row')}: {held_out.method}. Linear and Constant are "
        "baselines for comparison; Constant ignores the inputs."
    )


def describe_held_out(held_out: HeldOut | None, labels: Sequence[str], *, exclusive: bool) -> str:
    if held_out is None:
        return "No held-out score: the model has not been tested on rows outside its training data."
    columns = score_columns(held_out)
    words = paragraph(" ".join([verdict(held_out), how_scored(held_out), *held_out.remarks]))
    heading = f"Held-out score, for {held_out.of}" if held_out.of else "Held-out score"
    others = [table(scenario_rows(held_out), "<" + ">" * len(columns))] if held_out.others else []
    return "\n".join([heading, score_table(columns, labels, exclusive=exclusive), words, *others])


def scenario_rows(held_out: HeldOut) -> list[list[str]]:
    """The deciding score for each kind of row, that of several targets side by side."""
    key = held_out.deciding

    def cell(scores: Scores) -> str:
        return ", ".join(figure(key, value) for value in np.atleast_1d(np.array(scores[key], float))[:4])

    rows = [[each.of, *map(cell, score_columns(each).values())] for each in (held_out, *held_out.others)]
    return [[f"{score_name(key)} for", *score_columns(held_out)], *rows]


def verdict(held_out: HeldOut) -> str:
    """With that for other rows too, if it differs in more than a figure."""
    first = _verdict(held_out)
    others = [f"For {each.of}, t{_verdict(each)[1:]}" for each in held_out.others if _verdict(each)[:20] != first[:20]]
    return " ".join([first, f"This applies to {held_out.of}.", *others[:1]]) if held_out.of else first


def _verdict(held_out: HeldOut) -> str:
    name = _DECIDING.get(held_out.deciding, held_out.deciding.replace("_", " "))
    model, linear, constant = map(held_out.error, (held_out.model, held_out.linear, held_out.constant))
    over_constant, over_linear = 1 - np.mean(model / constant), 1 - np.mean(model / linear)
    if np.max(np.array(held_out.model.get("r2", 0), float)) < -1 and over_constant > 0:  # as with a wrong offset
        return "The model predicts worse than the target's mean."
    if not over_constant > held_out.least_gain:
        if held_out.quadratic:
            return "For a left-out run, the model is no better than a constant. Its effects may still be informative."
        if over_constant > held_out.least_gain / 2:
            return f"The model's {name} is only {over_constant:.1%} below a constant's, which may be chance."
        return "The model is no better than a constant."
    if held_out.quadratic and np.mean(held_out.error(held_out.quadratic) / linear) < 1:
        over = 1 - np.mean(model / held_out.error(held_out.quadratic))
        if over < -0.1:
            lead = min(-over / (1 - over), 0.99)
            return f"The model beats a constant, but a quadratic does better: its {name} is {lead:.0%} lower."
        if over < 0.05:
            return "The model beats a constant, and is about as good as a quadratic."
        return f"The model's {name} is {min(over, 0.99):.0%} below a quadratic's."
    if over_linear < -0.02:
        lead = min(-over_linear / (1 - over_linear), 0.99)
        return f"The model beats a constant, but a linear model does better: its {name} is {lead:.0%} lower."
    if over_linear < 0.02:
        return "The model beats a constant, and is about as good as a linear model."
    return f"The model's {name} is {min(over_linear, 0.99):.0%} below a linear model's."


def describe_copy(figures: dict[str, float]) -> str:
    """What `distill` gave up."""
    size = (
        f" It takes {figures['bytes']:,.0f} of the {figures['max_bytes']:,.0f} bytes allowed."
        if "bytes" in figures
        else ""
    )
    if figures.get("whole"):
        return paragraph(f"The model fits as it is, and nothing was lost.{size}")
    if "disagreement" in figures:
        text, key = f"it picks another class for {figures['disagreement']:.1%}", "log_loss"
    else:
        text, key = f"it differs by {figures['rms_difference']:.3g} (root mean square)", "rmse"
    rows = "synthetic rows" if figures.get("made_up") else "rows"
    text = f"It is a distilled copy of a larger model.{size} On {rows} that it had not seen, {text}."
    if f"{key}_before" in figures:
        before, after = (figure(key, figures[f"{key}_{when}"]) for when in ("before", "after"))
        text += f" That should raise the {_DECIDING[key]} on new rows from {before} to about {after}"
        text += ", since real rows differ more." if figures.get("made_up") else "."
    if (ratio := figures.get("interval_ratio", 1)) > 1.1:
        text += f" Its intervals are {ratio - 1:.0%} wider than the original's."
    text += " Its novelty score is less precise than the original's." * bool(figures.get("coarser"))
    return paragraph(text)
