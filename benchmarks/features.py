"""What each option of a fit costs, and each question to a fitted model, through each interface that has it."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import shoal
from benchmarks.common import case, command, friedman, timed

INPUTS = list("abcdefgh")
_SMALL, _LARGE = 300, 10_000


def _table(n_rows):
    rng = np.random.default_rng(n_rows)
    X, y = friedman(n_rows, len(INPUTS), rng)
    who, years = rng.integers(n_rows // 5, size=n_rows), rng.uniform(0.5, 3, n_rows)
    return pd.DataFrame(X, columns=INPUTS).assign(
        y=y.clip(0.1),
        visit=y + rng.normal(0, 2, n_rows // 5)[who],
        who=[f"p{each}" for each in who],
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n_rows), "h"),
        weight=rng.uniform(0.5, 2, n_rows),
        times=rng.integers(1, 5, n_rows),
        years=years,
        events=rng.poisson(years * y.clip(0.1) / 5),
    )


def _options(frame):
    """For each: the further columns with the target last, and how the estimator, `shoal.fit` and the command get it."""
    yield "None", ["y"], ({}, {}), {}, []
    named = {"groups": "who"}
    yield "Groups, given", ["who", "visit"], ({}, {"groups": frame.who}), named, ["--groups=who"]
    yield "Groups, found", ["who", "visit"], None, {}, []
    yield "Time, found", ["day", "y"], None, {}, []
    named = {"sample_weight": "weight"}
    yield "Weights", ["weight", "y"], ({}, {"sample_weight": frame.weight}), named, ["--sample-weight=weight"]
    yield "Counts", ["times", "y"], ({}, {"counts": frame.times}), {"counts": "times"}, ["--counts=times"]
    yield "Offset", ["years", "events"], None, {"loss": "poisson"}, ["--loss=poisson"]
    yield "Bounds", ["y"], ({"bounds": (0, 40)}, {}), {"bounds": (0, 40)}, ["--bounds=0,40"]
    yield "Monotone", ["y"], ({"monotone": {"d": 1}}, {}), {"monotone": {"d": 1}}, ["--monotone=d=1"]


def _fits(frame, folder):
    for name, columns, bare, settings, flags in _options(frame):
        (table := frame[INPUTS + columns]).to_parquet(data := folder / "option.parquet")
        target = "events ~ . - years + offset(log(years))" if name == "Offset" else columns[-1]
        yield (
            f"One network; option: {name}",
            bare and partial(shoal.MLPRegressor((8,), **bare[0]).fit, frame[INPUTS], frame[target], **bare[1]),
            partial(shoal.fit, table, target, hidden=(8,), **settings),
            ["fit", data, target, "--set=hidden=8", *flags],
        )


def _questions(frame, folder):
    (table := frame[[*INPUTS, "y"]]).to_parquet(data := folder / "d.parquet")
    table[:100].to_parquet(few := folder / "few.parquet")
    shoal.save(model := shoal.fit(table, "y"), path := folder / "m.shoal")
    bare, X, explain = model.estimator, model.encode(table), shoal.explain
    for name, method, flags in [
        ("Predictions", "predict", []),
        ("Intervals", "predict_interval", ["--interval=0.95"]),
        ("Quantiles", "predict_quantiles", ["--quantiles=0.1,0.5,0.9"]),
        ("Novelty", "novelty", []),
    ]:
        calls = partial(getattr(bare, method), X), partial(getattr(model, method), table)
        yield name, *calls, ["predict", path, data, *flags, "-o", folder / "out.parquet"]
    for name, flags, n in ("optimize", [], {}), ("suggest", ["-n3"], {"n": 3}):
        yield (
            f"`{name}`",
            None,
            partial(getattr(shoal, name), model, maximize="y", **n),
            [name, path, data, "--maximize=y", *flags],
        )
    for name in "effects", "interactions":
        ask = getattr(explain, name)
        yield name.capitalize(), partial(ask, bare, X), partial(ask, model), ["explain", path, data, name]
    yield (
        "Contributions, 100 rows",
        partial(explain.contributions, bare, X[:100], background=X),
        partial(explain.contributions, model, table[:100]),
        ["explain", path, few, "contributions", "--background", data],
    )


def _forecasts(n_rows, folder):
    steps, season = np.arange(n_rows // 3), 12 if n_rows <= _SMALL else 24
    sales = (100 + steps / 9) * (1 + 0.2 * np.sin(2 * np.pi * steps / season))
    sales *= np.random.default_rng(n_rows).lognormal(0, 0.03, len(steps))
    pd.DataFrame({"sales": sales}).to_parquet(data := folder / "sales.parquet")
    yield (
        "Seasonal forecast, a third as many rows",
        lambda: shoal.NARX().fit(None, sales).forecast_interval(sales, steps=season),
        None,
        ["forecast", data, "--output=sales", f"--steps={season}"],
    )


@case
def features(setup):
    """Seconds, in one process. The questions are put to the default ensemble."""
    shoal.NARX().fit(None, np.sin(np.arange(40)))  # compiles
    shoal.fit(_table(50)[[*INPUTS, "y"]], "y")  # starts the helpers
    for n_rows in (_SMALL,) if setup.quick else (_SMALL, _LARGE):
        with tempfile.TemporaryDirectory() as name:
            frame, folder = _table(n_rows), Path(name)
            for entries in _fits(frame, folder), _questions(frame, folder), _forecasts(n_rows, folder):
                for work, bare, whole, words in entries:
                    yield {
                        "Work": work,
                        "Rows": f"{n_rows:,}",
                        "Estimator": timed(bare)[1] if bare else "",
                        "Table": timed(whole)[1] if whole else "",
                        "Command": command(*words),
                    }
