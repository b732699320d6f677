"""The commands that put a saved model to work."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import shoal
from shoal.cli import options
from shoal.cli.display import print_json, print_text, write_rows
from shoal.cli.options import Answers, Json, ModelFile, TargetColumn, check_outputs, reads_a_table
from shoal.common.errors import ParameterError

Goal = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A target, a class's probability, or an expression of them. Repeatable."),
]
Aim = Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A value to hit. Repeatable.")]
SubjectTo = Annotated[
    list[str] | None,
    Option(metavar="NAME=LOW,HIGH", help="A constraint, such as z=62,68 or z=,5 or a+b+c=1. Repeatable."),
]
Bounds = Annotated[
    list[str] | None, Option(metavar="COLUMN=LOW,HIGH", help="An input's range, or its allowed levels. Repeatable.")
]
Fixed = Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Hold an input at a value. Repeatable.")]
Whole = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="An input that must be an integer, or 'none'. Repeatable.")
]
Also = Annotated[list[Path] | None, Option(metavar="MODEL", help="A further model of the same inputs. Repeatable.")]
Supported = Annotated[
    bool, Option("--supported/--anywhere", help="Whether to search only combinations of inputs like those in training.")
]
Level = Annotated[float, Option(help="The level of the intervals.")]
Rows = Annotated[Path | None, Argument(help="The table that the model was fitted to.")]
_EXPLANATIONS = {
    "effects": "Average marginal effects, with confidence intervals.",
    "contributions": "Shapley values: with the baseline, those of a row add up to its prediction.",
    "interactions": "Sobol' indices: shares of the prediction's variance.",
    "importance": "Permutation feature importance: how much worse the model does with a column shuffled.",
    "profile": "Partial dependence: the mean prediction, with a confidence band.",
}


def _search(function: Any, given: dict[str, Any]) -> None:
    paths, data, output = [given["model"], *(given["also"] or [])], given["data"], given["output"]
    check_outputs([output], [*paths, data])
    models = [shoal.load(path) for path in paths]
    models = [options.for_table(each, data, given["read"]) for each in models] if data else models
    settings = {name: given[name] for name in ("maximize", "minimize", "n", "supported", "level")}
    for name in "target", "subject_to", "bounds", "fixed":
        settings[name] = options.ranges(f"--{name.replace('_', '-')}", given[name])
    settings["whole"] = False if given["whole"] == ["none"] else given["whole"] or None
    _write(function(models, data=_rows(models[0], data, given["read"]), **settings), output, given["as_json"])


def _rows(model: Any, data: Path | None, read: dict[str, Any]) -> Any:
    if data is not None and not isinstance(model, shoal.TableModel):
        raise ParameterError("A table goes with a model from `shoal fit`. Use this model from Python.")
    return data and model.open(data, **read)


def _write(table: Any, output: Path | None, as_json: bool) -> None:
    if output:
        import pyarrow as pa

        write_rows([pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()], output, as_json)
    elif as_json:
        print_json(json.loads(table.to_json(orient="records", date_format="iso", double_precision=15)))
    elif len(table) == 1:
        shown = table.iloc[0].map(lambda value: f"{value:.6g}" if isinstance(value, float) else value)
        print_text(shown.to_string())
    else:
        print_text(table.to_string(index=False, float_format="{:.5g}".format))


@reads_a_table
def optimize(
    model: ModelFile,
    data: Rows = None,
    maximize: Goal = None,
    minimize: Goal = None,
    target: Aim = None,
    subject_to: SubjectTo = None,
    bounds: Bounds = None,
    fixed: Fixed = None,
    whole: Whole = None,
    also: Also = None,
    n: Annotated[
        int | None, Option("-n", "--n", help="How many optima, or points of the Pareto front, at most.")
    ] = None,
    supported: Supported = True,
    level: Level = 0.95,
    output: Answers = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Find the inputs at which a model's predictions are best."""
    _search(shoal.optimize, locals())


@reads_a_table
def suggest(
    model: ModelFile,
    data: Rows = None,
    maximize: Goal = None,
    minimize: Goal = None,
    target: Aim = None,
    subject_to: SubjectTo = None,
    bounds: Bounds = None,
    fixed: Fixed = None,
    whole: Whole = None,
    also: Also = None,
    n: Annotated[int, Option("-n", "--n", help="How many runs.")] = 1,
    supported: Supported = True,
    level: Level = 0.95,
    output: Answers = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Choose the runs to make next. Give the table too, so that none is repeated."""
    _search(shoal.suggest, locals())


@reads_a_table
def explain(
    model: ModelFile,
    data: Annotated[Path, Argument(help="The training table; for contributions, the rows to explain.")],
    what: Annotated[str, Argument(help=f"{', '.join(_EXPLANATIONS)}.")] = "effects",
    column: Annotated[
        list[str] | None, Option(help="An input to explain; a profile takes one or two. Repeatable.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Give the effects separately for each value of this column.")
    ] = None,
    of: Annotated[str | None, Option(metavar="NAME", help="The target or class to explain.")] = None,
    background: Annotated[Path | None, Option(help="The rows that contributions are relative to.")] = None,
    target: TargetColumn = None,
    level: Level = 0.95,
    output: Answers = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Print a model's effects, contributions, interactions, importance or a profile."""
    from shoal.common.parameters import one_of
    from shoal.validation.summary import OFF_CENTRE

    check_outputs([output], [model, data, background])
    one_of("What to explain", what, _EXPLANATIONS)
    given = (fitted := options.for_table(shoal.load(model), data, read, target)), _rows(fitted, data, read)
    if what == "effects":
        table = shoal.explain.effects(*given, columns=column or None, by=by, output=of, level=level)
    elif what == "contributions":
        table = shoal.explain.contributions(*given, background=_rows(fitted, background, read), output=of)
    elif what == "importance":
        table = shoal.explain.importance(*given, output=of).reset_index()
    elif what == "profile":
        if not column:
            raise ParameterError("A profile needs a column or two: --column NAME.")
        table = shoal.explain.partial_dependence(fitted, column, given[1], output=of, level=level)
    else:
        table = shoal.explain.interactions(*given, output=of).table()
    words = [_EXPLANATIONS[what], *[OFF_CENTRE] * (what == "effects")] if not (output or as_json) else []
    if what in ("contributions", "interactions") and len(labels := fitted.score_labels) > 1:
        words.append(f"For {of or labels[-1 if fitted.model_.task.probabilities else 0]!r}; --of names another.")
    if words:
        print(*words, sep="\n", file=sys.stderr)
    _write(table, output, as_json)


ALL = (optimize, suggest, explain)
