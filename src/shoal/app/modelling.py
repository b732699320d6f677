"""Getting a tab its model, and showing it."""

import re
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np

import shoal
from shoal.app import uploads
from shoal.app.tabs import Facts, Step, Tab
from shoal.app.wording import for_the_app
from shoal.common.errors import ModelFileError, ParameterError
from shoal.common.registry import purpose_of
from shoal.exporting.describing import program_of
from shoal.exporting.js_file import js_source
from shoal.reporting.reproduce import command_and_call
from shoal.tables.model import TableModel
from shoal.whatif.page import check_predicts, menus_of, page_source, score_facts

MODEL_FILE = "model.shoal"
_STOPPED = (
    "# The fit in the app was stopped early. This one runs to its end, so the model and its results will differ.\n"
)
_OWN_SECTIONS = "report", "what_if", "best", "prediction"  # which a new model outdates


def model_of(tab: Tab) -> Any:
    if tab.model is None:
        raise ParameterError("Fit a model first, or open a saved one.")
    return tab.model


def model_file(tab: Tab) -> str:
    """Its name in the commands."""
    return MODEL_FILE if tab.fitted_to else tab.shown["model"]["source"]


def _term(name: str) -> str:
    if "`" in name:
        raise ParameterError(f"A formula cannot name {name!r}. Rename that column, or leave none out.")
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else f"`{name}`"


def fit(
    tab: Tab,
    targets: list[str],
    left_out: Sequence[str] = (),
    task: str = "auto",
    effort: str = "default",
    **roles: Any,
) -> Facts:
    """`roles` name the columns for groups, time and sample_weight."""
    if not (data := tab.uploads.get("read")) or not targets:
        raise ParameterError("Choose a table and its target first.")
    uploads.discard(tab, "read")  # any question is now about the table in use
    target: Any = targets[0]
    if left_out or targets[1:]:  # a list of names has no command, but needs no quotes
        is_listed = not left_out and any("`" in name for name in targets)
        target = targets if is_listed else " - ".join([f"{' + '.join(map(_term, targets))} ~ .", *map(_term, left_out)])
    given: dict[str, Any] = {name: roles.get(name) for name in ("groups", "time", "sample_weight")}
    given |= {} if effort == "default" else {"effort": effort}
    model = shoal.fit(data.path, target, task=task, read=data.read, **given)
    command, call = command_and_call(model, [("output", MODEL_FILE)])
    facts = _facts(model) | {"source": data.path.name}
    remark = _STOPPED if facts["was_stopped"] else ""
    _adopt(tab, model, Step(command and remark + command, f"{remark}model = {call}\nshoal.save(model, {MODEL_FILE!r})"))
    tab.fitted_to = data
    return facts


def open_model(tab: Tab) -> Facts:
    """A dynamic model is for forecasts, and leaves the tab's other model alone."""
    upload = uploads.waiting(tab, "open", None)
    model, name = shoal.load(upload.path), upload.path.name
    if (purpose := purpose_of(model)) not in ("target", "signals"):
        raise ModelFileError(f"The model in {name} has no target. Use it with `shoal transform`, or from Python.")
    if purpose == "signals":
        tab.series_model, tab.shown["series_model"] = model, {"source": name, "outputs": model.output_names_}
    else:
        facts = _facts(model) | {"source": name, "is_saved": True, "warnings": []}
        _adopt(tab, model, Step("", f"model = shoal.load({name!r})"))
        tab.fitted_to, tab.shown["model"] = None, facts
    uploads.discard(tab, "open")
    return {"purpose": purpose}


def _adopt(tab: Tab, model: Any, step: Step) -> None:
    for section in _OWN_SECTIONS:
        tab.shown.pop(section, None)
    tab.model, tab.steps = model, {"model": step} | {key: own for key, own in tab.steps.items() if key == "forecast"}


def _facts(model: Any) -> Facts:
    facts = score_facts(model) | {"id": secrets.token_hex(4), "about": type(model).__name__, "notes": []}
    facts |= {
        "summary": for_the_app(str(model.summary())),
        "was_stopped": getattr(model, "stop_reason_", None) == "interrupted",
    }
    if not isinstance(model, TableModel):
        return facts
    menus, held, has_classes = menus_of(model), model.held_out_, model.model_.task.probabilities
    inputs = []
    for name, kind in model.encoding.kinds.items():
        ends: Any = model.scope.ranges.get(name, ())[:2]
        ends = [str(np.datetime64(int(end // 1), "D")) for end in ends] if kind == "date" else ends
        levels = [False, True] if kind == "boolean" else menus.get(name)
        inputs.append({"name": name, "kind": kind, "range": ends, "levels": levels})
    notes = [*(held.remarks if held else ()), *filter(None, [model.describe_answers()]), *model.notes]
    return facts | {
        "about": model.describe_task(),
        "notes": list(map(for_the_app, notes)),
        "treatments": model.encoding.treatments()[:300],
        "inputs": inputs[:300],
        "outputs": [f"probability_{label}" if has_classes else label for label in model.score_labels],
    }


def report(tab: Tab) -> Facts:
    shoal.report(model_of(tab), path := tab.place_for("report.html"))
    path.write_bytes(for_the_app(path.read_bytes().decode()).encode())
    tab.files["report"] = path
    return {}


def what_if(tab: Tab) -> Facts:
    """It stays on this machine, so it is also made of a model that holds rows. The download is not."""
    check_predicts(model := model_of(tab))
    program = program_of(model)
    (path := tab.place_for("what-if.html")).write_bytes(page_source(model, js_source(program), program.notes).encode())
    tab.files["what_if"] = path
    return {}
