"""The commands for recorded signals."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import shoal
from shoal.cli import options
from shoal.cli.display import deliver, progress_bar, write_rows
from shoal.cli.options import Data, Json, ModelFile, Report, Settings, check_outputs, reads_a_table
from shoal.common import registry
from shoal.common.errors import DataError, ModelFileError, ParameterError, count

Outputs = Annotated[list[str], Option("--output", metavar="COLUMN", help="A measured output. Repeatable.")]
Time = Annotated[str | None, Option(metavar="COLUMN", help="The time stamps, or none to take the rows as they are.")]
Recording = Annotated[str | None, Option(metavar="COLUMN", help="The column that identifies each recording.")]
Result = Annotated[Path | None, Option("--save", "-o", help="A .csv, .tsv, .xlsx or .parquet file.")]


def _table(data: Path, read: dict[str, Any]) -> Any:
    from shoal.tables.reading.reader import read_options
    from shoal.tables.reading.table import open_table

    return open_table(data, read_options(read))


def _logs(table: Any, names: list[str], time: str | None, recording: str | None) -> list[Any]:
    from shoal.workflow.signals import logs_in

    logs, notes = logs_in(table, names, time, recording)
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    return logs


def _identified(logs: list[Any], inputs: list[str], outputs: list[str], model: str, settings: list[str] | None) -> Any:
    from shoal.common.parameters import named

    if both := set(inputs) & set(outputs):
        raise ParameterError(f"{both.pop()!r} is named as input and as output. Its past is used anyway; name it once.")
    kind = registry.resolve(named("model", model, registry.SIGNAL_MODELS).estimators["signals"])
    estimator = kind(**options.parameters(settings))
    with progress_bar():
        return estimator.fit(
            [log.frame[inputs] for log in logs] if inputs else None, [log.frame[outputs] for log in logs]
        )


def _dynamic_model(path: Path) -> Any:
    if (model := shoal.load(path)).purpose != "signals":
        raise ModelFileError(f"{path} holds no dynamic model. Make one with `shoal identify`, or use `shoal predict`.")
    return model


@reads_a_table
def identify(
    data: Data,
    outputs: Outputs,
    inputs: Annotated[list[str] | None, Option("--input", metavar="COLUMN", help="An input. Repeatable.")] = None,
    save: Annotated[Path | None, Option("--save", "-o", help="Save the model here.")] = None,
    model: Annotated[str, Option(help="The kind of model. `shoal models` lists them.")] = "narx",
    settings: Settings = None,
    time: Time = None,
    recording: Recording = None,
    report: Report = None,
    checkpoint: options.Checkpoint = None,
    scheduler: options.Scheduler = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Fit a simulator to a recording and print its held-out errors."""
    check_outputs([save, report], [data])
    table = _table(data, read)
    inputs, outputs = ([table.find(name) for name in names] for names in (inputs or [], outputs))
    with options.long_run(checkpoint, scheduler):
        fitted = _identified(_logs(table, [*inputs, *outputs], time, recording), inputs, outputs, model, settings)
    deliver(fitted, save, report, as_json)


@reads_a_table
def simulate(
    model: ModelFile,
    data: Data,
    save: Result = None,
    start: Annotated[
        int, Option(min=0, help="Begin from up to this many measured outputs, if the table has them.")
    ] = 50,
    time: Time = None,
    recording: Recording = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Run a dynamic model free on a table's inputs."""
    import numpy as np

    check_outputs([save], [model, data])
    fitted, table = _dynamic_model(model), _table(data, read)
    inputs, outputs = fitted.input_names_, fitted.output_names_
    measured = outputs if all(map(table.has, outputs)) else []
    runs, truth = np.full((2, len(table), len(outputs)), np.nan)
    is_warm_up = np.zeros(len(table), bool)
    for log in _logs(table, [*inputs, *measured], time, recording):
        frame, own = log.frame, log.rows >= 0
        n_given = min(start and max(start, fitted.warm_up_), len(frame) // 2 + 1) if measured else 0
        n_given *= bool(frame[measured][:n_given].notna().any().all())
        run = fitted.simulate(frame[inputs], frame[measured][:n_given] if n_given else None).reshape(len(frame), -1)
        runs[log.rows[own]], is_warm_up[log.rows[own]] = (
            run[own],
            (np.arange(len(frame)) < (n_given or fitted.warm_up_))[own],
        )
        truth[log.rows[own]] = frame[measured][own] if measured else np.nan
    columns = {f"simulated_{name}": values for name, values in zip(outputs, runs.T, strict=True)}
    write_rows([columns | {"warm_up": is_warm_up}], save, as_json)
    for name, errors in zip(outputs, (runs - truth)[~is_warm_up].T, strict=True):
        if len(errors := errors[~np.isnan(errors)]):
            rmse = np.sqrt(np.mean(errors**2))
            print(f"Free-run RMSE of {name}: {rmse:.4g}, over {count(len(errors), 'sample')}.", file=sys.stderr)


@reads_a_table
def forecast(
    source: Annotated[Path, Argument(help="A table, to fit and forecast in one go; or a model file.")],
    data: Annotated[Path | None, Argument(help="After a model file: the table that holds the past.")] = None,
    outputs: Annotated[
        list[str] | None, Option("--output", metavar="COLUMN", help="A column to forecast. Repeatable.")
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, help="How far ahead: by default 10, or the last rows whose outputs are empty.")
    ] = None,
    interval: Annotated[float, Option(metavar="LEVEL", help="The level of the prediction interval.")] = 0.95,
    save: Result = None,
    settings: Settings = None,
    time: Time = None,
    recording: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that identifies each series, if there are several.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="COLUMN", help="An exogenous input, known for the future rows too. Repeatable."),
    ] = None,
    report: Report = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Forecast a series, or many, with intervals."""
    from shoal.common.parameters import at_most, number
    from shoal.dynamic.running import MOST_STEPS
    from shoal.tables.writer import table_format
    from shoal.workflow.forecasting import forecast_columns, stacked

    check_outputs([save, report], [source, data])
    table_format(save, as_json=as_json)
    at_most("--steps", steps or 1, MOST_STEPS), number("--interval", interval, high=1)
    if data and not (outputs or data.exists() or str(data) == "-"):
        raise ParameterError(f"There is no file {str(data)!r}. To forecast a column of a table, name it with --output.")
    if bool(data) == bool(outputs) or (data and (settings or inputs)):
        raise ParameterError("Use `shoal forecast DATA --output COLUMN [--set ...]`, or `shoal forecast MODEL DATA`.")
    table, saved = _table(data or source, read), _dynamic_model(source) if data else None
    inputs, names = (
        (saved.input_names_, saved.output_names_)
        if saved
        else ([table.find(name) for name in each or []] for each in (inputs, outputs))
    )
    by_name: dict[Any, list[Any]] = {}
    for log in _logs(table, [*inputs, *names], time, recording):
        by_name.setdefault(log.name, []).append(log)
    if report and len(by_name) > 1:
        raise ParameterError("A report is about one series. Leave out --report or --recording.")
    parts = []
    for name, logs in by_name.items():
        try:
            fitted = saved or _identified(logs, inputs, names, "narx", settings)
            columns = forecast_columns(fitted, logs[-1], steps, interval)
        except DataError as error:
            if len(by_name) == 1:
                raise
            print(f"Warning: {name!r} has no forecast. {error}", file=sys.stderr)
            continue
        parts.append(({table.find(recording): [name] * len(columns["step"])} if recording else {}) | columns)
        if len(by_name) == 1:
            print(fitted.summary(), file=sys.stderr)
        elif fitted.held_out_ and not saved:
            print(f"{name}: {fitted.held_out_.verdict()}", file=sys.stderr)
    if not parts:
        raise DataError("No series could be forecast.")
    write_rows([stacked(parts)], save, as_json)
    if report:
        shoal.report(fitted, report)


ALL = (identify, simulate, forecast)
