"""Every registered model through every interface, with its defaults. Each measurement has a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import shoal
from benchmarks.common import case, friedman, peak_megabytes, timed
from shoal.common import registry

NARROW, WIDE, MOST_SECONDS = 5, 50, 120
# These keep every row, make a unit for many of them, or go through a recording many times in order.
NOT_AT_A_MILLION = {"grnn", "pnn", "artmap", "art", *registry.SIGNAL_MODELS}


def _table(name, n_rows, n_inputs):
    rng, task = np.random.default_rng(n_rows + n_inputs), next(iter(registry.ALL_MODELS[name].estimators))
    if task == "signals":  # a second-order plant behind a saturation
        from scipy.signal import lfilter

        X = rng.normal(size=(n_rows, n_inputs // 5))
        y = lfilter([0, 0.3], [1, -1.3, 0.5], np.tanh(X.sum(axis=1) / X.shape[1] ** 0.5)) + rng.normal(0, 0.02, n_rows)
    else:
        X, y = friedman(n_rows, n_inputs, rng)
    frame = pd.DataFrame(X).add_prefix("x")
    return task, frame if task == "map" else frame.assign(y=np.digitize(y, [12, 17]) if task == "classification" else y)


def _measure(interface, name, n_rows, n_inputs):
    warnings.simplefilter("ignore")
    kind = registry.resolve(next(iter(registry.ALL_MODELS[name].estimators.values())))

    def by_estimator(task, frame):
        X, y = frame.filter(like="x").to_numpy(), frame["y"].to_numpy() if "y" in frame else None
        model, seconds = timed(kind().fit, X, y)
        use = next(getattr(model, each) for each in ("simulate", "predict", "transform") if hasattr(model, each))
        return seconds, timed(use, X)[1]

    def by_table(task, frame):
        model, seconds = timed(shoal.fit_map if task == "map" else partial(shoal.fit, target="y"), frame, model=name)
        return seconds, timed(model.transform if task == "map" else model.predict, frame)[1]

    first = sum(by_estimator(*_table(name, 100, NARROW)))
    fit, predict = (by_table if interface == "table" else by_estimator)(*_table(name, n_rows, n_inputs))
    print(json.dumps({"first": first, "fit": fit, "predict": predict, "MB": peak_megabytes()}))


def _run(arguments, **settings):
    """The output so far, and the seconds, which are None past the limit."""
    command = ["timeout", "--signal=KILL", str(MOST_SECONDS), sys.executable, *map(str, arguments)]
    done, seconds = timed(subprocess.run, command, capture_output=True, **settings)  # it ends helper processes too
    assert seconds >= MOST_SECONDS or not done.returncode, done.stderr.decode()[-2000:]
    return done.stdout, None if done.returncode else seconds


def _in_python(*what, **settings):
    return json.loads(_run(["-m", "benchmarks.sweep", *what], **settings)[0] or "{}")


def _commands(name, n_rows, n_inputs):
    task, frame = _table(name, n_rows, n_inputs)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(data := Path(folder, "d.parquet"))
        signals = ["--output=y", *(f"--input={column}" for column in frame.filter(like="x"))]
        fit, use = {"map": (["map", data], "transform"), "signals": (["identify", data, *signals], "simulate")}.get(
            task, (["fit", data, "y"], "predict")
        )
        seconds = _run(["-m", "shoal", *fit, "--model", name, "-o", model := Path(folder, "m")])[1]
        return seconds, seconds and _run(["-m", "shoal", use, model, data, "-o", Path(folder, "out.parquet")])[1]


def _pair(fit, predict):
    if fit is None:
        return f"over {MOST_SECONDS}"
    return " / ".join("-" if each is None else f"{each:.2f}" if each < 1 else f"{each:.1f}" for each in (fit, predict))


def _rows(setup, n_rows):
    for name in list(registry.ALL_MODELS)[: 2 if setup.quick else None]:
        for n_inputs in (NARROW, WIDE) if n_rows < 10**6 or name not in NOT_AT_A_MILLION else ():
            what, is_signal = (name, n_rows, n_inputs), name in registry.SIGNAL_MODELS
            bare = _in_python("estimator", *what)
            table = _in_python("table", *what) if bare and not is_signal else {}
            yield {
                "Model": name,
                "Inputs": n_inputs // 5 if is_signal else n_inputs,
                "Estimator": _pair(bare.get("fit"), bare.get("predict")),
                "Table": _pair(table.get("fit"), table.get("predict")) if bare and not is_signal else "",
                "Command": _pair(*_commands(*what)) if table or (bare and is_signal) else "",
                "MB": bare.get("MB", ""),
            }


for _name, _n_rows in ("sweep_small", 100), ("sweep_medium", 10_000), ("sweep_large", 10**6):
    _case = partial(_rows, n_rows=_n_rows)
    _case.__name__, _case.__doc__ = _name, f"Seconds to fit / predict {_n_rows:,} rows, for every model and interface."
    case(_case)


@case
def first_use(setup):
    """Seconds for the first fit and prediction of 100 rows in a process: with nothing compiled yet, and in the next."""
    for name in registry.ALL_MODELS:
        with tempfile.TemporaryDirectory() as cache:
            cold = _in_python("estimator", name, 100, NARROW, env=(settings := os.environ | {"NUMBA_CACHE_DIR": cache}))
            if any(Path(cache).rglob("*.nbi")):
                yield {
                    "Model": name,
                    "First process": cold["first"],
                    "Next": _in_python("estimator", name, 100, NARROW, env=settings)["first"],
                }


if __name__ == "__main__":
    _measure(*sys.argv[1:3], *map(int, sys.argv[3:]))
