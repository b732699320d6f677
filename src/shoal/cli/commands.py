"""The commands. Each is a thin front to the library."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import shoal
from shoal.cli import options, starting
from shoal.cli.display import comparison_text, deliver, print_json, print_model, print_text, progress_bar, write_answers
from shoal.cli.options import (
    Answers,
    Checkpoint,
    Counts,
    Data,
    Groups,
    Json,
    Keep,
    ModelFile,
    Report,
    Save,
    Scheduler,
    Settings,
    Target,
    TargetColumn,
    Task,
    Weight,
    check_outputs,
    reads_a_table,
)
from shoal.common import registry
from shoal.common.errors import ModelFileError, ParameterError, count
from shoal.runtime.files import replacing


@reads_a_table
def fit(
    data: Data,
    target: Target,
    output: Save = None,
    model: Annotated[str, Option(help="The kind of model. `shoal models` lists them.")] = "mlp",
    settings: Settings = None,
    task: Task = "auto",
    sample_weight: Weight = None,
    counts: Counts = None,
    groups: Groups = None,
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Dates or times, to score predictions of later rows from earlier ones."),
    ] = None,
    loss: Annotated[str | None, Option(help="The loss function, such as poisson, gamma or 'quantile(0.9)'.")] = None,
    bounds: Annotated[
        str | None,
        Option(metavar="LOW,HIGH", help="The target's range: '0,1', '0,' for no upper limit, or 'none' for no limits."),
    ] = None,
    monotone: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=+1", help="Make the prediction only rise (+1) or only fall (-1) with a column. Repeatable."
        ),
    ] = None,
    threshold: Annotated[
        str | None,
        Option(
            metavar="RULE",
            help="The decision threshold: a probability, f1, balanced, 'recall>=0.9' or 'precision>=0.8'.",
        ),
    ] = None,
    costs: Annotated[
        list[str] | None,
        Option(metavar="CLASS=COST", help="The cost of misclassifying a class; other errors cost 1. Repeatable."),
    ] = None,
    effort: Annotated[
        str | None, Option(help="How widely the default model searches: quick, default or thorough.")
    ] = None,
    max_time: Annotated[
        float | None, Option(metavar="SECONDS", help="An approximate limit on the training time of an MLP or a KAN.")
    ] = None,
    report: Report = None,
    checkpoint: Checkpoint = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Fit a model to a table and print its held-out score."""
    check_outputs([output, report], [data])
    own: dict[str, Any] = {
        "target": target,
        "model": model,
        "task": task,
        "sample_weight": sample_weight,
        "counts": counts,
    }
    # Without a column, --set may turn the search for one off.
    own |= {name: column for name, column in {"groups": groups, "time": time}.items() if column}
    own |= options.knowledge(loss, bounds, monotone, threshold, costs)
    own |= {name: value for name, value in {"effort": effort, "max_time": max_time}.items() if value is not None}
    given = options.beside({"data": data, "read": read} | own, settings)
    ready = starting.ready_to_fit(with_helpers=not (scheduler or "n_jobs" in given))
    with ready, options.long_run(checkpoint, scheduler), progress_bar():
        fitted = shoal.fit(**given)
    deliver(fitted, output, report, as_json)


@reads_a_table
def predict(
    model: ModelFile,
    data: Data,
    output: Answers = None,
    interval: Annotated[float | None, Option(metavar="LEVEL", help="Add a prediction interval, such as 0.95.")] = None,
    of: Annotated[
        str, Option(metavar="WHAT", help="observation for a prediction interval, mean for a confidence interval.")
    ] = "observation",
    quantiles: Annotated[str, Option(metavar="LEVELS", help="Add quantiles, such as 0.1,0.5,0.9.")] = "",
    keep: Keep = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Write a prediction for every row of a table."""
    starting.import_ahead("shoal.workflow.predicting", "shoal.storage.modelfile")
    from shoal.common.parameters import one_of
    from shoal.workflow.predicting import for_tables

    check_outputs([output], [model, data])
    if one_of("--of", of, ("observation", "mean")) == "mean" and interval is None and not quantiles:
        raise shoal.ParameterError("--of mean needs a level too, such as --interval 0.95.")
    fitted = shoal.load(model)
    if isinstance(fitted, shoal.ImportedModel):
        fitted = options.for_table(fitted, data, read, keep=keep)
    fitted = for_tables(fitted, data, read, target=True, keep=keep)
    write_answers(fitted, data, read, interval, keep, output, as_json, of, options.numbers("--quantiles", quantiles))


@reads_a_table
def evaluate(
    model: ModelFile,
    data: Data,
    target: TargetColumn = None,
    sample_weight: Weight = None,
    counts: Counts = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Score a model on a table that holds the target."""
    from shoal.validation.summary import score_table

    if not isinstance(fitted := options.for_table(shoal.load(model), data, read, target), shoal.TableModel):
        remedy = " Run it on a record with `shoal simulate`." * (registry.purpose_of(fitted) == "signals")
        raise ModelFileError(f"{model} is not from `shoal fit`, so it knows no target column to be scored on.{remedy}")
    scores = fitted.evaluate(data, sample_weight, counts=counts, **read)
    if as_json:
        print_json(scores)
        return
    heading = (
        f"Scores on {count(scores.pop('n_rows'), 'row')}. They are optimistic if the model was fitted to these rows."
    )
    print_text(
        heading
        + "\n"
        + score_table({"Model": scores}, fitted.score_labels, exclusive=fitted.response.classes is not None)
    )


@reads_a_table
def compare(
    data: Data,
    target: Target,
    model: Annotated[
        list[str] | None, Option(help="A model with any settings, such as 'mlp hidden=5'. Repeatable.")
    ] = None,
    folds: Annotated[str, Option(help="The kind of folds: auto, plain, stratified, grouped or time.")] = "auto",
    n_folds: Annotated[int, Option(help="How many folds.")] = 5,
    groups: Groups = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="Predict later rows from earlier ones.")] = None,
    test: Annotated[Path | None, Option(help="A fixed test set, in place of folds.")] = None,
    task: Task = "auto",
    sample_weight: Weight = None,
    counts: Counts = None,
    checkpoint: Checkpoint = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Cross-validate models beside constant, linear and boosting baselines."""
    models = {line: (line.partition(" ")[0], options.parameters(line.split()[1:])) for line in model or ["mlp"]}
    splitting: dict[str, Any] = {"folds": folds, "n_folds": n_folds, "groups": groups, "time": time, "test": test}
    with options.long_run(checkpoint, scheduler), progress_bar():
        results = shoal.compare(
            data, target, models, task=task, sample_weight=sample_weight, counts=counts, read=read, **splitting
        )
    if as_json:
        print_json({"method": results.attrs["method"], "models": json.loads(results.to_json(orient="index"))})
    else:
        print_text(comparison_text(results))


@reads_a_table
def report(
    model: ModelFile,
    data: Annotated[Path | None, Argument(help="The training table, or new rows with the target.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="By default the model's name with .html.")] = None,
    target: TargetColumn = None,
    *,
    read: dict[str, Any],
) -> None:
    """Write an HTML page about a saved model."""
    check_outputs([output := output or model.with_suffix(".html")], [model, data])
    with progress_bar():
        shoal.report(shoal.load(model), output, data, target=target or None, **read)
    print(f"Wrote the report to {output}.", file=sys.stderr)


def show(model: ModelFile, as_json: Json = False) -> None:
    """Print a saved model's summary."""
    print_model(shoal.load(model), as_json)


def models(as_json: Json = False) -> None:
    """List the models that --model takes."""
    if as_json:
        print_json({name: entry._asdict() for name, entry in registry.ALL_MODELS.items()})
        return
    for name, entry in registry.ALL_MODELS.items():
        print(f"{name:20}{entry.description} ({', '.join(entry.estimators)})")


def example(path: Annotated[Path, Argument(help="The CSV file to write.")] = Path("wine.csv")) -> None:
    """Write a table to try Shoal on: reactor.csv, diabetes.csv, sales.csv, or under any other name 178 wines."""
    from shoal.app.examples import EXAMPLES

    chosen = EXAMPLES.get(path.name, EXAMPLES["wine.csv"])
    text, target = chosen.content(), chosen.targets[0]
    if (path := path.expanduser()).exists() and path.read_bytes() != text:
        raise ParameterError(f"{path} exists, and would be overwritten. Name another file.")
    with replacing(path) as file:
        file.write(text)
    advice = f"forecast {path} --output {target} --steps 12" if chosen.is_series else f"fit {path} {target}"
    print(f"Wrote {path}. {chosen.about}\nTry: shoal {advice}", file=sys.stderr)


def app(
    port: Annotated[int, Option(min=0, max=65535, help="The port; by default, any that is free.")] = 0,
    browser: Annotated[bool, Option(help="Whether to open the browser.")] = True,
) -> None:
    """Fit, question and use models in the browser, on this machine alone."""
    from importlib.util import find_spec

    if not all(map(find_spec, ["starlette", "uvicorn"])):
        raise ParameterError('The app needs the extra [app]. In a clone of Shoal, run: pip install ".[app]"')
    from shoal.app.serving import serve

    serve(port, browser=browser)


ALL = (fit, predict, evaluate, compare, report, show, models, example, app)
