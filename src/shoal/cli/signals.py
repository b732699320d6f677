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
Time = Annotated[str | None, Option(metavar="COLUMN", help="Time stamps, to check for order and gaps.")]
Recording = Annotated[str | None, Option(metavar="COLUMN", help="Tells several recordings apart.")]
Result = Annotated[Path | None, Option("--save", "-o", help="A .csv, .tsv, .xlsx or .parquet file.")]


def _table(data: Path, read: dict[str, Any]) -> Any:
    from shoal.tables.reading.reader import read_options
    from shoal.tables.reading.table import open_table

    return open_table(data, read_options(read))


def _identified(
    table: Any,
    inputs: list[str],
    outputs: list[str],
    model: str,
    settings: list[str] | None,
    time: str | None,
    recording: str | None,
) -> Any:
    from shoal.common.parameters import named
    from shoal.workflow.signals import recordings_in

    inputs, outputs = ([table.find(name) for name in names] for names in (inputs, outputs))
    if both := set(inputs) & set(outputs):
        raise ParameterError(f"{both.pop()!r} is named as input and as output. Its past is used anyway; name it once.")
    kind = registry.resolve(named("model", model, registry.SIGNAL_MODELS).estimators["signals"])
    estimator = kind(**options.parameters(settings))
    frames = recordings_in(table, [*inputs, *outputs], time, recording)
    with progress_bar():
        return estimator.fit(
            [frame[inputs] for frame in frames] if inputs else None, [frame[outputs] for frame in frames]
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
    model: Annotated[str, Option(help="See `shoal models`.")] = "narx",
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
    with options.long_run(checkpoint, scheduler):
        fitted = _identified(_table(data, read), inputs or [], outputs, model, settings, time, recording)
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

    from shoal.workflow.signals import recordings_in

    check_outputs([save], [model, data])
    fitted, table = _dynamic_model(model), _table(data, read)
    inputs, outputs, runs, errors = fitted.input_names_, fitted.output_names_, [], []
    measured = outputs if all(map(table.has, outputs)) else []
    for frame in recordings_in(table, [*inputs, *measured], time, recording):
        if (gaps := frame[inputs].isna().any(axis=1)).any():
            raise DataError(f"An input has a gap in row {gaps.idxmax()}. Fill it: a simulation needs every input.")
        n_given = (
            min(start, len(frame) // 2 + 1, int(frame[measured].notna().all(axis=1).cumprod().sum())) if measured else 0
        )
        given = frame[measured][:n_given] if n_given else None
        runs.append(fitted.simulate(frame[inputs], given).reshape(len(frame), -1))
        errors += [(runs[-1] - frame[measured]).iloc[n_given:].dropna().to_numpy()] if measured else []
    columns = {f"simulated_{name}": values for name, values in zip(outputs, np.vstack(runs).T, strict=True)}
    write_rows([columns], save, as_json)
    for name, own in zip(outputs, np.vstack(errors).T, strict=True) if sum(map(len, errors)) else ():
        rmse = np.sqrt(np.mean(own**2))
        print(f"Free-run RMSE of {name}: {rmse:.4g}, over {count(len(own), 'sample')}.", file=sys.stderr)


@reads_a_table
def forecast(
    source: Annotated[Path, Argument(help="A table, to fit and forecast in one go; or a model file.")],
    data: Annotated[Path | None, Argument(help="After a model file: the table that holds the past.")] = None,
    outputs: Annotated[list[str] | None, Option("--output", metavar="COLUMN", help="A series. Repeatable.")] = None,
    steps: Annotated[int | None, Option(min=1, help="By default 10, or the last rows whose outputs are empty.")] = None,
    interval: Annotated[float, Option(metavar="LEVEL", help="Of the forecast interval.")] = 0.95,
    save: Result = None,
    settings: Settings = None,
    time: Time = None,
    report: Report = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Forecast a series, with intervals."""
    import numpy as np

    from shoal.tables.writer import table_format
    from shoal.workflow.signals import recordings_in

    check_outputs([save, report], [source, data])
    table_format(save, as_json=as_json)
    if bool(data) == bool(outputs) or (data and settings):
        raise ParameterError("Use `shoal forecast DATA --output COLUMN [--set ...]`, or `shoal forecast MODEL DATA`.")
    table = _table(data or source, read)
    fitted = _dynamic_model(source) if data else _identified(table, [], outputs or [], "narx", settings, time, None)
    inputs, names = fitted.input_names_, fitted.output_names_
    frame = recordings_in(table, [*inputs, *names], time, None)[-1]
    known = np.flatnonzero(frame.notna().all(axis=1))
    if not len(known):
        raise DataError("The last stretch of the table has no complete row to forecast from.")
    first, end = known[np.flatnonzero(np.diff(known, prepend=-2) > 1)[-1]], known[-1] + 1
    steps = steps or int(len(frame) - end) or 10
    if inputs and end + steps > len(frame):
        raise DataError(f"This model needs its future inputs: add {count(steps, 'row')} with inputs and empty outputs.")
    past = frame[names].iloc[first:end], steps, frame[inputs].iloc[first : end + steps] if inputs else None
    middle, columns = fitted.forecast(*past).reshape(steps, -1), {"step": np.arange(1, steps + 1)}
    bounds = fitted.forecast_interval(*past, interval).reshape(steps, -1, 2) if fitted.held_out_ else None
    for k, name in enumerate(names):
        columns[f"forecast_{name}"] = middle[:, k]
        columns |= {} if bounds is None else {f"lower_{name}": bounds[:, k, 0], f"upper_{name}": bounds[:, k, 1]}
    print(fitted.summary(), file=sys.stderr)
    write_rows([columns], save, as_json)
    if report:
        shoal.report(fitted, report)


ALL = (identify, simulate, forecast)
