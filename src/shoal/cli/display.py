"""What the commands print."""

import json
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from typer import Exit

import shoal
from shoal.common.errors import count


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show a fit's progress on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    from shoal.runtime.workers import progress_listener

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)
        token = progress_listener.set(
            lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
        )
        try:
            yield
        finally:
            progress_listener.reset(token)


def print_text(text: str) -> None:
    """Names from a file must neither drive the terminal nor fail on one that lacks their letters."""
    shown = "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)
    encoding = sys.stdout.encoding or "utf-8"
    print(shown.encode(encoding, "replace").decode(encoding))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item)))


def comparison_text(results: Any) -> str:
    from shoal.common.text import paragraph
    from shoal.validation.summary import figure, score_name, table

    keys = [key for key in results if f"{key}_se" in results]
    rows = [["Model", *map(score_name, keys), "Seconds"]]
    for name, row in results.iterrows():
        cells = (
            f"{figure(key, row[key])} ± {row[key + '_se']:{'.1%' if key == 'accuracy' else '.2g'}}" for key in keys
        )
        rows.append([name, *("-" if cell.startswith("- ") else cell for cell in cells), f"{row['fit_seconds']:.2f}"])
    gaps = results[keys[0]] - results[keys[0]].iloc[0]
    close = results.index[gaps <= 2 * results["gap_se"]][1:]
    verdict = (
        f"Within two standard errors of the best: {', '.join(close)}." if len(close) else "The first is clearly best."
    )
    how = f"Means ± standard errors, from {results.attrs['method']}. Seconds are for one fit on one core. {verdict}"
    return table(rows, "<" + ">" * (len(keys) + 1)) + "\n" + paragraph(how)


def print_model(model: Any, as_json: bool) -> None:
    if as_json:
        print_json(model_facts(model))
    else:
        print_text(model.summary())


def deliver(fitted: Any, path: Path | None, report: Path | None, as_json: bool) -> None:
    """How a command that fits ends. The model is saved first, so that no later failure loses it."""
    interrupted, failed = getattr(fitted, "stop_reason_", None) == "interrupted", False
    outcome = "The model was not saved: add -o FILE."
    if path:
        try:
            shoal.save(fitted, path)
            outcome = f"Saved the {'best model so far' if interrupted else 'model'} to {path}."
        except OSError as error:
            outcome, failed = f"Error: cannot write {path}: {error.strerror}. {_save_elsewhere(fitted, path)}", True
    try:
        print_model(fitted, as_json)
    finally:
        print(f"\n{outcome}", file=sys.stderr)
    if failed or interrupted:
        raise Exit(1 if failed else 130)
    if report:
        shoal.report(fitted, report)
        print(f"Wrote the report to {report}.", file=sys.stderr)


def _save_elsewhere(fitted: Any, path: Path) -> str:
    """Try folders that may lie on different disks, and say where the model is."""
    name = f"{path.stem[:40]}-{secrets.token_hex(3)}.shoal"
    folders: list[Callable[[], Any]] = [Path.cwd, Path.home, tempfile.gettempdir]
    for folder in folders:
        with suppress(OSError, RuntimeError):  # the latter if there is no home folder
            shoal.save(fitted, spare := Path(folder(), name).absolute())
            return f"The model is kept in {spare} instead."
    return "Nor could it be kept in the current, home or temporary folder. Make room, and fit again."


def write_answers(
    model: Any,
    data: Path,
    read: dict[str, Any],
    level: float | None,
    keep: list[str] | None,
    output: Path | None,
    as_json: bool,
    of: str = "observation",
    quantiles: Sequence[float] = (),
) -> None:
    from shoal.workflow.predicting import prediction_batches

    typed = output is not None and output.suffix.lower() == ".xlsx"
    batches: Any = prediction_batches(model, data, read, level, keep or [], typed=typed, of=of, quantiles=quantiles)
    with closing(batches):  # if writing fails, its threads must end now and not at the interpreter's exit
        write_rows(batches, output, as_json)


def write_rows(batches: Iterable[Any], output: Path | None, as_json: bool) -> None:
    from shoal.tables.writer import write_table

    n_rows = write_table(batches, output, as_json=as_json)
    if output:
        print(f"Wrote {count(n_rows, 'row')} to {output}.", file=sys.stderr)


def model_facts(model: Any) -> dict[str, Any]:
    """What `summary` says, as data."""
    from shoal.ensemble.committee import kinds_of_member
    from shoal.validation.learner import name_of

    is_table = isinstance(model, shoal.TableModel | shoal.TableMap)
    facts: dict[str, Any] = {}
    if model.purpose == "target":
        learner, fitted = model.stored().learner, model.model_
        facts |= {"estimator": name_of(learner), "parameters": learner.settings(), "task": fitted.task.name}
        facts |= {"target": model.response.names} if is_table else {}
        facts |= {"classes": model.score_labels} if is_table and fitted.task.probabilities else {}
        kinds = kinds_of_member(fitted.predictor).items()
        facts["networks"] = [{"shape": shape, "count": number, "share": share} for (shape, _), (number, share) in kinds]
        facts["distillation"] = fitted.distillation
    else:
        estimator = model.estimator if is_table else model
        facts |= {"estimator": type(estimator).__name__, "parameters": estimator.get_params()}
        for name in "quantization_error", "topographic_error", "explained_variance_ratio", "rank":
            facts |= {name: getattr(estimator, f"{name}_")} if hasattr(estimator, f"{name}_") else {}
    if is_table:
        facts |= {"n_rows": model.n_rows, "columns": dict(model.encoding.treatments()), "notes": model.notes}
    held_out = getattr(model, "held_out_", None)
    return facts | {"stop_reason": getattr(model, "stop_reason_", None), "held_out": held_out and asdict(held_out)}
