"""A model's scores as HTML, for the report and for notebooks."""

from shoal.reporting.markup import box, element, table
from shoal.tables.model import TableModel
from shoal.tasks.scores import Scores
from shoal.validation.summary import score_rows, verdict


def score_markup(model: TableModel, extra: dict[str, Scores]) -> str:
    held = model.held_out_
    columns = ({"Model": held.model, "Linear": held.linear, "Constant": held.constant} if held else {}) | extra
    if not columns:
        return ""
    return table(
        score_rows(columns, model.score_labels, exclusive=model.response.classes is not None)[:40],
        "<" + ">" * len(columns),
    )


def notebook_view(model: TableModel) -> str:
    held = model.held_out_
    parts = [
        element("b", model.describe_task()),
        element("p", f"{verdict(held)} Held out in {held.method}." if held else ""),
    ]
    details = box("details", [element("summary", "Full summary"), element("pre", model.summary())])
    return box("div", [*parts, score_markup(model, {}), *(element("p", note) for note in model.notes), details])
