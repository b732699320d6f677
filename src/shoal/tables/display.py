"""A model's scores as HTML, for the report and for notebooks."""

from typing import Any

from shoal.common.markup import box, element, table
from shoal.tasks.scores import Scores
from shoal.validation.summary import how_scored, scenario_rows, score_columns, score_rows, verdict


def score_markup(model: Any, extra: dict[str, Scores]) -> str:
    if not (columns := score_columns(model.held_out_) | extra):
        return ""
    rows = score_rows(columns, model.score_labels, exclusive=model.model_.task.exclusive)
    others = table(scenario_rows(held), "<>>>") if (held := model.held_out_) and held.others else ""
    return table(rows[:40], "<" + ">" * len(columns)) + others


def notebook_view(model: Any) -> str:
    held = model.held_out_
    lines = [f"{verdict(held)} {how_scored(held)}", *held.remarks] if held else []
    lines += filter(None, [model.describe_answers()])
    parts = [element("b", model.describe_task()), *(element("p", line) for line in lines), score_markup(model, {})]
    details = box("details", [element("summary", "Full summary"), element("pre", model.summary())])
    return box("div", [*parts, *(element("p", note) for note in model.notes), details])
