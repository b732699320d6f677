"""The commands for tables without a target."""

from typing import Annotated, Any

from typer import Option

import shoal
from shoal.cli import options
from shoal.cli.display import deliver, progress_bar, write_answers
from shoal.cli.options import (
    Answers,
    Data,
    Json,
    Keep,
    ModelFile,
    Report,
    Save,
    Settings,
    Weight,
    check_outputs,
    reads_a_table,
)


@reads_a_table
def map(
    data: Data,
    output: Save = None,
    columns: Annotated[str, Option(help="The inputs, as in a formula, such as '. - year'.")] = ".",
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="Classes to label the units by. The column is not used as an input.")
    ] = None,
    model: Annotated[str, Option(help="som, competitive, pca, ica or art.")] = "som",
    n_clusters: Annotated[
        int | None, Option(help="How many clusters to group the units into. By default it is chosen.")
    ] = None,
    settings: Settings = None,
    sample_weight: Weight = None,
    report: Report = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Fit a self-organizing map, or another model that needs no target."""
    check_outputs([output, report], [data])
    own = {"columns": columns, "model": model, "label": label, "n_clusters": n_clusters, "sample_weight": sample_weight}
    with progress_bar():
        fitted = shoal.fit_map(**options.beside({"data": data, "read": read} | own, settings))
    deliver(fitted, output, report, as_json)


@reads_a_table
def transform(
    model: ModelFile,
    data: Data,
    output: Answers = None,
    keep: Keep = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Write each row's place on a map, its cluster, or its components."""
    from shoal.workflow.predicting import for_tables

    check_outputs([output], [model, data])
    fitted = for_tables(shoal.load(model), data, read, target=False, keep=keep)
    write_answers(fitted, data, read, None, keep, output, as_json)


ALL = (map, transform)
