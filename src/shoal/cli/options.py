"""Options that several commands share, and turning what was typed into Python values."""

import ast
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from shoal.common.errors import ParameterError
from shoal.runtime.files import check_writable

Data = Annotated[
    Path, Argument(help="CSV or other text, xlsx, Parquet, or a file of SPSS, Stata, R or MATLAB; - is standard input.")
]
Target = Annotated[str, Argument(help="A column's name, or a formula such as 'y ~ . - id'.")]
ModelFile = Annotated[Path, Argument(help="A model file, as `shoal fit -o` writes it.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Task = Annotated[str, Option(help="regression, classification or ordinal; by default the target decides.")]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="Sample weights: how much each row matters.")]
Counts = Annotated[str | None, Option(metavar="COLUMN", help="Frequencies: how many observations each row stands for.")]
Groups = Annotated[
    str | None, Option(metavar="COLUMN", help="Subject or batch IDs. Cross-validation keeps each group in one fold.")
]
Save = Annotated[Path | None, Option("--output", "-o", help="Save the model here.")]
Report = Annotated[Path | None, Option(metavar="HTML", help="Write a report here.")]
Answers = Annotated[Path | None, Option("--output", "-o", help="A .csv, .tsv, .xlsx or .parquet file.")]
TargetColumn = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="The target, if an imported network lacks its name. Repeatable.")
]
Keep = Annotated[list[str] | None, Option(metavar="COLUMN", help="Copy a column to the output. Repeatable.")]
Checkpoint = Annotated[
    Path | None, Option(metavar="FOLDER", help="Save progress here, and resume from it if the fit is run again.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers share the training.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A hyperparameter, such as hidden=10,5. Repeatable.")
]


def _reading(
    sheet: Annotated[
        str | None, Option(help="A workbook's sheet, by name or number; or a variable of R or MATLAB.")
    ] = None,
    encoding: Annotated[str | None, Option(help="The text encoding, such as utf-8 or cp1252.")] = None,
    delimiter: Annotated[str | None, Option(help="The field separator: one character, tab or space.")] = None,
    header_row: Annotated[int | None, Option(help="The row of column names, from 1; 0 for none.")] = None,
    data_row: Annotated[int | None, Option(help="The first row of data, from 1.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None,
    dayfirst: Annotated[bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")] = None,
    missing: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]WORD", help="Another word or number that marks a missing value. Repeatable."),
    ] = None,
    usual_missing: Annotated[
        bool | None,
        Option("--usual-missing/--no-usual-missing", help="Whether NA, null and the like mark missing values."),
    ] = None,
    below_limit: Annotated[
        str | None, Option(help="The value for a cell below a detection limit, such as <0.05: half, limit or zero.")
    ] = None,
    types: Annotated[
        list[str] | None,
        Option("--type", metavar="COLUMN=TYPE", help="A column's type: number, date, boolean or text. Repeatable."),
    ] = None,
    order: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=LOW,...,HIGH",
            help="A column's levels, lowest first. COLUMN may be a list (a,b) or a pattern (Q*). Repeatable.",
        ),
    ] = None,
) -> dict[str, Any]:
    given = locals() | {"missing": _markers(missing or []), "types": pairs("--type", types)}
    return given | {"order": {name: levels.split(",") for name, levels in pairs("--order", order).items()}}


def _markers(items: list[str]) -> list[str] | dict[str, list[str]] | None:
    """By column if any item names one; those that do not then stand under "*", for every column."""
    by_column: dict[str, list[str]] = {}
    for item in items:
        name, _, marker = item.rpartition("=")
        by_column.setdefault(name.strip() or "*", []).append(marker if name else item)
    return by_column if by_column.keys() - {"*"} else by_column.get("*")


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `read_table`, which it receives together as `read`."""
    shared = inspect.signature(_reading).parameters
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "read"]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        read = _reading(**{name: given.pop(name) for name in shared})
        command(**given, read=read)

    signature = inspect.Signature([*own, *shared.values()])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    return run


def pairs(option: str, items: list[str] | None) -> dict[str, str]:
    for item in items or []:
        if "=" not in item:
            raise ParameterError(f"{option} needs NAME=VALUE, not {item!r}.")
    return {name.strip(): value.strip() for name, _, value in (item.partition("=") for item in items or [])}


def for_table(model: Any, data: Path | None, read: dict[str, Any], target: Any = None, keep: Any = None) -> Any:
    """An imported network takes the names that it lacks from the table."""
    from shoal.importing import model as imported

    return imported.for_table(model, data, target or None, keep or (), **read)


def parameters(settings: list[str] | None) -> dict[str, Any]:
    return {name.replace("-", "_"): _value(text) for name, text in pairs("--set", settings).items()}


def numbers(option: str, text: str) -> list[Any]:
    """Parted by commas. An empty place is None."""
    try:
        return [float(word) if word.strip().lower() not in ("", "none") else None for word in text.split(",") if text]
    except ValueError:
        raise ParameterError(f"{option} needs numbers separated by commas, not {text!r}.") from None


def ranges(option: str, items: list[str] | None) -> dict[str, Any] | None:
    """NAME=VALUE or NAME=LOW,HIGH, with an empty end for none. The name may hold = itself, as a class's does."""
    found = {}
    for name, _, text in (item.rpartition("=") for item in items or []):
        if not name or name[-1] in "<>":
            raise ParameterError(f"{option} needs NAME=VALUE or NAME=LOW,HIGH, with an end left empty if it is open.")
        if name.strip() in found:
            raise ParameterError(f"{option} names {name!r} twice. Give both ends at once: {name}=LOW,HIGH.")
        values = [_value(word.strip()) if word.strip() else None for word in text.strip("()[] ").split(",")]
        found[name.strip()] = values if values[1:] else values[0]
    return found or None


def knowledge(
    loss: str | None, bounds: str | None, monotone: list[str] | None, threshold: str | None, costs: list[str] | None
) -> dict[str, Any]:
    """What the user knows beforehand, as the parameters of a model."""
    given: dict[str, Any] = {"loss": loss}
    if bounds is not None:
        given["bounds"] = bounds.lower() not in ("none", "false") and tuple(numbers("--bounds", bounds.strip("()[]")))
    if threshold is not None:
        label, rule = re.fullmatch(r"(?:(?!recall=|precision=)([^>]+?)=)?(.*)", threshold, re.DOTALL).groups()  # type: ignore[union-attr]
        given["threshold"] = {label: _value(rule)} if label else _value(rule)
    given["monotone"] = {name: _value(way) for name, way in pairs("--monotone", monotone).items()} or None
    if costs and costs[0].startswith("["):
        given["costs"] = _value(costs[0])
    elif costs:
        given["costs"] = {label: _value(cost) for label, cost in pairs("--costs", costs).items()}
    return {name: value for name, value in given.items() if value is not None}


def beside(own: dict[str, Any], settings: list[str] | None) -> dict[str, Any]:
    """A command's own arguments together with the model's parameters."""
    given = parameters(settings)
    if clash := given.keys() & own.keys():
        raise ParameterError(f"{clash.pop()} is not a model parameter. See --help for its own option.")
    return own | given


def _value(text: str) -> Any:
    """A Python literal, true, false or none in any case, or else words."""
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return [word.strip() for word in text.split(",")] if "," in text else text


@contextmanager
def long_run(folder: Path | None, scheduler: str | None) -> Iterator[None]:
    """Run the block with checkpoints and on a cluster, if they were asked for."""
    from shoal.runtime.checkpoints import checkpoint

    with checkpoint(folder), ExitStack() as stack:
        if scheduler is not None:
            try:
                import distributed
                import joblib
            except ImportError:
                raise ParameterError("--scheduler needs Dask. Install Shoal with its extra, .[dask].") from None
            try:
                client = stack.enter_context(distributed.Client(scheduler, timeout=10))
                client.wait_for_workers(1, timeout=10)
            except (OSError, ValueError, TypeError) as error:
                raise ParameterError(f"No Dask workers answer at {scheduler!r} ({error}). Check the address.") from None
            stack.enter_context(joblib.parallel_config(backend="dask"))
        yield


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Refuse outputs that cannot or must not be written. Called before any work, so that no long fit is lost."""
    wanted = [path.expanduser() for path in outputs if path]
    for number, path in enumerate(wanted):
        sources = [other.expanduser() for other in inputs if other]
        if path.is_file() and any(other.exists() and path.samefile(other) for other in sources):
            raise ParameterError(f"{path} is an input of this command, and would be overwritten. Name another file.")
        if path.is_dir() or not path.parent.is_dir():
            problem = "is a folder" if path.is_dir() else "is in a folder that does not exist"
            raise ParameterError(f"{path} {problem}. Name a file in an existing folder.")
        check_writable(path)
        if path.resolve() in [other.resolve() for other in wanted[:number]]:
            raise ParameterError(f"{path} is named for two outputs. Give each its own file.")
