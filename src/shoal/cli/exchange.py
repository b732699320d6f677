"""The commands that take networks out of Shoal and bring them in."""

import re
import sys
from copy import copy
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

import shoal
from shoal.cli import options
from shoal.cli.display import deliver, progress_bar
from shoal.cli.options import Data, Json, ModelFile, Save, Settings, check_outputs, reads_a_table
from shoal.common.errors import ParameterError
from shoal.common.text import paragraph


def _bytes(text: str) -> int:
    if not (
        found := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([km])i?)?b?", re.sub(r",(?=\d{3})", "", text.strip().lower()))
    ):
        raise BadParameter("give a number of bytes, such as 16384 or 16KB.")
    return int(float(found[1]) * {None: 1, "k": 2**10, "m": 2**20}[found[2]])


MaxBytes = Annotated[
    int | None, Option(parser=_bytes, metavar="SIZE", help="The most accurate copy within this size, such as 16KB.")
]


def export(
    model: ModelFile,
    path: Annotated[
        Path | None, Argument(help="Its suffix picks the format: .c, .m, .js, .py, .onnx, .xlsx or .html.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The same as PATH.")] = None,
    precision: Annotated[str, Option(help="double or single, for C and ONNX.")] = "double",
    level: Annotated[float, Option(help="The level of the prediction intervals.")] = 0.95,
    bare: Annotated[bool, Option("--bare", help="Leave out the intervals and the novelty.")] = False,
    max_bytes: MaxBytes = None,
    data: Annotated[Path | None, Option(help="Typical rows, for a closer copy under --max-bytes.")] = None,
) -> None:
    """Write a model as C, MATLAB, JavaScript, Python, ONNX, a workbook or a what-if page."""
    from shoal.exporting.formats import checked_path, prepared

    if not (target := path or output) or (path and output):
        raise ParameterError("Name one file to write, as in: shoal export model.shoal model.c")
    if data and max_bytes is None:
        raise ParameterError("--data is for making a smaller copy. Give --max-bytes too, or leave it out.")
    check_outputs([target], [model, data] if data else [model])
    settings: dict[str, Any] = {"path": checked_path(target), "precision": precision, "level": level, "bare": bare}
    fitted, lost = shoal.load(model), ""
    if max_bytes is not None:
        with progress_bar():
            fitted, lost = _within(max_bytes, fitted, data, settings)
    made = prepared(fitted, **settings)
    print(
        paragraph(f"Wrote {' and '.join(map(str, made.write()))}: {made.words}"),
        *[lost] * bool(lost),
        sep="\n",
        file=sys.stderr,
    )


def _within(max_bytes: int, model: Any, data: Path | None, settings: dict[str, Any]) -> tuple[Any, str]:
    """The model that fits, and what it lost."""
    from shoal.common.registry import purpose_of
    from shoal.exporting.formats import prepared
    from shoal.validation.summary import describe_copy
    from shoal.workflow.budgets import fewer_members, too_small
    from shoal.workflow.predicting import for_tables

    if (purpose := purpose_of(model)) == "target":
        rows = (
            data and for_tables(copy(model), data, {}, target=True).encode(data)
            if not isinstance(model, shoal.TableModel)
            else data
        )
        small = shoal.distill(model, rows, max_bytes=max_bytes, export=settings)
        advice = "\nFor a closer copy, give the training table as --data." * (
            data is None and "made_up" in small.distillation_
        )
        return small, describe_copy(small.distillation_) + advice
    if (size := prepared(model, **settings).size) <= max_bytes:
        return model, ""
    if purpose != "signals":
        too_small(max_bytes, size)
    return fewer_members(model, max_bytes, lambda own: prepared(own, **settings).size)


@reads_a_table
def distill(
    model: ModelFile,
    data: Data,
    output: Save = None,
    max_bytes: MaxBytes = None,
    settings: Settings = None,
    as_json: Json = False,
    *,
    read: dict[str, Any],
) -> None:
    """Compress an ensemble into one small network, and say what accuracy is lost."""
    from shoal.workflow.predicting import for_tables

    check_outputs([output], [model, data])
    teacher = for_tables(shoal.load(model), data, read, target=True)
    given = {"model": teacher, "data": teacher.open(data, **read)} | (
        {} if max_bytes is None else {"max_bytes": max_bytes}
    )
    with progress_bar():
        student = shoal.distill(**options.beside(given, settings))
    deliver(student, output, None, as_json)


def import_(
    source: Annotated[Path, Argument(help="MATLAB's .mat or .m, R's .rds or .RData, or a text file of weights.")],
    output: Save = None,
    name: Annotated[str | None, Option(help="Which network, if the file holds several.")] = None,
    inputs: Annotated[str | None, Option(metavar="A,B,C", help="Names for the inputs, in their order.")] = None,
    target: options.TargetColumn = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Such as classes=no,yes or sizes=4,3,1. Repeatable."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a model file of a network that was trained in MATLAB or R."""
    import inspect

    from shoal.common.parameters import check_names
    from shoal.importing.contents import READERS

    check_outputs([output], [source])
    reader = getattr(shoal, READERS.get(source.suffix.lower(), "from_weights"))
    own = {"name": name, "input_names": inputs and [each.strip() for each in inputs.split(",")], "target": target}
    given = {key: value for key, value in own.items() if value} | options.parameters(settings)
    check_names(reader.__name__, given, list(inspect.signature(reader).parameters)[1:])
    deliver(reader(source, **given), output, None, as_json)


ALL = (export, distill, import_)
