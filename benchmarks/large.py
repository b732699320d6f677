"""Data past memory, and Dask."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import shoal
from benchmarks.common import case, friedman, rmse, timed

_ON_A_MAP = """import numpy as np, shoal
shoal.save(shoal.MLPRegressor((20,)).fit(np.load('X.npy', 'r'), np.load('y.npy', 'r')), 'm.shoal')"""


def _write(folder, n_rows, text=True):
    rng, step = np.random.default_rng(0), min(n_rows, 500_000)
    X, y = (
        np.lib.format.open_memmap(folder / name, "w+", shape=shape)
        for name, shape in (("X.npy", (n_rows, 10)), ("y.npy", (n_rows,)))
    )
    schema = pa.schema([(name, pa.float64()) for name in "abcdefghijy"])
    with (
        pyarrow.parquet.ParquetWriter(folder / "d.parquet", schema) as parquet,
        pyarrow.csv.CSVWriter(folder / "d.csv", schema) as lines,
    ):
        for rows in (slice(first, first + step) for first in range(0, n_rows, step)):
            X[rows], y[rows] = (part.round(6) for part in friedman(step, 10, rng))
            for writer in (parquet, lines) if text else [parquet]:
                writer.write_table(pa.table([*np.array(X[rows].T), np.array(y[rows])], schema=schema))


def watched(arguments, folder, cap=np.inf):
    """The seconds, and the most resident memory that the process and its helpers had together.

    Past `cap` bytes the process is killed, and the case fails."""
    import psutil

    def run():
        with psutil.Popen(
            [sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            peak = 0
            while True:
                try:
                    peak = max(
                        peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
                    )
                    if peak > cap:
                        process.kill()
                        raise MemoryError(f"{peak / 1e6:.0f} MB are past the cap.")
                    assert process.wait(0.02) == 0
                    return peak
                except (psutil.TimeoutExpired, psutil.NoSuchProcess):
                    pass

    peak, seconds = timed(run)
    return seconds, peak // 2**20


@case
def past_memory(setup):
    """One network of 20 units on 10 columns of Friedman's function, whose noise is 1. Times include starting Python."""
    new_X, new_y = friedman(200_000, 10, np.random.default_rng(1))
    ways = {"Mapped array": ["-c", _ON_A_MAP]}
    ways |= {
        f"`shoal fit`, {name}": ["-m", "shoal", "fit", f"d.{name.lower()}", "y", "--set", "hidden=20", "-o", "m.shoal"]
        for name in ("Parquet", "CSV")
    }
    for n_rows in (100_000, 1_000_000, 10_000_000)[: 2 if setup.quick else 3]:
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), n_rows)
            for name, arguments in ways.items():
                (seconds, peak), model = watched(arguments, folder), shoal.load(Path(folder, "m.shoal"))
                error = rmse(getattr(model, "estimator", model).predict(new_X), new_y)
                yield {
                    "Rows": f"{n_rows:,}",
                    "From": name,
                    "Seconds": seconds,
                    "Peak MB": peak,
                    "RMSE on new rows": f"{error:.4f}",
                }


@case
def capped(setup):
    """Ten million rows of 10 columns from Parquet, killed if all its processes together ever hold more than 1 GB."""
    new_X, new_y = friedman(200_000, 10, np.random.default_rng(1))
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), n_rows := 10**6 if setup.quick else 10**7, text=False)
        command = ["-m", "shoal", "fit", "d.parquet", "y", "-o", "m.shoal"]
        seconds, peak = watched(command, folder, cap=10**9)
        error = rmse(shoal.load(Path(folder, "m.shoal")).estimator.predict(new_X), new_y)
    yield {"Rows": f"{n_rows:,}", "Model": "The default ensemble", "Seconds": seconds, "Peak MB": peak} | {
        "RMSE on new rows": f"{error:.4f}"
    }


@case
def growth(setup):
    """The default ensemble on arrays of 10 columns."""
    new_X, new_y = friedman(200_000, 10, np.random.default_rng(1))
    for n_rows in 100_000, 1_000_000:
        model, seconds = timed(shoal.MLPRegressor().fit, *friedman(n_rows, 10, np.random.default_rng(0)))
        yield {
            "Rows": f"{n_rows:,}",
            "Seconds": seconds,
            "RMSE on new rows": f"{rmse(model.predict(new_X), new_y):.4f}",
        }


@case
def cluster(setup):
    """A million rows and 20 units: locally, and on two Dask workers of one thread each on the same two cores."""
    import dask.array
    from distributed import Client

    (X, y), (new_X, new_y) = (friedman(n_rows, 10, np.random.default_rng(n_rows)) for n_rows in (1_000_000, 200_000))
    start = np.random.default_rng(0).normal(size=241)
    step = shoal.MLPRegressor(
        (20,),
        trainer=shoal.LevenbergMarquardt(exact=True),
        max_iter=1,
        weight_decay=0.1,
        scale=False,
        start_weights=start,
    )
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        steps = []
        for name, inputs in ("In memory", X), ("Dask", dask.array.from_array(X, (125_000, 10))):
            steps.append(np.concatenate([each.ravel() for each in step.fit(inputs, y).weights_]))
            model, seconds = timed(shoal.MLPRegressor((20,)).fit, inputs, y)
            yield {
                "Where": name,
                "Seconds": seconds,
                "RMSE on new rows": f"{rmse(model.predict(new_X), new_y):.4f}",
                "One step differs by": float(np.abs(steps[-1] - steps[0]).max()),
            }
