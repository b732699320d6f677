"""Putting a tab's model to work: best settings, predictions, forecasts, and files to take away."""

import json
import re
import secrets
import zipfile
from contextlib import closing
from copy import copy
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

import shoal
from shoal.app import modelling, uploads
from shoal.app.modelling import model_file, model_of
from shoal.app.tabs import Facts, Step, Tab
from shoal.app.wording import for_the_app
from shoal.common.errors import DataError, ParameterError, listing
from shoal.common.parameters import at_most, check_names, one_of, whole
from shoal.importing.model import ImportedModel, for_table
from shoal.reporting.reproduce import command_line, read_flags
from shoal.tables.reading.table import Table, table_batches
from shoal.tables.writer import write_table
from shoal.workflow.forecasting import forecast_series
from shoal.workflow.predicting import for_tables, prediction_batches

_SHOWN_ROWS, _SHOWN_COLUMNS, _SHOWN_PAST, _MOST_SETTINGS = 50, 60, 400, 50
_GOALS = "maximize", "minimize", "target", "subject_to", "bounds", "fixed"
_ANSWER = re.compile(r"(predicted|lower|upper|probability)_.*|novelty", re.DOTALL)
_WORD = re.compile(r"(?i)(?!(none|true|false)$)[^\W\d][\w ./+-]*|\d{4}-\d\d-\d\d")
_EXPORTS = "what-if.html", *(f"model.{suffix}" for suffix in ("xlsx", "py", "js", "m", "c", "onnx"))


def _arguments(*values: Any, **named: Any) -> str:
    return ", ".join([*map(repr, values), *(f"{name}={value!r}" for name, value in named.items() if value is not None)])


def _table(frame: pd.DataFrame) -> Facts:
    return {
        "names": list(frame.columns),
        "rows": json.loads(frame.to_json(orient="values", date_format="iso", double_precision=15)),
    }


def _offer(tab: Tab, name: str, frame: pd.DataFrame) -> None:
    write_table(
        [pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()], path := tab.place_for(name)
    )
    tab.files[name] = path


def search(tab: Tab, function: str, n: int, goals: dict[str, Any]) -> Facts:
    """`goals` are arguments of `shoal.optimize` or `shoal.suggest`."""
    model, name = (
        model_of(tab),
        "best-settings.csv" if one_of("function", function, ("optimize", "suggest")) == "optimize" else "next-runs.csv",
    )
    check_names(function, goals, _GOALS)
    at_most("The number of settings", whole("The number of settings", n), _MOST_SETTINGS)
    goals = {
        key: {column: tuple(each) if isinstance(each, list) else each for column, each in own.items()}
        if isinstance(own, dict)
        else own
        for key, own in goals.items()
        if own
    }
    found = getattr(shoal, function)(model, n=n, **goals)
    found = found.assign(
        **{each: own.map({True: "yes", False: "no"}) for each, own in found.items() if own.dtype == bool}
    )
    _offer(tab, name, found)
    flags, data = [("n", n), ("output", name)], tab.fitted_to
    for key, own in goals.items():
        flags += [(key, each if isinstance(own, list) else f"{each}={_typed(own[each])}") for each in own]
    operands = [model_file(tab), *([data.path.name] if data else [])]
    # The command would take these for something else: a name that ends in < or >, and a level such as "a,b" or "1.10".
    levels = [each for each in goals.get("fixed", {}).values() if isinstance(each, str)]
    is_plain = all(map(_WORD.fullmatch, levels)) and not any(re.search("[<>]=", str(value)) for _, value in flags)
    command = command_line(function, operands, flags + read_flags(data.read if data else {})) if is_plain else None
    tab.steps[function] = Step(command, f"print(shoal.{function}(model, {_arguments(n=n, **goals)}))")
    answers_first = sorted(found.columns, key=lambda each: not _ANSWER.fullmatch(each))
    return _table(found[answers_first]) | {"function": function, "file": name}


def _typed(value: Any) -> str:
    return ",".join("" if each is None else str(each) for each in (value if isinstance(value, tuple) else [value]))


def _check_columns(model: Any, table: Table, source: str) -> None:
    needed = dict.fromkeys(name for each in model.encoding.variables for name in each.expression.columns())
    if missing := [name for name in needed if not table.has(name)]:
        raise DataError(
            f"{source} lacks {len(missing)} of the model's inputs: {listing(missing, 20)}. It has "
            f"{listing(table.names, 20)}. Add or rename columns, or choose another file."
        )


def _predicted(tab: Tab, upload: Any, name: str) -> tuple[Path, int, pd.DataFrame, Step]:
    """The file, its number of rows, and the first few. The table's own columns are kept beside the answers."""
    model, (data, read) = model_of(tab), upload
    model = for_table(model, data, **read) if isinstance(model, ImportedModel) else model
    model = for_tables(model if isinstance(model, shoal.TableModel) else copy(model), data, read, target=True)
    head = next(table_batches(data, model.read_options(read), model.habits, 1000))
    _check_columns(model, head, data.name)
    names, is_sheet = head.names, name.endswith(".xlsx")
    keep, level = [each for each in names if not _ANSWER.fullmatch(each)], 0.95 if model.model_.has_intervals else None
    first: list[Any] = []

    def noting(batch: Any) -> Any:
        first[:] = first or [batch.slice(0, _SHOWN_ROWS)]
        return batch

    batches: Any = prediction_batches(model, data, read, level, keep, typed=is_sheet)
    with closing(batches):
        n_rows = write_table(map(noting, batches), path := tab.place_for(name))
    flags = [*[("interval", level)] * bool(level), *(("keep", each) for each in keep), *read_flags(read)]
    methods = ["predict", *["predict_interval"] * bool(level), *["predict_proba"] * model.model_.has_probabilities]
    rows = _arguments(data.name, **read)
    rows = (
        rows if isinstance(tab.model, shoal.TableModel) else f"shoal.read_table({rows})[{list(model.encoding.kinds)}]"
    )
    step = Step(
        command_line("predict", [model_file(tab), data.name], [*flags, ("output", name)]),
        "\n".join(f"print(model.{method}({rows}))" for method in methods),
    )
    answers = [each for each in first[0].column_names if _ANSWER.fullmatch(each)]
    return path, n_rows, first[0].select([*answers, *keep][:_SHOWN_COLUMNS]).to_pandas(), step


def predict(tab: Tab, answer: dict[str, Any] | None = None) -> Facts:
    upload = uploads.waiting(tab, "predict", answer)
    tab.files["predictions.csv"], n_rows, first, tab.steps["predict"] = _predicted(tab, upload, "predictions.csv")
    uploads.accept(tab, "predict", upload)
    return _table(first) | {"source": upload.path.name, "n_rows": n_rows}


def forecast(tab: Tab, output: str | None, steps: int | None, time: str | None = None) -> Facts:
    """Without an `output`, by the dynamic model that was opened."""
    if not (data := tab.uploads.get("read")) or not (output or tab.series_model):
        raise ParameterError("Choose a table and its series first.")
    uploads.discard(tab, "read")  # any question is now about the table in use
    saved = None if output else tab.shown["series_model"]["source"]
    given: dict[str, Any] = {"steps": steps, "time": time, "read": data.read or None}
    table, model, past, notes = forecast_series(data.path, output, model=tab.series_model if saved else None, **given)
    _offer(tab, "forecast.csv", table)
    shoal.save(model, path := tab.place_for("series.shoal"))
    tab.files[path.name] = path
    flags = [(name, value) for name, value in [("output", output), ("steps", steps), ("time", time)] if value]
    operands = [saved, data.path.name] if saved else [data.path.name]
    call = _arguments(data.path.name, output=output, **given) + (f", model=shoal.load({saved!r})" if saved else "")
    tab.steps["forecast"] = Step(
        command_line("forecast", operands, [*flags, *read_flags(data.read), ("save", "forecast.csv")]),
        f"from shoal.workflow.forecasting import forecast_series\n\nprint(forecast_series({call}).table)",
    )
    held, past = model.held_out_, past.loc[: past.last_valid_index()][-_SHOWN_PAST:]
    return _table(table[:_SHOWN_PAST]) | {
        "source": data.path.name,
        "n_rows": len(table),
        "outputs": list(past.columns),
        "past": _table(
            past.rename_axis(None).reset_index(allow_duplicates=True).set_axis(range(past.shape[1] + 1), axis=1)
        )["rows"],
        "verdict": for_the_app(held.verdict()) if held else "No time was held out, so there is no verdict.",
        "method": held.method() if held else "",
        "scores": held.rows(model.output_names_) if held else [],
        "notes": [*notes, *(model.remarks_ or ())],
    }


def scripts(tab: Tab) -> dict[str, str | None]:
    """What was done with the model and the table in use. A name that shells read differently rules out commands."""
    is_current = tab.shown.get("forecast", {}).get("source") == tab.shown.get("data", {}).get("name")
    steps = [step for key, step in dict(tab.steps).items() if key != "forecast" or is_current]
    commands = [step.command for step in steps]
    return {
        "repeat.sh": None if None in commands else "".join(f"{line}\n" for line in commands if line),
        "repeat.py": "\n\n".join(["import shoal", *(step.python for step in steps)]) + "\n" if steps else "",
    }


def download(tab: Tab, name: str) -> Facts:
    """Makes the file, unless an action has left it."""
    if name == "table" or (name in tab.files and name.endswith((".csv", "series.shoal"))):
        path = tab.files[name]
    elif text := scripts(tab).get(name):
        (path := tab.place_for(name)).write_bytes(text.encode())
    elif name == "predictions.xlsx":
        path = _predicted(tab, tab.uploads["predict"], name)[0]
    elif name == modelling.MODEL_FILE:
        shoal.save(model_of(tab), path := tab.place_for(name))
    elif name == "report.html":
        if "report" not in tab.shown:
            modelling.report(tab)
        path = tab.files["report"]
        tab.steps[name] = Step(
            command_line(
                "report",
                [model_file(tab), *([tab.fitted_to.path.name] if tab.fitted_to else [])],
                [("output", name), *read_flags(tab.fitted_to.read if tab.fitted_to else {})],
            ),
            f"shoal.report(model, {name!r})",
        )
    else:
        path = _exported(tab, one_of("The file", name, _EXPORTS))
    tab.files["download"] = path
    return {"name": path.name, "id": secrets.token_hex(4)}


def _exported(tab: Tab, name: str) -> Path:
    path, *others = shoal.export(model_of(tab), tab.place_for(name))
    tab.steps[name] = Step(command_line("export", [model_file(tab), name], []), f"shoal.export(model, {name!r})")
    if not others:
        return path
    with zipfile.ZipFile(together := path.with_name("model-c.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for each in path, *others:
            archive.write(each, each.name)
    return together
