"""The command for combinatorial problems."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from shoal.cli import options
from shoal.cli.display import print_json, print_text, progress_bar
from shoal.cli.options import Json, check_outputs
from shoal.common.errors import count
from shoal.common.registry import purpose_of

Answer = tuple[dict[str, Any], str, dict[str, Any]]  # the facts, the same in words, and the columns of a table


def solve(
    problem: Annotated[Path, Argument(help="A Gset graph, for Max-Cut; or a TSPLIB file, for a tour.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the answer: .csv, .tsv, .xlsx, .parquet or .json.")
    ] = None,
    method: Annotated[
        str | None, Option(help="Max-Cut: boltzmann, mean_field or hopfield. Tours: potts or hopfield_tank.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as sweeps=10000 or restarts=64. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find a large cut of a graph, or a short tour of cities."""
    from shoal.energy.problem_files import read_problem
    from shoal.tables.writer import table_format, write_table

    check_outputs([output], [problem])
    table_format(output)
    given = options.parameters(settings) | ({"method": method} if method else {})
    with progress_bar():
        read: Any = read_problem(problem)
        facts, words, columns = _tour(read.distances, given) if purpose_of(read) == "cities" else _cut(read, given)
    if output:
        write_table([columns], output)
    if as_json:
        print_json(facts)
    else:
        print_text(words)
    if output or not as_json:
        print(f"\nWrote the answer to {output}." if output else "\nTo keep the answer, add -o FILE.", file=sys.stderr)


def _settings(solver: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    from shoal.common.parameters import check_names

    _, *parameters = inspect.signature(solver).parameters.values()
    defaults = {parameter.name: parameter.default for parameter in parameters}
    check_names(solver.__name__, given, defaults)
    return defaults | given


def _cut(weights: Any, given: dict[str, Any]) -> Answer:
    from shoal.energy.ising import solve_maxcut

    found = solve_maxcut(weights, **(settings := _settings(solve_maxcut, given)))
    n_nodes, n_edges, sides = weights.shape[0], weights.nnz // 2, (found.best != found.best[0]).astype(int)
    facts = {"problem": "maxcut", "nodes": n_nodes, "edges": n_edges, "parameters": settings}
    facts |= {"cut": found.cut, "mean_cut": found.cuts.mean(), "sides": sides}
    words = (
        f"Max-Cut of {count(n_nodes, 'node')} and {count(n_edges, 'edge')}, by the {settings['method']} method.\n"
        f"Best cut: {found.cut:.10g}, reached by {(found.cuts == found.cut).sum():,} of "
        f"{count(len(found.cuts), 'replica')}. Their mean: {found.cuts.mean():.7g}.\n"
        f"The sides have {n_nodes - sides.sum():,} and {count(sides.sum(), 'node')}."
    )
    return facts, words, {"node": range(1, n_nodes + 1), "side": sides}


def _tour(distances: Any, given: dict[str, Any]) -> Answer:
    from shoal.common.text import paragraph
    from shoal.energy.tsp import solve_tsp

    found = solve_tsp(distances, **(settings := _settings(solve_tsp, given)))
    tours = {"tour": found.tour + 1, "polished_tour": found.polished_tour + 1}
    facts = {"problem": "tsp", "cities": len(distances), "parameters": settings}
    facts |= {"length": found.length, "polished_length": found.polished_length, **tours}
    lines = [
        f"A tour of {len(distances):,} cities, by the {settings['method']} method.",
        f"The network's own, best of {count(len(found.tours), 'restart')}, has length {found.length:.10g}:",
        " ".join(map(str, tours["tour"])),
        f"Polished by 2-opt, the best has length {found.polished_length:.10g}:",
        " ".join(map(str, tours["polished_tour"])),
    ]
    return facts, "\n".join(map(paragraph, lines)), {"stop": range(1, len(distances) + 1), **tours}


ALL = (solve,)
