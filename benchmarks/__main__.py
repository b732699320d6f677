"""Run benchmark cases and print the Markdown tables that docs/performance.md holds."""

import argparse
import importlib
import pkgutil
import warnings
from pathlib import Path

import benchmarks
from benchmarks.common import CASES, Setup


def main():
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"benchmarks.{module.name}")
    listing = "\n".join(f"  {name:20}{case.__doc__.splitlines()[0]}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks", epilog=f"cases:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help="by default, all")
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds uci/, tables/ and so on")
    parser.add_argument("--rscript", action="append", help="an Rscript for the R peers; repeat it if they need several")
    parser.add_argument("--quick", action="store_true", help="fewer splits and seeds; not for reporting")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    for name in arguments.cases or CASES:
        print(f"\n## {name}\n", flush=True)
        for number, row in enumerate(
            CASES[name](Setup(arguments.data, arguments.rscript or ["Rscript"], arguments.quick))
        ):
            if not number:
                print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
            cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row.values())
            print(f"| {' | '.join(cells)} |", flush=True)


main()
