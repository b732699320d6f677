"""Real tables, and large files."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import shoal
from benchmarks.common import case, friedman, median_time, timed


@case
def real_tables(setup):
    """Ten-fold log loss. The peers get the columns that Shoal keeps, filled, scaled and one-hot coded."""
    for file, target in ("titanic", "Survived"), ("bank-additional", "y"), ("penguins_raw", "Species"):
        frame = shoal.read_table(setup.data / "tables" / f"{file}.csv")
        losses = []
        for training, held in StratifiedKFold(10, shuffle=True, random_state=0).split(frame, frame[target]):
            model = shoal.fit(frame.iloc[training], target)
            X = frame[list(model.encoding.kinds)].apply(lambda c: c.astype("int64") if c.dtype.kind == "M" else c)
            numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
            levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            coding = make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=levels)
            peers = LogisticRegression(max_iter=1000), HistGradientBoostingClassifier(random_state=0)
            answers = [model.predict_proba(frame.iloc[held])]
            answers += [
                make_pipeline(coding, peer)
                .fit(X.iloc[training], frame[target].iloc[training])
                .predict_proba(X.iloc[held])
                for peer in peers
            ]
            losses.append([log_loss(frame[target].iloc[held], each) for each in answers])
        cells = (f"{np.mean(each):.4f} ± {np.std(each, ddof=1) / np.sqrt(10):.4f}" for each in np.transpose(losses))
        yield {"Table": file, **dict(zip(["Shoal", "Logistic regression", "Boosting"], cells, strict=True))}


# The peak is read from /proc, because getrusage also counts what the parent held when it forked.
_MEASURED = """import atexit, shoal.cli
atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))
shoal.cli.main()"""


@case
def large_files(setup):
    """Reading and predicting a CSV of 18 numbers and 2 categories, and the size of its report."""
    for n_rows in 250_000, 1_000_000:
        rng = np.random.default_rng(0)
        X, y = friedman(n_rows, 17, rng)
        frame = pd.DataFrame(X.round(5)).assign(
            y=y.round(3), a=rng.choice(["north", "south"], n_rows), b=rng.choice(list("pqrs"), n_rows)
        )
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(path := Path(folder, "t.csv"), index=False)
            ours, theirs = (
                median_time(lambda read=read, path=path: read(path), 3) for read in (shoal.read_table, pd.read_csv)
            )
            model = shoal.fit(frame, "y", hidden=(5,), max_iter=10)
            shoal.save(model, saved := Path(folder, "m.shoal"))
            shoal.report(model, page := Path(folder, "r.html"))
            line = [sys.executable, "-c", _MEASURED, "predict", saved, path, "-o", Path(folder, "out.csv")]
            done, seconds = timed(subprocess.run, line, check=True, capture_output=True)
            yield {
                "Rows": f"{n_rows:,}",
                "`read_table`, s": ours,
                "`pandas.read_csv`, s": theirs,
                "`shoal predict`, s": seconds,
                "Its peak memory, MB": int(done.stdout) // 1024,
                "Report, MB": page.stat().st_size / 1e6,
            }


@case
def explanations(setup):
    """Friedman's function with five noise inputs, and intervals under noise that grows with an input."""
    right, covered = [], []
    for seed in setup.seeds(20):
        rng = np.random.default_rng(seed)
        X, y = friedman(500, 10, rng)
        model = shoal.MLPRegressor().fit(X, y)
        rankings = (shoal.explain.importance(model, X, y, method=method) for method in ("permutation", "sensitivity"))
        right.append([set(ranking.index[:5]) == {f"x{j}" for j in range(5)} for ranking in rankings])
        X = rng.random((11_000, 3))
        y = np.sin(5 * X[:, 1]) + rng.normal(0, 0.05 + 0.5 * X[:, 0])
        lower, upper = shoal.MLPRegressor().fit(X[:1000], y[:1000]).predict_interval(X[1000:]).T
        inside, third = (lower <= y[1000:]) & (y[1000:] <= upper), (3 * X[1000:, 0]).astype(int)
        covered.append([inside[third == 0].mean(), inside[third == 2].mean()])
    ranks = (f"{sum(each)} of {len(each)}" for each in np.transpose(right))
    shares = (f"{each.mean():.1%} ({each.min():.1%} to {each.max():.1%})" for each in np.transpose(covered))
    yield dict(
        zip(
            ["Real inputs first: permutation", "Sensitivity", "Coverage, quiet third", "Noisy third"],
            [*ranks, *shares],
            strict=True,
        )
    )
